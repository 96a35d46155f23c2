//! A package's list of configurations, and the XML file that one may name.

use std::path::Path;

use piton_model::{Configuration, ConfigurationSource, Diagnostic};

use super::document::Document;
use super::properties::Properties;
use super::xml::Element;
use crate::overrides::Scope;
use crate::problems::{Loaded, Problems, all};
use crate::source;

/// None of them unless they are switched on.
pub fn listed<'a>(package: Element<'a>, own: &Properties<'a>, overrides: &Scope<'a>) -> Loaded<Vec<Configuration>> {
    use ConfigurationSource::*;
    if !own.fixed("EnableConfig EnableConfigurations", false)? {
        return Ok(Vec::new());
    }
    let listed = all(package.list("Configuration").enumerate().map(|(index, element)| {
        let name = element.text("ObjectName").unwrap_or_else(|| (index + 1).to_string());
        let own = own.part(element, "Configuration", overrides.of("configurations", &name));
        let (source, indirect) = match own.fixed("ConfigurationType", 0)? {
            0 => (ParentVariable, false),
            1 => (XmlFile, false),
            2 => (Environment, false),
            4 => (ParentVariable, true),
            5 => (XmlFile, true),
            7 => (SqlTable, false),
            9 => (SqlTable, true),
            3 | 6 => {
                own.refuse(&own.span, "Registry Configuration");
                return Ok(None);
            }
            other => {
                own.refuse_with(&format!("ConfigurationType={other}"));
                return Ok(None);
            }
        };
        let text = |names| own.filled(names).map(|found| found.value.trim().to_owned()).unwrap_or_default();
        let (location, target) = (text("ConfigurationString"), text("ConfigurationVariable PackagePath"));
        own.refuse_unread();
        Ok(Some(Configuration { name, source, location, indirect, target, span: own.span.clone() }))
    }))?;
    Ok(listed.into_iter().flatten().collect())
}

/// The property paths of a .dtsConfig file, with their values.
pub fn read_file(path: &Path) -> Result<Vec<(String, String)>, Diagnostic> {
    let file = source::read(path)?;
    // Neither the line nor the parser's words about it are shown, as either may hold a password.
    let invalid = |problems: Problems, cause: &str| {
        let line = problems.0.first().and_then(|problem| problem.span.as_ref()).map_or(1, |span| span.line());
        Diagnostic::new(format!("{}, line {line}: {cause}", path.display()))
    };
    let document = Document::parse(&file).map_err(|problems| {
        invalid(problems, "this is not valid XML").help("in a value, write `&` as `&amp;` and `<` as `&lt;`")
    })?;
    let root = document.root();
    if !root.is("DTSConfiguration") {
        return Err(invalid(root.problem("").into(), "a configuration file starts with `DTSConfiguration`"));
    }
    let entries = all(root.children().filter(|entry| !entry.is("DTSConfigurationHeading")).map(|entry| {
        let value = entry.child("ConfiguredValue").filter(|value| value.children().next().is_none());
        let value = value.filter(|_| entry.is("Configuration")).ok_or_else(|| entry.problem(""))?;
        Ok((entry.require("Path")?.value.into_owned(), value.content().value.into_owned()))
    }));
    entries.map_err(|problems| invalid(problems, "expected a Configuration with a Path and a ConfiguredValue"))
}
