//! The table of functions.

use Parameter::*;

use crate::DataType;
use crate::kernels::{Kernel, dates, math, text};
use crate::syntax::suggestion;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [(&'static str, Parameter)],
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Any,
    Text,
    TextOrBytes,
    Integer,
    /// An integer, or an exact numeric of scale 0.
    Count,
    Number,
    /// A number, which is converted to `DT_R8`.
    Float,
    /// A date, or a time or text, which is converted to one.
    Date,
    DatePart,
}

#[derive(Debug)]
pub enum Body {
    /// Always gives this type.
    Fixed(DataType, Kernel),
    /// Works out its type from those of the arguments.
    Typed(fn(&[DataType]) -> DataType, Kernel),
    Clock {
        utc: bool,
    },
    ReplaceNull,
}

const fn function(name: &'static str, parameters: &'static [(&'static str, Parameter)], body: Body) -> Function {
    Function { name, parameters, body }
}

const fn gives_text(kernel: Kernel) -> Body {
    Body::Fixed(DataType::STRING, kernel)
}

const fn gives_int(kernel: Kernel) -> Body {
    Body::Fixed(DataType::I4, kernel)
}

const fn gives_float(kernel: Kernel) -> Body {
    Body::Fixed(DataType::R8, kernel)
}

const TEXT: (&str, Parameter) = ("text", Text);
const NUMBER: (&str, Parameter) = ("number", Number);
const FLOAT: (&str, Parameter) = ("number", Float);
const COUNT: (&str, Parameter) = ("count", Count);
const DATE: (&str, Parameter) = ("date", Date);
const PART: (&str, Parameter) = ("part", DatePart);

static FUNCTIONS: &[Function] = &[
    function("ABS", &[NUMBER], Body::Typed(|types| types[0], math::abs)),
    function("CEILING", &[NUMBER], Body::Typed(math::rounded_type, math::ceiling)),
    function("FLOOR", &[NUMBER], Body::Typed(math::rounded_type, math::floor)),
    function("ROUND", &[NUMBER, ("places", Count)], Body::Typed(math::rounded_type, math::round)),
    function("SIGN", &[FLOAT], gives_int(math::sign)),
    function("SQUARE", &[FLOAT], gives_float(|call| math::of_float(call, |x| x * x))),
    function("SQRT", &[FLOAT], gives_float(|call| math::of_float(call, f64::sqrt))),
    function("EXP", &[FLOAT], gives_float(|call| math::of_float(call, f64::exp))),
    function("LN", &[FLOAT], gives_float(|call| math::of_float(call, f64::ln))),
    function("LOG", &[FLOAT], gives_float(|call| math::of_float(call, f64::log10))),
    function("POWER", &[FLOAT, ("power", Float)], gives_float(math::power)),
    function("LEN", &[("text", TextOrBytes)], gives_int(text::len)),
    function("UPPER", &[TEXT], gives_text(text::upper)),
    function("LOWER", &[TEXT], gives_text(text::lower)),
    function("REVERSE", &[TEXT], gives_text(text::reverse)),
    function("TRIM", &[TEXT], gives_text(text::trim::<true, true>)),
    function("LTRIM", &[TEXT], gives_text(text::trim::<true, false>)),
    function("RTRIM", &[TEXT], gives_text(text::trim::<false, true>)),
    function("LEFT", &[TEXT, COUNT], gives_text(text::left)),
    function("RIGHT", &[TEXT, COUNT], gives_text(text::right)),
    function("SUBSTRING", &[TEXT, ("position", Count), COUNT], gives_text(text::substring)),
    function("FINDSTRING", &[TEXT, ("search", Text), ("occurrence", Count)], gives_int(text::find)),
    function("REPLACE", &[TEXT, ("search", Text), ("replacement", Text)], gives_text(text::replace)),
    function("REPLICATE", &[TEXT, COUNT], gives_text(text::replicate)),
    function("TOKEN", &[TEXT, ("delimiters", Text), ("occurrence", Count)], gives_text(text::token)),
    function("TOKENCOUNT", &[TEXT, ("delimiters", Text)], gives_int(text::token_count)),
    function("CODEPOINT", &[TEXT], Body::Fixed(DataType::Ui2, text::code_point)),
    function("HEX", &[("integer", Integer)], gives_text(text::hex)),
    function("ISNULL", &[("value", Any)], Body::Fixed(DataType::Bool, crate::kernels::logic::is_null)),
    function("REPLACENULL", &[("value", Any), ("replacement", Any)], Body::ReplaceNull),
    function("GETDATE", &[], Body::Clock { utc: false }),
    function("GETUTCDATE", &[], Body::Clock { utc: true }),
    function("DAY", &[DATE], gives_int(dates::day)),
    function("MONTH", &[DATE], gives_int(dates::month)),
    function("YEAR", &[DATE], gives_int(dates::year)),
    function("DATEPART", &[PART, DATE], gives_int(dates::part)),
    function("DATEADD", &[PART, COUNT, DATE], Body::Typed(dates::sum_type, dates::add)),
    function("DATEDIFF", &[PART, ("start", Date), ("end", Date)], gives_int(dates::difference)),
];

impl Function {
    pub fn named(name: &str) -> Result<&'static Function, String> {
        FUNCTIONS.iter().find(|function| function.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let advice = match name.to_ascii_uppercase().as_str() {
                "COALESCE" | "IFNULL" | "NVL" => "; write REPLACENULL(value, replacement)".into(),
                "IF" | "IIF" => "; write condition ? a : b".into(),
                "CAST" | "CONVERT" => "; a cast is written as in (DT_I4)x".into(),
                "CONCAT" => "; `+` joins text".into(),
                "CHARINDEX" | "INSTR" => "; write FINDSTRING(text, search, 1)".into(),
                "NOW" | "TODAY" => "; write GETDATE()".into(),
                "LENGTH" => "; write LEN(text)".into(),
                "NOT" => "; write `!`".into(),
                _ => suggestion(name, FUNCTIONS.iter().map(|function| function.name)),
            };
            format!("there is no function `{name}`{advice}")
        })
    }

    pub fn check_count(&self, given: usize) -> Result<(), String> {
        let wanted = self.parameters.len();
        if given == wanted {
            return Ok(());
        }
        let names: Vec<&str> = self.parameters.iter().map(|(name, _)| *name).collect();
        let plural = if wanted == 1 { "" } else { "s" };
        let advice = if self.name == "ISNULL" && given == 2 { "; to replace a null, write REPLACENULL" } else { "" };
        Err(format!("{}({}) takes {wanted} argument{plural}, not {given}{advice}", self.name, names.join(", ")))
    }
}

impl Parameter {
    /// The type in which an argument is passed, or else what it should have been.
    pub fn accept(self, given: DataType) -> Result<DataType, &'static str> {
        match self {
            Any => Ok(given),
            Text | TextOrBytes | DatePart if given.is_text() => Ok(given),
            TextOrBytes if given.is_binary() => Ok(given),
            Integer | Count if given.is_integer() => Ok(given),
            Count if given.is_exact() && given.scale() == 0 => Ok(given),
            Number if given.is_number() => Ok(given),
            Float if given.is_number() => Ok(DataType::R8),
            Date if given.has_date() => Ok(given),
            Date if given.is_text() => Ok(DataType::DbTimestamp),
            Date if given.is_time() => Ok(DataType::DbTimestamp2 { scale: given.scale() }),
            Text | TextOrBytes => Err("text; cast it, as in (DT_WSTR,50)x"),
            Integer | Count => Err("an integer; cast it, as in (DT_I4)x"),
            Number | Float => Err("a number; cast it, as in (DT_NUMERIC,18,2)x"),
            Date => Err("a date"),
            DatePart => Err("text such as \"day\""),
        }
    }
}
