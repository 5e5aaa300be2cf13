//! Comparison, truth and hashing.

use std::cmp::Ordering;

use imugi_numeric::hash::{hash_address, hash_big, hash_f64, hash_i64};

use crate::{
    BaseObject, Bytes, Dict, Float, IntRef, List, Object, Raised, Result, Special, Str, Tuple, Type, Value, Vm, exc,
};

/// Numbered as `COMPARE_OP`'s argument is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum CompareOp {
    Lt,
    Le,
    Eq,
    Ne,
    Gt,
    Ge,
}

impl CompareOp {
    pub const ALL: [CompareOp; 6] =
        [CompareOp::Lt, CompareOp::Le, CompareOp::Eq, CompareOp::Ne, CompareOp::Gt, CompareOp::Ge];

    #[inline]
    pub fn special(self) -> Special {
        Special::ALL[Special::Lt as usize + self as usize]
    }

    #[inline]
    pub fn swapped(self) -> CompareOp {
        CompareOp::ALL[[4, 5, 2, 3, 0, 1][self as usize]]
    }

    pub fn symbol(self) -> &'static str {
        ["<", "<=", "==", "!=", ">", ">="][self as usize]
    }

    /// Whether the comparison holds, where `None` is unordered.
    #[inline(always)]
    pub fn holds(self, ordering: Option<Ordering>) -> bool {
        // For each operator, a bit for less, equal, greater and unordered.
        let outcomes: u32 = 0x64d231 >> (4 * self as u32);
        outcomes >> ordering.map_or(3, |ordering| ordering as i32 + 1) & 1 == 1
    }
}

/// Most ints are their own hash, which saves a division.
#[inline(always)]
fn hash_small_int(number: i64) -> i64 {
    if (0..1 << 60).contains(&number) {
        number
    } else {
        std::hint::cold_path();
        hash_i64(number)
    }
}

/// Whether two values are identical or equal, if that can be told without running Python.
#[inline]
pub fn equal_inertly(left: &Value, right: &Value) -> Option<bool> {
    equal_within(left, right, 4)
}

/// Tuples nested deeper than `depth` are left to the path that checks the stack.
#[inline(always)]
fn equal_within(left: &Value, right: &Value, depth: u8) -> Option<bool> {
    if left.word() == right.word() || left.as_small_int().is_some() && right.as_small_int().is_some() {
        return Some(left.word() == right.word());
    }
    match (left.exact::<Str>(), right.exact()) {
        (Some(left), Some(right)) => Some(left.equals(right)),
        _ => equal_less_commonly(left, right, depth),
    }
}

/// The rest of `equal_inertly`, for two values that are not identical.
#[inline(never)]
fn equal_less_commonly(left: &Value, right: &Value, depth: u8) -> Option<bool> {
    if let (Some(left), Some(right)) = (as_plain_tuple(left), as_plain_tuple(right)) {
        for (left, right) in left.items().iter().zip(right.items()) {
            if !equal_within(left, right, depth.checked_sub(1)?)? {
                return Some(false);
            }
        }
        return Some(left.len() == right.len());
    } else if let (Some(left), Some(right)) = (left.exact::<Bytes>(), right.exact()) {
        return Some(left.equals(right));
    } else if let (Some(left), Some(right)) = (left.as_small_float(), right.as_small_float()) {
        return Some(left == right);
    }
    // Each of these declines to be compared with the others, so identity decides.
    let is_aloof =
        |value: &Value| value.exact::<Str>().is_some() || inherits(value, Special::Eq, BaseObject::declared_type());
    let is_integer = |value: &Value| value.as_small_int().is_some() || value.as_bool().is_some();
    let are_unrelated =
        if is_aloof(left) { is_aloof(right) || is_integer(right) } else { is_integer(left) && is_aloof(right) };
    (are_unrelated || left.as_bool().and(right.as_bool()).is_some()).then_some(false)
}

/// A tuple that is equal to others as an exact one is. Named tuples are.
#[inline(always)]
fn as_plain_tuple(value: &Value) -> Option<&Tuple> {
    value.downcast().filter(|_| inherits(value, Special::Eq, Tuple::declared_type()))
}

#[inline(always)]
fn inherits(value: &Value, special: Special, base: &Type) -> bool {
    value.class().slot(special) == base.slot(special)
}

