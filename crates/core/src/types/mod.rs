//! Type objects.
//!
//! `Type` is CPython's `PyTypeObject`; everything of our own is in the `Class` that it points to. Builtin types are
//! immortal statics, written once when the process first uses them. Their dicts belong to each interpreter.

mod builtin;
mod heap_type;
mod lookup;
mod special;

use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, Ordering};

pub use builtin::TypeSpec;
pub(crate) use builtin::ready_core_types;
pub use heap_type::TypeLayout;
pub use lookup::AttributeCell;
pub(crate) use lookup::TypeTables;
pub use special::{Slot, Special};

use crate::shape::Shape;
use crate::{Dict, Field, Header, Obj, Object, Str, Tuple, Value, class};

/// The bits of `tp_flags`. Those above 32 are ours.
pub mod flags {
    pub const MANAGED_WEAKREFS: u64 = 1 << 3;
    pub const MANAGED_DICT: u64 = 1 << 4;
    pub const SEQUENCE: u64 = 1 << 5;
    pub const MAPPING: u64 = 1 << 6;
    pub const IMMUTABLE: u64 = 1 << 8;
    pub const HEAP_TYPE: u64 = 1 << 9;
    pub const SUBCLASSABLE: u64 = 1 << 10;
    pub const READY: u64 = 1 << 12;
    pub const HAVE_GC: u64 = 1 << 14;
    /// `descriptor.__get__(obj)(*args)` is `descriptor(obj, *args)`.
    pub const METHOD_DESCRIPTOR: u64 = 1 << 17;
    pub const ABSTRACT: u64 = 1 << 20;
    pub const MATCH_SELF: u64 = 1 << 22;
    pub const INT: u64 = 1 << 24;
    pub const LIST: u64 = 1 << 25;
    pub const TUPLE: u64 = 1 << 26;
    pub const BYTES: u64 = 1 << 27;
    pub const STR: u64 = 1 << 28;
    pub const DICT: u64 = 1 << 29;
    pub const EXCEPTION: u64 = 1 << 30;
    pub const TYPE: u64 = 1 << 31;
    pub const HAS_FINALIZER: u64 = 1 << 32;
    /// The native `+` and `*` are a sequence's, which yield to the other operand's.
    pub const SEQUENCE_OPERATORS: u64 = 1 << 33;
    /// `__getitem__` takes no positions, although the type is not a mapping.
    pub const KEYED: u64 = 1 << 40;
    /// Instances have a part that C lays out.
    pub const FOREIGN: u64 = 1 << 34;
    pub const DEFINED_IN_C: u64 = 1 << 35;
    pub const INHERITED: u64 = FOREIGN
        | MANAGED_WEAKREFS
        | MANAGED_DICT
        | SEQUENCE
        | MAPPING
        | HAVE_GC
        | MATCH_SELF
        | 0xff << 24
        | SEQUENCE_OPERATORS;
}

/// type(object) -> the object's type
/// type(name, bases, dict, **kwds) -> a new type
#[class(name = "type", export = "PyType_Type", methods = [crate::ops::attribute::TYPE_ATTRIBUTES,
        crate::ops::call::TYPE_CALL],
        flag = TYPE, subclassable, own_trace, weakrefs, size = 936)]
pub struct Type {
    item_count: usize,
    c_name: Cell<usize>,
    basic_size: Cell<usize>,
    item_size: Cell<usize>,
    c_slots: Cell<[usize; 15]>,
    flags: Cell<u64>,
    more_c_slots: Cell<[usize; 10]>,
    /// Counted, in a heap type.
    base: Cell<*const Type>,
    last_c_slots: Cell<[usize; 11]>,
    /// Null until a builtin type is ready.
    class: AtomicPtr<Class>,
    spec: &'static TypeSpec,
    /// Unlike C's `tp_dealloc`, it never runs Python.
    pub(crate) dealloc: unsafe extern "C" fn(*mut Header),
    c_del: Cell<usize>,
    /// Names this state of the type and its bases: it changes whenever a cached look-up could go stale.
    version: Cell<u32>,
    c_end: Cell<[usize; 3]>,
}

const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<Type>() == 416 && offset_of!(Type, dealloc) == 368 && offset_of!(Type, flags) == 168);
    assert!(offset_of!(Type, base) == 256 && offset_of!(Type, class) == 352 && offset_of!(Type, version) == 384);
};

// SAFETY: only builtin types are shared. They are written under a lock before they are published, and never again.
unsafe impl Sync for Type {}

/// The part of a type that C does not see.
struct Class {
    slots: [Cell<Slot>; Special::COUNT],
    initial_shape: Cell<Shape>,
    instance_size: Cell<usize>,
    /// The builtin type whose struct instances begin with.
    layout: &'static Type,
    builtin_base: &'static Type,
    /// The type itself, then its ancestors. None of these is counted: `HeapParts::mro` keeps them alive.
    /// Interpreters read a builtin type's at the same time, so it cannot have a `RefCell`'s flag.
    mro: Cell<Box<[*const Type]>>,
    natives: Vec<&'static crate::Native>,
    /// A small number by which profiles name the type without keeping it alive.
    id: u32,
    heap: Option<HeapParts>,
}

