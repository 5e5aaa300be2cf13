//! `array`: the module, and `array.array` as a sequence.

mod conversions;
mod items;

use std::cell::Cell;
use std::ops::Range;

pub use conversions::CONVERSIONS;
use imugi_core::*;

use crate::support::{SELF_ITERATOR, compare_sequences, comparisons};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let class = Array::type_object();
    module.add_type(vm, class);
    module.add_functions(vm, functions![conversions::_array_reconstructor]);
    module.add(vm, "ArrayType", class)?;
    module.add(vm, "typecodes", items::TYPECODES)?;
    vm.call_method(&vm.import_from("_collections_abc", "MutableSequence")?, name!("register"), &[class.into()])
        .map(drop)
}

fn new(vm: &Vm, class: &Type, typecode: u8, bytes: Vec<u8>) -> Result<Obj<Array>> {
    vm.alloc_as(class, Array { head: Header::new(), store: ByteStore::new(bytes), typecode })
}

fn contents(vm: &Vm, array: &Array) -> Result<Vec<u8>> {
    vm.check_memory(array.store.len(), 1).map(|()| array.store.with(|bytes| bytes.to_vec()))
}

fn resize<T>(vm: &Vm, array: &Array, action: impl FnOnce(&mut Vec<u8>) -> T) -> Result<T> {
    if array.store.exports.get() != 0 {
        return Err(vm.error(&exc::BufferError, "cannot resize an array that is exporting buffers"));
    }
    array.store.resize(vm, action)
}

/// Replaces a range of items. The array may be exported if its length stays the same.
fn splice(vm: &Vm, array: &Array, range: Range<usize>, new: &[u8]) -> Result<()> {
    let range = range.start * array.itemsize()..range.end * array.itemsize();
    if range.len() == new.len() {
        array.store.with(|bytes| bytes[range].copy_from_slice(new));
        return Ok(());
    }
    resize(vm, array, |bytes| drop(bytes.splice(range, new.iter().copied())))
}

fn append_bytes(vm: &Vm, array: &Array, new: &[u8]) -> Result<()> {
    if new.is_empty() {
        return Ok(());
    }
    let grown = resize(vm, array, |bytes| bytes.try_reserve(new.len()).map(|()| bytes.extend_from_slice(new)))?;
    grown.map_err(|_| vm.raise_class(&exc::MemoryError))
}

#[inline]
fn item(vm: &Vm, array: &Array, index: usize) -> Option<Result<Value>> {
    let size = array.itemsize();
    array
        .store
        .with(|bytes| Some(items::decode(vm, array.typecode, bytes.get(index.checked_mul(size)?..)?.get(..size)?)))
}

/// The items, by position: the array may change meanwhile.
fn values<'a>(vm: &'a Vm, array: &'a Array) -> impl Iterator<Item = Result<Value>> + 'a {
    (0..).map_while(|index| item(vm, array, index))
}

