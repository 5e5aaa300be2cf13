//! `_zoneinfo`: zones from the IANA database, and their cache.

mod history;
mod rule;

use std::cell::RefCell;
use std::collections::VecDeque;

use imugi_core::*;
use imugi_support::{call_with, finally, text, tuple};

use self::history::{History, Regime};
use crate::TzInfo;
use crate::civil::SECOND;
use crate::zone::{Offset, check_moment, utc_argument};

/// How many of the zones used last are kept alive.
const RECENT_ZONES: usize = 8;

#[derive(Default)]
struct State {
    /// `zoneinfo._tzpath` and `zoneinfo._common`.
    paths: Field<Option<Value>>,
    common: Field<Option<Value>>,
    /// A `WeakValueDictionary`. Each subclass has its own, as `_weak_cache`.
    cache: Field<Option<Value>>,
    /// Keys and zones, the latest first.
    recent: RefCell<VecDeque<(Value, Value)>>,
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    vm.import("_datetime")?;
    module.add_type(vm, ZoneInfo::type_object());
    let state = vm.state::<State>();
    state.paths.set(Some(vm.import("zoneinfo._tzpath")?));
    state.common.set(Some(vm.import("zoneinfo._common")?));
    state.cache.set(Some(new_cache(vm)?));
    state.recent.take();
    Ok(())
}

fn new_cache(vm: &Vm) -> Result<Value> {
    vm.call(&vm.import_from("weakref", "WeakValueDictionary")?, &[])
}

fn cache_of(vm: &Vm, class: &Type) -> Result<Value> {
    let shared = vm.state::<State>().cache.get().filter(|_| class.is(ZoneInfo::declared_type()));
    shared.map_or_else(|| vm.get_attr(&class.into(), name!("_weak_cache")), Ok)
}

/// Takes a zone out of the recent ones. Comparing keys may run Python, which may change them.
fn take_recent(vm: &Vm, key: &Value) -> Result<Option<Value>> {
    let recent = &vm.state::<State>().recent;
    for index in 0..RECENT_ZONES {
        let Some((known, zone)) = recent.borrow().get(index).cloned() else { break };
        if vm.equal(key, &known)? {
            recent.borrow_mut().retain(|entry| !entry.1.is(&zone));
            return Ok(Some(zone));
        }
    }
    Ok(None)
}

enum Source {
    Cache,
    NoCache,
    /// The file's repr.
    File(Obj<Str>),
}

/// ZoneInfo(key) -> the time zone with this name in the IANA database
#[class(name = "zoneinfo.ZoneInfo", base = TzInfo, methods = [ZONE_INFO], subclassable, weakrefs)]
pub struct ZoneInfo {
    key: Value,
    #[untraced]
    source: Source,
    #[untraced]
    history: Box<History>,
}

impl ZoneInfo {
    fn read(vm: &Vm, class: &Type, file: &Value, key: &Value, source: Source) -> Result<Obj<ZoneInfo>> {
        let common = vm.state::<State>().common.get().unwrap_or_default();
        let history =
            Box::new(History::new(vm, &vm.call_method(&common, name!("load_data"), std::slice::from_ref(file))?)?);
        vm.alloc_as(class, ZoneInfo { head: Header::new(), key: key.clone(), source, history })
    }

    fn load(vm: &Vm, class: &Type, key: &Value, source: Source) -> Result<Obj<ZoneInfo>> {
        let (state, args) = (vm.state::<State>(), std::slice::from_ref(key));
        let path = vm.call_method(&state.paths.get().unwrap_or_default(), name!("find_tzfile"), args)?;
        let file = if path.is_none() {
            vm.call_method(&state.common.get().unwrap_or_default(), name!("load_tzdata"), args)?
        } else {
            vm.call(&vm.import_from("io", "open")?, &[path, text(vm, "rb")])?
        };
        finally(vm, ZoneInfo::read(vm, class, &file, key, source), || {
            vm.call_method(&file, name!("close"), &[]).map(drop)
        })
    }

    fn cached(vm: &Vm, class: &Type, key: &Value) -> Result<Value> {
        let cache = cache_of(vm, class)?;
        let mut zone = vm.call_method(&cache, name!("get"), &[key.clone(), Value::none()])?;
        if zone.is_none() {
            let loaded = ZoneInfo::load(vm, class, key, Source::Cache)?;
            zone = vm.call_method(&cache, name!("setdefault"), &[key.clone(), loaded.into()])?;
        }
        if !zone.class().is_subtype(class) {
            let (found, class, key) = (zone.class().dotted_name(vm), class.short_name(), vm.repr(key)?);
            return Err(vm.runtime_error(format!("Unexpected instance of {found} in {class} weak cache for key {key}")));
        }
        Ok(zone)
    }

    fn regime(&self, vm: &Vm, method: &str, moment: &Value) -> Result<Option<&Regime>> {
        Ok(check_moment(vm, method, moment)?.map_or(self.history.fixed(), |moment| {
            let (time, fold) = (moment.wall_time().div_euclid(SECOND), moment.clock().fold as usize);
            Some(self.history.at_wall_time(time, moment.civil().year, fold))
        }))
    }

