//! `Future`: a result that is not there yet.

use std::cell::{Cell, RefCell};

use imugi_core::{
    Args, Dict, Exception, Field, Header, IntoValue, Obj, Object, Raised, Result, Str, Tuple, Type, Value, Vm,
};
use imugi_core::{class, exc, methods, name};

use crate::registry::get_event_loop;
use crate::task::Task;
use crate::waiting::{Awaiter, Waiters};
use crate::{call_in_context, call_library, cancelled_error, copy_context, invalid_state};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Pending,
    Cancelled,
    Returned,
    Failed,
}

/// A function and the context to call it in.
type Callback = (Value, Value);

/// What futures and tasks have in common.
#[derive(Default)]
pub struct Core {
    pub event_loop: Field<Option<Value>>,
    /// The result, the exception, or the `CancelledError` that ended a task.
    outcome: Field<Option<Value>>,
    /// The exception's traceback as it was set, since each raise adds to it.
    traceback: Field<Option<Value>>,
    /// Most futures have one callback, which then needs no allocation.
    first_callback: RefCell<Option<Callback>>,
    later_callbacks: RefCell<Vec<Callback>>,
    pub waiters: Waiters,
    pub cancel_message: Field<Option<Value>>,
    pub source_traceback: Field<Option<Value>>,
    pub state: Cell<State>,
    /// Whether it has an exception that nobody has asked for.
    pub is_unretrieved: Cell<bool>,
    /// Set from when `await` yields it until a task takes it.
    pub is_blocking: Cell<bool>,
}

trace_fields!(Core { event_loop outcome traceback first_callback later_callbacks waiters cancel_message source_traceback });

/// The eventual result of an operation, which can be awaited. It is not thread-safe.
#[class(name = "_asyncio.Future", methods = [FUTURE, imugi_types::CLASS_GETITEM], subclassable, own_trace, dict, weakrefs)]
pub struct Future {
    pub core: Core,
}

trace_fields!(Future { core } finalized if |future: &Future| future.core.is_unretrieved.get());

pub fn assigned<T>(vm: &Vm, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))
}

impl Future {
    /// A future or task whose class overrides nothing.
    #[inline]
    pub fn plain(value: &Value) -> Option<&Future> {
        value.exact::<Future>().or_else(|| value.exact::<Task>().map(Task::as_future))
    }

    pub fn initialize(&self, vm: &Vm, event_loop: Option<Value>) -> Result<()> {
        if self.core.event_loop.is_set() {
            imugi_core::Trace::clear_references(&self.core);
            self.core.state.take();
            self.core.is_unretrieved.take();
        }
        let event_loop = event_loop.map_or_else(|| get_event_loop(vm), Ok)?;
        self.core.event_loop.set(Some(event_loop.clone()));
        if vm.is_true(&vm.call_method(&event_loop, name!("get_debug"), &[])?)? && !vm.interpreter.threads.is_closed() {
            self.core.source_traceback.set(Some(call_library(vm, "format_helpers", "extract_stack", &[])?));
        }
        Ok(())
    }

    #[inline]
    pub fn event_loop(&self, vm: &Vm) -> Result<Value> {
        self.core.event_loop.get().ok_or_else(|| vm.runtime_error("Future object is not initialized."))
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.core.state.get() != State::Pending
    }

    fn take_callbacks(&self) -> impl Iterator<Item = Callback> + use<> {
        self.core.first_callback.take().into_iter().chain(self.core.later_callbacks.take())
    }

    fn callbacks(&self) -> Vec<Callback> {
        self.core.first_callback.borrow().iter().chain(self.core.later_callbacks.borrow().iter()).cloned().collect()
    }

    fn push_callback(&self, callback: Callback) {
        match &mut *self.core.first_callback.borrow_mut() {
            first @ None => *first = Some(callback),
            Some(_) => self.core.later_callbacks.borrow_mut().push(callback),
        }
    }

    pub fn when_done(&self, vm: &Vm, callback: Value, context: Value) -> Result<()> {
        let event_loop = self.event_loop(vm)?;
        if self.is_done() {
            return call_in_context(vm, name!("call_soon"), &[event_loop, callback, self.into(), context]);
        }
        self.push_callback((callback, context));
        Ok(())
    }

    /// Ends the future, and schedules its callbacks.
    pub fn settle(&self, vm: &Vm, state: State, outcome: Option<Value>) -> Result<()> {
        self.event_loop(vm)?;
        if self.is_done() {
            return Err(invalid_state(vm, "invalid state"));
        }
        self.core.state.set(state);
        self.core.outcome.set(outcome);
        self.take_callbacks().try_for_each(|(callback, context)| self.when_done(vm, callback, context))
    }

