//! String literals, and the literal parts of f-strings and t-strings.

use super::{Cause, Place, Scan, TokenError, Tokenizer};
use crate::token::{Token, TokenKind};

const MAX_NESTED_STRINGS: usize = 149;
const MAX_NESTED_FIELDS: usize = 3;

/// An f-string or t-string whose end has not been reached.
#[derive(Clone, Copy)]
pub(super) struct OpenString {
    quote: &'static [u8],
    is_raw: bool,
    is_template: bool,
    start: Place,
    /// How many brackets were open outside it.
    outer_brackets: usize,
    /// Whether literal text comes next, rather than an expression.
    pub(super) in_text: bool,
}

impl OpenString {
    pub(super) fn prefix(&self) -> char {
        if self.is_template { 't' } else { 'f' }
    }
}

impl Tokenizer<'_> {
    fn opening_quote(&mut self) -> &'static [u8] {
        let triple: &'static [u8] = if self.peek(0) == b'"' { b"\"\"\"" } else { b"'''" };
        let quote = if self.rest().starts_with(triple) { triple } else { &triple[..1] };
        self.position += quote.len();
        quote
    }

    /// Scans the string that follows `word`, if `word` is a string prefix.
    pub(super) fn prefixed_string(&mut self, word: &str) -> Scan<Option<Token>> {
        let count = |letter: char| word.bytes().filter(|byte| byte.eq_ignore_ascii_case(&(letter as u8))).count();
        let has = |letter| count(letter) == 1;
        if "bfrtu".chars().filter(|&letter| has(letter)).count() != word.len() {
            return Ok(None);
        }
        for (one, other) in [('u', 'b'), ('u', 'r'), ('u', 'f'), ('u', 't'), ('b', 'f'), ('b', 't'), ('f', 't')] {
            if has(one) && has(other) {
                let message = format!("'{one}' and '{other}' prefixes are incompatible");
                return Err(self.error_in(self.line, self.start.column, self.here().column, message));
            }
        }
        if !has('f') && !has('t') {
            return self.string().map(Some);
        }
        let quote = self.opening_quote();
        if self.strings.len() >= MAX_NESTED_STRINGS {
            return Err(self.error("too many nested f-strings or t-strings"));
        }
        let (is_raw, is_template, outer_brackets) = (has('r'), has('t'), self.brackets.len());
        self.strings.push(OpenString { quote, is_raw, is_template, start: self.start, outer_brackets, in_text: true });
        Ok(Some(self.token(if is_template { TokenKind::TStringStart } else { TokenKind::FStringStart })))
    }

    pub(super) fn string(&mut self) -> Scan {
        let quote = self.opening_quote();
        let mut has_escaped_quote = false;
        loop {
            self.position += memchr::memchr3(quote[0], b'\\', b'\n', self.rest()).unwrap_or(self.rest().len());
            match self.peek(0) {
                b'\\' => {
                    has_escaped_quote |= self.peek(1) == quote[0];
                    self.position += 1;
                    self.skip_escaped_byte();
                }
                b'\n' if quote.len() == 3 => self.next_line(),
                b'\n' | 0 => break,
                _ if self.rest().starts_with(quote) => {
                    self.position += quote.len();
                    return Ok(self.token(TokenKind::String));
                }
                _ => self.position += 1,
            }
        }
        if let Some(outer) = self.strings.last().filter(|outer| outer.quote == quote) {
            let Place { line, column, .. } = self.start;
            return Err(self.error_in(line, column, column, format!("{}-string: expecting '}}'", outer.prefix())));
        }
        let mut error = self.unterminated(self.start, quote, "string");
        if has_escaped_quote && quote.len() == 1 {
            error.error.message += "; perhaps you escaped the end quote?";
        }
        Err(error)
    }

    fn skip_escaped_byte(&mut self) {
        if self.peek(0) == b'\n' {
            self.next_line();
        } else if !self.at_end() {
            self.position += 1;
        }
    }

    fn unterminated(&self, start: Place, quote: &[u8], noun: &str) -> Box<TokenError> {
        let last_line = self.line - i32::from(self.at_end() && self.position == self.line_start);
        let style = if quote.len() == 3 { "triple-quoted " } else { "" };
        let message = format!("unterminated {style}{noun} literal (detected at line {last_line})");
        let mut error = self.error_in(start.line, start.column, start.column, message);
        if self.at_end() && (quote.len() == 3 || noun == "string") {
            error.cause = Cause::UnfinishedString;
        }
        error
    }

    fn set_in_text(&mut self, in_text: bool) {
        if let Some(string) = self.strings.last_mut() {
            string.in_text = in_text;
        }
    }

    /// Scans literal text, or the delimiter that ends it.
    pub(super) fn interpolated_text(&mut self) -> Scan<Option<Token>> {
        let Some(&string) = self.strings.last() else { return Ok(None) };
        let (middle, end) = match string.is_template {
            true => (TokenKind::TStringMiddle, TokenKind::TStringEnd),
            false => (TokenKind::FStringMiddle, TokenKind::FStringEnd),
        };
        let prefix = string.prefix();
        let open_fields = self.brackets.len().saturating_sub(string.outer_brackets);
        let in_format_spec = open_fields > 0;
        let mut in_character_name = false;
        self.begin();
        loop {
            let is_empty = self.position == self.start.offset;
            match self.peek(0) {
                b'\n' if string.quote.len() == 3 => self.next_line(),
                b'\n' if in_format_spec => {
                    self.position += 1;
                    return Err(self.error(format!(
                        "{prefix}-string: newlines are not allowed in format specifiers for single quoted {prefix}-strings"
                    )));
                }
                byte if byte == b'\n' || self.at_end() => {
                    return Err(self.unterminated(string.start, string.quote, &format!("{prefix}-string")));
                }
                b'"' | b'\'' if self.rest().starts_with(string.quote) => {
                    if !is_empty {
                        return Ok(Some(self.token(middle)));
                    }
                    self.position += string.quote.len();
                    self.strings.pop();
                    return Ok(Some(self.token(end)));
                }
                b'\\' => {
                    self.position += 1;
                    if !string.is_raw && self.rest().starts_with(b"N{") {
                        in_character_name = true;
                        self.position += 2;
                    } else if !matches!(self.peek(0), b'{' | b'}') {
                        self.skip_escaped_byte();
                    }
                }
                b'}' if in_character_name => {
                    self.position += 1;
                    return Ok(Some(self.token(middle)));
                }
                brace @ (b'{' | b'}') if self.peek(1) == brace && !in_format_spec => {
                    self.position += 2;
                    let mut token = self.token(middle);
                    token.end -= 1;
                    return Ok(Some(token));
                }
                b'}' if in_format_spec => {
                    self.set_in_text(false);
                    return Ok(Some(self.token(middle)));
                }
                b'{' | b'}' if !is_empty => return Ok(Some(self.token(middle))),
                b'}' => {
                    self.position += 1;
                    return Err(self.error(format!("{prefix}-string: single '}}' is not allowed")));
                }
                b'{' if open_fields >= MAX_NESTED_FIELDS => {
                    return Err(self.error(format!("{prefix}-string: expressions nested too deeply")));
                }
                b'{' => {
                    self.position += 1;
                    self.open_bracket(b'{', true)?;
                    self.set_in_text(false);
                    return Ok(Some(self.token(TokenKind::LeftBrace)));
                }
                _ => self.position += 1,
            }
        }
    }
}
