//! Users' SQL: how a batch is cut up for the driver, and what may not run inside a transaction.

use std::borrow::Cow;
use std::ops::ControlFlow;

use piton_expr::{Batch, DataType, Field, Value};

use super::error::Failure;
use super::product::Product;
use super::results::Cursor;
use super::session::{Odbc, Transaction};
use crate::database::cells::Survey;
use crate::database::{Adjustment, DbError, Dialect, EachBatch, Rows, bind};
use crate::sql::lexer::{Class, Token, Tokens, tokens};
use crate::sql::{Kind, Statement, classify, implicit_commit};

/// What goes to the driver in one call.
struct Part<'a> {
    sql: Cow<'a, str>,
    params: &'a [Value],
    tokens: Vec<Token<'a>>,
}

const TRANSACTION: &[&str] = &["TRAN", "TRANSACTION", "WORK"];

/// Whether the statement has a body with semicolons of its own.
fn opens_block(tokens: &[Token]) -> bool {
    const ROUTINES: &[&str] = &["PROCEDURE", "FUNCTION", "TRIGGER", "PACKAGE", "EVENT", "BODY"];
    let mut header = tokens.iter().take_while(|token| !token.is_any(&["(", "AS", "TABLE", "VIEW", "INDEX"]));
    tokens.has(0, "DECLARE")
        || tokens.has(0, "BEGIN") && tokens.len() > 1 && !tokens.has_any(1, TRANSACTION)
        || tokens.has(0, "CREATE")
            && header.any(|token| token.is_any(ROUTINES))
            && tokens.iter().any(|token| token.is_any(&["BEGIN", "IS", "AS", "DECLARE"]))
}

/// PostgreSQL's driver lets the server guess each parameter's type, which would make an integer of 5.0 in `? / 2`, and
/// a date of the time in `day < ?`.
fn with_types(statement: &Statement, params: &[Value]) -> String {
    let only_stores = statement.tokens.has(0, "INSERT") && !statement.tokens.iter().any(|token| token.is("SELECT"));
    let mut params = params.iter();
    statement.rewrite(|at, token, text| {
        text.push_str(token.text);
        let Some(value) = (token.class == Class::Marker).then(|| params.next()).flatten() else { return };
        text.push_str(match value.data_type {
            _ if statement.tokens.has(at + 1, "::") => "",
            DataType::I8 | DataType::Ui4 => "::int8",
            of if of.is_float() => "::float8",
            of if of.is_exact() || of == DataType::Ui8 => "::numeric",
            _ if only_stores => "",
            DataType::DbDate => "::date",
            DataType::DbTimestampOffset { .. } => "::timestamptz",
            of if of.has_date() => "::timestamp",
            _ => "",
        });
    })
}

/// Most drivers take one statement at a time. Transact-SQL goes whole, and a block takes the rest of its batch.
fn parts<'a>(sql: &'a str, params: &'a [Value], product: Product) -> Result<Vec<Part<'a>>, DbError> {
    let dialect = product.dialect();
    let statements = bind(sql, params, dialect)?;
    let markers = statements.iter().map(|(statement, _)| statement.markers()).sum();
    if markers != params.len() {
        return Err(DbError::marker_count(markers, params.len()));
    }
    let (mut parts, mut used) = (Vec::new(), 0);
    for (statement, own) in statements {
        if product.speaks_tsql() || matches!(dialect, Dialect::Odbc(_)) && opens_block(&statement.tokens) {
            // SQL*Plus ends a block with `/`.
            let sql = sql[statement.tokens[0].start..].trim_end();
            let sql = sql.strip_suffix("\n/").unwrap_or(sql);
            parts.push(Part { sql: sql.into(), params: &params[used..], tokens: tokens(sql, dialect).collect() });
            break;
        }
        used += own.len();
        let sql =
            if product == Product::Postgres { with_types(&statement, own).into() } else { statement.text().into() };
        parts.push(Part { sql, params: own, tokens: statement.tokens });
    }
    Ok(parts)
}

