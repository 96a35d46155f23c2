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
        assert!(!fs::read_to_string(&file).unwrap().contains("choice(&[("), "{file:?} lists words outside choices.rs");
    }
}

/// A copy for each scalar whose key, under its outer key, has not been `seen`, with `replacement` in its place.
fn with_value(value: &Value, replacement: &Value, place: (&str, &str), seen: &mut HashSet<String>) -> Vec<Value> {
    let mut copies = Vec::new();
    let mut replace_in = |key: Option<&str>, index: usize, inside: &Value| {
        for inside in with_value(inside, replacement, key.map_or(place, |key| (place.1, key)), seen) {
            let mut copy = value.clone();
            match key {
                Some(key) => copy[key] = inside,
                None => copy[index] = inside,
            }
            copies.push(copy);
        }
    };
    match value {
        Value::Object(entries) => entries.iter().for_each(|(key, inside)| replace_in(Some(key), 0, inside)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, inside)| replace_in(None, index, inside)),
        Value::String(text) if replacement == "UPPER" && seen.insert(format!("{place:?}")) => {
            copies.push(text.to_uppercase().into())
        }
        _ if replacement == "UPPER" && seen.insert(format!("{place:?}")) => copies.push(value.to_string().into()),
        _ if seen.insert(format!("{place:?}")) => copies.push(replacement.clone()),
        _ => {}
    }
    copies
}

/// `rare_keys.yaml` has the keys that the examples lack. Each of its steps is tried alone, which is quicker.
fn with_rare_keys() -> Vec<Value> {
    let mut whole = parsed(include_str!("rare_keys.yaml"));
    load_text("p.yaml", &whole.to_string()).unwrap();
    let steps = std::mem::replace(&mut whole["steps"], json!([]));
    let connections = json!({ "db": "sqlite:a", "mail": "smtp://localhost", "ftp": "ftp://localhost" });
    let alone = steps.as_array().unwrap().iter().map(|step| json!({ "connections": connections, "steps": [step] }));
    alone.chain([whole]).chain(examples()).collect()
}

#[test]
fn the_schema_takes_every_value_that_the_loader_takes_and_refuses_a_wrong_word() {
    let replacements =
        json!(["UPPER", "wrong", 3, true, null, "{{ @x }}", { "expression": "@x" }, { "text": "1" }, ["a"]]);
    let is_wrong_word = |message: &str| {
        message.starts_with("expected") && message.ends_with("but found `wrong`") && !message.contains("seconds")
            || message.contains("`wrong` is not a type")
    };
    let (examples, mut packages, mut wrong) = (with_rare_keys(), Vec::new(), HashSet::new());
    for replacement in replacements.as_array().unwrap() {
        let mut seen = HashSet::new();
        for package in examples.iter().flat_map(|example| with_value(example, replacement, ("", ""), &mut seen)) {
            match load_text("p.yaml", &package.to_string()) {
                Ok(_) => {}
                Err(LoadError::Invalid(problems)) if is_wrong_word(&problems[0].message) => {
                    wrong.insert(packages.len());
                }
                Err(_) => continue,
            }
            packages.push(package);
        }
    }
    assert!(wrong.len() >= 100 && packages.len() >= 1000, "{} of {}", wrong.len(), packages.len());
    let Some(refused) = refused(&packages) else { return };
    let disputed: Vec<_> = refused.symmetric_difference(&wrong).map(|&place| packages[place].to_string()).collect();
    assert!(disputed.is_empty(), "{}", disputed.join("\n\n"));
}

#[test]
fn an_editor_is_offered_words_and_descriptions() {
    let schema = schema();
    let usage = &schema["properties"]["checkpoint"]["properties"]["usage"];
    assert!(usage["description"].is_string() && usage["anyOf"][0]["$ref"] == "#/definitions/usage", "{usage}");
    assert_eq!(schema["definitions"]["usage"]["anyOf"][0]["enum"], json!(["never", "if-exists", "always"]));
    for rest in schema.to_string().split("#/definitions/").skip(1) {
        let name = rest.split('"').next().unwrap();
        assert!(schema["definitions"][name].is_object(), "there is no kind `{name}`");
    }
}
