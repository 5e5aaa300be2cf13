//! The protocol of asynchronous generators (PEP 525): the awaitables that drive them, and the event loop's hooks.

use std::cell::Cell;

use imugi_core::{Exception, Field, Header, Obj, Object, Raised, Result, Tuple, Value, Vm, class, exc, methods};

use super::generator_methods::{thrown, warn_of_old_signature};
use crate::{AsyncGenerator, GeneratorState, Resumed, YieldedValue};

/// What `sys.set_asyncgen_hooks` has set. It is kept in `Vm::state`.
#[derive(Default)]
pub struct AsyncGeneratorHooks {
    pub first_iteration: Field<Option<Value>>,
    pub finalizer: Field<Option<Value>>,
}

/// Why an asynchronous generator stopped running.
enum Pause {
    /// What it awaits yielded this, for the event loop.
    Awaiting(Value),
    Yielded(Value),
}

impl AsyncGenerator {
    /// Whether an awaitable has begun to drive it and has not finished.
    fn is_driven(&self) -> &Cell<bool> {
        &self.core.async_flags[0]
    }

    fn is_closed(&self) -> &Cell<bool> {
        &self.core.async_flags[1]
    }

    fn is_finished(&self) -> bool {
        self.core.state.get() == GeneratorState::Finished
    }

    /// The hook that was installed when it was first used.
    fn finalizer(&self) -> &Field<Option<Value>> {
        &self.core.result
    }

    /// Introduces it to the event loop on its first use, and starts an operation.
    fn operation(&self, vm: &Vm, argument: Value) -> Result<Operation> {
        if !self.core.async_flags[2].replace(true) {
            let hooks = vm.state::<AsyncGeneratorHooks>();
            self.finalizer().set(hooks.finalizer.get());
            hooks.first_iteration.get().map(|hook| vm.call(&hook, &[self.into()])).transpose()?;
        }
        Ok(Operation { generator: self.to_obj(), argument, progress: Cell::new(Progress::Fresh) })
    }

    #[inline(always)]
    fn resume(&self, vm: &Vm, sent: &Value) -> Result<Resumed> {
        match self.core.state.get() {
            GeneratorState::Running => Err(vm.value_error("async generator already executing")),
            GeneratorState::Finished => Ok(Resumed::Returned(Value::none())),
            _ => self.core.send(vm, sent),
        }
    }

    /// Interprets the outcome of resuming it. A return becomes `StopAsyncIteration`.
    #[inline(always)]
    fn pause(&self, vm: &Vm, outcome: Result<Resumed>) -> Result<Pause> {
        let pause = outcome.and_then(|resumed| match resumed {
            Resumed::Returned(_) => Err(vm.raise_class(&exc::StopAsyncIteration)),
            Resumed::Yielded(item) => Ok(match item.exact::<YieldedValue>() {
                Some(wrapped) => Pause::Yielded(wrapped.value.clone()),
                None => Pause::Awaiting(item),
            }),
        });
        if pause.is_err() && is_ending(vm) {
            self.is_closed().set(true);
        }
        pause
    }

    #[inline]
    pub(crate) fn sending(&self, vm: &Vm, value: Value) -> Result<Value> {
        Ok(vm.alloc(Sending { head: Header::new(), operation: self.operation(vm, value)? }).into())
    }

    /// Hands an abandoned generator to the event loop, if one has asked for that.
    pub(super) fn finalize(&self, vm: &Vm) {
        match self.finalizer().get().filter(|_| !self.is_closed().get() && !self.is_finished()) {
            Some(hook) if vm.call(&hook, &[self.into()]).is_err() => {
                vm.report_unraisable_in("Exception ignored while finalizing generator", &self.into());
            }
            Some(_) => {}
            None => self.core.finalize(vm),
        }
    }
}

fn is_ending(vm: &Vm) -> bool {
    vm.exception_matches(&exc::StopAsyncIteration) || vm.exception_matches(&exc::GeneratorExit)
}

fn generator_exit(vm: &Vm) -> Obj<Exception> {
    Exception::new(vm, &exc::GeneratorExit, Tuple::empty().to_obj())
}

#[methods(PROTOCOL)]
impl AsyncGenerator {
    #[method]
    fn __aiter__(&self) -> Value {
        self.into()
    }

