//! `after` and `join`: the constraints between the steps of one list.

use std::collections::HashMap;

use piton_model::{Condition, Constraint, RequiredResult};

use super::tree::Node;
use super::{choices, keys};
use crate::problems::{Loaded, all};

pub fn constraints(steps: &[Node]) -> Loaded<Vec<Constraint>> {
    let mut indexes = HashMap::new();
    all(steps.iter().enumerate().map(|(index, step)| {
        // A step without a proper name is reported where it is read.
        let Some((node, Ok(name))) = step.get("name").map(|node| (node, node.text())) else { return Ok(()) };
        match indexes.insert(name, index) {
            Some(_) => Err(node.problem(format!("two steps in this list are called `{name}`")).into()),
            None => Ok(()),
        }
    }))?;
    Ok(all((0..steps.len()).map(|to| incoming(steps, to, &indexes)))?.concat())
}

fn incoming(steps: &[Node], to: usize, indexes: &HashMap<&str, usize>) -> Loaded<Vec<Constraint>> {
    let step = &steps[to];
    let suffices = step.get("join").map_or(Ok(false), |node| node.choice(choices::JOINS))?;
    let success = Condition { result: RequiredResult::Success, expression: None, either: false, suffices };
    let Some(after) = step.get("after") else {
        let previous = to.checked_sub(1);
        return Ok(Vec::from_iter(previous.map(|from| Constraint {
            from,
            to,
            condition: success,
            span: step.span.clone(),
        })));
    };
    after.each(|item| {
        let (mut named, mut condition) = (item, success.clone());
        if item.is_map() {
            let fields = item.fields(&[keys::AFTER])?;
            condition.suffices = fields.flag("suffices", suffices)?;
            named = fields.require("step")?;
            condition.result = fields.read_or("on", RequiredResult::Success, |node| node.choice(choices::RESULTS))?;
            if let Some(test) = fields.at_most_one(&["if", "or_if"])? {
                condition.expression = Some(test.value.expression()?);
                condition.either = test.name == "or_if";
            }
        }
        let name = named.text()?;
        let from = *indexes.get(name).ok_or_else(|| {
            let known = steps.iter().filter_map(|step| step.get("name")?.text().ok());
            named.problem(format!("there is no step `{name}` in this list")).suggest(name, known)
        })?;
        Ok(Constraint { from, to, condition, span: named.span.clone() })
    })
}
