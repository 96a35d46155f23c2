//! The name under which a step is recorded.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

/// The IDs on the way from the package to a step, each after a `/`. The package's own key is empty.
///
/// A child package lies below the task that called it, and a handler below the step that raised its event. Loop items
/// are not part of a key, because only the current iteration has records.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StepKey(String);

impl StepKey {
    pub const ROOT: StepKey = StepKey(String::new());

    pub fn child(&self, id: &str) -> StepKey {
        StepKey(format!("{}/{id}", self.0))
    }

    pub fn parent(&self) -> Option<StepKey> {
        self.0.rsplit_once('/').map(|(parent, _)| StepKey(parent.to_owned()))
    }

    /// The keys above it, innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = StepKey> + use<> {
        std::iter::successors(self.parent(), StepKey::parent)
    }

    /// The step's own ID; empty for the package.
    pub fn id(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(_, id)| id)
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_below(&self, ancestor: &StepKey) -> bool {
        self.0.strip_prefix(&ancestor.0).is_some_and(|rest| rest.starts_with('/'))
    }

    pub fn is_within(&self, ancestor: &StepKey) -> bool {
        self == ancestor || self.is_below(ancestor)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The entries of `map` for the steps below this one.
    pub fn descendants<'m, T>(
        &self,
        map: &'m BTreeMap<StepKey, T>,
    ) -> impl Iterator<Item = (&'m StepKey, &'m T)> + use<'m, T> {
        // '0' is the character after '/'.
        map.range((Bound::Included(self.child("")), Bound::Excluded(StepKey(format!("{}0", self.0)))))
    }

    pub fn remove_descendants<T>(&self, map: &mut BTreeMap<StepKey, T>) -> Vec<(StepKey, T)> {
        let keys: Vec<_> = self.descendants(map).map(|(key, _)| key.clone()).collect();
        keys.iter().filter_map(|key| map.remove_entry(key)).collect()
    }
}

impl fmt::Display for StepKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
