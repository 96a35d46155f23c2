//! The command line.

mod check;
mod checkpoint_url;
mod cli;
mod convert;
mod dtexec;
mod eval;
mod help;
mod history;
mod init;
mod live;
mod loader;
mod next;
mod outline;
mod output;
mod past;
mod problems;
mod progress;
mod report;
mod run;
mod status;
mod usage;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(words) = dtexec::arguments() {
        return ExitCode::from(dtexec::dtexec(words) as u8);
    }
    let exit = match Cli::try_parse() {
        Ok(Cli { command, json }) => match command {
            Command::Run(options) => run::run(&options, json),
            Command::Resume(options) => run::resume(&options, json),
            Command::Status(options) => status::status(&options, json),
            Command::Report(options) => report::report(&options, json),
            Command::Reset(options) => status::reset(&options, json),
            Command::Check(options) => check::check(&options, json),
            Command::Init { folder } => init::init(&folder, json),
            Command::Completions { shell } => help::completions(shell),
            Command::Convert(options) => convert::convert(&options, json),
            Command::Schema => convert::schema(),
            Command::Dtexec => dtexec::not_first(),
            Command::Eval(options) => eval::eval(&options, json),
        },
        Err(error) => usage::report(error),
    };
    ExitCode::from(exit as u8)
}
