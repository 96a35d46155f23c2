//! `retry` and `timeout`.

use std::time::Duration;

use piton_model::{Retry, Setting};

use super::tree::Node;
use crate::problems::Loaded;

pub const RETRY_KEYS: &[&str] = &["times", "delay", "max_delay"];

/// A number of times, or a mapping.
pub fn retry(node: &Node) -> Loaded<Retry> {
    if !node.is_map() {
        return Ok(Retry { times: node.number(0)?, delay: Retry::DEFAULT_DELAY, max_delay: Retry::DEFAULT_MAX_DELAY });
    }
    let fields = node.fields(&[RETRY_KEYS])?;
    let delay = fields.read_or("delay", Retry::DEFAULT_DELAY, duration)?;
    let max_delay = fields.read_or("max_delay", Retry::DEFAULT_MAX_DELAY.max(delay), duration)?;
    if max_delay < delay {
        return Err(fields.require("max_delay")?.problem("`max_delay` is shorter than `delay`").into());
    }
    Ok(Retry { times: fields.require("times")?.number(0)?, delay, max_delay })
}

/// In seconds.
pub fn timeout(node: &Node) -> Loaded<Setting<i64>> {
    node.setting(|node| {
        let limit = duration(node)?;
        match limit.subsec_nanos() {
            0 => Ok(limit.as_secs().cast_signed()),
            _ => Err(node.problem("a timeout is a whole number of seconds").into()),
        }
    })
}

fn duration(node: &Node) -> Loaded<Duration> {
    let text = node.text()?;
    // `5M` would be months, which nobody means.
    let read = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(&text.to_lowercase()));
    read.ok().filter(|time| time.as_secs() <= u32::MAX.into()).ok_or_else(|| {
        node.problem(format!("expected seconds, or a time such as `90s`, `10m` or `2h`, but found `{text}`")).into()
    })
}
