//! The restart contract, rule by rule. Each test's name says whether it expects a resume or a refusal.

mod commits;
#[cfg(target_os = "linux")]
mod disk;
mod edits;
mod file;
mod processes;
mod properties;
mod secrets;
