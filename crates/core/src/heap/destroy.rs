//! Freeing objects whose count has reached zero, and running what that has to defer.

use std::cell::Cell;

use super::allocate::free_traced;
use super::{PreHeader, collector};
use crate::objects::weakref;
use crate::{Header, Interrupt, Object, Special, Value, Vm, type_flags};

/// How deeply destructors nest before the rest are put off, so that a long chain cannot overflow the stack.
const MAX_NESTING: u32 = 200;

thread_local!(static NESTING: Cell<u32> = const { Cell::new(0) });

/// Work that runs Python, which dropping a value must not do.
pub enum Deferred {
    Finalize(Value),
    Callback {
        callback: Value,
        reference: Value,
    },
    /// Passes the last reference to an object to a function that may run Python as it frees that.
    Release(fn(Value), Value),
    /// Cyclic garbage whose finalisers were queued before it. What they did not resurrect is freed.
    Recollect(Vec<Value>),
}

/// # Safety
/// The object's count has just reached zero.
#[inline(never)]
pub unsafe extern "C" fn destroy(object: *mut Header) {
    // SAFETY: as the caller promises.
    unsafe { destroy_inline(object) }
}

/// # Safety
/// As for `destroy`.
#[inline(always)]
pub unsafe fn destroy_inline(object: *mut Header) {
    // SAFETY: the destructor is the object's own.
    unsafe { ((*object).class().dealloc)(object) }
}

#[inline(always)]
unsafe fn nested(object: *mut Header, release: impl FnOnce()) {
    let depth = NESTING.get();
    if depth & !(1 << 31) > MAX_NESTING {
        return postpone(object);
    }
    NESTING.set(depth + 1);
    release();
    NESTING.set(NESTING.get() - 1);
    if NESTING.get() == 1 << 31 {
        destroy_postponed();
    }
}

/// The top bit of `NESTING` says that some object is waiting.
#[cold]
fn postpone(object: *mut Header) {
    Vm::current().postponed.borrow_mut().push(object);
    NESTING.set(NESTING.get() | 1 << 31);
}

#[cold]
fn destroy_postponed() {
    NESTING.set(1);
    while let Some(object) = { Vm::current().postponed.borrow_mut().pop() } {
        // SAFETY: its count reached zero, and its weak references were cleared before it was postponed.
        unsafe { destroy(object) };
    }
    NESTING.set(0);
}

/// Whether the object's `__del__` has yet to run and has something to do.
#[inline(always)]
pub(super) fn needs_finalizer(object: &Header, pre_header: &PreHeader) -> bool {
    let class = object.class();
    class.has_flag(type_flags::HAS_FINALIZER) && !pre_header.has(PreHeader::FINALIZED) && {
        // SAFETY: the function belongs to the object's layout.
        !class.slot(Special::Del).is_native() || unsafe { (class.spec().needs_finalizer)(object) }
    }
}

pub(super) fn queue_finalizer(object: &Header, pre_header: &PreHeader) {
    pre_header.set(PreHeader::FINALIZED, true);
    Vm::current().defer(Deferred::Finalize(object.to_value()));
}

/// Returns false if the object must live on until its finaliser has run.
#[inline(always)]
unsafe fn retire(object: &Header) -> bool {
    // SAFETY: the caller's object is traced.
    let pre_header = unsafe { object.known_pre_header() };
    !object.class().has_flag(type_flags::HAS_FINALIZER) && !pre_header.has(PreHeader::WEAKLY_REFERENCED)
        || retire_noticeably(object, pre_header)
}

#[inline(never)]
fn retire_noticeably(object: &Header, pre_header: &PreHeader) -> bool {
    if needs_finalizer(object, pre_header) {
        queue_finalizer(object, pre_header);
        return false;
    }
    if pre_header.has(PreHeader::WEAKLY_REFERENCED) {
        weakref::clear_references(object, |_| true);
    }
    true
}

/// The destructor of a builtin type.
pub(crate) unsafe extern "C" fn destroy_builtin<T: Object>(object: *mut Header) {
    // SAFETY: the object is a `T` with no reference left.
    unsafe {
        if !T::TRACED {
            object.cast::<T>().drop_in_place();
            super::free(object.cast());
        } else if retire(&*object) {
            nested(object, || {
                (*object).known_pre_header().dict.set(None);
                object.cast::<T>().drop_in_place();
                free_traced(object);
            });
        }
    }
}

/// The destructor of a type that adds members or attributes to a builtin layout.
pub(crate) unsafe extern "C" fn destroy_extended(object: *mut Header) {
    // SAFETY: such a type is traced, the object has no reference left, and it holds one to its type.
    unsafe {
        if retire(&*object) {
            nested(object, || {
                let class = (*object).class();
                (*object).known_pre_header().dict.set(None);
                (*object).added_fields().iter().for_each(|field| field.set(None));
                if let Some(drop_layout) = class.spec().drop {
                    drop_layout(object);
                }
                free_traced(object);
                drop(Value::from_word(class.address() as u64));
            });
        }
    }
}

impl Vm {
    pub fn defer(&self, work: Deferred) {
        self.deferred.borrow_mut().push(work);
        self.interrupt(Interrupt::DEFERRED);
    }

    /// Runs the queued finalisers and callbacks, if there are any. A raised exception stays raised.
    #[inline(always)]
    pub fn run_deferred(&self) {
        if self.is_interrupted(Interrupt::DEFERRED) {
            self.drain_deferred();
        }
    }

    #[cold]
    fn drain_deferred(&self) {
        let raised = self.take_exception();
        // Each finaliser may free the next link of a chain, so this is a stack and not a recursion.
        let mut stack = Vec::new();
        loop {
            self.acknowledge(Interrupt::DEFERRED);
            stack.extend(self.deferred.take().into_iter().rev());
            match stack.pop() {
                None => break,
                Some(Deferred::Finalize(object)) => {
                    if let Some(Err(_)) = self.try_special(&object, Special::Del, &[]) {
                        let method = object.class().lookup(self, Special::Del.name()).unwrap_or_default();
                        self.report_unraisable_in("Exception ignored while calling deallocator", &method);
                    }
                }
                Some(Deferred::Callback { callback, reference }) => {
                    if self.call(&callback, &[reference]).is_err() {
                        self.report_unraisable_in("Exception ignored while calling weakref callback", &callback);
                    }
                }
                Some(Deferred::Release(release, object)) => release(object),
                Some(Deferred::Recollect(garbage)) => collector::recollect(self, garbage),
            }
        }
        self.exception.set(raised);
    }
}
