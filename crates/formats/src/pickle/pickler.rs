//! `Pickler`, `dump` and `dumps`.

use std::cell::{Cell, RefCell};

use imugi_core::*;
use imugi_support::{non_none, tuple};

use super::memo::Memo;
use super::save::{Hooks, Options, Saver};
use super::{HIGHEST_PROTOCOL, exclusively, overridden, pickling_error};

fn options(vm: &Vm, protocol: Option<i64>, fix_imports: bool, buffer_callback: &Value) -> Result<Options> {
    let protocol = match protocol.unwrap_or(-1) {
        ..0 => HIGHEST_PROTOCOL,
        protocol if protocol <= HIGHEST_PROTOCOL.into() => protocol as u8,
        _ => return Err(vm.value_error(format!("pickle protocol must be <= {HIGHEST_PROTOCOL}"))),
    };
    if protocol < 5 && !buffer_callback.is_none() {
        return Err(vm.value_error("buffer_callback needs protocol >= 5"));
    }
    Ok(Options { protocol, is_binary: protocol > 0, fixes_imports: fix_imports && protocol < 3, is_fast: false })
}

/// An empty memo, which saves `dumps` from growing one.
#[derive(Default)]
struct SpareMemo(Cell<Memo>);

impl SpareMemo {
    const MAX_ENTRIES: usize = 4096;
}

fn write_method(vm: &Vm, file: &Value) -> Result<Value> {
    vm.get_optional_attr(file, name!("write"))?.ok_or_else(|| vm.type_error("file must have a 'write' attribute"))
}

fn save_once(
    vm: &Vm,
    object: &Value,
    options: Options,
    buffer_callback: &Value,
    write: Option<&Value>,
) -> Result<Vec<u8>> {
    let hooks = Hooks { buffer_callback: non_none(buffer_callback), ..Hooks::default() };
    let spare = &vm.state::<SpareMemo>().0;
    let memo = RefCell::new(spare.take());
    let result = Saver::run(vm, options, hooks, &memo, write, object);
    let mut memo = memo.into_inner();
    if memo.len() <= SpareMemo::MAX_ENTRIES {
        memo.clear();
        spare.set(memo);
    }
    result
}

/// Writes an object's pickle to a binary file.
#[function(signature = "(obj, file, protocol=None, *, fix_imports=True, buffer_callback=None)")]
pub fn dump(
    vm: &Vm,
    obj: &Value,
    file: &Value,
    protocol: Option<i64>,
    fix_imports: bool,
    callback: &Value,
) -> Result<()> {
    save_once(vm, obj, options(vm, protocol, fix_imports, callback)?, callback, Some(&write_method(vm, file)?))
        .map(drop)
}

/// An object's pickle, as bytes.
#[function(signature = "(obj, protocol=None, *, fix_imports=True, buffer_callback=None)")]
pub fn dumps(vm: &Vm, obj: &Value, protocol: Option<i64>, fix_imports: bool, callback: &Value) -> Result<Vec<u8>> {
    save_once(vm, obj, options(vm, protocol, fix_imports, callback)?, callback, None)
}

/// Pickler(file, protocol=None, fix_imports=True, buffer_callback=None)
///
/// Writes pickles to a binary file. An object that it has written before is written as a reference.
#[class(name = "_pickle.Pickler", methods = [PICKLER], subclassable, dict)]
pub struct Pickler {
    write: Field<Option<Value>>,
    buffer_callback: Field<Option<Value>>,
    memo: RefCell<Memo>,
    options: Cell<Options>,
    is_busy: Cell<bool>,
}

fn flag(vm: &Vm, value: Option<&Value>) -> Result<bool> {
    let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
    Ok(vm.to_index(value, &exc::OverflowError)? != 0)
}

#[methods(PICKLER)]
impl Pickler {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Pickler>> {
        let (write, buffer_callback) = (Field::empty(), Field::empty());
        let (memo, options, is_busy) = Default::default();
        vm.alloc_as(class, Pickler { head: Header::new(), write, buffer_callback, memo, options, is_busy })
    }

