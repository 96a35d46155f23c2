//! The state of a run, and the XML file that keeps it.

mod change;
mod key;
mod run;
mod state;
mod variable;

pub use change::Change;
pub use key::StepKey;
pub use run::*;
pub use state::*;
pub use variable::*;
