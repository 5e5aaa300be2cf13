//! One code object under construction, from entering its scope to assembling it.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::{function_attribute, intrinsic1, resume};
use imugi_bytecode::{CodeUnit, flags, local_kind};
use imugi_syntax::ast::{ExprRef, Span};

use super::annotations::DeferredAnnotation;
use super::unwind::Construct;
use super::{Generator, line_start};
use crate::assemble::assemble;
use crate::constants::{ConstantId, Value};
use crate::flow::Graph;
use crate::instruction::{Instruction, NOWHERE, Op};
use crate::symbols::{BlockId, Scope, Symbol, SymbolTable, is_class_cell, usage};
use crate::{IndexSet, Outcome};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum UnitKind {
    #[default]
    Module,
    Class,
    Function,
    Lambda,
    Comprehension,
    /// Annotations, type parameters and the like.
    Annotations,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Signature {
    pub positional_only: usize,
    /// Includes the positional-only parameters.
    pub positional: usize,
    pub keyword_only: usize,
    pub has_varargs: bool,
    pub has_varkeywords: bool,
}

#[derive(Default)]
pub(super) struct Unit<'a> {
    pub block: BlockId,
    pub kind: UnitKind,
    pub name: &'a str,
    pub qualname: &'a str,
    pub first_line: i32,
    pub signature: Signature,
    pub has_docstring: bool,
    pub code: Vec<Instruction>,
    pub labels: u32,
    pub constants: IndexSet<ConstantId>,
    pub names: IndexSet<&'a str>,
    pub locals: IndexSet<&'a str>,
    /// Until assembly, an instruction numbers the cells from zero, and the free variables after them.
    pub cells: IndexSet<&'a str>,
    pub free: IndexSet<&'a str>,
    /// Variables of comprehensions inlined in a module or class, and those of them now in scope.
    pub hidden: IndexSet<&'a str>,
    pub hidden_in_scope: Vec<&'a str>,
    pub in_inlined_comprehension: bool,
    pub in_conditional: bool,
    pub constructs: Vec<Construct<'a>>,
    pub annotations: Vec<DeferredAnnotation<'a>>,
    pub conditional_annotations: i64,
    pub static_attributes: IndexSet<&'a str>,
}

impl<'a> Unit<'a> {
    pub fn new(table: &SymbolTable<'a>, id: BlockId, kind: UnitKind, name: &'a str, first_line: i32) -> Self {
        let block = &table[id];
        let sorted = |scope, usage| {
            let wanted = |symbol: &Symbol| symbol.scope == scope || symbol.has(usage);
            let mut names: IndexSet<_> =
                block.symbols.iter().filter(|(_, symbol)| wanted(symbol)).map(|(&name, _)| name).collect();
            names.sort_unstable();
            names
        };
        let mut cells = sorted(Scope::Cell, usage::COMPREHENSION_CELL);
        cells.extend(block.needs_class_cell.then_some("__class__"));
        cells.extend(block.needs_classdict_cell.then_some("__classdict__"));
        cells.extend(block.has_conditional_annotations.then_some("__conditional_annotations__"));
        let start = Span { lineno: if kind == UnitKind::Module { 0 } else { first_line }, ..line_start(first_line) };
        let mut code = Vec::with_capacity(64);
        code.push(Instruction::new(Resume, resume::AT_START, start));
        let (locals, free) = (block.parameters.iter().copied().collect(), sorted(Scope::Free, usage::FREE_IN_METHOD));
        Self { block: id, kind, name, qualname: name, first_line, code, locals, cells, free, ..Self::default() }
    }

    pub fn free_index(&mut self, name: &'a str) -> usize {
        self.cells.len() + self.free.insert_full(name).0
    }

