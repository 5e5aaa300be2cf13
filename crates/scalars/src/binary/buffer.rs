//! The buffer protocol, and the layouts of the types that export their memory.

use std::cell::{Cell, OnceCell};
use std::ffi::CString;

use imugi_core::native::Parameter;
use imugi_core::types::Slot;
use imugi_core::{
    Array, ByteStore, Bytes, Field, FromArgument, Header, Obj, Result, Special, Trace, Value, Visitor, Vm, class, exc,
    name,
};

use super::foreign::{ForeignMemory, ViewedMemory};

/// `PyBUF_FULL_RO` and `PyBUF_WRITABLE`, which `__buffer__` receives.
pub(super) const FULL_READ_ONLY: i32 = 0x11c;
pub(super) const WRITABLE: i32 = 1;

/// bytearray([source[, encoding[, errors]]]) -> a mutable sequence of bytes
#[class(name = "bytearray", export = "PyByteArray_Type", subclassable, match_self)]
pub struct ByteArray {
    pub store: ByteStore,
}

impl ByteArray {
    pub fn new(vm: &Vm, bytes: Vec<u8>) -> Obj<ByteArray> {
        vm.alloc(ByteArray { head: Header::new(), store: ByteStore::new(bytes) })
    }

    /// Keeps the bytes in place for as long as the result lives.
    #[inline]
    pub fn hold(&self) -> Buffer {
        let layout = Layout::packed(self.store.as_ptr(), self.store.len(), b'B', false);
        Buffer::pin(&self.into(), layout, Some(&self.store.exports))
    }
}

/// Where a buffer's items are: in rows, which are usually packed. Only a memoryview's may have gaps between its rows, or
/// more than one item in each.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub data: *mut u8,
    /// The number of rows.
    pub count: usize,
    pub stride: isize,
    pub row_size: usize,
    pub item_size: usize,
    pub dimensions: u8,
    /// A native `struct` code, or 0 for `source`'s format.
    pub format: u8,
    /// The format to show, if it is more than that code.
    pub description: Option<&'static imugi_core::Str>,
    pub read_only: bool,
    /// Whether `source`'s strides apply within a row.
    pub has_scattered_rows: bool,
    /// Null, or what the export was made from.
    pub source: *const ViewedMemory,
}

impl Layout {
    #[inline(always)]
    fn packed(data: *mut u8, size: usize, format: u8, read_only: bool) -> Layout {
        let item_size = item_size(format).unwrap_or(1);
        Layout {
            data,
            count: size / item_size,
            stride: item_size as isize,
            row_size: item_size,
            item_size,
            dimensions: 1,
            format,
            description: None,
            read_only,
            has_scattered_rows: false,
            source: std::ptr::null(),
        }
    }

    pub fn source(&self) -> Option<&ViewedMemory> {
        // SAFETY: a layout is used only while its export is held, which keeps the source.
        unsafe { self.source.as_ref() }
    }

    pub fn format_text(&self) -> CString {
        let foreign = self.source().filter(|_| self.format == 0).map(|source| source.format.clone());
        let own = || self.description.map_or_else(|| vec![self.format], |text| text.to_string().into_bytes());
        foreign.unwrap_or_else(|| CString::new(own()).unwrap_or_default())
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        (self.count <= 1 || self.stride == self.row_size as isize) && !self.has_scattered_rows
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.count * self.row_size
    }

    pub fn item_count(&self) -> usize {
        if self.dimensions == 1 { self.count } else { self.size() / self.item_size.max(1) }
    }

    pub fn row(&self, index: usize) -> *mut u8 {
        self.data.wrapping_offset((index as isize).wrapping_mul(self.stride))
    }

    /// `index` counts the items in row-major order.
    fn item(&self, index: usize) -> *mut u8 {
        if self.dimensions == 1 {
            return self.row(index);
        }
        let (row, offset) = (self.row(index * self.item_size / self.row_size), index * self.item_size % self.row_size);
        let scattered = self.source().filter(|_| self.has_scattered_rows);
        row.wrapping_offset(scattered.map_or(offset as isize, |source| source.offset_in_row(offset / self.item_size)))
    }
}

