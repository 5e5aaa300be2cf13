//! Subscripts, length, membership and iteration.

use crate::{Dict, Field, Header, List, ListIterator, Obj, Object, Raised, RangeIterator, Result, Special, Tuple};
use crate::{TupleIterator, Type, Value, Vm, class, exc, methods, name, type_flags};

/// Iterates by calling `__getitem__` with 0, 1, 2 and so on.
#[class(name = "iterator", export = "PySeqIter_Type", methods = [SEQUENCE_ITERATOR], gc)]
pub struct SequenceIterator {
    pub index: std::cell::Cell<usize>,
    pub sequence: Field<Option<Value>>,
}

#[methods(SEQUENCE_ITERATOR)]
impl SequenceIterator {
    #[method]
    fn __iter__(&self) -> Value {
        self.into()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let Some(sequence) = self.sequence.get() else { return Ok(None) };
        let item = vm.get_item(&sequence, &self.index.get().into());
        let item = vm.suppress(&exc::StopIteration, vm.suppress(&exc::IndexError, item))?.flatten();
        if item.is_some() {
            self.index.set(self.index.get() + 1)
        } else {
            self.sequence.set(None)
        }
        Ok(item)
    }
}

/// A Python iteration as a Rust one. It polls for signals now and then.
pub struct Iter<'vm> {
    vm: &'vm Vm,
    /// An exact list or tuple, or else an iterator.
    source: Value,
    index: usize,
    /// The generator that refills the source, which is then a list of our own.
    generator: Option<Value>,
}

impl Iter<'_> {
    #[inline(never)]
    fn next_batch(&mut self) -> Option<Result<Value>> {
        const BATCH: usize = 64;
        let (generator, batch) = (self.generator.take()?, self.source.exact::<List>()?);
        if batch.get(batch.len().wrapping_sub(1)).is_some_and(|last| last.header().is_some()) {
            self.source = generator;
            return self.vm.next(&self.source).transpose();
        }
        batch.splice(0..batch.len(), &[]);
        batch.reserve(if batch.capacity() == 0 { BATCH / 4 } else { BATCH });
        match (self.vm.interpreter.hooks.pour)(self.vm, &generator, batch, false) {
            Ok(has_more) => (self.generator, self.index) = (has_more.then_some(generator), 1),
            Err(Raised) => return Some(Err(Raised)),
        }
        batch.get(0).map(Ok)
    }
}

impl Iterator for Iter<'_> {
    type Item = Result<Value>;

    #[inline(always)]
    fn next(&mut self) -> Option<Result<Value>> {
        let index = self.index;
        self.index += 1;
        if index % 1024 == 1023 && self.vm.poll().is_err() {
            return Some(Err(Raised));
        }
        if let Some(list) = self.source.exact::<List>() {
            return list.get(index).map(Ok).or_else(|| self.generator.is_some().then(|| self.next_batch())?);
        }
        if let Some(tuple) = self.source.exact::<Tuple>() {
            return tuple.items().get(index).cloned().map(Ok);
        }
        if let Some(range) = self.source.exact::<RangeIterator>() {
            return range.advance().map(|number| Ok(number.into()));
        }
        self.vm.next(&self.source).transpose()
    }
}

impl Vm {
    #[inline]
    pub fn len(&self, value: &Value) -> Result<usize> {
        self.builtin_len(value).map_or_else(|| self.ask_len(value), Ok)
    }

    fn ask_len(&self, value: &Value) -> Result<usize> {
        let result = self.try_special(value, Special::Len, &[]);
        self.check_len_result(
            &result
                .ok_or_else(|| self.type_error(format!("object of type '{}' has no len()", value.type_name())))??,
        )
    }

    /// `container[key]`.
    pub fn get_item(&self, container: &Value, key: &Value) -> Result<Value> {
        if let Some(dict) = container.exact::<Dict>() {
            return dict.get(self, key)?.ok_or_else(|| self.key_error(key));
        }
        if let Some(index) = key.as_small_int().map(|index| index as usize) {
            let of_tuple = || container.exact::<Tuple>()?.items().get(index).cloned();
            if let Some(item) = container.exact::<List>().map_or_else(of_tuple, |list| list.get(index)) {
                return Ok(item);
            }
        }
        self.try_special(container, Special::GetItem, std::slice::from_ref(key))
            .unwrap_or_else(|| self.subscript_class(container, key))
    }

