//! The methods of `range` and its iterators.

use std::cell::RefCell;

use imugi_core::*;

use super::common::wrong_subscript;
use super::slice::{big_index, fit_exactly};
use crate::iterators::SELF_ITERATOR;
use crate::support::{builtin, constructor_args, join_reprs};

fn big(value: &Value) -> IBig {
    value.as_int().map(IntRef::to_big).unwrap_or_default()
}

/// The operands are exact ints, and the step is not zero.
#[inline]
pub fn new_range(vm: &Vm, start: Value, stop: Value, step: Value) -> Obj<Range> {
    let length = if let (Some(start), Some(stop), Some(step)) =
        (start.as_small_int(), stop.as_small_int(), step.as_small_int())
    {
        let distance = ((stop - start) * step.signum()).max(0).unsigned_abs();
        if step == 1 { distance.into() } else { distance.div_ceil(step.unsigned_abs()).into() }
    } else {
        let step = big(&step);
        ((big(&stop) - big(&start) + &step - step.signum()) / step).max(IBig::ZERO).into()
    };
    vm.alloc(Range { head: Header::new(), start, stop, step, length })
}

/// The item that a position would have, in range or not.
fn item_at(range: &Range, position: &IBig) -> Value {
    (big(&range.start) + position * big(&range.step)).into()
}

/// The position of an int.
fn position_of(range: &Range, number: &Value) -> Option<IBig> {
    let (offset, step) = (big(number) - big(&range.start), big(&range.step));
    let position = &offset / &step;
    (&position * step == offset && position >= IBig::ZERO && position < big(&range.length)).then_some(position)
}

/// The start, step and length, if they are small enough that no item overflows.
fn small_parts(range: &Range) -> Option<[i64; 3]> {
    range.stop.as_small_int()?;
    Some([range.start.as_small_int()?, range.step.as_small_int()?, range.length.as_small_int()?])
}

fn is_plain_int(value: &Value) -> bool {
    value.is_exactly::<Int>() || value.as_bool().is_some()
}

/// Whether each item equals `value`.
fn matches(vm: &Vm, range: &Range, value: &Value) -> Result<impl Iterator<Item = Result<bool>>> {
    Ok(vm.iterate(&range.into())?.map(move |item| vm.equal(&item?, value)))
}

fn search(vm: &Vm, range: &Range, value: &Value) -> Result<Option<IBig>> {
    if is_plain_int(value) {
        return Ok(position_of(range, value));
    }
    let found = matches(vm, range, value)?.enumerate().find(|(_, outcome)| !matches!(outcome, Ok(false)));
    found.map(|(position, outcome)| outcome.map(|_| position.into())).transpose()
}

/// What tells the sequence apart: its length, then its start and step where they matter.
fn identity(range: &Range) -> [Value; 3] {
    let length = range.length.as_small_int().unwrap_or(2);
    let unless_shorter = |least, part: &Value| if length < least { Value::none() } else { part.clone() };
    [range.length.clone(), unless_shorter(1, &range.start), unless_shorter(2, &range.step)]
}

fn iterate(vm: &Vm, range: &Range) -> Value {
    RangeIterator::new(vm, range).map(Value::from).unwrap_or_else(|| {
        let state = RefCell::new([big(&range.start), big(&range.length)]);
        vm.alloc(LongIterator { head: Header::new(), state, step: big(&range.step) }).into()
    })
}

equality!(EQUALITY, Range, |_vm, left, right| identity(left).iter().zip(&identity(right)).all(|(a, b)| a.is(b)));

#[methods(METHODS)]
impl Range {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Range>> {
        let (start, stop, step) = match constructor_args(vm, class, args, 1, 3)? {
            [start, stop, step] => (vm.index(start)?, vm.index(stop)?, vm.index(step)?),
            [start, stop] => (vm.index(start)?, vm.index(stop)?, 1.into()),
            other => (0.into(), vm.index(&other[0])?, 1.into()),
        };
        if step.as_i64() == Some(0) {
            return Err(vm.value_error("range() arg 3 must not be zero"));
        }
        Ok(new_range(vm, start, stop, step))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        let count = if self.step.as_small_int() == Some(1) { 2 } else { 3 };
        join_reprs(vm, "range(", [&self.start, &self.stop, &self.step].into_iter().take(count).cloned(), ")")
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.hash_items(&identity(self))
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<Value> {
        if self.length.as_small_int().is_none() {
            vm.to_bounded(&self.length, isize::MIN as i128, isize::MAX as i128, "ssize_t")?;
        }
        Ok(self.length.clone())
    }

