//! Finds the end of a numeric literal.

use super::{Scan, Tokenizer, is_word_byte};
use crate::Warning;
use crate::token::TokenKind;

impl Tokenizer<'_> {
    pub(super) fn number(&mut self) -> Scan {
        match (self.peek(0), self.peek(1).to_ascii_lowercase()) {
            (b'0', b'x') => self.prefixed_integer(16, "hexadecimal"),
            (b'0', b'o') => self.prefixed_integer(8, "octal"),
            (b'0', b'b') => self.prefixed_integer(2, "binary"),
            _ => self.decimal(),
        }
    }

    fn prefixed_integer(&mut self, radix: u32, name: &str) -> Scan {
        self.position += 2;
        loop {
            self.position += usize::from(self.peek(0) == b'_');
            let first = self.position;
            self.skip_while(|byte| (byte as char).is_digit(radix));
            let next = self.peek(0);
            if next.is_ascii_digit() {
                self.position += 1;
                return Err(self.error(format!("invalid digit '{}' in {name} literal", next as char)));
            }
            if self.position == first {
                return Err(self.error(format!("invalid {name} literal")));
            }
            if next != b'_' {
                return self.finish_number(name);
            }
        }
    }

    /// Skips digits separated by single underscores.
    fn digits(&mut self) -> Scan<()> {
        while self.peek(0).is_ascii_digit() {
            self.position += 1;
            if self.peek(0) == b'_' {
                self.position += 1;
                if !self.peek(0).is_ascii_digit() {
                    return Err(self.error("invalid decimal literal"));
                }
            }
        }
        Ok(())
    }

    fn decimal(&mut self) -> Scan {
        self.digits()?;
        let whole = &self.source[self.start.offset..self.position];
        if self.peek(0) == b'.' {
            self.position += 1;
            self.digits()?;
        }
        if matches!(self.peek(0), b'e' | b'E') {
            let sign = usize::from(matches!(self.peek(1), b'+' | b'-'));
            if self.peek(1 + sign).is_ascii_digit() {
                self.position += 1 + sign;
                self.digits()?;
            } else if sign == 1 {
                self.position += 2;
                return Err(self.error("invalid decimal literal"));
            }
        }
        if matches!(self.peek(0), b'j' | b'J') {
            self.position += 1;
            return self.finish_number("imaginary");
        }
        let is_integer = self.position == self.start.offset + whole.len();
        let zeros = whole.len() - whole.trim_start_matches(['0', '_']).len();
        if is_integer && (1..whole.len()).contains(&zeros) && !self.options.extra_tokens {
            let message =
                "leading zeros in decimal integer literals are not permitted; use an 0o prefix for octal integers";
            return Err(self.error_in(self.line, self.start.column, self.start.column + zeros as i32, message));
        }
        self.finish_number("decimal")
    }

    /// A letter may not touch a number, except that `1if x else y` and its like only draw a warning.
    fn finish_number(&mut self, name: &str) -> Scan {
        if self.peek(0).is_ascii() && is_word_byte(self.peek(0)) && !self.options.extra_tokens {
            let starts = |word: &&str| self.rest().starts_with(word.as_bytes());
            let is_keyword = ["if", "in", "is"].iter().any(starts)
                || ["and", "else", "for", "or", "not"]
                    .iter()
                    .any(|word| starts(word) && !is_word_byte(self.peek(word.len())));
            let error = self.error(format!("invalid {name} literal"));
            if !is_keyword {
                return Err(error);
            }
            self.warnings.push(Warning {
                message: error.error.message.clone(),
                lineno: self.line,
                as_error: error.error,
            });
        }
        Ok(self.token(TokenKind::Number))
    }
}