    #[method]
    fn __anext__(&self, vm: &Vm) -> Result<Value> {
        self.asend(vm, Value::none())
    }

    /// Returns an awaitable that resumes it with a value.
    #[method]
    fn asend(&self, vm: &Vm, value: Value) -> Result<Value> {
        self.sending(vm, value)
    }

    /// Returns an awaitable that raises an exception inside it.
    #[method]
    fn athrow(&self, vm: &Vm, class: Value, value: Option<Value>, traceback: Option<Value>) -> Result<Value> {
        warn_of_old_signature(vm, "athrow", value.as_ref())?;
        let arguments = Tuple::new(vm, [class, value.unwrap_or_default(), traceback.unwrap_or_default()]);
        Ok(vm.alloc(Throwing { head: Header::new(), operation: self.operation(vm, arguments.into())? }).into())
    }

    /// Returns an awaitable that raises GeneratorExit inside it.
    #[method]
    fn aclose(&self, vm: &Vm) -> Result<Value> {
        Ok(vm.alloc(Throwing { head: Header::new(), operation: self.operation(vm, Value::none())? }).into())
    }

    #[method]
    fn __del__(&self, vm: &Vm) {
        self.finalize(vm);
    }

    #[getter]
    fn ag_running(&self) -> bool {
        self.is_driven().get()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Fresh,
    Begun,
    Done,
}

/// One call of `asend`, `athrow` or `aclose`.
struct Operation {
    generator: Obj<AsyncGenerator>,
    /// The value for `asend`, a tuple of the three arguments for `athrow`, and `None` for `aclose`.
    argument: Value,
    progress: Cell<Progress>,
}

impl Operation {
    fn begin(&self) {
        self.progress.set(Progress::Begun);
        self.generator.is_driven().set(true);
    }

    /// Passes on what is for the event loop. Anything else completes the operation.
    #[inline(always)]
    fn conclude(&self, pause: Result<Pause>, on_yield: impl FnOnce(Value) -> Result<Value>) -> Result<Resumed> {
        if let Ok(Pause::Awaiting(item)) = pause {
            return Ok(Resumed::Yielded(item));
        }
        self.generator.is_driven().set(false);
        self.progress.set(Progress::Done);
        let (Pause::Yielded(item) | Pause::Awaiting(item)) = pause?;
        on_yield(item).map(Resumed::Returned)
    }

    /// Refuses a second use, and a start while another operation is under way.
    #[inline(always)]
    fn check(&self, vm: &Vm, family: &str, prefix: &str) -> Result<()> {
        match self.progress.get() {
            Progress::Done => Err(vm.runtime_error(format!("cannot reuse already awaited {family}"))),
            Progress::Fresh if self.generator.is_driven().get() => {
                self.progress.set(Progress::Done);
                Err(vm.runtime_error(format!("{prefix}asynchronous generator is already running")))
            }
            _ => Ok(()),
        }
    }
}

#[class(name = "async_generator_asend", methods = [SENDING], own_trace)]
pub(super) struct Sending {
    operation: Operation,
}

#[class(name = "async_generator_athrow", methods = [THROWING], own_trace)]
struct Throwing {
    operation: Operation,
}

impl Sending {
    fn method_name(&self) -> &'static str {
        "asend"
    }

    fn check(&self, vm: &Vm) -> Result<()> {
        self.operation.check(vm, "__anext__()/asend()", "anext(): ")
    }

    fn conclude(&self, vm: &Vm, outcome: Result<Resumed>) -> Result<Resumed> {
        self.operation.conclude(self.operation.generator.pause(vm, outcome), Ok)
    }

    pub(super) fn step(&self, vm: &Vm, sent: &Value) -> Result<Resumed> {
        self.check(vm)?;
        let operation = &self.operation;
        let is_first = operation.progress.get() == Progress::Fresh && sent.is_none();
        operation.begin();
        self.conclude(vm, operation.generator.resume(vm, if is_first { &operation.argument } else { sent }))
    }
}

impl Throwing {
    fn is_closing(&self) -> bool {
        self.operation.argument.is_none()
    }

