//! The builder's vocabulary: constants, memory, guards, states and alternatives.

use imugi_core::shape::Shape;
use imugi_core::watch::Fact;
use imugi_core::{Float, Int, NoneType, Object, Type, Value};
use imugi_interpreter::body::{Op as Bytecode, Operand, seen};
use imugi_interpreter::frame::Frame;
use imugi_ir::{
    Call, Condition, Effects, Exit, IntOp, Kinds, Node, Op, Place, Region, Repr, State, StateId, Terminator, Width,
};

use super::{Builder, Path};
use crate::ahead::is_in_executable;
use crate::compiled::{Site, fingerprint};
use crate::exit::Reason;
use crate::observer::Decision;

pub const OBJECT: Repr = Repr::Object(Kinds::VALUE);
pub const NULLABLE: Repr = Repr::Object(Kinds::ANY);
/// An object that is never immediate.
pub const POINTER: Repr = Repr::Object(Kinds::POINTER);
/// Where every variable-sized builtin keeps its length.
pub const LENGTH: usize = 16;

pub mod region {
    use imugi_ir::Region;

    pub const IMMUTABLE: Region = Region::IMMUTABLE;
    pub const VOLATILE: Region = Region::VOLATILE;
    pub const ATTRIBUTE: Region = Region(2);
    pub const SHAPE: Region = Region(3);
    pub const LIST: Region = Region(4);
    pub const LIST_ITEM: Region = Region(5);
    pub const CELL: Region = Region(6);
    pub const GLOBAL: Region = Region(7);
    pub const ITERATOR: Region = Region(8);
    pub const BUFFER: Region = Region(9);
    /// What only calls write.
    pub const RUNTIME: Region = Region(10);
    pub const GENERATOR: Region = Region(11);
}

pub fn place(offset: usize, width: Width, region: Region) -> Place {
    Place { offset: offset as i32, width, region, indexed: false }
}

pub fn indexed(offset: usize, width: Width, region: Region) -> Place {
    Place { indexed: true, ..place(offset, width, region) }
}

/// A register of the frame that is at `frame_offset`.
pub fn register_place(frame_offset: usize, index: usize) -> Place {
    place(frame_offset + size_of::<Frame>() + index * size_of::<Value>(), Width::Word, region::VOLATILE)
}

