//! `deque` and its iterators.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;

use imugi_core::*;

use crate::support::{GENERIC, SELF_ITERATOR, compare_sequences, comparisons, tuple};

/// A sequence that grows and shrinks quickly at both ends.
#[class(name = "collections.deque", methods = [DEQUE, DEQUE_ORDER, GENERIC], subclassable, sequence, weakrefs)]
pub struct Deque {
    /// Never borrowed while Python runs.
    items: RefCell<VecDeque<Value>>,
    /// `usize::MAX` means none.
    limit: Cell<usize>,
    /// Counts the changes that invalidate iterators.
    changes: Cell<usize>,
}

const MUTATED: &str = "deque mutated during iteration";

impl Deque {
    #[inline]
    fn length(&self) -> usize {
        self.items.borrow().len()
    }

    #[inline]
    fn change(&self) -> RefMut<'_, VecDeque<Value>> {
        self.changes.update(|count| count.wrapping_add(1));
        self.items.borrow_mut()
    }

    /// The items, with room for one more.
    #[inline]
    fn grow(&self, vm: &Vm) -> Result<RefMut<'_, VecDeque<Value>>> {
        let mut items = self.change();
        if items.try_reserve(1).is_ok() { Ok(items) } else { Err(vm.raise_class(&exc::MemoryError)) }
    }

    fn position(&self, vm: &Vm, index: &Value) -> Result<usize> {
        if index.as_small_int().is_none() && !index.class().has(Special::Index) {
            return Err(vm.type_error(format!("sequence index must be integer, not '{}'", index.type_name())));
        }
        let index = vm.to_index(index, &exc::IndexError)?;
        resolve_index(index, self.length()).ok_or_else(|| vm.index_error("deque index out of range"))
    }

    /// The first position in a range whose item equals `wanted`. A change meanwhile raises `error`.
    fn find(&self, vm: &Vm, wanted: &Value, from: usize, to: usize, error: &'static Type) -> Result<Option<usize>> {
        let changes = self.changes.get();
        for position in from..to.min(self.length()) {
            let item = self.items.borrow()[position].clone();
            let is_equal = vm.equal(&item, wanted)?;
            if self.changes.get() != changes {
                return Err(vm.error(error, MUTATED));
            } else if is_equal {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    fn add_all(&self, vm: &Vm, iterable: &Value, add: impl Fn(&Deque, &Vm, Value) -> Result<()>) -> Result<()> {
        let snapshot = iterable.is(&self.into()).then(|| vm.to_list(iterable)).transpose()?;
        for item in vm.iterate(snapshot.as_ref().map_or(iterable, Obj::as_value))? {
            add(self, vm, item?)?;
        }
        Ok(())
    }

    fn cursor(&self, skipped: usize) -> Cursor {
        let remaining = self.length().saturating_sub(skipped).into();
        Cursor { deque: self.to_obj(), changes: self.changes.get(), remaining }
    }

    fn compare(&self, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let Some(right) = other.downcast::<Deque>() else { return Ok(Value::not_implemented()) };
        if matches!(op, CompareOp::Eq | CompareOp::Ne) && self.length() != right.length() {
            return Ok(matches!(op, CompareOp::Ne).into());
        }
        compare_sequences(vm, op, &mut vm.iterate(&self.into())?, &mut vm.iterate(other)?)
    }
}

comparisons!(DEQUE_ORDER, Deque, Deque::compare);

#[methods(DEQUE)]
impl Deque {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Deque>> {
        let (items, limit) = (RefCell::default(), usize::MAX.into());
        vm.alloc_as(class, Deque { head: Header::new(), items, limit, changes: 0.into() })
    }

    #[method(signature = "(iterable=<unrepresentable>, maxlen=None)")]
    fn __init__(&self, vm: &Vm, iterable: Option<&Value>, limit: Option<isize>) -> Result<()> {
        let limit = limit.map_or(Ok(usize::MAX), usize::try_from);
        self.limit.set(limit.map_err(|_| vm.value_error("maxlen must be non-negative"))?);
        self.clear();
        iterable.map_or(Ok(()), |iterable| self.extend(vm, iterable))
    }

    /// The most items that it holds, or None.
    #[getter]
    fn maxlen(&self) -> Option<usize> {
        Some(self.limit.get()).filter(|&limit| limit != usize::MAX)
    }

    /// Adds an item at the right.
    #[method]
    fn append(&self, vm: &Vm, item: Value) -> Result<()> {
        let mut items = self.grow(vm)?;
        items.push_back(item);
        if items.len() > self.limit.get() {
            items.pop_front();
        }
        Ok(())
    }

    /// Adds an item at the left.
    #[method]
    fn appendleft(&self, vm: &Vm, item: Value) -> Result<()> {
        let mut items = self.grow(vm)?;
        items.push_front(item);
        if items.len() > self.limit.get() {
            items.pop_back();
        }
        Ok(())
    }

    /// Removes and returns the rightmost item.
    #[method]
    fn pop(&self, vm: &Vm) -> Result<Value> {
        let item = self.change().pop_back();
        item.ok_or_else(|| vm.index_error("pop from an empty deque"))
    }

    /// Removes and returns the leftmost item.
    #[method]
    fn popleft(&self, vm: &Vm) -> Result<Value> {
        let item = self.change().pop_front();
        item.ok_or_else(|| vm.index_error("pop from an empty deque"))
    }

    /// Adds an iterable's items at the right.
    #[method]
    fn extend(&self, vm: &Vm, iterable: &Value) -> Result<()> {
        self.add_all(vm, iterable, Deque::append)
    }

    /// Adds an iterable's items at the left, one by one.
    #[method]
    fn extendleft(&self, vm: &Vm, iterable: &Value) -> Result<()> {
        self.add_all(vm, iterable, Deque::appendleft)
    }

    /// Removes every item.
    #[method]
    fn clear(&self) {
        if self.length() != 0 {
            *self.change() = VecDeque::new();
        }
    }

    /// A shallow copy.
    #[method]
    #[method(name = "__copy__")]
    fn copy(&self, vm: &Vm) -> Result<Obj<Deque>> {
        if self.class().is(Deque::declared_type()) {
            let (items, limit) = (self.items.clone(), self.limit.clone());
            return Ok(vm.alloc(Deque { head: Header::new(), items, limit, changes: 0.into() }));
        }
        let arguments: Vec<Value> = [self.into()].into_iter().chain(self.maxlen().map(Value::from)).collect();
        vm.call(&self.class().into(), &arguments)?.into_obj().map_err(|other| {
            vm.type_error(format!("{}() must return a deque, not {}", self.class().full_name(), other.type_name()))
        })
    }

    /// The number of items that equal the value.
    #[method]
    fn count(&self, vm: &Vm, value: &Value) -> Result<usize> {
        let (mut count, mut from) = (0, 0);
        while let Some(position) = self.find(vm, value, from, usize::MAX, &exc::RuntimeError)? {
            (count, from) = (count + 1, position + 1);
        }
        Ok(count)
    }

    /// The position of the first item that equals the value.
    #[method(signature = "(value, start=0, stop=sys.maxsize, /)")]
    fn index(&self, vm: &Vm, value: &Value, start: &Value, stop: &Value) -> Result<usize> {
        let range = SliceIndices::unpack(vm, start, stop, &Value::none())?.fit(self.length()).range();
        let position = self.find(vm, value, range.start, range.end, &exc::RuntimeError)?;
        position.ok_or_else(|| vm.value_error("deque.index(x): x not in deque"))
    }

    /// Adds an item before a position.
    #[method]
    fn insert(&self, vm: &Vm, index: isize, value: Value) -> Result<()> {
        let length = self.length();
        if length == self.limit.get() {
            return Err(vm.index_error("deque already at its maximum size"));
        }
        let position = if index < 0 { length.saturating_add_signed(index) } else { length.min(index as usize) };
        self.change().insert(position, value);
        Ok(())
    }

    /// Removes the first item that equals the value.
    #[method]
    fn remove(&self, vm: &Vm, value: &Value) -> Result<()> {
        let position = self.find(vm, value, 0, usize::MAX, &exc::IndexError)?;
        let position = position.ok_or_else(|| vm.value_error("deque.remove(x): x not in deque"))?;
        self.change().remove(position);
        Ok(())
    }

    /// Reverses the items in place.
    #[method]
    fn reverse(&self) {
        self.change().make_contiguous().reverse();
    }

    /// Moves n items from the right end to the left, or back if n is negative.
    #[method(signature = "(n=1, /)")]
    fn rotate(&self, n: isize) {
        if let length @ 2.. = self.length() {
            self.change().rotate_right(n.rem_euclid(length as isize) as usize);
        }
    }

    #[method]
    fn __len__(&self) -> usize {
        self.length()
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        Ok(self.find(vm, key, 0, usize::MAX, &exc::RuntimeError)?.is_some())
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        self.position(vm, key).map(|position| self.items.borrow()[position].clone())
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: Value) -> Result<()> {
        self.position(vm, key).map(|position| self.items.borrow_mut()[position] = value)
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        self.position(vm, key).map(|position| drop(self.change().remove(position)))
    }

    #[method]
    fn __add__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        if other.downcast::<Deque>().is_none() {
            return Err(vm.type_error(format!("can only concatenate deque (not \"{}\") to deque", other.type_name())));
        }
        self.copy(vm)?.__iadd__(vm, other)
    }

    #[method]
    fn __iadd__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        self.extend(vm, other).map(|()| self.into())
    }

    #[method]
    #[method(name = "__rmul__")]
    fn __mul__(&self, vm: &Vm, times: isize) -> Result<Value> {
        self.copy(vm)?.__imul__(vm, times)
    }

    #[method]
    fn __imul__(&self, vm: &Vm, times: isize) -> Result<Value> {
        let length = self.length().saturating_mul(times.max(0) as usize).min(self.limit.get());
        vm.check_memory(length, size_of::<Value>())?;
        let mut repeated = VecDeque::with_capacity(length);
        self.items.borrow().iter().rev().cycle().take(length).for_each(|item| repeated.push_front(item.clone()));
        *self.change() = repeated;
        Ok(self.into())
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<DequeIterator> {
        vm.alloc(DequeIterator { head: Header::new(), cursor: self.cursor(0) })
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Obj<DequeReverseIterator> {
        vm.alloc(DequeReverseIterator { head: Header::new(), cursor: self.cursor(0) })
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let Some(items) = vm.guard_repr(self, || vm.repr(vm.to_list(&self.into())?.as_value()))? else {
            return Ok("[...]".into());
        };
        let limit = self.maxlen().map(|limit| format!(", maxlen={limit}")).unwrap_or_default();
        Ok(format!("{}({items}{limit})", self.class().short_name()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let empty = Value::from(Tuple::empty());
        let arguments = self.maxlen().map_or(empty.clone(), |limit| tuple(vm, [empty, limit.into()]));
        let state = vm.call_method(&self.into(), name!("__getstate__"), &[])?;
        Ok(tuple(vm, [self.class().into(), arguments, state, vm.get_iter(&self.into())?]))
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        size_of::<Deque>() + self.items.borrow().capacity() * size_of::<Value>()
    }
}

struct Cursor {
    deque: Obj<Deque>,
    changes: usize,
    remaining: Cell<usize>,
}

impl Trace for Cursor {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.deque.trace(visitor);
    }
}

impl Cursor {
    #[inline]
    fn next(&self, vm: &Vm, is_reversed: bool) -> Result<Option<Value>> {
        let remaining = self.remaining.replace(0);
        if self.changes != self.deque.changes.get() && !(is_reversed && remaining == 0) {
            return Err(vm.runtime_error(MUTATED));
        }
        let Some(after) = remaining.checked_sub(1) else { return Ok(None) };
        self.remaining.set(after);
        let items = self.deque.items.borrow();
        Ok(items.get(if is_reversed { after } else { items.len().wrapping_sub(remaining) }).cloned())
    }
}

macro_rules! iterator {
    ($class:ident, $name:literal, $table:ident, $is_reversed:literal) => {
        #[class(name = $name, methods = [$table, SELF_ITERATOR], gc)]
        pub struct $class {
            cursor: Cursor,
        }

        #[methods($table)]
        impl $class {
            #[method]
            fn __new__(_class: &Type, vm: &Vm, deque: &Deque, index: Option<isize>) -> Obj<$class> {
                vm.alloc($class { head: Header::new(), cursor: deque.cursor(index.unwrap_or(0).max(0) as usize) })
            }

            #[method]
            fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
                self.cursor.next(vm, $is_reversed)
            }

            #[method]
            fn __length_hint__(&self) -> usize {
                self.cursor.remaining.get()
            }

            #[method]
            fn __reduce__(&self) -> (Value, (Obj<Deque>, usize)) {
                let Cursor { deque, remaining, .. } = &self.cursor;
                (self.class().into(), (deque.clone(), deque.length().saturating_sub(remaining.get())))
            }
        }
    };
}

iterator!(DequeIterator, "collections._deque_iterator", DEQUE_ITERATOR, false);
iterator!(DequeReverseIterator, "collections._deque_reverse_iterator", DEQUE_REVERSE_ITERATOR, true);
