//! How a refusal words the edits to a finished flow.

use super::project;
use crate::support::GATE;

#[test]
fn an_edit_is_told_by_component_and_setting() {
    let long = "x".repeat(4100);
    let project = project(&format!(
        r#"
  - name: Load
    flow:
      - read: {{ csv: in.csv, types: {{ id: int }} }}
      - filter: id > 0
      - derive: {{ twice: id * 2 }}
      - {{ name: Long, derive: {{ text: 'LEN("{}") + LEN("{}")' }} }}
      - write: {{ csv: out.csv }}
  - {{ name: Gate, sql: {GATE} }}"#,
        &long[..2050],
        &long[2050..]
    ));
    project.write("in.csv", "id\n1\n");
    project.piton("run p.yaml").fails();
    let original = project.read("p.yaml");
    let cases = [
        ("id > 0", "id > 1", "`kept.condition` of its component `filter` has changed was: id > 0 now: id > 1"),
        ("id: int", "id: int32", "`format.layout.csv.types.id` of its component `read` has changed was: I8 now: I4"),
        ("twice: id * 2", "twice: id * 2, more: '1'", "`more` of its component `derive` is new"),
        ("id * 2", r#"'"password=swordfish"'"#, "`twice.expression` of its component `derive` has changed"),
        (") + LEN", ") - LEN", "its component `Long` has changed"),
        (
            "- write",
            "- { name: Late, filter: id < 9 }\n      - write",
            "its component `Late` is new and `input` of its component `write` has changed was: Long now: Late (case 1)",
        ),
    ];
    for (old, new, difference) in cases {
        project.write("p.yaml", original.replace(old, new));
        let outcome = project.piton_plain("resume p.yaml").exits(7);
        let words: Vec<_> = outcome.stderr.split_whitespace().take_while(|word| *word != "Next:").collect();
        assert_eq!(words.join(" "), format!("refused: `Load` has finished, but {difference}"));
    }
    project.write("p.yaml", original.replace("      - filter: id > 0\n", ""));
    project.piton_plain("resume p.yaml").exits(7).says("its component `filter` is gone").never_shows("{");
}
