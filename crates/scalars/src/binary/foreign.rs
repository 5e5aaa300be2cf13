//! Views of memory that C, or another interpreter, describes.

use std::ffi::CString;

use imugi_core::{Header, Obj, Value, Vm, class};

use super::buffer::{Buffer, Layout, MemoryView, SharedExport, item_size};

/// What C's `Py_buffer` says of memory.
#[derive(Clone)]
pub struct ViewedMemory {
    pub data: *mut u8,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub item_size: usize,
    pub format: CString,
    pub read_only: bool,
}

// SAFETY: it only describes the memory; using that is up to whoever keeps it in place.
unsafe impl Send for ViewedMemory {}
// SAFETY: as above.
unsafe impl Sync for ViewedMemory {}

#[class(name = "foreignbuffer", gc)]
pub(super) struct ForeignMemory {
    #[untraced]
    memory: ViewedMemory,
    _keeper: Value,
}

/// Whether items follow one another when the first of these dimensions varies fastest.
pub fn is_packed<'a>(item_size: usize, dimensions: impl Iterator<Item = (&'a usize, &'a isize)> + Clone) -> bool {
    let step = |size: isize, (&extent, &stride): (&usize, &isize)| {
        (extent == 1 || stride == size).then(|| size * extent as isize)
    };
    dimensions.clone().any(|(&extent, _)| extent == 0)
        || dimensions.into_iter().try_fold(item_size as isize, step).is_some()
}

impl ViewedMemory {
    /// The strides of items that are packed in row-major order.
    pub fn packed_strides(item_size: usize, shape: &[usize]) -> Vec<isize> {
        (1..=shape.len()).map(|inner| (item_size * shape[inner..].iter().product::<usize>()) as isize).collect()
    }

    /// Where in its row the item with this position in row-major order is.
    pub(super) fn offset_in_row(&self, mut position: usize) -> isize {
        self.shape.iter().zip(&self.strides).skip(1).rev().fold(0, |offset, (&extent, &stride)| {
            let index = position % extent;
            position /= extent;
            offset + index as isize * stride
        })
    }
}

impl MemoryView {
    /// A view whose `obj` is `owner`.
    ///
    /// # Safety
    /// The memory is as described for as long as `keeper` lives.
    pub unsafe fn of_foreign(vm: &Vm, owner: &Value, keeper: Value, memory: ViewedMemory) -> Obj<MemoryView> {
        let source = vm.alloc(ForeignMemory { head: Header::new(), memory, _keeper: keeper });
        let memory = &source.memory;
        let (&count, row_shape) = memory.shape.split_first().unwrap_or((&1, &[]));
        let format = match memory.format.as_bytes() {
            &[code] | &[b'@', code] if item_size(code) == Some(memory.item_size) => code,
            _ => 0,
        };
        let layout = Layout {
            data: memory.data,
            count,
            stride: memory.strides.first().copied().unwrap_or(0),
            row_size: memory.item_size * row_shape.iter().product::<usize>(),
            item_size: memory.item_size,
            dimensions: memory.shape.len() as u8,
            format,
            description: None,
            read_only: memory.read_only,
            has_scattered_rows: !is_packed(memory.item_size, memory.shape.iter().zip(&memory.strides).skip(1).rev()),
            source: memory,
        };
        let export = SharedExport {
            head: Header::new(),
            buffer: Buffer::pin(owner, layout, None),
            source: Some(source.clone()),
        };
        MemoryView::sharing(vm, vm.alloc(export), layout, row_shape)
    }

    /// Describes a view that has not been released.
    pub fn memory(&self) -> ViewedMemory {
        let (layout, shape) = (self.layout, self.shape().collect::<Vec<_>>());
        let inherited = layout.source().filter(|_| layout.has_scattered_rows).map(|source| source.strides.clone());
        let mut strides = inherited.unwrap_or_else(|| ViewedMemory::packed_strides(layout.item_size, &shape));
        strides.iter_mut().take(1).for_each(|first| *first = layout.stride);
        let (data, item_size, format, read_only) =
            (layout.data, layout.item_size, layout.format_text(), layout.read_only);
        ViewedMemory { data, shape, strides, item_size, format, read_only }
    }
}
