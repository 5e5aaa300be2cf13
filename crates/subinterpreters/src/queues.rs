//! `_interpqueues`: queues that belong to the process.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use imugi_core::{
    IntoValue, Module, Obj, Object, Raised, Result, Str, Type, Value, Vm, exc, function, functions, name,
};
use imugi_platform::{Base, ErrorClass};

use crate::shared::Shared;

static ERROR: ErrorClass =
    ErrorClass { name: "concurrent.interpreters.QueueError", bases: &[Base::Builtin(&exc::RuntimeError)] };
static NOT_FOUND: ErrorClass =
    ErrorClass { name: "concurrent.interpreters.QueueNotFoundError", bases: &[Base::Declared(&ERROR)] };

/// What becomes of an item whose interpreter is closed. The Python half interprets those between these two.
const REMOVE: i32 = 1;
const REPLACE: i32 = 3;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![create, destroy, list_all, put, get, bind, release, _register_heap_types]);
    module.add_functions(vm, functions![get_maxsize, get_queue_defaults, is_full, get_count]);
    ERROR.add_to(vm, module).and_then(|()| NOT_FOUND.add_to(vm, module))
}

struct Item {
    sender: u64,
    /// Gone once the sender is closed.
    content: Option<Shared>,
    if_unbound: i32,
}

struct Queue {
    items: VecDeque<Item>,
    limit: isize,
    references: usize,
    if_unbound: i32,
    /// Whether it takes objects that are not shareable as they are.
    takes_any: bool,
}

/// An item may refer to a queue, so none is dropped while this is locked.
static QUEUES: Mutex<BTreeMap<u64, Queue>> = Mutex::new(BTreeMap::new());

/// `Queue`, `QueueEmpty` and `QueueFull`, which the Python half defines.
#[derive(Default)]
struct Classes(RefCell<Option<[Obj<Type>; 3]>>);

fn class(vm: &Vm, index: usize) -> Result<Obj<Type>> {
    let known = || vm.state::<Classes>().0.borrow().as_ref().map(|classes| classes[index].clone());
    if known().is_none() {
        vm.import("concurrent.interpreters._queues")?;
    }
    known().ok_or_else(|| vm.runtime_error("the queue classes are not registered"))
}

fn raise(vm: &Vm, index: usize, message: String) -> Raised {
    class(vm, index).map_or(Raised, |class| vm.raise_call(&class, &[Str::new(vm, &message).into()]))
}

fn with_queue<T>(vm: &Vm, id: u64, action: impl FnOnce(&mut Queue) -> T) -> Result<T> {
    let result = QUEUES.lock().unwrap().get_mut(&id).map(action);
    result.ok_or_else(|| NOT_FOUND.raise(vm, format!("queue {id} not found")))
}

/// Removes the queue with its last reference. Returns whether it had any.
fn unreference(id: u64) -> Option<bool> {
    let mut queues = QUEUES.lock().unwrap();
    let references = &mut queues.get_mut(&id)?.references;
    let Some(left) = references.checked_sub(1) else { return Some(false) };
    *references = left;
    let removed = (left == 0).then(|| queues.remove(&id));
    drop((queues, removed));
    Some(true)
}

/// Keeps a queue while it is on its way to another interpreter.
pub struct QueueReference(u64);

impl QueueReference {
    pub fn is_queue(vm: &Vm, value: &Value) -> bool {
        vm.state::<Classes>().0.borrow().as_ref().is_some_and(|classes| value.class().is(&classes[0]))
    }

    pub fn of(vm: &Vm, queue: &Value) -> Result<QueueReference> {
        let id = vm.to_bounded(&vm.get_attr(queue, name!("_id"))?, 0, i64::MAX.into(), "long")? as u64;
        bind(vm, id).map(|()| QueueReference(id))
    }

    pub fn make(&self, vm: &Vm) -> Result<Value> {
        vm.call(class(vm, 0)?.as_value(), &[self.0.into()])
    }
}

impl Drop for QueueReference {
    fn drop(&mut self) {
        unreference(self.0);
    }
}

/// Deals with what an interpreter that has closed left in queues.
pub fn unbind_items(sender: u64) {
    let mut contents = Vec::new();
    for queue in QUEUES.lock().unwrap().values_mut() {
        queue.items.retain_mut(|item| {
            contents.extend(item.content.take_if(|_| item.sender == sender));
            item.sender != sender || item.if_unbound != REMOVE
        });
    }
}

/// -1 stands for the default.
fn unbound_choice(vm: &Vm, choice: i32, default: i32) -> Result<i32> {
    match choice {
        ..=-1 => Ok(default),
        REMOVE..=REPLACE => Ok(choice),
        _ => Err(vm.value_error(format!("unsupported unboundop {choice}"))),
    }
}

