//! The methods of `slice`.

use imugi_core::*;

use super::tuple::compare_items;
use crate::support::{constructor_args, join_reprs};

fn parts(slice: &Slice) -> [Value; 3] {
    [slice.start.clone(), slice.stop.clone(), slice.step.clone()]
}

/// An integer's value, by `__index__` if need be.
pub fn big_index(vm: &Vm, value: &Value) -> Result<IBig> {
    Ok(vm.index(value)?.as_int().map(IntRef::to_big).unwrap_or_default())
}

/// The start, stop and step that a slice means for a sequence of any length.
pub fn fit_exactly(vm: &Vm, slice: &Slice, length: &IBig) -> Result<[IBig; 3]> {
    let convert = |bound: &Value| match bound.class().has(Special::Index) {
        true => big_index(vm, bound).map(Some),
        false => vm.slice_index(bound).map(|_| None),
    };
    let step = convert(&slice.step)?.unwrap_or(IBig::ONE);
    if step == IBig::ZERO {
        return Err(vm.value_error("slice step cannot be zero"));
    }
    let is_backward = step < IBig::ZERO;
    let (low, high) = if is_backward { (IBig::NEG_ONE, length - 1) } else { (IBig::ZERO, length.clone()) };
    let fit =
        |bound: IBig| if bound < IBig::ZERO { (bound + length).max(low.clone()) } else { bound.min(high.clone()) };
    let (first, last) = if is_backward { (&high, &low) } else { (&low, &high) };
    Ok([convert(&slice.start)?.map_or(first.clone(), fit), convert(&slice.stop)?.map_or(last.clone(), fit), step])
}

fn compare(slice: &Slice, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    other.downcast().map_or(Ok(Value::not_implemented()), |other| compare_items(vm, op, &parts(slice), &parts(other)))
}

comparisons!(COMPARISONS, Slice, compare);

#[methods(METHODS)]
impl Slice {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Slice>> {
        let args = constructor_args(vm, class, args, 1, 3)?;
        let part = |index: usize| args.get(index).cloned().unwrap_or_default();
        Ok(if args.len() == 1 {
            Slice::new(vm, part(1), part(0), part(2))
        } else {
            Slice::new(vm, part(0), part(1), part(2))
        })
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        join_reprs(vm, "slice(", parts(self).into_iter(), ")")
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        // A tuple's hash, less the last step, which adds the length.
        Ok(vm.hash_items(&parts(self))?.wrapping_sub(3 ^ 2_870_177_450_012_600_261 ^ 3_527_539))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), Tuple::new(vm, parts(self)))
    }

    /// The start, stop and step that the slice means for a sequence of this length.
    #[method]
    fn indices(&self, vm: &Vm, length: &Value) -> Result<Obj<Tuple>> {
        let length = big_index(vm, length)?;
        if length < IBig::ZERO {
            return Err(vm.value_error("length should not be negative"));
        }
        Ok(Tuple::new(vm, fit_exactly(vm, self, &length)?.map(Value::from)))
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
