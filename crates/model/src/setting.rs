//! Settings that are fixed in the package or computed at run time.

use serde::Serialize;

use crate::Span;

/// SSIS expression text. It is parsed where it is used, so that one in a disabled step blocks nothing.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Expression {
    pub text: String,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Setting<T> {
    Fixed(T),
    /// A property expression.
    Computed {
        expression: Expression,
    },
    /// Text with `{{ expression }}` parts.
    Template {
        template: Vec<TemplatePart>,
    },
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum TemplatePart {
    Text(String),
    Value { expression: Expression },
}

impl<T: Default> Default for Setting<T> {
    fn default() -> Self {
        Setting::Fixed(T::default())
    }
}

impl<T> From<T> for Setting<T> {
    fn from(value: T) -> Self {
        Setting::Fixed(value)
    }
}

impl<T> Setting<T> {
    pub fn fixed(&self) -> Option<&T> {
        match self {
            Setting::Fixed(value) => Some(value),
            _ => None,
        }
    }
}

/// A type that a setting can have, read from an expression's result as text.
pub trait SettingType: Clone {
    /// What is accepted, for the message when `parse` fails.
    const EXPECTED: &'static str;
    fn parse(text: &str) -> Option<Self>;
}

impl SettingType for String {
    const EXPECTED: &'static str = "text";
    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

impl SettingType for bool {
    const EXPECTED: &'static str = "True or False";
    fn parse(text: &str) -> Option<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "true" => Some(true),
            "false" => Some(false),
            number => number.parse::<i64>().ok().map(|number| number != 0),
        }
    }
}

impl SettingType for i64 {
    const EXPECTED: &'static str = "a whole number";
    fn parse(text: &str) -> Option<Self> {
        text.trim().parse().ok()
    }
}

/// Declares an enum that SSIS spells by name in some places and by number in others.
macro_rules! ssis_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $variant:ident = $number:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
        pub enum $name { $($(#[$attribute])* $variant),+ }

        impl $crate::SettingType for $name {
            const EXPECTED: &'static str = concat!("one of", $(" ", stringify!($variant), " (", $number, ")"),+);
            fn parse(text: &str) -> Option<Self> {
                let text = text.trim();
                $(if text.eq_ignore_ascii_case(stringify!($variant)) || text.parse() == Ok($number) {
                    return Some(Self::$variant);
                })+
                None
            }
        }
    };
}
pub(crate) use ssis_enum;

/// A file or folder.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    /// The name of a file connection.
    Connection(String),
    Path(Setting<String>),
}
