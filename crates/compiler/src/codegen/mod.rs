//! Walks the tree and emits instructions. This file holds the generator's state and its emitting primitives.

mod annotations;
mod calls;
mod collections;
mod comprehensions;
mod definitions;
mod exceptions;
mod expressions;
mod lints;
mod names;
mod patterns;
mod statements;
pub(crate) mod strings;
mod unit;
mod unwind;

use imugi_bytecode::CodeUnit;
use imugi_bytecode::Opcode::*;
use imugi_syntax::ast::{ExprContext, ExprKind, ExprRef, Literal, Module, Span, docstring};
use imugi_syntax::{Arena, Warning, with_stack};

use self::unit::{Unit, UnitKind};
use crate::Outcome;
use crate::constants::{Pool, Value};
use crate::instruction::{Instruction, NOWHERE, Op};
use crate::symbols::{Block, SymbolTable};

#[derive(Clone, Copy)]
struct Label(u32);

struct Generator<'a, 'w> {
    table: SymbolTable<'a>,
    pool: Pool<'a>,
    filename: &'w str,
    optimize: u8,
    is_interactive: bool,
    /// The code object being generated, and those around it.
    unit: Unit<'a>,
    outer_units: Vec<Unit<'a>>,
    warnings: &'w mut Vec<Warning>,
    depth: u32,
}

pub fn generate<'a>(
    module: &Module<'a>,
    table: SymbolTable<'a>,
    filename: &str,
    optimize: u8,
    arena: &'a Arena,
    warnings: &mut Vec<Warning>,
) -> Outcome<CodeUnit> {
    let unit = Unit::new(&table, SymbolTable::MODULE, UnitKind::Module, "<module>", 1);
    let is_interactive = matches!(module, Module::Interactive { .. });
    let (pool, outer_units) = (Pool::new(arena), Vec::new());
    let mut generator =
        Generator { table, pool, filename, optimize, is_interactive, unit, outer_units, warnings, depth: 0 };
    if let Module::Module { body, .. } | Module::Interactive { body } = *module {
        let drops_docstring = optimize >= 2 && !is_interactive && docstring(body).is_some();
        let kept = if drops_docstring { crate::simplify::without_docstring(body, arena) } else { body };
        let span = kept.first().map_or(line_start(1), |first| first.span);
        if generator.block().has_conditional_annotations {
            generator.emit_with(span, BuildSet, 0);
            generator.emit_name(span, StoreName, "__conditional_annotations__");
        }
        generator.namespace_body(span, body)?;
        generator.load(NOWHERE, Value::None);
    } else if let Module::Expression { body } = *module {
        generator.expression(body)?;
    }
    generator.emit(NOWHERE, ReturnValue);
    let unit = std::mem::take(&mut generator.unit);
    Ok(generator.assemble(unit))
}

/// The empty range at the start of a line.
fn line_start(lineno: i32) -> Span {
    Span { lineno, end_lineno: lineno, col_offset: 0, end_col_offset: 0 }
}

impl<'a> Generator<'a, '_> {
    fn block(&self) -> &Block<'a> {
        &self.table[self.unit.block]
    }

    fn nested(&mut self, generate: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.depth += 1;
        let outcome = if self.depth.is_multiple_of(4) { with_stack(|| generate(self)) } else { generate(self) };
        self.depth -= 1;
        outcome
    }

    fn emit(&mut self, span: Span, op: impl Into<Op>) {
        self.emit_with(span, op, 0);
    }

    fn emit_with(&mut self, span: Span, op: impl Into<Op>, arg: u32) {
        self.unit.code.push(Instruction::new(op, arg, span));
    }

    fn emit_counted(&mut self, span: Span, op: impl Into<Op>, count: usize) {
        self.emit_with(span, op, count as u32);
    }

    fn emit_all(&mut self, span: Span, steps: &[(imugi_bytecode::Opcode, u32)]) {
        self.unit.code.extend(steps.iter().map(|&(opcode, arg)| Instruction::new(opcode, arg, span)));
    }

    fn labels<const N: usize>(&mut self) -> [Label; N] {
        std::array::from_fn(|_| {
            self.unit.labels += 1;
            Label(self.unit.labels - 1)
        })
    }

    fn place(&mut self, label: Label) {
        self.emit_with(NOWHERE, Op::Label, label.0);
    }

    fn jump(&mut self, span: Span, op: impl Into<Op>, target: Label) {
        self.emit_with(span, op, target.0);
    }

    /// A jump over the rest of a construct, which the source does not spell.
    fn skip_to(&mut self, target: Label) {
        self.jump(NOWHERE, Op::JumpNoInterrupt, target);
    }

    fn add_constant(&mut self, value: Value<'a>) -> usize {
        self.unit.constants.insert_full(self.pool.intern(value)).0
    }

    fn load(&mut self, span: Span, value: Value<'a>) {
        let index = self.add_constant(value);
        self.emit_counted(span, LoadConst, index);
    }

    fn load_literal(&mut self, span: Span, literal: Literal<'a>) {
        let value = self.pool.literal(literal);
        self.load(span, value);
    }

    fn load_texts(&mut self, span: Span, texts: impl IntoIterator<Item = &'a str>) {
        let tuple = self.pool.tuple(texts.into_iter().map(Value::text));
        self.load(span, tuple);
    }

    /// The value of a literal, or of `__debug__`.
    fn literal_of(&self, expression: ExprRef<'a>) -> Option<Literal<'a>> {
        match expression.kind {
            ExprKind::Constant { value, .. } => Some(value),
            ExprKind::Name { id: "__debug__", ctx: ExprContext::Load } => Some(Literal::Bool(self.optimize == 0)),
            _ => None,
        }
    }
}
