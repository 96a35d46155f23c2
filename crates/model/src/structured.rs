//! Files that tell their own layout: Excel, XML, Parquet and raw files.

use piton_expr::Locale;
use serde::Serialize;

use crate::{CsvLayout, Disposition, FileFormat, FileLayout, Setting};

#[derive(Clone, Debug, Serialize)]
pub struct StructuredLayout {
    pub structure: Structure,
    /// The columns' types and how text is read, as in a CSV file. `names` are the columns of a sheet that has no row of
    /// them, or that is yet to be made.
    pub values: CsvLayout,
    /// Text is read as an SSIS cast reads it, in the format's locale.
    pub in_locale: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Structure {
    Excel {
        part: ExcelPart,
        /// What a destination does with a row that a sheet cannot hold.
        rejected: Disposition,
    },
    Xml(XmlLayout),
    Parquet,
    Raw(RawTarget),
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExcelPart {
    /// With no name, the only sheet that has cells. A range is like `A2:D99`, or a defined name.
    Sheet { name: Option<Setting<String>>, range: Option<Setting<String>> },
    /// As Jet names a table: `Sheet1$`, `Sheet1$A2:D99` or a defined name. Columns get Jet's names too.
    Rowset(Setting<String>),
    /// A `SELECT` from one such table.
    Query(Setting<String>),
}

#[derive(Clone, Debug, Serialize)]
pub struct XmlLayout {
    /// The name of the elements that are rows.
    pub rows: String,
    /// The source's path is the document itself.
    pub is_inline: bool,
    /// Each generated column with the element that it numbers: the row, or one around it.
    pub keys: Vec<(String, String)>,
    /// Columns that no row needs to have.
    pub optional: Vec<String>,
}

/// What a raw destination asks of a file that is already there, besides that one to append to has the same columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RawTarget {
    Any,
    Absent,
    SameColumns,
}

impl FileFormat {
    pub fn of_structure(layout: StructuredLayout, locale: Locale) -> Self {
        FileFormat {
            code_page: 65001,
            qualifier: None,
            rows_to_skip: 0,
            has_names: true,
            data_rows_to_skip: 0,
            locale,
            layout: FileLayout::Structured(Box::new(layout)),
        }
    }

    /// None for a flat file.
    pub fn structured(&self) -> Option<&StructuredLayout> {
        if let FileLayout::Structured(layout) = &self.layout { Some(layout) } else { None }
    }

    pub fn structure(&self) -> Option<&Structure> {
        self.structured().map(|layout| &layout.structure)
    }

    /// Those that an expression may compute.
    pub fn settings(&self) -> Vec<&Setting<String>> {
        match self.structure() {
            Some(Structure::Excel { part: ExcelPart::Sheet { name, range }, .. }) => name.iter().chain(range).collect(),
            Some(Structure::Excel { part: ExcelPart::Rowset(text) | ExcelPart::Query(text), .. }) => vec![text],
            _ => Vec::new(),
        }
    }
}

/// Execute SQL on a workbook, which takes `CREATE TABLE` and `DROP TABLE`.
#[derive(Clone, Debug, Serialize)]
pub struct WorkbookTask {
    pub file: crate::Location,
    pub statement: crate::TextSource,
}
