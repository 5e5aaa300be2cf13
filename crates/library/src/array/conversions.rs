//! Makes arrays, and converts them to and from lists, bytes, text, files and pickles.

use imugi_core::*;
use imugi_scalars::{Buffer, ByteArray};

use super::items::{self, TYPECODES, is_text};
use super::{SEQUENCE_TRAIT, append_bytes, contents, new, values};
use crate::support::{refuse_keywords, tuple};

fn parse_typecode(vm: &Vm, value: &Value) -> Result<u8> {
    let found = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => {
            let complaint = "bad typecode (must be b, B, u, w, h, H, i, I, l, L, q, Q, f or d)";
            return TYPECODES
                .bytes()
                .find(|&code| text.text().at(0) == code.into())
                .ok_or_else(|| vm.value_error(complaint));
        }
        Some(text) => format!("a string of length {}", text.len()),
        None => value.type_name(),
    };
    Err(vm.type_error(format!("array() argument 1 must be a unicode character, not {found}")))
}

fn require_text(vm: &Vm, array: &Array, method: &str) -> Result<()> {
    let complaint = || vm.value_error(format!("{method}() may only be called on unicode type arrays ('u' or 'w')"));
    is_text(array.typecode).then_some(()).ok_or_else(complaint)
}

/// A typecode for each pair of pickle's machine formats, which are little-endian and then big-endian.
/// The first pair is single bytes, and the tenth is UTF-16.
const MACHINE_FORMATS: &[u8; 11] = b"BHhIiQqfd?w";

#[methods(CONVERSIONS)]
impl Array {
    #[method]
    fn __new__(
        class: &Type,
        vm: &Vm,
        typecode: &Value,
        initializer: Option<&Value>,
        kwargs: Keywords<'_>,
    ) -> Result<Obj<Array>> {
        refuse_keywords(vm, class, kwargs)?;
        let array = new(vm, class, parse_typecode(vm, typecode)?, Vec::new())?;
        if array.typecode == b'u' {
            vm.warn(&exc::DeprecationWarning, "The 'u' type code is deprecated and will be removed in Python 3.16", 1)?;
        }
        let Some(source) = initializer else { return Ok(array) };
        let is_text_array = source.downcast::<Array>().is_some_and(|other| is_text(other.typecode));
        if !is_text(array.typecode) && (is_text_array || source.downcast::<Str>().is_some()) {
            let (kind, code) = (if is_text_array { "unicode array" } else { "str" }, char::from(array.typecode));
            return Err(vm.type_error(format!("cannot use a {kind} to initialize an array with typecode '{code}'")));
        } else if source.downcast::<Bytes>().is_some() || source.downcast::<ByteArray>().is_some() {
            array.frombytes(vm, Buffer::get(vm, source)?)?;
        } else if source.downcast::<Array>().is_some_and(|other| other.typecode != array.typecode) {
            array.extend(vm, &vm.get_iter(source)?)?;
        } else {
            array.extend(vm, source)?;
        }
        Ok(array)
    }

