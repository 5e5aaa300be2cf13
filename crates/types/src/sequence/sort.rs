//! `list.sort`. Keys of one builtin type have a total order and use the standard library's sort; any others go
//! through a merge sort that survives comparisons that fail or contradict each other.

use imugi_core::ops::compare::compare_builtins;
use imugi_core::{CompareOp, List, Result, Special, Str, Text, Tuple, Value, Vm};

/// Runs shorter than this are extended by binary insertion.
const MIN_RUN: usize = 32;

pub fn sort_list(vm: &Vm, list: &List, key: Option<&Value>, reverse: bool) -> Result<()> {
    let (result, was_modified) = list.with_items(|items| {
        let Some(key) = key.filter(|key| !key.is_none()) else { return sort_by_keys(vm, items, None, reverse) };
        vm.check_memory(items.len(), size_of::<Value>())?;
        let keys: Vec<Value> =
            items.iter().map(|item| vm.call(key, std::slice::from_ref(item))).collect::<Result<_>>()?;
        // The keys' finalisers run while a change to the list can still be noticed.
        sort_by_keys(vm, items, Some(keys), reverse).inspect(|()| vm.run_deferred())
    });
    result?;
    if was_modified { Err(vm.value_error("list modified during sort")) } else { Ok(()) }
}

/// Turns a float's bits into an integer that orders as the float does, and back.
#[inline]
fn flip_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

#[inline]
fn float_rank(value: &Value) -> Option<i64> {
    Some(flip_negative((value.as_small_float()? + 0.0).to_bits() as i64))
}

/// Nothing tells such a float from another that equals it.
#[inline]
fn is_ordinary_float(value: &Value) -> bool {
    value.as_small_float().is_some_and(|number| number.to_bits() != (-0.0_f64).to_bits())
}

fn sort_by_keys(vm: &Vm, items: &mut [Value], mut keys: Option<Vec<Value>>, reverse: bool) -> Result<()> {
    if items.len() < 2 {
        return Ok(());
    }
    let sorts_in_place = keys.is_none() && items.iter().all(|item| item.as_small_int().is_some());
    if !sorts_in_place {
        vm.check_memory(items.len(), 4 * size_of::<Value>())?;
    }
    // Reversing before and after keeps equal items in their order.
    if reverse {
        items.reverse();
        keys.iter_mut().for_each(|keys| keys.reverse());
    }
    let mut result = Ok(());
    if sorts_in_place {
        items.sort_unstable_by_key(|item| item.word() as i64);
    } else if keys.is_none() && items.iter().all(is_ordinary_float) {
        let mut ranks: Vec<i64> = items.iter().filter_map(float_rank).collect();
        ranks.sort_unstable();
        items.iter_mut().zip(ranks).for_each(|(item, rank)| *item = f64::from_bits(flip_negative(rank) as u64).into());
    } else {
        result = sorted_order(vm, keys.as_deref().unwrap_or(items)).map(|order| {
            let sorted: Vec<Value> = order.into_iter().map(|index| std::mem::take(&mut items[index])).collect();
            items.iter_mut().zip(sorted).for_each(|(place, item)| *place = item);
        });
    }
    if reverse {
        items.reverse();
    }
    result
}

fn tagged<'a, T>(keys: &'a [Value], convert: impl Fn(&'a Value) -> Option<T>) -> Option<Vec<(T, usize)>> {
    convert(&keys[0])?;
    let mut pairs = Vec::with_capacity(keys.len());
    for (index, key) in keys.iter().enumerate() {
        pairs.push((convert(key)?, index));
    }
    Some(pairs)
}

/// An integer that orders Latin-1 strings by eight characters from `start`.
#[inline]
fn prefix_rank(text: Text<'_>, start: usize) -> Option<i64> {
    let Text::Latin1(bytes) = text else { return None };
    let bytes = bytes.get(start..).unwrap_or_default();
    let short = || bytes.iter().zip((0..8).rev()).fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place));
    Some(bytes.first_chunk().map_or_else(short, |first| u64::from_be_bytes(*first)) as i64 ^ i64::MIN)
}

fn ties(pairs: &mut [(i64, usize)]) -> impl Iterator<Item = &mut [(i64, usize)]> {
    pairs.chunk_by_mut(|left, right| left.0 == right.0).filter(|tie| tie.len() > 1)
}

/// Sorts Latin-1 strings that are ranked by their characters before `start`. Ranking them again reads each once, where
/// comparing them would wait for memory again and again.
fn break_ties<'a>(pairs: &mut [(i64, usize)], text: &impl Fn(usize) -> Text<'a>, start: usize) {
    for tie in ties(pairs) {
        let mut longest = 0;
        for (rank, index) in &mut *tie {
            (*rank, longest) = (prefix_rank(text(*index), start).unwrap_or(0), text(*index).len().max(longest));
        }
        if longest <= start || start >= 128 {
            tie.sort_by_key(|pair| text(pair.1));
        } else {
            tie.sort_by_key(|pair| pair.0);
            break_ties(tie, text, start + 8);
        }
    }
}

/// The keys' indices, sorted by the rank of the `part` of each, if those are all of one simple type.
fn ranked(keys: &[Value], part: impl Fn(&Value) -> Option<&Value>) -> Option<Vec<(i64, usize)>> {
    let mut pairs = tagged(keys, |key| part(key)?.as_small_int())
        .or_else(|| tagged(keys, |key| float_rank(part(key)?)))
        .or_else(|| tagged(keys, |key| prefix_rank(part(key)?.exact::<Str>()?.text(), 0)))?;
    pairs.sort_by_key(|pair| pair.0);
    Some(pairs)
}

