//! The buffer protocol and `memoryview`.

use std::cell::UnsafeCell;
use std::ffi::CString;
use std::ptr::{null, null_mut};

use imugi_core::{Trace, class, methods};
use imugi_scalars::{MemoryView, ViewedMemory, is_packed};

use crate::boundary::check_status;
use crate::objects::capsule::may_release;
use crate::prelude::*;
use crate::types::call_c;
use crate::types::slots::SlotId;

// What a consumer can ask for. Each kind of contiguity implies strides, and those imply a shape.
pub const WRITABLE: c_int = 1;
const FORMAT: c_int = 4;
const SHAPE: c_int = 8;
const STRIDES: c_int = 0x10;
const CONTIGUITIES: [(c_int, u8); 3] = [(0x20, b'C'), (0x40, b'F'), (0x80, b'A')];
const EVERYTHING: c_int = 0x11c;

/// `Py_buffer`.
#[repr(C)]
pub struct CBuffer {
    data: *mut u8,
    owner: Option<Ref>,
    size: usize,
    item_size: usize,
    read_only: c_int,
    dimensions: c_int,
    format: Option<CText>,
    shape: *const usize,
    strides: *const isize,
    suboffsets: *const isize,
    internal: usize,
}

impl CBuffer {
    fn of_bytes(data: *mut u8, size: usize, read_only: bool) -> CBuffer {
        let (shape, strides, suboffsets, read_only) = (null(), null(), null(), read_only.into());
        CBuffer {
            data,
            owner: None,
            size,
            item_size: 1,
            read_only,
            dimensions: 1,
            format: None,
            shape,
            strides,
            suboffsets,
            internal: 0,
        }
    }

    /// It points into `memory`.
    fn of(memory: &ViewedMemory, owner: Option<Ref>) -> CBuffer {
        let has_dimensions = !memory.shape.is_empty();
        CBuffer {
            owner,
            item_size: memory.item_size,
            dimensions: memory.shape.len() as c_int,
            // SAFETY: it ends with a NUL.
            format: unsafe { CText::new(memory.format.as_ptr()) },
            shape: if has_dimensions { memory.shape.as_ptr() } else { null() },
            strides: if has_dimensions { memory.strides.as_ptr() } else { null() },
            ..CBuffer::of_bytes(
                memory.data,
                memory.item_size * memory.shape.iter().product::<usize>(),
                memory.read_only,
            )
        }
    }

    /// What an exporter leaves out has its default.
    fn memory(&self) -> ViewedMemory {
        let (dimensions, is_bytes) = (self.dimensions as usize, self.shape.is_null() && self.format.is_none());
        let item_size = if is_bytes { 1 } else { self.item_size };
        // SAFETY: those that are not null have an entry for each dimension.
        let (shape, strides) = unsafe { (CArray::new(self.shape), CArray::new(self.strides)) };
        let is_flat = shape.is_null() && (dimensions > 0 || is_bytes);
        let shape = if is_flat { vec![self.size / item_size.max(1)] } else { shape.take(dimensions).into() };
        let strides = if strides.is_null() || is_flat {
            ViewedMemory::packed_strides(item_size, &shape)
        } else {
            strides.take(dimensions).into()
        };
        let format = CString::new(self.format.map_or(&b"B"[..], CText::bytes)).unwrap_or_default();
        ViewedMemory { data: self.data, shape, strides, item_size, format, read_only: self.read_only != 0 }
    }
}

fn is_contiguous(memory: &ViewedMemory, order: u8) -> bool {
    let dimensions = memory.shape.iter().zip(&memory.strides);
    order != b'F' && is_packed(memory.item_size, dimensions.clone().rev())
        || order != b'C' && is_packed(memory.item_size, dimensions)
}

/// Fills in the `Py_buffer` that C reads inside a memoryview.
pub fn describe_view(view: &MemoryView) {
    let Some(exporter) = view.exporter().filter(|_| view.c_memory.get().is_none()) else { return };
    let described = CBuffer::of(view.c_memory.get_or_init(|| view.memory().into()), Ref::of(&exporter));
    // SAFETY: the words are set aside for it.
    unsafe { view.c_view.as_ptr().cast::<CBuffer>().write(described) };
}

