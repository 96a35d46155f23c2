//! What `check` makes of the real packages in the folder `shared`, against the count in docs/compatibility.md.

use std::collections::BTreeMap;

use piton_testkit::shared_files;
use serde_json::Value;

use crate::support::Project;

const RUNNABLE: &str = "Runnable";
const BLOCKED: &str = "Blocked by something that piton lacks";
const SCRIPTED: &str = "With a Script Task or Script Component";
const FOREIGN: &str = "With a third-party, Azure or Hadoop part";
const BROKEN: &str = "Broken as saved";

/// Words of the messages about what SSIS could not run either.
const SIGNS_OF_DAMAGE: &[&str] =
    &[" with no ", "that no longer exists", "in neither the package nor", "there is no variable or parameter"];

fn verdict(package: &Value) -> &'static str {
    let texts = |list: &str, pick: fn(&Value) -> &Value| -> Vec<&str> {
        package[list].as_array().unwrap().iter().map(|item| pick(item).as_str().unwrap()).collect()
    };
    let (features, problems) =
        (texts("unsupported", |feature| feature), texts("problems", |problem| &problem["message"]));
    // A part that is not SSIS's own is listed by its class, which has dots and no spaces.
    let is_foreign =
        |name: &&str| name.contains('.') && !name.contains(' ') || name.contains("Azure") || name.contains("Hadoop");
    match () {
        _ if package["runnable"] == true => RUNNABLE,
        _ if features.iter().any(|name| ["Script Task", "Script Component"].contains(name)) => SCRIPTED,
        _ if features.iter().any(is_foreign) => FOREIGN,
        _ if problems.iter().any(|message| SIGNS_OF_DAMAGE.iter().any(|sign| message.contains(sign))) => BROKEN,
        _ => BLOCKED,
    }
}

#[test]
fn nine_in_ten_sound_packages_are_runnable_as_the_docs_say() {
    let Some(paths) = shared_files("corpus", "dtsx") else { return };
    let corpus = paths[0].ancestors().find(|folder| folder.ends_with("shared/corpus")).unwrap();
    let packages = Project::new().piton(&format!("check '{}'", corpus.display())).json();
    assert_eq!(packages.len(), paths.len());
    let page = include_str!("../../../../docs/compatibility.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Real packages")).unwrap();

    let mut counts = BTreeMap::<_, usize>::new();
    for package in &packages {
        *counts.entry(verdict(package)).or_default() += 1;
        for feature in package["unsupported"].as_array().unwrap().iter().filter(|_| verdict(package) == BLOCKED) {
            assert!(section.contains(feature.as_str().unwrap()), "the page lacks {feature}, of {}", package["path"]);
        }
    }
    assert!(counts.iter().all(|(verdict, count)| section.contains(&format!("| {verdict} | {count} |"))), "{counts:#?}");
    let (runnable, sound) = (counts[RUNNABLE], counts[RUNNABLE] + counts[BLOCKED]);
    assert!(
        runnable * 10 >= sound * 9 && section.contains(&format!("{runnable} of the {sound}")),
        "{runnable} of {sound}"
    );
}
