//! The symbol table: every block of a module, and what each name means in it.

mod collect;
mod expressions;
mod resolve;
mod statements;

use foldhash::{HashMap, HashSet};
use imugi_syntax::ast::{Module, Span};
use imugi_syntax::{Arena, SyntaxError, Warning};

use crate::IndexMap;

/// How a block mentions a name. The values are those of the `symtable` module.
pub mod usage {
    pub const GLOBAL: u16 = 1;
    pub const LOCAL: u16 = 2;
    pub const PARAMETER: u16 = 4;
    pub const NONLOCAL: u16 = 8;
    pub const USED: u16 = 16;
    /// Mentioned by a class, and also free in one of its methods.
    pub const FREE_IN_METHOD: u16 = 64;
    pub const IMPORTED: u16 = 128;
    pub const ANNOTATED: u16 = 256;
    pub const ITERATION_VARIABLE: u16 = 512;
    pub const TYPE_PARAMETER: u16 = 1024;
    /// A cell of an inlined comprehension.
    pub const COMPREHENSION_CELL: u16 = 2048;
    pub const BOUND: u16 = LOCAL | PARAMETER | IMPORTED;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Unknown,
    Local,
    GlobalExplicit,
    GlobalImplicit,
    Free,
    Cell,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Symbol {
    pub usage: u16,
    pub scope: Scope,
    /// Copied from an inlined comprehension, and so invisible to the block's other children.
    is_inlined: bool,
}

impl Symbol {
    pub fn has(self, usage: u16) -> bool {
        self.usage & usage != 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockKind {
    Function,
    Class,
    #[default]
    Module,
    Annotation,
    TypeAlias,
    TypeParameters,
    /// A type parameter's bound or default.
    TypeVariable,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockId(usize);

/// Names the syntax that opens a block: the address of a node, and which of the node's blocks is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BlockKey(usize, Role);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Body,
    Annotations,
    TypeParameters,
    Bound,
    Default,
    Expression,
}

impl Role {
    pub(crate) fn of<Node>(self, node: &Node) -> BlockKey {
        BlockKey(std::ptr::from_ref(node).addr(), self)
    }
}

#[derive(Debug, Default)]
pub struct Block<'a> {
    pub kind: BlockKind,
    pub name: &'a str,
    pub span: Span,
    pub symbols: IndexMap<&'a str, Symbol>,
    pub parameters: Vec<&'a str>,
    pub children: Vec<BlockId>,
    pub is_nested: bool,
    parent: Option<BlockId>,
    /// Where names were declared `global` or `nonlocal`.
    declarations: Vec<(&'a str, Span)>,
    /// What error messages call a comprehension or type variable block.
    description: &'static str,
    is_comprehension: bool,
    /// The class whose private names are mangled here.
    private: Option<&'a str>,
    /// Around a generic class only its type parameters are mangled. This is the block that declares them.
    mangles_only: Option<BlockId>,
    type_parameters: HashSet<&'a str>,
    pub(crate) is_generator: bool,
    pub(crate) is_coroutine: bool,
    pub(crate) is_method: bool,
    pub(crate) is_inlined: bool,
    pub(crate) sees_class_scope: bool,
    pub(crate) needs_class_cell: bool,
    pub(crate) needs_classdict_cell: bool,
    pub(crate) has_annotations: bool,
    pub(crate) has_conditional_annotations: bool,
    pub(crate) annotation_block: Option<BlockId>,
}

impl Block<'_> {
    pub fn is_function_like(&self) -> bool {
        !matches!(self.kind, BlockKind::Class | BlockKind::Module)
    }

    pub fn symbol(&self, name: &str) -> Symbol {
        self.symbols.get(name).copied().unwrap_or_default()
    }
}

/// The cells that a class provides to the blocks inside it.
pub(crate) fn is_class_cell(name: &str) -> bool {
    matches!(name, "__class__" | "__classdict__" | "__conditional_annotations__")
}

pub struct SymbolTable<'a> {
    blocks: Vec<Block<'a>>,
    keys: HashMap<BlockKey, BlockId>,
    arena: &'a Arena,
    /// The flags given, with those of the module's `__future__` imports.
    pub flags: u32,
}

impl<'a> SymbolTable<'a> {
    pub const MODULE: BlockId = BlockId(0);

    pub fn build(
        module: &Module<'a>,
        flags: u32,
        arena: &'a Arena,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, SyntaxError> {
        let mut table = collect::collect(module, flags, arena, warnings).map_err(|error| *error)?;
        table.resolve(Self::MODULE, None).map_err(|error| *error)?;
        Ok(table)
    }

    pub(crate) fn find(&self, key: BlockKey) -> BlockId {
        self.keys[&key]
    }

    /// Spells a private name as `block` sees it.
    #[inline]
    pub(crate) fn mangle(&self, block: BlockId, name: &'a str) -> &'a str {
        if !name.starts_with("__") || name.ends_with("__") || name.contains('.') {
            return name;
        }
        let block = &self[block];
        let class = block.private.unwrap_or_default().trim_start_matches('_');
        if class.is_empty() || block.mangles_only.is_some_and(|owner| !self[owner].type_parameters.contains(name)) {
            return name;
        }
        self.arena.alloc_str(&format!("_{class}{name}"))
    }
}

impl<'a> std::ops::Index<BlockId> for SymbolTable<'a> {
    type Output = Block<'a>;

    fn index(&self, id: BlockId) -> &Block<'a> {
        &self.blocks[id.0]
    }
}

impl std::ops::IndexMut<BlockId> for SymbolTable<'_> {
    fn index_mut(&mut self, id: BlockId) -> &mut Self::Output {
        &mut self.blocks[id.0]
    }
}
