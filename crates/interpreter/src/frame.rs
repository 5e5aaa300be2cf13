//! Frames. They lie on a per-thread stack, in a generator, or in a compiled caller's native frame.

use std::cell::Cell;

use imugi_core::heap::shortage::{map_lazily, memory_limit, stack_share};
use imugi_core::{Field, Obj, Object, Result, Trace, Value, Visitor, Vm};

use crate::body::{Body, Instr, Operand, Register};
use crate::{FrameObject, Function, tier};

/// Address space for frames. Other threads get less than the main one, as there may be thousands of them.
const MAIN_STACK_BYTES: usize = 1 << 30;
const STACK_BYTES: usize = 16 << 20;

/// What to do with a frame's result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Continuation {
    /// Return it to Rust or to compiled code, which owns the frame's memory and its function.
    Host,
    /// It is the result of the caller's `Call`.
    Value,
    /// It is the result of a special method or property that the caller's instruction invoked.
    Special,
    /// It is `__init__`'s, and the caller holds the instance.
    Construct,
    /// The caller's `ForIter` or `Send` resumed this generator.
    Resume,
}

/// The registers follow it.
#[repr(C)]
pub struct Frame {
    pub function: Cell<*const Function>,
    pub body: Cell<*const Body>,
    pub previous: Cell<*const Frame>,
    /// The instruction being run. While compiled code runs the frame, its stack pointer with the low bit set, and
    /// then the registers mean nothing.
    pub pc: Cell<*const Instr>,
    pub object: Field<Option<Obj<FrameObject>>>,
    pub depth: Cell<u32>,
    pub continuation: Cell<Continuation>,
    /// Whether the interpreter entered the compiled code, and so takes over itself when that exits.
    pub is_hosted: Cell<bool>,
    /// Whether the frame was allocated on its own, for an inlined call.
    pub is_boxed: Cell<bool>,
    pub is_generator: Cell<bool>,
}

/// Gives a new thread state its stack of frames.
pub fn prepare_thread(vm: &Vm) {
    let is_first = vm.interpreter.id.get() == 0 && std::ptr::eq(vm, vm.interpreter.threads.main());
    let size = if is_first { MAIN_STACK_BYTES.min(4 * stack_share(memory_limit())) } else { STACK_BYTES };
    // With no stack, every call raises `RecursionError`.
    if let Some(start) = map_lazily(size) {
        vm.frame_top.set(start as _);
        vm.frame_limit.set((start + size) as _);
    }
}

/// Gives back the part of a thread's stack that would take too much of a limit on memory.
pub fn fit_stack(vm: &Vm, limit: usize) {
    let (end, old_end) = (vm.frame_top.get() as usize + 4 * stack_share(limit), vm.frame_limit.get() as usize);
    let end = end.next_multiple_of(1 << 20);
    if end < old_end {
        vm.frame_limit.set(end as _);
        // SAFETY: this is the unused end of what `prepare_thread` mapped.
        unsafe { libc::munmap(end as _, old_end - end) };
    }
}

/// Frees the stack of a thread that has no frame left. Calls made afterwards raise `RecursionError`.
pub fn finish_thread(vm: &Vm) {
    crate::monitor::set_trace(vm, vm, None);
    crate::monitor::set_profile(vm, vm, None);
    let (start, end) = (vm.frame_top.take(), vm.frame_limit.take());
    // SAFETY: this is the whole of what `prepare_thread` mapped.
    unsafe { libc::munmap(start.cast(), end as usize - start as usize) };
}

