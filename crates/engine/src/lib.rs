//! Runs a package's control flow, and plans its restart.
