//! Folds operations whose operands are constants.

use imugi_bytecode::Opcode::{self, *};
use imugi_syntax::ast::UnaryOperator;

use crate::constants::{ConstantId, Pool, Value};
use crate::instruction::{Instruction, NOWHERE, Op, STACK_GUIDELINE};
use crate::{IndexSet, evaluate};

/// Shorter displays are quicker to build than to copy from a constant.
const MIN_CONSTANT_DISPLAY: usize = 3;

pub(super) struct Constants<'p, 'a> {
    pub pool: &'p mut Pool<'a>,
    pub used: &'p mut IndexSet<ConstantId>,
}

fn erase_all(code: &mut [Instruction]) {
    for instruction in code.iter_mut().filter(|instruction| !instruction.is(Nop)) {
        instruction.erase();
        instruction.span = NOWHERE;
    }
}

impl<'a> Constants<'_, 'a> {
    fn loaded_by(&self, instruction: &Instruction) -> Option<Value<'a>> {
        match instruction.op {
            Op::Real(LoadConst) => Some(self.pool.get(self.used[instruction.arg as usize])),
            Op::Real(LoadSmallInt) => Some(Value::Int(instruction.arg.into())),
            _ => None,
        }
    }

    fn load(&mut self, instruction: &mut Instruction, value: Value<'a>) {
        match value {
            Value::Int(small @ 0..256) => instruction.set(LoadSmallInt, small as u32),
            _ => instruction.set(LoadConst, self.used.insert_full(self.pool.intern(value)).0 as u32),
        }
    }

    /// If the last `count` values before `end` are constants, those values and where their loads start.
    fn operands(&self, code: &[Instruction], end: usize, count: usize) -> Option<(usize, Vec<Value<'a>>)> {
        let (mut start, mut values) = (end, Vec::new());
        while values.len() < count {
            start = code[..start].iter().rposition(|instruction| !instruction.is(Nop))?;
            values.push(self.loaded_by(&code[start])?);
        }
        values.reverse();
        Some((start, values))
    }

    /// Replaces the instruction at `index` and its `count` constant operands with the result of `compute`.
    fn fold(
        &mut self,
        code: &mut [Instruction],
        index: usize,
        count: usize,
        compute: impl FnOnce(&mut Pool<'a>, Vec<Value<'a>>) -> Option<Value<'a>>,
    ) {
        if let Some((start, values)) = self.operands(code, index, count)
            && let Some(result) = compute(self.pool, values)
        {
            erase_all(&mut code[start..index]);
            self.load(&mut code[index], result);
        }
    }

    pub fn fold_unary(&mut self, code: &mut [Instruction], index: usize, operator: UnaryOperator) {
        self.fold(code, index, 1, |pool, values| evaluate::unary(pool, operator, values[0]));
    }

    pub fn fold_binary(&mut self, code: &mut [Instruction], index: usize) {
        let operator = code[index].arg;
        self.fold(code, index, 2, |pool, values| evaluate::binary(pool, operator, values[0], values[1]));
    }

    pub fn fold_tuple(&mut self, code: &mut [Instruction], index: usize) {
        let count = code[index].arg as usize;
        if count <= STACK_GUIDELINE {
            self.fold(code, index, count, |pool, values| Some(pool.tuple(values)));
        }
    }

    /// Folds a long display, which `opening` and the instructions up to `end` build item by item, into `index`.
    pub fn fold_appended(&mut self, code: &mut [Instruction], index: usize, end: usize, opening: Opcode) {
        let add = if opening == BuildSet { SetAdd } else { ListAppend };
        let mut earlier = code[..end].iter().enumerate().rev().filter(|(_, instruction)| !instruction.is(Nop));
        let mut values = Vec::new();
        let start = loop {
            match earlier.next() {
                Some((start, build)) if build.is(opening) && build.arg == 0 => break start,
                Some((_, append)) if append.is(add) && append.arg == 1 => {}
                _ => return,
            }
            let Some(value) = earlier.next().and_then(|(_, load)| self.loaded_by(load)) else { return };
            values.push(value);
        };
        erase_all(&mut code[start..end]);
        values.reverse();
        let items = if opening == BuildSet { self.pool.frozenset(values) } else { self.pool.tuple(values) };
        self.load(&mut code[index], items);
    }

    /// A list or set that is only read can be immutable. Any other can be filled from a constant.
    pub fn fold_display(&mut self, code: &mut [Instruction], index: usize, build: Opcode, is_only_read: bool) {
        let count = code[index].arg as usize;
        if count > STACK_GUIDELINE || count < MIN_CONSTANT_DISPLAY && !is_only_read {
            return;
        }
        let Some((start, values)) = self.operands(code, index, count) else {
            if is_only_read && build == BuildList {
                code[index].op = BuildTuple.into();
            }
            return;
        };
        let items = if build == BuildList { self.pool.tuple(values) } else { self.pool.frozenset(values) };
        erase_all(&mut code[start..index]);
        if is_only_read {
            return self.load(&mut code[index], items);
        }
        code[index - 2].span = code[index].span;
        code[index - 2].set(build, 0);
        self.load(&mut code[index - 1], items);
        code[index].set(if build == BuildList { ListExtend } else { SetUpdate }, 1);
    }

    /// Decides tests of constants, and merges `is None` into the jump that follows it.
    pub fn simplify_tests(&mut self, code: &mut [Instruction]) {
        let mut copyable = None;
        for index in 0..code.len() {
            let is_copy = code[index].is(Copy) && code[index].arg == 1;
            let loaded = if is_copy { copyable } else { self.loaded_by(&code[index]) };
            copyable = loaded.filter(|value| !matches!(value, Value::Int(0..256)));
            let (Some(value), [load, rest @ ..]) = (loaded, &mut code[index..]) else { continue };
            if copyable.is_none() {
                self.load(load, value);
            }
            let [next, rest @ ..] = rest else { continue };
            match next.op {
                Op::Real(PopJumpIfFalse | PopJumpIfTrue) | Op::JumpIfFalse | Op::JumpIfTrue => {
                    if matches!(next.op, Op::Real(_)) {
                        load.erase();
                    }
                    match value.is_true() == matches!(next.op, Op::Real(PopJumpIfTrue) | Op::JumpIfTrue) {
                        true => next.op = Op::Jump,
                        false => next.erase(),
                    }
                }
                Op::Real(IsOp) if value == Value::None => {
                    let converts = rest.first().is_some_and(|instruction| instruction.is(ToBool));
                    if converts {
                        rest[0].erase();
                    }
                    if let Some(jump) = rest.get_mut(usize::from(converts))
                        && (jump.is(PopJumpIfFalse) || jump.is(PopJumpIfTrue))
                    {
                        let jumps_on_none = jump.is(PopJumpIfTrue) == (next.arg == 0);
                        jump.op = if jumps_on_none { PopJumpIfNone } else { PopJumpIfNotNone }.into();
                        load.erase();
                        next.erase();
                    }
                }
                Op::Real(ToBool) => {
                    load.erase();
                    self.load(next, Value::Bool(value.is_true()));
                }
                _ => {}
            }
        }
    }
}
