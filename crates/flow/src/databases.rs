//! The sessions of a flow: one for each database, however many connections name it.

use std::cell::{RefCell, RefMut};

use parking_lot::MutexGuard;
use piton_connectors::database::{Address, Database, Dialect, Session};
use piton_connectors::markers::MarkerTable;
use piton_model::{Diagnostic, Flow};
use piton_system::{Cancel, OnCancel};

use crate::Host;
use crate::plan::within;
use crate::reach::asks_by_key;
use crate::read::query_of;

pub struct Connected {
    /// Every name that the flow has for it. If it is written to, a destination's comes first.
    pub connections: Vec<String>,
    pub address: Address,
    /// Its session is used as the rows pass, so a source cannot have it to itself.
    pub busy: bool,
    /// The session came in a transaction, which is not the flow's to commit.
    pub borrowed: bool,
    pub markers: Option<MarkerTable>,
    session: Session,
}

impl Connected {
    /// In the order of their identities, which is the order in which every flow locks them.
    pub fn all(flow: &Flow, host: &dyn Host) -> Result<Vec<Connected>, Diagnostic> {
        let writers = flow.components.iter().filter_map(|c| Some((c, c.kind.written_connection()?, true)));
        let readers = flow.components.iter().filter_map(|c| Some((c, &query_of(c)?.connection, false)));
        let mut all: Vec<Connected> = Vec::new();
        for (component, connection, written) in writers.chain(readers) {
            let address = host.address(connection).map_err(|error| within(component, error))?;
            match all.iter_mut().find(|known| known.address.identity() == address.identity()) {
                Some(known) => known.connections.push(connection.clone()),
                None => {
                    all.push(Self::new(host, connection, address, written).map_err(|error| within(component, error))?)
                }
            }
        }
        let asking = flow.components.iter().filter(|component| asks_by_key(&component.kind)).filter_map(query_of);
        for query in asking {
            all.iter_mut().for_each(|known| known.busy |= known.connections.contains(&query.connection));
        }
        all.sort_by_key(|connected| connected.address.identity());
        Ok(all)
    }

    fn new(host: &dyn Host, connection: &str, address: Address, written: bool) -> Result<Self, Diagnostic> {
        let session = host.session(connection)?;
        let borrowed = session.lock().in_transaction();
        let markers = if written && !borrowed { host.markers(connection)? } else { None };
        Ok(Self { connections: vec![connection.to_owned()], address, busy: written, borrowed, markers, session })
    }

    pub fn name(&self) -> &str {
        &self.connections[0]
    }
}

/// The sessions stay locked for the whole flow, so that no other step's statement lands in its transaction.
pub struct Databases<'a> {
    pub all: &'a [Connected],
    sessions: Vec<RefCell<MutexGuard<'a, Box<dyn Database>>>>,
    /// Each lets a cancellation interrupt one session.
    cancellable: RefCell<Vec<OnCancel>>,
}

impl<'a> Databases<'a> {
    pub fn lock(all: &'a [Connected], cancel: &Cancel) -> Self {
        let sessions: Vec<_> = all.iter().map(|connected| RefCell::new(connected.session.lock())).collect();
        let cancellable = sessions.iter().map(|session| cancel.on_cancel(session.borrow().interrupter()));
        Self { all, cancellable: RefCell::new(cancellable.collect()), sessions }
    }

    pub fn find(&self, connection: &str) -> Option<usize> {
        self.all.iter().position(|connected| connected.connections.iter().any(|name| name == connection))
    }

    /// For a connection that one of the flow's components names.
    pub fn index(&self, connection: &str) -> usize {
        self.find(connection).expect("every connection of the flow is opened")
    }

    pub fn dialect(&self, connection: &str) -> Dialect {
        self.all[self.index(connection)].address.dialect()
    }

    pub fn session(&self, index: usize) -> RefMut<'_, dyn Database> {
        RefMut::map(self.sessions[index].borrow_mut(), |session| session.as_mut())
    }

    /// Puts a new session in the place of one that was lost.
    pub fn replace(&self, index: usize, session: &mut Box<dyn Database>, cancel: &Cancel) {
        self.cancellable.borrow_mut()[index] = cancel.on_cancel(session.interrupter());
        std::mem::swap(&mut **self.sessions[index].borrow_mut(), session);
    }
}
