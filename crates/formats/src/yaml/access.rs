//! Reads nodes as mappings, lists and plain values.

use piton_expr::{DataType, Locale};
use piton_model::Diagnostic;

use super::choices;
use super::tree::{Entry, Node, Shape};
use crate::problems::{Loaded, Problems, all, problem};

/// A mapping whose keys are all known.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub node: &'a Node,
    entries: &'a [Entry],
}

impl<'a> Fields<'a> {
    /// No settings at all, at the place of a short form.
    pub fn none(node: &'a Node) -> Self {
        Fields { node, entries: &[] }
    }

    pub fn only(entry: &'a Entry) -> Self {
        Fields { node: &entry.key, entries: std::slice::from_ref(entry) }
    }

    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.entries.iter().find(|entry| entry.name == key).map(|entry| &entry.value)
    }

    pub fn require(self, key: &str) -> Loaded<&'a Node> {
        self.get(key).ok_or_else(|| self.node.problem(format!("`{key}` is missing")).into())
    }

    pub fn read<T>(self, key: &str, read: impl FnOnce(&'a Node) -> Loaded<T>) -> Loaded<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn read_or<T>(self, key: &str, default: impl Into<T>, read: impl FnOnce(&'a Node) -> Loaded<T>) -> Loaded<T> {
        Ok(self.read(key, read)?.unwrap_or_else(|| default.into()))
    }

    pub fn flag(self, key: &str, default: bool) -> Loaded<bool> {
        self.read_or(key, default, Node::flag)
    }

    /// The entry under whichever of `keys` is there, if any is.
    pub fn at_most_one(self, keys: &[&str]) -> Loaded<Option<&'a Entry>> {
        let mut found = self.entries.iter().filter(|entry| keys.contains(&entry.name.as_str()));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                Err(second.key.problem(format!("`{}` cannot stand beside `{}`", second.name, first.name)).into())
            }
            (first, _) => Ok(first),
        }
    }

    pub fn one(self, keys: &[&str]) -> Loaded<&'a Entry> {
        self.at_most_one(keys)?.ok_or_else(|| self.node.problem(format!("{} is missing", listed(keys))).into())
    }

    /// Refuses keys that mean something elsewhere, but not beside `kind`.
    pub fn narrow(self, kind: &str, known: &[&[&str]]) -> Loaded<()> {
        let stray = self.entries.iter().filter(|entry| entry.name != kind && !is_known(&entry.name, known));
        let refuse = |entry: &Entry| entry.key.problem(format!("`{}` does not go with `{kind}`", entry.name));
        all(stray.map(|entry| Err::<(), _>(refuse(entry).into()))).map(drop)
    }
}

fn is_known(key: &str, known: &[&[&str]]) -> bool {
    known.iter().any(|keys| keys.contains(&key))
}

fn listed(words: &[&str]) -> String {
    match words {
        [others @ .., last] if !others.is_empty() => format!("`{}` or `{last}`", others.join("`, `")),
        _ => format!("`{}`", words.concat()),
    }
}

impl Node {
    pub fn problem(&self, message: impl Into<String>) -> Diagnostic {
        problem(&self.span, message)
    }

    pub fn expected(&self, what: &str) -> Problems {
        let found = match self.shape() {
            Shape::Empty => "nothing",
            Shape::Scalar { .. } => "a single value",
            Shape::List(_) => "a list",
            Shape::Map(_) => "a mapping",
        };
        self.problem(format!("expected {what}, but found {found}")).into()
    }

    pub fn is_map(&self) -> bool {
        matches!(self.shape(), Shape::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.shape(), Shape::List(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.shape(), Shape::Empty) || matches!(self.plain(), Some("~" | "null" | "Null" | "NULL"))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Shape::Map(entries) = self.shape() else { return None };
        entries.iter().find(|entry| entry.name == key).map(|entry| &entry.value)
    }

    pub fn entries(&self) -> Loaded<&[Entry]> {
        match self.shape() {
            Shape::Map(entries) => Ok(entries),
            Shape::Empty => Ok(&[]),
            _ => Err(self.expected("a mapping (`key: value`)")),
        }
    }

    pub fn each_entry<'a, T>(&'a self, read: impl FnMut(&'a Entry) -> Loaded<T>) -> Loaded<Vec<T>> {
        all(self.entries()?.iter().map(read))
    }

    pub fn fields(&self, known: &[&[&str]]) -> Loaded<Fields<'_>> {
        self.each_entry(|Entry { name, key, .. }| match is_known(name, known) {
            true => Ok(()),
            false => Err(key.unknown_key(name, &known.concat()).into()),
        })?;
        Ok(Fields { node: self, entries: self.entries()? })
    }

