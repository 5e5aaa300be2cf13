//! Allocating objects inline, and the cells of closures.

use std::mem::offset_of;

use imugi_core::heap::{Heap, LARGEST_CELL, PRE_HEADER, PreHeader};
use imugi_core::shape::Shape;
use imugi_core::{CellObject, Complex, List, Object, Slice, Tuple, Type, Value, type_flags};
use imugi_interpreter::body::{Instr, Op as Bytecode, detail, seen};
use imugi_interpreter::{Coroutine, Function, GeneratorCore, GeneratorState};
use imugi_ir::{Effects, Kinds, Layout, Node, Op, Place, Repr, Width};

use super::Builder;
use super::emit::{LENGTH, NULLABLE, POINTER, place, region};
use crate::exit::Reason;
use crate::helpers;

pub const SHAPE_OFFSET: usize = offset_of!(PreHeader, shape).wrapping_sub(PRE_HEADER);
pub const MARKS_OFFSET: usize = SHAPE_OFFSET + size_of::<Shape>();
pub const MAX_INLINE_TUPLE: usize = (LARGEST_CELL - PRE_HEADER - size_of::<Tuple>()) / size_of::<Value>();

pub fn tuple_item(index: usize) -> usize {
    size_of::<Tuple>() + index * size_of::<Value>()
}

