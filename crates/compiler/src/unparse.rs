//! Turns an annotation back into source text, for `from __future__ import annotations`.

use dashu_int::IBig;
use imugi_syntax::ast::*;
use imugi_syntax::with_stack;

use crate::evaluate::characters;

const TUPLE: u8 = 0;
const TEST: u8 = 1;
const OR: u8 = 2;
const AND: u8 = 3;
const NOT: u8 = 4;
const COMPARE: u8 = 5;
const BIT_OR: u8 = 6;
const FACTOR: u8 = 12;
const POWER: u8 = 13;
const AWAIT: u8 = 14;
const ATOM: u8 = 15;

pub fn unparse(expression: ExprRef) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.expression(expression, TEST);
    writer.0
}

pub fn repr(literal: Literal) -> String {
    match literal {
        Literal::None => "None".into(),
        Literal::Ellipsis => "...".into(),
        Literal::Bool(value) => if value { "True" } else { "False" }.into(),
        Literal::Int(value) => value.to_string(),
        Literal::BigInt(bytes) => IBig::from_le_bytes(bytes).to_string(),
        Literal::Float(value) => float_repr(value),
        Literal::Complex(real, imaginary) => {
            let part = |value| float_repr(value).trim_end_matches(".0").to_owned();
            match (real.to_bits(), imaginary.is_sign_negative()) {
                (0, _) => format!("{}j", part(imaginary)),
                (_, is_negative) => {
                    format!("({}{}{}j)", part(real), if is_negative { "" } else { "+" }, part(imaginary))
                }
            }
        }
        Literal::Str(text) => quoted(text, characters(text).map(code_point), true),
        Literal::Bytes(bytes) => format!("b{}", quoted(bytes, bytes.iter().map(|&byte| byte.into()), false)),
        Literal::Tuple([item]) => format!("({},)", with_stack(|| repr(*item))),
        Literal::Tuple(items) => format!("({})", joined(items)),
        Literal::FrozenSet([]) => "frozenset()".into(),
        Literal::FrozenSet(items) => format!("frozenset({{{}}})", joined(items)),
    }
}

fn joined(items: &[Literal]) -> String {
    with_stack(|| Vec::from_iter(items.iter().copied().map(repr)).join(", "))
}

fn float_repr(value: f64) -> String {
    // Rust switches to an exponent at the same magnitudes as Python, but does not sign or pad it.
    let text = format!("{value:?}").replace("inf", "1e309").to_lowercase();
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) if value.is_finite() => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

fn code_point(character: &[u8]) -> u32 {
    let lead = if character.len() == 1 { character[0] } else { character[0] & 0x7f >> character.len().min(7) };
    character[1..].iter().fold(lead.into(), |code, &byte| code << 6 | u32::from(byte & 63))
}

fn quoted(raw: &[u8], codes: impl Iterator<Item = u32>, is_text: bool) -> String {
    let quote = if raw.contains(&b'\'') && !raw.contains(&b'"') { '"' } else { '\'' };
    let mut text = String::from(quote);
    for code in codes {
        match char::from_u32(code) {
            Some(letter) if letter == quote || matches!(letter, '\\' | '\n' | '\r' | '\t') => {
                text.extend(letter.escape_default())
            }
            Some(letter @ ' '..='~') => text.push(letter),
            // After the first character, Rust escapes exactly the characters that Python calls non-printable.
            Some(letter) if is_text && format!("a{letter}").escape_debug().count() == 2 => text.push(letter),
            _ if code < 0x100 => text += &format!("\\x{code:02x}"),
            _ if code < 0x1_0000 => text += &format!("\\u{code:04x}"),
            _ => text += &format!("\\U{code:08x}"),
        }
    }
    text.push(quote);
    text
}

fn binary_operator(operator: Operator) -> (&'static str, u8) {
    match operator {
        Operator::BitOr => (" | ", BIT_OR),
        Operator::BitXor => (" ^ ", BIT_OR + 1),
        Operator::BitAnd => (" & ", BIT_OR + 2),
        Operator::LShift => (" << ", BIT_OR + 3),
        Operator::RShift => (" >> ", BIT_OR + 3),
        Operator::Add => (" + ", BIT_OR + 4),
        Operator::Sub => (" - ", BIT_OR + 4),
        Operator::Mult => (" * ", BIT_OR + 5),
        Operator::MatMult => (" @ ", BIT_OR + 5),
        Operator::Div => (" / ", BIT_OR + 5),
        Operator::Mod => (" % ", BIT_OR + 5),
        Operator::FloorDiv => (" // ", BIT_OR + 5),
        Operator::Pow => (" ** ", POWER),
    }
}

