//! `Unpickler`, `load` and `loads`.

use std::cell::{Cell, RefCell};

use imugi_core::*;
use imugi_scalars::Buffer;
use imugi_support::{non_none, tuple};

use super::input::{File, Input};
use super::load::{Loader, Memo, Settings};
use super::{exclusively, globals, overridden, unpickling_error};

fn settings(vm: &Vm, fixes_imports: bool, encoding: &Str, errors: &Str, buffers: &Value) -> Result<Settings> {
    let buffers = non_none(buffers).map(|buffers| vm.get_iter(&buffers)).transpose()?;
    let (encoding, errors) = (encoding.to_obj(), errors.to_obj());
    Ok(Settings { fixes_imports, encoding, errors, buffers, find_class: None, persistent_load: None })
}

fn file_input(vm: &Vm, file: File) -> Result<Input<'_>> {
    Ok(Input::new(vm, Buffer::get(vm, Bytes::new(vm, &[]).as_value())?, Some(file)))
}

fn load_once(vm: &Vm, input: Input<'_>, settings: Settings) -> Result<Value> {
    Loader::run(vm, input, settings, &RefCell::new(Memo::with_capacity(64)), &Cell::new(0))
}

/// Reads an object's pickle from a binary file. Only unpickle data that you trust.
#[function(signature = "(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())")]
pub fn load(
    vm: &Vm,
    file: &Value,
    fix_imports: bool,
    encoding: &Str,
    errors: &Str,
    buffers: Option<&Value>,
) -> Result<Value> {
    let settings = settings(vm, fix_imports, encoding, errors, buffers.unwrap_or(&Value::none()))?;
    load_once(vm, file_input(vm, File::new(vm, file)?)?, settings)
}

/// The object that a pickle describes. Only unpickle data that you trust.
#[function(signature = "(data, /, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())")]
pub fn loads(
    vm: &Vm,
    data: Buffer,
    fix_imports: bool,
    encoding: &Str,
    errors: &Str,
    buffers: Option<&Value>,
) -> Result<Value> {
    let settings = settings(vm, fix_imports, encoding, errors, buffers.unwrap_or(&Value::none()))?;
    load_once(vm, Input::new(vm, data, None), settings)
}

/// Unpickler(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())
///
/// Reads pickles from a binary file.
#[class(name = "_pickle.Unpickler", methods = [UNPICKLER], subclassable, dict)]
pub struct Unpickler {
    source: RefCell<Option<(File, Settings)>>,
    memo: RefCell<Memo>,
    protocol: Cell<u8>,
    is_busy: Cell<bool>,
}

#[methods(UNPICKLER)]
impl Unpickler {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Unpickler>> {
        let (source, memo, protocol, is_busy) = Default::default();
        vm.alloc_as(class, Unpickler { head: Header::new(), source, memo, protocol, is_busy })
    }

    #[method(signature = "(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())")]
    fn __init__(
        &self,
        vm: &Vm,
        file: &Value,
        fix_imports: bool,
        encoding: &Str,
        errors: &Str,
        buffers: Option<&Value>,
    ) -> Result<()> {
        exclusively(vm, &self.is_busy, "Unpickler", || {
            let settings = settings(vm, fix_imports, encoding, errors, buffers.unwrap_or(&Value::none()))?;
            self.source.replace(Some((File::new(vm, file)?, settings)));
            self.memo.take();
            self.protocol.set(0);
            Ok(())
        })
    }

    /// Reads the next object from the file.
    #[method]
    fn load(&self, vm: &Vm) -> Result<Value> {
        let Some((file, mut settings)) = self.source.borrow().clone() else {
            let class = self.class().full_name();
            return Err(unpickling_error(vm, format!("Unpickler.__init__() was not called by {class}.__init__()")));
        };
        exclusively(vm, &self.is_busy, "Unpickler", || {
            settings.find_class = overridden(vm, &self.into(), name!("find_class"), UNPICKLER)?;
            settings.persistent_load = overridden(vm, &self.into(), name!("persistent_load"), UNPICKLER)?;
            Loader::run(vm, file_input(vm, file)?, settings, &self.memo, &self.protocol)
        })
    }

    /// The class or function with a name in a module. Override it to restrict what pickles may use.
    #[method]
    fn find_class(&self, vm: &Vm, module_name: Value, global_name: Value) -> Result<Value> {
        let fixes_imports = self.source.borrow().as_ref().is_some_and(|source| source.1.fixes_imports);
        globals::find(vm, self.protocol.get(), fixes_imports, module_name, global_name)
    }

    /// The object that a persistent ID stands for.
    #[method]
    fn persistent_load(&self, vm: &Vm, _pid: &Value) -> Result<()> {
        Err(super::load::missing_persistent_load(vm))
    }

    #[getter]
    fn memo(&self, vm: &Vm) -> Obj<MemoProxy> {
        vm.alloc(MemoProxy { head: Header::new(), unpickler: self.to_obj() })
    }

    #[setter]
    fn set_memo(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = value.ok_or_else(|| vm.type_error("attribute deletion is not supported"))?;
        let entries = value.exact::<MemoProxy>().map_or_else(|| Ok(value.clone()), |proxy| proxy.copy(vm))?;
        let Some(entries) = entries.downcast::<Dict>() else {
            let found = value.type_name();
            return Err(
                vm.type_error(format!("'memo' attribute must be an UnpicklerMemoProxy object or dict, not {found}"))
            );
        };
        let mut memo = Memo::default();
        for (index, object) in entries.iter() {
            if !index.is_int() {
                return Err(vm.type_error("memo key must be integers"));
            }
            let index = usize::try_from(vm.to_index(&index, &exc::OverflowError)?);
            memo.insert(index.map_err(|_| vm.value_error("memo key must be positive integers."))?, object);
        }
        self.memo.replace(memo);
        Ok(())
    }
}

#[class(name = "_pickle.UnpicklerMemoProxy", methods = [MEMO_PROXY], gc)]
struct MemoProxy {
    unpickler: Obj<Unpickler>,
}

#[methods(MEMO_PROXY)]
impl MemoProxy {
    /// Empties the memo.
    #[method]
    fn clear(&self) {
        self.unpickler.memo.take();
    }

    /// The memo as a dict, from indexes to objects.
    #[method]
    fn copy(&self, vm: &Vm) -> Result<Value> {
        let dict = Dict::new(vm);
        self.unpickler
            .memo
            .borrow()
            .iter()
            .try_for_each(|(index, object)| dict.set(vm, &index.into(), object.clone()))?;
        Ok(dict.into())
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        Ok(tuple!(vm, Dict::type_object(), tuple!(vm, self.copy(vm)?)))
    }
}
