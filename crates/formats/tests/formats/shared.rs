//! Packages from the folder `shared` beside the repository, if it is there.

use piton_expr::Expr;
use piton_formats::{LoadError, load};
use piton_model::{ComponentKind, Task};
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
fn every_real_package_from_2012_on_loads_and_has_no_unknown_property() {
    let Some(paths) = shared_files("corpus", "dtsx") else { return };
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
