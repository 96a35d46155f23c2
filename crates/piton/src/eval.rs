//! `eval`.

use std::sync::Arc;

use piton_engine::evaluate_alone;
use piton_expr::{Datum, Value, VariableName};
use piton_model::{Diagnostic, SourceFile, Span};
use serde_json::json;

use crate::cli::EvalOptions;
use crate::output::{print, print_json};
use crate::problems::{Exit, show};

pub fn eval(options: &EvalOptions, json: bool) -> Exit {
    let variable = |(name, text): &(String, String)| (VariableName::parse(name), typed(text));
    let variables: Vec<_> = options.sets.iter().map(variable).collect();
    match evaluate_alone(&options.expression, &variables) {
        Ok(value) if json => print_json(&json!({"type": value.data_type.name(), "value": json_value(&value)})),
        Ok(value) => print(value.to_string()),
        Err(error) => {
            if json {
                print_json(&json!({"error": error.message}));
            }
            let file = Arc::new(SourceFile { path: "expression".into(), text: options.expression.clone() });
            show(&Diagnostic::new(error.message).at(&Span { file, range: error.range }), "error");
            return Exit::Failed;
        }
    }
    Exit::Success
}

/// Only a literal or a cast is evaluated, since `2024-03-01` is meant as text and not as a subtraction.
fn typed(text: &str) -> Value {
    let is_literal = text.parse::<f64>().is_ok()
        || text.starts_with(['"', '('])
        || text.starts_with("NULL(")
        || text.to_lowercase().parse::<bool>().is_ok();
    is_literal.then(|| evaluate_alone(text, &[]).ok()).flatten().unwrap_or_else(|| Value::text(text))
}

/// Exact numerics and dates are strings, so that no reader rounds them.
pub fn json_value(value: &Value) -> serde_json::Value {
    let text = value.to_exact_text();
    match (&value.datum, value.as_bool()) {
        (_, Some(flag)) => flag.into(),
        (Datum::Int(_) | Datum::Float(_), _) if value.data_type.is_integer() || value.data_type.is_float() => {
            text.as_deref().and_then(|text| text.parse().ok()).map_or_else(|| text.into(), serde_json::Value::Number)
        }
        _ => text.into(),
    }
}
