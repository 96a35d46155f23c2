//! The child packages that a package calls, found without running it or connecting.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use piton_checkpoint::{Arguments, RunState};
use piton_model::{Package, Step, Task};

use super::{Request, Surroundings, arguments};
use crate::context::{RunFacts, Site, View};
use crate::library::Library;

pub struct Call {
    pub caller: &'static Step,
    /// With its real path, which is the same however it is reached.
    pub child: Result<(&'static Package, PathBuf), Absence>,
    /// Of each child's calls, one is. The child's own calls are listed under that one.
    pub is_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// Only a run can tell which package it is.
    Unknown,
    Missing,
    Invalid,
}

/// The package, and the calls in it and its children. None if it cannot take the request's arguments.
///
/// `past` tells by a caller's path how much its call matters, and which package it ran. A child's first call is the one
/// that matters most.
pub fn calls(
    request: &Request,
    recorded: Option<&Arguments>,
    surroundings: &Surroundings,
    past: &dyn Fn(&str) -> (u8, Option<PathBuf>),
) -> Option<(&'static Package, Vec<Call>)> {
    let library = Library::new(surroundings.loader, &request.load, None);
    let mut recorded = recorded.cloned();
    if let Some(Arguments { sets, connections, .. }) = &mut recorded {
        [sets, connections].into_iter().for_each(|given| given.retain(|argument| !argument.withheld));
    }
    let (root, inputs) = arguments::load(request, recorded.as_ref(), surroundings, &library).ok()?;
    let (facts, nothing) = (RunFacts::idle(inputs), RunState::default());
    let (mut met, mut calls) = (HashSet::from([real(&root.package.path)]), Vec::new());
    let (mut waiting, mut entered, mut found) = (BTreeMap::new(), Some(root.clone()), 0);
    loop {
        for site in entered.iter().flat_map(callers) {
            let (weight, ran) = past(&site.path);
            found += 1;
            waiting.insert((Reverse(weight), found), (site, ran));
        }
        let Some((_, (site, ran))) = waiting.pop_first() else { return Some((root.package, calls)) };
        let view = View::new(&site, &facts, &nothing);
        let Some(Task::Package(task)) = site.step.task() else { unreachable!("only callers wait") };
        let is_known = ran.is_some() || crate::check::is_fixed(&task.package, &view);
        let absence = if is_known { Absence::Missing } else { Absence::Unknown };
        let child = ran.or_else(|| view.called_package(task).ok()).ok_or(absence).and_then(|file| {
            let is_there = || file.is_file() || file.parent().is_some_and(Path::is_file);
            library
                .child(&file, &site, &facts, &nothing)
                .map_err(|_| if is_there() { Absence::Invalid } else { absence })
        });
        entered = child.clone().ok().filter(|child| met.insert(real(&child.package.path)));
        calls.push(Call {
            caller: site.step,
            child: child.map(|child| (child.package, real(&child.package.path))),
            is_first: entered.is_some(),
        });
    }
}

fn real(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}

fn callers(site: &Arc<Site>) -> Vec<Arc<Site>> {
    let own = matches!(site.step.task(), Some(Task::Package(_))).then(|| site.clone());
    own.into_iter()
        .chain(site.members().into_iter().chain(site.own_handlers()).flat_map(|inner| callers(&inner)))
        .collect()
}