impl Frame {
    /// The innermost frame, which may be compiled code's.
    #[inline(always)]
    pub fn top(vm: &Vm) -> Option<&'static Frame> {
        // SAFETY: the field is null or a running frame.
        unsafe { vm.frame.get().cast::<Frame>().as_ref() }
    }

    #[inline(always)]
    pub fn make_top(&self, vm: &Vm) {
        vm.frame.set(std::ptr::from_ref(self) as *mut u8);
    }

    /// The innermost frame, as the interpreter would have it.
    pub fn current(vm: &Vm) -> Option<&'static Frame> {
        Some(tier::interpreted(vm, Frame::top(vm)?)).inspect(|frame| frame.make_top(vm))
    }

    /// The calling frame, which may be compiled code's.
    #[inline(always)]
    pub fn below(&self) -> Option<&'static Frame> {
        // SAFETY: the field is null or a running frame.
        unsafe { self.previous.get().as_ref() }
    }

    /// The calling frame, as the interpreter would have it.
    pub fn caller(&self, vm: &Vm) -> Option<&'static Frame> {
        Some(tier::interpreted(vm, self.below()?)).inspect(|&frame| self.previous.set(frame))
    }

    /// Takes the running frames that `wanted` picks away from compiled code, in every thread.
    pub fn interpret_where(vm: &Vm, wanted: impl Fn(&Frame) -> bool) {
        vm.interpreter.threads.all().into_iter().for_each(|thread| Frame::interpret_in_thread(thread, &wanted));
    }

    fn interpret_in_thread(vm: &Vm, wanted: impl Fn(&Frame) -> bool) {
        let mut callee: Option<&Frame> = None;
        while let Some(mut frame) = callee.map_or_else(|| Frame::top(vm), Frame::below) {
            if frame.is_compiled() && wanted(frame) {
                frame = callee.map_or_else(|| Frame::current(vm), |callee| callee.caller(vm)).unwrap_or(frame);
            }
            callee = Some(frame);
        }
    }

    #[inline(always)]
    pub fn is_compiled(&self) -> bool {
        self.pc.get() as usize & 1 != 0
    }

    #[inline(always)]
    pub fn function(&self) -> &'static Function {
        // SAFETY: the frame, or whoever made it, keeps the function alive.
        unsafe { &*self.function.get() }
    }

    #[inline(always)]
    pub fn body(&self) -> &'static Body {
        // SAFETY: a function keeps every code that it has had.
        unsafe { &*self.body.get() }
    }

    /// Not for a compiled frame.
    #[inline(always)]
    pub fn instr(&self) -> &'static Instr {
        debug_assert!(!self.is_compiled());
        // SAFETY: the counter stays within the body.
        unsafe { &*self.pc.get() }
    }

    #[inline(always)]
    pub fn advance(&self, distance: i32) {
        self.pc.set(self.pc.get().wrapping_offset(distance as isize));
    }

    /// In code units.
    pub fn bytecode_index(&self) -> u32 {
        self.body().origins[self.body().index_of(self.pc.get())].bytecode_index
    }

    #[inline(always)]
    pub fn registers(&self) -> &[Register] {
        // SAFETY: the registers follow the frame.
        unsafe { std::slice::from_raw_parts(self.first_register().cast(), self.body().register_count) }
    }

    #[inline(always)]
    pub fn first_register(&self) -> *mut u64 {
        (std::ptr::from_ref(self) as usize + size_of::<Frame>()) as *mut u64
    }

    /// `operand` is a register of this frame's body.
    #[inline(always)]
    pub(crate) fn register(&self, operand: Operand) -> &Register {
        // SAFETY: the translator only makes operands that are within the frame.
        unsafe { &*((std::ptr::from_ref(self) as usize).wrapping_add_signed(operand.offset()) as *const Register) }
    }

    /// Makes the registers from `start` on null, whatever they held.
    #[inline(always)]
    pub fn initialize_registers(&self, start: usize) {
        for index in start..self.body().register_count {
            // SAFETY: the register exists. Volatile, because a call of `memset` costs more than these few stores.
            unsafe { self.first_register().add(index).write_volatile(0) };
        }
    }

    /// Writes a frame's header. Its registers are left for the caller to initialise.
    ///
    /// # Safety
    /// `memory` has room for a frame of `body`, and `function` outlives the frame.
    #[inline(always)]
    pub unsafe fn write(
        memory: *mut u64,
        function: *const Function,
        body: &Body,
        continuation: Continuation,
    ) -> &'static Frame {
        let frame = Frame {
            function: Cell::new(function),
            body: Cell::new(body),
            previous: Cell::new(std::ptr::null()),
            pc: Cell::new(body.instrs.as_ptr()),
            object: Field::empty(),
            depth: Cell::new(0),
            continuation: Cell::new(continuation),
            is_hosted: Cell::new(false),
            is_boxed: Cell::new(false),
            is_generator: Cell::new(false),
        };
        // SAFETY: the caller's promise.
        unsafe {
            memory.cast::<Frame>().write(frame);
            &*memory.cast()
        }
    }

    /// Takes room on the stack for a frame that is not linked yet.
    #[inline(always)]
    pub(crate) fn push(
        vm: &Vm,
        function: &Function,
        body: &Body,
        continuation: Continuation,
    ) -> Result<&'static Frame> {
        let memory = vm.frame_top.get();
        let top = memory.wrapping_add(body.frame_words());
        if top > vm.frame_limit.get() {
            return Err(vm.recursion_error(""));
        }
        vm.frame_top.set(top);
        // SAFETY: the room was just taken, and callers keep the function alive.
        Ok(unsafe { Frame::write(memory, function, body, continuation) })
    }

    #[inline(always)]
    pub(crate) fn pop(&self, vm: &Vm) {
        vm.frame_top.set(std::ptr::from_ref(self) as *mut u64);
    }

    /// A frame with null registers that holds a reference to its function. `free` releases it.
    pub fn boxed(function: Obj<Function>, body: &Body, continuation: Continuation) -> &'static Frame {
        let memory = Vm::current().heap().allocate(body.frame_words() * size_of::<u64>());
        // SAFETY: there is room, and the frame takes the reference.
        let frame = unsafe {
            Frame::write(memory.cast(), Value::from(function).into_word() as *const Function, body, continuation)
        };
        frame.is_boxed.set(true);
        frame.initialize_registers(0);
        frame
    }

    /// Releases the function and the memory of a boxed or pushed frame whose registers are clear.
    ///
    /// # Safety
    /// The frame holds a reference to its function, and is not used again.
    #[inline(always)]
    pub(crate) unsafe fn free(&self, vm: &Vm) {
        // SAFETY: the caller's promise.
        unsafe {
            let _function = Value::from_word(self.function.get() as u64);
            if self.is_boxed.get() { imugi_core::heap::free(std::ptr::from_ref(self) as *mut u8) } else { self.pop(vm) }
        }
    }

    /// Makes this the innermost frame.
    #[inline(always)]
    pub fn link(&self, vm: &Vm) {
        let caller = Frame::top(vm);
        self.previous.set(vm.frame.get().cast());
        self.depth.set(caller.map_or(0, |caller| caller.depth.get()) + 1);
        self.make_top(vm);
    }

    #[inline(always)]
    pub(crate) fn unlink(&self, vm: &Vm) {
        vm.frame.set(self.previous.get() as *mut u8);
    }

    /// Releases the first `count` registers, unless a frame object that lives on takes them over.
    #[inline(always)]
    pub(crate) fn clear(&self, vm: &Vm, count: usize) {
        if let Some(object) = self.object.take() {
            object.detach(vm);
        }
        // SAFETY: callers pass at most the number of registers.
        unsafe { self.registers().get_unchecked(..count) }.iter().for_each(|register| register.set(None));
    }

    /// For a frame that is not running.
    pub(crate) fn trace(&self, visitor: &mut Visitor<'_>) {
        self.registers().trace(visitor);
        self.object.trace(visitor);
    }

    pub(crate) fn trace_function(&self, visitor: &mut Visitor<'_>) {
        // SAFETY: the frame holds a reference, which this copy does not drop.
        std::mem::ManuallyDrop::new(unsafe { Value::from_word(self.function().address() as u64) }).trace(visitor);
    }
}
