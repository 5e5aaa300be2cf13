//! Attribute access, subscripts and calls.

use super::hints::MEANT_COMPARISON;
use super::{Parse, Parser};
use crate::ast::{ExprContext::Load, ExprKind, ExprRef, Exprs, Keyword, Span};
use crate::token::TokenKind as T;

impl<'a> Parser<'a> {
    pub(super) fn primary(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let mut value = self.atom()?;
        loop {
            let kind = match self.kind() {
                T::Dot => {
                    self.advance();
                    ExprKind::Attribute { value, attr: self.name()?, ctx: Load }
                }
                T::LeftParen => {
                    let (args, keywords) = self.arguments(true)?;
                    ExprKind::Call { func: value, args, keywords }
                }
                T::LeftBracket => ExprKind::Subscript { value, slice: self.subscript()?, ctx: Load },
                _ => return Ok(value),
            };
            value = self.finish(start, kind)?;
        }
    }

    fn subscript(&mut self) -> Parse<ExprRef<'a>> {
        self.advance();
        let start = self.span();
        let mut slice = self.slice()?;
        if self.at(T::Comma) || slice.is_starred() {
            let mut elts = self.list();
            elts.push(slice);
            while self.eat(T::Comma) && !self.at(T::RightBracket) {
                elts.push(self.slice()?);
            }
            slice = self.finish(start, ExprKind::Tuple { elts: elts.into_bump_slice(), ctx: Load })?;
        }
        self.expect(T::RightBracket)?;
        Ok(slice)
    }

    fn slice(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let lower = match self.kind() {
            T::Star => return self.unpacked_argument(),
            T::Colon => None,
            T::Name if self.kind_ahead(1) == T::ColonEqual => return self.named_expression(),
            _ => Some(self.named_expression()?),
        };
        if let Some(index) = lower.filter(|_| !self.at(T::Colon)) {
            return Ok(index);
        }
        self.advance();
        let bound = |parser: &mut Self| if parser.at_expression() { parser.expression().map(Some) } else { Ok(None) };
        let upper = bound(self)?;
        let step = self.after(T::Colon, bound)?.flatten();
        self.finish(start, ExprKind::Slice { lower, upper, step })
    }

    fn unpacked_argument(&mut self) -> Parse<ExprRef<'a>> {
        let argument = self.starred(|parser| parser.star_operand(Self::expression))?;
        self.reject_assignment(argument.span, "cannot assign to iterable argument unpacking")?;
        Ok(argument)
    }

    fn reject_assignment(&mut self, start: Span, message: &str) -> Parse<()> {
        if self.at(T::Equal)
            && let Some(Some(value)) = self.probe(|parser| parser.after(T::Equal, Self::expression))?
        {
            return self.hint(start.to(value.span), message);
        }
        Ok(())
    }

    /// A parenthesised argument list. A class's bases do not allow a bare generator expression.
    pub(super) fn arguments(&mut self, allows_generator: bool) -> Parse<(Exprs<'a>, &'a [Keyword<'a>])> {
        let open = self.advance();
        let (mut args, mut keywords) = (self.list(), self.list::<Keyword>());
        let mut has_unpacked_keywords = false;
        let mut misplaced = None;
        while !self.at(T::RightParen) {
            let start = self.span();
            match (self.kind(), self.kind_ahead(1)) {
                (T::DoubleStar, _) => {
                    self.advance();
                    let value = self.expression()?;
                    self.reject_assignment(start, "cannot assign to keyword argument unpacking")?;
                    keywords.push(Keyword { arg: None, value, span: self.since(start) });
                    has_unpacked_keywords = true;
                }
                (T::Name, T::Equal) => keywords.push(self.keyword_argument()?),
                (T::True | T::False | T::None, T::Equal) => {
                    let message = format!("cannot assign to {}", self.text(self.token()));
                    return self.hint(start.to(self.tokens[self.position + 1].span), message);
                }
                (T::Star, _) => {
                    let comma = self.tokens[self.position - 1].span;
                    let argument = self.unpacked_argument()?;
                    if has_unpacked_keywords {
                        return self.hint_from(comma, "iterable argument unpacking follows keyword argument unpacking");
                    }
                    if self.at_comprehension() && args.is_empty() {
                        return self.hint(argument.span, "iterable unpacking cannot be used in comprehension");
                    }
                    args.push(argument);
                }
                _ => {
                    let mut argument = self.assignment_expression()?;
                    if self.at(T::Equal) {
                        let message = "expression cannot contain assignment, perhaps you meant \"==\"?";
                        return self.hint(argument.span.to(self.span()), message);
                    }
                    if self.at_comprehension() {
                        let is_first = args.is_empty() && keywords.is_empty();
                        if is_first && !allows_generator {
                            return self.mismatch();
                        }
                        argument = self.generator_argument(open, argument, is_first)?;
                    }
                    if !keywords.is_empty() {
                        misplaced.get_or_insert(if has_unpacked_keywords { " unpacking" } else { "" });
                    }
                    args.push(argument);
                }
            }
            if !self.eat(T::Comma) {
                break;
            }
        }
        if let Some(suffix) = misplaced {
            return self.hint_here(format!("positional argument follows keyword argument{suffix}"));
        }
        self.expect(T::RightParen)?;
        Ok((args.into_bump_slice(), keywords.into_bump_slice()))
    }

    fn keyword_argument(&mut self) -> Parse<Keyword<'a>> {
        let start = self.span();
        let arg = Some(self.name()?);
        let head = start.to(self.advance());
        if matches!(self.kind(), T::Comma | T::RightParen) {
            return self.hint(head, "expected argument value expression");
        }
        let value = self.expression()?;
        if self.at_comprehension() && self.probe(Self::comprehension_clauses)?.is_some() {
            return self.hint(head, MEANT_COMPARISON);
        }
        Ok(Keyword { arg, value, span: self.since(start) })
    }

    /// A generator expression that borrows the call's parentheses.
    fn generator_argument(&mut self, open: Span, elt: ExprRef<'a>, is_first: bool) -> Parse<ExprRef<'a>> {
        let generators = self.comprehension_clauses()?;
        if !is_first || self.at(T::Comma) {
            let last = generators.last().map_or(elt, |clause| clause.ifs.last().unwrap_or(&clause.iter));
            return self.hint(elt.span.to(last.span), "Generator expression must be parenthesized");
        }
        Ok(self.node(open.to(self.span()), ExprKind::GeneratorExp { elt, generators }))
    }
}
