//! Execute Process.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use piton_checkpoint::{Change, Content, Footprint, RunState};
use piton_expr::Value;
use piton_model::{Diagnostic, ProcessArguments, ProcessTask};
use piton_system::unix;

use super::Work;
use crate::control::Stop;

/// Marks a program and all that it starts, so that a later attempt can find what a kill left running.
const EXECUTION_VARIABLE: &str = "PITON_EXECUTION";
const MAX_CAPTURED_BYTES: u64 = 16 << 20;
/// How long a program has between the request to stop and being killed.
const GRACE: Duration = Duration::from_secs(2);
/// File times lag the clock by up to this much, and a file that arrives after the attempt must seem later than it.
const FILE_TIME_LAG: Duration = Duration::from_millis(10);

pub fn run(task: &ProcessTask, work: &Work) -> Result<(), Stop> {
    let view = &work.view;
    let (name, mut command) = command(task, work)?;
    let input = task.input.as_ref().map(|input| view.setting(input)).transpose()?;
    let expected = view.setting(&task.success_code)?;
    let limit = work.attempt.time_limit(work.frame.site, &task.timeout)?;
    let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    if task.output_variable.is_some() {
        command.stdout(Stdio::piped());
    } else if work.attempt.observer.owns_standard_output() {
        command.stdout(io::stderr());
    }
    if task.error_variable.is_some() {
        command.stderr(Stdio::piped());
    }
    work.attempt.sessions.close_idle();
    let ticket = work.begin("process", true)?.started.ticket;
    // However it ends from here, piton will have seen it end.
    work.withdraw();
    unix::start_as_group(command.env(EXECUTION_VARIABLE, execution_mark(&work.attempt.facts.id, ticket)));
    let mut child = command.spawn().map_err(|error| Diagnostic::new(format!("cannot start `{name}`: {error}")))?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    // Not scoped: a program may leave a child behind that holds a pipe open and never reads it.
    std::thread::spawn(move || stdin.zip(input).map(|(mut stdin, input)| stdin.write_all(input.as_bytes())));
    let (status, output, errors) = std::thread::scope(|scope| {
        let (output, errors) = (scope.spawn(|| stdout.map(capture)), scope.spawn(|| stderr.map(capture)));
        let is_to_stop = || work.cancel.is_cancelled() || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let status = wait(&mut child, || output.is_finished() && errors.is_finished(), is_to_stop);
        (status, output.join().ok().flatten(), errors.join().ok().flatten())
    });
    let has_succeeded = |code| task.any_code_succeeds || i64::from(code) == expected;
    note_end(work, matches!(&status, Ok(Some(status)) if status.code().is_some_and(has_succeeded)));
    let not_undone = "what it did before then was not undone";
    if !matches!(&status, Ok(Some(status)) if status.code().is_some()) {
        // It was stopped at some point of its work, and has not said that it failed.
        work.leave_work_behind();
    }
    let status = status.map_err(|error| Diagnostic::new(format!("cannot wait for `{name}`: {error}")))?;
    let Some(status) = status else {
        let limit = humantime::format_duration(limit.unwrap_or_default());
        return Err(Diagnostic::new(format!("`{name}` was stopped after its timeout of {limit}; {not_undone}")).into());
    };
    for (variable, text) in [(&task.output_variable, output), (&task.error_variable, errors)] {
        if let Some((variable, text)) = variable.as_ref().zip(text) {
            let text = text.inspect_err(|_| work.leave_work_behind()).map_err(|error| {
                Diagnostic::new(format!("cannot keep the output of `{name}` in `{variable}`: {error}"))
            })?;
            let text = Content::Scalar(Value::text(text.trim_end_matches(['\r', '\n'])));
            view.write(variable, text).inspect_err(|_| work.leave_work_behind())?;
        }
    }
    match status.code() {
        Some(code) if has_succeeded(code) => {
            work.touch(|footprint| footprint.acts = true);
            Ok(())
        }
        Some(code) => {
            Err(Diagnostic::new(format!("`{name}` exited with code {code}, not {expected}; {not_undone}")).into())
        }
        None => Err(Diagnostic::new(format!("`{name}` ended with {status}; {not_undone}")).into()),
    }
}

/// Lets a file loop tell the files that the program may have written from those that arrive later.
fn note_end(work: &Work, has_succeeded: bool) {
    let site = work.frame.site;
    let ran_until = Some(crate::context::real_time());
    let footprint = Footprint { name: site.path.clone(), ran_until, ..Footprint::default() };
    work.with_verdict(Change::Touched { step: site.key.clone(), footprint });
    if !has_succeeded {
        std::thread::sleep(FILE_TIME_LAG);
    }
}

