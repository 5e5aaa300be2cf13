//! Builtins that apply one protocol to their argument.

use imugi_core::{
    BinaryOp, IntRef, Native, Obj, Object, Result, Special, Str, Value, Vm, exc, function, functions, name,
};

pub static ALL: &[&Native] = functions![
    abs, aiter, anext, ascii, bin, callable, chr, divmod, format, hash, hex, id, isinstance, issubclass, iter, len,
    next, oct, ord, pow, repr, round
];

/// Returns the absolute value of a number.
#[function]
fn abs(vm: &Vm, x: &Value) -> Result<Value> {
    if let Some(number) = x.as_small_int() {
        return Ok(number.abs().into());
    }
    match x.as_small_float() {
        Some(number) => Ok(number.abs().into()),
        None => vm.unary(Special::Abs, x),
    }
}

/// Returns an asynchronous iterator for an asynchronous iterable.
#[function]
fn aiter(vm: &Vm, async_iterable: &Value) -> Result<Value> {
    let Some(iterator) = vm.try_special(async_iterable, Special::AIter, &[]).transpose()? else {
        return Err(vm.type_error(format!("'{}' object is not an async iterable", async_iterable.type_name())));
    };
    if !iterator.class().has(Special::ANext) {
        return Err(vm.type_error(format!("aiter() returned not an async iterator of type '{}'", iterator.type_name())));
    }
    Ok(iterator)
}

/// Returns an awaitable for the next item of an asynchronous iterator, or for the default at its end.
#[function]
fn anext(vm: &Vm, aiterator: &Value, default: Option<Value>) -> Result<Value> {
    let Some(awaitable) = vm.try_special(aiterator, Special::ANext, &[]).transpose()? else {
        return Err(vm.type_error(format!("'{}' object is not an async iterator", aiterator.type_name())));
    };
    Ok(match default {
        Some(default) => super::awaitable::NextOrDefault::new(vm, awaitable, default).into(),
        None => awaitable,
    })
}

/// As repr(), with every non-ASCII character escaped.
#[function]
fn ascii(vm: &Vm, obj: &Value) -> Result<Obj<Str>> {
    vm.ascii(obj)
}

fn in_radix(vm: &Vm, number: &Value, radix: u8) -> Result<imugi_core::TextBuilder> {
    let number = vm.index(number)?;
    let number = number.as_int().unwrap_or(IntRef::Small(0));
    vm.check_memory(number.size(), 16 / radix.ilog2() as usize)?;
    Ok(imugi_numeric::int::to_radix(&number.as_big(), radix))
}

/// Returns an integer's binary representation.
///
/// >>> bin(10)
/// '0b1010'
#[function]
fn bin(vm: &Vm, number: &Value) -> Result<imugi_core::TextBuilder> {
    in_radix(vm, number, 2)
}

/// Returns an integer's octal representation.
///
/// >>> oct(10)
/// '0o12'
#[function]
fn oct(vm: &Vm, number: &Value) -> Result<imugi_core::TextBuilder> {
    in_radix(vm, number, 8)
}

/// Returns an integer's hexadecimal representation.
///
/// >>> hex(10)
/// '0xa'
#[function]
fn hex(vm: &Vm, number: &Value) -> Result<imugi_core::TextBuilder> {
    in_radix(vm, number, 16)
}

/// Returns whether the object can be called.
#[function]
fn callable(obj: &Value) -> bool {
    obj.class().has(Special::Call)
}

/// Returns the string of one character with this code point.
#[function]
fn chr(vm: &Vm, i: &Value) -> Result<Obj<Str>> {
    match vm.to_clamped_index(i)? {
        code @ 0..0x11_0000 => Ok(Str::from_char(vm, code as u32)),
        _ => Err(vm.value_error("chr() arg not in range(0x110000)")),
    }
}

/// Returns the code point of a string of one character, or the value of a single byte.
#[function]
fn ord(vm: &Vm, character: &Value) -> Result<u32> {
    let (length, first) = if let Some(text) = character.downcast::<Str>() {
        (text.len(), text.text().get(0))
    } else if let Some(bytes) = crate::bytes_or_bytearray(vm, character)? {
        (bytes.as_slice().len(), bytes.as_slice().first().map(|&byte| byte.into()))
    } else {
        return Err(vm.type_error(format!("ord() expected string of length 1, but {} found", character.type_name())));
    };
    first
        .filter(|_| length == 1)
        .ok_or_else(|| vm.type_error(format!("ord() expected a character, but string of length {length} found")))
}

