//! `enumerate`, `zip`, `map` and `filter`.

use std::cell::Cell;

use imugi_core::*;

use super::SELF_ITERATOR;
use crate::support::constructor_args;

#[methods(ENUMERATE)]
impl Enumerate {
    #[method(signature = "(iterable, start=0)")]
    fn __new__(class: &Type, vm: &Vm, iterable: &Value, start: &Value) -> Result<Obj<Enumerate>> {
        let index = Field::new(vm.index(start)?);
        vm.alloc_as(class, Enumerate { head: Header::new(), index, iterator: vm.get_iter(iterable)? })
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), tuple!(vm, self.iterator.clone(), self.index.get()))
    }
}

/// Iterators that advance together.
#[repr(C)]
pub struct Lockstep {
    pub iterators: Obj<Tuple>,
    pub is_strict: Cell<bool>,
}

impl Trace for Lockstep {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.iterators.trace(visitor);
    }
}

impl Lockstep {
    fn new(vm: &Vm, iterables: &[Value], is_strict: bool) -> Result<Lockstep> {
        let iterators = match iterables {
            [only] => Tuple::new(vm, [vm.get_iter(only)?]),
            [first, second] => Tuple::new(vm, [vm.get_iter(first)?, vm.get_iter(second)?]),
            _ => Tuple::new(vm, iterables.iter().map(|iterable| vm.get_iter(iterable)).collect::<Result<Vec<_>>>()?),
        };
        Ok(Lockstep { iterators, is_strict: is_strict.into() })
    }

    /// Passes one item of each iterator to `consume`.
    #[inline(always)]
    fn advance(
        &self,
        vm: &Vm,
        name: &str,
        consume: impl FnOnce(&mut [Value]) -> Result<Value>,
    ) -> Result<Option<Value>> {
        vm.check_stack("")?;
        let (iterators, mut few, mut many) = (self.iterators.items(), <[Value; 3]>::default(), Vec::new());
        let items = few.get_mut(..iterators.len()).unwrap_or_else(|| {
            many.resize(iterators.len(), Value::none());
            &mut many
        });
        for (index, (place, iterator)) in items.iter_mut().zip(iterators).enumerate() {
            match vm.next(iterator)? {
                Some(item) => *place = item,
                None if self.is_strict.get() => return self.check_lengths(vm, name, index).map(|()| None),
                None => return Ok(None),
            }
        }
        if items.is_empty() { Ok(None) } else { consume(items).map(Some) }
    }

    #[cold]
    fn check_lengths(&self, vm: &Vm, name: &str, exhausted: usize) -> Result<()> {
        let fail = |index: usize, relation: &str| {
            let earlier = if index == 1 { " " } else { "s 1-" };
            Err(vm.value_error(format!("{name}() argument {} is {relation} than argument{earlier}{index}", index + 1)))
        };
        if exhausted > 0 {
            return fail(exhausted, "shorter");
        }
        for (index, iterator) in self.iterators.items().iter().enumerate().skip(1) {
            if vm.next(iterator)?.is_some() {
                return fail(index, "longer");
            }
        }
        Ok(())
    }

    fn reduce(&self, vm: &Vm, class: &Type, leading: &[Value]) -> Value {
        let args = Tuple::new(vm, [leading, self.iterators.items()].concat());
        if self.is_strict.get() { tuple!(vm, class, args, true) } else { tuple!(vm, class, args) }
    }
}

/// Yields tuples of one item from each iterable, until one is exhausted.
///
/// >>> list(zip('abc', [1, 2]))
/// [('a', 1), ('b', 2)]
#[class(name = "zip", export = "PyZip_Type", methods = [ZIP, SELF_ITERATOR], subclassable, gc)]
pub struct Zip {
    pub sources: Lockstep,
}

#[methods(ZIP)]
impl Zip {
    #[method(signature = "(*iterables, strict=False)")]
    fn __new__(class: &Type, vm: &Vm, iterables: &[Value], strict: bool) -> Result<Obj<Zip>> {
        vm.alloc_as(class, Zip { head: Header::new(), sources: Lockstep::new(vm, iterables, strict)? })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        if let ([first, second], false) = (self.sources.iterators.items(), self.sources.is_strict.get()) {
            vm.check_stack("")?;
            let Some(first) = vm.next(first)? else { return Ok(None) };
            return Ok(vm.next(second)?.map(|second| tuple!(vm, first, second)));
        }
        self.sources.advance(vm, "zip", |items| Ok(Tuple::new(vm, items.iter_mut().map(std::mem::take)).into()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        self.sources.reduce(vm, self.class(), &[])
    }

    #[method]
    fn __setstate__(&self, strict: bool) {
        self.sources.is_strict.set(strict);
    }
}

/// Yields the results of calling a function with one item from each iterable.
#[class(name = "map", export = "PyMap_Type", methods = [MAP, SELF_ITERATOR], subclassable, gc)]
pub struct Map {
    function: Value,
    sources: Lockstep,
}

#[methods(MAP)]
impl Map {
    #[method(signature = "(function, iterable, /, *iterables, strict=False)")]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Map>> {
        let mut is_strict = false;
        for (name, value) in args.keywords() {
            if !name.is("strict") {
                return Err(vm.type_error(format!("map() got an unexpected keyword argument '{name}'")));
            }
            is_strict = vm.is_true(value)?;
        }
        let Some((function, iterables)) = args.positional().split_first().filter(|(_, rest)| !rest.is_empty()) else {
            return Err(vm.type_error("map() must have at least two arguments."));
        };
        let sources = Lockstep::new(vm, iterables, is_strict)?;
        vm.alloc_as(class, Map { head: Header::new(), function: function.clone(), sources })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        if let [only] = self.sources.iterators.items() {
            vm.check_stack("")?;
            return vm.next(only)?.map(|item| vm.call(&self.function, &[item])).transpose();
        }
        self.sources.advance(vm, "map", |items| vm.call(&self.function, items))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        self.sources.reduce(vm, self.class(), std::slice::from_ref(&self.function))
    }

    #[method]
    fn __setstate__(&self, strict: bool) {
        self.sources.is_strict.set(strict);
    }
}

/// Yields the items for which a function is true, or that are true if the function is None.
#[class(name = "filter", export = "PyFilter_Type", methods = [FILTER, SELF_ITERATOR], subclassable, gc)]
pub struct Filter {
    function: Value,
    iterator: Value,
}

#[methods(FILTER)]
impl Filter {
    #[method(signature = "(function, iterable, /)")]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Filter>> {
        let args = constructor_args(vm, class, args, 2, 2)?;
        vm.alloc_as(class, Filter { head: Header::new(), function: args[0].clone(), iterator: vm.get_iter(&args[1])? })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        vm.check_stack("")?;
        while let Some(item) = vm.next(&self.iterator)? {
            let verdict = if self.function.is_none() {
                item.clone()
            } else {
                vm.call(&self.function, std::slice::from_ref(&item))?
            };
            if vm.is_true(&verdict)? {
                return Ok(Some(item));
            }
            vm.poll()?;
        }
        Ok(None)
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), tuple!(vm, self.function.clone(), self.iterator.clone()))
    }
}
