//! Seeded random packages, each interrupted at several random places.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::story::{MISHAPS, SQLITE, Story};

#[derive(Clone, Debug)]
enum Shape {
    Insert,
    Count,
    Gate,
    Flow,
    /// A failure that a handler and a successor deal with.
    Handled,
    /// A temporary table that is built before the steps, and read after them.
    Temporary(Vec<Shape>),
    Sequence(Vec<Shape>),
    Parallel(Vec<Shape>),
    For(Vec<Shape>),
    Rows(Vec<Shape>),
    Branch(Vec<Shape>),
    Transaction(Vec<Shape>),
    Child(Vec<Shape>),
    Opening(Vec<Shape>),
    Closing(Vec<Shape>),
}

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    use Shape::*;
    let holders: [fn(Vec<Shape>) -> Shape; 10] =
        [Temporary, Sequence, Parallel, For, Rows, Branch, Transaction, Child, Opening, Closing];
    let task = prop::sample::select(vec![Insert, Insert, Count, Gate, Gate, Gate, Flow, Handled]);
    let step = task.prop_recursive(3, 24, 3, move |inner| {
        (prop::collection::vec(inner, 1..4), 0..holders.len()).prop_map(move |(steps, kind)| holders[kind](steps))
    });
    prop::collection::vec(step, 2..5)
}

/// What the steps of one list have around them.
#[derive(Clone, Default)]
struct Scope {
    /// The loop variables, each of which is 1 and then 2.
    counters: Vec<String>,
    /// The variable that `Count` adds to, which parallel branches do not share.
    total: String,
    in_transaction: bool,
}

#[derive(Default)]
struct Writer {
    steps: usize,
    children: Vec<(String, Value)>,
    /// Each gate's name, with the number of loops around it.
    gates: Vec<(String, usize)>,
}

impl Writer {
    fn list(&mut self, shapes: &[Shape], scope: &Scope) -> Vec<Value> {
        shapes.iter().map(|shape| self.step(shape, scope)).collect()
    }

