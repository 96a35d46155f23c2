//! dtexec's blocks on standard output, under `/Reporting` and `/ConsoleLog`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use chrono::Local;
use piton_engine::{E_FAIL, Event, Observer, StepOutcome};
use piton_model::Diagnostic;

use super::words::items;
use crate::output::print;
use crate::progress::Progress;

/// Which events are shown, by dtexec's letters.
pub struct Reporting {
    letters: String,
    /// Names of sources and events.
    excluded: Vec<String>,
}

/// `/ConsoleLog`: which columns each log entry shows, and for which sources.
pub struct LogFormat {
    columns: String,
    /// Whether `sources` are the only ones shown, rather than the only ones left out.
    includes: bool,
    sources: Vec<String>,
}

#[derive(Default)]
pub struct Console {
    pub reporting: Reporting,
    pub log_formats: Vec<LogFormat>,
    pub sums: bool,
    /// Counts, for the closing summary.
    pub progress: Progress,
    pub has_warned: AtomicBool,
}

impl Default for Reporting {
    fn default() -> Self {
        Self { letters: "EWP".to_owned(), excluded: Vec::new() }
    }
}

impl Reporting {
    pub fn parse(value: &str) -> Result<Self, String> {
        let mut items = items(value).into_iter();
        let letters = items.next().unwrap_or_default().to_uppercase();
        let letters = match letters.as_str() {
            "N" => "",
            "V" => "EWICDP",
            some if !some.is_empty() && some.chars().all(|letter| "EWICDP".contains(letter)) => some,
            _ => return Err("it takes N or V alone, or some of the letters E, W, I, C, D and P".to_owned()),
        };
        Ok(Self { letters: letters.to_owned(), excluded: items.collect() })
    }
}

impl LogFormat {
    pub fn parse(value: &str) -> Result<Self, String> {
        let mut items = items(value).into_iter();
        let columns =
            items.next().filter(|columns| !columns.is_empty()).unwrap_or("NCOSGXMT".to_owned()).to_uppercase();
        let list = items.next().map(|list| list.to_uppercase());
        if !columns.chars().all(|letter| "NCOSGXMT".contains(letter))
            || !matches!(list.as_deref(), None | Some("I" | "E"))
        {
            return Err(
                "it takes some of the letters N, C, O, S, G, X, M and T, and then `;I;names` or `;E;names`".to_owned()
            );
        }
        Ok(Self { columns, includes: list.as_deref() == Some("I"), sources: items.collect() })
    }

    fn lists(&self, entry: &piton_engine::LogEntry) -> bool {
        self.sources
            .iter()
            .any(|listed| listed.eq_ignore_ascii_case(&entry.source) || listed.eq_ignore_ascii_case(&entry.source_id))
    }
}

impl Console {
    pub fn error(&self, source: &str, diagnostic: &Diagnostic) {
        let place = diagnostic.span.as_ref().map(|span| format!(" ({span:?})")).unwrap_or_default();
        let help = diagnostic.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
        self.described('E', "Error", E_FAIL, source, &format!("{diagnostic}{place}{help}"));
    }

    fn described(&self, letter: char, kind: &str, code: i32, source: &str, description: &str) {
        self.block(
            letter,
            kind,
            source,
            &format!("   Code: 0x{code:08X}\n   Source: {source}\n   Description: {description}"),
        );
    }

    fn block(&self, letter: char, kind: &str, source: &str, body: &str) {
        let event = if kind == "Info" { "OnInformation".to_owned() } else { format!("On{kind}") };
        let is_excluded = self
            .reporting
            .excluded
            .iter()
            .any(|name| name.eq_ignore_ascii_case(source) || name.eq_ignore_ascii_case(&event));
        if self.reporting.letters.contains(letter) && !is_excluded {
            let now = Local::now();
            // Callers search this output for the closing line, which no value from the data may imitate.
            let body = body.replace("DTExec:", "DTExec :");
            print(format!(
                "{kind}: {}.{:02}\n{body}\nEnd {kind}",
                now.format("%Y-%m-%d %H:%M:%S"),
                now.timestamp_subsec_millis() / 10
            ));
        }
    }

    fn log(&self, entry: &piton_engine::LogEntry) {
        let Some(format) = self.log_formats.last() else { return };
        let (includes, excludes): (Vec<_>, Vec<_>) = self.log_formats.iter().partition(|format| format.includes);
        if excludes.iter().any(|list| list.lists(entry))
            || !(includes.is_empty() || includes.iter().any(|list| list.lists(entry)))
        {
            return;
        }
        let time = entry.time.format("%Y-%m-%d %H:%M:%S").to_string();
        let columns = [
            ('N', "Name", format!("{:?}", entry.event)),
            ('C', "Computer", entry.computer.clone()),
            ('O', "Operator", entry.operator.clone()),
            ('S', "Source Name", entry.source.clone()),
            ('G', "Source GUID", entry.source_id.clone()),
            ('X', "Execution GUID", entry.execution_id.clone()),
            ('M', "Message", entry.message.replace("DTExec:", "DTExec :")),
            ('T', "Start Time", time.clone()),
            ('T', "End Time", time),
        ];
        let shown = columns.iter().filter(|(letter, ..)| format.columns.contains(*letter));
        print(format!(
            "Log:\n{}End Log",
            shown.map(|(_, name, value)| format!("     {name}: {value}\n")).collect::<String>()
        ));
    }
}

impl Observer for Console {
    fn observe(&self, event: Event) {
        self.progress.count(&event);
        let progress = |name, text: &str| self.block('P', "Progress", name, &format!("   Source: {name}\n   {text}"));
        match event {
            // That a run is resumed is said whatever the reporting level.
            Event::Began { resumed: true, .. } => self.progress.tell(&event),
            Event::StepBegan { name, .. } => progress(name, "Executing: 0% complete"),
            Event::StepEnded { name, outcome: StepOutcome::Restored, .. } => {
                progress(name, "Restored from the checkpoint")
            }
            Event::StepEnded { name, outcome, rows_read, .. } => {
                if let Some(rows) = rows_read {
                    self.block('D', "DataFlow", name, &format!("   Source: {name}\n   Rows read: {rows}"));
                    self.sums.then(|| print(format!("{name}: {rows} rows read")));
                }
                (outcome == StepOutcome::Succeeded).then(|| progress(name, "Executing: 100% complete"));
            }
            Event::Error { path, diagnostic } => self.error(path.rsplit('\\').next().unwrap_or(path), diagnostic),
            Event::Warning(warning) => {
                self.has_warned.store(true, Relaxed);
                self.described('W', "Warning", 0, "piton", warning);
            }
            Event::Note(note) => self.described('I', "Info", 0, "piton", note),
            Event::Logged(entry) => self.log(entry),
            _ => {}
        }
    }

    fn owns_standard_output(&self) -> bool {
        false
    }
}
