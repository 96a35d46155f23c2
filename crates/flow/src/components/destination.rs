//! The half of a destination that runs on the workers: it encodes rows while they are in cache.

use std::sync::Arc;

use piton_connectors::database::{Database, LoadOptions, Loader};
use piton_connectors::sql::projection;
use piton_expr::{Column, DataType, Field, RowFault};
use piton_files::{excel, raw};
use piton_flat_file::Writer;
use piton_model::{
    ColumnRef, Diagnostic, Disposition, Dispositions, FileDestination, FileLayout, Output, Structure, TableDestination,
    WriteMode,
};

use crate::pass::{BadRow, Flags, Outlet, Piece, codes};
use crate::plan::{Schema, Slot, pick};
use crate::restart::Mark;
use crate::rows::{Rows, detach};
use crate::write::FileWriter;

pub struct Destination {
    /// Each incoming column, with the name of the column that it fills.
    pub columns: Vec<(Slot, String)>,
    pub slots: Vec<usize>,
    pub sink: Sink,
    /// For a sheet: what becomes of a row that it cannot hold.
    too_long: Option<Disposition>,
}

pub enum Sink {
    /// Also what a file or table destination is until it is opened.
    Recordset,
    /// For each column of the file, the index in `columns` that fills it.
    File(FileWriter, Vec<Option<usize>>),
    Table(TableSink),
}

pub struct TableSink {
    pub loader: Arc<dyn Loader>,
    pub options: LoadOptions,
    /// The indexes in `columns` of an upsert's key.
    pub keys: Vec<usize>,
    /// Its rows are written in turn with another component's.
    pub takes_turns: bool,
    pub rejected: Disposition,
    /// Seconds for each batch, or 0.
    pub timeout: u64,
    /// The indexes in `columns` whose values can find a row again.
    pub telling: Vec<usize>,
    /// The table already has the rows before this.
    pub has: Mark,
}

impl Destination {
    pub fn mapped(mapping: Option<&[(ColumnRef, String)]>, schema: &Schema) -> Result<Self, Diagnostic> {
        let Some(mapping) = mapping else { return Self::listed(&[], &[], schema) };
        let columns = mapping.iter().map(|(from, to)| Ok((schema.find(from)?.clone(), to.clone())));
        columns.collect::<Result<_, _>>().map(Self::new)
    }

    pub fn of_table(model: &TableDestination, schema: &Schema) -> Result<Self, Diagnostic> {
        let destination = Self::mapped(model.columns.as_deref(), schema)?;
        destination.keys(model)?;
        model.table.fixed().filter(|_| model.is_query).map(|sql| projection(sql)).transpose()?;
        Ok(destination)
    }

    fn keys(&self, model: &TableDestination) -> Result<Vec<usize>, Diagnostic> {
        let WriteMode::Upsert(keys) = &model.mode else { return Ok(Vec::new()) };
        keys.iter()
            .map(|key| pick(self.columns.iter().map(|(_, name)| name.as_str()), key, "what is written"))
            .collect()
    }

    pub fn listed(columns: &[ColumnRef], names: &[String], schema: &Schema) -> Result<Self, Diagnostic> {
        let mut slots = columns.iter().map(|column| schema.find(column)).collect::<Result<Vec<_>, _>>()?;
        if slots.is_empty() {
            slots.extend(&schema.0);
        }
        let named = |(index, slot): (usize, &Slot)| (slot.clone(), names.get(index).unwrap_or(&slot.name).clone());
        Ok(Self::new(slots.into_iter().enumerate().map(named).collect()))
    }

    fn new(columns: Vec<(Slot, String)>) -> Self {
        Self {
            slots: columns.iter().map(|(slot, _)| slot.index).collect(),
            columns,
            sink: Sink::Recordset,
            too_long: None,
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|(slot, name)| Field { name: name.clone(), data_type: slot.data_type }).collect()
    }

    /// For each of `columns`, its place among `names`.
    fn places(&self, names: &[&str], owner: &str) -> Result<Vec<usize>, Diagnostic> {
        let mut places = Vec::new();
        for (_, name) in &self.columns {
            let place = pick(names.iter().copied(), name, owner)?;
            if places.contains(&place) {
                return Err(Diagnostic::new(format!("two incoming columns fill `{}` in {owner}", names[place])));
            }
            places.push(place);
        }
        Ok(places)
    }

    pub fn open_file(&mut self, file: &FileDestination) -> Result<(), Diagnostic> {
        let mut fields = self.fields();
        let mut order: Vec<_> = (0..fields.len()).map(Some).collect();
        if let Some(structure) = file.format.structure() {
            self.places(&Vec::from_iter(fields.iter().map(|field| field.name.as_str())), "the file")?;
            if let Structure::Excel { rejected, .. } = structure {
                self.too_long = Some(*rejected);
            }
            self.sink = Sink::File(FileWriter::Batches(fields), order);
            return Ok(());
        }
        if let FileLayout::Declared(layout) = &file.format.layout {
            let names: Vec<_> = layout.columns.iter().map(|column| column.name.as_str()).collect();
            let places = self.places(&names, "the file")?;
            order = (0..names.len()).map(|place| places.iter().position(|&filled| filled == place)).collect();
            let field = |(name, from): (&&str, &Option<usize>)| Field {
                name: (*name).to_owned(),
                data_type: from.map_or(DataType::STRING, |from| fields[from].data_type),
            };
            fields = names.iter().zip(&order).map(field).collect();
        }
        self.sink =
            Sink::File(FileWriter::Flat(Box::new(Writer::new(&file.format, &fields, file.escape_qualifier)?)), order);
        Ok(())
    }

