//! The columns that each kind of component reads and gives, as a flow's planner has them.

use piton_expr::DataType;
use piton_model::{
    Carried, ColumnRef, ComponentKind, Diagnostic, Dispositions, ErrorColumns, Expression, FileSource, NewColumn,
    RowCommand, RowValue, Union, pick,
};

use super::{Columns, Named, Namer, in_expression, name_of};

pub struct Outputs {
    pub main: Columns,
    pub no_match: Columns,
    pub error: Columns,
}

impl Namer<'_> {
    pub fn component(
        &self,
        kind: &mut ComponentKind,
        errors: Option<&mut ErrorColumns>,
        inputs: &[Columns],
    ) -> Named<Outputs> {
        use ComponentKind::*;
        let incoming = &inputs.first().cloned().unwrap_or_default();
        let is_anew = kind.gathers() || matches!(kind, Union(_) | Unpivot(_));
        let mut own = if is_anew { Columns::default() } else { incoming.clone() };
        let (main, mut no_match) = (&mut own, incoming.clone());
        let refer = |reference: &mut ColumnRef| self.refer(incoming, reference).map(drop);
        match kind {
            FileSource(file) => self.file_source(file, main),
            TableSource(table) => {
                table.columns.iter_mut().flatten().for_each(|source| _ = self.add(main, &mut source.column, None));
            }
            Derive(columns) => {
                for derived in columns {
                    self.rewrite(incoming, &mut derived.expression)?;
                    self.keep_type(incoming, &mut derived.column)?;
                    self.add(main, &mut derived.column, None);
                }
            }
            Convert(columns) => {
                for converted in columns {
                    let from = self.refer(incoming, &mut converted.from)?;
                    converted.column.data_type = converted.column.data_type.or(from.and_then(|from| from.data_type));
                    self.add(main, &mut converted.column, None);
                }
            }
            CharacterMap(columns) => {
                columns.iter_mut().try_for_each(|one| self.derive(incoming, &mut one.from, main, &mut one.column))?;
            }
            Split(cases) => cases.iter_mut().try_for_each(|case| self.rewrite(incoming, &mut case.condition))?,
            Lookup(lookup) => {
                lookup.keys.iter_mut().try_for_each(|(key, _)| refer(key))?;
                let query = lookup.by_key.iter_mut().flat_map(|by_key| &mut by_key.query);
                query.flat_map(|(_, markers)| markers).try_for_each(refer)?;
                for source in &mut lookup.columns {
                    self.keep_type(main, &mut source.column)?;
                    self.add(main, &mut source.column, None);
                }
            }
            Command(command) => self.command(command, incoming, main)?,
            Dimension(dimension) => {
                dimension.columns.iter_mut().try_for_each(|column| refer(&mut column.incoming))?;
                dimension.columns.sort_by_key(|column| column.role as u8);
            }
            Unpivot(unpivot) => {
                for (from, column) in unpivot.kept.iter_mut().flatten() {
                    self.derive(incoming, from, main, column)?;
                }
                self.add(main, &mut unpivot.key, None);
                for value in &mut unpivot.values {
                    value.from.iter_mut().try_for_each(|(_, from)| refer(from))?;
                    self.add(main, &mut value.column, None);
                }
            }
            Union(union) => self.union(union, inputs, main)?,
            Sort(sort) => {
                sort.keys.iter_mut().try_for_each(|key| refer(&mut key.column))?;
                self.carry_or_pass(incoming, &mut sort.columns, main)?;
            }
            RowSample(sample) => {
                self.carry_or_pass(incoming, &mut sample.selected, main)?;
                no_match = Columns::default();
                self.carry_or_pass(incoming, &mut sample.unselected, &mut no_match)?;
            }
            Join(join) => {
                let right = inputs.get(1).ok_or_else(|| Diagnostic::new("it takes two inputs"))?;
                for (key, other) in &mut join.keys {
                    refer(&mut key.column)?;
                    self.refer(right, other)?;
                }
                self.carry_all(incoming, join.left.iter_mut().flatten(), main)?;
                self.carry_all(right, join.right.iter_mut().flatten(), main)?;
            }
            Aggregate(columns) => {
                for aggregated in columns {
                    let column = &mut aggregated.column;
                    column.faults = Dispositions::default();
                    match &mut aggregated.from {
                        Some(from) if aggregated.operation == piton_model::Operation::GroupBy => {
                            self.carry(incoming, from, main, column)?;
                        }
                        from => {
                            from.iter_mut().try_for_each(refer)?;
                            self.add(main, column, None);
                        }
                    }
                }
            }
            Pivot(pivot) => {
                refer(&mut pivot.key)?;
                let pivoted = pivot.pivoted.iter_mut().map(|(_, carried)| carried);
                self.carry_all(incoming, pivot.set.iter_mut().chain(&mut pivot.passed).chain(pivoted), main)?;
            }
            FileDestination(file) => file.columns.iter_mut().flatten().try_for_each(|(from, _)| refer(from))?,
            TableDestination(table) => table.columns.iter_mut().flatten().try_for_each(|(from, _)| refer(from))?,
            RecordsetDestination { columns, names, .. } => self.recordset(columns, names, incoming)?,
            RowCount { .. } | Multicast | PercentSample(_) | Unsupported => {}
        }
        let is_as_main = matches!(kind, TableSource(_)) && errors.iter().all(|own| own.source_columns.is_empty());
        let mut error = if is_as_main { own.clone() } else { incoming.clone() };
        if let Some(errors) = errors {
            self.errors(errors, &mut error);
        }
        Ok(Outputs { main: own, no_match, error })
    }

    fn errors(&self, errors: &mut ErrorColumns, columns: &mut Columns) {
        let sources = errors.source_columns.iter_mut().map(|source| (Some(&mut source.column), None, false));
        let told = [
            (errors.raw_row.as_mut(), Some(DataType::STRING), false),
            (errors.code.as_mut(), Some(DataType::I4), false),
            (errors.column.as_mut(), Some(DataType::STRING), true),
            (errors.message.as_mut(), Some(DataType::STRING), false),
        ];
        for (column, usual, is_of_column) in sources.chain(told) {
            let Some(column) = column else { continue };
            (column.data_type, column.faults) = (column.data_type.or(usual), Dispositions::default());
            let is_number = !column.data_type.is_some_and(DataType::is_text);
            self.add(columns, column, None).numbers_columns = is_of_column && is_number;
        }
    }

    fn file_source(&self, file: &mut FileSource, main: &mut Columns) {
        let layout = file.format.declared_columns();
        for source in file.columns.iter_mut().flatten() {
            let field = pick(layout.iter().map(|field| field.name.as_str()), &source.external, "");
            self.add(main, &mut source.column, field.ok().map(|field| layout[field].data_type));
        }
        let usual = |column: &NewColumn| {
            column.data_type.is_none()
                && (column.faults.error, column.faults.truncation) == (file.faults.error, file.faults.truncation)
        };
        file.columns.take_if(|listed| {
            listed.iter().map(|source| &source.external).eq(layout.iter().map(|field| &field.name))
                && listed.iter().all(|source| source.external == source.column.name && usual(&source.column))
        });
        file.file_name_column.iter_mut().for_each(|column| _ = self.add(main, column, Some(DataType::STRING)));
    }

    fn command(&self, command: &mut RowCommand, incoming: &Columns, main: &mut Columns) -> Named {
        for parameter in &mut command.parameters {
            let mut bound_as = parameter.data_type;
            if let Some(RowValue::Column(column)) = &mut parameter.value {
                let found = self.refer(incoming, column)?;
                bound_as = bound_as.or(found.and_then(|found| found.data_type));
                let (text, span) = (in_expression(name_of(column)), self.span.clone());
                parameter.value = Some(RowValue::Expression(Expression { text, span }));
            }
            let Some(column) = &mut parameter.output else { continue };
            self.keep_type(incoming, column)?;
            let (own, bound) = (column.data_type.take(), bound_as);
            if own.zip(bound).is_some_and(|(own, bound)| own != bound) {
                let cause = format!("YAML cannot bind the output `{}` as another type than its column's", column.name);
                return Err(Diagnostic::new(cause));
            }
            (parameter.data_type, column.faults) = (bound.or(own), Dispositions::default());
            self.add(main, column, parameter.data_type);
        }
        Ok(())
    }

    fn union(&self, union: &mut Union, inputs: &[Columns], main: &mut Columns) -> Named {
        for (column, from) in union.columns.iter_mut().flatten() {
            let mut sources = Vec::new();
            for (from, input) in from.iter_mut().zip(inputs).filter_map(|(from, input)| Some((from.as_mut()?, input))) {
                sources.push(self.refer(input, from)?);
            }
            let mut types = sources.iter().map(|source| source.and_then(|source| source.data_type));
            let shared = types.next().flatten().filter(|&first| types.all(|other| other == Some(first)));
            column.faults = Dispositions::default();
            self.add(main, column, shared).numbers_columns = sources.iter().flatten().any(|one| one.numbers_columns);
        }
        union.keys.iter_mut().try_for_each(|key| self.refer(main, &mut key.column).map(drop))
    }

    fn carry_all<'c>(
        &self,
        incoming: &Columns,
        list: impl Iterator<Item = &'c mut Carried>,
        to: &mut Columns,
    ) -> Named {
        list.into_iter().try_for_each(|Carried { from, column }| self.carry(incoming, from, to, column))
    }

    /// A list of all the columns as they come is left out.
    fn carry_or_pass(&self, incoming: &Columns, list: &mut Option<Vec<Carried>>, to: &mut Columns) -> Named {
        self.carry_all(incoming, list.iter_mut().flatten(), to)?;
        list.take_if(|list| {
            !list.is_empty()
                && list.iter().map(|one| name_of(&one.from)).eq(incoming.0.iter().map(|column| column.name.as_str()))
                && list.iter().all(|one| one.column.name == name_of(&one.from) && one.column.data_type.is_none())
        });
        Ok(())
    }

    /// A recordset's columns are found by name, so they keep the ones that they had.
    fn recordset(&self, columns: &mut Vec<ColumnRef>, names: &mut Vec<String>, incoming: &Columns) -> Named {
        let mut originals = Vec::new();
        for column in columns.iter_mut() {
            let found = self.refer(incoming, column)?;
            originals.push(found.map_or(name_of(column), |found| &found.original).to_owned());
        }
        if columns.is_empty() && incoming.0.iter().any(|column| column.name != column.original) {
            (*columns, originals) =
                incoming.0.iter().map(|one| (ColumnRef::Name(one.name.clone()), one.original.clone())).unzip();
        }
        if names.is_empty() {
            *names = originals;
        }
        if names.iter().eq(columns.iter().map(name_of)) {
            names.clear();
        }
        Ok(())
    }
}
