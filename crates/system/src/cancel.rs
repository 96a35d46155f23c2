//! A request to stop, which reaches work that is blocked in a database or a child process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Default)]
struct Shared {
    cancelled: AtomicBool,
    actions: Mutex<BTreeMap<u64, Box<dyn Fn() + Send>>>,
}

impl Cancel {
    /// Runs every registered action. Calling it again repeats them, since a statement may have begun just after the
    /// first interrupt.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::SeqCst);
        self.0.actions.lock().values().for_each(|action| action());
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Runs `action` at each cancellation until the guard is dropped, and now if one has already come.
    #[must_use]
    pub fn on_cancel(&self, action: impl Fn() + Send + 'static) -> OnCancel {
        let mut actions = self.0.actions.lock();
        if self.is_cancelled() {
            action();
        }
        let id = actions.last_key_value().map_or(0, |(last, _)| last + 1);
        actions.insert(id, Box::new(action));
        OnCancel { cancel: self.clone(), id }
    }
}

pub struct OnCancel {
    cancel: Cancel,
    id: u64,
}

impl Drop for OnCancel {
    fn drop(&mut self) {
        self.cancel.0.actions.lock().remove(&self.id);
    }
}
