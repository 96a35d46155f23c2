//! The text of an expression, as a tree.

mod lexer;
mod literal;
mod parser;

use std::ops::Range;

pub use parser::Parser;

use crate::functions::Function;
use crate::{ColumnName, DataType, Value};

/// The longest text of an expression, in bytes.
pub const MAX_LENGTH: usize = 1 << 20;
/// The deepest nesting. Every walk of the tree recurses no further, because chains are held as lists.
pub const MAX_DEPTH: usize = 256;

#[derive(Clone, Debug)]
pub struct Tree {
    pub kind: Box<Kind>,
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Literal(Value),
    /// An index into the expression's list of variables.
    Variable(usize),
    Column(ColumnName),
    Unary(Unary, Tree),
    Cast(DataType, Tree),
    Call(&'static Function, Vec<Tree>),
    /// Operators that apply from left to right.
    Chain(Tree, Vec<Link>),
    /// `a ? b : c ? d : e`: the conditions with their values, and the last value.
    Choice(Vec<(Tree, Tree)>, Tree),
}

#[derive(Clone, Debug)]
pub struct Link {
    pub operator: Binary,
    pub symbol: &'static str,
    /// Where the operator is.
    pub range: Range<usize>,
    pub operand: Tree,
    /// The chain up to here, with any parentheses around the operand.
    pub operation: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Arithmetic(Arithmetic),
    Compare(Comparison),
    Bitwise(Bitwise),
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bitwise {
    And,
    Xor,
    Or,
}

impl Comparison {
    pub fn needs_order(self) -> bool {
        !matches!(self, Comparison::Equal | Comparison::NotEqual)
    }
}

impl Binary {
    /// The operator and its precedence; the higher binds tighter.
    fn of(symbol: &str) -> Option<(Binary, u8)> {
        Some(match symbol {
            "*" => (Binary::Arithmetic(Arithmetic::Multiply), 9),
            "/" => (Binary::Arithmetic(Arithmetic::Divide), 9),
            "%" => (Binary::Arithmetic(Arithmetic::Remainder), 9),
            "+" => (Binary::Arithmetic(Arithmetic::Add), 8),
            "-" => (Binary::Arithmetic(Arithmetic::Subtract), 8),
            "<" => (Binary::Compare(Comparison::Less), 7),
            "<=" => (Binary::Compare(Comparison::LessOrEqual), 7),
            ">" => (Binary::Compare(Comparison::Greater), 7),
            ">=" => (Binary::Compare(Comparison::GreaterOrEqual), 7),
            "==" => (Binary::Compare(Comparison::Equal), 6),
            "!=" => (Binary::Compare(Comparison::NotEqual), 6),
            "&" => (Binary::Bitwise(Bitwise::And), 5),
            "^" => (Binary::Bitwise(Bitwise::Xor), 4),
            "|" => (Binary::Bitwise(Bitwise::Or), 3),
            "&&" => (Binary::And, 2),
            "||" => (Binary::Or, 1),
            _ => return None,
        })
    }
}

/// "; did you mean ...?", or nothing if no name is near.
pub fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    let wanted: String = wanted.chars().take(64).flat_map(char::to_lowercase).collect();
    let distances = names.map(|name| (strsim::osa_distance(&wanted, &name.to_lowercase()), name));
    match distances.min_by_key(|(distance, _)| *distance) {
        Some((distance, name)) if distance <= (wanted.len() / 3).max(1) => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}
