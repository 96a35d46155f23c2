//! The driver's handles. odbc-api's own cursors and inserters only log warnings, some of which mean lost data, and
//! cannot be cancelled, so this works one level below them.

use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use odbc_api::ConnectionOptions;
use odbc_api::handles::{self, Diagnostics, Record, SqlResult, SqlText, Statement as _, StatementImpl};
use odbc_api::sys::{self, CDataType, Desc, InfoType, ParamType, Pointer, SqlDataType, SqlReturn, StatementAttribute};
use parking_lot::Mutex;

use super::bind::Array;
use super::error::{Failure, Report};
use super::types::Described;
use crate::database::DbError;

const LOGIN_SECONDS: u32 = 15;

/// Reaches the running statement from another thread.
#[derive(Default)]
pub struct Interrupt {
    is_asked: AtomicBool,
    /// The handle of the statement that is inside the driver.
    running: Mutex<Option<usize>>,
}

impl Interrupt {
    pub fn ask(&self) {
        self.is_asked.store(true, Ordering::SeqCst);
        if let Some(handle) = &*self.running.lock() {
            // SAFETY: the statement lives while it is in `running`, and ODBC allows this call from another thread.
            let _ = unsafe { sys::SQLCancel(sys::HStmt(*handle as Pointer)) };
        }
    }

    pub fn is_asked(&self) -> bool {
        self.is_asked.load(Ordering::SeqCst)
    }

    pub fn forget(&self) {
        self.is_asked.store(false, Ordering::SeqCst);
    }

    pub fn check(&self) -> Result<(), DbError> {
        if self.is_asked() { Err(DbError::cancelled()) } else { Ok(()) }
    }
}

fn reports(handle: &impl Diagnostics) -> Vec<Report> {
    let mut record = Record::with_capacity(512);
    (1..i16::MAX).map_while(|at| record.fill_from(handle, at).then(|| Report::of(&record))).collect()
}

/// False if there is no data. A warning that tells of an error or a cut value is a failure.
fn check(result: SqlResult<()>, handle: &impl Diagnostics) -> Result<bool, Failure> {
    match result {
        SqlResult::Success(()) => Ok(true),
        SqlResult::NoData => Ok(false),
        SqlResult::SuccessWithInfo(()) => {
            let mut reports = reports(handle);
            reports.retain(|report| report.is_error() || report.is_truncation());
            if reports.is_empty() { Ok(true) } else { Err(Failure::Driver(reports)) }
        }
        _ => Err(Failure::Driver(reports(handle))),
    }
}

fn result(code: SqlReturn) -> SqlResult<()> {
    match code {
        SqlReturn::SUCCESS => SqlResult::Success(()),
        SqlReturn::SUCCESS_WITH_INFO => SqlResult::SuccessWithInfo(()),
        SqlReturn::NO_DATA => SqlResult::NoData,
        _ => SqlResult::Error { function: "" },
    }
}

pub struct Connection {
    handle: ManuallyDrop<handles::Connection<'static>>,
    pub interrupt: Arc<Interrupt>,
}

impl Connection {
    pub fn open(text: &str) -> Result<Self, Report> {
        let options = ConnectionOptions { login_timeout_sec: Some(LOGIN_SECONDS), ..ConnectionOptions::default() };
        match odbc_api::environment().and_then(|manager| manager.connect_with_connection_string(text, options)) {
            Ok(open) => Ok(Self { handle: ManuallyDrop::new(open.into_handle()), interrupt: Arc::default() }),
            Err(odbc_api::Error::Diagnostics { record, .. }) => Err(Report::of(&record)),
            Err(other) => Err(Report { state: String::new(), number: 0, message: other.to_string() }),
        }
    }

    pub fn product_name(&self) -> Result<String, Failure> {
        let mut name = Vec::with_capacity(256);
        check(self.handle.fetch_database_management_system_name(&mut name), &*self.handle)?;
        Ok(String::from_utf16_lossy(&name))
    }

    /// `SQL_TXN_CAPABLE`.
    pub fn transaction_support(&self) -> Result<u16, Failure> {
        let mut answer = [0_u16; 4];
        let (kind, out) = (InfoType::TransactionCapable, answer.as_mut_ptr().cast());
        // SAFETY: the answer is one 16-bit number.
        check(result(unsafe { sys::SQLGetInfoW(self.handle.as_sys(), kind, out, 2, null_mut()) }), &*self.handle)?;
        Ok(answer[0])
    }

    pub fn set_autocommit(&self, is_on: bool) -> Result<(), Failure> {
        match self.handle.set_autocommit(is_on) {
            SqlResult::Success(()) => Ok(()),
            // With a warning the driver may have kept the other mode.
            _ => Err(Failure::Driver(reports(&*self.handle))),
        }
    }

