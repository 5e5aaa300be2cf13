//! A recursive-descent parser for Python 3.14. This file holds its entry point and its token cursor.

mod calls;
mod compound;
mod definitions;
mod displays;
mod expressions;
mod hints;
mod input;
mod literals;
mod patterns;
mod statements;
mod targets;

use bumpalo::collections::Vec as List;
use unicode_normalization::UnicodeNormalization;

use crate::ast::{Expr, ExprKind, ExprRef, Module, Span, TypeIgnore};
use crate::token::{Token, TokenKind as T};
use crate::{Arena, ErrorKind, SyntaxError, Warning, source, with_stack};

const MAX_DEPTH: u32 = 6000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Exec,
    Eval,
    Single,
    FuncType,
}

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    pub mode: Mode,
    pub type_comments: bool,
    /// Spells inequality `<>`.
    pub barry_as_bdfl: bool,
    /// In `Single` mode, leaves blocks open at the end of the text.
    pub dont_imply_dedent: bool,
    /// Reports [`ErrorKind::Incomplete`] when more text could mend the error.
    pub allow_incomplete_input: bool,
    /// The most digits in a decimal integer, or zero for no limit.
    pub int_max_str_digits: usize,
    /// The minor version of Python 3 whose grammar applies.
    pub feature_version: i32,
}

impl Default for ParseOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Exec,
            type_comments: false,
            barry_as_bdfl: false,
            dont_imply_dedent: false,
            allow_incomplete_input: false,
            int_max_str_digits: 4300,
            feature_version: 14,
        }
    }
}

/// Parses `source`, adding to `warnings` even when it fails.
pub fn parse<'a>(
    source: &'a str,
    options: &ParseOptions,
    arena: &'a Arena,
    warnings: &mut Vec<Warning>,
) -> Result<Module<'a>, SyntaxError> {
    if source.contains('\0') {
        return Err(SyntaxError::without_position(ErrorKind::Syntax, "source code string cannot contain null bytes"));
    }
    if source.len() >= i32::MAX as usize {
        return Err(SyntaxError::without_position(ErrorKind::Memory, "source code is larger than 2 GiB"));
    }
    let source = source::normalize(source, options.mode == Mode::Exec, arena);
    let mut input = input::Input::read(source, options);
    let mut parser = Parser {
        source,
        arena,
        options: *options,
        tokens: std::mem::take(&mut input.tokens),
        position: 0,
        furthest: 0,
        reached_bad_token: false,
        is_quiet: false,
        depth: 0,
        error: None,
        warnings: Vec::new(),
    };
    let module = parser.module(arena.alloc_slice_copy(&input.type_ignores));
    let first_warning = warnings.len();
    warnings.append(&mut input.warnings);
    warnings.append(&mut parser.warnings);
    warnings[first_warning..].sort_by_key(|warning| warning.lineno);
    module.map_err(|_| input.explain(parser).in_characters(source))
}

/// Why a rule did not produce a node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failure {
    /// The tokens do not fit the rule. Another rule may be tried.
    Mismatch,
    /// A specific error has been recorded.
    Raised,
}

type Parse<T> = Result<T, Failure>;

struct Parser<'a> {
    source: &'a str,
    arena: &'a Arena,
    options: ParseOptions,
    /// Ends with an `EndMarker` or `Error` token, which is never consumed.
    tokens: Vec<Token>,
    position: usize,
    /// The furthest token at which a rule failed, which is where "invalid syntax" points.
    furthest: usize,
    reached_bad_token: bool,
    /// Set while another reading is still possible, so that hints about mistakes are premature.
    is_quiet: bool,
    depth: u32,
    error: Option<SyntaxError>,
    warnings: Vec<Warning>,
}

