//! `_struct`: packs values into bytes, and unpacks them.

mod format;
mod items;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use format::Format;
use imugi_core::*;
use imugi_scalars::Buffer;

use crate::support::{ClassSlot, SELF_ITERATOR, exception_class, raise_message};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, Struct::type_object());
    module.add_functions(vm, functions![calcsize, iter_unpack, pack, pack_into, unpack, unpack_from, _clearcache]);
    module.add(vm, "__doc__", "Converts between Python values and C structs held in bytes.")?;
    module.add(vm, "error", error_class(vm))
}

#[derive(Default)]
struct State {
    error: ClassSlot,
    /// The `Struct`s that the module's functions have made, by format.
    cache: OnceCell<Obj<Dict>>,
}

fn error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<State>().error, "struct", "error", &exc::Exception)
}

fn error(vm: &Vm, message: &str) -> Raised {
    raise_message(vm, error_class(vm), message)
}

fn cache(vm: &Vm) -> &Dict {
    vm.state::<State>().cache.get_or_init(|| Dict::new(vm))
}

fn compiled(vm: &Vm, format: &Value) -> Result<Obj<Struct>> {
    let cache = cache(vm);
    // Only strings are keys, since comparing one with bytes may warn.
    let as_text =
        format.downcast::<Bytes>().map(|bytes| Value::from(Str::from_text(vm, Text::Latin1(bytes.as_slice()))));
    let key = as_text.as_ref().unwrap_or(format);
    if let Some(Ok(found)) = cache.get(vm, key)?.map(Value::into_obj) {
        return Ok(found);
    } else if cache.len() >= 100 {
        cache.clear();
    }
    let new = vm.alloc(Struct { head: Header::new(), format: RefCell::default() });
    new.__init__(vm, format)?;
    cache.set(vm, key, new.clone().into()).map(|()| new)
}

/// A compiled format.
#[class(name = "_struct.Struct", methods = [STRUCT], subclassable, weakrefs)]
struct Struct {
    #[untraced]
    format: RefCell<Option<Rc<Format>>>,
}

impl Struct {
    #[inline(always)]
    fn layout(&self, vm: &Vm) -> Result<Rc<Format>> {
        self.format.borrow().clone().ok_or_else(|| vm.runtime_error("Struct object is not initialized"))
    }
}

fn encode(vm: &Vm, format: &Format, values: &[Value], caller: &str) -> Result<Obj<Bytes>> {
    if values.len() != format.item_count {
        return Err(error(
            vm,
            &format!("{caller} expected {} items for packing (got {})", format.item_count, values.len()),
        ));
    } else if format.size > 1 << 16 {
        vm.check_memory(format.size, 2)?;
    }
    let (mut small, mut large) = ([0; 64], Vec::new());
    let bytes = small.get_mut(..format.size).unwrap_or_else(|| {
        large = vec![0; format.size];
        &mut large
    });
    for ((run, place), value) in format.items().zip(values) {
        items::pack(vm, format, run, value, &mut bytes[place])?;
    }
    Ok(Bytes::new(vm, bytes))
}

fn decode(vm: &Vm, format: &Format, bytes: &[u8]) -> Obj<Tuple> {
    Tuple::new(vm, format.items().map(|(run, place)| items::unpack(vm, format, run, &bytes[place])))
}

/// Where `size` bytes at `offset` begin, for `pack_into` or else `unpack_from`.
fn locate(vm: &Vm, buffer: &Buffer, offset: isize, size: usize, is_packing: bool) -> Result<usize> {
    let length = buffer.len();
    let (lack, function, verb) =
        if is_packing { ("no space", "pack_into", "pack") } else { ("not enough data", "unpack_from", "unpack") };
    let message = match if offset < 0 { length.checked_add_signed(offset) } else { Some(offset as usize) } {
        _ if offset < 0 && offset.unsigned_abs() < size => format!("{lack} to {verb} {size} bytes at offset {offset}"),
        None => format!("offset {offset} out of range for {length}-byte buffer"),
        Some(start) if start + size <= length => return Ok(start),
        Some(start) => format!(
            "{function} requires a buffer of at least {} bytes for {verb}ing {size} bytes at offset {start} \
             (actual buffer size is {length})",
            start + size
        ),
    };
    Err(error(vm, &message))
}

#[methods(STRUCT)]
impl Struct {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Struct>> {
        vm.alloc_as(class, Struct { head: Header::new(), format: RefCell::default() })
    }

    #[method(signature = "(format)")]
    fn __init__(&self, vm: &Vm, format: &Value) -> Result<()> {
        let is_text = format.downcast::<Str>().is_some();
        let text =
            if is_text { vm.call_method(format, name!("encode"), &[name!("ascii").into()])? } else { format.clone() };
        let text = text.downcast::<Bytes>().ok_or_else(|| {
            vm.type_error(format!("Struct() argument 1 must be a str or bytes object, not {}", format.type_name()))
        })?;
        self.format.replace(Some(Format::parse(text.as_slice()).map_err(|message| error(vm, message))?.into()));
        Ok(())
    }

    #[getter]
    fn format(&self, vm: &Vm) -> Result<String> {
        Ok(self.layout(vm)?.text.clone())
    }

