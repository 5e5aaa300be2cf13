//! Calls C's slots as special methods. Each function here is the `Invoker` of one kind of slot.

use super::slots::SlotId;
use super::{Word, call_c, flags};
use crate::api::calls::tuple_and_keywords;
use crate::boundary::{check_status, lend_all};
use crate::prelude::*;

/// The builtin for a special method whose C function is whatever the receiver's type has now.
pub unsafe extern "C" fn live<const SLOT: c_int, const SPECIAL: u8>(
    vm: &Vm,
    receiver: &Value,
    values: *const Value,
    count: usize,
    names: Option<&Tuple>,
) -> Result<Value> {
    let (slot, special) = const { (SlotId::known(SLOT), Special::ALL[SPECIAL as usize]) };
    // SAFETY: these are the parts of an `Args`, and the receiver of `__new__` is a type.
    let (args, class) = unsafe {
        (Args::from_raw(values, count, names), if slot == SlotId::New { receiver.cast() } else { receiver.class() })
    };
    if slot == SlotId::Call
        && let Some(function) = Ref::of(receiver).and_then(vectorcall_of)
    {
        let (callable, names) = (Lent::new(receiver), names.map(Ref::to));
        let call = |values| {
            call_c!(
                function,
                fn(Ref, CArray<Ref>, usize, Option<Ref>) -> Returned,
                callable.get(),
                values,
                count,
                names
            )
        };
        return lend_all(args.values(), call).check(vm);
    }
    match class.c_slot(slot) {
        0 => missing(vm, 0, special, receiver, args),
        function => slot.invoker()(vm, function, special, receiver, args),
    }
}

#[inline(always)]
pub fn vectorcall_of(callable: Ref) -> Option<usize> {
    let class = callable.class();
    let offset = class.has_flag(flags::HAVE_VECTORCALL).then(|| class.word(Word::VectorcallOffset).get())?;
    // SAFETY: the flag says that instances have a function or null there.
    Some(unsafe { *callable.pointer().byte_add(offset).cast::<usize>() }).filter(|&function| function != 0)
}

#[cold]
pub fn missing(vm: &Vm, _: usize, special: Special, receiver: &Value, _: Args<'_>) -> Result<Value> {
    if special as u8 <= Special::Ge as u8 {
        return Ok(Value::not_implemented());
    }
    Err(vm.type_error(format!("'{}' object does not support {}", receiver.type_name(), special.name())))
}

#[inline(always)]
fn between<'a>(vm: &Vm, args: Args<'a>, least: usize, most: usize) -> Result<&'a [Value]> {
    let given = args.positional();
    if args.names().is_none() && (least..=most).contains(&given.len()) {
        Ok(given)
    } else {
        Err(miscount(vm, args, most))
    }
}

#[cold]
fn miscount(vm: &Vm, args: Args<'_>, most: usize) -> Raised {
    vm.type_error(match args.names() {
        Some(_) => "wrapper takes no keyword arguments".into(),
        None => {
            format!("expected {most} argument{}, got {}", if most == 1 { "" } else { "s" }, args.positional().len())
        }
    })
}

#[inline(always)]
fn alone(vm: &Vm, receiver: &Value, args: Args<'_>) -> Result<Lent> {
    between(vm, args, 0, 0).map(|_| Lent::new(receiver))
}

#[inline(always)]
fn pair(vm: &Vm, receiver: &Value, args: Args<'_>) -> Result<(Lent, Lent)> {
    Ok((Lent::new(receiver), Lent::new(&between(vm, args, 1, 1)?[0])))
}

#[inline(always)]
fn is_reflected(special: Special) -> bool {
    (Special::RAdd as u8..=Special::RDivMod as u8).contains(&(special as u8))
}

#[inline(always)]
fn done(vm: &Vm, status: c_int) -> Result<Value> {
    check_status(vm, status as isize).map(|_| Value::none())
}

#[inline(always)]
pub fn unary(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    call_c!(function, fn(Ref) -> Returned, alone(vm, receiver, args)?.get()).check(vm)
}

#[inline(always)]
pub fn next(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    call_c!(function, fn(Ref) -> Returned, alone(vm, receiver, args)?.get()).item()
}

#[inline(always)]
pub fn binary(vm: &Vm, function: usize, special: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (own, other) = pair(vm, receiver, args)?;
    let (left, right) = if is_reflected(special) { (other.get(), own.get()) } else { (own.get(), other.get()) };
    call_c!(function, fn(Ref, Ref) -> Returned, left, right).check(vm)
}

pub use binary as operator;

#[inline(always)]
pub fn attribute(vm: &Vm, function: usize, special: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    vm.attribute_name(&between(vm, args, 1, 1)?[0])?;
    binary(vm, function, special, receiver, args)
}

pub fn power(vm: &Vm, function: usize, special: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (given, none) = (between(vm, args, 1, 2)?, Value::none());
    let [own, other, modulus] = [receiver, &given[0], given.get(1).unwrap_or(&none)].map(Lent::new);
    let (left, right) = if is_reflected(special) { (other.get(), own.get()) } else { (own.get(), other.get()) };
    call_c!(function, fn(Ref, Ref, Ref) -> Returned, left, right, modulus.get()).check(vm)
}

