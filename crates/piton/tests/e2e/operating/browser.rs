//! Opens a page in headless Chromium, and measures what is drawn.

use std::io::Write;
use std::process::Command;

use serde::Deserialize;

use crate::support::{Project, Running};

/// Frames the report, which allows no script of its own.
const PROBE: &str = r#"<!DOCTYPE html><iframe src="p.html" width="1366" height="768" onload="
const all = [...this.contentDocument.querySelectorAll('body *')];
const seen = all.map(e => ({ tag: e.tagName.toLowerCase(), classes: [...e.classList], parent: all.indexOf(e.parentNode),
  text: e.textContent.slice(0, 500), stroke: getComputedStyle(e).stroke, ...e.getBoundingClientRect().toJSON() }));
document.body.textContent = encodeURIComponent(JSON.stringify(seen))"></iframe>"#;

#[derive(Debug, Deserialize)]
pub struct Element {
    pub tag: String,
    pub classes: Vec<String>,
    pub parent: isize,
    pub text: String,
    pub stroke: String,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

impl Element {
    pub fn is(&self, class: &str) -> bool {
        self.classes.iter().any(|own| own == class)
    }

    pub fn holds(&self, inner: &Element) -> bool {
        self.left <= inner.left && inner.right <= self.right && self.top <= inner.top && inner.bottom <= self.bottom
    }

    pub fn overlaps(&self, other: &Element) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }
}

/// Those of the project's `p.html`. None, with a message, if there is no Chromium.
pub fn elements(project: &Project) -> Option<Vec<Element>> {
    if !Command::new("chromium").arg("--version").output().is_ok_and(|output| output.status.success()) {
        // The test harness hides what `eprintln!` prints.
        let mut terminal = std::io::stderr();
        writeln!(terminal, "skipped: the report in a browser; 'scripts/chromium --install' gets one").unwrap();
        return None;
    }
    project.write("probe.html", PROBE);
    let mut command = project.command("chromium");
    command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    command.args(["--disable-background-networking", "--disable-component-update", "--allow-file-access-from-files"]);
    // SAFETY: geteuid touches no memory.
    command.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", project.path("profile").display()));
    let page = Running::start(command.arg("--dump-dom").arg(project.path("probe.html"))).finish().succeeds().stdout;
    let encoded = page.split_once("<body>").and_then(|(_, rest)| rest.split_once("</body>")).expect(&page).0;
    Some(serde_json::from_slice(&percent_encoding::percent_decode_str(encoded).collect::<Vec<_>>()).expect(&page))
}
