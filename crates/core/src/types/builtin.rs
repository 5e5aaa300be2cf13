//! Builtin types: their static declarations, and what is made from those on first use.

use std::cell::Cell;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use super::{Class, Slot, Special, flags};
use crate::heap::{destroy_builtin, destroy_extended};
use crate::native::Role;
use crate::objects::*;
use crate::shape::Shape;
use crate::{Header, Native, Obj, Object, Type, Value, Visitor, Vm, name};

/// Ids and versions below this are builtin types'.
pub(super) const MAX_BUILTIN_TYPES: u32 = 1 << 12;

/// What `#[class]` declares.
pub struct TypeSpec {
    pub name: &'static str,
    pub doc: &'static str,
    pub flags: u64,
    pub base: Option<fn() -> &'static Type>,
    pub definitions: fn() -> Vec<&'static [&'static Native]>,
    /// Attributes kept in words after the base's, which read as `None` until they are set.
    pub members: &'static [&'static str],
    pub size: usize,
    pub item_size: usize,
    pub layout: fn() -> &'static Type,
    pub dealloc: unsafe extern "C" fn(*mut Header),
    pub drop: Option<unsafe fn(*mut Header)>,
    pub trace: unsafe fn(&Header, &mut Visitor<'_>),
    pub clear: unsafe fn(&Header),
    pub needs_finalizer: unsafe fn(&Header) -> bool,
}

impl TypeSpec {
    pub const fn of<T: Object>() -> TypeSpec {
        // SAFETY: these functions are only applied to instances with `T`'s layout.
        unsafe {
            TypeSpec {
                name: "",
                doc: "",
                flags: 0,
                base: None,
                definitions: Vec::new,
                members: &[],
                size: size_of::<T>(),
                item_size: 0,
                layout: T::declared_type,
                dealloc: destroy_builtin::<T>,
                drop: if std::mem::needs_drop::<T>() {
                    Some(|object| object.cast::<T>().drop_in_place())
                } else {
                    None
                },
                trace: |object, visitor| (*std::ptr::from_ref(object).cast::<T>()).trace(visitor),
                clear: |object| (*std::ptr::from_ref(object).cast::<T>()).clear_references(),
                needs_finalizer: |object| (*std::ptr::from_ref(object).cast::<T>()).needs_finalizer(),
            }
        }
    }

    /// For a subclassable type that shares `T`'s struct and may add members. Its instances come from `Vm::alloc_as`.
    pub const fn derived<T: Object>() -> TypeSpec {
        TypeSpec {
            flags: flags::SUBCLASSABLE | flags::HAVE_GC,
            base: Some(T::declared_type),
            dealloc: destroy_extended,
            ..TypeSpec::of::<T>()
        }
    }
}

