//! Boxes, frames and arrows as SVG. All text is escaped here.

use std::collections::BTreeMap;

use console::measure_text_width;
use quick_xml::escape::escape;

use super::layout::{Layout, Pair, in_rows, lay_out};
use crate::history::State;
use crate::live::sign;
use crate::output::{in_one_line, is_unsafe};

/// A graph runs from left to right if it then fits in this width, and otherwise downwards.
const PAGE_WIDTH: f64 = 1240.0;
/// More steps than this that have no links are set side by side.
const LONGEST_COLUMN: usize = 4;
const BOX_WIDTH: f64 = 164.0;
const LINE: f64 = 15.0;
const PADDING: f64 = 10.0;
const LABEL_WIDTH: f64 = 72.0;

#[derive(Default)]
pub struct Picture {
    pub width: f64,
    pub height: f64,
    pub svg: String,
}

#[derive(Default)]
pub struct Node {
    pub name: String,
    pub kind: String,
    pub state: State,
    pub facts: String,
    pub error: Option<String>,
    pub is_restart_point: bool,
    /// The ID of the part of the page that it leads to.
    pub target: Option<String>,
    /// Makes it a frame around this.
    pub content: Option<Picture>,
}

pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub class: &'static str,
    pub label: String,
}

/// Text from a package or a database, for an element or a quoted attribute.
pub fn text(raw: &str) -> String {
    escape(raw.replace(is_unsafe, " ")).into_owned()
}

impl Picture {
    pub fn element(&self, label: &str) -> String {
        let (width, height) = (self.width.ceil() + 16.0, self.height.ceil() + 20.0);
        format!(
            r#"<div class="picture"><svg role="group" aria-label="{}" width="{width}" height="{height}" viewBox="-8 -12 {width} {height}" style="min-width:{:.0}px">{}</svg></div>"#,
            text(label),
            width * 0.75,
            self.svg
        )
    }
}

