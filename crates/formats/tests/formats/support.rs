use std::fs;

use piton_formats::{LoadError, load};
use piton_model::{ComponentKind, Diagnostic, Flow, Package, Step, Task};
use serde::Serialize;
use serde_json::Value;

/// Loads the first of some files, written to one folder.
pub fn load_files(files: &[(&str, &[u8])], overrides: &[(&str, &str)]) -> Result<Package, LoadError> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let overrides: Vec<_> = overrides.iter().map(|&(path, value)| (path.to_owned(), value.to_owned())).collect();
    load(&folder.path().join(files[0].0), &Default::default(), &overrides)
}

pub fn load_text(name: &str, text: &str) -> Result<Package, LoadError> {
    load_files(&[(name, text.as_bytes())], &[])
}

pub fn problems(loaded: Result<Package, LoadError>) -> Vec<Diagnostic> {
    match loaded {
        Err(LoadError::Invalid(problems)) => problems,
        other => panic!("expected an invalid package, but got {other:?}"),
    }
}

/// The text that a problem points at.
pub fn marked(problem: &Diagnostic) -> &str {
    let span = problem.span.as_ref().expect("a problem has a place");
    &span.file.text[span.range.clone()]
}

#[track_caller]
pub fn assert_problem(loaded: Result<Package, LoadError>, message: &str, at: &str) {
    let problem = problems(loaded).remove(0);
    assert!(problem.message.contains(message), "expected `{message}` in {problem:?}");
    assert_eq!(marked(&problem), at, "{problem:?}");
}

/// Compares only the fields that `expected` has. Lists must be equally long.
#[track_caller]
pub fn assert_has(actual: &impl Serialize, expected: Value) {
    fn narrowed(actual: &Value, like: &Value) -> Value {
        match (actual, like) {
            (Value::Object(fields), Value::Object(wanted)) if wanted.keys().all(|key| fields.contains_key(key)) => {
                wanted.iter().map(|(key, like)| (key.clone(), narrowed(&fields[key], like))).collect()
            }
            (Value::Array(items), Value::Array(wanted)) if items.len() == wanted.len() => {
                items.iter().zip(wanted).map(|(item, like)| narrowed(item, like)).collect()
            }
            _ => actual.clone(),
        }
    }
    let actual = narrowed(&serde_json::to_value(actual).unwrap(), &expected);
    assert!(actual == expected, "\n     got {actual}\nexpected {expected}");
}

/// A step with all that is inside it and its handlers.
pub fn all_steps(step: &Step) -> Vec<&Step> {
    let inside = step.children().iter().chain(step.handlers.iter().map(|handler| &handler.body));
    std::iter::once(step).chain(inside.flat_map(all_steps)).collect()
}

pub fn step<'a>(package: &'a Package, name: &str) -> &'a Step {
    all_steps(&package.root).into_iter().find(|step| step.name == name).expect(name)
}

pub fn first_task(package: &Package) -> &Task {
    package.root.children()[0].task().unwrap()
}

pub fn first_flow(package: &Package) -> &Flow {
    let Task::Flow(flow) = first_task(package) else { panic!("the first step is no flow") };
    flow
}

pub fn component<'a>(package: &'a Package, name: &str) -> &'a ComponentKind {
    &first_flow(package).components.iter().find(|component| component.name == name).expect(name).kind
}

/// Each link as `from.Output -> to`.
pub fn links(package: &Package) -> Vec<String> {
    let components = &first_flow(package).components;
    let inputs = components.iter().flat_map(|to| to.inputs.iter().map(move |link| (link, &to.name)));
    inputs.map(|(link, to)| format!("{}.{:?} -> {to}", components[link.component].name, link.output)).collect()
}

/// What the package's steps and connections list as unsupported.
pub fn unsupported(package: &Package) -> Vec<String> {
    let of_steps = all_steps(&package.root).into_iter().flat_map(|step| &step.unsupported);
    let all = of_steps.chain(package.connections.iter().flat_map(|connection| &connection.unsupported));
    all.map(|found| found.feature.clone()).collect()
}

/// Each declaration as `Namespace::name TYPE value`.
pub fn declared(package: &Package, step: &Step) -> Vec<String> {
    let parameters = package.parameters.iter().filter(|_| step.id == package.root.id);
    let parameters = parameters.map(|one| (&one.namespace, &one.name, &one.value));
    let all = parameters.chain(step.variables.iter().map(|one| (&one.namespace, &one.name, &one.value)));
    all.map(|(namespace, name, value)| match value {
        Some(value) => format!("{namespace}::{name} {} {value}", value.data_type.name()),
        None => format!("{namespace}::{name}"),
    })
    .collect()
}
