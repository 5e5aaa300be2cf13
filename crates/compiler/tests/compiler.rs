//! Listings of compiled programs, which match CPython 3.14's, and the compiler's diagnostics.

use std::fmt::Write;

use imugi_bytecode::{CodeUnit, Constant, Opcode, exception_entries, instructions, line_for};
use imugi_compiler::{ErrorKind, Mode, Options, compile};
use insta::assert_snapshot;

fn describe(constant: &Constant) -> String {
    let list = |items: &[Constant]| items.iter().map(describe).collect::<Vec<_>>().join(", ");
    match constant {
        Constant::Int(value) => value.to_string(),
        Constant::Str(text) => format!("'{}'", text.escape_ascii()),
        Constant::Tuple(items) => format!("({})", list(items)),
        Constant::FrozenSet(items) => format!("{{{}}}", list(items)),
        Constant::Code(code) => format!("<code {}>", code.qualname),
        other => format!("{other:?}"),
    }
}

fn write_listing(code: &CodeUnit, text: &mut String) -> std::fmt::Result {
    writeln!(
        text,
        "{} flags={:#x} stack={} {:?} {:?}",
        code.qualname, code.flags, code.stacksize, code.localsplusnames, code.names
    )?;
    for instruction in instructions(&code.code).map(Result::unwrap) {
        let operand = match instruction.jump_target() {
            Some(target) => format!(" to {target}"),
            None if instruction.opcode.has_const() => format!(" {}", describe(&code.consts[instruction.arg as usize])),
            None if instruction.opcode.has_arg() => format!(" {}", instruction.arg),
            None => String::new(),
        };
        let line =
            line_for(&code.linetable, code.firstlineno, instruction.index).map_or("-".into(), |line| line.to_string());
        writeln!(text, "{line:>3} {:>4} {}{operand}", instruction.start, instruction.opcode.name())?;
    }
    for entry in exception_entries(&code.exceptiontable) {
        writeln!(text, "  {}..{} handled at {}, depth {}", entry.start, entry.end, entry.target, entry.depth)?;
    }
    code.consts
        .iter()
        .try_for_each(|constant| if let Constant::Code(child) = constant { write_listing(child, text) } else { Ok(()) })
}

fn listing_with(source: &str, options: Options) -> String {
    let mut text = format!("{source}\n\n");
    write_listing(&compile(source, "test.py", &options).unwrap().code, &mut text).unwrap();
    text
}

fn listing(source: &str) -> String {
    listing_with(source, Options::default())
}

#[test]
fn loops_and_locals() {
    assert_snapshot!(listing(
        "def f(a, b):\n    for x in [1, 2, 3]:\n        if x is None or a < x < b:\n            break\n        a, b = b, a\n    return x"
    ));
}

#[test]
fn exceptions() {
    assert_snapshot!(listing(
        "def f(a):\n    try:\n        with a as b:\n            return b\n    except E as e:\n        pass\n    finally:\n        g()"
    ));
}

#[test]
fn comprehensions_and_closures() {
    assert_snapshot!(listing("def f(a):\n    b = [lambda: x for x in a if x]\n    return any(y for y in b)"));
}

#[test]
fn generic_class_with_annotations() {
    assert_snapshot!(listing("class C[T](B):\n    'Doc.'\n    x: T\n    def m(self):\n        self.__y = super().m()"));
}

#[test]
fn patterns() {
    assert_snapshot!(listing(
        "match v:\n    case [a, *_, b] | {'k': b, **a}:\n        pass\n    case P(x=-1):\n        pass"
    ));
}

#[test]
fn coroutines() {
    assert_snapshot!(listing("async def f(a):\n    async for x in a:\n        yield await x"));
}

#[test]
fn annotations_as_strings() {
    assert_snapshot!(listing("from __future__ import annotations\nx: A[(1+2)*3, 1e16, \"it's\"]|(lambda a,*,b=1: -a)"));
}

#[test]
fn optimisation_drops_assertions_and_docstrings() {
    assert_snapshot!(listing_with(
        "'Doc.'\nassert a\nif __debug__:\n    b()",
        Options { optimize: 2, ..Options::default() }
    ));
}

/// The constant that an expression folds to, if it folds.
fn folded(source: &str) -> Option<String> {
    let code = compile(source, "test.py", &Options { mode: Mode::Eval, ..Options::default() }).unwrap().code;
    match instructions(&code.code).map(Result::unwrap).collect::<Vec<_>>()[..] {
        [_, load, _] if load.opcode == Opcode::LoadSmallInt => Some(load.arg.to_string()),
        [_, load, _] => Some(describe(&code.consts[load.arg as usize])),
        _ => None,
    }
}

#[test]
fn constants_fold_to_pythons_values() {
    for (source, value) in [
        ("-7 // 2, -7 % 2, 7 % -2", "(-4, 1, -1)"),
        ("2 ** 64 - 1 >> 60", "15"),
        ("1 / 3, 0 / -1, -7.5 % 2", "(Float(0.3333333333333333), Float(-0.0), Float(0.5))"),
        ("True & False, True + True", "(Bool(false), 2)"),
        ("1 - 2j, 2j ** 2", "(Complex(1.0, -2.0), Complex(-4.0, 0.0))"),
        ("('ab' * 2 + 'c')[::2]", "'aac'"),
        ("b'ab'[-1], (1, 2, 3)[1:]", "(98, (2, 3))"),
    ] {
        assert_eq!(folded(source).as_deref(), Some(value), "{source}");
    }
}

#[test]
fn failing_or_large_operations_are_left_to_run_time() {
    for source in ["1 / 0", "1 << -1", "2 ** 200", "'a' * 5000", "(1,)[2]", "0.0 ** -1", "'a' + 1", "~True"] {
        assert_eq!(folded(source), None, "{source}");
    }
}

#[test]
fn diagnostics() {
    let sources = [
        "return 1",
        "while x:\n    pass\nelse:\n    break",
        "def f(a, a): pass",
        "def f():\n    nonlocal x",
        "def f():\n    x = 1\n    global x",
        "def f():\n    await x",
        "[(i := 0) for i in x]",
        "f(a=1, a=2)",
        "a, *b, *c = x",
        "x = 1\nfrom __future__ import annotations",
        "match x:\n    case y: pass\n    case 1: pass",
        "match x:\n    case {1: a, 1.0: b}: pass",
        "x is 'a'",
        "assert (x, 'why')",
        "[(1, 2) (3, 4)]",
        "def f():\n    try: pass\n    finally: return",
    ];
    let report = sources.map(|source| match compile(source, "test.py", &Options::default()) {
        Ok(compiled) => format!("{source:?}\n    warning {}\n", compiled.warnings[0].as_error),
        Err(error) => format!("{source:?}\n    error {error}\n"),
    });
    assert_snapshot!(report.concat());
}

#[test]
fn long_chains_compile_or_are_refused_on_a_small_stack() {
    let outcome = |link: &str, count| compile(&format!("a{}", link.repeat(count)), "test.py", &Options::default());
    for link in ["+a", ".b", "()", "[0]"] {
        assert!(outcome(link, 15_000).is_ok());
        assert_eq!(outcome(link, 100_000).unwrap_err().kind, ErrorKind::Recursion);
    }
}
