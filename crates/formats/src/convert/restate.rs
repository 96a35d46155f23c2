//! Restates a package as YAML would say it, and refuses what cannot run.

use piton_expr::{Locale, Value};
use piton_model::{
    Body, ComponentKind, ConfigurationSource, FileDestination, FileFormat, FileLayout, FileOperation, FileSystemTask,
    Log, Package, Setting, Step, StepKind, Task, Unsupported,
};

use super::links::{leave_out_idle, refuse_dead_branches, reorder};
use super::names;
use crate::graph;
use crate::overrides::{Overrides, variable_path};
use crate::problems::{Loaded, Problems, all, both, problem};

pub fn each_step(step: &mut Step, visit: &mut impl FnMut(&mut Step)) {
    visit(step);
    step.handlers.iter_mut().for_each(|handler| each_step(&mut handler.body, visit));
    if let StepKind::Container { body, .. } = &mut step.kind {
        body.steps.iter_mut().for_each(|child| each_step(child, visit));
    }
}

pub fn package(package: &mut Package, notes: &mut Vec<String>) -> Loaded<()> {
    let mut restater = Restater { notes, is_in_project: package.project.is_some(), enabled: String::new() };
    let steps = restater.step(&mut package.root, true);
    let used = package.connections.iter().filter(|one| restater.enabled.contains(&format!("{:?}", one.name)));
    both(steps, all(used.map(|connection| refuse(&connection.unsupported))))?;
    configurations(package, notes)?;
    // Only an expression can ask for these.
    let everything = format!("{:#?}", (&package.root, &package.connections, &package.checkpoint));
    package.system_values.retain(|(name, _)| everything.contains(name.trim_start_matches("LastModified")));
    Ok(())
}

fn refuse(unsupported: &[Unsupported]) -> Loaded<()> {
    let refusal = |found: &Unsupported| problem(&found.span, format!("{} is not supported", found.feature));
    if unsupported.is_empty() { Ok(()) } else { Err(Problems(unsupported.iter().map(refusal).collect())) }
}

/// In a .dtsx they can set any property; in YAML, those that every package has.
fn configurations(package: &Package, notes: &mut Vec<String>) -> Loaded<()> {
    let checked = package.configurations.iter().map(|configuration| {
        let (name, target) = (&configuration.name, &configuration.target);
        let is_settable = match configuration.source {
            ConfigurationSource::XmlFile | ConfigurationSource::SqlTable => {
                notes.push(format!(
                    "the configuration `{name}` can set variables, connections and the options of every step, but \
                     no longer a task's own properties; `piton check` names any that it has"
                ));
                true
            }
            _ if variable_path(target).is_some() => true,
            ConfigurationSource::ParentVariable => false,
            ConfigurationSource::Environment => Overrides::can_set(package, target),
        };
        let cause = format!("the configuration `{name}` sets `{target}`, which only a .dtsx lets it set");
        let help = "let it set a variable, and compute the property from that";
        if is_settable { Ok(()) } else { Err(problem(&configuration.span, cause).help(help).into()) }
    });
    all(checked).map(drop)
}

struct Restater<'a> {
    notes: &'a mut Vec<String>,
    is_in_project: bool,
    /// The tasks, loops and logs that can run, as text in which to look for a connection's name.
    enabled: String,
}

