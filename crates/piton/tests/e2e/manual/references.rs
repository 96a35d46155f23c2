//! Links lead somewhere, and the pages know the binary's commands, options and keys.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::pages::{Page, pages};
use crate::support::{Project, REPOSITORY};

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&letter| letter.is_alphanumeric() || " -_".contains(letter));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn links(page: &Page) -> Vec<&str> {
    let after = |opening, closing| page.prose.split(opening).skip(1).filter_map(move |rest| rest.split(closing).next());
    after("](", ')').chain(after("src=\"", '"')).filter(|link| !link.contains("://")).collect()
}

fn resolves(page: &Page, link: &str) -> bool {
    let (path, place) = link.split_once('#').unwrap_or((link, ""));
    let own = Path::new(REPOSITORY).join(&page.name);
    let file = if path.is_empty() { own } else { own.parent().unwrap().join(path) };
    let has_place = || Page::new("", &fs::read_to_string(&file).unwrap()).headings.iter().any(|h| anchor(h) == place);
    file.exists() && (place.is_empty() || has_place())
}

#[test]
fn every_link_resolves_and_the_readme_lists_every_page() {
    let pages = pages();
    let all = pages.iter().flat_map(|page| links(page).into_iter().map(move |link| (page, link)));
    let broken: Vec<_> =
        all.filter(|(page, link)| !resolves(page, link)).map(|(page, link)| (&page.name, link)).collect();
    assert!(broken.is_empty(), "{broken:#?}");

    let (readme, others) = pages.split_first().unwrap();
    assert!(!resolves(readme, "docs/absent.md") && !resolves(readme, "docs/yaml.md#absent"));
    for page in others {
        assert!(links(readme).contains(&page.name.as_str()), "the README lacks {}", page.name);
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter))
}

fn options(text: &str) -> BTreeSet<&str> {
    words(text)
        .filter(|word| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic)))
        .collect()
}

/// The text between backticks.
fn code(page: &Page) -> impl Iterator<Item = &str> {
    page.prose.split('`').skip(1).step_by(2)
}

#[test]
fn the_pages_and_the_help_have_the_same_commands_and_options() {
    let project = Project::new();
    let help_of = |command: &str| project.piton_plain(&format!("help {command}")).succeeds().stdout;
    let overview = help_of("");
    let listed = overview.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.map(|line| line.split_whitespace().next().unwrap()).collect();
    let help: String = commands.iter().map(|command| help_of(command)).collect();
    let known = options(&help);

    let pages = pages();
    let reference = &pages.iter().find(|page| page.name == "docs/command-line.md").unwrap().text;
    for command in &commands {
        assert!(reference.contains(&format!("`piton {command}")), "{command} is not documented");
    }
    assert_eq!(
        known.difference(&options(reference)).collect::<Vec<_>>(),
        [&"--help"],
        "options that are not documented"
    );

    for (page, text) in pages.iter().flat_map(|page| code(page).map(move |text| (&page.name, text))) {
        let command = text.strip_prefix("piton ").map(|rest| rest.split_whitespace().next().unwrap());
        assert!(command.is_none_or(|command| commands.contains(&command)), "{page}: {text}");
        let is_pitons = command.is_some() || text.starts_with("--") && !text.ends_with('=');
        assert!(!is_pitons || options(text).is_subset(&known), "{page}: {text}");
    }
}

fn keys(schema: &Value) -> Vec<&str> {
    let own = schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys().map(String::as_str));
    let parts = schema.as_object().into_iter().flat_map(|parts| parts.values());
    own.chain(parts.chain(schema.as_array().into_iter().flatten()).flat_map(keys)).collect()
}

#[test]
fn every_key_of_the_schema_is_documented() {
    let schema = serde_json::from_str(&Project::new().piton_plain("schema").succeeds().stdout).unwrap();
    let pages = pages();
    let documented: BTreeSet<_> = pages.iter().flat_map(code).flat_map(words).collect();
    let keys = keys(&schema);
    let missing: BTreeSet<_> = keys.iter().filter(|key| !documented.contains(*key)).collect();
    assert!(keys.len() > 100 && missing.is_empty(), "{missing:?}");
}
