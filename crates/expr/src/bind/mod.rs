//! Resolving names and checking types: from a syntax tree to a plan.

mod operators;
mod promotion;
mod spelling;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{DateTime, FixedOffset};

use crate::functions::{Body, Function, Parameter};
use crate::kernels::dates::Part;
use crate::plan::{Action, Input, Plan, Source};
use crate::syntax::{Kind, Link, Tree, Unary};
use crate::{Bound, ColumnName, DataType, Datum, Expr, ExprError, Scope, TextStyle, Value, calendar, check_cast};

type Planned = Result<Plan, ExprError>;

struct Binder<'a> {
    scope: &'a dyn Scope,
    variables: Vec<Plan>,
    now: OnceCell<DateTime<FixedOffset>>,
    inputs: BTreeMap<usize, Input>,
}

pub fn bind(expr: &Expr, scope: &dyn Scope) -> Result<Bound, ExprError> {
    // Reading a variable can evaluate another expression, so it is done here, where the stack is still shallow.
    let variables = (expr.variables.iter())
        .map(|(name, range)| scope.variable(name).map(|value| Plan::constant(&value)).map_err(at(range)))
        .collect::<Result<_, _>>()?;
    let mut binder = Binder { scope, variables, now: OnceCell::new(), inputs: BTreeMap::new() };
    let mut plan = binder.castable(&expr.tree)?;
    if let DataType::Str { length, .. } = plan.data_type
        && !matches!(*expr.tree.kind, Kind::Cast(..) | Kind::Literal(_))
    {
        plan = binder.convert(plan, DataType::WStr { length }, &expr.tree.range);
    }
    Ok(Bound { style: spelling::style_of(&plan, scope), plan, inputs: binder.inputs })
}

fn at(range: &Range<usize>) -> impl FnOnce(String) -> ExprError {
    move |message| ExprError::new(message, range.clone())
}

