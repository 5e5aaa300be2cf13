//! The C functions in the slots of our types.
//!
//! A `DYNAMIC` thunk runs the receiver's own special method. The other kind runs that of the receiver's builtin base,
//! so that a subclass written in C can call its base's slot without coming back to itself.

use super::slots::SlotId;
use crate::api::buffers::{CBuffer, export};
use crate::api::calls::with_arguments;
use crate::boundary::Outcome;
use crate::prelude::*;

fn try_run(vm: &Vm, receiver: &Value, special: Special, is_dynamic: bool, args: Args<'_>) -> Option<Result<Value>> {
    let class = receiver.class();
    match if is_dynamic { class } else { class.builtin_base() }.slot(special) {
        // SAFETY: a native slot accepts the instances of its type, and so of subclasses.
        slot if let Some(native) = slot.native() => Some(unsafe { native.call(vm, receiver, args) }),
        slot if slot.is_defined() && args.names().is_none() => vm.try_special(receiver, special, args.positional()),
        slot => slot
            .is_defined()
            .then(|| vm.call_unbound(class.lookup(vm, special.name()).unwrap_or_default(), receiver, args)),
    }
}

/// Runs the special method at `position` among the slot's.
#[inline(never)]
fn run(slot: c_int, position: usize, is_dynamic: bool, receiver: Ref, args: Args<'_>) -> Result<Value> {
    let (vm, special, receiver) = (Vm::current(), SlotId::known(slot).specials()[position], receiver.value());
    try_run(vm, &receiver, special, is_dynamic, args)
        .unwrap_or_else(|| super::invoke::missing(vm, 0, special, &receiver, args))
}

#[inline(always)]
fn run_with<const SLOT: c_int, const DYNAMIC: bool>(position: usize, receiver: Ref, args: &[Value]) -> Result<Value> {
    run(SLOT, position, DYNAMIC, receiver, args.into())
}

pub extern "C" fn unary<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref) -> Returned {
    Returned::of(run_with::<SLOT, DYNAMIC>(0, receiver, &[]))
}

pub use unary as next;

pub extern "C" fn binary<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref, other: Ref) -> Returned {
    Returned::of(run_with::<SLOT, DYNAMIC>(0, receiver, &[other.value()]))
}

pub extern "C" fn attribute<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref, name: Ref) -> Returned {
    let vm = Vm::current();
    Returned::of(if DYNAMIC || receiver.class().builtin_base().has(Special::GetAttr) {
        vm.attribute_name(&name).and_then(|name| vm.get_attr(&receiver, name))
    } else {
        run_with::<SLOT, DYNAMIC>(0, receiver, &[name.owned()])
    })
}

/// The slot is called whichever operand it belongs to.
#[inline(never)]
fn either_side(slot: c_int, is_dynamic: bool, operands: [Ref; 2], modulus: Option<Ref>) -> Result<Value> {
    let id = SlotId::known(slot);
    for (position, receiver) in operands.into_iter().enumerate().take(id.specials().len()) {
        let is_own = !is_dynamic || receiver.class().c_slot(id) == id.thunk(true);
        if is_own && (position == 0 || !receiver.class().is(operands[0].class())) {
            let args = [operands[1 - position].value(), modulus.map_or_else(Value::none, Ref::value)];
            let result = run(slot, position, is_dynamic, receiver, args[..1 + usize::from(!args[1].is_none())].into())?;
            if !result.is_not_implemented() {
                return Ok(result);
            }
        }
    }
    Ok(Value::not_implemented())
}

pub extern "C" fn operator<const SLOT: c_int, const DYNAMIC: bool>(left: Ref, right: Ref) -> Returned {
    Returned::of(either_side(SLOT, DYNAMIC, [left, right], None))
}

pub extern "C" fn power<const SLOT: c_int, const DYNAMIC: bool>(left: Ref, right: Ref, modulus: Ref) -> Returned {
    Returned::of(either_side(SLOT, DYNAMIC, [left, right], Some(modulus)))
}

pub extern "C" fn compare<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref, other: Ref, op: c_int) -> Returned {
    Returned::of(run_with::<SLOT, DYNAMIC>(op as usize % 6, receiver, &[other.value()]))
}

pub extern "C" fn truth<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref) -> c_int {
    run_with::<SLOT, DYNAMIC>(0, receiver, &[]).and_then(|truth| Vm::current().check_bool_result(&truth)).into_c()
}

