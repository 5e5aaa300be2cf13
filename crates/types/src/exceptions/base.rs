//! The methods of `BaseException`.

use imugi_core::*;

use crate::support::{join_reprs, non_none};

/// `BaseException.__init__`.
#[inline]
pub fn initialize(vm: &Vm, exception: &Exception, args: Args<'_>) -> Result<()> {
    if args.names().is_some() {
        return Err(vm.type_error(format!("{}() takes no keyword arguments", exception.class().full_name())));
    }
    // `__new__` has usually stored these very arguments.
    if !exception.args.get().items().iter().map(Value::word).eq(args.positional().iter().map(Value::word)) {
        exception.args.set(Tuple::from_slice(vm, args.positional()));
    }
    Ok(())
}

/// `BaseException.__str__`.
pub fn describe(vm: &Vm, exception: &Exception) -> Result<Obj<Str>> {
    let args = exception.args.get();
    match args.items() {
        [] => Ok(Str::empty().to_obj()),
        [only] => vm.str(only),
        _ => vm.str(args.as_value()),
    }
}

/// A copy of the instance's dict, with those of these members that are set.
pub fn state(vm: &Vm, exception: &Exception, members: &[&str]) -> Obj<Dict> {
    let state = exception.head.instance_dict(vm).map_or_else(|| Dict::new(vm), |dict| dict.copy(vm));
    for &name in members {
        exception
            .member(name)
            .and_then(Field::get)
            .into_iter()
            .for_each(|value| state.set_str(Str::intern(name), value));
    }
    state
}

pub fn reduce(vm: &Vm, exception: &Exception, args: Obj<Tuple>, state: Obj<Dict>) -> Value {
    if state.is_empty() { tuple!(vm, exception.class(), args) } else { tuple!(vm, exception.class(), args, state) }
}

fn linked_exception(vm: &Vm, role: &str, value: Option<&Value>) -> Result<Option<Value>> {
    let value = value.ok_or_else(|| vm.type_error(format!("__{role}__ may not be deleted")))?;
    if !value.is_none() && value.downcast::<Exception>().is_none() {
        return Err(vm.type_error(format!("exception {role} must be None or derive from BaseException")));
    }
    Ok(non_none(value))
}

#[methods(METHODS)]
impl Exception {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Obj<Exception> {
        Exception::new(vm, class, Tuple::from_slice(vm, args.positional()))
    }

    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize(vm, self, args)
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        describe(vm, self)
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        join_reprs(vm, &format!("{}(", self.class().short_name()), self.args.get().items().iter().cloned(), ")")
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        reduce(vm, self, self.args.get(), state(vm, self, &[]))
    }

    #[method]
    fn __setstate__(this: &Value, vm: &Vm, state: &Value) -> Result<()> {
        if state.is_none() {
            return Ok(());
        }
        let state = state.downcast::<Dict>().ok_or_else(|| vm.type_error("state is not a dictionary"))?;
        state.iter().try_for_each(|(name, value)| vm.set_attr(this, vm.attribute_name(&name)?, value))
    }

    /// Set __traceback__ and return the exception.
    #[method]
    fn with_traceback(&self, vm: &Vm, traceback: &Value) -> Result<Value> {
        self.set_traceback(vm, Some(traceback)).map(|()| self.into())
    }

    /// Add a note to the exception.
    #[method]
    fn add_note(this: &Value, vm: &Vm, note: &Str) -> Result<()> {
        let notes = match vm.get_optional_attr(this, name!("__notes__"))? {
            Some(notes) => notes.into_obj().map_err(|_| vm.type_error("Cannot add note: __notes__ is not a list"))?,
            None => {
                let notes = List::empty(vm);
                vm.set_attr(this, name!("__notes__"), notes.to_value()).map(|()| notes)?
            }
        };
        notes.push(note.into());
        Ok(())
    }

    #[getter]
    fn args(&self) -> Obj<Tuple> {
        self.args.get()
    }

    #[setter]
    fn set_args(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        vm.to_tuple(value.ok_or_else(|| vm.type_error("args may not be deleted"))?).map(|args| self.args.set(args))
    }

    #[getter]
    fn __traceback__(&self) -> Option<Value> {
        self.traceback.get()
    }

    #[setter(name = "__traceback__")]
    fn set_traceback(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = value.ok_or_else(|| vm.type_error("__traceback__ may not be deleted"))?;
        if !value.is_none() && value.class().spec().name != "traceback" {
            return Err(vm.type_error("__traceback__ must be a traceback or None"));
        }
        self.traceback.set(non_none(value));
        Ok(())
    }

    /// exception context
    #[getter]
    fn __context__(&self) -> Option<Value> {
        self.context.get()
    }

    #[setter(name = "__context__")]
    fn assign_context(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        linked_exception(vm, "context", value).map(|context| self.context.set(context))
    }

    /// exception cause
    #[getter]
    fn __cause__(&self) -> Option<Value> {
        self.cause.get()
    }

    #[setter(name = "__cause__")]
    fn assign_cause(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        linked_exception(vm, "cause", value).map(|cause| self.set_cause(cause))
    }

    #[getter]
    fn __suppress_context__(&self) -> bool {
        self.suppress_context.get()
    }

    #[setter(name = "__suppress_context__")]
    fn set_suppress_context(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
        self.suppress_context.set(value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))?);
        Ok(())
    }
}
