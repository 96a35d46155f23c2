//! Statements with parameters. Values travel as text, as the type that the server infers where that loses nothing.

use std::cell::LazyCell;
use std::io;

use fallible_iterator::FallibleIterator;
use piton_expr::{Column, TextStyle, TextWriter, Value};
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::results::{Heading, read_heading};
use super::types::{self, Type};
use super::wire::{Status, Wire};
use crate::database::{DbError, DbErrorKind};
use crate::sql::lexer::Class;
use crate::sql::partners::{Partner, partners};
use crate::sql::{Dialect, Kind, Statement, classify};

/// A statement whose parameters have their types.
pub struct Prepared {
    sql: String,
    types: Vec<u32>,
    /// The types that the statement alone suggests, and whether each value fitted its own, which decided `types`.
    inferred: Vec<u32>,
    pub fits: Vec<bool>,
    pub values: Vec<Option<Vec<u8>>>,
    pub heading: Heading,
}

/// The value as the server reads it for this type.
pub fn spell(value: &Value, as_type: Type) -> Result<Option<Vec<u8>>, String> {
    let fitted = as_type.fit(&Column::repeat(value, 1));
    if let Some(fault) = fitted.faults.into_iter().next() {
        return Err(fault.message);
    }
    Ok((!value.is_null()).then(|| {
        let mut text = if fitted.column.data_type.is_binary() { b"\\x".to_vec() } else { Vec::new() };
        TextWriter::new(&fitted.column, &TextStyle::strict()).write(0, &mut text);
        text
    }))
}

/// The statement with `$1`, `$2` and so on for its markers.
fn numbered(statement: &Statement, params: &[Value]) -> String {
    let mut number = 0;
    statement.rewrite(|_, token, sql| {
        if token.class == Class::Marker && !params.is_empty() {
            number += 1;
            sql.push_str(&format!(" ${number} {}", &token.text[1..]));
        } else {
            sql.push_str(token.text);
        }
    })
}

impl Prepared {
    /// Leaves every type to the server, and knows no heading.
    pub fn unasked(statement: &Statement, params: &[Value]) -> Result<Self, DbError> {
        let values =
            params.iter().map(|value| spell(value, Type::holding(value.data_type)).map_err(DbError::about_data));
        let (sql, values) = (numbered(statement, params), values.collect::<Result<_, _>>()?);
        Ok(Self { sql, values, types: Vec::new(), inferred: Vec::new(), fits: Vec::new(), heading: Heading::new() })
    }

    pub fn new(wire: &mut Wire, statement: &Statement, params: &[Value]) -> Result<Self, DbError> {
        let sql = numbered(statement, params);
        let own_types = |of_text: bool| -> Vec<u32> {
            let own = |value: &Value| {
                if value.data_type.is_text() && !of_text { 0 } else { Type::holding(value.data_type).oid }
            };
            params.iter().map(own).collect()
        };
        let first_probe = probe(wire, &sql, &[])?;
        let inferred = first_probe.as_ref().map_or(Vec::new(), |(inferred, _)| inferred.clone());
        let (types, heading) = match first_probe {
            Ok((inferred, heading)) => {
                let only_reads = LazyCell::new(|| classify(statement.text(), Dialect::Postgres).kind == Kind::Read);
                let partners = LazyCell::new(|| partners(&statement.tokens));
                let is_not_stored = |at| *only_reads || matches!(partners.get(&at), Some(Partner::ComparedWith(_)));
                let places = (0..statement.tokens.len()).filter(|&at| statement.tokens[at].class == Class::Marker);
                let better = params.iter().zip(&inferred).zip(places);
                let better: Vec<_> =
                    better.map(|((value, &oid), at)| better_type(value, oid, || is_not_stored(at))).collect();
                if better[..] == inferred[..better.len()] {
                    (inferred, heading)
                } else {
                    probe(wire, &sql, &better)?.unwrap_or((inferred, heading))
                }
            }
            Err(error) if params.is_empty() => return Err(error),
            // The statement alone may not settle the types, as in `? IS NULL` or `? + ?`.
            Err(error) => match probe(wire, &sql, &own_types(false))? {
                Ok(found) => found,
                Err(_) => probe(wire, &sql, &own_types(true))?.map_err(|_| error)?,
            },
        };
        if types.len() != params.len() {
            return Err(DbError::rejected("the statement has a `$` parameter").help("write `?` for each parameter"));
        }
        let spelled = params.iter().zip(&types).enumerate().map(|(index, (value, &oid))| {
            spell(value, Type::plain(oid)).map_err(|cause| {
                DbError::about_data(format!("parameter {}: {cause}", index + 1))
                    .help("PostgreSQL takes the type from the statement; to choose another, write a cast such as `?::numeric`")
            })
        });
        let values = spelled.collect::<Result<_, _>>()?;
        let fits = params.iter().zip(&inferred).map(|(value, &oid)| spell(value, Type::plain(oid)).is_ok()).collect();
        Ok(Self { values, sql, types, inferred, fits, heading })
    }

