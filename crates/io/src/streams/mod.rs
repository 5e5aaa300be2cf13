//! `_io`: raw, buffered and text streams.

/// `call!(vm, stream.method(arguments))`.
macro_rules! call {
    ($vm:expr, $object:ident.$method:ident($($argument:expr),*)) => {
        $vm.call_method(&$object, imugi_core::name!(stringify!($method)), &[$($argument.into()),*])
    };
}

mod base;
mod buffered;
mod buffering;
mod bytes_io;
mod file;
mod open;
mod pair;
mod text;

use std::cell::OnceCell;

use imugi_core::{Dict, Module, Object, Raised, Result, Str, Tuple, Type, Value, Vm, exc, functions, name};
pub use open::standard_stream;
pub(crate) use text::default_encoding;

const DEFAULT_BUFFER_SIZE: usize = 128 * 1024;

#[derive(Default)]
struct State {
    unsupported_operation: OnceCell<Value>,
    functions: OnceCell<Value>,
}

fn unsupported_operation(vm: &Vm) -> Result<&'static Value> {
    let cell = &vm.state::<State>().unsupported_operation;
    if let Some(class) = cell.get() {
        return Ok(class);
    }
    let (bases, namespace) =
        (Tuple::new(vm, [&exc::OSError, &exc::ValueError].map(|base| base.ready().into())), Dict::new(vm));
    namespace.set_str(name!("__module__"), name!("io").into());
    let class =
        vm.call(&Type::type_object().into(), &[name!("UnsupportedOperation").into(), bases.into(), namespace.into()])?;
    Ok(cell.get_or_init(|| class))
}

#[cold]
fn unsupported(vm: &Vm, message: &str) -> Raised {
    let exception = unsupported_operation(vm).and_then(|class| vm.call(class, &[Str::new(vm, message).into()]));
    exception.map_or(Raised, |exception| vm.raise_value(&exception))
}

/// The owner of `open`, which `builtins` needs before `_io` is imported.
pub(crate) fn functions_module(vm: &Vm) -> Value {
    let make = || {
        let module = Module::new(vm, name!("_io"));
        module.add_functions(vm, functions![open::open]);
        module.into()
    };
    vm.state::<State>().functions.get_or_init(make).clone()
}

/// A size argument, where `None` and negative numbers mean no limit.
fn size_limit(vm: &Vm, size: Option<&Value>) -> Result<usize> {
    match size.filter(|size| !size.is_none()) {
        None => Ok(usize::MAX),
        Some(size) if size.class().has(imugi_core::Special::Index) => {
            Ok(usize::try_from(vm.to_index(size, &exc::OverflowError)?).unwrap_or(usize::MAX))
        }
        Some(size) => Err(vm.type_error(format!("argument should be integer or None, not '{}'", size.type_name()))),
    }
}

/// Runs `cleanup` even if `first` failed. If both fail, the first exception is the second's context.
fn finally<T>(vm: &Vm, first: Result<()>, cleanup: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(earlier) = first.err().and_then(|_| vm.take_exception()) else { return cleanup() };
    match cleanup().err().and_then(|_| vm.take_exception()) {
        Some(later) => {
            later.chain(earlier);
            Err(vm.restore(later))
        }
        None => Err(vm.restore(earlier)),
    }
}

/// Repeats a call to a stream's method while it raises `InterruptedError`.
fn uninterrupted<T>(vm: &Vm, mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        if let Some(result) = vm.suppress(&exc::InterruptedError, call())? {
            return Ok(result);
        }
    }
}

fn is_closed(vm: &Vm, stream: &Value) -> Result<bool> {
    vm.is_true(&vm.get_attr(stream, name!("closed"))?)
}

/// A repr's ` name=...` part, if the stream has that attribute.
fn describe_attribute(vm: &Vm, stream: &Value, name: &Str) -> Result<String> {
    let Some(value) = vm.suppress(&exc::ValueError, vm.get_optional_attr(stream, name))?.flatten() else {
        return Ok(String::new());
    };
    let reentered = || vm.runtime_error(format!("reentrant call inside {}.__repr__", stream.type_name()));
    let stream = stream.header().map(std::ptr::from_ref).map_or(0, |header| header as usize);
    let active = &vm.state::<ActiveReprs>().0;
    if active.borrow().contains(&stream) {
        return Err(reentered());
    }
    active.borrow_mut().push(stream);
    let text = vm.repr(&value);
    active.borrow_mut().pop();
    Ok(format!(" {name}={}", text?))
}

#[derive(Default)]
struct ActiveReprs(std::cell::RefCell<Vec<usize>>);

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let classes = [
        base::IoBase::type_object(),
        base::RawBase::type_object(),
        base::BufferedBase::type_object(),
        base::TextBase::type_object(),
        file::FileIo::type_object(),
        buffered::BufferedReader::type_object(),
        buffered::BufferedWriter::type_object(),
        buffered::BufferedRandom::type_object(),
        pair::BufferedPair::type_object(),
        bytes_io::BytesIo::type_object(),
        text::TextWrapper::type_object(),
        text::StringIo::type_object(),
        text::NewlineDecoder::type_object(),
        exc::BlockingIOError.ready(),
    ];
    classes.into_iter().for_each(|class| module.add_type(vm, class));
    module.add_functions(vm, functions![open::open_code, open::text_encoding]);
    module.add(vm, "open", vm.get_attr(&functions_module(vm), name!("open"))?)?;
    module.add(vm, "UnsupportedOperation", unsupported_operation(vm)?)?;
    module.add(vm, "DEFAULT_BUFFER_SIZE", DEFAULT_BUFFER_SIZE)
}
