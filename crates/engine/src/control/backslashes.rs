//! Keeps a file loop from handing Unix paths to an expression that looks for backslashes in them.

use std::sync::Arc;

use piton_expr::{Assignment, Expr, VariableName};
use piton_model::{ComponentKind, Diagnostic, Expression, Loop, Task};

use crate::check::expressions;
use crate::context::Site;

/// Such an expression would find none, and go on with the whole path or with empty text.
pub fn refuse_search_for_backslashes(site: &Arc<Site>, repeat: &Loop) -> Result<(), Diagnostic> {
    let Loop::Foreach { mappings, .. } = repeat else { return Ok(()) };
    if site.package.checkpoint.native {
        return Ok(());
    }
    let mut found: Vec<_> =
        site.scopes().flat_map(|above| &above.step.variables).filter_map(|known| known.expression.as_ref()).collect();
    found.extend(site.package.connections.iter().flat_map(|connection| expressions::of_connection(connection).values));
    site.members().iter().for_each(|member| gather(member, &mut found));
    let is_mapped = |name: &VariableName| mappings.iter().any(|to| VariableName::parse(&to.variable).name == name.name);
    match found.into_iter().find(|expression| searches(&expression.text, is_mapped)) {
        None => Ok(()),
        Some(expression) => Err(Diagnostic::new(
            "the loop's folder is not a Windows path, but this expression looks for backslashes in its files' paths",
        )
        .at(&expression.span)
        .help("leave the folder a Windows path, and say with --map-path where it is on this machine")),
    }
}

fn gather(site: &Arc<Site>, found: &mut Vec<&'static Expression>) {
    if site.step.options.disabled.fixed() == Some(&true) {
        return;
    }
    let uses = expressions::of_step(site);
    found.extend(uses.values.into_iter().chain(uses.conditions).chain(uses.assignments));
    found.extend(site.step.variables.iter().filter_map(|variable| variable.expression.as_ref()));
    if let Some(Task::Flow(flow)) = site.step.task() {
        for component in &flow.components {
            if let ComponentKind::Derive(columns) = &component.kind {
                found.extend(columns.iter().map(|column| &column.expression));
            }
        }
    }
    site.members().into_iter().chain(site.own_handlers()).for_each(|inner| gather(&inner, found));
}

fn searches(text: &str, is_mapped: impl Fn(&VariableName) -> bool) -> bool {
    let bare = text.replace(char::is_whitespace, "").to_uppercase();
    // One that also names `/` was written for both kinds of path.
    let has_search = ["FINDSTRING(", "TOKEN(", "TOKENCOUNT("].iter().any(|call| bare.contains(call))
        && [r#","\\","#, r#","\\")"#].iter().any(|argument| bare.contains(argument))
        && !bare.contains(r#""/""#);
    let parsed = || Expr::parse(text).or_else(|_| Assignment::parse(text).map(|assignment| assignment.value));
    has_search && parsed().is_ok_and(|parsed| parsed.variables().iter().any(is_mapped))
}