    pub fn fail(&self, vm: &Vm, mut exception: Obj<Exception>) -> Result<()> {
        if exception.class().is_subtype(&exc::StopIteration) {
            let message =
                Str::new(vm, "StopIteration interacts badly with generators and cannot be raised into a Future");
            let cause = std::mem::replace(
                &mut exception,
                Exception::new(vm, &exc::RuntimeError, Tuple::new(vm, [message.into()])),
            );
            exception.set_cause(Some(cause.clone().into()));
            exception.context.set(Some(cause.into()));
        }
        if !self.is_done() {
            self.core.traceback.set(exception.traceback.get());
        }
        self.settle(vm, State::Failed, Some(exception.into())).map(|()| self.core.is_unretrieved.set(true))
    }

    pub fn cancellation(&self, vm: &Vm) -> Result<Value> {
        match self.core.state.get() {
            State::Cancelled if let Some(original) = self.core.outcome.take() => Ok(original),
            _ => vm.call(
                cancelled_error(vm)?,
                self.core.cancel_message.get().filter(|message| !message.is_none()).as_slice(),
            ),
        }
    }

    /// The result, or else the exception.
    #[inline]
    pub fn retrieve(&self, vm: &Vm, complaint: &str) -> Result<Result<Value, Value>> {
        self.core.is_unretrieved.set(false);
        let outcome = || self.core.outcome.get().unwrap_or_default();
        match self.core.state.get() {
            State::Returned => Ok(Ok(outcome())),
            State::Pending => Err(invalid_state(vm, complaint)),
            State::Cancelled => self.cancellation(vm).map(Err),
            State::Failed => {
                outcome()
                    .downcast::<Exception>()
                    .inspect(|exception| exception.traceback.set(self.core.traceback.get()));
                Ok(Err(outcome()))
            }
        }
    }

    #[inline]
    pub fn result_or_raise(&self, vm: &Vm) -> Result<Value> {
        self.retrieve(vm, "Result is not set.")?.map_err(|exception| vm.raise_value(&exception))
    }

    /// Tells the loop's exception handler, from a finaliser.
    pub fn complain(&self, vm: &Vm, message: &str, details: &[(&Str, Value)]) -> Result<()> {
        let context = Dict::new(vm);
        context.set_str(name!("message"), Str::new(vm, message).into());
        details.iter().for_each(|(key, value)| context.set_str(key, value.clone()));
        self.core.source_traceback.get().inspect(|stack| context.set_str(name!("source_traceback"), stack.clone()));
        let Some(event_loop) = self.core.event_loop.get() else { return Ok(()) };
        vm.call_method(&event_loop, name!("call_exception_handler"), &[context.into()]).map(drop)
    }

    pub fn report_if_unretrieved(&self, vm: &Vm) -> Result<()> {
        if !self.core.is_unretrieved.take() {
            return Ok(());
        }
        let details =
            [(name!("exception"), self.core.outcome.get().unwrap_or_default()), (name!("future"), self.into())];
        self.complain(vm, &format!("{} exception was never retrieved", self.class().short_name()), &details)
    }

    fn outcome_if(&self, vm: &Vm, state: State) -> Result<Option<Value>> {
        self.event_loop(vm).map(|_| self.core.outcome.get().filter(|_| self.core.state.get() == state))
    }

    pub fn cancel_with(&self, vm: &Vm, message: Option<Value>) -> Result<bool> {
        self.event_loop(vm)?;
        self.core.is_unretrieved.set(false);
        if self.is_done() {
            return Ok(false);
        }
        self.core.cancel_message.set(message);
        self.settle(vm, State::Cancelled, None).map(|()| true)
    }
}

#[methods(FUTURE)]
impl Future {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Future>> {
        vm.alloc_as(class, Future { head: Header::new(), core: Core::default() })
    }

    #[method(signature = "(*, loop=None)")]
    fn __init__(&self, vm: &Vm, event_loop: Option<Value>) -> Result<()> {
        self.initialize(vm, event_loop)
    }

