//! The `match` statement.
//!
//! A pattern consumes the subject on top of the stack. Captured values stay on the stack until the whole pattern
//! has matched, so a failure jumps into a ladder of `POP_TOP`s at the rung for the number of values to drop.

use foldhash::HashSet;
use imugi_bytecode::Opcode::{self, *};
use imugi_bytecode::operand::binary;
use imugi_syntax::ast::{CompareOperator, ExprKind, ExprRef, Exprs, Literal, MatchCase, Pattern, PatternKind, Span};

use super::{Generator, Label};
use crate::constants::Value;
use crate::instruction::{AS_NEXT, NOWHERE, Op};
use crate::unparse::repr;
use crate::{Outcome, error, evaluate};

#[derive(Default)]
struct Attempt<'a> {
    /// The names of the captured values, from the top of the stack down.
    captures: Vec<&'a str>,
    /// How many working values lie above the captured ones, not counting the subject.
    working: usize,
    rungs: Vec<Label>,
    may_be_irrefutable: bool,
}

fn is_wildcard(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::MatchAs { name: None, .. } | PatternKind::MatchStar { name: None })
}

/// The same for values that compare equal.
fn canonical(value: Value) -> Value {
    match value {
        Value::Bool(truth) => Value::Int(truth.into()),
        Value::Float(bits) if f64::from_bits(bits) as i64 as f64 == f64::from_bits(bits) => {
            Value::Int(f64::from_bits(bits) as i64)
        }
        Value::Complex(real, imaginary) if f64::from_bits(imaginary) == 0.0 => canonical(Value::Float(real)),
        Value::Complex(real, imaginary) if f64::from_bits(real) == 0.0 => Value::Complex(0, imaginary),
        _ => value,
    }
}

fn describe_key(value: Value) -> String {
    repr(match value {
        Value::Bool(truth) => Literal::Bool(truth),
        Value::Int(number) => Literal::Int(number),
        Value::BigInt(bytes) => Literal::BigInt(bytes),
        Value::Float(bits) => Literal::Float(f64::from_bits(bits)),
        Value::Complex(real, imaginary) => Literal::Complex(f64::from_bits(real), f64::from_bits(imaginary)),
        Value::Str(text) => Literal::Str(text),
        Value::Bytes(bytes) => Literal::Bytes(bytes),
        Value::None => Literal::None,
        _ => Literal::Ellipsis,
    })
}

