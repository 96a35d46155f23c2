//! Lines on standard output and standard error. A closed pipe must not stop a load, so failures to write are ignored.

use std::borrow::Cow;
use std::io::Write;
use std::time::Duration;

use piton_checkpoint::Time;

use crate::history::{Iteration, State, Step};

/// Of the steps that failed together, in a summary.
pub const MOST_NAMED: usize = 5;

pub fn print(line: impl AsRef<str>) {
    let _ = std::io::stdout().write_all(format!("{}\n", printable(line.as_ref())).as_bytes());
}

pub fn print_json(object: &serde_json::Value) {
    let _ = std::io::stdout().write_all(format!("{object}\n").as_bytes());
}

/// For progress and diagnostics.
pub fn tell(line: impl AsRef<str>) {
    tell_styled(&printable(line.as_ref()));
}

/// For text whose escape sequences are all piton's own.
pub fn tell_styled(line: &str) {
    let line = escaped(line, |letter| letter != '\x1b' && is_unsafe(letter));
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// A control character, or one that reverses the text after it.
pub fn is_unsafe(letter: char) -> bool {
    letter.is_control() && !matches!(letter, '\n' | '\t')
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps a value from a file or a database from steering the terminal.
fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, is_unsafe)
}

fn escaped(text: &str, is_unsafe: fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    text.chars()
        .map(|letter| if is_unsafe(letter) { letter.escape_default().to_string() } else { letter.to_string() })
        .collect()
}

pub fn moment(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn duration(took: Duration) -> String {
    match took.as_secs() {
        0 => format!("{} ms", took.as_millis()),
        1..60 => format!("{:.1} s", took.as_secs_f64()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}

pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As a shell would need it typed.
pub fn quoted(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:=,@+".contains(letter));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}

/// With commas between thousands.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

pub fn rows(count: u64) -> String {
    format!("{} row{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn in_one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

pub fn iteration(Iteration { number, total }: Iteration) -> String {
    format!("iteration {number}{}", total.map(|total| format!(" of {total}")).unwrap_or_default())
}

pub fn retries(step: &Step) -> Option<String> {
    (step.retries > 0).then(|| format!("{} {}", step.retries, if step.retries == 1 { "retry" } else { "retries" }))
}

/// As in " at `A` and `B`", or nothing.
pub fn at_steps<'a>(paths: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more = paths.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    let names: Vec<_> = paths.take(MOST_NAMED).map(|path| format!("`{}`", in_one_line(path))).chain(more).collect();
    if names.is_empty() { String::new() } else { format!(" at {}", names.join(" and ")) }
}

/// How far a step came, and how long that took.
pub fn facts(step: &Step) -> String {
    let iterations = step.iteration.map(|last| match step.state {
        State::Succeeded => counted(last.number, "iteration"),
        _ => iteration(last),
    });
    let parts = [step.rows.map(|count| rows(count.reached)), iterations, retries(step), Some(duration(step.took()))];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
