//! Code that all compiled functions share.

use std::io;

use imugi_ir::Width;

use super::assembler::*;
use crate::{Executable, Reference, Registers, Target};

/// How many float registers each set of slow paths preserves.
const SAVED_FLOATS: [u8; 3] = [0, 8, 15];

/// Each calls its runtime function with the thread state and `r11`, leaves the result in `r11`, and preserves all
/// allocatable registers.
#[derive(Clone, Copy)]
pub(super) struct SlowPaths {
    pub allocate: Value,
    pub destroy: Value,
    pub poll: Value,
    pub box_int: Value,
    pub box_float: Value,
}

/// Called from a function's body, with its context in `r10` and the exit's index in `r11`.
pub(super) const EXIT: Value = Value::Linked(Reference::Stub(0));

/// The stubs after the exit are a set of these for each of `SAVED_FLOATS`.
const SLOW_PATHS: [&str; 5] = ["allocate", "destroy", "poll", "box_int", "box_float"];

impl SlowPaths {
    /// For a function that uses the float registers below `floats`.
    pub fn saving(floats: u8) -> SlowPaths {
        let first = 1 + SLOW_PATHS.len() * SAVED_FLOATS.partition_point(|&saved| saved < floats);
        let [allocate, destroy, poll, box_int, box_float] =
            std::array::from_fn(|index| Value::Linked(Reference::Stub((first + index) as u8)));
        SlowPaths { allocate, destroy, poll, box_int, box_float }
    }
}

/// What a stub does.
pub fn stub_name(stub: u8) -> &'static str {
    stub.checked_sub(1).map_or("exit", |index| SLOW_PATHS[usize::from(index) % SLOW_PATHS.len()])
}

pub(crate) struct SharedCode {
    code: Executable,
    offsets: Vec<usize>,
}

impl SharedCode {
    pub fn new(target: &Target) -> io::Result<SharedCode> {
        let mut asm = Assembler::new();
        enter(&mut asm);
        let mut offsets = vec![exit(&mut asm, target.exit)];
        for floats in SAVED_FLOATS {
            let functions = [target.allocate, target.destroy, target.poll, target.box_int, target.box_float];
            offsets.extend(functions.map(|function| slow_path(&mut asm, function, floats)));
        }
        Ok(SharedCode { code: Executable::new(&asm.finish().map_err(io::Error::other)?.0)?, offsets })
    }

    pub fn enter(&self) -> usize {
        self.code.address()
    }

    pub fn stub(&self, stub: u8) -> usize {
        self.code.address() + self.offsets[usize::from(stub)]
    }
}

fn enter(asm: &mut Assembler) {
    // Five pushes align the stack. Compiled code preserves `rbp` itself.
    let saved = [RBX, Reg(12), Reg(13), Reg(14), VM];
    saved.iter().for_each(|&register| asm.push(register));
    asm.mov(VM, RDI);
    asm.call(RDX);
    saved.iter().rev().for_each(|&register| asm.pop(register));
    asm.ret();
}

fn exit(asm: &mut Assembler, handler: usize) -> usize {
    asm.align();
    let start = asm.offset();
    let size = size_of::<Registers>() as i32 + 8;
    let body = RSP.at(size + 8);
    asm.alu(Alu::Sub, RSP, size);
    for number in 0..16 {
        asm.store(Width::Word, RSP.at(8 * i32::from(number)), Reg(number));
        asm.store(Width::Word, RSP.at(128 + 8 * i32::from(number)), Xmm(number));
    }
    asm.mov(RDI, VM);
    asm.mov(RSI, body);
    asm.mov(RDX, R10);
    asm.mov(RCX, R11);
    asm.mov(R8, RSP);
    asm.store(Width::Word, RSP.at(8 * i32::from(RSP.0)), Value::Address(body));
    asm.call(Value::Constant(handler as u64));
    asm.alu(Alu::Add, RSP, size);
    asm.ret();
    start
}

fn slow_path(asm: &mut Assembler, function: usize, floats: u8) -> usize {
    asm.align();
    let start = asm.offset();
    // Seven pushes align the stack.
    CALLER_SAVED.iter().for_each(|&register| asm.push(register));
    let space = 8 * i32::from(floats.next_multiple_of(2));
    let slots = (0..floats).map(|number| (Xmm(number), RSP.at(8 * i32::from(number))));
    if space != 0 {
        asm.alu(Alu::Sub, RSP, space);
    }
    slots.clone().for_each(|(register, slot)| asm.store(Width::Word, slot, register));
    asm.mov(RDI, VM);
    asm.mov(RSI, R11);
    asm.call(Value::Constant(function as u64));
    asm.mov(R11, RAX);
    slots.for_each(|(register, slot)| asm.mov_float(register, slot));
    if space != 0 {
        asm.alu(Alu::Add, RSP, space);
    }
    CALLER_SAVED.iter().rev().for_each(|&register| asm.pop(register));
    asm.ret();
    start
}
