//! `Task`: a future that runs a coroutine.

use std::cell::Cell;

use imugi_core::{Args, Field, Header, IntoValue, Obj, Result, Type, Value, Vm, class, methods, name};
use imugi_interpreter::Coroutine;
use imugi_support::call_named;

use crate::future::{Core, Future, State, assigned};
use crate::registry::Registry;
use crate::{call_library, copy_context};

/// A coroutine that runs in an event loop, and the future of its result.
#[class(name = "_asyncio.Task", base = Future, methods = [TASK], subclassable, own_trace, dict, weakrefs)]
pub struct Task {
    pub core: Core,
    pub coroutine: Field<Option<Value>>,
    pub context: Field<Option<Value>>,
    /// The future that the coroutine is waiting for.
    pub awaited: Field<Option<Value>>,
    /// A string, or the number for a default name that has not been needed yet.
    name: Field<Option<Value>>,
    cancel_requests: Cell<u32>,
    /// Where it is in the registry.
    pub place: Cell<Option<u32>>,
    /// Whether the coroutine is owed a `CancelledError`.
    pub must_cancel: Cell<bool>,
    warns_if_destroyed: Cell<bool>,
}

trace_fields!(Task { core coroutine context awaited name } finalized if |task: &Task| {
    task.core.is_unretrieved.get() || task.is_abandoned()
});

impl Drop for Task {
    fn drop(&mut self) {
        if self.place.get().is_some() {
            Vm::current().state::<Registry>().remove(self);
        }
    }
}

impl Task {
    #[inline]
    pub fn as_future(&self) -> &Future {
        // SAFETY: a task begins with a future's fields.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    fn is_abandoned(&self) -> bool {
        self.core.state.get() == State::Pending && self.warns_if_destroyed.get()
    }

    /// Passes a request to cancel on to the future that is awaited, and returns whether that took it.
    pub fn cancel_awaited(&self, vm: &Vm, message: Value) -> Result<bool> {
        let Some(awaited) = self.awaited.get() else { return Ok(false) };
        // A chain of tasks that await one another may be long, or even a ring.
        vm.descend(" while cancelling a task", || {
            vm.is_true(&call_named(vm, &vm.get_attr(&awaited, name!("cancel"))?, &[message], &[name!("msg")])?)
        })
    }
}

#[methods(TASK)]
impl Task {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Task>> {
        let (core, coroutine, context, awaited, name, cancel_requests, place, must_cancel, warns_if_destroyed) =
            Default::default();
        let head = Header::new();
        vm.alloc_as(
            class,
            Task {
                head,
                core,
                coroutine,
                context,
                awaited,
                name,
                cancel_requests,
                place,
                must_cancel,
                warns_if_destroyed,
            },
        )
    }

    #[method(signature = "(coro, *, loop=None, name=None, context=None, eager_start=False)")]
    fn __init__(
        &self,
        vm: &Vm,
        coro: Value,
        event_loop: Option<Value>,
        name: Option<&Value>,
        context: Option<Value>,
        eager_start: bool,
    ) -> Result<()> {
        self.as_future().initialize(vm, event_loop)?;
        if coro.exact::<Coroutine>().is_none()
            && !vm.is_true(&call_library(vm, "coroutines", "iscoroutine", std::slice::from_ref(&coro))?)?
        {
            return Err(vm.type_error(format!("a coroutine was expected, got {}", vm.repr(&coro)?)));
        }
        let registry = vm.state::<Registry>();
        self.context.set(Some(context.map_or_else(|| copy_context(vm), Ok)?));
        self.coroutine.set(Some(coro));
        self.awaited.set(None);
        self.must_cancel.set(false);
        self.cancel_requests.set(0);
        self.warns_if_destroyed.set(true);
        if let Some(name) = name {
            self.set_name(vm, name)?;
        } else {
            registry.last_number.update(|number| number + 1);
            self.name.set(Some(registry.last_number.get().into()));
        }
        if eager_start && vm.is_true(&vm.call_method(&self.as_future().event_loop(vm)?, name!("is_running"), &[])?)? {
            return self.start_eagerly(vm, registry);
        }
        self.schedule_step(vm, None).map(|()| registry.add(self))
    }

