//! The `match` statement and its patterns.

use super::{Failure, List, Parse, Parser};
use crate::ast::{
    ExprContext::Load, ExprKind, ExprRef, Literal, MatchCase, Operator, Pattern, PatternKind, StmtKind, UnaryOperator,
};
use crate::token::TokenKind as T;

impl<'a> Parser<'a> {
    /// Parses a `match` statement, unless `match` is only a name here.
    pub(super) fn match_statement(&mut self) -> Parse<Option<StmtKind<'a>>> {
        let (first, header) = (self.position, self.span());
        let Some(subject) = self.attempt(Self::match_header)? else {
            let warnings = self.warnings.len();
            let is_simple = self.attempt(|parser| parser.simple_statements(&mut parser.list()))?.is_some();
            self.position = first;
            if !is_simple && self.match_header().is_err_and(|why| why == Failure::Raised) {
                return Err(Failure::Raised);
            }
            self.position = first;
            self.warnings.truncate(warnings);
            return Ok(None);
        };
        self.indent("'match' statement", header)?;
        let mut cases = self.list();
        while cases.is_empty() || !self.eat(T::Dedent) {
            cases.push(self.case()?);
        }
        Ok(Some(StmtKind::Match { subject, cases: cases.into_bump_slice() }))
    }

    fn match_header(&mut self) -> Parse<ExprRef<'a>> {
        self.advance();
        let subject = self.bare_tuple(Self::star_named_expression)?;
        if subject.is_starred() {
            return self.mismatch();
        }
        self.colon()?;
        self.expect(T::Newline).map(|_| subject)
    }

    fn case(&mut self) -> Parse<MatchCase<'a>> {
        if !self.at_soft_keyword("case") {
            return self.mismatch();
        }
        let (header, start) = (self.advance(), self.span());
        let mut pattern = self.star_pattern()?;
        if self.at(T::Comma) {
            let kind = self.sequence_pattern(pattern, &[T::Colon, T::If, T::Newline])?;
            pattern = Pattern { kind, span: self.since(start) };
        } else if matches!(pattern.kind, PatternKind::MatchStar { .. }) {
            return self.mismatch();
        }
        let guard = self.after(T::If, Self::named_expression)?;
        self.colon()?;
        Ok(MatchCase { pattern, guard, body: self.block("'case' statement", header)? })
    }

    fn sequence_pattern(&mut self, first: Pattern<'a>, ends: &[T]) -> Parse<PatternKind<'a>> {
        let mut patterns = self.list();
        patterns.push(first);
        while self.eat(T::Comma) && !ends.contains(&self.kind()) {
            patterns.push(self.star_pattern()?);
        }
        Ok(PatternKind::MatchSequence { patterns: patterns.into_bump_slice() })
    }

    /// A name to bind, or `None` for the wildcard.
    fn capture(&mut self) -> Parse<Option<&'a str>> {
        let is_wildcard = self.at_soft_keyword("_");
        Ok(Some(self.name()?).filter(|_| !is_wildcard))
    }

    fn star_pattern(&mut self) -> Parse<Pattern<'a>> {
        let start = self.span();
        match self.after(T::Star, Self::capture)? {
            Some(name) => Ok(Pattern { kind: PatternKind::MatchStar { name }, span: self.since(start) }),
            None => self.pattern(),
        }
    }

    fn pattern(&mut self) -> Parse<Pattern<'a>> {
        let start = self.span();
        let pattern = match self.separated(T::Bar, |parser| parser.nested(Self::closed_pattern))? {
            [pattern] => *pattern,
            patterns => Pattern { kind: PatternKind::MatchOr { patterns }, span: self.since(start) },
        };
        if !self.eat(T::As) {
            return Ok(pattern);
        }
        if self.at_soft_keyword("_") {
            return self.hint_here("cannot use '_' as a target");
        }
        if (!self.at(T::Name) || matches!(self.kind_ahead(1), T::Dot | T::LeftParen))
            && let Some(target) = self.probe(Self::expression)?
        {
            return self.hint(target.span, format!("cannot use {} as pattern target", target.description()));
        }
        let kind = PatternKind::MatchAs { pattern: Some(self.arena.alloc(pattern)), name: Some(self.name()?) };
        Ok(Pattern { kind, span: self.since(start) })
    }

    fn closed_pattern(&mut self) -> Parse<Pattern<'a>> {
        let start = self.span();
        let kind = match self.kind() {
            T::Name if self.at_soft_keyword("_") || !matches!(self.kind_ahead(1), T::Dot | T::LeftParen) => {
                PatternKind::MatchAs { pattern: None, name: self.capture()? }
            }
            T::Name => {
                let value = self.dotted_value()?;
                if self.eat(T::LeftParen) { self.class_pattern(value)? } else { PatternKind::MatchValue { value } }
            }
            open @ (T::LeftParen | T::LeftBracket) => {
                let close = if open == T::LeftParen { T::RightParen } else { T::RightBracket };
                self.advance();
                let mut kind = PatternKind::MatchSequence { patterns: &[] };
                if !self.at(close) {
                    let first = self.star_pattern()?;
                    if self.at(T::RightParen) {
                        if matches!(first.kind, PatternKind::MatchStar { .. }) {
                            return self.mismatch();
                        }
                        return self.expect(close).map(|_| first);
                    }
                    kind = self.sequence_pattern(first, &[close])?;
                }
                self.expect(close)?;
                kind
            }
            T::LeftBrace => self.mapping_pattern()?,
            _ => {
                let value = self.literal_value()?;
                match value.kind {
                    ExprKind::Constant { value: value @ (Literal::None | Literal::Bool(_)), .. } => {
                        PatternKind::MatchSingleton { value }
                    }
                    _ => PatternKind::MatchValue { value },
                }
            }
        };
        Ok(Pattern { kind, span: self.since(start) })
    }

    fn dotted_value(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let mut value = self.atom()?;
        while let Some(attr) = self.after(T::Dot, Self::name)? {
            value = self.finish(start, ExprKind::Attribute { value, attr, ctx: Load })?;
        }
        Ok(value)
    }

    fn literal_value(&mut self) -> Parse<ExprRef<'a>> {
        if matches!(self.kind(), T::None | T::True | T::False | T::String | T::FStringStart | T::TStringStart) {
            return self.atom();
        }
        let is_imaginary =
            |number: ExprRef| matches!(number.kind, ExprKind::Constant { value: Literal::Complex(..), .. });
        let number = |parser: &mut Self| if parser.at(T::Number) { parser.atom() } else { parser.mismatch() };
        let start = self.span();
        let is_negative = self.eat(T::Minus);
        let operand = number(self)?;
        let left = if is_negative {
            self.finish(start, ExprKind::UnaryOp { op: UnaryOperator::USub, operand })?
        } else {
            operand
        };
        let op = match self.kind() {
            T::Plus => Operator::Add,
            T::Minus => Operator::Sub,
            _ => return Ok(left),
        };
        if is_imaginary(operand) {
            return self.raise(operand.span, "real number required in complex literal");
        }
        self.advance();
        let right = number(self)?;
        if !is_imaginary(right) {
            return self.raise(right.span, "imaginary number required in complex literal");
        }
        self.finish(start, ExprKind::BinOp { left, op, right })
    }

    fn mapping_pattern(&mut self) -> Parse<PatternKind<'a>> {
        self.advance();
        let (mut keys, mut patterns, mut rest) = (self.list(), self.list(), None);
        while !self.at(T::RightBrace) && rest.is_none() {
            if self.eat(T::DoubleStar) {
                if self.at_soft_keyword("_") {
                    return self.mismatch();
                }
                rest = Some(self.name()?);
            } else {
                let key = if self.at(T::Name) { self.dotted_value()? } else { self.literal_value()? };
                if matches!(key.kind, ExprKind::Name { .. }) {
                    return self.mismatch();
                }
                keys.push(key);
                self.expect(T::Colon)?;
                patterns.push(self.pattern()?);
            }
            if !self.eat(T::Comma) {
                break;
            }
        }
        self.expect(T::RightBrace)?;
        Ok(PatternKind::MatchMapping { keys: keys.into_bump_slice(), patterns: patterns.into_bump_slice(), rest })
    }

    fn class_pattern(&mut self, cls: ExprRef<'a>) -> Parse<PatternKind<'a>> {
        let (mut patterns, mut kwd_attrs, mut kwd_patterns) = (self.list(), self.list(), self.list());
        let mut misplaced: List<Pattern> = self.list();
        while !self.at(T::RightParen) {
            if self.kind_ahead(1) != T::Equal {
                if kwd_attrs.is_empty() { &mut patterns } else { &mut misplaced }.push(self.pattern()?);
            } else if misplaced.is_empty() {
                kwd_attrs.push(self.name()?);
                self.advance();
                kwd_patterns.push(self.pattern()?);
            } else {
                break;
            }
            if !self.eat(T::Comma) {
                break;
            }
        }
        if let (Some(first), Some(last)) = (misplaced.first(), misplaced.last()) {
            return self.hint(first.span.to(last.span), "positional patterns follow keyword patterns");
        }
        self.expect(T::RightParen)?;
        let (kwd_attrs, kwd_patterns) = (kwd_attrs.into_bump_slice(), kwd_patterns.into_bump_slice());
        Ok(PatternKind::MatchClass { cls, patterns: patterns.into_bump_slice(), kwd_attrs, kwd_patterns })
    }
}