impl Restater<'_> {
    fn step(&mut self, step: &mut Step, is_reached: bool) -> Loaded<()> {
        let runs = is_reached && step.options.disabled.fixed() != Some(&true);
        for variable in step.variables.iter_mut().filter(|variable| variable.expression.is_some()) {
            variable.value = variable.value.as_ref().map(|saved| Value::null(saved.data_type));
        }
        if let Some(logging) = &mut step.options.logging {
            logging.logs.sort_by_key(|log| matches!(log, Log::Table(_)));
        }
        let own = if runs { refuse(&step.unsupported) } else { Ok(()) };
        let handlers = all(step.handlers.iter_mut().map(|handler| self.step(&mut handler.body, runs)));
        let (inside, described) = match &mut step.kind {
            StepKind::Container { repeat, body } => (self.body(body, runs), format!("{repeat:#?}")),
            StepKind::Task(task) if !step.unsupported.is_empty() => {
                if !runs {
                    self.notes.push(format!("`{}` is disabled and unsupported, so only its name is kept", step.name));
                }
                **task = Task::Unsupported;
                (Ok(()), String::new())
            }
            StepKind::Task(task) => (self.task(&step.name, step.locale, task), format!("{task:#?}")),
        };
        if runs {
            self.enabled += &format!("{described}{:#?}", step.options.logging);
        }
        both(own, both(handlers, inside)).map(drop)
    }

    /// Lists each step after those that it waits for.
    fn body(&mut self, body: &mut Body, runs: bool) -> Loaded<()> {
        let edges: Vec<_> = body.constraints.iter().map(|constraint| (constraint.from, constraint.to)).collect();
        if let Ok(order) = graph::sort(body.steps.len(), &edges) {
            let places = reorder(&mut body.steps, &order);
            body.constraints.iter_mut().for_each(|one| (one.from, one.to) = (places[one.from], places[one.to]));
        }
        body.constraints.sort_by_key(|constraint| (constraint.to, constraint.from));
        for incoming in body.constraints.chunk_by_mut(|a, b| a.to == b.to) {
            if let [only] = incoming {
                only.condition.suffices = false;
            }
        }
        all(body.steps.iter_mut().map(|child| self.step(child, runs))).map(drop)
    }

    fn task(&mut self, name: &str, locale: Locale, task: &mut Task) -> Loaded<()> {
        match task {
            Task::Flow(flow) => {
                if names::replace_lineage(flow)? {
                    self.notes.push(format!("in `{name}`, ErrorColumn may have other numbers for the same columns"));
                }
                refuse_dead_branches(flow)?;
                leave_out_idle(flow).map_err(|problem| problem.context(name))?;
                for component in &mut flow.components {
                    match &mut component.kind {
                        ComponentKind::FileDestination(file) => clear_reading_options(file, locale),
                        ComponentKind::FileSource(file) => clear_skipping(&mut file.format),
                        _ => {}
                    }
                }
            }
            Task::FileSystem(task) => clear_idle_options(task),
            Task::Process(process) if process.any_code_succeeds => process.success_code = 0.into(),
            Task::Package(call) => {
                if std::mem::take(&mut call.in_project) && self.is_in_project {
                    self.notes.push(format!("`{name}` now looks for its package beside this one, not in the project"));
                }
                if call.password.take().is_some() {
                    self.notes.push(format!("`{name}` has lost its package's password; give it with --decrypt"));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn clear_idle_options(task: &mut FileSystemTask) {
    let Setting::Fixed(operation) = task.operation else { return };
    task.into_folder &= operation == FileOperation::MoveFile;
    task.read_only &= operation == FileOperation::SetAttributes;
    if task.destination.is_none() && operation != FileOperation::CreateDirectory {
        (task.create_folders, task.overwrite) = (true, false.into());
    }
}

fn clear_skipping(format: &mut FileFormat) {
    if let (0, FileLayout::Declared(layout)) = (format.rows_to_skip, &mut format.layout) {
        layout.header_row_delimiter = "\n".to_owned();
    }
}

/// SSIS's connections serve for both reading and writing.
fn clear_reading_options(file: &mut FileDestination, locale: Locale) {
    let format = &mut file.format;
    (format.rows_to_skip, format.data_rows_to_skip) = (0, 0);
    match &mut format.layout {
        FileLayout::Declared(layout) => {
            (layout.header_row_delimiter, layout.rows_span_lines) = ("\n".to_owned(), false)
        }
        FileLayout::Structured(layout) => {
            (layout.in_locale, format.locale, file.escape_qualifier) = (false, locale, true)
        }
        FileLayout::Csv(_) => {}
    }
}
