//! Instruction encoding.

use dynasmrt::relocations::{Relocation, RelocationKind, RelocationSize};
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};
use foldhash::HashMap;
use imugi_ir::Width;

use crate::Reference;

pub(super) use dynasmrt::DynamicLabel as Label;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) struct Reg(pub u8);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) struct Xmm(pub u8);

pub(super) const RAX: Reg = Reg(0);
pub(super) const RCX: Reg = Reg(1);
pub(super) const RDX: Reg = Reg(2);
pub(super) const RBX: Reg = Reg(3);
pub(super) const RSP: Reg = Reg(4);
pub(super) const RBP: Reg = Reg(5);
pub(super) const RSI: Reg = Reg(6);
pub(super) const RDI: Reg = Reg(7);
pub(super) const R8: Reg = Reg(8);
pub(super) const R9: Reg = Reg(9);
pub(super) const R10: Reg = Reg(10);
pub(super) const R11: Reg = Reg(11);
pub(super) const VM: Reg = Reg(15);
pub(super) const XMM15: Xmm = Xmm(15);

/// The allocatable registers that C functions may overwrite, and those that they preserve.
pub(super) const CALLER_SAVED: [Reg; 7] = [RAX, RCX, RDX, RSI, RDI, R8, R9];
pub(super) const CALLEE_SAVED: [Reg; 5] = [RBX, Reg(12), Reg(13), Reg(14), RBP];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) struct Mem {
    pub base: Reg,
    /// A register and the logarithm of its scale.
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

impl Reg {
    pub fn at(self, offset: i32) -> Mem {
        Mem { base: self, index: None, offset }
    }

    pub fn plus(self, index: Reg, shift: u8, offset: i32) -> Mem {
        Mem { base: self, index: Some((index, shift)), offset }
    }
}

/// Where a value is, or how to make it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Value {
    Reg(Reg),
    Xmm(Xmm),
    Mem(Mem),
    /// As an instruction's memory operand, this is read from a pool after the code.
    Constant(u64),
    /// This is always read from the pool.
    Linked(Reference),
    Address(Mem),
}

impl From<Reg> for Value {
    fn from(register: Reg) -> Value {
        Value::Reg(register)
    }
}

impl From<Xmm> for Value {
    fn from(register: Xmm) -> Value {
        Value::Xmm(register)
    }
}

impl From<Mem> for Value {
    fn from(memory: Mem) -> Value {
        Value::Mem(memory)
    }
}

impl From<i32> for Value {
    fn from(constant: i32) -> Value {
        Value::Constant(i64::from(constant) as u64)
    }
}

impl Value {
    pub fn immediate(self) -> Option<i32> {
        match self {
            Value::Constant(bits) => i32::try_from(bits as i64).ok(),
            _ => None,
        }
    }
}

/// A condition code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cc(u8);

impl Cc {
    pub const OVERFLOW: Cc = Cc(0);
    pub const BELOW: Cc = Cc(2);
    pub const ABOVE_EQUAL: Cc = Cc(3);
    pub const EQUAL: Cc = Cc(4);
    pub const NOT_EQUAL: Cc = Cc(5);
    pub const BELOW_EQUAL: Cc = Cc(6);
    pub const ABOVE: Cc = Cc(7);
    pub const NOT_SIGN: Cc = Cc(9);
    pub const PARITY: Cc = Cc(10);
    pub const LESS: Cc = Cc(12);
    pub const GREATER_EQUAL: Cc = Cc(13);
    pub const LESS_EQUAL: Cc = Cc(14);
    pub const GREATER: Cc = Cc(15);