impl Binder<'_> {
    fn operand(&mut self, tree: &Tree) -> Planned {
        if let Kind::Literal(Value { data_type: DataType::Str { .. }, .. }) = *tree.kind {
            let message = "inside an expression, text is DT_WSTR; write NULL(DT_WSTR,1), or put a cast before this";
            return Err(ExprError::new(message, tree.range.clone()));
        }
        self.castable(tree)
    }

    /// The whole expression or the operand of a cast, where `NULL(DT_STR,...)` may stand.
    fn castable(&mut self, tree: &Tree) -> Planned {
        let range = &tree.range;
        match &*tree.kind {
            Kind::Literal(value) => Ok(Plan::constant(value)),
            Kind::Variable(index) => Ok(self.variables[*index].clone()),
            Kind::Column(name) => self.column(name, range),
            Kind::Unary(operator, operand) => self.unary(*operator, operand, range),
            Kind::Cast(to, operand) => self.cast(*to, operand, range),
            Kind::Call(function, arguments) => self.call(function, arguments, range),
            Kind::Chain(first, links) => self.chain(first, links),
            Kind::Choice(arms, otherwise) => self.choice(arms, otherwise),
        }
    }

    fn column(&mut self, name: &ColumnName, range: &Range<usize>) -> Planned {
        let (slot, data_type) = self.scope.column(name).map_err(at(range))?;
        self.inputs.entry(slot).or_insert(Input { data_type, range: range.clone() });
        Ok(Plan::new(Source::Column(slot), data_type))
    }

    fn unary(&mut self, operator: Unary, operand: &Tree, range: &Range<usize>) -> Planned {
        operators::unary(operator, self.operand(operand)?, range).map_err(at(range))
    }

    fn cast(&mut self, to: DataType, operand: &Tree, range: &Range<usize>) -> Planned {
        let plan = self.castable(operand)?;
        check_cast(plan.data_type, to).map_err(at(range))?;
        Ok(self.convert(plan, to, range))
    }

    fn convert(&self, plan: Plan, to: DataType, range: &Range<usize>) -> Plan {
        if plan.data_type == to {
            return plan;
        }
        let needs_date = plan.data_type.is_time() && to.has_date();
        let today = if needs_date { calendar::days_of(self.now().date_naive()) } else { 0 };
        let stated = if plan.data_type.is_text() { spelling::style_of(&plan, self.scope) } else { None };
        let style = stated.unwrap_or(TextStyle::ssis(self.scope.locale()));
        plan.then(Action::Cast { today, style }, to, range)
    }

    fn now(&self) -> DateTime<FixedOffset> {
        *self.now.get_or_init(|| self.scope.now())
    }

    fn chain(&mut self, first: &Tree, links: &[Link]) -> Planned {
        let mut plan = self.operand(first)?;
        for link in links {
            let right = self.operand(&link.operand)?;
            plan = self.binary(plan, link, right)?;
        }
        Ok(plan)
    }

    fn choice(&mut self, arms: &[(Tree, Tree)], otherwise: &Tree) -> Planned {
        let (mut conditions, mut values) = (Vec::new(), Vec::new());
        for (condition, value) in arms {
            conditions.push((self.operand(condition)?, &condition.range));
            values.push((self.operand(value)?, &value.range));
        }
        values.push((self.operand(otherwise)?, &otherwise.range));
        self.join_arms(conditions, values)
    }

    fn call(&mut self, function: &Function, arguments: &[Tree], range: &Range<usize>) -> Planned {
        let mut plans = Vec::new();
        for (argument, parameter) in arguments.iter().zip(function.parameters) {
            if parameter.1 == Parameter::DatePart {
                self.check_date_part(argument)?;
            }
            let plan = self.operand(argument)?;
            plans.push(self.argument(function, *parameter, plan, &argument.range)?);
        }
        self.apply(function, plans, range)
    }

    fn check_date_part(&self, argument: &Tree) -> Result<(), ExprError> {
        match &*argument.kind {
            Kind::Literal(Value { datum: Datum::Text(name), .. }) => Part::parse(name).map(drop),
            Kind::Column(column @ ColumnName::Name(name))
                if Part::parse(name).is_ok() && self.scope.column(column).is_err() =>
            {
                Err(format!("a date part goes in double quotes: \"{name}\""))
            }
            _ => Ok(()),
        }
        .map_err(at(&argument.range))
    }

    fn argument(&self, function: &Function, parameter: (&str, Parameter), plan: Plan, range: &Range<usize>) -> Planned {
        let ((name, parameter), given) = (parameter, plan.data_type);
        let refusal = |wanted| format!("the {name} of {} is a {}, and must be {wanted}", function.name, given.name());
        let to = parameter.accept(given).map_err(refusal).map_err(at(range))?;
        // Only DATEADD passes the fraction of a second on, and would have to report cutting it.
        let keeps_all_digits = given.is_text() && to.has_date() && !matches!(function.body, Body::Typed(..));
        Ok(self.convert(plan, if keeps_all_digits { DataType::DbTimestamp2 { scale: 7 } } else { to }, range))
    }

    fn apply(&self, function: &Function, mut plans: Vec<Plan>, range: &Range<usize>) -> Planned {
        let types: Vec<DataType> = plans.iter().map(|plan| plan.data_type).collect();
        let (to, kernel) = match function.body {
            Body::Fixed(to, kernel) => (to, kernel),
            Body::Typed(result, kernel) => (result(&types), kernel),
            Body::Clock { utc } => {
                let moment = if utc { self.now().naive_utc() } else { self.now().naive_local() };
                return Ok(Plan::constant(&Value::timestamp(moment, DataType::DbTimestamp)));
            }
            Body::ReplaceNull => {
                let to = if types[0].is_text() { DataType::STRING } else { types[0] };
                check_cast(types[1], to).map_err(at(range))?;
                let [value, replacement] = [(); 2].map(|()| self.convert(plans.remove(0), to, range));
                return Ok(value.then(Action::Fallback(replacement), to, range));
            }
        };
        Ok(plans.remove(0).then(Action::Kernel { name: function.name, kernel, operands: plans }, to, range))
    }
}

/// The type that holds the values of both, as the two branches of a conditional have.
pub fn common_type(a: DataType, b: DataType) -> Option<DataType> {
    if a == b { Some(a) } else { promotion::common(a, b).ok() }
}
