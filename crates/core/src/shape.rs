//! Shapes (hidden classes), and the attributes that instances keep inline.
//!
//! An instance of a pure-Python class keeps its attributes in words after its members, in the order that its shape
//! gives. It moves them to a real dict for good when it runs out of room, or has its `__dict__` read.

use std::cell::{Cell, RefCell};

use hashbrown::HashMap;

use crate::{Dict, Field, Header, Obj, Object, Str, Value, Vm, type_flags};

/// The most attributes that an instance keeps inline.
pub const MAX_INLINE: usize = 56;
/// Shapes are never freed, so there is a limit to them.
const MAX_SHAPES: usize = 1 << 18;
const POSITIONS: usize = 512;

/// An index into the interpreter's shapes, above the number of attributes in the low byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Shape(pub u32);

struct ShapeInfo {
    parent: Shape,
    name: Option<&'static Str>,
    capacity: u8,
    /// The transition that was made last, which saves a look-up.
    recent: Cell<Option<(&'static Str, Shape)>>,
}

pub(crate) struct Shapes {
    infos: RefCell<Vec<ShapeInfo>>,
    transitions: RefCell<HashMap<(Shape, usize), Shape>>,
    /// Recent answers of `Shape::position`: the shape, one more than the position or else 0, and the name.
    positions: Box<[Cell<(u32, u32, usize)>; POSITIONS]>,
}

impl Shapes {
    pub(crate) fn new() -> Shapes {
        let roots = (0..=MAX_INLINE as u8).map(|capacity| ShapeInfo {
            parent: Shape::DICT,
            name: None,
            capacity,
            recent: Cell::new(None),
        });
        // SAFETY: the entries are integers, and no name is at address 0.
        let positions = unsafe { Box::new_zeroed().assume_init() };
        Shapes { infos: RefCell::new(roots.collect()), transitions: RefCell::default(), positions }
    }
}

impl Shape {
    /// No attribute is inline; any that exist are in the pre-header's dict.
    pub const DICT: Shape = Shape::empty(0);

    pub const fn empty(capacity: usize) -> Shape {
        Shape((capacity as u32) << 8)
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.0 as usize & 0xff
    }

    fn index(self) -> usize {
        self.0 as usize >> 8
    }

    pub fn capacity(self, vm: &Vm) -> usize {
        vm.interpreter.shapes.infos.borrow()[self.index()].capacity.into()
    }

    /// The position of an interned name's value.
    #[inline]
    pub fn position(self, vm: &Vm, name: &Str) -> Option<usize> {
        let entry = &vm.interpreter.shapes.positions[(self.index().wrapping_mul(37) ^ name.address() >> 4) % POSITIONS];
        if (entry.get().0, entry.get().2) != (self.0, name.address()) {
            entry.set((self.0, self.search(vm, name).map_or(0, |position| position as u32 + 1), name.address()));
        }
        (entry.get().1 as usize).checked_sub(1)
    }

    fn search(mut self, vm: &Vm, name: &Str) -> Option<usize> {
        let infos = vm.interpreter.shapes.infos.borrow();
        loop {
            let info = &infos[self.index()];
            if info.name?.address() == name.address() {
                return Some(info.parent.count());
            }
            self = info.parent;
        }
    }

    /// The names, in order.
    pub fn names(self, vm: &Vm) -> Vec<&'static Str> {
        let infos = vm.interpreter.shapes.infos.borrow();
        let chain = std::iter::successors(Some(&infos[self.index()]), |info| Some(&infos[info.parent.index()]));
        let mut names: Vec<_> = chain.map_while(|info| info.name).collect();
        names.reverse();
        names
    }

    /// The shape after deleting the attribute at a position, if shapes have not run out.
    fn without(self, vm: &Vm, position: usize) -> Option<Shape> {
        let (parent, name) =
            vm.interpreter.shapes.infos.borrow().get(self.index()).map(|info| (info.parent, info.name))?;
        if parent.count() == position { Some(parent) } else { parent.without(vm, position)?.with(vm, name?) }
    }

    /// The shape after adding an attribute, if there is room for it.
    #[inline]
    pub fn with(self, vm: &Vm, name: &'static Str) -> Option<Shape> {
        let infos = &vm.interpreter.shapes.infos;
        let recent = infos.borrow()[self.index()].recent.get().filter(|(known, _)| known.address() == name.address());
        let remember = |&next: &Shape| infos.borrow()[self.index()].recent.set(Some((name, next)));
        recent.map(|(_, next)| next).or_else(|| self.transition(vm, name).inspect(remember))
    }

    fn transition(self, vm: &Vm, name: &'static Str) -> Option<Shape> {
        let shapes = &vm.interpreter.shapes;
        if let Some(&known) = shapes.transitions.borrow().get(&(self, name.address())) {
            return Some(known);
        }
        let mut infos = shapes.infos.borrow_mut();
        let capacity = infos[self.index()].capacity;
        if self.count() == capacity.into() || infos.len() == MAX_SHAPES {
            return None;
        }
        let next = Shape((infos.len() << 8 | (self.count() + 1)) as u32);
        infos.push(ShapeInfo { parent: self, name: Some(name), capacity, recent: Cell::new(None) });
        shapes.transitions.borrow_mut().insert((self, name.address()), next);
        Some(next)
    }
}

