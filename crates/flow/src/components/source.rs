//! The columns of a file or query, for a source or a lookup's reference.

use std::collections::BTreeSet;

use piton_expr::{Column, DataType, Field, Locale, TextStyle, Value, cast};
use piton_files::Spelling;
use piton_flat_file::Parser;
use piton_model::{
    Component, Diagnostic, Disposition, Dispositions, FileFormat, FileLayout, FileSource, NewColumn, Output,
    SourceColumn, Structure, TableSource,
};

use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot, pick};
use crate::read::{Chunk, Content};
use crate::rows::Rows;

#[derive(Default)]
pub struct Source {
    wanted: Vec<Wanted>,
    /// For faults of a whole row.
    faults: Dispositions,
    file_name: Option<Slot>,
    /// Its rows are made of a variable's value.
    private: bool,
    pub windows_name: Option<String>,
    /// Set once a file is open.
    pub parser: Option<Box<Parser>>,
    /// For a file that is not flat.
    spelling: Option<Spelling>,
    /// For later casts of its text columns.
    style: Option<TextStyle>,
}

struct Wanted {
    /// Its place in the file or query.
    field: usize,
    slot: Slot,
    faults: Dispositions,
}

/// None unless the file's `dates` or `decimal` is set.
fn stated_style(format: &FileFormat, locale: Locale) -> Option<TextStyle> {
    let TextStyle { day_first, decimal, .. } = match &format.layout {
        FileLayout::Csv(layout) => layout.text_style(),
        _ => format.structured()?.values.text_style(),
    };
    (day_first.is_some() || decimal.is_some()).then(|| TextStyle { day_first, decimal, ..TextStyle::ssis(locale) })
}

impl Source {
    pub fn of_file(
        planner: &mut Planner,
        name: &str,
        file: &FileSource,
        fields: &[Field],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let spelling = file.format.structured().map(|_| Spelling::of(&file.format));
        let private = matches!(file.format.structure(), Some(Structure::Xml(xml)) if xml.is_inline);
        let style = stated_style(&file.format, planner.locale);
        let mut source = Source { faults: file.faults, spelling, private, style, ..Source::default() };
        source.want_all(planner, name, file.columns.as_deref(), fields, "the file", schema)?;
        if let Some(column) = &file.file_name_column {
            let slot = planner.slots.add(name, column, column.data_type.unwrap_or(DataType::STRING), false);
            schema.put(slot.clone());
            source.file_name = Some(slot);
        }
        Ok(source)
    }

    pub fn of_table(
        planner: &mut Planner,
        name: &str,
        table: &TableSource,
        fields: &[Field],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let mut fields = fields.to_vec();
        for (column, data_type) in &table.types {
            let field = find(&fields, column, "the query")?;
            fields[field].data_type = *data_type;
        }
        let mut source = Source::default();
        source.want_all(planner, name, table.columns.as_deref(), &fields, "the query", schema)?;
        Ok(source)
    }

    pub fn of_recordset(planner: &mut Planner, name: &str, fields: &[Field]) -> Result<Self, Diagnostic> {
        let mut source = Source { private: true, ..Source::default() };
        source.want_all(planner, name, None, fields, "the recordset", &mut Schema::default())?;
        Ok(source)
    }

    fn want_all(
        &mut self,
        planner: &mut Planner,
        name: &str,
        columns: Option<&[SourceColumn]>,
        fields: &[Field],
        owner: &str,
        schema: &mut Schema,
    ) -> Result<(), Diagnostic> {
        match columns {
            Some(columns) => {
                for SourceColumn { external, column } in columns {
                    schema.0.push(self.want(planner, name, column, find(fields, external, owner)?, fields));
                }
            }
            None => {
                for (index, field) in fields.iter().enumerate() {
                    let column =
                        NewColumn { name: field.name.clone(), lineage: None, data_type: None, faults: self.faults };
                    schema.0.push(self.want(planner, name, &column, index, fields));
                }
            }
        }
        Ok(())
    }

    fn want(&mut self, planner: &mut Planner, name: &str, column: &NewColumn, field: usize, fields: &[Field]) -> Slot {
        let slot = planner.slots.add(name, column, column.data_type.unwrap_or(fields[field].data_type), self.private);
        let slot = planner.slots.styled(slot, self.style);
        self.wanted.push(Wanted { field, slot: slot.clone(), faults: column.faults });
        slot
    }

