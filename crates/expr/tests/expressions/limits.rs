//! Long and deep expressions.

use piton_expr::Value;

use crate::{evaluate, over_rows};

const DEPTH: usize = 256;

/// Three quarters of what Rust gives a thread. The deepest shape takes about 1.3 MiB without optimisation.
fn on_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(3 << 19).spawn(test).unwrap().join().unwrap();
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    on_small_stack(|| {
        assert!(evaluate(&format!("{}1{}", "(".repeat(DEPTH), ")".repeat(DEPTH)), &[]).is_ok());
        // The text before and after the middle, the levels that it adds, and the middle.
        let shapes = [
            ("(", ")", 1, "a"),
            ("- ", "", 1, "a"),
            ("(DT_I8)", "", 1, "a"),
            ("ABS(", ")", 1, "a"),
            ("REPLACE(", ", \"x\", \"y\")", 1, "\"x\""),
            ("REPLACENULL(NULL(DT_I4), ", ")", 1, "a"),
            ("REPLACENULL(NULL(DT_I4), FALSE ? 0 : ", " + 1)", 2, "a"),
            ("ROUND(1, FALSE ? 0 : ", " * 1)", 1, "a"),
            ("TRUE ? ", " : 0", 1, "a"),
            ("FALSE ? 0 : (", ")", 1, "a"),
            ("a + (", ")", 2, "a"),
            ("TRUE && (", ")", 2, "TRUE"),
        ];
        for (before, after, levels, middle) in shapes {
            let nest = |times: usize| format!("{}{middle}{}", before.repeat(times), after.repeat(times));
            let computed = over_rows(&nest((DEPTH - 1) / levels), &[&[1.into()], &[2.into()]]).unwrap();
            assert!(computed.faults.is_empty() && !computed.column.value(1).is_null(), "{before}");
            for times in [DEPTH + 1, 20_000] {
                assert!(evaluate(&nest(times), &[]).unwrap_err().message.contains("nested more than 256"), "{before}");
            }
        }
    });
}

#[test]
fn chains_of_any_length_do_not_nest() {
    on_small_stack(|| {
        let last = |text: String| over_rows(&text, &[&[3.into()], &[19_999.into()]]).unwrap().column.value(1);
        let chain = |link: &dyn Fn(i32) -> String| (0..20_000).map(link).collect::<String>();
        assert_eq!(last(chain(&|_| "a + ".into()) + "0"), (19_999 * 20_000).into());
        assert_eq!(last(chain(&|_| "\"ab\" + ".into()) + "\"\""), Value::text("ab".repeat(20_000)));
        assert_eq!(last(chain(&|n| format!("a == {n} ? -{n} : ")) + "0"), (-19_999).into());
        assert_eq!(last(chain(&|n| format!("a == {n} || ")) + "FALSE"), true.into());
    });
}

#[test]
fn text_past_the_limit_is_refused() {
    let literal = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
    assert!(evaluate(&literal(1 << 20), &[]).is_ok());
    assert!(evaluate(&literal((1 << 20) + 1), &[]).unwrap_err().message.contains("the limit is 1048576"));
}

#[test]
fn a_result_past_the_limit_is_an_error() {
    let megabyte = [Value::text("x".repeat(1 << 20))];
    assert_eq!(evaluate("LEN(REPLICATE(@a, 64))", &megabyte), Ok((64 << 20).into()));
    for text in ["REPLICATE(@a, 9000000000000000000L)", "REPLICATE(@a, 64) + \"x\"", "REPLACE(@a, \"x\", @a)"] {
        assert!(evaluate(text, &megabyte).unwrap_err().message.contains("64 MiB"), "{text}");
    }
}
