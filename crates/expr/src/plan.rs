//! An expression with its names resolved and its types checked.

use std::ops::Range;

use crate::kernels::Kernel;
use crate::{Column, DataType, TextStyle, Value};

/// A source of values and the steps that they go through. Only further operands nest.
#[derive(Clone, Debug)]
pub struct Plan {
    pub source: Source,
    pub steps: Vec<Step>,
    /// The type after the last step.
    pub data_type: DataType,
}

#[derive(Clone, Debug)]
pub enum Source {
    Constant(Column),
    Column(usize),
    /// Conditions and their values, all of one type. The last has no condition.
    Choice(Vec<(Option<Plan>, Plan)>),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub to: DataType,
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// The value so far is the kernel's first operand.
    Kernel {
        name: &'static str,
        kernel: Kernel,
        operands: Vec<Plan>,
    },
    Cast {
        today: i32,
        style: TextStyle,
    },
    /// `||` if `decisive` is true, else `&&`. The right side sees only the rows that the left has not decided.
    Logic {
        decisive: bool,
        right: Plan,
    },
    /// Computed for the null rows only.
    Fallback(Plan),
}

/// A column that the expression reads.
#[derive(Clone, Debug)]
pub struct Input {
    pub data_type: DataType,
    pub range: Range<usize>,
}

impl Plan {
    pub fn new(source: Source, data_type: DataType) -> Plan {
        Plan { source, steps: Vec::new(), data_type }
    }

    pub fn constant(value: &Value) -> Plan {
        Plan::new(Source::Constant(Column::repeat(value, 1)), value.data_type)
    }

    /// Whether the value that goes into a step can differ from row to row.
    pub fn reads_rows_before(&self, step: usize) -> bool {
        let reads_rows = |plan: &Plan| plan.reads_rows_before(plan.steps.len());
        let in_source = match &self.source {
            Source::Constant(_) => false,
            Source::Column(_) => true,
            Source::Choice(arms) => {
                arms.iter().any(|(condition, value)| condition.iter().chain([value]).any(reads_rows))
            }
        };
        in_source
            || self.steps[..step].iter().any(|step| match &step.action {
                Action::Kernel { operands, .. } => operands.iter().any(reads_rows),
                Action::Cast { .. } => false,
                Action::Logic { right: plan, .. } | Action::Fallback(plan) => reads_rows(plan),
            })
    }

    pub fn then(mut self, action: Action, to: DataType, range: &Range<usize>) -> Plan {
        self.steps.push(Step { action, to, range: range.clone() });
        Plan { data_type: to, ..self }
    }
}