/// Returns (x // y, x % y).
#[function]
fn divmod(vm: &Vm, x: &Value, y: &Value) -> Result<Value> {
    vm.binary(BinaryOp::DivMod, x, y)
}

/// Returns type(value).__format__(value, format_spec).
#[function(signature = "(value, format_spec='', /)")]
fn format(vm: &Vm, value: &Value, spec: &Str) -> Result<Obj<Str>> {
    vm.format(value, spec)
}

/// Returns an object's hash. Equal objects have equal hashes.
#[function]
fn hash(vm: &Vm, obj: &Value) -> Result<i64> {
    vm.hash(obj)
}

/// Returns an integer that no other living object has.
#[function]
fn id(vm: &Vm, obj: &Value) -> Result<Value> {
    vm.audit("builtins.id", || [obj.id()]).map(|()| obj.id())
}

/// Returns whether an object is an instance of a class, or of any in a tuple or union.
#[function]
fn isinstance(vm: &Vm, obj: &Value, class_or_tuple: &Value) -> Result<bool> {
    vm.is_instance(obj, class_or_tuple)
}

/// Returns whether a class derives from another, or from any in a tuple or union.
#[function]
fn issubclass(vm: &Vm, cls: &Value, class_or_tuple: &Value) -> Result<bool> {
    vm.is_subclass(cls, class_or_tuple)
}

/// Returns an iterator over an object, or one that calls it until it returns the sentinel.
#[function]
fn iter(vm: &Vm, object: &Value, sentinel: Option<Value>) -> Result<Value> {
    match sentinel {
        None => vm.get_iter(object),
        Some(sentinel) if callable(object) => Ok(imugi_types::callable_iterator(vm, object.clone(), sentinel)),
        Some(_) => Err(vm.type_error("iter(v, w): v must be callable")),
    }
}

/// Returns the number of items in a container.
#[function]
fn len(vm: &Vm, obj: &Value) -> Result<usize> {
    vm.len(obj)
}

/// Returns an iterator's next item, or the default at its end.
#[function]
fn next(vm: &Vm, iterator: &Value, default: Option<&Value>) -> Result<Value> {
    if !iterator.class().has(Special::Next) {
        return Err(vm.type_error(format!("'{}' object is not an iterator", iterator.type_name())));
    }
    match default {
        Some(default) => Ok(vm.next(iterator)?.unwrap_or_else(|| default.clone())),
        None => match vm.try_special(iterator, Special::Next, &[]) {
            Some(result) if result.is_ok() || vm.exception.is_set() => result,
            _ => Err(vm.raise_class(&exc::StopIteration)),
        },
    }
}

/// Returns base ** exp, reduced by mod if that is given.
#[function(signature = "(base, exp, mod=None)")]
fn pow(vm: &Vm, base: &Value, exponent: &Value, modulus: Option<&Value>) -> Result<Value> {
    let Some(modulus) = modulus else { return vm.binary(BinaryOp::Pow, base, exponent) };
    let mut attempts = vec![(base, Special::Pow, exponent)];
    if !exponent.class().is(base.class()) {
        attempts.insert(usize::from(!exponent.class().is_subtype(base.class())), (exponent, Special::RPow, base));
    }
    for (receiver, method, other) in attempts {
        match vm.try_special(receiver, method, &[other.clone(), modulus.clone()]).transpose()? {
            Some(result) if !result.is_not_implemented() => return Ok(result),
            _ => {}
        }
    }
    if modulus.class().is(imugi_core::Float::declared_type()) {
        return Err(vm.type_error("pow() 3rd argument not allowed unless all arguments are integers"));
    }
    let [base, exponent, modulus] = [base, exponent, modulus].map(Value::type_name);
    Err(vm.type_error(format!("unsupported operand type(s) for ** or pow(): '{base}', '{exponent}', '{modulus}'")))
}

/// Returns an object's canonical representation.
#[function]
fn repr(vm: &Vm, obj: &Value) -> Result<Obj<Str>> {
    vm.repr(obj)
}

/// Rounds a number to some decimal digits, or to an integer.
#[function(signature = "(number, ndigits=None)")]
fn round(vm: &Vm, number: &Value, digits: Option<Value>) -> Result<Value> {
    vm.try_type_method(number, name!("__round__"), digits.as_slice())
        .unwrap_or_else(|| Err(vm.type_error(format!("type {} doesn't define __round__ method", number.type_name()))))
}
