//! Turns Python's values into SQLite's and back, with adapters and converters.

use imugi_core::*;
use imugi_scalars::{Buffer, ByteArray, codecs};
use imugi_support::{call_with, tuple};

use crate::engine::Datum;
use crate::errors::Kind;
use crate::{State, adapters, converters};

#[inline]
pub fn decode(vm: &Vm, text: &[u8]) -> Result<Value> {
    Ok(if text.is_ascii() {
        Str::from_text(vm, Text::Latin1(text))
    } else {
        codecs::decode(vm, text, "utf-8", "strict")?
    }
    .into())
}

#[inline]
pub fn to_python(vm: &Vm, datum: Datum<'_>) -> Result<Value> {
    Ok(match datum {
        Datum::Null => Value::none(),
        Datum::Integer(number) => number.into(),
        Datum::Real(number) => number.into(),
        Datum::Text(text) => decode(vm, text)?,
        Datum::Blob(bytes) => Bytes::new(vm, bytes).into(),
    })
}

/// Lends a value to `action`, or gives `None` if SQLite has no such type.
#[inline]
pub fn with_datum(vm: &Vm, value: &Value, action: impl FnOnce(Datum<'_>) -> Result<()>) -> Result<Option<()>> {
    if let Some(number) = value.as_int() {
        let too_large = || vm.overflow_error("Python int too large to convert to SQLite INTEGER");
        action(Datum::Integer(number.to_i64().ok_or_else(too_large)?))
    } else if let Some(number) = value.as_float() {
        action(Datum::Real(number))
    } else if let Some(text) = value.downcast::<Str>() {
        action(Datum::Text(text.utf8(vm)?.as_bytes()))
    } else if value.is_none() {
        action(Datum::Null)
    } else if Buffer::is_supported(value) {
        action(Datum::Blob(Buffer::get(vm, value)?.as_slice()))
    } else {
        return Ok(None);
    }
    .map(Some)
}

/// Whether values of a class are stored as they are, unless one of these classes has been given an adapter.
#[inline]
fn is_basic(class: &Type) -> bool {
    [Int::declared_type(), Str::declared_type(), Float::declared_type(), ByteArray::declared_type()]
        .iter()
        .any(|basic| class.is(basic))
}

/// The value to store for a parameter.
#[inline]
pub fn adapt_parameter(vm: &Vm, state: &State, value: Value) -> Result<Value> {
    if is_basic(value.class()) && !state.adapts_basic_types.get() {
        return Ok(value);
    }
    adapt(vm, &value, None, Some(value.clone()))
}

/// The protocol that objects adapt to for SQLite.
#[class(name = "sqlite3.PrepareProtocol", methods = [PREPARE_PROTOCOL])]
pub struct PrepareProtocol {}

#[methods(PREPARE_PROTOCOL)]
impl PrepareProtocol {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, _args: Args<'_>) -> Obj<PrepareProtocol> {
        vm.alloc(PrepareProtocol { head: Header::new() })
    }
}

/// Adapts an object to a protocol, or gives alt if nothing can.
#[function]
pub fn adapt(vm: &Vm, obj: &Value, proto: Option<Value>, alt: Option<Value>) -> Result<Value> {
    let protocol = proto.unwrap_or_else(|| PrepareProtocol::type_object().into());
    if let Some(adapter) = adapters(vm).get(vm, &tuple!(vm, obj.class(), protocol.clone()))? {
        return call_with(vm, &adapter, obj);
    }
    for (owner, name, argument) in [(&protocol, name!("__adapt__"), obj), (obj, name!("__conform__"), &protocol)] {
        if let Some(method) = vm.get_optional_attr(owner, name)?
            && let Some(adapted) = vm.suppress(&exc::TypeError, call_with(vm, &method, argument))?
            && !adapted.is_none()
        {
            return Ok(adapted);
        }
    }
    alt.ok_or_else(|| Kind::Programming.raise(vm, "can't adapt"))
}

/// Names the function that turns a type's instances into values that SQLite can store.
#[function]
pub fn register_adapter(vm: &Vm, class: &Value, adapter: Value) -> Result<()> {
    if class.downcast().is_some_and(is_basic) {
        vm.state::<State>().adapts_basic_types.set(true);
    }
    adapters(vm).set(vm, &tuple!(vm, class.clone(), PrepareProtocol::type_object()), adapter)
}

/// Names the function that turns the bytes of a column of an SQL type into an object.
#[function]
pub fn register_converter(vm: &Vm, typename: &Str, converter: Value) -> Result<()> {
    converters(vm).set(vm, &vm.call_method(&typename.into(), name!("upper"), &[])?, converter)
}

pub fn find_converter(vm: &Vm, type_name: &[u8]) -> Result<Option<Value>> {
    converters(vm).get(vm, &vm.call_method(&decode(vm, type_name)?, name!("upper"), &[])?)
}
