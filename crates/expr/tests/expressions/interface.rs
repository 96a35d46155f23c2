//! What callers rely on besides values.

use piton_expr::{Assignment, Bound, Column, DataType, Expr, Locale, Value, VariableName};

use crate::Inputs;

fn bind(text: &str, values: &[Value]) -> Bound {
    Expr::parse(text).unwrap().bind(&Inputs::new(values)).unwrap()
}

#[test]
fn variables_are_listed_once_in_every_spelling() {
    let expr = Expr::parse("@x + @[x] + @[User::y z] + @User::w + (TRUE ? 1 : @[$Project::p]) + LEN(\"@no\")").unwrap();
    let names: Vec<String> = expr.variables().iter().map(VariableName::to_string).collect();
    assert_eq!(names, ["x", "User::y z", "User::w", "$Project::p"]);
}

#[test]
fn variables_and_the_clock_are_read_once_when_binding() {
    let inputs = Inputs::new(&[1.into()]);
    let expr = Expr::parse("@a + @[a] + DATEDIFF(\"hh\", GETUTCDATE(), GETDATE())").unwrap();
    assert_eq!(expr.bind(&inputs).unwrap().evaluate(&[], 2).column, Column::repeat(&4.into(), 2));
    assert_eq!(inputs.reads.get(), 2);
}

#[test]
fn binding_needs_types_but_no_values() {
    let nulls = [Value::null(DataType::STRING), Value::null(DataType::I4)];
    let text = "DATEPART(@a, (DT_DATE)@a) / @b + 1 / 0 + (DT_I4)\"x\" + LEN(SUBSTRING(@a, @b, -1))";
    assert_eq!(bind(text, &nulls).data_type(), DataType::I4);
}

#[test]
fn a_bound_expression_names_its_columns_and_is_shared_between_threads() {
    let bound = bind("c > 0 ? a : c + @b", &[1.into(), 2.into(), 3.into()]);
    assert_eq!(bound.columns(), [0, 2]);
    let columns = [Some(Column::repeat(&7.into(), 2)), None, Some(Column::repeat(&0.into(), 2))];
    let computed = std::thread::scope(|threads| threads.spawn(|| bound.evaluate(&columns, 2)).join().unwrap());
    assert_eq!(computed.column, Column::repeat(&2.into(), 2));
}

#[test]
fn an_empty_batch_has_no_faults() {
    let computed = bind("1 / 0", &[]).evaluate(&[], 0);
    assert_eq!((computed.column.len(), computed.faults.len()), (0, 0));
}

#[test]
fn a_column_that_is_missing_or_has_changed_fails_every_row() {
    let bound = bind("a + 1", &[1.into()]);
    for column in [None, Some(Column::repeat(&Value::text("x"), 2)), Some(Column::repeat(&1.into(), 5))] {
        assert_eq!(bound.evaluate(&[column], 2).faults.len(), 2);
    }
}

#[test]
fn casts_follow_the_locale_and_literals_do_not() {
    let german = Inputs { locale: Locale(1031), ..Inputs::new(&[]) };
    let expr = Expr::parse("(DT_WSTR,9)((DT_NUMERIC,4,2)\"1,25\" + 0.5) + (DT_WSTR,2)MONTH(\"01.02.2024\")").unwrap();
    assert_eq!(expr.evaluate(&german).unwrap().as_str(), Some("1,752"));
}

#[test]
fn assignments() {
    for text in ["@[User::n] = @a + 1", " @User::n:=@a+1"] {
        let Assignment { target, value } = Assignment::parse(text).unwrap();
        assert_eq!(target, VariableName::parse("User::n"));
        assert_eq!(value.variables(), [VariableName::parse("a")]);
        assert_eq!(value.evaluate(&Inputs::new(&[2.into()])), Ok(3.into()));
    }
    for (text, blamed) in
        [("n = 1", "n"), ("@n == 1", "=="), ("@n += 1", "+"), ("@n = 1 2", "2"), ("@n = 7 / 0", "7 / 0")]
    {
        let error = Assignment::parse(text).and_then(|parsed| parsed.value.evaluate(&Inputs::new(&[]))).unwrap_err();
        assert_eq!(&text[error.range], blamed);
    }
}
