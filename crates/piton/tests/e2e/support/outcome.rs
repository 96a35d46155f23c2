//! What a command printed and how it exited. The checks chain, and show the whole output when they fail.

use std::fmt;

use serde_json::Value;

pub struct Outcome {
    pub line: String,
    /// None while it runs, and after a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected the exit code {code}\n{self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.exits(1)
    }

    #[track_caller]
    pub fn refuses(self) -> Self {
        self.exits(7)
    }

    /// Standard error has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected `{text}` on standard error\n{self}");
        self
    }

    /// Standard output has this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected `{text}` on standard output\n{self}");
        self
    }

    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "did not expect `{text}`\n{self}");
        self
    }

    /// Exactly these steps succeeded in this attempt, in any order. A container ends like any step.
    #[track_caller]
    pub fn ran(self, steps: &[&str]) -> Self {
        self.ended("succeeded", steps)
    }

    #[track_caller]
    pub fn restored(self, steps: &[&str]) -> Self {
        self.ended("restored", steps)
    }

    #[track_caller]
    pub fn failed(self, steps: &[&str]) -> Self {
        self.ended("failed", steps)
    }

    #[track_caller]
    pub fn ended(self, outcome: &str, steps: &[&str]) -> Self {
        let (mut found, mut expected) = (self.named(outcome), steps.to_vec());
        found.sort();
        expected.sort();
        assert!(found == expected, "{outcome}: expected {expected:?}, found {found:?}\n{self}");
        self
    }

    /// The names of the steps with this outcome, in the order in which they ended.
    pub fn named(&self, outcome: &str) -> Vec<String> {
        let steps = self.events("step").into_iter().filter(|step| step["outcome"] == outcome);
        steps.map(|step| step["name"].as_str().unwrap().to_owned()).collect()
    }

    /// What a flow read in this attempt, over all its iterations.
    pub fn rows_read(&self, flow: &str) -> u64 {
        let steps = self.events("step").into_iter().filter(|step| step["name"] == flow);
        steps.filter_map(|step| step["rows_read"].as_u64()).sum()
    }

    /// The commands that it suggests typing next.
    pub fn next(&self) -> Vec<String> {
        serde_json::from_value(self.events("end")[0]["next"].clone()).unwrap()
    }

    pub fn events(&self, event: &str) -> Vec<Value> {
        self.json().into_iter().filter(|line| line["event"] == event).collect()
    }

    /// Every whole line of standard output, which must be JSON.
    pub fn json(&self) -> Vec<Value> {
        let lines = self.stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}{self}"))).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Outcome { line, code, stdout, stderr } = self;
        write!(f, "$ {line}\nexit code: {code:?}\n--- standard output\n{stdout}--- standard error\n{stderr}")
    }
}
