//! Random packages under random failures and crashes.
//!
//! Every step that acts logs its name and all the variables that it can see. A step writes only the variable of its
//! own container, and only if that runs its steps in order, so the log does not depend on timing.

use std::panic::{self, AssertUnwindSafe};

use serde_json::{Value, json};

use crate::chance::{Chance, amount};
use crate::every_operation::crash;
use crate::world::{Engine, FAILED, KILLED, PACKAGE, Scenario, World};

const MAX_DEPTH: usize = 3;

struct Generator<'a> {
    chance: &'a mut Chance,
    names: usize,
    files: Vec<(String, String)>,
}

#[derive(Clone, Default)]
struct Place {
    /// Innermost last.
    variables: Vec<String>,
    depth: usize,
    loops: usize,
    in_transaction: bool,
}

impl Place {
    fn own(&self) -> &str {
        self.variables.last().unwrap()
    }

    fn state(&self) -> String {
        Vec::from_iter(self.variables.iter().map(|name| format!("(DT_WSTR,20)@{name}"))).join(" + \" \" + ")
    }
}

impl Generator<'_> {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn package(&mut self, place: Place) -> Value {
        let mut package = self.container(place);
        package["connections"] = json!({ "db": "${DATABASE}" });
        package
    }

    fn container(&mut self, mut place: Place) -> Value {
        let own = self.name("v");
        place.variables.push(own.clone());
        place.depth += 1;
        let steps = if self.chance.one_in(3) { self.branches(&place) } else { self.sequence(&place) };
        json!({ "name": self.name("container"), "variables": { own: self.chance.within(1..9) }, "steps": steps })
    }

    fn sequence(&mut self, place: &Place) -> Vec<Value> {
        let mut steps = Vec::new();
        for _ in 0..self.chance.within(2..5) {
            match self.chance.within(0..7) {
                0 => {
                    let own = place.own();
                    steps.push(json!({ "name": self.name("set"), "set": { own: format!("(@{own} * 3 + 1) % 1000") } }));
                }
                1 => {
                    let mut step = self.log("log", place);
                    step["sql"] = json!(format!("{} RETURNING length(state) + 7", step["sql"].as_str().unwrap()));
                    step["into"] = json!([place.own()]);
                    steps.push(step);
                }
                2 if !place.in_transaction => steps.extend(self.handled_failure(place)),
                _ => steps.push(self.reader(place)),
            }
        }
        steps.push(self.log("log", place));
        steps
    }

    fn branches(&mut self, place: &Place) -> Vec<Value> {
        let mut steps: Vec<Value> = Vec::new();
        for _ in 0..self.chance.within(2..5) {
            let mut after = Vec::new();
            for earlier in &steps {
                match self.chance.within(0..6) {
                    0 => after.push(json!(earlier["name"])),
                    1 => after.push(json!({ "step": earlier["name"], "if": format!("@{} % 2 == 0", place.own()) })),
                    _ => {}
                }
            }
            let mut step = self.reader(place);
            step["after"] = json!(after);
            step["join"] = json!(self.chance.pick(&["all", "all", "any"]));
            steps.push(step);
        }
        steps
    }

    /// A step that changes none of the variables around it.
    fn reader(&mut self, place: &Place) -> Value {
        match self.chance.within(0..if place.depth < MAX_DEPTH { 10 } else { 4 }) {
            0 => self.flow(place),
            4 | 5 => self.container(place.clone()),
            6 if !place.in_transaction => {
                let mut step = self.container(Place { in_transaction: true, ..place.clone() });
                step["transaction"] = json!("required");
                step
            }
            7 | 8 if place.loops < 2 => self.repeat(place),
            9 => self.call(place),
            _ => self.log("log", place),
        }
    }

    fn log(&mut self, prefix: &str, place: &Place) -> Value {
        let name = self.name(prefix);
        json!({ "name": name, "sql": format!("INSERT INTO log VALUES ('{name}', ?)"), "params": [place.state()] })
    }

    fn flow(&mut self, place: &Place) -> Value {
        let name = self.name("flow");
        let derive = json!({ "step": format!("\"{name}\""), "state": format!("id + \":\" + {}", place.state()) });
        let write = json!({ "table": "log", "columns": ["step", "state"], "commit": 2 });
        json!({ "name": name, "flow": [{ "read": { "csv": "in/a.csv" } }, { "derive": derive }, { "write": write }] })
    }

    /// A step that always fails without failing its container, and the steps that follow from that.
    fn handled_failure(&mut self, place: &Place) -> [Value; 2] {
        let name = self.name("doomed");
        let handler = json!({ "propagate": false, "steps": [self.log("handler", place)] });
        let sql = "INSERT INTO log VALUES ('undone', ''); SELECT 1 / 0";
        let mut next = self.log("log", place);
        next["after"] = json!([{ "step": name, "on": self.chance.pick(&["failure", "completion"]) }]);
        [json!({ "name": name, "sql": sql, "on_error": handler }), next]
    }

    fn repeat(&mut self, place: &Place) -> Value {
        let item = self.name("i");
        let mut inside = Place { loops: place.loops + 1, ..place.clone() };
        inside.variables.push(item.clone());
        let mut step = self.container(inside);
        if self.chance.one_in(2) {
            let (init, next) = (format!("@{item} = 0"), format!("@{item} = @{item} + 1"));
            step["for"] =
                json!({ "init": init, "while": format!("@{item} < {}", self.chance.within(0..4)), "next": next });
            step["variables"][item] = json!(0);
        } else {
            step["foreach"] = json!({ "files": "in/*.csv", "as": item, "name": "stem" });
            step["variables"][item] = json!("");
        }
        step
    }

    fn call(&mut self, place: &Place) -> Value {
        let (name, parameter) = (self.name("child"), self.name("p"));
        let mut child = self.package(Place { variables: vec![parameter.clone()], ..place.clone() });
        child["parameters"] = json!({ &parameter: 0 });
        self.files.push((format!("{name}.yaml"), format!("{child:#}")));
        json!({ "name": name, "package": format!("{name}.yaml"), "with": { parameter: format!("@{}", place.own()) } })
    }
}

