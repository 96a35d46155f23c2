//! Files in the shapes that SSIS writes, and files that are no checkpoints.

use piton_checkpoint::*;

use crate::{Folder, PACKAGE_ID, key, variable};

const TASK: &str = "{BBBBBBBB-0000-4000-8000-000000000001}";
const LOOP: &str = "{CCCCCCCC-0000-4000-8000-000000000002}";

fn document(content: &str) -> String {
    format!(
        r#"<DTS:Checkpoint xmlns:DTS="www.microsoft.com/SqlServer/Dts" DTS:PackageID="{PACKAGE_ID}">{content}</DTS:Checkpoint>"#
    )
}

fn block(owner: &str, variables: &[(&str, u16, &str)]) -> String {
    let variable = |(name, code, text): &(&str, u16, &str)| {
        format!(
            r#"<DTS:Variable DTS:Namespace="User" DTS:ObjectName="{name}"><DTS:VariableValue DTS:DataType="{code}">{text}</DTS:VariableValue></DTS:Variable>"#
        )
    };
    format!(
        r#"<DTS:Variables DTS:ContID="{owner}">{}</DTS:Variables>"#,
        variables.iter().map(variable).collect::<String>()
    )
}

fn container(id: &str, result: u8) -> String {
    format!(r#"<DTS:Container DTS:ContID="{id}" DTS:Result="{result}" DTS:PrecedenceMap="Y"/>"#)
}

fn values(state: &RunState) -> Vec<String> {
    let show = |(key, record): (&VariableKey, &VariableRecord)| match record.writes.as_slice() {
        [Write { by, content: Some(Content::Scalar(value)) }] if by.is_root() => {
            format!("{}/{}={value}", key.owner, key.name)
        }
        other => panic!("{other:?}"),
    };
    state.variables.iter().map(show).collect()
}

#[test]
fn the_2008_spelling_in_any_encoding_and_prefix() {
    let text = document(&format!(
        r#"
<DTS:Variables DTS:ContID="{}">

<DTS:Variable>
<DTS:Property DTS:Name="Expression"></DTS:Property>
<DTS:Property DTS:Name="Namespace">User</DTS:Property>
<DTS:Property DTS:Name="ReadOnly">0</DTS:Property><DTS:VariableValue DTS:DataType="8"> Zoë_x0001_</DTS:VariableValue>
<DTS:Property DTS:Name="ObjectName">Who</DTS:Property>
<DTS:Property DTS:Name="DTSID">{LOOP}</DTS:Property></DTS:Variable></DTS:Variables>
{}"#,
        PACKAGE_ID.to_lowercase(),
        container(&TASK.to_lowercase(), 0),
    ));
    let marked = format!("\u{feff}<?xml version=\"1.0\"?>\r\n<!-- <saved> -->{text}");
    let folder = Folder::new();
    for bytes in [
        text.clone().into_bytes(),
        text.replace("DTS:", "x:").replace("xmlns:DTS", "xmlns:x").into_bytes(),
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        let state = folder.read_bytes(bytes).unwrap();
        assert!(is_checkpoint(&folder.path));
        assert_eq!((state.package_id.as_str(), &state.run), (PACKAGE_ID, &None));
        assert_eq!(values(&state), ["/Who= Zoë_x0001_"]);
        assert_eq!(state.variables[&variable("Who")].id.as_deref(), Some(LOOP));
        assert_eq!(state.steps.keys().collect::<Vec<_>>(), [&key(TASK)]);
        assert_eq!(state.steps[&key(TASK)].verdict, Some(Verdict::default()));
    }
}

#[test]
fn the_2012_spelling_with_each_type_and_result() {
    let variables = [
        ("a", 11, "-1"),
        ("b", 7, "2/3/2014 12:29:00 PM"),
        ("c", 5, "0."),
        ("d", 14, "123.45"),
        ("e", 20, "-5"),
        ("f", 13, "<Envelope><Body/></Envelope>"),
    ];
    let blocks = block(PACKAGE_ID, &variables) + &block(LOOP, &[("g", 8, "")]) + &block(TASK, &[]);
    let containers = [container(TASK, 2), container(LOOP, 1), container("{D}", 3)].concat();
    let state = Folder::new().read_bytes(document(&(blocks + &containers))).unwrap();
    let expected = ["/a=True", "/b=2014-02-03 12:29:00", "/c=0", "/d=123.45", "/e=-5", &format!("/{LOOP}/g=")];
    assert_eq!(values(&state).join("|").to_lowercase(), expected.join("|").to_lowercase());
    assert_eq!(state.steps.len(), 1);
    assert_eq!(state.steps[&key(TASK)].last_verdict().unwrap().outcome, Outcome::Completed);
}

#[test]
fn foreign_files_are_damage() {
    let folder = Folder::new();
    let package = r#"<DTS:Executable xmlns:DTS="www.microsoft.com/SqlServer/Dts"/>"#;
    let entities = format!("<!DOCTYPE x [<!ENTITY a \"b\">]>{}", document("&a;"));
    for text in ["", "\n", "name: orders", "<Checkpoint/>", "\0\0\0", package, &entities] {
        assert!(folder.damage(text).starts_with("line 1: "), "{text}");
        assert!(!is_checkpoint(&folder.path), "{text}");
    }
    assert!(!is_checkpoint(folder.folder.path()));
}

#[test]
fn broken_files_say_where_and_why() {
    let folder = Folder::new();
    assert!(folder.damage(document("\n\n<a></b>")).starts_with("line 3: the XML is not well-formed"));
    assert!(folder.damage(document("\n<Container/>")).starts_with("line 2: a checkpoint has no Container element"));
    assert!(folder.damage(document(&"<a>".repeat(100_000))).contains("nested more than 64 deep"));
    assert!(folder.damage(document(&block(PACKAGE_ID, &[("a", 3, "1"), ("a", 3, "2")]))).contains("listed twice"));
    let latin1: Vec<_> = document("\n\u{e9}").chars().map(|character| character as u8).collect();
    assert_eq!(folder.damage(latin1), "line 2: the text is not valid UTF-8");
}
