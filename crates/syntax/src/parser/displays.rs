//! Atoms: names, and everything written in brackets.

use super::{Parse, Parser};
use crate::ast::{Comprehension, ExprContext::Load, ExprKind, ExprRef, Exprs, Literal, Span};
use crate::token::TokenKind as T;

impl<'a> Parser<'a> {
    pub(super) fn atom(&mut self) -> Parse<ExprRef<'a>> {
        let span = self.span();
        let value = match self.kind() {
            T::Name => {
                let id = self.name()?;
                return Ok(self.node(span, ExprKind::Name { id, ctx: Load }));
            }
            T::String | T::FStringStart | T::TStringStart => return self.strings(),
            T::LeftParen => return self.parenthesized(),
            T::LeftBracket => return self.bracketed(),
            T::LeftBrace => return self.braced(),
            T::Number => self.number_value()?,
            T::None => Literal::None,
            T::True => Literal::Bool(true),
            T::False => Literal::Bool(false),
            T::Ellipsis => Literal::Ellipsis,
            T::Pass | T::Break | T::Continue => return self.hint_statement_before_if().and_then(|()| self.mismatch()),
            _ => return self.mismatch(),
        };
        self.advance();
        Ok(self.node(span, ExprKind::Constant { value, kind: None }))
    }

    fn close(&mut self, start: Span, bracket: T, kind: ExprKind<'a>) -> Parse<ExprRef<'a>> {
        self.expect(bracket)?;
        self.finish(start, kind)
    }

    fn parenthesized(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.advance();
        let first = match self.kind() {
            T::RightParen => return self.close(start, T::RightParen, ExprKind::Tuple { elts: &[], ctx: Load }),
            T::Yield => {
                let value = self.yield_expression()?;
                return self.expect(T::RightParen).map(|_| value);
            }
            T::DoubleStar => {
                let is_alone = self.probe(|parser| {
                    parser.after(T::DoubleStar, Self::expression)?;
                    parser.expect(T::RightParen)
                })?;
                return match is_alone {
                    Some(_) => self.hint_here("cannot use double starred expression here"),
                    None => self.mismatch(),
                };
            }
            _ => self.first_item()?,
        };
        let kind = if self.at_comprehension() {
            ExprKind::GeneratorExp { elt: first, generators: self.comprehension_of(first)? }
        } else if self.at(T::Comma) {
            ExprKind::Tuple { elts: self.further_items(first, Self::star_named_expression)?, ctx: Load }
        } else {
            self.expect(T::RightParen)?;
            return if first.is_starred() {
                self.hint(first.span, "cannot use starred expression here")
            } else {
                Ok(first)
            };
        };
        self.close(start, T::RightParen, kind)
    }

    fn first_item(&mut self) -> Parse<ExprRef<'a>> {
        if !self.at(T::Star) {
            return self.named_expression();
        }
        self.starred(|parser| parser.star_operand(Self::bitwise_or))
    }

    fn bracketed(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.advance();
        if self.at(T::RightBracket) {
            return self.close(start, T::RightBracket, ExprKind::List { elts: &[], ctx: Load });
        }
        let first = self.first_item()?;
        let kind = match self.at_comprehension() {
            true => ExprKind::ListComp { elt: first, generators: self.comprehension_of(first)? },
            false => ExprKind::List { elts: self.display_items(first)?, ctx: Load },
        };
        self.close(start, T::RightBracket, kind)
    }

    fn display_items(&mut self, first: ExprRef<'a>) -> Parse<Exprs<'a>> {
        let items = self.further_items(first, Self::star_named_expression)?;
        if self.at_comprehension() && self.probe(Self::comprehension_clauses)?.is_some() {
            let span = if let [_, .., last] = items { first.span.to(last.span) } else { self.since(first.span) };
            return self.hint(span, "did you forget parentheses around the comprehension target?");
        }
        Ok(items)
    }

    fn braced(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.advance();
        let kind = if matches!(self.kind(), T::RightBrace | T::DoubleStar) {
            self.dictionary(None)?
        } else {
            let could_be_key = !self.at(T::Star) && self.kind_ahead(1) != T::ColonEqual;
            let first = self.first_item()?;
            if could_be_key && self.at(T::Colon) {
                self.dictionary(Some(first))?
            } else if self.at_comprehension() {
                ExprKind::SetComp { elt: first, generators: self.comprehension_of(first)? }
            } else {
                ExprKind::Set { elts: self.display_items(first)? }
            }
        };
        self.close(start, T::RightBrace, kind)
    }

    fn dictionary(&mut self, mut first_key: Option<ExprRef<'a>>) -> Parse<ExprKind<'a>> {
        let (mut keys, mut values) = (self.list(), self.list());
        while !self.at(T::RightBrace) {
            let start = self.span();
            let key = match first_key.take() {
                None if self.eat(T::DoubleStar) => None,
                None => Some(self.expression()?),
                key => key,
            };
            let value = match key {
                Some(key) => self.dictionary_value(key)?,
                None => self.bitwise_or()?,
            };
            if keys.is_empty() && self.at_comprehension() {
                let Some(key) = key else {
                    return self.hint(start, "dict unpacking cannot be used in dict comprehension");
                };
                return Ok(ExprKind::DictComp { key, value, generators: self.comprehension_clauses()? });
            }
            keys.push(key);
            values.push(value);
            if !self.eat(T::Comma) {
                break;
            }
        }
        Ok(ExprKind::Dict { keys: keys.into_bump_slice(), values: values.into_bump_slice() })
    }

    fn dictionary_value(&mut self, key: ExprRef<'a>) -> Parse<ExprRef<'a>> {
        if !self.at(T::Colon) {
            let span = Span { col_offset: key.span.end_col_offset - 1, end_col_offset: -1, ..key.span };
            return self.hint(span, "':' expected after dictionary key");
        }
        let colon = self.advance();
        match self.kind() {
            T::RightBrace | T::Comma => self.hint(colon, "expression expected after dictionary key and ':'"),
            T::Star => {
                let value = self.starred(Self::bitwise_or)?;
                self.hint_from(value.span, "cannot use a starred expression in a dictionary value")
            }
            _ => self.expression(),
        }
    }

    pub(super) fn at_comprehension(&self) -> bool {
        self.at(T::For) || self.at(T::Async)
    }

    fn comprehension_of(&mut self, element: ExprRef<'a>) -> Parse<&'a [Comprehension<'a>]> {
        let clauses = self.comprehension_clauses()?;
        match element.is_starred() {
            true => self.hint(element.span, "iterable unpacking cannot be used in comprehension"),
            false => Ok(clauses),
        }
    }

    pub(super) fn comprehension_clauses(&mut self) -> Parse<&'a [Comprehension<'a>]> {
        let mut clauses = self.list();
        while self.at_comprehension() {
            if self.at(T::Async) {
                self.since_version(6, "Async comprehensions are")?;
            }
            let is_async = self.eat(T::Async).into();
            self.expect(T::For)?;
            let target = self.bare_tuple(Self::target_candidate)?;
            if !self.at(T::In) {
                return self.hint_here("'in' expected after for-loop variables");
            }
            let target = self.store_target(target)?;
            self.advance();
            let iter = self.disjunction()?;
            let mut ifs = self.list();
            while self.eat(T::If) {
                ifs.push(self.disjunction()?);
            }
            clauses.push(Comprehension { target, iter, ifs: ifs.into_bump_slice(), is_async });
        }
        Ok(clauses.into_bump_slice())
    }
}
