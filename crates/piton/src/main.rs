//! The command line.

mod check;
mod cli;
mod eval;
mod loader;
mod output;
mod problems;
mod progress;
mod run;
mod status;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::problems::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(Cli { command, json }) => match command {
            Command::Run(options) => run::run(&options, json),
            Command::Resume(options) => run::resume(&options, json),
            Command::Status(options) => status::status(&options, json),
            Command::Reset(options) => status::reset(&options, json),
            Command::Check(options) => check::check(&options, json),
            Command::Eval(options) => eval::eval(&options, json),
        },
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { Exit::BadCommandLine } else { Exit::Success }
        }
    };
    ExitCode::from(exit as u8)
}
