//! Builtins that consume a whole iterable.

use imugi_core::{
    Args, BinaryOp, Bytes, CompareOp, Complex, Float, Int, List, Native, Obj, Range, Result, Str, Value, Vm, function,
    functions,
};

pub static ALL: &[&Native] = functions![all, any, max, min, sorted, sum];

fn has_truth(vm: &Vm, iterable: &Value, truth: bool) -> Result<bool> {
    for item in vm.iterate(iterable)? {
        if vm.is_true(&item?)? == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns whether every item is true.
#[function]
fn all(vm: &Vm, iterable: &Value) -> Result<bool> {
    has_truth(vm, iterable, false).map(|found| !found)
}

/// Returns whether some item is true.
#[function]
fn any(vm: &Vm, iterable: &Value) -> Result<bool> {
    has_truth(vm, iterable, true)
}

#[inline(always)]
fn beats(vm: &Vm, op: CompareOp, challenger: &Value, best: &Value) -> Result<bool> {
    if let (Some(left), Some(right)) = (challenger.as_small_int(), best.as_small_int()) {
        return Ok(op.holds(Some(left.cmp(&right))));
    }
    match (challenger.as_small_float(), best.as_small_float()) {
        (Some(left), Some(right)) => Ok(op.holds(left.partial_cmp(&right))),
        _ => vm.compare_bool(op, challenger, best),
    }
}

#[inline(always)]
fn best_of(
    vm: &Vm,
    op: CompareOp,
    mut items: impl Iterator<Item = Result<Value>>,
    key: Option<&Value>,
) -> Result<Option<Value>> {
    let Some(mut best) = items.next().transpose()? else { return Ok(None) };
    let Some(key) = key else {
        for item in items {
            let item = item?;
            if beats(vm, op, &item, &best)? {
                best = item;
            }
        }
        return Ok(Some(best));
    };
    let mut best_key = vm.call(key, std::slice::from_ref(&best))?;
    for item in items {
        let item = item?;
        let item_key = vm.call(key, std::slice::from_ref(&item))?;
        if beats(vm, op, &item_key, &best_key)? {
            (best, best_key) = (item, item_key);
        }
    }
    Ok(Some(best))
}

#[inline(always)]
fn extreme(vm: &Vm, name: &str, op: CompareOp, args: Args<'_>) -> Result<Value> {
    if let ([first, second], None) = (args.positional(), args.names()) {
        return Ok(if beats(vm, op, second, first)? { second } else { first }.clone());
    }
    let (mut key, mut default) = (None, None);
    for (keyword, value) in args.keywords() {
        match keyword.as_ascii() {
            Some("key") => key = Some(value).filter(|key| !key.is_none()),
            Some("default") => default = Some(value),
            _ => return Err(vm.type_error(format!("{name}() got an unexpected keyword argument '{keyword}'"))),
        }
    }
    let best = match args.positional() {
        [] => return Err(vm.type_error(format!("{name} expected at least 1 argument, got 0"))),
        [set]
            if let Some(table) =
                imugi_types::SetTable::of(set).filter(|_| key.is_none() && !set.class().is_heap_type()) =>
        {
            best_of(vm, op, table.iter().map(Ok), None)?
        }
        [iterable] => {
            best_of(vm, op, if key.is_none() { vm.iterate_eagerly(iterable) } else { vm.iterate(iterable) }?, key)?
        }
        _ if default.is_some() => {
            let message = format!("Cannot specify a default for {name}() with multiple positional arguments");
            return Err(vm.type_error(message));
        }
        items => best_of(vm, op, items.iter().cloned().map(Ok), key)?,
    };
    best.or_else(|| default.cloned()).ok_or_else(|| vm.value_error(format!("{name}() iterable argument is empty")))
}

/// max(iterable, *[, default, key]) -> value
/// max(first, second, *others, *[, key]) -> value
///
/// Returns the largest item of an iterable, or the largest of several arguments.
#[function]
fn max(vm: &Vm, args: Args<'_>) -> Result<Value> {
    extreme(vm, "max", CompareOp::Gt, args)
}

/// min(iterable, *[, default, key]) -> value
/// min(first, second, *others, *[, key]) -> value
///
/// Returns the smallest item of an iterable, or the smallest of several arguments.
#[function]
fn min(vm: &Vm, args: Args<'_>) -> Result<Value> {
    extreme(vm, "min", CompareOp::Lt, args)
}

/// Returns a new list of the items in ascending order.
#[function(signature = "(iterable, /, *, key=None, reverse=False)")]
fn sorted(vm: &Vm, iterable: &Value, key: Option<&Value>, reverse: bool) -> Result<Obj<List>> {
    let list = vm.to_list(iterable)?;
    imugi_types::sort_list(vm, &list, key, reverse)?;
    Ok(list)
}

/// Neumaier's compensated sum.
#[derive(Clone, Copy)]
struct FloatSum {
    total: f64,
    error: f64,
}

impl FloatSum {
    fn new(total: f64) -> FloatSum {
        FloatSum { total, error: 0.0 }
    }

    #[inline(always)]
    fn add(&mut self, term: f64) {
        let total = self.total + term;
        let (larger, smaller) = if self.total.abs() >= term.abs() { (self.total, term) } else { (term, self.total) };
        self.error += (larger - total) + smaller;
        self.total = total;
    }

    /// An error that is zero or not finite would spoil a negative zero or an infinity.
    fn finish(self) -> f64 {
        if self.error != 0.0 && self.error.is_finite() { self.total + self.error } else { self.total }
    }
}

#[inline(always)]
fn real_term(vm: &Vm, item: &Value) -> Result<Option<f64>> {
    if item.is_exactly::<Float>() {
        return Ok(item.as_float());
    }
    item.as_int().map(|number| imugi_core::ops::arithmetic::int_to_float(vm, &number)).transpose()
}

#[inline(always)]
fn word_term(item: &Value) -> Option<i64> {
    item.as_small_int().or_else(|| item.as_i64().filter(|_| item.is_exactly::<Int>() || item.as_bool().is_some()))
}

/// Each kind of total has its own loop, which ends at the first item of a wider kind. They end where CPython's do, since
/// that decides whether floats are added with compensation.
#[inline(always)]
fn add_up(vm: &Vm, mut items: impl Iterator<Item = Result<Value>>, mut total: Value) -> Result<Value> {
    if let Some(mut sum) = word_term(&total).filter(|_| total.as_bool().is_none()) {
        total = loop {
            let Some(item) = items.next().transpose()? else { return Ok(sum.into()) };
            match word_term(&item).and_then(|term| sum.checked_add(term)) {
                Some(next) => sum = next,
                None => break vm.binary(BinaryOp::Add, &sum.into(), &item)?,
            }
        };
    }
    if let Some(start) = total.as_float().filter(|_| total.is_exactly::<Float>()) {
        let mut sum = FloatSum::new(start);
        total = loop {
            let Some(item) = items.next().transpose()? else { return Ok(sum.finish().into()) };
            match item.as_small_float().map_or_else(|| real_term(vm, &item), |term| Ok(Some(term)))? {
                Some(term) => sum.add(term),
                None => break vm.binary(BinaryOp::Add, &sum.finish().into(), &item)?,
            }
        };
    }
    if let Some(start) = total.exact::<Complex>() {
        let (mut real, mut imag) = (FloatSum::new(start.real), FloatSum::new(start.imag));
        let finish = |real: FloatSum, imag: FloatSum| {
            Value::from(Complex::new(vm, imugi_numeric::Complex::new(real.finish(), imag.finish())))
        };
        total = loop {
            let Some(item) = items.next().transpose()? else { return Ok(finish(real, imag)) };
            if let Some(term) = item.exact::<Complex>() {
                real.add(term.real);
                imag.add(term.imag);
            } else if let Some(term) = real_term(vm, &item)? {
                real.add(term);
            } else {
                break vm.binary(BinaryOp::Add, &finish(real, imag), &item)?;
            }
        };
    }
    items.try_fold(total, |total, item| vm.binary(BinaryOp::Add, &total, &item?))
}

/// Adds in a machine word, so it gives `None` if the total outgrows one.
fn add_range(vm: &Vm, range: &Range, start: &Value) -> Result<Option<Value>> {
    const POLL_INTERVAL: i64 = 1 << 20;
    let [Some(mut total), Some(mut next), Some(step), Some(mut remaining), Some(_)] =
        [start, &range.start, &range.step, &range.length, &range.stop].map(Value::as_small_int)
    else {
        return Ok(None);
    };
    while remaining > 0 {
        for _ in 0..remaining.min(POLL_INTERVAL) {
            let Some(sum) = total.checked_add(next) else { return Ok(None) };
            (total, next) = (sum, next + step);
        }
        remaining -= POLL_INTERVAL;
        vm.poll()?;
    }
    Ok(Some(total.into()))
}

/// Returns start plus the items.
#[function(signature = "(iterable, /, start=0)")]
fn sum(vm: &Vm, iterable: &Value, start: Value) -> Result<Value> {
    if let Some(range) = iterable.exact::<Range>()
        && let Some(total) = add_range(vm, range, &start)?
    {
        return Ok(total);
    }
    if start.header().is_some() {
        let refused = if start.downcast::<Str>().is_some() {
            Some("strings [use ''")
        } else if start.downcast::<Bytes>().is_some() {
            Some("bytes [use b''")
        } else {
            start.downcast::<imugi_scalars::ByteArray>().map(|_| "bytearray [use b''")
        };
        if let Some(refused) = refused {
            return Err(vm.type_error(format!("sum() can't sum {refused}.join(seq) instead]")));
        }
    }
    match iterable.exact::<List>() {
        Some(list) => add_up(vm, list.iter().map(Ok), start),
        None => add_up(
            vm,
            if start.header().is_none() { vm.iterate_eagerly(iterable) } else { vm.iterate(iterable) }?,
            start,
        ),
    }
}
