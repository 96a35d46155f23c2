//! Packages from the folder `shared` beside the repository, if it is there.

use piton_expr::Expr;
use piton_formats::{LoadError, load};
use piton_model::{ComponentKind, LoadOptions, Task};
use piton_testkit::shared_files;

use crate::support::{all_steps, unsupported};

#[test]
fn the_examples_load() {
    let Some(paths) = shared_files("examples", "yaml") else { return };
    assert!(paths.len() >= 2);
    for path in paths {
        assert!(load(&path, &Default::default(), &[]).unwrap().root.children().len() >= 3);
    }
}

#[test]
fn every_real_package_loads_and_has_no_unknown_property() {
    let Some(paths) = shared_files("corpus", "dtsx") else { return };
    let (mut loaded, mut expressions) = (0, 0);
    for path in paths {
        let package = match load(&path, &Default::default(), &[]) {
            Ok(package) => package,
            Err(LoadError::Invalid(problems)) => {
                assert!(problems[0].message.starts_with("this file is encrypted"), "{problems:?}");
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
    assert!(loaded >= 184 && expressions >= 48, "{loaded} packages, {expressions} expressions");
}

#[test]
fn every_package_of_a_real_project_loads_unless_it_is_missing_or_encrypted() {
    let Some((built, designed)) = shared_files("corpus", "ispac").zip(shared_files("corpus", "dtproj")) else { return };
    let mut loaded = 0;
    for project in built.iter().chain(&designed) {
        for name in piton_formats::packages_in(project, &LoadOptions::default()).unwrap() {
            match load(project, &LoadOptions { package: Some(name), ..LoadOptions::default() }, &[]) {
                Ok(_) => loaded += 1,
                Err(LoadError::NotFound(_)) if designed.contains(project) => {}
                Err(LoadError::Invalid(problems)) if problems[0].message.starts_with("this file is encrypted") => {}
                Err(other) => panic!("{project:?}: {other:?}"),
            }
        }
    }
    assert!(loaded >= 150, "{loaded} packages");
}
