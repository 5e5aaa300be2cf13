//! Helpers that the crates of native modules share.

pub mod context_stamp;

use imugi_core::*;

/// Fills in a module.
pub type Initializer = fn(&Vm, &Module) -> Result<()>;

/// A tuple, as a `Value`, of anything that converts to values.
#[macro_export]
macro_rules! tuple {
    ($vm:expr $(, $item:expr)* $(,)?) => {
        ::imugi_core::Value::from(::imugi_core::Tuple::new($vm, [$(::imugi_core::Value::from($item)),*]))
    };
}

/// Defines the six comparisons in a method table by `compare(&self, vm, op, other)`.
#[macro_export]
macro_rules! comparisons {
    ($table:ident, $class:ty, $compare:path) => {
        $crate::comparisons!($table, $class, $compare, __lt__ Lt __le__ Le __eq__ Eq __ne__ Ne __gt__ Gt __ge__ Ge);
    };
    ($table:ident, $class:ty, $compare:path, $($method:ident $op:ident)*) => {
        #[methods($table)]
        impl $class {$(
            #[method]
            fn $method(&self, vm: &Vm, other: &Value) -> Result<Value> {
                $compare(self, vm, CompareOp::$op, other)
            }
        )*}
    };
}

#[methods(SELF_ITERATOR)]
impl BaseObject {
    #[method]
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }
}

/// For immutable objects, which are their own copies.
#[methods(SELF_COPY)]
impl BaseObject {
    #[method]
    fn __copy__(this: &Value) -> Value {
        this.clone()
    }

    #[method]
    fn __deepcopy__(this: &Value, _memo: &Value) -> Value {
        this.clone()
    }
}

pub fn is_callable(value: &Value) -> bool {
    value.class().has(Special::Call)
}

#[inline]
pub fn call_with(vm: &Vm, function: &Value, argument: &Value) -> Result<Value> {
    vm.call(function, std::slice::from_ref(argument))
}

/// Calls with the last of `args` passed by these names.
pub fn call_named(vm: &Vm, function: &Value, args: &[Value], names: &[&Str]) -> Result<Value> {
    let names = Tuple::new(vm, names.iter().map(|name| name.to_value()));
    vm.call_args(function, Args::new(args, Some(&names)))
}

#[inline]
pub fn text(vm: &Vm, text: impl AsRef<str>) -> Value {
    Str::new(vm, text.as_ref()).into()
}

#[inline]
pub fn non_none(value: &Value) -> Option<Value> {
    (!value.is_none()).then(|| value.clone())
}

/// `class name(*bases)`, as if it were written in `module`.
pub fn define_class(vm: &Vm, module: &str, name: &str, bases: &[&Type]) -> Result<Obj<Type>> {
    let (dict, bases) = (Dict::new(vm), Tuple::new(vm, bases.iter().map(|base| base.ready().into())));
    dict.set_str(name!("__module__"), text(vm, module));
    let class = vm.call(&Type::type_object().into(), &[text(vm, name), bases.into(), dict.into()])?;
    class.into_obj().map_err(|_| vm.system_error("type() did not make a class"))
}

pub type ClassSlot = std::cell::OnceCell<Obj<Type>>;

/// An exception class of a module's, such as `struct.error`. `slot` keeps it once it is made.
pub fn exception_class(vm: &Vm, slot: &ClassSlot, module: &str, name: &str, base: &Type) -> Result<Obj<Type>> {
    if let Some(class) = slot.get() {
        return Ok(class.clone());
    }
    let class = define_class(vm, module, name, &[base])?;
    Ok(slot.get_or_init(|| class).clone())
}

/// Raises an instance of a class that `exception_class` gave.
#[cold]
pub fn raise_message(vm: &Vm, class: Result<Obj<Type>>, message: &str) -> Raised {
    class.map_or(Raised, |class| vm.raise_call(&class, &[text(vm, message)]))
}

/// Adds a note to the raised exception. A failure to make the note is dropped.
#[cold]
pub fn add_note(vm: &Vm, note: impl FnOnce() -> Result<String>) -> Raised {
    let Some(exception) = vm.take_exception() else { return Raised };
    let noted = note().and_then(|note| vm.call_method(exception.as_value(), name!("add_note"), &[text(vm, note)]));
    if noted.is_err() {
        vm.take_exception();
    }
    vm.restore(exception)
}

/// Runs `body`, then `cleanup` whatever happened. An error in `cleanup` has the first as its context.
pub fn finally<T>(vm: &Vm, body: Result<T>, cleanup: impl FnOnce() -> Result<()>) -> Result<T> {
    let Some(first) = body.is_err().then(|| vm.take_exception()).flatten() else {
        return cleanup().and(body);
    };
    let second = cleanup().err().and_then(|_| vm.take_exception());
    if let Some(second) = &second {
        second.chain(first.clone());
    }
    Err(vm.restore(second.unwrap_or(first)))
}
