//! `--checkpoint` as a database's URL.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use piton_checkpoint::{Arguments, CheckpointDatabase};
use piton_connectors::{redact, without_password};

const SCHEMES: [&str; 4] = ["postgres", "postgresql", "sqlserver", "mssql"];
const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const LEASES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);

/// Also true of a mistyped one or a connection string, whose password must not end up in a file's name.
pub fn is_url(text: &str) -> bool {
    let is_scheme =
        |word: &str| SCHEMES.iter().chain(&["sqlite", "odbc"]).any(|known| word.eq_ignore_ascii_case(known));
    text.contains("://")
        || text.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme.trim()))
        || (text.contains(';') && redact(text) != text)
}

/// Also gives the URL as it may be shown and recorded.
pub fn parse(text: &str) -> Result<(PathBuf, CheckpointDatabase), String> {
    let text = text.trim();
    if !text.split_once("://").is_some_and(|(scheme, _)| SCHEMES.contains(&scheme.to_ascii_lowercase().as_str())) {
        return Err("--checkpoint takes a file, or a URL that starts with postgres:// or sqlserver://".to_owned());
    }
    let lease = match std::env::var("PITON_LEASE").ok().filter(|lease| !lease.is_empty()) {
        Some(lease) => (humantime::parse_duration(&lease).ok().filter(|lease| LEASES.contains(lease)))
            .ok_or("PITON_LEASE takes a time from 1s to 24h")?,
        None => DEFAULT_LEASE,
    };
    let url = in_environment(text).unwrap_or_else(|| text.to_owned());
    Ok((shown(text).into(), CheckpointDatabase { url, lease }))
}

/// Whether a command that repeats `--checkpoint` as it is shown would be without the password.
pub fn lacks_password(arguments: &Arguments) -> bool {
    let Some(CheckpointDatabase { url, .. }) = &arguments.checkpoint_database else { return false };
    shown(url) != *url && in_environment(&shown(url)).is_none()
}

/// `PITON_CHECKPOINT`, if `text` is that without its password, as in a suggested command.
fn in_environment(text: &str) -> Option<String> {
    std::env::var("PITON_CHECKPOINT").ok().map(|url| url.trim().to_owned()).filter(|url| shown(url) == text)
}

fn shown(url: &str) -> String {
    without_password(&redact(url))
}