    pub fn open_table(
        &mut self,
        model: &TableDestination,
        written: &str,
        takes_turns: bool,
        database: &mut dyn Database,
    ) -> Result<(), Diagnostic> {
        let keys = self.keys(model)?;
        let query = model.is_query.then(|| projection(written)).transpose()?;
        let table = query.as_ref().map_or(written, |query| &query.table);
        for (_, name) in &mut self.columns {
            let mut aliases = query.iter().flat_map(|query| &query.aliases);
            if let Some((_, column)) = aliases.find(|(alias, _)| alias.eq_ignore_ascii_case(name)) {
                name.clone_from(column);
            }
        }
        let known = database.table_columns(table)?;
        let names: Vec<_> = known.iter().map(|column| column.name.as_str()).collect();
        let places = self.places(&names, &format!("the table {table}")).map_err(|problem| match model.columns {
            Some(_) => problem,
            None => problem.help("list the columns to write under `columns:`, or add the column to the table"),
        })?;
        for ((_, name), &place) in self.columns.iter_mut().zip(&places) {
            names[place].clone_into(name);
        }
        let tells = |&index: &usize| {
            let (slot, name) = &self.columns[index];
            let is_secret = slot.data_type.is_text() && piton_connectors::is_secret_name(name);
            let assigned = known[places[index]].identity && !model.keep_identity;
            // A later row may change all of a row but its key.
            let may_change = !keys.is_empty() && !keys.contains(&index);
            !(may_change
                || slot.private
                || is_secret
                || assigned
                || slot.data_type.is_float()
                || slot.data_type.is_binary())
        };
        let options = LoadOptions {
            keep_nulls: model.keep_nulls,
            keep_identity: model.keep_identity,
            fast_load: model.fast_load,
        };
        self.sink = Sink::Table(TableSink {
            loader: database.loader(table, &self.fields(), options)?,
            rejected: model.rejected,
            timeout: model.timeout,
            telling: (0..places.len()).filter(tells).collect(),
            has: Mark::START,
            options,
            keys,
            takes_turns,
        });
        Ok(())
    }

    pub fn apply(&self, rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let columns = rows.gather(&self.slots);
        let piece = match &self.sink {
            Sink::Recordset => Some(Piece::Records(columns.iter().map(detach).collect(), rows.len)),
            Sink::File(FileWriter::Batches(_), _) => Some(self.batch(&rows, outlet)?),
            Sink::File(FileWriter::Flat(writer), order) => {
                let fill = |from: &Option<usize>| match from {
                    Some(from) => columns[*from].clone(),
                    None => Column::nulls(DataType::STRING, rows.len),
                };
                let mut bytes = Vec::new();
                writer
                    .encode(&order.iter().map(fill).collect::<Vec<_>>(), rows.len, &mut bytes)
                    .map_err(|(column, fault)| self.bad_row(outlet, &rows, order[column], fault))?;
                Some(Piece::Text(bytes, rows.len))
            }
            Sink::Table(table) if outlet.chunk.start < table.has => None,
            Sink::Table(table)
                if table.rejected != Disposition::FailComponent || table.takes_turns || !table.keys.is_empty() =>
            {
                outlet.hand_over(Piece::RowByRow(rows));
                return Ok(());
            }
            Sink::Table(table) => {
                let encoded = table.loader.encode(&columns, rows.len);
                let encoded = encoded.map_err(|(column, fault)| self.bad_row(outlet, &rows, Some(column), fault))?;
                Some(Piece::Bulk(encoded, rows.clone()))
            }
        };
        piece.into_iter().for_each(|piece| outlet.hand_over(piece));
        outlet.send(Output::Main, &rows, None)
    }

    fn batch(&self, rows: &Rows, outlet: &mut Outlet) -> Result<Piece, BadRow> {
        let (mut flags, mut sound) = (Flags::default(), arrow_buffer::BooleanBufferBuilder::new(rows.len));
        sound.append_n(rows.len, true);
        if let Some(error) = self.too_long {
            for (slot, _) in &self.columns {
                let faults = excel::faults(rows.column(slot.index));
                if error == Disposition::IgnoreFailure {
                    faults.iter().for_each(|fault| sound.set_bit(fault.row, false));
                }
                flags.add(faults, Some(slot), Dispositions { error, truncation: error }, codes::REJECTED);
            }
        }
        let kept = rows.select(Some(&outlet.dispose(rows, flags)?.unwrap_or_else(|| sound.finish())), &self.slots);
        Ok(Piece::Text(raw::batch(&kept.gather(&self.slots), kept.len), kept.len))
    }

    fn bad_row(&self, outlet: &Outlet, rows: &Rows, column: Option<usize>, fault: RowFault) -> BadRow {
        let column = column.map(|column| self.columns[column].1.as_str());
        outlet.bad_row(rows.origin(fault.row), column, &fault.message)
    }
}