    /// The columns of a table source's error output, other than those that tell of the error.
    pub fn error_schema(
        &mut self,
        planner: &mut Planner,
        component: &Component,
        fields: &[Field],
        main: &Schema,
    ) -> Result<Schema, Diagnostic> {
        let listed = component.error_columns.iter().flat_map(|columns| &columns.source_columns);
        let mut schema = Schema::default();
        for SourceColumn { external, column } in listed {
            let ignore = Disposition::IgnoreFailure;
            let column = NewColumn { faults: Dispositions { error: ignore, truncation: ignore }, ..column.clone() };
            schema.0.push(self.want(planner, &component.name, &column, find(fields, external, "the query")?, fields));
        }
        Ok(if schema.0.is_empty() { main.clone() } else { schema })
    }

    /// The slot that holds a column of the file or query, by its name there.
    pub fn external(&self, fields: &[Field], name: &str, owner: &str) -> Result<&Slot, Diagnostic> {
        let index = pick(self.wanted.iter().map(|wanted| fields[wanted.field].name.as_str()), name, owner)?;
        Ok(&self.wanted[index].slot)
    }

    /// An unused column is still read if its faults decide where a row goes.
    pub fn keep_only(&mut self, live: &BTreeSet<usize>) {
        let redirects = |faults: Dispositions| [faults.error, faults.truncation].contains(&Disposition::RedirectRow);
        self.wanted.retain(|wanted| live.contains(&wanted.slot.index) || redirects(wanted.faults));
        self.file_name.take_if(|slot| !live.contains(&slot.index));
    }

    /// Each column to read, by its place in the file or query.
    pub fn wanted(&self) -> Vec<(usize, DataType)> {
        self.wanted.iter().map(|wanted| (wanted.field, wanted.slot.data_type)).collect()
    }

    pub fn load(&self, chunk: &Chunk, slots: usize, locale: Locale) -> (Rows, Flags<'_>) {
        let mut rows = Rows::new(slots, chunk.rows);
        let mut flags = Flags::default();
        match &chunk.content {
            Content::File(text) => {
                let parsed = self.parser.as_ref().expect("a file's parser is made before it is read").parse(text);
                flags.add(parsed.row_faults, None, self.faults, codes::FLAT_FILE);
                for (wanted, computed) in self.wanted.iter().zip(parsed.columns) {
                    flags.add(computed.faults, Some(&wanted.slot), wanted.faults, codes::FLAT_FILE);
                    rows.columns[wanted.slot.index] = Some(computed.column);
                }
            }
            Content::Gathered(_) => unreachable!("a source reads only files and queries"),
            Content::Block(block) => {
                let spelling = self.spelling.as_ref().expect("only a structured file has blocks");
                for (index, wanted) in self.wanted.iter().enumerate() {
                    let computed = block.column(index, wanted.slot.data_type, spelling);
                    flags.add(computed.faults, Some(&wanted.slot), wanted.faults, codes::CONVERSION);
                    rows.columns[wanted.slot.index] = Some(computed.column);
                }
            }
            Content::Query { columns, bad_key } => {
                flags.add(bad_key.clone(), None, Dispositions::default(), codes::GENERAL);
                for (wanted, computed) in self.wanted.iter().zip(columns) {
                    let converted = cast(&computed.column, wanted.slot.data_type, locale);
                    let faults = computed.faults.iter().cloned().chain(converted.faults);
                    flags.add(faults, Some(&wanted.slot), wanted.faults, codes::QUERY);
                    rows.columns[wanted.slot.index] = Some(converted.column);
                }
            }
        }
        if let Some(slot) = &self.file_name {
            let name = Value::text(self.windows_name.as_deref().unwrap_or(&chunk.input));
            let name = cast(&Column::repeat(&name, rows.len), slot.data_type, locale);
            flags.add(name.faults, Some(slot), self.faults, codes::FLAT_FILE);
            rows.columns[slot.index] = Some(name.column);
        }
        (rows, flags)
    }

    /// Sends on the first `limit` rows of the chunk.
    pub fn apply(&self, limit: usize, outlet: &mut Outlet) -> Result<(), BadRow> {
        let (rows, flags) = self.load(outlet.chunk, outlet.plan.slots, outlet.locale());
        let keep = outlet.sound_rows(&rows, flags, limit)?;
        outlet.send(Output::Main, &rows, keep.as_ref())
    }
}

fn find(fields: &[Field], name: &str, owner: &str) -> Result<usize, Diagnostic> {
    pick(fields.iter().map(|field| field.name.as_str()), name, owner)
}
