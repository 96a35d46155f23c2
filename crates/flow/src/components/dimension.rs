//! Slowly Changing Dimension: asks for the current row of each key, and routes the row by how it differs.

use std::collections::{HashMap, HashSet};

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use parking_lot::Mutex;
use piton_connectors::database::{Adjustment, Dialect};
use piton_expr::{Column, DataType, Field};
use piton_model::{Diagnostic, Dimension as Model, DimensionRole as Role, Inferred, Output};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::lookup::{KeyKind, are_equal, describe, key_bytes};
use crate::pass::{BadRow, Outlet};
use crate::plan::{Schema, Slot, pick};
use crate::read::{Probe, QueryInput};
use crate::rows::{Rows, show};
use crate::run::Context;

const OUTPUTS: [Output; 6] =
    [Model::UNCHANGED, Model::FIXED, Model::INFERRED, Model::CHANGING, Model::HISTORICAL, Model::NEW];

pub struct Dimension {
    model: Model,
    keys: Vec<Compared>,
    attributes: Vec<Compared>,
    /// The place in the dimension of the column that marks an inferred member.
    flag: Option<usize>,
    pub probe: Probe,
    /// For each key that was sent to be inserted or updated, a hash of what the dimension then had for it.
    changed: Mutex<HashMap<u128, u64>>,
}

struct Compared {
    incoming: Slot,
    field: usize,
    data_type: DataType,
    kind: KeyKind,
    role: Role,
    adjustment: Option<Adjustment>,
    /// On PostgreSQL, the answer's column that says whether the text is padded.
    padding: Option<usize>,
}

impl Compared {
    /// Whether the dimension holds the incoming value, or what storing it would make of it.
    fn is_held(&self, (incoming, row): (&Column, usize), (held, place): (&Column, usize), answer: &[&Column]) -> bool {
        are_equal(self.kind, (incoming, row), (held, place)) || {
            let padded = self.padding.filter(|&at| answer[at].value(place).as_bool() == Some(true));
            let adjustment = self.adjustment.or(padded.map(|_| Adjustment::Padded));
            adjustment.is_some_and(|adjustment| adjustment.explains(&incoming.value(row), &held.value(place)))
        }
    }
}

impl Dimension {
    pub fn plan(model: &Model, fields: &[Field], schema: &Schema) -> Result<Self, Diagnostic> {
        let find = |name: &str| pick(fields.iter().map(|field| field.name.as_str()), name, "the dimension");
        let mut columns = Vec::new();
        for column in &model.columns {
            let (incoming, field) = (schema.find(&column.incoming)?.clone(), find(&column.external)?);
            let typed = model.table.types.iter().find(|(name, _)| find(name).is_ok_and(|typed| typed == field));
            let data_type = typed.map_or(fields[field].data_type, |&(_, data_type)| data_type);
            let kind =
                KeyKind::of(&incoming, &Slot { name: fields[field].name.clone(), data_type, ..incoming.clone() })?;
            columns.push(Compared {
                incoming,
                field,
                data_type,
                kind,
                role: column.role,
                adjustment: None,
                padding: None,
            });
        }
        let (keys, attributes): (Vec<_>, _) = columns.into_iter().partition(|column| column.role == Role::Key);
        if keys.is_empty() {
            return Err(Diagnostic::new("a dimension needs at least one key"));
        }
        let flag = if let Some(Inferred::Flag(name)) = &model.inferred { Some(find(name)?) } else { None };
        Ok(Self { model: model.clone(), keys, attributes, flag, probe: Probe::default(), changed: Mutex::default() })
    }

    pub fn reads(&self) -> Vec<usize> {
        self.keys.iter().chain(&self.attributes).map(|column| column.incoming.index).collect()
    }

    pub fn open(&mut self, input: &QueryInput, context: &Context) -> Result<(), Diagnostic> {
        let adjustments = input.adjustments(context)?;
        let (mut padded, after) = (Vec::new(), self.attributes.len() + usize::from(self.flag.is_some()));
        for column in &mut self.attributes {
            column.adjustment = adjustments.get(column.field).copied().flatten();
            if input.dialect == Dialect::Postgres && input.fields[column.field].data_type.is_text() {
                column.padding = Some(after + padded.len());
                padded.push(column.field);
            }
        }
        let attributes = self.attributes.iter().map(|column| (column.field, column.data_type));
        let wanted: Vec<_> = attributes.chain(self.flag.map(|flag| (flag, DataType::Bool))).collect();
        let keys: Vec<_> = self.keys.iter().map(|key| key.field).collect();
        self.probe = input.probe(&wanted, &padded, &keys, self.model.current.as_deref());
        Ok(())
    }

