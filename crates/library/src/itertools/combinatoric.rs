//! Products, permutations and combinations: each steps an array of indices.

use std::cell::{Cell, RefCell};

use imugi_core::*;

use crate::support::SELF_ITERATOR;

struct Odometer {
    indices: RefCell<Vec<usize>>,
    has_started: Cell<bool>,
    has_ended: Cell<bool>,
}

impl Trace for Odometer {}

impl Odometer {
    fn new(vm: &Vm, length: usize, is_empty: bool, index: fn(usize) -> usize) -> Result<Odometer> {
        vm.check_memory(length, size_of::<usize>())?;
        let indices = RefCell::new((0..if is_empty { 0 } else { length }).map(index).collect());
        Ok(Odometer { indices, has_started: false.into(), has_ended: is_empty.into() })
    }

    /// `step` gives `None` after the last arrangement. `pool` gives the items that a position draws on.
    #[inline]
    fn next<'a>(
        &self,
        vm: &Vm,
        length: usize,
        step: impl FnOnce(&mut [usize]) -> Option<()>,
        pool: impl Fn(usize) -> &'a Tuple,
    ) -> Result<Option<Value>> {
        let mut indices = self.indices.borrow_mut();
        if self.has_ended.get() || self.has_started.replace(true) && step(&mut indices).is_none() {
            self.has_ended.set(true);
            return Ok(None);
        }
        let items = indices[..length].iter().enumerate().map(|(place, &index)| pool(place).items()[index].clone());
        Ok(Some(Tuple::new(vm, items).into()))
    }
}

fn check_length(vm: &Vm, length: isize) -> Result<usize> {
    usize::try_from(length).map_err(|_| vm.value_error("r must be non-negative"))
}

/// The Cartesian product of the iterables.
#[class(name = "itertools.product", methods = [PRODUCT, SELF_ITERATOR], subclassable, gc)]
pub struct Product {
    pools: Vec<Obj<Tuple>>,
    odometer: Odometer,
}

#[methods(PRODUCT)]
impl Product {
    #[method(signature = "(*iterables, repeat=1)")]
    fn __new__(class: &Type, vm: &Vm, iterables: &[Value], repeat: isize) -> Result<Obj<Product>> {
        let repeat = usize::try_from(repeat).map_err(|_| vm.value_error("repeat argument cannot be negative"))?;
        let length = iterables.len().checked_mul(repeat).filter(|&length| length <= isize::MAX as usize / 8);
        let length = length.ok_or_else(|| vm.overflow_error("repeat argument too large"))?;
        let pools = iterables.iter().take(length).map(|each| vm.to_tuple(each)).collect::<Result<Vec<_>>>()?;
        let odometer = Odometer::new(vm, length, pools.iter().any(|pool| pool.is_empty()), |_| 0)?;
        let pools = pools.iter().cycle().take(length).cloned().collect();
        vm.alloc_as(class, Product { head: Header::new(), pools, odometer })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let step = |indices: &mut [usize]| {
            indices.iter_mut().zip(&self.pools).rev().find_map(|(index, pool)| {
                *index = if *index + 1 < pool.len() { *index + 1 } else { 0 };
                (*index != 0).then_some(())
            })
        };
        self.odometer.next(vm, self.pools.len(), step, |place| &self.pools[place])
    }
}

macro_rules! combinations {
    ($doc:literal, $class:ident, $name:literal, $table:ident, gap = $gap:literal) => {
        #[doc = $doc]
        #[class(name = $name, methods = [$table, SELF_ITERATOR], subclassable, gc)]
        pub struct $class {
            pool: Obj<Tuple>,
            length: usize,
            odometer: Odometer,
        }

        #[methods($table)]
        impl $class {
            #[method(signature = "(iterable, r)")]
            fn __new__(class: &Type, vm: &Vm, iterable: &Value, r: isize) -> Result<Obj<$class>> {
                let (pool, length) = (vm.to_tuple(iterable)?, check_length(vm, r)?);
                let is_empty = length > 0 && (length - 1) * usize::from($gap) >= pool.len();
                let odometer = Odometer::new(vm, length, is_empty, |place| place * usize::from($gap))?;
                vm.alloc_as(class, $class { head: Header::new(), pool, length, odometer })
            }

            #[method]
            fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
                let step = |indices: &mut [usize]| next_combination(indices, self.pool.len(), usize::from($gap));
                self.odometer.next(vm, self.length, step, |_| &self.pool)
            }
        }
    };
}

/// Each index is at least `gap` more than the one before.
#[inline]
fn next_combination(indices: &mut [usize], size: usize, gap: usize) -> Option<()> {
    let length = indices.len();
    let place = (0..length).rfind(|&place| indices[place] + 1 + (length - 1 - place) * gap < size)?;
    let first = indices[place] + 1;
    indices[place..].iter_mut().enumerate().for_each(|(offset, index)| *index = first + offset * gap);
    Some(())
}

combinations!("The subsequences of length r.", Combinations, "itertools.combinations", COMBINATIONS, gap = true);
combinations!(
    "The subsequences of length r, where items may repeat.",
    CombinationsWithReplacement,
    "itertools.combinations_with_replacement",
    COMBINATIONS_WITH_REPLACEMENT,
    gap = false
);

/// The orderings of r of the items.
#[class(name = "itertools.permutations", methods = [PERMUTATIONS, SELF_ITERATOR], subclassable, gc)]
pub struct Permutations {
    pool: Obj<Tuple>,
    length: usize,
    odometer: Odometer,
}

#[methods(PERMUTATIONS)]
impl Permutations {
    #[method(signature = "(iterable, r=None)")]
    fn __new__(class: &Type, vm: &Vm, iterable: &Value, r: Option<&Value>) -> Result<Obj<Permutations>> {
        let pool = vm.to_tuple(iterable)?;
        let length = match r {
            None => pool.len(),
            Some(r) if r.is_int() => check_length(vm, vm.to_index(r, &exc::OverflowError)?)?,
            Some(_) => return Err(vm.type_error("Expected int as r")),
        };
        let odometer = Odometer::new(vm, pool.len(), length > pool.len(), |place| place)?;
        vm.alloc_as(class, Permutations { head: Header::new(), pool, length, odometer })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        // With the unused indices descending, the next whole permutation differs in the used ones.
        let step = |indices: &mut [usize]| {
            indices[self.length..].reverse();
            let pivot = indices.windows(2).rposition(|pair| pair[0] < pair[1])?;
            indices.swap(pivot, indices.iter().rposition(|&index| index > indices[pivot])?);
            indices[pivot + 1..].reverse();
            Some(())
        };
        self.odometer.next(vm, self.length, step, |_| &self.pool)
    }
}
