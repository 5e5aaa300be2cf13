//! `BytesIO`.

use std::cell::Cell;

use imugi_core::{Args, Bytes, Dict, Field, Header, Obj, Object, Result, Tuple, Type, Value, Vm, class, exc, methods};
use imugi_scalars::{Buffer, ByteArray, MemoryView};

use super::base::{BufferedBase, closed_error, fill};
use super::size_limit;

/// A binary stream that is kept in memory.
#[class(name = "_io.BytesIO", base = BufferedBase, methods = [METHODS], subclassable, dict, weakrefs)]
pub struct BytesIo {
    /// Empty once the stream is closed.
    contents: Field<Option<Obj<ByteArray>>>,
    /// The initial bytes, which stand for the contents until something would change them.
    shared: Field<Option<Obj<Bytes>>>,
    position: Cell<usize>,
}

/// The last item of an in-memory stream's pickled state.
pub fn saved_attributes(vm: &Vm, stream: &Header) -> Value {
    stream.instance_dict(vm).filter(|dict| !dict.is_empty()).map(|dict| dict.copy(vm).into()).unwrap_or_default()
}

/// Restores the last two items of an in-memory stream's pickled state, and returns the position.
pub fn restore_state(vm: &Vm, stream: &Header, position: &Value, attributes: &Value) -> Result<usize> {
    if !position.is_int() {
        return Err(vm.type_error(format!("position in state must be an integer, not {}", position.type_name())));
    }
    let position = usize::try_from(vm.to_index(position, &exc::OverflowError)?);
    let position = position.map_err(|_| vm.value_error("position value cannot be negative"))?;
    match (attributes.downcast::<Dict>(), stream.instance_dict(vm)) {
        (Some(saved), Some(dict)) => saved.iter().try_for_each(|(key, value)| dict.set(vm, &key, value))?,
        _ if attributes.is_none() => {}
        _ => {
            return Err(vm.type_error(format!("last item of state should be a dict, got a {}", attributes.type_name())));
        }
    }
    Ok(position)
}

impl BytesIo {
    /// For changing them.
    #[inline]
    fn contents(&self, vm: &Vm) -> Result<Obj<ByteArray>> {
        if let Some(shared) = self.shared.get() {
            vm.check_memory(shared.as_slice().len(), 1)?;
            self.shared.set(None);
            self.contents.set(Some(ByteArray::new(vm, shared.as_slice().to_vec())));
        }
        self.contents.get().ok_or_else(|| closed_error(vm))
    }

    #[inline]
    fn view<T>(&self, vm: &Vm, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        match self.shared.get() {
            Some(shared) => Ok(look(shared.as_slice())),
            None => Ok(self.contents(vm)?.store.with(|bytes| look(bytes))),
        }
    }

    /// Passes on as many of the next `limit` bytes as `measure` says, and moves past them.
    #[inline]
    fn advance<T>(
        &self,
        vm: &Vm,
        limit: usize,
        measure: impl FnOnce(&[u8]) -> usize,
        look: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        self.view(vm, |bytes| {
            let rest = bytes.get(self.position.get()..).unwrap_or_default();
            let count = measure(&rest[..rest.len().min(limit)]);
            self.position.set(self.position.get() + count);
            look(&rest[..count])
        })
    }

    fn check_unexported(&self, vm: &Vm) -> Result<()> {
        self.contents.get().map_or(Ok(()), |contents| contents.store.resize(vm, |_| ()))
    }
}

#[methods(METHODS)]
impl BytesIo {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<BytesIo>> {
        let contents = Field::new(Some(ByteArray::new(vm, Vec::new())));
        vm.alloc_as(class, BytesIo { head: Header::new(), contents, shared: Field::empty(), position: Cell::new(0) })
    }

    #[method(signature = "(initial_bytes=None)")]
    fn __init__(&self, vm: &Vm, initial_bytes: Option<Buffer>) -> Result<()> {
        self.check_unexported(vm)?;
        self.shared.set(initial_bytes.as_ref().and_then(|bytes| bytes.object().exact::<Bytes>().map(Object::to_obj)));
        let copy = initial_bytes.filter(|_| !self.shared.is_set()).map(|bytes| bytes.to_vec());
        self.contents.set(Some(ByteArray::new(vm, copy.unwrap_or_default())));
        self.position.set(0);
        Ok(())
    }

    /// A copy of the whole contents.
    #[method]
    fn getvalue(&self, vm: &Vm) -> Result<Obj<Bytes>> {
        self.shared.get().map_or_else(|| self.view(vm, |bytes| Bytes::try_new(vm, bytes))?, Ok)
    }

    /// A writable view of the contents.
    #[method]
    fn getbuffer(&self, vm: &Vm) -> Result<Obj<MemoryView>> {
        MemoryView::new(vm, self.contents(vm)?.as_value())
    }

    #[method(signature = "(size=-1, /)")]
    #[method(name = "read1", signature = "(size=-1, /)")]
    fn read(&self, vm: &Vm, size: Option<&Value>) -> Result<Obj<Bytes>> {
        let limit = size_limit(vm, size)?;
        match self.shared.get().filter(|all| self.position.get() == 0 && limit >= all.as_slice().len()) {
            Some(all) => self.advance(vm, limit, <[u8]>::len, |_| all),
            None => self.advance(vm, limit, <[u8]>::len, |bytes| Bytes::try_new(vm, bytes))?,
        }
    }