pub struct HeapParts {
    pub name: Field<Obj<Str>>,
    pub qualname: Field<Obj<Str>>,
    pub bases: Field<Obj<Tuple>>,
    mro: Field<Option<Obj<Tuple>>>,
    dict: Obj<Dict>,
}

/// The base class of every class.
#[class(name = "object", export = "PyBaseObject_Type", methods = [crate::ops::attribute::OBJECT_ATTRIBUTES],
        subclassable)]
pub struct BaseObject {}

impl Type {
    pub const FLAGS_OFFSET: usize = std::mem::offset_of!(Type, flags);
    pub const VERSION_OFFSET: usize = std::mem::offset_of!(Type, version);

    const WEAK_LIST_OFFSET: usize = 208;
    const DICT_OFFSET: usize = 288;
    const C_MRO: usize = 344;

    /// # Safety
    /// `offset` is that of a word that only C and the C API give a meaning to, and the type has it.
    #[inline(always)]
    pub unsafe fn c_word(&self, offset: usize) -> &Cell<usize> {
        // SAFETY: the caller's promise.
        unsafe { &*((self.address() + offset) as *const Cell<usize>) }
    }

    /// `tp_doc`, which C may fill in at any time.
    pub fn c_doc(&self) -> Option<String> {
        // SAFETY: it is a field of `PyTypeObject`, and is null or text that a NUL ends.
        unsafe {
            let text = self.has_flag(flags::DEFINED_IN_C).then(|| self.c_word(176).get()).filter(|&text| text != 0)?;
            Some(std::ffi::CStr::from_ptr(text as *const _).to_string_lossy().into())
        }
    }

    #[inline]
    fn foreign_offset(&self, field: usize) -> Option<usize> {
        // SAFETY: callers name a field of `PyTypeObject`.
        self.has_flag(flags::FOREIGN).then(|| unsafe { self.c_word(field) }.get()).filter(|&offset| offset as isize > 0)
    }

    /// Where instances keep their dict, if C chose the place.
    #[inline]
    pub fn dict_offset(&self) -> Option<usize> {
        self.foreign_offset(Type::DICT_OFFSET)
    }

    /// The word of an instance by which C tells whether there are weak references to clear.
    pub fn weak_list_offset(&self) -> Option<usize> {
        self.foreign_offset(Type::WEAK_LIST_OFFSET)
    }

    /// Whether instances have a `__dict__`.
    pub fn gives_dict(&self) -> bool {
        self.has_flag(flags::MANAGED_DICT) || self.dict_offset().is_some()
    }

    pub fn allows_weak_references(&self) -> bool {
        self.has_flag(flags::MANAGED_WEAKREFS) || self.weak_list_offset().is_some()
    }

    /// Makes sure that a builtin type can be used. Types that have instances, and `Object::type_object`, already can.
    #[inline(always)]
    pub fn ready(&self) -> &Type {
        if self.class.load(Ordering::Acquire).is_null() {
            self.make_ready();
        }
        self
    }

    #[inline(always)]
    fn parts(&self) -> &Class {
        // SAFETY: the pointer is null or to the type's own part, and a ready type has one.
        unsafe { self.class.load(Ordering::Acquire).as_ref().unwrap_or_else(|| self.ready().ready_parts()) }
    }

    /// # Safety
    /// The type is ready.
    #[inline(always)]
    unsafe fn ready_parts(&self) -> &Class {
        // SAFETY: the pointer is set once, before the type counts as ready.
        unsafe { &**self.class.as_ptr() }
    }

    #[inline(always)]
    pub fn is(&self, other: &Type) -> bool {
        std::ptr::eq(self, other)
    }

    #[inline(always)]
    pub fn flags(&self) -> u64 {
        self.flags.get()
    }

    /// Whether any of these flags is set.
    #[inline(always)]
    pub fn has_flag(&self, flags: u64) -> bool {
        self.flags.get() & flags != 0
    }

    #[inline(always)]
    pub fn is_heap_type(&self) -> bool {
        self.has_flag(flags::HEAP_TYPE)
    }

