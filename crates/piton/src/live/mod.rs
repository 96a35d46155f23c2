//! The step tree on a terminal, redrawn while the run lasts.

mod pace;
mod tree;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use piton_model::Package;
use tree::Tree;
pub use tree::sign;

use crate::history::Recorder;
use crate::output::tell_styled;

const FRAME: Duration = Duration::from_millis(100);
/// Of the tree that stays on the screen, unless the screen has room for more.
const CLOSING_LINES: usize = 20;

pub struct Live {
    screen: Arc<Mutex<Screen>>,
    stop: Sender<()>,
    painter: JoinHandle<()>,
}

struct Screen {
    recorder: Arc<Mutex<Recorder>>,
    tree: Tree,
    /// None while nothing is drawn.
    bar: Option<ProgressBar>,
    /// Those that are running. They write to the same terminal, so the tree gives way to them.
    programs: Vec<String>,
}

impl Live {
    /// None if standard error is no terminal that can be drawn on.
    pub fn start(package: &Package, recorder: Arc<Mutex<Recorder>>) -> Option<Self> {
        if ProgressDrawTarget::stderr().is_hidden() {
            return None;
        }
        let screen = Screen { recorder, tree: Tree::new(&package.root), bar: None, programs: Vec::new() };
        let (screen, (stop, stopped)) = (Arc::new(Mutex::new(screen)), mpsc::channel());
        let painted = screen.clone();
        let paint = move || {
            while stopped.recv_timeout(FRAME) == Err(RecvTimeoutError::Timeout) {
                locked(&painted).paint();
            }
        };
        Some(Self { screen, stop, painter: std::thread::Builder::new().spawn(paint).ok()? })
    }

    /// Lets `print` write lines that stay, above the tree.
    pub fn above(&self, print: impl FnOnce()) {
        match &locked(&self.screen).bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn program_began(&self, path: &str) {
        let mut screen = locked(&self.screen);
        screen.programs.push(path.to_owned());
        screen.clear();
    }

    pub fn step_ended(&self, path: &str) {
        locked(&self.screen).programs.retain(|program| program != path);
    }

    pub fn is_drawn(&self) -> bool {
        locked(&self.screen).programs.is_empty()
    }

    /// Leaves the tree as it ended.
    pub fn close(self) {
        drop(self.stop);
        let _ = self.painter.join();
        let mut screen = locked(&self.screen);
        screen.clear();
        screen.lines(|height| height.saturating_sub(10).max(CLOSING_LINES)).iter().for_each(|line| tell_styled(line));
    }
}

impl Screen {
    fn paint(&mut self) {
        if self.programs.is_empty() {
            let text = self.lines(|height| height.saturating_sub(2)).join("\n");
            let style = || ProgressStyle::with_template("{msg}").expect("the template is sound");
            self.bar.get_or_insert_with(|| ProgressBar::no_length().with_style(style())).set_message(text);
            // The cursor is left in the last column, where the echo of Ctrl-C would start a line and shift the tree.
            let _ = Term::stderr().write_str("\r");
        }
    }

    fn clear(&mut self) {
        self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }

    fn lines(&mut self, room: impl FnOnce(usize) -> usize) -> Vec<String> {
        let ((height, width), recorder) = (Term::stderr().size(), locked(&self.recorder));
        let (width, height) = (usize::from(width).saturating_sub(1), room(height.into()));
        self.tree.draw(&recorder.attempt, &recorder.history, recorder.now(), width, height)
    }
}

/// What is shown is of use even after a panic.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
