//! The methods of `list`.

use std::cell::Cell;

use imugi_core::*;

use super::common::*;
use crate::iterators::{SELF_ITERATOR, reduce_iterator};
use crate::sort_list;
use crate::support::{builtin, join_reprs};

fn compare(list: &List, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    let Some(other) = other.downcast::<List>() else { return Ok(Value::not_implemented()) };
    if list.len() == other.len() || !matches!(op, CompareOp::Eq | CompareOp::Ne) {
        // SAFETY: comparing words changes no list.
        let identical = unsafe { list.items().iter().zip(other.items()) }
            .take_while(|(left, right)| left.word() == right.word())
            .count();
        for (index, left, right) in (identical..).map_while(|index| Some((index, list.get(index)?, other.get(index)?)))
        {
            if !vm.equal(&left, &right)? {
                // The comparison may have shortened the lists.
                let Some((left, right)) = list.get(index).zip(other.get(index)) else { break };
                return compare_unequal(vm, op, &left, &right);
            }
        }
    }
    Ok(op.holds(Some(list.len().cmp(&other.len()))).into())
}

comparisons!(COMPARISONS, List, compare);

fn find(vm: &Vm, list: &List, value: &Value, range: std::ops::Range<usize>) -> Result<Option<usize>> {
    // SAFETY: inert comparisons change no list.
    let items = unsafe { list.items() }.get(range.start..range.end.min(list.len())).unwrap_or_default();
    // Immediate numbers of one type differ unless their words are the same, or they are zeros.
    let tag_mask = if value.as_small_int().is_some() { 1 } else { 3 };
    let is_other_number = |item: &&Value| (item.word() ^ value.word()) & tag_mask == 0 && item.word() != value.word();
    let is_number = value.header().is_none() && value.as_small_float() != Some(0.0);
    let mut skipped = if is_number { items.iter().take_while(is_other_number).count() } else { 0 };
    for item in &items[skipped..] {
        match ops::compare::equal_inertly(item, value) {
            Some(true) => return Ok(Some(range.start + skipped)),
            Some(false) => skipped += 1,
            None => break,
        }
    }
    let range = range.start + skipped..range.end;
    for (position, item) in range.map_while(|position| Some((position, list.get(position)?))) {
        if vm.equal(&item, value)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}

fn assignment_position(vm: &Vm, list: &List, index: isize) -> Result<usize> {
    resolve_index(index, list.len()).ok_or_else(|| vm.index_error("list assignment index out of range"))
}

fn assign_slice(vm: &Vm, list: &List, indices: SliceIndices, value: &Value) -> Result<()> {
    if !vm.is_iterable(value) {
        return Err(vm.type_error("must assign iterable to extended slice"));
    }
    if let (1, Some(source)) = (indices.step, value.exact::<List>()) {
        vm.check_memory(source.len(), 2 * size_of::<Value>())?;
        list.splice_list(indices.fit(list.len()).range(), source);
        return Ok(());
    }
    let source = match value.exact::<List>() {
        _ if value.word() == list.address() as u64 => List::concat(vm, [list].into_iter()),
        Some(source) => source.to_obj(),
        None => vm.to_list(value)?,
    };
    let indices = indices.fit(list.len());
    if indices.step == 1 {
        list.splice_list(indices.range(), &source);
    } else if source.len() == indices.count {
        indices.positions().zip(source.iter()).for_each(|(position, item)| _ = list.replace(position, item));
    } else {
        let (given, wanted) = (source.len(), indices.count);
        return Err(
            vm.value_error(format!("attempt to assign sequence of size {given} to extended slice of size {wanted}"))
        );
    }
    Ok(())
}

fn delete_slice(list: &List, indices: SliceIndices) {
    let Some((first, last)) = indices.positions().next().zip(indices.positions().next_back()) else { return };
    let (low, high, step) = (first.min(last), first.max(last), indices.step.unsigned_abs());
    // The survivors between the ends move down, which leaves the doomed items together.
    let survivors = (low..high).filter(|position| (position - low) % step != 0);
    if step > 1 {
        list.with_items(|items| survivors.enumerate().for_each(|(kept, position)| items.swap(low + kept, position)));
    }
    list.splice(high + 1 - indices.count..high + 1, &[]);
}

fn extend(vm: &Vm, list: &List, iterable: &Value) -> Result<()> {
    if iterable.word() == list.address() as u64 {
        vm.check_memory(list.len(), size_of::<Value>())?;
        list.extend_from_list(list);
        return Ok(());
    }
    vm.extend_list(list, iterable)
}

#[methods(METHODS)]
impl List {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<List>> {
        vm.alloc_as(class, List::default())
    }

    #[method(signature = "(iterable=(), /)")]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        let has_own_new = self.class().slot(Special::New) != List::declared_type().slot(Special::New);
        let args = if has_own_new { args.positional().into() } else { args };
        let args = crate::support::constructor_args(vm, List::declared_type(), args, 0, 1)?;
        List::clear(self);
        args.first().map_or(Ok(()), |iterable| extend(vm, self, iterable))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        Ok(vm.guard_repr(self, || join_reprs(vm, "[", self.iter(), "]"))?.unwrap_or_else(|| "[...]".into()))
    }

    #[method]
    fn __len__(&self) -> usize {
        self.len()
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        self.class().basic_size() + self.capacity() * size_of::<Value>()
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<ListIterator> {
        ListIterator::new(vm, self)
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Obj<ReverseIterator> {
        let list = Field::new(Some(self.to_obj()));
        vm.alloc(ReverseIterator { head: Header::new(), remaining: self.len().into(), list })
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        Ok(find(vm, self, key, 0..usize::MAX)?.is_some())
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, index: &Value) -> Result<Value> {
        match Subscript::parse(vm, "list", index)? {
            Subscript::Index(index) => resolve_index(index, self.len())
                .and_then(|position| self.get(position))
                .ok_or_else(|| vm.index_error("list index out of range")),
            Subscript::Slice(indices) => Ok(self.slice(vm, indices.fit(self.len()))?.into()),
        }
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        match Subscript::parse(vm, "list", key)? {
            Subscript::Index(index) => _ = self.replace(assignment_position(vm, self, index)?, value.clone()),
            Subscript::Slice(indices) => assign_slice(vm, self, indices, value)?,
        }
        Ok(())
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        match Subscript::parse(vm, "list", key)? {
            Subscript::Index(index) => _ = List::remove(self, assignment_position(vm, self, index)?),
            Subscript::Slice(indices) => delete_slice(self, indices.fit(self.len())),
        }
        Ok(())
    }

    #[method]
    fn __add__(&self, vm: &Vm, value: &Value) -> Result<Obj<List>> {
        let other = value.downcast::<List>().ok_or_else(|| cannot_concatenate(vm, "list", value))?;
        vm.check_memory(self.len() + other.len(), size_of::<Value>())?;
        Ok(List::concat(vm, [self, other].into_iter()))
    }

    #[method]
    fn __iadd__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        extend(vm, self, value).map(|()| self.into())
    }

    #[method]
    #[method(name = "__rmul__")]
    fn __mul__(&self, vm: &Vm, value: &Value) -> Result<Obj<List>> {
        let value = vm.index(value)?;
        let count = repetitions(vm, self.len(), &value)?;
        Ok(match self.get(0).filter(|_| self.len() == 1) {
            Some(item) => List::filled(vm, &item, count),
            _ => List::concat(vm, std::iter::repeat_n(self, count)),
        })
    }

    #[method]
    fn __imul__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        let (value, items) = (vm.index(value)?, self.to_vec());
        match repetitions(vm, items.len(), &value)? {
            0 => List::clear(self),
            count => {
                self.reserve(items.len() * (count - 1));
                repeated(&items, count - 1).for_each(|item| self.push(item));
            }
        }
        Ok(self.into())
    }

    /// Append object to the end of the list.
    #[method]
    fn append(&self, object: Value) {
        self.push(object);
    }

    /// Append the items of the iterable.
    #[method]
    fn extend(&self, vm: &Vm, iterable: &Value) -> Result<()> {
        extend(vm, self, iterable)
    }

    /// Insert object before index.
    #[method]
    fn insert(&self, index: isize, object: Value) {
        List::insert(self, if index < 0 { self.len().saturating_add_signed(index) } else { index as usize }, object);
    }

    /// Remove and return the item at index, by default the last.
    #[method(signature = "(index=-1, /)")]
    fn pop(&self, vm: &Vm, index: isize) -> Result<Value> {
        resolve_index(index, self.len()).and_then(|position| List::remove(self, position)).ok_or_else(|| {
            vm.index_error(if self.is_empty() { "pop from empty list" } else { "pop index out of range" })
        })
    }

    /// Remove the first occurrence of value, or raise ValueError.
    #[method]
    fn remove(&self, vm: &Vm, value: &Value) -> Result<()> {
        let position = find(vm, self, value, 0..usize::MAX)?;
        List::remove(self, position.ok_or_else(|| vm.value_error("list.remove(x): x not in list"))?);
        Ok(())
    }

    /// Return the first index of value, or raise ValueError.
    #[method(signature = "(value, start=0, stop=sys.maxsize, /)")]
    fn index(&self, vm: &Vm, value: &Value, start: &Value, stop: &Value) -> Result<usize> {
        let position = find(vm, self, value, search_range(vm, start, stop, || self.len())?)?;
        position.ok_or_else(|| vm.value_error("list.index(x): x not in list"))
    }

    /// Return the number of occurrences of value.
    #[method]
    fn count(&self, vm: &Vm, value: &Value) -> Result<usize> {
        self.iter().map(|item| vm.equal(&item, value).map(usize::from)).sum()
    }

    /// Remove all items.
    #[method]
    fn clear(&self) {
        List::clear(self);
    }

    /// Return a shallow copy.
    #[method]
    fn copy(&self, vm: &Vm) -> Result<Obj<List>> {
        vm.check_memory(self.len(), size_of::<Value>()).map(|()| List::concat(vm, [self].into_iter()))
    }

    /// Reverse the list in place.
    #[method]
    fn reverse(&self) {
        self.with_items(<[Value]>::reverse);
    }

    /// Sort the list in place, keeping equal items in their order.
    #[method(signature = "(*, key=None, reverse=False)")]
    fn sort(&self, vm: &Vm, key: Option<&Value>, reverse: bool) -> Result<()> {
        sort_list(vm, self, key, reverse)
    }
}

