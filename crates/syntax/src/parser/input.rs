//! Prepares the parser's tokens, and chooses between the tokenizer's error and the parser's.

use super::{Mode, ParseOptions, Parser};
use crate::ast::TypeIgnore;
use crate::token::{Token, TokenKind as T};
use crate::tokenizer::{Cause, TokenError, Tokenizer, TokenizerOptions};
use crate::{ErrorKind, SyntaxError, Warning};

pub(super) struct Input<'a> {
    pub tokens: Vec<Token>,
    pub type_ignores: Vec<TypeIgnore<'a>>,
    pub warnings: Vec<Warning>,
    tokenizer: Tokenizer<'a>,
    /// What the final `Error` token stands for.
    error: Option<Box<TokenError>>,
}

impl<'a> Input<'a> {
    pub fn read(source: &'a str, options: &ParseOptions) -> Self {
        let tokenizer_options = TokenizerOptions { type_comments: options.type_comments, extra_tokens: false };
        let mut tokenizer = Tokenizer::new(source, tokenizer_options);
        let mut tokens = Vec::with_capacity(source.len() / 6 + 8);
        let mut type_ignores = Vec::new();
        let error = loop {
            match tokenizer.next_token() {
                Ok(Token { kind: T::TypeIgnore, start, end, span, .. }) => {
                    let tag = &source[start as usize..end as usize];
                    type_ignores.push(TypeIgnore::TypeIgnore { lineno: span.lineno, tag });
                }
                Ok(end @ Token { kind: T::EndMarker, .. }) => {
                    // Interactive input needs no final newline, and may leave its blocks open.
                    if options.mode == Mode::Single && !tokens.is_empty() {
                        tokens.push(Token { kind: T::Newline, ..end });
                        if !options.dont_imply_dedent && tokenizer.open_blocks() > 0 {
                            tokens
                                .extend(std::iter::repeat_n(Token { kind: T::Dedent, ..end }, tokenizer.open_blocks()));
                            tokens.push(Token { kind: T::Newline, ..end });
                        }
                    }
                    tokens.push(end);
                    break None;
                }
                Ok(token) => tokens.push(token),
                Err(error) => {
                    let span = tokens.last().map(|token: &Token| token.span).unwrap_or_default();
                    tokens.push(Token { kind: T::Error, level: 0, start: 0, end: 0, span });
                    break Some(error);
                }
            }
        };
        Self { tokens, type_ignores, warnings: std::mem::take(&mut tokenizer.warnings), tokenizer, error }
    }

    /// The error to report for a parse that failed.
    pub fn explain(self, mut parser: Parser) -> SyntaxError {
        let last = parser.tokens[parser.furthest];
        let span = parser.error_span(parser.furthest);
        if parser.options.allow_incomplete_input && self.ends_too_soon(&parser) {
            return SyntaxError { kind: ErrorKind::Incomplete, ..SyntaxError::new(span, "incomplete input") };
        }
        let parser_error = match (parser.error.take(), last.kind) {
            (Some(error), _) if matches!(error.kind, ErrorKind::Memory | ErrorKind::Value) => return error,
            (Some(error), _) => error,
            (None, T::Indent | T::Dedent) => {
                let message = if last.kind == T::Indent { "unexpected indent" } else { "unexpected unindent" };
                return SyntaxError { kind: ErrorKind::Indentation, ..SyntaxError::new(span, message) };
            }
            (None, _) if last.start as usize == parser.source.len() => {
                SyntaxError { offset: 0, end_offset: 0, ..SyntaxError::new(span, "invalid syntax") }
            }
            (None, _) => SyntaxError::new(span, "invalid syntax"),
        };
        let Some(token_error) = self.error else { return parser_error };
        if parser.reached_bad_token {
            return token_error.error;
        }
        // A bad token further on is usually the root of the trouble, and so is a bracket left open earlier.
        match token_error.cause {
            _ if self.tokenizer.in_interpolated_string() => parser_error,
            Cause::Token | Cause::UnfinishedString => token_error.error,
            Cause::Layout | Cause::UnfinishedStatement => {
                self.tokenizer.unclosed_bracket().filter(|open| open.lineno < last.span.lineno).unwrap_or(parser_error)
            }
        }
    }

    fn ends_too_soon(&self, parser: &Parser) -> bool {
        let last = parser.tokens[parser.furthest];
        match (&self.error, last.kind) {
            (Some(error), T::Error) => matches!(error.cause, Cause::UnfinishedStatement | Cause::UnfinishedString),
            (_, T::Newline) => last.start as usize == parser.source.len() || !parser.text(&last).ends_with('\n'),
            // Nothing could extend these tokens.
            (_, T::String | T::FStringEnd | T::TStringEnd) => false,
            _ => last.end as usize == parser.source.len(),
        }
    }
}
