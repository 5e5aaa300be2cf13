//! Proves that no instruction is given a null, which the interpreter and compiled code take on trust.
//!
//! Nulls are unbound locals and the empty slots of calls. The compiler's output needs no proof.

use fixedbitset::FixedBitSet;
use imugi_bytecode::{Instruction, Opcode};

use super::Outcome;
use super::program::{Program, falls_through};
use crate::Code;

const NULL_OPERAND: &str = "an operand may be null";

/// Which variables, and then which entries of the stack, may be null.
#[derive(Clone)]
struct Nulls {
    slots: FixedBitSet,
    variables: usize,
    top: usize,
}

impl Nulls {
    fn entry(&self, depth: u32) -> Outcome<usize> {
        let slot = self.top.checked_sub(depth as usize);
        slot.filter(|slot| (self.variables..self.top).contains(slot)).ok_or("the stack underflows")
    }

    fn variable(&self, index: u32) -> Outcome<usize> {
        Some(index as usize).filter(|&slot| slot < self.variables).ok_or("an argument is out of range")
    }

    fn require(&self, slot: usize) -> Outcome {
        if self.slots.contains(slot) { Err(NULL_OPERAND) } else { Ok(()) }
    }

    #[inline(always)]
    fn push(&mut self, is_null: bool) {
        if self.top >= self.slots.len() {
            self.slots.grow(self.top + 32);
        }
        self.slots.set(self.top, is_null);
        self.top += 1;
    }

    #[inline(always)]
    fn pop(&mut self) -> Outcome<bool> {
        self.top = self.entry(1)?;
        let is_null = self.slots.contains(self.top);
        self.slots.remove(self.top);
        Ok(is_null)
    }

    /// Replaces `popped` objects with `pushed` others.
    #[inline(always)]
    fn exchange(&mut self, popped: i32, pushed: i32) -> Outcome {
        for _ in 0..popped {
            if self.pop()? {
                return Err(NULL_OPERAND);
            }
        }
        (0..pushed).for_each(|_| self.push(false));
        Ok(())
    }

    fn assign(&mut self, index: u32, is_null: bool) -> Outcome {
        self.variable(index).map(|slot| self.slots.set(slot, is_null))
    }

    fn load(&mut self, index: u32) -> Outcome {
        self.require(self.variable(index)?).map(|()| self.push(false))
    }

    fn store(&mut self, index: u32) -> Outcome {
        self.pop().and_then(|is_null| self.assign(index, is_null))
    }

    /// The callable is followed by a slot that may be empty, and then by `count` objects.
    fn call(&mut self, count: i32) -> Outcome {
        self.exchange(count, 0)?;
        self.pop()?;
        self.exchange(1, 1)
    }