    /// Every variable's name and kind, in the order of the frame's slots.
    fn variables(&self) -> (Vec<String>, Vec<u8>) {
        let Signature { positional_only, positional, keyword_only, has_varargs, has_varkeywords } = self.signature;
        let parameter_kinds = [
            (local_kind::ARG_POSITIONAL, positional_only),
            (local_kind::ARG_POSITIONAL | local_kind::ARG_KEYWORD, positional - positional_only),
            (local_kind::ARG_KEYWORD, keyword_only),
            (local_kind::ARG_VARIADIC | local_kind::ARG_POSITIONAL, has_varargs.into()),
            (local_kind::ARG_VARIADIC | local_kind::ARG_KEYWORD, has_varkeywords.into()),
        ];
        let mut parameter_kinds =
            parameter_kinds.into_iter().flat_map(|(kind, count)| std::iter::repeat_n(kind, count));
        let locals = self.locals.iter().map(|name| {
            let hidden = if self.hidden.contains(name) { local_kind::HIDDEN } else { 0 };
            let cell = if self.cells.contains(name) { local_kind::CELL } else { 0 };
            (name, local_kind::LOCAL | parameter_kinds.next().unwrap_or(0) | hidden | cell)
        });
        let cells = self.cells.difference(&self.locals).map(|name| (name, local_kind::CELL));
        let free = self.free.iter().map(|name| (name, local_kind::FREE));
        locals.chain(cells).chain(free).map(|(&name, kind)| (name.to_owned(), kind)).unzip()
    }

    /// Renumbers cells and free variables as frame slots, and adds the instructions that set up the frame.
    fn prepare_frame(&self, graph: &mut Graph, is_suspendable: bool) {
        let mut fresh = self.locals.len()..;
        let mut slots: Vec<_> =
            self.cells.iter().filter_map(|name| self.locals.get_index_of(name).or_else(|| fresh.next())).collect();
        let mut cell_slots = slots.clone();
        cell_slots.sort_unstable();
        slots.extend(fresh.take(self.free.len()));
        for instruction in graph.instructions_mut() {
            if let Op::LoadClosure | Op::Real(MakeCell | LoadDeref | StoreDeref | DeleteDeref | LoadFromDictOrDeref) =
                instruction.op
            {
                instruction.arg = slots[instruction.arg as usize] as u32;
            }
        }
        let copy = (!self.free.is_empty()).then(|| Instruction::new(CopyFreeVars, self.free.len() as u32, NOWHERE));
        let cells = cell_slots.into_iter().map(|slot| Instruction::new(MakeCell, slot as u32, NOWHERE));
        let line = Span { lineno: self.first_line, end_lineno: self.first_line, ..NOWHERE };
        let suspend = [ReturnGenerator, PopTop].map(|opcode| Instruction::new(opcode, 0, line));
        let prologue = copy.into_iter().chain(cells).chain(suspend.into_iter().filter(|_| is_suspendable));
        graph.blocks[0].code.splice(..0, prologue.collect::<Vec<_>>());
    }
}

/// A finished code object, waiting to be made into a function.
pub(super) struct Child<'a> {
    block: BlockId,
    free: IndexSet<&'a str>,
}