fn generate(chance: &mut Chance) -> Scenario {
    let files = ["a", "b"].map(|name| (format!("in/{name}.csv"), "id\n1\n2\n3\n4\n5\n".to_owned())).to_vec();
    let mut generator = Generator { chance, names: 0, files };
    let package = generator.package(Place::default());
    generator.files.insert(0, (PACKAGE.into(), format!("{package:#}")));
    Scenario {
        files: generator.files,
        schema: "CREATE TABLE log (step text, state text)".into(),
        arguments: Vec::new(),
    }
}

fn expect_resumes(scenario: &Scenario, chance: &mut Chance) {
    let (reference, operations) = World::reference(scenario, Engine::Sqlite);
    // A handler that fails for a while would change the path that its package takes.
    let rows: Vec<_> = reference.lines("table log").iter().filter(|row| !row.starts_with("handler")).collect();
    for _ in 0..3 {
        let mut world = World::new(scenario, Engine::Sqlite);
        let mut started = false;
        for _ in 0..chance.within(1..5) {
            let at = chance.within(1..operations.len() * 2 / 3);
            let fault = (!chance.one_in(3)).then(|| crash(chance, at));
            let trouble = (!rows.is_empty() && (fault.is_none() || chance.one_in(2))).then(|| chance.pick(&rows));
            if let Some(row) = trouble {
                world.execute(&format!(
                    "CREATE TRIGGER trouble BEFORE INSERT ON log WHEN NEW.step || '|' || NEW.state = '{row}'
                     BEGIN SELECT RAISE(ABORT, 'trouble with {row}'); END"
                ));
            }
            let attempt = if started { world.resume(fault) } else { world.run(fault) };
            match (attempt.struck.is_some(), trouble.is_some()) {
                (true, _) => world.expect(&attempt, &[KILLED]),
                (false, false) => world.expect(&attempt, &[0]),
                (false, true) => world.expect(&attempt, if started { &[0, FAILED] } else { &[FAILED] }),
            }
            started = true;
            world.execute("DROP TRIGGER IF EXISTS trouble");
        }
        world.expect_resume(&reference);
    }
}

fn packages(series: &str) {
    for number in 0..amount(8, 150) {
        let mut chance = Chance::new(&format!("{series} {number}"));
        let scenario = generate(&mut chance);
        if let Err(failure) = panic::catch_unwind(AssertUnwindSafe(|| expect_resumes(&scenario, &mut chance))) {
            for (name, text) in scenario.files.iter().filter(|(name, _)| name.ends_with(".yaml")) {
                eprintln!("{name} of number {number}: {}", serde_json::from_str::<Value>(text).unwrap());
            }
            panic::resume_unwind(failure);
        }
    }
}

#[test]
fn first_series() {
    packages("first");
}

#[test]
fn second_series() {
    packages("second");
}
