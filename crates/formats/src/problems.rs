//! Gathers the problems of a package's parts, so that one load reports them all.

use piton_model::{Diagnostic, Span};

pub struct Problems(pub Vec<Diagnostic>);

pub type Loaded<T> = Result<T, Problems>;

impl From<Diagnostic> for Problems {
    fn from(problem: Diagnostic) -> Self {
        Problems(vec![problem])
    }
}

/// More would not be read, and each costs a search for its line and nearest name.
const MAX_PROBLEMS: usize = 50;

pub fn problem(span: &Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).at(span)
}

/// Every result, or the problems of all that failed.
pub fn all<T>(results: impl IntoIterator<Item = Loaded<T>>) -> Loaded<Vec<T>> {
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(found) => problems.extend(found.0),
        }
        if problems.len() >= MAX_PROBLEMS {
            break;
        }
    }
    if problems.is_empty() { Ok(values) } else { Err(Problems(problems)) }
}

pub fn both<A, B>(first: Loaded<A>, second: Loaded<B>) -> Loaded<(A, B)> {
    match (first, second) {
        (Ok(first), Ok(second)) => Ok((first, second)),
        (first, second) => Err(Problems(first.err().into_iter().chain(second.err()).flat_map(|p| p.0).collect())),
    }
}
