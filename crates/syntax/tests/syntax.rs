//! Tokens, trees and error messages.

use imugi_syntax::ast::{ExprKind, Literal, Module, StmtKind};
use imugi_syntax::token::TokenKind;
use imugi_syntax::tokenizer::{Tokenizer, TokenizerOptions};
use imugi_syntax::{Arena, ErrorKind, Mode, ParseOptions, SyntaxError, coding_line, parse};
use insta::assert_snapshot;

fn failure(source: &str, options: ParseOptions) -> Option<SyntaxError> {
    parse(source, &options, &Arena::new(), &mut Vec::new()).err()
}

fn tree(source: &str) -> String {
    format!("{:?}", parse(source, &ParseOptions::default(), &Arena::new(), &mut Vec::new()).unwrap())
}

#[test]
fn tokens() {
    let source = "if x:  # why\n\n    f'a{{{y!r:>{w}}' != 0x_f\n";
    let mut tokenizer = Tokenizer::new(source, TokenizerOptions { extra_tokens: true, type_comments: false });
    let tokens = std::iter::repeat_with(|| tokenizer.next_token().unwrap())
        .take_while(|token| token.kind != TokenKind::EndMarker);
    let lines = tokens.map(|token| {
        let text = &source[token.start as usize..token.end as usize];
        format!("{}:{} {:?} {text:?}\n", token.span.lineno, token.span.col_offset, token.kind)
    });
    assert_snapshot!(lines.collect::<String>());
}

#[test]
fn line_endings_and_byte_order_marks_do_not_matter() {
    let plain = "if a:\n\tb = '''x\ny'''\n";
    for saved in [plain.replace('\n', "\r\n"), plain.replace('\n', "\r"), format!("\u{feff}{}", plain.trim_end())] {
        assert_eq!(tree(&saved), tree(plain));
    }
}

#[test]
fn coding_lines() {
    assert_eq!(coding_line(b"#!/bin/python\r\n# -*- coding: latin-1 -*-\r\n"), Some("latin-1"));
    assert_eq!(coding_line(b"# vim: fileencoding=utf_8"), Some("utf_8"));
    assert_eq!(coding_line(b"x = 1\n# coding: latin-1\n"), None);
    assert_eq!(coding_line(b"\n\n# coding: latin-1\n"), None);
}

#[test]
fn names_are_normalised_and_escapes_decoded() {
    let (arena, mut warnings) = (Arena::new(), Vec::new());
    let module = parse(r"ﬁ = '\N{DIGIT ONE}\ud800' '\101\d'", &ParseOptions::default(), &arena, &mut warnings).unwrap();
    let Module::Module { body: [statement], .. } = module else { panic!("{module:?}") };
    let StmtKind::Assign { targets: [target], value, .. } = statement.kind else { panic!("{statement:?}") };
    assert!(matches!(target.kind, ExprKind::Name { id: "fi", .. }));
    assert!(matches!(value.kind, ExprKind::Constant { value: Literal::Str(b"1\xed\xa0\x80A\\d"), .. }));
    assert!(
        matches!(&warnings[..], [warning] if warning.message.starts_with(r#""\d" is an invalid escape sequence."#))
    );
}

#[test]
fn common_mistakes() {
    let sources = [
        "if x = 3: pass",
        "if x\n    pass",
        "def f():\nreturn",
        "  x = 1",
        "if x:\n    a\n  b",
        "if x:\n\ta\n        b",
        "f(a, b\nx = 1",
        "(1, 2]",
        "['é' 1]",
        "print 'hello'",
        "f() = 1",
        "f(a=1, b)",
        "f(x for x in y, 1)",
        "def f(a=1, b): pass",
        "try: pass\nx = 1",
        "x = 'abc",
        "x = 012",
        "a € b",
        "f'{x!z}'",
        "f'{}'",
        "x = {1: 2, 3}",
        "x = a if b",
        "x\0",
    ];
    let report = sources.map(|source| {
        let SyntaxError { kind, message, lineno, offset, end_lineno, end_offset } =
            failure(source, ParseOptions::default()).unwrap();
        format!("{source:?}\n    {kind:?} {lineno}:{offset}-{end_lineno}:{end_offset} {message}\n")
    });
    assert_snapshot!(report.concat());
}

#[test]
fn interactive_input_can_be_incomplete() {
    let options = ParseOptions {
        mode: Mode::Single,
        dont_imply_dedent: true,
        allow_incomplete_input: true,
        ..ParseOptions::default()
    };
    let kind = |source| failure(source, options).map(|error| error.kind);
    for source in ["if x:", "if x:\n    y", "(1,", "'''text", "x = \\\n"] {
        assert_eq!(kind(source), Some(ErrorKind::Incomplete), "{source:?}");
    }
    assert_eq!(kind("if x:\n    y\n"), None);
    assert_eq!(kind("x = = 1"), Some(ErrorKind::Syntax));
    assert_eq!(kind("1\n2"), Some(ErrorKind::Syntax));
}

#[test]
fn deep_nesting_is_refused() {
    let kind = |source: String| failure(&source, ParseOptions::default()).map(|error| error.kind);
    assert_eq!(kind("-".repeat(5000) + "x"), None);
    assert_eq!(kind("-".repeat(100_000) + "x"), Some(ErrorKind::Memory));
    assert_eq!(kind("lambda:".repeat(100_000) + "x"), Some(ErrorKind::Memory));
    assert_eq!(kind("(".repeat(100_000)), Some(ErrorKind::Syntax));
}
