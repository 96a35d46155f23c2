//! From tokens to a tree, by precedence climbing.

use std::collections::HashMap;
use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{Binary, Kind, Link, MAX_DEPTH, Tree, Unary, literal, suggestion};
use crate::functions::Function;
use crate::{ColumnName, DataType, Expr, ExprError, Value, VariableName};

type Parsed<T> = Result<T, ExprError>;

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    depth: usize,
    variables: Vec<(VariableName, Range<usize>)>,
    variable_indexes: HashMap<VariableName, usize>,
    columns: Vec<(ColumnName, Range<usize>)>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Parsed<Parser<'a>> {
        let tokens = tokens(text)?;
        Ok(Parser {
            text,
            tokens,
            next: 0,
            depth: 0,
            variables: Vec::new(),
            variable_indexes: HashMap::new(),
            columns: Vec::new(),
        })
    }

    /// Reads `@v =` or `@v :=`.
    pub fn target(&mut self) -> Parsed<VariableName> {
        let Token::Variable(name) = self.peek(0).clone() else {
            return Err(self.error("an assignment starts with a variable, as in @total = @total + 1"));
        };
        self.next += 1;
        match self.eat("=") || self.eat(":=") {
            true => Ok(name),
            false => Err(self.error("an assignment has `=` after its variable, as in @total = @total + 1")),
        }
    }

    /// Reads the rest of the text.
    pub fn finish(mut self) -> Parsed<Expr> {
        let tree = self.expression()?;
        match self.peek(0) {
            Token::End => Ok(Expr { tree, variables: self.variables, columns: self.columns }),
            Token::Symbol(")") => Err(self.error("this `)` has no `(`")),
            _ => Err(self.unexpected("an operator")),
        }
    }

    fn expression(&mut self) -> Parsed<Tree> {
        let (start, mut arms) = (self.here().start, Vec::new());
        loop {
            let operand = self.binary(0)?;
            if !self.eat("?") {
                return Ok(if arms.is_empty() { operand } else { self.tree(start, Kind::Choice(arms, operand)) });
            }
            arms.push((operand, self.nested(Self::expression)?));
            self.expect(":")?;
        }
    }

    /// An operand, and the operators after it that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed<Tree> {
        let (start, mut links) = (self.here().start, Vec::new());
        let first = self.operand()?;
        while let Token::Symbol(symbol) = *self.peek(0)
            && let Some((operator, precedence)) = Binary::of(symbol)
            && precedence > floor
        {
            let range = self.advance();
            let operand = self.nested(|parser| parser.binary(precedence))?;
            links.push(Link { operator, symbol, range, operand, operation: self.since(start) });
        }
        Ok(if links.is_empty() { first } else { self.tree(start, Kind::Chain(first, links)) })
    }

    fn operand(&mut self) -> Parsed<Tree> {
        match (self.peek(0), self.peek(1)) {
            (Token::Symbol("-"), Token::Number(_)) => self.leaf(),
            (Token::Symbol("-"), _) => self.unary(Unary::Negate),
            (Token::Symbol("!"), _) => self.unary(Unary::Not),
            (Token::Symbol("~"), _) => self.unary(Unary::Complement),
            (Token::Symbol("("), _) if self.at_cast() => self.cast(),
            (Token::Symbol("("), _) => self.group(),
            (Token::Word(name) | Token::Bracketed(name), Token::Symbol("(")) if !name.eq_ignore_ascii_case("NULL") => {
                self.call(name)
            }
            _ => self.leaf(),
        }
    }

    fn unary(&mut self, operator: Unary) -> Parsed<Tree> {
        let start = self.advance().start;
        let operand = self.nested(Self::operand)?;
        Ok(self.tree(start, Kind::Unary(operator, operand)))
    }

    fn group(&mut self) -> Parsed<Tree> {
        let open = self.advance();
        let inner = self.nested(Self::expression)?;
        self.close(&open)?;
        Ok(inner)
    }

    /// `(DT_START) - 1` reads a column, but `(DT_INT)x` can only be a misspelt cast.
    fn at_cast(&self) -> bool {
        let Token::Word(name) = self.peek(1) else { return false };
        let operand_follows =
            matches!(self.peek(3), Token::Symbol("(")) || !matches!(self.peek(3), Token::Symbol(_) | Token::End);
        let looks_like_type = name.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("DT_"));
        match self.peek(2) {
            Token::Symbol(",") => looks_like_type,
            Token::Symbol(")") => DataType::named(name).is_some() || (looks_like_type && operand_follows),
            _ => false,
        }
    }

    fn cast(&mut self) -> Parsed<Tree> {
        let start = self.here().start;
        let data_type = self.data_type()?;
        let operand = self.nested(Self::operand)?;
        Ok(self.tree(start, Kind::Cast(data_type, operand)))
    }

    /// Reads `(DT_WSTR,50)`.
    fn data_type(&mut self) -> Parsed<DataType> {
        let open = self.advance();
        let Token::Word(name) = *self.peek(0) else { return Err(self.unexpected("a type such as DT_I4")) };
        let base = DataType::named(name)
            .ok_or_else(|| self.error(format!("there is no type `{name}`{}", suggestion(name, DataType::names()))))?;
        self.next += 1;
        let mut parameters = Vec::new();
        while self.eat(",") {
            let parameter = if let Token::Number(digits) = self.peek(0) { digits.parse().ok() } else { None };
            parameters.push(parameter.ok_or_else(|| self.unexpected("a whole number"))?);
            self.next += 1;
        }
        self.close(&open)?;
        base.with_parameters(&parameters).map_err(|message| ExprError::new(message, self.since(open.start)))
    }

    fn call(&mut self, name: &str) -> Parsed<Tree> {
        let function = Function::named(name).map_err(|message| self.error(message))?;
        let (start, open, mut arguments) = (self.advance().start, self.advance(), Vec::new());
        while !matches!(self.peek(0), Token::Symbol(")") | Token::End) && arguments.is_empty() || self.eat(",") {
            arguments.push(self.nested(Self::expression)?);
        }
        self.close(&open)?;
        function.check_count(arguments.len()).map_err(|message| ExprError::new(message, self.since(start)))?;
        Ok(self.tree(start, Kind::Call(function, arguments)))
    }

    #[inline(never)]
    fn leaf(&mut self) -> Parsed<Tree> {
        let (start, negative) = (self.here().start, self.eat("-"));
        let (token, is_call) = (self.peek(0).clone(), *self.peek(1) == Token::Symbol("("));
        if let Token::Symbol(_) | Token::End = token {
            return Err(self.unexpected("a value"));
        }
        let range = start..self.advance().end;
        let refuse = |message: &str| ExprError::new(message, range.clone());
        let kind = match token {
            Token::Number(digits) => Kind::Literal(literal::number(digits, negative).map_err(|why| refuse(&why))?),
            Token::Text(text) => Kind::Literal(Value::text(text)),
            Token::Word(_) | Token::Bracketed(_) if is_call => Kind::Literal(Value::null(self.data_type()?)),
            Token::Word(word) if word.eq_ignore_ascii_case("TRUE") => Kind::Literal(true.into()),
            Token::Word(word) if word.eq_ignore_ascii_case("FALSE") => Kind::Literal(false.into()),
            Token::Word(word) if word.eq_ignore_ascii_case("NULL") => {
                return Err(refuse("a null needs a type, as in NULL(DT_I4); to test for one, write ISNULL(x)"));
            }
            Token::Word(name) | Token::Bracketed(name) => Kind::Column(self.column(name)?),
            Token::Lineage(id) => Kind::Column(ColumnName::Lineage(id.into())),
            Token::Variable(name) => Kind::Variable(*self.variable_indexes.entry(name).or_insert_with_key(|name| {
                self.variables.push((name.clone(), range));
                self.variables.len() - 1
            })),
            Token::Symbol(_) | Token::End => unreachable!("refused above"),
        };
        if let Kind::Column(name) = &kind {
            self.columns.push((name.clone(), start..self.tokens[self.next - 1].1.end));
        }
        Ok(self.tree(start, kind))
    }

    fn column(&mut self, first: &str) -> Parsed<ColumnName> {
        if !self.eat(".") {
            return Ok(ColumnName::Name(first.into()));
        }
        let (Token::Word(name) | Token::Bracketed(name)) = *self.peek(0) else {
            return Err(self.unexpected("the name of a column"));
        };
        self.next += 1;
        Ok(ColumnName::Qualified { component: first.into(), name: name.into() })
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Tree>) -> Parsed<Tree> {
        if self.depth == MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let tree = parse(self);
        self.depth -= 1;
        tree
    }

    fn peek(&self, ahead: usize) -> &Token<'a> {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn here(&self) -> Range<usize> {
        self.tokens[self.next].1.clone()
    }

    fn advance(&mut self) -> Range<usize> {
        self.next += 1;
        self.tokens[self.next - 1].1.clone()
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = *self.peek(0) == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"))) }
    }

    fn close(&mut self, open: &Range<usize>) -> Parsed<()> {
        match self.peek(0) {
            Token::End => Err(ExprError::new("this `(` has no `)`", open.clone())),
            _ => self.expect(")"),
        }
    }

    fn since(&self, start: usize) -> Range<usize> {
        start..self.tokens[self.next - 1].1.end
    }

    fn tree(&self, start: usize, kind: Kind) -> Tree {
        Tree { kind: Box::new(kind), range: self.since(start) }
    }

    fn error(&self, message: impl Into<String>) -> ExprError {
        ExprError::new(message, self.here())
    }

    fn too_deep(&self) -> ExprError {
        self.error(format!("the expression is nested more than {MAX_DEPTH} deep; compute a part of it separately"))
    }

    fn unexpected(&self, wanted: &str) -> ExprError {
        let found = &self.text[self.here()];
        let advice = match found.to_ascii_uppercase().as_str() {
            "" if self.next == 0 => return self.error("the expression is empty"),
            "" => return self.error(format!("the expression ends where it needs {wanted}")),
            "=" | ":=" => "; to compare, write `==`",
            "<>" => "; write `!=`",
            "AND" => "; write `&&`",
            "OR" => "; write `||`",
            "IS" => "; to test for null, write ISNULL(x)",
            "IN" | "BETWEEN" => "; join comparisons with `||` or `&&`",
            "LIKE" => "; to search text, write FINDSTRING(text, part, 1) > 0",
            _ => match (self.next.checked_sub(1).map(|last| &self.tokens[last].0), self.peek(0)) {
                (Some(Token::Word(word)), _) if word.eq_ignore_ascii_case("NOT") => "; for NOT, write `!`",
                (Some(Token::Word(_)), Token::Word(_)) => {
                    "; a name with spaces goes in [brackets], and text in double quotes"
                }
                _ => "",
            },
        };
        self.error(format!("expected {wanted}, not `{}`{advice}", &found[..found.floor_char_boundary(60)]))
    }
}
