//! Runs on a pseudo-terminal, whose screen an emulator keeps.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::{project, slow_load};
use crate::support::{GATE, PITON, Project, wait_until};

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<vt100::Parser>>,
    has_echoed: Arc<AtomicBool>,
    reader: Option<JoinHandle<()>>,
}

impl Terminal {
    fn run(project: &Project, kind: &str, rows: u16, columns: u16) -> Self {
        let mut command = project.command(PITON);
        command.args(["run", "p.yaml"]);
        Self::start(command, kind, rows, columns)
    }

    /// In a shell with job control, whose terminal this is.
    fn script(project: &Project, script: &str) -> Self {
        let mut command = project.command("sh");
        command.args(["-mc", script, PITON]);
        // SAFETY: both calls are safe between fork and exec.
        unsafe {
            command.pre_exec(|| match libc::setsid() < 0 || libc::ioctl(2, libc::TIOCSCTTY, 0) < 0 {
                true => Err(std::io::Error::last_os_error()),
                false => Ok(()),
            })
        };
        Self::start(command, "xterm", 24, 100)
    }

    fn start(mut command: Command, kind: &str, rows: u16, columns: u16) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and the two descriptors are new, so that nothing else owns them.
        let (ours, theirs) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), &size), 0);
            // Copies are closed on exec, and so are not held open by the programs of other tests.
            (File::from_raw_fd(ours).try_clone(), OwnedFd::from_raw_fd(theirs).try_clone())
        };
        let (mut ours, theirs) = (ours.unwrap(), theirs.unwrap());
        let keyboard = ours.try_clone().unwrap();
        command.env("TERM", kind).env_remove("NO_COLOR").env_remove("CLICOLOR");
        let child = command.stdin(Stdio::null()).stdout(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0)));
        let (fed, mut bytes) = (screen.clone(), [0; 1 << 16]);
        let has_echoed = Arc::new(AtomicBool::new(false));
        let echo = has_echoed.clone();
        let reader = std::thread::spawn(move || {
            while let Ok(count @ 1..) = ours.read(&mut bytes) {
                fed.lock().unwrap().process(&bytes[..count]);
                echo.fetch_or(bytes[..count].contains(&b'^'), Relaxed);
            }
        });
        Self { child, keyboard, screen, has_echoed, reader: Some(reader) }
    }

    fn lines(&self) -> Vec<String> {
        let parser = self.screen.lock().unwrap();
        let rows = parser.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned());
        rows.filter(|row| !row.is_empty()).collect()
    }

    fn wait_for(&self, texts: &[&str]) -> Vec<String> {
        let mut lines = Vec::new();
        wait_until(&format!("the screen shows {texts:?}"), || {
            lines = self.lines();
            texts.iter().all(|text| lines.iter().any(|line| line.contains(text)))
        });
        lines
    }

    fn finish(mut self, code: i32) -> Vec<String> {
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
        self.reader.take().unwrap().join().unwrap();
        self.lines()
    }

    /// The terminal echoes the key, but sends no signal, since it is not the process's own.
    fn interrupt(mut self) -> Vec<String> {
        self.keyboard.write_all(b"\x03").unwrap();
        wait_until("the key is echoed", || self.has_echoed.load(Relaxed));
        // SAFETY: kill touches no memory.
        unsafe { libc::kill(self.child.id().cast_signed(), libc::SIGINT) };
        self.finish(3)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn assert_begin(lines: &[String], beginnings: &[&str]) {
    let is_met = lines.len() >= beginnings.len() && lines.iter().zip(beginnings).all(|(line, b)| line.starts_with(b));
    assert!(is_met, "expected {beginnings:#?} in\n{}", lines.join("\n"));
}

#[test]
fn a_load_shows_the_tree_its_rate_and_the_time_left_and_leaves_one_tree() {
    let project = slow_load();
    let terminal = Terminal::run(&project, "xterm", 24, 100);
    let lines = terminal.wait_for(&[" left", "· Last"]);
    assert_begin(&lines[1..], &["✓ First", "▸ Stage", "  ▸ Load", "· Last"]);
    assert!(["░", "%, ", " rows, ", "/s, "].iter().all(|part| lines[3].contains(part)), "{}", lines[3]);
    assert_begin(
        &terminal.interrupt()[1..],
        &["✓ First", "! Stage", "  ! Load", "· Last", "The package was cancelled"],
    );
}

#[test]
fn a_query_has_a_time_left_only_once_a_run_has_counted_its_rows() {
    let query = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 150000) SELECT id FROM n";
    let project = project(&format!(
        "[{{ name: Load, flow: [{{ read: {{ sql: '{query}' }} }}, {{ write: {{ table: t, commit: all }} }}] }}]"
    ));
    let slow = "CREATE TRIGGER slow AFTER INSERT ON t BEGIN SELECT length(hex(randomblob(3000))); END";
    project.db.execute(&format!("CREATE TABLE t (id integer); {slow}"));
    let first = Terminal::run(&project, "xterm", 24, 100);
    let line = first.wait_for(&["/s, "]).remove(1);
    assert!(!line.contains('%') && !line.contains("left"), "{line}");
    first.interrupt();
    project.db.execute("DROP TRIGGER slow");
    project.piton("run p.yaml").succeeds();
    project.db.execute(slow);
    Terminal::run(&project, "xterm", 24, 100).wait_for(&["% of last run", " left"]);
}

