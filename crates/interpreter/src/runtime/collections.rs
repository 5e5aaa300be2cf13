//! Building, indexing and unpacking containers and strings.

use imugi_bytecode::operand::conversion;
use imugi_core::{
    Array, Bytes, Dict, List, Object, Result, Slice, SliceIndices, Special, Str, Tuple, Value, Vm, exc, name,
    resolve_index,
};
use imugi_types::Set;

use super::{describe_callable, expect, number};

fn done(result: Result<()>) -> Result<Value> {
    result.map(|()| Value::none())
}

/// Where an `array` with this type code keeps the item at an immediate index.
#[inline(always)]
fn array_place<T>(typecode: u8, container: &Value, key: &Value) -> Option<*mut T> {
    let store = &container.exact::<Array>().filter(|array| array.typecode == typecode)?.store;
    Some(
        store
            .as_ptr()
            .cast::<T>()
            .wrapping_add(resolve_index(key.as_small_int()? as isize, store.len() / size_of::<T>())?),
    )
}

/// An item of a builtin sequence other than a list or tuple, or of a dict, if getting it runs no Python.
#[inline(always)]
pub fn plain_item(container: &Value, key: &Value) -> Option<Value> {
    // SAFETY: the indices are within the arrays, and a dict's word is live.
    unsafe {
        if let Some(dict) = container.exact::<Dict>() {
            return dict.peek(key).filter(|&word| word != 0).map(|word| Value::clone_word(word));
        }
        if let Some(place) = array_place::<f64>(b'd', container, key) {
            return Value::small_float(place.read_unaligned());
        }
        if let Some(place) = array_place::<i32>(b'i', container, key) {
            return Some(place.read_unaligned().into());
        }
    }
    let position = |length| resolve_index(key.as_small_int()? as isize, length);
    if let Some(text) = container.exact::<Str>() {
        return Some(Str::latin1_char(u8::try_from(text.text().at(position(text.len())?)).ok()?).into());
    }
    container.exact::<Bytes>().map(Bytes::as_slice).and_then(|bytes| Some(bytes[position(bytes.len())?].into()))
}

#[inline(always)]
pub fn get_item(vm: &Vm, container: &Value, key: &Value) -> Result<Value> {
    if let Some((list, slice)) = container.exact::<List>().zip(key.exact::<Slice>()) {
        return Ok(list.slice(vm, slice.unpack(vm)?.fit(list.len()))?.into());
    }
    plain_item(container, key).map_or_else(|| vm.get_item(container, key), Ok)
}

/// Stores a float in an `array` of doubles, and returns whether that was what this is.
#[inline(always)]
pub fn store_double(container: &Value, key: &Value, value: &Value) -> bool {
    let store = array_place::<f64>(b'd', container, key).zip(value.as_small_float());
    // SAFETY: the index is within the array.
    store.map(|(place, number)| unsafe { place.write_unaligned(number) }).is_some()
}

#[inline]
pub fn store_item(vm: &Vm, container: &Value, key: &Value, value: &Value) -> Result<()> {
    if store_double(container, key, value) { Ok(()) } else { vm.set_item(container, key, value.clone()) }
}

#[inline]
pub fn contains(vm: &Vm, container: &Value, item: &Value) -> Result<bool> {
    if let Some(dict) = container.exact::<Dict>() {
        return dict.contains(vm, item);
    }
    let set = container
        .exact::<Set>()
        .map(|set| &**set)
        .or_else(|| container.exact::<imugi_types::FrozenSet>().map(|set| &**set));
    if let Some(set) = set.filter(|_| item.downcast::<Set>().is_none()) {
        return set.contains(vm, item);
    }
    if let (Some(text), Some(&[byte])) =
        (container.exact().and_then(Str::as_ascii), item.exact().and_then(Str::as_ascii).map(str::as_bytes))
    {
        return Ok(imugi_text::search::find_char(imugi_text::Text::ascii(text), byte.into()).is_some());
    }
    // SAFETY: inert comparisons run no Python.
    search_inertly(container, item).map_or_else(|| vm.contains(container, item), Ok)
}

