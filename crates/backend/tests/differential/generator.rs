//! Builds random programs, as naively as the JIT's graph builder would.

use fastrand::Rng;
use imugi_ir::*;

use crate::runtime::{self, FIELDS, NARROW_FIELD, Runtime, SLOTS};

const OBJECT: Repr = Repr::Object(Kinds::VALUE);
const INTS: [usize; 3] = [0, 1, 2];
const FLOATS: [usize; 2] = [3, 4];
const INSTANCES: [usize; 3] = [5, 6, 7];
const TUPLE: usize = 8;
const ANYTHING: [usize; 2] = [9, 10];
const BOOL: usize = 11;
const COUNTERS: usize = 12;
const STATEMENTS: u8 = 27;
const FIELD_REGION: Region = Region(2);
const ITEM_REGION: Region = Region(3);
const INTEGERS: [i64; 14] = [0, 1, 1, 2, 3, -1, 5, 7, 8, -13, 255, 1000003, 0xffff_ffff, (1 << 61) + 5];
const CONDITIONS: [Condition; 6] = {
    use Condition::*;
    [Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual]
};

fn word(offset: i32, region: Region) -> Place {
    Place { offset, width: Width::Word, region, indexed: false }
}

struct Generator<'a> {
    graph: Graph,
    runtime: &'a Runtime,
    random: Rng,
    /// The sorts of statement that this program uses. Few sorts let more objects stay virtual.
    repertoire: Vec<u8>,
    block: BlockId,
    slots: Vec<Node>,
    state: StateId,
    caller: Option<StateId>,
    loops: usize,
}

pub fn generate(seed: u64, runtime: &Runtime) -> Graph {
    let mut random = Rng::with_seed(seed);
    let repertoire = (0..random.u8(3..30)).map(|_| random.u8(..STATEMENTS)).collect();
    let graph = Graph::new(runtime.singletons());
    let (block, state) = (BlockId::ENTRY, StateId(0));
    let mut this =
        Generator { graph, runtime, random, repertoire, block, slots: vec![], state, caller: None, loops: 0 };
    this.graph.scratch_size = if seed.is_multiple_of(16) { 10_000 } else { 32 };
    for slot in 0..SLOTS {
        let frame = this.pure(Op::Frame, Repr::Int, &[]);
        let value = this.pure(Op::Take(word(8 * slot as i32, Region::VOLATILE)), Repr::Object(Kinds::ANY), &[frame]);
        this.slots.push(value);
    }
    this.boundary();
    if this.random.bool() {
        [INSTANCES[0], INSTANCES[1]].into_iter().for_each(|slot| this.construct(slot));
        this.statement(13, 0);
        INTS.into_iter().for_each(|slot| this.slots[slot] = this.int_word());
        FLOATS.into_iter().for_each(|slot| this.slots[slot] = this.float_word());
    }
    for _ in 0..this.random.u8(1..5) {
        this.sequence(3);
    }
    this.finish();
    this.graph
}

