//! Splits source text, whose lines end in `\n`, into CPython's tokens.

mod layout;
mod numbers;
mod strings;

use unicode_xid::UnicodeXID;

use crate::ast::Span;
use crate::token::{Token, TokenKind};
use crate::{ErrorKind, SyntaxError, Warning};

const MAX_BRACKETS: usize = 200;

#[derive(Clone, Copy, Debug, Default)]
pub struct TokenizerOptions {
    /// Yields comments and blank lines, and tolerates what `tokenize` tolerates.
    pub extra_tokens: bool,
    pub type_comments: bool,
}

/// Why the text has no next token. Its offsets count bytes.
#[derive(Clone, Debug)]
pub struct TokenError {
    pub error: SyntaxError,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A malformed token.
    Token,
    /// Bad indentation or line continuation.
    Layout,
    /// The text ends inside brackets or after a backslash.
    UnfinishedStatement,
    /// The text ends inside a string.
    UnfinishedString,
}

type Scan<T = Token> = Result<T, Box<TokenError>>;

#[derive(Clone, Copy, Default)]
struct Place {
    offset: usize,
    line: i32,
    column: i32,
}

struct Bracket {
    symbol: u8,
    place: Place,
    /// Whether it opens a replacement field.
    is_field: bool,
}

pub struct Tokenizer<'a> {
    source: &'a str,
    options: TokenizerOptions,
    position: usize,
    line: i32,
    line_start: usize,
    /// Where the token being scanned starts.
    start: Place,
    at_line_start: bool,
    /// Whether the current line holds nothing but a comment.
    blank_line: bool,
    indents: Vec<layout::Width>,
    pending_dedents: usize,
    brackets: Vec<Bracket>,
    strings: Vec<strings::OpenString>,
    pub warnings: Vec<Warning>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 128
}

