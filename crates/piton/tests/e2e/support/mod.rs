//! A scratch project, the binary's runs in it, and a builder of `.dtsx` text.

mod both_forms;
pub mod dtsx;
mod outcome;
pub mod pipeline;
mod project;
mod running;
mod steps;

pub use outcome::Outcome;
pub use project::{PITON, Project, REPOSITORY, files_below, write_archive};
pub use running::{Running, wait_until};
pub use steps::{GATE, STEPS, log, logged, three_steps, three_steps_in_yaml, waiting};
