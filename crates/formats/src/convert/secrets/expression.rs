//! Finds the literals and variables of an expression that make up a secret.

use std::ops::Range;
use std::sync::LazyLock;

use piton_expr::VariableName;
use regex::Regex;

use super::signs::{self, Role};

/// Stands for a variable's value in the text that an expression spells.
const UNKNOWN: char = '\u{1}';

#[derive(Default)]
pub struct Found {
    /// Places inside literals, in ascending order, each with the place of its literal.
    pub written: Vec<(Range<usize>, Range<usize>)>,
    pub variables: Vec<String>,
}

/// A literal, a variable, or the `:` between two alternatives.
struct Piece {
    source: Range<usize>,
    spelled: Range<usize>,
}

/// The text that the pieces give when they are joined, whatever joins them.
#[derive(Default)]
struct Spelling {
    text: String,
    /// For each byte, where its character is written.
    origins: Vec<Range<usize>>,
    pieces: Vec<Piece>,
}

impl Spelling {
    fn of(expression: &str) -> Spelling {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|@?\[[^\]]*\]|@\w+(?:::\w+)?|:"#).expect("the pattern is valid")
        });
        let mut spelling = Spelling::default();
        for token in TOKEN.find_iter(expression).filter(|token| !is_tested(expression, token.range())) {
            let start = spelling.text.len();
            match token.as_str().as_bytes()[0] {
                b'"' => spelling.push_literal(expression, token.start() + 1..token.end() - 1),
                b':' => spelling.push('\n', token.range()),
                _ => spelling.push(UNKNOWN, token.range()),
            }
            spelling.pieces.push(Piece { source: token.range(), spelled: start..spelling.text.len() });
        }
        spelling
    }

    fn push(&mut self, letter: char, origin: Range<usize>) {
        self.text.push(letter);
        self.origins.resize(self.text.len(), origin);
    }

    fn push_literal(&mut self, expression: &str, inside: Range<usize>) {
        let mut letters = expression[inside.clone()].char_indices();
        while let Some((at, first)) = letters.next() {
            let (last_at, last) = if first == '\\' { letters.next().unwrap_or((at, first)) } else { (at, first) };
            let is_space = first == '\\' && "nrt".contains(last);
            self.push(if is_space { '\n' } else { last }, inside.start + at..inside.start + last_at + last.len_utf8());
        }
    }
}

/// Whether a condition only tests this operand, which is then no part of the result.
fn is_tested(expression: &str, operand: Range<usize>) -> bool {
    let (before, after) = (expression[..operand.start].trim_end(), expression[operand.end..].trim_start());
    let after = after.trim_start_matches([')', ' ']);
    ["==", "!="].iter().any(|sign| before.ends_with(sign) || after.starts_with(sign)) || after.starts_with('?')
}

/// With `is_whole`, all that the expression gives is a secret.
pub fn find(expression: &str, role: Role, is_whole: bool) -> Found {
    let Spelling { text, origins, pieces } = Spelling::of(expression);
    let secrets = if is_whole { Vec::from_iter(Some(0..text.len())) } else { signs::find(&text, role) };
    let (mut found, mut was_secret, mut is_alternative) = (Found::default(), false, false);
    for Piece { source, spelled } in pieces {
        let written = &expression[source.clone()];
        if written == ":" {
            is_alternative = was_secret;
            continue;
        }
        let own = if std::mem::take(&mut is_alternative) { std::slice::from_ref(&spelled) } else { &secrets[..] };
        let later = &own[own.partition_point(|secret| secret.end <= spelled.start)..];
        let touching = later.iter().take_while(|secret| secret.start < spelled.end);
        was_secret = false;
        for part in touching.map(|secret| secret.start.max(spelled.start)..secret.end.min(spelled.end)) {
            was_secret = part == spelled;
            if written.starts_with('@') {
                found.variables.push(VariableName::parse(written).name);
            } else if text[part.clone()]
                .contains(|letter: char| !letter.is_whitespace() && !"'\"{}\u{1}".contains(letter))
            {
                found.written.push((origins[part.start].start..origins[part.end - 1].end, source.clone()));
            }
        }
    }
    found
}

/// Whether it calls a function and reads a variable.
pub fn derives(expression: &str) -> bool {
    let code: String = expression.replace(r"\\", "").replace("\\\"", "").split('"').step_by(2).collect();
    let calls = |(at, _): (usize, &str)| code[..at].trim_end().ends_with(char::is_alphabetic);
    code.contains('@') && code.match_indices('(').any(calls)
}

/// Text as it stands between a literal's quotes.
pub fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"")
}

/// Puts a variable in the place of each written secret. `variable` gets the secret as its literal has it.
pub fn replace(expression: &str, found: &Found, mut variable: impl FnMut(&str) -> String) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for of_literal in found.written.chunk_by(|one, next| one.1 == next.1) {
        let literal = &of_literal[0].1;
        let quoted = |range: Range<usize>| (!range.is_empty()).then(|| format!("\"{}\"", &expression[range]));
        let (mut operands, mut at) = (Vec::new(), literal.start + 1);
        for (secret, _) in of_literal {
            operands.extend(quoted(at..secret.start));
            operands.push(format!("@{}", variable(&expression[secret.clone()])));
            at = secret.end;
        }
        operands.extend(quoted(at..literal.end - 1));
        replaced += &expression[done..literal.start];
        let (sum, follows_cast) = (operands.join(" + "), replaced.trim_end().ends_with(')'));
        replaced += &if follows_cast { format!("({sum})") } else { sum };
        done = literal.end;
    }
    replaced + &expression[done..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn literals_give_way_and_variables_are_named() {
        for (is_whole, expression, expected, variables) in [
            (false, r#""-U " + @u + " -P é\\x -i C:\\a""#, r#""-U " + @u + " -P " + @S + " -i C:\\a""#, ""),
            (false, r#""-U sa -P " + "x""#, r#""-U sa -P " + @S"#, ""),
            (false, r#""-U sa -P \"" + @[User::p] + "\" -d " + @d"#, "", "p"),
            (false, r#"(DT_WSTR,99)"a=b;Pwd=x;""#, r#"(DT_WSTR,99)("a=b;Pwd=" + @S + ";")"#, ""),
            (false, r#""Pwd=" + (@e == "live" ? "x" : "y")"#, r#""Pwd=" + (@e == "live" ? @S : @S)"#, ""),
            (false, r#"@live ? "a;Pwd=x" : "b;Pwd=y""#, r#"@live ? "a;Pwd=" + @S : "b;Pwd=" + @S"#, ""),
            (false, r#""ALTER LOGIN a WITH PASSWORD = '" + @p + "'""#, "", "p"),
            (true, r#"@e == "live" ? @a : "x""#, r#"@e == "live" ? @a : @S"#, "a"),
        ] {
            let found = super::find(expression, super::signs::ALONE, is_whole);
            let replaced = super::replace(expression, &found, |_| "S".to_owned());
            assert_eq!(replaced, if expected.is_empty() { expression } else { expected });
            assert_eq!(found.variables.concat(), variables, "{expression}");
        }
    }
}
