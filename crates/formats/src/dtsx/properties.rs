//! An object's properties: stored, computed or overridden. Whatever no loader reads ends up as unsupported.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use piton_model::{Setting, SettingType, Span, Unsupported};

use super::xml::{Element, Property};
use crate::overrides::Override;
use crate::problems::Loaded;

/// Properties that any object may have, and that have no effect on a run.
const LABELS: &str = "refId DTSID ObjectName Name Description CreationName DelayValidation";

struct Entry<'a> {
    property: Property<'a>,
    read: Cell<bool>,
}

impl<'a> From<Property<'a>> for Entry<'a> {
    fn from(property: Property<'a>) -> Self {
        Entry { property, read: Cell::new(false) }
    }
}

/// Every method takes a property's spellings with spaces between them, as XML and expressions often differ.
pub struct Properties<'a> {
    /// What SSIS calls this kind of object.
    pub kind: String,
    pub span: Span,
    stored: Vec<Entry<'a>>,
    expressions: Vec<Entry<'a>>,
    overrides: Vec<(&'a str, &'a Override)>,
    /// Shared with its parts.
    unsupported: Rc<RefCell<Vec<Unsupported>>>,
}

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

/// Marks all of that name as read. The last that is not blank counts.
fn take<'e, 'a>(entries: &'e [Entry<'a>], names: &str) -> Option<&'e Property<'a>> {
    let mut found = None;
    for entry in entries.iter().filter(|entry| is_among(entry.property.name, names)) {
        entry.read.set(true);
        found = found.filter(|_| entry.property.is_blank()).or(Some(&entry.property));
    }
    found
}

impl<'a> Properties<'a> {
    pub fn new(element: Element<'a>, kind: &str, overrides: Vec<&'a Override>) -> Self {
        let (inherited, overrides): (Vec<_>, Vec<_>) = overrides.into_iter().partition(|given| given.is_from_parent());
        let inherited = inherited.into_iter().map(|given| Property {
            name: given.property(),
            value: given.take().into(),
            span: element.span(),
        });
        let expressions = inherited.chain(element.list("PropertyExpression").map(Element::named_content));
        Self {
            kind: kind.to_owned(),
            span: element
                .get("ObjectName")
                .or_else(|| element.get("name"))
                .map_or_else(|| element.span(), |name| name.span),
            stored: element.properties().map(Entry::from).collect(),
            expressions: expressions.filter(|expression| !expression.is_blank()).map(Entry::from).collect(),
            overrides: overrides.into_iter().map(|given| (given.property(), given)).collect(),
            unsupported: Rc::default(),
        }
    }

    pub fn extend(&mut self, stored: impl IntoIterator<Item = Property<'a>>) {
        self.stored.extend(stored.into_iter().map(Entry::from));
    }

    /// Drops a stored value that cannot be used.
    pub fn forget(&mut self, names: &str) {
        self.stored.retain(|entry| !is_among(entry.property.name, names));
    }

    /// Whether an expression or an override stands in for the stored value.
    pub fn is_replaced(&self, names: &str) -> bool {
        self.expressions.iter().any(|entry| is_among(entry.property.name, names)) || self.overridden(names).is_some()
    }

    /// An object inside this one, which adds to the same list of what is unsupported.
    pub fn part(&self, element: Element<'a>, kind: &str, overrides: Vec<&'a Override>) -> Self {
        Self { unsupported: self.unsupported.clone(), ..Self::new(element, kind, overrides) }
    }

    /// A data flow's component, whose expressions and overrides stand on the task as `[name].[Property]`.
    pub fn component(&self, element: Element<'a>, kind: &str, name: &str) -> Self {
        let own = |path: &'a str| path.strip_prefix('[')?.strip_prefix(name)?.strip_prefix("].[")?.strip_suffix(']');
        let mut part = self.part(element, kind, Vec::new());
        for entry in &self.expressions {
            if let Some(name) = own(entry.property.name) {
                entry.read.set(true);
                part.expressions.push(Property { name, ..entry.property.clone() }.into());
            }
        }
        part.overrides.extend(self.overrides.iter().filter_map(|&(path, given)| Some((own(path)?, given))));
        part
    }