impl<'a> Generator<'a, '_> {
    /// Generates a nested code object. `body` must end every path with a return.
    pub(super) fn child(
        &mut self,
        block: BlockId,
        kind: UnitKind,
        name: &'a str,
        first_line: i32,
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome<Child<'a>> {
        let unit = Unit { qualname: self.qualify(name, kind), ..Unit::new(&self.table, block, kind, name, first_line) };
        self.outer_units.push(std::mem::replace(&mut self.unit, unit));
        body(self)?;
        let outer = self.outer_units.pop().unwrap_or_default();
        let unit = std::mem::replace(&mut self.unit, outer);
        let free = unit.free.clone();
        let code = self.assemble(unit);
        self.pool.code.insert(block, Box::new(code));
        Ok(Child { block, free })
    }

    fn qualify(&self, name: &'a str, kind: UnitKind) -> &'a str {
        let parent = match self.outer_units.last() {
            Some(grandparent) if self.unit.kind == UnitKind::Annotations => grandparent,
            _ => &self.unit,
        };
        let is_declared_global = matches!(kind, UnitKind::Function | UnitKind::Class)
            && self.table[parent.block].symbol(self.table.mangle(parent.block, name)).scope == Scope::GlobalExplicit;
        if parent.kind == UnitKind::Module || is_declared_global {
            return name;
        }
        let separator = if matches!(parent.kind, UnitKind::Function | UnitKind::Lambda) { ".<locals>." } else { "." };
        self.pool.arena.alloc_str(&[parent.qualname, separator, name].concat())
    }

    /// Pushes a function. The values of its other `attributes` are already on the stack.
    pub(super) fn make_function(&mut self, span: Span, child: Child<'a>, mut attributes: u32) {
        use function_attribute::*;
        for &name in &child.free {
            let is_own = self.unit.kind == UnitKind::Class && is_class_cell(name)
                || self.block().symbol(name).scope == Scope::Cell;
            let index = self.unit.cells.get_index_of(name).filter(|_| is_own || !self.unit.free.contains(name));
            let index = index.unwrap_or_else(|| self.unit.free_index(name));
            self.emit_counted(span, Op::LoadClosure, index);
        }
        if !child.free.is_empty() {
            attributes |= CLOSURE;
            self.emit_counted(span, BuildTuple, child.free.len());
        }
        self.load(span, Value::Code(child.block));
        self.emit(span, MakeFunction);
        for attribute in
            [CLOSURE, ANNOTATE, KWDEFAULTS, DEFAULTS].into_iter().filter(|attribute| attributes & attribute != 0)
        {
            self.emit_with(span, SetFunctionAttribute, attribute);
        }
    }

    pub(super) fn return_none(&mut self) {
        self.load(NOWHERE, Value::None);
        self.emit(NOWHERE, ReturnValue);
    }

    pub(super) fn return_value(&mut self, span: Span, value: ExprRef<'a>) -> Outcome {
        self.expression(value)?;
        self.emit(span, ReturnValue);
        Ok(())
    }

    /// Wraps the whole unit in the handler that turns `StopIteration` into `RuntimeError` (PEP 479).
    pub(super) fn guard_stop_iteration(&mut self) {
        let [handler] = self.labels();
        self.unit.code.insert(0, Instruction::new(Op::SetupCleanup, handler.0, NOWHERE));
        self.place(handler);
        self.emit_all(NOWHERE, &[(CallIntrinsic1, intrinsic1::STOPITERATION_ERROR), (Reraise, 1)]);
    }

    fn code_flags(&self, unit: &Unit) -> u32 {
        let block = &self.table[unit.block];
        let is_function = block.is_function_like();
        let conditions = [
            (is_function, flags::OPTIMIZED | flags::NEWLOCALS),
            (is_function && block.is_nested, flags::NESTED),
            (
                is_function && block.is_generator,
                if block.is_coroutine { flags::ASYNC_GENERATOR } else { flags::GENERATOR },
            ),
            (block.is_coroutine && !block.is_generator, flags::COROUTINE),
            (unit.signature.has_varargs, flags::VARARGS),
            (unit.signature.has_varkeywords, flags::VARKEYWORDS),
            (unit.has_docstring, flags::HAS_DOCSTRING),
            (block.is_method, flags::METHOD),
        ];
        conditions
            .iter()
            .filter(|(holds, _)| *holds)
            .fold(self.table.flags & flags::FUTURE_MASK, |all, (_, flag)| all | flag)
    }

    pub(super) fn assemble(&mut self, mut unit: Unit<'a>) -> CodeUnit {
        let flags = self.code_flags(&unit);
        let is_suspendable = flags & (flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR) != 0;
        let mut graph = Graph::new(&unit.code, unit.labels as usize);
        let parameters = self.table[unit.block].parameters.len();
        let constants =
            graph.optimize(&mut self.pool, std::mem::take(&mut unit.constants), unit.locals.len(), parameters);
        let stacksize = graph.measure_stack().max(1);
        unit.prepare_frame(&mut graph, is_suspendable);
        graph.lower();
        let (localsplusnames, localspluskinds) = unit.variables();
        let mut code = CodeUnit {
            argcount: unit.signature.positional as u32,
            posonlyargcount: unit.signature.positional_only as u32,
            kwonlyargcount: unit.signature.keyword_only as u32,
            stacksize,
            flags,
            firstlineno: unit.first_line as u32,
            consts: constants.into_iter().map(|constant| self.pool.export(constant)).collect(),
            names: unit.names.iter().map(|&name| name.to_owned()).collect(),
            localsplusnames,
            localspluskinds,
            filename: self.filename.to_owned(),
            name: unit.name.to_owned(),
            qualname: unit.qualname.to_owned(),
            ..CodeUnit::default()
        };
        assemble(&graph, &mut code);
        code
    }
}
