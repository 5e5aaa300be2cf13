//! The state of the walk that records each block's names.

use imugi_bytecode::flags;
use imugi_syntax::ast::{Arguments, Module, Span};
use imugi_syntax::{Arena, ErrorKind, SyntaxError, Warning, with_stack};

use super::{Block, BlockId, BlockKey, BlockKind, SymbolTable, usage};
use crate::{Outcome, error, future};

/// This walk comes first, so its limit bounds every later one.
const MAX_DEPTH: u32 = 20_000;

/// What surrounds the node being visited, within its block.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    pub in_conditional: bool,
    pub in_iterable: bool,
    pub in_iteration_target: bool,
    pub in_unevaluated_annotation: bool,
    pub in_finally: bool,
    /// Inside a `finally` clause, and not inside a loop within it.
    pub directly_in_finally: bool,
}

pub(super) struct Collector<'a, 'w> {
    pub table: SymbolTable<'a>,
    pub current: BlockId,
    pub context: Context,
    pub last_future_import: Option<Span>,
    pub warnings: &'w mut Vec<Warning>,
    depth: u32,
}

pub(super) fn collect<'a>(
    module: &Module<'a>,
    given_flags: u32,
    arena: &'a Arena,
    warnings: &mut Vec<Warning>,
) -> Outcome<SymbolTable<'a>> {
    let (features, last_future_import) = future::read(module)?;
    let blocks = vec![Block { name: "top", ..Block::default() }];
    let table = SymbolTable { blocks, keys: Default::default(), arena, flags: given_flags | features };
    let (current, context) = (SymbolTable::MODULE, Context::default());
    let mut collector = Collector { table, current, context, last_future_import, warnings, depth: 0 };
    match *module {
        Module::Module { body, .. } | Module::Interactive { body } => collector.statements(body)?,
        Module::Expression { body } => collector.expression(body)?,
        Module::FunctionType { returns, .. } => return error(returns.span, "a function type cannot be compiled"),
    }
    Ok(collector.table)
}

