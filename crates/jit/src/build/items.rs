//! Subscripts and unpacking.

use std::mem::offset_of;

use imugi_core::heap::PreHeader;
use imugi_core::{
    Array, BaseObject, ByteStore, Bytes, Dict, Float, Int, List, Native, Obj, Object, Slice, Special, Str, Tuple, Type,
};
use imugi_interpreter::body::{Op as Bytecode, seen};
use imugi_interpreter::cache::{self, Case, Guard};
use imugi_interpreter::{Function, run};
use imugi_ir::{Condition, Effects, IntOp, Kinds, Node, Op, Region, Repr, Width};
use imugi_scalars::ByteArray;
use imugi_types::Set;

use super::Builder;
use super::emit::{LENGTH, OBJECT, indexed, region};
use super::objects::{MARKS_OFFSET, tuple_item};
use crate::exit::Reason;
use crate::helpers;

enum Container {
    /// A list, or a subclass that keeps its subscripts.
    List(Obj<Type>),
    ListSlice,
    Tuple(Obj<Type>),
    Bytes,
    Text,
    /// A dict, or a subclass that keeps its subscripts.
    Dict(Obj<Type>),
    /// `in` on a constant, with the item's class.
    Constants(Obj<Type>),
    /// `in` on a list or tuple.
    Searched(Obj<Type>),
    Native(Obj<Type>, &'static Native),
    /// With this type code.
    Array(u8),
    ByteArray,
    Special(Obj<Type>, Obj<Function>),
}

/// Where the length is, for the builtin classes that keep it at `LENGTH`.
pub fn length_region(class: &Type) -> Option<Region> {
    // A string that nothing else refers to can grow in place, but is then a new value.
    let fixed =
        [Tuple::declared_type(), Bytes::declared_type(), Str::declared_type()].iter().any(|known| known.is(class));
    fixed
        .then_some(region::IMMUTABLE)
        .or(class.is(List::declared_type()).then_some(region::LIST))
        .or(class.is(Dict::declared_type()).then_some(region::RUNTIME))
}

/// An array item's form, and for an integer the least and greatest that it holds.
fn item_form(typecode: u8) -> Option<(Width, Option<(i64, i64)>)> {
    Some(match typecode {
        b'd' => (Width::Word, None),
        b'b' => (Width::I8, Some((i8::MIN.into(), i8::MAX.into()))),
        b'B' => (Width::U8, Some((0, u8::MAX.into()))),
        b'h' => (Width::I16, Some((i16::MIN.into(), i16::MAX.into()))),
        b'H' => (Width::U16, Some((0, u16::MAX.into()))),
        b'i' => (Width::I32, Some((i32::MIN.into(), i32::MAX.into()))),
        b'I' => (Width::U32, Some((0, u32::MAX.into()))),
        b'l' | b'q' => (Width::Word, Some((i64::MIN, i64::MAX))),
        _ => return None,
    })
}

impl Builder<'_> {
    pub(super) fn length(&mut self, object: Node, region: Region) -> Node {
        self.load(object, LENGTH, Width::Size, region, Repr::Int)
    }

    /// The position that an index means. It exits if that is out of range.
    pub(super) fn position(&mut self, key: Node, length: Node) -> Node {
        if self.scope.misses.is_some() {
            self.require_type::<Int>(key);
        }
        let mut index = self.unbox_int(key);
        if self.instr().saw(seen::NEGATIVE | seen::FAILED) || !self.prunes {
            let (is_negative, wrapped) =
                (self.compare_with(Condition::Less, index, 0), self.int_op(IntOp::Add, index, length));
            index = self.pure(Op::Select, &[is_negative, wrapped, index]);
        }
        let is_within = self.compare(Condition::Below, index, length);
        self.guard(is_within, Reason::Bounds);
        index
    }

    pub(super) fn list_items(&mut self, list: Node) -> Node {
        self.load_word(list, List::ITEMS_OFFSET, region::LIST, Repr::Int)
    }

    pub(super) fn list_item(&mut self, list: Node, index: Node) -> Node {
        let items = self.list_items(list);
        self.append(Op::Load(indexed(0, Width::Word, region::LIST_ITEM)), OBJECT, &[items, index], None)
    }

    pub(super) fn tuple_item(&mut self, tuple: Node, index: Node) -> Node {
        self.append(Op::Load(indexed(tuple_item(0), Width::Word, region::IMMUTABLE)), OBJECT, &[tuple, index], None)
    }

    /// Whether C can see a list, if it might.
    pub(super) fn is_exposed(&mut self, list: Node) -> Option<Node> {
        imugi_core::foreign::bridge()?;
        let marks = self.load(list, MARKS_OFFSET, Width::U32, region::LIST, Repr::Int);
        let mask = self.int(PreHeader::EXPOSED.into());
        let mark = self.int_op(IntOp::And, marks, mask);
        Some(self.compare_with(Condition::NotEqual, mark, 0))
    }

