//! Compiles Python 3.14 to the same code objects as CPython.
//!
//! `symbols` resolves names, `codegen` emits instructions, `flow` optimises them as a graph, and `assemble`
//! encodes them.

mod assemble;
mod codegen;
mod constants;
mod evaluate;
mod flow;
mod future;
mod instruction;
pub mod simplify;
pub mod symbols;
mod unparse;

use imugi_bytecode::{CodeUnit, flags};
use imugi_syntax::ast::{Module, Span};
use imugi_syntax::{Arena, ParseOptions};
pub use imugi_syntax::{ErrorKind, Mode, SyntaxError, Warning};

type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;
type Outcome<T = ()> = Result<T, Box<SyntaxError>>;

fn error<T>(span: Span, message: impl Into<String>) -> Outcome<T> {
    Err(Box::new(SyntaxError::new(span, message)))
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub mode: Mode,
    /// As `-O`: one drops assertions, and two also drops docstrings.
    pub optimize: u8,
    /// The flags of `compile()`, from [`imugi_bytecode::flags`].
    pub flags: u32,
}

impl Options {
    pub fn parse_options(&self) -> ParseOptions {
        ParseOptions {
            mode: self.mode,
            type_comments: self.flags & flags::TYPE_COMMENTS != 0,
            barry_as_bdfl: self.flags & flags::FUTURE_BARRY_AS_BDFL != 0,
            dont_imply_dedent: self.flags & flags::DONT_IMPLY_DEDENT != 0,
            allow_incomplete_input: self.flags & flags::ALLOW_INCOMPLETE_INPUT != 0,
            ..ParseOptions::default()
        }
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub code: CodeUnit,
    pub warnings: Vec<Warning>,
}

pub fn compile(source: &str, filename: &str, options: &Options) -> Result<Compiled, SyntaxError> {
    let arena = Arena::new();
    let mut warnings = Vec::new();
    let module = imugi_syntax::parse(source, &options.parse_options(), &arena, &mut warnings)?;
    let mut compiled = compile_ast(&module, filename, options)?;
    compiled.warnings.splice(..0, warnings);
    Ok(compiled)
}

/// Compiles a tree that has been parsed or validated. The tree's root, not `options.mode`, sets the mode.
///
/// Scopes are told apart by the addresses of their nodes, so the tree must not use one node twice.
pub fn compile_ast(module: &Module, filename: &str, options: &Options) -> Result<Compiled, SyntaxError> {
    let arena = Arena::new();
    let mut warnings = Vec::new();
    let table = symbols::SymbolTable::build(module, options.flags, &arena, &mut warnings)?;
    let code =
        codegen::generate(module, table, filename, options.optimize, &arena, &mut warnings).map_err(|error| *error)?;
    Ok(Compiled { code, warnings })
}
