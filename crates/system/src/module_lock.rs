//! The reentrant lock with which a module's Python half excludes other threads.

use std::cell::Cell;
use std::time::Duration;

use imugi_core::{Result, Vm};

#[derive(Default)]
pub struct ModuleLock {
    depth: Cell<usize>,
    owner: Cell<u64>,
}

impl ModuleLock {
    pub fn is_held(&self) -> bool {
        self.depth.get() > 0
    }

    pub fn acquire(&self, vm: &Vm) -> Result<()> {
        if vm.interpreter.threads.is_closed() {
            self.take_from_lost_owner(vm);
        }
        if self.is_held() && self.owner.get() != vm.ident {
            vm.wait(self.key(), Duration::MAX, || !self.is_held())?;
        }
        self.owner.set(vm.ident);
        self.depth.update(|depth| depth + 1);
        Ok(())
    }

    /// Returns false if this thread does not hold the lock.
    pub fn release(&self, vm: &Vm) -> bool {
        if !self.is_held() || self.owner.get() != vm.ident {
            return false;
        }
        self.depth.update(|depth| depth - 1);
        vm.notify(self.key());
        true
    }

    /// After a fork, and at shutdown, no other thread will run again.
    pub fn take_from_lost_owner(&self, vm: &Vm) {
        if self.owner.get() != vm.ident {
            self.depth.set(0);
        }
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
