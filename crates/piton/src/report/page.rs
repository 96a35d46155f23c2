//! The page: what happened first, and then the graphs. It loads nothing and runs no script.

use piton_model::Package;

use super::children::Children;
use super::graphs::{Figure, Graphs};
use super::story::Story;
use super::svg::text;
use super::timeline::timeline;
use crate::history::{State, inside};
use crate::live::sign;
use crate::output::{counted, duration, facts, moment};

const STYLE: &str = include_str!("style.css");

pub fn page(package: &Package, family: &Children, story: &Story) -> String {
    let (control_flow, Graphs { children, flows, handlers, .. }) = Graphs::of(&package.root, family, story);
    let sections = [
        ("Errors", errors(story, &flows, &children)),
        ("Restart", restart(story)),
        ("Attempts", story.run.as_ref().map(timeline).unwrap_or_default()),
        ("Control flow", legend(story) + &control_flow.element("Control flow")),
        ("Child packages", gallery(&children, story)),
        ("Data flows", gallery(&flows, story)),
        ("Event handlers", gallery(&handlers, story)),
        ("Steps of the last attempt", steps(story)),
    ];
    let sections = sections.iter().filter(|(_, content)| !content.is_empty());
    let sections: String =
        sections.map(|(title, content)| format!("<section><h2>{title}</h2>{content}</section>\n")).collect();
    let (name, state) = (text(&package.root.name), story.state.map_or("no run on record", State::name));
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"/><meta name="viewport" content="width=device-width, initial-scale=1"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"/>
<title>{name}: {state}</title><style>{STYLE}</style></head>
<body><header id="top"><h1>{name} <span class="badge {}">{state}</span></h1><p class="faint">{}</p></header>
{sections}<footer class="faint">{} · written at {} by piton {}</footer></body></html>
"#,
        story.state.unwrap_or_default().name(),
        text(&summary(story)),
        text(&package.path.to_string_lossy()),
        chrono::Local::now().format("%Y-%m-%d %H:%M:%S %:z"),
        env!("CARGO_PKG_VERSION")
    )
}

fn summary(story: &Story) -> String {
    let parts = [
        story.began.map(|began| format!("Began at {}", moment(began))),
        story.run_key.as_ref().map(|key| format!("key {key}")),
        story
            .run
            .as_ref()
            .map(|run| format!("{} in {}", duration(run.took()), counted(run.last().heading.number, "attempt"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn gallery(figures: &[Figure], story: &Story) -> String {
    let figure = |Figure { id, path, picture }: &Figure| {
        let facts = story.steps.get(path).map(|seen| text(&seen.facts)).unwrap_or_default();
        format!(
            r#"<div><h3 id="{id}">{} <span class="faint">{facts}</span></h3>{}</div>"#,
            text(path),
            picture.element(path)
        )
    };
    let figures: String = figures.iter().map(figure).collect();
    if figures.is_empty() { figures } else { format!(r#"<div class="gallery">{figures}</div>"#) }
}

/// Each leads to its flow, or else to the child package that it is in.
fn errors(story: &Story, flows: &[Figure], children: &[Figure]) -> String {
    let place = |path: &String| {
        let child = || children.iter().rfind(|child| inside(&child.path).contains(path));
        match flows.iter().find(|flow| flow.path == *path).or_else(child) {
            Some(figure) => format!(r##"<a href="#{}"><b>{}</b></a>"##, figure.id, text(path)),
            None => format!("<b>{}</b>", text(path)),
        }
    };
    let of_steps = story.steps.iter().filter_map(|(path, seen)| seen.error.as_ref().map(|error| (place(path), error)));
    let all = of_steps.chain(story.problems.iter().map(|problem| (String::new(), problem)));
    all.map(|(place, error)| format!(r#"<div class="error">{place}<pre>{}</pre></div>"#, text(error))).collect()
}

fn restart(story: &Story) -> String {
    let points = (story.restart_points.iter())
        .map(|point| format!("<p>It restarts at <b>{}</b>: {}</p>", text(&point.path), text(&point.reason)));
    let commands = (story.next.iter()).map(|next| {
        format!(r#"<p><code>{}</code> <span class="faint">{}</span></p>"#, text(&next.command), text(&next.effect))
    });
    points.chain(commands).collect()
}

fn legend(story: &Story) -> String {
    let mut states: Vec<_> = story.steps.values().map(|seen| seen.state).collect();
    states.sort_by_key(|state| *state as u8);
    states.dedup();
    let keys =
        states.iter().map(|state| format!(r#"<span class="badge {0}">{1} {0}</span> "#, state.name(), sign(*state)));
    let keys: String = keys.collect();
    if keys.is_empty() {
        keys
    } else {
        format!(r#"<p class="legend">{keys}<span class="badge waiting">not run</span></p>"#)
    }
}

fn steps(story: &Story) -> String {
    let Some(last) = story.run.as_ref().map(|run| run.last()) else { return String::new() };
    let rows = last.steps_in_order().into_iter().map(|(path, step)| {
        let times = if step.times > 1 { format!("; the last of {} times", step.times) } else { String::new() };
        format!(
            r#"<tr><td>{}</td><td><span class="badge {1}">{1}</span></td><td>{2}</td><td>{3}{times}</td></tr>"#,
            last.time(step.began).format("%H:%M:%S"),
            step.state.name(),
            text(path),
            if step.times == 0 { String::new() } else { facts(step) }
        )
    });
    format!(
        "<table><tr><th>Began</th><th>State</th><th>Step</th><th>Work</th></tr>{}</table>",
        rows.collect::<String>()
    )
}
