//! Finding tables and their columns.

use piton_expr::{DataType, Value};
use tiberius::{ColumnFlag, FixedLenType, MetaDataColumn, TypeInfo, VarLenType};

use super::SqlServer;
use super::link::{Data, drive, lost};
use crate::database::names::{TableName, unknown_name};
use crate::database::{DbError, Dialect, OwnTable, TableColumn, quote_name};

pub struct Table {
    /// Quoted.
    pub name: String,
    /// The name for `OBJECT_ID`, and what to put before the catalog views that know it.
    object: String,
    catalog: String,
}

/// What a column's SSIS type leaves open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Plain,
    DateTime,
    SmallDateTime,
    SmallMoney,
    /// Any type.
    Variant,
}

#[derive(Clone)]
pub struct Target {
    pub column: TableColumn,
    pub storage: Storage,
    /// The driver declares and sends it rightly in a bulk load.
    pub takes_bulk: bool,
    pub is_comparable: bool,
}

impl AsRef<TableColumn> for Target {
    fn as_ref(&self) -> &TableColumn {
        &self.column
    }
}

pub fn quote(name: &str) -> String {
    quote_name(name, Dialect::SqlServer)
}

pub fn text(text: &str) -> Data {
    Data::String(Some(text.to_owned().into()))
}

/// The SSIS type for a name such as `decimal(9,2)`. Text is read as Unicode whatever its code page.
pub fn described_type(name: &str) -> DataType {
    let (base, sizes) = name.trim_end_matches(')').split_once('(').unwrap_or((name, ""));
    let mut sizes = sizes.split(',').map(|size| size.trim().parse::<u32>().ok());
    let (first, second) = (sizes.next().flatten(), sizes.next().flatten());
    let (length, scale) = (first.unwrap_or(DataType::UNLIMITED), first.unwrap_or(7) as u8);
    match base {
        "bit" => DataType::Bool,
        "tinyint" => DataType::Ui1,
        "smallint" => DataType::I2,
        "int" => DataType::I4,
        "bigint" => DataType::I8,
        "real" => DataType::R4,
        "float" => DataType::R8,
        "money" | "smallmoney" => DataType::Cy,
        "decimal" | "numeric" => {
            DataType::Numeric { precision: first.unwrap_or(18) as u8, scale: second.unwrap_or(0) as u8 }
        }
        "char" | "varchar" | "nchar" | "nvarchar" => DataType::WStr { length },
        "binary" | "varbinary" | "timestamp" | "rowversion" | "image" | "geography" | "geometry" | "hierarchyid" => {
            DataType::Bytes { length }
        }
        "uniqueidentifier" => DataType::Guid,
        "date" => DataType::DbDate,
        "time" => DataType::DbTime2 { scale },
        "datetime" | "smalldatetime" => DataType::DbTimestamp,
        "datetime2" => DataType::DbTimestamp2 { scale },
        "datetimeoffset" => DataType::DbTimestampOffset { scale },
        _ => DataType::STRING,
    }
}

