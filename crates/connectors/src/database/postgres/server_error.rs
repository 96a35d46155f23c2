//! The server's error reports.

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;

use crate::database::DbError;

#[derive(Default)]
pub struct ServerError {
    /// The server closes the session after it.
    pub is_fatal: bool,
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    detail: Option<String>,
    hint: Option<String>,
    context: String,
}

impl ServerError {
    pub fn read(body: &ErrorResponseBody) -> Self {
        let mut error = Self::default();
        let mut fields = body.fields();
        while let Ok(Some(field)) = fields.next() {
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'V' => error.is_fatal = value != "ERROR",
                b'C' => error.code = value,
                b'M' => error.message = value,
                b'D' => error.detail = Some(value),
                b'H' => error.hint = Some(value),
                b'W' => error.context = value,
                _ => {}
            }
        }
        error
    }

    pub fn is_cancel(&self) -> bool {
        self.code == "57014"
    }

    /// The line, from 1, and the column that a `COPY` into `table` stopped at. The words around the line's number
    /// are in the server's language.
    pub fn copy_position(&self, table: &str) -> Option<(usize, Option<&str>)> {
        let prefix = format!("COPY {table}");
        let place = self.context.lines().find_map(|line| line.strip_prefix(&prefix))?;
        let number = place.trim_start_matches(|char: char| !char.is_ascii_digit());
        let (line, rest) = number.split_at(number.find(|char: char| !char.is_ascii_digit()).unwrap_or(number.len()));
        Some((line.parse().ok()?, rest.strip_prefix(", column ").and_then(|column| column.split(": ").next())))
    }
}

impl From<ServerError> for DbError {
    fn from(ServerError { code, message, detail, hint, .. }: ServerError) -> Self {
        if code == "53100" {
            return DbError::other(format!("the PostgreSQL server's disk is full: {message}"))
                .help("free some space there");
        }
        let message =
            detail.map_or_else(|| message.clone(), |detail| format!("{message}: {}", detail.trim_end_matches('.')));
        // Data exceptions, constraints, check options, and what a trigger raises.
        let is_about_data = ["22", "23", "44", "P0001"].iter().any(|class| code.starts_with(class));
        DbError { help: hint, is_about_data, ..DbError::rejected(message) }
    }
}