impl<'a> Collector<'a, '_> {
    pub fn block(&mut self) -> &mut Block<'a> {
        &mut self.table[self.current]
    }

    pub fn has_future_annotations(&self) -> bool {
        self.table.flags & flags::FUTURE_ANNOTATIONS != 0
    }

    pub fn nested(&mut self, visit: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        if self.depth >= MAX_DEPTH {
            let message = "maximum recursion depth exceeded during compilation";
            return Err(Box::new(SyntaxError::without_position(ErrorKind::Recursion, message)));
        }
        self.depth += 1;
        let outcome = if self.depth.is_multiple_of(8) { with_stack(|| visit(self)) } else { visit(self) };
        self.depth -= 1;
        outcome
    }

    pub fn with_context(&mut self, context: Context, visit: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let outer = std::mem::replace(&mut self.context, context);
        visit(self)?;
        self.context = outer;
        Ok(())
    }

    /// Creates a child of the current block.
    pub fn new_block(&mut self, key: BlockKey, kind: BlockKind, name: &'a str, span: Span) -> Outcome<BlockId> {
        let (id, parent) = (BlockId(self.table.blocks.len()), &self.table[self.current]);
        let block = Block {
            kind,
            name,
            span,
            parent: Some(self.current),
            is_nested: parent.is_nested || parent.is_function_like(),
            is_method: parent.kind == BlockKind::Class && kind == BlockKind::Function,
            private: if kind == BlockKind::Class { Some(name) } else { parent.private },
            mangles_only: parent.mangles_only.filter(|_| kind != BlockKind::Class),
            ..Block::default()
        };
        self.table.blocks.push(block);
        self.table.keys.insert(key, id);
        // Annotations that become strings capture nothing.
        if kind != BlockKind::Annotation || !self.has_future_annotations() {
            self.block().children.push(id);
        }
        if matches!(kind, BlockKind::Annotation | BlockKind::TypeVariable | BlockKind::TypeAlias) {
            self.record(id, ".format", usage::PARAMETER | usage::USED, span)?;
        }
        Ok(id)
    }

    pub fn inside(&mut self, block: BlockId, visit: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let outer = std::mem::replace(&mut self.current, block);
        self.with_context(Context { in_iterable: self.context.in_iterable, ..Context::default() }, visit)?;
        self.current = outer;
        Ok(())
    }

    /// Lets a block that belongs to a class's syntax look names up in the class.
    pub fn share_class_scope(&mut self, child: BlockId) -> Outcome {
        if self.block().kind == BlockKind::Class || self.block().sees_class_scope {
            self.table[child].sees_class_scope = true;
            self.record(child, "__classdict__", usage::USED, Span::default())?;
        }
        Ok(())
    }

    pub fn check_assignable(name: &str, span: Span) -> Outcome {
        if name == "__debug__" { error(span, "cannot assign to __debug__") } else { Ok(()) }
    }

    /// Notes a mention of `name` in the current block.
    pub fn mention(&mut self, name: &'a str, mut how: u16, span: Span) -> Outcome {
        if how & usage::BOUND != 0 {
            Self::check_assignable(name, span)?;
        }
        if self.context.in_iteration_target {
            if (self.usage_of(self.current, name) | how) & (usage::GLOBAL | usage::NONLOCAL) != 0 {
                return error(
                    span,
                    format!("comprehension inner loop cannot rebind assignment expression target '{name}'"),
                );
            }
            how |= usage::ITERATION_VARIABLE;
        }
        self.record(self.current, name, how, span)
    }

    pub fn usage_of(&self, block: BlockId, name: &'a str) -> u16 {
        self.table[block].symbol(self.table.mangle(block, name)).usage
    }

    pub fn record(&mut self, block: BlockId, name: &'a str, how: u16, span: Span) -> Outcome {
        let mangled = self.table.mangle(block, name);
        let symbol = self.table[block].symbols.entry(mangled).or_default();
        if symbol.has(how & usage::PARAMETER) {
            return error(span, format!("duplicate argument '{name}' in function definition"));
        }
        if symbol.has(how & usage::TYPE_PARAMETER) {
            return error(span, format!("duplicate type parameter '{name}'"));
        }
        symbol.usage |= how;
        if how & usage::PARAMETER != 0 {
            self.table[block].parameters.push(mangled);
        } else if how & usage::GLOBAL != 0 {
            self.table[SymbolTable::MODULE].symbols.entry(mangled).or_default().usage |= how;
        }
        Ok(())
    }

    /// Notes a `global` or `nonlocal` declaration, written or implied.
    pub fn declare(&mut self, name: &'a str, how: u16, span: Span) -> Outcome {
        let mangled = self.table.mangle(self.current, name);
        self.block().declarations.push((mangled, span));
        self.mention(name, how, span)
    }

    pub fn defaults(&mut self, arguments: &Arguments<'a>) -> Outcome {
        self.expressions(arguments.defaults.iter().chain(arguments.kw_defaults.iter().flatten()))
    }

    pub fn parameters(&mut self, arguments: &Arguments<'a>) -> Outcome {
        let named = arguments.posonlyargs.iter().chain(arguments.args).chain(arguments.kwonlyargs);
        let mut all = named.chain(arguments.vararg).chain(arguments.kwarg);
        all.try_for_each(|parameter| self.mention(parameter.arg, usage::PARAMETER, parameter.span))
    }

    /// Checks that the block may await, which makes a module or a comprehension a coroutine.
    pub fn require_async(&mut self, span: Span, message: &str) -> Outcome {
        let allows_top_level = self.table.flags & flags::ALLOW_TOP_LEVEL_AWAIT != 0;
        let block = self.block();
        block.is_coroutine |= block.is_comprehension || block.kind == BlockKind::Module && allows_top_level;
        if block.is_coroutine { Ok(()) } else { error(span, message) }
    }
}
