//! The elements of one name in an XML document, as rows. Nothing outside the document is ever read.
//!
//! A row's columns are its attributes and the elements inside it, with `/` between the names of nested ones.

mod walk;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use piton_model::{Diagnostic, XmlLayout};

use self::walk::{TEXT, walk};
use crate::grid::Grid;
use crate::listing;
use crate::table::Request;

const MOST_COLUMNS: usize = 4096;

pub fn open(request: &Request, layout: &XmlLayout) -> Result<(Vec<String>, Grid), Diagnostic> {
    let mut elements = layout.keys.iter().map(|(_, element)| element).chain([&layout.rows]);
    if let Some(name) = elements.find(|name| name.contains(['/', ':'])) {
        let last = name.rsplit(['/', ':']).next().unwrap_or_default();
        return Err(Diagnostic::new(format!("`{name}` is not an element's bare name"))
            .help(format!("give it with no path and no prefix, as in `{last}`")));
    }
    let keys = layout.keys.iter().map(|(name, _)| name);
    let mut names: Vec<String> = keys.clone().cloned().collect();
    let is_given = |name: &&String| keys.clone().chain(&layout.optional).any(|given| given == *name);
    let needed: Option<Vec<_>> = request.listed.as_ref().map(|all| all.iter().filter(|name| !is_given(name)).collect());
    if needed.as_ref().is_none_or(|needed| !needed.is_empty()) || !needed_keys(layout).is_empty() {
        discover(request, layout, needed.as_deref(), &mut names)?;
    }
    for name in &layout.optional {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    let mut places: HashMap<_, _> = names.iter().cloned().zip(0..).skip(layout.keys.len()).collect();
    // SSIS has several names for a row's own text.
    let own =
        ["", "_Text", "_text", "_Column"].iter().find_map(|end| places.get(&format!("{}{end}", layout.rows)).copied());
    if let Some(place) = own.filter(|_| request.layout().in_locale) {
        places.entry(TEXT.to_owned()).or_insert(place);
    }
    // YAML names a column in any case. One that is optional would otherwise be null with no word said.
    let loose = layout.optional.iter().filter(|_| !request.layout().in_locale);
    let loose: Vec<_> = loose.filter_map(|name| Some((name.clone(), *places.get(name)?))).collect();
    let (origin, layout, listed) = (request.origin.clone(), layout.clone(), request.listed.clone());
    let mut grid = Grid::spawn("line", move |outbox| {
        let mut place = |name: &str, is_value| {
            let alike = loose.iter().find(|(optional, _)| optional.eq_ignore_ascii_case(name));
            let alike = alike.filter(|_| listed.as_ref().is_some_and(|all| all.iter().all(|listed| listed != name)));
            alike.map(|(_, place)| place).or_else(|| places.get(name)).copied().filter(|_| is_value || listed.is_some())
        };
        walk(&origin, &layout, &mut place, &mut |row| outbox.send(row).map(ControlFlow::Continue)).map(drop)
    })?;
    grid.columns = (0..names.len() as u32).collect();
    Ok((names, grid))
}

/// The keys that some row must have, each with its column and its element.
fn needed_keys(layout: &XmlLayout) -> Vec<(u32, &String)> {
    let keys = (0..).zip(&layout.keys).filter(|(_, (name, _))| !layout.optional.contains(name));
    keys.map(|(column, (_, element))| (column, element)).collect()
}

/// Adds the columns that the rows have, reading only until it has seen the `needed` ones.
fn discover(
    request: &Request,
    layout: &XmlLayout,
    needed: Option<&[&String]>,
    names: &mut Vec<String>,
) -> Result<(), Diagnostic> {
    let (mut known, mut rows, mut keys) = (HashSet::new(), 0_u64, needed_keys(layout));
    let missing = std::cell::RefCell::new(needed.map(<[_]>::to_vec));
    let mut place = |name: &str, is_value| {
        if is_value && !known.contains(name) && names.len() <= MOST_COLUMNS {
            known.insert(name.to_owned());
            names.push(name.to_owned());
            missing.borrow_mut().iter_mut().for_each(|missing| missing.retain(|needed| *needed != name));
        }
        None
    };
    let others = walk(&request.origin, layout, &mut place, &mut |row| {
        rows += 1;
        keys.retain(|(column, _)| row.find(*column).is_none());
        Ok(if keys.is_empty() && missing.borrow().as_ref().is_some_and(Vec::is_empty) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    let document = request.origin.name();
    if names.len() > MOST_COLUMNS {
        return Err(Diagnostic::new(format!(
            "{document}: the rows have over {MOST_COLUMNS} columns, which is the limit"
        )));
    }
    if let Some((_, element)) = keys.first().filter(|_| rows > 0) {
        return Err(Diagnostic::new(format!("{document}: no `{}` is inside an element `{element}`", layout.rows))
            .help("a key names the row's element, or one around it"));
    }
    // A document may have no rows. But one that has all their columns has them under another name.
    let is_elsewhere = |path: &&String| {
        let name = path.rsplit('/').next().unwrap_or_default();
        others.elements.iter().chain(&others.attributes).any(|other| other.eq_ignore_ascii_case(name))
    };
    let is_misnamed = needed.is_none_or(|needed| !needed.is_empty() && needed.iter().all(is_elsewhere));
    let others = &others.elements;
    if rows == 0
        && others.len() > 1
        && (is_misnamed || others.iter().any(|name| name.eq_ignore_ascii_case(&layout.rows)))
    {
        let message = format!("{document} has no element `{}`, only {}", layout.rows, listing(others));
        return Err(Diagnostic::new(message).suggest(&layout.rows, others.iter().map(String::as_str)));
    }
    if rows == 0 {
        let typed = request.layout().values.types.iter().map(|(name, _)| name);
        for name in needed.into_iter().flatten().copied().chain(typed) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
    }
    Ok(())
}