#[inline(always)]
pub(super) fn item_size(format: u8) -> Option<usize> {
    Some(match format {
        b'b' | b'B' | b'c' | b'?' => 1,
        b'h' | b'H' | b'e' => 2,
        b'i' | b'I' | b'f' | b'u' | b'w' => 4,
        b'l' | b'L' | b'q' | b'Q' | b'n' | b'N' | b'P' | b'd' => 8,
        _ => return None,
    })
}

/// The export that a memoryview shares with its slices and casts.
#[class(name = "managedbuffer", gc)]
pub(super) struct SharedExport {
    pub buffer: Buffer,
    pub source: Option<Obj<ForeignMemory>>,
}

/// Makes a view of an object's memory.
#[class(name = "memoryview", export = "PyMemoryView_Type", sequence, weakrefs)]
pub struct MemoryView {
    /// Empty once the view is released.
    pub(super) export: Field<Option<Obj<SharedExport>>>,
    pub(super) exports: Cell<usize>,
    pub(super) hash: Cell<i64>,
    /// The extents of the dimensions after the first.
    pub(super) row_shape: Box<[usize]>,
    /// The `Py_buffer` that C reads here, and what that points into, once C has seen the view.
    pub c_view: Cell<[usize; 10]>,
    #[untraced]
    pub c_memory: OnceCell<Box<ViewedMemory>>,
    #[untraced]
    pub(super) layout: Layout,
    /// Set while `__release_buffer__` has the view, whose memory is about to go: no other view may be made from it.
    is_restricted: Cell<bool>,
}

const _: () = assert!(std::mem::offset_of!(MemoryView, c_view) == 56);

impl MemoryView {
    /// `memoryview(object)`.
    pub fn new(vm: &Vm, object: &Value) -> Result<Obj<MemoryView>> {
        MemoryView::with_flags(vm, object, FULL_READ_ONLY)
    }

    pub fn with_flags(vm: &Vm, object: &Value, flags: i32) -> Result<Obj<MemoryView>> {
        if let Some(view) = object.downcast::<MemoryView>() {
            return Ok(MemoryView::sharing(vm, view.share(vm)?, view.layout, &view.row_shape));
        }
        let Some(buffer) = Buffer::export(vm, object, flags)? else {
            let found = object.type_name();
            return Err(vm.type_error(format!("memoryview: a bytes-like object is required, not '{found}'")));
        };
        Ok(MemoryView::of_buffer(vm, buffer))
    }

    /// A view of the bytes that a native object owns, for its `__buffer__`.
    ///
    /// # Safety
    /// `exports` is inside `owner`, which keeps the bytes in place while that count is above zero.
    pub unsafe fn of_memory(
        vm: &Vm,
        owner: &Value,
        data: *mut u8,
        size: usize,
        read_only: bool,
        exports: &Cell<usize>,
    ) -> Obj<MemoryView> {
        MemoryView::of_buffer(vm, Buffer::pin(owner, Layout::packed(data, size, b'B', read_only), Some(exports)))
    }

    /// The same contiguous bytes as an array of any shape, whose items have a format in the syntax of PEP 3118.
    pub fn described(&self, vm: &Vm, format: &str, item_size: usize, shape: &[usize]) -> Result<Obj<MemoryView>> {
        let (count, row_shape) = shape.split_first().map_or((1, shape), |(&count, rest)| (count, rest));
        let row_size = row_shape.iter().product::<usize>() * item_size;
        assert!(self.layout.is_contiguous() && count * row_size <= self.layout.size());
        let code = match format.as_bytes() {
            &[code] | &[b'<', code] if self::item_size(code) == Some(item_size) => code,
            _ => b'T',
        };
        let (description, dimensions, stride) =
            (Some(imugi_core::Str::intern(format)), shape.len() as u8, row_size as isize);
        let layout =
            Layout { count, stride, row_size, item_size, dimensions, format: code, description, ..self.layout };
        Ok(MemoryView::sharing(vm, self.share(vm)?, layout, row_shape))
    }

