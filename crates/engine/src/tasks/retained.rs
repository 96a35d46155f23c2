//! What lives only as long as a retained connection: temporary tables, settings and a hand-written transaction.

use piton_checkpoint::Change;
use piton_connectors::database::Dialect;
use piton_connectors::sql::classify_in_session;
use piton_model::StepKind;

use super::Work;
use crate::sessions::Retained;

impl Retained {
    pub fn is_temporary(&self, table: &str) -> bool {
        self.state.lock().temporary_tables.contains_key(table)
    }

    /// Whether the statements change nothing that outlasts the session.
    pub fn keeps_to_itself(&self, text: &str, dialect: Dialect) -> bool {
        let temporary_tables = self.state.lock().temporary_tables.keys().cloned().collect();
        classify_in_session(text, dialect, temporary_tables).only_session_state
    }
}

impl Work<'_> {
    /// Notes that this step built state on `connection`, by creating or filling `tables` among other things.
    pub(super) fn built_session_state(
        &self,
        connection: &str,
        retained: &Retained,
        tables: &[String],
        has_settings: bool,
        did_nothing_else: bool,
    ) {
        let key = &self.frame.site.key;
        let mut state = retained.state.lock();
        let innermost_loop = self
            .frame
            .chain()
            .find(|frame| matches!(frame.site.step.kind, StepKind::Container { repeat: Some(_), .. }));
        // Rerunning the current iteration would not bring back the rows of earlier ones.
        let accumulates = innermost_loop.is_some_and(|frame| {
            tables
                .iter()
                .filter_map(|table| state.temporary_tables.get(table))
                .any(|creator| !creator.is_below(&frame.site.key))
        });
        for table in tables {
            state.temporary_tables.entry(table.clone()).or_insert_with(|| key.clone());
        }
        self.touch(|footprint| {
            footprint.session = Some(connection.to_owned());
            footprint.session_tables.extend(tables.iter().filter(|_| !has_settings).cloned());
            footprint.session_is_lost = !did_nothing_else || accumulates;
        });
    }

    /// Keeps track of which steps a hand-written transaction on `connection` could still undo.
    pub(super) fn follow_transaction(&self, connection: &str, retained: &Retained, failed: bool, rolls_back: bool) {
        if self.frame.unit().is_some() {
            return;
        }
        let mut database = retained.session.lock();
        let mut state = retained.state.lock();
        let connection = connection.to_owned();
        if database.in_transaction() {
            state.is_spoiled |= failed && database.errors_spoil_transactions();
            let ticket = self.attempt.ledger.next_ticket();
            self.with_verdict(Change::Uncommitted { connection, step: self.frame.site.key.clone(), ticket });
            return;
        }
        let is_undone = std::mem::take(&mut state.is_spoiled) || rolls_back;
        // A rollback in answer to a failure that ends the attempt leaves the steps before it to be done again.
        let is_to_be_redone = failed || (is_undone && self.frame.package_is_failing());
        if !is_to_be_redone && self.attempt.ledger.read(|state| state.uncommitted.contains_key(&connection)) {
            self.with_verdict(Change::TransactionEnded { connection });
        }
    }
}