/// The `bf_getbuffer` of our types. The buffer's owner is a view that nothing else can release.
pub fn export(vm: &Vm, object: Ref, flags: c_int) -> Result<CBuffer> {
    let view = MemoryView::with_flags(vm, &object, flags)?;
    describe_view(&view);
    let memory = view.c_memory.get().ok_or(Raised)?;
    let refuse = |problem: &str| Err(vm.error(&exc::BufferError, problem));
    if flags & WRITABLE != 0 && memory.read_only {
        return refuse("Object is not writable.");
    }
    let wanted = CONTIGUITIES.into_iter().find(|(flag, _)| flags & flag != 0).map(|(_, order)| order);
    if wanted.or((flags & STRIDES == 0).then_some(b'C')).is_some_and(|order| !is_contiguous(memory, order)) {
        return refuse("memoryview: underlying buffer is not contiguous");
    }
    let mut buffer = CBuffer::of(memory, Some(Ref::to(&*view)));
    buffer.format = buffer.format.filter(|_| flags & FORMAT != 0);
    if flags & STRIDES == 0 {
        buffer.strides = null();
    }
    if flags & SHAPE == 0 {
        (buffer.shape, buffer.dimensions) = (null(), 1);
    }
    std::mem::forget(view);
    Ok(buffer)
}

/// An export of C's. Releasing it may run Python, so its finaliser does that.
#[class(name = "heldbuffer", methods = [HELD], own_trace)]
pub struct HeldBuffer {
    /// Exporters point into it, so it does not move.
    buffer: UnsafeCell<CBuffer>,
}

impl Trace for HeldBuffer {
    fn needs_finalizer(&self) -> bool {
        may_release()
    }
}

#[methods(HELD)]
impl HeldBuffer {
    #[method]
    fn __del__(&self) {
        if self.head.count() == 1 {
            // SAFETY: nothing else refers to the buffer.
            PyBuffer_Release(unsafe { &mut *self.buffer.get() });
        }
    }
}

/// A view of what a `bf_getbuffer` of C's exports.
pub fn view_of_export(vm: &Vm, get_buffer: usize, object: Ref, flags: c_int) -> Result<Obj<MemoryView>> {
    let held = vm.alloc(HeldBuffer { head: Header::new(), buffer: CBuffer::of_bytes(null_mut(), 0, true).into() });
    let status = call_c!(get_buffer, fn(Ref, *mut CBuffer, c_int) -> c_int, object, held.buffer.get(), flags);
    // SAFETY: the call has returned.
    let buffer = unsafe { &mut *held.buffer.get() };
    check_status(vm, status as isize).inspect_err(|_| buffer.owner = None)?;
    if !buffer.suboffsets.is_null() {
        return Err(vm.not_implemented_error("buffers with suboffsets are not supported"));
    }
    // SAFETY: the export is held until the keeper dies.
    Ok(unsafe { MemoryView::of_foreign(vm, &object, held.to_value(), buffer.memory()) })
}

#[api(also = "PyObject_CheckReadBuffer")]
fn PyObject_CheckBuffer(object: Ref) -> bool {
    object.class().c_slot(SlotId::GetBuffer) != 0
}

#[api]
fn PyObject_GetBuffer(vm: &Vm, object: Ref, buffer: Out<CBuffer>, flags: c_int) -> Result<()> {
    if let Some(bytes) = object.exact::<Bytes>().map(Bytes::as_slice) {
        return PyBuffer_FillInfo(vm, buffer, Some(object), bytes.as_ptr().cast_mut(), bytes.len(), 1, flags);
    }
    match object.class().c_slot(SlotId::GetBuffer) {
        0 => Err(vm.type_error(format!("a bytes-like object is required, not '{}'", object.type_name()))),
        function => {
            check_status(vm, call_c!(function, fn(Ref, Out<CBuffer>, c_int) -> c_int, object, buffer, flags) as isize)
                .map(drop)
        }
    }
}