    fn step(&mut self, code: &Code, &Instruction { opcode, arg, .. }: &Instruction) -> Outcome {
        use Opcode::*;
        let effect = opcode.stack_effect(arg, false);
        let (high, low, count) = (arg >> 4, arg & 15, arg.min(1 << 29) as i32);
        if opcode.has_free() && opcode != MakeCell {
            self.require(self.variable(arg)?)?;
        }
        match opcode {
            LoadFast | LoadFastBorrow => self.load(arg),
            LoadFastLoadFast | LoadFastBorrowLoadFastBorrow => self.load(high).and_then(|()| self.load(low)),
            LoadFastCheck => self.assign(arg, false).and_then(|()| self.load(arg)),
            LoadFastAndClear => {
                self.push(self.slots.contains(self.variable(arg)?));
                self.assign(arg, true)
            }
            StoreFast => self.store(arg),
            StoreFastLoadFast => self.store(high).and_then(|()| self.load(low)),
            StoreFastStoreFast => self.store(high).and_then(|()| self.store(low)),
            DeleteFast | MakeCell => self.assign(arg, opcode == DeleteFast),
            CopyFreeVars => {
                self.slots.remove_range(self.variables - code.free_count()..self.variables);
                Ok(())
            }
            PopTop => self.pop().map(drop),
            Swap => {
                let (top, other) = (self.entry(1)?, self.entry(arg)?);
                let was_null = self.slots.contains(top);
                self.slots.copy_bit(other, top);
                self.slots.set(other, was_null);
                Ok(())
            }
            Copy => self.require(self.entry(arg)?).map(|()| self.push(false)),
            PushNull => self.exchange(0, 0).map(|()| self.push(true)),
            LoadSpecial => self.exchange(1, 1).map(|()| self.push(true)),
            LoadGlobal | LoadAttr | LoadSuperAttr if arg & 1 == 1 => {
                self.exchange(2 - effect, 1).map(|()| self.push(true))
            }
            Call => self.call(count),
            CallKw => self.call(count + 1),
            CallFunctionEx => self.pop().and_then(|_| self.call(1)),
            WithExceptStart => self.require(self.entry(5)?).and_then(|()| self.exchange(1, 2)),
            DictMerge => {
                self.require(self.entry(arg.saturating_add(4))?)?;
                self.exchange(count + 1, count)
            }
            DictUpdate | ListAppend | ListExtend | MapAdd | Reraise | SetAdd | SetUpdate => {
                self.exchange(count - effect, count)
            }
            ForIter | GetAnext | GetLen | ImportFrom | MatchMapping | MatchSequence | PushExcInfo | UnpackSequence
            | UnpackEx => self.exchange(1, 1 + effect),
            CheckExcMatch | CheckEgMatch | MatchKeys | Send => self.exchange(2, 2 + effect),
            CleanupThrow => self.exchange(3, 2),
            Nop
            | NotTaken
            | Resume
            | ExtendedArg
            | SetupAnnotations
            | DeleteName
            | DeleteGlobal
            | DeleteDeref
            | PopIter
            | EndFor
            | PopExcept
            | EndAsyncFor
            | RaiseVarargs
            | StoreName
            | StoreGlobal
            | StoreDeref
            | StoreAttr
            | StoreSubscr
            | StoreSlice
            | DeleteAttr
            | DeleteSubscr
            | PopJumpIfFalse
            | PopJumpIfTrue
            | PopJumpIfNone
            | PopJumpIfNotNone
            | JumpForward
            | JumpBackward
            | JumpBackwardNoInterrupt => self.exchange(-effect, 0),
            _ => self.exchange(1 - effect, 1),
        }
    }
}

/// What is known at each label, and the labels at which that has changed.
struct Labels {
    known: Vec<Option<Nulls>>,
    pending: Vec<usize>,
}

impl Labels {
    /// Only the lowest `kept` entries of the stack arrive, with objects above them up to `depth`.
    fn reach(&mut self, position: usize, nulls: &Nulls, kept: u32, depth: u32) {
        let arriving = nulls.slots.ones().take_while(|&slot| slot < nulls.variables + kept as usize);
        let mut has_changed = self.known[position].is_none();
        let known = self.known[position].get_or_insert_with(|| {
            let top = nulls.variables + depth as usize;
            Nulls { slots: FixedBitSet::with_capacity(top), top, ..*nulls }
        });
        for slot in arriving {
            has_changed |= !known.slots.put(slot);
        }
        if has_changed {
            self.pending.push(position);
        }
    }
}

pub(super) fn check(code: &Code, program: &Program) -> Outcome {
    let variables = code.variable_count();
    let mut start = Nulls { slots: FixedBitSet::with_capacity(variables), variables, top: variables };
    start.slots.insert_range(code.parameter_count()..);
    let mut labels = Labels { known: vec![None; program.bytecode.len()], pending: Vec::new() };
    let depth_at = |position: usize| program.depths[position].unwrap_or(0);
    labels.reach(0, &start, 0, 0);
    while let Some(first) = labels.pending.pop() {
        let Some(mut nulls) = labels.known[first].clone() else { continue };
        for (position, instruction) in program.bytecode.iter().enumerate().skip(first) {
            if position > first && program.is_label[position] {
                labels.reach(position, &nulls, depth_at(position), depth_at(position));
                break;
            }
            if let Some(handler) = program.handlers[position] {
                labels.reach(handler.target as usize, &nulls, handler.depth, depth_at(handler.target as usize));
            }
            nulls.step(code, instruction)?;
            if let Some(target) = program.target_of(instruction) {
                labels.reach(target, &nulls, depth_at(target), depth_at(target));
            }
            if !falls_through(instruction.opcode) {
                break;
            }
        }
    }
    Ok(())
}
