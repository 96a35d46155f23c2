//! Seeded tables of every type, and their copies in SQLite.

use std::cmp::Ordering;

use piton_expr::DataType::{self, *};
use piton_expr::{Column, ColumnBuilder, Datum, collation};
use rusqlite::Connection;
use rusqlite::types::Value as Sql;

pub type Row = Vec<Datum>;

/// The first `KEY_TYPES` can be keys.
pub const TYPES: [DataType; 29] = [
    Bool,
    I1,
    I2,
    I4,
    I8,
    Ui1,
    Ui2,
    Ui4,
    Ui8,
    R4,
    R8,
    Cy,
    Decimal { scale: 3 },
    Numeric { precision: 38, scale: 10 },
    Str { length: 8000, code_page: 65001 },
    WStr { length: 4000 },
    Bytes { length: 8000 },
    Guid,
    Date,
    DbDate,
    DbTime,
    DbTime2 { scale: 7 },
    DbTimestamp,
    DbTimestamp2 { scale: 7 },
    DbTimestampOffset { scale: 7 },
    FileTime,
    Text { code_page: 65001 },
    NText,
    Image,
];
pub const KEY_TYPES: usize = 26;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % end
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

pub fn text(text: &str) -> Datum {
    Datum::Text(text.into())
}

/// A type's awkward values, and null.
fn pool(data_type: DataType) -> Vec<Datum> {
    const SECOND: i128 = 10_000_000;
    let ints = |values: &[i128]| values.iter().map(|&value| Datum::Int(value)).collect();
    let long = |length: usize, end: &str| "long ".repeat(60)[..length].to_owned() + end;
    let mut values: Vec<Datum> = match data_type {
        Bool => vec![Datum::Bool(false), Datum::Bool(true)],
        R4 | R8 => [0.0, -0.0, 1.5, -1.5, 3.25, f32::MAX, f32::MIN_POSITIVE, f32::NEG_INFINITY, f32::INFINITY]
            .map(|value| Datum::Float(value.into()))
            .into(),
        Guid => [(0, 0), (0, 9), (0, 0xA0), (3, 1), (10, 0xFF), (15, 1)]
            .map(|(place, byte)| Datum::Bytes((0..16).map(|at| if at == place { byte } else { 0 }).collect()))
            .into(),
        Bytes { .. } | Image => [&[][..], &[0], &[0, 0], &[0, 1], &[1], &[255, 0], &[7; 253], &[7; 254]]
            .map(|it| Datum::Bytes(it.into()))
            .into(),
        _ if data_type.is_text() => (["", " ", "a", "A", "a ", "á", "B", "co-op", "coop", "10", "9", "\0", "日本"]
            .map(text))
        .into_iter()
        .chain([long(13, ""), long(253, ""), long(253, "a"), long(253, "B")].map(Datum::Text))
        .collect(),
        DbDate => ints(&[-719_162, -1, 0, 19_000, 2_932_896]),
        DbTime | DbTime2 { .. } => ints(&[0, SECOND, 86_399 * SECOND]),
        DbTimestampOffset { .. } => [(0, 0), (0, 60), (0, -300), (-SECOND, 840), (1, -840), (1 << 55, 0)]
            .map(|(utc, minutes): (i128, i16)| Datum::Int(utc << 16 | i128::from(minutes as u16)))
            .into(),
        _ if data_type.is_temporal() => ints(&[-SECOND << 30, -SECOND, 0, SECOND, 1_700_000_000 * SECOND]),
        _ => {
            let (least, most) = data_type.range().into_inner();
            let near =
                [least, least + 1, -257, -256, -129, -128, -1, 0, 1, 127, 128, 255, 256, 1 << 63, most - 1, most];
            ints(&near.into_iter().filter(|value| (least..=most).contains(value)).collect::<Vec<_>>())
        }
    };
    values.push(Datum::Null);
    values
}