/// The hash of a string, a small int, or an object that is hashed by its address.
#[inline(always)]
pub(crate) fn hash_inertly(value: &Value) -> Option<i64> {
    let by_address =
        || inherits(value, Special::Hash, BaseObject::declared_type()).then(|| hash_address(value.word() as usize));
    value.exact::<Str>().map(Str::hash).or_else(|| value.as_small_int().map(hash_small_int)).or_else(by_address)
}

/// The order of two tuples, if identical items, numbers and strings decide it.
#[inline(never)]
fn order_flat_tuples(left: &Tuple, right: &Tuple) -> Option<Ordering> {
    for (left, right) in left.items().iter().zip(right.items()).filter(|(left, right)| left.word() != right.word()) {
        let ordering = if let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int()) {
            left.cmp(&right)
        } else if let (Some(left), Some(right)) = (left.as_small_float(), right.as_small_float()) {
            left.partial_cmp(&right)?
        } else {
            left.exact::<Str>()?.text().cmp(&right.exact::<Str>()?.text())
        };
        if ordering.is_ne() {
            return Some(ordering);
        }
    }
    Some(left.len().cmp(&right.len()))
}

/// The comparison's truth, if the operands are of the commonest builtin types. It runs no Python.
#[inline(always)]
pub fn compare_builtins(op: CompareOp, left: &Value, right: &Value) -> Option<bool> {
    if let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int()) {
        return Some(op.holds(Some(left.cmp(&right))));
    }
    if let (Some(left), Some(right)) = (left.as_bool(), right.as_bool()) {
        return Some(op.holds(Some(left.cmp(&right))));
    }
    if let (Some(left), Some(right)) = (left.as_small_float(), right.as_small_float()) {
        return Some(op.holds(left.partial_cmp(&right)));
    }
    if let Some(left) = left.exact::<Tuple>() {
        return Some(op.holds(Some(order_flat_tuples(left, right.exact()?)?)));
    }
    let (left, right) = (left.exact::<Str>()?, right.exact::<Str>()?);
    Some(match op {
        CompareOp::Eq | CompareOp::Ne => left.equals(right) == (op == CompareOp::Eq),
        _ => op.holds(Some(left.text().cmp(&right.text()))),
    })
}

impl Vm {
    pub fn compare(&self, op: CompareOp, left: &Value, right: &Value) -> Result<Value> {
        compare_builtins(op, left, right)
            .map_or_else(|| self.dispatch_comparison(op, left, right, false), |truth| Ok(truth.into()))
    }

    /// The truth of a comparison.
    #[inline]
    pub fn compare_bool(&self, op: CompareOp, left: &Value, right: &Value) -> Result<bool> {
        compare_builtins(op, left, right)
            .map_or_else(|| self.is_true(&self.dispatch_comparison(op, left, right, false)?), Ok)
    }

    /// Tries each operand's special method in turn, except the left one's if it has declined already.
    pub fn dispatch_comparison(
        &self,
        op: CompareOp,
        left: &Value,
        right: &Value,
        left_declined: bool,
    ) -> Result<Value> {
        if op == CompareOp::Eq
            && left.word() != right.word()
            && let Some(truth) = equal_inertly(left, right)
        {
            return Ok(truth.into());
        }
        let mut attempts = [(!left_declined).then_some((left, op, right)), Some((right, op.swapped(), left))];
        if !left.class().is(right.class()) && right.class().is_subtype(left.class()) {
            attempts.reverse();
        }
        for (object, op, other) in attempts.into_iter().flatten() {
            let attempt = || self.try_special(object, op.special(), std::slice::from_ref(other)).transpose();
            if let Some(result) = self.descend(" in comparison", attempt)?.filter(|result| !result.is_not_implemented())
            {
                return Ok(result);
            }
        }
        if matches!(op, CompareOp::Eq | CompareOp::Ne) {
            return Ok((left.is(right) == (op == CompareOp::Eq)).into());
        }
        let (symbol, left, right) = (op.symbol(), left.type_name(), right.type_name());
        Err(self.type_error(format!("'{symbol}' not supported between instances of '{left}' and '{right}'")))
    }

    /// `left is right or left == right`, as containers compare their items.
    #[inline]
    pub fn equal(&self, left: &Value, right: &Value) -> Result<bool> {
        equal_inertly(left, right)
            .map_or_else(|| self.is_true(&self.dispatch_comparison(CompareOp::Eq, left, right, false)?), Ok)
    }

