//! The step tree on a terminal, redrawn while the run lasts.

mod canvas;
mod pace;
mod tree;
mod window;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use canvas::Canvas;
use console::Term;
use piton_model::Package;
use piton_system::unix;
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
    canvas: Canvas,
    /// The shell is using the terminal.
    is_in_background: bool,
    /// Those that are running. They write to the same terminal, so the tree gives way to them.
    programs: Vec<String>,
}

impl Live {
    /// None if standard error is no terminal that can be drawn on.
    pub fn start(package: &Package, recorder: Arc<Mutex<Recorder>>) -> Option<Self> {
        if !Term::stderr().is_term() || std::env::var_os("TERM").is_none_or(|kind| kind == "dumb") {
            return None;
        }
        let (tree, is_in_background) = (Tree::new(&package.root), unix::is_in_background());
        let screen = Screen { recorder, tree, canvas: Canvas::default(), is_in_background, programs: Vec::new() };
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
        let mut screen = locked(&self.screen);
        screen.canvas.clear();
        print();
    }

    pub fn program_began(&self, path: &str) {
        let mut screen = locked(&self.screen);
        screen.programs.push(path.to_owned());
        screen.canvas.clear();
    }

    pub fn step_ended(&self, path: &str) {
        locked(&self.screen).programs.retain(|program| program != path);
    }

    pub fn is_drawn(&self) -> bool {
        locked(&self.screen).is_drawn()
    }

    /// Leaves the tree as it ended.
    pub fn close(self) {
        drop(self.stop);
        let _ = self.painter.join();
        let mut screen = locked(&self.screen);
        screen.canvas.clear();
        screen.lines(|height| height.saturating_sub(10).max(CLOSING_LINES)).iter().for_each(|line| tell_styled(line));
    }
}

impl Screen {
    fn is_drawn(&self) -> bool {
        self.programs.is_empty() && !self.is_in_background
    }

    fn paint(&mut self) {
        self.is_in_background = unix::is_in_background();
        if self.is_drawn() {
            let lines = self.lines(|height| height.saturating_sub(2));
            self.canvas.draw(&lines);
        }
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
