//! SSIS packages, as docs/compatibility.md describes them.

mod archive;
mod cache;
mod configurations;
mod connections;
mod constraints;
mod declarations;
mod document;
mod file_format;
mod flow;
mod logging;
mod loops;
mod manifest;
mod names;
mod project;
mod properties;
mod protection;
mod step;
mod task;
mod xml;

use piton_expr::{DataType, Locale, Value};
use piton_model::{CheckpointSettings, CheckpointUsage, Package};

pub use self::configurations::read_file as read_configuration;
use self::connections::Connections;
use self::document::Document;
pub use self::project::{Files, Project};
use self::properties::Properties;
use self::step::Place;
use self::xml::Element;
use crate::overrides::{Overrides, concurrency};
use crate::problems::{Loaded, all, both, problem};
use crate::{id, source};

/// What a package says of its own history and storage.
const HISTORY: &str = "CreationDate CreatorName CreatorComputerName LastModifiedProductVersion PackageFormatVersion \
    PackageType VersionBuild VersionMajor VersionMinor VersionGUID VersionComments ProtectionLevel PackagePassword \
    PackagePriorityClass SuppressConfigurationWarnings UpdateObjects EnableDump DumpOnAnyError DumpDescriptor \
    CheckSignatureOnLoad OfflineMode InteractiveMode";

pub fn load(files: &Files, overrides: &Overrides) -> Loaded<Package> {
    let file = &files.package;
    let document = Document::parse_open(file)?;
    let element = document.root();
    check_format(element)?;
    let manifest = files.manifest.as_ref().map(Document::parse_open).transpose()?;
    let manifest = manifest.as_ref().map(Document::root);
    let file_name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let connection_files = all(files.connections.iter().map(Document::parse_open))?;
    let shared = connection_files.iter().map(Document::root);
    let built = |is_own: bool, name: &str, property: &str| {
        manifest::connection_value(manifest?, is_own.then_some(&file_name), name, property)
    };
    let connections = Connections::read(element, shared, built, overrides)?;
    let parameter_file = files.parameters.as_ref().map(Document::parse_open).transpose()?;
    let shared = parameter_file.as_ref().map(Document::root);
    let variable_names = declarations::names_by_id(shared.into_iter().chain([element]));

    let name = element.text("ObjectName").unwrap_or_else(|| source::stem(file));
    let place = Place::package(element, &name, &connections, &variable_names, overrides.scope());
    let properties = Properties::new(element, "Package", place.overrides.of("", ""));
    properties.ignore(HISTORY);
    let configurations = configurations::listed(element, &properties, &place.overrides)?;
    let checkpoint = CheckpointSettings {
        file: properties.text("CheckpointFileName"),
        usage: properties.setting("CheckpointUsage", CheckpointUsage::Never)?,
        save: properties.setting("SaveCheckpoints", false)?,
        native: false,
        marker_table: None,
    };
    let max_concurrent = concurrency(properties.fixed("MaxConcurrentExecutables", -1)?);
    let parameters = both(
        declarations::package_parameters(element),
        shared.map_or(Ok(Vec::new()), declarations::project_parameters),
    );
    let ((own, shared), mut root) = both(parameters, place.step(element, name, properties, step::sequence))?;
    id::check_unique(&root)?;
    root.variables.extend(connections.cache_variables());
    let mut package = Package {
        path: files.project.as_ref().map_or_else(|| file.path.clone(), |project| project.join(&*file_name)),
        project: files.project.clone(),
        warnings: Vec::new(),
        configurations,
        inherited: Vec::new(),
        checkpoint,
        parameters: [own, shared].concat(),
        connections: connections.finish(),
        max_concurrent,
        system_values: system_values(element)?,
        root,
    };
    manifest.map_or(Ok(()), |manifest| manifest::apply(manifest, &mut package))?;
    Ok(package)
}

fn check_format(root: Element) -> Loaded<()> {
    if !root.is("Executable") {
        let message = format!("this is not an SSIS package: it starts with `{}`, not `DTS:Executable`", root.tag());
        return Err(root.problem(message).into());
    }
    let Some(version) = root.filled("PackageFormatVersion") else { return Ok(()) };
    match version.parse::<i64>()? {
        2 | 3 | 6 | 8 => Ok(()),
        other => {
            let unknown = problem(&version.span, format!("package format {other} is not known"));
            Err(unknown.help("piton reads the formats 2, 3, 6 and 8").into())
        }
    }
}

fn system_values(package: Element) -> Loaded<Vec<(String, Value)>> {
    let text = |name| Value::text(package.text(name).unwrap_or_default());
    let mut values = vec![("VersionComment", text("VersionComments"))];
    values.extend(
        ["CreatorName", "CreatorComputerName", "VersionGUID", "VersionComments", "LastModifiedProductVersion"]
            .map(|name| (name, text(name))),
    );
    for (name, default) in [("VersionMajor", 1), ("VersionMinor", 0), ("VersionBuild", 0)] {
        values.push((name, package.filled(name).map_or(Ok(default), |found| found.number::<i32>())?.into()));
    }
    // A date that cannot be read troubles only an expression that asks for it.
    let created = package.text("CreationDate").and_then(|date| Value::parse(&date, DataType::Date, Locale::EN_US).ok());
    values.extend(created.map(|date| ("CreationDate", date)));
    Ok(values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}