    pub fn end_transaction(&self, commits: bool) -> Result<(), Failure> {
        check(if commits { self.handle.commit() } else { self.handle.rollback() }, &*self.handle).map(drop)
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.handle.is_dead(), SqlResult::Success(true))
    }

    pub fn statement(&self) -> Result<Statement<'_>, Failure> {
        match self.handle.allocate_statement() {
            SqlResult::Success(handle) | SqlResult::SuccessWithInfo(handle) => {
                Ok(Statement { handle: ManuallyDrop::new(handle), interrupt: &self.interrupt, statuses: Vec::new() })
            }
            _ => Err(Failure::Driver(reports(&*self.handle))),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Oracle commits what is open at a tidy disconnection.
        let _ = self.handle.rollback();
        if !self.handle.disconnect().is_err() {
            // SAFETY: it is not used again. odbc-api panics if it is freed while still connected.
            unsafe { ManuallyDrop::drop(&mut self.handle) }
        }
    }
}

/// It borrows the arrays that are bound to it, since the driver keeps their addresses.
pub struct Statement<'a> {
    handle: ManuallyDrop<StatementImpl<'a>>,
    interrupt: &'a Interrupt,
    /// What the driver says of each row of the arrays.
    statuses: Vec<u16>,
}

impl Drop for Statement<'_> {
    fn drop(&mut self) {
        // SAFETY: it is not used again. odbc-api would panic on the error that a lost connection can give here.
        let _ = unsafe { sys::SQLFreeHandle(sys::HandleType::Stmt, self.handle.as_sys().as_handle()) };
    }
}

impl<'a> Statement<'a> {
    fn check(&self, code: SqlReturn) -> Result<bool, Failure> {
        check(result(code), &*self.handle)
    }

    fn interruptibly(&mut self, call: impl FnOnce(&mut StatementImpl) -> SqlResult<()>) -> Result<bool, Failure> {
        *self.interrupt.running.lock() = Some(self.handle.as_sys().0 as usize);
        let outcome = self.interrupt.check().map(|()| call(&mut self.handle));
        *self.interrupt.running.lock() = None;
        check(outcome?, &*self.handle)
    }

    /// The arrays all have `rows` values.
    pub fn bind(&mut self, arrays: &'a [Array], rows: usize) -> Result<(), Failure> {
        let handle = self.handle.as_sys();
        for (number, array) in (1..=u16::MAX).zip(arrays) {
            assert_eq!(array.lengths.len(), rows);
            let Array { c_type, sql_type, size, scale, width, .. } = *array;
            let (values, lengths) = (array.words.as_ptr().cast_mut().cast(), array.lengths.as_ptr().cast_mut());
            // SAFETY: the array outlives the statement and has `rows` values of `width` bytes. Inputs are only read.
            self.check(unsafe {
                let input = ParamType::Input;
                sys::SQLBindParameter(
                    handle,
                    number,
                    input,
                    c_type,
                    sql_type,
                    size,
                    scale,
                    values,
                    width as isize,
                    lengths,
                )
            })?;
        }
        if rows > 1 {
            self.statuses = vec![0; rows];
            let statuses = self.statuses.as_mut_ptr().cast();
            for (name, value) in
                [(StatementAttribute::ParamsetSize, rows as Pointer), (StatementAttribute::ParamStatusPtr, statuses)]
            {
                // SAFETY: the arrays and the statuses have that many rows, and outlive the handle.
                // With a warning the driver has chosen another size, and would drop rows.
                if unsafe { sys::SQLSetStmtAttrW(handle, name, value, 0) } != SqlReturn::SUCCESS {
                    return Err(DbError::rejected("the ODBC driver does not take arrays of parameters").into());
                }
            }
        }
        Ok(())
    }

    pub fn prepare(&mut self, sql: &str) -> Result<(), Failure> {
        self.interruptibly(|handle| handle.prepare(&SqlText::new(sql))).map(drop)
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), Failure> {
        const FAILED_OR_UNUSED: [u16; 2] = [5, 7];
        // SAFETY: whatever is bound is borrowed for as long as the statement lives.
        self.interruptibly(|handle| unsafe { handle.exec_direct(&SqlText::new(sql)) })?;
        match self.statuses.iter().any(|status| FAILED_OR_UNUSED.contains(status)) {
            true => Err(Failure::Driver(reports(&*self.handle))),
            false => Ok(()),
        }
    }

    /// How many rows the statement changed, if the driver knows.
    pub fn changed_rows(&mut self) -> Option<usize> {
        let SqlResult::Success(count) = self.handle.row_count() else { return None };
        count.try_into().ok()
    }

    pub fn next_result(&mut self) -> Result<bool, Failure> {
        // SAFETY: as for `execute`. An interrupt that came too late to stop the work must not report it as undone.
        check(unsafe { self.handle.more_results() }, &*self.handle)
    }

