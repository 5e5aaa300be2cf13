//! The values of numbers and strings, and the structure of f-strings and t-strings.

use dashu_int::IBig;

use super::{Failure, List, Parse, Parser};
use crate::ast::{ExprKind, ExprRef, Exprs, Literal, Span};
use crate::escapes::{self, DubiousEscape};
use crate::token::{Token, TokenKind as T};
use crate::{SyntaxError, Warning};

/// The parts of a string under construction. Adjacent text merges into one constant.
struct Parts<'a> {
    nodes: List<'a, ExprRef<'a>>,
    text: Vec<u8>,
    text_span: Option<Span>,
    /// `"u"` if the pending text began with that prefix.
    kind: Option<&'a str>,
}

impl Parts<'_> {
    fn cover(&mut self, span: Span) {
        self.text_span = Some(self.text_span.unwrap_or(span).to(span));
    }
}

/// What the opening token of an f-string or t-string says about its contents.
#[derive(Clone, Copy)]
struct Style {
    prefix: char,
    is_raw: bool,
}

/// Splits a string token into its prefix, the offset of its contents, and its contents.
fn split_string(text: &str) -> (&str, usize, &str) {
    let prefix = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    let quoted = &text.as_bytes()[prefix..];
    let quotes = if quoted.len() >= 6 && quoted[0] == quoted[1] { 3 } else { 1 };
    (&text[..prefix], prefix + quotes, &text[prefix + quotes..text.len() - quotes])
}

