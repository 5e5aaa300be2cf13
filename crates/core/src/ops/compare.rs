//! Comparison, truth and hashing.

use std::cmp::Ordering;

use imugi_numeric::hash::{hash_address, hash_big, hash_f64, hash_i64};

use crate::{
    BaseObject, Bytes, Dict, Float, Int, IntRef, List, Object, Raised, Result, Special, Str, Tuple, Value, Vm, exc,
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

/// Tuples nested deeper than this are left to the paths that check the stack.
const INERT_DEPTH: u8 = 6;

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
    equal_within(left, right, INERT_DEPTH)
}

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

/// The kinds of value that are unequal to any of another kind, without being asked.
#[derive(PartialEq)]
enum Kind {
    Number,
    Text,
    Tuple,
    /// It is equal only to itself.
    Aloof,
}

#[inline(always)]
fn kind_of(value: &Value) -> Option<Kind> {
    Some(match value {
        _ if value.header().is_none() || value.as_bool().is_some() => Kind::Number,
        _ if value.exact::<Str>().is_some() => Kind::Text,
        _ if as_plain_tuple(value).is_some() => Kind::Tuple,
        _ if value.downcast::<Int>().is_some() && value.inherits::<Int>(Special::Eq) => Kind::Number,
        _ if value.downcast::<Str>().is_some() && value.inherits::<Str>(Special::Eq) => Kind::Text,
        _ => value.inherits::<BaseObject>(Special::Eq).then_some(Kind::Aloof)?,
    })
}

/// An immediate number or a bool as a float, if that is exact.
#[inline(always)]
fn exact_float(value: &Value) -> Option<f64> {
    let whole = || value.as_small_int().filter(|number| number.abs() < 1 << 53).or(value.as_bool().map(i64::from));
    value.as_small_float().or_else(|| Some(whole()? as f64))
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
    }
    match (kind_of(left)?, kind_of(right)?) {
        (Kind::Number, Kind::Number) if let (Some(left), Some(right)) = (left.as_int(), right.as_int()) => {
            Some(left == right)
        }
        (Kind::Number, Kind::Number) => Some(exact_float(left)? == exact_float(right)?),
        (Kind::Text, Kind::Text) => Some(left.downcast::<Str>()?.equals(right.downcast()?)),
        _ => Some(false),
    }
}

/// A tuple that is equal to others as an exact one is. Named tuples are.
#[inline(always)]
fn as_plain_tuple(value: &Value) -> Option<&Tuple> {
    value.exact().or_else(|| value.downcast().filter(|_| value.inherits::<Tuple>(Special::Eq)))
}

/// A value's hash, if finding it runs no Python.
#[inline(always)]
pub fn hash_inertly(value: &Value) -> Option<i64> {
    hash_within(value, INERT_DEPTH)
}

#[inline(always)]
fn hash_within(value: &Value, depth: u8) -> Option<i64> {
    let common = value.as_small_int().map(hash_small_int).or_else(|| value.exact().map(Str::hash));
    common.or_else(|| hash_less_commonly(value, depth))
}

#[inline(never)]
fn hash_less_commonly(value: &Value, depth: u8) -> Option<i64> {
    if value.inherits::<BaseObject>(Special::Hash) {
        return Some(hash_address(value.word() as usize));
    }
    if let Some(tuple) = value.downcast::<Tuple>().filter(|_| value.inherits::<Tuple>(Special::Hash)) {
        let depth = depth.checked_sub(1)?;
        return tuple.hash_with(|items| mix_hashes(items, |item| hash_within(item, depth).ok_or(()))).ok();
    }
    if let Some(text) = value.downcast::<Str>().filter(|_| value.inherits::<Str>(Special::Hash)) {
        return Some(text.hash());
    } else if let Some(IntRef::Small(number)) = value.as_int().filter(|_| value.inherits::<Int>(Special::Hash)) {
        return Some(hash_small_int(number));
    }
    let number = value.as_small_float().or_else(|| value.exact::<Float>().map(|float| float.value));
    let of_float = number.map(|number| hash_f64(number, value.word() as usize));
    of_float.or_else(|| value.exact().map(Bytes::hash))
}