fn sorted_order(vm: &Vm, keys: &[Value]) -> Result<Vec<usize>> {
    fn order<T>(pairs: Vec<(T, usize)>) -> Vec<usize> {
        pairs.into_iter().map(|pair| pair.1).collect()
    }
    let text = |index: usize| keys[index].exact().map(Str::text);
    if let Some(mut pairs) = ranked(keys, |key| Some(key)) {
        if text(0).is_some() {
            break_ties(&mut pairs, &|index| text(index).unwrap_or(Text::EMPTY), 8);
        }
        return Ok(order(pairs));
    }
    if let Some(mut pairs) = tagged(keys, |key| key.exact().map(Str::text)) {
        pairs.sort_by(|left, right| left.0.cmp(&right.0));
        return Ok(order(pairs));
    }
    if keys.iter().all(Value::is_exactly::<Tuple>) {
        let items = |index: usize| keys[index].exact().map_or(&[][..], Tuple::items);
        let by_first = ranked(keys, |key| key.exact::<Tuple>()?.items().first());
        let mut pairs = by_first.unwrap_or_else(|| (0..keys.len()).map(|index| (0, index)).collect());
        for tie in ties(&mut pairs) {
            merge_sort(tie, &mut |left, right| is_tuple_less(vm, items(left.1), items(right.1)))?;
        }
        return Ok(order(pairs));
    }
    let mut order: Vec<usize> = (0..keys.len()).collect();
    merge_sort(&mut order, &mut |left, right| is_less(vm, &keys[left], &keys[right]))?;
    Ok(order)
}

/// `left < right`. Objects of one class, as sorted ones usually are, need no search for whose method comes first.
#[inline]
pub fn is_less(vm: &Vm, left: &Value, right: &Value) -> Result<bool> {
    if let Some(answer) = compare_builtins(CompareOp::Lt, left, right) {
        return Ok(answer);
    }
    vm.check_stack(" in comparison")?;
    let answer = left.class().is(right.class()).then(|| vm.try_special(left, Special::Lt, std::slice::from_ref(right)));
    match answer.flatten().transpose()? {
        Some(answer) if !answer.is_not_implemented() => vm.is_true(&answer),
        answer => vm.is_true(&vm.dispatch_comparison(CompareOp::Lt, left, right, answer.is_some())?),
    }
}

#[inline]
fn is_tuple_less(vm: &Vm, left: &[Value], right: &[Value]) -> Result<bool> {
    for (left, right) in left.iter().zip(right) {
        if left.word() == right.word() {
            continue;
        } else if let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int()) {
            return Ok(left < right);
        } else if let (Some(left), Some(right)) = (left.as_small_float(), right.as_small_float()) {
            if left != right {
                return Ok(left < right);
            }
        } else if !vm.equal(left, right)? {
            return is_less(vm, left, right);
        }
    }
    Ok(left.len() < right.len())
}

/// A natural merge sort that merges neighbouring runs once they are of similar length.
fn merge_sort<T: Copy>(items: &mut [T], less: &mut impl FnMut(T, T) -> Result<bool>) -> Result<()> {
    if items.len() < 2 * MIN_RUN {
        return sort_first_run(items, less).map(drop);
    }
    let (mut starts, mut scratch, mut end) = (Vec::new(), Vec::new(), 0);
    while end < items.len() {
        starts.push(end);
        end += sort_first_run(&mut items[end..], less)?;
        while let [.., first, second] = starts[..]
            && (end == items.len() || second - first < 2 * (end - second))
        {
            merge(&mut items[first..end], second - first, &mut scratch, less)?;
            starts.pop();
        }
    }
    Ok(())
}

/// Returns the length of the prefix that it has put in order.
fn sort_first_run<T: Copy>(items: &mut [T], less: &mut impl FnMut(T, T) -> Result<bool>) -> Result<usize> {
    if items.len() < 2 {
        return Ok(items.len());
    }
    let (descends, mut length) = (less(items[1], items[0])?, 2);
    while length < items.len() && less(items[length], items[length - 1])? == descends {
        length += 1;
    }
    if descends {
        items[..length].reverse();
    }
    let wanted = if items.len() < 2 * MIN_RUN { items.len() } else { MIN_RUN };
    for next in length..wanted {
        let (item, mut low, mut high) = (items[next], 0, next);
        while low < high {
            let middle = (low + high) / 2;
            if less(item, items[middle])? { high = middle } else { low = middle + 1 }
        }
        items.copy_within(low..next, low + 1);
        items[low] = item;
    }
    Ok(length.max(wanted))
}

fn merge<T: Copy>(
    items: &mut [T],
    middle: usize,
    scratch: &mut Vec<T>,
    less: &mut impl FnMut(T, T) -> Result<bool>,
) -> Result<()> {
    if !less(items[middle], items[middle - 1])? {
        return Ok(());
    }
    scratch.clear();
    scratch.extend_from_slice(&items[..middle]);
    let (mut left, mut right) = (0, middle);
    while left < middle && right < items.len() {
        let takes_right = less(items[right], scratch[left])?;
        items[left + right - middle] = if takes_right { items[right] } else { scratch[left] };
        right += usize::from(takes_right);
        left += usize::from(!takes_right);
    }
    items[left + right - middle..right].copy_from_slice(&scratch[left..]);
    Ok(())
}
