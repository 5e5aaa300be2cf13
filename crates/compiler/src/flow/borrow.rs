//! Finds the loads of locals that need no reference of their own.
//!
//! A load may borrow if its value is consumed within the block, is not stored in a local, and its variable is not
//! overwritten meanwhile.

use imugi_bytecode::Opcode::{self, *};

use super::Graph;
use crate::instruction::{Instruction, Op};

/// A value on the stack: the load that pushed it and the variable that it came from, if any.
type Origin = Option<(usize, u32)>;

#[derive(Default)]
struct Stack {
    values: Vec<Origin>,
    /// For each instruction of the block, whether its value must be owned.
    must_own: Vec<bool>,
}

impl Stack {
    fn pop(&mut self) -> Origin {
        self.values.pop().flatten()
    }

    fn replace(&mut self, popped: i32, pushed: i32) {
        self.values.truncate(self.values.len().saturating_sub(popped as usize));
        self.values.extend((0..pushed).map(|_| None));
    }

    fn overwrite(&mut self, local: u32) {
        for &(load, _) in self.values.iter().flatten().filter(|&&(_, source)| source == local) {
            self.must_own[load] = true;
        }
    }

    fn store(&mut self, local: u32) {
        if let Some((load, _)) = self.pop() {
            self.must_own[load] = true;
        }
        self.overwrite(local);
    }

    fn step(&mut self, index: usize, opcode: Opcode, arg: u32) {
        let effect = opcode.stack_effect(arg, false);
        let (high, low, size) = (arg >> 4, arg & 15, self.values.len());
        match opcode {
            LoadFast => self.values.push(Some((index, arg))),
            LoadFastLoadFast => self.values.extend([Some((index, high)), Some((index, low))]),
            DeleteFast | LoadFastAndClear => {
                self.overwrite(arg);
                self.replace(0, effect);
            }
            StoreFast => self.store(arg),
            StoreFastLoadFast => {
                self.store(high);
                self.values.push(Some((index, low)));
            }
            StoreFastStoreFast => {
                self.store(high);
                self.store(low);
            }
            Copy => self.values.push(self.values[size - arg as usize]),
            Swap => self.values.swap(size - 1, size - arg as usize),
            EndSend | SetFunctionAttribute => _ = self.values.swap_remove(size - 2),
            LoadSpecial | PushExcInfo => self.values.insert(size - 1, None),
            LoadAttr | LoadSuperAttr if arg & 1 != 0 => {
                let receiver = self.pop();
                self.replace(1 - effect, 1);
                self.values.push(receiver);
            }
            // These leave the inputs that they do not pop in place.
            FormatSimple | GetAnext | GetLen | GetYieldFromIter | ImportFrom | MatchKeys | MatchMapping
            | MatchSequence | WithExceptStart => {
                // CPython credits the new value to the block's first instruction.
                self.values.extend((0..effect).map(|_| Some((0, u32::MAX))));
            }
            ForIter | LoadGlobal | Nop | NotTaken | Resume | MakeCell | CopyFreeVars | SetupAnnotations
            | DeleteName | DeleteGlobal | DeleteDeref => self.replace(0, effect),
            DictMerge | DictUpdate | ListAppend | ListExtend | MapAdd | Reraise | SetAdd | SetUpdate | PopTop
            | PopIter | EndFor | PopExcept | EndAsyncFor | RaiseVarargs | StoreName | StoreGlobal | StoreDeref
            | StoreAttr | StoreSubscr | StoreSlice | DeleteAttr | DeleteSubscr | PopJumpIfFalse | PopJumpIfTrue
            | PopJumpIfNone | PopJumpIfNotNone => self.replace(-effect, 0),
            UnpackSequence | UnpackEx => self.replace(1, effect + 1),
            CheckEgMatch | CleanupThrow => self.replace(2 - effect, 2),
            _ => self.replace(1 - effect, 1),
        }
    }
}

impl Graph {
    /// Handlers are not visited, so their loads keep their references.
    pub(super) fn borrow_locals(&mut self) {
        let mut stack = Stack::default();
        let mut seen = vec![false; self.blocks.len()];
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut seen[block], true) {
                continue;
            }
            let block = &mut self.blocks[block];
            pending.extend(block.fallthrough().filter(|_| !block.code.is_empty()));
            pending.extend(block.code.iter().rev().take(2).filter(|last| last.op.is_jump()).map(Instruction::target));
            stack.values.clear();
            stack.values.resize(block.depth.unwrap_or(0) as usize, None);
            stack.must_own.clear();
            stack.must_own.resize(block.code.len(), false);
            for (index, instruction) in block.code.iter().enumerate() {
                if let Op::Real(opcode) = instruction.op {
                    stack.step(index, opcode, instruction.arg);
                }
            }
            for &(load, _) in stack.values.iter().flatten() {
                stack.must_own[load] = true;
            }
            for (instruction, &must_own) in block.code.iter_mut().zip(&stack.must_own) {
                match instruction.op {
                    Op::Real(LoadFast) if !must_own => instruction.op = LoadFastBorrow.into(),
                    Op::Real(LoadFastLoadFast) if !must_own => instruction.op = LoadFastBorrowLoadFastBorrow.into(),
                    _ => {}
                }
            }
        }
    }
}
