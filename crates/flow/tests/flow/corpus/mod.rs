//! The flows of real packages, run on stand-ins that fit their column metadata. Nothing that they name is opened.

mod stand_ins;

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use piton_expr::{DataType, Value};
use piton_model::{Flow, Package, Step, Task};
use piton_testkit::shared_files;
use stand_ins::{Numbers, value};

use crate::harness::World;

type Seen = Vec<(String, Value)>;

const PATIENCE: Duration = Duration::from_secs(60);

/// Each supported flow at or below `step`, with the variables that it sees, innermost last.
fn flows<'a>(step: &'a Step, mut seen: Seen, found: &mut Vec<(&'a Step, &'a Flow, Seen)>) {
    let scalars = step.variables.iter().filter_map(|variable| Some((variable.name.clone(), variable.value.clone()?)));
    seen.extend(scalars);
    let inner = step.children().iter().chain(step.handlers.iter().map(|handler| &handler.body));
    inner.for_each(|inner| flows(inner, seen.clone(), found));
    if let (Some(Task::Flow(flow)), []) = (step.task(), &step.unsupported[..]) {
        found.push((step, flow, seen));
    }
}

fn given_to(package: &Package) -> Seen {
    // The last is a parameter whose project is not in the corpus.
    let texts =
        ["PackageName", "TaskName", "UserName", "MachineName", "CountyFilter"].map(|name| (name, DataType::STRING));
    let ids = ["ExecutionInstanceGUID", "PackageID", "VersionGUID", "TaskID"].map(|name| (name, DataType::Guid));
    let parameters = package.parameters.iter().map(|parameter| (parameter.name.as_str(), parameter.data_type));
    let all = texts.into_iter().chain(ids).chain([("StartTime", DataType::Date)]).chain(parameters);
    all.map(|(name, data_type)| (name.to_owned(), value(data_type, 1))).collect()
}

/// The error is the message that the flow stopped with.
fn run(flow: Flow, variables: Seen, numbers: Numbers) -> Result<Result<(), String>, RecvTimeoutError> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let world = World::sqlite();
        let mut job = world.job("- read: { csv: none }\n- count: a").unasked();
        job.variables.0 = variables;
        stand_ins::prepare(&mut job, flow, numbers, &world);
        sender.send(job.attempt(None).unwrap().map(drop).map_err(|stopped| stopped.diagnostic.message))
    });
    receiver.recv_timeout(PATIENCE)
}

/// A flow may stop only at a row that it names. Returns the percentage of flows that ran to the end.
fn run_all(numbers: Numbers) -> Option<usize> {
    let paths = shared_files("corpus", "dtsx")?;
    let (mut tried, mut stopped, mut wrong) = (0, BTreeMap::new(), Vec::new());
    for package in paths.iter().filter_map(|path| piton_formats::load(path, &Default::default(), &[]).ok()) {
        let mut found = Vec::new();
        flows(&package.root, given_to(&package), &mut found);
        for (step, flow, variables) in found {
            tried += 1;
            let place = format!("{}: {}", package.path.file_name().unwrap().display(), step.name);
            let names_row = |message: &str| [": row ", ", line "].iter().any(|sign| message.contains(sign));
            match run(flow.clone(), variables, numbers) {
                Ok(Ok(())) => {}
                Ok(Err(message)) if names_row(&message) => drop(stopped.insert((place, tried), message)),
                Ok(Err(message)) => wrong.push(format!("{place}: {message}")),
                Err(RecvTimeoutError::Timeout) => wrong.push(format!("{place}: it hangs")),
                Err(RecvTimeoutError::Disconnected) => wrong.push(format!("{place}: it panicked")),
            }
        }
    }
    let ended = tried - stopped.len() - wrong.len();
    let causes: String = stopped.iter().map(|((place, _), message)| format!("\n  {place}: {message}")).collect();
    println!("With the rows {numbers:?}, {ended} of {tried} flows ran to the end. These stopped at a row:{causes}");
    assert!(wrong.is_empty() && tried >= 150, "of {tried} flows: {wrong:#?}");
    Some(ended * 100 / tried)
}

#[test]
fn every_supported_flow_takes_its_rows_or_names_one() {
    assert!(run_all(&[Some(1), Some(2), Some(3)]).is_none_or(|ended| ended >= 90));
}

#[test]
fn every_supported_flow_takes_nulls_and_repeats_or_names_one() {
    assert!(run_all(&[None, Some(1), Some(1)]).is_none_or(|ended| ended >= 75));
}
