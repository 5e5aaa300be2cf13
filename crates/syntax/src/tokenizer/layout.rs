//! Indentation, comments and line ends.

use super::{Cause, Scan, TokenError, Tokenizer, is_word_byte};
use crate::ErrorKind;
use crate::token::{Token, TokenKind};

const MAX_INDENTS: usize = 99;

/// Indentation measured with two tab sizes. The measures must order lines alike.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Width {
    wide_tabs: usize,
    narrow_tabs: usize,
}

impl Tokenizer<'_> {
    fn measure(&mut self) -> Scan<Width> {
        let mut width = Width::default();
        // Indentation cannot be spread over continuation lines: the first backslash fixes it.
        let mut before_backslash = 0;
        loop {
            match self.peek(0) {
                b' ' => width = Width { wide_tabs: width.wide_tabs + 1, narrow_tabs: width.narrow_tabs + 1 },
                b'\t' => width = Width { wide_tabs: width.wide_tabs / 8 * 8 + 8, narrow_tabs: width.narrow_tabs + 1 },
                b'\x0c' => width = Width::default(),
                b'\\' => {
                    if before_backslash == 0 {
                        before_backslash = width.wide_tabs;
                    }
                    self.continuation()?;
                    continue;
                }
                _ if before_backslash == 0 => return Ok(width),
                _ => return Ok(Width { wide_tabs: before_backslash, narrow_tabs: before_backslash }),
            }
            self.position += 1;
        }
    }

    /// Reads a line's indentation, and either returns an indent or schedules dedents.
    pub(super) fn indentation(&mut self) -> Scan<Option<Token>> {
        self.at_line_start = false;
        self.begin();
        let width = self.measure()?;
        self.blank_line = matches!(self.peek(0), b'#' | b'\n');
        if self.blank_line || !self.brackets.is_empty() {
            return Ok(None);
        }
        let current = self.indents.last().copied().unwrap_or_default();
        if width.wide_tabs > current.wide_tabs {
            if self.indents.len() >= MAX_INDENTS {
                return Err(self.layout_error(ErrorKind::Indentation, 0, -1, "too many levels of indentation"));
            }
            if width.narrow_tabs <= current.narrow_tabs {
                return Err(self.inconsistent_tabs());
            }
            self.indents.push(width);
            return Ok(Some(self.token(TokenKind::Indent)));
        }
        while self.indents.pop_if(|open| open.wide_tabs > width.wide_tabs).is_some() {
            self.pending_dedents += 1;
        }
        let current = self.indents.last().copied().unwrap_or_default();
        if width.wide_tabs != current.wide_tabs {
            self.skip_to_line_end();
            let message = "unindent does not match any outer indentation level";
            return Err(self.layout_error(ErrorKind::Indentation, self.here().column, -2, message));
        }
        if width != current { Err(self.inconsistent_tabs()) } else { Ok(None) }
    }

    fn inconsistent_tabs(&self) -> Box<TokenError> {
        self.layout_error(ErrorKind::Tab, 0, -1, "inconsistent use of tabs and spaces in indentation")
    }

    fn skip_to_line_end(&mut self) {
        self.position += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    /// Skips a comment, and returns it if the options ask for it.
    pub(super) fn comment(&mut self) -> Option<Token> {
        self.skip_to_line_end();
        let blanks = [' ', '\t'];
        if self.options.type_comments
            && let Some(text) =
                self.source[self.start.offset + 1..self.position].trim_start_matches(blanks).strip_prefix("type:")
        {
            let text = text.trim_start_matches(blanks);
            let ends_word = |tag: &&str| !tag.bytes().next().is_some_and(|byte| byte != b'_' && is_word_byte(byte));
            let tag = text.strip_prefix("ignore").filter(ends_word);
            let skipped = self.position - tag.unwrap_or(text).len() - self.start.offset;
            self.start.offset += skipped;
            self.start.column += skipped as i32;
            // A type comment alone on its line is followed by a `Newline`, which the grammar expects.
            self.blank_line &= tag.is_some();
            return Some(self.token(if tag.is_some() { TokenKind::TypeIgnore } else { TokenKind::TypeComment }));
        }
        self.options.extra_tokens.then(|| self.token(TokenKind::Comment))
    }

    pub(super) fn newline(&mut self) -> Option<Token> {
        let ends_statement = !self.blank_line && self.brackets.is_empty();
        let mut token = self.token(if ends_statement { TokenKind::Newline } else { TokenKind::Nl });
        token.end += 1;
        token.span.end_col_offset += 1;
        self.next_line();
        self.at_line_start = true;
        (ends_statement || self.options.extra_tokens).then_some(token)
    }

    pub(super) fn continuation(&mut self) -> Scan<()> {
        self.position += 1;
        if self.peek(0) != b'\n' {
            let column = self.here().column - i32::from(self.at_end());
            let message = "unexpected character after line continuation character";
            return Err(self.layout_error(ErrorKind::Syntax, column, -1, message));
        }
        if self.position + 1 == self.source.len() {
            return Err(self.unfinished_statement());
        }
        self.next_line();
        Ok(())
    }

    fn unfinished_statement(&self) -> Box<TokenError> {
        let at_end = || self.error_in(self.line, self.here().column, -2, "unexpected EOF while parsing").error;
        let error = self.unclosed_bracket().unwrap_or_else(at_end);
        Box::new(TokenError { error, cause: Cause::UnfinishedStatement })
    }

    pub(super) fn end_of_text(&mut self) -> Scan {
        if self.brackets.is_empty() { Ok(self.token(TokenKind::EndMarker)) } else { Err(self.unfinished_statement()) }
    }
}
