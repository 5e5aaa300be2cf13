//! `from_param`: checking that a value suits a parameter's class, and turning it into something that can be passed.

use imugi_core::{Bytes, Header, Obj, Object, Result, Str, Type, Value, Vm, class, methods, name};

use crate::address::Address;
use crate::classes::{Info, Kind};
use crate::data::Data;
use crate::scalar::{Raw, Scalar};

/// A scalar that is ready to be passed, and what it points into.
#[class(name = "_ctypes.CArgObject", methods = [ARGUMENT], gc)]
pub struct Argument {
    pub code: u8,
    /// The bytes of a `Raw`, which needs more alignment than objects have.
    #[untraced]
    pub bytes: [u8; 32],
    pub object: Option<Value>,
}

impl Argument {
    fn of(vm: &Vm, scalar: Scalar, value: &Value) -> Result<Value> {
        let (raw, object) = scalar.encode(vm, value)?;
        Ok(vm.alloc(Argument { head: Header::new(), code: scalar.code, bytes: scalar.reorder(raw).0, object }).into())
    }

    pub fn reference(vm: &Vm, data: &Data, offset: isize) -> Obj<Argument> {
        let bytes = Raw::of_word(data.memory().offset(offset).0 as u64).0;
        vm.alloc(Argument { head: Header::new(), code: b'P', bytes, object: Some(data.into()) })
    }

    /// The value that `byref` was given.
    fn referent(value: &Value) -> Option<&Data> {
        value.downcast::<Argument>()?.object.as_ref()?.downcast()
    }
}

#[methods(ARGUMENT)]
impl Argument {
    #[getter]
    fn _obj(&self) -> Option<Value> {
        self.object.clone()
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let (code, bytes) = (char::from(self.code), Address::of(&self.bytes));
        let shown = match self.bytes[0] {
            byte @ b' '..=b'~' if code == 'c' && !b"\\'".contains(&byte) => format!("'{}'", char::from(byte)),
            byte if code == 'c' => format!("'\\x{byte:02x}'"),
            _ if "zZP".contains(code) => format!("{:#x}", bytes.target().0),
            _ if "bBhHiIlLqQfd".contains(code) => vm.repr(&Scalar::new(self.code).read(vm, bytes)?)?.to_string(),
            _ => return Ok(format!("<cparam '{code}' at {:#x}>", self.address())),
        };
        Ok(format!("<cparam '{code}' ({shown})>"))
    }
}

/// What can stand for a `char *`, a `wchar_t *` or a `void *`.
fn pointer_parameter(vm: &Vm, code: u8, value: &Value) -> Result<Option<Value>> {
    let (is_bytes, is_text) = (value.downcast::<Bytes>().is_some(), value.downcast::<Str>().is_some());
    let character = Some(if code == b'z' { b'c' } else { b'u' });
    let is_suitable = match (code, value.downcast::<Data>()) {
        (b'z' | b'P', _) if is_bytes => return Argument::of(vm, Scalar::new(b'z'), value).map(Some),
        (b'Z' | b'P', _) if is_text => return Argument::of(vm, Scalar::new(b'Z'), value).map(Some),
        (b'P', _) if value.is_int() => return Argument::of(vm, Scalar::new(b'P'), value).map(Some),
        (b'P', Some(data)) => match data.info.kind {
            Kind::Simple(scalar) => b"zZP".contains(&scalar.code),
            kind => matches!(kind, Kind::Array | Kind::Pointer | Kind::Function),
        },
        (b'P', None) => value.downcast::<Argument>().is_some_and(|argument| argument.code == b'P'),
        (_, Some(data)) => data.info.item_code() == character,
        (_, None) => Argument::referent(value).is_some_and(|data| data.info.code() == character),
    };
    Ok((is_suitable || value.is_none()).then(|| value.clone()))
}

/// What can stand for a pointer to `item`.
fn typed_pointer_parameter(vm: &Vm, item: &Type, value: &Value) -> Result<Option<Value>> {
    let is_suitable = match (value.downcast::<Data>(), Argument::referent(value)) {
        (Some(data), _) if vm.is_instance_of_type(value, item)? => {
            return Ok(Some(Argument::reference(vm, data, 0).into()));
        }
        (Some(data), _) => data.info.item.get().is_some_and(|own| own.is_subtype(item)),
        (_, Some(referent)) => referent.class().is_subtype(item),
        _ => value.is_none(),
    };
    Ok(is_suitable.then(|| value.clone()))
}

pub fn from_param(vm: &Vm, class: &Type, value: &Value) -> Result<Value> {
    if vm.is_instance_of_type(value, class)? {
        return Ok(value.clone());
    }
    let info = Info::concrete(vm, class)?;
    let converted = match (info.kind, info.item.get()) {
        (Kind::Simple(Scalar { code: code @ (b'z' | b'Z' | b'P'), .. }), _) => pointer_parameter(vm, code, value)?,
        (Kind::Simple(scalar), _) => match Argument::of(vm, scalar, value) {
            Ok(argument) => Some(argument),
            Err(_) => {
                let error = vm.take_exception().ok_or(imugi_core::Raised)?;
                return substitute(vm, class, value)?.ok_or_else(|| vm.restore(error));
            }
        },
        (Kind::Pointer, Some(item)) => typed_pointer_parameter(vm, &item, value)?,
        _ => None,
    };
    converted.map_or_else(|| substitute(vm, class, value), |converted| Ok(Some(converted)))?.ok_or_else(|| {
        let found = Argument::referent(value)
            .map_or_else(|| value.type_name(), |data| format!("pointer to {}", data.class().full_name()));
        vm.type_error(match info.code() {
            Some(code) => {
                let name =
                    ["c_char_p", "c_wchar_p", "c_void_p"][b"zZ".iter().position(|&known| known == code).unwrap_or(2)];
                format!("'{}' object cannot be interpreted as ctypes.{name}", value.type_name())
            }
            None => format!("expected {} instance instead of {found}", class.full_name()),
        })
    })
}

/// Converts an object's `_as_parameter_`, if it has one.
fn substitute(vm: &Vm, class: &Type, value: &Value) -> Result<Option<Value>> {
    let convert = |other: Value| vm.descend(" while processing _as_parameter_", || from_param(vm, class, &other));
    vm.get_optional_attr(value, name!("_as_parameter_"))?.map(convert).transpose()
}
