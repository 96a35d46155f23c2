//! One attempt at a flow, from the record of earlier ones to its results.

use std::cell::Cell;

use piton_expr::Locale;
use piton_gather::Memory;
use piton_model::{Commit, ComponentKind, Diagnostic, Flow};
use piton_system::durable;
use xxhash_rust::xxh3::xxh3_64;

use crate::components::{Destination, Operator, Sink};
use crate::databases::{Connected, Databases};
use crate::guarantee::{recordset_obstacle, reread_obstacle};
use crate::pass::pass;
use crate::plan::{Plan, within};
use crate::reach::{Turn, tables_read, turns};
use crate::read::{Course, GatheredInput, Input, extent};
use crate::restart::{Cut, Loaded, Mark, Recalled, recall, start};
use crate::workers::in_order;
use crate::write::{FileTarget, Group, Retractions, Writer};
use crate::{Finished, Host, Report, Restart, StopKind, Stopped};

const DEFAULT_MEMORY: usize = 1 << 30;

/// What every part of an attempt shares. It stays on the thread that writes.
pub struct Context<'a> {
    pub flow: &'a Flow,
    pub locale: Locale,
    pub restart: &'a Restart,
    pub host: &'a dyn Host,
    pub databases: Databases<'a>,
    /// Why the inputs cannot be read a second time, if so.
    pub obstacle: Option<String>,
    pub fills_recordset: bool,
    pub rows_read: Cell<u64>,
    /// Of all sources, in bytes.
    pub size: Cell<Option<u64>>,
    pub left_rows: Cell<bool>,
}

impl Context<'_> {
    /// How checkpoints and markers name an input.
    pub fn kept_name(&self, input: String) -> String {
        if self.host.echoes_secret(&input) { format!("#{:016x}", xxh3_64(input.as_bytes())) } else { input }
    }

    pub fn warn(&self, warning: String) {
        self.host.report(Report::Warning(warning));
    }
}

/// Runs a flow, from its last commit if it has one.
pub fn run(flow: &Flow, locale: Locale, restart: &Restart, host: &dyn Host) -> Result<Finished, Stopped> {
    let left_rows = restart.saved.iter().flat_map(|saved| saved.cuts()).any(Cut::has_table_rows);
    let connected =
        Connected::all(flow, host).map_err(|error| Stopped { left_rows, ..classify(error.into(), host) })?;
    let databases = Databases::lock(&connected, host.cancel());
    let same_database = |a: &str, b: &str| databases.index(a) == databases.index(b);
    let dialect = |connection: &str| databases.dialect(connection);
    // A setting that cannot be computed fails the flow further on.
    let obstacle = reread_obstacle(flow, &|setting| host.text(setting), &same_database, &dialect);
    let context = Context {
        flow,
        locale,
        restart,
        host,
        databases,
        obstacle,
        fills_recordset: recordset_obstacle(flow).is_some(),
        rows_read: Cell::new(0),
        size: Cell::new(None),
        left_rows: Cell::new(left_rows),
    };
    attempt(&context).map_err(|stopped| Stopped {
        rows_read: context.rows_read.get(),
        left_rows: context.left_rows.get(),
        ..classify(stopped, host)
    })
}

/// A cancellation shows up as the failure of whatever it interrupted.
fn classify(stopped: Stopped, host: &dyn Host) -> Stopped {
    if stopped.kind == StopKind::Failed && host.cancel().is_cancelled() { Stopped::cancelled() } else { stopped }
}

