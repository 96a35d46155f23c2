//! SSIS data types, casts and expressions, evaluated over Arrow arrays.

mod bind;
mod builder;
pub mod calendar;
mod cast;
mod code_page;
mod column;
mod computed;
mod evaluate;
mod exact;
mod expression;
mod functions;
mod kernels;
mod locale;
mod plan;
mod scope;
mod stored;
mod syntax;
mod text;
mod type_names;
mod types;
mod value;

pub use bind::common_type;
pub use builder::ColumnBuilder;
pub use cast::{cast, cast_exact, cast_fast, check_cast};
pub use code_page::encoding;
pub use column::{Batch, Column, Field};
pub use computed::{Computed, FaultKind, RowFault};
pub use evaluate::Bound;
pub use expression::{Assignment, Expr};
pub use kernels::collation;
pub use locale::Locale;
pub use scope::{ColumnName, ExprError, Scope, VariableName};
pub use text::{TextStyle, TextWriter, is_swapped_date, parse_fields};
pub use types::DataType;
pub use value::{Datum, Value};
