//! Each thread's running loop and task, and the tasks that are not done.

use std::cell::{Cell, OnceCell, RefCell};

use imugi_core::{Field, List, Native, Object, Result, Value, Vm, function, functions, name};
use imugi_support::non_none;

use crate::call_library;
use crate::future::Future;
use crate::task::Task;

pub static FUNCTIONS: &[&Native] = functions![
    _get_running_loop,
    _set_running_loop,
    get_running_loop,
    get_event_loop,
    current_task,
    all_tasks,
    _enter_task,
    _leave_task,
    _swap_current_task,
    _register_task,
    _unregister_task,
    _register_eager_task,
    _unregister_eager_task,
];

struct Running {
    thread: u64,
    event_loop: Option<Value>,
    task: Option<Value>,
}

#[derive(Default)]
pub struct Registry {
    /// Only the threads that have a loop or a task.
    running: RefCell<Vec<Running>>,
    /// These are not counted: a task takes itself off the list when it is done or dropped.
    tasks: RefCell<Vec<*const Task>>,
    /// A `WeakSet` of the tasks of other libraries.
    foreign: Field<Option<Value>>,
    foreign_eager: OnceCell<Value>,
    pub last_number: Cell<u64>,
}

impl Registry {
    pub fn add(&self, task: &Task) {
        if task.place.get().is_none() {
            task.place.set(Some(self.tasks.borrow().len() as u32));
            self.tasks.borrow_mut().push(task);
        }
    }

    pub fn remove(&self, task: &Task) {
        let Some(place) = task.place.take() else { return };
        let mut tasks = self.tasks.borrow_mut();
        tasks.swap_remove(place as usize);
        if let Some(&moved) = tasks.get(place as usize) {
            // SAFETY: listed tasks are alive.
            unsafe { &*moved }.place.set(Some(place));
        }
    }

    fn own<T>(&self, vm: &Vm, read: impl FnOnce(&mut Running) -> Option<T>) -> Option<T> {
        self.running.borrow_mut().iter_mut().find(|running| running.thread == vm.ident).and_then(read)
    }

    /// Makes `task` the current one of this thread, which must be running `event_loop`, and returns the previous one.
    pub fn swap(&self, vm: &Vm, event_loop: &Value, task: Option<Value>) -> Result<Option<Value>> {
        let swap = |running: &mut Running| {
            running.event_loop.as_ref().filter(|running| running.is(event_loop))?;
            Some(std::mem::replace(&mut running.task, task))
        };
        match self.own(vm, swap) {
            Some(previous) => Ok(previous),
            None => Err(vm.runtime_error(format!("{} is not the running loop", vm.repr(event_loop)?))),
        }
    }

    pub fn enter(&self, vm: &Vm, event_loop: &Value, task: &Value) -> Result<()> {
        let Some(other) = self.swap(vm, event_loop, Some(task.clone()))? else { return Ok(()) };
        self.swap(vm, event_loop, Some(other.clone()))?;
        let (task, other) = (vm.repr(task)?, vm.repr(&other)?);
        Err(vm.runtime_error(format!("Cannot enter into task {task} while another task {other} is being executed.")))
    }

    pub fn leave(&self, vm: &Vm, event_loop: &Value, task: &Value) -> Result<()> {
        let current = self.swap(vm, event_loop, None)?;
        if current.as_ref().is_some_and(|current| current.is(task)) {
            return Ok(());
        }
        self.swap(vm, event_loop, current.clone())?;
        let (task, current) = (vm.repr(task)?, vm.repr(&current.unwrap_or_default())?);
        Err(vm.runtime_error(format!("Invalid attempt to leave task {task} while task {current} is entered.")))
    }

    fn foreign_set(&self, vm: &Vm, is_eager: bool) -> Result<Value> {
        if is_eager {
            return Ok(match self.foreign_eager.get() {
                Some(set) => set.clone(),
                None => new_set(vm, Vec::new()).map(|set| self.foreign_eager.get_or_init(|| set).clone())?,
            });
        } else if !self.foreign.is_set() {
            self.foreign.set(Some(vm.call(&vm.import_from("weakref", "WeakSet")?, &[])?));
        }
        Ok(self.foreign.get().unwrap_or_default())
    }
}

fn new_set(vm: &Vm, items: Vec<Value>) -> Result<Value> {
    vm.call(&imugi_types::Set::type_object().into(), &[List::new(vm, items).into()])
}

pub fn after_fork(vm: &Vm) {
    let registry = vm.state::<Registry>();
    registry.running.take();
    // SAFETY: listed tasks are alive.
    registry.tasks.take().into_iter().for_each(|task| unsafe { &*task }.place.set(None));
}