fn attempt(context: &Context) -> Result<Finished, Stopped> {
    let (flow, restart) = (context.flow, context.restart);
    let groups = Group::all(flow, context)?;
    let files = FileTarget::all(flow, context)?;
    if context.host.can_be_taken_over() {
        files.iter().try_for_each(FileTarget::detach)?;
    }
    let recalled = recall(&groups, context)?;
    context.left_rows.set(recalled.iter().flat_map(|recalled| &recalled.cut).any(Cut::has_table_rows));
    if let Some(cut) = conclude(&groups, &files, &recalled, context)? {
        let tables = recalled.iter().flat_map(|recalled| &recalled.cut).flat_map(|cut| &cut.tables);
        return Ok(results(cut, tables, &groups, &files, context));
    }

    context.host.leave_files(true)?;
    let turns = turns_of(&groups, context);
    let (mut plan, mut inputs) = open(&turns, context)?;
    context.size.set(extent::total_size(&inputs));
    let mut sources: Vec<_> = inputs.iter_mut().map(|(_, input)| input).collect();
    let start = start(&plan, &groups, &files, &recalled, &mut sources, context)?;
    context.host.leave_files(false)?;
    // Each attempt takes back the appends of the one before, so only the latest can have left any.
    let latest = FileTarget::follow(&files, restart.saved.as_ref().or(restart.abandoned.last()));
    Retractions::find(latest.files.iter(), restart.allow_duplicates)?.apply()?;
    for (group, cut) in groups.iter().zip(&start.cuts) {
        for (cut, table) in cut.iter().flat_map(|cut| cut.tables.iter().map(move |table| (cut, table))) {
            match group.target(table).map(|target| &mut plan.nodes[target.node].operator) {
                Some(Operator::Destination(Destination { sink: Sink::Table(sink), .. })) => sink.has = cut.mark(),
                Some(Operator::Command(command)) => command.has = cut.mark(),
                _ => {}
            }
        }
    }
    if start.from.mark() > Mark::START {
        context.host.report(Report::Resumed { rows: start.from.source_rows() });
    }

    let cuts: Vec<Cut> = start.cuts.iter().flatten().cloned().collect();
    let mut writer = Writer::begin(&plan, &groups, &files, &recalled, start, turns, context)?;
    context.host.leave_files(true)?;
    let outcome = inputs.iter_mut().enumerate().try_for_each(|(source, (node, input))| {
        let Some(from) = writer.enter(source, input.beginning()) else { return Ok(()) };
        read(
            &plan,
            *node,
            input,
            &Course { from: Some(from), ..course(source, &plan, &groups, &cuts) },
            &mut writer,
            context,
        )
    });
    match outcome.and_then(|()| writer.finish()) {
        Ok(cut) => Ok(results(cut, writer.loaded(), &groups, &files, context)),
        Err(stopped) => {
            let mut stopped = classify(writer.await_first_half().err().unwrap_or(stopped), context.host);
            writer.report_tallies();
            if let Some(caller) = writer.caller() {
                stopped.left_calls = true;
                stopped.diagnostic.message +=
                    &format!("\nwhat `{caller}` did for earlier rows may not have been undone");
            }
            // A handler could make this failure final, and the rejected rows would then be lost for good.
            writer.abort(stopped.kind).map_err(|problem| {
                let message = format!("{}\nand its rejected rows were not saved: {problem}", stopped.diagnostic);
                Stopped::new(StopKind::Unknown, Diagnostic { message, ..stopped.diagnostic.clone() })
            })?;
            Err(stopped)
        }
    }
}

