//! A virtual table that shows SQLite the cells of a piece, with no copy and no parameter for each value.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use rusqlite::{Connection, ffi};

use super::stored::Stored;
use crate::database::cells::Cell;

pub struct Piece {
    /// Selects from [`NAME`].
    pub insert: Arc<str>,
    pub columns: Vec<Stored>,
    pub rows: usize,
}

/// What the table shows while one statement runs.
struct View<'a> {
    columns: &'a [Stored],
    rows: Range<usize>,
    /// The row at which the cursor was closed.
    last_read: std::cell::Cell<Option<usize>>,
}

const MODULE_NAME: &CStr = c"piton_rows";

/// The table has the columns `c0`, `c1` and so on.
pub const NAME: &str = "piton_rows";

/// Runs the piece's statement over some of its rows. An error comes with the row that was in hand, if one was.
pub fn insert(
    connection: &Connection,
    piece: &Piece,
    rows: Range<usize>,
) -> Result<(), (rusqlite::Error, Option<usize>)> {
    let view = View { columns: &piece.columns, rows, last_read: None.into() };
    // SAFETY: the handle is open. The module is dropped below, after the only statement that uses it has been
    // finalized, so SQLite never reaches `view` or the cells once this function has returned.
    let inserted = unsafe {
        let (db, view) = (connection.handle(), ptr::from_ref(&view).cast_mut().cast());
        // If this fails, the statement says that the table is missing.
        ffi::sqlite3_create_module_v2(db, MODULE_NAME.as_ptr(), &MODULE, view, None);
        let inserted = connection.execute(&piece.insert, []);
        ffi::sqlite3_create_module_v2(db, MODULE_NAME.as_ptr(), ptr::null(), ptr::null_mut(), None);
        inserted
    };
    inserted.map(drop).map_err(|error| (error, view.last_read.get().filter(|row| view.rows.contains(row))))
}

/// Without `xCreate` the table exists under the module's name, and leaves nothing in the file.
static MODULE: ffi::sqlite3_module = ffi::sqlite3_module {
    xConnect: Some(connect),
    xBestIndex: Some(best_index),
    xDisconnect: Some(disconnect),
    xOpen: Some(open),
    xClose: Some(close),
    xFilter: Some(filter),
    xNext: Some(next),
    xEof: Some(eof),
    xColumn: Some(column),
    xRowid: Some(row_id),
    // SAFETY: the other fields are a version number and optional functions.
    ..unsafe { std::mem::zeroed() }
};

#[repr(C)]
struct Table<'a> {
    base: ffi::sqlite3_vtab,
    view: &'a View<'a>,
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    view: &'a View<'a>,
    row: usize,
}

unsafe extern "C" fn connect(
    db: *mut ffi::sqlite3,
    view: *mut c_void,
    _: c_int,
    _: *const *const c_char,
    table: *mut *mut ffi::sqlite3_vtab,
    _: *mut *mut c_char,
) -> c_int {
    // SAFETY: `view` is what `insert` registered, and `table` is SQLite's place for the result.
    unsafe {
        let view = &*view.cast::<View>();
        let columns: Vec<_> = (0..view.columns.len().max(1)).map(|index| format!("c{index}")).collect();
        let shape = CString::new(format!("CREATE TABLE x({})", columns.join(","))).unwrap_or_default();
        let status = ffi::sqlite3_declare_vtab(db, shape.as_ptr());
        if status == ffi::SQLITE_OK {
            *table = Box::into_raw(Box::new(Table { base: ffi::sqlite3_vtab::default(), view })).cast();
        }
        status
    }
}

unsafe extern "C" fn best_index(_: *mut ffi::sqlite3_vtab, _: *mut ffi::sqlite3_index_info) -> c_int {
    ffi::SQLITE_OK
}

unsafe extern "C" fn disconnect(table: *mut ffi::sqlite3_vtab) -> c_int {
    // SAFETY: `connect` made the box, and SQLite gives it back once.
    drop(unsafe { Box::from_raw(table.cast::<Table>()) });
    ffi::SQLITE_OK
}

unsafe extern "C" fn open(table: *mut ffi::sqlite3_vtab, cursor: *mut *mut ffi::sqlite3_vtab_cursor) -> c_int {
    // SAFETY: `connect` made `table`, and `cursor` is SQLite's place for the result.
    unsafe {
        let view = (*table.cast::<Table>()).view;
        *cursor = Box::into_raw(Box::new(Cursor { base: ffi::sqlite3_vtab_cursor::default(), view, row: 0 })).cast();
    }
    ffi::SQLITE_OK
}

unsafe extern "C" fn close(cursor: *mut ffi::sqlite3_vtab_cursor) -> c_int {
    // SAFETY: `open` made the box, and SQLite gives it back once.
    let cursor = unsafe { Box::from_raw(cursor.cast::<Cursor>()) };
    cursor.view.last_read.set(Some(cursor.row));
    ffi::SQLITE_OK
}

unsafe extern "C" fn filter(
    cursor: *mut ffi::sqlite3_vtab_cursor,
    _: c_int,
    _: *const c_char,
    _: c_int,
    _: *mut *mut ffi::sqlite3_value,
) -> c_int {
    // SAFETY: `open` made the cursor.
    let cursor = unsafe { &mut *cursor.cast::<Cursor>() };
    cursor.row = cursor.view.rows.start;
    ffi::SQLITE_OK
}

unsafe extern "C" fn next(cursor: *mut ffi::sqlite3_vtab_cursor) -> c_int {
    // SAFETY: `open` made the cursor.
    unsafe { (*cursor.cast::<Cursor>()).row += 1 };
    ffi::SQLITE_OK
}

unsafe extern "C" fn eof(cursor: *mut ffi::sqlite3_vtab_cursor) -> c_int {
    // SAFETY: `open` made the cursor.
    let cursor = unsafe { &*cursor.cast::<Cursor>() };
    (cursor.row >= cursor.view.rows.end).into()
}

unsafe extern "C" fn column(
    cursor: *mut ffi::sqlite3_vtab_cursor,
    result: *mut ffi::sqlite3_context,
    index: c_int,
) -> c_int {
    // SAFETY: `open` made the cursor. The cells outlive the statement, so SQLite need not copy their bytes.
    unsafe {
        let cursor = &*cursor.cast::<Cursor>();
        match cursor.view.columns[index as usize].get(cursor.row) {
            Cell::Null => {}
            Cell::Int(int) => ffi::sqlite3_result_int64(result, int),
            Cell::Float(float) => ffi::sqlite3_result_double(result, float),
            Cell::Text(text) => ffi::sqlite3_result_text64(
                result,
                text.as_ptr().cast(),
                text.len() as u64,
                ffi::SQLITE_STATIC(),
                ffi::SQLITE_UTF8 as u8,
            ),
            Cell::Blob(blob) => {
                ffi::sqlite3_result_blob64(result, blob.as_ptr().cast(), blob.len() as u64, ffi::SQLITE_STATIC())
            }
        }
    }
    ffi::SQLITE_OK
}

unsafe extern "C" fn row_id(cursor: *mut ffi::sqlite3_vtab_cursor, id: *mut ffi::sqlite3_int64) -> c_int {
    // SAFETY: `open` made the cursor, and `id` is SQLite's place for the result.
    unsafe { *id = (*cursor.cast::<Cursor>()).row as i64 };
    ffi::SQLITE_OK
}