impl Builder<'_> {
    pub(super) fn append(&mut self, op: Op, repr: Repr, operands: &[Node], reason: Option<Reason>) -> Node {
        let exit = reason.map(|reason| self.exit(reason));
        self.graph.append(self.path.block, op, repr, operands, exit)
    }

    /// An instruction with an integer result and no exit.
    pub(super) fn pure(&mut self, op: Op, operands: &[Node]) -> Node {
        self.append(op, Repr::Int, operands, None)
    }

    pub(super) fn int(&mut self, number: i64) -> Node {
        self.graph.constant(number as u64, Repr::Int)
    }

    pub(super) fn float(&mut self, number: f64) -> Node {
        self.graph.constant(number.to_bits(), Repr::Float)
    }

    pub(super) fn address<T>(&mut self, pointer: *const T) -> Node {
        self.pointer(pointer as u64, Repr::Int)
    }

    fn pointer(&mut self, address: u64, repr: Repr) -> Node {
        match address == 0 || is_in_executable(address as usize) {
            true => self.graph.constant(address, repr),
            false => self.graph.symbol(address, Width::Size, repr),
        }
    }

    pub(super) fn shape(&mut self, shape: Shape) -> Node {
        self.graph.symbol(shape.0.into(), Width::U32, Repr::Int)
    }

    pub(super) fn is_address<T>(&mut self, node: Node, pointer: *const T) -> Node {
        let address = self.address(pointer);
        self.compare(Condition::Equal, node, address)
    }

    /// A choice that only affects speed and depends on how long the program has run. To rebuild a graph that was
    /// compiled ahead of time, it is made as it was then.
    pub(super) fn hunch(&self, present: bool) -> bool {
        let mut made = self.assumptions.hunches.borrow_mut();
        let hunch = self.earlier_hunches.get(made.len()).copied().unwrap_or(present);
        *made.push_mut(hunch)
    }

    pub(super) fn null(&mut self) -> Node {
        self.graph.constant(0, Repr::Object(Kinds::NULL))
    }

    pub(super) fn constant(&mut self, value: &Value) -> Node {
        let kinds = match value.header() {
            None if value.as_small_int().is_some() => Kinds::INT,
            None => Kinds::FLOAT,
            Some(header) if header.is_immortal() => Kinds::IMMORTAL,
            Some(_) if value.is_exactly::<Int>() || value.is_exactly::<Float>() => Kinds::LEAF,
            Some(_) => Kinds::MORTAL,
        };
        let known = self.graph.nodes.len();
        let node = match value.header() {
            Some(_) => self.pointer(value.word(), Repr::Object(kinds)),
            None => self.graph.constant(value.word(), Repr::Object(kinds)),
        };
        if self.graph.nodes.len() > known && kinds.is_counted() {
            self.assumptions.held.push(value.clone());
        }
        node
    }

    /// The object that a node is known to be.
    pub(super) fn value_of(&self, node: Node) -> Option<Value> {
        // SAFETY: the objects that constants name are held.
        self.graph
            .bits_in_this_run(node)
            .filter(|&word| word != 0 && self.graph[node].repr.is_object())
            .map(|word| unsafe { Value::clone_word(word) })
    }

    pub(super) fn operand(&mut self, operand: Operand) -> Node {
        match (operand.as_register(), self.scope.body) {
            (Some(register), _) => self.path.registers[register],
            (None, body) => match body.constant(operand) {
                Some(value) => self.constant(value),
                None => self.null(),
            },
        }
    }

    pub(super) fn watch(&mut self, owner: usize, fact: Fact) {
        if !self.assumptions.watched.contains(&(owner, fact)) {
            self.assumptions.watched.push((owner, fact));
        }
    }

    /// Relies on the class's attributes and layout.
    pub(super) fn watch_class(&mut self, class: &Type) -> Node {
        if class.is_heap_type() {
            self.watch(class.address(), Fact::Other);
        }
        self.constant(&class.into())
    }

    pub(super) fn int_op(&mut self, op: IntOp, left: Node, right: Node) -> Node {
        self.pure(Op::Int(op), &[left, right])
    }

    pub(super) fn add_constant(&mut self, number: Node, constant: i64) -> Node {
        let constant = self.int(constant);
        self.int_op(IntOp::Add, number, constant)
    }

    pub(super) fn compare(&mut self, condition: Condition, left: Node, right: Node) -> Node {
        self.pure(Op::Compare(condition), &[left, right])
    }

    pub(super) fn compare_with(&mut self, condition: Condition, left: Node, right: i64) -> Node {
        let right = self.int(right);
        self.compare(condition, left, right)
    }

    pub(super) fn is_value(&mut self, node: Node, value: &Value) -> Node {
        let value = self.constant(value);
        self.compare(Condition::Equal, node, value)
    }

    pub(super) fn is_kind(&mut self, node: Node, kinds: Kinds) -> Node {
        self.pure(Op::Is(kinds), &[node])
    }

    pub(super) fn not(&mut self, truth: Node) -> Node {
        self.compare_with(Condition::Equal, truth, 0)
    }

    pub(super) fn load(&mut self, base: Node, offset: usize, width: Width, region: Region, repr: Repr) -> Node {
        self.append(Op::Load(place(offset, width, region)), repr, &[base], None)
    }

    pub(super) fn load_word(&mut self, base: Node, offset: usize, region: Region, repr: Repr) -> Node {
        self.load(base, offset, Width::Word, region, repr)
    }

    pub(super) fn store(&mut self, base: Node, offset: usize, width: Width, region: Region, value: Node) {
        self.append(Op::Store(place(offset, width, region)), Repr::Void, &[base, value], None);
    }

    pub(super) fn box_int(&mut self, number: Node) -> Node {
        self.append(Op::BoxInt, Repr::Object(Kinds::INT.with(Kinds::LEAF)), &[number], None)
    }

    pub(super) fn box_float(&mut self, number: Node) -> Node {
        self.append(Op::BoxFloat, Repr::Object(Kinds::FLOAT.with(Kinds::LEAF)), &[number], Some(Reason::NotANumber))
    }

    pub(super) fn box_bool(&mut self, truth: Node) -> Node {
        self.append(Op::BoxBool, Repr::Object(Kinds::IMMORTAL), &[truth], None)
    }

    pub(super) fn unbox_int(&mut self, value: Node) -> Node {
        self.append(Op::UnboxInt, Repr::Int, &[value], Some(Reason::Type))
    }

    pub(super) fn unbox_float(&mut self, value: Node) -> Node {
        self.append(Op::UnboxFloat, Repr::Float, &[value], Some(Reason::Type))
    }

    pub(super) fn unbox_number(&mut self, value: Node) -> Node {
        self.append(Op::UnboxNumber, Repr::Float, &[value], Some(Reason::Type))
    }

    /// Calls a function that runs no Python and frees nothing.
    pub(super) fn call_leaf(&mut self, function: *const (), effects: Effects, repr: Repr, arguments: &[Node]) -> Node {
        let operands = [&[self.address(function)], arguments].concat();
        self.append(Op::Call(Call { effects, consumes: 0, borrowed_result: false }), repr, &operands, None)
    }

    /// Calls a function that only reads, and returns a borrowed word or null.
    pub(super) fn call_reader(&mut self, function: *const (), arguments: &[Node]) -> Node {
        let operands = [&[self.address(function)], arguments].concat();
        self.append(
            Op::Call(Call { effects: Effects::Writes(0), consumes: 0, borrowed_result: true }),
            NULLABLE,
            &operands,
            None,
        )
    }

    /// The address of this many 32-bit words, zero at first, that last as long as the code.
    pub(super) fn memo(&mut self, length: usize) -> Node {
        let memo = self.assumptions.memos.push_mut(vec![std::cell::Cell::new(0); length].into()).as_ptr();
        self.address(memo)
    }

    /// Calls a function that answers yes or no, and requires it to have an answer.
    pub(super) fn ask(&mut self, function: *const (), arguments: &[Node]) -> Node {
        let answer = self.call_leaf(function, Effects::Writes(0), Repr::Int, arguments);
        let has_answer = self.compare_with(Condition::Below, answer, 2);
        self.require(has_answer);
        self.compare_with(Condition::NotEqual, answer, 0)
    }

    pub(super) fn is_bound(&mut self, value: Node) -> Node {
        let is_null = self.is_kind(value, Kinds::NULL);
        self.not(is_null)
    }

    /// Whether the instruction has given no cause to stop guessing.
    pub(super) fn may_speculate(&self) -> bool {
        self.prunes && !self.instr().saw(seen::FAILED | seen::FAILED_AGAIN)
    }

    pub(super) fn scratch(&mut self, bytes: usize) -> Node {
        self.graph.scratch_size = self.graph.scratch_size.max(bytes.next_multiple_of(16) as u32);
        self.pure(Op::Scratch(0), &[])
    }

    /// An array of borrowed words, for the next call.
    pub(super) fn lend(&mut self, values: &[Node]) -> Node {
        let array = self.scratch(values.len().max(1) * size_of::<Value>());
        for (index, &value) in values.iter().enumerate() {
            self.append(
                Op::Lend(place(index * size_of::<Value>(), Width::Word, region::VOLATILE)),
                Repr::Void,
                &[array, value],
                None,
            );
        }
        array
    }

    /// The frames as they are now, at the current instruction.
    pub(super) fn snapshot(&mut self) -> StateId {
        let scope = &self.scope;
        let (site, caller) = (
            Site {
                body: scope.body,
                index: scope.index,
                continuation: scope.continuation,
                profile: fingerprint(self.instr()),
                had_raised: self.instr().saw(seen::RAISED),
            },
            scope.caller,
        );
        let function = if caller.is_some() { scope.generator.unwrap_or(scope.function) } else { self.null() };
        self.assumptions.sites.push(site);
        let slots = [&[function], &self.path.registers[..]].concat();
        self.graph.add_state(State { caller, tag: self.assumptions.sites.len() as u32 - 1, slots })
    }

    /// An exit that runs the current instruction again. It is only valid before the instruction has an effect.
    pub(super) fn exit(&mut self, reason: Reason) -> Exit {
        let state = self.scope.state.unwrap_or_else(|| self.snapshot());
        self.scope.state = Some(state);
        Exit { state, reason: reason as u32 }
    }

    pub(super) fn boundary(&mut self) {
        self.graph.origin = self.exit(Reason::NotANumber).state;
        // A boundary's reason is only used for the NaN checks that the passes move to it.
        self.append(Op::Boundary, Repr::Void, &[], Some(Reason::NotANumber));
        if std::mem::take(&mut self.needs_poll) {
            self.append(Op::Poll, Repr::Void, &[], Some(Reason::Interrupt));
        }
    }

    /// Gives one instruction in four an exit that is taken on some of its runs.
    pub(super) fn exit_now_and_then(&mut self) {
        let chance = (self.graph.nodes.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        // The interpreter would come straight back from an entry point's own instruction.
        if chance.is_multiple_of(4) && !matches!(self.instr().op, Bytecode::Enter | Bytecode::Loop) {
            let (memo, mask) = (self.memo(1), self.int(15));
            let runs = self.load(memo, 0, Width::U32, region::VOLATILE, Repr::Int);
            let runs = self.add_constant(runs, 1);
            self.store(memo, 0, Width::U32, region::VOLATILE, runs);
            let turn = self.int_op(IntOp::And, runs, mask);
            let goes_on = self.compare_with(Condition::NotEqual, turn, (chance / 4 % 16) as i64);
            self.guard(goes_on, Reason::Interrupt);
        }
    }

    /// Ends the path by leaving the instruction to the interpreter.
    pub(super) fn leave(&mut self, reason: Reason) {
        self.note(Decision::Left);
        let exit = self.exit(reason);
        self.graph.terminate(self.path.block, Terminator::Exit(exit));
    }

    pub(super) fn guard(&mut self, condition: Node, reason: Reason) {
        self.append(Op::Guard(true), Repr::Void, &[condition], Some(reason));
    }

    pub(super) fn guard_not(&mut self, condition: Node, reason: Reason) {
        self.append(Op::Guard(false), Repr::Void, &[condition], Some(reason));
    }

    pub(super) fn guard_bound(&mut self, value: Node) {
        let is_null = self.is_kind(value, Kinds::NULL);
        self.guard_not(is_null, Reason::Type);
    }

    /// Continues where the condition holds, and returns the path where it does not.
    pub(super) fn fork(&mut self, condition: Node) -> Path {
        let (if_true, if_false) = (self.graph.add_block(), self.graph.add_block());
        self.graph.terminate(self.path.block, Terminator::Branch { condition, if_true, if_false });
        self.path.block = if_true;
        Path { block: if_false, ..self.path.clone() }
    }

    /// Continues where the condition holds. Elsewhere the next alternative is tried, or the code exits.
    pub(super) fn require(&mut self, condition: Node) {
        if self.scope.misses.is_none() {
            return self.guard(condition, Reason::Type);
        }
        let miss = self.fork(condition);
        self.scope.misses.get_or_insert_default().push(miss);
    }

    /// Tries each alternative in turn. What is left takes the generic path if `is_open`, and otherwise exits.
    pub(super) fn alternatives<T>(&mut self, options: Vec<T>, is_open: bool, mut build: impl FnMut(&mut Self, T)) {
        let (count, state) = (options.len(), self.exit(Reason::Type).state);
        for (position, option) in options.into_iter().enumerate() {
            self.scope.misses = (is_open || position + 1 < count).then(Vec::new);
            self.note(Decision::Specialised);
            build(self, option);
            let misses = self.scope.misses.take().unwrap_or_default();
            self.scope.state = Some(state);
            if !self.merge(misses) {
                return;
            }
        }
        if is_open || !self.prunes { self.generic() } else { self.leave(Reason::Unprofiled) }
    }

    pub(super) fn class_of(&self, node: Node) -> Option<&'static Type> {
        let class: *const Type = match self.graph[node].op {
            Op::BoxInt | Op::TagInt => Int::declared_type(),
            Op::BoxFloat => Float::declared_type(),
            Op::BoxBool => imugi_core::Bool::declared_type(),
            _ => {
                let guarded = || self.path.classes.iter().find(|(known, _)| *known == node).map(|&(_, class)| class);
                let constant = self.value_of(node).map(|value| std::ptr::from_ref(value.class()));
                constant
                    .or_else(|| self.allocated.get(&node).map(|&class| std::ptr::from_ref(class)))
                    .or_else(guarded)?
            }
        };
        // SAFETY: the class is static, or held as a constant or by one.
        Some(unsafe { &*class }).filter(|class| !self.is_changeable(class))
    }

    /// Whether `__class__` may be assigned on the class's instances.
    fn is_changeable(&self, class: &Type) -> bool {
        self.vm.interpreter.watchpoints.may_be_left(class)
    }

    pub(super) fn class_region(&self, class: &Type) -> Region {
        if self.is_changeable(class) { region::RUNTIME } else { region::IMMUTABLE }
    }

    /// Requires an exact class. Ints and floats must also be immediate.
    pub(super) fn require_class(&mut self, value: Node, class: &Type) {
        let expected = self.watch_class(class);
        let condition = if class.is(Int::declared_type()) {
            self.is_kind(value, Kinds::INT)
        } else if class.is(Float::declared_type()) {
            self.is_kind(value, Kinds::FLOAT)
        } else if self.class_of(value).is_some_and(|known| known.is(class)) {
            return;
        } else if class.is(NoneType::declared_type()) {
            self.is_value(value, &Value::none())
        } else {
            let is_pointer = self.is_kind(value, Kinds::POINTER);
            self.require(is_pointer);
            let actual = self.load_word(value, 8, self.class_region(class), POINTER);
            self.compare(Condition::Equal, actual, expected)
        };
        self.require(condition);
        self.path.classes.push((value, class));
    }

    pub(super) fn require_type<T: Object>(&mut self, value: Node) {
        self.require_class(value, T::type_object());
    }
}
