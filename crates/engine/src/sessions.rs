//! The database sessions of one attempt.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use piton_checkpoint::StepKey;
use piton_connectors::database::{Address, Confirm, DbError, Session};
use piton_connectors::markers::MarkerTable;
use piton_system::Cancel;

/// A server or firewall may drop a session that has been idle for long, which a new one never suffers.
const LONGEST_IDLE: Duration = Duration::from_secs(5);

/// Keeps an attempt's sessions apart from those of earlier ones.
pub struct Fence {
    /// What this attempt's sessions are marked with.
    pub own: String,
    /// The marks whose sessions must be dead before this attempt uses a database.
    pub earlier: Vec<String>,
    /// Where the run can be taken from a process that is still alive.
    pub confirm: Option<Confirm>,
}

pub struct Sessions {
    fence: Fence,
    fenced: Mutex<HashSet<String>>,
    idle: Mutex<Vec<(Address, Instant, Session)>>,
    retained: Mutex<HashMap<(String, String), Retained>>,
    /// By database: whether it has a marker table that can be written.
    marker_tables: Mutex<HashMap<String, (Address, bool)>>,
    pub marker_table: MarkerTable,
    /// By retained connection: held by a task for as long as it uses the session.
    turns: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

#[derive(Clone)]
pub struct Retained {
    pub session: Session,
    pub state: Arc<Mutex<RetainedState>>,
}

#[derive(Default)]
pub struct RetainedState {
    /// Each with the step that created it.
    pub temporary_tables: BTreeMap<String, StepKey>,
    /// A statement has failed in the open transaction, which the database will therefore not commit.
    pub is_spoiled: bool,
}

impl Sessions {
    pub fn new(fence: Fence, marker_table: &str) -> Self {
        Self {
            fence,
            fenced: Mutex::default(),
            idle: Mutex::default(),
            retained: Mutex::default(),
            marker_tables: Mutex::default(),
            marker_table: MarkerTable::new(marker_table),
            turns: Mutex::default(),
        }
    }

    pub fn open(&self, address: &Address, cancel: &Cancel) -> Result<Session, DbError> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since, _)| since.elapsed() < LONGEST_IDLE);
        if let Some(index) = idle.iter().position(|(known, ..)| known == address) {
            return Ok(idle.swap_remove(index).2);
        }
        drop(idle);
        let is_untried = self.fence.confirm.is_some() && !self.fenced.lock().contains(&address.identity());
        let mut database = if is_untried { address.connect_unshared(cancel) } else { address.connect(cancel) }?;
        let _interrupt = cancel.on_cancel(database.interrupter());
        // The lock keeps this attempt's other sessions from being taken for a dead one's.
        let mut fenced = self.fenced.lock();
        if !fenced.contains(&address.identity()) {
            self.fence.earlier.iter().try_for_each(|mark| database.end_sessions(mark))?;
            fenced.insert(address.identity());
        }
        drop(fenced);
        database.fence(&self.fence.own)?;
        // In this order: whoever takes the run after the confirmation will find the mark, and end the session.
        if let Some(confirm) = &self.fence.confirm {
            confirm()?;
            database.confirm_new_marks(confirm.clone());
        }
        Ok(Arc::new(Mutex::new(database)))
    }

    /// Keeps a session that holds no state, for the next step.
    pub fn put_back(&self, address: Address, session: Session) {
        self.idle.lock().push((address, Instant::now(), session));
    }

    /// A program or file operation may move or read a SQLite file, which must then be closed.
    pub fn close_idle(&self) {
        self.idle.lock().clear();
    }

    /// Rolls back what they have left open.
    pub fn close_retained(&self) {
        self.retained.lock().clear();
    }

    pub fn retained(&self, connection: &str, address: &Address, cancel: &Cancel) -> Result<Retained, DbError> {
        let key = (connection.to_owned(), address.identity());
        let mut retained = self.retained.lock();
        if let Some(known) = retained.get(&key) {
            return Ok(known.clone());
        }
        let opened = Retained { session: self.open(address, cancel)?, state: Arc::default() };
        retained.insert(key, opened.clone());
        Ok(opened)
    }

    pub fn turn(&self, connection: &str) -> Arc<Mutex<()>> {
        self.turns.lock().entry(connection.to_owned()).or_default().clone()
    }

    /// Whether the database has a marker table, which `create` is asked to make the first time.
    pub fn has_markers<E>(&self, address: &Address, create: impl FnOnce() -> Result<bool, E>) -> Result<bool, E> {
        if let Some((_, usable)) = self.marker_tables.lock().get(&address.identity()) {
            return Ok(*usable);
        }
        let usable = create()?;
        self.marker_tables.lock().insert(address.identity(), (address.clone(), usable));
        Ok(usable)
    }

    pub fn marked_databases(&self) -> Vec<Address> {
        self.marker_tables.lock().values().filter(|(_, usable)| *usable).map(|(address, _)| address.clone()).collect()
    }
}