#[api]
fn PyBuffer_Release(buffer: &mut CBuffer) {
    let Some(owner) = buffer.owner else { return };
    if let release @ 1.. = owner.class().c_slot(SlotId::ReleaseBuffer) {
        call_c!(release, fn(Ref, *mut CBuffer), owner, buffer);
    }
    buffer.owner = None;
    // SAFETY: the buffer held this reference.
    crate::types::lifetime::_Py_DecRef(Some(unsafe { Value::from_word(owner.word()) }));
}

#[api]
fn PyBuffer_FillInfo(
    vm: &Vm,
    buffer: Out<CBuffer>,
    owner: Option<Ref>,
    data: *mut u8,
    size: usize,
    read_only: c_int,
    flags: c_int,
) -> Result<()> {
    if flags & WRITABLE != 0 && read_only != 0 {
        return Err(vm.error(&exc::BufferError, "Object is not writable."));
    }
    std::mem::forget(owner.map(Ref::owned));
    // The shape and the strides are the buffer's own size and item size.
    let own_field = |offset: usize, flag| if flags & flag == 0 { 0 } else { buffer.address() + offset };
    buffer.set(CBuffer {
        owner,
        format: (flags & FORMAT != 0).then_some(CText::literal(c"B")),
        shape: own_field(std::mem::offset_of!(CBuffer, size), SHAPE) as *const usize,
        strides: own_field(std::mem::offset_of!(CBuffer, item_size), STRIDES) as *const isize,
        ..CBuffer::of_bytes(data, size, read_only != 0)
    });
    Ok(())
}

#[api]
fn PyBuffer_IsContiguous(buffer: &CBuffer, order: u8) -> bool {
    buffer.suboffsets.is_null() && is_contiguous(&buffer.memory(), order)
}

#[api]
fn PyBuffer_GetPointer(buffer: &CBuffer, indices: CArray<isize>) -> *mut u8 {
    let strides = buffer.memory().strides;
    buffer
        .data
        .wrapping_offset(indices.take(strides.len()).iter().zip(strides).map(|(index, stride)| index * stride).sum())
}

#[api]
fn PyBuffer_ToContiguous(vm: &Vm, target: CArray<u8>, buffer: &CBuffer, size: usize, order: u8) -> Result<()> {
    let bytes = packed_copy(vm, &PyMemoryView_FromBuffer(vm, buffer), order)?;
    if bytes.as_slice().len() != size {
        return Err(vm.value_error("PyBuffer_ToContiguous: len != view->len"));
    }
    target.take_mut(size).copy_from_slice(bytes.as_slice());
    Ok(())
}

fn packed_copy(vm: &Vm, view: &MemoryView, order: u8) -> Result<Obj<Bytes>> {
    vm.call_method(&view.into(), name!("tobytes"), &[Str::latin1_char(order).into()])?.into_obj().map_err(|_| Raised)
}

#[api]
fn PyMemoryView_FromObject(vm: &Vm, object: Ref) -> Result<Obj<MemoryView>> {
    match object.class().c_slot(SlotId::GetBuffer) {
        function
            if function != 0
                && ![false, true].map(|is_dynamic| SlotId::GetBuffer.thunk(is_dynamic)).contains(&function) =>
        {
            view_of_export(vm, function, object, EVERYTHING)
        }
        _ => MemoryView::new(vm, &object),
    }
}

#[api]
fn PyMemoryView_FromBuffer(vm: &Vm, buffer: &CBuffer) -> Obj<MemoryView> {
    // SAFETY: C answers for the memory outliving the view.
    unsafe { MemoryView::of_foreign(vm, &Value::none(), Value::none(), buffer.memory()) }
}

#[api]
fn PyMemoryView_FromMemory(vm: &Vm, data: *mut u8, size: usize, flags: c_int) -> Obj<MemoryView> {
    const READ: c_int = 0x100;
    PyMemoryView_FromBuffer(vm, &CBuffer::of_bytes(data, size, flags == READ))
}

