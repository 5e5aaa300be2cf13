//! The Python methods of generators and coroutines.

use imugi_core::{Exception, Header, Obj, Object, Result, Str, Tuple, Type, Value, Vm, class, exc, methods};

use crate::{
    AsyncGenerator, Code, Coroutine, FrameObject, Generator, GeneratorCore, GeneratorState, Resumed, Traceback,
};

/// The iterator that `coroutine.__await__` returns.
#[class(name = "coroutine_wrapper", methods = [COROUTINE_WRAPPER], gc)]
struct CoroutineWrapper {
    coroutine: Obj<Coroutine>,
}

pub(super) fn warn_of_old_signature(vm: &Vm, method: &str, second_argument: Option<&Value>) -> Result<()> {
    if second_argument.is_none() {
        return Ok(());
    }
    let message =
        format!("the (type, exc, tb) signature of {method}() is deprecated, use the single-arg signature instead.");
    vm.warn(&exc::DeprecationWarning, &message, 1)
}

/// The exception that `throw`'s arguments describe.
pub(super) fn thrown(
    vm: &Vm,
    class: &Value,
    value: Option<&Value>,
    traceback: Option<&Value>,
) -> Result<Obj<Exception>> {
    let traceback = traceback.filter(|traceback| !traceback.is_none());
    if traceback.is_some_and(|traceback| traceback.exact::<Traceback>().is_none()) {
        return Err(vm.type_error("throw() third argument must be a traceback object"));
    }
    let made = match (value.filter(|value| !value.is_none()), class.downcast::<Type>()) {
        (Some(value), Some(kind)) if value.class().is_subtype(kind) => Ok(value.clone()),
        (Some(value), Some(kind)) if kind.has_layout::<Exception>() => {
            vm.call(class, value.downcast::<Tuple>().map_or(std::slice::from_ref(value), Tuple::items))
        }
        (Some(_), None) if class.downcast::<Exception>().is_some() => {
            return Err(vm.type_error("instance exception may not have a separate value"));
        }
        _ => Ok(class.clone()),
    };
    let problem =
        || format!("exceptions must be classes or instances deriving from BaseException, not {}", class.type_name());
    // A failure to make the exception is thrown in its place.
    let exception = made.and_then(|made| vm.instantiate_exception(&made)).unwrap_or_else(|_| vm.take_exception());
    let exception = exception.ok_or_else(|| vm.type_error(problem()))?;
    traceback.inspect(|&traceback| exception.traceback.set(Some(traceback.clone())));
    Ok(exception)
}

impl GeneratorCore {
    #[inline(always)]
    fn next(&self, vm: &Vm) -> Result<Option<Value>> {
        match self.send(vm, &Value::none())? {
            Resumed::Returned(result) if result.is_none() => Ok(None),
            resumed => resumed.into_item(vm).map(Some),
        }
    }

    pub(super) fn finalize(&self, vm: &Vm) {
        if self.state.get() == GeneratorState::Created && self.header().class().is(Coroutine::declared_type()) {
            let message = format!("coroutine '{}' was never awaited", self.qualname());
            if vm.warn(&exc::RuntimeWarning, &message, 1).is_err() {
                vm.report_unraisable_in("Exception ignored while finalizing coroutine", &self.to_value());
            }
        } else if self.close(vm).is_err() {
            vm.report_unraisable_in("Exception ignored while closing generator", &self.to_value());
        }
    }
}

macro_rules! resuming_methods {
    ($table:ident, $class:ident, |$this:ident| $core:expr, { $($more:tt)* }) => {
        #[methods($table)]
        impl $class {
            fn shared(&self) -> &GeneratorCore {
                let $this = self;
                &$core
            }

            /// Resumes it with a value, and returns the next one that it yields.
            #[method]
            fn send(&self, vm: &Vm, value: &Value) -> Result<Value> {
                self.shared().send(vm, value)?.into_item(vm)
            }

            /// Raises an exception inside it, and returns the next value that it yields.
            #[method]
            fn throw(&self, vm: &Vm, class: &Value, value: Option<&Value>, traceback: Option<&Value>) -> Result<Value> {
                warn_of_old_signature(vm, "throw", value)?;
                self.shared().throw(vm, thrown(vm, class, value, traceback)?, true)?.into_item(vm)
            }

            /// Raises GeneratorExit inside it.
            #[method]
            fn close(&self, vm: &Vm) -> Result<Value> {
                self.shared().close(vm)
            }

            $($more)*
        }
    };
}

