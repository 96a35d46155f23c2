//! The few SQL statements that packages send to a workbook.

use std::iter::Peekable;
use std::vec::IntoIter;

use piton_model::Diagnostic;

/// `SELECT [TOP n] columns FROM table [WHERE column IS NOT NULL [AND ...]]`.
pub struct Select {
    pub top: Option<u64>,
    /// Each with the name that it is given. None is `*`.
    pub columns: Option<Vec<(String, String)>>,
    pub table: String,
    pub not_null: Vec<String>,
}

pub enum Statement {
    Create { table: String, columns: Vec<String> },
    Drop { table: String },
}

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Quoted(String),
    Sign(char),
}

struct Tokens(Peekable<IntoIter<Token>>);

impl Tokens {
    fn of(sql: &str) -> Option<Self> {
        let is_part = |letter: &char| letter.is_alphanumeric() || "_$#".contains(*letter);
        let (mut rest, mut tokens) = (sql.trim_start(), Vec::new());
        while let Some(first) = rest.chars().next() {
            let (token, after) = match first {
                '[' | '`' | '"' => {
                    let (name, after) = rest[1..].split_once(if first == '[' { ']' } else { first })?;
                    (Token::Quoted(name.to_owned()), after)
                }
                _ if is_part(&first) => {
                    let (word, after) = rest.split_at(rest.find(|letter| !is_part(&letter)).unwrap_or(rest.len()));
                    (Token::Word(word.to_owned()), after)
                }
                _ => (Token::Sign(first), &rest[first.len_utf8()..]),
            };
            tokens.push(token);
            rest = after.trim_start();
        }
        Some(Self(tokens.into_iter().peekable()))
    }

    fn word(&mut self, word: &str) -> bool {
        self.0.next_if(|token| matches!(token, Token::Word(found) if found.eq_ignore_ascii_case(word))).is_some()
    }

    fn words(&mut self, words: &str) -> Option<()> {
        words.split(' ').all(|word| self.word(word)).then_some(())
    }

    fn sign(&mut self, sign: char) -> bool {
        self.0.next_if_eq(&Token::Sign(sign)).is_some()
    }

    fn name(&mut self) -> Option<String> {
        match self.0.next()? {
            Token::Word(name) | Token::Quoted(name) => Some(name),
            Token::Sign(_) => None,
        }
    }

    /// The query designer puts the table's name before a column's.
    fn column(&mut self) -> Option<String> {
        let first = self.name()?;
        if self.sign('.') { self.name() } else { Some(first) }
    }

    fn select(&mut self) -> Option<Select> {
        self.words("SELECT")?;
        let top = if self.word("TOP") { Some(self.name()?.parse().ok()?) } else { None };
        let mut columns = (!self.sign('*')).then(Vec::new);
        while let Some(columns) = columns.as_mut() {
            let column = self.column()?;
            columns.push((column.clone(), if self.word("AS") { self.name()? } else { column }));
            if !self.sign(',') {
                break;
            }
        }
        self.words("FROM")?;
        let (table, mut not_null) = (self.name()?, Vec::new());
        while self.word(if not_null.is_empty() { "WHERE" } else { "AND" }) {
            // Brackets change nothing where every condition must hold.
            while self.sign('(') {}
            not_null.push(self.column()?);
            self.words("IS NOT NULL")?;
            while self.sign(')') {}
        }
        self.sign(';');
        self.0.peek().is_none().then_some(Select { top, columns, table, not_null })
    }

    fn statement(&mut self) -> Option<Statement> {
        if self.word("DROP") {
            return Some(Statement::Drop { table: self.words("TABLE").and_then(|()| self.name())? });
        }
        self.words("CREATE TABLE")?;
        let (table, mut columns) = (self.name()?, Vec::new());
        while self.sign(if columns.is_empty() { '(' } else { ',' }) {
            columns.push(self.name()?);
            // A sheet keeps no types.
            while self.0.next_if(|token| matches!(token, Token::Word(_))).is_some() {}
            if self.sign('(') {
                self.0.find(|token| *token == Token::Sign(')'))?;
            }
        }
        (!columns.is_empty() && self.sign(')')).then_some(Statement::Create { table, columns })
    }
}

impl Select {
    pub fn parse(sql: &str) -> Result<Self, Diagnostic> {
        Tokens::of(sql).and_then(|mut tokens| tokens.select()).ok_or_else(|| {
            Diagnostic::new(format!("this SQL is not supported on a workbook: {}", sql.trim())).help(
                "a query can have TOP, columns with AS, one table, and WHERE with IS NOT NULL and AND; \
                 do the rest in the flow",
            )
        })
    }
}

impl Statement {
    /// They may be parted by `;` or `GO`.
    pub fn parse_all(sql: &str) -> Result<Vec<Self>, Diagnostic> {
        let all = Tokens::of(sql).and_then(|mut tokens| {
            let mut all = Vec::new();
            while tokens.0.peek().is_some() {
                all.push(tokens.statement()?);
                while tokens.sign(';') || tokens.word("GO") {}
            }
            Some(all)
        });
        all.ok_or_else(|| {
            Diagnostic::new(format!("this SQL is not supported on a workbook: {}", sql.trim()))
                .help("a task can run CREATE TABLE and DROP TABLE there; use a data flow for rows")
        })
    }
}
