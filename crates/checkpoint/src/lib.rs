//! The state of a run, and the XML file that keeps it. `docs/reference/checkpoint-format.md` describes the file.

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
pub use file::{from_bytes, is_checkpoint, orderly_text, read, remove, write};
pub use journal::{Journal, Medium};
pub use key::StepKey;
pub use lock::{Lock, LockError, describe_this_process, holder, lock_path};
pub use run::*;
pub use state::*;
pub use variable::*;