    #[getter]
    fn size(&self) -> isize {
        self.format.borrow().as_ref().map_or(-1, |format| format.size as isize)
    }

    #[method]
    fn __sizeof__(&self, vm: &Vm) -> Result<usize> {
        Ok(self.class().basic_size() + size_of_val(&self.layout(vm)?.runs[..]))
    }

    /// Packs values into bytes.
    #[method]
    fn pack(&self, vm: &Vm, values: &[Value]) -> Result<Obj<Bytes>> {
        encode(vm, &*self.layout(vm)?, values, "pack")
    }

    /// Packs values into a writable buffer.
    #[method]
    fn pack_into(&self, vm: &Vm, buffer: &Value, offset: &Value, values: &[Value]) -> Result<()> {
        let (buffer, offset) = (Buffer::get_writable(vm, buffer)?, vm.to_index(offset, &exc::IndexError)?);
        let format = self.layout(vm)?;
        let start = locate(vm, &buffer, offset, format.size, true)?;
        let bytes = encode(vm, &format, values, "pack_into")?;
        buffer.with_mut(|target| target[start..start + format.size].copy_from_slice(bytes.as_slice()));
        Ok(())
    }

    /// Unpacks a whole buffer.
    #[method]
    fn unpack(&self, vm: &Vm, buffer: Buffer) -> Result<Obj<Tuple>> {
        let format = self.layout(vm)?;
        if buffer.len() != format.size {
            return Err(error(vm, &format!("unpack requires a buffer of {} bytes", format.size)));
        }
        Ok(decode(vm, &format, buffer.as_slice()))
    }

    /// Unpacks part of a buffer.
    #[method(signature = "(buffer, offset=0)")]
    fn unpack_from(&self, vm: &Vm, buffer: Buffer, offset: isize) -> Result<Obj<Tuple>> {
        let format = self.layout(vm)?;
        Ok(decode(vm, &format, &buffer.as_slice()[locate(vm, &buffer, offset, format.size, false)?..]))
    }

    /// An iterator that unpacks a buffer piece by piece.
    #[method]
    fn iter_unpack(&self, vm: &Vm, buffer: Buffer) -> Result<Obj<Unpacker>> {
        let format = self.layout(vm)?;
        if format.size == 0 {
            return Err(error(vm, "cannot iteratively unpack with a struct of length 0"));
        } else if !buffer.len().is_multiple_of(format.size) {
            return Err(error(
                vm,
                &format!("iterative unpacking requires a buffer of a multiple of {} bytes", format.size),
            ));
        }
        Ok(vm.alloc(Unpacker { head: Header::new(), format, buffer: Some(buffer).into(), offset: 0.into() }))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(format!("{}({})", self.class().short_name(), vm.repr(&self.format(vm).into_result(vm)?)?))
    }
}

#[class(name = "_struct.unpack_iterator", methods = [UNPACKER, SELF_ITERATOR], gc)]
struct Unpacker {
    #[untraced]
    format: Rc<Format>,
    buffer: RefCell<Option<Buffer>>,
    offset: Cell<usize>,
}

#[methods(UNPACKER)]
impl Unpacker {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        if self.__length_hint__() == 0 {
            self.buffer.take();
            return Ok(None);
        }
        let start = self.offset.replace(self.offset.get() + self.format.size);
        Ok(self.buffer.borrow().as_ref().map(|buffer| decode(vm, &self.format, &buffer.as_slice()[start..]).into()))
    }

    #[method]
    fn __length_hint__(&self) -> usize {
        self.buffer.borrow().as_ref().map_or(0, |buffer| (buffer.len() - self.offset.get()) / self.format.size)
    }
}

/// The number of bytes that a format describes.
#[function]
fn calcsize(vm: &Vm, format: &Value) -> Result<isize> {
    Ok(compiled(vm, format)?.size())
}

/// Packs values into bytes.
#[function]
fn pack(vm: &Vm, format: &Value, values: &[Value]) -> Result<Obj<Bytes>> {
    compiled(vm, format)?.pack(vm, values)
}

/// Packs values into a writable buffer.
#[function]
fn pack_into(vm: &Vm, format: &Value, buffer: &Value, offset: &Value, values: &[Value]) -> Result<()> {
    compiled(vm, format)?.pack_into(vm, buffer, offset, values)
}

/// Unpacks a whole buffer.
#[function]
fn unpack(vm: &Vm, format: &Value, buffer: Buffer) -> Result<Obj<Tuple>> {
    compiled(vm, format)?.unpack(vm, buffer)
}

/// Unpacks part of a buffer.
#[function(signature = "(format, /, buffer, offset=0)")]
fn unpack_from(vm: &Vm, format: &Value, buffer: Buffer, offset: isize) -> Result<Obj<Tuple>> {
    compiled(vm, format)?.unpack_from(vm, buffer, offset)
}

/// An iterator that unpacks a buffer piece by piece.
#[function]
fn iter_unpack(vm: &Vm, format: &Value, buffer: Buffer) -> Result<Obj<Unpacker>> {
    compiled(vm, format)?.iter_unpack(vm, buffer)
}

/// Forgets the compiled formats.
#[function]
fn _clearcache(vm: &Vm) {
    cache(vm).clear();
}
