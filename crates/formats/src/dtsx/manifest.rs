//! What a project says of its packages: an .ispac's manifest, and the one inside a .dtproj.

use piton_model::{Package, Parameter, package_key};

use super::declarations;
use super::protection::{Lock, require_open};
use super::xml::{Element, Property};
use crate::problems::Loaded;

/// The packages and connection managers that a .dtproj lists, in either deployment model.
pub fn listed_files(root: Element) -> Loaded<Vec<String>> {
    if !root.is("Project") {
        return Err(root.problem(format!("this is not an SSIS project: it starts with `{}`", root.tag())).into());
    }
    let mut names = Vec::new();
    for element in root.descendants() {
        match element.tag() {
            "Project" => require_open(element, "project")?,
            "Package" | "ConnectionManager" => names.extend(element.text("Name")),
            "DtsPackage" => names.extend(element.child("Name").map(|name| name.content().value.into_owned())),
            _ => {}
        }
    }
    match names.iter().find(|name| name.contains(['/', '\\'])) {
        Some(name) => Err(root.problem(format!("the project lists `{name}`, which is not in its folder")).into()),
        None => Ok(names),
    }
}

pub fn apply(root: Element, package: &mut Package) -> Loaded<()> {
    require_open(root, "project")?;
    match root.child("DeploymentInfo") {
        Some(deployment) => take_built_values(deployment, package),
        None => {
            warn_of_build_values(root, package);
            Ok(())
        }
    }
}

/// What an .ispac's manifest gives for a property of a connection that `owner` has: a package's file, or the project.
pub fn connection_value<'a>(
    root: Element<'a>,
    owner: Option<&str>,
    name: &str,
    property: &str,
) -> Option<Property<'a>> {
    let deployment = root.child("DeploymentInfo")?;
    let about =
        owner.map_or_else(|| deployment.child("ProjectConnectionParameters"), |file| about(deployment, file))?;
    let wanted = format!("CM.{name}.{property}");
    let parameter = about.list("Parameter").find(|parameter| parameter.text("Name").as_ref() == Some(&wanted))?;
    parameter.filled("Value").filter(|_| Lock::within(parameter).is_none())
}

fn about<'a>(deployment: Element<'a>, file: &str) -> Option<Element<'a>> {
    let is_own = |about: &Element| about.text("Name").is_some_and(|name| package_key(&name) == package_key(file));
    deployment.child("PackageInfo")?.children().find(is_own)
}

/// A build writes the values of its configuration to the manifest, and leaves the packages as they were.
fn take_built_values(deployment: Element, package: &mut Package) -> Loaded<()> {
    let own = about(deployment, &package.path.file_name().unwrap_or_default().to_string_lossy());
    for element in own.into_iter().flat_map(|own| own.list("Parameter")) {
        let is_named = |known: &&mut Parameter| {
            known.namespace == "$Package" && element.text("Name").as_ref() == Some(&known.name)
        };
        let Some(parameter) = package.parameters.iter_mut().find(is_named) else { continue };
        let Some(value) = declarations::project_parameter(element, Some(parameter.data_type))?.value else { continue };
        (parameter.value, parameter.locked) = (Some(value), None);
    }
    Ok(())
}

/// The designer applies the chosen build configuration, but which one that is is not in the project.
fn warn_of_build_values(root: Element, package: &mut Package) {
    let text = |element: Element, tag| element.child(tag).map(|child| child.content().value.into_owned());
    let settings: Vec<_> = root.descendants().filter(|element| element.is("ConfigurationSetting")).collect();
    for parameter in &package.parameters {
        let owner = if parameter.namespace == "$Project" { "Project" } else { &package.root.name };
        let name = format!("{owner}::{}", parameter.name);
        if settings.iter().any(|&setting| text(setting, "Name").as_ref() == Some(&name)) {
            package.warnings.push(format!(
                "the project's build configurations have values for `{}`, which are not used; give one with --set",
                parameter.name
            ));
        }
    }
}