macro_rules! with_attributes {
    ($callback:ident!($($before:tt)*), [$code:ident $frame:ident $suspended:ident $delegate:ident], { $($more:tt)* }) => {
        $callback!($($before)*, {
            #[method]
            fn __repr__(&self) -> String {
                format!("<{} object {} at {:#x}>", self.class().short_name(), self.core.qualname(), self.address())
            }

            #[class_method]
            fn __class_getitem__(class: &Value, vm: &Vm, item: &Value) -> Result<Value> {
                imugi_types::generic_alias(vm, class, item)
            }

            #[getter]
            fn __name__(&self) -> Obj<Str> {
                self.core.name()
            }

            #[setter(name = "__name__")]
            fn set_name(&self, name: &Str) {
                self.core.name.set(Some(name.to_obj()));
            }

            #[getter]
            fn __qualname__(&self) -> Obj<Str> {
                self.core.qualname()
            }

            #[setter(name = "__qualname__")]
            fn set_qualname(&self, name: &Str) {
                self.core.qualname.set(Some(name.to_obj()));
            }

            #[getter]
            fn $code(&self) -> Obj<Code> {
                self.core.frame().body().code().to_obj()
            }

            #[getter]
            fn $frame(&self, vm: &Vm) -> Option<Obj<FrameObject>> {
                let frame = self.core.frame();
                if self.core.state.get() == GeneratorState::Running {
                    crate::frame::Frame::interpret_where(vm, |running| std::ptr::eq(running, frame));
                }
                (self.core.state.get() != GeneratorState::Finished).then(|| FrameObject::of(vm, frame))
            }

            #[getter]
            fn $suspended(&self) -> bool {
                self.core.state.get() == GeneratorState::Suspended
            }

            #[getter]
            fn $delegate(&self) -> Option<Value> {
                self.core.awaiting()
            }

            $($more)*
        });
    };
}

macro_rules! plain_methods {
    ($table:ident, $class:ident, { $($more:tt)* }) => {
        #[methods($table)]
        impl $class { $($more)* }
    };
}

with_attributes!(resuming_methods!(GENERATOR, Generator, |this| this.core), [gi_code gi_frame gi_suspended gi_yieldfrom], {
    #[method]
    fn __iter__(&self) -> Value {
        self.into()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.core.next(vm)
    }

    #[method]
    fn __del__(&self, vm: &Vm) {
        self.core.finalize(vm);
    }

    #[getter]
    fn gi_running(&self) -> bool {
        self.core.state.get() == GeneratorState::Running
    }
});

with_attributes!(resuming_methods!(COROUTINE, Coroutine, |this| this.core), [cr_code cr_frame cr_suspended cr_await], {
    #[method]
    fn __await__(&self, vm: &Vm) -> Value {
        vm.alloc(CoroutineWrapper { head: Header::new(), coroutine: self.to_obj() }).into()
    }

    #[method]
    fn __del__(&self, vm: &Vm) {
        self.core.finalize(vm);
    }

    #[getter]
    fn cr_running(&self) -> bool {
        self.core.state.get() == GeneratorState::Running
    }

    /// Origins are only recorded when tracking is turned on, which it cannot be.
    #[getter]
    fn cr_origin(&self) {}
});

with_attributes!(plain_methods!(ASYNC_GENERATOR, AsyncGenerator), [ag_code ag_frame ag_suspended ag_await], {});

resuming_methods!(COROUTINE_WRAPPER, CoroutineWrapper, |this| this.coroutine.core, {
    #[method]
    fn __iter__(&self) -> Value {
        self.into()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.shared().next(vm)
    }
});
