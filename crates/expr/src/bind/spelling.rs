//! Follows the way in which a file spells dates and numbers, from its columns to the casts that read them.

use super::operators::JOIN;
use crate::plan::{Action, Plan, Source, Step};
use crate::{Scope, TextStyle};

/// They give their first argument or a piece of it.
const CUTS: [&str; 9] = ["TRIM", "LTRIM", "RTRIM", "LEFT", "RIGHT", "SUBSTRING", "TOKEN", "UPPER", "LOWER"];

/// None for text that is in the locale's style, as is any that the expression puts together itself.
pub fn style_of(plan: &Plan, scope: &dyn Scope) -> Option<TextStyle> {
    let start = match &plan.source {
        Source::Constant(_) => None,
        Source::Column(slot) => scope.style(*slot),
        Source::Choice(arms) => arms.iter().find_map(|(_, value)| style_of(value, scope)),
    };
    plan.steps.iter().try_fold(start?, after)
}

fn after(style: TextStyle, step: &Step) -> Option<TextStyle> {
    let Action::Kernel { name, operands, .. } = &step.action else { return step.to.is_text().then_some(style) };
    let literal = match operands.first() {
        Some(Plan { source: Source::Constant(text), .. }) => text.value(0).as_str().map(str::to_owned),
        _ => None,
    };
    match *name {
        // A time is added to a date.
        JOIN => literal?.starts_with([' ', 'T']).then_some(style),
        "REPLACE" => {
            let stays = |sign: &char| literal.is_some_and(|search| !search.contains(*sign));
            Some(TextStyle { decimal: style.decimal.filter(stays), ..style })
        }
        _ => CUTS.contains(name).then_some(style),
    }
}
