//! Reads nodes as expressions, and as settings that may be computed.

use std::collections::HashSet;
use std::ops::Range;

use piton_model::{Diagnostic, Expression, Setting, Span, TemplatePart};

use super::keys;
use super::tree::Node;
use crate::problems::{Loaded, problem};

impl Node {
    /// The place of a part of this scalar's text, as nearly as quoting and folding let it be known.
    pub fn span_of(&self, part: Range<usize>) -> Span {
        let text = self.text().unwrap_or_default();
        let written = self.span.file.text.get(self.span.range.clone()).unwrap_or_default();
        let start = written.find(text).map(|whole| whole + part.start).or_else(|| {
            let piece = text.get(part.clone()).filter(|piece| !piece.is_empty())?;
            written.find(piece).filter(|&first| written.rfind(piece) == Some(first))
        });
        let Some(start) = start.map(|start| self.span.range.start + start) else { return self.span.clone() };
        Span { file: self.span.file.clone(), range: start..start + part.len() }
    }

    fn checked(&self, part: Range<usize>) -> Loaded<Expression> {
        let whole = &self.text()?[part.clone()];
        let (text, start) = (whole.trim(), part.end - whole.trim_start().len());
        Ok(Expression { text: text.to_owned(), span: self.span_of(start..start + text.len()) })
    }

    pub fn expression(&self) -> Loaded<Expression> {
        let whole_number = self.plain().and_then(|text| text.parse::<i64>().ok());
        if let Some(large) = whole_number.filter(|number| number.unsigned_abs() > i32::MAX as u64) {
            return Ok(Expression { text: format!("{large}L"), span: self.span.clone() });
        }
        self.checked(0..self.text()?.len())
    }

    pub fn assignment(&self) -> Loaded<Expression> {
        self.checked(0..self.text()?.len())
    }

    /// Text with `{{ }}` parts, `{expression: ...}`, `{text: ...}` in which braces mean nothing, or else what `fixed` reads.
    pub fn setting<T>(&self, fixed: impl FnOnce(&Node) -> Loaded<T>) -> Loaded<Setting<T>> {
        if self.is_map() {
            let given = self.fields(&[keys::SETTING])?.one(keys::SETTING)?;
            match given.name.as_str() {
                "text" => fixed(&given.value).map(Setting::Fixed),
                _ => Ok(Setting::Computed { expression: given.value.expression()? }),
            }
        } else if self.text()?.contains("{{") {
            Ok(Setting::Template { template: self.template()? })
        } else {
            fixed(self).map(Setting::Fixed)
        }
    }

    pub fn text_setting(&self) -> Loaded<Setting<String>> {
        self.setting(Node::string)
    }

    pub fn flag_setting(&self) -> Loaded<Setting<bool>> {
        self.setting(Node::flag)
    }

    pub fn number_setting(&self) -> Loaded<Setting<i64>> {
        self.setting(|node| node.number(0).map(i64::from))
    }

    /// Braces in SQL are the database's, as in the array `'{{1,2},{3,4}}'`.
    pub fn sql_setting(&self) -> Loaded<Setting<String>> {
        if self.is_map() {
            return self.text_setting();
        }
        let text = self.text()?;
        if let Some((at, _)) = text.match_indices("{{").find(|(at, _)| text[at + 2..].trim_start().starts_with('@')) {
            let end = text[at..].find("}}").map_or(at + 2, |close| at + close + 2);
            return Err(problem(&self.span_of(at..end), "values are never spliced into SQL")
                .help("write `?` here, and list the value under `params`, as in params: [\"@name\"]")
                .into());
        }
        let after = self.span.file.text.get(self.span.range.end..).unwrap_or_default().trim_start_matches([' ', '\t']);
        if self.plain().is_some() && after.strip_prefix('#').is_some_and(|comment| continues_sql(text, comment)) {
            let problem = self.problem("YAML takes ` #` for a comment, so the SQL would end here");
            return Err(problem
                .help("write `sql: |` with the SQL below it; in a comment, put a space after `#`")
                .into());
        }
        let written = self.span.file.text.get(self.span.range.clone()).unwrap_or_default().trim();
        if written.contains(['\n', '\r']) && text.lines().count() < written.split(['\n', '\r']).count() {
            let typed: HashSet<_> = written.split(['\n', '\r']).filter_map(sql_comment).collect();
            if text.lines().filter_map(sql_comment).any(|comment| !typed.contains(comment)) {
                let problem = self.problem("YAML joins these lines, so a `--` comment would swallow the SQL after it");
                return Err(problem.help("write `sql: |`, which keeps the line breaks").into());
            }
        }
        Ok(text.to_owned().into())
    }

    fn template(&self) -> Loaded<Vec<TemplatePart>> {
        let text = self.text()?;
        let (mut parts, mut done) = (Vec::new(), 0);
        while let Some(found) = text[done..].find("{{") {
            // In `{{{ @x }}}`, as JSON has it, the outer braces are text.
            let open = done + found + text[done + found + 2..].bytes().take_while(|&byte| byte == b'{').count();
            if open > done {
                parts.push(TemplatePart::Text(text[done..open].to_owned()));
            }
            let close = open + closing(&text[open..]).ok_or_else(|| self.unclosed(open))?;
            parts.push(TemplatePart::Value { expression: self.checked(open + 2..close)? });
            done = close + 2;
        }
        if done < text.len() {
            parts.push(TemplatePart::Text(text[done..].to_owned()));
        }
        Ok(parts)
    }

    fn unclosed(&self, open: usize) -> Diagnostic {
        problem(&self.span_of(open..open + 2), "this `{{` has no `}}`")
            .help(r#"for two braces as text, write {{ "{{" }}"#)
    }
}

/// The end of a line of SQL, from a `--` that is outside its string literals.
fn sql_comment(line: &str) -> Option<&str> {
    let mut quoted = false;
    let start = line.as_bytes().windows(2).position(|pair| {
        quoted ^= pair[0] == b'\'';
        !quoted && pair == b"--"
    })?;
    Some(line[start..].trim_end())
}

/// Where the first `}}` outside a string literal starts.
fn closing(text: &str) -> Option<usize> {
    let (mut quoted, mut escaped) = (false, false);
    text.as_bytes().windows(2).position(|pair| {
        quoted ^= pair[0] == b'"' && !escaped;
        escaped = quoted && !escaped && pair[0] == b'\\';
        !quoted && pair == b"}}"
    })
}

/// Whether what follows a `#` is more of the SQL: an operator of PostgreSQL's, a temporary table, or the rest of a string.
fn continues_sql(sql: &str, comment: &str) -> bool {
    const BEFORE_TABLE: &str =
        "and apply by delete exec execute exists from insert into join merge on or select table update using where";
    let last_word = sql.rsplit(char::is_whitespace).next().unwrap_or_default().to_lowercase();
    let wants_table = sql.ends_with([',', '(', '=']) || BEFORE_TABLE.split(' ').any(|word| word == last_word);
    let is_operator =
        comment.starts_with('>') || comment.strip_prefix('-').is_some_and(|rest| rest.trim_start().starts_with('\''));
    let is_cut_short = wants_table || sql.matches('\'').count() % 2 == 1;
    is_operator || (is_cut_short && comment.starts_with(|first: char| !first.is_whitespace()))
}
