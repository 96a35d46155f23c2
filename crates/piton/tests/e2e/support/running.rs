//! A process that has been started. It is killed if its test ends first.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::Outcome;

const PATIENCE: Duration = Duration::from_secs(90);

pub struct Running {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let line = command.get_args().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        Running { child: command.spawn().unwrap(), line, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed until now.
    pub fn so_far(&self) -> Outcome {
        let read = |file: &NamedTempFile| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Outcome { line: self.line.clone(), code: None, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    /// Waits for a state that must come while the process lives.
    #[track_caller]
    pub fn wait_until(&mut self, state: &str, mut is_reached: impl FnMut(&Outcome) -> bool) {
        let mut has_come = false;
        holds_in_time(|| {
            let has_ended = self.has_ended();
            has_come = is_reached(&self.so_far());
            has_come || has_ended
        });
        assert!(has_come, "waited in vain until {state}\n{}", self.so_far());
    }

    #[track_caller]
    pub fn wait_for_start(&mut self, step: &str) {
        self.wait_until(&format!("`{step}` starts"), |so_far| so_far.events("start").iter().any(|e| e["name"] == step));
    }

    #[track_caller]
    pub fn wait_for_success(&mut self, step: &str) {
        self.wait_until(&format!("`{step}` succeeds"), |so_far| so_far.named("succeeded").iter().any(|s| s == step));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: kill touches no memory.
        assert_eq!(unsafe { libc::kill(self.id().cast_signed(), signal) }, 0);
    }

    /// Sends SIGKILL.
    pub fn kill(mut self) -> Outcome {
        self.child.kill().unwrap();
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        assert!(holds_in_time(|| self.has_ended()), "it does not end\n{}", self.so_far());
        Outcome { code: self.child.wait().unwrap().code(), ..self.so_far() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn wait_until(state: &str, is_reached: impl FnMut() -> bool) {
    assert!(holds_in_time(is_reached), "waited in vain until {state}");
}

fn holds_in_time(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
