//! Code for boxes, memory, allocation and reference counts.

use imugi_ir::{FLOAT_BIAS, Kinds, Layout, Node, Op, Place, Width};

use super::assembler::*;
use super::emitter::Emitter;
use crate::ExitKind;

const TYPE_OFFSET: i32 = 8;
const FLOAT_VALUE_OFFSET: i32 = 16;
const CELLS_IN_USE_OFFSET: i32 = 8;
const FLOAT_TAG: i32 = 2;
/// The bias that leaves an immediate float's tag bits clear, which is cheaper to test for.
const UNTAGGED_BIAS: Value = Value::Constant(FLOAT_BIAS - ((FLOAT_TAG as u64) << 60));

impl Emitter<'_> {
    /// A slow path that boxes `value` into the result, and the label at which it resumes.
    fn box_slowly(&mut self, stub: Value, value: Value) -> (Label, Label) {
        let (result, done) = (self.result(), self.asm.label());
        let slow = self.slow(move |asm| {
            asm.mov(R11, value);
            asm.call(stub);
            asm.mov(result, R11);
            asm.jump(done);
        });
        (slow, done)
    }

    pub fn box_int(&mut self, value: Value) {
        let (slow, done) = self.box_slowly(self.slow_paths.box_int, value);
        self.asm.mov(R11, value);
        self.asm.alu(Alu::Add, R11, R11);
        self.asm.jump_if(Cc::OVERFLOW, slow);
        self.asm.lea(self.result(), R11.at(1));
        self.asm.bind(done);
    }

    pub fn box_float(&mut self, value: Value) {
        let (slow, done) = self.box_slowly(self.slow_paths.box_float, value);
        self.asm.mov(R11, value);
        self.asm.alu(Alu::Add, R11, UNTAGGED_BIAS);
        self.asm.shift(Shift::RotateLeft, R11, Some(4));
        self.asm.test_bits(R11, 3);
        self.asm.jump_if(Cc::NOT_EQUAL, slow);
        self.asm.lea(self.result(), R11.at(FLOAT_TAG));
        self.asm.bind(done);
    }

    pub fn unbox_int(&mut self, node: Node, word: Value) {
        let (result, exit) = (self.result(), self.exit(node, ExitKind::Guard));
        let word = self.asm.in_register(word, R11);
        self.asm.test_bits(word, 1);
        self.asm.jump_if(Cc::EQUAL, exit);
        self.asm.mov(result, word);
        self.asm.shift(Shift::RightSigned, result, Some(1));
    }

    pub fn unbox_float(&mut self, node: Node, word: Value) {
        let (result, exit, done) = (self.float_result(), self.exit(node, ExitKind::Guard), self.asm.label());
        let word = self.asm.in_register(word, R10);
        let float_type = Value::Constant(self.graph.singletons.float_type);
        let if_int = match self.graph[node].op {
            Op::UnboxNumber => self.slow(move |asm| {
                asm.mov(R11, word);
                asm.shift(Shift::RightSigned, R11, Some(1));
                asm.int_to_float(result, R11.into());
                asm.jump(done);
            }),
            _ => exit,
        };
        let slow = self.slow(move |asm| {
            asm.test_bits(word, 1);
            asm.jump_if(Cc::NOT_EQUAL, if_int);
            asm.test(word);
            asm.jump_if(Cc::EQUAL, exit);
            asm.mov(R11, float_type);
            asm.alu(Alu::Cmp, word.at(TYPE_OFFSET), R11);
            asm.jump_if(Cc::NOT_EQUAL, exit);
            asm.mov_float(result, word.at(FLOAT_VALUE_OFFSET));
            asm.jump(done);
        });
        self.asm.lea(R11, word.at(-FLOAT_TAG));
        self.asm.test_bits(R11, 3);
        self.asm.jump_if(Cc::NOT_EQUAL, slow);
        self.asm.shift(Shift::RotateRight, R11, Some(4));
        self.asm.alu(Alu::Sub, R11, UNTAGGED_BIAS);
        self.asm.mov_float(result, R11);
        self.asm.bind(done);
    }

    /// The address may use `r11`, but leaves `r10` free.
    pub fn address(&mut self, place: Place, operands: &[Node]) -> Mem {
        let base = match self.value(operands[0]) {
            Value::Address(address) => address.base.at(address.offset + place.offset),
            base => self.asm.in_register(base, R11).at(place.offset),
        };
        if !place.indexed {
            return base;
        }
        let (index, size) = (self.value(operands[1]), place.width.size());
        if let Some(offset) = index.immediate().and_then(|index| index.checked_mul(size)?.checked_add(base.offset)) {
            return Mem { offset, ..base };
        }
        let index = self.asm.in_register(index, R10);
        let address = base.base.plus(index, size.trailing_zeros() as u8, base.offset);
        if index != R10 {
            return address;
        }
        self.asm.lea(R11, address);
        R11.at(0)
    }

    pub fn load(&mut self, place: Place, operands: &[Node]) {
        let address = self.address(place, operands);
        match self.any_result() {
            Value::Xmm(result) if place.width == Width::F32 => {
                self.asm.sse(Sse::XOR, result, result);
                self.asm.sse(Sse::WIDEN, result, address);
            }
            Value::Xmm(result) => self.asm.mov_float(result, address),
            _ => self.asm.load(place.width, self.result(), address),
        }
    }

    pub fn allocate(&mut self, layout: &Layout, fields: &[Node]) {
        let (object, filled) = (self.result(), self.asm.label());
        let (stub, page_offset) = (self.slow_paths.allocate, layout.page_offset);
        let slow = self.slow(move |asm| {
            asm.mov(R11, page_offset);
            asm.call(stub);
            asm.mov(object, R11);
            asm.jump(filled);
        });
        self.asm.mov(R10, VM.at(self.target.heap_offset));
        self.asm.mov(R10, R10.at(page_offset));
        self.asm.mov(object, R10.at(0));
        self.asm.test(object);
        self.asm.jump_if(Cc::EQUAL, slow);
        self.asm.mov(R11, object.at(0));
        self.asm.store(Width::Word, R10.at(0), R11);
        self.asm.alu32(Alu::Add, R10.at(CELLS_IN_USE_OFFSET), 1);
        self.asm.bind(filled);
        if layout.prefix != 0 {
            self.asm.alu(Alu::Add, object, layout.prefix);
        }
        self.asm.store(Width::Word, object.at(0), 1);
        for (place, &field) in layout.fields.iter().zip(fields) {
            self.asm.store(place.width, object.at(place.offset), self.value(field));
        }
    }

    /// Adds to a word's count if it has one. Returns the object, and the label to bind after any further code for
    /// counted objects, for which the flags say whether the count is now zero.
    fn add_to_count(&mut self, kinds: Kinds, word: Value, change: i32) -> (Reg, Label) {
        let (asm, op) = (&mut self.asm, if change > 0 { Alu::Add } else { Alu::Sub });
        let (object, done) = (asm.in_register(word, R10), asm.label());
        if kinds.intersects(Kinds::INT.with(Kinds::FLOAT)) {
            asm.test_bits(object, 3);
            asm.skip_if(Cc::NOT_EQUAL, done);
        }
        if kinds.intersects(Kinds::NULL) {
            asm.test(object);
            asm.skip_if(Cc::EQUAL, done);
        }
        if kinds.intersects(Kinds::IMMORTAL) {
            asm.load(Width::U32, R11, object.at(0));
            asm.alu32(op, R11, 1);
            asm.skip_if(if change > 0 { Cc::LESS_EQUAL } else { Cc::LESS }, done);
            asm.store(Width::U32, object.at(0), R11);
        } else {
            asm.alu32(op, object.at(0), 1);
        }
        (object, done)
    }

    pub fn adjust_count(&mut self, kinds: Kinds, word: Value, change: i32) {
        let (_, done) = self.add_to_count(kinds, word, change);
        self.asm.bind(done);
    }

    pub fn release(&mut self, node: Node, kinds: Kinds) {
        let instruction = &self.graph[node];
        let (released, watched) = (instruction.operands[0], &instruction.operands[1..]);
        let if_finaliser =
            instruction.exit.filter(|_| kinds.intersects(Kinds::MORTAL)).map(|_| self.exit(node, ExitKind::Interrupt));
        let if_watched = instruction.exit.filter(|_| !watched.is_empty()).map(|exit| {
            let owned = [&self.lowered.ownership.at_node[&node][..], &[released]].concat();
            self.add_exit(ExitKind::Interrupt, exit, &owned)
        });
        let watched: Vec<Value> = watched.iter().map(|&word| self.value(word)).collect();
        let (object, done) = self.add_to_count(kinds, self.value(released), -1);
        let destroy = self.slow_paths.destroy;
        let slow = self.slow(move |asm| {
            if let Some(exit) = if_watched {
                asm.store(Width::U32, object.at(0), 1);
                for word in watched {
                    asm.alu(Alu::Cmp, object, word);
                    asm.jump_if(Cc::EQUAL, exit);
                }
                asm.store(Width::U32, object.at(0), 0);
            }
            asm.mov(R11, object);
            asm.call(destroy);
            if let Some(exit) = if_finaliser {
                asm.test(R11);
                asm.jump_if(Cc::NOT_EQUAL, exit);
            }
            asm.jump(done);
        });
        self.asm.jump_if(Cc::EQUAL, slow);
        self.asm.bind(done);
    }
}
