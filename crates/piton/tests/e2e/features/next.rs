//! The commands that piton suggests do what they say when they are pasted.

use super::yaml;
use crate::support::Project;

/// Has failed after `It's first` logged the region `north`.
fn failed() -> Project {
    let project = Project::new();
    let steps = "
parameters: { region: none, api_password: '' }
steps:
  - { name: It's first, sql: 'INSERT INTO log VALUES (?)', params: ['@region'] }
  - { name: Gate, sql: SELECT * FROM gate }";
    project.write("my job.yaml", yaml(steps));
    project.db.execute("CREATE TABLE log (step text)");
    project.piton("run 'my job.yaml' --set region=north").fails();
    project.open_gate();
    project
}

#[test]
fn redoing_a_step_keeps_the_value_that_the_refused_command_gave() {
    let project = failed();
    let next = project.piton("resume 'my job.yaml' --set region=south").refuses().next();
    project.shell(next.iter().find(|command| command.contains("--from")).unwrap()).succeeds();
    assert_eq!(project.log(), ["north", "south"]);
}

#[test]
fn another_regions_run_is_either_finished_as_it_was_or_replaced_by_this_one() {
    for (choice, expected) in [(0, &["north"][..]), (1, &["north", "south"])] {
        let project = failed();
        let next = project.piton("run 'my job.yaml' --set region=south").refuses().next();
        project.shell(&next[choice]).succeeds();
        assert_eq!(project.log(), expected);
    }
}

#[test]
fn a_secret_is_asked_for_and_not_repeated() {
    let refusal = failed().piton("run 'my job.yaml' --set api_password=hunter2").refuses();
    refusal.says("--set '$Package::api_password=VALUE' --fresh").says("replace VALUE").never_shows("hunter2");
}

#[test]
fn a_failure_in_a_loop_names_the_item_and_offers_to_skip_it() {
    let project = Project::new();
    project.write("p.yaml", "variables: { f: '' }\nsteps: [{ name: Each, foreach: { files: '*.txt', as: f }, steps: [{ name: Look, run: [grep, -q, good, '{{ @f }}'] }] }]");
    [("a.txt", "good"), ("b.txt", "bad"), ("c.txt", "good")]
        .into_iter()
        .for_each(|(file, text)| project.write(file, text));
    let next = project.piton("run p.yaml").fails().says("The loop `Each` is at b.txt").next();
    project.shell(&format!("{} --json", next[1])).succeeds().ran(&["Look", "Each"]);
}
