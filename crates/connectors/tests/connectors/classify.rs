//! What a script is taken to do. Restarts rely on it, so whatever is in doubt must be opaque.

use piton_connectors::sql::Dialect::{self, Postgres, SqlServer, Sqlite};
use piton_connectors::sql::{Effect, Kind, classify, classify_in_session};

/// The kind, any flags, and each list that is not empty.
fn summary(effect: &Effect) -> String {
    let kind = match effect.kind {
        Kind::Read => "read",
        Kind::Plain => "plain",
        Kind::Opaque(_) => "opaque",
    };
    let session = if effect.only_session_state { "only-session" } else { "session" };
    let flags = [(kind, true), (session, effect.session_state), ("transaction", effect.controls_transaction)];
    let lists = [
        ("r", &effect.reads),
        ("w", &effect.writes),
        ("a", &effect.alters),
        ("e", &effect.empties),
        ("t", &effect.temporary),
    ];
    let flags = flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_string());
    let lists =
        lists.iter().filter(|(_, list)| !list.is_empty()).map(|(name, list)| format!("{name}={}", list.join(",")));
    flags.chain(lists).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_script_has_its_listed_effect() {
    let mut wrong = Vec::new();
    for line in include_str!("effects.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (sql, expected) = line.rsplit_once(" => ").unwrap();
        let (dialects, sql): (&[Dialect], _) = match sql.split_once(": ") {
            Some(("sqlite", sql)) => (&[Sqlite], sql),
            Some(("postgres", sql)) => (&[Postgres], sql),
            Some(("tsql", sql)) => (&[SqlServer], sql),
            _ => (&[Sqlite, Postgres], sql),
        };
        for &dialect in dialects {
            let found = summary(&classify(&sql.replace("\\n", "\n"), dialect));
            if found != expected {
                wrong.push(format!("{dialect:?}: {sql} => {found}, not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_sessions_temporary_table_hides_only_an_unqualified_name() {
    for (sql, expected) in [
        ("INSERT INTO x VALUES (1)", "plain only-session w=x t=x"),
        ("INSERT INTO x SELECT load_everything()", "plain session w=x t=x"),
        ("INSERT INTO public.x SELECT * FROM x", "plain r=x w=x t=x"),
        ("DROP TABLE x", "plain only-session w=x a=x e=x"),
    ] {
        assert_eq!(summary(&classify_in_session(sql, Postgres, ["x".to_owned()].into())), expected, "{sql}");
    }
}

#[test]
fn deep_nesting_and_long_scripts_are_classified() {
    let nested = format!("SELECT {}1{} FROM t", "(".repeat(50_000), ")".repeat(50_000));
    assert_eq!(summary(&classify(&nested, Postgres)), "read r=t");
    assert_eq!(summary(&classify(&"INSERT INTO t VALUES (1);\nGO\n".repeat(10_000), Sqlite)), "plain w=t");
}
