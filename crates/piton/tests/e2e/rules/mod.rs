//! The restart contract, rule by rule. Each test's name says whether it expects a resume or a refusal.

mod commits;
mod edits;
mod file;
mod processes;
mod properties;
mod secrets;
