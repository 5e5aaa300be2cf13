//! `partial` and `Placeholder`.

use std::cell::OnceCell;

use imugi_core::*;
use smallvec::SmallVec;

use super::BINDS_AS_METHOD;
use crate::support::{GENERIC, describe_arguments, is_callable, tuple};

/// Keeps a positional argument's place in a partial.
#[class(name = "functools._PlaceholderType", methods = [PLACEHOLDER])]
pub struct Placeholder {}

impl Placeholder {
    pub fn get(vm: &Vm) -> Obj<Placeholder> {
        vm.state::<OnceCell<Obj<Placeholder>>>().get_or_init(|| vm.alloc(Placeholder { head: Header::new() })).clone()
    }
}

fn is_placeholder(value: &Value) -> bool {
    value.exact::<Placeholder>().is_some()
}

#[methods(PLACEHOLDER)]
impl Placeholder {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Placeholder>> {
        if !args.values().is_empty() {
            return Err(vm.type_error("PlaceholderType takes no arguments"));
        }
        Ok(Placeholder::get(vm))
    }

    #[method]
    #[method(name = "__reduce__")]
    fn __repr__(&self) -> &'static str {
        "Placeholder"
    }
}

/// A function with some of its arguments given in advance.
#[class(name = "functools.partial", methods = [PARTIAL, BINDS_AS_METHOD, GENERIC, imugi_types::INSTANCE_DICT], subclassable, dict, weakrefs)]
pub struct Partial {
    function: Field<Value>,
    arguments: Field<Obj<Tuple>>,
    keywords: Field<Obj<Dict>>,
}

/// Fills the placeholders in `stored` from `given`, as far as it goes, and appends the rest.
#[inline(always)]
fn fill(stored: &[Value], given: &[Value]) -> SmallVec<[Value; 8]> {
    let (mut given, mut all) = (given.iter(), SmallVec::new());
    for each in stored {
        all.push(if is_placeholder(each) { given.next().unwrap_or(each) } else { each }.clone());
    }
    given.for_each(|each| all.push(each.clone()));
    all
}

fn check_trailing(vm: &Vm, arguments: &[Value]) -> Result<()> {
    if arguments.last().is_some_and(is_placeholder) {
        return Err(vm.type_error("trailing Placeholders are not allowed"));
    }
    Ok(())
}

#[methods(PARTIAL)]
impl Partial {
    #[method(signature = "(func, /, *args, **keywords)")]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Partial>> {
        let (function, args) =
            args.split_first().ok_or_else(|| vm.type_error("type 'partial' takes at least one argument"))?;
        if !is_callable(function) {
            return Err(vm.type_error("the first argument must be callable"));
        }
        check_trailing(vm, args.positional())?;
        if args.keywords().any(|(_, value)| is_placeholder(value)) {
            return Err(vm.type_error("Placeholder cannot be passed as a keyword argument"));
        }
        let is_plain = |inner: &&Partial| {
            inner.class().slot(Special::Call) == Partial::type_object().slot(Special::Call)
                && inner.head.instance_dict(vm).is_none_or(|dict| dict.is_empty())
        };
        let (function, stored, keywords) = match function.downcast::<Partial>().filter(is_plain) {
            Some(inner) => (inner.func(), inner.args(), inner.keywords().copy(vm)),
            None => (function.clone(), Tuple::empty().to_obj(), Dict::new(vm)),
        };
        args.keywords().for_each(|(name, value)| keywords.set_str(name, value.clone()));
        let arguments = Field::new(Tuple::new(vm, fill(stored.items(), args.positional())));
        let (function, keywords) = (Field::new(function), Field::new(keywords));
        vm.alloc_as(class, Partial { head: Header::new(), function, arguments, keywords })
    }

    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let (function, stored, keywords) = (self.func(), self.args(), self.keywords());
        let (needed, given) = (stored.items().iter().filter(|each| is_placeholder(each)).count(), args.positional());
        if given.len() < needed {
            let counts = format!("expected at least {needed}, got {}", given.len());
            return Err(vm.type_error(format!("missing positional arguments in 'partial' call; {counts}")));
        }
        if let ([first], 0, true) = (stored.items(), needed, keywords.is_empty()) {
            return args.with_first(first, |args| vm.call_args(&function, args));
        } else if keywords.is_empty() {
            return vm.call_args(&function, Args::new(&fill(stored.items(), args.values()), args.names()));
        }
        let keywords = if args.names().is_some() { keywords.copy(vm) } else { keywords };
        args.keywords().for_each(|(name, value)| keywords.set_str(name, value.clone()));
        vm.call_with_dict(&function, &fill(stored.items(), given), Some(&keywords))
    }

    #[getter]
    fn func(&self) -> Value {
        self.function.get()
    }

    #[getter]
    fn args(&self) -> Obj<Tuple> {
        self.arguments.get()
    }

    #[getter]
    fn keywords(&self) -> Obj<Dict> {
        self.keywords.get()
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let arguments = fill(&[self.func()], self.args().items());
        let text = vm.guard_repr(self, || describe_arguments(vm, &arguments, Some(&self.keywords())))?;
        let module = vm.str(&self.class().module(vm).unwrap_or_default())?;
        Ok(text.map_or("...".into(), |text| format!("{module}.{}({text})", self.class().qualified_name())))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> (Value, (Value,), Value) {
        let dict = self.head.instance_dict(vm).filter(|dict| !dict.is_empty()).map_or(Value::none(), Value::from);
        let state = tuple(vm, [self.func(), self.args().into(), self.keywords().into(), dict]);
        (self.class().into(), (self.func(),), state)
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, state: &Value) -> Result<()> {
        let is_optional_dict = |value: &Value| value.is_none() || value.downcast::<Dict>().is_some();
        if let Some([function, arguments, keywords, dict]) = state.downcast().map(Tuple::items)
            && let Some(arguments) = arguments.downcast::<Tuple>()
            && is_callable(function)
            && is_optional_dict(keywords)
            && is_optional_dict(dict)
        {
            check_trailing(vm, arguments.items())?;
            self.function.set(function.clone());
            self.arguments.set(vm.to_tuple(&arguments.into())?);
            let copy = || keywords.downcast::<Dict>().map_or_else(|| Dict::new(vm), |keywords| keywords.copy(vm));
            self.keywords.set(keywords.exact::<Dict>().map_or_else(copy, Object::to_obj));
            self.head.set_instance_dict(dict.clone().into_obj().ok());
            return Ok(());
        }
        Err(vm.type_error("invalid partial state"))
    }
}