    #[inline(always)]
    pub fn is_true(&self, value: &Value) -> Result<bool> {
        match value.as_bool() {
            Some(truth) => Ok(truth),
            None if value.is_none() => Ok(false),
            None => value.as_small_int().map_or_else(|| self.ask_truth(value), |number| Ok(number != 0)),
        }
    }

    fn ask_truth(&self, value: &Value) -> Result<bool> {
        if let Some(length) = self.builtin_len(value) {
            return Ok(length != 0);
        }
        match self.try_special(value, Special::Bool, &[]).transpose()? {
            Some(result) => self.check_bool_result(&result),
            None => Ok(!value.class().has(Special::Len) || self.len(value)? != 0),
        }
    }

    /// Checks what `__bool__` returned.
    pub fn check_bool_result(&self, result: &Value) -> Result<bool> {
        result
            .as_bool()
            .ok_or_else(|| self.type_error(format!("__bool__ should return bool, returned {}", result.type_name())))
    }

    /// The length of an exact list, str, tuple or dict.
    #[inline(always)]
    pub fn builtin_len(&self, value: &Value) -> Option<usize> {
        let sequence = value
            .exact()
            .map(List::len)
            .or_else(|| value.exact().map(Str::len))
            .or_else(|| value.exact().map(Tuple::len));
        sequence.or_else(|| value.exact().map(Dict::len))
    }

    #[inline(always)]
    pub fn hash(&self, value: &Value) -> Result<i64> {
        if let Some(string) = value.exact::<Str>() {
            return Ok(string.hash());
        }
        value.as_small_int().map_or_else(|| self.ask_hash(value), |number| Ok(hash_small_int(number)))
    }

    fn ask_hash(&self, value: &Value) -> Result<i64> {
        if let Some(tuple) =
            value.downcast::<Tuple>().filter(|_| inherits(value, Special::Hash, Tuple::declared_type()))
        {
            return tuple.hash(self);
        }
        if let Some(hash) = hash_inertly(value) {
            return Ok(hash);
        }
        if let Some(truth) = value.as_bool() {
            return Ok(truth.into());
        }
        if let Some(bytes) = value.exact::<Bytes>() {
            return Ok(bytes.hash());
        }
        if let Some(number) = value.as_small_float().or_else(|| value.exact::<Float>().map(|float| float.value)) {
            return Ok(hash_f64(number, value.word() as usize));
        }
        let class = value.class();
        let is_unhashable = !class.slot(Special::Hash).is_native()
            && class.lookup(self, Special::Hash.name()).is_none_or(|hash| hash.is_none());
        let result = (!is_unhashable).then(|| self.try_special(value, Special::Hash, &[])).flatten();
        match result.ok_or_else(|| self.type_error(format!("unhashable type: '{}'", class.full_name())))??.as_int() {
            Some(IntRef::Small(hash)) => Ok(if hash == -1 { -2 } else { hash }),
            Some(IntRef::Big(number)) => Ok(hash_big(&number)),
            None => Err(self.type_error("__hash__ method should return an integer")),
        }
    }

    /// A tuple's hash: xxHash's mixing of the items' hashes, with CPython's constants.
    pub fn hash_items(&self, items: &[Value]) -> Result<i64> {
        const PRIMES: [u64; 3] = [11_400_714_785_074_694_791, 14_029_467_366_897_019_727, 2_870_177_450_012_600_261];
        self.check_stack("")?;
        let mut sum = PRIMES[2];
        for item in items {
            sum = sum
                .wrapping_add((self.hash(item)? as u64).wrapping_mul(PRIMES[1]))
                .rotate_left(31)
                .wrapping_mul(PRIMES[0]);
        }
        match sum.wrapping_add(items.len() as u64 ^ PRIMES[2] ^ 3_527_539) as i64 {
            -1 => Ok(1_546_275_796),
            hash => Ok(hash),
        }
    }

    /// Rewords the `TypeError` that hashing raised, to say what `role` the value was wanted for.
    #[cold]
    pub fn unhashable_error(&self, value: &Value, role: &str) -> Raised {
        let Some(error) = self.exception.get().filter(|error| error.class().is(&exc::TypeError)) else { return Raised };
        self.take_exception();
        let name = value.class().dotted_name(self);
        self.str(error.as_value())
            .map_or(Raised, |reason| self.type_error(format!("cannot use '{name}' as a {role} ({reason})")))
    }
}