/// If every group had committed its end, publishes the files that are not yet, and returns the results.
fn conclude(
    groups: &[Group],
    files: &[FileTarget],
    recalled: &[Recalled],
    context: &Context,
) -> Result<Option<Cut>, Stopped> {
    let complete = |(group, recalled): (&Group, &Recalled)| {
        recalled.cut.as_ref().is_some_and(|cut| cut.complete && cut.tables.len() == group.targets.len())
    };
    let last = recalled.last().and_then(|recalled| recalled.cut.as_ref());
    let Some(cut) = last.filter(|_| groups.iter().zip(recalled).all(complete)) else { return Ok(None) };
    if let Some(component) = cut.withheld.first() {
        return Err(Stopped::refused(
            format!("the flow has committed its end, but the rows of `{component}` are sensitive and were not kept"),
            "redo the step with --from, after taking out what it added to tables and files",
        ));
    }
    let mut progress = FileTarget::follow(files, context.restart.saved.as_ref());
    let (mut published, mut waiting) = (Vec::new(), Vec::new());
    for file in files {
        match file.written(cut) {
            Some(written) if file.is_published(&written, &progress.files)? => published.push(&file.temporary),
            Some(written) if file.verify(cut, context.host)?.is_some() => waiting.push((file, written)),
            _ => return Ok(None),
        }
    }
    Retractions::find(
        progress.files.iter().filter(|staged| !published.contains(&&staged.temporary)),
        context.restart.allow_duplicates,
    )?
    .apply()?;
    for (file, written) in waiting {
        file.publish(&written, false, &mut progress, context)?;
    }
    // An append leaves its temporary file until the very end.
    published.into_iter().for_each(|temporary| drop(durable::remove_file(temporary)));
    context.host.report(Report::Resumed { rows: cut.source_rows() });
    Ok(Some(cut.clone()))
}

fn turns_of(groups: &[Group], context: &Context) -> Vec<Turn> {
    let (flow, databases) = (context.flow, &context.databases);
    let mut writes = vec![None; flow.components.len()];
    groups.iter().flat_map(|group| &group.targets).for_each(|target| writes[target.node] = Some(&target.writes));
    let read = |component: &_| tables_read(component, &|text| context.host.text(text), &|name| databases.dialect(name));
    turns(flow, &writes, &read, &|a, b| databases.index(a) == databases.index(b))
}

/// Plans the flow, reads the lookups' references and finds the destinations. Returns each source's node and input.
fn open<'a>(turns: &[Turn], context: &Context<'a>) -> Result<(Plan<'a>, Vec<(usize, Input<'a>)>), Diagnostic> {
    let components = &context.flow.components;
    let inputs =
        components.iter().map(|component| Input::open(component, context).map_err(|error| within(component, error)));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    let fields: Vec<_> =
        inputs.iter().map(|input| input.as_ref().map_or(Vec::new(), |input| input.fields().to_vec())).collect();
    let mut plan = Plan::new(context.flow, &fields, context.host.scope(), context.locale)?;
    let memory = Memory::new(context.restart.memory.unwrap_or(DEFAULT_MEMORY), std::env::temp_dir());
    let mut sources = Vec::new();
    for (index, (node, input)) in plan.nodes.iter_mut().zip(inputs).enumerate() {
        let opened = match (&mut node.operator, &node.component.kind, input) {
            (Operator::Source(source), _, Some(mut input)) => {
                input.prepare(source, context).map(|()| sources.push((index, input)))
            }
            (Operator::Gathering(gathering), ..) => gathering.open(node.component, &memory, context).map(|gather| {
                sources.push((index, Input::Gathered(GatheredInput::new(&node.component.name, gather))));
            }),
            (Operator::Transform(transform), ..) => transform.open(&node.component.name, context),
            (Operator::Lookup(lookup), _, Some(Input::Query(input))) if lookup.by_key.is_some() => {
                lookup.open_by_key(&input, turns[index] != Turn::Free, context)
            }
            (Operator::Dimension(dimension), _, Some(Input::Query(input))) => dimension.open(&input, context),
            (Operator::Command(command), ComponentKind::Command(model), _) => {
                let dialect = context.databases.session(context.databases.index(&model.connection)).dialect();
                context.host.text(&model.sql).and_then(|sql| command.open(model, &sql, dialect))
            }
            (Operator::Lookup(lookup), _, Some(input)) => lookup.fill(input, &node.component.name, context),
            (Operator::Destination(destination), ComponentKind::FileDestination(model), _) => {
                destination.open_file(model)
            }
            (Operator::Destination(destination), ComponentKind::TableDestination(model), _) => {
                let table = context.host.text(&model.table)?;
                let mut session = context.databases.session(context.databases.index(&model.connection));
                destination.open_table(model, &table, turns[index] != Turn::Free, &mut *session)
            }
            _ => Ok(()),
        };
        opened.map_err(|error| within(node.component, error))?;
    }
    Ok((plan, sources))
}

