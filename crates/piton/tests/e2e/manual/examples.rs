//! Runs every code block, and compares what it changes with `results.txt`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::exceptions::{BEFORE, NOT_TYPED, PICTURES};
use super::pages::{Block, Page, pages};
use super::sandbox::Sandbox;
use crate::support::{Project, REPOSITORY};

/// Any other program must be among the exceptions, so that no page has the tests type just anything.
const TYPED: [&str; 6] = ["piton", "./dtexec", "cd", "export", "ln", "sed"];

#[test]
fn every_example_has_its_recorded_result() {
    let found: Vec<_> = pages().iter().flat_map(results).collect();
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("results.txt");
    fs::write(&file, found.join("\n\n") + "\n").unwrap();

    let found: BTreeSet<_> = found.iter().map(String::as_str).collect();
    let recorded: BTreeSet<_> = include_str!("results.txt").trim_end().split("\n\n").collect();
    let only = |one: &BTreeSet<&str>, other| one.difference(other).copied().collect::<Vec<_>>().join("\n\n");
    assert!(
        found == recorded,
        "results.txt has:\n\n{}\n\nThe examples give:\n\n{}\n\nIf that is right, replace results.txt with {}.",
        only(&recorded, &found),
        only(&found, &recorded),
        file.display()
    );
}

/// An entry for each package or checkpoint of the page, and one for all its commands.
fn results(page: &Page) -> Vec<String> {
    let mut entries = Vec::new();
    let mut session = String::new();
    for block in &page.blocks {
        let title = format!("# {}, {}", page.name, block.heading);
        // Shown if the block panics.
        println!("{title}");
        match block.language.as_str() {
            "yaml" => entries.push(title + &run(&whole_package(&block.text))),
            "xml" => entries.push(title + &status_of(&block.text)),
            "console" => session += &block.text,
            "sh" => session.extend(block.text.lines().map(|line| format!("$ {}\n", without_remark(line)))),
            "text" if is_picture(page, block) => {}
            language => panic!("nothing runs this `{language}` block:\n{}", block.text),
        }
    }
    let before = BEFORE.iter().filter(|(name, _)| *name == page.name).map(|(_, commands)| *commands);
    let session: String = before.chain([session.as_str()]).flat_map(str::lines).filter_map(to_type).collect();
    if !session.is_empty() {
        entries.push(format!("# {}, commands{}", page.name, typed(&session)));
    }
    entries
}

fn is_picture(page: &Page, block: &Block) -> bool {
    PICTURES.iter().any(|(name, start, _)| page.name == *name && block.text.starts_with(start))
}

/// Puts a list of steps or of flow items into a package.
fn whole_package(example: &str) -> String {
    let indented: String = example.lines().map(|line| format!("    {line}\n")).collect();
    let head = "connections: { warehouse: 'sqlite:warehouse.db' }\nsteps:\n";
    match example {
        _ if example.starts_with("- name:") => format!("{head}{indented}"),
        _ if example.starts_with("- ") => format!("{head}  - name: Load\n    flow:\n{indented}"),
        _ => example.to_owned(),
    }
}

fn run(package: &str) -> String {
    let mut sandbox = Sandbox::new();
    let with_test_servers = sandbox.with_test_servers(package);
    sandbox.project.write("example.yaml", package);
    sandbox.project.piton("check example.yaml").succeeds();
    sandbox.project.write("example.yaml", with_test_servers);
    sandbox.changes_by(|project| {
        let outcome = project.piton_plain("run example.yaml");
        println!("{outcome}");
        let printed = outcome.stdout.lines().map(|line| format!("prints {line}"));
        [format!("exits with {}", outcome.code.unwrap())].into_iter().chain(printed).collect()
    })
}

fn status_of(checkpoint: &str) -> String {
    let project = Project::new();
    project.write("checkpoint.xml", checkpoint);
    let status = project.piton_plain("status checkpoint.xml").succeeds().stdout;
    status.lines().filter(|line| line.starts_with(' ')).map(|line| format!("\n{line}")).collect()
}

/// A line of a session as it is typed, if it is.
fn to_type(line: &str) -> Option<String> {
    let Some(command) = line.strip_prefix("$ ") else { return Some(format!("{line}\n")) };
    if exception_for(command).is_none() {
        assert!(TYPED.contains(&command.split(' ').next().unwrap()), "neither typed nor an exception: {command}");
        return Some(format!("{line}\n"));
    }
    let parsed = std::process::Command::new("sh").args(["-n", "-c", command]).status().unwrap();
    assert!(parsed.success(), "{command}");
    for script in command.split(' ').filter(|word| word.starts_with("scripts/") || word.starts_with("bench/")) {
        assert!(Path::new(REPOSITORY).join(script).is_file(), "there is no {script}");
    }
    if let Some(arguments) = command.strip_prefix("piton run ") {
        let outcome = Sandbox::new().project.shell(&format!("piton check {arguments}"));
        let lacks_odbc = !cfg!(feature = "odbc") && outcome.to_string().contains("--features odbc");
        assert!(outcome.code == Some(0) || lacks_odbc, "{outcome}");
    }
    None
}

fn without_remark(line: &str) -> &str {
    line.split(" # ").next().unwrap()
}

fn exception_for(line: &str) -> Option<&'static str> {
    let command = without_remark(line);
    NOT_TYPED.iter().map(|(text, _)| *text).find(|text| command.contains(text))
}

fn typed(session: &str) -> String {
    let mut sandbox = Sandbox::new();
    let session = sandbox.with_test_servers(session);
    sandbox.project.write("page.md", format!("```console\n{session}```\n"));
    sandbox.changes_by(|project| {
        project.shell(&format!("'{REPOSITORY}/scripts/walk-through' page.md")).succeeds();
        Vec::new()
    })
}

#[test]
fn every_exception_is_needed() {
    let pages = pages();
    let blocks = || pages.iter().flat_map(|page| page.blocks.iter().map(move |block| (page, block)));
    let lines = blocks().filter(|(_, block)| block.language == "sh").flat_map(|(_, block)| block.text.lines());
    let used: BTreeSet<_> = lines.filter_map(exception_for).collect();
    assert_eq!(used, NOT_TYPED.iter().map(|(text, _)| *text).collect());
    assert_eq!(blocks().filter(|(page, block)| is_picture(page, block)).count(), PICTURES.len());
}

#[test]
fn an_example_that_is_wrong_or_cannot_be_run_fails() {
    for block in [
        "console\n$ piton eval 1+1\n3",
        "console\n$ piton eval 1   # exits with 1",
        "sh\npiton eval 1/0",
        "sh\ntrue",
        "sh\nscripts/absent",
        "sh\npiton run nightly.dtsx --conection Warehouse=sqlserver://host/db",
        "sh\npiton eval 1 --set 'a=Server=host;Database=d'",
        "sh\npiton eval 1 --set a=mysql://host/db",
        "yaml\n- { name: Load, sq: SELECT 1 }",
        "sql\nSELECT 1",
    ] {
        let page = Page::new("page.md", &format!("```{block}\n```\n"));
        assert!(std::panic::catch_unwind(|| results(&page)).is_err(), "{block}");
    }
}