fn find(vm: &Vm, array: &Array, wanted: &Value, range: Range<usize>) -> Result<Option<usize>> {
    for (index, candidate) in range.map_while(|index| Some((index, item(vm, array, index)?))) {
        if vm.equal(&candidate?, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn compare(array: &Array, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    let Some(other) = other.downcast::<Array>() else { return Ok(Value::not_implemented()) };
    compare_sequences(vm, op, &mut values(vm, array), &mut values(vm, other))
}

comparisons!(ORDER, Array, compare);

fn index_of_key(vm: &Vm, key: &Value) -> Result<isize> {
    if key.as_small_int().is_none() && !key.class().has(Special::Index) {
        return Err(vm.type_error("array indices must be integers"));
    }
    vm.to_index(key, &exc::IndexError)
}

fn assignable(vm: &Vm, array: &Array, index: isize) -> Result<usize> {
    resolve_index(index, array.__len__()).ok_or_else(|| vm.index_error("array assignment index out of range"))
}

fn require_array<'a>(vm: &Vm, value: &'a Value, verb: &str, rest: &str) -> Result<&'a Array> {
    value
        .downcast()
        .ok_or_else(|| vm.type_error(format!("can only {verb} array (not \"{}\"){rest}", value.type_name())))
}

fn same_kind(vm: &Vm, array: &Array, other: &Array) -> Result<Vec<u8>> {
    if array.typecode == other.typecode {
        contents(vm, other)
    } else {
        Err(vm.type_error("bad argument type for built-in operation"))
    }
}

fn repeated(vm: &Vm, array: &Array, times: isize) -> Result<Vec<u8>> {
    let times = times.max(0) as usize;
    vm.check_memory(times, array.store.len())?;
    Ok(array.store.with(|bytes| bytes.repeat(times)))
}

#[methods(SEQUENCE)]
impl Array {
    /// The bytes that each item takes.
    #[getter]
    #[inline]
    fn itemsize(&self) -> usize {
        items::item_size(self.typecode)
    }

    #[method]
    #[inline]
    fn __len__(&self) -> usize {
        self.store.len() >> self.itemsize().trailing_zeros()
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        let Some(slice) = key.exact::<Slice>() else {
            let found = resolve_index(index_of_key(vm, key)?, self.__len__()).and_then(|index| item(vm, self, index));
            return found.unwrap_or_else(|| Err(vm.index_error("array index out of range")));
        };
        let (indices, size) = (slice.unpack(vm)?.fit(self.__len__()), self.itemsize());
        vm.check_memory(indices.count, size)?;
        let bytes = self.store.with(|bytes| match indices.step {
            1 => bytes[indices.range().start * size..][..indices.count * size].to_vec(),
            _ => indices.positions().flat_map(|index| &bytes[index * size..][..size]).copied().collect(),
        });
        new(vm, Array::type_object(), self.typecode, bytes).map(Value::from)
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        let Some(slice) = key.exact::<Slice>() else {
            let index = assignable(vm, self, index_of_key(vm, key)?)?;
            let word = items::encode(vm, self.typecode, value)?;
            return splice(vm, self, assignable(vm, self, index as isize)?..index + 1, &word[..self.itemsize()]);
        };
        let (indices, size) = (slice.unpack(vm)?.fit(self.__len__()), self.itemsize());
        let source = same_kind(vm, self, require_array(vm, value, "assign", " to array slice")?)?;
        if indices.step == 1 {
            return splice(vm, self, indices.range(), &source);
        } else if source.is_empty() {
            return self.__delitem__(vm, key);
        } else if source.len() != indices.count * size {
            let (given, wanted) = (source.len() / size, indices.count);
            return Err(
                vm.value_error(format!("attempt to assign array of size {given} to extended slice of size {wanted}"))
            );
        }
        indices
            .positions()
            .zip(source.chunks(size))
            .try_for_each(|(index, item)| splice(vm, self, index..index + 1, item))
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        let Some(slice) = key.exact::<Slice>() else {
            let index = assignable(vm, self, index_of_key(vm, key)?)?;
            return splice(vm, self, index..index + 1, &[]);
        };
        let (indices, size) = (slice.unpack(vm)?.fit(self.__len__()), self.itemsize());
        if indices.step == 1 {
            return splice(vm, self, indices.range(), &[]);
        }
        let mut is_kept = vec![true; self.__len__()];
        indices.positions().for_each(|index| is_kept[index] = false);
        let kept: Vec<u8> = contents(vm, self)?
            .chunks(size)
            .zip(is_kept)
            .filter(|pair| pair.1)
            .flat_map(|pair| pair.0)
            .copied()
            .collect();
        splice(vm, self, 0..self.__len__(), &kept)
    }

    /// Adds an item at the end.
    #[method]
    fn append(&self, vm: &Vm, v: &Value) -> Result<()> {
        append_bytes(vm, self, &items::encode(vm, self.typecode, v)?[..self.itemsize()])
    }

    /// Adds an iterable's items at the end.
    #[method]
    fn extend(&self, vm: &Vm, iterable: &Value) -> Result<()> {
        match iterable.downcast::<Array>() {
            Some(other) if other.typecode == self.typecode => append_bytes(vm, self, &contents(vm, other)?),
            Some(_) => Err(vm.type_error("can only extend with array of same kind")),
            None => vm.iterate(iterable)?.try_for_each(|item| self.append(vm, &item?)),
        }
    }

    /// Adds an item before a position.
    #[method]
    fn insert(&self, vm: &Vm, i: isize, v: &Value) -> Result<()> {
        let (word, length) = (items::encode(vm, self.typecode, v)?, self.__len__());
        let position = if i < 0 { length.saturating_add_signed(i) } else { length.min(i as usize) };
        splice(vm, self, position..position, &word[..self.itemsize()])
    }

    /// Removes and returns an item.
    #[method(signature = "(i=-1, /)")]
    fn pop(&self, vm: &Vm, index: isize) -> Result<Value> {
        let complaint = if self.store.is_empty() { "pop from empty array" } else { "pop index out of range" };
        let index = resolve_index(index, self.__len__()).ok_or_else(|| vm.index_error(complaint))?;
        let value = self.__getitem__(vm, &index.into())?;
        splice(vm, self, index..index + 1, &[]).map(|()| value)
    }

    /// Removes the first item that equals a value.
    #[method]
    fn remove(&self, vm: &Vm, v: &Value) -> Result<()> {
        let index =
            find(vm, self, v, 0..usize::MAX)?.ok_or_else(|| vm.value_error("array.remove(x): x not in array"))?;
        self.__delitem__(vm, &index.into())
    }

    /// Removes every item.
    #[method]
    fn clear(&self, vm: &Vm) -> Result<()> {
        splice(vm, self, 0..self.__len__(), &[])
    }

    /// The position of the first item that equals a value.
    #[method(signature = "(v, start=0, stop=sys.maxsize, /)")]
    fn index(&self, vm: &Vm, value: &Value, start: &Value, stop: &Value) -> Result<usize> {
        let range = SliceIndices::unpack(vm, start, stop, &Value::none())?.fit(self.__len__()).range();
        find(vm, self, value, range)?.ok_or_else(|| vm.value_error("array.index(x): x not in array"))
    }

    /// The number of items that equal a value.
    #[method]
    fn count(&self, vm: &Vm, v: &Value) -> Result<usize> {
        values(vm, self).map(|item| vm.equal(&item?, v).map(usize::from)).sum()
    }

    /// Reverses the bytes of each item.
    #[method]
    fn byteswap(&self) {
        self.store.with(|bytes| bytes.chunks_mut(self.itemsize()).for_each(<[u8]>::reverse));
    }

    /// Reverses the items in place.
    #[method]
    fn reverse(&self) {
        self.store.with(<[u8]>::reverse);
        self.byteswap();
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        Ok(find(vm, self, key, 0..usize::MAX)?.is_some())
    }

    #[method]
    fn __add__(&self, vm: &Vm, other: &Value) -> Result<Obj<Array>> {
        let added = same_kind(vm, self, require_array(vm, other, "append", " to array")?)?;
        vm.check_memory(self.store.len() + added.len(), 1)?;
        new(vm, Array::type_object(), self.typecode, self.store.with(|own| [&*own, &added].concat()))
    }

    #[method]
    fn __iadd__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        require_array(vm, other, "extend array with", "")?;
        self.extend(vm, other).map(|()| self.into())
    }

    #[method]
    #[method(name = "__rmul__")]
    fn __mul__(&self, vm: &Vm, times: isize) -> Result<Obj<Array>> {
        new(vm, Array::type_object(), self.typecode, repeated(vm, self, times)?)
    }

    #[method]
    fn __imul__(&self, vm: &Vm, times: isize) -> Result<Value> {
        splice(vm, self, 0..self.__len__(), &repeated(vm, self, times)?).map(|()| self.into())
    }

    #[method]
    #[method(name = "__deepcopy__")]
    fn __copy__(&self, vm: &Vm, _memo: Option<&Value>) -> Result<Obj<Array>> {
        self.__mul__(vm, 1)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<ArrayIterator> {
        vm.alloc(ArrayIterator { head: Header::new(), array: Field::new(Some(self.to_obj())), index: 0.into() })
    }
}

#[class(name = "array.arrayiterator", methods = [ITERATOR, SELF_ITERATOR], gc)]
struct ArrayIterator {
    array: Field<Option<Obj<Array>>>,
    index: Cell<usize>,
}

#[methods(ITERATOR)]
impl ArrayIterator {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let next = self.array.get().and_then(|array| item(vm, &array, self.index.get()));
        if next.is_some() {
            self.index.update(|index| index + 1)
        } else {
            self.array.set(None)
        }
        next.transpose()
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let iter = vm.import_from("builtins", "iter")?;
        match self.array.get() {
            Some(array) => (iter, (array,), self.index.get()).into_result(vm),
            None => (iter, (Tuple::empty(),)).into_result(vm),
        }
    }

    #[method]
    fn __setstate__(&self, index: isize) {
        self.index.set((index.max(0) as usize).min(self.array.get().map_or(0, |array| array.__len__())));
    }
}
