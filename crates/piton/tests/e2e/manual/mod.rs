//! The README and `docs/`: every example runs, and what the pages refer to exists.

mod examples;
mod exceptions;
mod pages;
mod references;
mod sandbox;
mod snapshot;
