//! The state of a run, and the XML file that keeps it. `docs/checkpoint-format.md` describes the file.

mod change;
mod error;
mod file;
mod journal;
mod key;
mod live;
mod lock;
mod run;
mod state;
mod variable;
mod xml;

pub use change::Change;
pub use error::ReadError;
pub use file::{is_checkpoint, read, remove, write};
pub use journal::Journal;
pub use key::StepKey;
pub use lock::{Lock, LockError, holder};
pub use run::*;
pub use state::*;
pub use variable::*;
