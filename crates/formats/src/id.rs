//! IDs of steps and variables. Checkpoints hold them, so their derivation is fixed for good.

use std::collections::HashSet;

use piton_model::Step;
use xxhash_rust::xxh3::xxh3_128;

use crate::problems::{Loaded, problem};

/// The ID of the `kind` of thing called `name` inside `parent`.
pub fn derive(parent: &str, kind: &str, name: &str) -> String {
    spell(xxh3_128(format!("{parent}\0{kind}\0{name}").as_bytes()))
}

/// A GUID in braces and upper case, if `text` is one.
pub fn guid(text: &str) -> Option<String> {
    let bare = text.trim().trim_start_matches('{').trim_end_matches('}');
    let shaped = bare.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    (shaped && bare.chars().all(|c| c == '-' || c.is_ascii_hexdigit())).then(|| format!("{{{}}}", bare.to_uppercase()))
}

fn spell(number: u128) -> String {
    let hex = format!("{number:032X}");
    format!("{{{}-{}-{}-{}-{}}}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

/// A checkpoint would take one of two steps with the same ID for the other.
pub fn check_unique(root: &Step) -> Loaded<()> {
    let (mut seen, mut pending) = (HashSet::new(), vec![root]);
    while let Some(step) = pending.pop() {
        if !seen.insert(&step.id) {
            let message = format!("`{}` has the ID {}, as another step does", step.name, step.id);
            return Err(problem(&step.span, message).help("give each step an ID of its own").into());
        }
        pending.extend(step.handlers.iter().map(|handler| &handler.body).chain(step.children()).rev());
    }
    Ok(())
}
