//! Flat File, OLE DB, SQL Server, ADO.NET, ODBC and Recordset destinations.

use piton_model::{
    ColumnRef, Commit, ComponentKind, ConnectionKind, FastLoad, FileDestination, Setting, TableDestination, WriteMode,
};

use super::part::{Externals, Part, disposition, incoming_name};
use super::sources::ODBC_TUNING;
use crate::dtsx::task::in_variable;
use crate::problems::{Loaded, all};

/// Options that only help SQL Server to plan a bulk load.
const FAST_LOAD_HINTS: &[&str] = &["", "ROWS_PER_BATCH", "KILOBYTES_PER_BATCH", "ORDER"];

pub fn flat_file(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let Some((file, format)) = part.flat_file()? else { return Ok(None) };
    Ok(Some(ComponentKind::FileDestination(FileDestination {
        file,
        format,
        columns: Some(columns(part)?),
        overwrite: part.own.setting("Overwrite", true)?,
        header: part.own.text("Header"),
        escape_qualifier: part.own.fixed("EscapeQualifier", false)?,
    })))
}

pub fn ole_db(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    const MODES: &[&str] = &["OpenRowset", "OpenRowsetVariable", "SqlCommand", "FastLoad", "FastLoadVariable"];
    let own = &part.own;
    own.ignore("DefaultCodePage AlwaysUseDefaultCodePage");
    let timeout = own.number("CommandTimeout", 0)?;
    let mode = own.choice("AccessMode", MODES)?;
    let name = if mode == "SqlCommand" {
        own.ignore("OpenRowset OpenRowsetVariable");
        own.needs(own.given_text("SqlCommand"), "SqlCommand")
    } else if mode.ends_with("Variable") {
        own.ignore("SqlCommand");
        own.ignore("OpenRowset");
        in_variable(own, "OpenRowsetVariable")
    } else {
        own.ignore("OpenRowsetVariable SqlCommand");
        own.needs(own.given_text("OpenRowset"), "table")
    };
    let Some(mut destination) = table(part, name)? else { return Ok(None) };
    destination.is_query = mode == "SqlCommand";
    destination.timeout = timeout;
    if mode.starts_with("FastLoad") {
        destination.commit = commit_size(own.number("FastLoadMaxInsertCommitSize", 0)?);
        destination.keep_nulls = own.fixed("FastLoadKeepNulls", false)?;
        destination.keep_identity = own.fixed("FastLoadKeepIdentity", false)?;
        destination.fast_load = Some(fast_load(part));
    } else {
        own.ignore("FastLoadMaxInsertCommitSize FastLoadKeepNulls FastLoadKeepIdentity FastLoadOptions");
    }
    Ok(Some(ComponentKind::TableDestination(destination)))
}

fn commit_size(rows: u64) -> Commit {
    if matches!(rows, 0 | 0x7FFF_FFFF) { Commit::All } else { Commit::Rows(rows) }
}

/// A fast load. `Timeout` is how long the server waits for SSIS's shared memory, which has no counterpart here.
pub fn sql_server(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let own = &part.own;
    own.ignore("DefaultCodePage AlwaysUseDefaultCodePage BulkInsertOrder Timeout");
    own.only("BulkInsertFirstRow", &["-1", "0", "1"]);
    own.only("BulkInsertLastRow", &["-1", "0"]);
    own.only("BulkInsertMaxErrors", &["-1", "0"]);
    let Some(found) = table(part, own.needs(own.given_text("BulkInsertTableName"), "table"))? else { return Ok(None) };
    Ok(Some(ComponentKind::TableDestination(TableDestination {
        commit: commit_size(own.number("MaxInsertCommitSize", 0)?),
        keep_nulls: own.fixed("BulkInsertKeepNulls", false)?,
        keep_identity: own.fixed("BulkInsertKeepIdentity", false)?,
        fast_load: Some(FastLoad {
            table_lock: own.fixed("BulkInsertTablock", true)?,
            check_constraints: own.fixed("BulkInsertCheckConstraints", true)?,
            fire_triggers: own.fixed("BulkInsertFireTriggers", false)?,
        }),
        ..found
    })))
}

