//! Operators, from the loosest binding to the tightest.

use super::{Failure, Parse, Parser};
use crate::ast::{BoolOperator, CompareOperator, ExprContext::*, ExprKind, ExprRef, Operator, Span, UnaryOperator};
use crate::token::TokenKind as T;

pub(super) type Rule<'a> = fn(&mut Parser<'a>) -> Parse<ExprRef<'a>>;

/// The operator and its precedence.
fn binary_operator(kind: T) -> Option<(Operator, u8)> {
    Some(match kind {
        T::Bar => (Operator::BitOr, 0),
        T::Caret => (Operator::BitXor, 1),
        T::Ampersand => (Operator::BitAnd, 2),
        T::LeftShift => (Operator::LShift, 3),
        T::RightShift => (Operator::RShift, 3),
        T::Plus => (Operator::Add, 4),
        T::Minus => (Operator::Sub, 4),
        T::Star => (Operator::Mult, 5),
        T::Slash => (Operator::Div, 5),
        T::DoubleSlash => (Operator::FloorDiv, 5),
        T::Percent => (Operator::Mod, 5),
        T::At => (Operator::MatMult, 5),
        _ => return None,
    })
}

const NOT_AFTER_OPERATOR: &str = "'not' after an operator must be parenthesized";

impl<'a> Parser<'a> {
    #[rustfmt::skip]
    pub(super) fn at_expression(&self) -> bool {
        matches!(
            self.kind(),
            T::Name | T::Number | T::String | T::FStringStart | T::TStringStart | T::LeftParen | T::LeftBracket
                | T::LeftBrace | T::Plus | T::Minus | T::Tilde | T::Not | T::Lambda | T::Await | T::None | T::True
                | T::False | T::Ellipsis
        )
    }

    pub(super) fn at_star_expression(&self) -> bool {
        self.at_expression() || self.at(T::Star)
    }

    /// One item, or a tuple of them without parentheses.
    pub(super) fn bare_tuple(&mut self, item: Rule<'a>) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let first = item(self)?;
        if !self.at(T::Comma) {
            return Ok(first);
        }
        let elts = self.further_items(first, item)?;
        self.finish(start, ExprKind::Tuple { elts, ctx: Load })
    }

