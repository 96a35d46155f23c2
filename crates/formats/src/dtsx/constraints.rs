//! Precedence constraints.

use std::collections::HashMap;

use piton_model::{Condition, Constraint, RequiredResult};

use super::xml::Element;
use crate::id;
use crate::problems::{Loaded, all, problem};

const OPERATIONS: &[&str] = &["", "Expression", "Constraint", "ExpressionAndConstraint", "ExpressionOrConstraint"];

/// The steps of one container by refId, name and DTSID.
#[derive(Default)]
pub struct Ends(HashMap<String, usize>);

impl Ends {
    pub fn add(&mut self, index: usize, path: &str, name: &str, id: Option<String>) {
        self.0.insert(path.to_owned(), index);
        for other in [Some(name.to_owned()), id.and_then(|id| id::guid(&id))].into_iter().flatten() {
            self.0.entry(other).or_insert(index);
        }
    }

    fn find(&self, constraint: Element, end: &str) -> Loaded<usize> {
        // Before 2012 each end is an element.
        let is_wanted = |one: &Element| one.read("IsFrom", false).is_ok_and(|is_from| is_from == (end == "From"));
        let reference = constraint.list("Executable").find(is_wanted);
        let named = reference.map_or_else(|| constraint.require(end), |reference| reference.require("IDREF"))?;
        let found = self.0.get(&*named.value).or_else(|| self.0.get(&id::guid(&named.value)?));
        found.copied().ok_or_else(|| {
            let problem = problem(&named.span, format!("there is no step `{}` in this container", named.value));
            problem.suggest(&named.value, self.0.keys().map(String::as_str)).into()
        })
    }
}

pub fn read(container: Element, ends: &Ends) -> Loaded<Vec<Constraint>> {
    all(container.list("PrecedenceConstraint").map(|element| {
        let operation = element.filled("EvalOp").map_or(Ok("Constraint"), |found| found.choice(OPERATIONS))?;
        let condition = Condition {
            result: match operation {
                "Expression" => RequiredResult::Completion,
                _ => element.read("Value", RequiredResult::Success)?,
            },
            expression: match operation {
                "Constraint" => None,
                _ => Some(element.require("Expression")?.expression()),
            },
            either: operation == "ExpressionOrConstraint",
            // The designer leaves the attribute out for an OR.
            suffices: !element.read("LogicalAnd", false)?,
        };
        let (from, to) = (ends.find(element, "From")?, ends.find(element, "To")?);
        Ok(Constraint { from, to, condition, span: element.span() })
    }))
}