impl Generator<'_> {
    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    fn pure(&mut self, op: Op, repr: Repr, operands: &[Node]) -> Node {
        self.graph.append(self.block, op, repr, operands, None)
    }

    fn checked(&mut self, op: Op, repr: Repr, operands: &[Node]) -> Node {
        let reason = if matches!(op, Op::Boundary | Op::Poll) { 0 } else { 1 + self.graph.nodes.len() as u32 / 8 };
        self.graph.append(self.block, op, repr, operands, Some(Exit { state: self.state, reason }))
    }

    fn boundary(&mut self) {
        let tag = self.graph.states.len() as u32;
        self.state = self.graph.add_state(State { caller: self.caller, tag, slots: self.slots.clone() });
        self.checked(Op::Boundary, Repr::Void, &[]);
    }

    fn constant(&mut self, value: i64) -> Node {
        self.graph.constant(value as u64, Repr::Int)
    }

    fn singleton(&mut self, cell: u64) -> Node {
        match cell {
            runtime::GLOBAL => self.graph.symbol(self.runtime.object(cell), Width::Size, Repr::Object(Kinds::MORTAL)),
            _ => self.graph.constant(self.runtime.object(cell), Repr::Object(Kinds::IMMORTAL)),
        }
    }

    fn int_word(&mut self) -> Node {
        let value = self.choose(&INTEGERS);
        self.graph.constant(int_to_word(value).unwrap(), OBJECT)
    }

    fn float_word(&mut self) -> Node {
        let value = self.choose(&[0.0, 0.5, 2.0, -3.0, 1e10]);
        self.graph.constant(float_to_word(value).unwrap(), OBJECT)
    }

    /// Nearly always one of these slots, so that most guards hold.
    fn slot(&mut self, usual: &[usize]) -> Node {
        let slot = if self.random.u16(..400) == 0 { self.random.usize(..COUNTERS) } else { self.choose(usual) };
        self.slots[slot]
    }

    fn anything(&mut self) -> Node {
        self.slots[self.random.usize(..COUNTERS)]
    }

    fn set(&mut self, slots: &[usize], value: Node) {
        let slot = self.choose(slots);
        self.slots[slot] = value;
    }

    fn int(&mut self) -> Node {
        let word = match self.random.u8(..12) {
            0..3 => self.int_word(),
            3..6 if self.loops > 0 => self.slots[COUNTERS + self.random.usize(..self.loops)],
            _ => self.slot(&INTS),
        };
        self.checked(Op::UnboxInt, Repr::Int, &[word])
    }

    fn float(&mut self) -> Node {
        let (op, word) = match self.random.u8(..8) {
            0 => (Op::UnboxNumber, self.slot(&[0, 1, 3, 4])),
            1 => (Op::UnboxFloat, self.float_word()),
            2 => return self.graph.constant(1e-170_f64.to_bits(), Repr::Float),
            _ => (Op::UnboxFloat, self.slot(&FLOATS)),
        };
        self.checked(op, Repr::Float, &[word])
    }

    fn with(&mut self, op: IntOp, left: Node, right: i64) -> Node {
        let right = self.constant(right);
        self.pure(Op::Int(op), Repr::Int, &[left, right])
    }

    fn compare(&mut self, condition: Condition, left: Node, right: Node) -> Node {
        self.pure(Op::Compare(condition), Repr::Int, &[left, right])
    }

    fn set_int(&mut self, value: Node) {
        let boxed = self.pure(Op::BoxInt, OBJECT, &[value]);
        self.set(&INTS, boxed);
    }

    fn set_float(&mut self, value: Node) {
        let boxed = self.checked(Op::BoxFloat, OBJECT, &[value]);
        self.set(&FLOATS, boxed);
    }

    fn arithmetic(&mut self) -> Node {
        use IntOp::*;
        let op = self.choose(&[Add, Add, Sub, Sub, Mul, And, Or, Xor, Shl, Sar, FloorDiv, FloorMod, FloorMod]);
        let left = if self.random.u8(..4) == 0 { self.arithmetic() } else { self.int() };
        let mut right = self.int();
        if matches!(op, Shl | Sar) {
            let mask = self.choose(&[3, 7, 63]);
            right = self.with(And, right, mask);
        } else if matches!(op, FloorDiv | FloorMod) {
            // Neither 0 nor -1.
            let (even, two) = (self.with(And, right, -2), self.constant(2));
            let chosen = self.with(Add, right, 1);
            let is_bad = self.compare(Condition::Below, chosen, two);
            let fallback = self.with(Add, even, -5);
            right = self.pure(Op::Select, Repr::Int, &[is_bad, fallback, right]);
        }
        if matches!(op, Add | Sub | Mul | Shl) && self.random.u8(..4) != 0 {
            return self.checked(Op::Checked(op), Repr::Int, &[left, right]);
        }
        self.pure(Op::Int(op), Repr::Int, &[left, right])
    }

    fn condition(&mut self) -> Node {
        let relation = self.choose(&CONDITIONS);
        let (relation, left, right) = match self.random.u8(..12) {
            0..4 => (relation, self.int(), self.int()),
            4 => (Condition::Below, self.int(), self.int()),
            5 | 6 => (relation, self.float(), self.float()),
            7 => (self.choose(&CONDITIONS[..2]), self.slot(&[0, 1, 5, 6, 7, 9, 11]), self.slot(&[0, 2, 5, 6, 7, 11])),
            8 => {
                let (kinds, word) =
                    (self.choose(&[Kinds::INT, Kinds::FLOAT, Kinds::POINTER, Kinds::NULL]), self.anything());
                return self.pure(Op::Is(kinds), Repr::Int, &[word]);
            }
            9 => (Condition::NotEqual, self.arithmetic(), self.constant(0)),
            _ => {
                let truth = self.choose(&[runtime::TRUE, runtime::FALSE]);
                (Condition::Equal, self.slots[BOOL], self.singleton(truth))
            }
        };
        self.compare(relation, left, right)
    }

    fn typed(&mut self, slots: &[usize], class: u64) -> Node {
        let object = self.slot(slots);
        let is_pointer = self.pure(Op::Is(Kinds::POINTER), Repr::Int, &[object]);
        self.checked(Op::Guard(true), Repr::Void, &[is_pointer]);
        let (actual, expected) =
            (self.pure(Op::Load(word(8, Region::IMMUTABLE)), OBJECT, &[object]), self.singleton(class));
        let is_expected = self.compare(Condition::Equal, actual, expected);
        self.checked(Op::Guard(true), Repr::Void, &[is_expected]);
        object
    }

    fn allocate(&mut self, class: u64, mut fields: Vec<Place>, mut values: Vec<Node>) -> Node {
        fields.push(word(8, Region::IMMUTABLE));
        values.push(self.singleton(class));
        let is_value = class == runtime::TUPLE;
        let layout = self.graph.add_layout(Layout {
            page_offset: 0,
            prefix: runtime::PREFIX,
            fields,
            is_value,
            is_pinned: false,
        });
        self.pure(Op::New(layout), Repr::Object(Kinds::MORTAL), &values)
    }

    fn content(&mut self) -> Node {
        if self.random.bool() { self.anything() } else { self.slot(&[0, 3, 9]) }
    }

    fn construct(&mut self, slot: usize) {
        let narrow = Place { width: Width::U32, ..word(NARROW_FIELD, FIELD_REGION) };
        let fields = vec![word(FIELDS[0], FIELD_REGION), word(FIELDS[1], FIELD_REGION), narrow];
        let values = vec![self.slot(&INTS), self.content(), self.constant(4)];
        self.slots[slot] = self.allocate(runtime::INSTANCE, fields, values);
        self.boundary();
        let gained = self.slot(&FLOATS);
        self.pure(Op::Store(word(FIELDS[2], FIELD_REGION)), Repr::Void, &[self.slots[slot], gained]);
        self.boundary();
    }

    fn replace(&mut self, place: Place, address: &[Node], value: Node) {
        let old = self.pure(Op::Load(place), OBJECT, address);
        self.pure(Op::Replace(place), Repr::Void, &[address, &[value, old]].concat());
    }

    /// A bounds-checked index, which may have been negative.
    fn index(&mut self, length: i64) -> Node {
        let index = self.int();
        let index = self.with(IntOp::FloorMod, index, 2 * length);
        let index = self.with(IntOp::Sub, index, length);
        let (zero, wrapped) = (self.constant(0), self.with(IntOp::Add, index, length));
        let is_negative = self.compare(Condition::Less, index, zero);
        let (index, length) = (self.pure(Op::Select, Repr::Int, &[is_negative, wrapped, index]), self.constant(length));
        let is_inside = self.compare(Condition::Below, index, length);
        self.checked(Op::Guard(true), Repr::Void, &[is_inside]);
        index
    }

    fn call(&mut self, function: *const (), call: Call, repr: Repr, arguments: &[Node]) -> Node {
        let operands = [&[self.graph.symbol(function as u64, Width::Size, Repr::Int)], arguments].concat();
        self.checked(Op::Call(call), repr, &operands)
    }

    fn sequence(&mut self, depth: u8) {
        for _ in 0..self.random.u8(1..6) {
            match self.random.u8(..12) {
                0 | 1 if depth > 0 => self.conditional(depth - 1),
                2 | 3 if depth > 0 && COUNTERS + self.loops < SLOTS => self.repeat(depth - 1),
                _ => {
                    let sort = self.repertoire[self.random.usize(..self.repertoire.len())];
                    self.statement(sort, depth);
                }
            }
        }
    }

    fn statement(&mut self, sort: u8, depth: u8) {
        self.boundary();
        let items = Place { indexed: true, ..word(FIELDS[0], ITEM_REGION) };
        let which = self.random.usize(..3);
        let homes: &[usize] = [&INTS[..], &ANYTHING, &FLOATS][which];
        match sort {
            0..3 => {
                let value = self.arithmetic();
                self.set_int(value);
            }
            3 | 4 => {
                let op = self.choose(&[FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div]);
                let operands = [self.float(), self.float()];
                let mut value = self.pure(Op::Float(op), Repr::Float, &operands);
                if which == 0 {
                    let op = self.choose(&[FloatUnaryOp::Negate, FloatUnaryOp::Abs, FloatUnaryOp::Sqrt]);
                    value = self.pure(Op::FloatUnary(op), Repr::Float, &[value]);
                }
                self.set_float(value);
            }
            5 => {
                let operands = [self.condition(), self.float(), self.float()];
                let value = self.pure(Op::Select, Repr::Float, &operands);
                if which != 0 {
                    return self.set_float(value);
                }
                let value = self.checked(Op::FloatToInt, Repr::Int, &[value]);
                self.set_int(value);
            }
            6 => {
                let truth = self.condition();
                self.slots[BOOL] = self.pure(Op::BoxBool, OBJECT, &[truth]);
                if which == 0 {
                    self.set_int(truth);
                }
            }
            7 => {
                let value = self.anything();
                self.set(&ANYTHING, value);
            }
            8 => {
                let slots = self.choose(&[&INTS[..], &FLOATS, &INSTANCES]);
                let value = self.slot(slots);
                self.set(slots, value);
            }
            9 => self.construct(INSTANCES[which]),
            10 | 11 => {
                let object = self.typed(&INSTANCES, runtime::INSTANCE);
                let value = self.pure(Op::Load(word(FIELDS[which], FIELD_REGION)), OBJECT, &[object]);
                self.set(homes, value);
            }
            12 | 22 => {
                let object = self.typed(&INSTANCES, runtime::INSTANCE);
                let value = if which == 1 { self.content() } else { self.slot(homes) };
                self.replace(word(FIELDS[which], FIELD_REGION), &[object], value);
            }
            13 => {
                let values = vec![self.slot(&[0, 3, 5, 6, 11]), self.slot(&FLOATS)];
                let fields = FIELDS[..2].iter().map(|&offset| word(offset, Region::IMMUTABLE)).collect();
                self.slots[TUPLE] = self.allocate(runtime::TUPLE, fields, values);
            }
            14 => {
                let tuple = self.typed(&[TUPLE], runtime::TUPLE);
                let index = if which == 2 { self.constant(1) } else { self.index(2) };
                let item = self.pure(Op::Load(Place { region: Region::IMMUTABLE, ..items }), OBJECT, &[tuple, index]);
                self.set(if which == 2 { &FLOATS } else { &ANYTHING }, item);
            }
            15 => {
                let address = [self.singleton(runtime::GLOBAL), self.index(3)];
                let item = self.pure(Op::Load(items), OBJECT, &address);
                self.set(&INSTANCES, item);
            }
            16 => {
                let (address, value) = ([self.singleton(runtime::GLOBAL), self.index(3)], self.slot(&INSTANCES));
                self.replace(items, &address, value);
            }
            17 => {
                let (vm, scratch) = (self.pure(Op::Vm, Repr::Int, &[]), self.pure(Op::Scratch(8), Repr::Int, &[]));
                let (lent, stack_pointer) = (self.anything(), self.pure(Op::StackPointer, Repr::Int, &[]));
                self.pure(Op::Lend(word(0, Region::VOLATILE)), Repr::Void, &[scratch, lent]);
                self.pure(
                    Op::Store(word(runtime::STACK_POINTER_OFFSET, Region::VOLATILE)),
                    Repr::Void,
                    &[vm, stack_pointer],
                );
                let arguments = [vm, self.anything(), self.anything(), scratch];
                // The slot that takes the result is dead during the call.
                let home = self.choose(&ANYTHING);
                self.slots[home] = self.graph.constant(0, Repr::Object(Kinds::NULL));
                self.state = self.graph.add_state(State { caller: self.caller, tag: 0, slots: self.slots.clone() });
                let call = Call { effects: Effects::Reenters { checked: true }, consumes: 4, borrowed_result: false };
                self.slots[home] = self.call(runtime::reenter as _, call, OBJECT, &arguments);
            }
            18 => {
                let arguments = [self.pure(Op::Vm, Repr::Int, &[]), self.anything()];
                let call = Call { effects: Effects::Writes(1 << ITEM_REGION.0), consumes: 0, borrowed_result: true };
                let item = self.call(runtime::swap_items as _, call, OBJECT, &arguments);
                self.set(&INSTANCES, item);
            }
            19 => {
                let mut arguments: Vec<Node> = (0..6).map(|_| self.int()).collect();
                arguments.extend([self.float(), self.float()]);
                let call = Call { effects: Effects::Pure, consumes: 0, borrowed_result: false };
                let value = self.call(runtime::mix as _, call, Repr::Float, &arguments);
                self.set_float(value);
            }
            20 => {
                use Width::*;
                let width = self.choose(&[U8, I8, U16, I16, U32, I32, Word, F32]);
                let offset = self.graph.scratch_size - 16;
                let (scratch, index) = (self.pure(Op::Scratch(offset), Repr::Int, &[]), self.index(2));
                let place = Place { offset: 0, width, region: Region::VOLATILE, indexed: true };
                let value = if width == F32 { self.float() } else { self.arithmetic() };
                self.pure(Op::Store(place), Repr::Void, &[scratch, index, value]);
                let value = self.pure(Op::Load(place), self.graph[value].repr, &[scratch, index]);
                if width == F32 { self.set_float(value) } else { self.set_int(value) }
            }
            21 => {
                let object = self.typed(&INSTANCES, runtime::INSTANCE);
                let place = Place { width: Width::U32, ..word(NARROW_FIELD, FIELD_REGION) };
                if which == 0 {
                    let value = self.int();
                    self.pure(Op::Store(place), Repr::Void, &[object, value]);
                } else {
                    let (value, banned) = (self.pure(Op::Load(place), Repr::Int, &[object]), self.constant(5));
                    let is_banned = self.compare(Condition::Equal, value, banned);
                    self.checked(Op::Guard(false), Repr::Void, &[is_banned]);
                    if which == 1 {
                        self.set_int(value);
                    }
                }
            }
            // Updates a float attribute while it may be borrowed through another name.
            23 | 24 => {
                let place = word(FIELDS[2], FIELD_REGION);
                let alias = self.typed(&INSTANCES, runtime::INSTANCE);
                let borrowed = self.pure(Op::Load(place), OBJECT, &[alias]);
                self.set(&ANYTHING, borrowed);
                self.boundary();
                let object = self.typed(&INSTANCES, runtime::INSTANCE);
                let old = self.pure(Op::Load(place), OBJECT, &[object]);
                let old = self.checked(Op::UnboxFloat, Repr::Float, &[old]);
                let doubled = self.pure(Op::Float(FloatOp::Add), Repr::Float, &[old, old]);
                let boxed = self.checked(Op::BoxFloat, OBJECT, &[doubled]);
                self.replace(place, &[object], boxed);
            }
            25 => {
                let (frame, value) = (self.pure(Op::Frame, Repr::Int, &[]), self.anything());
                let place = word(0, Region::VOLATILE);
                self.pure(Op::Lend(place), Repr::Void, &[frame, value]);
                self.pure(Op::Give, Repr::Void, &[value]);
                let taken = self.pure(Op::Take(place), OBJECT, &[frame]);
                self.set(&ANYTHING, taken);
            }
            // An inlined call, whose caller keeps its old slots.
            _ if depth > 0 => {
                let outer = self.caller.replace(self.state);
                self.sequence(depth - 1);
                self.caller = outer;
            }
            _ => {}
        }
    }

    fn merge_block(&mut self) -> BlockId {
        let block = self.graph.add_block();
        (0..SLOTS).for_each(|_| _ = self.graph.add_param(block, Repr::Object(Kinds::ANY)));
        block
    }

    fn jump(&mut self, target: BlockId) {
        self.graph.terminate(self.block, Terminator::Jump(Edge { target, arguments: self.slots.clone() }));
    }

    fn enter(&mut self, merge: BlockId) {
        (self.block, self.slots) = (merge, self.graph.block(merge).params.clone());
        self.boundary();
    }

    fn branch(&mut self, condition: Node) -> [BlockId; 2] {
        let [if_true, if_false] = [self.graph.add_block(), self.graph.add_block()];
        self.graph.terminate(self.block, Terminator::Branch { condition, if_true, if_false });
        [if_true, if_false]
    }

    fn conditional(&mut self, depth: u8) {
        self.boundary();
        let (condition, merge, slots) = (self.condition(), self.merge_block(), self.slots.clone());
        let is_predicate = self.random.u8(..4) == 0;
        let arms = self.branch(condition);
        for arm in arms {
            (self.block, self.slots) = (arm, slots.clone());
            self.graph.block_mut(arm).cold = self.random.u8(..8) == 0;
            self.boundary();
            if is_predicate {
                let truth = if self.random.bool() { self.condition() } else { self.constant((arm == arms[0]).into()) };
                self.slots[BOOL] = self.pure(Op::BoxBool, OBJECT, &[truth]);
            } else if self.random.u8(..4) != 0 {
                self.sequence(depth);
            }
            if arm == arms[0] && self.random.u8(..20) == 0 { self.finish() } else { self.jump(merge) }
        }
        self.enter(merge);
        if is_predicate {
            let (truth, merge) = (self.singleton(runtime::TRUE), self.merge_block());
            let condition = self.compare(Condition::Equal, self.slots[BOOL], truth);
            self.slots[BOOL] = truth;
            let slots = self.slots.clone();
            for arm in self.branch(condition) {
                (self.block, self.slots) = (arm, slots.clone());
                self.sequence(0);
                self.jump(merge);
            }
            self.enter(merge);
        }
    }

    fn repeat(&mut self, depth: u8) {
        let counter = COUNTERS + self.loops;
        self.slots[counter] = self.graph.constant(int_to_word(self.random.i64(-1..2)).unwrap(), OBJECT);
        let (after, is_peeled, body_seed) = (self.merge_block(), self.random.bool(), self.random.u64(..));
        self.loops += 1;
        if is_peeled {
            self.iteration(counter, after, depth, body_seed);
        }
        let header = self.merge_block();
        self.jump(header);
        self.enter(header);
        self.iteration(counter, after, depth, body_seed);
        self.jump(header);
        self.loops -= 1;
        self.enter(after);
    }

    fn iteration(&mut self, counter: usize, after: BlockId, depth: u8, seed: u64) {
        self.random = Rng::with_seed(seed);
        self.boundary();
        let (count, limit) = (self.checked(Op::UnboxInt, Repr::Int, &[self.slots[counter]]), self.int());
        let limit = self.with(IntOp::And, limit, 1);
        let limit = self.with(IntOp::Add, limit, 3);
        let goes_on = self.compare(Condition::Less, count, limit);
        let [body, done] = self.branch(goes_on);
        self.block = done;
        self.jump(after);
        self.block = body;
        self.sequence(depth);
        self.boundary();
        self.checked(Op::Poll, Repr::Void, &[]);
        let one = self.constant(1);
        let next = self.checked(Op::Checked(IntOp::Add), Repr::Int, &[count, one]);
        self.slots[counter] = self.pure(Op::BoxInt, OBJECT, &[next]);
    }

    fn finish(&mut self) {
        self.boundary();
        let terminator = match self.random.bool() {
            true => Terminator::Return(self.anything()),
            false => Terminator::Exit(Exit { state: self.state, reason: u32::MAX }),
        };
        self.graph.terminate(self.block, terminator);
    }
}