    /// The rest of a comma-separated list, which may end in a comma.
    pub(super) fn further_items(&mut self, first: ExprRef<'a>, item: Rule<'a>) -> Parse<&'a [ExprRef<'a>]> {
        let mut items = self.list();
        items.push(first);
        while self.eat(T::Comma) && self.at_star_expression() {
            items.push(item(self)?);
        }
        Ok(items.into_bump_slice())
    }

    pub(super) fn star_expressions(&mut self) -> Parse<ExprRef<'a>> {
        self.bare_tuple(Self::star_expression)
    }

    pub(super) fn yield_or_star_expressions(&mut self) -> Parse<ExprRef<'a>> {
        if self.at(T::Yield) { self.yield_expression() } else { self.star_expressions() }
    }

    pub(super) fn starred(&mut self, operand: Rule<'a>) -> Parse<ExprRef<'a>> {
        let start = self.advance();
        let value = operand(self)?;
        self.finish(start, ExprKind::Starred { value, ctx: Load })
    }

    pub(super) fn star_operand(&mut self, operand: Rule<'a>) -> Parse<ExprRef<'a>> {
        match operand(self) {
            Err(Failure::Mismatch) => self.hint_here("Invalid star expression"),
            operand => operand,
        }
    }

    pub(super) fn star_expression(&mut self) -> Parse<ExprRef<'a>> {
        if self.at(T::Star) { self.starred(Self::bitwise_or) } else { self.expression() }
    }

    pub(super) fn star_named_expression(&mut self) -> Parse<ExprRef<'a>> {
        if self.at(T::Star) { self.starred(Self::bitwise_or) } else { self.named_expression() }
    }

    pub(super) fn yield_expression(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.advance();
        if let Some(value) = self.after(T::From, Self::expression)? {
            return self.finish(start, ExprKind::YieldFrom { value });
        }
        let value = if self.at_star_expression() { Some(self.star_expressions()?) } else { None };
        self.finish(start, ExprKind::Yield { value })
    }

    /// An expression or `name := expression`, where a following `=` is the caller's business.
    pub(super) fn assignment_expression(&mut self) -> Parse<ExprRef<'a>> {
        if !self.at(T::Name) || self.kind_ahead(1) != T::ColonEqual {
            return self.expression();
        }
        let start = self.span();
        let id = self.name()?;
        self.advance();
        let (target, value) = (self.node(start, ExprKind::Name { id, ctx: Store }), self.expression()?);
        self.since_version(8, "Assignment expressions are")?;
        self.finish(start, ExprKind::NamedExpr { target, value })
    }

    pub(super) fn named_expression(&mut self) -> Parse<ExprRef<'a>> {
        let first = self.position;
        let expression = self.assignment_expression()?;
        if matches!(self.kind(), T::Equal | T::ColonEqual) {
            self.hint_misplaced_assignment(first, expression)?;
        }
        Ok(expression)
    }

    pub(super) fn expression(&mut self) -> Parse<ExprRef<'a>> {
        self.nested(Self::conditional)
    }

    fn conditional(&mut self) -> Parse<ExprRef<'a>> {
        if self.at(T::Lambda) {
            return self.lambda();
        }
        let (first, start) = (self.position, self.span());
        let body = self.disjunction()?;
        if !self.eat(T::If) {
            if self.at_expression() {
                self.hint_adjacent_expressions(first, body)?;
            }
            return Ok(body);
        }
        let test = self.disjunction()?;
        if !self.at(T::Else) && !self.at(T::Colon) {
            return self.hint(body.span.to(test.span), "expected 'else' after 'if' expression");
        }
        self.expect(T::Else)?;
        if !self.at_expression() {
            return self.hint_here("expected expression after 'else', but statement is given");
        }
        let orelse = self.expression()?;
        self.finish(start, ExprKind::IfExp { test, body, orelse })
    }

    fn lambda(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.advance();
        let args = self.parameters(T::Colon)?;
        let colon = self.expect(T::Colon)?;
        if matches!(self.kind(), T::FStringMiddle | T::TStringMiddle) {
            let prefix = if self.at(T::FStringMiddle) { 'f' } else { 't' };
            let message = format!("{prefix}-string: lambda expressions are not allowed without parentheses");
            return self.hint(start.to(colon), message);
        }
        let body = self.expression()?;
        self.finish(start, ExprKind::Lambda { args, body })
    }

    pub(super) fn disjunction(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let first = self.conjunction()?;
        if self.at(T::Or) { self.boolean_chain(start, first, BoolOperator::Or) } else { Ok(first) }
    }

    fn conjunction(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let first = self.inversion()?;
        if self.at(T::And) { self.boolean_chain(start, first, BoolOperator::And) } else { Ok(first) }
    }

    fn boolean_chain(&mut self, start: Span, first: ExprRef<'a>, op: BoolOperator) -> Parse<ExprRef<'a>> {
        let (keyword, operand): (T, Rule) = match op {
            BoolOperator::Or => (T::Or, Self::conjunction),
            BoolOperator::And => (T::And, Self::inversion),
        };
        let mut values = self.list();
        values.push(first);
        while self.eat(keyword) {
            values.push(operand(self)?);
        }
        self.finish(start, ExprKind::BoolOp { op, values: values.into_bump_slice() })
    }

    fn inversion(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        if self.eat(T::Not) {
            let operand = self.nested(Self::inversion)?;
            return self.finish(start, ExprKind::UnaryOp { op: UnaryOperator::Not, operand });
        }
        let left = self.bitwise_or()?;
        let Some(mut op) = self.compare_operator()? else { return Ok(left) };
        let (mut ops, mut comparators) = (self.list(), self.list());
        loop {
            ops.push(op);
            comparators.push(self.bitwise_or()?);
            let Some(next) = self.compare_operator()? else { break };
            op = next;
        }
        self.finish(
            start,
            ExprKind::Compare { left, ops: ops.into_bump_slice(), comparators: comparators.into_bump_slice() },
        )
    }

    fn compare_operator(&mut self) -> Parse<Option<CompareOperator>> {
        let (operator, length) = match self.kind() {
            T::EqualEqual => (CompareOperator::Eq, 1),
            T::Less => (CompareOperator::Lt, 1),
            T::LessEqual => (CompareOperator::LtE, 1),
            T::Greater => (CompareOperator::Gt, 1),
            T::GreaterEqual => (CompareOperator::GtE, 1),
            T::In => (CompareOperator::In, 1),
            T::Is if self.kind_ahead(1) == T::Not => (CompareOperator::IsNot, 2),
            T::Is => (CompareOperator::Is, 1),
            T::Not if self.kind_ahead(1) == T::In => (CompareOperator::NotIn, 2),
            T::Not => {
                self.furthest = self.furthest.max(self.position + 1);
                return Ok(None);
            }
            T::NotEqual => match (self.text(self.token()), self.options.barry_as_bdfl) {
                ("<>", false) => return self.hint_here("invalid syntax.  Maybe you meant '!=' instead of '<>'?"),
                ("!=", true) => return self.raise(self.span(), "with Barry as BDFL, use '<>' instead of '!='"),
                _ => (CompareOperator::NotEq, 1),
            },
            _ => return Ok(None),
        };
        self.position += length;
        Ok(Some(operator))
    }

    pub(super) fn bitwise_or(&mut self) -> Parse<ExprRef<'a>> {
        self.binary(0)
    }

    fn binary(&mut self, loosest: u8) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let mut left = self.factor()?;
        while let Some((op, precedence)) = binary_operator(self.kind()).filter(|&(_, level)| level >= loosest) {
            self.advance();
            if precedence >= 4 {
                self.reject_not()?;
            }
            let right = self.binary(precedence + 1)?;
            if op == Operator::MatMult {
                self.since_version(5, "The '@' operator is")?;
            }
            left = self.finish(start, ExprKind::BinOp { left, op, right })?;
        }
        Ok(left)
    }

    fn reject_not(&mut self) -> Parse<()> {
        if self.at(T::Not)
            && let Some(inversion) = self.probe(Self::inversion)?
        {
            return self.hint(inversion.span, NOT_AFTER_OPERATOR);
        }
        Ok(())
    }

    fn factor(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let op = match self.kind() {
            T::Plus => UnaryOperator::UAdd,
            T::Minus => UnaryOperator::USub,
            T::Tilde => UnaryOperator::Invert,
            _ => return self.power(),
        };
        self.advance();
        self.reject_not()?;
        let operand = self.nested(Self::factor)?;
        self.finish(start, ExprKind::UnaryOp { op, operand })
    }

    fn power(&mut self) -> Parse<ExprRef<'a>> {
        let start = self.span();
        let left = match self.after(T::Await, Self::primary)? {
            Some(value) => {
                self.since_version(5, "Await expressions are")?;
                self.finish(start, ExprKind::Await { value })?
            }
            None => self.primary()?,
        };
        if !self.eat(T::DoubleStar) {
            return Ok(left);
        }
        let right = self.nested(Self::factor)?;
        self.finish(start, ExprKind::BinOp { left, op: Operator::Pow, right })
    }
}
