//! The methods of `memoryview`, which has one dimension.

use imugi_core::{
    Bytes, CompareOp, List, Obj, Object, Raised, Result, Slice, Special, Str, TextBuilder, Tuple, Type, Value, Vm, exc,
    methods, resolve_index,
};

use super::buffer::{FULL_READ_ONLY, Layout, item_size};
use super::hex;
use crate::iterators::MemoryIterator;
use crate::{Buffer, MemoryView};

fn unsupported_format(vm: &Vm, format: u8) -> Raised {
    vm.not_implemented_error(format!("memoryview: format {} not supported", format as char))
}

fn unpack(vm: &Vm, format: u8, item: &[u8]) -> Result<Value> {
    let bits = item.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let unused = 64 - 8 * item.len();
    Ok(match format {
        b'B' | b'H' | b'I' | b'L' | b'Q' | b'N' | b'P' => bits.into(),
        b'b' | b'h' | b'i' | b'l' | b'q' | b'n' => ((bits << unused) as i64 >> unused).into(),
        b'?' => (bits != 0).into(),
        b'c' => Bytes::new(vm, item).into(),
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

fn are_equal(vm: &Vm, left: &Buffer, right: &Buffer) -> Result<bool> {
    let formats = (left.layout.format, right.layout.format);
    if left.layout.count != right.layout.count {
        return Ok(false);
    } else if formats.0 == formats.1 && !b"fd?".contains(&formats.0) {
        let are_packed = left.layout.is_contiguous() && right.layout.is_contiguous();
        return Ok(if are_packed { left.as_slice() == right.as_slice() } else { left.to_vec() == right.to_vec() });
    }
    for index in 0..left.layout.count {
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
        (index < self.layout.count).then(|| unpack(vm, self.layout.format, buffer.item(index))).transpose()
    }

    fn live_layout(&self, vm: &Vm) -> Result<Layout> {
        self.held(vm).map(|_| self.layout)
    }

    fn position(&self, vm: &Vm, key: &Value) -> Result<usize> {
        let key = match key.downcast::<Tuple>().map(Tuple::items) {
            Some([]) => return Err(vm.not_implemented_error("sub-views are not implemented")),
            Some([key]) => key,
            Some(keys) if keys.iter().all(|key| key.class().has(Special::Index)) => {
                return Err(vm.type_error(format!("cannot index 1-dimension view with {}-element tuple", keys.len())));
            }
            Some(keys) if keys.iter().all(|key| key.downcast::<Slice>().is_some()) => {
                return Err(vm.not_implemented_error("multi-dimensional slicing is not implemented"));
            }
            _ => key,
        };
        if !key.class().has(Special::Index) {
            return Err(vm.type_error("memoryview: invalid slice key"));
        }
        let position = resolve_index(vm.to_index(key, &exc::IndexError)?, self.layout.count);
        position.ok_or_else(|| vm.index_error("index out of bounds on dimension 1"))
    }

    fn slice(&self, vm: &Vm, slice: &Slice) -> Result<Obj<MemoryView>> {
        let (export, whole) = (self.held(vm)?, self.layout);
        let indices = slice.unpack(vm)?.fit(whole.count);
        let data = if indices.count == 0 { whole.data } else { whole.item(indices.start as usize) };
        let layout = Layout { data, count: indices.count, stride: whole.stride.wrapping_mul(indices.step), ..whole };
        Ok(MemoryView::sharing(vm, export, layout))
    }

    fn matches(&self, vm: &Vm, index: usize, value: &Value) -> Result<bool> {
        self.get(vm, index)?.map_or(Ok(false), |item| vm.equal(&item, value))
    }
}

#[methods(METHODS)]
impl MemoryView {
    #[method(signature = "(object)")]
    fn __new__(_class: &Type, vm: &Vm, object: &Value) -> Result<Obj<MemoryView>> {
        MemoryView::new(vm, object)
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
        Ok(self.live_layout(vm)?.count)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        self.held(vm).map(|_| MemoryIterator::over(vm, self.to_obj()))
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Option<Value>> {
        self.held(vm)?;
        match key.downcast::<Slice>() {
            Some(slice) => Ok(Some(self.slice(vm, slice)?.into())),
            None => self.get(vm, self.position(vm, key)?),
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
        let source = Buffer::export(vm, value, FULL_READ_ONLY)?.map_or_else(|| Buffer::get(vm, value), Ok)?;
        let target = self.slice(vm, slice)?.hold(vm)?;
        self.held(vm)?;
        if (source.layout.format, source.layout.count) != (target.layout.format, target.layout.count) {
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
            None | Some("C" | "F" | "A") => Ok(buffer.to_vec()),
            _ => Err(vm.value_error("order must be 'C', 'F' or 'A'")),
        }
    }

    /// Two hexadecimal digits for each byte, with sep between groups of bytes.
    #[method(signature = "(sep=<unrepresentable>, bytes_per_sep=1)")]
    fn hex(&self, vm: &Vm, sep: Option<&Value>, bytes_per_sep: i32) -> Result<TextBuilder> {
        let (buffer, separator) = (self.hold(vm)?, hex::separator(vm, sep)?);
        Ok(hex::to_hex(&buffer.to_vec(), separator, bytes_per_sep))
    }

    /// The items as a list.
    #[method]
    fn tolist(&self, vm: &Vm) -> Result<Vec<Value>> {
        let buffer = self.hold(vm)?;
        (0..self.layout.count).map(|index| unpack(vm, self.layout.format, buffer.item(index))).collect()
    }

    /// A view of the same memory that cannot write to it.
    #[method]
    fn toreadonly(&self, vm: &Vm) -> Result<Obj<MemoryView>> {
        Ok(MemoryView::sharing(vm, self.held(vm)?, Layout { read_only: true, ..self.layout }))
    }

    /// A view of the same memory with items of another format.
    #[method(signature = "(format, shape=<unrepresentable>)")]
    fn cast(&self, vm: &Vm, format: &Str, shape: Option<&Value>) -> Result<Obj<MemoryView>> {
        let (export, old) = (self.held(vm)?, self.layout);
        if !old.is_contiguous() {
            return Err(vm.type_error("memoryview: casts are restricted to C-contiguous views"));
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
        let count = old.size() / item_size;
        if let Some(shape) = shape {
            if shape.downcast::<List>().is_none() && shape.downcast::<Tuple>().is_none() {
                return Err(vm.type_error("shape must be a list or a tuple"));
            }
            match vm.to_tuple(shape)?.items() {
                [length] if vm.to_clamped_index(length)? == count as isize => {}
                [_] => return Err(vm.type_error("memoryview: product(shape) * itemsize != buffer size")),
                _ => return Err(vm.not_implemented_error("memoryview: only one-dimensional views are implemented")),
            }
        }
        Ok(MemoryView::sharing(vm, export, Layout { count, stride: item_size as isize, item_size, format, ..old }))
    }

    /// The number of items that equal the value.
    #[method]
    fn count(&self, vm: &Vm, value: &Value) -> Result<usize> {
        (0..self.live_layout(vm)?.count).map(|index| self.matches(vm, index, value).map(usize::from)).sum()
    }

    /// The index of the first item that equals the value.
    #[method(signature = "(value, start=0, stop=sys.maxsize, /)")]
    fn index(&self, vm: &Vm, value: &Value, start: &Value, stop: &Value) -> Result<usize> {
        let indices = imugi_core::SliceIndices::unpack(vm, start, stop, &Value::none())?;
        for index in indices.fit(self.live_layout(vm)?.count).range() {
            if self.matches(vm, index, value)? {
                return Ok(index);
            }
        }
        Err(vm.value_error("memoryview.index(x): x not found"))
    }

    #[getter]
    fn obj(&self, vm: &Vm) -> Result<Value> {
        Ok(self.held(vm)?.buffer.object().clone())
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
    fn format(&self, vm: &Vm) -> Result<&'static Str> {
        Ok(Str::latin1_char(self.live_layout(vm)?.format))
    }

    #[getter]
    fn ndim(&self, vm: &Vm) -> Result<usize> {
        self.held(vm).map(|_| 1)
    }

    #[getter]
    fn shape(&self, vm: &Vm) -> Result<(usize,)> {
        Ok((self.live_layout(vm)?.count,))
    }

    #[getter]
    fn strides(&self, vm: &Vm) -> Result<(isize,)> {
        Ok((self.live_layout(vm)?.stride,))
    }

    #[getter]
    fn suboffsets(&self, vm: &Vm) -> Result<&'static Tuple> {
        self.held(vm).map(|_| Tuple::empty())
    }

    #[getter]
    #[getter(name = "c_contiguous")]
    #[getter(name = "f_contiguous")]
    fn contiguous(&self, vm: &Vm) -> Result<bool> {
        Ok(self.live_layout(vm)?.is_contiguous())
    }
}