    fn key_columns<'r>(&self, rows: &'r Rows) -> Vec<&'r Column> {
        self.keys.iter().map(|key| rows.column(key.incoming.index)).collect()
    }

    /// How many rows from the first have keys that no collation would take for one another.
    pub fn independent(&self, rows: &Rows) -> usize {
        let (keys, mut seen) = (self.key_columns(rows), HashSet::new());
        let loose = |row: usize| -> Option<Vec<u8>> {
            let mut bytes = Vec::new();
            for key in &keys {
                if !key.data_type.is_text() {
                    bytes.extend(key_bytes(&[key], row));
                    continue;
                }
                let text = Some(key.texts().value(row)).filter(|text| text.is_ascii())?;
                bytes.extend(text.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase()));
            }
            Some(bytes)
        };
        (0..rows.len).take_while(|&row| loose(row).is_some_and(|key| seen.insert(key))).count().max(1)
    }

    pub fn ask(&self, rows: Rows, outlet: &mut Outlet, context: &Context) -> Result<(), BadRow> {
        let keys = self.key_columns(&rows);
        let failed = |row: usize, cause: &str| {
            let key = describe(self.keys.iter().map(|key| &key.incoming), &rows, row);
            outlet.bad_row(rows.origin(row), None, &format!("{key}: {cause}"))
        };
        if let Some(row) = (0..rows.len).find(|&row| keys.iter().any(|key| key.array.is_null(row))) {
            return Err(failed(row, "a business key cannot be null"));
        }
        let answers = match self.model.all_new {
            true => Ok(piton_connectors::database::Answers { columns: Vec::new(), found: vec![0; rows.len] }),
            false => self.probe.ask(keys.iter().map(|&key| key.clone()).collect(), rows.len, context),
        };
        let answers = answers.map_err(|error| failed(error.row.unwrap_or(0), &error.message))?;
        let current: Vec<_> = answers.columns.iter().map(|answer| &answer.column).collect();
        let is_connected = |output| outlet.plan.nodes[outlet.node].ports.iter().any(|port| port.output == output);
        let (mut routes, mut place) = (Vec::new(), 0);
        let mut changed = self.changed.lock();
        for (row, &found) in answers.found.iter().enumerate() {
            let mut faults = answers.columns.iter().flat_map(|answer| &answer.faults);
            let route = match found {
                0 if self.model.fail_on_new => Err("the dimension has no such row".to_owned()),
                0 => Ok([Model::NEW; 2]),
                2 => Err("the dimension has more than one current row for that key".to_owned()),
                _ if let Some(fault) = faults.find(|fault| fault.row == place) => Err(fault.message.clone()),
                _ => self.compare(&rows, row, &current, place),
            };
            let route = route.map_err(|cause| failed(row, &cause))?;
            let state = if found == 0 { 0 } else { xxh3_64(&key_bytes(&current, place)) };
            let key = xxh3_128(&key_bytes(&keys, row));
            if changed.get(&key) == Some(&state) {
                let cause = "the key came before, and the dimension does not show that row, so it would lose a change \
                             or get two current rows; write straight to the dimension, or remove repeated keys first";
                return Err(failed(row, cause));
            }
            if route.iter().any(|&output| !matches!(output, Model::UNCHANGED | Model::FIXED) && is_connected(output)) {
                changed.insert(key, state);
            }
            place += usize::from(found > 0);
            routes.push(route);
        }
        for output in OUTPUTS {
            let keep = BooleanBuffer::collect_bool(rows.len, |row| routes[row].contains(&output));
            outlet.send(output, &rows, Some(&keep))?;
        }
        Ok(())
    }

    /// The row's outputs, which are mostly one and the same. `place` is that of its match in `current`.
    fn compare(&self, rows: &Rows, row: usize, current: &[&Column], place: usize) -> Result<[Output; 2], String> {
        let is_inferred = match &self.model.inferred {
            Some(Inferred::AllNull) => !current.is_empty() && current.iter().all(|column| column.array.is_null(place)),
            Some(Inferred::Flag(_)) => current[self.attributes.len()].value(place).as_bool() == Some(true),
            None => false,
        };
        if is_inferred {
            return Ok([Model::INFERRED; 2]);
        }
        let differing = |role| {
            self.attributes.iter().zip(current).find(|(attribute, held)| {
                attribute.role == role
                    && !attribute.is_held((rows.column(attribute.incoming.index), row), (held, place), current)
            })
        };
        Ok(match (differing(Role::Fixed), differing(Role::Historical).is_some(), differing(Role::Changing).is_some()) {
            (Some((Compared { incoming, .. }, held)), ..) if self.model.fail_on_fixed => {
                let (old, new) = (show(held, place), show(rows.column(incoming.index), row));
                return Err(format!("the fixed attribute `{}` would change from {old} to {new}", incoming.name));
            }
            (Some(_), ..) => [Model::FIXED; 2],
            (_, true, true) if self.model.update_history => [Model::CHANGING, Model::HISTORICAL],
            (_, true, _) => [Model::HISTORICAL; 2],
            (_, _, true) => [Model::CHANGING; 2],
            _ => [Model::UNCHANGED; 2],
        })
    }
}
