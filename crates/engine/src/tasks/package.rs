//! Execute Package, whose child runs under the parent's checkpoint.

use std::path::Path;

use piton_checkpoint::{Change, Content, StepKey};
use piton_expr::VariableName;
use piton_model::{Diagnostic, Expression, Inherited, PackageTask};

use super::Work;
use crate::context::{Declared, Site, VariableStore, find_target};
use crate::control::Stop;
use crate::definition::hash;
use crate::{Audit, Event};

/// How many packages may call one another in a row.
const MAX_CALL_DEPTH: usize = 32;

pub fn run(task: &PackageTask, work: &Work) -> Result<(), Stop> {
    let (attempt, site) = (work.attempt, work.frame.site);
    if work.frame.chain().filter(|frame| frame.site.is_package()).count() > MAX_CALL_DEPTH {
        return Err(Diagnostic::new(format!("packages call one another more than {MAX_CALL_DEPTH} deep")).into());
    }
    let child = attempt.library.child(&work.view.called_package(task)?, site, attempt.facts, attempt.ledger)?;
    let child = child.keyed(own_key(&child, work));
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
    let package = attempt.facts.inputs.secrets.hide(&child.package.path.to_string_lossy());
    attempt.observer.observe(Event::Called { path: &site.path, package: &package });
    attempt.run_step(&child, Some(work.frame))?;
    Ok(())
}

/// Copies of a package in different folders have one ID and one name, and each needs a record of its own.
fn own_key(child: &Site, work: &Work) -> StepKey {
    let (caller, plain) = (&work.frame.site.key, &child.key);
    let path = work.attempt.facts.inputs.portable(&child.package.path.to_string_lossy());
    work.attempt.ledger.read(|state| {
        let mut called = caller.descendants(&state.steps).flat_map(|(key, _)| {
            std::iter::successors(Some(key.clone()), StepKey::parent).find(|key| key.parent().as_ref() == Some(caller))
        });
        let begun = called.find(|key| key.as_str().starts_with(plain.as_str()));
        let first = state.footprints.get(plain).and_then(|footprint| footprint.package.as_deref());
        begun.unwrap_or_else(|| match first {
            Some(first) if first != Path::new(&path) => caller.child(&format!("{}{}", plain.id(), hash(&path))),
            _ => plain.clone(),
        })
    })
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