    pub(super) fn of_buffer(vm: &Vm, buffer: Buffer) -> Obj<MemoryView> {
        let export = vm.alloc(SharedExport { head: Header::new(), buffer, source: None });
        MemoryView::sharing(vm, export.clone(), export.buffer.layout, export.buffer.row_shape())
    }

    /// `layout` must lie within the export.
    pub(super) fn sharing(vm: &Vm, export: Obj<SharedExport>, layout: Layout, row_shape: &[usize]) -> Obj<MemoryView> {
        let (export, row_shape, is_restricted) = (Field::new(Some(export)), row_shape.into(), Cell::new(false));
        vm.alloc(MemoryView {
            head: Header::new(),
            export,
            layout,
            row_shape,
            is_restricted,
            exports: Cell::new(0),
            hash: Cell::new(-1),
            c_view: Cell::default(),
            c_memory: OnceCell::new(),
        })
    }

    /// The export, for a new view.
    pub(super) fn share(&self, vm: &Vm) -> Result<Obj<SharedExport>> {
        if self.is_restricted.get() {
            Err(vm.value_error("cannot create new view on restricted memoryview"))
        } else {
            self.held(vm)
        }
    }

    pub(super) fn release_export(&self, vm: &Vm) -> Result<()> {
        match self.exports.get() {
            0 => self.export.set(None),
            count => {
                let plural = if count == 1 { "" } else { "s" };
                return Err(vm.error(&exc::BufferError, format!("memoryview has {count} exported buffer{plural}")));
            }
        }
        Ok(())
    }

    /// An export of this view's own items.
    pub fn hold(&self, vm: &Vm) -> Result<Buffer> {
        self.held(vm)?;
        Ok(Buffer::pin(&self.into(), self.layout, Some(&self.exports)))
    }

    /// The object that exports the memory, unless the view is released.
    pub fn exporter(&self) -> Option<Value> {
        self.export.get().map(|export| export.buffer.owner.clone())
    }

    pub(super) fn held(&self, vm: &Vm) -> Result<Obj<SharedExport>> {
        self.export.get().ok_or_else(|| vm.value_error("operation forbidden on released memoryview object"))
    }
}

/// A held export: the memory neither moves nor changes size until this is dropped.
pub struct Buffer {
    pub(super) owner: Value,
    pub(super) layout: Layout,
    /// The count of exports that this one has raised. It is inside `owner`, or `returned` if there is one.
    exports: Option<*const Cell<usize>>,
    /// The view that a Python `__buffer__` returned.
    returned: Option<Value>,
}

impl Trace for Buffer {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        // Untraced, a Python exporter is never cleared before its `__release_buffer__` runs.
        if self.returned.is_none() {
            self.owner.trace(visitor);
        }
    }
}

impl Buffer {
    /// Whether `value` is a bytes-like object.
    #[inline]
    pub fn is_supported(value: &Value) -> bool {
        value.class().has(Special::Buffer)
    }

    #[inline]
    pub(super) fn pin(owner: &Value, layout: Layout, exports: Option<&Cell<usize>>) -> Buffer {
        let exports = exports.inspect(|count| count.set(count.get() + 1)).map(std::ptr::from_ref);
        Buffer { owner: owner.clone(), layout, exports, returned: None }
    }

    /// The memory of a builtin exporter, whatever a subclass overrides.
    #[inline]
    pub(super) fn export_builtin(vm: &Vm, value: &Value) -> Result<Option<Buffer>> {
        let stored = |store: &ByteStore, format| {
            Buffer::pin(value, Layout::packed(store.as_ptr(), store.len(), format, false), Some(&store.exports))
        };
        Ok(Some(if let Some(bytes) = value.downcast() {
            Buffer::of_bytes(bytes)
        } else if let Some(array) = value.downcast::<ByteArray>() {
            stored(&array.store, b'B')
        } else if let Some(view) = value.downcast::<MemoryView>() {
            view.share(vm)?;
            view.hold(vm)?
        } else if let Some(array) = value.downcast::<Array>() {
            stored(&array.store, if array.typecode == b'u' { b'w' } else { array.typecode })
        } else {
            return Ok(None);
        }))
    }

