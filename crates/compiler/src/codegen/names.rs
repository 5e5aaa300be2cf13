//! Loads, stores and deletes variables and attributes.

use imugi_bytecode::Opcode::{self, *};
use imugi_syntax::ast::{ExprContext, Span};

use super::Generator;
use super::unit::UnitKind;
use crate::symbols::Scope;

/// Narrows `span` to the line of the attribute's name, so that a chain of calls steps through its lines.
pub(super) fn at_attribute(mut span: Span, attribute: Span, name: &str) -> Span {
    if span.lineno != attribute.end_lineno {
        span.lineno = attribute.end_lineno;
        span.col_offset = attribute.end_col_offset.saturating_sub(name.chars().count() as i32);
        if span.col_offset < 0 {
            (span.col_offset, span.end_col_offset) = (-1, -1);
        }
        span.end_lineno = span.end_lineno.max(span.lineno);
        if span.lineno == span.end_lineno {
            span.end_col_offset = span.end_col_offset.max(span.col_offset);
        }
    }
    span
}

impl<'a> Generator<'a, '_> {
    pub(super) fn mangle(&self, name: &'a str) -> &'a str {
        self.table.mangle(self.unit.block, name)
    }

    /// Emits an instruction that takes an index into `co_names`, with `low_bits` where it has room for them.
    pub(super) fn emit_name_with(&mut self, span: Span, opcode: Opcode, name: &'a str, low_bits: u32) {
        let index = self.unit.names.insert_full(self.mangle(name)).0 as u32;
        let shift = match opcode {
            LoadAttr | LoadGlobal => 1,
            LoadSuperAttr => 2,
            _ => 0,
        };
        self.emit_with(span, opcode, index << shift | low_bits);
    }

    pub(super) fn emit_name(&mut self, span: Span, opcode: Opcode, name: &'a str) {
        self.emit_name_with(span, opcode, name, 0);
    }

    pub(super) fn cell_index(&mut self, name: &'a str) -> usize {
        self.unit.cells.get_index_of(name).unwrap_or_else(|| self.unit.free_index(name))
    }

    pub(super) fn load_variable(&mut self, span: Span, name: &'a str) {
        self.variable(span, name, ExprContext::Load);
    }

    pub(super) fn store_variable(&mut self, span: Span, name: &'a str) {
        self.variable(span, name, ExprContext::Store);
    }

    pub(super) fn variable(&mut self, span: Span, name: &'a str, context: ExprContext) {
        let name = self.mangle(name);
        let block = self.block();
        let (scope, is_function) = (block.symbol(name).scope, block.is_function_like());
        let is_load = context == ExprContext::Load;
        let checks_class_first = is_load && block.sees_class_scope;
        let loads_in_class = is_load && self.unit.kind == UnitKind::Class;
        let choose = |opcodes: [Opcode; 3]| opcodes[context as usize];
        match scope {
            Scope::Free | Scope::Cell => {
                let index = if scope == Scope::Free { self.unit.free_index(name) } else { self.cell_index(name) };
                if loads_in_class && !self.unit.in_inlined_comprehension {
                    self.emit(span, LoadLocals);
                } else if checks_class_first {
                    self.load_class_namespace(span);
                } else {
                    return self.emit_counted(span, choose([LoadDeref, StoreDeref, DeleteDeref]), index);
                }
                self.emit_counted(span, LoadFromDictOrDeref, index);
            }
            Scope::Local if is_function || self.unit.hidden_in_scope.contains(&name) => {
                let index = self.unit.locals.insert_full(name).0;
                self.emit_counted(span, choose([LoadFast, StoreFast, DeleteFast]), index);
            }
            Scope::GlobalImplicit if checks_class_first => {
                self.load_class_namespace(span);
                self.emit_name(span, LoadFromDictOrGlobals, name);
            }
            _ if scope == Scope::GlobalExplicit
                || scope == Scope::GlobalImplicit && is_function
                || loads_in_class && self.unit.in_inlined_comprehension =>
            {
                self.emit_name(span, choose([LoadGlobal, StoreGlobal, DeleteGlobal]), name);
            }
            _ => self.emit_name(span, choose([LoadName, StoreName, DeleteName]), name),
        }
    }

    fn load_class_namespace(&mut self, span: Span) {
        let index = self.unit.free_index("__classdict__");
        self.emit_counted(span, LoadDeref, index);
    }
}
