//! The Cache connection. One in memory is an Object variable, which a checkpoint keeps; one with a file is a raw file.

use piton_expr::Locale;
use piton_model::{CACHE_NAMESPACE, CsvLayout, FileFormat, Location, RawTarget, Structure, StructuredLayout, Variable};

use super::properties::Properties;
use super::xml::Element;
use crate::id;
use crate::problems::Loaded;

#[derive(Clone)]
pub enum Cache {
    Memory(Box<Variable>),
    File(Location),
}

impl Cache {
    /// A project's connection `is_shared` with the packages that this one calls.
    pub fn read(element: Element, name: &str, is_shared: bool, properties: &Properties) -> Loaded<Cache> {
        if properties.fixed("UseFile", false)? {
            return Ok(Cache::File(Location::Connection(name.to_owned())));
        }
        let id = element.text("DTSID").and_then(|given| id::guid(&given)).unwrap_or_default();
        Ok(Cache::Memory(Box::new(Variable {
            namespace: if is_shared {
                format!("{CACHE_NAMESPACE} of the project{id}")
            } else {
                CACHE_NAMESPACE.to_owned()
            },
            name: name.trim_start_matches("Project::").to_owned(),
            id,
            value: None,
            expression: None,
            read_only: false,
            sensitive: false,
            span: properties.span.clone(),
        })))
    }

    pub fn file_format(locale: Locale) -> FileFormat {
        let structure = Structure::Raw(RawTarget::Any);
        FileFormat::of_structure(StructuredLayout { structure, values: CsvLayout::default(), in_locale: false }, locale)
    }
}
