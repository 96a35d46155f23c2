//! Bulk Insert, which runs and restarts as a flow from the file to the table.

use piton_connectors::database::TableColumn;
use piton_expr::Locale;
use piton_model::{
    BulkInsertTask, ColumnRef, Component, ComponentKind, CsvLayout, DateOrder, Diagnostic, Disposition, Dispositions,
    FileFormat, FileLayout, FileSource, Flow, Link, Output, Span, TableDestination,
};

use super::Work;
use crate::control::Stop;

pub fn run(task: &BulkInsertTask, work: &Work) -> Result<(), Stop> {
    let (address, table) = (work.view.address(&task.connection)?, work.view.setting(&task.table)?);
    let columns = work.session(&task.connection, &address, true)?.lock().table_columns(&table);
    super::flow::run(&as_flow(task, &columns.map_err(Diagnostic::from)?, &work.frame.site.step.span), work)
}

/// The file has a field for each of `columns`, as SQL Server wants it, even for those that cannot be loaded.
pub fn as_flow(task: &BulkInsertTask, columns: &[TableColumn], span: &Span) -> Flow {
    let loaded = || columns.iter().filter(|column| !column.generated);
    let dates = loaded().filter(|column| column.data_type.has_date());
    let layout = CsvLayout {
        delimiter: Some(task.delimiter.clone()),
        names: columns.iter().map(|column| column.name.clone()).collect(),
        // Other fields stay text until the destination converts them.
        types: dates.map(|column| (column.name.clone(), column.data_type)).collect(),
        date_order: Some(DateOrder::MonthFirst),
        decimal: None,
        null: Some(String::new()),
    };
    let source = FileSource {
        file: task.file.clone(),
        format: FileFormat {
            code_page: task.code_page,
            qualifier: None,
            rows_to_skip: task.rows_to_skip,
            has_names: false,
            data_rows_to_skip: 0,
            locale: Locale::EN_US,
            layout: FileLayout::Csv(layout),
        },
        columns: None,
        faults: Dispositions::default(),
        retain_nulls: true,
        file_name_column: None,
    };
    let destination = TableDestination {
        connection: task.connection.clone(),
        table: task.table.clone(),
        is_query: false,
        mode: Default::default(),
        columns: Some(loaded().map(|column| (ColumnRef::Name(column.name.clone()), column.name.clone())).collect()),
        commit: task.commit,
        keep_nulls: task.keep_nulls,
        keep_identity: task.keep_identity,
        fast_load: task.fast_load,
        timeout: 0,
        rejected: Disposition::FailComponent,
    };
    let component = |name: &str, inputs, kind| Component {
        name: name.into(),
        span: span.clone(),
        inputs,
        kind,
        error_columns: None,
    };
    let from_source = vec![Link { component: 0, output: Output::Main }];
    Flow {
        components: vec![
            component("read", Vec::new(), ComponentKind::FileSource(source)),
            component("write", from_source, ComponentKind::TableDestination(destination)),
        ],
    }
}