    /// `may_block` is false for a driver that has every row already, and whose cancel would free them under us.
    pub fn next_row(&mut self, may_block: bool) -> Result<bool, Failure> {
        // SAFETY: no column is bound.
        let fetch = |handle: &mut StatementImpl| unsafe { handle.fetch() };
        let has_row = if may_block { self.interruptibly(fetch) } else { check(fetch(&mut self.handle), &*self.handle) };
        // A result that was cut short must not pass for a whole one.
        self.interrupt.check()?;
        has_row
    }

    /// Appends the whole of a value to `bytes`, in as many parts as it takes. False if it is null.
    pub fn value(
        &mut self,
        column: usize,
        as_type: CDataType,
        part: &mut [u64],
        bytes: &mut Vec<u8>,
    ) -> Result<bool, Failure> {
        let (handle, size) = (self.handle.as_sys(), size_of_val(part));
        let room =
            size - [CDataType::Char, CDataType::WChar].iter().position(|text| *text == as_type).map_or(0, |at| at + 1);
        loop {
            let (mut left, out) = (0, part.as_mut_ptr().cast());
            // SAFETY: `part` has `size` bytes.
            let code = unsafe { sys::SQLGetData(handle, column as u16 + 1, as_type, out, size as isize, &mut left) };
            let has_more = code == SqlReturn::SUCCESS_WITH_INFO && (left == sys::NO_TOTAL || left > room as isize);
            if !has_more && !self.check(code)? {
                return Ok(true);
            }
            let length = match usize::try_from(left) {
                _ if has_more => room,
                _ if left == sys::NULL_DATA => return Ok(false),
                Ok(length) if length <= room => length,
                _ => return Err(DbError::other("the ODBC driver cut a value short").into()),
            };
            // SAFETY: `part` has more than `length` bytes, all initialised.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(part.as_ptr().cast(), length) });
            if !has_more {
                return Ok(true);
            }
        }
    }

    /// None for a statement that gives no rows.
    pub fn columns(&mut self) -> Result<Vec<Described>, Failure> {
        let mut count = 0;
        // SAFETY: it writes one number.
        self.check(unsafe { sys::SQLNumResultCols(self.handle.as_sys(), &mut count) })?;
        (1..=count as u16).map(|number| self.column(number)).collect()
    }

    fn column(&mut self, number: u16) -> Result<Described, Failure> {
        const UNITS: i16 = 1024;
        let handle = self.handle.as_sys();
        let (mut name, mut type_name) = ([0_u16; UNITS as usize], [0_u16; UNITS as usize]);
        let (mut sql_type, mut size, mut scale, mut nulls) = (SqlDataType(0), 0, 0, sys::Nullability::UNKNOWN);
        let (mut is_unsigned, mut is_identity, mut length) = (0, 0, 0);
        // SAFETY: each call is told the size of its buffer, and the other pointers are to single numbers.
        unsafe {
            let out = name.as_mut_ptr();
            let code = sys::SQLDescribeColW(
                handle,
                number,
                out,
                UNITS,
                &mut length,
                &mut sql_type,
                &mut size,
                &mut scale,
                &mut nulls,
            );
            self.check(code)?;
            let out = type_name.as_mut_ptr().cast();
            self.check(sys::SQLColAttributeW(handle, number, Desc::TypeName, out, UNITS, &mut length, null_mut()))?;
            for (fact, out) in [(Desc::Unsigned, &mut is_unsigned), (Desc::AutoUniqueValue, &mut is_identity)] {
                self.check(sys::SQLColAttributeW(handle, number, fact, null_mut(), 0, null_mut(), out))?;
            }
        }
        let text = |units: &[u16]| String::from_utf16_lossy(units.split(|&unit| unit == 0).next().unwrap_or_default());
        Ok(Described {
            name: text(&name),
            type_name: text(&type_name).to_lowercase(),
            sql_type,
            size,
            scale,
            is_nullable: nulls != sys::Nullability::NO_NULLS,
            is_unsigned: is_unsigned != 0,
            is_identity: is_identity != 0,
        })
    }

    /// Makes a part of the catalog the statement's result.
    pub fn list(&mut self, listing: Listing) -> Result<(), Failure> {
        let handle = self.handle.as_sys();
        // SAFETY: each text is given with its length, and a null one stands for any.
        let code = unsafe {
            match listing {
                Listing::Tables => sys::SQLTablesW(handle, null(), 0, null(), 0, null(), 0, null(), 0),
                Listing::Types(sql_type) => sys::SQLGetTypeInfo(handle, sql_type),
                Listing::Columns(table) => {
                    let table = SqlText::new(table);
                    let length = i16::try_from(table.len_char()).unwrap_or(i16::MAX);
                    sys::SQLColumnsW(handle, null(), 0, null(), 0, table.ptr(), length, null(), 0)
                }
            }
        };
        self.check(code).map(drop)
    }
}

pub enum Listing<'a> {
    Tables,
    /// Of every table of that name.
    Columns(&'a str),
    Types(SqlDataType),
}
