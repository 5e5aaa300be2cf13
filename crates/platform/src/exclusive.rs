//! State that a C library works on while other threads run.

use std::cell::{Cell, UnsafeCell};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use imugi_core::{Result, Trace, Vm};

/// A mutex that waits as Python's locks do: without the interpreter's lock, and handling signals.
pub struct Exclusive<T> {
    content: UnsafeCell<T>,
    /// The thread that has it, or 0.
    user: Cell<u64>,
}

impl<T> Trace for Exclusive<T> {}

pub struct Guard<'a, T>(&'a Exclusive<T>, &'a Vm);

impl<T> Exclusive<T> {
    pub fn new(content: T) -> Exclusive<T> {
        Exclusive { content: content.into(), user: Cell::new(0) }
    }

    fn key(&self) -> usize {
        self.user.as_ptr() as usize
    }

    #[inline]
    pub fn lock<'a>(&'a self, vm: &'a Vm) -> Result<Guard<'a, T>> {
        while self.user.get() != 0 {
            if self.user.get() == vm.ident {
                return Err(vm.runtime_error("reentrant call"));
            }
            vm.wait(self.key(), Duration::MAX, || self.user.get() == 0)?;
        }
        self.user.set(vm.ident);
        Ok(Guard(self, vm))
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: there is one guard at a time.
        unsafe { &*self.0.content.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: there is one guard at a time.
        unsafe { &mut *self.0.content.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.0.user.set(0);
        self.1.notify(self.0.key());
    }
}
