//! A run's state as an XML document in SSIS's shape.

mod data;
mod input;
mod keys;
mod outline;
mod output;
mod steps;
mod variables;

use std::collections::BTreeMap;
use std::io;

use roxmltree::{Document, Node};
use serde::{Deserialize, Serialize};

use self::input::{attribute, required};
use self::keys::normal_id;
use self::output::Output;
use crate::{Abandoned, ReadError, RunState, StepKey};

pub(crate) const VERSION: u32 = 1;
pub(crate) const CLOSING_TAG: &str = "</DTS:Checkpoint>\n";
const DTS: &str = "www.microsoft.com/SqlServer/Dts";
const PITON: &str = "urn:piton:checkpoint";

#[derive(Serialize, Deserialize)]
struct StoredAbandoned {
    notes: Vec<serde_json::Value>,
    accepted: bool,
}

/// The whole document but for its closing tag.
pub(crate) fn snapshot(state: &RunState) -> io::Result<String> {
    let mut out = Output::default();
    out.open("DTS:Checkpoint").attribute("xmlns:DTS", DTS).attribute("DTS:PackageID", &state.package_id);
    out.attribute("xmlns:piton", PITON).attribute("piton:Version", &VERSION.to_string());
    out.attribute("piton:Ticket", &state.ticket.to_string());
    variables::write(&mut out, state)?;
    steps::write_containers(&mut out, state);
    if let Some(run) = &state.run {
        data::write(out.open("piton:Run"), run)?;
    }
    steps::write_records(&mut out, state)?;
    for (key, footprint) in &state.footprints {
        data::write(keys::open(&mut out, "piton:Footprint", key), footprint)?;
    }
    for (key, Abandoned { notes, accepted }) in &state.abandoned {
        let stored = StoredAbandoned { notes: notes.clone(), accepted: *accepted };
        data::write(keys::open(&mut out, "piton:Abandoned", key), &stored)?;
    }
    if !state.uncommitted.is_empty() {
        data::write(out.open("piton:Uncommitted"), &state.uncommitted)?;
    }
    if !state.marked_connections.is_empty() {
        data::write(out.open("piton:Marked"), &state.marked_connections)?;
    }
    Ok(out.into_text())
}

/// Looks at the root's start tag alone, since a later version may change all that follows.
pub(crate) fn check_root(head: &str) -> Result<(), ReadError> {
    if head.trim().is_empty() {
        return Err(ReadError::after(b"", "the file is empty"));
    }
    let foreign = || ReadError::after(b"", "the file does not start with a DTS:Checkpoint element");
    let text = outline::root_alone(head).ok_or_else(foreign)?;
    let document = Document::parse(&text).map_err(|_| foreign())?;
    let root = document.root_element();
    if !root.has_tag_name((DTS, "Checkpoint")) {
        return Err(foreign());
    }
    match root.attribute((PITON, "Version")).map(str::parse) {
        None | Some(Ok(VERSION)) => Ok(()),
        Some(Ok(version)) if version > VERSION => Err(ReadError::Newer { version }),
        Some(_) => Err(ReadError::at(root, "piton:Version is not a format version")),
    }
}

/// Reads a document that has passed [`check_root`].
pub(crate) fn read(text: &str) -> Result<RunState, ReadError> {
    outline::check_limits(text)?;
    let document = Document::parse(text).map_err(|error| match error {
        roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
            ReadError::after(text.as_bytes(), "the file ends before its closing tag")
        }
        _ => ReadError::Damaged(format!("line {}: the XML is not well-formed: {error}", error.pos().row)),
    })?;
    let root = document.root_element();
    let mut state = RunState { package_id: normal_id(&required(root, (DTS, "PackageID"))?), ..RunState::default() };
    if let Some(ticket) = attribute(root, (PITON, "Ticket")) {
        state.ticket = ticket.parse().map_err(|_| ReadError::at(root, "piton:Ticket is not a whole number"))?;
    }
    let mut containers = Vec::new();
    for node in root.children().filter(Node::is_element) {
        match (node.tag_name().namespace(), node.tag_name().name()) {
            (Some(DTS), "Variables") => variables::read(node, &mut state)?,
            (Some(DTS), "Container") => containers.push(node),
            (Some(DTS), _) => {}
            (Some(PITON), "Run") => state.run = Some(data::read(node)?),
            (Some(PITON), "Step") => insert(&mut state.steps, node, steps::read_record(node)?)?,
            (Some(PITON), "Footprint") => insert(&mut state.footprints, node, data::read(node)?)?,
            (Some(PITON), "Abandoned") => {
                let StoredAbandoned { notes, accepted } = data::read(node)?;
                insert(&mut state.abandoned, node, Abandoned { notes, accepted })?;
            }
            (Some(PITON), "Uncommitted") => state.uncommitted = data::read(node)?,
            (Some(PITON), "Marked") => state.marked_connections = data::read(node)?,
            _ => return Err(input::unknown(node)),
        }
    }
    steps::read_containers(&containers, &mut state)?;
    Ok(state)
}

fn insert<T>(map: &mut BTreeMap<StepKey, T>, node: Node, value: T) -> Result<(), ReadError> {
    match map.insert(keys::read(node)?, value) {
        None => Ok(()),
        Some(_) => Err(ReadError::at(node, format_args!("a second {} element has this Key", node.tag_name().name()))),
    }
}
