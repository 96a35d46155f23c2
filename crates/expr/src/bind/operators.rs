//! Which operands each operator takes, and the kernel that computes it.

use std::ops::Range;

use super::{Binder, Planned, at, promotion};
use crate::kernels::{Kernel, arithmetic, compare, logic, text};
use crate::plan::{Action, Plan, Source, Step};
use crate::syntax::{Arithmetic, Binary, Link, Unary};
use crate::{DataType, ExprError};

pub(super) const JOIN: &str = "joining text";

pub fn unary(operator: Unary, operand: Plan, range: &Range<usize>) -> Result<Plan, String> {
    let to = operand.data_type;
    let (name, kernel, is_legal, wanted): (_, Kernel, _, _) = match operator {
        Unary::Negate => ("-", arithmetic::negate, to.is_number() && !to.is_unsigned(), "a signed number"),
        Unary::Not => ("!", logic::not, to == DataType::Bool, "a boolean"),
        Unary::Complement => ("~", arithmetic::complement, to.is_integer(), "an integer"),
    };
    if !is_legal {
        return Err(format!("`{name}` takes {wanted}, not a {}", to.name()));
    }
    Ok(operand.then(Action::Kernel { name, kernel, operands: Vec::new() }, to, range))
}

impl Binder<'_> {
    /// A wrong type is reported at the operator, and a fault at the whole operation.
    pub(super) fn binary(&self, mut left: Plan, link: &Link, mut right: Plan) -> Planned {
        let (a, b, range) = (left.data_type, right.data_type, &link.operation);
        let refuse = |why: &str| {
            let message = format!("`{}` cannot take a {} and a {}{why}", link.symbol, a.name(), b.name());
            ExprError::new(message, link.range.clone())
        };
        let (to, kernel) = match link.operator {
            Binary::And | Binary::Or if a == DataType::Bool && b == DataType::Bool => {
                return Ok(left.then(Action::Logic { decisive: link.operator == Binary::Or, right }, a, range));
            }
            Binary::And | Binary::Or => return Err(refuse("; it takes booleans, such as x != 0")),
            Binary::Arithmetic(Arithmetic::Add) if a.is_text() && b.is_text() => return Ok(join(left, right, range)),
            Binary::Arithmetic(operator) => {
                (promotion::arithmetic(operator, a, b).map_err(refuse)?, arithmetic::kernel(operator))
            }
            Binary::Bitwise(operator) => (promotion::bitwise(a, b).map_err(refuse)?, arithmetic::bitwise(operator)),
            Binary::Compare(operator) => {
                promotion::check_comparison(operator, a, b).map_err(refuse)?;
                (DataType::Bool, compare::kernel(operator))
            }
        };
        if let Some(float) = promotion::float(a, b) {
            (left, right) = (self.convert(left, float, range), self.convert(right, float, range));
        }
        Ok(left.then(Action::Kernel { name: link.symbol, kernel, operands: vec![right] }, to, range))
    }

    /// There is one more value than there are conditions.
    pub(super) fn join_arms(
        &self,
        conditions: Vec<(Plan, &Range<usize>)>,
        values: Vec<(Plan, &Range<usize>)>,
    ) -> Planned {
        if let Some((plan, range)) = conditions.iter().find(|(plan, _)| plan.data_type != DataType::Bool) {
            let message = format!("the condition before `?` is a {}, and must be a boolean", plan.data_type.name());
            return Err(at(range)(message));
        }
        let to = values.iter().try_fold(values[0].0.data_type, |so_far, (plan, range)| {
            let (a, b) = (so_far.name(), plan.data_type.name());
            promotion::common(so_far, plan.data_type)
                .map_err(|why| at(range)(format!("`? :` cannot choose between a {a} and a {b}{why}")))
        })?;
        let conditions = conditions.into_iter().map(|(plan, _)| Some(plan)).chain([None]);
        let values = values.into_iter().map(|(plan, range)| self.convert(plan, to, range));
        Ok(Plan::new(Source::Choice(conditions.zip(values).collect()), to))
    }
}

/// A run of `+` is one step, so that each piece is copied once.
fn join(mut left: Plan, right: Plan, range: &Range<usize>) -> Plan {
    if let Some(Step { action: Action::Kernel { name: JOIN, operands, .. }, range: whole, .. }) = left.steps.last_mut()
    {
        operands.push(right);
        *whole = range.clone();
        return left;
    }
    left.then(Action::Kernel { name: JOIN, kernel: text::join, operands: vec![right] }, DataType::STRING, range)
}
