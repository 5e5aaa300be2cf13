//! The Python methods of generators and coroutines.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use imugi_core::watch::{Fact, Watchpoints};
use imugi_core::{Exception, Header, Obj, Object, Result, Str, Tuple, Type, Value, Vm, class, exc, methods, name};

use crate::{
    AsyncGenerator, Code, Coroutine, FrameObject, Generator, GeneratorCore, GeneratorState, Resumed, Traceback,
};

/// The iterator that `coroutine.__await__` returns.
#[class(name = "coroutine_wrapper", methods = [COROUTINE_WRAPPER], gc)]
struct CoroutineWrapper {
    coroutine: Obj<Coroutine>,
}

/// How many frames each new coroutine records as its `cr_origin`.
#[derive(Default)]
pub struct OriginDepth(pub std::cell::Cell<usize>);

/// Until some thread tracks origins, making a coroutine costs one load.
static TRACKS_ORIGINS: AtomicBool = AtomicBool::new(false);

impl OriginDepth {
    pub fn set(vm: &Vm, depth: usize) {
        if depth > 0 && !TRACKS_ORIGINS.swap(true, Relaxed) {
            // Compiled code records no origin.
            vm.interpreter.watchpoints.fire(vm, Watchpoints::INTERPRETER, Fact::Other);
        }
        vm.thread_state::<OriginDepth>().0.set(depth);
    }

    pub fn was_ever_tracked() -> bool {
        TRACKS_ORIGINS.load(Relaxed)
    }

    #[inline]
    pub fn is_tracked(vm: &Vm) -> bool {
        TRACKS_ORIGINS.load(Relaxed) && vm.thread_state::<OriginDepth>().0.get() > 0
    }

    /// Records the callers of the current frame. A coroutine has no `__dict__`, so the origin takes its place.
    #[cold]
    pub(crate) fn record(vm: &Vm, object: &Value) {
        let Some(pre_header) = object.exact::<Coroutine>().and_then(|coroutine| coroutine.head.pre_header()) else {
            return;
        };
        let describe = |frame: Obj<FrameObject>| {
            let (code, line) = (frame.code(), frame.line().map_or(-1, i64::from));
            Value::from(Tuple::new(vm, [code.filename.get().into(), line.into(), code.fields.name.clone().into()]))
        };
        let callers = std::iter::successors(FrameObject::current(vm), |frame| frame.back(vm)).skip(1);
        let origin: Vec<_> = callers.take(vm.thread_state::<OriginDepth>().0.get()).map(describe).collect();
        let holder = imugi_core::Dict::new(vm);
        holder.set_str(name!("cr_origin"), Tuple::new(vm, origin).into());
        pre_header.dict.set(Some(holder));
    }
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

    /// `warnings` adds the coroutine's origin. If it cannot help, a plain warning does.
    fn warn_unawaited(&self, vm: &Vm) {
        let report = || vm.report_unraisable_in("Exception ignored while finalizing coroutine", &self.to_value());
        let helper = vm.suppress(&exc::Exception, vm.import_from("warnings", "_warn_unawaited_coroutine"));
        match helper.and_then(|helper| helper.map(|helper| vm.call(&helper, &[self.to_value()])).transpose()) {
            Ok(Some(_)) => return,
            Err(_) if vm.exception_matches(&exc::RuntimeWarning) => return report(),
            Err(_) => report(),
            Ok(None) => {}
        }
        if vm.warn(&exc::RuntimeWarning, &format!("coroutine '{}' was never awaited", self.qualname()), 1).is_err() {
            report();
        }
    }

    pub(super) fn finalize(&self, vm: &Vm) {
        if self.state.get() == GeneratorState::Created && self.header().class().is(Coroutine::declared_type()) {
            self.warn_unawaited(vm);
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

            /// Sends a value into coroutine or generator, and returns the next one that it yields.
            #[method]
            fn send(&self, vm: &Vm, value: &Value) -> Result<Value> {
                self.shared().send(vm, value)?.into_item(vm)
            }

            /// Raises an exception in coroutine or generator, and returns the next value that it yields.
            #[method]
            fn throw(&self, vm: &Vm, class: &Value, value: Option<&Value>, traceback: Option<&Value>) -> Result<Value> {
                warn_of_old_signature(vm, "throw", value)?;
                self.shared().throw(vm, thrown(vm, class, value, traceback)?, true)?.into_item(vm)
            }

            /// Raises GeneratorExit inside coroutine or generator.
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

            #[method]
            fn __sizeof__(&self) -> usize {
                GeneratorCore::FRAME_OFFSET + self.core.frame().body().frame_words() * size_of::<u64>()
            }


#[class_method]
            fn __class_getitem__(class: &Value, vm: &Vm, item: &Value) -> Result<Value> {
                imugi_types::generic_alias(vm, class, item)
            }

            /// The name of the coroutine or generator.
            #[getter]
            fn __name__(&self) -> Obj<Str> {
                self.core.name()
            }

            #[setter(name = "__name__")]
            fn set_name(&self, name: &Str) {
                self.core.name.set(Some(name.to_obj()));
            }

            /// The qualified name of the coroutine or generator.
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
                    // It may be inlined in any compiled frame.
                    crate::frame::Frame::interpret_where(vm, |_| true);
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

    /// Where the coroutine was created, if that was being tracked.
    #[getter]
    fn cr_origin(&self) -> Option<Value> {
        self.head.pre_header()?.dict.get()?.get_str(name!("cr_origin"))
    }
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