/// Whether an exact list or tuple has an item, if that can be told without running Python.
#[inline]
pub fn search_inertly(container: &Value, item: &Value) -> Option<bool> {
    // SAFETY: no Python runs while the items are borrowed.
    let items = container
        .exact::<List>()
        .map(|list| unsafe { list.items() })
        .or_else(|| container.exact().map(imugi_core::Tuple::items));
    let search = |items: &[Value]| {
        let mut answers = items.iter().map(|other| imugi_core::ops::compare::equal_inertly(other, item));
        answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false))
    };
    items.and_then(search)
}

pub fn set_item(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    done(vm.set_item(&inputs[0], &inputs[1], inputs[2].clone()))
}

pub fn delete_item(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    done(vm.del_item(&inputs[0], &inputs[1]))
}

pub fn build_slice(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(Slice::new(vm, inputs[0].clone(), inputs[1].clone(), inputs.get(2).cloned().unwrap_or_default()).into())
}

/// Container, start, stop.
pub fn get_slice(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let indices = || SliceIndices::unpack(vm, &inputs[1], &inputs[2], &Value::none());
    if let Some(list) = inputs[0].exact::<List>() {
        return Ok(list.slice(vm, indices()?.fit(list.len()))?.into());
    }
    if let Some(text) = inputs[0].exact::<Str>() {
        return Ok(text.slice(vm, indices()?.fit(text.len()).range())?.into());
    }
    if let Some(items) = inputs[0].exact().map(Tuple::items) {
        let part = &items[indices()?.fit(items.len()).range()];
        if part.len() == items.len() {
            return Ok(inputs[0].clone());
        }
        return vm.check_memory(part.len(), size_of::<Value>()).map(|()| Tuple::from_slice(vm, part).into());
    }
    vm.get_item(&inputs[0], &build_slice(vm, &inputs[1..])?)
}

/// Value, container, start, stop.
pub fn set_slice(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    if let Some((items, list)) = inputs[0].exact::<List>().zip(inputs[1].exact::<List>()) {
        vm.check_memory(items.len(), 2 * size_of::<Value>())?;
        list.splice_list(
            SliceIndices::unpack(vm, &inputs[2], &inputs[3], &Value::none())?.fit(list.len()).range(),
            items,
        );
        return Ok(Value::none());
    }
    done(vm.set_item(&inputs[1], &build_slice(vm, &inputs[2..])?, inputs[0].clone()))
}

pub fn build_set(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let set = Set::new(vm);
    inputs.iter().try_for_each(|item| set.add(vm, item)).map(|()| set.into())
}

pub fn build_dict(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let dict = Dict::with_capacity(vm, inputs.len() / 2);
    inputs.chunks_exact(2).try_for_each(|pair| dict.set(vm, &pair[0], pair[1].clone())).map(|()| dict.into())
}

pub fn build_string(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(Str::concat(vm, inputs.iter().filter_map(Value::downcast))?.into())
}

pub fn extend_list(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    if !vm.is_iterable(&inputs[1]) {
        return Err(vm.type_error(format!("Value after * must be an iterable, not {}", inputs[1].type_name())));
    }
    done(vm.extend_list(expect(vm, &inputs[0])?, &inputs[1]))
}

pub fn add_to_set(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    // A program can rebind `__conditional_annotations__`.
    let not_set = || vm.type_error(format!("'{}' object is not a set", inputs[0].type_name()));
    done(inputs[0].exact::<Set>().ok_or_else(not_set)?.add(vm, &inputs[1]))
}

pub fn update_set(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    done(expect::<Set>(vm, &inputs[0])?.update(vm, &inputs[1]))
}

fn is_mapping(vm: &Vm, value: &Value) -> Result<bool> {
    Ok(value.downcast::<Dict>().is_some() || vm.get_optional_attr(value, name!("keys"))?.is_some())
}

pub fn update_dict(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    if !is_mapping(vm, &inputs[1])? {
        return Err(vm.type_error(format!("'{}' object is not a mapping", inputs[1].type_name())));
    }
    done(imugi_types::dict_merge(vm, expect(vm, &inputs[0])?, &inputs[1]))
}

