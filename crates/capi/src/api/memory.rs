//! Allocation. The raw functions need no lock and use `malloc`; the others use the object heap.

use imugi_core::heap::{self, collector};

use crate::prelude::*;

#[api(also = "PyMem_Malloc")]
fn PyObject_Malloc(vm: &Vm, size: usize) -> *mut u8 {
    PyObject_Realloc(vm, std::ptr::null_mut(), size)
}

#[api(also = "PyMem_Calloc")]
fn PyObject_Calloc(vm: &Vm, count: usize, size: usize) -> *mut u8 {
    match count.checked_mul(size) {
        Some(size @ ..=heap::LARGEST_CELL) => {
            let block = PyObject_Malloc(vm, size);
            // SAFETY: a cell is always found, and has this size.
            unsafe { block.write_bytes(0, size) };
            block
        }
        _ => PyMem_RawCalloc(count, size),
    }
}

#[api(also = "PyMem_Realloc")]
fn PyObject_Realloc(vm: &Vm, block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() && size <= heap::LARGEST_CELL {
        return vm.heap().allocate(size.max(1));
    }
    // The heap ends the process when memory runs out, and C expects null.
    if super::quietly(vm, || vm.check_memory(size, 1)).is_none() {
        return std::ptr::null_mut();
    }
    // SAFETY: C passes null or a block from here.
    unsafe { vm.heap().reallocate(block, heap::block_size(block).min(size), size.max(1)) }
}

#[api(also = "PyMem_Free")]
fn PyObject_Free(block: *mut u8) {
    // SAFETY: C passes null or a block from here.
    unsafe { heap::free(block) }
}

#[api]
fn PyMem_RawMalloc(size: usize) -> *mut u8 {
    PyMem_RawRealloc(std::ptr::null_mut(), size)
}

#[api]
fn PyMem_RawCalloc(count: usize, size: usize) -> *mut u8 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::calloc(count.max(1), size.max(1)) }.cast()
}

#[api]
fn PyMem_RawRealloc(block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: C passes null or a block from here.
    unsafe { libc::realloc(block.cast(), size.max(1)) }.cast()
}

#[api]
fn PyMem_RawFree(block: *mut u8) {
    // SAFETY: C passes null or a block from here.
    unsafe { libc::free(block.cast()) }
}

/// A copy that a zero ends, for C to free with `PyMem_Free`.
pub fn copy_for_c<T: Copy + Default>(vm: &Vm, items: &[T]) -> *mut T {
    let block = vm.heap().allocate(size_of_val(items) + size_of::<T>()).cast::<T>();
    // SAFETY: the block has room for them and the zero.
    unsafe {
        block.copy_from_nonoverlapping(items.as_ptr(), items.len());
        block.add(items.len()).write(T::default());
    }
    block
}

fn observer() -> Option<&'static dyn heap::Observer> {
    Vm::try_current().filter(|vm| vm.holds_lock())?.heap().observer()
}

/// Returns -2 if allocations are not being traced.
#[api]
fn PyTraceMalloc_Track(_domain: u32, block: usize, size: usize) -> c_int {
    Vm::try_current().filter(|vm| vm.holds_lock()).inspect(|vm| vm.heap().note_allocation(size));
    observer().map(|observer| observer.allocated(block, size)).map_or(-2, |()| 0)
}

#[api]
fn PyTraceMalloc_Untrack(_domain: u32, block: usize) -> c_int {
    observer().map(|observer| observer.freed(block)).map_or(-2, |()| 0)
}

#[api]
fn PyGC_Enable(vm: &Vm) -> bool {
    vm.interpreter.collector.enabled.replace(true)
}

#[api]
fn PyGC_Disable(vm: &Vm) -> bool {
    vm.interpreter.collector.enabled.replace(false)
}

#[api]
fn PyGC_IsEnabled(vm: &Vm) -> bool {
    vm.interpreter.collector.enabled.get()
}

#[api]
fn PyGC_Collect(vm: &Vm) -> usize {
    let before = vm.interpreter.collector.collected.get();
    if PyGC_IsEnabled(vm) {
        collector::collect(vm, true);
        vm.run_deferred();
    }
    vm.interpreter.collector.collected.get() - before
}
