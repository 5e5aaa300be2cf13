//! The methods that only `bytearray` has.

use imugi_core::{
    Args, ByteStore, Bytes, Header, IntoValue, Obj, Object, Result, Slice, SliceIndices, Special, Str, Text,
    TextBuilder, Tuple, Type, Value, Vm, exc, methods, name, resolve_index,
};

use super::{convert, to_byte};
use crate::iterators::ByteArrayIterator;
use crate::{Buffer, ByteArray};

impl ByteArray {
    /// Runs `action` with room for `extra` more bytes.
    #[inline]
    fn grow(&self, vm: &Vm, extra: usize, action: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if extra == 0 {
            return Ok(());
        }
        let grown = self.store.resize(vm, |bytes| bytes.try_reserve(extra).map(|()| action(bytes)))?;
        grown.map_err(|_| vm.raise_class(&exc::MemoryError))
    }

    fn push_all(&self, vm: &Vm, more: &[u8]) -> Result<()> {
        self.grow(vm, more.len(), |bytes| imugi_text::bytes::extend(bytes, more))
    }

    #[inline(always)]
    fn push_buffer(&self, vm: &Vm, more: Buffer) -> Result<()> {
        if more.object().is(&self.into()) {
            drop(more);
            return self.grow(vm, self.store.len(), |bytes| bytes.extend_from_within(..));
        }
        self.push_all(vm, more.as_slice())
    }

    /// Changes the length, filling with zeros.
    pub fn set_len(&self, vm: &Vm, length: usize) -> Result<()> {
        match length.checked_sub(self.store.len()) {
            Some(extra) => self.grow(vm, extra, |bytes| bytes.resize(length, 0)),
            None => self.store.resize(vm, |bytes| {
                bytes.truncate(length);
                bytes.shrink_to(2 * length);
            }),
        }
    }

    #[inline]
    fn index_of(&self, vm: &Vm, key: &Value) -> Result<isize> {
        if key.as_small_int().is_none() && !key.class().has(Special::Index) {
            return Err(vm.type_error(format!("bytearray indices must be integers or slices, not {}", key.type_name())));
        }
        vm.to_index(key, &exc::IndexError)
    }

    #[inline]
    fn position(&self, vm: &Vm, index: isize) -> Result<usize> {
        resolve_index(index, self.store.len()).ok_or_else(|| vm.index_error("bytearray index out of range"))
    }

    /// Assigning nothing to an extended slice deletes it, as in CPython.
    fn assign(&self, vm: &Vm, indices: SliceIndices, new: &[u8]) -> Result<()> {
        let indices = indices.fit(self.store.len());
        if new.len() == indices.count {
            self.store.with(|bytes| match indices.step {
                1 => bytes[indices.range()].copy_from_slice(new),
                _ => indices.positions().zip(new).for_each(|(position, &byte)| bytes[position] = byte),
            });
            Ok(())
        } else if indices.step == 1 && indices.start == 0 && new.is_empty() {
            self.store.remove_first(vm, indices.count)
        } else if indices.step == 1 {
            self.store.resize(vm, |bytes| drop(bytes.splice(indices.range(), new.iter().copied())))
        } else if new.is_empty() {
            let (first, step) = (indices.positions().min().unwrap_or(0), indices.step.unsigned_abs());
            let is_doomed = |index: usize| {
                index >= first && (index - first).is_multiple_of(step) && (index - first) / step < indices.count
            };
            let mut positions = 0..;
            self.store.resize(vm, |bytes| bytes.retain(|_| !positions.next().is_some_and(is_doomed)))
        } else {
            let (given, count) = (new.len(), indices.count);
            Err(vm.value_error(format!("attempt to assign bytes of size {given} to extended slice of size {count}")))
        }
    }
}

#[methods(METHODS)]
impl ByteArray {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<ByteArray>> {
        vm.alloc_as(class, ByteArray { head: Header::new(), store: ByteStore::new(Vec::new()) })
    }

    #[method(signature = "(source=b'', encoding=<unrepresentable>, errors=<unrepresentable>)")]
    fn __init__(&self, vm: &Vm, source: Option<&Value>, encoding: Option<&str>, errors: Option<&str>) -> Result<()> {
        self.set_len(vm, 0)?;
        if let Some(items) = source.filter(|source| source.class().has(Special::Next) && encoding.or(errors).is_none())
        {
            // The iterator may look at what it has given so far.
            return vm.iterate(items)?.try_for_each(|item| self.append(vm, &item?));
        }
        let new = convert::construct(vm, "bytearray", source, encoding, errors)?;
        if new.is_empty() { Ok(()) } else { self.store.resize(vm, |bytes| *bytes = new) }
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<TextBuilder> {
        crate::checks::warn_of_bytes(vm, || "str() on a bytearray instance".into()).and_then(|()| self.__repr__(vm))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        let mut out = TextBuilder::from(format!("{}(", self.class().short_name()).as_str());
        vm.make_room(&mut out, 4 * self.store.len())?;
        self.store.with(|bytes| imugi_text::quote::repr_bytearray_contents(&mut out, bytes));
        out.push_char(')');
        Ok(out)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Value {
        ByteArrayIterator::over(vm, self.to_obj())
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        if let Some(slice) = key.downcast::<Slice>() {
            if value.class().has(Special::Index)
                || value.class().has(Special::Float)
                || value.downcast::<Str>().is_some()
            {
                return Err(vm.type_error("can assign only bytes, buffers, or iterables of ints in range(0, 256)"));
            }
            let new = convert::collect(vm, value, "bytearray")?;
            return self.assign(vm, slice.unpack(vm)?, &new);
        }
        let (index, byte) = (self.index_of(vm, key)?, to_byte(vm, value, "byte")?);
        let position = self.position(vm, index)?;
        self.store.with(|bytes| bytes[position] = byte);
        Ok(())
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        if let Some(slice) = key.downcast::<Slice>() {
            return self.assign(vm, slice.unpack(vm)?, &[]);
        }
        match self.position(vm, self.index_of(vm, key)?)? {
            0 => self.store.remove_first(vm, 1),
            position => self.store.resize(vm, |bytes| bytes.remove(position)).map(drop),
        }
    }

    #[method]
    fn __iadd__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        self.push_buffer(vm, super::bytes::concatenated(vm, &self.into(), value)?)?;
        Ok(self.into())
    }

    #[method]
    fn __imul__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        let (count, length) = (vm.to_index(value, &exc::OverflowError)?.max(0) as usize, self.store.len());
        match count {
            0 => self.set_len(vm, 0)?,
            _ => self.grow(vm, length.saturating_mul(count - 1), |bytes| {
                (1..count).for_each(|_| bytes.extend_from_within(..length))
            })?,
        }
        Ok(self.into())
    }