pub extern "C" fn contains<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref, item: Ref) -> c_int {
    run_with::<SLOT, DYNAMIC>(0, receiver, &[item.value()]).and_then(|truth| Vm::current().is_true(&truth)).into_c()
}

pub extern "C" fn length<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref) -> usize {
    run_with::<SLOT, DYNAMIC>(0, receiver, &[]).and_then(|length| Vm::current().check_len_result(&length)).into_c()
}

pub extern "C" fn hash<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref) -> i64 {
    if DYNAMIC || !receiver.class().has_flag(imugi_core::type_flags::FOREIGN) {
        return Vm::current().hash(&receiver).into_c();
    }
    run_with::<SLOT, DYNAMIC>(0, receiver, &[]).map(|hash| hash.as_i64().unwrap_or(0)).into_c()
}

pub extern "C" fn finalize<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref) {
    let (vm, raised) = (Vm::current(), Vm::current().take_exception());
    if run_with::<SLOT, DYNAMIC>(0, receiver, &[]).is_err() {
        let method = receiver.class().lookup(vm, Special::Del.name()).unwrap_or_default();
        vm.report_unraisable_in("Exception ignored while calling deallocator", &method);
    }
    vm.exception.set(raised);
}

pub extern "C" fn call<const SLOT: c_int, const DYNAMIC: bool>(
    receiver: Ref,
    args: Ref,
    keywords: Option<Ref>,
) -> Returned {
    super::lifetime::note_call();
    Returned::of(with_arguments(Vm::current(), args, keywords, &|args| run(SLOT, 0, DYNAMIC, receiver, args)))
}

pub extern "C" fn init<const SLOT: c_int, const DYNAMIC: bool>(
    receiver: Ref,
    args: Ref,
    keywords: Option<Ref>,
) -> c_int {
    with_arguments(Vm::current(), args, keywords, &|args| run(SLOT, 0, DYNAMIC, receiver, args)).map(drop).into_c()
}

pub extern "C" fn new<const SLOT: c_int, const DYNAMIC: bool>(
    class: &Type,
    args: Ref,
    keywords: Option<Ref>,
) -> Returned {
    let (vm, receiver) = (Vm::current(), Ref::to(class));
    Returned::of(with_arguments(vm, args, keywords, &|args| match class.builtin_base().slot(Special::New).native() {
        // SAFETY: the receiver is a type.
        Some(native) if !DYNAMIC => unsafe { native.call(vm, &receiver, args) },
        _ => {
            let constructor = vm.get_attr(&receiver, Special::New.name())?;
            args.with_first(&receiver, |args| vm.call_args(&constructor, args))
        }
    }))
}

pub extern "C" fn get<const SLOT: c_int, const DYNAMIC: bool>(
    receiver: Ref,
    instance: Option<Ref>,
    owner: Option<Ref>,
) -> Returned {
    Returned::of(run_with::<SLOT, DYNAMIC>(
        0,
        receiver,
        &[instance, owner].map(|each| each.map_or_else(Value::none, Ref::value)),
    ))
}

#[inline(always)]
fn store_or_delete<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref, key: Value, value: Option<Ref>) -> c_int {
    let outcome = match value {
        Some(value) => run_with::<SLOT, DYNAMIC>(0, receiver, &[key, value.owned()]),
        None => run_with::<SLOT, DYNAMIC>(1, receiver, &[key]),
    };
    outcome.map(drop).into_c()
}

pub extern "C" fn store<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref, key: Ref, value: Option<Ref>) -> c_int {
    store_or_delete::<SLOT, DYNAMIC>(receiver, key.value(), value)
}

pub extern "C" fn store_indexed<const SLOT: c_int, const DYNAMIC: bool>(
    receiver: Ref,
    index: isize,
    value: Option<Ref>,
) -> c_int {
    store_or_delete::<SLOT, DYNAMIC>(receiver, index.into(), value)
}

pub extern "C" fn indexed<const SLOT: c_int, const DYNAMIC: bool>(receiver: Ref, number: isize) -> Returned {
    // The caller has added the length already, so a builtin sequence must not do that again.
    let number = if number < 0 && !DYNAMIC && SlotId::known(SLOT) == SlotId::Item { isize::MAX } else { number };
    Returned::of(run_with::<SLOT, DYNAMIC>(0, receiver, &[number.into()]))
}

pub extern "C" fn buffer<const SLOT: c_int, const DYNAMIC: bool>(
    receiver: Ref,
    view: Out<CBuffer>,
    flags: c_int,
) -> c_int {
    export(Vm::current(), receiver, flags).map(|filled| view.set(filled)).into_c()
}
