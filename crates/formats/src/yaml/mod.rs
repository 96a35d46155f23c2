//! YAML packages, as docs/yaml.md describes them.

mod access;
mod bulk_insert;
pub mod choices;
mod connections;
mod declarations;
mod endpoints;
mod file_format;
mod flow;
mod ftp;
mod keys;
mod loops;
mod order;
mod paths;
mod retry;
mod schema;
mod setting;
mod step;
mod structured;
mod task;
mod tree;

use std::sync::Arc;

use piton_expr::Locale;
use piton_model::{CheckpointSettings, CheckpointUsage, Diagnostic, Package, Setting, SourceFile, StepKind};

use self::access::Fields;
use self::connections::Connections;
pub use self::connections::{KINDS as CONNECTION_KINDS, PARTS as CONNECTION_PARTS, kind_of, literal_in_connection};
pub use self::declarations::CONFIGURATION_SOURCES;
pub use self::flow::{BRANCHES, DISPOSITIONS, OPERATIONS, ROLES, uses_earlier};
pub use self::ftp::OPERATIONS as FTP_OPERATIONS;
pub use self::paths::looks_mistyped;
pub use self::schema::schema;
pub use self::step::HANDLER_KEYS;
use self::step::{CONTAINER_KEYS, Place};
use self::tree::Node;
use crate::problems::{Loaded, Problems, both};
use crate::{id, source};

const PACKAGE_KEYS: &[&str] = &[
    "name",
    "id",
    "parameters",
    "connections",
    "checkpoint",
    "save",
    "max_concurrent",
    "steps",
    "configurations",
    "system",
];

/// Gives an environment variable's value.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn load(file: Arc<SourceFile>, environment: Environment) -> Loaded<Package> {
    package(file, environment).map_err(|problems| Problems(problems.0.into_iter().map(blame_odd_space).collect()))
}

/// A no-break space, as pasted from a web page, looks like a space but is text to YAML.
fn blame_odd_space(problem: Diagnostic) -> Diagnostic {
    let Some(span) = &problem.span else { return problem };
    // The parser may notice only on the next line that has text.
    let lines: Vec<_> = span.file.text.lines().zip(1..).take(span.line()).collect();
    let mut near = lines.into_iter().rev().filter(|(text, _)| !text.trim().is_empty()).take(2);
    let odd = near.find_map(|(text, line)| {
        let spaced = |word: &str| word.chars().next().filter(|first| first.is_whitespace() && !first.is_ascii());
        let after_marks = text.split([':', '-', ',']).skip(1);
        std::iter::once(text.trim_start_matches(' ')).chain(after_marks).find_map(spaced).zip(Some(line))
    });
    match odd {
        Some((space, line)) => {
            let code = u32::from(space);
            problem.help(format!("line {line} has a special space, U+{code:04X}, where YAML needs a plain one"))
        }
        None => problem,
    }
}

fn package(file: Arc<SourceFile>, environment: Environment) -> Loaded<Package> {
    let document = tree::parse(&file)?;
    let fields = document.fields(&[PACKAGE_KEYS, CONTAINER_KEYS, HANDLER_KEYS])?;
    let connections = Connections::read(fields.get("connections"))?;
    let name = fields.read_or("name", source::stem(&file), Node::name)?;
    let outside = Place { connections: &connections, environment, id: String::new(), locale: Locale::EN_US };
    let place = outside.enter(fields, &name)?;

    let parameters = fields.read_or("parameters", [], |node| declarations::parameters(node, fields.get("variables")));
    let body = fields.require("steps").and_then(|steps| place.body(steps));
    let root = place.step(fields, name, body.map(|body| StepKind::Container { repeat: None, body }));
    let ((parameters, checkpoint), root) = both(both(parameters, checkpoint(fields)), root)?;
    id::check_unique(&root)?;
    Ok(Package {
        path: file.path.clone(),
        project: None,
        warnings: Vec::new(),
        configurations: fields.read_or("configurations", [], declarations::configurations)?,
        inherited: Vec::new(),
        checkpoint,
        parameters,
        connections: connections.finish()?,
        max_concurrent: fields.read("max_concurrent", |node| Ok(node.number(1)? as usize))?,
        system_values: fields.read_or("system", [], declarations::system_values)?,
        root,
    })
}

fn checkpoint(package: Fields) -> Loaded<CheckpointSettings> {
    let mut settings = CheckpointSettings {
        file: Setting::default(),
        usage: CheckpointUsage::IfExists.into(),
        save: package.read_or("save", true, Node::flag_setting)?,
        native: true,
        marker_table: None,
    };
    let Some(node) = package.get("checkpoint") else { return Ok(settings) };
    let fields = node.fields(&[keys::CHECKPOINT])?;
    if let (Some(_), Some(second)) = (package.get("save"), fields.get("save")) {
        return Err(second.problem("`save` is given twice").into());
    }
    settings.file = fields.read_or("file", settings.file, Node::text_setting)?;
    settings.usage =
        fields.read_or("usage", settings.usage, |node| node.setting(|node| node.choice(choices::USAGES)))?;
    settings.save = fields.read_or("save", settings.save, Node::flag_setting)?;
    settings.native = fields.read_or("restart_points", true, |node| node.choice(choices::RESTART_POINTS))?;
    settings.marker_table = fields.read("table", Node::name)?;
    Ok(settings)
}