    pub fn negated_if(self, negate: bool) -> Cc {
        Cc(self.0 ^ u8::from(negate))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Size {
    Byte,
    Dword,
    Qword,
}

#[derive(Clone, Copy)]
pub(super) enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

#[derive(Clone, Copy)]
pub(super) enum Shift {
    RotateLeft = 0,
    RotateRight = 1,
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

/// Operations on `rdx:rax`.
#[derive(Clone, Copy)]
pub(super) enum Wide {
    Mul = 4,
    Div = 6,
    DivSigned = 7,
}

/// An SSE instruction's prefix and opcode.
#[derive(Clone, Copy)]
pub(super) struct Sse(u8, u8);

impl Sse {
    pub const SQRT: Sse = Sse(0xf2, 0x51);
    pub const ADD: Sse = Sse(0xf2, 0x58);
    pub const MUL: Sse = Sse(0xf2, 0x59);
    pub const SUB: Sse = Sse(0xf2, 0x5c);
    pub const DIV: Sse = Sse(0xf2, 0x5e);
    pub const COMPARE: Sse = Sse(0x66, 0x2e);
    /// These two read 16 aligned bytes, so their source must be a register.
    pub const AND: Sse = Sse(0, 0x54);
    pub const XOR: Sse = Sse(0, 0x57);
    pub const NARROW: Sse = Sse(0xf2, 0x5a);
    pub const WIDEN: Sse = Sse(0xf3, 0x5a);
}

/// Moves never change the flags.
pub(super) struct Assembler {
    bytes: VecAssembler<X64Relocation>,
    pool: Vec<(Label, Value)>,
    pooled: HashMap<Value, Label>,
}

impl Assembler {
    pub fn new() -> Assembler {
        Assembler { bytes: VecAssembler::new(0), pool: Vec::new(), pooled: HashMap::default() }
    }

    pub fn finish(mut self) -> Result<(Vec<u8>, Vec<crate::Relocation>), String> {
        let mut relocations = Vec::new();
        self.bytes.align(8, 0xcc);
        for (label, value) in std::mem::take(&mut self.pool) {
            self.bind(label);
            if let Value::Linked(reference) = value {
                relocations.push(crate::Relocation { offset: self.offset() as u32, reference });
            }
            self.bytes.push_u64(if let Value::Constant(bits) = value { bits } else { 0 });
        }
        Ok((self.bytes.finalize().map_err(|error| error.to_string())?, relocations))
    }

    pub fn offset(&self) -> usize {
        self.bytes.offset().0
    }

    pub fn label(&mut self) -> Label {
        self.bytes.new_dynamic_label()
    }

    pub fn bind(&mut self, label: Label) {
        self.bytes.dynamic_label(label);
    }

    fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    fn refer(&mut self, label: Label, size: RelocationSize) {
        let length = size.size();
        self.put(&[0; 4][..length]);
        self.bytes.dynamic_relocation(
            label,
            0,
            length as u8,
            0,
            X64Relocation::from_size(RelocationKind::Relative, size),
        );
    }

    /// Pads to 16 bytes with instructions that do nothing.
    pub fn align(&mut self) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while !self.offset().is_multiple_of(16) {
            self.put(NOPS[(16 - self.offset() % 16).min(8) - 1]);
        }
    }

    /// An instruction with a ModRM byte. A pooled operand must not be followed by an immediate.
    fn encode(&mut self, prefix: u8, size: Size, opcode: &[u8], field: u8, operand: Value) {
        let (base, index) = match operand {
            Value::Reg(Reg(number)) | Value::Xmm(Xmm(number)) => (number, 0),
            Value::Mem(memory) => (memory.base.0, memory.index.map_or(0, |(index, _)| index.0)),
            Value::Constant(_) | Value::Linked(_) => (0, 0),
            Value::Address(_) => unreachable!("an address is computed into a register first"),
        };
        if prefix != 0 {
            self.bytes.push(prefix);
        }
        let rex = u8::from(size == Size::Qword) << 3 | field >> 3 << 2 | index >> 3 << 1 | base >> 3;
        // Without a prefix, byte registers 4 to 7 would be `ah` to `bh`.
        if rex != 0 || (size == Size::Byte && (field >= 4 || base >= 4)) {
            self.bytes.push(0x40 | rex);
        }
        self.put(opcode);
        let (field, base) = ((field & 7) << 3, base & 7);
        match operand {
            Value::Mem(Mem { index, offset, .. }) => {
                let length = if offset == 0 && base != RBP.0 {
                    0
                } else if i8::try_from(offset).is_ok() {
                    1
                } else {
                    4
                };
                let mode = length.min(2) << 6;
                match index {
                    Some((index, shift)) => self.put(&[mode | field | 4, shift << 6 | (index.0 & 7) << 3 | base]),
                    None if base == RSP.0 => self.put(&[mode | field | 4, 0x24]),
                    None => self.bytes.push(mode | field | base),
                }
                self.put(&offset.to_le_bytes()[..length.into()]);
            }
            Value::Constant(_) | Value::Linked(_) => {
                let label = *self.pooled.entry(operand).or_insert_with(|| {
                    self.pool.push((self.bytes.new_dynamic_label(), operand));
                    self.pool[self.pool.len() - 1].0
                });
                self.bytes.push(field | 5);
                self.refer(label, RelocationSize::DWord);
            }
            _ => self.bytes.push(0xc0 | field | base),
        }
    }

    /// An instruction whose opcode is in its first byte's upper bits, and its register in the lower.
    fn encode_short(&mut self, size: Size, opcode: u8, register: Reg) {
        let rex = u8::from(size == Size::Qword) << 3 | register.0 >> 3;
        if rex != 0 {
            self.bytes.push(0x40 | rex);
        }
        self.bytes.push(opcode | register.0 & 7);
    }

    pub fn mov(&mut self, to: Reg, from: impl Into<Value>) {
        match from.into() {
            Value::Reg(from) if from == to => {}
            Value::Xmm(from) => self.encode(0x66, Size::Qword, &[0x0f, 0x7e], from.0, to.into()),
            Value::Address(memory) => self.lea(to, memory),
            Value::Constant(bits) if bits >> 32 == 0 => {
                self.encode_short(Size::Dword, 0xb8, to);
                self.bytes.push_u32(bits as u32);
            }
            from @ Value::Constant(bits) if from.immediate().is_some() => {
                self.encode(0, Size::Qword, &[0xc7], 0, to.into());
                self.bytes.push_u32(bits as u32);
            }
            Value::Constant(bits) => {
                self.encode_short(Size::Qword, 0xb8, to);
                self.bytes.push_u64(bits);
            }
            from => self.encode(0, Size::Qword, &[0x8b], to.0, from),
        }
    }

    pub fn mov_float(&mut self, to: Xmm, from: impl Into<Value>) {
        match from.into() {
            Value::Xmm(from) if from == to => {}
            from @ Value::Xmm(_) => self.sse(Sse(0, 0x28), to, from),
            from @ Value::Reg(_) => self.encode(0x66, Size::Qword, &[0x0f, 0x6e], to.0, from),
            Value::Constant(0) => self.sse(Sse::XOR, to, to),
            from => self.sse(Sse(0xf2, 0x10), to, from),
        }
    }

    /// The register that holds a value, which is `scratch` if it was in none.
    pub fn in_register(&mut self, value: Value, scratch: Reg) -> Reg {
        let register = if let Value::Reg(register) = value { register } else { scratch };
        self.mov(register, value);
        register
    }

    pub fn in_float_register(&mut self, value: Value) -> Xmm {
        let register = if let Value::Xmm(register) = value { register } else { XMM15 };
        self.mov_float(register, value);
        register
    }

    /// Something that an instruction can read directly. It may use `r10`.
    fn readable(&mut self, value: Value) -> Value {
        if let Value::Address(_) = value { self.in_register(value, R10).into() } else { value }
    }

    pub fn lea(&mut self, to: Reg, address: Mem) {
        self.encode(0, Size::Qword, &[0x8d], to.0, address.into());
    }

    /// Extends an integer of this width.
    pub fn load(&mut self, width: Width, to: Reg, from: Mem) {
        let (size, opcode): (Size, &[u8]) = match width {
            Width::U8 => (Size::Dword, &[0x0f, 0xb6]),
            Width::I8 => (Size::Qword, &[0x0f, 0xbe]),
            Width::U16 => (Size::Dword, &[0x0f, 0xb7]),
            Width::I16 => (Size::Qword, &[0x0f, 0xbf]),
            Width::U32 | Width::F32 => (Size::Dword, &[0x8b]),
            Width::I32 => (Size::Qword, &[0x63]),
            Width::Word | Width::Size => (Size::Qword, &[0x8b]),
        };
        self.encode(0, size, opcode, to.0, from.into());
    }

    /// It may use `r10` and `xmm15`.
    pub fn store(&mut self, width: Width, to: Mem, value: impl Into<Value>) {
        let value = value.into();
        if width == Width::F32 {
            self.mov_float(XMM15, value);
            self.sse(Sse::NARROW, XMM15, XMM15);
            return self.sse(Sse(0xf3, 0x11), XMM15, to);
        }
        let (prefix, size, is_wide) = match width.size() {
            1 => (0, Size::Byte, 0),
            2 => (0x66, Size::Dword, 1),
            4 => (0, Size::Dword, 1),
            _ => (0, Size::Qword, 1),
        };
        if let Value::Xmm(from) = value {
            self.sse(Sse(0xf2, 0x11), from, to);
        } else if let Some(immediate) = value.immediate() {
            self.encode(prefix, size, &[0xc6 | is_wide], 0, to.into());
            self.put(&immediate.to_le_bytes()[..width.size().min(4) as usize]);
        } else {
            let from = self.in_register(value, R10);
            self.encode(prefix, size, &[0x88 | is_wide], from.0, to.into());
        }
    }

    /// `left` is a register or memory. It may use `r10`.
    pub fn alu(&mut self, op: Alu, left: impl Into<Value>, right: impl Into<Value>) {
        self.sized_alu(op, Size::Qword, left.into(), right.into());
    }

    pub fn alu32(&mut self, op: Alu, left: impl Into<Value>, right: impl Into<Value>) {
        self.sized_alu(op, Size::Dword, left.into(), right.into());
    }

    fn sized_alu(&mut self, op: Alu, size: Size, left: Value, right: Value) {
        match (left, right.immediate()) {
            (_, Some(immediate @ -128..128)) => {
                self.encode(0, size, &[0x83], op as u8, left);
                self.bytes.push(immediate as u8);
            }
            (_, Some(immediate)) => {
                self.encode(0, size, &[0x81], op as u8, left);
                self.bytes.push_i32(immediate);
            }
            (Value::Reg(left), None) => {
                let right = self.readable(right);
                self.encode(0, size, &[(op as u8) << 3 | 3], left.0, right);
            }
            (_, None) => {
                let right = self.in_register(right, R10);
                self.encode(0, size, &[(op as u8) << 3 | 1], right.0, left);
            }
        }
    }

    /// Compares a register with zero.
    pub fn test(&mut self, register: Reg) {
        self.encode(0, Size::Qword, &[0x85], register.0, register.into());
    }

    pub fn test_bits(&mut self, register: Reg, mask: u8) {
        self.encode(0, Size::Byte, &[0xf6], 0, register.into());
        self.bytes.push(mask);
    }

    /// Shifts by `cl` if there is no count.
    pub fn shift(&mut self, op: Shift, register: Reg, count: Option<u8>) {
        self.encode(0, Size::Qword, &[if count.is_some() { 0xc1 } else { 0xd3 }], op as u8, register.into());
        self.put(count.as_slice());
    }

    /// `to` must not be `right` unless it is `left` too. It may use `r10`.
    pub fn multiply(&mut self, to: Reg, left: Value, right: Value) {
        if let Some(immediate) = right.immediate() {
            let left = self.in_register(left, to);
            self.encode(0, Size::Qword, &[0x69], to.0, left.into());
            self.bytes.push_i32(immediate);
        } else {
            self.mov(to, left);
            let right = self.readable(right);
            self.encode(0, Size::Qword, &[0x0f, 0xaf], to.0, right);
        }
    }

    pub fn wide(&mut self, op: Wide, size: Size, operand: impl Into<Value>) {
        self.encode(0, size, &[0xf7], op as u8, operand.into());
    }

    /// Fills `rdx` with the sign of `rax`.
    pub fn extend_sign(&mut self) {
        self.put(&[0x48, 0x99]);
    }

    pub fn move_if(&mut self, cc: Cc, to: Reg, from: Value) {
        let from = self.readable(from);
        self.encode(0, Size::Qword, &[0x0f, 0x40 | cc.0], to.0, from);
    }

    /// Sets a whole register to 0 or 1.
    pub fn set_if(&mut self, cc: Cc, to: Reg) {
        self.encode(0, Size::Byte, &[0x0f, 0x90 | cc.0], 0, R11.into());
        self.encode(0, Size::Byte, &[0x0f, 0xb6], to.0, R11.into());
    }

    pub fn sse(&mut self, op: Sse, register: Xmm, operand: impl Into<Value>) {
        self.encode(op.0, Size::Dword, &[0x0f, op.1], register.0, operand.into());
    }

    pub fn int_to_float(&mut self, to: Xmm, from: Value) {
        let from = self.readable(from);
        // The conversion keeps the upper half, and so would wait for the register's last writer.
        self.sse(Sse::XOR, to, to);
        self.encode(0xf2, Size::Qword, &[0x0f, 0x2a], to.0, from);
    }

    pub fn float_to_int(&mut self, to: Reg, from: Value) {
        self.encode(0xf2, Size::Qword, &[0x0f, 0x2c], to.0, from);
    }

    pub fn push(&mut self, register: Reg) {
        self.encode_short(Size::Dword, 0x50, register);
    }

    pub fn pop(&mut self, register: Reg) {
        self.encode_short(Size::Dword, 0x58, register);
    }

    pub fn call(&mut self, target: impl Into<Value>) {
        self.encode(0, Size::Dword, &[0xff], 2, target.into());
    }

    pub fn ret(&mut self) {
        self.bytes.push(0xc3);
    }

    pub fn jump(&mut self, target: Label) {
        self.bytes.push(0xe9);
        self.refer(target, RelocationSize::DWord);
    }

    pub fn jump_if(&mut self, cc: Cc, target: Label) {
        self.put(&[0x0f, 0x80 | cc.0]);
        self.refer(target, RelocationSize::DWord);
    }

    /// A jump of less than 128 bytes.
    pub fn skip_if(&mut self, cc: Cc, target: Label) {
        self.bytes.push(0x70 | cc.0);
        self.refer(target, RelocationSize::Byte);
    }
}