/// A tuple's hash: xxHash's mixing of the items' hashes, with CPython's constants.
#[inline(always)]
fn mix_hashes<E>(items: &[Value], hash: impl Fn(&Value) -> Result<i64, E>) -> Result<i64, E> {
    const PRIMES: [u64; 3] = [11_400_714_785_074_694_791, 14_029_467_366_897_019_727, 2_870_177_450_012_600_261];
    let mut sum = PRIMES[2];
    for item in items {
        sum = sum.wrapping_add((hash(item)? as u64).wrapping_mul(PRIMES[1])).rotate_left(31).wrapping_mul(PRIMES[0]);
    }
    match sum.wrapping_add(items.len() as u64 ^ PRIMES[2] ^ 3_527_539) as i64 {
        -1 => Ok(1_546_275_796),
        hash => Ok(hash),
    }
}

/// A comparison's truth, if finding it runs no Python.
#[inline(always)]
pub fn compare_inertly(op: CompareOp, left: &Value, right: &Value) -> Option<bool> {
    let is_plain =
        |value: &Value| value.slot(Special::Ne).is_native() && !value.class().has_flag(crate::type_flags::FOREIGN);
    let asks_equality = || op == CompareOp::Eq || op == CompareOp::Ne && is_plain(left) && is_plain(right);
    // An object need not equal itself.
    let by_equality = || equal_less_commonly(left, right, INERT_DEPTH).map(|truth| truth == (op == CompareOp::Eq));
    compare_builtins(op, left, right).or_else(|| (asks_equality() && left.word() != right.word()).then(by_equality)?)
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

    if let Some(left) = exact_float(left) {
        return Some(op.holds(left.partial_cmp(&exact_float(right)?)));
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
        compare_inertly(op, left, right)
            .map_or_else(|| self.dispatch_comparison(op, left, right, false), |truth| Ok(truth.into()))
    }

    /// The truth of a comparison.
    #[inline]
    pub fn compare_bool(&self, op: CompareOp, left: &Value, right: &Value) -> Result<bool> {
        compare_inertly(op, left, right)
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
        let attempt = |object: &Value, op: CompareOp, other| {
            let ask = || self.try_special(object, op.special(), std::slice::from_ref(other)).transpose();
            self.descend(" in comparison", ask)
                .transpose()
                .filter(|result| !result.as_ref().is_ok_and(Value::is_not_implemented))
        };
        let forward = || (!left_declined).then(|| attempt(left, op, right))?;
        let reflected = || attempt(right, op.swapped(), left);
        let right_first = !left.class().is(right.class()) && right.class().is_subtype(left.class());
        if let Some(result) = if right_first { reflected().or_else(forward) } else { forward().or_else(reflected) } {
            return result;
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
        hash_inertly(value).map_or_else(|| self.ask_hash(value), Ok)
    }

    fn ask_hash(&self, value: &Value) -> Result<i64> {
        if let Some(tuple) = value.downcast::<Tuple>().filter(|_| value.inherits::<Tuple>(Special::Hash)) {
            return tuple.hash(self);
        }
        let class = value.class();
        let result = match value.slot(Special::Hash).is_native() {
            true => self.try_special(value, Special::Hash, &[]),
            false => {
                let method = class.lookup(self, Special::Hash.name()).filter(|method| !method.is_none());
                method.map(|method| self.call_unbound(method, value, (&[][..]).into()))
            }
        };
        match result.ok_or_else(|| self.type_error(format!("unhashable type: '{}'", class.full_name())))??.as_int() {
            Some(IntRef::Small(hash)) => Ok(if hash == -1 { -2 } else { hash }),
            Some(IntRef::Big(number)) => Ok(hash_big(&number)),
            None => Err(self.type_error("__hash__ method should return an integer")),
        }
    }

    /// The hash of a tuple of these items.
    pub fn hash_items(&self, items: &[Value]) -> Result<i64> {
        self.check_stack("")?;
        mix_hashes(items, |item| self.hash(item))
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
