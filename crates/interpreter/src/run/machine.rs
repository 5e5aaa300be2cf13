//! The interpreter's state, and how a fast path reads operands, stores results and moves on.

use imugi_core::Header;
use imugi_core::{Value, Vm, heap};

use crate::body::{Instr, Op, Operand, Register, seen};
use crate::frame::Frame;

/// The destination is a free temporary, which holds nothing to release.
const WRITES_TEMPORARY: u8 = 1;
/// The first input is a register that stays.
const BORROWS_REGISTER: u8 = 2;

/// Which of an instruction's handlers suits its operands.
pub(super) fn variant_of(instr: &Instr, local_count: usize) -> u8 {
    let source = instr.args[0];
    let is_release = instr.op == Op::Move && source == Operand::NULL;
    let is_fresh = !is_release && instr.dst.as_register().is_some_and(|register| register >= local_count);
    let has_list =
        matches!(instr.op, Op::BuildTuple | Op::BuildList | Op::Call | Op::Runtime | Op::GetSuperMethod | Op::Probe);
    let is_borrowed = !has_list && !source.is_consumed() && source.as_register().is_some();
    u8::from(is_fresh) * WRITES_TEMPORARY + u8::from(is_borrowed) * BORROWS_REGISTER
}

/// The loop's state, which stays in machine registers.
#[derive(Clone, Copy)]
pub(super) struct Machine<'a> {
    pub vm: &'a Vm,
    pub frame: &'static Frame,
    pub instr: &'static Instr,
    pub constants: *const u8,
    /// Objects whose counts the instruction has brought to zero, or 0.
    pub dead: [u64; 2],
    /// What is known of the instruction's operands. It is a constant in each handler.
    pub variant: u8,
}

/// Whether the thread has been interrupted, or its stack is low.
#[inline(always)]
pub(super) fn needs_attention(vm: &Vm) -> bool {
    let limit = vm.stack_limit.load(std::sync::atomic::Ordering::Relaxed);
    #[cfg(target_arch = "x86_64")]
    {
        let position: usize;
        // SAFETY: it only reads a register. Taking a local's address instead would prevent the tail calls.
        unsafe { std::arch::asm!("mov {}, rsp", out(reg) position, options(nomem, nostack, preserves_flags)) };
        position < limit
    }
    #[cfg(not(target_arch = "x86_64"))]
    (limit == usize::MAX || vm.is_stack_low(0))
}

/// Frees an object and runs any finaliser that this queues. The instruction has stored its result.
#[inline]
pub(super) fn destroy(vm: &Vm, instr: &Instr, object: u64) {
    // SAFETY: the count has just reached zero.
    unsafe { heap::destroy_inline(object as *mut Header) };
    if vm.is_interrupted(imugi_core::Interrupt::DEFERRED) {
        Frame::top(vm).inspect(|frame| frame.pc.set(instr));
        vm.run_deferred();
    }
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub(super) fn load(vm: &'a Vm) -> Machine<'a> {
        // SAFETY: the interpreter only runs while there is a frame.
        let frame = unsafe { Frame::top(vm).unwrap_unchecked() };
        Machine { vm, frame, instr: frame.instr(), constants: frame.body().constants_end(), dead: [0; 2], variant: 0 }
    }

    #[inline(always)]
    pub(super) fn optional(self, operand: Operand) -> &'static Option<Value> {
        let base = std::hint::select_unpredictable(
            operand.offset() < 0,
            self.constants as usize,
            std::ptr::from_ref(self.frame) as usize,
        );
        // SAFETY: as for `Frame::optional`.
        unsafe { &*(base.wrapping_add_signed(operand.offset()) as *const Option<Value>) }
    }

    #[inline(always)]
    pub(super) fn input(self, index: usize) -> &'static Value {
        // SAFETY: as for `Frame::input`.
        unsafe {
            let operand = self.instr.args[index];
            if index == 0 && self.variant & BORROWS_REGISTER != 0 {
                self.plain_register(operand).peek()
            } else {
                self.optional(operand)
            }
            .as_ref()
            .unwrap_unchecked()
        }
    }

    /// A register that is not consumed.
    #[inline(always)]
    fn plain_register(self, operand: Operand) -> &'static Register {
        // SAFETY: the translator only makes operands that are within the frame.
        unsafe { &*((std::ptr::from_ref(self.frame) as usize + operand.0 as u32 as usize) as *const Register) }
    }

    #[inline(always)]
    pub(super) fn acquire(self, operand: Operand) -> Option<Value> {
        if operand.is_consumed() { self.frame.register(operand).take() } else { self.optional(operand).clone() }
    }

    /// The input, if the instruction consumes it.
    #[inline(always)]
    pub(super) fn spent(self, index: usize) -> Option<Value> {
        let operand = self.instr.args[index];
        if (index != 0 || self.variant & BORROWS_REGISTER == 0) && operand.is_consumed() {
            self.frame.register(operand).take()
        } else {
            None
        }
    }

    #[inline(always)]
    pub(super) fn release_later<const SLOT: usize>(&mut self, value: Option<Value>) {
        if let Some(object) = value.and_then(Value::into_dead_object) {
            self.dead[SLOT] = object;
        }
    }

    #[inline(always)]
    pub(super) fn release(self, value: Option<Value>) {
        if let Some(object) = value.and_then(Value::into_dead_object) {
            destroy(self.vm, self.instr, object);
        }
    }

    #[inline(always)]
    pub(super) fn jump(&mut self, distance: i32) -> bool {
        // SAFETY: jumps stay within the body, and its last instruction does not fall through.
        self.instr = unsafe { &*std::ptr::from_ref(self.instr).offset(distance as isize) };
        true
    }

    #[inline(always)]
    pub(super) fn branch(&mut self, is_taken: bool, profile: u16) -> bool {
        if is_taken {
            self.instr.note(profile | seen::TAKEN);
            self.jump(self.instr.x)
        } else {
            self.instr.note(profile | seen::FALLEN);
            self.jump(1)
        }
    }

    /// Stores the result and goes on. If `SPENT` is 1, it releases the first input if that is consumed.
    #[inline(always)]
    pub(super) fn produce<const SPENT: usize>(&mut self, result: Option<Value>) -> bool {
        let spent = if SPENT == 1 { self.spent(0) } else { None };
        let old = self.plain_register(self.instr.dst).replace(result);
        self.release_later::<0>(spent);
        if self.variant & WRITES_TEMPORARY == 0 {
            self.release_later::<1>(old)
        } else {
            std::mem::forget(old)
        }
        self.jump(1)
    }

    #[inline(always)]
    pub(super) fn produce_noting<const SPENT: usize>(&mut self, result: Value, profile: u16) -> bool {
        self.instr.note(profile);
        self.produce::<SPENT>(Some(result))
    }

    #[inline(always)]
    pub(super) fn finish_store(&mut self, old: Option<Value>) -> bool {
        let container = self.spent(0);
        self.release_later::<0>(old);
        self.release_later::<1>(container);
        self.jump(1)
    }
}
