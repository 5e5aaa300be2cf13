//! The rewrites that `ast.parse(optimize=...)` shows. The code generator makes the same ones as it goes.

use imugi_syntax::Arena;
use imugi_syntax::ast::*;

use crate::codegen::strings::formatting_as_f_string;
use crate::constants::{Pool, Value};
use crate::evaluate::pattern_constant;

/// A node that may have a simpler form.
pub trait Simplify<'a>: Sized {
    /// Rewrites this node alone, at an optimisation level. Its children are left for the caller's walk.
    fn simplified(self, _level: u8, _arena: &'a Arena) -> Self {
        self
    }
}

/// A body that has a docstring, without it.
pub(crate) fn without_docstring<'a>(body: Body<'a>, arena: &'a Arena) -> Body<'a> {
    let [Stmt { span, .. }] = *body else { return &body[1..] };
    let span = Span { end_lineno: span.lineno, end_col_offset: span.col_offset.saturating_add(4), ..span };
    arena.alloc([Stmt { kind: StmtKind::Pass, span }])
}

fn simplify_body<'a>(body: &mut Body<'a>, level: u8, arena: &'a Arena) {
    if level < 2 || docstring(body).is_none() {
        return;
    }
    let rest = arena.alloc_slice_copy(without_docstring(body, arena));
    // A string that comes first now must not be taken for the docstring.
    if let (Some((_, span)), StmtKind::Expr { value }) = (docstring(rest), rest[0].kind) {
        let value = arena.alloc(Expr { kind: ExprKind::JoinedStr { values: arena.alloc([value]) }, span });
        rest[0].kind = StmtKind::Expr { value };
    }
    *body = rest;
}

fn folded<'a>(expression: ExprRef<'a>, arena: &'a Arena) -> ExprRef<'a> {
    let value = match pattern_constant(&mut Pool::new(arena), expression) {
        Some(Value::Int(number)) => Literal::Int(number),
        Some(Value::BigInt(bytes)) => Literal::BigInt(bytes),
        Some(Value::Float(bits)) => Literal::Float(f64::from_bits(bits)),
        Some(Value::Complex(real, imaginary)) => Literal::Complex(f64::from_bits(real), f64::from_bits(imaginary)),
        _ => return expression,
    };
    arena.alloc(Expr { kind: ExprKind::Constant { value, kind: None }, span: expression.span })
}

impl<'a> Simplify<'a> for TypeIgnore<'a> {}
impl<'a> Simplify<'a> for ExceptHandler<'a> {}
impl<'a> Simplify<'a> for TypeParam<'a> {}

impl<'a> Simplify<'a> for Module<'a> {
    fn simplified(mut self, level: u8, arena: &'a Arena) -> Self {
        if let Module::Module { body, .. } = &mut self {
            simplify_body(body, level, arena);
        }
        self
    }
}

impl<'a> Simplify<'a> for Stmt<'a> {
    fn simplified(mut self, level: u8, arena: &'a Arena) -> Self {
        use StmtKind::*;
        if let FunctionDef { body, .. } | AsyncFunctionDef { body, .. } | ClassDef { body, .. } = &mut self.kind {
            simplify_body(body, level, arena);
        }
        self
    }
}

impl<'a> Simplify<'a> for Expr<'a> {
    fn simplified(self, level: u8, arena: &'a Arena) -> Self {
        let kind = match self.kind {
            ExprKind::Name { id: "__debug__", ctx: ExprContext::Load } => {
                ExprKind::Constant { value: Literal::Bool(level == 0), kind: None }
            }
            ExprKind::BinOp { left, op: Operator::Mod, right } => {
                formatting_as_f_string(left, right, arena).map_or(self.kind, |values| ExprKind::JoinedStr { values })
            }
            kind => kind,
        };
        Expr { kind, ..self }
    }
}

impl<'a> Simplify<'a> for Pattern<'a> {
    fn simplified(mut self, _: u8, arena: &'a Arena) -> Self {
        match &mut self.kind {
            PatternKind::MatchValue { value } => *value = folded(value, arena),
            PatternKind::MatchMapping { keys, .. } => {
                *keys = arena.alloc_slice_fill_iter(keys.iter().map(|key| folded(key, arena)));
            }
            _ => {}
        }
        self
    }
}
