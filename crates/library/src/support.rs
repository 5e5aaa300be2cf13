//! Methods and helpers that several modules share.

use imugi_core::*;
pub use imugi_support::{
    ClassSlot, SELF_COPY, SELF_ITERATOR, call_with, comparisons, exception_class, is_callable, raise_message,
};
pub use imugi_types::CLASS_GETITEM as GENERIC;

pub fn tuple<const N: usize>(vm: &Vm, items: [Value; N]) -> Value {
    Tuple::new(vm, items).into()
}

pub fn big_index(vm: &Vm, value: &Value) -> Result<IBig> {
    Ok(vm.index(value)?.as_int().map(IntRef::to_big).unwrap_or_default())
}

/// Refuses keywords for a builtin constructor, unless a subclass has an `__init__` that may want them.
pub fn refuse_keywords(vm: &Vm, class: &Type, keywords: Keywords<'_>) -> Result<()> {
    let base = class.builtin_base();
    if keywords.is_empty() || class.slot(Special::Init) != base.slot(Special::Init) {
        return Ok(());
    }
    Err(vm.type_error(format!("{}() takes no keyword arguments", base.short_name())))
}

/// Arguments as a call would show them.
pub fn describe_arguments(vm: &Vm, positional: &[Value], keywords: Option<&Dict>) -> Result<String> {
    let mut parts = Vec::new();
    for value in positional {
        parts.push(vm.repr(value)?.to_string());
    }
    for (name, value) in keywords.into_iter().flat_map(Dict::iter) {
        parts.push(format!("{}={}", vm.str(&name)?, vm.repr(&value)?));
    }
    Ok(parts.join(", "))
}

/// Compares two sequences at their first difference, or else by their lengths.
pub fn compare_sequences(
    vm: &Vm,
    op: CompareOp,
    left: &mut dyn Iterator<Item = Result<Value>>,
    right: &mut dyn Iterator<Item = Result<Value>>,
) -> Result<Value> {
    vm.check_stack(" in comparison")?;
    loop {
        match (left.next().transpose()?, right.next().transpose()?) {
            (Some(left), Some(right)) if vm.equal(&left, &right)? => {}
            (Some(_), Some(_)) if matches!(op, CompareOp::Eq | CompareOp::Ne) => {
                return Ok(matches!(op, CompareOp::Ne).into());
            }
            (Some(left), Some(right)) => return vm.compare(op, &left, &right),
            (left, right) => return Ok(op.holds(Some(left.is_some().cmp(&right.is_some()))).into()),
        }
    }
}

/// `left + right`, for operands that are usually counts.
#[inline(always)]
pub fn add(vm: &Vm, left: &Value, right: &Value) -> Result<Value> {
    match left.as_small_int().zip(right.as_small_int()) {
        Some((left, right)) => Ok((left + right).into()),
        None => vm.binary(BinaryOp::Add, left, right),
    }
}
