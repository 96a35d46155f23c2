//! dtexec's command line as a list of options: abbreviations, command files, quotes and `;` lists.

use std::collections::VecDeque;

use super::options::local;

/// How many command files one command may read, which also ends a file that names itself.
const MAX_COMMAND_FILES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Nothing,
    Value,
    MaybeValue,
}

/// Each option's name, with the length of its shortest abbreviation.
const OPTIONS: &[(&str, usize, Takes)] = &[
    ("?", 1, Takes::MaybeValue),
    ("CallerInfo", 2, Takes::MaybeValue),
    ("CheckFile", 6, Takes::MaybeValue),
    ("CheckPointing", 6, Takes::MaybeValue),
    ("CommandFile", 3, Takes::Value),
    ("ConfigFile", 4, Takes::Value),
    ("Connection", 4, Takes::Value),
    ("ConsoleLog", 4, Takes::MaybeValue),
    ("Decrypt", 2, Takes::Value),
    ("Dts", 1, Takes::MaybeValue),
    ("Dump", 4, Takes::Value),
    ("DumpOnError", 11, Takes::Nothing),
    ("EnvReference", 3, Takes::MaybeValue),
    ("File", 1, Takes::Value),
    ("Help", 1, Takes::MaybeValue),
    ("ISServer", 8, Takes::MaybeValue),
    ("Logger", 1, Takes::Value),
    ("MaxConcurrent", 1, Takes::Value),
    ("Package", 4, Takes::Value),
    ("Parameter", 3, Takes::MaybeValue),
    ("Password", 1, Takes::MaybeValue),
    ("Project", 4, Takes::Value),
    ("Rem", 3, Takes::MaybeValue),
    ("Reporting", 3, Takes::MaybeValue),
    ("Restart", 3, Takes::MaybeValue),
    ("Server", 3, Takes::MaybeValue),
    ("Set", 3, Takes::Value),
    ("SQL", 2, Takes::MaybeValue),
    ("Sum", 2, Takes::Nothing),
    ("User", 1, Takes::MaybeValue),
    ("Validate", 2, Takes::Nothing),
    ("VerifyBuild", 7, Takes::Value),
    ("VerifyPackageID", 7, Takes::Value),
    ("VerifySigned", 7, Takes::Nothing),
    ("VerifyVersionID", 7, Takes::Value),
    ("VLog", 4, Takes::MaybeValue),
    ("WarnAsError", 1, Takes::Nothing),
    ("X86", 3, Takes::Nothing),
];

/// An option by its full name, with its value as it was written.
pub type Given = (&'static str, Option<String>);

pub fn options(words: Vec<String>) -> Result<Vec<Given>, String> {
    let (mut words, mut given, mut files) = (VecDeque::from(words), Vec::<Given>::new(), 0);
    while let Some(word) = words.pop_front() {
        let Some((name, takes)) = recognise(&word) else {
            // What is not spelled like an option may be the rest of a password.
            let is_name = word.strip_prefix(['/', '-']).is_some_and(|name| name.chars().all(char::is_alphanumeric));
            return Err(match given.last() {
                Some((last, _)) if !is_name => format!("a stray word follows /{last}; quote a value that has spaces"),
                _ => format!("Option \"{word}\" is not valid"),
            });
        };
        let value = match takes {
            Takes::Nothing => None,
            Takes::Value => Some(words.pop_front().ok_or_else(|| format!("/{name} needs a value"))?),
            Takes::MaybeValue => words.pop_front_if(|next| recognise(next).is_none()),
        };
        match (name, value) {
            ("CommandFile", _) if files == MAX_COMMAND_FILES => {
                return Err(format!("more than {MAX_COMMAND_FILES} command files are named"));
            }
            ("CommandFile", Some(file)) => {
                files += 1;
                let text =
                    piton_engine::read_text_file(&local(&unquoted(&file))?).map_err(|problem| problem.message)?;
                let lines = text.lines().map(piton_engine::split_command_line);
                let is_remark = |line: &Vec<String>| {
                    line.first().and_then(|word| recognise(word)).is_some_and(|(name, _)| name == "Rem")
                };
                words = lines.filter(|line| !is_remark(line)).flatten().chain(words).collect();
            }
            option => given.push(option),
        }
    }
    Ok(given)
}

fn recognise(word: &str) -> Option<(&'static str, Takes)> {
    let typed = word.strip_prefix(['/', '-'])?;
    let typed = if typed == "-help" { "help" } else { typed };
    let fits = |(name, shortest, _): &&(&str, usize, Takes)| {
        typed.len() >= *shortest && name.get(..typed.len()).is_some_and(|start| start.eq_ignore_ascii_case(typed))
    };
    OPTIONS.iter().find(fits).map(|&(name, _, takes)| (name, takes))
}

/// Without the quotes that a scheduler puts around a value, inside which a doubled quote is one.
pub fn unquoted(text: &str) -> String {
    match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => text.to_owned(),
    }
}

