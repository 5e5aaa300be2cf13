//! `_symtable`: the compiler's symbol table.

use imugi_compiler::symbols::{BlockId, BlockKind, Scope, SymbolTable, usage};
use imugi_compiler::{Mode, Options};
use imugi_core::{
    Dict, Header, List, Module, Obj, Object, Result, Str, Value, Vm, class, function, functions, methods,
};
use imugi_syntax::Arena;

use crate::source;

/// Where a symbol's scope lies among its flags.
const SCOPE_OFFSET: u32 = 12;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![symtable]);
    let usages = [
        ("USE", usage::USED),
        ("DEF_GLOBAL", usage::GLOBAL),
        ("DEF_NONLOCAL", usage::NONLOCAL),
        ("DEF_LOCAL", usage::LOCAL),
        ("DEF_PARAM", usage::PARAMETER),
        ("DEF_TYPE_PARAM", usage::TYPE_PARAMETER),
        ("DEF_FREE_CLASS", usage::FREE_IN_METHOD),
        ("DEF_IMPORT", usage::IMPORTED),
        ("DEF_BOUND", usage::BOUND),
        ("DEF_ANNOT", usage::ANNOTATED),
        ("DEF_COMP_ITER", usage::ITERATION_VARIABLE),
        ("DEF_COMP_CELL", usage::COMPREHENSION_CELL),
    ];
    let kinds = [
        ("TYPE_FUNCTION", BlockKind::Function),
        ("TYPE_CLASS", BlockKind::Class),
        ("TYPE_MODULE", BlockKind::Module),
        ("TYPE_ANNOTATION", BlockKind::Annotation),
        ("TYPE_TYPE_ALIAS", BlockKind::TypeAlias),
        ("TYPE_TYPE_PARAMETERS", BlockKind::TypeParameters),
        ("TYPE_TYPE_VARIABLE", BlockKind::TypeVariable),
    ];
    let scopes = [
        ("LOCAL", Scope::Local),
        ("GLOBAL_EXPLICIT", Scope::GlobalExplicit),
        ("GLOBAL_IMPLICIT", Scope::GlobalImplicit),
        ("FREE", Scope::Free),
        ("CELL", Scope::Cell),
    ];
    usages.into_iter().try_for_each(|(name, bits)| module.add(vm, name, u32::from(bits)))?;
    kinds.into_iter().try_for_each(|(name, kind)| module.add(vm, name, kind as u32))?;
    scopes.into_iter().try_for_each(|(name, scope)| module.add(vm, name, scope as u32))?;
    module.add(vm, "SCOPE_OFF", SCOPE_OFFSET)?;
    module.add(vm, "SCOPE_MASK", 15)
}

/// One block of a symbol table.
#[class(name = "symtable entry", methods = [ENTRY], gc)]
struct Entry {
    name: Obj<Str>,
    kind: u32,
    lineno: i32,
    is_nested: bool,
    symbols: Obj<Dict>,
    parameters: Obj<List>,
    children: Obj<List>,
}

impl Entry {
    fn describe(vm: &Vm, table: &SymbolTable<'_>, id: BlockId) -> Result<Value> {
        vm.check_stack(" during compilation")?;
        let (block, symbols) = (&table[id], Dict::new(vm));
        for (name, symbol) in &block.symbols {
            symbols
                .set_str(&Str::new(vm, name), ((symbol.scope as u32) << SCOPE_OFFSET | u32::from(symbol.usage)).into());
        }
        let children =
            block.children.iter().map(|&child| Entry::describe(vm, table, child)).collect::<Result<Vec<_>>>()?;
        let entry = Entry {
            head: Header::new(),
            name: Str::new(vm, block.name),
            kind: block.kind as u32,
            lineno: block.span.lineno,
            is_nested: block.is_nested,
            symbols,
            parameters: List::new(vm, block.parameters.iter().map(|name| crate::text(vm, name))),
            children: List::new(vm, children),
        };
        Ok(vm.alloc(entry).into())
    }
}

#[methods(ENTRY)]
impl Entry {
    #[method]
    fn __repr__(&self) -> String {
        format!("<symtable entry {}({}), line {}>", self.name, self.address(), self.lineno)
    }

    #[getter]
    fn id(&self) -> usize {
        self.address()
    }

    #[getter]
    fn name(&self) -> &Value {
        self.name.as_value()
    }

    #[getter(name = "type")]
    fn kind(&self) -> u32 {
        self.kind
    }

    #[getter]
    fn lineno(&self) -> i32 {
        self.lineno
    }

    #[getter]
    fn nested(&self) -> u32 {
        self.is_nested.into()
    }

    #[getter]
    fn symbols(&self) -> &Value {
        self.symbols.as_value()
    }

    #[getter]
    fn varnames(&self) -> &Value {
        self.parameters.as_value()
    }

    #[getter]
    fn children(&self) -> &Value {
        self.children.as_value()
    }
}

/// Returns the symbol table's entry for a module.
#[function]
fn symtable(vm: &Vm, source: &Value, filename: &Value, startstr: &str) -> Result<Value> {
    let filename = crate::decode_path(vm, filename)?;
    let text = source::source_text(vm, source, &filename)?;
    let text = text.ok_or_else(|| vm.type_error("symtable() arg 1 must be a string or bytes object"))?;
    let mode = match startstr {
        "exec" => Mode::Exec,
        "eval" => Mode::Eval,
        "single" => Mode::Single,
        _ => return Err(vm.value_error("symtable() arg 3 must be 'exec' or 'eval' or 'single'")),
    };
    let (arena, options) = (Arena::new(), source::parse_options(vm, &Options { mode, ..Options::default() }));
    let tree = source::parse(vm, &text, &filename, &options, &arena)?;
    let table = SymbolTable::build(&tree, 0, &arena, &mut Vec::new());
    let table = table.map_err(|error| source::raise_syntax_error(vm, &error, &text, &filename))?;
    Entry::describe(vm, &table, SymbolTable::MODULE)
}
