//! Recognises common mistakes in expressions, to say more than "invalid syntax".

use super::{Failure, Parse, Parser};
use crate::ast::{ExprKind, ExprRef};
use crate::token::TokenKind as T;

pub(super) const MEANT_COMPARISON: &str = "invalid syntax. Maybe you meant '==' or ':=' instead of '='?";

impl<'a> Parser<'a> {
    /// Another expression follows `left`, which began at the token `first`.
    #[cold]
    pub(super) fn hint_adjacent_expressions(&mut self, first: usize, left: ExprRef<'a>) -> Parse<()> {
        let opening = self.tokens[first];
        if opening.kind == T::String && self.position == first + 1 {
            let between = self.probe(|parser| {
                let start = parser.expression()?.span;
                let mut span = start;
                while !parser.at(T::String) {
                    span = start.to(parser.expression()?.span);
                }
                Ok(span)
            })?;
            if let Some(span) = between {
                return self.hint(span, "invalid syntax. Is this intended to be part of the string?");
            }
        }
        if let ExprKind::Name { id: id @ ("print" | "exec"), .. } = left.kind {
            if let Some(right) = self.probe(Self::star_expressions)? {
                let message = format!("Missing parentheses in call to '{id}'. Did you mean {id}(...)?");
                return self.hint(left.span.to(right.span), message);
            }
            return Ok(());
        }
        let is_excused = opening.kind == T::Name
            && (self.tokens[first + 1].kind == T::String
                || matches!(self.text(&opening), "_" | "case" | "match" | "type"));
        if !is_excused
            && let Some(right) = self.probe(Self::longest_expression)?
            && self.tokens[self.position - 1].level > 0
        {
            return self.hint(left.span.to(right.span), "invalid syntax. Perhaps you forgot a comma?");
        }
        Ok(())
    }

    /// An expression, or failing that its first atom.
    fn longest_expression(&mut self) -> Parse<ExprRef<'a>> {
        match self.attempt(Self::expression)? {
            Some(expression) => Ok(expression),
            None => self.atom(),
        }
    }

    /// `=` or `:=` follows `left`, which began at the token `first`, where a condition or an item was expected.
    #[cold]
    pub(super) fn hint_misplaced_assignment(&mut self, first: usize, left: ExprRef<'a>) -> Parse<()> {
        let description = left.description();
        if self.at(T::ColonEqual) {
            if self.tokens[first + 1].kind == T::ColonEqual && self.position > first + 1 {
                return Ok(());
            }
            return match self.probe(|parser| parser.after(T::ColonEqual, Self::expression))? {
                Some(_) => self.hint(left.span, format!("cannot use assignment expressions with {description}")),
                None => Ok(()),
            };
        }
        let equal = self.position;
        let comparison = self.probe(|parser| {
            parser.position = first;
            let opening = parser.kind();
            let atom = parser.atom().map(|atom| atom.kind);
            let is_excused = matches!(opening, T::True | T::False | T::None)
                || matches!(atom, Ok(ExprKind::List { .. } | ExprKind::Tuple { .. } | ExprKind::GeneratorExp { .. }));
            parser.position = first;
            parser.bitwise_or()?;
            parser.expect(T::Equal)?;
            let right = parser.bitwise_or()?;
            if is_excused || matches!(parser.kind(), T::Equal | T::ColonEqual) {
                Err(Failure::Mismatch)
            } else {
                Ok(right)
            }
        })?;
        match comparison {
            None => Ok(()),
            Some(right) if equal == first + 1 && self.tokens[first].kind == T::Name => {
                self.hint(left.span.to(right.span), MEANT_COMPARISON)
            }
            Some(_) => self
                .hint(left.span, format!("cannot assign to {description} here. Maybe you meant '==' instead of '='?")),
        }
    }

    /// Reads a faulty statement again from the token `first` as a list of items, for the hints that this gives.
    #[cold]
    pub(super) fn hint_as_items(&mut self, first: usize) -> Parse<()> {
        let (position, furthest) = (self.position, self.furthest);
        self.position = first;
        if !self.is_quiet && self.bare_tuple(Self::star_named_expression).is_err_and(|why| why == Failure::Raised) {
            return Err(Failure::Raised);
        }
        (self.position, self.furthest) = (position, furthest);
        Ok(())
    }
}
