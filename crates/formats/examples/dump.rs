//! Prints what each package named on the command line loads to, or its problems.

use std::process::ExitCode;

use piton_formats::{LoadError, load};

fn main() -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for path in std::env::args_os().skip(1) {
        let problems = match load(path.as_ref(), &[]) {
            Ok(package) => {
                println!("{package:#?}");
                continue;
            }
            Err(LoadError::Invalid(problems)) => problems,
            Err(LoadError::NotFound(problem) | LoadError::BadOverride(problem)) => vec![problem],
        };
        for problem in problems {
            eprintln!("{problem:?}");
            code = ExitCode::FAILURE;
        }
    }
    code
}
