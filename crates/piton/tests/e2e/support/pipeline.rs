//! The Data Flow task in `.dtsx` text.

use std::fmt::Display;

use super::dtsx::{Xml, connection, guid, task, xml};

/// Each path leads from `COMPONENT.OUTPUT` to `COMPONENT.INPUT`, whose names may be left out.
pub fn data_flow(name: &str, components: impl IntoIterator<Item = Xml>, paths: &[(&str, &str)]) -> Xml {
    let path = |(from, to): &(&str, &str)| {
        let (component, output) = from.split_once('.').unwrap_or((from, "Output"));
        let (to, input) = to.split_once('.').unwrap_or((to, "Input"));
        xml("path")
            .set("startId", format!("{component}.Outputs[{output}]"))
            .set("endId", format!("{to}.Inputs[{input}]"))
    };
    task("Microsoft.Pipeline", name, xml("pipeline").with(components).with(paths.iter().map(path)))
}

pub fn component(class: &str, name: &str) -> Xml {
    xml("component").set("refId", name).set("name", name).set("componentClassID", format!("Microsoft.{class}"))
}

/// A comma-separated file with a header, whose columns are text.
pub fn flat_file(name: &str, path: &str, columns: &[&str]) -> Xml {
    let column = |(index, name): (usize, &&str)| {
        let delimiter = if index + 1 == columns.len() { "_x000A_" } else { "_x002C_" };
        let column = xml("DTS:FlatFileColumn").set("ColumnType", "Delimited").set("ColumnDelimiter", delimiter);
        column.set("DataType", 130).set("MaximumWidth", 50).set("ObjectName", name)
    };
    connection(name, "FLATFILE", path).data(|data| {
        let data = data.set("Format", "Delimited").set("CodePage", 65001).set("ColumnNamesInFirstDataRow", "True");
        data.set("HeaderRowDelimiter", "_x000A_").with(columns.iter().enumerate().map(column))
    })
}

/// Columns are pairs of a name and a type such as `i4` or `wstr`.
pub fn file_source(name: &str, file: &str, columns: &[(&str, &str)]) -> Xml {
    component("FlatFileSource", name)
        .using(file)
        .output("Output", columns.iter().map(|(name, kind)| column(name, kind)))
}

pub fn table_destination(name: &str, table: &str, columns: &[&str]) -> Xml {
    let destination = component("OLEDBDestination", name).using("db").property("AccessMode", 3);
    destination.property("OpenRowset", format!("[{table}]")).input(columns.iter().map(|name| incoming(name)))
}

pub fn column(name: &str, kind: &str) -> Xml {
    let column = xml("outputColumn").set("name", name).set("dataType", kind);
    if kind == "wstr" { column.set("length", 50) } else { column }
}

pub fn incoming(name: &str) -> Xml {
    xml("inputColumn").set("cachedName", name)
}

impl Xml {
    pub fn property(self, name: &str, value: impl Display) -> Self {
        self.listed(xml("property").set("name", name).text(value))
    }

    pub fn using(self, connection: &str) -> Self {
        self.listed(xml("connection").set("connectionManagerID", guid(connection)))
    }

    pub fn input(self, columns: impl IntoIterator<Item = Xml>) -> Self {
        self.listed(xml("input").set("name", "Input").with(columns))
    }

    pub fn output(self, name: &str, columns: impl IntoIterator<Item = Xml>) -> Self {
        self.listed(xml("output").set("name", name).with(columns))
    }
}
