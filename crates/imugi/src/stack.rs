//! The main thread's native stack, which is larger than the system's so that compiled code can recurse deeply.

use std::cell::Cell;

use imugi_core::Vm;
use imugi_core::heap::shortage::{map_lazily, memory_limit, stack_share};

/// Only the pages that are used take memory.
const SIZE: usize = 256 << 20;
/// What is left when `RecursionError` is raised, for the frames that do not check.
const MARGIN: usize = 256 << 10;
/// The lowest part, which faults.
const GUARD: usize = 64 << 10;

thread_local!(static BOTTOM: Cell<usize> = const { Cell::new(0) });

fn set_bottom(bottom: usize) {
    BOTTOM.set(bottom);
    // SAFETY: this part of the stack is not in use.
    unsafe { libc::mprotect(bottom as _, GUARD, libc::PROT_NONE) };
}

/// Runs `action` on the stack, and tells it how much it may use. `None` if there is no memory for one.
pub fn run<T>(action: impl FnOnce(usize) -> T) -> Option<T> {
    let size = SIZE.min(stack_share(memory_limit()));
    let bottom = map_lazily(size)?;
    set_bottom(bottom);
    imugi_syntax::declare_stack(bottom + size - (4 << 20)..bottom + size);
    // SAFETY: the mapping is aligned, and is never unmapped while in use. A panic ends the process.
    Some(unsafe { psm::on_stack(bottom as _, size, || action(size - MARGIN - GUARD)) })
}

/// Makes the main thread's stacks leave room under a new limit on memory.
pub fn fit(vm: &Vm, limit: usize) {
    imugi_interpreter::fit_stack(vm.interpreter.threads.main(), limit);
    let (old, bottom) = (BOTTOM.get(), (psm::stack_pointer() as usize).saturating_sub(stack_share(limit)) & !0xfffff);
    if old != 0 && bottom > old {
        vm.raise_stack_floor(bottom + GUARD + MARGIN);
        set_bottom(bottom);
        // SAFETY: this part of the stack is below the new floor.
        unsafe { libc::munmap(old as _, bottom - old) };
    }
}
