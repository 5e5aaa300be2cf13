//! F-strings, t-strings, `%` formatting that can become an f-string, and docstrings.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::conversion;
use imugi_syntax::Arena;
use imugi_syntax::ast::{Expr, ExprContext, ExprKind, ExprRef, Exprs, Literal, Span};

use super::Generator;
use crate::constants::Value;
use crate::evaluate::characters;
use crate::instruction::{NOWHERE, STACK_GUIDELINE};
use crate::{Outcome, error};

fn conversion_operand(span: Span, letter: i32) -> Outcome<u32> {
    match u8::try_from(letter) {
        _ if letter == -1 => Ok(0),
        Ok(b's') => Ok(conversion::STR),
        Ok(b'r') => Ok(conversion::REPR),
        Ok(b'a') => Ok(conversion::ASCII),
        _ => error(span, format!("Unrecognized conversion character {letter}")),
    }
}

impl<'a> Generator<'a, '_> {
    pub(super) fn f_string(&mut self, span: Span, parts: Exprs<'a>) -> Outcome {
        if parts.len() > STACK_GUIDELINE {
            self.load(span, Value::text(""));
            self.emit_name_with(span, LoadAttr, "join", 1);
            self.display(span, BuildList, 0, parts, None)?;
            self.emit_with(span, Call, 1);
            return Ok(());
        }
        self.expressions(parts)?;
        match parts.len() {
            0 => self.load(span, Value::text("")),
            1 => {}
            count => self.emit_counted(span, BuildString, count),
        }
        Ok(())
    }

    pub(super) fn formatted_value(
        &mut self,
        span: Span,
        value: ExprRef<'a>,
        letter: i32,
        spec: Option<ExprRef<'a>>,
    ) -> Outcome {
        self.expression(value)?;
        if let operand @ 1.. = conversion_operand(span, letter)? {
            self.emit_with(span, ConvertValue, operand);
        }
        self.expressions(spec.as_slice())?;
        self.emit(span, if spec.is_some() { FormatWithSpec } else { FormatSimple });
        Ok(())
    }

    /// A template has one more string than it has interpolations, so empty strings fill the gaps.
    pub(super) fn t_string(&mut self, span: Span, parts: Exprs<'a>) -> Outcome {
        let is_field = |part: &ExprRef| matches!(part.kind, ExprKind::Interpolation { .. });
        let mut strings = 0;
        for texts in parts.split(is_field) {
            if texts.is_empty() {
                self.load(span, Value::text(""));
            }
            self.expressions(texts)?;
            strings += texts.len().max(1);
        }
        self.emit_counted(span, BuildTuple, strings);
        let fields: Vec<_> = parts.iter().copied().filter(is_field).collect();
        self.expressions(&fields)?;
        self.emit_all(span, &[(BuildTuple, fields.len() as u32), (BuildTemplate, 0)]);
        Ok(())
    }

    pub(super) fn interpolation(
        &mut self,
        span: Span,
        value: ExprRef<'a>,
        source: Literal<'a>,
        letter: i32,
        spec: Option<ExprRef<'a>>,
    ) -> Outcome {
        self.expression(value)?;
        self.load_literal(span, source);
        self.expressions(spec.as_slice())?;
        self.emit_with(
            span,
            BuildInterpolation,
            conversion_operand(span, letter)? << 2 | 2 | u32::from(spec.is_some()),
        );
        Ok(())
    }
}

/// The parts of the f-string that equals `format % arguments`, if every directive is `%s`, `%r` or `%a`.
pub(crate) fn formatting_as_f_string<'a>(
    format: ExprRef<'a>,
    arguments: ExprRef<'a>,
    arena: &'a Arena,
) -> Option<Exprs<'a>> {
    let ExprKind::Constant { value: Literal::Str(mut rest), .. } = format.kind else { return None };
    let ExprKind::Tuple { elts, ctx: ExprContext::Load } = arguments.kind else { return None };
    let constant = |text: &[u8]| -> Option<ExprRef<'a>> {
        let kind = ExprKind::Constant { value: Literal::Str(arena.alloc_slice_copy(text)), kind: None };
        (!text.is_empty()).then(|| &*arena.alloc(Expr { kind, span: NOWHERE }))
    };
    let (mut parts, mut text, mut values) = (Vec::<ExprRef>::new(), Vec::new(), elts.iter());
    loop {
        match rest {
            [b'%', b'%', tail @ ..] => {
                text.push(b'%');
                rest = tail;
            }
            [b'%', tail @ ..] => {
                rest = tail;
                parts.extend(constant(&std::mem::take(&mut text)));
                let value = values.next().filter(|value| !value.is_starred())?;
                let (spec, letter) = directive(&mut rest)?;
                let kind = ExprKind::FormattedValue {
                    value,
                    conversion: letter.into(),
                    format_spec: constant(spec.as_bytes()),
                };
                parts.push(arena.alloc(Expr { kind, span: value.span }));
            }
            [byte, tail @ ..] => {
                text.push(*byte);
                rest = tail;
            }
            [] => break,
        }
    }
    parts.extend(constant(&text));
    values.next().is_none().then(|| &*arena.alloc_slice_copy(&parts))
}

/// Consumes what follows a `%`, and returns the equivalent format spec and conversion.
fn directive(rest: &mut &[u8]) -> Option<(String, u8)> {
    let take = |rest: &mut &[u8], accepted: &[u8]| {
        let length = rest.iter().take_while(|byte| accepted.contains(byte)).count();
        rest.split_off(..length).unwrap_or_default().to_vec()
    };
    let number = |rest: &mut &[u8]| {
        let digits = Some(take(rest, b"0123456789")).filter(|digits| digits.len() <= 2)?;
        Some(digits.iter().fold(0, |number, digit| number * 10 + (digit - b'0')))
    };
    let is_left_justified = take(rest, b"-+ #0").contains(&b'-');
    let mut spec = match number(rest)? {
        0 => String::new(),
        width => format!("{}{width}", if is_left_justified { "" } else { ">" }),
    };
    if let Some(tail) = rest.strip_prefix(b".") {
        *rest = tail;
        spec += &format!(".{}", number(rest)?);
    }
    rest.split_off_first().filter(|letter| b"sra".contains(letter)).map(|&letter| (spec, letter))
}

fn expand_tabs(text: &[u8]) -> Vec<u8> {
    let (mut expanded, mut column) = (Vec::new(), 0);
    for character in characters(text) {
        let width = if character == b"\t" { 8 - column % 8 } else { 1 };
        expanded.extend(if character == b"\t" { &b"        "[..width] } else { character });
        column = if matches!(character, b"\n" | b"\r") { 0 } else { column + width };
    }
    expanded
}

/// Removes the indentation that a docstring's lines share.
pub(super) fn clean_docstring(text: &[u8]) -> Vec<u8> {
    if text.contains(&b'\t') {
        return clean_docstring(&expand_tabs(text));
    }
    let indentation = |line: &[u8]| line.iter().take_while(|&&byte| byte == b' ').count();
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).map(|newline| newline + 1).chain([text.len()]);
    let lines: Vec<&[u8]> = ends.map(|end| &text[std::mem::replace(&mut start, end)..end]).collect();
    let margin = lines[1..]
        .iter()
        .copied()
        .filter(|line| !matches!(line[indentation(line)..], [] | [b'\n']))
        .map(indentation)
        .min()
        .unwrap_or(0);
    let mut cleaned = Vec::with_capacity(text.len());
    for (index, line) in lines.into_iter().enumerate() {
        cleaned.extend(&line[if index == 0 { indentation(line) } else { indentation(line).min(margin) }..]);
    }
    cleaned
}