    /// Other values of the same types, if [`Self::new`] would choose the same for them.
    pub fn respell(&self, params: &[Value]) -> Option<Vec<Option<Vec<u8>>>> {
        let each = params.iter().zip(&self.types).enumerate().map(|(index, (value, &oid))| {
            let is_alike = self.inferred.get(index).is_none_or(|&inferred| {
                inferred == oid || spell(value, Type::plain(inferred)).is_ok() == self.fits[index]
            });
            spell(value, Type::plain(oid)).ok().filter(|_| is_alike)
        });
        each.collect()
    }

    pub fn put_parse(&self, wire: &mut Wire) -> Result<(), DbError> {
        wire.put(|output| frontend::parse("", &self.sql, self.types.iter().copied(), output))
    }

    pub fn put_bind(wire: &mut Wire, values: &[Option<Vec<u8>>]) -> Result<(), DbError> {
        let write = |value: &Option<Vec<u8>>, output: &mut bytes::BytesMut| {
            output.extend_from_slice(value.as_deref().unwrap_or_default());
            Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
        };
        wire.put(|output| {
            frontend::bind("", "", [], values, write, [], output)
                .map_err(|_| io::Error::other("the parameters are too large"))
        })
    }

    /// Adds the messages that run it, with results as text.
    pub fn put(&self, wire: &mut Wire) -> Result<(), DbError> {
        self.put_parse(wire)?;
        Self::put_bind(wire, &self.values)?;
        wire.put(|output| {
            frontend::describe(b'P', "", output)?;
            frontend::execute("", 0, output)?;
            frontend::sync(output);
            Ok(())
        })
    }
}

/// The value's own type where the inferred one would change the statement's meaning: text for `SELECT ?`, or an
/// integer for `? / 2`. A value that may be stored gets it only if it fits either, since assignment would round.
fn better_type(value: &Value, inferred: u32, is_not_stored: impl Fn() -> bool) -> u32 {
    let own = value.data_type;
    let fits = || spell(value, Type::plain(inferred)).is_ok();
    let is_better = match inferred {
        types::TEXT => !own.is_text() && is_not_stored(),
        types::INT2 | types::INT4 | types::INT8 if own.is_number() => {
            if fits() {
                !own.is_integer()
            } else {
                is_not_stored()
            }
        }
        types::DATE => own.has_date() && !fits() && is_not_stored(),
        _ => own.is_number() && !fits() && is_not_stored(),
    };
    if is_better { Type::holding(own).oid } else { inferred }
}

type Shape = (Vec<u32>, Heading);

/// Asks for the types of a statement's parameters and columns. The inner error is the server's refusal, which leaves
/// an open transaction unharmed.
fn probe(wire: &mut Wire, sql: &str, declared: &[u32]) -> Result<Result<Shape, DbError>, DbError> {
    if wire.status == Status::Failed {
        return Err(DbError::transaction_failed());
    }
    let guarded = wire.status == Status::InTransaction;
    if guarded {
        wire.put_query("SAVEPOINT piton_probe")?;
    }
    wire.put(|output| {
        frontend::parse("", sql, declared.iter().copied(), output)?;
        frontend::describe(b'S', "", output)?;
        frontend::sync(output);
        Ok(())
    })?;
    if guarded {
        wire.put_query("ROLLBACK TO piton_probe; RELEASE piton_probe")?;
    }
    let guard = |wire: &mut Wire| if guarded { wire.exchange(|_, _| Ok(())) } else { Ok(()) };
    let saved = guard(wire);
    let mut shape = Shape::default();
    let described = wire.exchange(|wire, message| {
        match message {
            Message::ParameterDescription(body) => {
                shape.0 = body.parameters().collect().map_err(|error| wire.lose(error))?
            }
            Message::RowDescription(body) => shape.1 = read_heading(&body).map_err(|error| wire.lose(error))?,
            _ => {}
        }
        Ok(())
    });
    saved.and(guard(wire))?;
    match described {
        Err(error) if error.kind != DbErrorKind::Rejected => Err(error),
        described => Ok(described.map(|()| shape)),
    }
}