/// Methods given to types that are not ready yet. Holding the lock also serialises making types ready.
static EXTENSIONS: Mutex<Vec<(&'static Type, &'static [&'static Native])>> = Mutex::new(Vec::new());

/// The ready builtin types, by id.
pub(super) static BUILTIN_TYPES: [AtomicPtr<Type>; MAX_BUILTIN_TYPES as usize] =
    [const { AtomicPtr::new(null_mut()) }; MAX_BUILTIN_TYPES as usize];

impl Type {
    pub const fn builtin(spec: &'static TypeSpec) -> Type {
        Type {
            head: Header::immortal(null()),
            item_count: 0,
            c_name: Cell::new(0),
            basic_size: Cell::new(0),
            item_size: Cell::new(0),
            dealloc: spec.dealloc,
            c_slots: Cell::new([0; 15]),
            flags: Cell::new(spec.flags | flags::IMMUTABLE),
            more_c_slots: Cell::new([0; 10]),
            base: Cell::new(null()),
            last_c_slots: Cell::new([0; 11]),
            class: AtomicPtr::new(null_mut()),
            spec,
            c_del: Cell::new(0),
            version: Cell::new(0),
            c_end: Cell::new([0; 3]),
        }
    }

    /// Adds methods to a builtin type, before any interpreter exists. They replace any of the same name.
    pub fn extend(&'static self, natives: &'static [&'static Native]) {
        assert!(self.class.load(Ordering::Acquire).is_null(), "{} is already in use", self.spec.name);
        EXTENSIONS.lock().unwrap().push((self, natives));
    }

    #[cold]
    pub(super) fn make_ready(&self) {
        static LAST_ID: AtomicU32 = AtomicU32::new(0);
        // SAFETY: heap types are born ready, so this is a static.
        let this: &'static Type = unsafe { &*std::ptr::from_ref(self) };
        let (spec, object) = (self.spec, BaseObject::declared_type());
        let base = (!self.is(object)).then(|| spec.base.map_or(object, |base| base()).ready());
        let extensions = EXTENSIONS.lock().unwrap();
        if !self.class.load(Ordering::Acquire).is_null() {
            return;
        }
        let added = extensions.iter().filter(|(class, _)| class.is(self)).map(|(_, natives)| *natives);
        let natives: Vec<&Native> = (spec.definitions)().into_iter().chain(added).flatten().copied().collect();

        let slots =
            base.map_or([const { Cell::new(Slot::MISSING) }; Special::COUNT], |base| base.parts().slots.clone());
        if base.is_some_and(|base| base.is(object)) {
            slots[Special::New as usize].set(Slot::MISSING);
        }
        let mut own = [false; Special::COUNT];
        for native in natives.iter().filter(|native| matches!(native.role, Role::Method | Role::New)) {
            if let Some(special) = Special::from_name(native.name()) {
                slots[special as usize].set(Slot::of(native));
                own[special as usize] = true;
            }
        }
        let defines = |special: Special| own[special as usize];
        if defines(Special::Eq) && !defines(Special::Hash) {
            slots[Special::Hash as usize].set(Slot::DYNAMIC);
        }

        let mut type_flags = self.flags() | flags::READY | base.map_or(0, |base| base.flags() & flags::INHERITED);
        if slots[Special::Del as usize].get().is_defined() {
            type_flags |= flags::HAS_FINALIZER;
        }
        if defines(Special::Len) && defines(Special::Add) {
            type_flags |= flags::SEQUENCE_OPERATORS;
        }
        let basic_size = base.map_or(0, Type::basic_size).max(spec.size) + spec.members.len() * size_of::<Value>();
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
        self.head.set_class(Type::declared_type());
        self.flags.set(type_flags);
        self.base.set(base.map_or(null(), std::ptr::from_ref));
        self.basic_size.set(basic_size);
        self.item_size.set(base.map_or(0, Type::item_size).max(spec.item_size));
        self.version.set(id);
        let class = Class {
            slots,
            initial_shape: Cell::new(Shape::DICT),
            instance_size: Cell::new(basic_size),
            layout: (spec.layout)(),
            builtin_base: this,
            mro: Cell::new(self.base_chain().map(std::ptr::from_ref).collect()),
            natives,
            id,
            heap: None,
        };
        BUILTIN_TYPES[id as usize].store(std::ptr::from_ref(self).cast_mut(), Ordering::Release);
        self.class.store(Box::into_raw(Box::new(class)), Ordering::Release);
        drop(extensions);
        crate::foreign::bridge().inspect(|bridge| (bridge.builtin_ready)(self));
    }

    /// The builtins that this type itself defines.
    pub fn natives(&self) -> &[&'static Native] {
        &self.parts().natives
    }

    /// The offset of a member that this builtin type or a base declares.
    pub fn member_offset(&self, name: &str) -> Option<usize> {
        self.builtin_base().base_chain().find_map(|class| {
            let from_end = class.spec.members.iter().rev().position(|member| *member == name)?;
            Some(class.basic_size() - (from_end + 1) * size_of::<Value>())
        })
    }

    pub(super) fn make_builtin_dict(&self, vm: &Vm) -> Obj<Dict> {
        let (owner, dict) = (self.builtin_base(), Dict::with_capacity(vm, self.natives().len() + 1));
        for member in self.spec.members {
            let (name, offset) = (Str::intern(member), self.member_offset(member).unwrap_or_default());
            dict.set_str(name, Member::new(vm, owner, name, offset, true).into());
        }
        for &native in self.natives() {
            let descriptor: Value = match native.role {
                Role::Method
                    if Special::from_name(native.name()).is_some()
                        && !is_plain_method(self.spec.name, native.name()) =>
                {
                    SlotWrapper::new(vm, owner, native).into()
                }
                Role::Method => MethodDescriptor::new(vm, owner, native).into(),
                Role::ClassMethod => ClassMethodDescriptor::new(vm, owner, native).into(),
                Role::New | Role::Function => BuiltinFunction::new(vm, native, owner.into()).into(),
                Role::StaticMethod => {
                    let function = crate::Field::new(BuiltinFunction::new(vm, native, owner.into()).into());
                    vm.alloc(StaticMethod { head: Header::new(), function }).into()
                }
                Role::Getter => {
                    let is_setter = |setter: &&&Native| setter.role == Role::Setter && setter.name() == native.name();
                    GetSet::new(vm, owner, native, self.natives().iter().rfind(is_setter).copied()).into()
                }
                Role::Setter => continue,
            };
            dict.set_str(Str::intern(native.name()), descriptor);
        }
        if self.slot(Special::Hash) == Slot::DYNAMIC {
            dict.set_str(Special::Hash.name(), Value::none());
        }
        if dict.get_str(name!("__doc__")).is_none() {
            let doc = self.spec.doc;
            dict.set_str(name!("__doc__"), if doc.is_empty() { Value::none() } else { Str::new(vm, doc).into() });
        }
        if let Some(module) = module_seen_by_instances(self.spec.name)
            && dict.get_str(name!("__module__")).is_none()
        {
            dict.set_str(name!("__module__"), Str::new(vm, module).into());
        }
        dict
    }
}

/// Most of CPython's modules make their types at run time, which puts `__module__` in the type's dict.
fn module_seen_by_instances(class: &str) -> Option<&str> {
    const STATIC: [&str; 8] =
        ["Token", "_contextvars", "datetime", "pickle", "string.templatelib", "types", "typing", "weakref"];
    let (module, name) = class.rsplit_once('.')?;
    (!STATIC.contains(&module) && name != "OrderedDict").then_some(module)
}

/// The special methods that CPython shows as ordinary ones, because programs often pass them around bound.
fn is_plain_method(class: &str, method: &str) -> bool {
    matches!((class, method), ("list" | "dict", "__getitem__") | ("dict" | "set" | "frozenset", "__contains__"))
}

/// Readies the types whose instances exist without being allocated.
pub(crate) fn ready_core_types() {
    static READY: std::sync::Once = std::sync::Once::new();
    READY.call_once(|| {
        Type::type_object();
        Float::type_object();
        singletons::link_types();
        Str::link_static_strings();
        Tuple::empty().head.set_class(Tuple::type_object());
    });
}
