//! Seeded random expressions.

use piton_expr::{Assignment, DataType, Expr, FaultKind, Value, collation};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::{Inputs, NAMES, evaluate, outcome, over_rows};

fn run<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let result = runner.run(&strategy, |input| {
        test(input);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn any_text_gives_a_value_or_points_into_itself() {
    const PIECES: &str = r#"( ) ( ) [ ] { } " " \ \x D83D @ # #{ :: := = == ! - + * / % & && | ? : , . ~ < 0 1 0x 9e e- 99999999999 L u f
        a é 😀 NULL TRUE DT_I4 DT_WSTR DT_NUMERIC (DT_ LEN( DATEPART( GETDATE() "d" @a"#;
    let piece = prop_oneof![
        12 => select(PIECES.split_whitespace().map(String::from).collect::<Vec<_>>()),
        1 => any::<char>().prop_map(String::from),
        1 => Just(" ".to_owned()),
    ];
    run(30_000, prop::collection::vec(piece, 0..9), |pieces| {
        let text = pieces.concat();
        for error in [evaluate(&text, &[1.into()]).err(), Assignment::parse(&text).err()].into_iter().flatten() {
            assert!(text.get(error.range).is_some() && !error.message.is_empty(), "{text}");
        }
    });
}

/// Each type with values at its edges, by family: numbers, text, dates, booleans, and the rest.
const SAMPLES: [&[(&str, &str)]; 5] = [
    &[
        ("DT_I4", "0|1|2|-1|7|2147483647|-2147483648"),
        ("DT_I1", "0|1|3|127|-128"),
        ("DT_I8", "0|1|-5|9223372036854775807|-9223372036854775808"),
        ("DT_UI1", "0|2|255"),
        ("DT_UI8", "0|3|18446744073709551615"),
        ("DT_R4", "0|1.5|-3e38"),
        ("DT_R8", "0|0.1|-2.5|1e308|5e-324"),
        ("DT_CY", "0|1.2345|-922337203685477.5808"),
        ("DT_DECIMAL,28", "0|1.5|-7.9228162514264337593543950335"),
        ("DT_NUMERIC,9,2", "0|-0.05|12.5|9999999.99"),
        ("DT_NUMERIC,38,0", "0|2|99999999999999999999999999999999999999|-99999999999999999999999999999999999999"),
        ("DT_NUMERIC,38,38", "0|0.5|-0.99999999999999999999999999999999999999"),
    ],
    &[
        ("DT_WSTR", "| |a|12|dd|month| Straße é |😀a😀|2024-02-29|a text, of more than twelve bytes "),
        ("DT_STR,20,1252", "|A|-3.5|é|true"),
        ("DT_NTEXT", "|a😀"),
    ],
    &[
        ("DT_DBDATE", "0001-01-01|2024-02-29|9999-12-31"),
        ("DT_DATE", "0100-01-01|1969-12-31 23:59:59"),
        ("DT_DBTIMESTAMP", "1970-01-01|2023-01-31 12:00:00.5"),
        ("DT_DBTIMESTAMP2,7", "0001-01-01|9999-12-31 23:59:59.9999999"),
        ("DT_DBTIMESTAMPOFFSET,3", "2024-01-01 00:30:00+14:00|1600-06-01 00:00:00-03:30"),
    ],
    &[("DT_BOOL", "true|false")],
    &[
        ("DT_GUID", "00112233-4455-6677-8899-aabbccddeeff"),
        ("DT_BYTES,4", "00|FF01"),
        ("DT_DBTIME2,7", "23:59:59.9999999"),
    ],
];

/// For each family, the ways to make one of its values. `N`, `T`, `D`, `B` and `X` after a `§` stand for the families.
const FORMS: [&str; 5] = [
    "§N + §N;§N - §N;§N * §N;§N / §N;§N % §N;§N & §N;§N | §N;§N ^ §N;-§N;~§N;ABS(§N);CEILING(§N);FLOOR(§N);\
     ROUND(§N, 1);ROUND(§N, (DT_I4)§N);SIGN(§N);SQRT(§N);LN(§N);EXP(§N);POWER(§N, §N);LEN(§T);CODEPOINT(§T);\
     FINDSTRING(§T, §T, (DT_I8)§N);TOKENCOUNT(§T, §T);YEAR(§D);DATEPART(\"wk\", §D);DATEPART(§T, §D);\
     DATEDIFF(\"ms\", §D, §D);DATEDIFF(\"q\", §D, §D);(DT_I4)§T;(DT_I2)§N;(DT_NUMERIC,18,2)§N;(DT_R4)§N;(DT_UI1)§B;\
     §B ? §N : §N;§B ? §N : §B ? §N : §N;REPLACENULL(§N, §N);1;2.5;NULL(DT_I4)",
    "§T + §T;§T + §T + §T;UPPER(§T);LOWER(§T);TRIM(§T);REVERSE(§T);LEFT(§T, (DT_I8)§N);RIGHT(§T, (DT_I8)§N);\
     SUBSTRING(§T, 2, (DT_I8)§N);SUBSTRING(§T, (DT_I8)§N, 3);REPLACE(§T, §T, §T);REPLICATE(§T, (DT_I1)§N % 3);\
     TOKEN(§T, §T, (DT_I4)§N);HEX(§N);(DT_WSTR,3)§T;(DT_WSTR,40)§N;(DT_WSTR,12)§D;(DT_WSTR,40)§X;(DT_STR,9,1252)§T;\
     §B ? §T : §T;REPLACENULL(§T, §N);\"a\"",
    "DATEADD(\"m\", (DT_I8)§N, §D);DATEADD(\"s\", (DT_I8)§N, §D);(DT_DBDATE)§T;(DT_DATE)§N;(DT_DBTIMESTAMP)§D;\
     §B ? §D : §D;REPLACENULL(§D, §D);GETDATE()",
    "§N < §N;§N == §N;§T >= §T;§T != §T;§D <= §D;§B == §B;§X == §X;§B && §B;§B || §B;§B && §B || §B;!§B;ISNULL(§N);\
     ISNULL(§T);(DT_BOOL)§N;§B ? §B : §B;REPLACENULL(§B, §B);TRUE;NULL(DT_BOOL)",
    "§B ? §X : §X",
];

/// Builds a case from a list of random numbers, which shrinks toward simple ones.
struct Maker {
    dice: std::vec::IntoIter<usize>,
    /// The family and the sample of each input.
    inputs: Vec<(usize, (&'static str, &'static str))>,
}

impl Maker {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.next().unwrap_or(0) % choices.len()]
    }

    /// Inputs are written `$a`.
    fn expression(&mut self, family: usize, depth: usize) -> String {
        if depth == 0 || self.pick(&[true, false, false, false, false]) {
            return self.leaf(family);
        }
        let mut parts = self.pick(&FORMS[family].split(';').collect::<Vec<_>>()).split('§');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            text += &format!("({}){}", self.expression("NTDBX".find(&part[..1]).unwrap(), depth - 1), &part[1..]);
        }
        text
    }

    fn leaf(&mut self, family: usize) -> String {
        let known: Vec<usize> = (0..self.inputs.len()).filter(|&slot| self.inputs[slot].0 == family).collect();
        if self.inputs.len() < NAMES.len() && (known.is_empty() || (family < 4 && self.pick(&[false, true]))) {
            let sample = self.pick(SAMPLES[family]);
            self.inputs.push((family, sample));
            return format!("${}", NAMES[self.inputs.len() - 1]);
        }
        match known[..] {
            [] => ["3", "\"x\"", "GETUTCDATE()", "ISNULL($a)", "NULL(DT_GUID)"][family].into(),
            _ => format!("${}", NAMES[self.pick(&known)]),
        }
    }

    fn row(&mut self) -> Vec<Value> {
        let inputs = self.inputs.clone();
        let value = |(_, (name, values)): (usize, (&str, &'static str))| {
            let data_type: DataType = name.parse().unwrap();
            let text = self.pick(&values.split('|').map(Some).chain([None]).collect::<Vec<_>>());
            text.map_or(Value::null(data_type), |text| Value::from_exact_text(text, data_type).unwrap())
        };
        inputs.into_iter().map(value).collect()
    }
}

#[test]
fn a_batch_gives_what_its_rows_give_one_by_one() {
    let (bound, values) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    run(3000, prop::collection::vec(0..10_000usize, 400), |dice| {
        let mut maker = Maker { dice: dice.into_iter(), inputs: Vec::new() };
        let (family, depth) = (maker.pick(&[0, 0, 1, 2, 3]), maker.pick(&[1, 2, 3]));
        let template = maker.expression(family, depth);
        let rows: Vec<Vec<Value>> = (0..maker.pick(&[2, 9, 9, 70])).map(|_| maker.row()).collect();
        let single = Expr::parse(&template.replace('$', "@")).unwrap();
        let computed = match over_rows(&template.replace('$', ""), &rows.iter().map(Vec::as_slice).collect::<Vec<_>>())
        {
            Ok(computed) => computed,
            Err(error) => return assert_eq!(single.bind(&Inputs::new(&rows[0])).unwrap_err().message, error.message),
        };
        bound.set(bound.get() + 1);
        for (at, row) in rows.iter().enumerate() {
            let (value, fault) = outcome(&computed, at);
            assert!(value.is_null() || !matches!(fault, Some((FaultKind::Error, _))), "{template} of {row:?}");
            values.set(values.get() + usize::from(!value.is_null()));
            let expected = fault.map_or(Ok(value), |(_, message)| Err(message.to_owned()));
            assert_eq!(
                single.evaluate(&Inputs::new(row)).map_err(|error| error.message),
                expected,
                "{template} of {row:?}"
            );
        }
    });
    assert!(bound.get() > 2000 && values.get() > 20_000, "{bound:?} were well typed, and gave {values:?} values");
}

fn sort_key(text: &str) -> Vec<u8> {
    let mut key = Vec::new();
    collation::write_sort_key(text, &mut key);
    key
}

fn assert_keys_agree(mut texts: Vec<String>) {
    texts.sort_by_cached_key(|text| sort_key(text));
    texts.dedup();
    for pair in texts.windows(2) {
        assert!(collation::compare(&pair[0], &pair[1]).is_lt(), "{pair:?}");
        assert!(!sort_key(&pair[1]).starts_with(&sort_key(&pair[0])), "{pair:?}");
    }
}

#[test]
fn sort_keys_order_texts_as_comparisons_do() {
    const PIECES: &str = "a A k K \u{212A} s ß e é É \u{301} æ ø İ ı я Я 9 ٣ - ' ; \u{37E} ~ \0 € 😀 𐐀 한 ǕB aaaaaaa";
    let pieces: Vec<&str> = PIECES.split(' ').chain(["", " "]).collect();
    let longer = |texts: &[&str]| -> Vec<String> {
        texts.iter().flat_map(|text| pieces.iter().map(move |piece| format!("{text}{piece}"))).collect()
    };
    assert_keys_agree(longer(&longer(&pieces).iter().map(String::as_str).collect::<Vec<_>>()));
    // Decomposing puts these marks in another order, also from one character to the next.
    run(20, proptest::collection::vec("[eéÉẹệ\u{301}\u{323}\u{F73}-]{0,5}", 200), assert_keys_agree);
    run(20, proptest::collection::vec("[@AZ\\[`az{]{7,9}", 200), assert_keys_agree);
    assert_keys_agree(('\0'..'\u{3100}').map(String::from).collect());
    run(20, proptest::collection::vec("[aA]{6,18}[-'áb]{0,2}", 200), assert_keys_agree);
}

/// A sort key relies on it.
#[test]
fn only_a_character_that_decomposes_has_a_longer_lower_case() {
    assert_eq!(('\0'..=char::MAX).filter(|character| character.to_lowercase().len() > 1).collect::<String>(), "İ");
}