    #[method(signature = "(file, protocol=None, fix_imports=True, buffer_callback=None)")]
    fn __init__(
        &self,
        vm: &Vm,
        file: &Value,
        protocol: Option<i64>,
        fix_imports: bool,
        callback: &Value,
    ) -> Result<()> {
        exclusively(vm, &self.is_busy, "Pickler", || {
            self.options.set(options(vm, protocol, fix_imports, callback)?);
            self.write.set(Some(write_method(vm, file)?));
            self.buffer_callback.set(non_none(callback));
            self.memo.take();
            Ok(())
        })
    }

    /// Writes an object's pickle to the file.
    #[method]
    fn dump(&self, vm: &Vm, obj: &Value) -> Result<()> {
        let (this, class) = (self.to_value(), self.class().full_name());
        let uninitialized = || pickling_error(vm, format!("Pickler.__init__() was not called by {class}.__init__()"));
        let write = self.write.get().ok_or_else(uninitialized)?;
        exclusively(vm, &self.is_busy, "Pickler", || {
            let hooks = Hooks {
                persistent_id: overridden(vm, &this, name!("persistent_id"), PICKLER)?,
                reducer_override: vm.get_optional_attr(&this, name!("reducer_override"))?,
                dispatch_table: vm.get_optional_attr(&this, name!("dispatch_table"))?,
                buffer_callback: self.buffer_callback.get(),
            };
            Saver::run(vm, self.options.get(), hooks, &self.memo, Some(&write), obj).map(drop)
        })
    }

    /// What to write in place of an object that is kept outside the pickle, or None to pickle it.
    #[method]
    fn persistent_id(&self, _obj: &Value) {}

    /// Forgets which objects have been written.
    #[method]
    fn clear_memo(&self) {
        self.memo.take();
    }

    #[getter]
    fn bin(&self) -> i32 {
        self.options.get().is_binary.into()
    }

    #[setter]
    fn set_bin(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        flag(vm, value).map(|is_binary| self.options.set(Options { is_binary, ..self.options.get() }))
    }

    #[getter]
    fn fast(&self) -> i32 {
        self.options.get().is_fast.into()
    }

    #[setter]
    fn set_fast(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        flag(vm, value).map(|is_fast| self.options.set(Options { is_fast, ..self.options.get() }))
    }

    #[getter]
    fn memo(&self, vm: &Vm) -> Obj<MemoProxy> {
        vm.alloc(MemoProxy { head: Header::new(), pickler: self.to_obj() })
    }

    #[setter]
    fn set_memo(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = value.ok_or_else(|| vm.type_error("attribute deletion is not supported"))?;
        let entries = value.exact::<MemoProxy>().map_or_else(|| Ok(value.clone()), |proxy| proxy.copy(vm))?;
        let Some(entries) = entries.downcast::<Dict>() else {
            let found = value.type_name();
            return Err(
                vm.type_error(format!("'memo' attribute must be a PicklerMemoProxy object or dict, not {found}"))
            );
        };
        let mut memo = Memo::default();
        for (_, entry) in entries.iter() {
            let Some([index, object]) = entry.downcast().map(Tuple::items) else {
                return Err(vm.type_error("'memo' values must be 2-item tuples"));
            };
            memo.insert(object, vm.to_bounded(index, 0, u32::MAX.into(), "unsigned int")? as u32);
        }
        self.memo.replace(memo);
        Ok(())
    }
}

#[class(name = "_pickle.PicklerMemoProxy", methods = [MEMO_PROXY], gc)]
struct MemoProxy {
    pickler: Obj<Pickler>,
}

#[methods(MEMO_PROXY)]
impl MemoProxy {
    /// Empties the memo.
    #[method]
    fn clear(&self) {
        self.pickler.memo.take();
    }

    /// The memo as a dict, from each object's id to its index and itself.
    #[method]
    fn copy(&self, vm: &Vm) -> Result<Value> {
        let dict = Dict::new(vm);
        for (object, index) in self.pickler.memo.borrow().iter() {
            dict.set(vm, &object.id(), tuple!(vm, index, object.clone()))?;
        }
        Ok(dict.into())
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        Ok(tuple!(vm, Dict::type_object(), tuple!(vm, self.copy(vm)?)))
    }
}
