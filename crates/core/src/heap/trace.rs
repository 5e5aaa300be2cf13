//! How the collector finds and breaks an object's references.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::obj::Reference;
use crate::{BaseObject, Dict, Field, Header, List, Obj, Object, Tuple, Type, Value};

/// Receives each counted reference that an object holds.
pub struct Visitor<'a> {
    pub visit: &'a mut dyn FnMut(&Value),
    /// Whether immediate numbers are passed on too.
    pub immediates: bool,
}

/// Something that may hold references.
pub trait Trace {
    /// Visits each reference that is held, exactly once. Missing one only keeps cycles through it alive.
    fn trace(&self, _visitor: &mut Visitor<'_>) {}

    /// Drops the references that can be dropped, to break a cycle of garbage.
    fn clear_references(&self) {}

    /// For an object whose type defines `__del__` in Rust: whether that has anything to do.
    fn needs_finalizer(&self) -> bool {
        true
    }
}

macro_rules! holds_nothing {
    ($($ty:ty),*) => { $(impl Trace for $ty {})* };
}
holds_nothing!(bool, u8, u16, u32, u64, usize, i32, i64, isize, f64, char, String);
impl<T: Copy> Trace for Cell<T> {}
impl<T: ?Sized> Trace for &'static T {}

impl Trace for Value {
    #[inline(always)]
    fn trace(&self, visitor: &mut Visitor<'_>) {
        if self.header().is_some() || visitor.immediates {
            (visitor.visit)(self);
        }
    }
}

impl<T> Trace for Obj<T> {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.as_value().trace(visitor);
    }
}

macro_rules! holds_items {
    ($($ty:ty),*) => {$(
        impl<T: Trace> Trace for $ty {
            #[inline]
            fn trace(&self, visitor: &mut Visitor<'_>) {
                self.iter().for_each(|item| item.trace(visitor));
            }
            fn clear_references(&self) {
                self.iter().for_each(Trace::clear_references);
            }
        }
    )*};
}
holds_items!(Option<T>, [T], Box<[T]>, Vec<T>, VecDeque<T>);

impl<A: Trace, B: Trace> Trace for (A, B) {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.0.trace(visitor);
        self.1.trace(visitor);
    }
}

/// What a field is left holding when it is cleared, if it can be.
pub trait Cleared: Sized {
    fn cleared() -> Option<Self>;
}

impl Cleared for Value {
    fn cleared() -> Option<Value> {
        Some(Value::none())
    }
}

impl<T> Cleared for Option<T> {
    fn cleared() -> Option<Option<T>> {
        Some(None)
    }
}

impl<T> Cleared for Obj<T> {
    fn cleared() -> Option<Obj<T>> {
        None
    }
}

impl<T: Reference + Trace + Cleared> Trace for Field<T> {
    #[inline]
    fn trace(&self, visitor: &mut Visitor<'_>) {
        // SAFETY: visitors write no field.
        unsafe { self.peek() }.trace(visitor);
    }

    fn clear_references(&self) {
        if let Some(cleared) = T::cleared() {
            self.set(cleared);
        }
    }
}

/// A cell that is borrowed belongs to an object in use, which is not garbage.
impl<T: Trace + Default> Trace for RefCell<T> {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        if let Ok(content) = self.try_borrow() {
            content.trace(visitor);
        }
    }

    fn clear_references(&self) {
        let content = self.try_borrow_mut().map(|mut content| std::mem::take(&mut *content));
        drop(content);
    }
}

/// Visits everything that a traced object refers to. Where this is inlined, the commonest layouts need no indirect call.
#[inline(always)]
pub fn trace_object(object: &Header, mut visit: impl FnMut(&Value), immediates: bool) {
    let Some(pre_header) = object.pre_header() else { return };
    let class = object.class();
    let mut visit_any = |value: &Value| {
        if value.header().is_some() || immediates {
            visit(value);
        }
    };
    // SAFETY: visiting changes no object, the class is alive, and the object has the layout that the class says.
    unsafe {
        pre_header.dict.peek().iter().for_each(|dict| visit_any(dict.as_value()));
        object.added_fields().iter().filter_map(|field| field.peek().as_ref()).for_each(&mut visit_any);
        if class.is_heap_type() {
            visit_any(&std::mem::ManuallyDrop::new(Value::from_word(class.address() as u64)));
        }
        let (spec, object) = (class.spec(), std::ptr::from_ref(object));
        let is = |builtin: &Type| std::ptr::eq(spec, builtin.spec());
        if is(Tuple::declared_type()) {
            (*object.cast::<Tuple>()).items().iter().for_each(visit_any);
        } else if is(List::declared_type()) {
            (*object.cast::<List>()).items().iter().for_each(visit_any);
        } else if is(Dict::declared_type()) {
            (*object.cast::<Dict>()).references().for_each(visit_any);
        } else if !is(BaseObject::declared_type()) {
            (spec.trace)(&*object, &mut Visitor { visit: &mut visit, immediates });
        }
    }
}

pub(super) fn clear_object(object: &Header) {
    if let Some(pre_header) = object.pre_header() {
        pre_header.dict.set(None);
        object.added_fields().clear_references();
        pre_header.shape.set(crate::shape::Shape::DICT);
        // SAFETY: the function belongs to the object's layout.
        unsafe { (object.class().spec().clear)(object) }
    }
}
