//! Flows loaded from YAML and run against real files and databases.

mod components;
mod connections;
mod corpus;
mod files;
mod harness;
mod interruptions;
mod queries;
mod restart;
