//! Methods and helpers that several modules share.

use imugi_core::*;
pub use imugi_types::CLASS_GETITEM as GENERIC;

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

/// Defines the six comparisons in a method table by `compare(&self, vm, op, other)`.
macro_rules! comparisons {
    ($table:ident, $class:ty, $compare:path) => {
        comparisons!($table, $class, $compare, __lt__ Lt __le__ Le __eq__ Eq __ne__ Ne __gt__ Gt __ge__ Ge);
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
pub(crate) use comparisons;

pub fn is_callable(value: &Value) -> bool {
    value.class().has(Special::Call)
}

pub fn tuple<const N: usize>(vm: &Vm, items: [Value; N]) -> Value {
    Tuple::new(vm, items).into()
}

pub fn call_with(vm: &Vm, function: &Value, argument: &Value) -> Result<Value> {
    vm.call(function, std::slice::from_ref(argument))
}

pub fn big_index(vm: &Vm, value: &Value) -> Result<IBig> {
    Ok(vm.index(value)?.as_int().map(IntRef::to_big).unwrap_or_default())
}

/// Refuses keywords for a builtin constructor, unless a subclass has an `__init__` that may want them.
pub fn refuse_keywords(vm: &Vm, class: &Type, keywords: Keywords<'_>) -> Result<()> {
    let base = class.builtin_base();
    if keywords.is_empty() || class.slot(Special::Init) != base.slot(Special::Init) {
        return Ok(());
    }
    Err(vm.type_error(format!("{}() takes no keyword arguments", base.short_name())))
}

/// Arguments as a call would show them.
pub fn describe_arguments(vm: &Vm, positional: &[Value], keywords: Option<&Dict>) -> Result<String> {
    let mut parts = Vec::new();
    for value in positional {
        parts.push(vm.repr(value)?.to_string());
    }
    for (name, value) in keywords.into_iter().flat_map(Dict::iter) {
        parts.push(format!("{}={}", vm.str(&name)?, vm.repr(&value)?));
    }
    Ok(parts.join(", "))
}

/// Compares two sequences at their first difference, or else by their lengths.
pub fn compare_sequences(
    vm: &Vm,
    op: CompareOp,
    left: &mut dyn Iterator<Item = Result<Value>>,
    right: &mut dyn Iterator<Item = Result<Value>>,
) -> Result<Value> {
    vm.check_stack(" in comparison")?;
    loop {
        match (left.next().transpose()?, right.next().transpose()?) {
            (Some(left), Some(right)) if vm.equal(&left, &right)? => {}
            (Some(_), Some(_)) if matches!(op, CompareOp::Eq | CompareOp::Ne) => {
                return Ok(matches!(op, CompareOp::Ne).into());
            }
            (Some(left), Some(right)) => return vm.compare(op, &left, &right),
            (left, right) => return Ok(op.holds(Some(left.is_some().cmp(&right.is_some()))).into()),
        }
    }
}

/// An exception class of a module's, such as `struct.error`. `slot` keeps it once it is made.
pub fn exception_class(vm: &Vm, slot: &ClassSlot, module: &str, name: &str, base: &Type) -> Result<Obj<Type>> {
    if let Some(class) = slot.get() {
        return Ok(class.clone());
    }
    let (dict, bases) = (Dict::new(vm), Tuple::new(vm, [base.ready().into()]));
    dict.set_str(name!("__module__"), Str::new(vm, module).into());
    let class = vm.call(&Type::type_object().into(), &[Str::new(vm, name).into(), bases.into(), dict.into()])?;
    let class = class.into_obj().map_err(|_| vm.system_error("type() did not make a class"))?;
    Ok(slot.get_or_init(|| class).clone())
}

pub type ClassSlot = std::cell::OnceCell<Obj<Type>>;

/// Raises an instance of a class that `exception_class` gave.
#[cold]
pub fn raise_message(vm: &Vm, class: Result<Obj<Type>>, message: &str) -> Raised {
    class.map_or(Raised, |class| vm.raise_call(&class, &[Str::new(vm, message).into()]))
}
