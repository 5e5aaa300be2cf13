//! `_csv`: the module, and its registry of dialects.

mod dialect;
mod reader;
mod writer;

use std::cell::{Cell, OnceCell};

use imugi_core::*;

use self::dialect::Dialect;
use crate::support::{ClassSlot, exception_class, raise_message};

#[derive(Default)]
struct State {
    error: ClassSlot,
    dialects: OnceCell<Obj<Dict>>,
    field_limit: Cell<Option<isize>>,
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![reader::reader, writer::writer, field_size_limit]);
    module.add_functions(vm, functions![register_dialect, unregister_dialect, get_dialect, list_dialects]);
    module.add_type(vm, Dialect::type_object());
    module.add(vm, "Reader", reader::Reader::type_object())?;
    module.add(vm, "Writer", writer::Writer::type_object())?;
    module.add(vm, "Error", error_class(vm))?;
    module.add(vm, "_dialects", dialects(vm))?;
    dialect::QUOTING.iter().try_for_each(|&(name, style)| module.add(vm, name, style as i32))
}

fn error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<State>().error, "_csv", "Error", &exc::Exception)
}

fn error(vm: &Vm, message: &str) -> Raised {
    raise_message(vm, error_class(vm), message)
}

fn dialects(vm: &Vm) -> &Dict {
    vm.state::<State>().dialects.get_or_init(|| Dict::new(vm))
}

fn field_limit(vm: &Vm) -> isize {
    vm.state::<State>().field_limit.get().unwrap_or(128 * 1024)
}

/// The first argument, and the dialect that the others describe.
fn split_arguments<'a>(
    vm: &Vm,
    caller: &str,
    args: &'a [Value],
    keywords: Keywords<'_>,
) -> Result<(&'a Value, Obj<Dialect>)> {
    let (first, rest) = args.split_first().filter(|_| args.len() <= 2).ok_or_else(|| {
        let limit = if args.is_empty() { "least 1 argument" } else { "most 2 arguments" };
        vm.type_error(format!("{caller} expected at {limit}, got {}", args.len()))
    })?;
    let dialect = vm.call_with_dict(&Dialect::type_object().into(), rest, Some(&keywords.to_dict(vm)))?;
    Ok((first, dialect.into_obj().map_err(|_| vm.system_error("Dialect() did not make a dialect"))?))
}

/// Gives a dialect a name.
#[function]
fn register_dialect(vm: &Vm, args: &[Value], keywords: Keywords<'_>) -> Result<()> {
    let (name, dialect) = split_arguments(vm, "register_dialect", args, keywords)?;
    name.downcast::<Str>().ok_or_else(|| vm.type_error("dialect name must be a string"))?;
    dialects(vm).set(vm, name, dialect.into())
}

/// Forgets the dialect that has a name.
#[function(signature = "(name)")]
fn unregister_dialect(vm: &Vm, name: &Value) -> Result<()> {
    dialects(vm).remove(vm, name)?.map(drop).ok_or_else(|| error(vm, "unknown dialect"))
}

/// The dialect that has a name.
#[function(signature = "(name)")]
fn get_dialect(vm: &Vm, name: &Value) -> Result<Value> {
    dialects(vm).get(vm, name)?.ok_or_else(|| error(vm, "unknown dialect"))
}

/// The names of the dialects.
#[function]
fn list_dialects(vm: &Vm) -> Vec<Value> {
    dialects(vm).keys()
}

/// Returns the most characters that a field may have, and sets a new limit if one is given.
#[function(signature = "(new_limit=<unrepresentable>)")]
fn field_size_limit(vm: &Vm, new_limit: Option<&Value>) -> Result<isize> {
    let old = field_limit(vm);
    if let Some(limit) = new_limit {
        if !limit.is_exactly::<Int>() {
            return Err(vm.type_error("limit must be an integer"));
        }
        vm.state::<State>().field_limit.set(Some(vm.to_index(limit, &exc::OverflowError)?));
    }
    Ok(old)
}
