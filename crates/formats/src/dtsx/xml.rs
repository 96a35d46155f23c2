//! XML elements whose properties read the same however a format spells them. Names match without namespace or case.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use piton_model::{Diagnostic, Expression, SettingType, Span};
use roxmltree::{Attribute, Node};

use super::document::Document;
use crate::problems::{Loaded, problem};

#[derive(Clone, Copy)]
pub struct Element<'a> {
    document: &'a Document<'a>,
    node: Node<'a, 'a>,
}

/// A named value, with its place.
#[derive(Clone)]
pub struct Property<'a> {
    pub name: &'a str,
    pub value: Cow<'a, str>,
    pub span: Span,
}

impl<'a> Element<'a> {
    pub fn root(document: &'a Document<'a>) -> Self {
        Element { document, node: document.tree.root_element() }
    }

    pub fn tag(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub fn is(self, tag: &str) -> bool {
        self.tag().eq_ignore_ascii_case(tag)
    }

    /// The start of its opening tag.
    pub fn span(self) -> Span {
        let start = self.node.range().start;
        let written = &self.document.tree.input_text()[start..];
        self.span_of(start..start + written.find([' ', '\t', '\r', '\n', '/', '>']).unwrap_or(0))
    }

    pub fn problem(self, message: impl Into<String>) -> Diagnostic {
        problem(&self.span(), message)
    }

    pub fn children(self) -> impl Iterator<Item = Element<'a>> {
        self.node.children().filter(Node::is_element).map(move |node| Element { node, ..self })
    }

    pub fn descendants(self) -> impl Iterator<Item = Element<'a>> {
        self.node.descendants().filter(Node::is_element).map(move |node| Element { node, ..self })
    }

    pub fn child(self, tag: &str) -> Option<Element<'a>> {
        self.children().find(|child| child.is(tag))
    }

    /// The children called `tag`, also from inside a wrapper that is called its plural.
    pub fn list(self, tag: &'static str) -> impl Iterator<Item = Element<'a>> {
        let wraps =
            move |child: Element| child.tag().strip_suffix('s').is_some_and(|one| one.eq_ignore_ascii_case(tag));
        let unwrapped = self.children().flat_map(move |child| {
            std::iter::once(child).chain(wraps(child).then(|| child.children()).into_iter().flatten())
        });
        unwrapped.filter(move |child| child.is(tag))
    }

    /// The element inside `ObjectData`, which holds what is particular to a task, enumerator or connection.
    pub fn data(self) -> Option<Element<'a>> {
        self.child("ObjectData")?.children().next()
    }

    /// Its attributes and its property elements.
    pub fn properties(self) -> impl Iterator<Item = Property<'a>> {
        self.node.attributes().map(move |attribute| self.attribute(attribute)).chain(self.listed_properties())
    }

    /// The properties that are elements: `DTS:Property`, a pipeline's `property`, or a project's.
    pub fn listed_properties(self) -> impl Iterator<Item = Property<'a>> {
        self.property_elements().map(Element::named_content)
    }

    pub fn property_element(self, name: &str) -> Option<Element<'a>> {
        self.property_elements().find(|element| element.given_name().eq_ignore_ascii_case(name))
    }

    pub fn get(self, name: &str) -> Option<Property<'a>> {
        match self.node.attributes().find(|attribute| attribute.name().eq_ignore_ascii_case(name)) {
            Some(attribute) => Some(self.attribute(attribute)),
            None => self.property_element(name).map(Element::named_content),
        }
    }

    /// A property that is there and not blank.
    pub fn filled(self, name: &str) -> Option<Property<'a>> {
        self.get(name).filter(|property| !property.is_blank())
    }

    pub fn text(self, name: &str) -> Option<String> {
        self.filled(name).map(|property| property.value.into_owned())
    }

    pub fn require(self, name: &str) -> Loaded<Property<'a>> {
        self.filled(name).ok_or_else(|| self.problem(format!("this {} has no {name}", self.tag())).into())
    }

    pub fn read<T: SettingType>(self, name: &str, default: T) -> Loaded<T> {
        self.filled(name).map_or(Ok(default), |property| property.parse())
    }

    /// A length, a count or the like, which is 0 when left out.
    pub fn number<T: TryFrom<i64> + Default>(self, name: &str) -> Loaded<T> {
        self.filled(name).map_or(Ok(T::default()), |property| property.number())
    }

    /// Its own text, under the name of its tag.
    pub fn content(self) -> Property<'a> {
        let mut texts = self.node.children().filter(Node::is_text);
        let Some(first) = texts.next() else {
            return Property { name: self.tag(), value: "".into(), span: self.span() };
        };
        let mut value = Cow::Borrowed(first.text().unwrap_or_default());
        texts.for_each(|more| value.to_mut().push_str(more.text().unwrap_or_default()));
        Property { name: self.tag(), value, span: self.span_of(first.range()) }
    }

    /// Its own text, under the name that its `Name` attribute gives.
    pub fn named_content(self) -> Property<'a> {
        Property { name: self.given_name(), ..self.content() }
    }

    pub fn has_attribute(self, name: &str) -> bool {
        self.node.attributes().any(|attribute| attribute.name() == name)
    }

    /// All of it, in its file's text.
    pub fn range(self) -> Range<usize> {
        self.span_of(self.node.range()).range
    }

    /// Whether its package has format 2 or 3.
    pub fn is_before_2012(self) -> bool {
        matches!(self.document.root().number("PackageFormatVersion"), Ok(2 | 3))
    }

    fn property_elements(self) -> impl Iterator<Item = Element<'a>> {
        let wrapped = self.children().filter(|child| child.is("Properties")).flat_map(Element::children);
        self.children().chain(wrapped).filter(|child| child.is("Property"))
    }

    fn given_name(self) -> &'a str {
        let found = self.node.attributes().find(|attribute| attribute.name().eq_ignore_ascii_case("Name"));
        found.map_or("", |attribute| attribute.value())
    }

    fn attribute(self, attribute: Attribute<'a, 'a>) -> Property<'a> {
        let written = &self.document.tree.input_text()[attribute.range_value()];
        // XML turns a typed line break into a space, by which a `--` comment would swallow the SQL after it.
        let with_breaks = written.contains(['\n', '\r', '\t']).then(|| {
            let as_text = format!("<a>{}</a>", written.replace('>', "&gt;"));
            Some(roxmltree::Document::parse(&as_text).ok()?.root_element().text()?.to_owned())
        });
        let value = with_breaks.flatten().map_or(Cow::Borrowed(attribute.value()), Cow::Owned);
        Property { name: attribute.name(), value, span: self.span_of(attribute.range_value()) }
    }

    fn span_of(self, range: Range<usize>) -> Span {
        let Document { file, offset, .. } = self.document;
        Span { file: Arc::clone(file), range: range.start + offset..range.end + offset }
    }
}

