//! Cache Transform, and a lookup's Cache connection.

use piton_model::{
    ComponentKind, ConnectionKind, Dispositions, FileDestination, FileSource, Reference, Setting, Variable,
};

use super::part::Part;
use crate::dtsx::cache::Cache;
use crate::problems::Loaded;

pub fn transform(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.own.only("TreatDuplicateKeysAsError", &["False"]);
    let mut columns = Vec::new();
    for element in part.input_columns() {
        part.check_properties(element, &["CacheColumnName"]);
        if let Some(name) = element.text("CacheColumnName") {
            columns.push((part.incoming(element)?, name));
        }
    }
    part.own.needs(columns.first(), "mapped columns");
    Ok(cache(part).map(|cache| match cache {
        Cache::Memory(variable) => {
            let (columns, names) = columns.into_iter().unzip();
            ComponentKind::RecordsetDestination { variable: full_name(&variable), columns, names }
        }
        Cache::File(file) => ComponentKind::FileDestination(FileDestination {
            file,
            format: Cache::file_format(part.place.locale),
            columns: Some(columns),
            overwrite: true.into(),
            header: Setting::default(),
            escape_qualifier: false,
        }),
    }))
}

pub fn reference(part: &Part) -> Option<Reference> {
    // The designer keeps what was set for a database.
    part.own.ignore("SqlCommand");
    part.own.only("CacheType", &["0"]);
    Some(match cache(part)? {
        Cache::Memory(variable) => Reference::Variable(full_name(&variable)),
        Cache::File(file) => Reference::File(Box::new(FileSource {
            file,
            format: Cache::file_format(part.place.locale),
            columns: None,
            faults: Dispositions::default(),
            retain_nulls: true,
            file_name_column: None,
        })),
    })
}

fn cache(part: &Part) -> Option<Cache> {
    part.own.needs(part.connection(ConnectionKind::File)?.cache, "Cache connection")
}

fn full_name(variable: &Variable) -> String {
    format!("{}::{}", variable.namespace, variable.name)
}
