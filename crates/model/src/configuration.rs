//! Package configurations: values that come from outside when a package is loaded.

use crate::Span;

#[derive(Clone, Debug)]
pub struct Configuration {
    pub name: String,
    pub source: ConfigurationSource,
    /// A path, a variable's name, or `"connection";"table";"filter";`.
    pub location: String,
    /// `location` is the environment variable that holds the real one.
    pub indirect: bool,
    /// The property path that a source of one value sets.
    pub target: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigurationSource {
    XmlFile,
    SqlTable,
    Environment,
    ParentVariable,
}

/// What a configuration gave for one property path. It may be a password, so it cannot be printed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Configured {
    /// Names the configuration in messages.
    pub origin: String,
    pub path: String,
    pub value: String,
    /// `value` names a variable of the calling package, which is read at each call.
    pub from_parent: bool,
}

/// A variable that is given a value of the calling package's at each call.
#[derive(Clone, Debug)]
pub struct Inherited {
    /// Its property path.
    pub variable: String,
    pub from: crate::Expression,
}