fn fallback_choice(vm: &Vm, choice: i32, default: bool) -> Result<bool> {
    match choice {
        ..0 => Ok(default),
        0 | 1 => Ok(choice == 1),
        _ => Err(vm.value_error(format!("unsupported fallback {choice}"))),
    }
}

impl Queue {
    fn is_full(&self) -> bool {
        self.limit > 0 && self.items.len() >= self.limit as usize
    }
}

/// Makes a queue, and returns its identifier.
#[function(signature = "(maxsize, unboundop=-1, fallback=-1)")]
fn create(vm: &Vm, limit: isize, if_unbound: i32, fallback: i32) -> Result<u64> {
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    let (if_unbound, takes_any) = (unbound_choice(vm, if_unbound, REPLACE)?, fallback_choice(vm, fallback, true)?);
    let id = LAST_ID.fetch_add(1, Relaxed) + 1;
    QUEUES.lock().unwrap().insert(id, Queue { items: VecDeque::new(), limit, references: 0, if_unbound, takes_any });
    Ok(id)
}

/// Removes a queue and its items.
#[function(signature = "(qid)")]
fn destroy(vm: &Vm, id: u64) -> Result<()> {
    with_queue(vm, id, |_| ())?;
    let _removed = QUEUES.lock().unwrap().remove(&id);
    Ok(())
}

/// Returns (qid, unboundop, fallback) for each queue, the newest first.
#[function]
fn list_all(vm: &Vm) -> Result<Vec<Value>> {
    let describe = |(&id, queue): (&u64, &Queue)| (id, queue.if_unbound, i32::from(queue.takes_any));
    let rows: Vec<_> = QUEUES.lock().unwrap().iter().rev().map(describe).collect();
    rows.into_iter().map(|row| row.into_result(vm)).collect()
}

/// Adds an object to the back of a queue.
#[function(signature = "(qid, obj, unboundop=-1, fallback=-1)")]
fn put(vm: &Vm, id: u64, object: &Value, if_unbound: i32, fallback: i32) -> Result<()> {
    let (usual, takes_any) = with_queue(vm, id, |queue| (queue.if_unbound, queue.takes_any))?;
    let if_unbound = unbound_choice(vm, if_unbound, usual)?;
    let describe = if fallback_choice(vm, fallback, takes_any)? { Shared::any } else { Shared::simple };
    let mut item = Some(Item { sender: vm.interpreter.id.get(), content: Some(describe(vm, object)?), if_unbound });
    with_queue(vm, id, |queue| {
        let has_room = !queue.is_full();
        queue.items.extend(item.take_if(|_| has_room))
    })?;
    item.map_or(Ok(()), |_| Err(raise(vm, 2, format!("queue {id} is full"))))
}

/// Takes the object at the front. Returns (obj, None), or (None, unboundop) if its interpreter has closed.
#[function(signature = "(qid)")]
fn get(vm: &Vm, id: u64) -> Result<(Value, Option<i32>)> {
    let item = with_queue(vm, id, |queue| queue.items.pop_front())?;
    let item = item.ok_or_else(|| raise(vm, 1, format!("queue {id} is empty")))?;
    item.content.map_or(Ok((Value::none(), Some(item.if_unbound))), |content| Ok((content.make(vm)?, None)))
}

/// Takes a reference to a queue.
#[function(signature = "(qid)")]
fn bind(vm: &Vm, id: u64) -> Result<()> {
    with_queue(vm, id, |queue| queue.references += 1)
}

/// Gives up a reference. A queue is removed with its last one.
#[function(signature = "(qid)")]
fn release(vm: &Vm, id: u64) -> Result<()> {
    with_queue(vm, id, |_| ())?;
    if unreference(id) == Some(false) { Err(ERROR.raise(vm, format!("queue {id} never bound"))) } else { Ok(()) }
}

/// Returns the most items that a queue holds.
#[function(signature = "(qid)")]
fn get_maxsize(vm: &Vm, id: u64) -> Result<isize> {
    with_queue(vm, id, |queue| queue.limit)
}

/// Returns a queue's (unboundop, fallback).
#[function(signature = "(qid)")]
fn get_queue_defaults(vm: &Vm, id: u64) -> Result<(i32, i32)> {
    with_queue(vm, id, |queue| (queue.if_unbound, queue.takes_any.into()))
}

/// Returns whether a queue has no room.
#[function(signature = "(qid)")]
fn is_full(vm: &Vm, id: u64) -> Result<bool> {
    with_queue(vm, id, |queue| queue.is_full())
}

/// Returns the number of items in a queue.
#[function(signature = "(qid)")]
fn get_count(vm: &Vm, id: u64) -> Result<usize> {
    with_queue(vm, id, |queue| queue.items.len())
}

#[function(signature = "(queuetype, emptyerror, fullerror)")]
fn _register_heap_types(vm: &Vm, queue: &Type, empty: &Type, full: &Type) {
    vm.state::<Classes>().0.replace(Some([queue, empty, full].map(Type::to_obj)));
}