    /// Any export, with or without gaps, or `None` if `value` has none.
    pub(super) fn export(vm: &Vm, value: &Value, flags: i32) -> Result<Option<Buffer>> {
        let class = value.class();
        if class.slot(Special::Buffer).is_native()
            && class.slot(Special::ReleaseBuffer) != Slot::DYNAMIC
            && let Some(buffer) = Buffer::export_builtin(vm, value)?
        {
            return Ok(Some(buffer));
        }
        let Some(result) = vm.try_special(value, Special::Buffer, &[flags.into()]).transpose()? else {
            return Ok(None);
        };
        let view = result.downcast::<MemoryView>();
        let view = view.ok_or_else(|| vm.type_error("__buffer__ returned non-memoryview object"))?;
        view.held(vm)?;
        let mut buffer = Buffer::pin(value, view.layout, Some(&view.exports));
        buffer.returned = Some(result);
        Ok(Some(buffer))
    }

    fn contiguous(vm: &Vm, value: &Value, flags: i32) -> Result<Buffer> {
        match Buffer::export(vm, value, flags)? {
            Some(buffer) if buffer.layout.is_contiguous() => Ok(buffer),
            Some(_) => Err(vm.error(&exc::BufferError, "memoryview: underlying buffer is not C-contiguous")),
            None => Err(vm.type_error(format!("a bytes-like object is required, not '{}'", value.type_name()))),
        }
    }

    #[inline(always)]
    pub fn get(vm: &Vm, value: &Value) -> Result<Buffer> {
        value.exact().map_or_else(|| Buffer::contiguous(vm, value, 0), |bytes| Ok(Buffer::of_bytes(bytes)))
    }

    #[inline(always)]
    fn of_bytes(bytes: &Bytes) -> Buffer {
        let layout = Layout::packed(bytes.as_slice().as_ptr().cast_mut(), bytes.as_slice().len(), b'B', true);
        Buffer { owner: bytes.into(), layout, exports: None, returned: None }
    }

    pub fn get_writable(vm: &Vm, value: &Value) -> Result<Buffer> {
        let buffer = Buffer::export(vm, value, WRITABLE)?.filter(|buffer| buffer.layout.is_contiguous());
        buffer.filter(|buffer| !buffer.is_read_only()).ok_or_else(|| {
            vm.type_error(format!("argument must be read-write bytes-like object, not {}", value.type_name()))
        })
    }

    /// `memoryview.obj`. A builtin that passes another object's memory on, as `PickleBuffer` does, stands aside.
    pub(super) fn source(&self) -> Value {
        let passed_on = self.returned.as_ref().filter(|_| self.owner.class().slot(Special::Buffer).is_native());
        passed_on.and_then(|view| view.downcast::<MemoryView>()?.exporter()).unwrap_or_else(|| self.owner.clone())
    }

