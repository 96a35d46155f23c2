//! Parsed expressions and assignments.

use std::ops::Range;

use crate::syntax::{Parser, Tree};
use crate::{Bound, ColumnName, ExprError, Scope, Value, VariableName, bind};

/// An expression whose syntax is right. Its names and types are checked when it is bound.
#[derive(Clone, Debug)]
pub struct Expr {
    pub(crate) tree: Tree,
    /// Each with the place of its first use.
    pub(crate) variables: Vec<(VariableName, Range<usize>)>,
    pub(crate) columns: Vec<(ColumnName, Range<usize>)>,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Expr, ExprError> {
        Parser::new(text)?.finish()
    }

    /// Each variable once, in order of first use.
    pub fn variables(&self) -> Vec<VariableName> {
        self.variables.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Every mention of a column, in order, with its place in the text.
    pub fn column_uses(&self) -> &[(ColumnName, Range<usize>)] {
        &self.columns
    }

    /// Resolves the columns, reads each variable and the clock once, and checks the types. It computes nothing, so
    /// whether it succeeds depends on the types of the variables, never on their values.
    pub fn bind(&self, scope: &dyn Scope) -> Result<Bound, ExprError> {
        bind::bind(self, scope)
    }

    /// The value of an expression without columns. A truncation is an error.
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, ExprError> {
        self.bind(scope)?.value()
    }
}

/// `@v = expression`, or `@v := expression`.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub target: VariableName,
    /// Its errors point into the text of the whole assignment.
    pub value: Expr,
}

impl Assignment {
    pub fn parse(text: &str) -> Result<Assignment, ExprError> {
        let mut parser = Parser::new(text)?;
        Ok(Assignment { target: parser.target()?, value: parser.finish()? })
    }
}