pub fn graph(nodes: &[Node], arrows: Vec<Arrow>) -> Picture {
    let mut joined: BTreeMap<(usize, usize), Arrow> = BTreeMap::new();
    for arrow in arrows {
        match joined.get_mut(&(arrow.from, arrow.to)) {
            Some(first) if first.label.is_empty() => first.label = arrow.label,
            Some(first) if !arrow.label.is_empty() => first.label += &format!(", {}", arrow.label),
            Some(_) => {}
            None => drop(joined.insert((arrow.from, arrow.to), arrow)),
        }
    }
    let (links, boxes): (Vec<_>, Vec<_>) = (joined.keys().copied().collect(), nodes.iter().map(draw).collect());
    let has_labels = joined.values().any(|arrow| !arrow.label.is_empty());
    let sizes: Vec<_> = boxes.iter().map(|drawn| (drawn.width, drawn.height)).collect();
    let across = match links.is_empty() && nodes.len() > LONGEST_COLUMN {
        true => in_rows(&sizes, 0.6 * PAGE_WIDTH),
        false => lay_out(&sizes, &links, if has_labels { LABEL_WIDTH + 16.0 } else { 28.0 }),
    };
    let flipped: Vec<_> = sizes.iter().map(|&(width, height)| (height, width)).collect();
    let down = (across.size.0 > PAGE_WIDTH).then(|| lay_out(&flipped, &links, if has_labels { 52.0 } else { 26.0 }));
    let down = down.filter(|down| down.size.1 < across.size.0);
    let is_down = down.is_some();
    let Layout { size, corners, routes } = down.unwrap_or(across);
    let placed = |(along, across): Pair| if is_down { (across, along) } else { (along, across) };
    let point = |pair: Pair| format!("{:.1} {:.1}", placed(pair).0, placed(pair).1);
    let (mut svg, mut labels) = (String::new(), String::new());
    for (Arrow { class, label, .. }, route) in joined.values().zip(&routes) {
        let mut line = format!("M{}", point(route[0]));
        for (index, pair) in route.windows(2).enumerate() {
            let middle = (pair[0].0 + pair[1].0) / 2.0;
            line += &match index % 2 {
                0 => format!("L{}", point(pair[1])),
                _ => format!("C{} {} {}", point((middle, pair[0].1)), point((middle, pair[1].1)), point(pair[1])),
            };
        }
        let tip = route[route.len() - 1];
        let head = [tip, (tip.0 - 7.0, tip.1 - 4.0), (tip.0 - 7.0, tip.1 + 4.0)].map(point).join(" ");
        svg += &format!(r#"<g class="arrow {class}"><path d="{line}"/><polygon points="{head}"/></g>"#);
        if !label.is_empty() {
            let (x, y) = placed(((route[1].0 + route[2].0) / 2.0, (route[1].1 + route[2].1) / 2.0));
            let short = fitted(label, if is_down { 1.5 * LABEL_WIDTH } else { LABEL_WIDTH });
            let y = if is_down { y + 3.0 } else { y - 4.0 };
            labels +=
                &format!(r#"<text class="label" x="{x:.1}" y="{y:.1}">{short}<title>{}</title></text>"#, text(label));
        }
    }
    for (drawn, corner) in boxes.iter().zip(corners) {
        svg += &format!(r#"<g transform="translate({})">{}</g>"#, point(corner), drawn.svg);
    }
    Picture { width: placed(size).0, height: placed(size).1, svg: svg + &labels }
}

fn draw(node: &Node) -> Picture {
    let Node { name, kind, state, facts, .. } = node;
    let width = node.content.as_ref().map_or(BOX_WIDTH, |content| content.width.max(1.5 * BOX_WIDTH) + 2.0 * PADDING);
    let room = width - 2.0 * PADDING;
    // The sign says what the colour does, for those who cannot tell colours apart.
    let title = if *state == State::Waiting { name.clone() } else { format!("{} {name}", sign(*state)) };
    let mut lines: Vec<_> = wrapped(&title, room, 3).into_iter().map(|line| ("name", line)).collect();
    let notes = match node.content {
        Some(_) if !facts.is_empty() => vec![format!("{kind} · {facts}")],
        _ => vec![kind.clone(), facts.clone()],
    };
    lines.extend(notes.iter().flat_map(|note| wrapped(note, room * 1.1, 3)).map(|line| ("note", line)));
    let top = lines.len() as f64 * LINE + 12.0;
    let height = top + node.content.as_ref().map_or(0.0, |content| content.height + PADDING + 6.0);
    let tip: Vec<_> =
        [name, kind, facts].into_iter().chain(&node.error).filter(|part| !part.is_empty()).cloned().collect();
    let mut svg = format!(
        r#"<g class="node {} {}"><title>{}</title><rect width="{width:.1}" height="{height:.1}" rx="6"/>"#,
        if node.content.is_some() { "frame" } else { "box" },
        state.name(),
        text(&tip.join("\n"))
    );
    for (index, (class, line)) in lines.iter().enumerate() {
        svg +=
            &format!(r#"<text class="{class}" x="{PADDING}" y="{}">{}</text>"#, 18.0 + index as f64 * LINE, text(line));
    }
    svg += "</g>";
    if let Some(content) = &node.content {
        let left = (width - content.width) / 2.0;
        svg += &format!(r#"<g transform="translate({left:.1} {:.1})">{}</g>"#, top + 6.0, content.svg);
    }
    if node.is_restart_point {
        svg += &format!(
            r#"<g class="restart" transform="translate({:.1} -10)"><rect width="78" height="16" rx="8"/><text x="39" y="11.5">restarts here</text></g>"#,
            width - 84.0
        );
    }
    if let Some(target) = &node.target {
        svg = format!(r##"<a href="#{target}">{svg}</a>"##);
    }
    Picture { width, height, svg }
}

/// An upper estimate in pixels, for a bold sans-serif of 12 pixels.
fn breadth(letter: char) -> f64 {
    match letter {
        ' ' | 'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | '\'' => 3.6,
        'f' | 'r' | 't' | '(' | ')' | '-' => 4.8,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 11.6,
        'A'..='Z' | '&' => 8.8,
        _ if letter.is_ascii() => 7.2,
        _ => 3.0 + 6.5 * measure_text_width(letter.encode_utf8(&mut [0; 4])) as f64,
    }
}

/// Breaks at a space or before a capital where it can, and ends in an ellipsis if `most` lines are too few.
fn wrapped(raw: &str, room: f64, most: usize) -> Vec<String> {
    let whole = in_one_line(raw);
    let (mut rest, mut lines) = (whole.trim(), Vec::new());
    while !rest.is_empty() && lines.len() < most {
        let fit = |room: f64| {
            let mut used = 0.0;
            let beyond = rest.char_indices().find(|&(_, letter)| {
                used += breadth(letter);
                used > room
            });
            beyond.map_or(rest.len(), |(at, _)| at)
        };
        let mut end = fit(room);
        if end < rest.len() && lines.len() + 1 == most {
            lines.push(format!("{}…", &rest[..fit(room - 12.0)]));
            break;
        } else if end < rest.len() {
            let line = &rest[..end];
            // Not straight after the sign.
            let space = line.rfind(", ").or(line.rfind([' ', '_'])).filter(|at| *at > 3).map(|at| at + 1);
            end = space.or(line.rfind(char::is_uppercase).filter(|at| *at > end / 2)).unwrap_or(end);
        }
        lines.push(rest[..end].trim_end().to_owned());
        rest = rest[end..].trim_start();
    }
    lines
}

fn fitted(raw: &str, room: f64) -> String {
    text(&wrapped(raw, room * 1.15, 1).concat())
}