impl Header {
    /// # Safety
    /// The object has a word for a member or attribute at `offset`.
    #[inline(always)]
    pub unsafe fn field_at(&self, offset: usize) -> &Field<Option<Value>> {
        // SAFETY: the caller's promise.
        unsafe { &*((std::ptr::from_ref(self) as usize + offset) as *const Field<Option<Value>>) }
    }

    /// The members, then the inline attributes.
    #[inline(always)]
    pub fn added_fields(&self) -> &[Field<Option<Value>>] {
        let (class, inline) = (self.class(), self.pre_header().map_or(0, |pre_header| pre_header.shape.get().count()));
        let start = class.spec().size;
        // SAFETY: members fill the words from the end of the layout to the basic size, and attributes follow.
        unsafe { std::slice::from_raw_parts(self.field_at(start), (class.basic_size() - start) / 8 + inline) }
    }

    fn inline_attribute(&self, position: usize) -> &Field<Option<Value>> {
        // SAFETY: callers pass positions below the shape's capacity.
        unsafe { self.field_at(self.class().basic_size() + position * size_of::<Value>()) }
    }

    fn attribute_store(&self) -> Option<&crate::heap::PreHeader> {
        self.pre_header().filter(|_| self.class().has_flag(type_flags::MANAGED_DICT))
    }

    /// Where the instance's dict is, once it has one.
    pub fn dict_field(&self) -> Option<&Field<Option<Obj<Dict>>>> {
        // SAFETY: the class's instances have a word for a dict there.
        let foreign = || Some(unsafe { &*std::ptr::from_ref(self.field_at(self.class().dict_offset()?)).cast() });
        self.attribute_store().map(|store| &store.dict).or_else(foreign)
    }

    /// An attribute of the instance itself.
    pub fn own_attribute(&self, vm: &Vm, name: &Str) -> Option<Value> {
        let Some(store) = self.attribute_store() else { return self.dict_field()?.get()?.get_str(name) };
        match store.shape.get() {
            Shape::DICT => store.dict.get()?.get_str(name),
            shape => self.inline_attribute(shape.position(vm, name.interned()?)?).get(),
        }
    }

    /// Returns false if the instance cannot have attributes.
    pub fn set_own_attribute(&self, vm: &Vm, name: &Str, value: Value) -> bool {
        if let Some(store) = self.attribute_store()
            && let shape = store.shape.get()
            && shape != Shape::DICT
            && let Some(name) = name.interned()
        {
            if let Some(position) = shape.position(vm, name) {
                self.inline_attribute(position).set(Some(value));
                return true;
            }
            if let Some(next) = shape.with(vm, name) {
                // The word held nothing of ours.
                std::mem::forget(self.inline_attribute(shape.count()).replace(Some(value)));
                store.shape.set(next);
                return true;
            }
            self.class().reserve_attributes(vm, shape.count() + 4);
        }
        self.instance_dict(vm).inspect(|dict| dict.set_str(name, value)).is_some()
    }

    /// Returns whether the instance had the attribute.
    pub fn delete_own_attribute(&self, vm: &Vm, name: &Str) -> bool {
        if let Some(store) = self.attribute_store().filter(|store| store.shape.get() != Shape::DICT) {
            let shape = store.shape.get();
            let Some(position) = name.interned().and_then(|name| shape.position(vm, name)) else { return false };
            if let Some(rest) = shape.without(vm, position) {
                let _old = self.inline_attribute(position).take();
                (position..rest.count())
                    .for_each(|later| self.inline_attribute(later).set(self.inline_attribute(later + 1).take()));
                store.shape.set(rest);
                return true;
            }
        }
        self.instance_dict(vm).and_then(|dict| dict.remove_str(name)).is_some()
    }

    /// The instance's `__dict__`, if its type gives it one.
    pub fn instance_dict(&self, vm: &Vm) -> Option<Obj<Dict>> {
        let field = self.dict_field()?;
        if !field.is_set() {
            let shape = self.attribute_store().map(|store| store.shape.replace(Shape::DICT));
            let dict = Dict::with_capacity(vm, shape.map_or(0, Shape::count));
            for (position, name) in shape.unwrap_or(Shape::DICT).names(vm).into_iter().enumerate() {
                dict.set_str(name, self.inline_attribute(position).take().unwrap_or_default());
            }
            field.set(Some(dict));
        }
        field.get()
    }

    /// Replaces the instance's `__dict__`. Returns false if its type gives it none.
    pub fn set_instance_dict(&self, dict: Option<Obj<Dict>>) -> bool {
        let inline = self.attribute_store().map_or(0, |store| store.shape.replace(Shape::DICT).count());
        (0..inline).for_each(|position| self.inline_attribute(position).set(None));
        self.dict_field().map(|field| field.set(dict)).is_some()
    }
}