/// Keywords so far, mapping after `**`, callable.
pub fn merge_keywords(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (keywords, mapping) = (expect::<Dict>(vm, &inputs[0])?, &inputs[1]);
    if mapping.exact::<Dict>().is_some_and(|mapping| mapping.is_empty() || keywords.copy_from(mapping)) {
        return Ok(Value::none());
    }
    let fail = |problem: String| Err(vm.type_error(format!("{} {problem}", describe_callable(vm, &inputs[2])?)));
    if !is_mapping(vm, mapping)? {
        return fail(format!("argument after ** must be a mapping, not {}", mapping.type_name()));
    }
    let dict = mapping.downcast::<Dict>().filter(|_| imugi_types::iterates_as_dict(mapping));
    if keywords.is_empty() && dict.is_some() {
        return done(imugi_types::dict_merge(vm, keywords, mapping));
    }
    // Another kind of mapping may list a key twice.
    let keys = dict.map_or_else(|| imugi_types::mapping_keys(vm, mapping), |dict| Ok(dict.keys()))?;
    for key in keys {
        if keywords.contains(vm, &key)? {
            return fail(format!("got multiple values for keyword argument '{}'", vm.str(&key)?));
        }
        let value = dict.map(|dict| dict.get(vm, &key)).transpose()?.flatten();
        keywords.set(vm, &key, value.map_or_else(|| vm.get_item(mapping, &key), Ok)?)?;
    }
    Ok(Value::none())
}

/// A tuple of `before` items, and then, if there is a starred target, a list and `after` more.
pub fn unpack(vm: &Vm, iterable: &Value, before: usize, after: Option<usize>) -> Result<Value> {
    if let Some(list) = iterable.exact::<List>().filter(|list| after.is_none() && list.len() == before) {
        return Ok(list.to_tuple(vm).into());
    }
    if !vm.is_iterable(iterable) {
        return Err(vm.type_error(format!("cannot unpack non-iterable {} object", iterable.type_name())));
    }
    if let Some(tuple) = iterable.downcast::<Tuple>().filter(|tuple| after.is_none() && tuple.len() == before)
        && iterable.slot(Special::Iter) == Tuple::declared_type().slot(Special::Iter)
    {
        return Ok(Tuple::from_slice(vm, tuple.items()).into());
    }
    let limit = if after.is_some() { usize::MAX } else { before + 1 };
    let mut items = vm.iterate(iterable)?.take(limit).collect::<Result<Vec<_>>>()?;
    let (wanted, got) = (before + after.unwrap_or(0), items.len());
    if got < wanted {
        let bound = if after.is_some() { "at least " } else { "" };
        return Err(vm.value_error(format!("not enough values to unpack (expected {bound}{wanted}, got {got})")));
    }
    if let Some(after) = after {
        let starred = List::new(vm, items.drain(before..got - after));
        items.insert(before, starred.into());
    } else if got > wanted {
        let length = vm.builtin_len(iterable).filter(|_| iterable.exact::<Str>().is_none());
        let got = length.map(|length| format!(", got {length}")).unwrap_or_default();
        return Err(vm.error(&exc::ValueError, format!("too many values to unpack (expected {wanted}{got})")));
    }
    Ok(Tuple::new(vm, items).into())
}

/// Iterable, targets before the starred one, targets after it.
pub fn unpack_starred(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    unpack(vm, &inputs[0], number(&inputs[1]), Some(number(&inputs[2])))
}

/// Value, and perhaps a format specification.
pub fn format(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(vm.format(&inputs[0], inputs.get(1).map_or(Ok(Str::empty()), |spec| expect(vm, spec))?)?.into())
}

/// Value, conversion.
pub fn convert(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let text = match number(&inputs[1]) as u32 {
        conversion::STR => vm.str(&inputs[0]),
        conversion::REPR => vm.repr(&inputs[0]),
        _ => vm.ascii(&inputs[0]),
    };
    text.map(Value::from)
}

pub fn to_tuple(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(vm.to_tuple(&inputs[0])?.into())
}
