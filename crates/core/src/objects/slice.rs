//! `slice` and `range`, and the fitting of indices to a length.

use crate::{Header, Obj, Result, Special, Value, Vm, class};

/// slice(stop)
/// slice(start, stop[, step])
#[class(name = "slice", export = "PySlice_Type", gc)]
pub struct Slice {
    pub start: Value,
    pub stop: Value,
    pub step: Value,
}

/// range(stop) -> range object
/// range(start, stop[, step]) -> range object
#[class(name = "range", export = "PyRange_Type", sequence)]
pub struct Range {
    /// All four are exact ints.
    pub start: Value,
    pub stop: Value,
    pub step: Value,
    pub length: Value,
}

/// The position that a possibly negative index means, if it is in range.
#[inline(always)]
pub fn resolve_index(index: isize, length: usize) -> Option<usize> {
    let position = if index < 0 { length.wrapping_add_signed(index) } else { index as usize };
    (position < length).then_some(position)
}

/// A slice's numbers. `count` means nothing until they are fitted.
#[derive(Clone, Copy)]
pub struct SliceIndices {
    pub start: isize,
    pub stop: isize,
    pub step: isize,
    pub count: usize,
}

impl SliceIndices {
    /// Converts the three operands, which may run Python: read the length afterwards.
    #[inline(always)]
    pub fn unpack(vm: &Vm, start: &Value, stop: &Value, step: &Value) -> Result<SliceIndices> {
        let step = vm.slice_index(step)?.unwrap_or(1).max(-isize::MAX);
        if step == 0 {
            return Err(vm.value_error("slice step cannot be zero"));
        }
        let start = vm.slice_index(start)?.unwrap_or(if step < 0 { isize::MAX } else { 0 });
        let stop = vm.slice_index(stop)?.unwrap_or(if step < 0 { isize::MIN } else { isize::MAX });
        Ok(SliceIndices { start, stop, step, count: 0 })
    }

    #[inline(always)]
    pub fn fit(self, length: usize) -> SliceIndices {
        let (length, step) = (length as isize, self.step);
        let backward = isize::from(step < 0);
        let clamp =
            |index: isize| if index < 0 { (index + length).max(-backward) } else { index.min(length - backward) };
        let (start, stop) = (clamp(self.start), clamp(self.stop));
        let distance = if step < 0 { start - stop } else { stop - start }.max(0) as usize;
        let count = if step.unsigned_abs() == 1 { distance } else { distance.div_ceil(step.unsigned_abs()) };
        SliceIndices { start, stop, step, count }
    }

    #[inline(always)]
    pub fn positions(self) -> impl ExactSizeIterator<Item = usize> + DoubleEndedIterator + Clone {
        (0..self.count).map(move |index| (self.start + index as isize * self.step) as usize)
    }

    /// The positions of a fitted slice whose step is 1.
    #[inline(always)]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.count
    }
}

impl Slice {
    #[inline]
    pub fn new(vm: &Vm, start: Value, stop: Value, step: Value) -> Obj<Slice> {
        vm.alloc(Slice { head: Header::new(), start, stop, step })
    }

    /// Follow it with `fit`.
    #[inline]
    pub fn unpack(&self, vm: &Vm) -> Result<SliceIndices> {
        SliceIndices::unpack(vm, &self.start, &self.stop, &self.step)
    }
}

impl Vm {
    /// A slice's bound: `None`, or an index clamped to `isize`.
    #[inline(always)]
    pub fn slice_index(&self, value: &Value) -> Result<Option<isize>> {
        match value.as_small_int() {
            Some(index) => Ok(Some(index as isize)),
            None if value.is_none() => Ok(None),
            None if value.class().has(Special::Index) => self.to_clamped_index(value).map(Some),
            None => Err(self.type_error("slice indices must be integers or None or have an __index__ method")),
        }
    }
}