#[api]
fn PyMemoryView_GetContiguous(vm: &Vm, object: Ref, flags: c_int, order: u8) -> Result<Obj<MemoryView>> {
    const WRITE: c_int = 0x200;
    let view = PyMemoryView_FromObject(vm, object)?;
    let mut memory = view.memory();
    if flags == WRITE && (memory.read_only || !is_contiguous(&memory, order)) {
        return Err(vm.error(&exc::BufferError, "underlying buffer is not writable and contiguous"));
    } else if is_contiguous(&memory, order) {
        return Ok(view);
    }
    let copy = packed_copy(vm, &view, if order == b'F' { b'F' } else { b'C' })?;
    memory.strides = strides_in_order(memory.item_size, &memory.shape, order);
    (memory.data, memory.read_only) = (copy.as_slice().as_ptr().cast_mut(), true);
    // SAFETY: the copy has the items in that order.
    Ok(unsafe { MemoryView::of_foreign(vm, copy.as_value(), copy.to_value(), memory) })
}

#[api]
fn PyBuffer_SizeFromFormat(vm: &Vm, format: CText) -> Result<isize> {
    vm.to_clamped_index(&super::call_module(vm, "struct", "calcsize", &[format.to_str(vm)?.into()])?)
}

#[api]
fn PyBuffer_FillContiguousStrides(
    dimensions: c_int,
    shape: CArray<usize>,
    strides: CArray<isize>,
    item_size: c_int,
    order: u8,
) {
    let packed = strides_in_order(item_size as usize, shape.take(dimensions as usize), order);
    strides.take_mut(packed.len()).copy_from_slice(&packed);
}

fn strides_in_order(item_size: usize, shape: &[usize], order: u8) -> Vec<isize> {
    if order != b'F' {
        return ViewedMemory::packed_strides(item_size, shape);
    }
    let reversed: Vec<_> = shape.iter().rev().copied().collect();
    ViewedMemory::packed_strides(item_size, &reversed).into_iter().rev().collect()
}

/// The memory of an export that has ended, which C must know to be still there.
fn borrow_memory(vm: &Vm, object: Ref, flags: c_int, data: Out<*mut u8>, size: Out<usize>) -> Result<()> {
    let mut buffer = CBuffer::of_bytes(null_mut(), 0, true);
    PyObject_GetBuffer(vm, object, Out::to(&mut buffer), flags)?;
    data.set(buffer.data);
    size.set(buffer.size);
    PyBuffer_Release(&mut buffer);
    Ok(())
}

#[api(also = "PyObject_AsCharBuffer")]
fn PyObject_AsReadBuffer(vm: &Vm, object: Ref, data: Out<*mut u8>, size: Out<usize>) -> Result<()> {
    borrow_memory(vm, object, 0, data, size)
}

#[api]
fn PyObject_AsWriteBuffer(vm: &Vm, object: Ref, data: Out<*mut u8>, size: Out<usize>) -> Result<()> {
    borrow_memory(vm, object, WRITABLE, data, size)
}

#[api]
fn PyBuffer_FromContiguous(buffer: &CBuffer, source: CArray<u8>, size: usize, order: u8) -> Result<()> {
    let memory = buffer.memory();
    let mut dimensions: Vec<_> = memory.shape.iter().zip(&memory.strides).collect();
    if order != b'F' {
        dimensions.reverse();
    }
    for (mut position, item) in source.take(size.min(buffer.size)).chunks_exact(memory.item_size.max(1)).enumerate() {
        let mut target = memory.data;
        for &(&length, &stride) in &dimensions {
            target = target.wrapping_offset((position % length) as isize * stride);
            position /= length;
        }
        // SAFETY: it is one of the buffer's items.
        unsafe { target.copy_from(item.as_ptr(), item.len()) };
    }
    Ok(())
}

#[api]
fn PyObject_CopyData(vm: &Vm, target: Ref, source: Ref) -> Result<()> {
    let (bytes, target) =
        (packed_copy(vm, &*PyMemoryView_FromObject(vm, source)?, b'C')?, PyMemoryView_FromObject(vm, target)?);
    let (memory, bytes) = (target.memory(), bytes.as_slice());
    let buffer = CBuffer::of(&memory, None);
    if memory.read_only || buffer.size < bytes.len() {
        return Err(vm.error(&exc::BufferError, "destination is read-only or too small to receive data from source"));
    }
    // SAFETY: the length goes with it.
    PyBuffer_FromContiguous(&buffer, unsafe { CArray::new(bytes.as_ptr()) }, bytes.len(), b'C')
}
