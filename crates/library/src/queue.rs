//! `_queue`: `SimpleQueue`.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use imugi_core::*;

use crate::support::{ClassSlot, GENERIC, exception_class};

#[derive(Default)]
struct Empty(ClassSlot);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, SimpleQueue::type_object());
    module.add(vm, "Empty", empty_class(vm))
}

fn empty_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<Empty>().0, "_queue", "Empty", &exc::Exception)
}

/// A queue without a bound, which is safe to use from finalisers and signal handlers.
#[class(name = "_queue.SimpleQueue", methods = [SIMPLE_QUEUE, GENERIC], subclassable, weakrefs)]
struct SimpleQueue {
    items: RefCell<VecDeque<Value>>,
}

impl SimpleQueue {
    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

fn to_patience(vm: &Vm, timeout: &Value) -> Result<Duration> {
    match vm.to_float(timeout)? {
        seconds if seconds.is_nan() => Err(vm.value_error("Invalid value NaN (not a number)")),
        ..0.0 => Err(vm.value_error("'timeout' must be a non-negative number")),
        seconds if seconds * 1e9 < i64::MAX as f64 => Ok(Duration::from_secs_f64(seconds.abs())),
        _ => Err(vm.overflow_error("timeout value is too large")),
    }
}

#[methods(SIMPLE_QUEUE)]
impl SimpleQueue {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<SimpleQueue>> {
        if !args.values().is_empty() && class.slot(Special::Init) == SimpleQueue::type_object().slot(Special::Init) {
            return Err(vm.type_error("SimpleQueue() takes no arguments"));
        }
        vm.alloc_as(class, SimpleQueue { head: Header::new(), items: RefCell::default() })
    }

    /// Adds an item. This never blocks, so the other arguments are ignored.
    #[method(signature = "(item, block=True, timeout=None)")]
    fn put(&self, vm: &Vm, item: Value, _block: bool, _timeout: &Value) {
        self.put_nowait(vm, item);
    }

    /// Adds an item.
    #[method(signature = "(item)")]
    fn put_nowait(&self, vm: &Vm, item: Value) {
        self.items.borrow_mut().push_back(item);
        vm.notify(self.key());
    }

    /// Removes the oldest item and returns it, waiting for one if need be. Raises Empty if none came in time.
    #[method(signature = "(block=True, timeout=None)")]
    fn get(&self, vm: &Vm, block: bool, timeout: Option<&Value>) -> Result<Value> {
        let patience = timeout.filter(|_| block).map(|timeout| to_patience(vm, timeout)).transpose()?;
        if block && self.empty() {
            vm.wait(self.key(), patience.unwrap_or(Duration::MAX), || !self.empty())?;
        }
        self.get_nowait(vm)
    }

    /// Removes the oldest item and returns it. Raises Empty if there is none.
    #[method]
    fn get_nowait(&self, vm: &Vm) -> Result<Value> {
        let item = self.items.borrow_mut().pop_front();
        item.ok_or_else(|| empty_class(vm).map_or(Raised, |class| vm.raise_call(&class, &[])))
    }

    /// Whether there are no items now.
    #[method]
    fn empty(&self) -> bool {
        self.items.borrow().is_empty()
    }

    /// The number of items now.
    #[method]
    fn qsize(&self) -> usize {
        self.items.borrow().len()
    }
}
