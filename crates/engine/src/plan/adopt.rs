//! Takes in what SSIS or a person wrote, which names steps by their IDs alone.

use std::collections::HashMap;
use std::sync::Arc;

use piton_checkpoint::{Content, RunState, Settled, StepKey};
use piton_model::StepKind;

use super::{Tree, verdict_of};
use crate::Problem;
use crate::context::{Declared, Site};

pub fn adopt(state: &mut RunState, tree: &Tree) -> Vec<Problem> {
    let by_id: HashMap<_, _> = tree.sites().rev().map(|site| (site.step.id.as_str(), site)).collect();
    let place = |key: &StepKey| tree.get(key).or_else(|| by_id.get(key.id()).copied());
    let unnamed =
        state.steps.extract_if(.., |key, record| !key.is_root() && record.name.is_empty() && record.verdict.is_some());
    for (key, mut record) in unnamed.collect::<Vec<_>>() {
        if let Some(site) = place(&key) {
            record.name.clone_from(&site.path);
            record.settled = Some(Settled::default());
            state.steps.insert(site.key.clone(), record);
        }
    }
    if state.run.is_none() {
        for (mut key, record) in std::mem::take(&mut state.variables) {
            if let Some(owner) = place(&key.owner) {
                key.owner = owner.key.clone();
                state.variables.insert(key, record);
            }
        }
        forget_inside_unfinished_loops(state, tree);
    }
    tree.sites().flat_map(|site| fit_variables(state, site)).collect()
}

/// SSIS saves no place in a loop, so such a loop starts from its first item.
fn forget_inside_unfinished_loops(state: &mut RunState, tree: &Tree) {
    let is_loop = |key: &StepKey| {
        tree.get(key).is_some_and(|site| matches!(site.step.kind, StepKind::Container { repeat: Some(_), .. }))
    };
    let is_inside =
        |key: &&StepKey| key.ancestors().any(|above| is_loop(&above) && verdict_of(state, &above).is_none());
    let inside: Vec<_> = state.steps.keys().filter(is_inside).cloned().collect();
    inside.iter().for_each(|key| state.forget(key));
}

/// Converts saved values to the types that their variables have now.
fn fit_variables(state: &mut RunState, owner: &Arc<Site>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for declared in Declared::by(owner) {
        let Some((record, to)) = state.variables.get_mut(&declared.key()).zip(declared.data_type()) else { continue };
        for write in &mut record.writes {
            if let Some(Content::Scalar(value)) = &mut write.content
                && value.data_type.name() != to.name()
            {
                match value.for_variable(to, owner.step.locale) {
                    Ok(converted) => *value = converted,
                    Err(cause) => problems.push(Problem::refusal(
                        format!("the saved value of {} does not fit its type, {to}: {cause}", declared.name()),
                        [crate::Remedy::Fresh],
                    )),
                }
            }
        }
    }
    problems
}