impl Builder<'_> {
    /// An instance of `size` bytes with these fields, which fits a cell.
    pub(super) fn allocate(&mut self, class: &Type, size: usize, mut fields: Vec<(Place, Node)>) -> Node {
        let is_traced = class.has_flag(type_flags::HAVE_GC);
        fields.push((place(8, Width::Word, self.class_region(class)), self.watch_class(class)));
        if is_traced {
            let (zero, shape) = (self.int(0), self.int(class.initial_shape().0.into()));
            fields.push((place(PRE_HEADER.wrapping_neg(), Width::Word, region::RUNTIME), zero));
            fields.push((place(SHAPE_OFFSET, Width::U32, region::SHAPE), shape));
            fields.push((place(MARKS_OFFSET, Width::U32, region::RUNTIME), zero));
        }
        let prefix = if is_traced { PRE_HEADER } else { 0 };
        let is_value = class.is(Complex::declared_type());
        let (places, values): (Vec<Place>, Vec<Node>) = fields.into_iter().unzip();
        let layout = Layout {
            page_offset: Heap::page_offset(prefix + size, is_traced) as i32,
            prefix: prefix as i32,
            fields: places,
            is_value,
        };
        let layout = self.graph.add_layout(layout);
        let object = self.append(Op::New(layout), Repr::Object(Kinds::MORTAL), &values, None);
        // SAFETY: the class is held as a constant.
        self.allocated.insert(object, unsafe { &*std::ptr::from_ref(class) });
        object
    }

    pub(super) fn new_object<T: Object>(&mut self, fields: &[(usize, imugi_ir::Region, Node)]) -> Node {
        let fields = fields.iter().map(|&(offset, region, value)| (place(offset, Width::Word, region), value));
        self.allocate(T::type_object(), size_of::<T>(), fields.collect())
    }

    pub(super) fn new_tuple(&mut self, items: &[Node]) -> Node {
        if items.is_empty() {
            return self.constant(&Tuple::empty().into());
        }
        let (length, no_hash) = (self.int(items.len() as i64), self.int(-1));
        let mut fields = vec![
            (place(LENGTH, Width::Size, region::IMMUTABLE), length),
            (place(LENGTH + 8, Width::Word, region::IMMUTABLE), no_hash),
        ];
        fields.extend(
            items
                .iter()
                .enumerate()
                .map(|(index, &item)| (place(tuple_item(index), Width::Word, region::IMMUTABLE), item)),
        );
        self.allocate(Tuple::type_object(), tuple_item(items.len()), fields)
    }

    pub(super) fn new_complex(&mut self, real: Node, imag: Node) -> Node {
        self.new_object::<Complex>(&[
            (offset_of!(Complex, real), region::IMMUTABLE, real),
            (offset_of!(Complex, imag), region::IMMUTABLE, imag),
        ])
    }

    pub(super) fn complex_parts(&mut self, value: Node) -> [Node; 2] {
        self.require_type::<Complex>(value);
        [offset_of!(Complex, real), offset_of!(Complex, imag)]
            .map(|offset| self.load_word(value, offset, region::IMMUTABLE, Repr::Float))
    }

    /// Overwrites the object word at `address`, which is a base and perhaps an index.
    pub(super) fn overwrite(&mut self, target: Place, address: &[Node], old_repr: Repr, value: Node) {
        let old = self.append(Op::Load(target), old_repr, address, None);
        // A number usually replaces a number, and then nothing can be freed.
        let expected = self.class_of(value).and_then(|class| match class {
            _ if class.is(imugi_core::Int::declared_type()) => Some(Kinds::INT),
            _ => class.is(imugi_core::Float::declared_type()).then_some(Kinds::FLOAT),
        });
        if let Some(kinds) = expected
            .filter(|_| self.prunes && !self.instr().saw(seen::FAILED) && !self.allocated.contains_key(&address[0]))
        {
            let is_number = self.is_kind(old, kinds);
            self.guard(is_number, Reason::Type);
        }
        self.append(Op::Replace(target), Repr::Void, &[address, &[value, old]].concat(), None);
    }

    pub(super) fn build_sequence(&mut self, inputs: &[Node]) {
        let result = match self.instr().op {
            Bytecode::ListAppend => {
                self.require_type::<List>(inputs[0]);
                self.append_item(inputs[0], inputs[1]);
                return self.done();
            }
            Bytecode::BuildTuple if inputs.len() <= MAX_INLINE_TUPLE => self.new_tuple(inputs),
            Bytecode::BuildTuple => return self.leave(Reason::Unprofiled),
            _ => {
                let array = self.scratch(size_of::<Value>() * inputs.len().max(1));
                inputs.iter().enumerate().for_each(|(index, &item)| {
                    self.store(array, index * size_of::<Value>(), Width::Word, region::VOLATILE, item)
                });
                let (vm, count) = (self.pure(Op::Vm, &[]), self.int(inputs.len() as i64));
                let list = self.call_leaf(
                    helpers::build_list as _,
                    Effects::Writes(0),
                    Repr::Object(Kinds::MORTAL),
                    &[vm, array, count],
                );
                self.path.classes.push((list, List::declared_type()));
                list
            }
        };
        self.finish(result);
    }

    pub(super) fn runtime(&mut self, instr: &Instr, inputs: &[Node]) {
        let none = self.constant(&Value::none());
        match instr.detail {
            detail::BUILD_SLICE => {
                let offsets = [offset_of!(Slice, start), offset_of!(Slice, stop), offset_of!(Slice, step)];
                let fields = [0, 1, 2]
                    .map(|index| (offsets[index], region::IMMUTABLE, inputs.get(index).copied().unwrap_or(none)));
                let slice = self.new_object::<Slice>(&fields);
                self.finish(slice);
            }
            detail::GET_SLICE if self.prunes => {
                self.alternatives(vec![()], true, |this, ()| this.slice_list(inputs[0], [inputs[1], inputs[2], none]))
            }
            detail::AWAITABLE
                if self.class_of(inputs[0]).is_some_and(|class| class.is(Coroutine::declared_type()))
                    && !self.is_hopeless() =>
            {
                // One that has not started is not being awaited already.
                let offset = GeneratorCore::FRAME_OFFSET.wrapping_add_signed(GeneratorCore::STATE_FROM_FRAME);
                let state = self.load(inputs[0], offset, Width::U8, region::VOLATILE, Repr::Int);
                let is_new = self.compare_with(imugi_ir::Condition::Equal, state, GeneratorState::Created as i64);
                self.guard(is_new, Reason::Type);
                self.finish(inputs[0]);
            }
            _ => self.generic(),
        }
    }

    fn free_cell(&mut self, index: usize) -> Node {
        let function = self.value_of(self.scope.function).and_then(|function| function.into_obj::<Function>().ok());
        let cell = match function.and_then(|function| function.closure.get()) {
            Some(closure) => self.constant(&closure.items()[index]),
            None => {
                let closure =
                    self.load_word(self.scope.function, offset_of!(Function, closure), region::IMMUTABLE, Repr::Int);
                self.load_word(closure, tuple_item(index), region::IMMUTABLE, POINTER)
            }
        };
        self.path.classes.push((cell, CellObject::declared_type()));
        cell
    }

    pub(super) fn closure_access(&mut self, instr: &Instr, inputs: &[Node]) {
        let content = offset_of!(CellObject, value);
        let result = match instr.op {
            Bytecode::LoadFunction if self.scope.caller.is_some() => self.scope.function,
            Bytecode::LoadFunction => {
                let frame = self.pure(Op::Frame, &[]);
                self.load_word(frame, offset_of!(imugi_interpreter::frame::Frame, function), region::VOLATILE, POINTER)
            }
            Bytecode::LoadFreeCell => self.free_cell(instr.x as usize),
            Bytecode::MakeCell => self.new_object::<CellObject>(&[(content, region::CELL, inputs[0])]),
            _ => {
                let cell = if instr.op == Bytecode::LoadFree { self.free_cell(instr.x as usize) } else { inputs[0] };
                self.guard_bound(cell);
                self.require_type::<CellObject>(cell);
                if instr.op == Bytecode::StoreCell {
                    self.overwrite(place(content, Width::Word, region::CELL), &[cell], NULLABLE, inputs[1]);
                    return self.done();
                }
                let value = self.load_word(cell, content, region::CELL, NULLABLE);
                self.guard_bound(value);
                value
            }
        };
        self.finish(result);
    }
}
