//! The methods of `memoryview`.

use imugi_core::{
    Bytes, CompareOp, List, Obj, Object, Raised, Result, Slice, Special, Str, TextBuilder, Tuple, Type, Value, Vm, exc,
    methods, resolve_index,
};

use imugi_numeric::float::{from_half, to_half};

use super::buffer::{FULL_READ_ONLY, Layout, item_size};
use super::hex;
use crate::iterators::MemoryIterator;
use crate::{Buffer, MemoryView};

const MAX_DIMENSIONS: usize = 64;

fn unsupported_format(vm: &Vm, format: u8) -> Raised {
    let shown = if format == 0 { "of this view".into() } else { char::from(format).to_string() };
    vm.not_implemented_error(format!("memoryview: format {shown} not supported"))
}

fn unpack(vm: &Vm, format: u8, item: &[u8]) -> Result<Value> {
    let bits = item.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let unused = 64 - 8 * item.len();
    Ok(match format {
        b'B' | b'H' | b'I' | b'L' | b'Q' | b'N' | b'P' => bits.into(),
        b'b' | b'h' | b'i' | b'l' | b'q' | b'n' => ((bits << unused) as i64 >> unused).into(),
        b'?' => (bits != 0).into(),
        b'c' => Bytes::new(vm, item).into(),
        b'e' => from_half(bits as u16).into(),
        b'f' => f64::from(f32::from_bits(bits as u32)).into(),
        b'd' => f64::from_bits(bits).into(),
        _ => return Err(unsupported_format(vm, format)),
    })
}

/// The item's bytes, as the low end of a word.
fn pack(vm: &Vm, layout: Layout, value: &Value) -> Result<u64> {
    let range = 1_i128 << (8 * layout.item_size);
    let bounded = |least: i128| match value.as_small_int() {
        Some(number) if (least..least + range).contains(&number.into()) => Ok(number as u64),
        _ => vm.to_bounded(value, least, least + range - 1, "long").map(|number| number as u64),
    };
    let packed = match layout.format {
        b'B' | b'H' | b'I' | b'L' | b'Q' | b'N' | b'P' => bounded(0),
        b'b' | b'h' | b'i' | b'l' | b'q' | b'n' => bounded(-range / 2),
        b'?' => vm.is_true(value).map(u64::from),
        b'e' => vm
            .to_float(value)
            .and_then(|number| to_half(number).map(u64::from).ok_or_else(|| vm.raise_class(&exc::OverflowError))),
        b'f' => vm.to_float(value).map(|number| (number as f32).to_bits().into()),
        b'd' => vm.to_float(value).map(f64::to_bits),
        b'c' => match value.downcast::<Bytes>().map(Bytes::as_slice) {
            Some(&[byte]) => Ok(byte.into()),
            Some(_) => Err(vm.raise_class(&exc::OverflowError)),
            None => Err(vm.raise_class(&exc::TypeError)),
        },
        format => Err(unsupported_format(vm, format)),
    };
    let complaint = |what| format!("memoryview: invalid {what} for format '{}'", layout.format as char);
    packed.map_err(|raised| match (vm.exception_matches(&exc::TypeError), vm.exception_matches(&exc::OverflowError)) {
        (true, _) => vm.type_error(complaint("type")),
        (_, true) => vm.value_error(complaint("value")),
        _ => raised,
    })
}

fn is_byte_format(format: u8) -> bool {
    matches!(format, b'B' | b'b' | b'c')
}

/// Items in a format that `struct` does not know equal nothing.
fn are_equal_as_structs(vm: &Vm, left: &Buffer, right: &Buffer) -> Result<bool> {
    let unpack = vm.import_from("_struct", "iter_unpack")?;
    let items = |buffer: &Buffer| {
        let arguments =
            [buffer.layout.format_text().as_bytes(), &buffer.to_vec()].map(|bytes| Bytes::new(vm, bytes).into());
        vm.suppress(&exc::Exception, vm.call(&unpack, &arguments).and_then(|items| vm.to_list(&items)))
    };
    items(left)?.zip(items(right)?).map_or(Ok(false), |(left, right)| vm.equal(left.as_value(), right.as_value()))
}