    #[cold]
    fn subscript_class(&self, container: &Value, key: &Value) -> Result<Value> {
        let Some(class) = container.downcast::<Type>() else {
            return Err(self.type_error(format!("'{}' object is not subscriptable", container.type_name())));
        };
        // `type[T]` is an alias like `list[T]`, although no class inherits that from `type`.
        if class.is(Type::declared_type()) {
            return self.call(&self.import_from("_types", "GenericAlias")?, &[container.clone(), key.clone()]);
        }
        match self.get_optional_attr(container, name!("__class_getitem__"))?.filter(|method| !method.is_none()) {
            Some(method) => self.call(&method, std::slice::from_ref(key)),
            None => Err(self.type_error(format!("type '{}' is not subscriptable", class.full_name()))),
        }
    }

    /// `container[key] = value`.
    pub fn set_item(&self, container: &Value, key: &Value, value: Value) -> Result<()> {
        if let Some(dict) = container.exact::<Dict>() {
            return dict.set(self, key, value);
        }
        let unsupported =
            || self.type_error(format!("'{}' object does not support item assignment", container.type_name()));
        self.try_special(container, Special::SetItem, &[key.clone(), value]).ok_or_else(unsupported)?.map(drop)
    }

    /// `del container[key]`.
    pub fn del_item(&self, container: &Value, key: &Value) -> Result<()> {
        let verb = if key.is_int() && container.class().has(Special::Len) { "doesn't" } else { "does not" };
        let unsupported =
            || self.type_error(format!("'{}' object {verb} support item deletion", container.type_name()));
        self.try_special(container, Special::DelItem, std::slice::from_ref(key)).ok_or_else(unsupported)?.map(drop)
    }

    /// Whether a class has set a special method to `None`, to say that it does not support it.
    #[inline(always)]
    fn is_disabled(&self, class: &Type, special: Special) -> bool {
        class.slot(special) == crate::types::Slot::DYNAMIC
            && class.lookup(self, special.name()).is_some_and(|method| method.is_none())
    }

    /// `item in container`.
    pub fn contains(&self, container: &Value, item: &Value) -> Result<bool> {
        if self.is_disabled(container.class(), Special::Contains) {
            return Err(self.type_error(format!("'{}' object is not a container", container.type_name())));
        }
        if let Some(result) = self.try_special(container, Special::Contains, std::slice::from_ref(item)) {
            return self.is_true(&result?);
        }
        if !self.is_iterable(container) {
            return Err(
                self.type_error(format!("argument of type '{}' is not a container or iterable", container.type_name()))
            );
        }
        let mut answers = self.iterate(container)?.map(|candidate| self.equal(&candidate?, item));
        answers.find(|answer| !matches!(answer, Ok(false))).unwrap_or(Ok(false))
    }

    /// `PySequence_Check`.
    pub fn is_sequence(&self, value: &Value) -> bool {
        let class = value.class();
        let is_builtin_mapping = class.has_flag(type_flags::MAPPING) && class.slot(Special::GetItem).is_native();
        class.has(Special::GetItem) && !class.has_flag(type_flags::DICT | type_flags::KEYED) && !is_builtin_mapping
    }

    /// Whether `iter` has a method to try.
    #[inline]
    pub fn is_iterable(&self, value: &Value) -> bool {
        value.slot(Special::Iter).is_defined() || self.is_sequence(value)
    }

    /// `iter(value)`.
    pub fn get_iter(&self, value: &Value) -> Result<Value> {
        if let Some(list) = value.exact() {
            return Ok(ListIterator::new(self, list).into());
        }
        if let Some(tuple) = value.exact() {
            return Ok(TupleIterator::new(self, tuple).into());
        }
        if !value.slot(Special::Iter).is_native()
            && (self.is_disabled(value.class(), Special::Iter) || !self.is_iterable(value))
        {
            return Err(self.type_error(format!("'{}' object is not iterable", value.type_name())));
        }
        match self.try_special(value, Special::Iter, &[]) {
            Some(iterator) => self.check_iter_result(iterator?),
            None => Ok(self
                .alloc(SequenceIterator {
                    head: Header::new(),
                    index: 0.into(),
                    sequence: Field::new(Some(value.clone())),
                })
                .into()),
        }
    }

    /// Checks what `__iter__` returned.
    #[inline]
    pub fn check_iter_result(&self, iterator: Value) -> Result<Value> {
        if iterator.slot(Special::Next).is_defined() {
            Ok(iterator)
        } else {
            Err(self.type_error(format!("iter() returned non-iterator of type '{}'", iterator.type_name())))
        }
    }