    /// Another tool's word, such as `wait` for `delay`, is near none, so a few keys are all named.
    fn unknown_key(&self, name: &str, known: &[&str]) -> Diagnostic {
        const MOST_LISTED: usize = 6;
        let mut problem = self.problem(format!("unknown key `{name}`")).suggest(name, known.iter().copied());
        if let Some(help) = problem.help.as_mut().filter(|_| (2..=MOST_LISTED).contains(&known.len())) {
            *help += &format!("; the keys here are `{}`", known.join("`, `"));
        }
        problem
    }

    pub fn items(&self) -> Loaded<&[Node]> {
        match self.shape() {
            Shape::List(items) => Ok(items),
            _ => Err(self.expected("a list (`- item`, or `[a, b]`)")),
        }
    }

    /// A list's items, or this node alone.
    pub fn one_or_more(&self) -> &[Node] {
        match self.shape() {
            Shape::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn each<'a, T>(&'a self, read: impl FnMut(&'a Node) -> Loaded<T>) -> Loaded<Vec<T>> {
        all(self.one_or_more().iter().map(read))
    }

    /// A scalar as it is written, so that `1.10` and `no` stay what they are.
    pub fn text(&self) -> Loaded<&str> {
        match self.shape() {
            Shape::Scalar { text, .. } => Ok(text),
            Shape::List(_) if self.span.file.text[self.span.range.start..].starts_with('[') => Err(self
                .problem("expected text, but found a list")
                .help("put text that starts with `[` in quotes")
                .into()),
            _ => Err(self.expected("text")),
        }
    }

    pub fn string(&self) -> Loaded<String> {
        self.text().map(str::to_owned)
    }

    pub fn name(&self) -> Loaded<String> {
        match self.text()? {
            text if text.trim().is_empty() => Err(self.problem("a name cannot be empty").into()),
            text => Ok(text.to_owned()),
        }
    }

    pub fn plain(&self) -> Option<&str> {
        match self.shape() {
            Shape::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Loaded<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.problem(format!("expected {}, but found `{text}`", listed(&names))).into()
        })
    }

    pub fn flag(&self) -> Loaded<bool> {
        self.choice(choices::FLAGS)
    }

    pub fn number(&self, least: u32) -> Loaded<u32> {
        let text = self.text()?;
        text.parse().ok().filter(|&number| number >= least).ok_or_else(|| {
            self.problem(format!("expected a whole number from {least} to {}, but found `{text}`", u32::MAX)).into()
        })
    }

    pub fn locale(&self) -> Loaded<Locale> {
        self.number(1).map(Locale)
    }

    pub fn data_type(&self) -> Loaded<DataType> {
        self.text()?.parse().map_err(|message: String| self.problem(message).into())
    }

    /// A variable's name, with or without its `@`.
    pub fn variable(&self) -> Loaded<String> {
        let name = self.name()?;
        let bare = name.strip_prefix('@').unwrap_or(&name);
        let bare = bare.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')).unwrap_or(bare);
        if bare.is_empty() || bare.contains(['[', ']']) || bare.contains("{{") || bare.contains("${") {
            return Err(self.problem(format!("`{name}` is not a variable's name")).into());
        }
        Ok(bare.to_owned())
    }

    /// Pairs of names from a mapping; in a list, or alone, a name is paired with itself.
    pub fn name_pairs(&self) -> Loaded<Vec<(String, String)>> {
        let pairs = match self.is_map() {
            true => self.each_entry(|entry| Ok((entry.key.name()?, entry.value.name()?)))?,
            false => self.each(|item| Ok((item.name()?, item.name()?)))?,
        };
        let mut seen = std::collections::HashSet::new();
        match pairs.iter().find(|(name, _)| !seen.insert(name)) {
            Some((name, _)) => Err(self.problem(format!("the column `{name}` is listed twice")).into()),
            None if pairs.is_empty() => Err(self.problem("list at least one column").into()),
            None => Ok(pairs),
        }
    }
}