#[inline(always)]
pub fn compare(vm: &Vm, function: usize, special: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let ((own, other), op) = (pair(vm, receiver, args)?, special as c_int - Special::Lt as c_int);
    call_c!(function, fn(Ref, Ref, c_int) -> Returned, own.get(), other.get(), op).check(vm)
}

pub fn truth(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let status = call_c!(function, fn(Ref) -> c_int, alone(vm, receiver, args)?.get());
    check_status(vm, status as isize).map(|truth| (truth != 0).into())
}

pub fn contains(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (own, item) = pair(vm, receiver, args)?;
    check_status(vm, call_c!(function, fn(Ref, Ref) -> c_int, own.get(), item.get()) as isize)
        .map(|truth| (truth != 0).into())
}

pub fn length(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    check_status(vm, call_c!(function, fn(Ref) -> isize, alone(vm, receiver, args)?.get())).map(Value::from)
}

pub fn hash(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let hash = call_c!(function, fn(Ref) -> i64, alone(vm, receiver, args)?.get());
    if hash == -1 && vm.exception.is_set() { Err(Raised) } else { Ok(hash.into()) }
}

pub fn finalize(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    call_c!(function, fn(Ref), alone(vm, receiver, args)?.get());
    Ok(Value::none())
}

pub fn call(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (own, (tuple, keywords)) = (Lent::new(receiver), tuple_and_keywords(vm, args));
    call_c!(
        function,
        fn(Ref, Ref, Option<Ref>) -> Returned,
        own.get(),
        Ref::to(&*tuple),
        keywords.as_deref().map(Ref::to)
    )
    .check(vm)
}

pub use call as new;

pub fn init(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (own, (tuple, keywords)) = (Lent::new(receiver), tuple_and_keywords(vm, args));
    done(
        vm,
        call_c!(
            function,
            fn(Ref, Ref, Option<Ref>) -> c_int,
            own.get(),
            Ref::to(&*tuple),
            keywords.as_deref().map(Ref::to)
        ),
    )
}

pub fn get(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let given = between(vm, args, 1, 2)?;
    let [instance, owner] = [0, 1].map(|index| given.get(index).filter(|value| !value.is_none()).map(Lent::new));
    let [instance, owner] = [&instance, &owner].map(|lent| lent.as_ref().map(Lent::get));
    instance.or(owner).ok_or_else(|| vm.type_error("__get__(None, None) is invalid"))?;
    call_c!(function, fn(Ref, Option<Ref>, Option<Ref>) -> Returned, Lent::new(receiver).get(), instance, owner)
        .check(vm)
}

/// The key, and the value unless the special method deletes.
#[inline(always)]
fn key_and_value<'a>(vm: &Vm, special: Special, args: Args<'a>) -> Result<(&'a Value, Option<Lent>)> {
    let count = if matches!(special, Special::DelAttr | Special::Delete | Special::DelItem) { 1 } else { 2 };
    let given = between(vm, args, count, count)?;
    if matches!(special, Special::SetAttr | Special::DelAttr) {
        vm.attribute_name(&given[0])?;
    }
    Ok((&given[0], given.get(1).map(Lent::new)))
}

#[inline(always)]
pub fn store(vm: &Vm, function: usize, special: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (own, (key, value)) = (Lent::new(receiver), key_and_value(vm, special, args)?);
    done(
        vm,
        call_c!(
            function,
            fn(Ref, Ref, Option<Ref>) -> c_int,
            own.get(),
            Lent::new(key).get(),
            value.as_ref().map(Lent::get)
        ),
    )
}

/// A negative index counts from the end, if the sequence has a length.
pub fn from_start(vm: &Vm, sequence: Ref, index: isize) -> Result<isize> {
    match sequence.class().c_slot(SlotId::Length) {
        length if length != 0 && index < 0 => {
            Ok(index + check_status(vm, call_c!(length, fn(Ref) -> isize, sequence))? as isize)
        }
        _ => Ok(index),
    }
}

fn position(vm: &Vm, sequence: Ref, key: &Value) -> Result<isize> {
    if !key.class().has(Special::Index) {
        return Err(vm.type_error(format!("sequence index must be integer, not '{}'", key.type_name())));
    }
    from_start(vm, sequence, vm.to_index(key, &exc::IndexError)?)
}

pub fn indexed(vm: &Vm, function: usize, special: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (own, key) = (Lent::new(receiver), &between(vm, args, 1, 1)?[0]);
    let number =
        if special == Special::GetItem { position(vm, own.get(), key) } else { vm.to_index(key, &exc::OverflowError) };
    call_c!(function, fn(Ref, isize) -> Returned, own.get(), number?).check(vm)
}

pub fn store_indexed(vm: &Vm, function: usize, special: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let (own, (key, value)) = (Lent::new(receiver), key_and_value(vm, special, args)?);
    let index = position(vm, own.get(), key)?;
    done(vm, call_c!(function, fn(Ref, isize, Option<Ref>) -> c_int, own.get(), index, value.as_ref().map(Lent::get)))
}

pub fn buffer(vm: &Vm, function: usize, _: Special, receiver: &Value, args: Args<'_>) -> Result<Value> {
    let flags = vm.to_bounded(&between(vm, args, 1, 1)?[0], i32::MIN.into(), i32::MAX.into(), "int")?;
    crate::api::buffers::view_of_export(vm, function, Lent::new(receiver).get(), flags as c_int).map(Value::from)
}
