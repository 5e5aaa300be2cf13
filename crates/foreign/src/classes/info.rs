//! What a class records about its C type.

use std::cell::{Cell, RefCell};

use imugi_core::{Dict, Field, Header, Obj, Result, Type, Value, Vm, class, name};

use super::CField;
use crate::call::Prototype;
use crate::scalar::Scalar;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Simple(Scalar),
    Array,
    Pointer,
    Structure,
    Union,
    Function,
}

#[class(name = "_ctypes.StgInfo", gc)]
pub struct Info {
    #[untraced]
    pub kind: Kind,
    pub size: Cell<usize>,
    pub alignment: Cell<usize>,
    /// How many parts a value has that may each keep an object alive.
    pub length: Cell<usize>,
    /// In the syntax of PEP 3118. An array has its innermost item's.
    pub format: RefCell<String>,
    /// What an array holds, or a pointer points to.
    pub item: Field<Option<Obj<Type>>>,
    /// Those of the base classes come first.
    pub fields: RefCell<Vec<Obj<CField>>>,
    pub prototype: Field<Option<Obj<Prototype>>>,
    pub pointer_class: Field<Option<Value>>,
    /// Weak references to the classes of arrays of this one, by length.
    pub array_classes: Field<Option<Obj<Dict>>>,
    /// Whether the layout has been relied on, so that `_fields_` can no longer be set.
    pub is_final: Cell<bool>,
    /// Whether values are handed out as Python's own, as they are for the direct subclasses of `_SimpleCData`.
    pub is_fundamental: Cell<bool>,
    pub has_pointer: Cell<bool>,
}

impl Info {
    /// `None` for an abstract class, and for any that is not ctypes'.
    #[inline]
    pub fn of(class: &Type) -> Option<Obj<Info>> {
        class.head.pre_header()?.dict.get()?.value_at(0)?.into_obj().ok()
    }

    #[inline]
    pub fn concrete(vm: &Vm, class: &Type) -> Result<Obj<Info>> {
        Info::of(class).ok_or_else(|| vm.type_error("abstract class"))
    }

    /// Records a class's type in the place that other objects have for their `__dict__`.
    pub fn attach(
        vm: &Vm,
        class: &Type,
        kind: Kind,
        [size, alignment, length]: [usize; 3],
        format: String,
    ) -> Result<Obj<Info>> {
        let free = class.head.pre_header().filter(|place| class.is_heap_type() && !place.dict.is_set());
        let place =
            free.ok_or_else(|| vm.system_error(format!("StgInfo of '{}' is already initialized.", class.full_name())))?;
        let (item, fields, prototype, pointer_class, array_classes, is_final, is_fundamental) = Default::default();
        let has_pointer = matches!(kind, Kind::Pointer | Kind::Function)
            || matches!(kind, Kind::Simple(scalar) if scalar.is_pointer());
        let info = vm.alloc(Info {
            head: Header::new(),
            kind,
            size: size.into(),
            alignment: alignment.into(),
            length: length.into(),
            format: format.into(),
            item,
            fields,
            prototype,
            pointer_class,
            array_classes,
            is_final,
            is_fundamental,
            has_pointer: has_pointer.into(),
        });
        let holder = Dict::new(vm);
        holder.set_str(name!("info"), info.clone().into());
        place.dict.set(Some(holder));
        Ok(info)
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let Kind::Simple(scalar) = self.kind { Some(scalar) } else { None }
    }

    pub fn fundamental(&self) -> Option<Scalar> {
        self.scalar().filter(|_| self.is_fundamental.get())
    }

    pub fn code(&self) -> Option<u8> {
        self.scalar().map(|scalar| scalar.code)
    }

    pub fn item_info(&self) -> Option<Obj<Info>> {
        Info::of(&*self.item.get()?)
    }

    pub fn item_code(&self) -> Option<u8> {
        self.item_info()?.code()
    }

    pub fn has_item(&self, other: &Info) -> bool {
        self.item.get().zip(other.item.get()).is_some_and(|(own, other)| own.is(&other))
    }

    /// The lengths of nested arrays, and the size of their innermost item.
    pub fn shape(&self) -> (Vec<usize>, usize) {
        let (mut shape, mut inner) = (Vec::new(), imugi_core::Object::to_obj(self));
        while let Some(item) = inner.item_info().filter(|_| inner.kind == Kind::Array) {
            shape.push(inner.length.get());
            inner = item;
        }
        (shape, inner.size.get())
    }
}
