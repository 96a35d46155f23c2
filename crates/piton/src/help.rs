//! The examples at the end of each command's help, and shell completions.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::output::print;
use crate::problems::Exit;

pub const PITON: &str = "Examples:
  piton init demo                 # write a small project to try
  piton check nightly.dtsx        # what is unsupported, and what a crash would cost
  piton run nightly.dtsx
  piton resume nightly.dtsx       # after a failure

`piton help COMMAND` has more.";

pub const RUN: &str = r"Examples:
  piton run nightly.yaml --set region=north
  piton run nightly.yaml --run-key 2026-03-01     # succeeds once for each key
  piton run nightly.dtsx --connection Warehouse=postgres://etl@db/warehouse --map-path 'C:\Data=/srv/data'
  piton run sales.ispac --package Load --commit-every 100000";

pub const RESUME: &str = "Examples:
  piton resume nightly.yaml --dry-run       # what would be kept and redone
  piton resume nightly.yaml
  piton resume nightly.yaml --from Load     # redo Load and the steps after it
  piton resume nightly.yaml --done Upload   # take Upload as finished";

pub const STATUS: &str = "Examples:
  piton status                    # every unfinished run
  piton status nightly.yaml --history
  piton status nightly.yaml --json";

pub const REPORT: &str = "Examples:
  piton report nightly.dtsx -o nightly.html
  piton report nightly.yaml --run-key 2026-03-01 -o march.html";

pub const RESET: &str = "Examples:
  piton reset nightly.yaml
  piton reset nightly.yaml --run-key 2026-03-01";

pub const CHECK: &str = "Examples:
  piton check nightly.dtsx
  piton check packages --json     # a line for each package in the folder";

pub const CONVERT: &str = "Examples:
  piton convert nightly.dtsx > nightly.yaml
  piton convert sales.ispac --package Load > load.yaml

Secrets are left out, and notes on standard error say what to supply. To convert a folder:
  for file in *.dtsx; do piton convert \"$file\" > \"${file%.dtsx}.yaml\"; done";

pub const INIT: &str = "Examples:
  piton init demo
  piton init                      # in this folder";

pub const SCHEMA: &str = "Examples:
  piton schema > piton.schema.json

For the YAML language server, start a package with this line:
  # yaml-language-server: $schema=piton.schema.json";

pub const EVAL: &str = r#"Examples:
  piton eval 'DATEADD("dd", -1, GETDATE())'
  piton eval 'UPPER(@region)' --set region=north"#;

pub const COMPLETIONS: &str = "Examples:
  eval \"$(piton completions bash)\"   # in ~/.bashrc
  source <(piton completions zsh)     # in ~/.zshrc, after compinit
  piton completions fish | source     # in ~/.config/fish/config.fish";

/// The generated script offers options where a package belongs, and files without a folder's `/`. With nothing
/// offered, bash completes paths itself.
const BASH_PATHS: &str = r#"
_piton_or_path() {
    _piton "$@"
    [[ $2 == -* ]] && return
    local word words=("${COMPREPLY[@]}")
    COMPREPLY=()
    for word in "${words[@]}"; do
        [[ $word == -* ]] || COMPREPLY+=("$word")
    done
}
complete -F _piton_or_path -o bashdefault -o default piton"#;

pub fn completions(shell: Shell) -> Exit {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "piton", &mut script);
    let mut script = String::from_utf8_lossy(&script).into_owned();
    if shell == Shell::Bash {
        script = script.replace(r#"$(compgen -f "${cur}")"#, "") + BASH_PATHS;
    }
    print(script.trim_end());
    Exit::Success
}
