//! Execute Package, whose child runs under the parent's checkpoint.

use piton_checkpoint::{Change, Content};
use piton_expr::VariableName;
use piton_model::{Diagnostic, PackageTask};

use super::Work;
use crate::context::{Declared, VariableStore};
use crate::control::Stop;

/// How many packages may call one another in a row.
const MAX_CALL_DEPTH: usize = 32;

pub fn run(task: &PackageTask, work: &Work) -> Result<(), Stop> {
    let (attempt, site) = (work.attempt, work.frame.site);
    if work.frame.chain().filter(|frame| frame.site.is_package()).count() > MAX_CALL_DEPTH {
        return Err(Diagnostic::new(format!("packages call one another more than {MAX_CALL_DEPTH} deep")).into());
    }
    let child = site.child_package(attempt.library.child(&work.view.location(&task.package)?)?);
    let is_resumed = attempt
        .ledger
        .read(|state| state.steps.contains_key(&child.key) || child.key.descendants(&state.steps).next().is_some());
    if !is_resumed {
        if let Some(problem) = crate::check::blockers(&child, attempt.facts, attempt.library).into_iter().next() {
            return Err(problem.into());
        }
        attempt.record([Change::VariablesReset { step: child.key.clone() }])?;
    }
    for (name, expression) in &task.parameters {
        let wanted = VariableName::parse(name);
        let parameter = Declared::by(&child)
            .find(|declared| matches!(declared, Declared::Parameter(..)) && declared.is_called(&wanted));
        let parameter = parameter.ok_or_else(|| {
            let known = child.package.parameters.iter().map(|parameter| parameter.name.as_str());
            Diagnostic::new(format!("the child package has no parameter `{name}`"))
                .at(&expression.span)
                .suggest(name, known)
        })?;
        // The child may since have changed the variables that a kept value came from.
        if matches!(attempt.ledger.written(&parameter.key()), None | Some(Content::Secret { content: None })) {
            let (value, is_secret) = work.view.tracing_secrets(|| work.view.evaluate(expression));
            work.view.bind(parameter, Content::Scalar(value?), is_secret)?;
        }
    }
    attempt.record(work.view.take_writes().chain(work.footprint()))?;
    attempt.run_step(&child, Some(work.frame))?;
    Ok(())
}