fn precedence(expression: ExprRef) -> u8 {
    match expression.kind {
        ExprKind::Tuple { elts: [_, ..], .. } | ExprKind::NamedExpr { .. } => TUPLE,
        ExprKind::Lambda { .. } | ExprKind::IfExp { .. } => TEST,
        ExprKind::BoolOp { op: BoolOperator::Or, .. } => OR,
        ExprKind::BoolOp { .. } => AND,
        ExprKind::UnaryOp { op: UnaryOperator::Not, .. } => NOT,
        ExprKind::UnaryOp { .. } => FACTOR,
        ExprKind::Compare { .. } => COMPARE,
        ExprKind::BinOp { op, .. } => binary_operator(op).1,
        ExprKind::Await { .. } => AWAIT,
        _ => ATOM,
    }
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend(text.as_bytes());
        self
    }

    /// Writes `expression`, in parentheses if it binds more loosely than `level`.
    fn expression(&mut self, expression: ExprRef, level: u8) -> &mut Self {
        let own = precedence(expression);
        let (open, close) = if level > own { ("(", ")") } else { ("", "") };
        self.text(open);
        with_stack(|| self.bare(expression, own));
        self.text(close)
    }

    fn each<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            write(self.text(if index == 0 { "" } else { separator }), item);
        }
        self
    }

    fn items(&mut self, items: Exprs) -> &mut Self {
        self.each(", ", items, |this, item| this.expression(item, TEST))
    }

    fn optional(&mut self, prefix: &str, expression: Option<ExprRef>) -> &mut Self {
        match expression {
            Some(expression) => self.text(prefix).expression(expression, TEST),
            None => self,
        }
    }

    fn bare(&mut self, expression: ExprRef, own: u8) -> &mut Self {
        use ExprKind::*;
        match expression.kind {
            Name { id, .. } => self.text(id),
            Constant { value, kind } => self.text(kind.unwrap_or_default()).text(&repr(value)),
            BoolOp { values, .. } => self
                .each(if own == OR { " or " } else { " and " }, values, |this, value| this.expression(value, own + 1)),
            NamedExpr { target, value } => self.expression(target, ATOM).text(" := ").expression(value, ATOM),
            BinOp { left, op, right } => {
                let (left_level, right_level) = if own == POWER { (own + 1, own) } else { (own, own + 1) };
                self.expression(left, left_level).text(binary_operator(op).0).expression(right, right_level)
            }
            UnaryOp { op, operand } => self.text(["~", "not ", "+", "-"][op as usize]).expression(operand, own),
            Lambda { args, body } => self.text("lambda").parameters(args).text(": ").expression(body, TEST),
            IfExp { test, body, orelse } => {
                self.expression(body, OR).text(" if ").expression(test, OR).text(" else ").expression(orelse, TEST)
            }
            Dict { keys, values } => self
                .text("{")
                .each(", ", keys.iter().zip(values), |this, (key, value)| match key {
                    Some(key) => this.expression(key, TEST).text(": ").expression(value, TEST),
                    None => this.text("**").expression(value, BIT_OR),
                })
                .text("}"),
            Set { elts } => self.text("{").items(elts).text("}"),
            List { elts, .. } => self.text("[").items(elts).text("]"),
            Tuple { elts: [], .. } => self.text("()"),
            Tuple { elts, .. } => self.items(elts).text(if elts.len() == 1 { "," } else { "" }),
            ListComp { elt, generators } => self.text("[").expression(elt, TEST).clauses(generators).text("]"),
            SetComp { elt, generators } => self.text("{").expression(elt, TEST).clauses(generators).text("}"),
            GeneratorExp { elt, generators } => self.text("(").expression(elt, TEST).clauses(generators).text(")"),
            DictComp { key, value, generators } => {
                self.text("{").expression(key, TEST).text(": ").expression(value, TEST).clauses(generators).text("}")
            }
            Await { value } => self.text("await ").expression(value, ATOM),
            Yield { value } => self.text("(yield").optional(" ", value).text(")"),
            YieldFrom { value } => self.text("(yield from ").expression(value, TEST).text(")"),
            Compare { left, ops, comparators } => {
                const SYMBOLS: [&str; 10] =
                    [" == ", " != ", " < ", " <= ", " > ", " >= ", " is ", " is not ", " in ", " not in "];
                self.expression(left, BIT_OR).each("", ops.iter().zip(comparators), |this, (&op, right)| {
                    this.text(SYMBOLS[op as usize]).expression(right, BIT_OR)
                })
            }
            Call { func, args: [only @ Expr { kind: GeneratorExp { .. }, .. }], keywords: [] } => {
                self.expression(func, ATOM).expression(only, TEST)
            }
            Call { func, args, keywords } => {
                self.expression(func, ATOM).text("(").items(args);
                self.text(if args.is_empty() || keywords.is_empty() { "" } else { ", " });
                self.each(", ", keywords, |this, keyword| match keyword.arg {
                    Some(name) => this.text(name).text("=").expression(keyword.value, TEST),
                    None => this.text("**").expression(keyword.value, TEST),
                });
                self.text(")")
            }
            Attribute { value, attr, .. } => {
                let is_integer = matches!(value.kind, Constant { value: Literal::Int(_) | Literal::BigInt(_), .. });
                self.expression(value, ATOM).text(if is_integer { " ." } else { "." }).text(attr)
            }
            Subscript { value, slice, .. } => self.expression(value, ATOM).text("[").expression(slice, TUPLE).text("]"),
            Starred { value, .. } => self.text("*").expression(value, BIT_OR),
            Slice { lower, upper, step } => self.optional("", lower).text(":").optional("", upper).optional(":", step),
            JoinedStr { .. } | TemplateStr { .. } => {
                let mut contents = Writer::default();
                contents.string_part(expression);
                self.text(if matches!(expression.kind, JoinedStr { .. }) { "f" } else { "t" });
                self.text(&repr(Literal::Str(&contents.0)))
            }
            FormattedValue { .. } | Interpolation { .. } => self.string_part(expression),
        }
    }

    fn clauses(&mut self, clauses: &[Comprehension]) -> &mut Self {
        self.each("", clauses, |this, clause| {
            this.text(if clause.is_async != 0 { " async for " } else { " for " }).expression(clause.target, TUPLE);
            this.text(" in ").expression(clause.iter, OR);
            this.each("", clause.ifs, |this, condition| this.text(" if ").expression(condition, OR))
        })
    }

    fn parameters(&mut self, arguments: &Arguments) -> &mut Self {
        let positional = arguments.posonlyargs.len() + arguments.args.len();
        let missing = std::iter::repeat_n(None, positional.saturating_sub(arguments.defaults.len()));
        let defaults = missing.chain(arguments.defaults.iter().copied().map(Some));
        let names = arguments.posonlyargs.iter().chain(arguments.args);
        let mut parts: Vec<_> = names.zip(defaults).map(|(parameter, default)| ("", parameter.arg, default)).collect();
        if !arguments.posonlyargs.is_empty() {
            parts.insert(arguments.posonlyargs.len(), ("/", "", None));
        }
        if arguments.vararg.is_some() || !arguments.kwonlyargs.is_empty() {
            parts.push(("*", arguments.vararg.map_or("", |parameter| parameter.arg), None));
        }
        parts.extend(
            arguments
                .kwonlyargs
                .iter()
                .zip(arguments.kw_defaults)
                .map(|(parameter, &default)| ("", parameter.arg, default)),
        );
        parts.extend(arguments.kwarg.map(|parameter| ("**", parameter.arg, None)));
        self.text(if positional > 0 { " " } else { "" });
        self.each(", ", parts, |this, (mark, name, default)| this.text(mark).text(name).optional("=", default))
    }

    fn string_part(&mut self, part: ExprRef) -> &mut Self {
        let mut field = Writer::default();
        let (conversion, format_spec) = match part.kind {
            ExprKind::JoinedStr { values } | ExprKind::TemplateStr { values } => {
                return with_stack(|| self.each("", values, |this, part| this.string_part(part)));
            }
            ExprKind::Constant { value: Literal::Str(text), .. } => {
                let doubled = |&byte: &u8| std::iter::repeat_n(byte, 1 + usize::from(matches!(byte, b'{' | b'}')));
                self.0.extend(text.iter().flat_map(doubled));
                return self;
            }
            ExprKind::Interpolation { str: Literal::Str(text), conversion, format_spec, .. } => {
                field.0.extend(text);
                (conversion, format_spec)
            }
            ExprKind::FormattedValue { value, conversion, format_spec }
            | ExprKind::Interpolation { value, conversion, format_spec, .. } => {
                field.expression(value, OR);
                (conversion, format_spec)
            }
            _ => return self.expression(part, TEST),
        };
        self.text(if field.0.starts_with(b"{") { "{ " } else { "{" }).0.extend(field.0);
        if let Ok(letter) = u8::try_from(conversion) {
            self.0.extend([b'!', letter]);
        }
        self.each("", format_spec, |this, spec| this.text(":").string_part(spec)).text("}")
    }
}
