//! The child packages that a report draws: each once, as it was in the call that a reader most needs to see.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use piton_engine::{Call, Problem, Request, Surroundings};
use piton_model::{Package, Step};

use super::story::Story;
use crate::history::State;

#[derive(Default)]
pub struct Children {
    calls: HashMap<*const Step, Call>,
    /// By real path. The package itself, which a child may call back, has none.
    numbers: HashMap<PathBuf, usize>,
}

impl Children {
    /// With the package itself.
    pub fn of(
        request: &Request,
        surroundings: &Surroundings,
        story: &Story,
    ) -> Result<(&'static Package, Self), Vec<Problem>> {
        let past = |path: &str| {
            let weight = match story.steps.get(path).map_or(State::Waiting, |seen| seen.state) {
                State::Failed | State::Refused => 4,
                State::Running | State::Killed | State::Cancelled => 3,
                State::Succeeded | State::Restored => 2,
                State::Waiting => 1,
                State::Skipped => 0,
            };
            let ran = story.run.as_ref().and_then(|run| run.performed(path)?.package.as_ref());
            (weight, ran.map(PathBuf::from))
        };
        let Some((package, calls)) = piton_engine::calls(request, story.arguments.as_ref(), surroundings, &past) else {
            let package = surroundings.loader.load(&request.package, &request.load, &[], &[])?;
            return Ok((Box::leak(Box::new(package)), Self::default()));
        };
        let files =
            calls.iter().filter(|call| call.is_first).flat_map(|call| &call.child).map(|(_, file)| file.clone());
        let numbers = files.zip(1..).collect();
        let calls = calls.into_iter().map(|call| (std::ptr::from_ref(call.caller), call)).collect();
        Ok((package, Self { calls, numbers }))
    }

    pub fn call(&self, caller: &Step) -> Option<&Call> {
        self.calls.get(&std::ptr::from_ref(caller))
    }

    /// The ID of the part of the page that shows the package in this file.
    pub fn id(&self, file: &Path) -> String {
        self.numbers.get(file).map_or("top".to_owned(), |number| format!("child-{number}"))
    }
}