    /// The character that names the items' type.
    #[getter]
    fn typecode(&self) -> &'static Str {
        Str::latin1_char(self.typecode)
    }

    /// The address and the number of the items.
    #[method]
    fn buffer_info(&self) -> (usize, usize) {
        (if self.store.is_empty() { 0 } else { self.store.as_ptr().addr() }, self.__len__())
    }

    /// Appends items from their machine representation.
    #[method]
    fn frombytes(&self, vm: &Vm, buffer: Buffer) -> Result<()> {
        if buffer.item_size() != 1 {
            return Err(vm.type_error("a bytes-like object is required"));
        } else if !buffer.len().is_multiple_of(self.itemsize()) {
            return Err(vm.value_error("bytes length not a multiple of item size"));
        }
        append_bytes(vm, self, buffer.as_slice())
    }

    /// The items' machine representation.
    #[method]
    fn tobytes(&self, vm: &Vm) -> Obj<Bytes> {
        self.store.with(|bytes| Bytes::new(vm, bytes))
    }

    /// Appends a list's items: all of them, or none.
    #[method]
    fn fromlist(&self, vm: &Vm, list: &Value) -> Result<()> {
        let list = list.downcast::<List>().ok_or_else(|| vm.type_error("arg must be list"))?;
        let (length, mut bytes) = (list.len(), Vec::new());
        for item in list.iter() {
            bytes.extend(&items::encode(vm, self.typecode, &item)?[..self.itemsize()]);
            if list.len() != length {
                return Err(vm.runtime_error("list changed size during iteration"));
            }
        }
        append_bytes(vm, self, &bytes)
    }

    /// The items, as a list.
    #[method]
    fn tolist(&self, vm: &Vm) -> Result<Vec<Value>> {
        vm.check_memory(self.__len__(), 3 * size_of::<Value>())?;
        values(vm, self).collect()
    }

    /// Appends a string's characters.
    #[method]
    fn fromunicode(&self, vm: &Vm, ustr: &Str) -> Result<()> {
        require_text(vm, self, "fromunicode")?;
        append_bytes(vm, self, &ustr.text().chars().flat_map(u32::to_le_bytes).collect::<Vec<u8>>())
    }

    /// The characters, as a string.
    #[method]
    fn tounicode(&self, vm: &Vm) -> Result<Obj<Str>> {
        require_text(vm, self, "tounicode")?;
        Str::concat(vm, self.tolist(vm)?.iter().filter_map(Value::downcast))
    }

    /// Appends n items from a binary file.
    #[method]
    fn fromfile(&self, vm: &Vm, f: &Value, n: isize) -> Result<()> {
        let count = usize::try_from(n).map_err(|_| vm.value_error("negative count"))?;
        vm.check_memory(count, self.itemsize())?;
        let data = vm.call_method(f, name!("read"), &[(count * self.itemsize()).into()])?;
        let length =
            data.downcast::<Bytes>().ok_or_else(|| vm.type_error("read() didn't return bytes"))?.as_slice().len();
        self.frombytes(vm, Buffer::get(vm, &data)?)?;
        if length == count * self.itemsize() {
            Ok(())
        } else {
            Err(vm.error(&exc::EOFError, "read() didn't return enough bytes"))
        }
    }

    /// Writes the items to a binary file.
    #[method]
    fn tofile(&self, vm: &Vm, f: &Value) -> Result<()> {
        contents(vm, self)?
            .chunks(1 << 16)
            .try_for_each(|block| vm.call_method(f, name!("write"), &[Bytes::new(vm, block).into()]).map(drop))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<Obj<Str>> {
        let (name, code) = (self.class().short_name(), char::from(self.typecode));
        let items =
            if is_text(self.typecode) { self.tounicode(vm)?.into() } else { self.tolist(vm).into_result(vm)? };
        if self.store.is_empty() {
            return Ok(Str::new(vm, &format!("{name}('{code}')")));
        }
        let parts = [Str::new(vm, &format!("{name}('{code}', ")), vm.repr(&items)?, Str::new(vm, ")")];
        Str::concat(vm, parts.iter().map(|part| &**part))
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        size_of::<Array>() + self.store.len()
    }

    #[method]
    fn __reduce_ex__(&self, vm: &Vm, protocol: i64) -> Result<Value> {
        let (class, code) = (Value::from(self.class()), Value::from(self.typecode()));
        let dict = vm.get_optional_attr(&self.into(), name!("__dict__"))?;
        if protocol < 3 {
            return (class, (code, self.tolist(vm)), dict).into_result(vm);
        }
        let plain =
            b"lLu".iter().zip(b"qQw").find(|pair| *pair.0 == self.typecode).map_or(self.typecode, |pair| *pair.1);
        let format = MACHINE_FORMATS.iter().position(|&code| code == plain).map_or(1, |pair| 2 * pair);
        let arguments = tuple(vm, [class, code, format.into(), self.tobytes(vm).into()]);
        (vm.import_from("array", "_array_reconstructor")?, arguments, dict).into_result(vm)
    }
}

/// Unpickles an array, which may come from another kind of machine.
#[function]
pub fn _array_reconstructor(vm: &Vm, class: &Type, typecode: &Value, format: i32, items: &Bytes) -> Result<Obj<Array>> {
    if !class.is_subtype(Array::type_object()) {
        return Err(vm.type_error(format!("{} is not a subtype of array.array", class.full_name())));
    }
    let (typecode, is_odd) = (parse_typecode(vm, typecode)?, format % 2 == 1);
    let stored = MACHINE_FORMATS.get(format as usize / 2);
    let stored = *stored.ok_or_else(|| vm.value_error("third argument must be a valid machine format code."))?;
    let (values, typecode) = if stored == b'?' {
        let codec = if is_odd { name!("utf-16-be") } else { name!("utf-16-le") };
        (vm.call_method(&items.into(), name!("decode"), &[codec.into(), name!("surrogatepass").into()])?, typecode)
    } else {
        let decoded = new(vm, Array::type_object(), if format == 1 { b'b' } else { stored }, Vec::new())?;
        decoded.frombytes(vm, Buffer::get(vm, &items.into())?)?;
        if is_odd {
            decoded.byteswap();
        }
        let is_alike = format >= 14
            || (decoded.itemsize(), decoded.typecode.is_ascii_lowercase())
                == (items::item_size(typecode), typecode.is_ascii_lowercase());
        (vm.get_iter(decoded.as_value())?, if is_alike { typecode } else { decoded.typecode })
    };
    let array = new(vm, class, typecode, Vec::new())?;
    array.extend(vm, &values).map(|()| array)
}