    pub fn offset(&self, vm: &Vm, kind: Offset, moment: &Value) -> Result<Value> {
        let offset = match kind {
            Offset::Utc => self.regime(vm, "utcoffset", moment)?.map(|regime| &regime.offset),
            Offset::Daylight => self.regime(vm, "dst", moment)?.map(|regime| &regime.daylight),
        };
        Ok(offset.map_or_else(Value::none, |offset| offset.clone().into()))
    }
}

#[methods(ZONE_INFO)]
impl ZoneInfo {
    #[method(signature = "(key)")]
    fn __new__(class: &Type, vm: &Vm, key: &Value) -> Result<Value> {
        if !class.is(ZoneInfo::declared_type()) {
            return ZoneInfo::cached(vm, class, key);
        }
        let zone = take_recent(vm, key)?.map_or_else(|| ZoneInfo::cached(vm, class, key), Ok)?;
        let mut recent = vm.state::<State>().recent.borrow_mut();
        recent.truncate(RECENT_ZONES - 1);
        recent.push_front((key.clone(), zone.clone()));
        Ok(zone)
    }

    #[class_method]
    fn __init_subclass__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<()> {
        vm.set_attr(&class.into(), name!("_weak_cache"), new_cache(vm)?)
    }

    /// A new zone, whatever the cache holds.
    #[class_method(signature = "(key)")]
    fn no_cache(class: &Type, vm: &Vm, key: &Value) -> Result<Obj<ZoneInfo>> {
        ZoneInfo::load(vm, class, key, Source::NoCache)
    }

    /// Reads a zone from a binary file.
    #[class_method(signature = "(file_obj, /, key=None)")]
    fn from_file(class: &Type, vm: &Vm, file: &Value, key: &Value) -> Result<Obj<ZoneInfo>> {
        ZoneInfo::read(vm, class, file, key, Source::File(vm.repr(file)?))
    }

    /// Forgets the zones with these keys, or all of them.
    #[class_method(signature = "(*, only_keys=None)")]
    fn clear_cache(class: &Type, vm: &Vm, only_keys: Option<&Value>) -> Result<()> {
        let (cache, is_base) = (cache_of(vm, class)?, class.is(ZoneInfo::declared_type()));
        let Some(keys) = only_keys else {
            if is_base {
                vm.state::<State>().recent.take();
            }
            return vm.call_method(&cache, name!("clear"), &[]).map(drop);
        };
        vm.iterate(keys)?.try_for_each(|key| {
            let key = key?;
            if is_base {
                take_recent(vm, &key)?;
            }
            vm.call_method(&cache, name!("pop"), &[key, Value::none()]).map(drop)
        })
    }

    #[class_method]
    fn _unpickle(class: &Type, vm: &Vm, key: &Value, from_cache: bool) -> Result<Value> {
        if from_cache { call_with(vm, &class.into(), key) } else { Ok(ZoneInfo::no_cache(class, vm, key)?.into()) }
    }

    #[getter]
    fn key(&self) -> &Value {
        &self.key
    }

    /// How far the zone is ahead of UTC at a datetime.
    #[method]
    fn utcoffset(&self, vm: &Vm, dt: &Value) -> Result<Value> {
        self.offset(vm, Offset::Utc, dt)
    }

    /// How much of the offset at a datetime is daylight saving.
    #[method]
    fn dst(&self, vm: &Vm, dt: &Value) -> Result<Value> {
        self.offset(vm, Offset::Daylight, dt)
    }

    /// The zone's abbreviation at a datetime.
    #[method]
    fn tzname(&self, vm: &Vm, dt: &Value) -> Result<Option<&Value>> {
        Ok(self.regime(vm, "tzname", dt)?.map(|regime| &regime.name))
    }

    /// The local time for a datetime whose fields are in UTC.
    #[method]
    fn fromutc(&self, vm: &Vm, dt: &Value) -> Result<Value> {
        let moment = utc_argument(vm, &self.into(), dt)?;
        let (regime, repeats) = self.history.at_instant(moment.wall_time().div_euclid(SECOND), moment.civil().year);
        if !dt.class().is_heap_type() {
            return moment.shifted(vm, regime.offset.length(), repeats.into());
        }
        let local = vm.binary(BinaryOp::Add, dt, regime.offset.as_value())?;
        if !repeats {
            return Ok(local);
        }
        imugi_support::call_named(vm, &vm.get_attr(&local, name!("replace"))?, &[1.into()], &[name!("fold")])
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(match &self.source {
            Source::File(file) if self.key.is_none() => format!("{}.from_file({file})", self.class().full_name()),
            _ => format!("{}(key={})", self.class().full_name(), vm.repr(&self.key)?),
        })
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        if self.key.is_none() { vm.repr(&self.into()) } else { vm.str(&self.key) }
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        if let Source::File(_) = self.source {
            let class = vm.import_from("pickle", "PicklingError")?;
            let error = call_with(vm, &class, &text(vm, "Cannot pickle a ZoneInfo file from a file stream."))?;
            return Err(vm.raise_value(&error));
        }
        let args = tuple!(vm, self.key.clone(), i32::from(matches!(self.source, Source::Cache)));
        Ok(tuple!(vm, vm.get_attr(&self.into(), name!("_unpickle"))?, args))
    }
}
