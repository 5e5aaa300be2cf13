//! The iterators of strings, bytes and memoryviews.

use std::cell::Cell;

use imugi_core::{Bytes, Field, Header, IntoValue, Obj, Result, Str, Tuple, Value, Vm, class, methods, name};

use crate::{ByteArray, MemoryView};

macro_rules! iterators {
    ($($iterator:ident $name:literal $($export:literal)? $table:ident $source:ident: $item:expr;)*) => {$(
        #[class(name = $name, $(export = $export,)? methods = [$table], gc)]
        pub struct $iterator {
            /// Empty once the iterator is exhausted.
            pub source: Field<Option<Obj<$source>>>,
            pub position: Cell<usize>,
        }

        impl $iterator {
            pub fn over(vm: &Vm, source: Obj<$source>) -> Value {
                vm.alloc($iterator { head: Header::new(), source: Field::new(Some(source)), position: Cell::new(0) }).into()
            }
        }

        #[methods($table)]
        impl $iterator {
            #[method]
            fn __iter__(this: &Value) -> Value {
                this.clone()
            }

            #[method]
            fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
                let Some(source) = self.source.get() else { return Ok(None) };
                let fetch: fn(&Vm, &$source, usize) -> Result<Option<Value>> = $item;
                let item = fetch(vm, &source, self.position.get())?;
                match item {
                    Some(_) => self.position.set(self.position.get() + 1),
                    None => self.source.set(None),
                }
                Ok(item)
            }

            #[method]
            fn __length_hint__(&self, vm: &Vm) -> Result<usize> {
                Ok(length(vm, self.source.get().map(Value::from))?.saturating_sub(self.position.get()))
            }

            #[method]
            fn __reduce__(&self, vm: &Vm) -> Result<Value> {
                let iter = vm.current_builtin(name!("iter"))?;
                match self.source.get() {
                    Some(source) => (iter, (source,), self.position.get()).into_result(vm),
                    None if $name.starts_with("str") => (iter, ("",)).into_result(vm),
                    None => (iter, (Tuple::empty(),)).into_result(vm),
                }
            }

            #[method]
            fn __setstate__(&self, vm: &Vm, position: isize) -> Result<()> {
                self.position.set((position.max(0) as usize).min(length(vm, self.source.get().map(Value::from))?));
                Ok(())
            }
        }
    )*};
}

fn length(vm: &Vm, source: Option<Value>) -> Result<usize> {
    source.map_or(Ok(0), |source| vm.len(&source))
}

iterators! {
    AsciiIterator "str_ascii_iterator" ASCII Str:
        |_, text, index| Ok(text.text().get(index).map(|code| Str::latin1_char(code as u8).into()));
    StrIterator "str_iterator" "PyUnicodeIter_Type" STR Str:
        |vm, text, index| Ok(text.text().get(index).map(|code| Str::from_char(vm, code).into()));
    BytesIterator "bytes_iterator" "PyBytesIter_Type" BYTES Bytes:
        |_, bytes, index| Ok(bytes.as_slice().get(index).map(|&byte| byte.into()));
    ByteArrayIterator "bytearray_iterator" "PyByteArrayIter_Type" BYTE_ARRAY ByteArray:
        |_, array, index| Ok(array.store.with(|bytes| bytes.get(index).map(|&byte| byte.into())));
    MemoryIterator "memory_iterator" MEMORY MemoryView: |vm, view, index| view.get(vm, index);
}
