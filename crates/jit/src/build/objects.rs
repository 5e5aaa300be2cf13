//! Allocating objects inline, and the cells of closures.

use std::mem::offset_of;

use imugi_core::heap::{Heap, LARGEST_CELL, PRE_HEADER, PreHeader};
use imugi_core::shape::Shape;
use imugi_core::{BuiltinFunction, CellObject, Complex, List, Object, Tuple, Type, Value, type_flags};
use imugi_interpreter::Function;
use imugi_interpreter::body::{Instr, Op as Bytecode, seen};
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
    pub(super) fn allocate(&mut self, class: &Type, size: usize, fields: Vec<(Place, Node)>) -> Node {
        self.allocate_pinned(class, size, fields, false)
    }

    /// With `is_pinned`, the allocation is never removed.
    pub(super) fn allocate_pinned(
        &mut self,
        class: &Type,
        size: usize,
        mut fields: Vec<(Place, Node)>,
        is_pinned: bool,
    ) -> Node {
        let is_traced = class.has_flag(type_flags::HAVE_GC);
        fields.push((place(8, Width::Word, self.class_region(class)), self.watch_class(class)));
        if is_traced {
            let (zero, shape) = (self.int(0), self.shape(class.initial_shape()));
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
            is_pinned,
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
        self.new_tuple_as(Tuple::type_object(), items)
    }

    /// The class adds nothing to a tuple's layout.
    pub(super) fn new_tuple_as(&mut self, class: &Type, items: &[Node]) -> Node {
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
        self.allocate(class, tuple_item(items.len()), fields)
    }

    /// What a field was given, if the unit has allocated this exact `T`.
    pub(super) fn initial_field<T: Object>(&self, object: Node, offset: usize) -> Option<Node> {
        let Op::New(layout) = self.graph[object].op else { return None };
        self.allocated.get(&object).filter(|class| class.is(T::declared_type()))?;
        let position = self.graph.layout(layout).fields.iter().position(|field| field.offset as usize == offset)?;
        Some(self.graph[object].operands[position])
    }

    /// The items of an exact tuple that is constant, or that the unit has allocated.
    pub(super) fn known_items(&mut self, tuple: Node) -> Option<Vec<Node>> {
        if let Some(constant) = self.value_of(tuple) {
            let items = constant.exact::<Tuple>().filter(|tuple| tuple.len() <= MAX_INLINE_TUPLE)?.items();
            return Some(items.iter().map(|item| self.constant(item)).collect());
        }
        self.initial_field::<Tuple>(tuple, LENGTH)?;
        Some((0..).map_while(|index| self.initial_field::<Tuple>(tuple, tuple_item(index))).collect())
    }

    pub(super) fn new_list(&mut self, items: &[Node]) -> Node {
        if items.is_empty() {
            let zero = self.int(0);
            let fields =
                [(LENGTH, Width::Size), (List::ITEMS_OFFSET, Width::Word), (List::CAPACITY_OFFSET, Width::Size)];
            let fields = fields.map(|(offset, width)| (place(offset, width, region::LIST), zero));
            return self.allocate(List::type_object(), size_of::<List>(), fields.into());
        }
        let array = self.scratch(size_of::<Value>() * items.len());
        for (index, &item) in items.iter().enumerate() {
            self.store(array, index * size_of::<Value>(), Width::Word, region::VOLATILE, item);
        }
        let (vm, count) = (self.pure(Op::Vm, &[]), self.int(items.len() as i64));
        let list = self.call_leaf(
            helpers::build_list as _,
            Effects::Writes(0),
            Repr::Object(Kinds::MORTAL),
            &[vm, array, count],
        );
        self.path.classes.push((list, List::declared_type()));
        list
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
            _ => self.new_list(inputs),
        };
        self.finish(result);
    }

    pub(super) fn function_object(&mut self) -> Node {
        if self.scope.caller.is_some() {
            return self.scope.function;
        }
        let frame = self.pure(Op::Frame, &[]);
        self.load_word(frame, offset_of!(imugi_interpreter::frame::Frame, function), region::VOLATILE, POINTER)
    }

    fn free_cell(&mut self, index: usize) -> Node {
        let function = self.value_of(self.scope.function).and_then(|function| function.into_obj::<Function>().ok());
        let cell = match function.and_then(|function| function.closure.get()) {
            Some(closure) => self.constant(&closure.items()[index]),
            None => {
                let repr = if self.scope.caller.is_some() { POINTER } else { Repr::Int };
                let closure =
                    self.load_word(self.scope.function, offset_of!(Function, closure), region::IMMUTABLE, repr);
                self.load_word(closure, tuple_item(index), region::IMMUTABLE, POINTER)
            }
        };
        self.path.classes.push((cell, CellObject::declared_type()));
        cell
    }

    pub(super) fn closure_access(&mut self, instr: &Instr, inputs: &[Node]) {
        let content = offset_of!(CellObject, value);
        let result = match instr.op {
            Bytecode::LoadFunction => self.function_object(),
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
                // A closure's functions and classes are seldom rebound.
                let current = self.value_of(cell).and_then(|cell| cell.exact::<CellObject>()?.value.get());
                let is_code = |value: &Value| {
                    value.is_exactly::<Function>()
                        || value.is_exactly::<BuiltinFunction>()
                        || value.downcast::<Type>().is_some()
                };
                match current.filter(|current| self.may_speculate() && is_code(current)) {
                    Some(current) => {
                        let is_same = self.is_value(value, &current);
                        self.guard(is_same, Reason::Callee);
                        self.constant(&current)
                    }
                    None => value,
                }
            }
        };
        self.finish(result);
    }
}