    pub(super) fn append_item(&mut self, list: Node, item: Node) {
        let Some(is_exposed) = self.is_exposed(list) else { return self.append_directly(list, item) };
        let (private, effects) =
            (self.fork(is_exposed), Effects::Writes(1 << region::LIST.0 | 1 << region::LIST_ITEM.0));
        self.graph.block_mut(self.path.block).cold = true;
        self.call_leaf(helpers::push_item as _, effects, Repr::Void, &[list, item]);
        let exposed = std::mem::replace(&mut self.path, private);
        self.append_directly(list, item);
        self.merge(vec![self.path.clone(), exposed]);
    }

    fn append_directly(&mut self, list: Node, item: Node) {
        let (length, capacity) = (
            self.length(list, region::LIST),
            self.load(list, List::CAPACITY_OFFSET, Width::Size, region::LIST, Repr::Int),
        );
        let is_full = self.compare(Condition::Equal, length, capacity);
        let has_room = self.fork(is_full);
        self.graph.block_mut(self.path.block).cold = true;
        let expected = self.expected_items().unwrap_or_else(|| self.int(1));
        self.call_leaf(helpers::reserve_item as _, Effects::Writes(1 << region::LIST.0), Repr::Void, &[list, expected]);
        self.merge(vec![has_room, self.path.clone()]);
        self.push_item(list, length, item);
    }

    /// The list has this length, and room.
    pub(super) fn push_item(&mut self, list: Node, length: Node, item: Node) {
        let (items, longer) = (self.list_items(list), self.add_constant(length, 1));
        self.append(Op::Store(indexed(0, Width::Word, region::LIST_ITEM)), Repr::Void, &[items, length, item], None);
        self.store(list, LENGTH, Width::Size, region::LIST, longer);
    }

    fn containers(&self, subject: Node) -> (Vec<Container>, bool) {
        let (instr, known) = (self.instr(), self.class_of(subject));
        let expects = |bit, class: &Type| instr.saw(bit) && known.is_none_or(|known| known.is(class));
        let mut plans = Vec::new();
        plans.extend(expects(seen::LIST, List::declared_type()).then(|| Container::List(List::type_object().to_obj())));
        plans.extend(
            expects(seen::TUPLE, Tuple::declared_type()).then(|| Container::Tuple(Tuple::type_object().to_obj())),
        );
        let mut is_open = self.is_open();
        for (class, guard, _) in self.profiled_classes(subject) {
            let key_is = |key: &Type| guard == Guard::Other(key.id());
            let (by_position, is_read) =
                (key_is(Int::type_object()) && instr.op != Bytecode::Contains, instr.op == Bytecode::GetItem);
            let special = run::special_for(instr.op, instr, &class);
            let method = special.and_then(|special| cache::python_special(self.vm, &class, special));
            let keeps = |base: &Type| {
                class.is_subtype(base) && special.is_some_and(|special| class.slot(special) == base.slot(special))
            };
            let key_class = if let Guard::Other(id) = guard { Type::from_id(self.vm, id) } else { None };
            let is_listed = |plans: &[Container]| {
                plans.iter().any(|plan| matches!(plan, Container::Dict(known) | Container::Searched(known) | Container::Native(known, _) if known.is(&class)))
            };
            let is_inert = key_class.as_ref().is_some_and(|key| {
                // A tuple's items may turn out to need Python.
                if key.has_layout::<Tuple>() && instr.saw(seen::FAILED) && !instr.saw(seen::RAISED) {
                    return false;
                }
                [
                    Str::type_object(),
                    Int::type_object(),
                    Float::type_object(),
                    Bytes::type_object(),
                    Tuple::type_object(),
                    BaseObject::type_object(),
                ]
                .iter()
                .any(|base| [Special::Hash, Special::Eq].iter().all(|&special| key.slot(special) == base.slot(special)))
            });
            match method {
                Some(_)
                    if plans.iter().any(|plan| matches!(plan, Container::Special(known, _) if known.is(&class))) => {}
                Some(method) => plans.push(Container::Special(class, method)),
                None if class.is(List::declared_type()) && is_read && key_is(Slice::type_object()) => {
                    plans.push(Container::ListSlice)
                }
                None if class.is_heap_type() && by_position && keeps(List::type_object()) => {
                    plans.push(Container::List(class))
                }
                None if class.is_heap_type() && by_position && is_read && keeps(Tuple::type_object()) => {
                    plans.push(Container::Tuple(class))
                }
                None if class.is(ByteArray::declared_type()) && by_position => plans.push(Container::ByteArray),
                None if class.is(Bytes::declared_type()) && by_position && is_read => plans.push(Container::Bytes),
                None if class.is(Str::declared_type()) && by_position && is_read => plans.push(Container::Text),
                None if let Guard::Array(typecode) = guard
                    && item_form(typecode).is_some()
                    && instr.op != Bytecode::Contains =>
                {
                    plans.push(Container::Array(typecode))
                }
                None if is_listed(&plans) => is_open |= !is_inert,
                None if is_inert && keeps(Dict::type_object()) => {
                    // A subclass is likely to have `__missing__`.
                    is_open |= is_read && !class.is(Dict::declared_type());
                    plans.push(Container::Dict(class));
                }
                None if instr.op == Bytecode::Contains
                    && self.value_of(subject).is_some()
                    && !class.is(Set::declared_type())
                    && Case::all(instr).count() == 1
                    && let Some(key) = key_class =>
                {
                    plans.push(Container::Constants(key))
                }
                None if instr.op == Bytecode::Contains
                    && is_inert
                    && (class.is(List::declared_type()) || class.is(Tuple::declared_type())) =>
                {
                    is_open = true;
                    plans.push(Container::Searched(class));
                }
                None => match special
                    .and_then(|special| class.slot(special).native())
                    .filter(|_| !class.is(List::declared_type()) && !class.is(Tuple::declared_type()))
                {
                    Some(native) => plans.push(Container::Native(class, native)),
                    None => is_open = true,
                },
            }
        }
        if self.is_hopeless() || instr.saw(seen::RAISED) && instr.saw(seen::FAILED) {
            (Vec::new(), true)
        } else {
            (plans, is_open)
        }
    }

