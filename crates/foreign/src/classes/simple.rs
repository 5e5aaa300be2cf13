//! `_SimpleCData`: the classes of C's fundamental types.

use imugi_core::{Args, ClassMethod, Dict, Object, Result, Str, Tuple, Type, Value, Vm, methods, name};

use super::{Family, Info, Kind, blank_class, meta, set_plainly};
use crate::data::Data;
use crate::scalar::{CODES, Scalar};

fn attach(vm: &Vm, class: &Type, scalar: Scalar) -> Result<()> {
    let info = Info::attach(vm, class, Kind::Simple(scalar), [scalar.size(), scalar.alignment(), 0], scalar.format())?;
    info.is_fundamental.set(class.base().is_some_and(|base| base.is(&Family::Simple.base(vm))));
    Ok(())
}

/// Gives a class its twin with the other byte order.
fn add_big_endian(vm: &Vm, class: &Type, scalar: Scalar, arguments: &[Value]) -> Result<()> {
    let parts = arguments[1].downcast::<Tuple>().zip(arguments[2].downcast::<Dict>());
    let (bases, namespace) = parts.ok_or_else(|| vm.type_error("expected a tuple of bases and a dict"))?;
    let namespace = namespace.copy(vm);
    // The methods' cells stay with the class that they were written in.
    namespace.remove_str(name!("__classcell__"));
    namespace.remove_str(name!("__classdictcell__"));
    namespace.remove_str(name!("__qualname__"));
    let twin = blank_class(vm, class.class(), &format!("{}_be", class.short_name()), bases.to_obj(), namespace)?;
    attach(vm, &twin, Scalar { is_big_endian: true, ..scalar })?;
    for owner in [class, &twin] {
        set_plainly(vm, owner, name!("__ctype_le__"), class.into())?;
        set_plainly(vm, owner, name!("__ctype_be__"), twin.to_value())?;
    }
    Ok(())
}

#[methods(META)]
impl Type {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        meta::check_arguments(vm, args)?;
        let code = vm.get_optional_attr(&self.into(), name!("_type_"))?;
        let code = code.ok_or_else(|| vm.attribute_error("class must define a '_type_' attribute"))?;
        let code =
            code.downcast::<Str>().ok_or_else(|| vm.type_error("class must define a '_type_' string attribute"))?;
        let scalar = match code.to_string().as_bytes() {
            &[code] if CODES.contains(char::from(code)) => Scalar::new(code),
            _ if code.len() != 1 => {
                return Err(vm.value_error("class must define a '_type_' attribute which must be a string of length 1"));
            }
            _ => {
                return Err(vm.attribute_error(format!(
                    "class must define a '_type_' attribute which must be one of '{CODES}'"
                )));
            }
        };
        attach(vm, self, scalar)?;
        if scalar.is_pointer()
            && Info::concrete(vm, self)?.is_fundamental.get()
            && self.dict(vm).get_str(name!("from_param")).is_none()
        {
            // Subclasses that override it reach it through `super()`, which does not look in the metaclass.
            let method = Family::Simple.base(vm).class().lookup(vm, name!("from_param")).unwrap_or_default();
            set_plainly(vm, self, name!("from_param"), vm.call(&ClassMethod::type_object().into(), &[method])?)?;
        }
        let has_order = scalar.alignment() > 1 && (scalar.is_integer() || b"fdFD".contains(&scalar.code));
        if has_order && self.class().is(Family::Simple.base(vm).class()) {
            add_big_endian(vm, self, scalar, args.positional())
        } else {
            Ok(())
        }
    }
}

fn scalar_of(vm: &Vm, data: &Data) -> Result<Scalar> {
    data.info.scalar().ok_or_else(|| vm.type_error("expected an instance of a simple ctypes type"))
}

#[methods(METHODS)]
impl Data {
    #[method]
    fn __init__(&self, vm: &Vm, value: Option<&Value>, _keywords: imugi_core::Keywords<'_>) -> Result<()> {
        value.map_or(Ok(()), |_| self.set_value(vm, value))
    }

    /// The value, as Python's own.
    #[getter]
    fn value(&self, vm: &Vm) -> Result<Value> {
        scalar_of(vm, self)?.read(vm, self.memory())
    }

    #[setter]
    fn set_value(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let (scalar, value) = (scalar_of(vm, self)?, value.ok_or_else(|| vm.type_error("can't delete attribute"))?);
        let (raw, kept) = scalar.encode(vm, value)?;
        scalar.store(self.memory(), raw);
        self.keep(vm, 0, kept);
        Ok(())
    }

    #[method]
    fn __bool__(&self, vm: &Vm) -> Result<bool> {
        Ok(self.memory().bytes(scalar_of(vm, self)?.size()).iter().any(|&byte| byte != 0))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let name = self.class().short_name();
        if self.info.is_fundamental.get() {
            Ok(format!("{name}({})", vm.repr(&self.value(vm)?)?))
        } else {
            Ok(format!("<{name} object at {:#x}>", self.address()))
        }
    }

    #[method]
    fn __ctypes_from_outparam__(&self, vm: &Vm) -> Result<Value> {
        if self.info.is_fundamental.get() { self.value(vm) } else { Ok(self.into()) }
    }
}