fn course(source: usize, plan: &Plan, groups: &[Group], cuts: &[Cut]) -> Course {
    let mut course = Course { source, ..Course::default() };
    for node in &plan.nodes {
        course.added_bytes += match &node.operator {
            Operator::Lookup(lookup) => lookup.widest_match(),
            Operator::Transform(transform) => transform.added_bytes(),
            _ => 0,
        };
    }
    for group in groups {
        if let Commit::Rows(every) = group.commit {
            course.every.push(every);
        }
    }
    for cut in cuts.iter().filter(|cut| cut.obstacle.is_none()) {
        let Some(reached) = cut.sources.get(source) else { continue };
        course.stops.push(reached.clone());
        if cut.mark().source > source {
            course.last = Some(reached.rows);
        }
    }
    course
}

enum Halt {
    Reading(Diagnostic),
    Writing(Stopped),
}

impl From<Diagnostic> for Halt {
    fn from(problem: Diagnostic) -> Self {
        Halt::Reading(problem)
    }
}

fn read(
    plan: &Plan,
    node: usize,
    input: &mut Input,
    course: &Course,
    writer: &mut Writer,
    context: &Context,
) -> Result<(), Stopped> {
    let wanted = if let Operator::Source(source) = &plan.nodes[node].operator { source.wanted() } else { Vec::new() };
    let outcome = input.read(&wanted, course, true, context, |next, interrupt| {
        in_order(
            next,
            interrupt,
            |chunk| chunk.bytes,
            |chunk| pass(plan, node, chunk),
            |product| writer.take(product).map_err(Halt::Writing),
        )
    });
    match outcome {
        // The next source may need a session that is in the middle of a load.
        Ok(Ok(())) => Ok(writer.flush()?),
        Ok(Err(Halt::Writing(stopped))) => Err(stopped),
        _ if context.host.cancel().is_cancelled() => Err(Stopped::cancelled()),
        Ok(Err(Halt::Reading(problem))) | Err(problem) => {
            writer.salvage()?;
            writer.flush()?;
            Err(within(plan.nodes[node].component, problem).into())
        }
    }
}

fn results<'a>(
    cut: Cut,
    tables: impl Iterator<Item = &'a Loaded>,
    groups: &[Group],
    files: &[FileTarget],
    context: &Context,
) -> Finished {
    let variable = |name: &String| {
        context.flow.components.iter().find_map(|component| match &component.kind {
            ComponentKind::RowCount { variable } | ComponentKind::RecordsetDestination { variable, .. } => {
                (component.name == *name).then(|| variable.clone())
            }
            _ => None,
        })
    };
    let targets = groups.iter().flat_map(|group| &group.targets);
    let tallies =
        (extent::sources(context.flow).zip(&cut.sources).map(|(source, end)| (source.name.clone(), end.rows)))
            .chain(tables.map(|table| (table.component.clone(), table.rows)))
            .chain(cut.files.iter().map(|file| (file.component.clone(), file.rows)))
            .chain(cut.counts.iter().cloned());
    Finished {
        tallies: tallies.collect(),
        rows_read: context.rows_read.get(),
        counts: cut.counts.into_iter().filter_map(|(name, rows)| Some((variable(&name)?, rows))).collect(),
        recordsets: cut.recordsets.into_iter().filter_map(|(name, batch)| Some((variable(&name)?, batch))).collect(),
        tables: targets
            .flat_map(|target| {
                target.writes.tables.iter().map(|table| (target.writes.connection.clone(), table.clone()))
            })
            .collect(),
        files: files.iter().map(|file| file.path.clone()).collect(),
    }
}