    fn method_name(&self) -> &'static str {
        if self.is_closing() { "aclose" } else { "athrow" }
    }

    fn check(&self, vm: &Vm) -> Result<()> {
        self.operation.check(vm, "aclose()/athrow()", if self.is_closing() { "aclose(): " } else { "athrow(): " })
    }

    fn conclude(&self, vm: &Vm, outcome: Result<Resumed>) -> Result<Resumed> {
        let pause = self.operation.generator.pause(vm, outcome);
        if !self.is_closing() {
            return self.operation.conclude(pause, Ok);
        }
        if pause.is_err() && is_ending(vm) {
            vm.stop_iteration(Value::none());
        }
        self.operation.conclude(pause, |_| Err(vm.runtime_error("async generator ignored GeneratorExit")))
    }

    fn step(&self, vm: &Vm, sent: &Value) -> Result<Resumed> {
        let Operation { generator, argument, progress } = &self.operation;
        if generator.is_finished() && progress.replace(Progress::Done) != Progress::Done {
            return Err(vm.stop_iteration(Value::none()));
        }
        self.check(vm)?;
        if progress.get() == Progress::Begun {
            return self.conclude(vm, generator.resume(vm, sent));
        } else if generator.is_closed().get() {
            progress.set(Progress::Done);
            return Err(vm.raise_class(&exc::StopAsyncIteration));
        } else if !sent.is_none() {
            return Err(vm.runtime_error("can't send non-None value to a just-started coroutine"));
        }
        self.operation.begin();
        generator.is_closed().set(self.is_closing());
        let exception = match argument.downcast::<Tuple>().map(Tuple::items) {
            Some([class, value, traceback]) => thrown(vm, class, Some(value), Some(traceback)),
            _ => Ok(generator_exit(vm)),
        };
        // What it awaits is not closed, so that it may go on awaiting while it handles `GeneratorExit`.
        self.conclude(vm, exception.and_then(|exception| generator.core.throw(vm, exception, false)))
    }
}

macro_rules! awaitable {
    ($table:ident, $class:ident) => {
        impl imugi_core::Trace for $class {
            fn trace(&self, visitor: &mut imugi_core::Visitor<'_>) {
                self.operation.generator.trace(visitor);
                self.operation.argument.trace(visitor);
            }

            fn clear_references(&self) {}

            fn needs_finalizer(&self) -> bool {
                self.operation.progress.get() == Progress::Fresh
            }
        }

        #[methods($table)]
        impl $class {
            fn raise_inside(&self, vm: &Vm, exception: impl FnOnce() -> Result<Obj<Exception>>) -> Result<Value> {
                self.check(vm)?;
                self.operation.begin();
                let core = &self.operation.generator.core;
                self.conclude(vm, exception().and_then(|exception| core.throw(vm, exception, true)))?.into_item(vm)
            }

            #[method]
            #[method(name = "__iter__")]
            fn __await__(&self) -> Value {
                self.into()
            }

            #[method]
            fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
                self.step(vm, &Value::none())?.into_item(vm).map(Some)
            }

            #[method]
            fn send(&self, vm: &Vm, value: &Value) -> Result<Value> {
                self.step(vm, value)?.into_item(vm)
            }

            #[method]
            fn throw(&self, vm: &Vm, class: &Value, value: Option<&Value>, traceback: Option<&Value>) -> Result<Value> {
                self.raise_inside(vm, || {
                    warn_of_old_signature(vm, "throw", value).and_then(|()| thrown(vm, class, value, traceback))
                })
            }

            #[method]
            fn close(&self, vm: &Vm) -> Result<()> {
                if self.operation.progress.get() == Progress::Done {
                    return Ok(());
                }
                match self.raise_inside(vm, || Ok(generator_exit(vm))) {
                    Ok(_) => Err(vm.runtime_error("coroutine ignored GeneratorExit")),
                    Err(Raised) if is_ending(vm) => Ok(_ = vm.take_exception()),
                    Err(Raised) => vm.catch(&exc::StopIteration).map(drop),
                }
            }

            #[method]
            fn __del__(&self, vm: &Vm) -> Result<()> {
                if self.operation.progress.get() != Progress::Fresh {
                    return Ok(());
                }
                let (method, name) =
                    (self.method_name(), vm.repr(self.operation.generator.core.qualname().as_value())?);
                vm.warn(&exc::RuntimeWarning, &format!("coroutine method '{method}' of {name} was never awaited"), 1)
            }
        }
    };
}
awaitable!(SENDING, Sending);
awaitable!(THROWING, Throwing);
