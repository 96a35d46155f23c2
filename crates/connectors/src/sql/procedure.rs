//! Calling a stored procedure that a task names without a statement.

use piton_model::Diagnostic;

use super::{Dialect, name_parts};
use crate::database::quote_name;

/// The statement that calls `procedure` with `count` markers, which are passed by `names` if there are any.
pub fn call_procedure(
    procedure: &str,
    names: Option<&[&str]>,
    count: usize,
    dialect: Dialect,
) -> Result<String, Diagnostic> {
    let procedure = procedure.trim().trim_end_matches(';');
    if dialect == Dialect::Sqlite {
        return Err(Diagnostic::new(format!("`{procedure}` cannot be called, since SQLite has no stored procedures"))
            .help("write its statements in the task"));
    }
    // SQL Server's names ignore case, as PostgreSQL's do unless they are in double quotes.
    let spell = |name: &str| match quote_name(name, dialect) {
        exact if procedure.contains(&exact) => exact,
        _ => quote_name(&name.to_ascii_lowercase(), dialect),
    };
    let name = match name_parts(procedure).as_deref() {
        Some([name]) => spell(name),
        Some([schema, name]) if schema.eq_ignore_ascii_case("dbo") => spell(name),
        Some([schema, name]) => format!("{}.{}", spell(schema), spell(name)),
        _ => return Err(Diagnostic::new(format!("`{procedure}` is not the name of a procedure in this database"))),
    };
    let argument = |index: usize| match names.and_then(|names| names.get(index)) {
        Some(name) => format!("{} => ?", quote_name(&name.trim_start_matches('@').to_ascii_lowercase(), dialect)),
        None => "?".to_owned(),
    };
    Ok(format!("CALL {name}({})", (0..count).map(argument).collect::<Vec<_>>().join(", ")))
}
