//! Running a task's coroutine from one `await` to the next.

use imugi_core::{
    BuiltinFunction, Exception, Header, Obj, Object, Raised, Result, Str, Tuple, Value, Vm, exc, methods, name,
};
use imugi_interpreter::{Coroutine, Generator, Resumed};
use imugi_support::finally;

use crate::future::{Future, State};
use crate::registry::{Registry, loop_of};
use crate::task::Task;
use crate::waiting::{future_add_to_awaited_by, future_discard_from_awaited_by};
use crate::{call_in_context, invalid_state, is_cancellation};

/// What a task gives its loop to call. They are not attributes of the class.
#[methods(CALLBACKS)]
impl Task {
    #[method]
    fn task_step(&self, vm: &Vm, exception: Option<Value>) -> Result<()> {
        self.step(vm, exception)
    }

    #[method]
    fn task_wakeup(&self, vm: &Vm, future: &Value) -> Result<()> {
        future_discard_from_awaited_by(vm, future, &self.into())?;
        let exception = match Future::plain(future) {
            Some(future) => future.retrieve(vm, "Result is not set.")?.err(),
            None => {
                vm.call_method(future, name!("result"), &[]).err().and_then(|_| vm.take_exception()).map(Value::from)
            }
        };
        self.step(vm, exception)
    }

    #[method]
    fn task_start(&self, vm: &Vm) -> Result<()> {
        self.advance(vm, None)
    }
}

const STEP: usize = 0;
const WAKEUP: usize = 1;
const START: usize = 2;

impl Task {
    fn callback(&self, vm: &Vm, index: usize) -> Value {
        vm.alloc(BuiltinFunction { head: Header::new(), native: CALLBACKS[index], receiver: self.into() }).into()
    }

    pub fn schedule_step(&self, vm: &Vm, exception: Option<Value>) -> Result<()> {
        let (event_loop, step) = (self.as_future().event_loop(vm)?, self.callback(vm, STEP));
        let context = self.context.get().unwrap_or_default();
        match exception {
            None => call_in_context(vm, name!("call_soon"), &[event_loop, step, context]),
            Some(exception) => call_in_context(vm, name!("call_soon"), &[event_loop, step, exception, context]),
        }
    }

    pub fn start_eagerly(&self, vm: &Vm, registry: &Registry) -> Result<()> {
        let (event_loop, context) = (self.as_future().event_loop(vm)?, self.context.get().unwrap_or_default());
        let previous = registry.swap(vm, &event_loop, Some(self.into()))?;
        registry.add(self);
        let outcome = vm
            .descend(" while starting a task", || vm.call_method(&context, name!("run"), &[self.callback(vm, START)]));
        if self.as_future().is_done() {
            self.coroutine.set(None);
        }
        finally(vm, outcome.map(drop), || registry.swap(vm, &event_loop, previous).map(drop))
    }

    fn step(&self, vm: &Vm, exception: Option<Value>) -> Result<()> {
        let (registry, event_loop, this) =
            (vm.state::<Registry>(), self.as_future().event_loop(vm)?, Value::from(self));
        registry.enter(vm, &event_loop, &this)?;
        finally(vm, self.advance(vm, exception), || registry.leave(vm, &event_loop, &this))
    }

    fn advance(&self, vm: &Vm, mut exception: Option<Value>) -> Result<()> {
        let future = self.as_future();
        let Some(coroutine) = self.coroutine.get().filter(|_| !future.is_done()) else {
            let (task, exception) = (vm.repr(&self.into())?, vm.repr(&exception.unwrap_or_default())?);
            return Err(invalid_state(vm, &format!("__step(): already done: {task} {exception}")));
        };
        if self.must_cancel.take()
            && !exception.as_ref().map_or(Ok(false), |exception| is_cancellation(vm, exception))?
        {
            exception = Some(future.cancellation(vm)?);
        }
        self.awaited.set(None);
        let outcome = match (coroutine.exact::<Coroutine>(), exception) {
            (Some(native), None) => native.core.send(vm, &Value::none()),
            (_, None) => vm.call_method(&coroutine, name!("send"), &[Value::none()]).map(Resumed::Yielded),
            (_, Some(exception)) => vm.call_method(&coroutine, name!("throw"), &[exception]).map(Resumed::Yielded),
        };
        let outcome = match outcome {
            Ok(Resumed::Yielded(yielded)) => return self.wait_for(vm, yielded),
            Ok(Resumed::Returned(result)) => Ok(result),
            Err(Raised) => match vm.take_exception().ok_or(Raised)? {
                stop if stop.class().is_subtype(&exc::StopIteration) => Ok(stop.get_member("value")),
                exception => Err(exception),
            },
        };
        vm.state::<Registry>().remove(self);
        self.finish(vm, outcome)
    }

