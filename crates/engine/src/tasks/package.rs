//! Execute Package, whose child runs under the parent's checkpoint.

use piton_checkpoint::{Change, Content};
use piton_expr::VariableName;
use piton_model::{Diagnostic, Expression, Inherited, PackageTask};

use super::Work;
use crate::Audit;
use crate::context::{Declared, VariableStore, find_target};
use crate::control::Stop;

/// How many packages may call one another in a row.
const MAX_CALL_DEPTH: usize = 32;

pub fn run(task: &PackageTask, work: &Work) -> Result<(), Stop> {
    let (attempt, site) = (work.attempt, work.frame.site);
    if work.frame.chain().filter(|frame| frame.site.is_package()).count() > MAX_CALL_DEPTH {
        return Err(Diagnostic::new(format!("packages call one another more than {MAX_CALL_DEPTH} deep")).into());
    }
    let child = attempt.library.child(&work.view.called_package(task)?, site, attempt.facts, attempt.ledger)?;
    let is_resumed = attempt
        .ledger
        .read(|state| state.steps.contains_key(&child.key) || child.key.descendants(&state.steps).next().is_some());
    if !is_resumed {
        let Audit { blockers, warnings, .. } = crate::check::before_run(&child, attempt.facts, attempt.library);
        warnings.iter().for_each(|warning| attempt.warn(&child, warning));
        if let Some(problem) = blockers.into_iter().next() {
            return Err(problem.into());
        }
        attempt.record([Change::VariablesReset { step: child.key.clone() }])?;
    } else {
        child.package.warnings.iter().for_each(|warning| attempt.warn(&child, warning));
    }
    for Inherited { variable, from } in &child.package.inherited {
        if let Some((owner, name)) = find_target(&child, variable, attempt.library.loader)? {
            pass(from, Declared::require(&owner, &name)?, work)?;
        }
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
        pass(expression, parameter, work)?;
    }
    attempt.record(work.view.take_writes().chain(work.footprint()))?;
    attempt.run_step(&child, Some(work.frame))?;
    Ok(())
}

/// Gives a value of the caller's to a parameter or variable of the child.
fn pass(value: &Expression, target: Declared, work: &Work) -> Result<(), Diagnostic> {
    // The child may since have changed the variables that a kept value came from.
    if !matches!(work.attempt.ledger.written(&target.key()), None | Some(Content::Secret { content: None })) {
        return Ok(());
    }
    let rows = || target.data_type().is_none().then(|| work.view.recordset(&value.text).ok()).flatten();
    let content =
        || rows().map_or_else(|| work.view.evaluate(value).map(Content::Scalar), |rows| Ok(Content::Rows(rows)));
    let (content, is_secret) = work.view.tracing_secrets(content);
    work.view.bind(target, content?, is_secret)
}