impl<'a> Parser<'a> {
    pub(super) fn number_value(&mut self) -> Parse<Literal<'a>> {
        let text = self.text(self.token());
        if let Ok(small) = text.parse() {
            return Ok(Literal::Int(small));
        }
        if text.contains('_') {
            self.since_version(6, "Underscores in numeric literals are")?;
        }
        let text = text.replace('_', "").to_ascii_lowercase();
        let (radix, digits) = match text.split_at(text.len().min(2)) {
            ("0x", digits) => (16, digits),
            ("0o", digits) => (8, digits),
            ("0b", digits) => (2, digits),
            _ => (10, &*text),
        };
        let (length, limit) = (digits.trim_start_matches('0').len(), self.options.int_max_str_digits);
        let value = if let Some(imaginary) = text.strip_suffix('j') {
            imaginary.parse().ok().map(|imaginary| Literal::Complex(0.0, imaginary))
        } else if radix == 10 && text.contains(['.', 'e']) {
            text.parse().ok().map(Literal::Float)
        } else if radix == 10 && limit > 0 && length > limit {
            let message = format!(
                "Exceeds the limit ({limit} digits) for integer string conversion: value has {length} digits; use \
                 sys.set_int_max_str_digits() to increase the limit - Consider hexadecimal for huge integer literals \
                 to avoid decimal conversion limits."
            );
            return self.raise(Span { col_offset: -1, end_col_offset: -1, ..self.span() }, message);
        } else {
            IBig::from_str_radix(digits, radix).ok().map(|integer| match i64::try_from(&integer) {
                Ok(small) => Literal::Int(small),
                Err(_) => Literal::BigInt(self.arena.alloc_slice_copy(&integer.to_le_bytes())),
            })
        };
        value.map_or_else(|| self.mismatch(), Ok)
    }

    fn at_string(&self) -> bool {
        matches!(self.kind(), T::String | T::FStringStart | T::TStringStart)
    }

    fn parts(&self) -> Parts<'a> {
        Parts { nodes: self.list(), text: Vec::new(), text_span: None, kind: None }
    }

    /// A run of adjacent string literals.
    pub(super) fn strings(&mut self) -> Parse<ExprRef<'a>> {
        let first = *self.token();
        let is_template = first.kind == T::TStringStart;
        if first.kind == T::String {
            let (prefix, _, contents) = split_string(self.text(&first));
            self.advance();
            if prefix.is_empty() && !self.at_string() && !contents.contains('\\') {
                return Ok(
                    self.node(first.span, ExprKind::Constant { value: Literal::Str(contents.as_bytes()), kind: None })
                );
            }
            self.position -= 1;
        }
        let mut parts = self.parts();
        let (mut has_bytes, mut has_text, mut is_interpolated) = (false, false, false);
        let mut previous = first.span;
        while self.at_string() {
            let token = *self.token();
            if token.kind == T::String {
                let is_bytes = self.plain_string(&mut parts)?;
                has_bytes |= is_bytes;
                has_text |= !is_bytes;
            } else {
                self.interpolated_string(&mut parts)?;
                (has_text, is_interpolated) = (true, true);
            }
            if is_template != (token.kind == T::TStringStart) {
                return self.hint(self.since(previous), "cannot mix t-string literals with string or bytes literals");
            }
            previous = token.span;
        }
        if has_bytes && has_text {
            return self.raise(self.error_span(self.position), "cannot mix bytes and nonbytes literals");
        }
        let kind = if is_template {
            self.since_version(14, "t-strings are")?;
            ExprKind::TemplateStr { values: self.finish_parts(parts) }
        } else if is_interpolated {
            ExprKind::JoinedStr { values: self.finish_parts(parts) }
        } else {
            let text = self.arena.alloc_slice_copy(&parts.text);
            ExprKind::Constant {
                value: if has_bytes { Literal::Bytes(text) } else { Literal::Str(text) },
                kind: parts.kind,
            }
        };
        self.finish(first.span, kind)
    }

    /// Adds a string token's value to `parts`, and says whether it is bytes.
    fn plain_string(&mut self, parts: &mut Parts<'a>) -> Parse<bool> {
        let token = *self.token();
        let (prefix, offset, contents) = split_string(self.text(&token));
        let is_bytes = prefix.contains(['b', 'B']);
        if is_bytes && !contents.is_ascii() {
            return self.raise(token.span, "bytes can only contain ASCII literal characters");
        }
        if prefix == "u" && parts.text_span.is_none() {
            parts.kind = Some("u");
        }
        if prefix.contains(['r', 'R']) {
            parts.text.extend(contents.as_bytes());
        } else {
            self.decode(&token, offset, contents, is_bytes, &mut parts.text)?;
        }
        parts.cover(self.advance());
        Ok(is_bytes)
    }

    /// Decodes `contents`, which lie `offset` bytes into `token`.
    fn decode(
        &mut self,
        token: &Token,
        offset: usize,
        contents: &str,
        is_bytes: bool,
        output: &mut Vec<u8>,
    ) -> Parse<()> {
        match escapes::decode(contents, is_bytes, output) {
            Err(message) => return self.raise(token.span, message),
            Ok(Some(escape)) => self.warn_of_escape(token, DubiousEscape { offset: offset + escape.offset, ..escape }),
            Ok(None) => {}
        }
        Ok(())
    }

    fn warn_of_escape(&mut self, token: &Token, DubiousEscape { offset, text }: DubiousEscape) {
        let before = &self.text(token)[..offset];
        let lineno = token.span.lineno + before.matches('\n').count() as i32;
        let col_offset =
            before.rfind('\n').map_or(token.span.col_offset + offset as i32, |at| (offset - at - 1) as i32);
        let span = Span { lineno, col_offset, end_lineno: lineno, end_col_offset: col_offset + 2 };
        let fault =
            format!("\"\\{text}\" is an invalid {}escape sequence.", if text.len() > 1 { "octal " } else { "" });
        let advice = format!("Did you mean \"\\\\{text}\"? A raw string is also an option.");
        self.warnings.push(Warning {
            message: format!("{fault} Such sequences will not work in the future. {advice}"),
            lineno,
            as_error: SyntaxError::new(span, format!("{fault} {advice}")),
        });
    }

    fn flush_text(&self, parts: &mut Parts<'a>) {
        let kind = parts.kind.take();
        if let Some(span) = parts.text_span.take().filter(|_| !parts.text.is_empty()) {
            let value = Literal::Str(self.arena.alloc_slice_copy(&parts.text));
            parts.nodes.push(self.node(span, ExprKind::Constant { value, kind }));
            parts.text.clear();
        }
    }

    fn finish_parts(&self, mut parts: Parts<'a>) -> Exprs<'a> {
        self.flush_text(&mut parts);
        parts.nodes.into_bump_slice()
    }

    fn interpolated_string(&mut self, parts: &mut Parts<'a>) -> Parse<()> {
        let (prefix, end) = if self.at(T::TStringStart) { ('t', T::TStringEnd) } else { ('f', T::FStringEnd) };
        let style = Style { prefix, is_raw: self.text(self.token()).contains(['r', 'R']) };
        self.advance();
        self.text_and_fields(parts, style, prefix == 't')?;
        self.expect(end).map(drop)
    }

    fn text_and_fields(&mut self, parts: &mut Parts<'a>, style: Style, is_template: bool) -> Parse<()> {
        loop {
            let token = *self.token();
            match token.kind {
                T::LeftBrace => self.field(parts, style, is_template)?,
                T::FStringMiddle | T::TStringMiddle => {
                    let (text, length) = (self.text(&token), parts.text.len());
                    if style.is_raw {
                        parts.text.extend(text.as_bytes());
                    } else {
                        self.decode(&token, 0, text, false, &mut parts.text)?;
                        // A backslash left unpaired stands before a brace.
                        if (text.len() - text.trim_end_matches('\\').len()) % 2 == 1 {
                            let brace = &self.source[token.end as usize..][..1];
                            self.warn_of_escape(&token, DubiousEscape { offset: text.len() - 1, text: brace });
                        }
                    }
                    if parts.text.len() > length {
                        parts.cover(token.span);
                    }
                    self.advance();
                }
                _ => return Ok(()),
            }
        }
    }

    /// The source between two tokens, without comments.
    fn source_between(&self, first: usize, last: usize) -> String {
        let mut text = String::new();
        for index in first + 1..=last {
            let gap = &self.source[self.tokens[index - 1].end as usize..self.tokens[index].start as usize];
            for line in gap.split_inclusive('\n') {
                match line.split_once('#') {
                    Some((code, _)) => text.extend([code, "\n"]),
                    None => text += line,
                }
            }
            if index < last {
                text += self.text(&self.tokens[index]);
            }
        }
        text
    }

    fn field_expression(&mut self, prefix: char) -> Parse<ExprRef<'a>> {
        if matches!(self.kind(), T::Equal | T::Exclamation | T::Colon | T::RightBrace) {
            return self
                .hint_here(format!("{prefix}-string: valid expression required before '{}'", self.text(self.token())));
        }
        let first = self.position;
        match self.yield_or_star_expressions() {
            Err(Failure::Mismatch) if !self.is_quiet => {
                // The complaint depends on whether any expression at all starts the field.
                self.position = first;
                while matches!(self.kind(), T::Plus | T::Minus | T::Tilde | T::Not) {
                    self.advance();
                }
                if self.attempt(Self::atom)?.is_some() {
                    return self.hint_here(format!("{prefix}-string: expecting '=', or '!', or ':', or '}}'"));
                }
                self.position = first;
                self.hint_here(format!("{prefix}-string: expecting a valid expression after '{{'"))
            }
            value => value,
        }
    }

    /// Checks that one of the tokens that may still follow in a field does.
    fn expect_in_field(&mut self, prefix: char, allowed: &[(T, &str)]) -> Parse<()> {
        if allowed.iter().any(|&(kind, _)| self.at(kind)) {
            return Ok(());
        }
        let separator = if allowed.len() > 2 { ", or " } else { " or " };
        let choices: Vec<_> = allowed.iter().map(|&(_, text)| text).collect();
        self.hint_here(format!("{prefix}-string: expecting {}", choices.join(separator)))
    }

    fn conversion(&mut self, prefix: char) -> Parse<i32> {
        let (mark, span) = (self.advance(), self.span());
        let name = match self.kind() {
            T::Name => self.name()?,
            T::Colon | T::RightBrace => {
                return self.hint_here(format!("{prefix}-string: missing conversion character"));
            }
            _ => return self.hint_here(format!("{prefix}-string: invalid conversion character")),
        };
        if (mark.lineno, mark.end_col_offset) != (span.lineno, span.col_offset) {
            let message = format!("{prefix}-string: conversion type must come right after the exclamation mark");
            return self.raise(mark.to(span), message);
        }
        match name.as_bytes() {
            &[letter @ (b's' | b'r' | b'a')] => Ok(letter.into()),
            _ => self.raise(
                span,
                format!("{prefix}-string: invalid conversion character '{name}': expected 's', 'r', or 'a'"),
            ),
        }
    }

    fn field(&mut self, parts: &mut Parts<'a>, style: Style, is_template: bool) -> Parse<()> {
        const FOLLOWERS: [(T, &str); 4] =
            [(T::Equal, "'='"), (T::Exclamation, "'!'"), (T::Colon, "':'"), (T::RightBrace, "'}'")];
        let (open, start) = (self.position, self.advance());
        let value = self.field_expression(style.prefix)?;
        let expression_end = self.position;
        self.expect_in_field(style.prefix, &FOLLOWERS)?;
        let is_debug = self.eat(T::Equal);
        self.expect_in_field(style.prefix, &FOLLOWERS[1..])?;
        if is_debug {
            let Span { lineno: end_lineno, col_offset: end_col_offset, .. } = self.span();
            parts.text.extend(self.source_between(open, self.position).as_bytes());
            parts.cover(Span { lineno: start.lineno, col_offset: start.col_offset + 1, end_lineno, end_col_offset });
        }
        self.flush_text(parts);
        let mut conversion = if self.at(T::Exclamation) { self.conversion(style.prefix)? } else { -1 };
        self.expect_in_field(style.prefix, &FOLLOWERS[2..])?;
        let colon = self.span();
        let format_spec = self.after(T::Colon, |parser| {
            let mut spec = parser.parts();
            parser.text_and_fields(&mut spec, style, false)?;
            parser.finish(colon, ExprKind::JoinedStr { values: parser.finish_parts(spec) })
        })?;
        if !self.eat(T::RightBrace) {
            return self.hint_here(format!("{}-string: expecting '}}', or format specs", style.prefix));
        }
        if is_debug && conversion < 0 && format_spec.is_none() {
            conversion = b'r'.into();
        }
        let kind = if is_template {
            let text = self.arena.alloc_str(&self.source_between(open, expression_end));
            ExprKind::Interpolation { value, str: Literal::Str(text.as_bytes()), conversion, format_spec }
        } else {
            ExprKind::FormattedValue { value, conversion, format_spec }
        };
        parts.nodes.push(self.finish(start, kind)?);
        Ok(())
    }
}