    fn step(&mut self, shape: &Shape, scope: &Scope) -> Value {
        self.steps += 1;
        let name = format!("s{}", self.steps);
        let place: String = scope.counters.iter().map(|counter| format!(" + \"-\" + (DT_WSTR,9)@{counter}")).collect();
        let (place, total) = (format!("\"{name}\"{place}"), &scope.total);
        let mark = format!("{place} + \" \" + (DT_WSTR,9)@{total}");
        let insert =
            |name: &str| json!({"name": name, "sql": "INSERT INTO t VALUES (?)", "params": [mark], "connection": "db"});
        let looping = Scope { counters: [&scope.counters[..], std::slice::from_ref(&name)].concat(), ..scope.clone() };
        let mut step = match shape {
            Shape::Insert => insert(""),
            Shape::Count => json!({"set": {total: format!("@{total} * 3 % 1000 + 1")}}),
            Shape::Gate => {
                self.gates.push((name.clone(), scope.counters.len()));
                json!({"run": ["sh", "gate", format!("{{{{ {place} }}}}")], "repeatable": true})
            }
            Shape::Flow => json!({"flow": [
                {"read": {"csv": "in.csv"}}, {"derive": {"v": format!("v + {mark}")}},
                {"write": {"table": "stage", "commit": 1, "connection": "db"}}]}),
            Shape::Handled => {
                let mut instead = insert("Instead");
                instead["after"] = json!([{"step": "Fail", "on": "failure"}]);
                let handler = json!({"propagate": false, "steps": [insert("Report")]});
                json!({"steps": [{"name": "Fail", "sql": "SELECT * FROM missing", "connection": "db", "on_error": handler}, instead]})
            }
            Shape::Temporary(steps) if !scope.in_transaction => {
                let sql = |name: &str, sql: String| json!({"name": name, "sql": sql, "connection": "session"});
                let build = sql(
                    "Build",
                    format!("DROP TABLE IF EXISTS temp.{name}x; CREATE TEMP TABLE {name}x AS SELECT 'kept' AS v"),
                );
                let read = sql("Read", format!("INSERT INTO t SELECT v FROM {name}x"));
                json!({"steps": ([vec![build], self.list(steps, scope), vec![read]].concat())})
            }
            Shape::Sequence(steps) | Shape::Temporary(steps) => json!({"steps": self.list(steps, scope)}),
            Shape::Parallel(steps) => {
                let branch = |(index, shape)| {
                    let own = Scope { total: format!("{name}b{index}"), ..scope.clone() };
                    json!({"name": own.total, "after": [], "variables": {&own.total: 0}, "steps": [self.step(shape, &own)]})
                };
                json!({"steps": steps.iter().enumerate().map(branch).collect::<Vec<_>>()})
            }
            Shape::For(steps) => json!({
                "variables": {&name: 0},
                "for": {"init": format!("@{name} = 1"), "while": format!("@{name} <= 2"), "next": format!("@{name} = @{name} + 1")},
                "steps": self.list(steps, &looping)}),
            Shape::Rows(steps) => json!({
                "variables": {&name: 0, "rows": {"type": "object"}},
                "steps": [
                    {"name": "List", "sql": "SELECT 1 UNION SELECT 2 ORDER BY 1", "into": "rows", "connection": "db"},
                    {"name": "Each", "foreach": {"rows": "rows", "as": name}, "steps": self.list(steps, &looping)}]}),
            Shape::Branch(steps) => {
                let after = |rest| json!([{"step": "Choose", "if": format!("@{total} % 2 == {rest}")}]);
                let mut other = insert("Odd");
                other["after"] = after(1);
                json!({"steps": [insert("Choose"), {"name": "Even", "after": after(0), "steps": self.list(steps, scope)}, other]})
            }
            Shape::Transaction(steps) => {
                json!({"transaction": "required", "steps": self.list(steps, &Scope { in_transaction: true, ..scope.clone() })})
            }
            Shape::Child(steps) => {
                let bound = |value: fn(&String) -> Value| {
                    Value::from_iter(scope.counters.iter().map(|name| (name.clone(), value(name))))
                };
                let mut child = package(self.list(steps, &Scope { total: "total".into(), ..scope.clone() }));
                child["parameters"] = bound(|_| json!(0));
                self.children.push((format!("{name}.yaml"), child));
                json!({"package": format!("{name}.yaml"), "with": bound(|name| json!(format!("@{name}")))})
            }
            Shape::Opening(steps) => {
                let only_own = format!("@[System::SourceName] == \"{name}\"");
                let handler = json!([{"name": "Own", "if": only_own, "steps": self.list(steps, scope)}]);
                json!({"on_start": handler, "steps": [insert("Inside")]})
            }
            Shape::Closing(steps) => {
                let mut step = insert("");
                step["on_end"] = self.list(steps, scope).into();
                step
            }
        };
        step["name"] = name.into();
        step
    }
}

fn package(steps: Vec<Value>) -> Value {
    let connections = json!({"db": "sqlite:db.sqlite", "session": {"url": "sqlite:db.sqlite", "retain": true}});
    json!({"connections": connections, "variables": {"total": 0}, "steps": steps})
}

proptest! {
    #![proptest_config(Config {
        cases: std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(13),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn rule_13_any_nesting_ends_as_an_uninterrupted_run(shapes in shapes(), stops in any::<[(u8, u8, bool); 5]>()) {
        let mut writer = Writer::default();
        let main = package(writer.list(&shapes, &Scope { total: "total".into(), ..Scope::default() }));
        prop_assume!(!writer.gates.is_empty());
        let story = Story::new(SQLITE, "p.yaml", &main, |project| {
            project.write("in.csv", "v\na\nb\n");
            writer.children.iter().for_each(|(file, child)| project.write(file, child));
        });
        for (gate, iterations, is_kill) in stops {
            let (name, loops) = &writer.gates[usize::from(gate) % writer.gates.len()];
            let place: String = (0..*loops).map(|depth| format!("-{}", 1 + (iterations >> depth & 1))).collect();
            story.arrange(MISHAPS[usize::from(is_kill)], &format!("{name}{place}"));
        }
        let mut outcome = story.typed("run");
        for _ in stops {
            if matches!(outcome.code, None | Some(1)) {
                outcome = story.typed("resume");
            }
        }
        // A gate on a branch that was not chosen is never reached.
        std::fs::remove_dir_all(story.path("orders")).unwrap();
        story.is_complete(outcome);
    }
}
