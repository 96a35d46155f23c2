//! Problems, with the place in a file that they point to.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

/// A range of bytes in a package file.
#[derive(Clone)]
pub struct Span {
    pub file: Arc<SourceFile>,
    pub range: Range<usize>,
}

impl Span {
    pub fn line(&self) -> usize {
        1 + self.file.text.bytes().take(self.range.start).filter(|&byte| byte == b'\n').count()
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `{:#?}` prints whole packages, for which counting lines would take quadratic time.
        if f.alternate() {
            return write!(f, "{}, byte {}", self.file.path.display(), self.range.start);
        }
        write!(f, "{}:{}", self.file.path.display(), self.line())
    }
}

/// What went wrong, where in the package, and what to do about it.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, help: None }
    }

    /// Points at `span`, unless a narrower place is already known.
    pub fn at(mut self, span: &Span) -> Self {
        self.span.get_or_insert_with(|| span.clone());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Puts `context` before the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Suggests the known name nearest to a misspelled one.
    pub fn suggest<'a>(self, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let wrong = wrong.to_lowercase();
        let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&wrong, &name.to_lowercase());
        match known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) => self.help(format!("the nearest known name is `{nearest}`")),
            None => self,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// A feature that loads, so that `check` can list it, but cannot run.
#[derive(Clone, Debug)]
pub struct Unsupported {
    /// The feature as SSIS's designer names it, such as `Script Task`.
    pub feature: String,
    pub span: Span,
}
