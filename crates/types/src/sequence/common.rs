//! What lists and tuples have in common.

use imugi_core::*;

pub enum Subscript {
    Index(isize),
    /// Not yet fitted to a length.
    Slice(SliceIndices),
}

impl Subscript {
    #[inline(always)]
    pub fn parse(vm: &Vm, kind: &str, key: &Value) -> Result<Subscript> {
        if let Some(index) = key.as_small_int() {
            Ok(Subscript::Index(index as isize))
        } else if let Some(slice) = key.exact::<Slice>() {
            slice.unpack(vm).map(Subscript::Slice)
        } else if key.class().has(Special::Index) {
            vm.to_index(key, &exc::IndexError).map(Subscript::Index)
        } else {
            Err(wrong_subscript(vm, kind, key))
        }
    }
}

#[cold]
pub fn wrong_subscript(vm: &Vm, kind: &str, key: &Value) -> Raised {
    vm.type_error(format!("{kind} indices must be integers or slices, not {}", key.type_name()))
}

/// The positions that `index(value, start, stop)` searches.
#[inline]
pub fn search_range(
    vm: &Vm,
    start: &Value,
    stop: &Value,
    length: impl Fn() -> usize,
) -> Result<std::ops::Range<usize>> {
    let convert = |bound: &Value| match bound.as_small_int() {
        Some(bound) => Ok(bound as isize),
        None if bound.class().has(Special::Index) => vm.to_clamped_index(bound),
        None => Err(vm.type_error("slice indices must be integers or have an __index__ method")),
    };
    let fit = |bound: isize| if bound < 0 { length().saturating_add_signed(bound) } else { bound as usize };
    let (start, stop) = (convert(start)?, convert(stop)?);
    Ok(fit(start)..fit(stop))
}

/// How many times to repeat `length` items, once it is known that they fit in memory.
pub fn repetitions(vm: &Vm, length: usize, count: &Value) -> Result<usize> {
    let count = vm.to_index(count, &exc::OverflowError)?.max(0) as usize;
    vm.check_memory(length.saturating_mul(count), size_of::<Value>())?;
    Ok(if length == 0 { 0 } else { count })
}

/// `items`, `count` times over.
pub fn repeated(items: &[Value], count: usize) -> impl ExactSizeIterator<Item = Value> {
    let mut cycle = items.iter().cycle();
    (0..items.len() * count).map(move |_| cycle.next().cloned().unwrap_or_default())
}

/// Compares by the first items that differ.
#[inline]
pub fn compare_unequal(vm: &Vm, op: CompareOp, left: &Value, right: &Value) -> Result<Value> {
    match op {
        CompareOp::Eq | CompareOp::Ne => Ok((op == CompareOp::Ne).into()),
        _ => vm.compare(op, left, right),
    }
}

pub fn cannot_concatenate(vm: &Vm, kind: &str, other: &Value) -> Raised {
    vm.type_error(format!("can only concatenate {kind} (not \"{}\") to {kind}", other.type_name()))
}
