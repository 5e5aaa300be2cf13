//! Code for arithmetic on unboxed integers and floats.

use imugi_ir::{FloatOp, FloatUnaryOp, IntOp, Node};

use super::assembler::*;
use super::emitter::Emitter;
use crate::ExitKind;

impl Emitter<'_> {
    pub fn int(&mut self, op: IntOp, left: Value, right: Value) {
        let result = self.result();
        match (op, left, right, right.immediate()) {
            (IntOp::FloorDiv | IntOp::FloorMod, _, Value::Constant(divisor), _) if divisor as i64 > 1 => {
                self.divide_by_constant(op, left, divisor);
            }
            (IntOp::FloorDiv | IntOp::FloorMod, ..) => self.divide(op, left, right),
            (IntOp::Add, Value::Reg(left), Value::Reg(right), _) => self.asm.lea(result, left.plus(right, 0, 0)),
            (IntOp::Add, Value::Reg(left), _, Some(right)) => self.asm.lea(result, left.at(right)),
            (IntOp::Mul, Value::Reg(left), _, Some(factor @ (3 | 5 | 9))) => {
                self.asm.lea(result, left.plus(left, (factor - 1).trailing_zeros() as u8, 0));
            }
            _ => {
                let is_variable_shift = matches!(op, IntOp::Shl | IntOp::Sar) && !matches!(right, Value::Constant(_));
                let work = if is_variable_shift || (right == result.into() && left != right) { R11 } else { result };
                self.compute(op, work, left, right);
                self.asm.mov(result, work);
            }
        }
    }

    /// `to` must not be `right` unless it is `left` too.
    fn compute(&mut self, op: IntOp, to: Reg, left: Value, right: Value) {
        if op == IntOp::Mul {
            return self.asm.multiply(to, left, right);
        }
        self.asm.mov(to, left);
        match op {
            IntOp::Add => self.asm.alu(Alu::Add, to, right),
            IntOp::Sub => self.asm.alu(Alu::Sub, to, right),
            IntOp::And if right == Value::Constant(u32::MAX.into()) => self.asm.alu32(Alu::And, to, to),
            IntOp::And => self.asm.alu(Alu::And, to, right),
            IntOp::Or => self.asm.alu(Alu::Or, to, right),
            IntOp::Xor => self.asm.alu(Alu::Xor, to, right),
            IntOp::Shl | IntOp::Sar => {
                let count = self.shift_count(right);
                self.asm.shift(if op == IntOp::Shl { Shift::Left } else { Shift::RightSigned }, to, count);
            }
            IntOp::Mul | IntOp::FloorDiv | IntOp::FloorMod => unreachable!("these have code of their own"),
        }
    }

    fn shift_count(&mut self, count: Value) -> Option<u8> {
        if let Value::Constant(count) = count {
            return Some(count as u8 & 63);
        }
        self.asm.mov(RCX, count);
        None
    }

    pub fn checked(&mut self, node: Node, op: IntOp, left: Value, right: Value) {
        let (result, exit) = (self.result(), self.exit(node, ExitKind::Guard));
        match op {
            IntOp::Add | IntOp::Sub if left == result.into() && left != right => {
                self.compute(op, result, left, right);
                let undo = self.slow(move |asm| {
                    asm.alu(if op == IntOp::Add { Alu::Sub } else { Alu::Add }, result, right);
                    asm.jump(exit);
                });
                self.asm.jump_if(Cc::OVERFLOW, undo);
            }
            IntOp::Shl => {
                // Shifting back restores the operand unless bits were lost.
                self.asm.mov(R10, left);
                let count = self.shift_count(right);
                self.asm.mov(R11, R10);
                self.asm.shift(Shift::Left, R11, count);
                self.asm.shift(Shift::RightSigned, R11, count);
                self.asm.alu(Alu::Cmp, R11, R10);
                self.asm.jump_if(Cc::NOT_EQUAL, exit);
                self.asm.shift(Shift::Left, R10, count);
                self.asm.mov(result, R10);
            }
            _ => {
                self.compute(op, R11, left, right);
                self.asm.jump_if(Cc::OVERFLOW, exit);
                self.asm.mov(result, R11);
            }
        }
    }

    /// For negative `n`, `n // d` is `!(!n / d)`. So only 63-bit dividends are divided, and for those a 64-bit
    /// reciprocal is exact (Granlund and Montgomery).
    fn divide_by_constant(&mut self, op: IntOp, dividend: Value, divisor: u64) {
        let bits = 64 - (divisor - 1).leading_zeros();
        let reciprocal = ((1_u128 << (63 + bits)) / u128::from(divisor) + 1) as u64;
        let (result, asm) = (self.result(), &mut self.asm);
        asm.mov(R10, dividend);
        asm.mov(RAX, R10);
        asm.mov(R11, R10);
        asm.shift(Shift::RightSigned, R11, Some(63));
        asm.alu(Alu::Xor, RAX, R11);
        asm.wide(Wide::Mul, Size::Qword, Value::Constant(reciprocal));
        asm.shift(Shift::Right, RDX, Some(bits as u8 - 1));
        asm.alu(Alu::Xor, RDX, R11);
        if op == IntOp::FloorDiv {
            return asm.mov(result, RDX);
        }
        asm.multiply(RDX, RDX.into(), Value::Constant(divisor));
        asm.mov(result, R10);
        asm.alu(Alu::Sub, result, RDX);
    }

    fn divide(&mut self, op: IntOp, dividend: Value, divisor: Value) {
        let done = self.asm.label();
        let general = self.slow(move |asm| {
            asm.extend_sign();
            asm.wide(Wide::DivSigned, Size::Qword, R11);
            // The machine truncates, which differs if there is a remainder whose sign is not the divisor's.
            asm.test(RDX);
            asm.jump_if(Cc::EQUAL, done);
            asm.mov(R10, RDX);
            asm.alu(Alu::Xor, R10, R11);
            asm.jump_if(Cc::NOT_SIGN, done);
            asm.alu(Alu::Sub, RAX, 1);
            asm.alu(Alu::Add, RDX, R11);
            asm.jump(done);
        });
        let (result, asm) = (self.result(), &mut self.asm);
        asm.mov(R11, divisor);
        asm.mov(RAX, dividend);
        // Dividing 32 bits is several times faster on many processors.
        asm.mov(RDX, RAX);
        asm.alu(Alu::Or, RDX, R11);
        asm.shift(Shift::Right, RDX, Some(32));
        asm.jump_if(Cc::NOT_EQUAL, general);
        asm.wide(Wide::Div, Size::Dword, R11);
        asm.bind(done);
        asm.mov(result, if op == IntOp::FloorDiv { RAX } else { RDX });
    }

    pub fn float(&mut self, op: FloatOp, left: Value, right: Value) {
        let result = self.float_result();
        let work = if right == result.into() && left != right { XMM15 } else { result };
        let op = match op {
            FloatOp::Add => Sse::ADD,
            FloatOp::Sub => Sse::SUB,
            FloatOp::Mul => Sse::MUL,
            FloatOp::Div => Sse::DIV,
        };
        self.asm.mov_float(work, left);
        self.asm.sse(op, work, right);
        self.asm.mov_float(result, work);
    }

    pub fn float_unary(&mut self, op: FloatUnaryOp, value: Value) {
        const SIGN: u64 = 1 << 63;
        let result = self.float_result();
        self.asm.mov_float(result, value);
        let (op, mask) = match op {
            FloatUnaryOp::Sqrt => return self.asm.sse(Sse::SQRT, result, result),
            FloatUnaryOp::Negate => (Sse::XOR, SIGN),
            FloatUnaryOp::Abs => (Sse::AND, !SIGN),
        };
        self.asm.mov_float(XMM15, Value::Constant(mask));
        self.asm.sse(op, result, XMM15);
    }

    pub fn float_to_int(&mut self, node: Node, value: Value) {
        let exit = self.exit(node, ExitKind::Guard);
        self.asm.float_to_int(R11, value);
        // Failure gives the least integer, the only one from which subtracting 1 overflows.
        self.asm.alu(Alu::Cmp, R11, 1);
        self.asm.jump_if(Cc::OVERFLOW, exit);
        self.asm.mov(self.result(), R11);
    }
}