impl Odbc {
    /// Carries out a statement that begins or ends a transaction through ODBC's own calls, so that the driver and this
    /// session know of it. False for any other statement.
    fn control(&mut self, part: &Part) -> Result<bool, DbError> {
        let words = &part.tokens[..];
        let is_bare = words.skip(words.skip(1, TRANSACTION), &[";"]) == words.len();
        let is_open = self.transaction != Transaction::None;
        let sets_mode = words.has(0, "SET")
            && words
                .iter()
                .any(|word| word.is_any(&["AUTOCOMMIT", "@@AUTOCOMMIT", "CHAINED", "IMPLICIT_TRANSACTIONS"]));
        if is_bare && words.has_any(0, &["BEGIN", "START"]) {
            self.begin_transaction()?;
        } else if is_bare && words.has_any(0, &["COMMIT", "END"]) {
            is_open.then(|| self.commit_transaction()).transpose()?;
        } else if is_bare && words.has_any(0, &["ROLLBACK", "ABORT"]) {
            self.end_transaction(true);
        } else if words.has(0, "ROLLBACK") && words.has(words.skip(1, TRANSACTION), "TO") {
            self.recover(|link| link.run(&part.sql))?;
        } else if sets_mode
            || match self.product.speaks_tsql() {
                true => is_open && classify(&part.sql, Dialect::SqlServer).controls_transaction,
                false => words.has_any(0, &["BEGIN", "START", "COMMIT", "ROLLBACK", "XA"]) && !opens_block(words),
            }
        {
            return Err(DbError::rejected("through ODBC, piton cannot follow this way to begin or end a transaction")
                .help("write BEGIN TRANSACTION, COMMIT or ROLLBACK alone; in Transact-SQL, as a batch of its own"));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Refuses what would end the open transaction unasked, or outlast its rollback.
    fn guard(&mut self, part: &Part) -> Result<(), DbError> {
        if self.transaction == Transaction::None {
            return Ok(());
        }
        if let Some(word) = implicit_commit(&part.tokens).filter(|_| !self.has_transactional_ddl) {
            return Err(DbError::rejected(format!("on this database {word} cannot be part of a transaction"))
                .help("move it to a step outside the transaction; DELETE empties a table inside one"));
        }
        if self.product == Product::MySql {
            for table in classify(&part.sql, self.product.dialect()).writes {
                let (schema, name) =
                    table.split_once('.').map_or((None, &*table), |(schema, name)| (Some(schema), name));
                self.require_undoable(schema, name)?;
            }
        }
        Ok(())
    }

    /// A batch of Transact-SQL goes whole, so a transaction that it leaves open is one that the driver knows nothing of.
    fn refuse_stray_transaction(&mut self, part: &Part) -> Result<(), DbError> {
        if !self.product.speaks_tsql() || self.transaction != Transaction::None {
            return Ok(());
        }
        let may_begin = matches!(classify(&part.sql, Dialect::SqlServer).kind, Kind::Opaque(_));
        if may_begin
            && self.start().work(|link| link.text("SELECT @@TRANCOUNT", &[]))?.is_some_and(|depth| depth != "0")
        {
            self.work(|link| link.run("ROLLBACK TRANSACTION"))?;
            return Err(DbError::rejected("the batch left a transaction open, which is rolled back")
                .help("through ODBC, a transaction that outlasts its batch begins in a batch of its own"));
        }
        Ok(())
    }

    fn run_part(&mut self, part: &Part, want: Rows) -> Result<Option<Batch>, DbError> {
        if self.control(part)? {
            return Ok(None);
        }
        self.guard(part)?;
        self.may_have_temporary_tables |= part.tokens.iter().take(4).any(|word| word.is_any(&["TEMPORARY", "CALL"]));
        let outcome = self.work(|link| link.query(&part.sql, part.params, want));
        let tidy = self.refuse_stray_transaction(part);
        outcome.and_then(|batch| tidy.map(|()| batch))
    }

    pub(super) fn run_batch(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        let mut first = None;
        for part in parts(sql, params, self.product)? {
            let batch = self.run_part(&part, if first.is_none() { want } else { Rows::None })?;
            first = first.or(batch);
        }
        Ok(first)
    }

    pub(super) fn find_adjustments(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Option<Adjustment>>, DbError> {
        let query = parts(sql, params, self.product)?.pop().ok_or_else(DbError::no_result)?;
        let columns = self.work(|link| link.describe(&query.sql, query.params))?;
        Ok(columns.iter().map(|column| column.adjustment(self.product)).collect())
    }

    pub(super) fn fields(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Field>, DbError> {
        let product = self.product;
        let query = parts(sql, params, product)?.pop().ok_or_else(DbError::no_result)?;
        let columns = self.work(|link| link.describe(&query.sql, query.params))?;
        if columns.is_empty() {
            return Err(DbError::no_result().help("an ODBC driver may not know a procedure's columns before it runs"));
        }
        let types: Vec<_> = columns.iter().map(|column| column.result_type(product)).collect();
        let mut surveys = vec![Survey::of_decimals(); columns.len()];
        let surveys_values = types.contains(&None) && classify(sql, product.dialect()).kind == Kind::Read;
        if surveys_values {
            let survey = |cursor: &mut Cursor| {
                cursor.stream(|grid| {
                    let open = grid.columns.iter().zip(&mut surveys).zip(&types).filter(|(_, known)| known.is_none());
                    open.for_each(|((cells, survey), _)| cells.iter().for_each(|cell| survey.see(cell)));
                    ControlFlow::Continue(())
                })
            };
            self.work(|link| link.send(&query.sql, query.params, survey))?;
        }
        let found = surveys.iter().map(|survey| if surveys_values { survey.data_type() } else { DataType::STRING });
        let types = types.into_iter().zip(found).map(|(declared, found)| declared.unwrap_or(found));
        Ok(columns.into_iter().zip(types).map(|(column, data_type)| Field { name: column.name, data_type }).collect())
    }

    pub(super) fn stream(
        &mut self,
        sql: &str,
        params: &[Value],
        types: &[Option<DataType>],
        each: &mut EachBatch,
    ) -> Result<(), DbError> {
        let mut parts = parts(sql, params, self.product)?;
        let query = parts.pop().ok_or_else(DbError::no_result)?;
        parts.iter().try_for_each(|part| self.run_part(part, Rows::None).map(drop))?;
        self.guard(&query)?;
        let is_typed = !types.is_empty() && !types.contains(&None);
        let fields = if is_typed { Vec::new() } else { self.fields(&query.sql, query.params)? };
        let read = |cursor: &mut Cursor| {
            let type_of = |at: usize| {
                let described = fields.get(at).map(|field| field.data_type).or(cursor.types[at]);
                types.get(at).copied().flatten().or(described).unwrap_or(DataType::STRING)
            };
            let types: Vec<_> = (0..cursor.columns.len()).map(type_of).collect();
            for (column, wanted) in cursor.columns.iter().zip(&types) {
                if column.hides_zone() && matches!(wanted, DataType::DbTimestampOffset { .. }) {
                    let message = format!("the ODBC driver leaves out the time zone of column `{}`", column.name);
                    return Err(Failure::Own(DbError::rejected(message).help("cast it to text in the query")));
                }
            }
            cursor.stream(|grid| {
                each(grid.columns.iter().zip(&types).map(|(cells, to)| cells.to_column(*to)).collect(), grid.rows())
            })
        };
        if self.work(|link| link.send(&query.sql, query.params, read))? { Ok(()) } else { Err(DbError::no_result()) }
    }
}
