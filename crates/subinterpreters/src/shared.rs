//! A description of an object that belongs to no interpreter.

use std::cell::OnceCell;

use imugi_core::{Bytes, Float, Int, Module, Object, Raised, Result, Str, Tuple, Value, Vm, exc, name};
use imugi_interpreter::{Code, Function};
use imugi_scalars::MemoryView;
use imugi_system::{main_globals, marshal};

use crate::loans::Loan;
use crate::queues::QueueReference;
use crate::{NOT_SHAREABLE, scripts};

pub enum Shared {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Bytes(Vec<u8>),
    Ascii(String),
    /// Any other string, or a code object.
    Marshalled(Vec<u8>),
    Tuple(Vec<Shared>),
    View(Loan),
    Queue(QueueReference),
    /// Its code.
    Function(Box<Shared>),
    /// With the sender's `__main__.__file__`.
    Pickled(Vec<u8>, Box<Shared>),
}

/// The sender's script, run here under another name, for unpickling what that defines.
#[derive(Default)]
struct ForeignMain(OnceCell<Value>);

pub fn is_shareable(vm: &Vm, value: &Value) -> bool {
    let classes = [Int::type_object(), Float::type_object(), Bytes::type_object(), Str::type_object()];
    let class = value.class();
    value.is_none()
        || value.as_bool().is_some()
        || classes.into_iter().chain([Tuple::type_object(), MemoryView::type_object()]).any(|known| class.is(known))
        || QueueReference::is_queue(vm, value)
}

fn refuse(vm: &Vm, value: &Value) -> Raised {
    vm.raise_from_current(|| {
        let shown = vm.repr(value).map(|shown| shown.to_string()).unwrap_or_else(|_| value.type_name());
        NOT_SHAREABLE.raise(vm, format!("{shown} does not support cross-interpreter data"))
    })
}

impl Shared {
    /// For what `is_shareable` accepts.
    pub fn simple(vm: &Vm, value: &Value) -> Result<Shared> {
        Shared::describe(vm, value, Shared::simple)?.ok_or_else(|| refuse(vm, value))
    }

    /// For stateless functions and whatever can be pickled too.
    pub fn any(vm: &Vm, value: &Value) -> Result<Shared> {
        if let Some(shared) = Shared::describe(vm, value, Shared::any)? {
            return Ok(shared);
        }
        if let Some(function) = value.exact::<Function>().filter(|function| scripts::is_stateless(function)) {
            return Ok(Shared::Function(Shared::code(vm, &function.code())?.into()));
        }
        let pickled = vm.call(&vm.import_from("pickle", "dumps")?, std::slice::from_ref(value));
        let Ok(Ok(pickled)) = pickled.map(Value::into_obj::<Bytes>) else { return Err(refuse(vm, value)) };
        let file = main_globals(vm)?.get_str(name!("__file__")).filter(Value::is_exactly::<Str>);
        Ok(Shared::Pickled(pickled.as_slice().into(), Shared::simple(vm, &file.unwrap_or_default())?.into()))
    }

    pub fn code(vm: &Vm, code: &Code) -> Result<Shared> {
        Shared::marshalled(vm, &code.into())
    }

    fn marshalled(vm: &Vm, value: &Value) -> Result<Shared> {
        marshal::dumps(vm, value, marshal::VERSION, true).map(Shared::Marshalled)
    }

    fn describe(vm: &Vm, value: &Value, item: fn(&Vm, &Value) -> Result<Shared>) -> Result<Option<Shared>> {
        if !is_shareable(vm, value) {
            return Ok(None);
        }
        Ok(Some(if let Some(truth) = value.as_bool() {
            Shared::Bool(truth)
        } else if let Some(number) = value.as_int() {
            return Ok(number.to_i64().map(Shared::Int));
        } else if let Some(number) = value.as_float() {
            Shared::Float(number)
        } else if let Some(bytes) = value.exact::<Bytes>() {
            Shared::Bytes(bytes.as_slice().into())
        } else if let Some(text) = value.exact::<Str>() {
            text.as_ascii().map_or_else(|| Shared::marshalled(vm, value), |text| Ok(Shared::Ascii(text.into())))?
        } else if let Some(tuple) = value.exact::<Tuple>() {
            let items = || tuple.items().iter().map(|each| item(vm, each)).collect();
            Shared::Tuple(vm.descend(" while sharing a tuple", items)?)
        } else if value.is_exactly::<MemoryView>() {
            Shared::View(Loan::of(vm, value)?)
        } else if value.is_none() {
            Shared::None
        } else {
            Shared::Queue(QueueReference::of(vm, value)?)
        }))
    }

    pub fn make(&self, vm: &Vm) -> Result<Value> {
        Ok(match self {
            Shared::None => Value::none(),
            &Shared::Bool(truth) => truth.into(),
            &Shared::Int(number) => number.into(),
            &Shared::Float(number) => number.into(),
            Shared::Bytes(bytes) => Bytes::new(vm, bytes).into(),
            Shared::Ascii(text) => Str::new(vm, text).into(),
            Shared::Marshalled(bytes) => marshal::loads(vm, Bytes::new(vm, bytes).as_value(), true)?,
            Shared::Tuple(items) => {
                let items: Vec<_> = vm.descend("", || items.iter().map(|item| item.make(vm)).collect())?;
                Tuple::new(vm, items).into()
            }
            Shared::View(loan) => loan.view(vm),
            Shared::Queue(queue) => queue.make(vm)?,
            Shared::Function(code) => {
                let code = code.make(vm)?.into_obj::<Code>().map_err(|_| vm.system_error("a function has no code"))?;
                Function::new(vm, &code, &*main_globals(vm)?).into()
            }
            Shared::Pickled(bytes, file) => unpickle(vm, bytes, file)
                .map_err(|_| vm.raise_from_current(|| NOT_SHAREABLE.raise(vm, "object could not be unpickled")))?,
        })
    }
}

fn unpickle(vm: &Vm, bytes: &[u8], file: &Shared) -> Result<Value> {
    let load = || vm.call(&vm.import_from("pickle", "loads")?, &[Bytes::new(vm, bytes).into()]);
    let error = match load() {
        Err(Raised) if !matches!(file, Shared::None) => vm.catch(&exc::AttributeError)?,
        outcome => return outcome,
    };
    if !vm.str(error.as_value())?.to_string().contains("'__main__'") {
        return Err(vm.restore(error));
    }
    let (foreign, own) = (foreign_main(vm, file.make(vm)?)?, vm.import("__main__")?);
    vm.modules().set_str(name!("__main__"), foreign);
    let outcome = load();
    vm.modules().set_str(name!("__main__"), own);
    outcome
}

fn foreign_main(vm: &Vm, file: Value) -> Result<Value> {
    let cache = &vm.state::<ForeignMain>().0;
    if let Some(module) = cache.get() {
        return Ok(module.clone());
    }
    let (module, run) = (Module::new(vm, name!("__main__")), vm.import_from("runpy", "run_path")?);
    let globals = vm.call(&run, &[file, Value::none(), name!("<fake __main__>").into()])?;
    imugi_types::dict_merge(vm, &module.dict(vm), &globals)?;
    Ok(cache.get_or_init(|| module.into()).clone())
}