    /// The next item, or `None` at the end. An iterator that wraps others calls `check_stack` first.
    #[inline]
    pub fn next(&self, iterator: &Value) -> Result<Option<Value>> {
        if let Some(list) = iterator.exact::<ListIterator>() {
            return Ok(list.advance());
        }
        match self.try_special(iterator, Special::Next, &[]) {
            Some(Ok(item)) => Ok(Some(item)),
            Some(Err(Raised)) if !self.exception.is_set() => Ok(None),
            Some(Err(Raised)) => self.catch(&exc::StopIteration).map(|_| None),
            None => Err(self.type_error(format!("'{}' object is not an iterator", iterator.type_name()))),
        }
    }

    /// `for item in vm.iterate(iterable)? { let item = item?; .. }`
    #[inline]
    pub fn iterate(&self, iterable: &Value) -> Result<Iter<'_>> {
        let is_indexed = iterable.exact::<List>().is_some() || iterable.exact::<Tuple>().is_some();
        let source = if is_indexed { iterable.clone() } else { self.get_iter(iterable)? };
        Ok(Iter { vm: self, source, index: 0, generator: None })
    }

    /// As `iterate`, but a generator may run ahead for as long as it has given only immediate numbers. So the caller
    /// takes every item, and with such numbers does nothing that a program could notice.
    #[inline]
    pub fn iterate_eagerly(&self, iterable: &Value) -> Result<Iter<'_>> {
        if !iterable.class().is(self.interpreter.hooks.generator_type) {
            return self.iterate(iterable);
        }
        Ok(Iter { vm: self, source: List::empty(self).into(), index: 0, generator: Some(iterable.clone()) })
    }

    /// `list.extend`.
    pub fn extend_list(&self, list: &List, iterable: &Value) -> Result<()> {
        if let Some(other) = iterable.exact::<List>() {
            self.check_memory(other.len(), size_of::<Value>())?;
            list.extend_from_list(other);
        } else if let Some(tuple) = iterable.exact::<Tuple>() {
            self.check_memory(tuple.len(), size_of::<Value>())?;
            list.extend_from_slice(tuple.items());
        } else if let Some(bytes) = iterable.exact::<crate::Bytes>() {
            self.check_memory(bytes.as_slice().len(), size_of::<Value>())?;
            list.reserve(bytes.as_slice().len());
            bytes.as_slice().iter().for_each(|&byte| list.push(byte.into()));
        } else if let Some(text) = iterable.exact::<crate::Str>() {
            self.check_memory(text.len(), size_of::<Value>())?;
            list.reserve(text.len());
            text.text().chars().for_each(|code| list.push(crate::Str::from_char(self, code).into()));
        } else if iterable.class().is(self.interpreter.hooks.generator_type) {
            list.reserve(4);
            while (self.interpreter.hooks.pour)(self, iterable, list, true)? {}
        } else {
            let items = self.iterate(iterable)?;
            if iterable.class().slot(Special::Len).is_native() {
                let length = self.suppress(&exc::TypeError, self.len(iterable))?.unwrap_or(0);
                self.check_memory(length, size_of::<Value>())?;
                list.reserve(length);
            } else {
                self.ask_length_hint(iterable)?;
            }
            for item in items {
                list.push(item?);
            }
        }
        Ok(())
    }

    /// The estimate of a Python class's length is of little use, but programs see it being asked for.
    pub fn ask_length_hint(&self, iterable: &Value) -> Result<()> {
        if iterable.class().is_heap_type() {
            let estimate = self.try_special(iterable, Special::Len, &[]);
            let estimate = estimate.or_else(|| self.try_type_method(iterable, name!("__length_hint__"), &[]));
            self.suppress(&exc::TypeError, estimate.transpose())?;
        }
        Ok(())
    }

    /// `list(iterable)`.
    pub fn to_list(&self, iterable: &Value) -> Result<Obj<List>> {
        let list = List::empty(self);
        self.extend_list(&list, iterable).map(|()| list)
    }

    /// `tuple(iterable)`.
    pub fn to_tuple(&self, iterable: &Value) -> Result<Obj<Tuple>> {
        let convert = |list: &List| self.check_memory(list.len(), size_of::<Value>()).map(|()| list.to_tuple(self));
        match (iterable.exact::<Tuple>(), iterable.exact::<List>()) {
            (Some(tuple), _) => Ok(tuple.to_obj()),
            (_, Some(list)) => convert(list),
            _ => convert(&*self.to_list(iterable)?),
        }
    }
}