    #[method]
    fn __del__(&self, vm: &Vm) -> Result<()> {
        if self.is_abandoned() {
            self.as_future().complain(vm, "Task was destroyed but it is pending!", &[(name!("task"), self.into())])?;
        }
        self.as_future().report_if_unretrieved(vm)
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<Value> {
        self.as_future().event_loop(vm).and_then(|_| call_library(vm, "base_tasks", "_task_repr", &[self.into()]))
    }

    /// Has CancelledError raised inside the coroutine, which may catch it. Returns False if the task is done.
    #[method(signature = "(msg=None)")]
    fn cancel(&self, vm: &Vm, msg: Value) -> Result<bool> {
        self.core.is_unretrieved.set(false);
        if self.as_future().is_done() {
            return Ok(false);
        }
        self.cancel_requests.update(|count| count.saturating_add(1));
        if !self.cancel_awaited(vm, msg.clone())? {
            self.must_cancel.set(true);
            self.core.cancel_message.set(Some(msg));
        }
        Ok(true)
    }

    /// How many calls of cancel have not been undone by uncancel.
    #[method]
    fn cancelling(&self) -> u32 {
        self.cancel_requests.get()
    }

    /// Withdraws one request to cancel, and returns how many are left.
    #[method]
    fn uncancel(&self) -> u32 {
        if self.cancel_requests.get() == 1 {
            self.must_cancel.set(false);
        }
        self.cancel_requests.update(|count| count.saturating_sub(1));
        self.cancel_requests.get()
    }

    #[method]
    fn set_result(&self, vm: &Vm, _result: &Value) -> Result<()> {
        Err(vm.runtime_error("Task does not support set_result operation"))
    }

    #[method]
    fn set_exception(&self, vm: &Vm, _exception: &Value) -> Result<()> {
        Err(vm.runtime_error("Task does not support set_exception operation"))
    }

    /// The frames where the coroutine is suspended, or those of the exception that ended it.
    #[method(signature = "(*, limit=None)")]
    fn get_stack(&self, vm: &Vm, limit: Value) -> Result<Value> {
        call_library(vm, "base_tasks", "_task_get_stack", &[self.into(), limit])
    }

    /// Prints what get_stack returns.
    #[method(signature = "(*, limit=None, file=None)")]
    fn print_stack(&self, vm: &Vm, limit: Value, file: Value) -> Result<Value> {
        call_library(vm, "base_tasks", "_task_print_stack", &[self.into(), limit, file])
    }

    #[method]
    fn get_name(&self, vm: &Vm) -> Result<Option<Value>> {
        if let Some(number) = self.name.get().and_then(|name| name.as_small_int()) {
            self.name.set(Some(format!("Task-{number}").into_result(vm)?));
        }
        Ok(self.name.get())
    }

    #[method]
    fn set_name(&self, vm: &Vm, value: &Value) -> Result<()> {
        vm.str(value).map(|name| self.name.set(Some(name.into())))
    }

    #[method]
    #[getter(name = "_coro")]
    fn get_coro(&self) -> Option<Value> {
        self.coroutine.get()
    }

    #[method]
    fn get_context(&self) -> Option<Value> {
        self.context.get()
    }

    #[getter]
    fn _fut_waiter(&self) -> Option<Value> {
        self.awaited.get()
    }

    #[getter]
    fn _must_cancel(&self) -> bool {
        self.must_cancel.get()
    }

    #[getter]
    fn _log_destroy_pending(&self) -> bool {
        self.warns_if_destroyed.get()
    }

    #[setter(name = "_log_destroy_pending")]
    fn set_log_destroy_pending(&self, vm: &Vm, value: Option<bool>) -> Result<()> {
        assigned(vm, value).map(|warns| self.warns_if_destroyed.set(warns))
    }
}