pub fn loop_of(vm: &Vm, future: &Value) -> Result<Value> {
    if let Some(future) = Future::plain(future) {
        return Ok(future.core.event_loop.get().unwrap_or_default());
    }
    match vm.get_optional_attr(future, name!("get_loop"))? {
        Some(get_loop) => vm.call(&get_loop, &[]),
        None => vm.get_attr(future, name!("_loop")),
    }
}

/// The loop that is running in this thread, or None.
#[function]
fn _get_running_loop(vm: &Vm) -> Option<Value> {
    vm.state::<Registry>().own(vm, |running| running.event_loop.clone())
}

/// Records the loop that is running in this thread.
#[function]
fn _set_running_loop(vm: &Vm, event_loop: &Value) {
    let mut all = vm.state::<Registry>().running.borrow_mut();
    let task = all.extract_if(.., |running| running.thread == vm.ident).last().and_then(|running| running.task);
    if task.is_some() || !event_loop.is_none() {
        all.push(Running { thread: vm.ident, event_loop: non_none(event_loop), task });
    }
}

/// The loop that is running in this thread.
#[function]
fn get_running_loop(vm: &Vm) -> Result<Value> {
    _get_running_loop(vm).ok_or_else(|| vm.runtime_error("no running event loop"))
}

/// The loop that is running in this thread, or else the one that was set for it.
#[function]
pub fn get_event_loop(vm: &Vm) -> Result<Value> {
    let ask_policy =
        || vm.call_method(&call_library(vm, "events", "_get_event_loop_policy", &[])?, name!("get_event_loop"), &[]);
    _get_running_loop(vm).map_or_else(ask_policy, Ok)
}

/// The task that a loop is running, by default this thread's.
#[function(signature = "(loop=None)")]
fn current_task(vm: &Vm, event_loop: Option<Value>) -> Result<Option<Value>> {
    let event_loop = event_loop.map_or_else(|| get_running_loop(vm), Ok)?;
    let all = vm.state::<Registry>().running.borrow();
    Ok(all
        .iter()
        .filter(|running| running.event_loop.as_ref().is_some_and(|own| own.is(&event_loop)))
        .find_map(|running| running.task.clone()))
}

/// The set of a loop's tasks that are not done.
#[function(signature = "(loop=None)")]
fn all_tasks(vm: &Vm, event_loop: Option<Value>) -> Result<Value> {
    let (event_loop, registry) = (event_loop.map_or_else(|| get_running_loop(vm), Ok)?, vm.state::<Registry>());
    // SAFETY: listed tasks are alive.
    let own = registry.tasks.borrow().iter().map(|&task| unsafe { &*task }.to_obj()).collect::<Vec<_>>();
    let own = own.into_iter().filter(|task| task.core.event_loop.get().is_some_and(|own| own.is(&event_loop)));
    let mut tasks: Vec<Value> = own.map(Value::from).collect();
    for set in [registry.foreign_eager.get().cloned(), registry.foreign.get()].into_iter().flatten() {
        for task in vm.to_list(&set)?.iter() {
            if loop_of(vm, &task)?.is(&event_loop) && !vm.is_true(&vm.call_method(&task, name!("done"), &[])?)? {
                tasks.push(task);
            }
        }
    }
    new_set(vm, tasks)
}

/// Records that a task starts or resumes running.
#[function(signature = "(loop, task)")]
fn _enter_task(vm: &Vm, event_loop: &Value, task: &Value) -> Result<()> {
    vm.state::<Registry>().enter(vm, event_loop, task)
}

/// Records that a task stops running.
#[function(signature = "(loop, task)")]
fn _leave_task(vm: &Vm, event_loop: &Value, task: &Value) -> Result<()> {
    vm.state::<Registry>().leave(vm, event_loop, task)
}

/// Replaces the running task, and returns the previous one.
#[function(signature = "(loop, task)")]
fn _swap_current_task(vm: &Vm, event_loop: &Value, task: &Value) -> Result<Option<Value>> {
    vm.state::<Registry>().swap(vm, event_loop, non_none(task))
}

macro_rules! registrations {
    ($($function:ident $own:ident $foreign:literal $is_eager:literal $doc:literal)*) => {$(
        #[doc = $doc]
        #[function(signature = "(task)")]
        fn $function(vm: &Vm, task: &Value) -> Result<()> {
            let registry = vm.state::<Registry>();
            match task.downcast::<Task>() {
                Some(task) => registry.$own(task),
                None => _ = vm.call_method(&registry.foreign_set(vm, $is_eager)?, name!($foreign), std::slice::from_ref(task))?,
            }
            Ok(())
        }
    )*};
}

registrations! {
    _register_task add "add" false "Makes all_tasks know of a task, without keeping it alive."
    _unregister_task remove "discard" false "Undoes _register_task."
    _register_eager_task add "add" true "Makes all_tasks know of a task that is being started eagerly."
    _unregister_eager_task remove "discard" true "Undoes _register_eager_task."
}
