//! Packages from the folder `shared` beside the repository, if it is there.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use piton_expr::Expr;
use piton_formats::{LoadError, load};
use piton_model::{ComponentKind, Task};

use crate::support::{all_steps, unsupported};

fn files(folder: &str, extension: &str) -> Option<Vec<PathBuf>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(folder);
    if !root.is_dir() {
        // The test harness hides what `eprintln!` prints.
        let mut terminal = std::io::stderr();
        writeln!(terminal, "skipped: there is no {}", root.display()).unwrap();
        return None;
    }
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|given| given == extension) {
            found.push(path);
        }
    }
    Some(found)
}

#[test]
fn the_examples_load() {
    let Some(paths) = files("examples", "yaml") else { return };
    assert!(paths.len() >= 2);
    for path in paths {
        assert!(load(&path, &Default::default(), &[]).unwrap().root.children().len() >= 3);
    }
}

#[test]
fn every_real_package_from_2012_on_loads_and_has_no_unknown_property() {
    let Some(paths) = files("corpus", "dtsx") else { return };
    let (mut loaded, mut expressions) = (0, 0);
    for path in paths {
        let package = match load(&path, &Default::default(), &[]) {
            Ok(package) => package,
            Err(LoadError::Invalid(problems)) => {
                let causes = ["package format 2 ", "package format 3 ", "encrypted packages "];
                assert!(causes.iter().any(|cause| problems[0].message.starts_with(cause)), "{problems:?}");
                continue;
            }
            Err(other) => panic!("{other:?}"),
        };
        loaded += 1;
        for feature in unsupported(&package) {
            assert!(
                !feature.contains("with the property") && !feature.contains("with the element"),
                "{path:?}: {feature}"
            );
        }
        for step in all_steps(&package.root) {
            let Some(Task::Flow(flow)) = step.task() else { continue };
            for component in &flow.components {
                let ComponentKind::Derive(columns) = &component.kind else { continue };
                for derived in columns {
                    assert!(Expr::parse(&derived.expression.text).is_ok(), "{:?}", derived.expression);
                    expressions += 1;
                }
            }
        }
    }
    assert!(loaded >= 173 && expressions >= 48, "{loaded} packages, {expressions} expressions");
}
