//! `_sqlite3`, on a bundled SQLite. `engine` wraps the C interface, and the rest is safe code.

mod blob;
mod callbacks;
mod connection;
mod constants;
mod cursor;
mod engine;
mod errors;
mod row;
mod statements;
mod values;

use std::cell::{Cell, OnceCell};

use imugi_core::*;
use imugi_support::Initializer;

use crate::connection::Connection;

pub static MODULES: &[(&str, Initializer)] = &[("_sqlite3", initialize)];

const PARSE_DECLTYPES: i32 = 1;
const PARSE_COLNAMES: i32 = 2;
const LEGACY_TRANSACTION_CONTROL: i64 = -1;
/// The DB-API's level for connections and cursors that threads may share.
const THREAD_SAFETY: i32 = 3;

#[derive(Default)]
struct State {
    adapters: OnceCell<Obj<Dict>>,
    converters: OnceCell<Obj<Dict>>,
    /// Whether a type that SQLite stores as it is has an adapter.
    adapts_basic_types: Cell<bool>,
    reports_callback_errors: Cell<bool>,
}

fn adapters(vm: &Vm) -> &Dict {
    vm.state::<State>().adapters.get_or_init(|| Dict::new(vm))
}

fn converters(vm: &Vm) -> &Dict {
    vm.state::<State>().converters.get_or_init(|| Dict::new(vm))
}

fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    engine::configure();
    module.add_functions(vm, functions![connect, complete_statement, enable_callback_tracebacks]);
    module.add_functions(vm, functions![values::adapt, values::register_adapter, values::register_converter]);
    module.add_type(vm, Connection::type_object());
    module.add_type(vm, cursor::Cursor::type_object());
    module.add_type(vm, row::Row::type_object());
    module.add_type(vm, blob::Blob::type_object());
    module.add_type(vm, values::PrepareProtocol::type_object());
    for class in errors::define(vm)? {
        module.add_type(vm, class);
        Connection::type_object().dict(vm).set_str(Str::intern(&class.short_name()), class.clone().into());
    }
    for &(name, code) in constants::RESULT_CODES.iter().chain(constants::OTHERS) {
        module.add(vm, name, code)?;
    }
    module.add(vm, "PARSE_DECLTYPES", PARSE_DECLTYPES)?;
    module.add(vm, "PARSE_COLNAMES", PARSE_COLNAMES)?;
    module.add(vm, "LEGACY_TRANSACTION_CONTROL", LEGACY_TRANSACTION_CONTROL)?;
    module.add(vm, "threadsafety", THREAD_SAFETY)?;
    module.add(vm, "sqlite_version", engine::version())?;
    module.add(vm, "adapters", adapters(vm))?;
    module.add(vm, "converters", converters(vm))
}

/// Text for SQLite, which ends it at a null character.
struct Name(std::ffi::CString);

impl FromArgument<'_> for Name {
    fn from_argument(vm: &Vm, value: &Value, parameter: native::Parameter) -> Result<Name> {
        Name::new(vm, <&str>::from_argument(vm, value, parameter)?.into())
    }
}

impl Name {
    fn new(vm: &Vm, bytes: Vec<u8>) -> Result<Name> {
        std::ffi::CString::new(bytes).map(Name).map_err(|_| vm.value_error("embedded null character"))
    }
}

fn warn_of_positional_options(vm: &Vm, function: &str, args: Args<'_>) -> Result<()> {
    if !(2..=8).contains(&args.positional().len()) {
        return Ok(());
    }
    let message = format!(
        "Passing more than 1 positional argument to {function}() is deprecated. Parameters 'timeout', 'detect_types', \
         'isolation_level', 'check_same_thread', 'factory', 'cached_statements' and 'uri' will become keyword-only \
         parameters in Python 3.15."
    );
    vm.warn(&exc::DeprecationWarning, &message, 1)
}

/// Opens a database file, or ":memory:".
#[function(signature = "(database, timeout=5.0, detect_types=0, isolation_level='', check_same_thread=True, \
                        factory=Connection, cached_statements=128, uri=False, *, \
                        autocommit=sqlite3.LEGACY_TRANSACTION_CONTROL)")]
fn connect(vm: &Vm, args: Args<'_>) -> Result<Value> {
    warn_of_positional_options(vm, "sqlite3.connect", args)?;
    let factory = args.positional().get(5).cloned().or_else(|| args.keywords().to_dict(vm).get_str(name!("factory")));
    vm.call_args(&factory.unwrap_or_else(|| Connection::type_object().into()), args)
}

/// Whether a string seems to end with a whole SQL statement.
#[function(signature = "(statement)")]
fn complete_statement(statement: Name) -> bool {
    engine::is_complete(&statement.0)
}

/// Chooses whether exceptions in callbacks go to sys.unraisablehook.
#[function]
fn enable_callback_tracebacks(vm: &Vm, enable: i32) {
    vm.state::<State>().reports_callback_errors.set(enable != 0);
}