    /// The size in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.layout.size()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_read_only(&self) -> bool {
        self.layout.read_only
    }

    pub fn item_size(&self) -> usize {
        self.layout.item_size
    }

    pub(super) fn row_shape(&self) -> &[usize] {
        self.returned.as_ref().unwrap_or(&self.owner).downcast::<MemoryView>().map_or(&[], |view| &view.row_shape)
    }

    /// The object that exports the memory.
    pub fn object(&self) -> &Value {
        &self.owner
    }

    /// The bytes. Python code can overwrite those of a mutable exporter, so run none while relying on their values.
    #[inline]
    pub fn as_slice(&self) -> &[u8] {
        assert!(self.layout.is_contiguous());
        // SAFETY: the export keeps this much memory in place.
        unsafe { std::slice::from_raw_parts(self.layout.data, self.len()) }
    }

    #[inline]
    pub fn with<T>(&self, action: impl FnOnce(&[u8]) -> T) -> T {
        action(self.as_slice())
    }

    /// Lends the bytes of a writable buffer to `action`, which must neither run Python nor read another buffer.
    #[inline]
    pub fn with_mut<T>(&self, action: impl FnOnce(&mut [u8]) -> T) -> T {
        assert!(self.layout.is_contiguous() && !self.layout.read_only);
        // SAFETY: the export keeps this much memory in place, and nothing else touches it meanwhile.
        action(unsafe { std::slice::from_raw_parts_mut(self.layout.data, self.len()) })
    }

    pub fn to_vec(&self) -> Vec<u8> {
        if self.layout.is_contiguous() {
            return self.as_slice().to_vec();
        }
        (0..self.layout.item_count()).flat_map(|index| self.item(index)).copied().collect()
    }

    pub(super) fn item(&self, index: usize) -> &[u8] {
        assert!(index < self.layout.item_count());
        // SAFETY: the item is within the export.
        unsafe { std::slice::from_raw_parts(self.layout.item(index), self.layout.item_size) }
    }

    pub(super) fn set_item(&self, index: usize, bytes: &[u8]) {
        assert!(index < self.layout.item_count() && bytes.len() == self.layout.item_size && !self.layout.read_only);
        // SAFETY: the item is within the export, which is writable.
        unsafe { self.layout.item(index).copy_from(bytes.as_ptr(), bytes.len()) }
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the count is inside an object that this buffer keeps alive.
        if let Some(exports) = self.exports.map(|exports| unsafe { &*exports }) {
            exports.set(exports.get() - 1);
        }
        if let Some(view) = self.returned.take()
            && self.owner.class().slot(Special::ReleaseBuffer) == Slot::DYNAMIC
        {
            drop(Vm::current().alloc(PendingRelease { head: Header::new(), owner: self.owner.clone(), view }));
        }
    }
}

/// Calls `__release_buffer__` from its finaliser, since dropping may run no Python.
#[class(name = "_buffer_wrapper", methods = [PENDING_RELEASE], gc)]
struct PendingRelease {
    owner: Value,
    view: Value,
}

#[imugi_core::methods(PENDING_RELEASE)]
impl PendingRelease {
    #[method]
    fn __del__(&self, vm: &Vm) -> Result<Value> {
        // A view of the owner's own memory, as a subclass of a builtin gives, ends with the export.
        let is_own = |view: &&MemoryView| view.export.get().is_some_and(|export| export.buffer.owner.is(&self.owner));
        let own = self.view.downcast::<MemoryView>().filter(is_own).inspect(|view| view.is_restricted.set(true));
        let result = vm.call_method(&self.owner, name!("__release_buffer__"), std::slice::from_ref(&self.view));
        own.filter(|view| view.exports.get() == 0).inspect(|view| view.export.set(None));
        result
    }
}

impl FromArgument<'_> for Buffer {
    #[inline(always)]
    fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Buffer> {
        Buffer::get(vm, value)
    }
}

#[imugi_core::methods(EXPORT)]
impl MemoryView {
    #[method]
    fn __buffer__(this: &Value, vm: &Vm, flags: i32) -> Result<Obj<MemoryView>> {
        match Buffer::export_builtin(vm, this)? {
            Some(buffer) if flags & WRITABLE == 0 || !buffer.is_read_only() => Ok(MemoryView::of_buffer(vm, buffer)),
            _ => Err(vm.error(&exc::BufferError, "Object is not writable.")),
        }
    }
}

#[imugi_core::methods(RELEASE)]
impl MemoryView {
    #[method]
    fn __release_buffer__(this: &Value, vm: &Vm, buffer: &Value) -> Result<()> {
        let view = buffer.downcast::<MemoryView>().ok_or_else(|| vm.type_error("expected a memoryview object"))?;
        match view.export.get() {
            Some(export) if export.buffer.owner.is(this) => view.release_export(vm),
            Some(_) => Err(vm.value_error("memoryview's buffer does not point to this object")),
            None => Err(vm.value_error("memoryview's buffer has already been released")),
        }
    }
}
