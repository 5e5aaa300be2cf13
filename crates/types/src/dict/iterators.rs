//! The iterators over a dict's keys, values and items.

use std::cell::Cell;

use imugi_core::*;

use crate::iterators::SELF_ITERATOR;
use crate::support::builtin;

/// A place in a dict.
#[repr(C)]
pub struct Cursor {
    /// `None` once exhausted.
    pub dict: Field<Option<Obj<Dict>>>,
    pub position: Cell<usize>,
    /// The dict's length at the start, or a length that no dict has once it was seen to change.
    pub length: Cell<usize>,
    pub remaining: Cell<usize>,
}

impl Trace for Cursor {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.dict.trace(visitor);
    }

    fn clear_references(&self) {
        self.dict.set(None);
    }
}

impl Cursor {
    #[inline(always)]
    fn advance(
        &self,
        vm: &Vm,
        is_forward: bool,
        read: impl FnOnce(&Dict, usize) -> Option<Value>,
    ) -> Result<Option<Value>> {
        // SAFETY: the field is written only after the borrow's last use, and `read` runs no Python.
        let Some(dict) = (unsafe { self.dict.peek() }) else { return Ok(None) };
        if dict.len() != self.length.get() {
            self.length.set(usize::MAX);
            return Err(vm.runtime_error("dictionary changed size during iteration"));
        }
        let from = self.position.get();
        let found = if is_forward {
            dict.next_position(from)
        } else {
            dict.previous_position(from).filter(|_| from <= dict.end())
        };
        if let Some((position, remaining)) = found.zip(self.remaining.get().checked_sub(1)) {
            self.position.set(position + usize::from(is_forward));
            self.remaining.set(remaining);
            return Ok(read(dict, position));
        }
        self.dict.set(None);
        if found.is_some() { Err(vm.runtime_error("dictionary keys changed during iteration")) } else { Ok(None) }
    }

    fn duplicate(&self) -> Cursor {
        let (position, length, remaining) = (self.position.clone(), self.length.clone(), self.remaining.clone());
        Cursor { dict: Field::new(self.dict.get()), position, length, remaining }
    }
}

#[inline(always)]
fn key(_: &Vm, dict: &Dict, position: usize) -> Option<Value> {
    dict.key_at(position)
}

#[inline(always)]
fn value(_: &Vm, dict: &Dict, position: usize) -> Option<Value> {
    dict.value_at(position)
}

#[inline(always)]
fn item(vm: &Vm, dict: &Dict, position: usize) -> Option<Value> {
    Some(tuple!(vm, dict.key_at(position)?, dict.value_at(position)?))
}

macro_rules! iterator {
    ($class:ident, $table:ident, $name:literal $export:literal, $is_forward:literal, $read:ident) => {
        #[class(name = $name, export = $export, methods = [$table, SELF_ITERATOR], gc)]
        pub struct $class {
            pub cursor: Cursor,
        }

        impl $class {
            #[inline]
            pub fn new(vm: &Vm, dict: &Dict) -> Obj<$class> {
                let (position, length) = (
                    Cell::new(if $is_forward { dict.first_position().unwrap_or(0) } else { dict.end() }),
                    Cell::new(dict.len()),
                );
                let cursor =
                    Cursor { dict: Field::new(Some(dict.to_obj())), position, remaining: length.clone(), length };
                vm.alloc($class { head: Header::new(), cursor })
            }

            #[inline]
            pub fn advance(&self, vm: &Vm) -> Result<Option<Value>> {
                self.cursor.advance(vm, $is_forward, |dict, position| $read(vm, dict, position))
            }
        }

        #[methods($table)]
        impl $class {
            #[method]
            fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
                self.advance(vm)
            }

            #[method]
            fn __length_hint__(&self) -> usize {
                let is_valid = self.cursor.dict.get().is_some_and(|dict| dict.len() == self.cursor.length.get());
                if is_valid { self.cursor.remaining.get() } else { 0 }
            }

            #[method]
            fn __reduce__(&self, vm: &Vm) -> Result<(Value, (Obj<List>,))> {
                let twin = vm.alloc($class { head: Header::new(), cursor: self.cursor.duplicate() });
                Ok((builtin(vm, "iter")?, (vm.to_list(twin.as_value())?,)))
            }
        }
    };
}

iterator!(DictKeyIterator, KEYS, "dict_keyiterator" "PyDictIterKey_Type", true, key);
iterator!(DictValueIterator, VALUES, "dict_valueiterator" "PyDictIterValue_Type", true, value);
iterator!(DictItemIterator, ITEMS, "dict_itemiterator" "PyDictIterItem_Type", true, item);
iterator!(ReverseKeyIterator, REVERSE_KEYS, "dict_reversekeyiterator" "PyDictRevIterKey_Type", false, key);
iterator!(ReverseValueIterator, REVERSE_VALUES, "dict_reversevalueiterator" "PyDictRevIterValue_Type", false, value);
iterator!(ReverseItemIterator, REVERSE_ITEMS, "dict_reverseitemiterator" "PyDictRevIterItem_Type", false, item);
