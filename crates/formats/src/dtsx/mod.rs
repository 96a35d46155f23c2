//! SSIS packages, as docs/dtsx.md describes them.

mod connections;
mod constraints;
mod declarations;
mod document;
mod file_format;
mod flow;
mod logging;
mod loops;
mod names;
mod project;
mod properties;
mod step;
mod task;
mod xml;

use std::sync::Arc;

use piton_expr::{DataType, Locale, Value};
use piton_model::{CheckpointSettings, CheckpointUsage, Package, SourceFile};

use self::connections::Connections;
use self::document::Document;
use self::project::Project;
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

pub fn load(file: Arc<SourceFile>, overrides: &Overrides) -> Loaded<Package> {
    let document = Document::parse(&file)?;
    let element = document.root();
    check_format(element)?;
    let project = Project::beside(&file.path)?;
    let connection_files = all(project.connections.iter().map(Document::parse))?;
    let shared = connection_files.iter().map(Document::root);
    let connections = Connections::read(element, shared, overrides)?;
    let parameter_file = project.parameters.as_ref().map(Document::parse).transpose()?;
    let shared = parameter_file.as_ref().map(Document::root);
    let variable_names = declarations::names_by_id(shared.into_iter().chain([element]));

    let name = element.text("ObjectName").unwrap_or_else(|| source::stem(&file));
    let place = Place::package(element, &name, &connections, &variable_names, overrides.scope());
    let properties = Properties::new(element, "Package", place.overrides.of("", ""));
    properties.ignore(HISTORY);
    if properties.fixed("EnableConfig EnableConfigurations", false)? {
        element.list("Configuration").for_each(|found| properties.refuse(&found.span(), "Package Configuration"));
    }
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
    let ((own, shared), root) = both(parameters, place.step(element, name, properties, step::sequence))?;
    id::check_unique(&root)?;
    Ok(Package {
        path: file.path.clone(),
        checkpoint,
        parameters: [own, shared].concat(),
        connections: connections.finish(),
        max_concurrent,
        system_values: system_values(element)?,
        root,
    })
}

fn check_format(root: Element) -> Loaded<()> {
    if !root.is("Executable") {
        let message = format!("this is not an SSIS package: it starts with `{}`, not `DTS:Executable`", root.tag());
        return Err(root.problem(message).into());
    }
    let Some(version) = root.filled("PackageFormatVersion") else { return Ok(()) };
    let release = match version.parse::<i64>()? {
        6 | 8 => return Ok(()),
        2 => "package format 2 (SQL Server 2005) is not supported yet".to_owned(),
        3 => "package format 3 (SQL Server 2008) is not supported yet".to_owned(),
        other => format!("package format {other} is not known"),
    };
    Err(problem(&version.span, release).help("save the package for SQL Server 2012 or later (format 6 or 8)").into())
}

fn system_values(package: Element) -> Loaded<Vec<(String, Value)>> {
    let text = |name| Value::text(package.text(name).unwrap_or_default());
    let mut values = vec![("VersionComment", text("VersionComments"))];
    values.extend(
        ["CreatorName", "CreatorComputerName", "VersionGUID", "VersionComments"].map(|name| (name, text(name))),
    );
    for (name, default) in [("VersionMajor", 1), ("VersionMinor", 0), ("VersionBuild", 0)] {
        values.push((name, package.filled(name).map_or(Ok(default), |found| found.number::<i32>())?.into()));
    }
    // A date that cannot be read troubles only an expression that asks for it.
    let created = package.text("CreationDate").and_then(|date| Value::parse(&date, DataType::Date, Locale::EN_US).ok());
    values.extend(created.map(|date| ("CreationDate", date)));
    Ok(values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}
