//! ODBC's types as SSIS's.

use odbc_api::sys::SqlDataType as Sql;
use piton_expr::DataType;

use super::product::Product;
use crate::database::Adjustment;

/// SQL Server's additions.
const TIME2: Sql = Sql(-154);
const TIMESTAMP_OFFSET: Sql = Sql(-155);

/// A column as the driver describes it.
#[derive(Clone, Debug)]
pub struct Described {
    pub name: String,
    /// The database's own, in lower case.
    pub type_name: String,
    pub sql_type: Sql,
    pub size: usize,
    pub scale: i16,
    pub is_nullable: bool,
    pub is_unsigned: bool,
    pub is_identity: bool,
}

impl Described {
    /// None for a number without a scale, or with more digits than piton's decimals have.
    pub fn data_type(&self, product: Product) -> Option<DataType> {
        let by_sign = |signed, unsigned| if self.is_unsigned { unsigned } else { signed };
        let scale = self.scale.clamp(0, 7) as u8;
        Some(match self.sql_type {
            // Oracle's driver calls a NUMBER without a scale a float, and PostgreSQL's makes a size up.
            Sql::FLOAT | Sql::DOUBLE if ["number", "numeric", "decimal", "money"].contains(&&*self.type_name) => {
                return None;
            }
            Sql::NUMERIC if product == Product::Postgres && (self.size, self.scale) == (28, 6) => return None,
            Sql::NUMERIC | Sql::DECIMAL => {
                let (precision, scale) = (u8::try_from(self.size).ok()?, u8::try_from(self.scale).ok()?);
                return DataType::Numeric { precision, scale }.checked().ok();
            }
            Sql::EXT_BIT => DataType::Bool,
            _ if self.type_name == "bool" => DataType::Bool,
            Sql::EXT_TINY_INT => by_sign(DataType::I1, DataType::Ui1),
            Sql::SMALLINT => by_sign(DataType::I2, DataType::Ui2),
            Sql::INTEGER => by_sign(DataType::I4, DataType::Ui4),
            Sql::EXT_BIG_INT => by_sign(DataType::I8, DataType::Ui8),
            Sql::REAL => DataType::R4,
            Sql::FLOAT | Sql::DOUBLE => DataType::R8,
            Sql::DATE | Sql::DATETIME => DataType::DbDate,
            Sql::TIME | Sql::EXT_TIME_OR_INTERVAL | TIME2 => DataType::DbTime2 { scale },
            Sql::TIMESTAMP | Sql::EXT_TIMESTAMP => DataType::DbTimestamp2 { scale },
            TIMESTAMP_OFFSET => DataType::DbTimestampOffset { scale },
            Sql::EXT_GUID => DataType::Guid,
            Sql::EXT_BINARY | Sql::EXT_VAR_BINARY | Sql::EXT_LONG_VAR_BINARY => DataType::Image,
            _ => DataType::STRING,
        })
    }

    /// The type that holds whatever a query gives. Drivers guess at the digits of a second in an expression.
    pub fn result_type(&self, product: Product) -> Option<DataType> {
        let scale = if matches!(product, Product::MySql | Product::Postgres) { 6 } else { 7 };
        self.data_type(product).map(|data_type| match data_type {
            DataType::DbTime2 { .. } => DataType::DbTime2 { scale },
            DataType::DbTimestamp2 { .. } => DataType::DbTimestamp2 { scale },
            other => other,
        })
    }

    /// The most characters or bytes that it holds, if it is declared with a length.
    pub fn limit(&self) -> Option<usize> {
        let bounded =
            [Sql::CHAR, Sql::VARCHAR, Sql::EXT_W_CHAR, Sql::EXT_W_VARCHAR, Sql::EXT_BINARY, Sql::EXT_VAR_BINARY];
        (bounded.contains(&self.sql_type) && self.size > 0).then_some(self.size)
    }

    pub fn adjustment(&self, product: Product) -> Option<Adjustment> {
        match self.sql_type {
            _ if product.speaks_tsql() => Adjustment::of_tsql(&self.type_name),
            Sql::CHAR | Sql::EXT_W_CHAR => Some(Adjustment::Padded),
            _ => None,
        }
    }

    /// It has a time zone, which the driver leaves out.
    pub fn hides_zone(&self) -> bool {
        self.sql_type == Sql::TIMESTAMP && (self.type_name.ends_with("tz") || self.type_name.contains("with time zone"))
    }

    /// Databases compare no long values, and some compare floats as doubles.
    pub fn is_comparable(&self, product: Product) -> bool {
        let is_long =
            [Sql::EXT_LONG_VARCHAR, Sql::EXT_W_LONG_VARCHAR, Sql::EXT_LONG_VAR_BINARY].contains(&self.sql_type);
        let compares_long = matches!(product, Product::MySql | Product::Postgres);
        let is_document = ["json", "xml", "point", "geometry"].contains(&&*self.type_name);
        self.sql_type.0 > -100 && !is_document && (compares_long || !is_long)
    }
}