impl<'a> Generator<'a, '_> {
    pub(super) fn match_statement(&mut self, subject: ExprRef<'a>, cases: &'a [MatchCase<'a>]) -> Outcome {
        let (tested, default) = match cases {
            [tested @ .., last] if !tested.is_empty() && is_wildcard(&last.pattern) => (tested, Some(last)),
            _ => (cases, None),
        };
        let [end] = self.labels();
        self.expression(subject)?;
        for (index, case) in tested.iter().enumerate() {
            let (span, keeps_subject) = (case.pattern.span, index + 1 < tested.len());
            if keeps_subject {
                self.emit_with(span, Copy, 1);
            }
            let mut attempt =
                Attempt { may_be_irrefutable: case.guard.is_some() || index + 1 == cases.len(), ..Attempt::default() };
            self.pattern(&case.pattern, &mut attempt)?;
            attempt.captures.iter().for_each(|name| self.store_variable(span, name));
            if let Some(guard) = case.guard {
                let failed = self.rung(&mut attempt, 0);
                self.jump_if(guard, false, failed)?;
            }
            if keeps_subject {
                self.emit(AS_NEXT, PopTop);
            }
            self.statements(case.body)?;
            self.jump(NOWHERE, Op::Jump, end);
            self.place_ladder(span, &attempt);
        }
        if let Some(case) = default {
            self.emit(case.pattern.span, Nop);
            case.guard.iter().try_for_each(|guard| self.jump_if(guard, false, end))?;
            self.statements(case.body)?;
        }
        self.place(end);
        Ok(())
    }

    fn rung(&mut self, attempt: &mut Attempt, pops: usize) -> Label {
        while attempt.rungs.len() <= pops {
            attempt.rungs.extend(self.labels::<1>());
        }
        attempt.rungs[pops]
    }

    fn fail(&mut self, span: Span, op: impl Into<Op>, attempt: &mut Attempt) {
        let target = self.rung(attempt, attempt.working + attempt.captures.len());
        self.jump(span, op, target);
    }

    fn place_ladder(&mut self, span: Span, attempt: &Attempt) {
        for (pops, &rung) in attempt.rungs.iter().enumerate().rev() {
            self.place(rung);
            if pops > 0 {
                self.emit(span, PopTop);
            }
        }
    }

    /// Moves the top of the stack down to be the `depth`th value.
    fn sink(&mut self, span: Span, depth: usize) {
        (2..=depth).rev().for_each(|depth| self.emit_counted(span, Swap, depth));
    }

    fn add_capture(span: Span, name: &'a str, attempt: &mut Attempt<'a>) -> Outcome {
        if attempt.captures.contains(&name) {
            return error(span, format!("multiple assignments to name '{name}' in pattern"));
        }
        attempt.captures.push(name);
        Ok(())
    }

    fn capture(&mut self, span: Span, name: Option<&'a str>, attempt: &mut Attempt<'a>) -> Outcome {
        match name {
            Some(name) => Self::add_capture(span, name, attempt)
                .map(|()| self.sink(span, attempt.working + attempt.captures.len()))?,
            None => self.emit(span, PopTop),
        }
        Ok(())
    }

    fn subpattern(&mut self, pattern: &'a Pattern<'a>, attempt: &mut Attempt<'a>) -> Outcome {
        let outer = std::mem::replace(&mut attempt.may_be_irrefutable, true);
        self.pattern(pattern, attempt).map(|()| attempt.may_be_irrefutable = outer)
    }

    /// Matches values that have been unpacked onto the stack.
    fn subpatterns(&mut self, patterns: &'a [Pattern<'a>], attempt: &mut Attempt<'a>) -> Outcome {
        attempt.working += patterns.len();
        patterns.iter().try_for_each(|pattern| {
            attempt.working -= 1;
            self.subpattern(pattern, attempt)
        })
    }

    fn pattern(&mut self, pattern: &'a Pattern<'a>, attempt: &mut Attempt<'a>) -> Outcome {
        let span = pattern.span;
        self.nested(|this| match pattern.kind {
            PatternKind::MatchValue { value } => {
                this.pattern_value(value, span, "patterns may only match literals and attribute lookups")?;
                this.compare(span, CompareOperator::Eq);
                this.emit(span, ToBool);
                this.fail(span, PopJumpIfFalse, attempt);
                Ok(())
            }
            PatternKind::MatchSingleton { value } => {
                this.load_literal(span, value);
                this.compare(span, CompareOperator::Is);
                this.fail(span, PopJumpIfFalse, attempt);
                Ok(())
            }
            PatternKind::MatchAs { pattern: None, name } if !attempt.may_be_irrefutable => {
                let culprit = name.map_or("wildcard".into(), |name| format!("name capture '{name}'"));
                error(span, format!("{culprit} makes remaining patterns unreachable"))
            }
            PatternKind::MatchAs { pattern: None, name } | PatternKind::MatchStar { name } => {
                this.capture(span, name, attempt)
            }
            PatternKind::MatchAs { pattern: Some(inner), name } => {
                this.emit_with(span, Copy, 1);
                attempt.working += 1;
                this.pattern(inner, attempt)?;
                attempt.working -= 1;
                this.capture(span, name, attempt)
            }
            PatternKind::MatchSequence { patterns } => this.sequence_pattern(span, patterns, attempt),
            PatternKind::MatchMapping { keys, patterns, rest } => {
                this.mapping_pattern(span, keys, patterns, rest, attempt)
            }
            PatternKind::MatchClass { cls, patterns, kwd_attrs, kwd_patterns } => {
                this.class_pattern(span, cls, patterns, kwd_attrs, kwd_patterns, attempt)
            }
            PatternKind::MatchOr { patterns } => this.alternatives(span, patterns, attempt),
        })
    }

    /// Pushes a literal or an attribute, and returns the value of a literal.
    fn pattern_value(&mut self, expression: ExprRef<'a>, span: Span, complaint: &str) -> Outcome<Option<Value<'a>>> {
        let constant = evaluate::pattern_constant(&mut self.pool, expression);
        match constant {
            Some(value) => self.load(expression.span, value),
            None if matches!(expression.kind, ExprKind::Attribute { .. }) => self.expression(expression)?,
            None => return error(span, complaint),
        }
        Ok(constant)
    }

    /// Checks the subject's kind with `test`, and perhaps its length, and leaves it as a working value.
    fn check_shape(
        &mut self,
        span: Span,
        test: Opcode,
        length: Option<(CompareOperator, usize)>,
        attempt: &mut Attempt,
    ) {
        attempt.working += 1;
        self.emit(span, test);
        self.fail(span, PopJumpIfFalse, attempt);
        if let Some((operator, length)) = length {
            self.emit(span, GetLen);
            self.load(span, Value::Int(length as i64));
            self.compare(span, operator);
            self.fail(span, PopJumpIfFalse, attempt);
        }
    }

    fn fail_if_none(&mut self, span: Span, attempt: &mut Attempt) {
        self.emit_with(span, Copy, 1);
        self.load(span, Value::None);
        self.compare(span, CompareOperator::IsNot);
        attempt.working += 1;
        self.fail(span, PopJumpIfFalse, attempt);
        attempt.working -= 1;
    }

    fn sequence_pattern(&mut self, span: Span, patterns: &'a [Pattern<'a>], attempt: &mut Attempt<'a>) -> Outcome {
        let count = patterns.len();
        let mut stars = (0..count).filter(|&index| matches!(patterns[index].kind, PatternKind::MatchStar { .. }));
        let star = stars.next();
        if stars.next().is_some() {
            return error(span, "multiple starred names in sequence pattern");
        }
        let length = if star.is_none() {
            Some((CompareOperator::Eq, count))
        } else {
            (count > 1).then(|| (CompareOperator::GtE, count - 1))
        };
        self.check_shape(span, MatchSequence, length, attempt);
        if !patterns.iter().all(is_wildcard) && !star.is_some_and(|star| is_wildcard(&patterns[star])) {
            attempt.working -= 1;
            self.unpack(span, count, star, "sequence pattern")?;
            return self.subpatterns(patterns, attempt);
        }
        // Nothing needs the starred items, so the others are fetched by index.
        for (index, pattern) in patterns.iter().enumerate().filter(|(_, pattern)| !is_wildcard(pattern)) {
            self.emit_with(span, Copy, 1);
            if star.is_some_and(|star| index > star) {
                self.emit(span, GetLen);
                self.load(span, Value::Int((count - index) as i64));
                self.emit_with(span, BinaryOp, binary::SUBTRACT);
            } else {
                self.load(span, Value::Int(index as i64));
            }
            self.emit_with(span, BinaryOp, binary::SUBSCRIPT);
            self.subpattern(pattern, attempt)?;
        }
        attempt.working -= 1;
        self.emit(span, PopTop);
        Ok(())
    }

    fn mapping_pattern(
        &mut self,
        span: Span,
        keys: Exprs<'a>,
        patterns: &'a [Pattern<'a>],
        rest: Option<&'a str>,
        attempt: &mut Attempt<'a>,
    ) -> Outcome {
        let count = keys.len();
        self.check_shape(span, MatchMapping, (count > 0).then_some((CompareOperator::GtE, count)), attempt);
        if count == 0 && rest.is_none() {
            attempt.working -= 1;
            return self.capture(span, None, attempt);
        }
        let mut seen = HashSet::default();
        for key in keys {
            let constant =
                self.pattern_value(key, span, "mapping pattern keys may only match literals and attribute lookups")?;
            if let Some(duplicate) = constant.filter(|&value| !seen.insert(canonical(value))) {
                return error(span, format!("mapping pattern checks duplicate key ({})", describe_key(duplicate)));
            }
        }
        self.emit_all(span, &[(BuildTuple, count as u32), (MatchKeys, 0)]);
        attempt.working += 1;
        self.fail_if_none(span, attempt);
        self.emit_counted(span, UnpackSequence, count);
        self.subpatterns(patterns, attempt)?;
        attempt.working -= 2;
        if rest.is_some() {
            // Copies the subject, and deletes the matched keys from the copy.
            self.emit_all(span, &[(BuildMap, 0), (Swap, 3), (DictUpdate, 2), (UnpackSequence, count as u32)]);
            (1..=count as u32)
                .rev()
                .for_each(|left| self.emit_all(span, &[(Copy, left + 1), (Swap, 2), (DeleteSubscr, 0)]));
        } else {
            self.emit(span, PopTop);
        }
        self.capture(span, rest, attempt)
    }

    fn class_pattern(
        &mut self,
        span: Span,
        class: ExprRef<'a>,
        positional: &'a [Pattern<'a>],
        attributes: &[&'a str],
        named: &'a [Pattern<'a>],
        attempt: &mut Attempt<'a>,
    ) -> Outcome {
        let mut seen = HashSet::default();
        if let Some((name, pattern)) = attributes.iter().zip(named).find(|&(name, _)| !seen.insert(name)) {
            return error(pattern.span, format!("attribute name repeated in class pattern: {name}"));
        }
        self.expression(class)?;
        self.load_texts(span, attributes.iter().copied());
        self.emit_counted(span, MatchClass, positional.len());
        self.fail_if_none(span, attempt);
        self.emit_counted(span, UnpackSequence, positional.len() + named.len());
        attempt.working += positional.len() + named.len();
        positional.iter().chain(named).try_for_each(|pattern| {
            attempt.working -= 1;
            if is_wildcard(pattern) { self.capture(span, None, attempt) } else { self.subpattern(pattern, attempt) }
        })
    }

    fn alternatives(&mut self, span: Span, patterns: &'a [Pattern<'a>], attempt: &mut Attempt<'a>) -> Outcome {
        let [matched] = self.labels();
        let mut order: Option<Vec<&'a str>> = None;
        for (index, pattern) in patterns.iter().enumerate() {
            let may_be_irrefutable = attempt.may_be_irrefutable && index + 1 == patterns.len();
            let mut inner = Attempt { may_be_irrefutable, ..Attempt::default() };
            self.emit_with(pattern.span, Copy, 1);
            self.pattern(pattern, &mut inner)?;
            // Every alternative must leave its captures in the order of the first.
            let order = order.get_or_insert_with(|| inner.captures.clone());
            if order.len() != inner.captures.len() || order.iter().any(|name| !inner.captures.contains(name)) {
                return error(span, "alternative patterns bind different names");
            }
            for (wanted, name) in order.iter().enumerate().rev() {
                if let Some(found) = inner.captures[..wanted].iter().position(|other| other == name) {
                    inner.captures[..=wanted].rotate_left(found + 1);
                    (0..=found).for_each(|_| self.sink(pattern.span, wanted + 1));
                }
            }
            self.jump(pattern.span, Op::Jump, matched);
            self.place_ladder(pattern.span, &inner);
        }
        self.emit(span, PopTop);
        self.fail(span, Op::Jump, attempt);
        self.place(matched);
        let names = order.unwrap_or_default();
        let depth = names.len() + 1 + attempt.working + attempt.captures.len();
        for name in names {
            self.sink(span, depth);
            Self::add_capture(span, name, attempt)?;
        }
        self.emit(span, PopTop);
        Ok(())
    }
}
