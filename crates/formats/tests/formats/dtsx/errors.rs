use std::path::Path;

use piton_formats::LoadError;

use super::*;
use crate::support::*;

#[test]
fn a_fault_is_pointed_at() {
    for (from, to, message, at) in [
        (r#"Usage="1""#, r#"Usage="Often""#, "CheckpointUsage must be one of Never (0)", "Often"),
        (r#"From="Package\Prepare""#, r#"From="Package\Prepar""#, "there is no step", r"Package\Prepar"),
        (r#"From="Package\Prepare""#, r#"From="Package\Fill""#, "cycle", "<DTS:PrecedenceConstraint"),
        (r#"DTS:LogicalAnd="True""#, r#"DTS:EvalOp="3""#, "has no Expression", "<DTS:PrecedenceConstraint"),
        (r#"ObjectName="Prepare""#, r#"ObjectName="Fill""#, "two steps", "<DTS:Executable"),
        ("000000000005", "000000000004", "as another step does", "Prepare"),
        (r#""8">Köln"#, r#""3">Köln"#, "cannot read the value of `City`", "Köln"),
        (r#""8">Köln"#, r#""99">Köln"#, "the number of a variable's type", "99"),
        ("</DTS:Variables>", r#"<DTS:Variable DTS:ObjectName="City"/></DTS:Variables>"#, "declared twice", "City"),
        (">8</", ">9</", "format 9 is not known", "9"),
        ("Köln", "ö & b", "not valid XML", "&"),
        ("Bonn&quot;\"", "Bonn", "not valid XML", "<"),
        ("?>\n<DTS", "?><!DOCTYPE a [<!ENTITY b SYSTEM \"b.txt\">]><DTS", "entities are never expanded", "<"),
    ] {
        assert!(SAVED.contains(from), "{from}");
        assert_problem(load_text("p.dtsx", &SAVED.replacen(from, to, 1)), message, at);
    }
}

#[test]
fn a_problem_has_its_file_line_and_nearest_name_and_hides_no_other() {
    let text =
        format!("\n\n{}", SAVED.replace(r#"To="Package\Fill""#, r#"To="Package\Fil""#).replace(r#""8">K"#, r#""3">K"#));
    let found = problems(load_text("p.dtsx", &text));
    let places: Vec<_> = found.iter().map(|problem| problem.span.as_ref().unwrap()).collect();
    assert_eq!(places.iter().map(|span| span.line()).collect::<Vec<_>>(), [44, 94]);
    assert!(places[0].file.path.ends_with("p.dtsx"));
    assert_eq!(found[1].help.as_deref(), Some(r"the nearest known name is `Package\Fill`"));
}

#[test]
fn other_files_are_refused_by_name() {
    for (name, text, message) in [
        ("p.dtsx", r#"<EncryptedData Salt="AA=="/>"#, "encrypted with a password"),
        ("p.dtsx", "<html/>", "not an SSIS package"),
        ("p.dtsx", "", "not valid XML"),
        ("p.dtsx", &SAVED[..900], "cut short"),
        ("p.ispac", "", "is not an .ispac"),
        ("p.txt", "", "is not a package"),
    ] {
        let problem = problems(load_text(name, text)).remove(0);
        assert!(problem.message.contains(message), "{problem:?}");
    }
    assert!(matches!(
        piton_formats::load(Path::new("absent.dtsx"), &Default::default(), &[]),
        Err(LoadError::NotFound(_))
    ));
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let utf_16: Vec<_> = format!("\u{FEFF}{SAVED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf_16, format!("\u{FEFF}{}", SAVED.replace('\n', "\r\n")).into_bytes()] {
        let package = load_files(&[("P.DTSX", &bytes)], &[]).unwrap();
        assert_eq!(declared(&package, &package.root), ["User::City DT_WSTR Köln"]);
        assert_eq!(step(&package, "Fill").span.line(), 54);
    }
    let latin: Vec<_> = SAVED.chars().map(|letter| letter as u8).collect();
    assert!(problems(load_files(&[("p.dtsx", &latin)], &[]))[0].message.ends_with("is not UTF-8 text, at line 42"));
}

#[test]
fn limits() {
    let nested = |depth: usize| {
        r#"<Executable ObjectName="s" ExecutableType="STOCK:SEQUENCE">"#.repeat(depth) + &"</Executable>".repeat(depth)
    };
    assert_eq!(all_steps(&load_text("p.dtsx", &nested(100)).unwrap().root).len(), 100);
    let crowded: String = (0..100_000).map(|number| format!(" a{number}='>'")).collect();
    for (text, limit) in [
        (nested(101), "limit of 100 levels"),
        ("<a>".repeat(1_000_000), "limit of 100 levels"),
        (format!("<Executable{crowded}/>"), "limit of 200 attributes"),
        (" ".repeat((64 << 20) + 1), "limit of 64 MiB"),
    ] {
        let problem = problems(load_text("p.dtsx", &text)).remove(0);
        assert!(problem.message.contains(limit), "{problem}");
    }
    supported(&format!("<DesignTimeProperties><![CDATA[{0}]]><!--{0}--></DesignTimeProperties>", "<a>".repeat(200)));
}

#[test]
fn a_package_with_any_one_line_missing_loads_or_names_a_place() {
    let flow = package("", &flow::everything()).replace("><", ">\n<");
    let mut refused = 0;
    for text in [SAVED, &flow] {
        let lines: Vec<_> = text.lines().collect();
        for gone in 0..lines.len() {
            let text = [&lines[..gone], &lines[gone + 1..]].concat().join("\n");
            if let Err(LoadError::Invalid(problems)) = load_text("p.dtsx", &text) {
                assert!(problems.iter().all(|problem| !marked(problem).is_empty()), "{problems:?}");
                refused += 1;
            }
        }
    }
    assert!(refused > 50);
}