    pub(super) fn subscript(&mut self, inputs: &[Node]) {
        let (subject, key, stored) = (inputs[0], inputs[1], inputs.get(2).copied());
        let (plans, is_open) = self.containers(subject);
        self.alternatives(plans, is_open, |this, plan| {
            let result = match plan {
                Container::ListSlice => {
                    this.require_type::<Slice>(key);
                    let offsets = [offset_of!(Slice, start), offset_of!(Slice, stop), offset_of!(Slice, step)];
                    let bounds = offsets.map(|offset| this.load_word(key, offset, region::IMMUTABLE, OBJECT));
                    return this.slice_list(subject, bounds);
                }
                Container::List(class) => {
                    this.require_class(subject, &class);
                    let length = this.length(subject, region::LIST);
                    let index = this.position(key, length);
                    if let Some(value) = stored {
                        if let Some(is_exposed) = this.is_exposed(subject) {
                            let private = this.fork(is_exposed);
                            this.generic();
                            this.path = private;
                        }
                        let items = this.list_items(subject);
                        this.overwrite(indexed(0, Width::Word, region::LIST_ITEM), &[items, index], OBJECT, value);
                        return this.done();
                    }
                    this.list_item(subject, index)
                }
                Container::Tuple(class) => {
                    this.require_class(subject, &class);
                    let length = this.length(subject, region::IMMUTABLE);
                    let index = this.position(key, length);
                    this.tuple_item(subject, index)
                }
                Container::Bytes => {
                    this.require_type::<Bytes>(subject);
                    let byte = this.byte_at(subject, size_of::<Bytes>(), key);
                    this.box_int(byte)
                }
                Container::Text => this.character_at(subject, key),
                Container::Dict(class) => {
                    this.require_class(subject, &class);
                    return match stored {
                        Some(value) => this.store_in_dict(subject, key, value),
                        None => this.dict_item(subject, key),
                    };
                }
                Container::Constants(class) => {
                    return this
                        .is_among_constants(subject, key, &class)
                        .map(|truth| this.decide(truth))
                        .unwrap_or_else(|| this.generic());
                }
                Container::Searched(class) => {
                    this.require_class(subject, &class);
                    let truth = this.ask(helpers::search as _, &[subject, key]);
                    return this.decide(truth);
                }
                Container::Native(class, native) => {
                    this.require_class(subject, &class);
                    return this.call_native_special(native, inputs);
                }
                Container::Array(typecode) => {
                    this.require_type::<Array>(subject);
                    let actual =
                        this.load(subject, offset_of!(Array, typecode), Width::U8, region::IMMUTABLE, Repr::Int);
                    let is_expected = this.compare_with(Condition::Equal, actual, typecode.into());
                    this.require(is_expected);
                    return this.stored_number(typecode, subject, offset_of!(Array, store), key, stored);
                }
                Container::ByteArray => {
                    this.require_type::<ByteArray>(subject);
                    return this.stored_number(b'B', subject, offset_of!(ByteArray, store), key, stored);
                }
                Container::Special(class, method) => {
                    this.require_class(subject, &class);
                    return this.call_special(&method, inputs);
                }
            };
            this.finish(result);
        });
    }