/// `code_page` is the column's, and `is_usual` says that it is the database's too.
fn target(MetaDataColumn { base, col_name }: &MetaDataColumn, code_page: u16, is_usual: bool) -> Target {
    use VarLenType as V;
    let (mut storage, mut takes_bulk, mut is_comparable) = (Storage::Plain, true, true);
    // The driver spells each type, though not always with the right size.
    let spelled = |base| MetaDataColumn { base, col_name: "".into() }.to_string();
    let named = |base: &tiberius::BaseMetaDataColumn| described_type(spelled(base.clone()).trim_start_matches("[] "));
    let data_type = match &base.ty {
        TypeInfo::FixedLen(fixed) => {
            storage = match fixed {
                FixedLenType::Datetime => Storage::DateTime,
                FixedLenType::Datetime4 => Storage::SmallDateTime,
                FixedLenType::Money4 => Storage::SmallMoney,
                _ => Storage::Plain,
            };
            named(base)
        }
        TypeInfo::VarLenSizedPrecision { precision, scale, .. } => {
            DataType::Numeric { precision: *precision, scale: *scale }
        }
        TypeInfo::Xml { .. } | TypeInfo::Udt(_) => {
            (takes_bulk, is_comparable) = (false, false);
            if matches!(base.ty, TypeInfo::Udt(_)) { DataType::Image } else { DataType::NText }
        }
        TypeInfo::VarLenSized(sized) => {
            let (kind, size) = (sized.r#type(), sized.len());
            let length = |unit: usize| if size > 8000 { DataType::UNLIMITED } else { (size / unit) as u32 };
            storage = match (kind, size) {
                (V::Datetimen, 4) => Storage::SmallDateTime,
                (V::Datetimen, _) => Storage::DateTime,
                (V::Money, 4) => Storage::SmallMoney,
                (V::SSVariant, _) => Storage::Variant,
                _ => Storage::Plain,
            };
            is_comparable = !matches!(kind, V::Text | V::NText | V::Image | V::SSVariant);
            takes_bulk = match kind {
                V::BigChar | V::BigVarChar | V::Text => {
                    let sent_as = sized.collation().and_then(|collation| collation.encoding().ok());
                    is_usual && sent_as.is_some() && sent_as == piton_expr::encoding(code_page)
                }
                V::NChar | V::NVarchar => !(4001..=8000).contains(&size),
                V::Timen | V::DatetimeOffsetn => size == 7,
                V::Datetimen => size == 8,
                _ => !matches!(kind, V::Image | V::SSVariant | V::Xml | V::Udt),
            };
            match kind {
                V::BigChar | V::BigVarChar => DataType::Str { length: length(1), code_page },
                V::NChar | V::NVarchar => DataType::WStr { length: length(2) },
                V::Text => DataType::Text { code_page },
                V::Timen => DataType::DbTime2 { scale: size as u8 },
                V::DatetimeOffsetn => DataType::DbTimestampOffset { scale: size as u8 },
                V::Xml | V::Udt | V::Decimaln | V::Numericn => DataType::STRING,
                _ => named(base),
            }
        }
    };
    let column = TableColumn {
        name: col_name.to_string(),
        data_type,
        nullable: base.is_nullable(),
        has_default: false,
        identity: base.is_identity(),
        generated: base.flags.contains(ColumnFlag::Computed),
    };
    Target { column, storage, takes_bulk, is_comparable }
}

impl SqlServer {
    pub(super) fn look_for_table(&mut self, written: &str) -> Result<Option<Table>, DbError> {
        let TableName { database, schema, name } = TableName::parse(written)?;
        let table = if name.starts_with('#') {
            Table { name: quote(&name), object: format!("tempdb..{}", quote(&name)), catalog: "tempdb.".to_owned() }
        } else {
            let catalog = database.map(|database| quote(&database) + ".").unwrap_or_default();
            let schema = schema.map(|schema| quote(&schema) + ".").or((!catalog.is_empty()).then(|| ".".to_owned()));
            let name = format!("{catalog}{}{}", schema.unwrap_or_default(), quote(&name));
            Table { object: name.clone(), name, catalog }
        };
        Ok(self.link.number("SELECT OBJECT_ID(@P1)", &[text(&table.object)])?.map(|_| table))
    }

    pub(super) fn find_table(&mut self, written: &str) -> Result<Table, DbError> {
        if let Some(table) = self.look_for_table(written)? {
            return Ok(table);
        }
        let table = TableName::parse(written)?;
        let name = table.own_schema().map_or_else(|| table.name.clone(), |schema| format!("{schema}.{}", table.name));
        let known = self.link.rows("SELECT TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES", &[])?;
        let known: Vec<_> = known.iter().map(|row| format!("{}.{}", row[0], row[1])).collect();
        let known = known.iter().map(|name| name.strip_prefix("dbo.").unwrap_or(name));
        let database = table.database.as_ref().unwrap_or(&self.database);
        Err(unknown_name(format!("database `{database}` has no table `{name}` that this login can see"), &name, known))
    }

    pub(super) fn qualify_own_table(&self, written: &str) -> Result<String, DbError> {
        let table = TableName::parse(written)?;
        let parts = [
            table.database.as_ref().unwrap_or(&self.database),
            table.schema.as_ref().unwrap_or(&self.schema),
            &table.name,
        ];
        Ok(parts.map(|part| quote(part)).join("."))
    }

    pub(super) fn find_own_table(&mut self, written: &str) -> Result<OwnTable, DbError> {
        let name = self.qualify_own_table(written)?;
        Ok(OwnTable { exists: self.link.number("SELECT OBJECT_ID(@P1)", &[text(&name)])?.is_some(), name })
    }

    /// The table that a synonym stands for, or else the table itself.
    fn behind_synonym(&mut self, table: &Table) -> Result<Table, DbError> {
        let sql =
            format!("SELECT base_object_name FROM {}sys.synonyms WHERE object_id = OBJECT_ID(@P1)", table.catalog);
        match self.link.rows(&sql, &[text(&table.object)])?.first() {
            Some(row) => self.find_table(&row[0].to_string()),
            None => {
                Ok(Table { name: table.name.clone(), object: table.object.clone(), catalog: table.catalog.clone() })
            }
        }
    }

    pub(super) fn targets(&mut self, table: &Table) -> Result<Vec<Target>, DbError> {
        const ROWVERSION: &str = "TYPE_NAME(system_type_id) = 'timestamp'";
        let code_page = |collation| format!("CAST(COLLATIONPROPERTY({collation}, 'CodePage') AS int)");
        let usual = code_page("CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128))");
        let usual = self.link.number(&format!("SELECT {usual}"), &[])?;
        let real = self.behind_synonym(table)?;
        let sql = format!(
            "SELECT name, is_nullable, is_identity, CAST(CASE WHEN default_object_id <> 0 THEN 1 ELSE 0 END AS bit), \
             CAST(CASE WHEN is_computed = 1 OR {ROWVERSION} THEN 1 ELSE 0 END AS bit), {} \
             FROM {}sys.columns WHERE object_id = OBJECT_ID(@P1)",
            code_page("collation_name"),
            real.catalog
        );
        let listed = self.link.rows(&sql, &[text(&real.object)])?;
        let client = self.link.client.as_mut().ok_or_else(|| lost("the session has ended"))?;
        let is_interrupted = || self.link.interrupted.load(std::sync::atomic::Ordering::SeqCst);
        let Some(sent) = drive(client.column_metadata(&table.name, &["*"]), is_interrupted) else {
            self.link.hang_up();
            return Err(DbError::cancelled());
        };
        let describe = |sent: &MetaDataColumn| {
            let row = listed.iter().find(|row| row[0].as_str() == Some(sent.col_name()));
            let code_page = row.and_then(|row| row[5].as_i64()).or(usual);
            let mut target = target(sent, code_page.unwrap_or(0) as u16, code_page == usual);
            if let Some(row) = row {
                let column = &mut target.column;
                [column.nullable, column.identity, column.has_default, column.generated] =
                    [1, 2, 3, 4].map(|at| row[at] == Value::from(true));
                column.has_default |= column.identity;
            }
            target
        };
        Ok(sent.map_err(|error| self.link.error(error))?.iter().map(describe).collect())
    }

    pub(super) fn has_insert_trigger(&mut self, table: &Table) -> Result<bool, DbError> {
        let Table { object, catalog, .. } = self.behind_synonym(table)?;
        let sql = format!(
            "SELECT 1 FROM {catalog}sys.triggers t WHERE t.parent_id = OBJECT_ID(@P1) AND t.is_disabled = 0 \
             AND COALESCE(OBJECTPROPERTY(t.object_id, 'ExecIsInsertTrigger'), 1) = 1"
        );
        Ok(self.link.number(&sql, &[text(&object)])?.is_some())
    }
}
