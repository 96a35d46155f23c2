//! File destinations: temporary names, rejected rows and appends.

use std::fs;

use crate::harness::{Mishap, When, World, assert_has};

const COPY: &str = "- read: { csv: in.csv }\n- write: { csv: out.csv }";
const APPEND: &str = "- read: { csv: in.csv }\n- write: { csv: out.csv, append: true, columns: [id] }";

#[test]
fn a_file_appears_only_when_complete_and_resumes_under_its_temporary_name() {
    let world = World::sqlite();
    world.numbers(100);
    world.write("out.csv", "yesterday's");
    let mut job = world.job(COPY).every(10);
    job.kill_at_row(70);
    assert_eq!(world.read("out.csv"), "yesterday's");
    assert_eq!(job.succeed().rows_read, 40);
    assert_eq!(world.read("out.csv"), world.read("in.csv"));
    assert!(world.temporary_files().is_empty());
    // As after a crash between the rename and the engine's record.
    fs::remove_file(world.path("in.csv")).unwrap();
    assert_eq!(job.succeed().rows_read, 0);
}

#[test]
fn a_damaged_or_lost_temporary_file_is_written_again_while_the_table_goes_on() {
    for lose in [true, false] {
        let world = World::sqlite();
        world.sql("CREATE TABLE t (id integer, kind integer, name text)");
        world.numbers(100);
        let mut job = world.job(&format!("{COPY}\n- write: {{ table: t, DB }}")).every(10);
        job.kill_at_row(70);
        let temporary = world.temporary_files().remove(0);
        match lose {
            true => fs::remove_file(temporary).unwrap(),
            false => {
                fs::write(&temporary, fs::read_to_string(&temporary).unwrap().replace("name 5\n", "name X\n")).unwrap()
            }
        }
        job = job.every(7);
        assert_eq!(job.succeed().rows_read, 100);
        assert_eq!((world.read("out.csv"), world.tally("t")), (world.read("in.csv"), "100|100".into()));
    }
}

#[test]
fn rejected_rows_appear_on_failure_and_are_not_doubled_by_the_rerun() {
    for (append, before) in [(false, "id\n"), (true, "id\nold\n")] {
        let world = World::sqlite();
        world.sql("CREATE TABLE t (id integer, kind integer, name text, q integer)");
        world.numbers(50);
        world.edit("in.csv", "\n35,", "\nx,");
        world.write("bad.csv", "id\nold");
        let flow = format!(
            "- read: {{ csv: in.csv, types: {{ id: int, kind: int }} }}
- derive: {{ q: 1 / kind }}
  rejects: [{{ write: {{ csv: bad.csv, columns: [id], append: {append} }} }}]
- write: {{ table: t, DB }}"
        );
        let mut job = world.job(&flow).every(25);
        for _ in 0..2 {
            assert_has(&job.fail(), &["line 36"]);
            assert_eq!(world.read("bad.csv"), format!("{before}10\n20\n30\n"));
        }
        world.edit("in.csv", "\nx,", "\n35,");
        assert_eq!(job.succeed().rows_read, 25);
        assert_eq!(
            (world.read("bad.csv"), world.tally("t")),
            (format!("{before}10\n20\n30\n40\n50\n"), "45|45".into())
        );
    }
}

#[test]
fn a_torn_append_is_cut_back_only_if_its_bytes_are_ours() {
    let world = World::sqlite();
    world.numbers(3);
    world.write("out.csv", "id\n0\n");
    let mut job = world.job(APPEND);
    assert!(job.attempt(Some((Mishap::KillAfter, When::Save(2)))).is_none());
    for foreign in ["id\n0\n9\n", "id\n0\n1\n9\n3\n", "id\n0\n1\nand much more\n"] {
        world.write("out.csv", foreign);
        assert_has(&job.refuse(), &["out.csv", "byte 5"]);
        assert_eq!(world.read("out.csv"), foreign);
    }
    world.write("out.csv", "id\n0\n1\n2");
    for _ in 0..2 {
        assert_eq!(job.succeed().rows_read, 0);
        assert_eq!(world.read("out.csv"), "id\n0\n1\n2\n3\n");
    }
}

#[test]
fn an_append_names_its_columns_once_and_only_under_the_same_names() {
    let world = World::sqlite();
    world.numbers(2);
    world.job(APPEND).succeed();
    world.job(APPEND).succeed();
    assert_has(&world.job(&APPEND.replace("[id]", "[kind]")).fail(), &["`id`", "`kind`"]);
    assert_eq!(world.read("out.csv"), "id\n1\n2\n1\n2\n");
}

#[test]
fn starting_over_takes_back_appended_rejects_and_can_itself_be_resumed() {
    let world = World::sqlite();
    world.write("bad.csv", "id\nold\n");
    let mut job = world.job(
        "- read: { csv: in.csv, types: { id: int } }
- derive: { q: 1 / (id % 2) }
  rejects: [{ write: { csv: bad.csv, columns: [id], append: true } }]",
    );
    world.write("in.csv", "id\n2\nx\n");
    job.fail();
    job.start_over();
    world.write("in.csv", "id\n2\n4\nx\n");
    job.fail();
    world.write("in.csv", "id\n2\n4\n6\n");
    job.succeed();
    assert_eq!(world.read("bad.csv"), "id\nold\n2\n4\n6\n");
}

#[test]
fn a_failure_with_nothing_committed_leaves_no_file() {
    let world = World::sqlite();
    world.write("in.csv", "id,name\n1,a\n2\n");
    assert_has(&world.job(COPY).fail(), &["line 3"]);
    assert_eq!((world.read("out.csv"), world.temporary_files()), ("no file".into(), vec![]));
}

#[test]
fn a_target_that_cannot_be_a_file_is_named() {
    let world = World::sqlite();
    world.numbers(1);
    assert_has(&world.job(&COPY.replace("out.csv", "absent/out.csv")).fail(), &["absent does not exist"]);
    fs::create_dir(world.path("out.csv")).unwrap();
    assert_has(&world.job(COPY).fail(), &["not a regular file"]);
}

#[cfg(unix)]
#[test]
fn an_overwritten_file_keeps_its_permissions_and_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let world = World::sqlite();
    world.numbers(1);
    world.write("real.csv", "old");
    fs::set_permissions(world.path("real.csv"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.csv", world.path("out.csv")).unwrap();
    world.job(COPY).succeed();
    assert_eq!(world.read("real.csv"), world.read("in.csv"));
    assert_eq!(fs::metadata(world.path("real.csv")).unwrap().permissions().mode() & 0o777, 0o640);
}
