//! Prints where a flow's rows come from, and where they go.

use piton_expr::DataType;
use piton_model::{
    ColumnEnd, ColumnRef, Commit, ConnectionKind, ExcelPart, FastLoad, FileColumn, FileDestination, FileFormat,
    FileLayout, FileSource, Location, Query, Setting, SourceColumn, Structure, StructuredLayout, TableDestination,
    TableSource,
};

use super::document::{Doc, Map, word};
use super::names::name_of;
use super::steps::Printer;
use super::tasks::parameters;
use crate::yaml::choices;

impl Printer<'_> {
    pub fn table_source(self, table: &TableSource) -> Map {
        let query = match &table.query {
            Query::Table(name) => Map::of("table", name),
            Query::Sql(sql) => Map::of("sql", sql),
        };
        self.connection(&table.connection, ConnectionKind::Database)
            .and(query)
            .filled("params", parameters(&table.parameters))
            .unless("timeout", &table.timeout, 0)
            .maybe("columns", table.columns.as_deref().map(source_columns))
            .filled("types", types(&table.types))
    }

    pub fn file_source(self, file: &FileSource) -> Map {
        self.file(&file.file, &file.format)
            .unless("keep_nulls", file.retain_nulls, true)
            .maybe("columns", file.columns.as_deref().map(source_columns))
            .maybe("file_column", file.file_name_column.as_ref().map(|column| &column.name))
    }

    pub fn file_destination(self, file: &FileDestination) -> Map {
        let mode = match &file.overwrite {
            Setting::Fixed(overwrite) => Map::default().unless("append", !overwrite, false),
            computed => Map::of("overwrite", computed),
        };
        self.file(&file.file, &file.format)
            .and(mode)
            .unless("preamble", &file.header, "")
            .unless("escape_quote", file.escape_qualifier, true)
            .maybe("columns", file.columns.as_deref().map(written_columns))
    }

    pub fn table_destination(self, table: &TableDestination) -> Map {
        self.connection(&table.connection, ConnectionKind::Database)
            .put(if table.is_query { "sql" } else { "table" }, &table.table)
            .and(load_options(table.commit, table.keep_nulls, table.keep_identity, table.fast_load))
            .unless("timeout", table.timeout, 0)
            .maybe("columns", table.columns.as_deref().map(written_columns))
    }

    fn file(self, location: &Location, format: &FileFormat) -> Map {
        let path = self.location(location);
        let keys = match &format.layout {
            FileLayout::Structured(layout) => structured(path, layout),
            _ => Map::of("csv", path).and(encoding(format.code_page)).unless(
                "quote",
                format.qualifier.as_deref().unwrap_or("none"),
                "\"",
            ),
        };
        let keys = keys
            .unless("header", format.has_names, true)
            .unless("skip", format.rows_to_skip, 0)
            .unless("skip_data", format.data_rows_to_skip, 0)
            .unless("locale", format.locale.0, self.locale.0);
        let FileLayout::Declared(layout) = &format.layout else { return keys };
        keys.unless("skip_delimiter", &layout.header_row_delimiter, "\n")
            .unless("rows_span_lines", layout.rows_span_lines, false)
            .put("layout", Doc::list(layout.columns.iter().map(file_column)))
    }
}

fn structured(path: Doc, layout: &StructuredLayout) -> Map {
    let keys = match &layout.structure {
        Structure::Excel { part, .. } => Map::of("excel", path).and(match part {
            ExcelPart::Sheet { name, range } => {
                Map::default().maybe("sheet", name.as_ref()).maybe("range", range.as_ref())
            }
            ExcelPart::Rowset(name) => Map::of("rowset", name),
            ExcelPart::Query(sql) => Map::of("query", sql),
        }),
        Structure::Xml(xml) => Map::of(if xml.is_inline { "xml_text" } else { "xml" }, path)
            .put("rows", &xml.rows)
            .filled("keys", Doc::pairs(xml.keys.iter().map(|(key, element)| (key.as_str(), element.as_str()))))
            .filled("optional", Doc::list(&xml.optional)),
        Structure::Parquet => Map::of("parquet", path),
        Structure::Raw(target) => Map::of("raw", path).unless("existing", word(choices::RAW_TARGETS, target), "any"),
    };
    keys.unless("locale_text", layout.in_locale, false)
        .filled("headings", Doc::list(&layout.values.names))
        .filled("types", types(&layout.values.types))
}

fn file_column(column: &FileColumn) -> Map {
    let start = Map::of("name", &column.name).unless("type", column.data_type, DataType::STRING);
    let keys = match &column.end {
        ColumnEnd::Delimiter(delimiter) => start.put("delimiter", delimiter).unless("quoted", column.qualified, true),
        ColumnEnd::Width(width) => start.put("width", *width).unless("quoted", column.qualified, false),
    };
    keys.unless("parse", word(choices::PARSINGS, &column.parsing), "standard")
}

fn types(types: &[(String, DataType)]) -> Doc {
    Doc::map(types.iter().map(|(name, data_type)| (name, *data_type)))
}

pub fn source_columns(columns: &[SourceColumn]) -> Doc {
    Doc::pairs(columns.iter().map(|source| (source.column.name.as_str(), source.external.as_str())))
}

fn written_columns(columns: &[(ColumnRef, String)]) -> Doc {
    Doc::pairs(columns.iter().map(|(here, there)| (there.as_str(), name_of(here))))
}

pub fn encoding(code_page: u16) -> Map {
    let name = match code_page {
        1200 => Doc::from("utf-16"),
        1250..=1258 => format!("windows-{code_page}").into(),
        other => u32::from(other).into(),
    };
    Map::default().unless("encoding", name, 65001)
}

pub fn commit(commit: Commit) -> Map {
    match commit {
        Commit::All => Map::of("commit", "all"),
        Commit::Rows(rows) => Map::of("commit", rows),
        Commit::Timed => Map::default(),
    }
}

pub fn load_options(when: Commit, keep_nulls: bool, keep_identity: bool, fast_load: Option<FastLoad>) -> Map {
    let fast_load = fast_load.map(|fast| {
        Map::default()
            .unless("table_lock", fast.table_lock, false)
            .unless("check_constraints", fast.check_constraints, true)
            .unless("fire_triggers", fast.fire_triggers, true)
    });
    let keys = commit(when).unless("keep_nulls", keep_nulls, true).unless("keep_identity", keep_identity, true);
    keys.maybe("fast_load", fast_load)
}
