//! The table that `datetime.h` calls through.

use std::cell::OnceCell;

use imugi_calendar::{Date, DateTime, Delta, Time, TimeZone, TzInfo};
use imugi_core::Module;

use super::calls::with_arguments;
use crate::objects::capsule::PyCapsule_New;
use crate::prelude::*;
use crate::types::address;

#[derive(Default)]
struct Table(OnceCell<[usize; 15]>);

/// Makes `_datetime`, with its capsule.
pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let mut own = imugi_calendar::MODULES.iter().filter(|(name, _)| *name == "_datetime");
    own.try_for_each(|(_, initialize)| initialize(vm, module))?;
    module.add(vm, "datetime_CAPI", PyCapsule_New(vm, table(vm), Some(CText::literal(c"datetime.datetime_CAPI")), 0)?)
}

fn table(vm: &Vm) -> *mut c_void {
    let entries = vm.state::<Table>().0.get_or_init(|| {
        [
            Date::type_object().address(),
            DateTime::type_object().address(),
            Time::type_object().address(),
            Delta::type_object().address(),
            TzInfo::type_object().address(),
            TimeZone::utc(vm).address(),
            address!(date),
            address!(datetime),
            address!(time),
            address!(delta),
            address!(timezone),
            address!(datetime_from_timestamp),
            address!(date_from_timestamp),
            address!(datetime_with_fold),
            address!(time_with_fold),
        ]
    });
    entries.as_ptr().cast_mut().cast()
}

/// Runs the builtin base's constructor, whatever a subclass defines.
fn construct(class: &Type, numbers: &[c_int], zone: Option<Ref>, fold: c_int) -> Returned {
    let (vm, numbers) = (Vm::current(), numbers.iter().map(|&number| number.into()));
    let values: smallvec::SmallVec<[Value; 9]> =
        numbers.chain(zone.map(Ref::owned)).chain((fold != 0).then(|| fold.into())).collect();
    let names = (fold != 0).then(|| Tuple::new(vm, [name!("fold").into()]));
    let constructor = class
        .builtin_base()
        .slot(Special::New)
        .native()
        .ok_or_else(|| vm.system_error("bad argument to internal function"));
    // SAFETY: the receiver of `__new__` is a type.
    Returned::of(
        constructor.and_then(|new| unsafe { new.call(vm, &class.into(), Args::new(&values, names.as_deref())) }),
    )
}

extern "C" fn date(year: c_int, month: c_int, day: c_int, class: &Type) -> Returned {
    construct(class, &[year, month, day], None, 0)
}

extern "C" fn datetime(
    year: c_int,
    month: c_int,
    day: c_int,
    hour: c_int,
    minute: c_int,
    second: c_int,
    micro: c_int,
    zone: Ref,
    class: &Type,
) -> Returned {
    datetime_with_fold(year, month, day, hour, minute, second, micro, zone, 0, class)
}

extern "C" fn datetime_with_fold(
    year: c_int,
    month: c_int,
    day: c_int,
    hour: c_int,
    minute: c_int,
    second: c_int,
    micro: c_int,
    zone: Ref,
    fold: c_int,
    class: &Type,
) -> Returned {
    construct(class, &[year, month, day, hour, minute, second, micro], Some(zone), fold)
}

extern "C" fn time(hour: c_int, minute: c_int, second: c_int, micro: c_int, zone: Ref, class: &Type) -> Returned {
    time_with_fold(hour, minute, second, micro, zone, 0, class)
}

extern "C" fn time_with_fold(
    hour: c_int,
    minute: c_int,
    second: c_int,
    micro: c_int,
    zone: Ref,
    fold: c_int,
    class: &Type,
) -> Returned {
    construct(class, &[hour, minute, second, micro], Some(zone), fold)
}

extern "C" fn delta(days: c_int, seconds: c_int, micro: c_int, _normalizes: c_int, class: &Type) -> Returned {
    construct(class, &[days, seconds, micro], None, 0)
}

extern "C" fn timezone(offset: Ref, name: Option<Ref>) -> Returned {
    let args: Vec<Value> = [offset].into_iter().chain(name).map(Ref::owned).collect();
    Returned::of(super::call_type::<TimeZone>(Vm::current(), &args))
}

extern "C" fn datetime_from_timestamp(class: Ref, args: Ref, keywords: Option<Ref>) -> Returned {
    let vm = Vm::current();
    Returned::of(with_arguments(vm, args, keywords, &|args| {
        vm.call_args(&vm.get_attr(&class, name!("fromtimestamp"))?, args)
    }))
}

extern "C" fn date_from_timestamp(class: Ref, args: Ref) -> Returned {
    datetime_from_timestamp(class, args, None)
}