#[class(name = "list_reverseiterator", export = "PyListRevIter_Type", methods = [REVERSE_ITERATOR, SELF_ITERATOR], gc)]
pub struct ReverseIterator {
    pub remaining: Cell<usize>,
    pub list: Field<Option<Obj<List>>>,
}

#[methods(REVERSE_ITERATOR)]
impl ReverseIterator {
    #[method]
    fn __next__(&self) -> Result<Option<Value>> {
        let item = self.list.get().and_then(|list| list.get(self.remaining.get().checked_sub(1)?));
        if item.is_some() {
            self.remaining.set(self.remaining.get() - 1)
        } else {
            self.list.set(None)
        }
        Ok(item)
    }

    #[method]
    fn __length_hint__(&self) -> usize {
        self.list
            .get()
            .map(|list| Some(self.remaining.get()).filter(|&count| count <= list.len()))
            .unwrap_or_default()
            .unwrap_or(0)
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let (function, index) = (builtin(vm, "reversed")?, self.remaining.get() as isize - 1);
        Ok(reduce_iterator(vm, function, self.list.get().map(Value::from), index, List::empty(vm).into()))
    }

    #[method]
    fn __setstate__(&self, state: isize) {
        self.list.get().inspect(|list| self.remaining.set((state.saturating_add(1).max(0) as usize).min(list.len())));
    }
}
