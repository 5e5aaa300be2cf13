//! Blocks and the statements that control flow.

use super::{Failure, Parse, Parser};
use crate::ast::{
    Body, ExceptHandler, ExceptHandlerKind, ExprContext, ExprKind, ExprRef, Span, Stmt, StmtKind, WithItem,
};
use crate::token::TokenKind as T;
use crate::{ErrorKind, SyntaxError};

impl<'a> Parser<'a> {
    /// Parses a compound statement if one starts here.
    pub(super) fn compound_statement(&mut self) -> Parse<Option<Stmt<'a>>> {
        let decorators = self.decorators()?;
        let start = self.span();
        let keyword = if self.at(T::Async) { self.kind_ahead(1) } else { self.kind() };
        let is_async = self.eat(T::Async);
        match keyword {
            T::Def if is_async => self.since_version(5, "Async functions are")?,
            T::For if is_async => self.since_version(5, "Async for loops are")?,
            T::With if is_async => self.since_version(5, "Async with statements are")?,
            _ => {}
        }
        let kind = match keyword {
            T::Def => self.function(decorators, is_async)?,
            T::Class if !is_async => self.class(decorators)?,
            _ if !decorators.is_empty() => return self.mismatch(),
            T::For => self.for_statement(is_async)?,
            T::With => self.with_statement(is_async)?,
            _ if is_async => return self.mismatch(),
            T::If => self.if_statement("'if' statement")?,
            T::While => {
                let (test, body) = self.condition_and_block("'while' statement")?;
                StmtKind::While { test, body, orelse: self.clause(T::Else, "'else' statement")? }
            }
            T::Try => self.try_statement()?,
            T::Name if self.at_soft_keyword("match") => match self.match_statement()? {
                Some(kind) => self.since_version(10, "Pattern matching is").map(|()| kind)?,
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Stmt { kind, span: self.block_span(start) }))
    }

    /// From `start` to the last token consumed that has text.
    pub(super) fn block_span(&self, start: Span) -> Span {
        let mut consumed = self.tokens[..self.position].iter().rev();
        consumed.find(|token| !matches!(token.kind, T::Newline | T::Dedent)).map_or(start, |last| start.to(last.span))
    }

    /// The colon that ends a header.
    pub(super) fn colon(&mut self) -> Parse<()> {
        if self.at(T::Newline) { self.hint_here("expected ':'") } else { self.expect(T::Colon).map(drop) }
    }

    /// A colon where nothing else could come.
    pub(super) fn forced_colon(&mut self) -> Parse<()> {
        if self.eat(T::Colon) { Ok(()) } else { self.raise(self.span(), "expected ':'") }
    }

    pub(super) fn indent(&mut self, owner: &str, header: Span) -> Parse<()> {
        if self.eat(T::Indent) {
            return Ok(());
        }
        let message = format!("expected an indented block after {owner} on line {}", header.lineno);
        self.record(SyntaxError {
            kind: ErrorKind::Indentation,
            ..SyntaxError::new(self.error_span(self.position), message)
        })
    }

    /// What follows a header's colon.
    pub(super) fn block(&mut self, owner: &str, header: Span) -> Parse<Body<'a>> {
        if !self.eat(T::Newline) {
            let mut body = self.list();
            self.simple_statements(&mut body)?;
            return Ok(body.into_bump_slice());
        }
        self.indent(owner, header)?;
        self.indented_statements()
    }

    pub(super) fn indented_statements(&mut self) -> Parse<Body<'a>> {
        if self.at(T::Dedent) {
            return self.mismatch();
        }
        let body = self.nested(|parser| parser.statements(T::Dedent))?;
        self.advance();
        Ok(body)
    }

    /// An optional clause whose header is one keyword.
    fn clause(&mut self, keyword: T, owner: &str) -> Parse<Body<'a>> {
        if !self.at(keyword) {
            return Ok(&[]);
        }
        let header = self.advance();
        self.forced_colon()?;
        let body = self.block(owner, header)?;
        if keyword == T::Else && self.at(T::Elif) {
            return self.hint_here("'elif' block follows an 'else' block");
        }
        Ok(body)
    }

    fn condition_and_block(&mut self, owner: &str) -> Parse<(ExprRef<'a>, Body<'a>)> {
        let header = self.advance();
        let test = self.named_expression()?;
        self.colon()?;
        Ok((test, self.block(owner, header)?))
    }

    fn if_statement(&mut self, owner: &str) -> Parse<StmtKind<'a>> {
        let (test, body) = self.condition_and_block(owner)?;
        if !self.at(T::Elif) {
            return Ok(StmtKind::If { test, body, orelse: self.clause(T::Else, "'else' statement")? });
        }
        let start = self.span();
        let kind = self.nested(|parser| parser.if_statement("'elif' statement"))?;
        Ok(StmtKind::If { test, body, orelse: self.arena.alloc([Stmt { kind, span: self.block_span(start) }]) })
    }

    fn for_statement(&mut self, is_async: bool) -> Parse<StmtKind<'a>> {
        let header = self.advance();
        let target = self.bare_tuple(Self::target_candidate)?;
        let target = self.store_target(target)?;
        self.expect(T::In)?;
        let iter = self.star_expressions()?;
        self.colon()?;
        let type_comment = self.type_comment();
        let body = self.block("'for' statement", header)?;
        let orelse = self.clause(T::Else, "'else' statement")?;
        Ok(match is_async {
            true => StmtKind::AsyncFor { target, iter, body, orelse, type_comment },
            false => StmtKind::For { target, iter, body, orelse, type_comment },
        })
    }

    fn with_statement(&mut self, is_async: bool) -> Parse<StmtKind<'a>> {
        let header = self.advance();
        let items = self.with_items()?;
        let type_comment = self.type_comment();
        let body = self.block("'with' statement", header)?;
        Ok(match is_async {
            true => StmtKind::AsyncWith { items, body, type_comment },
            false => StmtKind::With { items, body, type_comment },
        })
    }

    /// An opening parenthesis may enclose all the items or only begin the first.
    fn with_items(&mut self) -> Parse<&'a [WithItem<'a>]> {
        if self.at(T::LeftParen) {
            let first = self.position;
            for reading in [Self::enclosed_with_items, Self::bare_with_items] {
                if let Some(items) = self.attempt(reading)? {
                    return Ok(items);
                }
            }
            if self.enclosed_with_items().is_err_and(|why| why == Failure::Raised) {
                return Err(Failure::Raised);
            }
            self.position = first;
        }
        self.bare_with_items()
    }

    fn enclosed_with_items(&mut self) -> Parse<&'a [WithItem<'a>]> {
        self.advance();
        let mut items = self.list();
        items.push(self.with_item()?);
        while self.eat(T::Comma) && !self.at(T::RightParen) {
            items.push(self.with_item()?);
        }
        self.expect(T::RightParen)?;
        self.colon().map(|()| items.into_bump_slice())
    }

    fn bare_with_items(&mut self) -> Parse<&'a [WithItem<'a>]> {
        let items = self.separated(T::Comma, Self::with_item)?;
        self.colon().map(|()| items)
    }

    fn with_item(&mut self) -> Parse<WithItem<'a>> {
        let context_expr = self.expression()?;
        let target = self.after(T::As, Self::star_expression)?;
        Ok(WithItem { context_expr, optional_vars: target.map(|target| self.store_target(target)).transpose()? })
    }

    fn try_statement(&mut self) -> Parse<StmtKind<'a>> {
        let body = self.clause(T::Try, "'try' statement")?;
        if !matches!(self.kind(), T::Except | T::Finally) {
            return self.hint_here("expected 'except' or 'finally' block");
        }
        let is_star = self.at(T::Except) && self.kind_ahead(1) == T::Star;
        if is_star {
            self.since_version(11, "Exception groups are")?;
        }
        let mut handlers = self.list();
        while self.at(T::Except) {
            handlers.push(self.handler(is_star)?);
        }
        let handlers = handlers.into_bump_slice();
        let orelse = self.clause(T::Else, "'else' statement")?;
        let finalbody = self.clause(T::Finally, "'finally' statement")?;
        Ok(match is_star {
            true => StmtKind::TryStar { body, handlers, orelse, finalbody },
            false => StmtKind::Try { body, handlers, orelse, finalbody },
        })
    }

    fn handler(&mut self, is_star: bool) -> Parse<ExceptHandler<'a>> {
        let header = self.advance();
        if self.eat(T::Star) != is_star {
            if !is_star && self.at(T::Colon) {
                return self.hint_here("expected one or more exception types");
            }
            return self.hint(self.since(header), "cannot have both 'except' and 'except*' on the same 'try'");
        }
        let keyword = if is_star { "except*" } else { "except" };
        let (mut r#type, mut name) = (None, None);
        if !matches!(self.kind(), T::Colon | T::Newline) {
            let start = self.span();
            let first = self.expression()?;
            if self.at(T::Comma) {
                let elts = self.further_items(first, Self::expression)?;
                r#type = Some(self.finish(start, ExprKind::Tuple { elts, ctx: ExprContext::Load })?);
                if self.after(T::As, Self::name)?.is_some() {
                    return self
                        .hint_from(first.span, "multiple exception types must be parenthesized when using 'as'");
                }
                self.since_version(14, "except expressions without parentheses are")?;
            } else {
                r#type = Some(first);
                name = self.after(T::As, |parser| parser.handler_name(keyword))?;
            }
        } else if is_star {
            return self.hint_here("expected one or more exception types");
        }
        self.colon()?;
        let body = self.block(if is_star { "'except*' statement" } else { "'except' statement" }, header)?;
        Ok(ExceptHandler {
            kind: ExceptHandlerKind::ExceptHandler { r#type, name, body },
            span: self.block_span(header),
        })
    }

    fn handler_name(&mut self, keyword: &str) -> Parse<&'a str> {
        let is_plain = self.at(T::Name) && matches!(self.kind_ahead(1), T::Colon | T::Newline);
        let before_colon = |parser: &mut Self| parser.expression().and_then(|target| parser.colon().map(|()| target));
        if !is_plain && let Some(target) = self.probe(before_colon)? {
            return self.hint(target.span, format!("cannot use {keyword} statement with {}", target.description()));
        }
        self.name()
    }
}
