//! Tokens, numbered as in CPython's `token` module.

use crate::ast::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    /// How many brackets are open after this token.
    pub level: u8,
    /// The byte range of the token's text.
    pub start: u32,
    pub end: u32,
    pub span: Span,
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum TokenKind {
    EndMarker, Name, Number, String, Newline, Indent, Dedent,
    LeftParen, RightParen, LeftBracket, RightBracket, Colon, Comma, Semicolon, Plus, Minus, Star, Slash, Bar,
    Ampersand, Less, Greater, Equal, Dot, Percent, LeftBrace, RightBrace, EqualEqual, NotEqual, LessEqual,
    GreaterEqual, Tilde, Caret, LeftShift, RightShift, DoubleStar, PlusEqual, MinusEqual, StarEqual, SlashEqual,
    PercentEqual, AmpersandEqual, BarEqual, CaretEqual, LeftShiftEqual, RightShiftEqual, DoubleStarEqual,
    DoubleSlash, DoubleSlashEqual, At, AtEqual, Arrow, Ellipsis, ColonEqual, Exclamation,
    /// Punctuation that means nothing in Python, such as `$`.
    Op,
    TypeIgnore, TypeComment,
    FStringStart = 59, FStringMiddle, FStringEnd, TStringStart, TStringMiddle, TStringEnd, Comment, Nl, Error,
    // Keywords, which CPython reports as names.
    False, None, True, And, As, Assert, Async, Await, Break, Class, Continue, Def, Del, Elif, Else, Except, Finally,
    For, From, Global, If, Import, In, Is, Lambda, Nonlocal, Not, Or, Pass, Raise, Return, Try, While, With, Yield,
}

impl TokenKind {
    /// The token's exact type in the `token` module.
    pub fn number(self) -> u8 {
        if self > Self::Error { Self::Name as u8 } else { self as u8 }
    }

    pub(crate) fn of_word(word: &[u8]) -> Self {
        match word {
            b"False" => Self::False,
            b"None" => Self::None,
            b"True" => Self::True,
            b"and" => Self::And,
            b"as" => Self::As,
            b"assert" => Self::Assert,
            b"async" => Self::Async,
            b"await" => Self::Await,
            b"break" => Self::Break,
            b"class" => Self::Class,
            b"continue" => Self::Continue,
            b"def" => Self::Def,
            b"del" => Self::Del,
            b"elif" => Self::Elif,
            b"else" => Self::Else,
            b"except" => Self::Except,
            b"finally" => Self::Finally,
            b"for" => Self::For,
            b"from" => Self::From,
            b"global" => Self::Global,
            b"if" => Self::If,
            b"import" => Self::Import,
            b"in" => Self::In,
            b"is" => Self::Is,
            b"lambda" => Self::Lambda,
            b"nonlocal" => Self::Nonlocal,
            b"not" => Self::Not,
            b"or" => Self::Or,
            b"pass" => Self::Pass,
            b"raise" => Self::Raise,
            b"return" => Self::Return,
            b"try" => Self::Try,
            b"while" => Self::While,
            b"with" => Self::With,
            b"yield" => Self::Yield,
            _ => Self::Name,
        }
    }

    /// The longest operator that starts `text`, and its length.
    pub(crate) fn of_operator(text: &[u8]) -> (Self, usize) {
        match text {
            [b'*', b'*', b'=', ..] => (Self::DoubleStarEqual, 3),
            [b'/', b'/', b'=', ..] => (Self::DoubleSlashEqual, 3),
            [b'<', b'<', b'=', ..] => (Self::LeftShiftEqual, 3),
            [b'>', b'>', b'=', ..] => (Self::RightShiftEqual, 3),
            [b'.', b'.', b'.', ..] => (Self::Ellipsis, 3),
            [b'*', b'*', ..] => (Self::DoubleStar, 2),
            [b'/', b'/', ..] => (Self::DoubleSlash, 2),
            [b'<', b'<', ..] => (Self::LeftShift, 2),
            [b'>', b'>', ..] => (Self::RightShift, 2),
            [b'-', b'>', ..] => (Self::Arrow, 2),
            [b'<', b'>', ..] | [b'!', b'=', ..] => (Self::NotEqual, 2),
            [b'=', b'=', ..] => (Self::EqualEqual, 2),
            [b'<', b'=', ..] => (Self::LessEqual, 2),
            [b'>', b'=', ..] => (Self::GreaterEqual, 2),
            [b'+', b'=', ..] => (Self::PlusEqual, 2),
            [b'-', b'=', ..] => (Self::MinusEqual, 2),
            [b'*', b'=', ..] => (Self::StarEqual, 2),
            [b'/', b'=', ..] => (Self::SlashEqual, 2),
            [b'%', b'=', ..] => (Self::PercentEqual, 2),
            [b'&', b'=', ..] => (Self::AmpersandEqual, 2),
            [b'|', b'=', ..] => (Self::BarEqual, 2),
            [b'^', b'=', ..] => (Self::CaretEqual, 2),
            [b'@', b'=', ..] => (Self::AtEqual, 2),
            [b':', b'=', ..] => (Self::ColonEqual, 2),
            [b'(', ..] => (Self::LeftParen, 1),
            [b')', ..] => (Self::RightParen, 1),
            [b'[', ..] => (Self::LeftBracket, 1),
            [b']', ..] => (Self::RightBracket, 1),
            [b'{', ..] => (Self::LeftBrace, 1),
            [b'}', ..] => (Self::RightBrace, 1),
            [b':', ..] => (Self::Colon, 1),
            [b',', ..] => (Self::Comma, 1),
            [b';', ..] => (Self::Semicolon, 1),
            [b'+', ..] => (Self::Plus, 1),
            [b'-', ..] => (Self::Minus, 1),
            [b'*', ..] => (Self::Star, 1),
            [b'/', ..] => (Self::Slash, 1),
            [b'|', ..] => (Self::Bar, 1),
            [b'&', ..] => (Self::Ampersand, 1),
            [b'<', ..] => (Self::Less, 1),
            [b'>', ..] => (Self::Greater, 1),
            [b'=', ..] => (Self::Equal, 1),
            [b'.', ..] => (Self::Dot, 1),
            [b'%', ..] => (Self::Percent, 1),
            [b'~', ..] => (Self::Tilde, 1),
            [b'^', ..] => (Self::Caret, 1),
            [b'@', ..] => (Self::At, 1),
            [b'!', ..] => (Self::Exclamation, 1),
            _ => (Self::Op, 1),
        }
    }
}