fn fast_load(part: &Part) -> FastLoad {
    let mut fast = FastLoad::default();
    let Some(options) = part.own.filled("FastLoadOptions") else { return fast };
    // ORDER lists its columns in brackets.
    let outside = options.value.split(')').filter_map(|piece| piece.split('(').next());
    for option in outside.flat_map(|piece| piece.split(',')).filter_map(|option| option.split('=').next()) {
        match option.trim().to_uppercase().as_str() {
            "TABLOCK" => fast.table_lock = true,
            "CHECK_CONSTRAINTS" => fast.check_constraints = true,
            "FIRE_TRIGGERS" => fast.fire_triggers = true,
            hint if FAST_LOAD_HINTS.contains(&hint) => {}
            other => part.own.refuse(&options.span, format!("{} with the option {other}", part.own.kind)),
        }
    }
    fast
}

pub fn ado_net(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let own = &part.own;
    own.ignore("BatchSize");
    let timeout = own.number("CommandTimeout", 0)?;
    let name = own.needs(own.given_text("TableOrViewName"), "table");
    // SqlBulkCopy, with its default options, fills in defaults and identities, and skips constraints and triggers.
    let is_bulk = own.fixed("UseBulkInsertWhenPossible UseBulkInsertWhenAvailable", false)?;
    let with_options = |found| TableDestination {
        keep_nulls: !is_bulk,
        keep_identity: !is_bulk,
        fast_load: is_bulk.then(FastLoad::default),
        timeout,
        ..found
    };
    Ok(table(part, name)?.map(with_options).map(ComponentKind::TableDestination))
}

pub fn odbc(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let own = &part.own;
    own.ignore(ODBC_TUNING);
    let timeout = own.number("StatementTimeout", 0)?;
    let name = own.needs(own.given_text("TableName"), "table");
    let commit = match own.number("TransactionSize", 0)? {
        0 => Commit::Timed,
        rows => Commit::Rows(rows),
    };
    Ok(table(part, name)?.map(|found| ComponentKind::TableDestination(TableDestination { commit, timeout, ..found })))
}

pub fn recordset(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let columns = all(part.input_columns().map(|column| part.incoming(column)))?;
    let variable = part.own.needs(part.own.filled("VariableName"), "variable");
    Ok(variable.map(|found| ComponentKind::RecordsetDestination {
        variable: found.variable(),
        columns,
        names: Vec::new(),
    }))
}

/// A destination that inserts row by row.
fn table(part: &Part, name: Option<Setting<String>>) -> Loaded<Option<TableDestination>> {
    let Some((connection, table)) = part.connection(ConnectionKind::Database).zip(name) else { return Ok(None) };
    Ok(Some(TableDestination {
        connection: connection.name,
        table,
        is_query: false,
        mode: WriteMode::Append,
        columns: Some(columns(part)?),
        commit: Commit::Timed,
        keep_nulls: true,
        keep_identity: true,
        fast_load: None,
        timeout: 0,
        rejected: disposition(part.input(), "errorRowDisposition")?,
    }))
}

fn columns(part: &Part) -> Loaded<Vec<(ColumnRef, String)>> {
    let externals = Externals::of(part.input());
    // With no mapping at all, as when typed by hand, columns keep their names.
    let by_name = externals.is_empty() && part.input_columns().all(|column| externals.name(column).is_none());
    let mut columns = Vec::new();
    for column in part.input_columns() {
        part.check_properties(column, &[]);
        if let Some(there) = if by_name { Some(incoming_name(column)?) } else { externals.name(column) } {
            columns.push((part.incoming(column)?, there));
        }
    }
    part.own.needs(columns.first(), "mapped columns");
    Ok(columns)
}