impl Property<'_> {
    pub fn is_blank(&self) -> bool {
        self.value.trim().is_empty()
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        problem(&self.span, format!("{} must be {what}, but is `{}`", self.name, self.value))
    }

    pub fn parse<T: SettingType>(&self) -> Loaded<T> {
        T::parse(&self.value).ok_or_else(|| self.expected(T::EXPECTED).into())
    }

    pub fn number<T: TryFrom<i64>>(&self) -> Loaded<T> {
        let number: i64 = self.parse()?;
        T::try_from(number).map_err(|_| self.expected(if number < 0 { "0 or more" } else { "smaller" }).into())
    }

    /// One of `names`, spelled out or by its index.
    pub fn choice(&self, names: &[&'static str]) -> Loaded<&'static str> {
        let text = self.value.trim();
        let named = names.iter().find(|name| name.eq_ignore_ascii_case(text));
        let found = named.or_else(|| names.get(text.parse::<usize>().ok()?)).filter(|name| !name.is_empty());
        let known = || names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        found.copied().ok_or_else(|| {
            let listed: String = known().map(|(number, name)| format!(" {name} ({number})")).collect();
            self.expected(&format!("one of{listed}")).into()
        })
    }

    pub fn expression(&self) -> Expression {
        Expression { text: self.value.to_string(), span: self.span.clone() }
    }

    /// The expression that reads the variable that this names.
    pub fn variable_value(&self) -> Expression {
        Expression { text: format!("@[{}]", self.variable()), span: self.span.clone() }
    }

    pub fn variable(&self) -> String {
        piton_expr::VariableName::parse(&self.value).to_string()
    }
}
