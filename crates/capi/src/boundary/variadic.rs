//! C's `...` and `va_list`, in the System V convention for x86-64. Stable Rust cannot define them.

use crate::prelude::*;

const INTEGER_BYTES: u32 = 6 * 8;
const REGISTER_BYTES: u32 = INTEGER_BYTES + 8 * 16;

/// A format says what the arguments are, and C answers for that.
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

/// What is passed in an integer register.
///
/// # Safety
/// It is the low bytes of a word.
pub unsafe trait Word {}

macro_rules! words {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        // SAFETY: each is an integer or a pointer.
        unsafe impl<$($generics)*> Word for $ty {}
    )*};
}
words!([] i32, [] u32, [] i64, [] u64, [] isize, [] usize, [] Option<Ref>, [] Option<Value>, [] Option<CText>);
words!([T] Out<T>, [T] CArray<T>, [T] *mut T, [T] Option<&mut T>, [] Option<&Type>);

impl VaList {
    #[inline(always)]
    fn place(&mut self, is_float: bool) -> *const u8 {
        let (offset, limit, step) = if is_float {
            (&mut self.float_offset, REGISTER_BYTES, 16)
        } else {
            (&mut self.integer_offset, INTEGER_BYTES, 8)
        };
        if *offset < limit {
            *offset += step;
            return self.registers.wrapping_add((*offset - step) as usize);
        }
        self.stack = self.stack.wrapping_add(1);
        self.stack.wrapping_sub(1).cast()
    }

    #[inline(always)]
    pub fn next<T: Word>(&mut self) -> T {
        // SAFETY: the type's invariant.
        unsafe { self.place(false).cast::<T>().read() }
    }

    pub fn next_float(&mut self) -> f64 {
        // SAFETY: the type's invariant.
        unsafe { self.place(true).cast::<f64>().read() }
    }

    /// The objects before a null.
    pub fn objects(&mut self) -> impl Iterator<Item = Ref> {
        std::iter::from_fn(|| self.next())
    }
}

/// Exports `symbol`, which has `fixed` parameters and then `...`, as a call of `target` with a `va_list`.
macro_rules! variadic {
    ($symbol:literal, $fixed:literal, $target:path) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            #[unsafe(naked)]
            unsafe extern "C" fn trampoline() {
                // The list is at the bottom of the frame, and the saved registers are 32 bytes above it.
                std::arch::naked_asm!(
                    "sub rsp, 216",
                    "mov [rsp + 32], rdi; mov [rsp + 40], rsi; mov [rsp + 48], rdx",
                    "mov [rsp + 56], rcx; mov [rsp + 64], r8; mov [rsp + 72], r9",
                    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                    "movaps [rsp + 80 + 16 * \\n], xmm\\n",
                    ".endr",
                    "mov dword ptr [rsp], {fixed} * 8; mov dword ptr [rsp + 4], 48",
                    "lea rax, [rsp + 224]; mov [rsp + 8], rax",
                    "lea rax, [rsp + 32]; mov [rsp + 16], rax",
                    ".if {fixed} == 1; mov rsi, rsp; .endif",
                    ".if {fixed} == 2; mov rdx, rsp; .endif",
                    ".if {fixed} == 3; mov rcx, rsp; .endif",
                    ".if {fixed} == 4; mov r8, rsp; .endif",
                    "call {target}",
                    "add rsp, 216",
                    "ret",
                    fixed = const $fixed,
                    target = sym $target,
                )
            }
        };
    };
}
pub(crate) use variadic;