    /// The value that the package or an override gives, blank or not.
    fn get(&self, names: &str) -> Option<Property<'a>> {
        let stored = take(&self.stored, names);
        let Some((name, given)) = self.overridden(names) else { return stored.cloned() };
        Some(Property { name, value: given.take().into(), span: self.span.clone() })
    }

    /// For a property that no expression can compute.
    pub fn filled(&self, names: &str) -> Option<Property<'a>> {
        self.get(names).filter(|property| !property.is_blank())
    }

    pub fn parsed<T>(&self, names: &str, default: T, parse: impl FnOnce(&Property) -> Loaded<T>) -> Loaded<T> {
        let Some(property) = self.filled(names) else { return Ok(default) };
        match (parse(&property), self.overridden(names)) {
            (Err(mut problems), Some((_, given))) => {
                given.reject(problems.0.remove(0).message);
                Ok(default)
            }
            (parsed, _) => parsed,
        }
    }

    pub fn fixed<T: SettingType>(&self, names: &str, default: T) -> Loaded<T> {
        self.parsed(names, default, |property| property.parse())
    }

    pub fn number<T: TryFrom<i64>>(&self, names: &str, default: T) -> Loaded<T> {
        self.parsed(names, default, |property| property.number())
    }

    /// The first of `choices` is the default.
    pub fn choice(&self, names: &str, choices: &[&'static str]) -> Loaded<&'static str> {
        self.parsed(names, choices[0], |property| property.choice(choices))
    }

    pub fn setting<T: SettingType>(&self, names: &str, default: T) -> Loaded<Setting<T>> {
        self.computed(names).map_or_else(|| self.fixed(names, default).map(Setting::Fixed), Ok)
    }

    pub fn text(&self, names: &str) -> Setting<String> {
        let stored = || self.get(names).map(|property| property.value.into_owned()).unwrap_or_default();
        self.computed(names).unwrap_or_else(|| stored().into())
    }

    /// Text that is computed, or not blank.
    pub fn given_text(&self, names: &str) -> Option<Setting<String>> {
        Some(self.text(names)).filter(|setting| setting.fixed().is_none_or(|text| !text.trim().is_empty()))
    }

    fn computed<T>(&self, names: &str) -> Option<Setting<T>> {
        let expression = take(&self.expressions, names)?.expression();
        take(&self.stored, names);
        if let Some((_, given)) = self.overridden(names) {
            given.reject_as_computed(&expression.span);
        }
        Some(Setting::Computed { expression })
    }

    /// The last override counts, as in dtexec.
    fn overridden(&self, names: &str) -> Option<(&'a str, &'a Override)> {
        let mut last = None;
        for &(name, given) in self.overrides.iter().filter(|(name, _)| is_among(name, names)) {
            given.take();
            last = Some((name, given));
        }
        last
    }

    /// For properties that change nothing in piton, whatever their values.
    pub fn ignore(&self, names: &str) {
        self.get(names);
        take(&self.expressions, names);
    }

    /// For a property of which piton honours only these values.
    pub fn only(&self, names: &str, honoured: &[&str]) {
        let is_same = |text: &str, wanted: &str| match wanted {
            "True" | "False" => bool::parse(text) == bool::parse(wanted),
            _ => text.trim().eq_ignore_ascii_case(wanted),
        };
        if let Some(found) = self.filled(names)
            && !honoured.iter().any(|wanted| is_same(&found.value, wanted))
        {
            self.refuse(&found.span, format!("{} with {}={}", self.kind, found.name, found.value.trim()));
        }
    }

    pub fn refuse(&self, span: &Span, feature: impl Into<String>) {
        self.unsupported.borrow_mut().push(Unsupported { feature: feature.into(), span: span.clone() });
    }

    /// Refuses this object for being `with` something, as in "Lookup with a partial cache".
    pub fn refuse_with(&self, with: &str) {
        self.refuse(&self.span, format!("{} with {with}", self.kind));
    }

    /// Refuses an object that the designer saved before it was filled in.
    pub fn needs<T>(&self, found: Option<T>, what: &str) -> Option<T> {
        if found.is_none() {
            self.refuse_with(&format!("no {what}"));
        }
        found
    }

    /// For an object that is refused as a whole, whose properties need no listing.
    pub fn ignore_rest(&self) {
        self.stored.iter().chain(&self.expressions).for_each(|entry| entry.read.set(true));
        self.overrides.iter().for_each(|(_, given)| _ = given.take());
    }

    pub fn refuse_unread(&self) {
        self.ignore(LABELS);
        for Entry { property, .. } in self.stored.iter().filter(|entry| !entry.read.replace(true)) {
            if !property.is_blank() {
                self.refuse(&property.span, format!("{} with the property {}", self.kind, property.name));
            }
        }
        for Entry { property, .. } in self.expressions.iter().filter(|entry| !entry.read.replace(true)) {
            self.refuse(&property.span, format!("{} with an expression on {}", self.kind, property.name));
        }
    }

    /// Everything that keeps this object and its parts from running, each feature once.
    pub fn finish(self) -> Vec<Unsupported> {
        self.refuse_unread();
        let (mut found, mut seen) = (self.unsupported.take(), std::collections::HashSet::new());
        found.retain(|unsupported| seen.insert(unsupported.feature.clone()));
        found
    }
}