impl<'a> Tokenizer<'a> {
    pub fn new(source: &'a str, options: TokenizerOptions) -> Self {
        Self {
            source,
            options,
            position: 0,
            line: 1,
            line_start: 0,
            start: Place::default(),
            at_line_start: true,
            blank_line: false,
            indents: Vec::new(),
            pending_dedents: 0,
            brackets: Vec::new(),
            strings: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// The next token. At the end of the text this is always `EndMarker`.
    pub fn next_token(&mut self) -> Result<Token, Box<TokenError>> {
        if self.strings.last().is_some_and(|string| string.in_text)
            && let Some(token) = self.interpolated_text()?
        {
            return Ok(token);
        }
        loop {
            if self.at_line_start
                && let Some(indent) = self.indentation()?
            {
                return Ok(indent);
            }
            if self.pending_dedents > 0 {
                self.pending_dedents -= 1;
                self.begin();
                return Ok(self.token(TokenKind::Dedent));
            }
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0c'));
            self.begin();
            if self.peek(0) == b'#'
                && let Some(comment) = self.comment()
            {
                return Ok(comment);
            }
            match self.peek(0) {
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | 128.. => return self.word(),
                b'\n' => {
                    if let Some(newline) = self.newline() {
                        return Ok(newline);
                    }
                }
                b'0'..=b'9' => return self.number(),
                b'.' if self.peek(1).is_ascii_digit() => return self.number(),
                b'"' | b'\'' => return self.string(),
                b'\\' => self.continuation()?,
                _ if self.at_end() => return self.end_of_text(),
                _ => return self.operator(),
            }
        }
    }

    /// How many indented blocks are open.
    pub(crate) fn open_blocks(&self) -> usize {
        self.indents.len()
    }

    pub(crate) fn in_interpolated_string(&self) -> bool {
        !self.strings.is_empty()
    }

    /// The error to report if the innermost open bracket is to blame.
    pub(crate) fn unclosed_bracket(&self) -> Option<SyntaxError> {
        let Bracket { symbol, place, .. } = self.brackets.last()?;
        let span = Span { lineno: place.line, col_offset: place.column, end_lineno: place.line, end_col_offset: -1 };
        Some(SyntaxError::new(span, format!("'{}' was never closed", *symbol as char)))
    }

    /// The byte `ahead` of the current one, or zero past the end.
    #[inline]
    fn peek(&self, ahead: usize) -> u8 {
        self.source.as_bytes().get(self.position + ahead).copied().unwrap_or(0)
    }

    fn rest(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.position..]
    }

    fn at_end(&self) -> bool {
        self.position >= self.source.len()
    }

    #[inline]
    fn skip_while(&mut self, accept: impl Fn(u8) -> bool) {
        while accept(self.peek(0)) {
            self.position += 1;
        }
    }

    /// Steps over a `\n`.
    fn next_line(&mut self) {
        self.position += 1;
        self.line += 1;
        self.line_start = self.position;
    }

    #[inline]
    fn here(&self) -> Place {
        Place { offset: self.position, line: self.line, column: (self.position - self.line_start) as i32 }
    }

    #[inline]
    fn begin(&mut self) {
        self.start = self.here();
    }

    #[inline]
    fn token(&self, kind: TokenKind) -> Token {
        let (start, end) = (self.start, self.here());
        let span =
            Span { lineno: start.line, col_offset: start.column, end_lineno: end.line, end_col_offset: end.column };
        Token { kind, level: self.brackets.len() as u8, start: start.offset as u32, end: end.offset as u32, span }
    }

    /// An error over the columns `from..to` of one line.
    fn error_in(&self, line: i32, from: i32, to: i32, message: impl Into<String>) -> Box<TokenError> {
        let span = Span { lineno: line, col_offset: from, end_lineno: line, end_col_offset: to };
        Box::new(TokenError { error: SyntaxError::new(span, message), cause: Cause::Token })
    }

    /// An error that points at the last byte consumed.
    fn error(&self, message: impl Into<String>) -> Box<TokenError> {
        let column = self.here().column - 1;
        self.error_in(self.line, column, column, message)
    }

    fn layout_error(&self, kind: ErrorKind, column: i32, end: i32, message: &str) -> Box<TokenError> {
        let mut error = self.error_in(self.line, column, end, message);
        error.error.kind = kind;
        error.cause = Cause::Layout;
        error
    }

    fn word(&mut self) -> Scan {
        self.skip_while(is_word_byte);
        let word = &self.source[self.start.offset..self.position];
        if matches!(self.peek(0), b'"' | b'\'')
            && let Some(string) = self.prefixed_string(word)?
        {
            return Ok(string);
        }
        if !word.is_ascii() && !self.options.extra_tokens {
            let is_valid = |index, letter: char| match index {
                0 => letter == '_' || letter.is_xid_start(),
                _ => letter.is_xid_continue(),
            };
            if let Some((index, letter)) = word.char_indices().find(|&(index, letter)| !is_valid(index, letter)) {
                self.position = self.start.offset + index + letter.len_utf8();
                return Err(self.invalid_character(letter));
            }
        }
        Ok(self.token(TokenKind::of_word(word.as_bytes())))
    }

    fn invalid_character(&self, letter: char) -> Box<TokenError> {
        // After the first character, Rust escapes exactly the characters that Python calls non-printable.
        let is_printable = format!("a{letter}").escape_debug().count() == 2;
        let code = letter as u32;
        self.error(match is_printable {
            true => format!("invalid character '{letter}' (U+{code:04X})"),
            false => format!("invalid non-printable character U+{code:04X}"),
        })
    }

    fn operator(&mut self) -> Scan {
        let symbol = self.peek(0);
        if symbol == b':'
            && self.brackets.last().is_some_and(|bracket| bracket.is_field)
            && let Some(string) = self.strings.last_mut()
        {
            string.in_text = true;
            self.position += 1;
            return Ok(self.token(TokenKind::Colon));
        }
        let (kind, length) = TokenKind::of_operator(self.rest());
        self.position += length;
        match symbol {
            b'(' | b'[' | b'{' => self.open_bracket(symbol, false)?,
            b')' | b']' | b'}' => self.close_bracket(symbol)?,
            _ if symbol.is_ascii_control() => return Err(self.invalid_character(symbol as char)),
            _ => {}
        }
        Ok(self.token(kind))
    }

    fn open_bracket(&mut self, symbol: u8, is_field: bool) -> Scan<()> {
        if self.brackets.len() >= MAX_BRACKETS {
            return Err(self.error("too many nested parentheses"));
        }
        self.brackets.push(Bracket { symbol, place: self.start, is_field });
        Ok(())
    }

    fn close_bracket(&mut self, symbol: u8) -> Scan<()> {
        let closing = symbol as char;
        let Some(open) = self.brackets.pop() else {
            return if self.options.extra_tokens { Ok(()) } else { Err(self.error(format!("unmatched '{closing}'"))) };
        };
        let opening = open.symbol as char;
        let is_pair = matches!((opening, closing), ('(', ')') | ('[', ']') | ('{', '}'));
        if open.is_field
            && let Some(string) = self.strings.last_mut()
        {
            string.in_text = true;
            let prefix = string.prefix();
            if !is_pair {
                return Err(self.error(format!("{prefix}-string: unmatched '{closing}'")));
            }
        }
        if is_pair || self.options.extra_tokens {
            return Ok(());
        }
        let mut message = format!("closing parenthesis '{closing}' does not match opening parenthesis '{opening}'");
        if open.place.line != self.line {
            message += &format!(" on line {}", open.place.line);
        }
        Err(self.error(message))
    }
}