    #[method]
    fn __del__(&self, vm: &Vm) -> Result<()> {
        self.report_if_unretrieved(vm)
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<Value> {
        self.event_loop(vm).and_then(|_| call_library(vm, "base_futures", "_future_repr", &[self.into()]))
    }

    #[method]
    #[method(name = "__iter__")]
    fn __await__(&self, vm: &Vm) -> Result<Obj<Awaiter>> {
        self.event_loop(vm).map(|_| Awaiter::new(vm, self))
    }

    /// The result. Raises the exception if there is one, or CancelledError, or InvalidStateError if it is not done.
    #[method]
    fn result(&self, vm: &Vm) -> Result<Value> {
        self.result_or_raise(vm)
    }

    /// The exception, or None. Raises CancelledError, or InvalidStateError if it is not done.
    #[method]
    fn exception(&self, vm: &Vm) -> Result<Option<Value>> {
        match self.core.state.get() {
            State::Pending => Err(invalid_state(vm, "Exception is not set.")),
            State::Cancelled => Err(self.cancellation(vm).map_or(Raised, |error| vm.raise_value(&error))),
            _ => {
                self.core.is_unretrieved.set(false);
                self.outcome_if(vm, State::Failed)
            }
        }
    }

    /// Ends the future with a result.
    #[method]
    fn set_result(&self, vm: &Vm, result: Value) -> Result<()> {
        self.settle(vm, State::Returned, Some(result))
    }

    /// Ends the future with an exception.
    #[method]
    fn set_exception(&self, vm: &Vm, exception: &Value) -> Result<()> {
        if self.is_done() {
            return Err(invalid_state(vm, "invalid state"));
        }
        self.fail(vm, vm.instantiate_exception(exception)?.ok_or_else(|| vm.type_error("invalid exception object"))?)
    }

    /// Cancels the future, unless it is done. Returns whether it did.
    #[method(signature = "(msg=None)")]
    fn cancel(&self, vm: &Vm, msg: Option<Value>) -> Result<bool> {
        self.cancel_with(vm, msg)
    }

    /// Whether it was cancelled.
    #[method]
    fn cancelled(&self) -> bool {
        self.core.state.get() == State::Cancelled
    }

    /// Whether it has a result or an exception, or was cancelled.
    #[method]
    fn done(&self) -> bool {
        self.is_done()
    }

    /// Has the loop call a function with this future once it is done.
    #[method(signature = "(fn, /, *, context=None)")]
    fn add_done_callback(&self, vm: &Vm, callback: Value, context: Option<Value>) -> Result<()> {
        self.when_done(vm, callback, context.map_or_else(|| copy_context(vm), Ok)?)
    }

    /// Removes every callback that equals this one, and returns how many.
    #[method]
    fn remove_done_callback(&self, vm: &Vm, callback: &Value) -> Result<usize> {
        self.event_loop(vm)?;
        // Comparing can run Python, which may change the callbacks.
        let mut matches = Vec::new();
        for (known, _) in self.callbacks() {
            if vm.equal(&known, callback)? {
                matches.push(known);
            }
        }
        let (removed, kept): (Vec<_>, _) =
            self.take_callbacks().partition(|(known, _)| matches.iter().any(|found| found.is(known)));
        kept.into_iter().for_each(|callback| self.push_callback(callback));
        Ok(removed.len())
    }

    /// The loop that it belongs to.
    #[method]
    fn get_loop(&self, vm: &Vm) -> Result<Value> {
        self.event_loop(vm)
    }

    #[method]
    fn _make_cancelled_error(&self, vm: &Vm) -> Result<Value> {
        self.cancellation(vm)
    }

    #[getter]
    fn _state(&self, vm: &Vm) -> Result<&'static Str> {
        self.event_loop(vm).map(|_| match self.core.state.get() {
            State::Pending => name!("PENDING"),
            State::Cancelled => name!("CANCELLED"),
            State::Returned | State::Failed => name!("FINISHED"),
        })
    }

    #[getter]
    fn _loop(&self) -> Option<Value> {
        self.core.event_loop.get()
    }

    #[getter]
    fn _callbacks(&self, vm: &Vm) -> Result<Option<Vec<Value>>> {
        let callbacks = self.event_loop(vm).map(|_| self.callbacks())?;
        (!callbacks.is_empty()).then(|| callbacks.into_iter().map(|pair| pair.into_result(vm)).collect()).transpose()
    }

    #[getter]
    fn _result(&self, vm: &Vm) -> Result<Option<Value>> {
        self.outcome_if(vm, State::Returned)
    }

    #[getter]
    fn _exception(&self, vm: &Vm) -> Result<Option<Value>> {
        self.outcome_if(vm, State::Failed)
    }

    #[getter]
    fn _source_traceback(&self) -> Option<Value> {
        self.core.source_traceback.get()
    }

    #[getter]
    fn _asyncio_awaited_by(&self, vm: &Vm) -> Result<Option<Value>> {
        self.core.waiters.to_frozenset(vm)
    }

    #[getter]
    fn _asyncio_future_blocking(&self) -> bool {
        self.core.is_blocking.get()
    }

    #[setter(name = "_asyncio_future_blocking")]
    fn set_blocking(&self, vm: &Vm, value: Option<bool>) -> Result<()> {
        assigned(vm, value).map(|is_blocking| self.core.is_blocking.set(is_blocking))
    }

    #[getter]
    fn _log_traceback(&self) -> bool {
        self.core.is_unretrieved.get()
    }

    #[setter(name = "_log_traceback")]
    fn set_log_traceback(&self, vm: &Vm, value: Option<bool>) -> Result<()> {
        if assigned(vm, value)? {
            return Err(vm.value_error("_log_traceback can only be set to False"));
        }
        self.core.is_unretrieved.set(false);
        Ok(())
    }

    #[getter]
    fn _cancel_message(&self) -> Option<Value> {
        self.core.cancel_message.get()
    }

    #[setter(name = "_cancel_message")]
    fn set_cancel_message(&self, vm: &Vm, value: Option<Value>) -> Result<()> {
        assigned(vm, value).map(|message| self.core.cancel_message.set(Some(message)))
    }
}