    /// The declaration of the nearest builtin base. A type that only adds members repeats its base's layout there.
    #[inline(always)]
    pub fn spec(&self) -> &'static TypeSpec {
        self.spec
    }

    #[inline(always)]
    pub fn version(&self) -> u32 {
        self.version.get()
    }

    #[inline]
    pub fn id(&self) -> u32 {
        self.parts().id
    }

    /// The size of the builtin layout and the members.
    #[inline(always)]
    pub fn basic_size(&self) -> usize {
        self.basic_size.get()
    }

    pub fn item_size(&self) -> usize {
        self.item_size.get()
    }

    /// The basic size, with the room that new instances get for inline attributes.
    #[inline(always)]
    pub fn instance_size(&self) -> usize {
        self.parts().instance_size.get()
    }

    #[inline(always)]
    pub fn initial_shape(&self) -> Shape {
        self.parts().initial_shape.get()
    }

    /// The builtin type whose struct instances begin with.
    #[inline(always)]
    pub fn layout(&self) -> &'static Type {
        self.parts().layout
    }

    /// This type if it is builtin, or else the first builtin one along `__base__`.
    pub fn builtin_base(&self) -> &'static Type {
        self.parts().builtin_base
    }

    /// `__base__`.
    #[inline(always)]
    pub fn base(&self) -> Option<&Type> {
        // SAFETY: a type keeps its base alive.
        unsafe { self.base.get().as_ref() }
    }

    /// This type, its `__base__`, and so on.
    #[inline(always)]
    pub fn base_chain(&self) -> impl Iterator<Item = &Type> {
        std::iter::successors(Some(self), |class| class.base())
    }

    /// The nearest type along `__base__` that adds fields to instances.
    pub fn solid_base(&self) -> &Type {
        let adds_to =
            |class: &Type, base: &Type| base.basic_size() != class.basic_size() || !base.layout().is(class.layout());
        self.ready().base_chain().find(|class| class.base().is_none_or(|base| adds_to(class, base))).unwrap_or(self)
    }

    #[inline(always)]
    pub fn has_layout<T: Object>(&self) -> bool {
        if T::SUBCLASS_FLAG != 0 {
            self.has_flag(T::SUBCLASS_FLAG)
        } else {
            // C may reach a builtin layout through another of its bases.
            self.base_chain().any(|class| class.is(T::declared_type()))
                || self.has_flag(flags::FOREIGN) && self.layout().is(T::declared_type())
        }
    }

    /// Whether `other` is in the method resolution order.
    #[inline]
    pub fn is_subtype(&self, other: &Type) -> bool {
        // SAFETY: the order is not replaced during the search.
        self.is(other) || unsafe { &*self.parts().mro.as_ptr() }.iter().any(|&class| std::ptr::eq(class, other))
    }

    /// The method resolution order.
    pub fn mro(&self) -> Vec<Obj<Type>> {
        (0..).map_while(|index| self.ancestor(index)).collect()
    }

    fn ancestor(&self, index: usize) -> Option<Obj<Type>> {
        // SAFETY: the order is not replaced meanwhile, and the type keeps its ancestors alive.
        unsafe { Some((**(&*self.parts().mro.as_ptr()).get(index)?).to_obj()) }
    }

    #[inline(always)]
    pub fn slot(&self, special: Special) -> Slot {
        self.parts().slots[special as usize].get()
    }

    /// Whether the special method is defined.
    #[inline(always)]
    pub fn has(&self, special: Special) -> bool {
        self.slot(special).is_defined()
    }

    pub fn heap_parts(&self) -> Option<&HeapParts> {
        self.parts().heap.as_ref()
    }

    /// `tp_name`: a builtin type's includes its module.
    pub fn full_name(&self) -> String {
        self.heap_parts()
            .filter(|_| !self.has_flag(flags::DEFINED_IN_C))
            .map_or_else(|| self.spec.name.into(), |parts| parts.name.get().to_string())
    }

    /// `__name__`.
    pub fn short_name(&self) -> String {
        self.heap_parts().map_or_else(
            || self.spec.name.rsplit('.').next().unwrap_or_default().into(),
            |parts| parts.name.get().to_string(),
        )
    }

    /// `__qualname__`.
    pub fn qualified_name(&self) -> String {
        self.heap_parts().map_or_else(|| self.short_name(), |parts| parts.qualname.get().to_string())
    }

    /// `__module__`.
    pub fn module(&self, vm: &crate::Vm) -> Option<Value> {
        match self.heap_parts().filter(|_| self.is_heap_type()) {
            Some(parts) => parts.dict.get_str(crate::name!("__module__")),
            None => Some(Str::new(vm, self.spec.name.rsplit_once('.').map_or("builtins", |(module, _)| module)).into()),
        }
    }

    /// The qualified name, after the module's unless that is `builtins` or `__main__`.
    pub fn dotted_name(&self, vm: &crate::Vm) -> String {
        match self.module(vm).as_ref().and_then(Value::downcast::<Str>) {
            Some(module) if !module.is("builtins") && !module.is("__main__") => {
                format!("{module}.{}", self.qualified_name())
            }
            _ => self.qualified_name(),
        }
    }
}

impl crate::Value {
    /// The slot of the value's type.
    #[inline(always)]
    pub fn slot(&self, special: Special) -> Slot {
        // SAFETY: a type that has an instance is ready.
        unsafe { self.class().ready_parts() }.slots[special as usize].get()
    }

    /// Whether the value's type has the same special method as `T`, which is one of the core's types.
    #[inline(always)]
    pub(crate) fn inherits<T: crate::Object>(&self, special: Special) -> bool {
        // SAFETY: the core's types are ready before there is any value.
        self.slot(special) == unsafe { T::declared_type().ready_parts() }.slots[special as usize].get()
    }
}
