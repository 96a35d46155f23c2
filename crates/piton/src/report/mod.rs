//! `report`: a package and its latest run as one HTML page.

mod children;
mod graphs;
mod layout;
mod page;
mod story;
mod svg;
mod timeline;

use std::io::Write;

use piton_engine::Problem;
use piton_system::Cancel;
use serde_json::json;

use crate::cli::ReportOptions;
use crate::loader::surroundings;
use crate::output::{print_json, tell};
use crate::problems::{Exit, bad_command_line};
use crate::progress::Silence;
use crate::status::with_request;

pub fn report(options: &ReportOptions, json: bool) -> Exit {
    match &options.output {
        Some(file) if piton_formats::is_package(file) || piton_formats::is_project(file) => {
            return bad_command_line(format!("-o would write over {}; name an .html file", file.display()), json);
        }
        None if json => return bad_command_line("with --json, the page needs a file: add -o FILE".to_owned(), json),
        _ => {}
    }
    with_request(&options.package, &options.common, json, |request, _| {
        let cancel = Cancel::default();
        let surroundings = surroundings(&Silence, &cancel);
        let story = story::Story::of(request, &surroundings)?;
        let (package, children) = children::Children::of(request, &surroundings, &story)?;
        let page = page::page(package, &children, &story);
        let Some(file) = &options.output else {
            let written = std::io::stdout().write_all(page.as_bytes());
            written.map_err(|error| Problem::failed(format!("cannot write the page: {error}")))?;
            return Ok(Exit::Success);
        };
        std::fs::write(file, page)
            .map_err(|error| Problem::failed(format!("cannot write {}: {error}", file.display())))?;
        tell(format!("Wrote {}.", file.display()));
        if json {
            print_json(&json!({"event": "report", "file": file.to_string_lossy()}));
        }
        Ok(Exit::Success)
    })
}
