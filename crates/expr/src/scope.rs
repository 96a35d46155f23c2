//! What an expression can refer to.

use std::fmt;
use std::ops::Range;

use chrono::{DateTime, FixedOffset};

use crate::{DataType, Locale, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableName {
    pub namespace: Option<String>,
    pub name: String,
}

impl VariableName {
    /// Reads `v`, `User::v`, `@v` or `@[User::v]`.
    pub fn parse(text: &str) -> VariableName {
        let text = text.trim();
        let text = text.strip_prefix('@').unwrap_or(text);
        let text = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        match text.split_once("::") {
            Some((namespace, name)) => VariableName { namespace: Some(namespace.into()), name: name.into() },
            None => VariableName { namespace: None, name: text.into() },
        }
    }
}

impl fmt::Display for VariableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}::{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ColumnName {
    Name(String),
    Qualified {
        component: String,
        name: String,
    },
    /// The inside of `#{...}`, or the digits of `#12`.
    Lineage(String),
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ColumnName::Name(name) => f.write_str(name),
            ColumnName::Qualified { component, name } => write!(f, "[{component}].[{name}]"),
            ColumnName::Lineage(id) => write!(f, "#{{{id}}}"),
        }
    }
}

pub trait Scope {
    fn variable(&self, name: &VariableName) -> Result<Value, String>;

    /// The column's slot in the batches to come, and its type.
    fn column(&self, name: &ColumnName) -> Result<(usize, DataType), String> {
        Err(format!(
            "there are no columns here, so `{name}` means nothing; a variable starts with @, and text goes in double quotes"
        ))
    }

    /// How a text column spells dates and numbers, if not as the locale does.
    fn style(&self, _slot: usize) -> Option<crate::TextStyle> {
        None
    }

    fn now(&self) -> DateTime<FixedOffset>;

    fn locale(&self) -> Locale;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExprError {
    pub message: String,
    /// Bytes of the expression's text.
    pub range: Range<usize>,
}

impl ExprError {
    pub fn new(message: impl Into<String>, range: Range<usize>) -> ExprError {
        ExprError { message: message.into(), range }
    }
}

impl fmt::Display for ExprError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ExprError {}