/// The first item of a `;` list, and the rest. A `;` in quotes or brackets does not count.
pub fn first_item(list: &str) -> (String, Option<&str>) {
    let (mut is_quoted, mut depth) = (false, 0_usize);
    let end = list.find(|letter| {
        match letter {
            '"' => is_quoted = !is_quoted,
            '[' if !is_quoted => depth += 1,
            ']' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == ';' && !is_quoted && depth == 0
    });
    end.map_or_else(|| (unquoted(list), None), |end| (unquoted(&list[..end]), Some(&list[end + 1..])))
}

pub fn items(list: &str) -> Vec<String> {
    let mut rest = Some(list);
    std::iter::from_fn(|| {
        let (item, tail) = first_item(rest?);
        rest = tail;
        Some(item)
    })
    .collect()
}

/// The pairs of `/Connection`. A connection string needs no quotes, since each of its parts has an `=` and no name does.
pub fn connections(list: &str) -> Option<Vec<(String, String)>> {
    let (mut pairs, mut rest) = (Vec::new(), Some(list));
    while let Some(list) = rest.filter(|list| !list.trim().is_empty()) {
        let (name, Some(value)) = first_item(list) else { return None };
        let (mut text, mut tail) = first_item(value);
        let is_a_part = |part: &str| part.is_empty() || part.contains('=');
        while !value.starts_with('"')
            && let Some((_, after)) = tail.map(first_item).filter(|(part, _)| is_a_part(part))
        {
            value[..value.len() - after.map_or(0, |after| after.len() + 1)].clone_into(&mut text);
            tail = after;
        }
        pairs.push((name, text));
        rest = tail;
    }
    (!pairs.is_empty()).then_some(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_abbreviation_means_one_option() {
        for (name, shortest, _) in OPTIONS {
            for length in *shortest..=name.len() {
                let typed = format!("-{}", name[..length].to_uppercase());
                assert_eq!(recognise(&typed).map(|(name, _)| name), Some(*name), "{typed}");
            }
        }
        assert!(["/Con", "/Check", "/Files", "/tmp/f", "File", "/é"].iter().all(|word| recognise(word).is_none()));
    }

    #[test]
    fn connection_strings_split_with_or_without_quotes() {
        let cases: [(&str, &[(&str, &str)]); 5] = [
            (r#"a;"Data Source=x;Password=""p"";";"b c";y"#, &[("a", r#"Data Source=x;Password="p";"#), ("b c", "y")]),
            ("a;Data Source=x;Initial Catalog=y;", &[("a", "Data Source=x;Initial Catalog=y;")]),
            (r#"a;Host=x;Password="p;q";b;sqlite:y.db"#, &[("a", r#"Host=x;Password="p;q""#), ("b", "sqlite:y.db")]),
            ("a;sqlite:x.db;b;sqlite:y.db", &[("a", "sqlite:x.db"), ("b", "sqlite:y.db")]),
            ("a;x;b", &[]),
        ];
        for (list, expected) in cases {
            let pairs = connections(list).unwrap_or_default();
            assert_eq!(pairs.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>(), expected, "{list}");
        }
    }
}
