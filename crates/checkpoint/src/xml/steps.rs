//! Steps. A `DTS:Container` says that one has finished, and a `piton:Step` holds the rest of its record, so that a
//! container is one line to add or delete.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use roxmltree::Node;
use serde::{Deserialize, Deserializer, Serialize};

use super::input::{attribute, is_ours};
use super::output::Output;
use super::{DTS, PITON, data, keys};
use crate::{Change, Items, LoopState, Outcome, ReadError, RunState, Settled, Started, StepKey, StepRecord, Verdict};

const SUCCESS: &str = "0";
const FAILURE: &str = "1";
const COMPLETION: &str = "2";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredStep {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<Started>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "even_null")]
    note: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    appends: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none", rename = "loop")]
    looping: Option<StoredLoop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settled: Option<Settled>,
}

#[derive(Serialize, Deserialize)]
struct StoredLoop {
    items: Items,
    finished: u64,
    inside: bool,
    errors: Vec<u64>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<serde_json::Value>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

pub(super) fn write_records(out: &mut Output, state: &RunState) -> io::Result<()> {
    state.steps.iter().try_for_each(|(key, record)| {
        let StepRecord { name, started, note, appends, looping, verdict, settled } = record.clone();
        let looping =
            looping.map(|LoopState { items, finished, inside, errors }| StoredLoop { items, finished, inside, errors });
        data::write(
            keys::open(out, "piton:Step", key),
            &StoredStep { name, started, note, appends, looping, verdict, settled },
        )
    })
}

pub(super) fn read_record(node: Node) -> Result<StepRecord, ReadError> {
    let StoredStep { name, started, note, appends, looping, verdict, settled } = data::read(node)?;
    let looping =
        looping.map(|StoredLoop { items, finished, inside, errors }| LoopState { items, finished, inside, errors });
    Ok(StepRecord { name, started, note, appends, looping, verdict, settled })
}

pub(super) fn write_containers(out: &mut Output, state: &RunState) {
    for (key, record) in &state.steps {
        let Some(result) = listed_result(key, record) else { continue };
        let branches = record.settled.iter().flat_map(|settled| &settled.branches);
        let map: String = branches.map(|branch| if branch.held { 'Y' } else { 'N' }).collect();
        keys::write_id(out.open("DTS:Container"), key, &state.package_id);
        out.attribute("DTS:Result", result).attribute("DTS:PrecedenceMap", &map).close();
    }
}

/// Brings the records into line with the containers, which may have been edited.
pub(super) fn read_containers(containers: &[Node], state: &mut RunState) -> Result<(), ReadError> {
    let unlisted = unlisted_by_id(state);
    let mut listed = BTreeSet::new();
    for &node in containers {
        let mut key = keys::read_id(node, &state.package_id)?;
        if key.is_root() {
            continue;
        }
        // A line added in SSIS's manner does not say where its step is.
        if !node.has_attribute((PITON, "Parent")) && !state.steps.contains_key(&key) {
            match unlisted.get(key.id()).map(Vec::as_slice) {
                Some([only]) => key = only.clone(),
                Some(_) => return Err(ReadError::at(node, "several steps have this ID, so it needs a piton:Parent")),
                None => {}
            }
        }
        let result = attribute(node, (DTS, "Result")).unwrap_or_else(|| SUCCESS.into());
        let record = state.steps.get(&key);
        if record.and_then(|record| listed_result(&key, record)) != Some(result.trim()) {
            let outcome = match result.trim() {
                SUCCESS => Outcome::Succeeded,
                COMPLETION => Outcome::Completed,
                _ => continue,
            };
            let name = record.map(|record| record.name.clone()).unwrap_or_default();
            // SSIS does not record the order of its steps.
            let ticket = if is_ours(node) { state.ticket.saturating_add(1) } else { 0 };
            let verdict = Verdict { outcome, ticket, ..Verdict::default() };
            state.apply(Change::Finished { step: key.clone(), name, verdict });
        }
        listed.insert(key);
    }
    state.steps.retain(|key, record| listed.contains(key) || listed_result(key, record).is_none());
    Ok(())
}

/// The `DTS:Result` of a step that is listed as a container.
fn listed_result(key: &StepKey, record: &StepRecord) -> Option<&'static str> {
    let verdict = record.last_verdict().filter(|_| !key.is_root())?;
    match verdict.outcome {
        Outcome::Succeeded | Outcome::Skipped => Some(SUCCESS),
        Outcome::Completed => Some(COMPLETION),
        Outcome::Failed => (!verdict.ends_attempt).then_some(FAILURE),
    }
}

fn unlisted_by_id(state: &RunState) -> BTreeMap<String, Vec<StepKey>> {
    let mut unlisted = BTreeMap::<_, Vec<_>>::new();
    for (key, _) in state.steps.iter().filter(|(key, record)| !key.is_root() && listed_result(key, record).is_none()) {
        unlisted.entry(key.id().to_owned()).or_default().push(key.clone());
    }
    unlisted
}