    fn finish(&self, vm: &Vm, outcome: Result<Value, Obj<Exception>>) -> Result<()> {
        let future = self.as_future();
        match outcome {
            Ok(_) if self.must_cancel.take() => future.cancel_with(vm, self.core.cancel_message.get()).map(drop),
            Ok(result) => future.settle(vm, State::Returned, Some(result)),
            Err(exception) if is_cancellation(vm, exception.as_value())? => {
                self.core.cancel_message.set(None);
                future.settle(vm, State::Cancelled, Some(exception.into()))
            }
            Err(exception) => {
                future.fail(vm, exception.clone())?;
                let ends_loop =
                    [&exc::KeyboardInterrupt, &exc::SystemExit].iter().any(|class| exception.class().is_subtype(class));
                if ends_loop { Err(vm.restore(exception)) } else { Ok(()) }
            }
        }
    }

    /// Arranges the next step, given what the coroutine yielded.
    fn wait_for(&self, vm: &Vm, yielded: Value) -> Result<()> {
        if yielded.is_none() {
            return self.schedule_step(vm, None);
        }
        let (this, plain) = (Value::from(self), Future::plain(&yielded));
        let is_blocking = match plain {
            Some(future) => Some(future.core.is_blocking.get()),
            None => {
                let flag = vm.get_optional_attr(&yielded, name!("_asyncio_future_blocking"))?;
                flag.filter(|flag| !flag.is_none()).map(|flag| vm.is_true(&flag)).transpose()?
            }
        };
        let is_foreign = is_blocking.is_some() && !loop_of(vm, &yielded)?.is(&self.as_future().event_loop(vm)?);
        if is_blocking != Some(true) || is_foreign || yielded.is(&this) {
            return self.reject(vm, &yielded, is_blocking, is_foreign);
        }
        future_add_to_awaited_by(vm, &yielded, &this)?;
        let (wakeup, context) = (self.callback(vm, WAKEUP), self.context.get().unwrap_or_default());
        if let Some(future) = plain {
            future.core.is_blocking.set(false);
            future.when_done(vm, wakeup, context)?;
        } else {
            vm.set_attr(&yielded, name!("_asyncio_future_blocking"), false.into())?;
            call_in_context(vm, name!("add_done_callback"), &[yielded.clone(), wakeup, context])?;
        }
        self.awaited.set(Some(yielded));
        if self.must_cancel.get() && self.cancel_awaited(vm, self.core.cancel_message.get().unwrap_or_default())? {
            self.must_cancel.set(false);
        }
        Ok(())
    }

    /// Raises `RuntimeError` in the coroutine, which yielded something that cannot be waited for.
    #[cold]
    fn reject(&self, vm: &Vm, yielded: &Value, is_blocking: Option<bool>, is_foreign: bool) -> Result<()> {
        let (task, shown) = (vm.repr(&self.into())?, vm.repr(yielded)?);
        let message = match is_blocking {
            _ if is_foreign => format!("Task {task} got Future {shown} attached to a different loop"),
            Some(true) => format!("Task cannot await on itself: {task}"),
            Some(false) => format!("yield was used instead of yield from in task {task} with {shown}"),
            None if yielded.exact::<Generator>().is_some() => {
                format!("yield was used instead of yield from for generator in task {task} with {shown}")
            }
            None => format!("Task got bad yield: {shown}"),
        };
        let error = Exception::new(vm, &exc::RuntimeError, Tuple::new(vm, [Str::new(vm, &message).into()]));
        self.schedule_step(vm, Some(error.into()))
    }
}
