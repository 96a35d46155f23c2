//! The record of a flow's commits, and where the next attempt begins.
//!
//! A flow reads its sources one after another, so all its source rows stand in one order, and a [`Mark`] is a place in
//! it. A *group* is the tables and commands of one database, which share a transaction. A flow with no table has one
//! group with none. A component that gathers its rows counts as a further source, after those that feed it. A [`Cut`] is the state of the flow at a mark.
//!
//! 1. A group commits only at the end of a chunk. Each of its tables then holds exactly what came from the source rows
//!    before the cut.
//! 2. Where there are markers, the cut is written in that transaction, and is the truth. Elsewhere it is saved as an
//!    intent before the commit and as a fact after it. An intent with no fact is an unknown outcome.
//! 3. Files have no position of their own. Every cut holds the length and hash that each temporary file had at its mark,
//!    synced first, and the row counts. So files and counts can always go back to the least of the groups' cuts.
//! 4. An attempt reads from that least cut. If a table was emptied or a file was lost, it reads from the first row. Chunks
//!    end at every cut, so a table that is ahead passes over whole chunks. No group commits behind its own cut.
//! 5. A file is published only after every group's complete cut is durable, and publishing can be repeated. An append is
//!    saved, with the length before it, before its first byte is written.
//! 6. Deciding where to begin only reads, so a refusal changes nothing.

mod leftovers;
mod progress;
mod recall;
mod start;

pub use progress::{Appended, Commits, Cut, Loaded, Manner, Mark, Progress, Reached, Staged, Written};
pub use recall::{Recalled, recall};
pub use start::{Start, start};