fn are_equal(vm: &Vm, left: &Buffer, right: &Buffer) -> Result<bool> {
    let formats = (left.layout.format, right.layout.format);
    if (left.layout.dimensions, left.layout.count, left.row_shape())
        != (right.layout.dimensions, right.layout.count, right.row_shape())
    {
        return Ok(false);
    } else if formats.0 == 0 || formats.1 == 0 {
        return are_equal_as_structs(vm, left, right);
    } else if formats.0 == formats.1 && !b"efd?".contains(&formats.0) {
        let are_packed = left.layout.is_contiguous() && right.layout.is_contiguous();
        return Ok(if are_packed { left.as_slice() == right.as_slice() } else { left.to_vec() == right.to_vec() });
    }
    for index in 0..left.layout.item_count() {
        let (left, right) = (unpack(vm, formats.0, left.item(index))?, unpack(vm, formats.1, right.item(index))?);
        if !vm.compare_bool(CompareOp::Eq, &left, &right)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn compare(vm: &Vm, op: CompareOp, left: &Value, right: &Value) -> Result<Option<bool>> {
    if !matches!(op, CompareOp::Eq | CompareOp::Ne) || !Buffer::is_supported(right) {
        return Ok(None);
    }
    let export = |value| vm.suppress(&exc::ValueError, Buffer::export(vm, value, FULL_READ_ONLY)).map(Option::flatten);
    let equal = match (export(left)?, export(right)?) {
        (Some(left), Some(right)) => are_equal(vm, &left, &right)?,
        _ => left.is(right),
    };
    Ok(Some(equal == (op == CompareOp::Eq)))
}

comparisons!(COMPARISONS, MemoryView, compare);

impl MemoryView {
    pub(crate) fn get(&self, vm: &Vm, index: usize) -> Result<Option<Value>> {
        let buffer = self.hold(vm)?;
        (index < self.layout.item_count()).then(|| unpack(vm, self.layout.format, buffer.item(index))).transpose()
    }

    fn live_layout(&self, vm: &Vm) -> Result<Layout> {
        self.held(vm).map(|_| self.layout)
    }

    pub(super) fn shape(&self) -> impl DoubleEndedIterator<Item = usize> {
        (self.layout.dimensions > 0).then_some(self.layout.count).into_iter().chain(self.row_shape.iter().copied())
    }

    /// The number of items, for the operations that need there to be one dimension.
    fn length(&self, vm: &Vm) -> Result<usize> {
        match self.live_layout(vm)?.dimensions {
            0 => Err(vm.type_error("invalid indexing of 0-dim memory")),
            1 => Ok(self.layout.count),
            _ => Err(vm.not_implemented_error("multi-dimensional sub-views are not implemented")),
        }
    }

    /// Whether the items are packed with the first index varying fastest.
    fn is_fortran_contiguous(&self) -> bool {
        let memory = self.memory();
        super::is_packed(memory.item_size, memory.shape.iter().zip(&memory.strides))
    }

    /// The item that a key names, in row-major order.
    fn position(&self, vm: &Vm, key: &Value) -> Result<usize> {
        let dimensions = usize::from(self.layout.dimensions);
        if let Some(position) = key
            .as_small_int()
            .filter(|_| dimensions == 1)
            .and_then(|index| resolve_index(index as isize, self.layout.count))
        {
            return Ok(position);
        }
        let keys = key.downcast::<Tuple>().map_or(std::slice::from_ref(key), Tuple::items);
        if dimensions == 0 {
            let is_whole = keys.is_empty() || key.is(&Value::ellipsis());
            return if is_whole { Ok(0) } else { self.length(vm) };
        } else if !keys.iter().all(|key| key.class().has(Special::Index)) {
            return Err(match keys.iter().all(|key| key.downcast::<Slice>().is_some()) {
                true => vm.not_implemented_error("multi-dimensional slicing is not implemented"),
                false => vm.type_error("memoryview: invalid slice key"),
            });
        } else if keys.len() < dimensions {
            let kind = if key.downcast::<Tuple>().is_some() { "" } else { "multi-dimensional " };
            return Err(vm.not_implemented_error(format!("{kind}sub-views are not implemented")));
        } else if keys.len() > dimensions {
            return Err(
                vm.type_error(format!("cannot index {dimensions}-dimension view with {}-element tuple", keys.len()))
            );
        }
        keys.iter().zip(self.shape()).zip(1..).try_fold(0, |outer, ((key, extent), dimension)| {
            let position = resolve_index(vm.to_index(key, &exc::IndexError)?, extent);
            Ok(outer * extent
                + position.ok_or_else(|| vm.index_error(format!("index out of bounds on dimension {dimension}")))?)
        })
    }

    fn slice(&self, vm: &Vm, slice: &Slice) -> Result<Obj<MemoryView>> {
        let (export, whole) = (self.share(vm)?, self.layout);
        let indices = slice.unpack(vm)?.fit(whole.count);
        let data = if indices.count == 0 { whole.data } else { whole.row(indices.start as usize) };
        let layout = Layout { data, count: indices.count, stride: whole.stride.wrapping_mul(indices.step), ..whole };
        Ok(MemoryView::sharing(vm, export, layout, &self.row_shape))
    }

    fn to_fortran_order(&self, buffer: &Buffer) -> Vec<u8> {
        let transposed = |mut index: usize| {
            self.shape().fold(0, |outer, extent| {
                let position = index % extent;
                index /= extent;
                outer * extent + position
            })
        };
        (0..self.layout.item_count()).flat_map(|index| buffer.item(transposed(index))).copied().collect()
    }

    fn matches(&self, vm: &Vm, index: usize, value: &Value) -> Result<bool> {
        self.get(vm, index)?.map_or(Ok(false), |item| vm.equal(&item, value))
    }
}

fn parse_shape(vm: &Vm, shape: &Value) -> Result<Vec<usize>> {
    if shape.downcast::<List>().is_none() && shape.downcast::<Tuple>().is_none() {
        return Err(vm.type_error("shape must be a list or a tuple"));
    }
    let shape = vm.to_tuple(shape)?;
    if shape.len() > MAX_DIMENSIONS {
        return Err(vm.value_error(format!("memoryview: number of dimensions must not exceed {MAX_DIMENSIONS}")));
    }
    let extent = |extent: &Value| match extent.is_int().then(|| vm.to_index(extent, &exc::OverflowError)).transpose()? {
        Some(extent @ 1..) => Ok(extent as usize),
        Some(_) => Err(vm.value_error("memoryview.cast(): elements of shape must be integers > 0")),
        None => Err(vm.type_error("memoryview.cast(): elements of shape must be integers")),
    };
    shape.items().iter().map(extent).collect()
}

#[methods(METHODS)]
impl MemoryView {
    #[method(signature = "(object)")]
    fn __new__(_class: &Type, vm: &Vm, object: &Value) -> Result<Obj<MemoryView>> {
        MemoryView::new(vm, object)
    }

    /// A view of the export that these buffer flags ask for.
    #[class_method(signature = "(object, flags)")]
    fn _from_flags(_class: &Type, vm: &Vm, object: &Value, flags: i32) -> Result<Obj<MemoryView>> {
        MemoryView::with_flags(vm, object, flags)
    }

    #[class_method]
    fn __class_getitem__(class: &Type, vm: &Vm, item: Value) -> Result<Value> {
        vm.call(&vm.import_from("_types", "GenericAlias")?, &[class.into(), item])
    }

    #[method]
    fn __repr__(&self) -> String {
        format!("<{}memory at {:#x}>", if self.export.is_set() { "" } else { "released " }, self.address())
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        if self.hash.get() == -1 {
            let buffer = self.hold(vm)?;
            if !buffer.is_read_only() {
                return Err(vm.value_error("cannot hash writable memoryview object"));
            } else if !is_byte_format(self.layout.format) {
                return Err(vm.value_error("memoryview: hashing is restricted to formats 'B', 'b' or 'c'"));
            }
            vm.hash(self.held(vm)?.buffer.object())?;
            self.hash.set(Bytes::hash_slice(&buffer.to_vec()));
        }
        Ok(self.hash.get())
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<usize> {
        self.held(vm)?;
        self.shape().next().ok_or_else(|| vm.type_error("0-dim memory has no length"))
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        self.length(vm).map(|_| MemoryIterator::over(vm, self.to_obj()))
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Option<Value>> {
        self.held(vm)?;
        match key.downcast::<Slice>() {
            Some(slice) if self.layout.dimensions > 0 => Ok(Some(self.slice(vm, slice)?.into())),
            None if self.layout.dimensions == 0 && key.is(&Value::ellipsis()) => Ok(Some(self.into())),
            _ => self.get(vm, self.position(vm, key)?),
        }
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        if self.live_layout(vm)?.read_only {
            return Err(vm.type_error("cannot modify read-only memory"));
        }
        let size = self.layout.item_size;
        let Some(slice) = key.downcast::<Slice>() else {
            let (position, bits) = (self.position(vm, key)?, pack(vm, self.layout, value)?);
            self.hold(vm)?.set_item(position, &bits.to_le_bytes()[..size]);
            return Ok(());
        };
        self.length(vm)?;
        let source = Buffer::export(vm, value, FULL_READ_ONLY)?.map_or_else(|| Buffer::get(vm, value), Ok)?;
        let target = self.slice(vm, slice)?.hold(vm)?;
        self.held(vm)?;
        if (source.layout.format, source.layout.item_size, source.layout.count, source.layout.dimensions)
            != (target.layout.format, size, target.layout.count, 1)
        {
            return Err(vm.value_error("memoryview assignment: lvalue and rvalue have different structures"));
        }
        // The two may overlap.
        let bytes = source.to_vec();
        match target.layout.is_contiguous() {
            true => target.with_mut(|target| target.copy_from_slice(&bytes)),
            false => bytes.chunks(size).enumerate().for_each(|(index, item)| target.set_item(index, item)),
        }
        Ok(())
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, _key: &Value) -> Result<()> {
        let is_read_only = self.live_layout(vm)?.read_only;
        Err(vm.type_error(if is_read_only { "cannot modify read-only memory" } else { "cannot delete memory" }))
    }

    #[method]
    fn __enter__(&self, vm: &Vm) -> Result<Value> {
        self.held(vm).map(|_| self.into())
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _exc_info: &[Value]) -> Result<()> {
        self.release_export(vm)
    }

    /// Lets go of the memory.
    #[method]
    fn release(&self, vm: &Vm) -> Result<()> {
        self.release_export(vm)
    }

    /// A copy of the memory as bytes.
    #[method(signature = "(order=None)")]
    fn tobytes(&self, vm: &Vm, order: Option<&str>) -> Result<Vec<u8>> {
        let buffer = self.hold(vm)?;
        match order {
            Some("F") if self.layout.dimensions > 1 => Ok(self.to_fortran_order(&buffer)),
            None | Some("C" | "F" | "A") => Ok(buffer.to_vec()),
            _ => Err(vm.value_error("order must be 'C', 'F' or 'A'")),
        }
    }

    /// Two hexadecimal digits for each byte, with sep between groups of bytes. A negative size groups from the left.
    ///
    /// >>> view = memoryview(b'\x0a\x1b\x2c')
    /// >>> view.hex()
    /// '0a1b2c'
    /// >>> view.hex(' ')
    /// '0a 1b 2c'
    /// >>> view.hex(' ', 2)
    /// '0a 1b2c'
    /// >>> view.hex(' ', -2)
    /// '0a1b 2c'
    #[method(signature = "(sep=<unrepresentable>, bytes_per_sep=1)")]
    fn hex(&self, vm: &Vm, sep: Option<&Value>, bytes_per_sep: i32) -> Result<TextBuilder> {
        let (buffer, separator) = (self.hold(vm)?, hex::separator(vm, sep)?);
        Ok(hex::to_hex(&buffer.to_vec(), separator, bytes_per_sep))
    }

    /// The items as a list, nested once for each further dimension.
    #[method]
    fn tolist(&self, vm: &Vm) -> Result<Value> {
        let buffer = self.hold(vm)?;
        vm.check_memory(self.layout.item_count(), 3 * size_of::<Value>())?;
        let items = (0..self.layout.item_count()).map(|index| unpack(vm, self.layout.format, buffer.item(index)));
        let mut items = items.collect::<Result<Vec<_>>>()?;
        for &extent in self.row_shape.iter().rev() {
            items = items.chunks(extent).map(|row| List::new(vm, row.iter().cloned()).into()).collect();
        }
        Ok(if self.layout.dimensions == 0 { items.remove(0) } else { List::new(vm, items).into() })
    }

    /// A view of the same memory that cannot write to it.
    #[method]
    fn toreadonly(&self, vm: &Vm) -> Result<Obj<MemoryView>> {
        Ok(MemoryView::sharing(vm, self.share(vm)?, Layout { read_only: true, ..self.layout }, &self.row_shape))
    }

    /// A view of the same memory with items of another format.
    #[method(signature = "(format, shape=<unrepresentable>)")]
    fn cast(&self, vm: &Vm, format: &Str, shape: Option<&Value>) -> Result<Obj<MemoryView>> {
        let (export, old) = (self.share(vm)?, self.layout);
        if !old.is_contiguous() {
            return Err(vm.type_error("memoryview: casts are restricted to C-contiguous views"));
        }
        if (shape.is_some() || old.dimensions != 1) && old.count == 0 {
            return Err(vm.type_error("memoryview: cannot cast view with zeros in shape or strides"));
        }
        let shape = shape.map(|shape| parse_shape(vm, shape)).transpose()?;
        if old.dimensions != 1 && shape.as_ref().is_some_and(|shape| shape.len() != 1) {
            return Err(vm.type_error("memoryview: cast must be 1D -> ND or ND -> 1D"));
        }
        let code = match format.as_ascii().map(str::as_bytes) {
            Some(&[code] | &[b'@', code]) if !b"uw".contains(&code) => item_size(code).map(|size| (code, size)),
            _ => None,
        };
        let Some((format, item_size)) = code else {
            return Err(vm.value_error(
                "memoryview: destination format must be a native single character format prefixed with an optional '@'",
            ));
        };
        if !is_byte_format(format) && !is_byte_format(old.format) {
            return Err(vm.type_error("memoryview: cannot cast between two non-byte formats"));
        } else if old.size() % item_size != 0 {
            return Err(vm.type_error("memoryview: length is not a multiple of itemsize"));
        }
        let shape = shape.unwrap_or_else(|| vec![old.size() / item_size]);
        if shape.iter().try_fold(item_size, |size, &extent| size.checked_mul(extent)) != Some(old.size()) {
            return Err(vm.type_error("memoryview: product(shape) * itemsize != buffer size"));
        }
        let ((&count, row_shape), dimensions) = (shape.split_first().unwrap_or((&1, &[])), shape.len() as u8);
        let row_size = item_size * row_shape.iter().product::<usize>();
        let layout = Layout {
            count,
            stride: row_size as isize,
            row_size,
            item_size,
            dimensions,
            format,
            description: None,
            ..old
        };
        Ok(MemoryView::sharing(vm, export, layout, row_shape))
    }

    /// The number of items that equal the value.
    #[method]
    fn count(&self, vm: &Vm, value: &Value) -> Result<usize> {
        (0..self.length(vm)?).map(|index| self.matches(vm, index, value).map(usize::from)).sum()
    }

    /// The index of the first item that equals the value.
    #[method(signature = "(value, start=0, stop=sys.maxsize, /)")]
    fn index(&self, vm: &Vm, value: &Value, start: &Value, stop: &Value) -> Result<usize> {
        let indices = imugi_core::SliceIndices::unpack(vm, start, stop, &Value::none())?;
        for index in indices.fit(self.length(vm)?).range() {
            if self.matches(vm, index, value)? {
                return Ok(index);
            }
        }
        Err(vm.value_error("memoryview.index(x): x not found"))
    }

    #[getter]
    fn obj(&self, vm: &Vm) -> Result<Value> {
        Ok(self.held(vm)?.buffer.source())
    }

    #[getter]
    fn nbytes(&self, vm: &Vm) -> Result<usize> {
        Ok(self.live_layout(vm)?.size())
    }

    #[getter]
    fn readonly(&self, vm: &Vm) -> Result<bool> {
        Ok(self.live_layout(vm)?.read_only)
    }

    #[getter]
    fn itemsize(&self, vm: &Vm) -> Result<usize> {
        Ok(self.live_layout(vm)?.item_size)
    }

    #[getter]
    fn format(&self, vm: &Vm) -> Result<String> {
        Ok(self.live_layout(vm)?.format_text().to_string_lossy().into())
    }

    #[getter]
    fn ndim(&self, vm: &Vm) -> Result<usize> {
        Ok(self.live_layout(vm)?.dimensions.into())
    }

    #[getter(name = "shape")]
    fn extents(&self, vm: &Vm) -> Result<Obj<Tuple>> {
        self.held(vm)?;
        Ok(Tuple::new(vm, self.shape().map(Value::from).collect::<Vec<_>>()))
    }

    #[getter]
    fn strides(&self, vm: &Vm) -> Result<Obj<Tuple>> {
        self.held(vm).map(|_| Tuple::new(vm, self.memory().strides.into_iter().map(Value::from)))
    }

    #[getter]
    fn f_contiguous(&self, vm: &Vm) -> Result<bool> {
        self.held(vm).map(|_| self.is_fortran_contiguous())
    }

    #[getter]
    fn suboffsets(&self, vm: &Vm) -> Result<&'static Tuple> {
        self.held(vm).map(|_| Tuple::empty())
    }

    #[getter(name = "contiguous")]
    fn is_contiguous_either_way(&self, vm: &Vm) -> Result<bool> {
        Ok(self.c_contiguous(vm)? || self.is_fortran_contiguous())
    }

    #[getter]
    fn c_contiguous(&self, vm: &Vm) -> Result<bool> {
        Ok(self.live_layout(vm)?.is_contiguous())
    }
}