/// A value that SQLite orders as piton should. Where SQLite has no such type or collation, it is a rank in the pool.
fn for_sqlite(datum: &Datum, data_type: DataType, pool: &[Datum]) -> Sql {
    let rank = |compare: &dyn Fn(&Datum) -> Option<Ordering>| {
        Sql::Integer(pool.iter().filter(|other| compare(other) == Some(Ordering::Less)).count() as i64)
    };
    match datum {
        Datum::Null => Sql::Null,
        Datum::Bool(value) => Sql::Integer((*value).into()),
        Datum::Float(value) => Sql::Real(*value),
        Datum::Bytes(value) => Sql::Blob(value.clone()),
        Datum::Text(value) => {
            rank(&|other| if let Datum::Text(it) = other { Some(collation::compare(it, value)) } else { None })
        }
        Datum::Int(value) if matches!(data_type, DbTimestampOffset { .. }) => Sql::Integer((value >> 16) as i64),
        Datum::Int(value) if matches!(data_type, Ui8 | Decimal { .. } | Numeric { precision: 19.., .. }) => {
            rank(&|other| if let Datum::Int(it) = other { Some(it.cmp(value)) } else { None })
        }
        Datum::Int(value) => Sql::Integer(*value as i64),
    }
}

pub struct Table {
    pub types: Vec<DataType>,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn random(types: &[DataType], rows: usize, random: &mut Random) -> Table {
        let pools: Vec<_> = types.iter().map(|&data_type| pool(data_type)).collect();
        let rows = (0..rows).map(|_| pools.iter().map(|pool| random.pick(pool)).collect()).collect();
        Table { types: types.into(), rows }
    }

    pub fn of(data_type: DataType, values: impl IntoIterator<Item = Datum>) -> Table {
        Table { types: vec![data_type], rows: values.into_iter().map(|value| vec![value]).collect() }
    }

    /// Adds a column, from each row's place.
    pub fn with(mut self, data_type: DataType, mut value: impl FnMut(usize) -> Datum) -> Table {
        self.types.push(data_type);
        self.rows.iter_mut().enumerate().for_each(|(place, row)| row.push(value(place)));
        self
    }

    pub fn numbered(self) -> Table {
        self.with(I4, |place| Datum::Int(place as i128))
    }

    pub fn columns(&self) -> Vec<Column> {
        let column = |(place, &data_type): (usize, &DataType)| {
            let mut builder = ColumnBuilder::new(data_type, self.rows.len());
            self.rows.iter().for_each(|row| builder.push(&row[place]));
            builder.finish()
        };
        self.types.iter().enumerate().map(column).collect()
    }

    /// Its columns are `id`, which is a row's place, and `c0`, `c1` and so on.
    pub fn store(&self, database: &Connection, name: &str) {
        let pools: Vec<_> = self.types.iter().map(|&data_type| pool(data_type)).collect();
        let names: String = (0..self.types.len()).map(|place| format!(", c{place}")).collect();
        database.execute_batch(&format!("CREATE TABLE {name} (id{names})")).unwrap();
        let mut insert =
            database.prepare(&format!("INSERT INTO {name} VALUES (?{})", ", ?".repeat(pools.len()))).unwrap();
        for (id, row) in (0..).zip(&self.rows) {
            let values = (0..row.len()).map(|place| for_sqlite(&row[place], self.types[place], &pools[place]));
            insert.execute(rusqlite::params_from_iter([Sql::Integer(id)].into_iter().chain(values))).unwrap();
        }
    }

    /// The row of that `id`, or nulls for null.
    pub fn row(&self, id: &Datum) -> Row {
        if let Datum::Int(id) = id { self.rows[*id as usize].clone() } else { vec![Datum::Null; self.types.len()] }
    }
}

/// SQLite's answer, with the tables as `t0`, `t1` and so on.
pub fn query(tables: &[&Table], sql: &str) -> Vec<Row> {
    let database = Connection::open_in_memory().unwrap();
    tables.iter().enumerate().for_each(|(place, table)| table.store(&database, &format!("t{place}")));
    let mut statement = database.prepare(sql).unwrap();
    let width = statement.column_count();
    let datum = |value| match value {
        Sql::Null => Datum::Null,
        Sql::Integer(value) => Datum::Int(value.into()),
        Sql::Real(value) => Datum::Float(value),
        other => panic!("{other:?} is not a number"),
    };
    let rows = statement.query_map([], |row| (0..width).map(|place| row.get(place).map(datum)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

pub fn direction(descending: bool) -> &'static str {
    if descending { "DESC" } else { "ASC" }
}
