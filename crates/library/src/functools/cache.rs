//! The wrapper behind `lru_cache` and `cache`.

use std::cell::{Cell, RefCell};

use imugi_core::*;
use smallvec::SmallVec;

use super::BINDS_AS_METHOD;
use crate::support::{SELF_COPY, is_callable};

struct Entry {
    key: Value,
    hash: i64,
    result: Value,
    older: usize,
    newer: usize,
}

/// A circular list in order of use, so the oldest entry follows the newest.
#[derive(Default)]
struct Ring {
    entries: Vec<Entry>,
    newest: usize,
}

impl Trace for Ring {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.entries.iter().flat_map(|entry| [&entry.key, &entry.result]).for_each(|value| value.trace(visitor));
    }
}

impl Ring {
    fn link_as_newest(&mut self, place: usize) {
        let (older, newer) = (self.newest, self.entries[self.newest].newer);
        (self.entries[place].older, self.entries[place].newer) = (older, newer);
        (self.entries[older].newer, self.entries[newer].older, self.newest) = (place, place, place);
    }

    fn touch(&mut self, place: usize) -> Option<Value> {
        let &Entry { older, newer, .. } = self.entries.get(place)?;
        if place != self.newest {
            (self.entries[older].newer, self.entries[newer].older) = (newer, older);
            self.link_as_newest(place);
        }
        Some(self.entries[place].result.clone())
    }

    /// Returns the entry's place, and the oldest entry if that had to go.
    fn insert(&mut self, entry: Entry, limit: usize) -> (usize, Option<Entry>) {
        if self.entries.len() < limit {
            self.entries.push(entry);
            self.link_as_newest(self.entries.len() - 1);
            return (self.newest, None);
        }
        self.newest = self.entries[self.newest].newer;
        let oldest = &mut self.entries[self.newest];
        (self.newest, Some(std::mem::replace(oldest, Entry { older: oldest.older, newer: oldest.newer, ..entry })))
    }
}

/// A callable that remembers another's results.
#[class(name = "functools._lru_cache_wrapper", methods = [CACHE, BINDS_AS_METHOD, SELF_COPY, imugi_types::INSTANCE_DICT], dict, weakrefs, method_descriptor)]
pub struct Cache {
    function: Value,
    limit: Option<usize>,
    is_typed: bool,
    info_type: Value,
    /// Separates a key's positional arguments from its keywords.
    marker: Value,
    /// With a limit, the values are places in `ring`.
    results: Obj<Dict>,
    ring: RefCell<Ring>,
    hits: Cell<usize>,
    misses: Cell<usize>,
}

impl Cache {
    fn key(&self, vm: &Vm, args: Args<'_>) -> Value {
        match args.positional() {
            _ if self.is_typed || args.names().is_some() => {}
            [only] if only.is_exactly::<Int>() || only.is_exactly::<Str>() => return only.clone(),
            positional => return Tuple::from_slice(vm, positional).into(),
        }
        let mut parts: SmallVec<[Value; 8]> = args.positional().into();
        parts.extend(args.names().map(|_| self.marker.clone()));
        parts.extend(args.keywords().flat_map(|(name, value)| [name.into(), value.clone()]));
        parts.extend(args.values().iter().filter(|_| self.is_typed).map(|value| value.class().into()));
        Tuple::new(vm, parts).into()
    }

    /// The remembered result, which becomes the most recently used.
    #[inline]
    fn recall(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Option<Value>> {
        let found = self.results.get_hashed(vm, key, hash)?;
        if self.limit.is_none() {
            return Ok(found);
        }
        let (Some(place), mut ring) = (found.and_then(|place| place.as_small_int()), self.ring.borrow_mut()) else {
            return Ok(None);
        };
        Ok(ring.touch(place as usize))
    }

    fn remember(&self, vm: &Vm, key: &Value, hash: i64, result: &Value) -> Result<()> {
        let Some(limit) = self.limit else { return self.results.set_hashed(vm, key, hash, result.clone()) };
        // The call may have stored this key itself.
        if self.results.get_hashed(vm, key, hash)?.is_some() {
            return Ok(());
        }
        let entry = Entry { key: key.clone(), hash, result: result.clone(), older: 0, newer: 0 };
        let (place, evicted) = self.ring.borrow_mut().insert(entry, limit);
        if let Some(old) = evicted {
            self.results.remove_hashed(vm, &old.key, old.hash)?;
        }
        self.results.set_hashed(vm, key, hash, place.into())
    }
}

#[methods(CACHE)]
impl Cache {
    #[method(signature = "(user_function, maxsize, typed, cache_info_type)")]
    fn __new__(_class: &Type, vm: &Vm, function: Value, limit: &Value, typed: bool, info: Value) -> Result<Obj<Cache>> {
        if !is_callable(&function) {
            return Err(vm.type_error("the first argument must be callable"));
        } else if !limit.is_none() && !limit.class().has(Special::Index) {
            return Err(vm.type_error("maxsize should be integer or None"));
        }
        let limit = (!limit.is_none()).then(|| vm.to_index(limit, &exc::OverflowError)).transpose()?;
        Ok(vm.alloc(Cache {
            head: Header::new(),
            function,
            limit: limit.map(|limit| limit.max(0) as usize),
            is_typed: typed,
            info_type: info,
            marker: vm.new_instance(BaseObject::type_object()),
            results: Dict::new(vm),
            ring: RefCell::default(),
            hits: 0.into(),
            misses: 0.into(),
        }))
    }

    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        if self.limit == Some(0) {
            self.misses.update(|count| count + 1);
            return vm.call_args(&self.function, args);
        }
        let key = self.key(vm, args);
        let hash = vm.hash(&key)?;
        if let Some(result) = self.recall(vm, &key, hash)? {
            self.hits.update(|count| count + 1);
            return Ok(result);
        }
        self.misses.update(|count| count + 1);
        let result = vm.call_args(&self.function, args)?;
        self.remember(vm, &key, hash, &result).map(|()| result)
    }

    /// The counts of hits and misses, and the cache's limit and size.
    #[method]
    fn cache_info(&self, vm: &Vm) -> Result<Value> {
        let limit = self.limit.into_result(vm)?;
        vm.call(&self.info_type, &[self.hits.get().into(), self.misses.get().into(), limit, self.results.len().into()])
    }

    /// Forgets the results and the counts.
    #[method]
    fn cache_clear(&self) {
        self.results.clear();
        self.ring.take();
        self.hits.set(0);
        self.misses.set(0);
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        vm.get_attr(&self.into(), name!("__qualname__"))
    }
}