    #[method]
    fn __bool__(&self) -> bool {
        self.length.as_small_int() != Some(0)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Value {
        iterate(vm, self)
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Value {
        if let Some([start, step, length]) = small_parts(self) {
            let (next, remaining) = ((start + (length - 1) * step).into(), length.into());
            return vm.alloc(RangeIterator { head: Header::new(), next, step: -step, remaining }).into();
        }
        let (last, before) = (item_at(self, &(big(&self.length) - 1)), item_at(self, &IBig::NEG_ONE));
        iterate(vm, &new_range(vm, last, before, (-big(&self.step)).into()))
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        if let [Some(number), Some(start), Some(stop), Some(1)] =
            [key, &self.start, &self.stop, &self.step].map(Value::as_small_int)
        {
            return Ok((start..stop).contains(&number));
        }
        Ok(search(vm, self, key)?.is_some())
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        if let Some(([start, step, length], index)) = small_parts(self).zip(key.as_small_int())
            && let Some(position) = resolve_index(index as isize, length as usize)
        {
            return Ok((start + position as i64 * step).into());
        }
        let length = big(&self.length);
        if let Some(slice) = key.exact::<Slice>() {
            let [start, stop, step] = fit_exactly(vm, slice, &length)?;
            return Ok(
                new_range(vm, item_at(self, &start), item_at(self, &stop), (step * big(&self.step)).into()).into()
            );
        } else if !key.class().has(Special::Index) {
            return Err(wrong_subscript(vm, "range", key));
        }
        let index = big_index(vm, key)?;
        let position = if index < IBig::ZERO { index + &length } else { index };
        if position < IBig::ZERO || position >= length {
            return Err(vm.index_error("range object index out of range"));
        }
        Ok(item_at(self, &position))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), tuple!(vm, self.start.clone(), self.stop.clone(), self.step.clone()))
    }

    /// Return the number of occurrences of value.
    #[method]
    fn count(&self, vm: &Vm, value: &Value) -> Result<usize> {
        if is_plain_int(value) {
            return Ok(position_of(self, value).is_some().into());
        }
        matches(vm, self, value)?.map(|outcome| outcome.map(usize::from)).sum()
    }

    /// Return the index of value, or raise ValueError.
    #[method]
    fn index(&self, vm: &Vm, value: &Value) -> Result<IBig> {
        let message =
            if is_plain_int(value) { "range.index(x): x not in range" } else { "sequence.index(x): x not in sequence" };
        search(vm, self, value)?.ok_or_else(|| vm.value_error(message))
    }

    #[getter]
    fn start(&self) -> Value {
        self.start.clone()
    }

    #[getter]
    fn stop(&self) -> Value {
        self.stop.clone()
    }

    #[getter]
    fn step(&self) -> Value {
        self.step.clone()
    }
}

fn reduce_remainder(vm: &Vm, next: IBig, step: IBig, remaining: IBig) -> Result<Value> {
    let stop = &next + remaining * &step;
    let rest = new_range(vm, next.into(), stop.into(), step.into());
    Ok(tuple!(vm, builtin(vm, "iter")?, tuple!(vm, rest), Value::none()))
}

#[methods(ITERATOR)]
impl RangeIterator {
    #[method]
    fn __length_hint__(&self) -> i64 {
        self.remaining.get()
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        reduce_remainder(vm, self.next.get().into(), self.step.into(), self.remaining.get().into())
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, state: &Value) -> Result<()> {
        let skipped = (vm.to_clamped_index(state)? as i64).clamp(0, self.remaining.get());
        self.next.set(self.next.get().wrapping_add(skipped.wrapping_mul(self.step)));
        self.remaining.set(self.remaining.get() - skipped);
        Ok(())
    }
}

#[class(name = "longrange_iterator", export = "PyLongRangeIter_Type", methods = [LONG_ITERATOR, SELF_ITERATOR])]
pub struct LongIterator {
    /// The next item, and how many remain.
    state: RefCell<[IBig; 2]>,
    step: IBig,
}

#[methods(LONG_ITERATOR)]
impl LongIterator {
    #[method]
    fn __next__(&self) -> Result<Option<Value>> {
        let [next, remaining] = &mut *self.state.borrow_mut();
        Ok((*remaining > IBig::ZERO).then(|| {
            *remaining -= 1;
            std::mem::replace(next, &*next + &self.step).into()
        }))
    }

    #[method]
    fn __length_hint__(&self) -> IBig {
        self.state.borrow()[1].clone()
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let [next, remaining] = self.state.borrow().clone();
        reduce_remainder(vm, next, self.step.clone(), remaining)
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, state: &Value) -> Result<()> {
        if !state.is_exactly::<Int>() {
            return Err(vm.type_error(format!("state must be an int, not {}", state.type_name())));
        }
        let [next, remaining] = &mut *self.state.borrow_mut();
        let skipped = big(state).clamp(IBig::ZERO, remaining.clone());
        *next += &skipped * &self.step;
        *remaining -= skipped;
        Ok(())
    }
}
