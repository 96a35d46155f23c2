//! Random states and changes.

use std::sync::Arc;

use piton_checkpoint::*;
use piton_expr::{Batch, Column, DataType, Value};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::{PACKAGE_ID, blank};

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "a", "name", "Item", "xmlns", " ", "\t", "\r", "\n", "\r\n", "\0", "\u{1}", "\u{85}", "\u{ffff}", "é", "😀", "<", ">",
    "&", "\"", "'", "\\", "]]>", "_", "_x", "_x0001", "_x0001_", "_x005F_", "12", "1e3", "null", "true", "[]", "{}",
    "<piton:Journal Sum=\"",
];

#[rustfmt::skip]
const VALUES: &[(&str, &str)] = &[
    ("DT_BOOL", "true"), ("DT_BOOL", "false"), ("DT_I1", "-128"), ("DT_I2", "-32768"), ("DT_I4", "7"),
    ("DT_I8", "-9223372036854775808"), ("DT_UI1", "255"), ("DT_UI2", "65535"), ("DT_UI4", "4294967295"),
    ("DT_UI8", "18446744073709551615"), ("DT_R4", "0.1"), ("DT_R8", "0.30000000000000004"), ("DT_R8", "NaN"),
    ("DT_R8", "-inf"), ("DT_R8", "5e-324"), ("DT_CY", "-1.2345"), ("DT_DECIMAL,3", "1.500"), ("DT_DECIMAL,0", "15"),
    ("DT_NUMERIC,38,10", "1234567890123456789012345678.0123456789"), ("DT_STR,9,1252", " é "), ("DT_WSTR,5", ""),
    ("DT_TEXT,1252", "x"), ("DT_NTEXT", "y"), ("DT_BYTES,4", "00FF"), ("DT_IMAGE", ""),
    ("DT_GUID", "{0A1B2C3D-0000-4000-8000-00000000ABCD}"), ("DT_DATE", "2024-02-29 23:59:59"),
    ("DT_DBDATE", "0001-01-01"), ("DT_DBTIME", "23:59:59"), ("DT_DBTIME2,7", "00:00:00.0000001"),
    ("DT_DBTIMESTAMP", "2024-02-29 01:02:03.123"), ("DT_DBTIMESTAMP2,7", "9999-12-31 23:59:59.9999999"),
    ("DT_DBTIMESTAMPOFFSET,7", "2024-02-29 01:02:03.1234567 -05:30"), ("DT_FILETIME", "2024-02-29 01:02:03"),
];

fn text() -> BoxedStrategy<String> {
    vec(select(AWKWARD), 0..4).prop_map(|parts| parts.concat()).boxed()
}

fn step() -> BoxedStrategy<StepKey> {
    let ids = ["a", "A", "b \u{1}<\"", "", PACKAGE_ID, "{0a1b2c3d-1111-4000-8000-00000000abcd}"];
    vec(select(ids.to_vec()), 0..3).prop_map(|ids| ids.iter().fold(StepKey::ROOT, |key, id| key.child(id))).boxed()
}

fn value() -> BoxedStrategy<Value> {
    let listed = (select(VALUES), 0..5).prop_map(|((name, text), null)| {
        let data_type: DataType = name.parse().unwrap();
        if null == 0 { Value::null(data_type) } else { Value::from_exact_text(text, data_type).unwrap() }
    });
    prop_oneof![4 => listed, 2 => text().prop_map(Value::text), 1 => any::<f64>().prop_map(Value::from)].boxed()
}

fn rows() -> BoxedStrategy<Arc<Batch>> {
    let batch = (vec((text(), value()), 0..3), 0..3_usize).prop_map(|(columns, rows)| {
        let (names, columns) = columns.into_iter().map(|(name, value)| (name, Column::repeat(&value, rows))).unzip();
        Arc::new(Batch { names, columns, rows })
    });
    batch.boxed()
}

fn content() -> BoxedStrategy<Content> {
    prop_oneof![
        6 => value().prop_map(Content::Scalar),
        1 => value().prop_map(Content::Boxed),
        1 => rows().prop_map(Content::Rows),
        1 => select(vec![Content::Empty, Content::Secret { content: None }]),
    ]
    .boxed()
}

fn note() -> BoxedStrategy<serde_json::Value> {
    let leaf = prop_oneof![
        select(vec![json!(null), json!(true), json!(u64::MAX), json!(-1), json!(0.1), json!(1.0)]),
        text().prop_map(serde_json::Value::String),
    ];
    let nest = |inner: BoxedStrategy<serde_json::Value>| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|items| json!(items)),
            btree_map(text(), inner, 0..4).prop_map(|members| json!(members)),
        ]
    };
    leaf.prop_recursive(3, 12, 3, nest).boxed()
}

