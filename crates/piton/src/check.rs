//! `check`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use piton_engine::{Audit, Guarantee, Problem, ProblemKind};
use piton_model::{Diagnostic, LoadOptions};
use serde_json::json;

use crate::cli::CheckOptions;
use crate::loader::{Files, here};
use crate::output::{counted, print, print_json, tell};
use crate::problems::{Exit, bad_command_line, described, show};

pub fn check(options: &CheckOptions, json: bool) -> Exit {
    let arguments = match options.common.arguments() {
        Ok(arguments) => arguments,
        Err(cause) => return bad_command_line(cause, json),
    };
    let (mut packages, mut exit) = (Vec::new(), Exit::Success);
    for path in &options.paths {
        let known = packages.len();
        let cause = match find_packages(path, &options.common.load(), &mut packages) {
            Err(error) => format!("cannot look through {}: {error}", path.display()),
            Ok(()) if packages.len() == known => format!("there is no package in {}", path.display()),
            Ok(()) => continue,
        };
        show(&Diagnostic::new(cause), "error");
        exit = Exit::NotFound;
    }
    let (mut runnable, mut obstacles) = (0_u64, BTreeMap::<String, u64>::new());
    for (path, load) in &packages {
        let audit = piton_engine::audit(path, load, &arguments, &Files, &here());
        let (features, problems) = match &audit {
            Ok(audit) => {
                let invalid = |blocker: &Diagnostic| Problem::new(ProblemKind::Invalid, blocker.clone());
                (audit.unsupported.as_slice(), audit.blockers.iter().map(invalid).collect())
            }
            Err(problems) => ([].as_slice(), problems.clone()),
        };
        let other = match &audit {
            Err(_) => Some("(does not load)"),
            Ok(_) if !features.is_empty() => None,
            Ok(_) if !problems.is_empty() => Some("(an error in the package)"),
            Ok(audit) if audit.unusable_connections.is_empty() => None,
            Ok(_) => Some("(only a connection that --connection must replace)"),
        };
        features
            .iter()
            .map(String::as_str)
            .chain(other)
            .for_each(|obstacle| *obstacles.entry(obstacle.to_owned()).or_default() += 1);
        runnable += u64::from(problems.is_empty() && other.is_none());
        exit = exit.max(Exit::of(&problems));
        match json {
            true => print_json(&as_json(path, load, audit.as_ref().ok(), &problems)),
            false => show_audit(path, load, audit.as_ref().ok(), &problems, packages.len() == 1),
        }
    }
    if packages.len() > 1 && !json {
        print(format!("\n{runnable} of {} can run as they are.", counted(packages.len() as u64, "package")));
        let mut obstacles: Vec<_> = obstacles.into_iter().collect();
        obstacles.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        obstacles.iter().for_each(|(obstacle, count)| print(format!("{count:>6}  {obstacle}")));
    }
    exit
}

/// A folder's .ispac files count only if it has no packages, of which they would be copies.
fn find_packages(path: &Path, load: &LoadOptions, packages: &mut Vec<(PathBuf, LoadOptions)>) -> io::Result<()> {
    let mut files = Vec::new();
    find_files(path, &mut files)?;
    let is_built = |file: &PathBuf| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ispac"));
    let has_packages = files.iter().any(|file| piton_formats::is_package(file));
    for file in files {
        if file == path || piton_formats::is_package(&file) || is_built(&file) && !has_packages {
            // A project that cannot be listed fails again as a package, with the cause.
            let is_whole_project = piton_formats::is_project(&file) && load.package.is_none();
            match is_whole_project.then(|| piton_formats::packages_in(&file, load).ok()).flatten() {
                Some(names) => packages.extend(
                    names.into_iter().map(|name| (file.clone(), LoadOptions { package: Some(name), ..load.clone() })),
                ),
                None => packages.push((file, load.clone())),
            }
        } else if is_built(&file) {
            tell(format!("note: {} is left out; name it to check it", file.display()));
        }
    }
    Ok(())
}

fn find_files(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        // A link to a folder is not followed, since it may lead in a circle.
        if entry.file_type()?.is_dir() || !entry.path().is_dir() {
            find_files(&entry.path(), files)?;
        }
    }
    Ok(())
}

fn show_audit(path: &Path, load: &LoadOptions, audit: Option<&Audit>, problems: &[Problem], in_detail: bool) {
    let verdict = match audit {
        None => "does not load".to_owned(),
        Some(audit) if problems.is_empty() => match audit.unusable_connections.as_slice() {
            [] => "runnable".to_owned(),
            names => format!("runnable with --connection for `{}`", names.join("`, `")),
        },
        Some(audit) if audit.unsupported.is_empty() => "not runnable".to_owned(),
        Some(audit) => format!("not runnable; unsupported: {}", audit.unsupported.join(", ")),
    };
    let member = load.package.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
    print(format!("{}{member}: {verdict}", path.display()));
    let has_said_why = !in_detail && audit.is_some_and(|audit| !audit.unsupported.is_empty());
    problems.iter().filter(|_| !has_said_why).for_each(|problem| show(&problem.diagnostic, "error"));
    let Some(audit) = audit.filter(|_| in_detail) else { return };
    audit.warnings.iter().for_each(|warning| print(format!("  warning: {warning}")));
    audit.notes.iter().for_each(|note| print(format!("  note: {note}")));
    let width = audit.steps.iter().map(|step| step.path.chars().count()).max().unwrap_or(0);
    for step in &audit.steps {
        print(format!("  {:width$}  {:<16}  {}", step.path, guarantee_name(step.guarantee), step.why));
    }
}

fn as_json(path: &Path, load: &LoadOptions, audit: Option<&Audit>, problems: &[Problem]) -> serde_json::Value {
    let steps = audit.iter().flat_map(|audit| &audit.steps);
    json!({
        "path": path.to_string_lossy(),
        "package": load.package,
        "loaded": audit.is_some(),
        "runnable": problems.is_empty(),
        "unsupported": audit.map_or(&[][..], |audit| &audit.unsupported),
        "problems": problems.iter().map(|problem| described(&problem.diagnostic, json!({}))).collect::<Vec<_>>(),
        "warnings": audit.map_or(&[][..], |audit| &audit.warnings),
        "notes": audit.map_or(&[][..], |audit| &audit.notes),
        "steps": steps.map(|step| json!({"path": step.path, "guarantee": guarantee_name(step.guarantee), "why": step.why})).collect::<Vec<_>>(),
    })
}

fn guarantee_name(guarantee: Guarantee) -> &'static str {
    match guarantee {
        Guarantee::ExactlyOnce => "exactly once",
        Guarantee::ResumesMidFlow => "resumes mid-flow",
        Guarantee::RedoneWhole => "redone whole",
        Guarantee::Asks => "asks",
    }
}