/// Ends the programs of steps that an earlier attempt left unfinished.
pub fn end_leftover_programs(state: &RunState) -> io::Result<()> {
    let Some(run) = &state.run else { return Ok(()) };
    let unfinished = state.steps.values().filter_map(|record| record.started.as_ref().filter(|started| started.asks));
    unfinished
        .map(|started| execution_mark(&run.id, started.ticket))
        .try_for_each(|mark| unix::kill_marked(EXECUTION_VARIABLE, &mark))
}

fn execution_mark(run: &str, ticket: u64) -> String {
    format!("{run}.{ticket}")
}

fn command(task: &ProcessTask, work: &Work) -> Result<(String, Command), Diagnostic> {
    let view = &work.view;
    let name = view.setting(&task.program)?;
    let program =
        if name.contains(['/', '\\']) || name.trim().is_empty() { view.path(&name)? } else { PathBuf::from(&name) };
    let arguments = match &task.arguments {
        ProcessArguments::List(arguments) => {
            arguments.iter().map(|argument| view.setting(argument)).collect::<Result<_, _>>()?
        }
        ProcessArguments::CommandLine(line) => split_command_line(&view.setting(line)?)
            .into_iter()
            .map(|argument| view.mapped_argument(argument))
            .collect::<Vec<_>>(),
    };
    let folder = view.setting(&task.folder)?;
    let folder = if folder.is_empty() { view.site.folder().to_owned() } else { view.path(&folder)? };
    if !folder.is_dir() {
        return Err(Diagnostic::new(format!("the working folder {} does not exist", folder.display())));
    }
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder);
    Ok((name, command))
}

/// None if the program had to be stopped.
fn wait(
    child: &mut Child,
    is_drained: impl Fn() -> bool,
    is_to_stop: impl Fn() -> bool,
) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    let pause =
        || std::thread::sleep((began.elapsed() / 20).clamp(Duration::from_micros(100), Duration::from_millis(25)));
    while !is_to_stop() {
        if let Some(status) = child.try_wait()?.filter(|_| is_drained()) {
            return Ok(Some(status));
        }
        pause();
    }
    unix::terminate_group(child);
    let asked = Instant::now();
    while child.try_wait()?.is_none() && asked.elapsed() < GRACE {
        pause();
    }
    unix::kill_group(child);
    child.wait().map(|_| None)
}

fn capture(mut pipe: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    pipe.by_ref().take(MAX_CAPTURED_BYTES).read_to_end(&mut bytes)?;
    if io::copy(&mut pipe, &mut io::sink())? > 0 {
        return Err(io::Error::other(format!("it is over {} MB", MAX_CAPTURED_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// Splits as Microsoft's C runtime does: quotes group, and backslashes are special only before a quote.
pub fn split_command_line(line: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    let mut current: Option<String> = None;
    let mut is_quoted = false;
    let mut letters = line.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter.is_ascii_whitespace() && !is_quoted {
            arguments.extend(current.take());
            continue;
        }
        let argument = current.get_or_insert_default();
        match letter {
            '\\' => {
                let count = 1 + std::iter::from_fn(|| letters.next_if_eq(&'\\')).count();
                let is_before_quote = letters.peek() == Some(&'"');
                argument.push_str(&"\\".repeat(if is_before_quote { count / 2 } else { count }));
                argument.extend(letters.next_if(|_| is_before_quote && count % 2 == 1));
            }
            '"' if is_quoted && letters.next_if_eq(&'"').is_some() => argument.push('"'),
            '"' => is_quoted = !is_quoted,
            letter => argument.push(letter),
        }
    }
    arguments.extend(current);
    arguments
}

#[cfg(test)]
mod tests {
    use super::split_command_line;

    #[test]
    fn command_lines_split_as_on_windows() {
        let cases: [(&str, &[&str]); 6] = [
            (r#"-c  "echo one two" """#, &["-c", "echo one two", ""]),
            (r#"C:\in\\x y"z w"v"#, &[r"C:\in\\x", "yz wv"]),
            (r#"x\\\"y z"#, &[r#"x\"y"#, "z"]),
            (r#""C:\out dir\\" z"#, &[r"C:\out dir\", "z"]),
            (r#""say ""hi"" twice""#, &[r#"say "hi" twice"#]),
            ("  ", &[]),
        ];
        for (line, expected) in cases {
            assert_eq!(split_command_line(line), expected, "{line}");
        }
    }
}
