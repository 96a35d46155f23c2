//! Calling a stored procedure that a task names without a statement.

use piton_model::Diagnostic;

use super::{Dialect, name_parts};
use crate::database::quote_name;

#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub name: Option<&'a str>,
    pub is_return_value: bool,
}

/// The statement that calls `procedure`, and the argument that each of its markers stands for.
pub fn call_procedure(
    procedure: &str,
    arguments: &[Argument],
    dialect: Dialect,
) -> Result<(String, Vec<usize>), Diagnostic> {
    let procedure = procedure.trim().trim_end_matches(';');
    if dialect == Dialect::Sqlite {
        return Err(Diagnostic::new(format!("`{procedure}` cannot be called, since SQLite has no stored procedures"))
            .help("write its statements in the task"));
    }
    let (mut order, passed): (Vec<_>, Vec<_>) = (0..arguments.len()).partition(|&at| arguments[at].is_return_value);
    order.truncate(1);
    let status = if order.is_empty() { "" } else { "? = " };
    order.extend(&passed);
    let are_named = passed.iter().all(|&at| arguments[at].name.is_some());
    let names =
        passed.iter().map(|&at| arguments[at].name.filter(|_| are_named).map(|name| name.trim_start_matches('@')));
    let no_name = || Diagnostic::new(format!("`{procedure}` is not the name of a procedure in this database"));
    if dialect == Dialect::SqlServer {
        let quoted = |part: &String| if part.is_empty() { String::new() } else { quote_name(part, dialect) };
        let name: Vec<_> = name_parts(procedure).ok_or_else(no_name)?.iter().map(quoted).collect();
        let argument = |name: Option<&str>| match name {
            None => Ok("?".to_owned()),
            Some(name) if name.chars().all(|char| char.is_alphanumeric() || "_@#$".contains(char)) => {
                Ok(format!("@{name} = ?"))
            }
            Some(name) => Err(Diagnostic::new(format!("`{name}` is not the name of a parameter"))),
        };
        let list = names.map(argument).collect::<Result<Vec<_>, _>>()?.join(", ");
        return Ok((format!("EXEC {status}{} {list}", name.join(".")), order));
    }
    if let Dialect::Odbc(_) = dialect {
        let is_plain = |part: &String| part.chars().all(|char| char.is_alphanumeric() || "_$#".contains(char));
        let name = name_parts(procedure).filter(|parts| parts.iter().all(is_plain)).ok_or_else(no_name)?;
        return Ok((format!("{{{status}call {}({})}}", name.join("."), vec!["?"; passed.len()].join(", ")), order));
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
        _ => return Err(no_name()),
    };
    let argument = |name: Option<&str>| match name {
        Some(name) => format!("{} => ?", quote_name(&name.to_ascii_lowercase(), dialect)),
        None => "?".to_owned(),
    };
    Ok((format!("CALL {name}({})", names.map(argument).collect::<Vec<_>>().join(", ")), order))
}
