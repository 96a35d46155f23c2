//! Whether two packages are the same, but for what no run can see.
//!
//! They are compared in their `Debug` form, which has every field, including one that is added later.

use std::path::PathBuf;

use piton_model::{Diagnostic, Flow, Package, Step, StepKind, Task};

use super::links::{consumers, is_order_vital, rearrange, with_rejects};
use super::restate::each_step;

pub fn same(original: Package, loaded: Package) -> Result<(), Diagnostic> {
    let texts = [original, loaded].map(|package| format!("{:#?}", comparable(package)));
    let [original, loaded] = texts.each_ref().map(|text| text.lines().filter(|line| field(line, "span").is_none()));
    // The name of each object around the line, with the depth of its fields.
    let mut names: Vec<(usize, &str)> = Vec::new();
    let mut fields: Vec<(usize, &str)> = Vec::new();
    for (was, is) in original.zip(loaded) {
        let depth = was.len() - was.trim_start().len();
        names.retain(|&(own, _)| own <= depth);
        fields.retain(|&(own, _)| own < depth);
        if was != is && (expression(was).is_none() || expression(was) != expression(is)) {
            let place: Vec<_> = names.iter().map(|(_, name)| name.trim_matches('"')).collect();
            let inside = fields.iter().filter(|(own, _)| names.last().is_none_or(|(named, _)| own >= named));
            let inside: Vec<_> = inside.map(|(_, field)| *field).collect();
            let [was, is] = [was, is].map(|line| line.trim().trim_end_matches([',', '(', '{', ' ']));
            let message = format!(
                "YAML cannot say all of `{}`: in {}, `{was}` would become `{is}`",
                place.join("\\"),
                inside.join(".")
            );
            return Err(Diagnostic::new(message));
        }
        names.extend(field(was, "name").map(|name| (depth, name)));
        fields.extend(was.trim_start().split_once(": ").map(|(field, _)| (depth, field)));
    }
    Ok(())
}

fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.trim_start().strip_prefix(name)?.strip_prefix(": ")?.strip_suffix(',')
}

/// An expression's text without the white space around it.
fn expression(line: &str) -> Option<&str> {
    let mut text = field(line, "text")?.strip_prefix('"')?.strip_suffix('"')?;
    let spaces = [" ", r"\n", r"\r", r"\t"];
    while let Some(less) = spaces.iter().find_map(|space| text.strip_prefix(space).or(text.strip_suffix(space))) {
        text = less;
    }
    Some(text)
}

fn comparable(mut package: Package) -> Package {
    (package.path, package.project) = (PathBuf::new(), None);
    package.warnings.clear();
    package.connections.iter_mut().for_each(|connection| connection.properties.sort_by(|a, b| a.0.cmp(&b.0)));
    each_step(&mut package.root, &mut |step: &mut Step| {
        // A checkpoint records these, but restores a variable by its name.
        step.variables.iter_mut().for_each(|variable| variable.id.clear());
        step.handlers.sort_by_key(|handler| handler.event as u8);
        if let StepKind::Task(task) = &mut step.kind
            && let Task::Flow(flow) = &mut **task
        {
            in_order_of_names(flow);
        }
    });
    package
}

/// Nothing sees the columns of an error output that leads nowhere. The sources stay in their order, since their rows come in it.
fn in_order_of_names(flow: &mut Flow) {
    let rejecting = with_rejects(flow);
    for (_, component) in flow.components.iter_mut().enumerate().filter(|(index, _)| !rejecting.contains(index)) {
        component.error_columns = None;
    }
    if is_order_vital(flow) {
        let shared = consumers(flow).into_values().filter(|takers| takers.len() > 1);
        let mut turns: Vec<_> = shared.flat_map(|takers| takers.into_iter().zip(1..)).collect();
        turns.sort();
        turns
            .into_iter()
            .for_each(|((taker, _), turn): (_, usize)| flow.components[taker].name += &format!(", branch {turn}"));
    }
    let mut order: Vec<_> = (0..flow.components.len()).collect();
    order.sort_by_key(|&index| Some(&flow.components[index]).filter(|one| !one.inputs.is_empty()).map(|one| &one.name));
    rearrange(flow, &order);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use piton_model::SourceFile;

    fn difference(first: &str, second: &str) -> Option<String> {
        let [first, second] = [first, second].map(|flow| {
            let text = format!("name: p\nsteps:\n- name: Load\n  flow: [{{read: {{csv: a}}}}, {flow}]");
            crate::yaml::load(Arc::new(SourceFile { path: "p.yaml".into(), text }), &|_| None).ok().unwrap()
        });
        super::same(first, second).err().map(|problem| problem.message)
    }

    #[test]
    fn a_difference_is_named_and_spelling_is_none() {
        assert_eq!(difference("{filter: a > 1}", "{ filter:   'a > 1' }"), None);
        assert!(difference("{filter: a > 1}", "{filter: a > 2}").is_some());
        let found = difference("{write: {csv: b}}", "{write: {csv: b, header: false}}").unwrap();
        assert_eq!(
            found,
            r"YAML cannot say all of `p\Load\write`: in kind.format, `has_names: true` would become `has_names: false`"
        );
    }
}