    /// Completes the instruction with a slice of a list, if the bounds are plain.
    pub(super) fn slice_list(&mut self, list: Node, [start, stop, step]: [Node; 3]) {
        self.require_type::<List>(list);
        let (vm, repr) = (self.pure(Op::Vm, &[]), Repr::Object(Kinds::MORTAL.with(Kinds::NULL)));
        let copy = self.call_leaf(helpers::slice_list as _, Effects::Writes(0), repr, &[vm, list, start, stop, step]);
        let is_refused = self.is_kind(copy, Kinds::NULL);
        let is_made = self.not(is_refused);
        self.require(is_made);
        self.path.classes.push((copy, List::declared_type()));
        self.finish(copy);
    }

    fn byte_at(&mut self, object: Node, offset: usize, key: Node) -> Node {
        let length = self.length(object, region::IMMUTABLE);
        let index = self.position(key, length);
        self.append(Op::Load(indexed(offset, Width::U8, region::IMMUTABLE)), Repr::Int, &[object, index], None)
    }

    /// Reads or writes an item of the `ByteStore` that is at the offset `store` in `array`.
    fn stored_number(&mut self, typecode: u8, array: Node, store: usize, key: Node, stored: Option<Node>) {
        let Some((width, range)) = item_form(typecode) else { return self.generic() };
        let (bytes, shift) = (
            self.load(array, store + ByteStore::LENGTH_OFFSET, Width::Size, region::RUNTIME, Repr::Int),
            self.int(width.size().ilog2().into()),
        );
        let length = self.int_op(IntOp::Sar, bytes, shift);
        let (index, data) = (
            self.position(key, length),
            self.load_word(array, store + ByteStore::DATA_OFFSET, region::RUNTIME, Repr::Int),
        );
        let item = indexed(0, width, region::BUFFER);
        let Some(value) = stored else {
            let number = self.append(
                Op::Load(item),
                if range.is_some() { Repr::Int } else { Repr::Float },
                &[data, index],
                None,
            );
            let result = if range.is_some() { self.box_int(number) } else { self.box_float(number) };
            return self.finish(result);
        };
        let number = if range.is_some() { self.unbox_int(value) } else { self.unbox_number(value) };
        for (condition, limit) in range
            .into_iter()
            .flat_map(|(least, greatest)| [(Condition::GreaterEqual, least), (Condition::LessEqual, greatest)])
        {
            let fits = self.compare_with(condition, number, limit);
            self.guard(fits, Reason::Arithmetic);
        }
        self.append(Op::Store(item), Repr::Void, &[data, index, number], None);
        self.done();
    }

    fn spread(&mut self, mut item: impl FnMut(&mut Self, usize) -> Node) {
        let outputs = self.scope.body.list(self.instr());
        self.release_inputs();
        for (index, &output) in outputs.iter().enumerate() {
            let value = item(self, index);
            self.assign(output, value);
        }
        self.proceed();
    }

    /// Completes `Unpack` with a tuple of the right length.
    pub(super) fn spread_tuple(&mut self, tuple: Node) {
        self.spread(|this, index| this.load_word(tuple, tuple_item(index), region::IMMUTABLE, OBJECT));
    }

    pub(super) fn unpack(&mut self, source: Node) {
        let (instr, cases) = (self.instr(), self.profiled_classes(source));

        let noted = [(seen::TUPLE, Tuple::type_object()), (seen::LIST, List::type_object())];
        let mut plans: Vec<_> =
            noted.into_iter().filter(|(bit, _)| instr.saw(*bit)).map(|(_, class)| class.to_obj()).collect();
        let is_tuple = |class: &Obj<Type>| {
            class.has_layout::<Tuple>() && class.slot(Special::Iter) == Tuple::type_object().slot(Special::Iter)
        };
        let (tuples, others): (Vec<_>, Vec<_>) = cases.into_iter().map(|(class, ..)| class).partition(is_tuple);
        plans.extend(tuples);
        plans.retain(|_| !self.is_hopeless());
        self.alternatives(plans, self.is_open() || !others.is_empty(), |this, class| {
            this.require_class(source, &class);
            let is_list = class.is(List::declared_type());
            let length = this.length(source, if is_list { region::LIST } else { region::IMMUTABLE });
            let is_right = this.compare_with(Condition::Equal, length, this.scope.body.list(instr).len() as i64);
            this.require(is_right);
            if !is_list {
                return this.spread_tuple(source);
            }
            this.spread(|this, index| {
                let index = this.int(index as i64);
                this.list_item(source, index)
            });
        });
    }
}