    /// Adds a byte at the end.
    #[method]
    fn append(&self, vm: &Vm, item: &Value) -> Result<()> {
        let byte = to_byte(vm, item, "byte")?;
        self.grow(vm, 1, |bytes| bytes.push(byte))
    }

    /// Adds the bytes of an iterable at the end.
    #[method]
    fn extend(&self, vm: &Vm, iterable_of_ints: &Value) -> Result<()> {
        if Buffer::is_supported(iterable_of_ints) {
            // `__buffer__` may add bytes, and those stay last.
            let (end, more) = (self.store.len(), Buffer::get(vm, iterable_of_ints)?);
            let added = self.store.len().saturating_sub(end);
            self.push_buffer(vm, more)?;
            if added > 0 {
                self.store.with(|bytes| bytes[end..].rotate_left(added));
            }
            return Ok(());
        }
        match iterable_of_ints.downcast::<Str>() {
            Some(text) if text.is_empty() => Ok(()),
            Some(_) => Err(vm.type_error("expected iterable of integers; got: 'str'")),
            None if vm.is_iterable(iterable_of_ints) => {
                vm.ask_length_hint(iterable_of_ints)?;
                self.push_all(vm, &convert::collect(vm, iterable_of_ints, "bytearray")?)
            }
            None => Err(vm.type_error(format!("can't extend bytearray with {}", iterable_of_ints.type_name()))),
        }
    }

    /// Adds a byte before the index.
    #[method]
    fn insert(&self, vm: &Vm, index: isize, item: &Value) -> Result<()> {
        let (byte, length) = (to_byte(vm, item, "byte")?, self.store.len());
        let position = if index < 0 { length.saturating_add_signed(index) } else { length.min(index as usize) };
        self.grow(vm, 1, |bytes| bytes.insert(position, byte))
    }

    /// Removes the byte at the index and returns it.
    #[method(signature = "(index=-1, /)")]
    fn pop(&self, vm: &Vm, index: isize) -> Result<u8> {
        match resolve_index(index, self.store.len()) {
            Some(position) => self.store.resize(vm, |bytes| bytes.remove(position)),
            None if self.store.is_empty() => Err(vm.index_error("pop from empty bytearray")),
            None => Err(vm.index_error("pop index out of range")),
        }
    }

    /// Removes the first occurrence of a byte.
    #[method]
    fn remove(&self, vm: &Vm, value: &Value) -> Result<()> {
        let wanted = to_byte(vm, value, "byte")?;
        let position = self.store.with(|bytes| bytes.iter().position(|&byte| byte == wanted));
        let position = position.ok_or_else(|| vm.value_error("value not found in bytearray"))?;
        self.store.resize(vm, |bytes| bytes.remove(position)).map(drop)
    }

    /// Removes every byte.
    #[method]
    fn clear(&self, vm: &Vm) -> Result<()> {
        self.set_len(vm, 0)
    }

    /// Changes the length, filling with zeros.
    #[method]
    fn resize(&self, vm: &Vm, size: isize) -> Result<()> {
        let negative = |_| vm.value_error(format!("Can only resize to positive sizes, got {size}"));
        self.set_len(vm, usize::try_from(size).map_err(negative)?)
    }

    /// A new bytearray with the same bytes.
    #[method]
    fn copy(&self, vm: &Vm) -> Result<Obj<ByteArray>> {
        vm.check_memory(self.store.len(), 1).map(|()| ByteArray::new(vm, self.hold().to_vec()))
    }

    /// Reverses the bytes in place.
    #[method]
    fn reverse(&self) {
        self.store.with(<[u8]>::reverse);
    }

    #[method]
    fn __alloc__(&self) -> usize {
        self.store.len() + usize::from(!self.store.is_empty())
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        self.class().basic_size() + self.store.len()
    }

    #[method]
    #[method(name = "__reduce__")]
    fn __reduce_ex__(&self, vm: &Vm, proto: Option<i32>) -> Result<(Value, Value, Value)> {
        let state = vm.call_method(&self.into(), name!("__getstate__"), &[])?;
        let arguments = match self.hold().as_slice() {
            [] => Tuple::empty().into(),
            bytes if proto.unwrap_or(0) < 3 => (Str::from_text(vm, Text::Latin1(bytes)), "latin-1").into_result(vm)?,
            bytes => (Bytes::new(vm, bytes),).into_result(vm)?,
        };
        Ok((self.class().into(), arguments, state))
    }
}
