//! The six kinds of ctypes class, their metaclasses, and what each class records about its C type.

mod array;
mod field;
mod info;
mod meta;
mod pointer;
mod sequence;
mod simple;
mod structure;

use std::cell::RefCell;

pub use field::CField;
use imugi_core::native::Role;
use imugi_core::{
    Args, Dict, GetSet, MethodDescriptor, Module, Native, Obj, Object, Result, Str, Tuple, Type, Value, Vm,
};
use imugi_core::{name, type_flags};
pub use info::{Info, Kind};

use crate::data::Data;

/// The first two of the families in `add_classes`, whose classes are made here as well as by programs.
#[derive(Clone, Copy)]
pub enum Family {
    Simple,
    Array,
}

/// The base class of each family.
#[derive(Default)]
struct Bases(RefCell<Vec<Obj<Type>>>);

impl Family {
    pub fn base(self, vm: &Vm) -> Obj<Type> {
        vm.state::<Bases>().0.borrow()[self as usize].clone()
    }
}

/// Gives a class methods and properties that are written for instances of `owner`, which it derives from.
fn add_natives(vm: &Vm, class: &Type, owner: &'static Type, natives: &[&'static Native]) -> Result<()> {
    for native in natives {
        let setter = natives.iter().find(|other| other.role == Role::Setter && other.name() == native.name());
        let descriptor = match native.role {
            Role::Getter => GetSet::new(vm, class, native, setter.copied()).into(),
            Role::Setter => continue,
            _ => MethodDescriptor::new(vm, owner, native).into(),
        };
        set_plainly(vm, class, Str::intern(native.name()), descriptor)?;
    }
    Ok(())
}

/// `type.__setattr__`, whatever the metaclass does instead.
fn set_plainly(vm: &Vm, class: &Type, name: &Str, value: Value) -> Result<()> {
    vm.call_method(&Type::type_object().into(), name!("__setattr__"), &[class.into(), name.into(), value]).map(drop)
}

/// A class that its metaclass has not initialised, which leaves it abstract.
fn blank_class(vm: &Vm, meta: &Type, name: &str, bases: Obj<Tuple>, namespace: Obj<Dict>) -> Result<Obj<Type>> {
    let arguments = [meta.into(), Str::new(vm, name).into(), bases.into(), namespace.into()];
    let class =
        vm.call_args(&vm.get_attr(&Type::type_object().into(), name!("__new__"))?, Args::new(&arguments, None))?;
    class.into_obj().map_err(|_| vm.type_error("the metaclass did not make a class"))
}

fn define(vm: &Vm, meta: &Type, name: &str, base: &Type, natives: &[&[&'static Native]]) -> Result<Obj<Type>> {
    let (namespace, owner) = (Dict::new(vm), base.builtin_base());
    namespace.set_str(name!("__module__"), name!("_ctypes").into());
    namespace.set_str(name!("__slots__"), Tuple::empty().into());
    let class = blank_class(vm, meta, name, Tuple::new(vm, [base.into()]), namespace)?;
    vm.del_attr(class.as_value(), name!("__slots__"))?;
    add_natives(vm, &class, owner, &natives.concat())?;
    Ok(class)
}

pub fn add_classes(vm: &Vm, module: &Module) -> Result<()> {
    let families: [(_, &[_], _, &[_]); _] = [
        ("PyCSimpleType", &[simple::META], "_SimpleCData", &[simple::METHODS]),
        ("PyCArrayType", &[array::META], "Array", &[array::METHODS]),
        ("PyCPointerType", &[pointer::META], "_Pointer", &[pointer::METHODS]),
        ("PyCStructType", &[structure::STRUCTURE_META, structure::META], "Structure", &[structure::METHODS]),
        ("UnionType", &[structure::UNION_META, structure::META], "Union", &[structure::METHODS]),
        ("PyCFuncPtrType", &[crate::call::META], "CFuncPtr", &[crate::call::METHODS]),
    ];
    let (plain, bases) = (Type::type_object(), &vm.state::<Bases>().0);
    if bases.borrow().is_empty() {
        let root = define(vm, plain, "CType_Type", plain, &[meta::ROOT])?;
        for (meta_name, meta_natives, name, natives) in families {
            let meta = define(vm, plain, meta_name, &root, &[meta_natives, &[meta::COMMON]].concat())?;
            let base = define(vm, &meta, name, Data::type_object(), natives)?;
            if name == "Array" {
                let alias = [imugi_types::GenericAlias::type_object().into()];
                set_plainly(
                    vm,
                    &base,
                    name!("__class_getitem__"),
                    vm.call(&imugi_core::ClassMethod::type_object().into(), &alias)?,
                )?;
            }
            [&meta, &base].into_iter().for_each(|class| class.set_flag(vm, type_flags::IMMUTABLE, true));
            bases.borrow_mut().push(base);
        }
    }
    bases.borrow().iter().for_each(|base| module.add_type(vm, base));
    module.add_type(vm, CField::type_object());
    Ok(())
}
