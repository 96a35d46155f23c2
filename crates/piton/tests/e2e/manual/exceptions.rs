//! What in the manual is not run as it stands, and why.

/// A command line that has one of these texts is not typed. The shell parses it, a script that it names must exist, and
/// a `piton run` becomes a `piton check`, which connects to nothing.
pub const NOT_TYPED: [(&str, &str); 7] = [
    ("cargo install ", "it takes minutes; scripts/try-install runs it"),
    ("apt install ", "it changes the machine"),
    ("scripts/", "it builds piton, or runs these tests"),
    ("bench/", "it takes minutes"),
    ("$(az ", "it signs in to Azure"),
    ("sqlserver://", "the tests have no SQL Server"),
    ("odbc:", "the tests have no such data source"),
];

/// The `text` blocks, by their page and first words. They hold nothing to run.
pub const PICTURES: [(&str, &str, &str); 3] = [
    ("docs/architecture.md", ".dtsx", "a diagram"),
    ("docs/operating.md", "↺", "a screen in the middle of a long run"),
    ("docs/operating.md", "sales:", "the history of a night's attempts"),
];

/// Commands that bring about the situation in which a page's own begin.
pub const BEFORE: [(&str, &str); 1] =
    [("docs/restart.md", "$ piton run nightly.yaml --set fetch=./fetch.sh # exits with 1\n")];
