//! `_ast`: syntax trees as Python objects. Everything about the nodes comes from `imugi_syntax::ast_nodes!`.

mod base;
mod classes;
mod convert;
mod nodes;
mod validate;

use convert::{Convert, Reader, Writer};
use imugi_bytecode::flags;
use imugi_core::{Module, Object, Result, Value, Vm};
use imugi_syntax::{Arena, Mode, ast};

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, base::Node::type_object());
    classes::Classes::get(vm)?.iter().for_each(|class| module.add_type(vm, &class.class));
    module.add(vm, "PyCF_ALLOW_TOP_LEVEL_AWAIT", flags::ALLOW_TOP_LEVEL_AWAIT)?;
    module.add(vm, "PyCF_ONLY_AST", flags::ONLY_AST)?;
    module.add(vm, "PyCF_OPTIMIZED_AST", flags::OPTIMIZED_AST)?;
    module.add(vm, "PyCF_TYPE_COMMENTS", flags::TYPE_COMMENTS)
}

pub fn is_node(value: &Value) -> bool {
    value.downcast::<base::Node>().is_some()
}

/// With an optimisation `level`, the tree is simplified on the way.
pub fn to_python(vm: &Vm, tree: &ast::Module<'_>, level: Option<u8>) -> Result<Value> {
    let arena = Arena::new();
    tree.write(&Writer { vm, classes: classes::Classes::get(vm)?, simplification: level.map(|level| (level, &arena)) })
}

/// Converts and validates a tree, whose root has to suit `mode`.
pub fn from_python<'a>(vm: &'a Vm, tree: &Value, mode: Mode, arena: &'a Arena) -> Result<ast::Module<'a>> {
    let classes = classes::Classes::get(vm)?;
    let root = match mode {
        Mode::Exec => "Module",
        Mode::Eval => "Expression",
        Mode::Single => "Interactive",
        Mode::FuncType => "FunctionType",
    };
    if !tree.class().is_subtype(&classes.named(root).class) {
        return Err(vm.type_error(format!("expected {root} node, got {}", tree.class().short_name())));
    }
    Convert::read(Reader { vm, classes, arena, context: ast::ExprContext::Load }, tree)
}