fn verdict() -> BoxedStrategy<Verdict> {
    let outcome = select(vec![Outcome::Succeeded, Outcome::Failed, Outcome::Completed, Outcome::Skipped]);
    (outcome, 0..99_u64, vec(0..3_u64, 0..3), any::<(bool, bool)>(), option::of(text()), vec(text(), 0..2))
        .prop_map(|(outcome, ticket, errors, (ends_attempt, redo_whole), message, files)| Verdict {
            outcome,
            ticket,
            errors,
            ends_attempt,
            redo_whole,
            warning: message.clone(),
            message,
            files,
        })
        .boxed()
}

fn stamp() -> BoxedStrategy<Option<FileStamp>> {
    option::of((any::<(u64, i64)>(), option::of(text())))
        .prop_map(|stamp| stamp.map(|((length, modified), hash)| FileStamp { length, modified, hash }))
        .boxed()
}

fn variable() -> BoxedStrategy<VariableKey> {
    let name = prop_oneof![3 => Just("v".to_owned()), 1 => text()];
    (prop_oneof![3 => Just(StepKey::ROOT), 1 => step()], name.clone(), name)
        .prop_map(|(owner, namespace, name)| VariableKey { owner, namespace, name })
        .boxed()
}

pub fn change() -> BoxedStrategy<Change> {
    let started = (0..99_u64, any::<bool>(), btree_map(text(), text(), 0..2), text()).prop_map(
        |(ticket, asks, markers, intent)| Started { ticket, asks, markers, intent, leaves_files: ticket % 2 == 1 },
    );
    let branch = (text(), text(), any::<bool>()).prop_map(|(to, condition, held)| Branch { to, condition, held });
    let settled =
        (option::of(verdict()), vec(branch, 0..3)).prop_map(|(verdict, branches)| Settled { verdict, branches });
    let footprint = (text(), btree_map(text(), text(), 0..3), btree_set(text(), 0..3), option::of(text())).prop_map(
        |(name, inputs, writes, session)| Footprint { name, inputs, writes, session, ..Footprint::default() },
    );
    let file = (text(), stamp()).prop_map(|(path, stamp)| ListedFile { path: path.into(), stamp });
    let files = (text(), text(), vec(file, 0..3)).prop_map(|(folder, pattern, files)| Items::Files {
        windows_folder: (folder.len() % 2 == 1).then(|| folder.clone()),
        folder: folder.into(),
        pattern,
        files,
    });
    let items = prop_oneof![Just(Items::Counted), files, rows().prop_map(Items::Rows)];
    prop_oneof![
        1 => (step(), text(), started).prop_map(|(step, name, started)| Change::Started { step, name, started }),
        2 => (step(), note()).prop_map(|(step, note)| Change::Noted { step, note }),
        1 => (step(), note()).prop_map(|(step, note)| Change::Appended { step, note }),
        5 => (step(), variable(), content()).prop_map(|(step, variable, content)| Change::Wrote { step, variable, content }),
        1 => (step(), footprint).prop_map(|(step, footprint)| Change::Touched { step, footprint }),
        3 => (step(), text(), verdict()).prop_map(|(step, name, verdict)| Change::Finished { step, name, verdict }),
        1 => (step(), settled).prop_map(|(step, settled)| Change::Settled { step, settled }),
        1 => (step(), items).prop_map(|(step, items)| Change::LoopEntered { step, items }),
        1 => (step(), stamp()).prop_map(|(step, stamp)| Change::IterationBegan { step, stamp }),
        1 => (text(), step(), 0..9_u64).prop_map(|(connection, step, ticket)| Change::Uncommitted { connection, step, ticket }),
        1 => text().prop_map(|connection| Change::Marked { connection }),
    ]
    .boxed()
}

fn run() -> BoxedStrategy<RunInfo> {
    (text(), text(), option::of(text()), option::of(Just(Ending::Failed)))
        .prop_map(|(id, name, run_key, ending)| {
            let time = Time::parse_from_rfc3339("2024-02-29T01:02:03.123456789-05:30").unwrap();
            let sets = vec![Argument { name: name.clone(), value: id.clone(), ..Argument::default() }];
            let path_maps = vec![(name.clone(), id.clone().into())];
            RunInfo {
                marker_key: id.clone(),
                id,
                package: name.clone().into(),
                package_name: name,
                started: time,
                clock: time,
                attempt: 2,
                arguments: Arguments { sets, path_maps, run_key, ..Arguments::default() },
                ending,
            }
        })
        .boxed()
}

pub fn state() -> BoxedStrategy<RunState> {
    let declared = vec((variable(), option::of(text()), option::of(content()), option::of(step())), 0..4);
    let abandoned = (vec(note(), 0..2), any::<bool>()).prop_map(|(notes, accepted)| Abandoned { notes, accepted });
    (option::of(run()), declared, vec(change(), 0..20), btree_map(step(), abandoned, 0..2))
        .prop_map(|(run, declared, changes, abandoned)| {
            let mut state = RunState { run, abandoned, ..blank() };
            for (key, id, initial, undone) in declared {
                let writes = undone.into_iter().map(|by| Write { by, content: None }).collect();
                state.variables.insert(key, VariableRecord { id, initial, writes });
            }
            changes.into_iter().for_each(|change| state.apply(change));
            state
        })
        .boxed()
}
