//! The lines at the foot of the terminal that are drawn over and over.

use std::io::Write;
use std::time::{Duration, Instant};

/// A longer pause was Ctrl-Z, after which the lines above the cursor are the shell's and must not be erased.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Canvas {
    /// How many lines are on the screen, and since when. The cursor is below them.
    drawn: Option<(usize, Instant)>,
}

impl Canvas {
    pub fn draw(&mut self, lines: &[String]) {
        let old = self.drawn.take().filter(|(_, since)| since.elapsed() < LONGEST_PAUSE);
        if old.is_none() && lines.is_empty() {
            return;
        }
        let up = old.map(|(count, _)| format!("\x1b[{count}A")).unwrap_or_default();
        let text: String = lines.iter().map(|line| format!("\x1b[K{line}\n")).collect();
        // Wrapping is off meanwhile, since terminals disagree on the width of some letters.
        let _ = std::io::stderr().write_all(format!("\r{up}\x1b[?7l{text}\x1b[?7h\x1b[J").as_bytes());
        self.drawn = (!lines.is_empty()).then(|| (lines.len(), Instant::now()));
    }

    pub fn clear(&mut self) {
        self.draw(&[]);
    }
}
