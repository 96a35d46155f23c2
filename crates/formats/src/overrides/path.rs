//! dtexec's property paths, such as `\Package\Load.Properties[Disable]`.

use super::CONNECTION_PARTS;

/// An object and one of its properties.
#[derive(Debug, Default)]
pub struct PropertyPath {
    /// Below the package; an event handler is a step named after its event.
    pub steps: Vec<String>,
    /// A member of one of the last step's collections, such as `Connections[Name]`.
    pub member: Option<(String, String)>,
    pub property: Option<String>,
}

impl PropertyPath {
    pub fn parse(path: &str) -> Option<Self> {
        let (root, mut rest) = name(path.trim().strip_prefix('\\')?);
        let mut parsed = Self::default();
        while !rest.is_empty() && parsed.property.is_none() {
            if let Some(after) = rest.strip_prefix('\\').filter(|_| parsed.member.is_none()) {
                // Only YAML allows a dot in a step's name.
                let end = after.find('\\').filter(|&end| !after[..end].contains('[')).or_else(|| {
                    let bracket = after.find('[').unwrap_or(after.len());
                    let last = after[..bracket].rfind('.')?;
                    Some(after[..last].strip_suffix(ENUMERATOR).map_or(last, str::len))
                })?;
                parsed.steps.push(after[..end].to_owned());
                rest = &after[end..];
                continue;
            }
            let (word, after) = name(rest.strip_prefix('.')?);
            let (key, after) = if after.starts_with('[') { bracketed(after)? } else { ("", after) };
            rest = after;
            match word.to_ascii_lowercase().as_str() {
                "properties" => parsed.property = Some(key.to_owned()),
                "eventhandlers" if parsed.member.is_none() => parsed.steps.push(key.to_owned()),
                _ if key.is_empty() && rest.is_empty() => parsed.property = Some(word.to_owned()),
                collection if parsed.member.is_none() => parsed.member = Some((collection.to_owned(), key.to_owned())),
                _ => return None,
            }
        }
        (root.eq_ignore_ascii_case("Package") && rest.is_empty()).then_some(parsed)
    }

    /// The name of the variable or parameter whose value this is.
    pub fn variable(&self) -> Option<&str> {
        let (collection, name) = self.member.as_ref()?;
        let is_value = self.property.as_ref().is_none_or(|property| property.eq_ignore_ascii_case("Value"));
        (is_value && matches!(collection.as_str(), "variables" | "parameters")).then_some(name)
    }

    /// Whether setting this undoes setting `earlier`, as a whole connection string does its parts but the password.
    pub fn replaces(&self, earlier: &Self) -> bool {
        let same = |one: &str, other: &str| one.eq_ignore_ascii_case(other);
        let (own, theirs) =
            (self.property.as_deref().unwrap_or("Value"), earlier.property.as_deref().unwrap_or("Value"));
        let is_part = || CONNECTION_PARTS.iter().any(|part| *part != "Password" && same(part, theirs));
        self.is_beside(earlier) && (same(own, theirs) || same(own, "ConnectionString") && is_part())
    }

    /// Whether both are properties of one object.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.steps == other.steps && self.member == other.member
    }
}

const ENUMERATOR: &str = ".ForEachEnumerator";

fn name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '\\', '[']).unwrap_or(text.len()))
}

/// What is inside the brackets that `text` starts with, and what follows them.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth == 0
    })?;
    Some((&text[1..end], &text[end + 1..]))
}

/// For a path to the value of a variable or parameter: the steps below the package, and its name.
pub fn variable_path(path: &str) -> Option<(Vec<String>, String)> {
    let path = PropertyPath::parse(path)?;
    let name = path.variable()?.to_owned();
    Some((path.steps, name))
}

/// Whether setting the path `later` undoes setting `earlier`.
pub fn replaces(later: &str, earlier: &str) -> bool {
    PropertyPath::parse(later)
        .zip(PropertyPath::parse(earlier))
        .is_some_and(|(later, earlier)| later.replaces(&earlier))
}
