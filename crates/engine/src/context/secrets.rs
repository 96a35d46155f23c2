//! The passwords and sensitive values met so far, so that they can be kept out of everything written.

use parking_lot::RwLock;
use piton_checkpoint::Content;
pub use piton_connectors::is_secret_name;
use piton_expr::Batch;
use piton_model::Diagnostic;

#[derive(Default)]
pub struct Secrets(RwLock<Vec<String>>);

impl Secrets {
    pub fn add(&self, secret: impl Into<String>) {
        let secret = secret.into();
        if secret.trim().is_empty() || self.0.read().contains(&secret) {
            return;
        }
        let mut known = self.0.write();
        known.push(secret);
        // One secret may contain another, and must be hidden whole.
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.0.read().iter().any(|secret| text.contains(secret))
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.read().iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// Tells recordsets apart by all but their secrets.
    pub fn hash_without(&self, rows: &Batch) -> String {
        let mut hash = xxhash_rust::xxh3::Xxh3::new();
        for value in rows.columns.iter().flat_map(|column| (0..rows.rows).map(|row| column.value(row))) {
            let text = value.to_exact_text().map(|text| self.hide(&piton_connectors::redact(&text)));
            hash.update(format!("{text:?}").as_bytes());
        }
        format!("#{:016x}", hash.digest())
    }

    pub fn hide_in(&self, diagnostic: Diagnostic) -> Diagnostic {
        let span = diagnostic.span.filter(|span| {
            let text = &span.file.text;
            text.lines().nth(span.line() - 1).is_none_or(|line| !self.occur_in(line))
        });
        Diagnostic { message: self.hide(&diagnostic.message), span, help: diagnostic.help.map(|help| self.hide(&help)) }
    }
}

/// Hides the values that a message quotes, for an expression that may have computed them from a secret.
pub fn hide_quoted(mut problem: Diagnostic) -> Diagnostic {
    // A value may itself hold quotes, so everything between the outermost ones goes.
    if let Some((first, last)) =
        problem.message.find('"').zip(problem.message.rfind('"')).filter(|(first, last)| first < last)
    {
        problem.message.replace_range(first + 1..last, "***");
    }
    problem
}

pub fn has_password(text: &str) -> bool {
    text.contains(['=', '@']) && piton_connectors::redact(text) != text
}

/// Whether a value, or any text in a recordset, passes the test.
pub fn any_text(content: &Content, test: impl Fn(&str) -> bool) -> bool {
    match content {
        Content::Scalar(value) | Content::Boxed(value) => test(&value.to_string()),
        Content::Rows(rows) => {
            let texts = rows.columns.iter().filter(|column| column.data_type.is_text());
            texts.flat_map(|column| column.texts().iter().flatten()).any(test)
        }
        Content::Empty | Content::Secret { .. } => false,
    }
}
