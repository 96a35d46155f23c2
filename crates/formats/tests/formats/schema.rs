//! The schema against the loader, by a real validator.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use piton_formats::{LoadError, Secrets, convert, load, schema};
use piton_testkit::shared_files;
use serde_json::{Value, json};

use crate::support::load_text;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const SLIP: &str = "_misspelt";

/// The places of those that the validator refuses, or None where there is no validator.
fn refused(packages: &[Value]) -> Option<HashSet<usize>> {
    let Some(validator) = std::env::var_os("PITON_TEST_SCHEMA_VALIDATOR") else {
        // The test harness hides what `eprintln!` prints.
        let mut terminal = std::io::stderr();
        writeln!(terminal, "skipped: PITON_TEST_SCHEMA_VALIDATOR does not name check-jsonschema").unwrap();
        return None;
    };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("schema.json"), schema().to_string()).unwrap();
    let mut command = Command::new(validator);
    command.current_dir(&folder).args(["--schemafile", "schema.json", "--output-format", "json"]);
    for (place, package) in packages.iter().enumerate() {
        fs::write(folder.path().join(format!("{place}.json")), package.to_string()).unwrap();
        command.arg(format!("{place}.json"));
    }
    let output = command.output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let place = |error: &Value| error["filename"].as_str().unwrap().trim_end_matches(".json").parse().unwrap();
    Some(report["errors"].as_array().unwrap().iter().map(place).collect())
}

fn parsed(yaml: &str) -> Value {
    serde_saphyr::from_str(&yaml.replace(" null:", " 'null':")).unwrap_or_else(|error| panic!("{error}\n{yaml}"))
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// Those in the docs, the README and `examples/`. A part of a package is put into a whole one.
fn examples() -> Vec<Value> {
    let root = Path::new(REPOSITORY);
    let mut texts = Vec::new();
    for file in
        [files_below(&root.join("docs")), files_below(&root.join("examples")), vec![root.join("README.md")]].concat()
    {
        let text = fs::read_to_string(&file).unwrap_or_default();
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") => texts.push(text),
            Some("md") => {
                texts.extend(text.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()))
            }
            _ => {}
        }
    }
    let is_item = |first: &Value| first.as_object().unwrap().keys().next().unwrap() != "name";
    let whole = |mut example: Value| match example.get(0) {
        Some(first) if is_item(first) => json!({ "steps": [{ "name": "Load", "flow": example }] }),
        Some(_) => json!({ "steps": example }),
        None => {
            example.as_object_mut().unwrap().entry("steps").or_insert(json!([]));
            example
        }
    };
    texts.iter().filter(|text| !text.contains("apiVersion:")).map(|text| whole(parsed(text))).collect()
}

/// A copy for each key, in which that key is misspelt.
fn with_slips(value: &Value) -> Vec<Value> {
    let mut copies = Vec::new();
    for (key, inside) in value.as_object().into_iter().flatten() {
        let replaced = |new_key: String, inside: Value| {
            let mut copy = value.as_object().unwrap().clone();
            copy.remove(key);
            copy.insert(new_key, inside);
            Value::Object(copy)
        };
        copies.push(replaced(format!("{key}{SLIP}"), inside.clone()));
        copies.extend(with_slips(inside).into_iter().map(|inside| replaced(key.clone(), inside)));
    }
    for (place, item) in value.as_array().into_iter().flatten().enumerate() {
        copies.extend(with_slips(item).into_iter().map(|item| {
            let mut copy = value.clone();
            copy[place] = item;
            copy
        }));
    }
    copies
}

#[test]
fn every_example_and_converted_package_passes() {
    let mut packages = examples();
    assert!(packages.len() >= 20, "{} examples", packages.len());
    let secrets = Secrets { redact: str::to_owned, is_secret_name: |_| false };
    for path in shared_files("corpus", "dtsx").into_iter().flatten() {
        let converted = load(&path, &Default::default(), &[]).ok().and_then(|package| convert(package, secrets).ok());
        packages.extend(converted.map(|converted| parsed(&converted.yaml)));
    }
    let Some(refused) = refused(&packages) else { return };
    let refused: Vec<_> = refused.into_iter().map(|place| packages[place].to_string()).collect();
    assert!(refused.is_empty(), "{}", refused.join("\n\n"));
}

#[test]
fn the_schema_and_the_loader_agree_on_every_misspelt_key() {
    let (mut packages, mut unknown) = (Vec::new(), HashSet::new());
    for package in examples().iter().flat_map(with_slips) {
        match load_text("p.yaml", &package.to_string()) {
            // The key is a name that the package chooses.
            Ok(_) => {}
            Err(LoadError::Invalid(problems)) if problems.iter().any(|one| one.message.starts_with("unknown key")) => {
                unknown.insert(packages.len());
            }
            Err(_) => continue,
        }
        packages.push(package);
    }
    assert!(unknown.len() >= 300 && packages.len() >= unknown.len() + 30, "{} of {}", unknown.len(), packages.len());
    let Some(refused) = refused(&packages) else { return };
    let disputed: Vec<_> = refused.symmetric_difference(&unknown).map(|&place| packages[place].to_string()).collect();
    assert!(disputed.is_empty(), "{}", disputed.join("\n\n"));
}

#[test]
fn the_schema_uses_every_table_of_keys_and_the_loader_has_no_others() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/yaml");
    let [tables, schema] = ["keys.rs", "schema.rs"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    let used: HashSet<_> = schema.split("keys::").flat_map(|rest| rest.split([',', ']', ')']).next()).collect();
    for table in tables.split("pub const ").skip(1).flat_map(|rest| rest.split(':').next()) {
        assert!(used.contains(table), "the schema does not use keys::{table}");
    }
    for file in files_below(&folder) {
        assert!(!fs::read_to_string(&file).unwrap().contains(r#"fields(&[&[""#), "{file:?} lists keys outside keys.rs");
    }
}
