//! Unpivot, Character Map and Percentage Sampling.

use serde::Serialize;

use crate::{ColumnRef, NewColumn, Setting};

/// Turns each row into one for each key.
#[derive(Clone, Debug, Serialize)]
pub struct Unpivot {
    pub key: NewColumn,
    pub values: Vec<UnpivotedColumn>,
    /// The columns that every new row repeats. None keeps all that are not unpivoted.
    pub kept: Option<Vec<(ColumnRef, NewColumn)>>,
    /// A key whose values are all null gives a row too.
    pub keep_nulls: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct UnpivotedColumn {
    pub column: NewColumn,
    /// Each key with the incoming column that gives its value. Under any other key the value is null.
    pub from: Vec<(String, ColumnRef)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct MappedColumn {
    pub from: ColumnRef,
    /// Without a type it has that of `from`.
    pub column: NewColumn,
    pub mappings: Vec<CharacterMapping>,
}

/// In the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CharacterMapping {
    /// Changes case by the locale's rules.
    LinguisticCasing,
    Lowercase,
    Uppercase,
    FullWidth,
    Hiragana,
    Katakana,
    HalfWidth,
    ByteReversal,
}

impl CharacterMapping {
    /// With their names in YAML.
    pub const ALL: [(&str, CharacterMapping); 8] = [
        ("linguistic", Self::LinguisticCasing),
        ("lower", Self::Lowercase),
        ("upper", Self::Uppercase),
        ("full-width", Self::FullWidth),
        ("hiragana", Self::Hiragana),
        ("katakana", Self::Katakana),
        ("half-width", Self::HalfWidth),
        ("reverse-bytes", Self::ByteReversal),
    ];
}

/// The chosen rows take the main output, and the others [`crate::Output::NoMatch`].
#[derive(Clone, Debug, Serialize)]
pub struct PercentSample {
    pub percent: Setting<i64>,
    /// 0 derives one from the run's ID.
    pub seed: Setting<i64>,
}
