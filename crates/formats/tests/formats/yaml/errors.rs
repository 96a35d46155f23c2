use super::*;
use crate::support::*;

#[test]
fn every_unknown_key_has_its_line_and_the_nearest_name() {
    let text = "connections:\n  db: sqlite:a.db\nsteps:\n  - name: a\n    sql: x\n    timout: 1\n\
                \x20 - name: b\n    flow:\n      - read: {csv: a, delimeter: ;}\n";
    let found = problems(load_text("p.yaml", text));
    let found: Vec<_> = found
        .iter()
        .map(|one| (one.span.as_ref().unwrap().line(), marked(one), one.help.as_deref().unwrap()))
        .collect();
    let expected = [
        (6, "timout", "the nearest known name is `timeout`"),
        (9, "delimeter", "the nearest known name is `delimiter`"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_fault_is_pointed_at() {
    let top = |text: &str| format!("{text}\nsteps: []");
    let read = |rest: &str| with_flow(&format!("{{read: {{csv: a}}}}, {rest}"));
    for (text, message, at) in [
        (String::new(), "the package is empty", ""),
        ("name: a".to_owned(), "`steps` is missing", "name: a"),
        (top("name: a\nname: b"), "given twice", "name"),
        (top("name: @a"), "not valid YAML", "@"),
        (top("name: !x a"), "tag", "!x"),
        (top("steps: []\n---"), "second document", "steps: []"),
        (top("save: yes"), "expected `true` or `false`", "yes"),
        (top("variables: {zip: 01234}"), "leading zero", "01234"),
        (top("variables: {a: }"), "neither a value nor a type", "a"),
        (top("variables: {a: {type: integr}}"), "is not a type", "integr"),
        (top("variables: {a: 1}\nparameters: {a: 1}"), "both a parameter and a variable", "a"),
        ("steps: [{name: a, sql: x}]".to_owned(), "no database connection", "{name: a, sql: x}"),
        (with_steps("{name: a, sql: x}").replace("smtp://", "sqlite:"), "several database", "{name: a, sql: x}"),
        (with_steps("{name: a, sql: x, connection: mail}"), "is a mail connection", "mail"),
        (with_steps("{name: a, sql: x, connection: bd}"), "no connection `bd`", "bd"),
        (with_steps("{name: a}"), "does nothing", "{name: a}"),
        (with_steps("{name: a, sql: x, run: [y]}"), "cannot stand beside", "run"),
        (with_steps("{name: a, run: [y], into: x}"), "does not go with `run`", "into"),
        (with_steps("{name: a, run: echo hello}"), "takes a list", "echo hello"),
        (with_steps("{name: a, sql: 'select {{ @x }}'}"), "never spliced", "{{ @x }}"),
        (with_steps("{name: a, delete: 'a{{ @x'}"), "has no `}}`", "{{"),
        (with_steps("{name: a, delete: {{ x }}}"), "a key must be a name", "{ x }"),
        (with_steps("{name: a, mail: {from: x}}"), "no recipient", "{from: x}"),
        (with_steps("{name: a, sql: x}, {name: a, sql: y}"), "two steps", "a"),
        (with_steps("{name: a, sql: x, after: c}"), "no step `c`", "c"),
        (with_steps("{name: a, sql: x, after: a}"), "cycle", "a"),
        (with_steps("{name: a, sql: x}, {name: b, id: a, sql: y}"), "as another step does", "b"),
        (with_flow("{filter: x}"), "starts with `read`", "filter"),
        (with_flow("{read: {csv: a, types: {p: decimal(9,2)}}}"), "a comma ends the value", "decimal(9"),
        (with_flow("{read: {csv: a, header: false}}"), "needs names", "false"),
        (with_flow("{read: {csv: a, encoding: klingon}}"), "unknown encoding", "klingon"),
        (read("{read: {csv: b}}"), "would be lost", "read"),
        (read("{write: {table: t, commit: 0}}"), "`all` or a number of rows", "0"),
        (read("{write: {csv: t, commit: all}}"), "does not go with `csv`", "commit"),
    ] {
        assert_problem(load_text("p.yaml", &text), message, at);
    }
}

#[test]
fn folding_cannot_turn_sql_into_a_comment() {
    let sql = |style: &str, lines: &str| {
        let text = format!("connections: {{db: 'sqlite:a'}}\nsteps:\n- name: a\n  sql: {style}\n    {lines}\n");
        load_text("p.yaml", &text)
    };
    let lines = "DELETE FROM t -- old rows\n    WHERE old";
    for style in [">", ""] {
        assert!(problems(sql(style, lines))[0].message.contains("would swallow"));
        assert!(sql(style, "DELETE FROM t WHERE a = '--'\n    AND old -- the rest stay").is_ok());
    }
    let kept = serde_json::json!({"sql": {"statement": {"text": "DELETE FROM t -- old rows\nWHERE old\n"}}});
    assert_has(first_task(&sql("|", lines).unwrap()), kept);
}

#[test]
fn marks_of_pasting_are_named() {
    for (text, help) in [
        ("name:\u{A0}a\n\nsteps: []", "line 1 has a special space, U+00A0"),
        ("steps:\n- name: a\n  steps:\u{A0}[]", "line 3 has a special space"),
        ("variables:\n\u{3000}a: 1\nsteps: []", "line 2 has a special space, U+3000"),
        ("```yaml\nsteps: []\n```", "remove the ```"),
        ("variables:\n\ta: 1\nsteps: []", "not tabs"),
    ] {
        let problem = problems(load_text("p.yaml", text)).remove(0);
        assert!(problem.help.as_ref().is_some_and(|given| given.contains(help)), "{text}: {problem:?}");
    }
}

#[test]
fn a_sensitive_value_is_in_no_message() {
    let found = problems(load_text("p.yaml", "parameters: {pin: {value: 0123, sensitive: true}}\nsteps: []"));
    assert_eq!(found[0].message, "the value does not fit its type");
}

#[test]
fn limits() {
    let doubling: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    for (text, limit) in [
        (format!("a0: &a0 [x]\n{doubling}"), "limit of 16 MiB"),
        (format!("steps: {}{}", "[".repeat(101), "]".repeat(101)), "limit of 100 levels"),
        ("- ".repeat(100_000), "limit of 100 levels"),
    ] {
        let problem = problems(load_text("p.yaml", &text)).remove(0);
        assert!(problem.message.contains(limit), "{problem}");
    }
}