#[test]
fn a_failure_ends_with_its_cause_and_the_next_command_and_a_program_keeps_its_output() {
    let talk = "{ name: Talk, run: [sh, -c, 'echo one; sleep 0.3; echo two >&2'] }";
    let project = project(&format!("[{talk}, {{ name: \"Gate\\e[2J\", sql: {GATE} }}]"));
    let lines = Terminal::run(&project, "xterm", 40, 200).finish(1);
    assert_begin(&lines[2..], &["one", "two"]);
    let closing = [
        "✓ Talk",
        "✗ Gate\\u{1b}[2J",
        "The package failed",
        "Cause: no such table: gate",
        "Its",
        "Next: piton resume p.yaml",
    ];
    assert_begin(&lines[lines.len() - 6..], &closing);
    project.open_gate();
    let lines = Terminal::run(&project, "xterm", 40, 200).finish(0);
    assert_begin(&lines[lines.len() - 4..], &["↺ Talk", "✓ Gate", "The package succeeded", "Resuming saved "]);
}

#[test]
fn a_small_screen_follows_the_running_step() {
    let project = slow_load();
    let steps =
        |side: &str| (0..30).map(|n| format!("  - {{ name: {side} {n}, sql: SELECT 1 }}\n")).collect::<String>();
    project.edit("p.yaml", "  - name: Stage", &format!("{}  - name: Stage", steps("Before")));
    project.write("p.yaml", project.read("p.yaml") + &steps("After"));
    let lines = Terminal::run(&project, "xterm", 12, 40).wait_for(&["▸ Load", "more above", "more below"]);
    assert!(lines[0].contains("starting") && lines.len() == 11, "{lines:#?}");
}

/// A step that runs no program, and lasts until there is a table `gate`.
fn waiting(name: &str) -> String {
    format!("{{ name: {name}, sql: {GATE}, retry: {{ times: 100, delay: 2s, max_delay: 2s }} }}")
}

#[test]
fn every_branch_at_work_stays_in_sight() {
    let idle: String = (0..40).map(|n| format!("{{ name: Idle {n}, sql: SELECT 1 }}, ")).collect();
    let branch =
        |n| format!("\n  - {{ name: Branch {n}, after: [], steps: [{idle}{}] }}", waiting(&format!("Wait {n}")));
    let project = project(&(0..3).map(branch).collect::<String>());
    let terminal = Terminal::run(&project, "xterm", 20, 100);
    terminal.wait_for(&["▸ Branch 0", "▸ Wait 0", "▸ Branch 1", "▸ Wait 1", "▸ Branch 2", "▸ Wait 2", "1 retry, "]);
}

#[test]
fn a_run_in_the_background_draws_no_tree_until_its_end() {
    let project = project(&format!("[{}]", waiting("Wait")));
    let terminal = Terminal::script(&project, r#""$0" run p.yaml & wait"#);
    terminal.wait_for(&["started   Wait", "retry 1 of"]);
    project.open_gate();
    assert!(terminal.finish(0).iter().any(|line| line.contains("succeeded Wait")));
}

#[test]
fn what_the_shell_wrote_during_a_suspension_is_not_erased() {
    let project = project(&format!("[{}, {{ name: B, sql: SELECT 1 }}]", waiting("Wait")));
    let mut terminal = Terminal::script(&project, r#""$0" run p.yaml; echo kept; sleep 1.2; fg >/dev/null"#);
    terminal.wait_for(&["▸ Wait"]);
    terminal.keyboard.write_all(b"\x1a").unwrap();
    terminal.wait_for(&["kept"]);
    project.open_gate();
    assert!(terminal.finish(0).iter().any(|line| line.ends_with("kept")));
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let lines = Terminal::run(&project("[{ name: Only, sql: SELECT 1 }]"), "dumb", 24, 80).finish(0);
    let untimed: Vec<_> = lines.iter().map(|line| line[9..].to_owned()).collect();
    assert_begin(&untimed, &["starting  Nightly", "started   Only", "succeeded Only"]);
}