impl<'a> Parser<'a> {
    fn module(&mut self, type_ignores: &'a [TypeIgnore<'a>]) -> Parse<Module<'a>> {
        let module = match self.options.mode {
            Mode::Exec => Module::Module { body: self.statements(T::EndMarker)?, type_ignores },
            Mode::Single => return Ok(Module::Interactive { body: self.interactive_statement()? }),
            Mode::Eval => Module::Expression { body: self.bare_tuple(Self::expression)? },
            Mode::FuncType => self.function_type()?,
        };
        while self.eat(T::Newline) {}
        if self.at(T::EndMarker) { Ok(module) } else { self.mismatch() }
    }

    #[inline]
    fn token(&self) -> &Token {
        &self.tokens[self.position]
    }

    #[inline]
    fn kind(&self) -> T {
        self.token().kind
    }

    #[inline]
    fn kind_ahead(&self, distance: usize) -> T {
        self.tokens.get(self.position + distance).map_or(T::EndMarker, |token| token.kind)
    }

    #[inline]
    fn span(&self) -> Span {
        self.token().span
    }

    #[inline]
    fn at(&self, kind: T) -> bool {
        self.kind() == kind
    }

    fn at_soft_keyword(&self, word: &str) -> bool {
        self.at(T::Name) && self.text(self.token()) == word
    }

    fn text(&self, token: &Token) -> &'a str {
        &self.source[token.start as usize..token.end as usize]
    }

    /// Consumes a token, which the caller has seen is not the last, and returns its span.
    #[inline]
    fn advance(&mut self) -> Span {
        self.position += 1;
        self.tokens[self.position - 1].span
    }

    #[inline]
    fn eat(&mut self, kind: T) -> bool {
        let found = self.at(kind);
        // Adding `found` as a number is miscompiled by Rust 1.95: see the release profile.
        if found {
            self.position += 1;
        }
        found
    }

    #[inline]
    fn expect(&mut self, kind: T) -> Parse<Span> {
        if self.at(kind) { Ok(self.advance()) } else { self.mismatch() }
    }

    /// Parses `rule` if the token `kind` introduces it.
    fn after<N>(&mut self, kind: T, rule: impl FnOnce(&mut Self) -> Parse<N>) -> Parse<Option<N>> {
        if self.eat(kind) { rule(self).map(Some) } else { Ok(None) }
    }

    /// From `start` to the last token consumed.
    #[inline]
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.position - 1].span)
    }

    #[inline]
    fn node(&self, span: Span, kind: ExprKind<'a>) -> ExprRef<'a> {
        self.arena.alloc(Expr { kind, span })
    }

    #[inline]
    fn finish(&self, start: Span, kind: ExprKind<'a>) -> Parse<ExprRef<'a>> {
        Ok(self.node(self.since(start), kind))
    }

    fn list<N>(&self) -> List<'a, N> {
        List::new_in(self.arena)
    }

    /// One or more items between separators.
    fn separated<N>(&mut self, separator: T, mut item: impl FnMut(&mut Self) -> Parse<N>) -> Parse<&'a [N]> {
        let mut items = self.list();
        loop {
            items.push(item(self)?);
            if !self.eat(separator) {
                return Ok(items.into_bump_slice());
            }
        }
    }

    fn name(&mut self) -> Parse<&'a str> {
        let token = *self.token();
        self.expect(T::Name)?;
        let text = self.text(&token);
        if text.is_ascii() {
            return Ok(text);
        }
        let name: String = text.nfkc().collect();
        if matches!(&*name, "None" | "True" | "False") {
            let message = format!("identifier field can't represent '{name}' constant");
            return self.record(SyntaxError::without_position(ErrorKind::Value, message));
        }
        Ok(self.arena.alloc_str(&name))
    }

    fn type_comment(&mut self) -> Option<&'a str> {
        self.eat(T::TypeComment).then(|| self.text(&self.tokens[self.position - 1]))
    }

    /// Runs a rule that can contain itself.
    fn nested<N>(&mut self, rule: impl FnOnce(&mut Self) -> Parse<N>) -> Parse<N> {
        if self.depth >= MAX_DEPTH {
            let message = "Parser stack overflowed - Python source too complex to parse";
            return self.record(SyntaxError::without_position(ErrorKind::Memory, message));
        }
        self.depth += 1;
        let node = if self.depth.is_multiple_of(4) { with_stack(|| rule(self)) } else { rule(self) };
        self.depth -= 1;
        node
    }

    /// Tries one reading without hints, and rewinds if it does not fit.
    fn attempt<N>(&mut self, rule: impl FnOnce(&mut Self) -> Parse<N>) -> Parse<Option<N>> {
        let (position, warnings) = (self.position, self.warnings.len());
        let was_quiet = std::mem::replace(&mut self.is_quiet, true);
        let node = rule(self);
        self.is_quiet = was_quiet;
        match node {
            Ok(node) => Ok(Some(node)),
            Err(Failure::Raised) => Err(Failure::Raised),
            Err(Failure::Mismatch) => {
                self.position = position;
                self.warnings.truncate(warnings);
                Ok(None)
            }
        }
    }

    /// Looks ahead to choose a hint, leaving no trace.
    fn probe<N>(&mut self, rule: impl FnOnce(&mut Self) -> Parse<N>) -> Parse<Option<N>> {
        if self.is_quiet {
            return Ok(None);
        }
        let (position, furthest, warnings) = (self.position, self.furthest, self.warnings.len());
        let node = self.attempt(rule)?;
        self.reached_bad_token |= self.at(T::Error);
        (self.position, self.furthest) = (position, furthest);
        self.warnings.truncate(warnings);
        Ok(node)
    }

    #[cold]
    fn note_failure(&mut self) {
        self.furthest = self.furthest.max(self.position);
        self.reached_bad_token |= self.at(T::Error);
    }

    fn mismatch<N>(&mut self) -> Parse<N> {
        self.note_failure();
        Err(Failure::Mismatch)
    }

    fn record<N>(&mut self, error: SyntaxError) -> Parse<N> {
        self.note_failure();
        self.error = Some(error);
        Err(Failure::Raised)
    }

    /// Reports an error that no other reading could avoid.
    fn raise<N>(&mut self, span: Span, message: impl Into<String>) -> Parse<N> {
        self.record(SyntaxError::new(span, message))
    }

    /// Refuses syntax that came after the version being parsed. `subject` ends with its verb.
    #[inline]
    fn since_version(&mut self, minor: i32, subject: &str) -> Parse<()> {
        if self.options.feature_version >= minor {
            return Ok(());
        }
        self.raise(self.error_span(self.position), format!("{subject} only supported in Python 3.{minor} and greater"))
    }

    /// Reports a likely mistake, unless another reading is still possible.
    fn hint<N>(&mut self, span: Span, message: impl Into<String>) -> Parse<N> {
        if self.is_quiet { self.mismatch() } else { self.raise(span, message) }
    }

    fn hint_here<N>(&mut self, message: impl Into<String>) -> Parse<N> {
        self.hint(self.error_span(self.position), message)
    }

    /// Reports a likely mistake that runs from `start` up to the current token.
    fn hint_from<N>(&mut self, start: Span, message: impl Into<String>) -> Parse<N> {
        let mut span = start.to(self.span());
        span.end_col_offset -= 1;
        self.hint(span, message)
    }

    /// Where errors at a token point. Tokens without text point just before themselves.
    fn error_span(&self, index: usize) -> Span {
        let token = &self.tokens[index];
        if token.kind != T::Indent && (token.start < token.end || token.kind == T::Error) {
            return token.span;
        }
        let (mut lineno, mut column) = (token.span.end_lineno, token.span.end_col_offset);
        if token.end as usize == self.source.len() && column == 0 {
            lineno -= 1;
            column = self.source.split_inclusive('\n').next_back().map_or(0, str::len) as i32;
        }
        Span { lineno, col_offset: column - 1, end_lineno: lineno, end_col_offset: -2 }
    }
}