    #[method(signature = "(size=-1, /)")]
    fn readline(&self, vm: &Vm, size: Option<&Value>) -> Result<Obj<Bytes>> {
        let measure = |rest: &[u8]| memchr::memchr(b'\n', rest).map_or(rest.len(), |index| index + 1);
        self.advance(vm, size_limit(vm, size)?, measure, |line| Bytes::new(vm, line))
    }

    #[method(signature = "(size=None, /)")]
    fn readlines(&self, vm: &Vm, size: Option<&Value>) -> Result<Vec<Value>> {
        let (hint, start, mut lines) = (size_limit(vm, size)?, self.position.get(), Vec::new());
        while (hint == 0 || self.position.get() - start < hint)
            && let Some(line) = self.__next__(vm)?
        {
            lines.push(line);
        }
        Ok(lines)
    }

    #[method]
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        Ok(Some(self.readline(vm, None)?).filter(|line| !line.as_slice().is_empty()).map(Value::from))
    }

    #[method]
    fn readinto(&self, vm: &Vm, buffer: &Value) -> Result<usize> {
        let buffer = Buffer::get_writable(vm, buffer)?;
        // The buffer may be a view of the contents, so they are copied first, unless they are immutable.
        match self.shared.is_set() {
            true => self.advance(vm, buffer.len(), <[u8]>::len, |bytes| fill(&buffer, bytes)),
            false => Ok(fill(&buffer, &self.advance(vm, buffer.len(), <[u8]>::len, <[u8]>::to_vec)?)),
        }
    }

    #[method]
    fn write(&self, vm: &Vm, b: Buffer) -> Result<usize> {
        let (contents, start, end) = (self.contents(vm)?, self.position.get(), self.position.get() + b.len());
        let written = contents.store.resize(vm, |bytes| {
            if !b.is_empty() {
                bytes.try_reserve(end.saturating_sub(bytes.len())).ok()?;
                let mut rest = b.as_slice();
                if start != bytes.len() {
                    bytes.resize(start.max(bytes.len()), 0);
                    let over;
                    (over, rest) = rest.split_at(b.len().min(bytes.len() - start));
                    bytes[start..][..over.len()].copy_from_slice(over);
                }
                imugi_text::bytes::extend(bytes, rest);
                self.position.set(end);
            }
            Some(b.len())
        });
        written?.ok_or_else(|| vm.raise_class(&exc::MemoryError))
    }

    #[method(signature = "(pos, whence=0, /)")]
    fn seek(&self, vm: &Vm, pos: isize, whence: i32) -> Result<usize> {
        let origin = match (whence, self.view(vm, <[u8]>::len)?) {
            (0, _) if pos < 0 => return Err(vm.value_error(format!("negative seek value {pos}"))),
            (0, _) => 0,
            (1, _) => self.position.get(),
            (2, length) => length,
            _ => return Err(vm.value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        };
        let position = (origin as isize).checked_add(pos).ok_or_else(|| vm.overflow_error("new position too large"))?;
        self.position.set(position.max(0) as usize);
        Ok(self.position.get())
    }

    #[method]
    fn tell(&self, vm: &Vm) -> Result<usize> {
        self.view(vm, |_| self.position.get())
    }

    #[method(signature = "(size=None, /)")]
    fn truncate(&self, vm: &Vm, size: Option<isize>) -> Result<isize> {
        let (contents, size) = (self.contents(vm)?, size.unwrap_or(self.position.get() as isize));
        self.check_unexported(vm)?;
        let length = usize::try_from(size).map_err(|_| vm.value_error(format!("negative size value {size}")))?;
        contents.set_len(vm, length.min(contents.store.len())).map(|()| size)
    }

    #[method]
    #[method(name = "writable")]
    #[method(name = "seekable")]
    fn readable(&self, vm: &Vm) -> Result<bool> {
        self.view(vm, |_| true)
    }

    #[method]
    fn flush(&self, vm: &Vm) -> Result<()> {
        self.view(vm, |_| ())
    }

    #[method]
    fn close(&self, vm: &Vm) -> Result<()> {
        self.check_unexported(vm)?;
        self.shared.set(None);
        self.contents.set(None);
        Ok(())
    }

    /// Views of the contents outlive the stream, so they do not make closing it fail.
    #[method]
    fn __del__(&self, vm: &Vm) -> Result<()> {
        let this = self.to_value();
        if self.class().is_heap_type() && self.contents.is_set() {
            vm.suppress(&exc::BufferError, call!(vm, this.close()))?;
        }
        Ok(())
    }

    #[getter]
    fn closed(&self) -> bool {
        !self.contents.is_set()
    }

    #[method]
    fn __getstate__(&self, vm: &Vm) -> Result<(Obj<Bytes>, usize, Value)> {
        Ok((self.getvalue(vm)?, self.position.get(), saved_attributes(vm, &self.head)))
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, state: &Value) -> Result<()> {
        let Some([contents, position, attributes, ..]) = state.downcast().map(Tuple::items) else {
            let (class, found) = (self.class().full_name(), state.type_name());
            return Err(vm.type_error(format!("{class}.__setstate__ argument should be 3-tuple, got {found}")));
        };
        self.view(vm, |_| ())?;
        self.__init__(vm, Some(Buffer::get(vm, contents)?))?;
        self.position.set(restore_state(vm, &self.head, position, attributes)?);
        Ok(())
    }
}
