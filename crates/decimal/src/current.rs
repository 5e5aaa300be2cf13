//! The current context, which each thread and task has its own of.

use imugi_core::*;
use imugi_support::context_stamp;

use crate::context::Context;
use crate::state;

/// The current context.
#[function]
#[inline]
pub fn getcontext(vm: &Vm) -> Result<Obj<Context>> {
    let (stamp, cached) = &state(vm).cached;
    cached.get().filter(|_| stamp.get() == context_stamp::current()).map_or_else(|| look_up(vm), Ok)
}

#[cold]
fn look_up(vm: &Vm) -> Result<Obj<Context>> {
    let state = state(vm);
    let context = vm.call_method(&state.variable, name!("get"), &[Value::none()])?.into_obj().or_else(|_| {
        let context = state.templates[0].duplicate(vm, false);
        setcontext(vm, context.as_value()).map(|()| context)
    })?;
    state.cached.0.set(context_stamp::current());
    state.cached.1.set(Some(context.clone()));
    Ok(context)
}

/// The context that an optional argument means.
#[inline(always)]
pub fn or_current(vm: &Vm, context: Option<&Value>) -> Result<Obj<Context>> {
    let Some(context) = context else { return getcontext(vm) };
    context.clone().into_obj().map_err(|_| vm.type_error("optional argument must be a context"))
}

/// Makes a context the current one.
#[function(signature = "(context, /)")]
pub fn setcontext(vm: &Vm, context: &Value) -> Result<()> {
    let (state, given) =
        (state(vm), context.downcast::<Context>().ok_or_else(|| vm.type_error("argument must be a context"))?);
    let is_template = state.templates.iter().any(|template| template.as_value().is(context));
    let context = if is_template { given.duplicate(vm, false).into() } else { context.clone() };
    vm.call_method(&state.variable, name!("set"), &[context]).map(drop)
}

#[function(
    name = "localcontext",
    signature = "(ctx=None, prec=None, rounding=None, Emin=None, Emax=None, capitals=None, clamp=None, flags=None, traps=None)"
)]
fn new_manager(
    vm: &Vm,
    ctx: Option<&Value>,
    prec: Option<&Value>,
    rounding: Option<&Value>,
    emin: Option<&Value>,
    emax: Option<&Value>,
    capitals: Option<&Value>,
    clamp: Option<&Value>,
    flags: Option<&Value>,
    traps: Option<&Value>,
) -> Result<Obj<Manager>> {
    let inner = or_current(vm, ctx)?.duplicate(vm, true);
    inner.configure(vm, [prec, rounding, emin, emax, capitals, clamp, flags, traps])?;
    Ok(vm.alloc(Manager { head: Header::new(), inner, outer: getcontext(vm)? }))
}

/// A context manager that makes a copy of ctx, or of the current context, current. Keywords change its attributes.
#[function(signature = "(ctx=None, **kwargs)")]
pub fn localcontext(vm: &Vm, args: Args<'_>) -> Result<Value> {
    BuiltinFunction::unbound(vm, new_manager::NATIVE).call(vm, args)
}

#[class(name = "decimal.ContextManager", methods = [MANAGER], gc)]
struct Manager {
    inner: Obj<Context>,
    outer: Obj<Context>,
}

#[methods(MANAGER)]
impl Manager {
    #[method]
    fn __enter__(&self, vm: &Vm) -> Result<Obj<Context>> {
        setcontext(vm, self.inner.as_value()).map(|()| self.inner.clone())
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _details: &[Value]) -> Result<()> {
        setcontext(vm, self.outer.as_value())
    }
}
