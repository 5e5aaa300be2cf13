//! The methods of `bytes`, most of which `bytearray` has too.

use imugi_core::{
    Bytes, CompareOp, Obj, Object, Result, Special, Str, Text, TextBuilder, Type, Value, Vm, exc, methods,
};
use imugi_text::{quote, search, unicode};

use super::{convert, hex, to_byte};
use crate::checks::warn_of_bytes;
use crate::iterators::BytesIterator;
use crate::text::View;
use crate::{Buffer, ByteArray, codecs};

fn compare(vm: &Vm, op: CompareOp, left: &Value, right: &Value) -> Result<Option<bool>> {
    let is_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
    if is_equality && (right.downcast::<Str>().is_some() || right.is_int() && left.downcast::<Bytes>().is_some()) {
        let (own, other) = (left.class().builtin_base(), if right.is_int() { "int" } else { "string" });
        return warn_of_bytes(vm, || format!("Comparison between {} and {other}", own.short_name())).map(|()| None);
    }
    let left = View::of(left);
    let holds = |right: &[u8]| op.holds(Some(left.bytes().cmp(right)));
    Ok(match left {
        View::Held(_) if Buffer::is_supported(right) => {
            vm.suppress(&exc::Exception, Buffer::get(vm, right))?.map(|right| right.with(holds))
        }
        _ => right.downcast::<Bytes>().map(|right| holds(right.as_slice())),
    })
}

comparisons!(COMPARISONS, Bytes, compare);

fn all(this: &Value, test: impl Fn(&u8) -> bool) -> bool {
    let this = View::of(this);
    !this.bytes().is_empty() && this.bytes().iter().all(test)
}

/// Changes the case of each letter. `is_capital` is given the byte before it and the letter.
fn recase(vm: &Vm, this: &Value, is_capital: impl Fn(Option<u8>, u8) -> bool) -> Result<Value> {
    let (this, mut previous) = (View::of(this), None);
    vm.check_memory(this.bytes().len(), 1)?;
    let recased = this.bytes().iter().map(|&byte| match is_capital(previous.replace(byte), byte) {
        true => byte.to_ascii_uppercase(),
        false => byte.to_ascii_lowercase(),
    });
    this.make_bytes(vm, recased.collect())
}

pub(super) fn concatenated(vm: &Vm, this: &Value, other: &Value) -> Result<Buffer> {
    let misuse = || vm.type_error(format!("can't concat {} to {}", other.type_name(), this.type_name()));
    vm.suppress(&exc::Exception, Buffer::get(vm, other))?.ok_or_else(misuse)
}

#[methods(COMMON)]
impl Bytes {
    #[method]
    fn __add__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        if let (Some(left), Some(right)) = (this.downcast::<Bytes>(), value.exact::<Bytes>()) {
            return Ok(Bytes::concat(vm, left.as_slice(), right.as_slice())?.into());
        }
        let (other, this) = (concatenated(vm, this, value)?, View::of(this));
        vm.check_memory(this.bytes().len() + other.len(), 2)?;
        this.make_bytes(vm, [this.bytes(), other.as_slice()].concat())
    }

    #[method]
    fn __contains__(this: &Value, vm: &Vm, key: &Value) -> Result<bool> {
        let this = View::of(this);
        if key.class().has(Special::Index) {
            let byte = to_byte(vm, key, "byte")?;
            return Ok(this.bytes().contains(&byte));
        }
        Ok(search::find(this.text(), this.operand(vm, key, "")?.text()).is_some())
    }

    /// The bytes-like objects of an iterable, with this one between them.
    #[method]
    fn join(this: &Value, vm: &Vm, iterable_of_bytes: &Value) -> Result<Value> {
        let (this, mut out) = (View::of(this), Vec::new());
        let items = crate::text::shared::joined_items(vm, iterable_of_bytes)?;
        let count = items.len();
        let known_size =
            |item: Value| item.exact::<Bytes>().map_or(0, |part| part.as_slice().len()) + this.bytes().len();
        let size = items.iter().map(known_size).fold(0, usize::saturating_add);
        out.try_reserve(size).map_err(|_| vm.raise_class(&exc::MemoryError))?;
        for (index, item) in items.iter().enumerate() {
            let Some(part) = vm.suppress(&exc::Exception, this.operand(vm, &item, ""))? else {
                let found = item.type_name();
                return Err(
                    vm.type_error(format!("sequence item {index}: expected a bytes-like object, {found} found"))
                );
            };
            if items.len() != count {
                return Err(vm.runtime_error("sequence changed size during iteration"));
            }
            let separator = if index == 0 { &[] } else { this.bytes() };
            out.try_reserve(separator.len() + part.bytes().len()).map_err(|_| vm.raise_class(&exc::MemoryError))?;
            imugi_text::bytes::extend(&mut out, separator);
            imugi_text::bytes::extend(&mut out, part.bytes());
        }
        this.make_bytes(vm, out)
    }

    /// The bytes as text.
    #[method(signature = "(encoding='utf-8', errors='strict')")]
    fn decode(this: &Value, vm: &Vm, encoding: Option<&str>, errors: Option<&str>) -> Result<Obj<Str>> {
        codecs::decode(vm, View::of(this).bytes(), encoding.unwrap_or("utf-8"), errors.unwrap_or("strict"))
    }

    /// Two hexadecimal digits for each byte, with sep between groups of bytes. A negative size groups from the left.
    ///
    /// >>> data = b'\x0a\x1b\x2c'
    /// >>> data.hex()
    /// '0a1b2c'
    /// >>> data.hex(' ')
    /// '0a 1b 2c'
    /// >>> data.hex(' ', 2)
    /// '0a 1b2c'
    /// >>> data.hex(' ', -2)
    /// '0a1b 2c'
    #[method(signature = "(sep=<unrepresentable>, bytes_per_sep=1)")]
    fn hex(this: &Value, vm: &Vm, sep: Option<&Value>, bytes_per_sep: i32) -> Result<TextBuilder> {
        let this = View::of(this);
        let separator = hex::separator(vm, sep)?;
        vm.check_memory(this.bytes().len(), 3)?;
        Ok(hex::to_hex(this.bytes(), separator, bytes_per_sep))
    }

    /// Reads pairs of hexadecimal digits, which spaces may separate.
    #[class_method]
    fn fromhex(class: &Type, vm: &Vm, string: &Value) -> Result<Value> {
        let bytes = hex::from_hex(vm, string)?;
        let result = if class.has_layout::<Bytes>() {
            Value::from(Bytes::try_new(vm, &bytes)?)
        } else {
            ByteArray::new(vm, bytes).into()
        };
        if result.class().is(class) { Ok(result) } else { vm.call(&class.to_value(), &[result]) }
    }

    /// Makes a table for translate.
    #[static_method]
    fn maketrans(vm: &Vm, frm: Buffer, to: Buffer) -> Result<Vec<u8>> {
        if frm.len() != to.len() {
            return Err(vm.value_error("maketrans arguments must have same length"));
        }
        let mut table: Vec<u8> = (0..=255).collect();
        frm.as_slice().iter().zip(to.as_slice()).for_each(|(&from, &to)| table[usize::from(from)] = to);
        Ok(table)
    }

    /// Drops the bytes in delete, and maps the rest through a table of 256 bytes.
    #[method(signature = "(table, /, delete=b'')")]
    fn translate(this: &Value, vm: &Vm, table: &Value, delete: Option<&Value>) -> Result<Value> {
        let table = (!table.is_none()).then(|| Buffer::get(vm, table)).transpose()?;
        let table: [u8; 256] = match table {
            Some(table) => table
                .as_slice()
                .try_into()
                .map_err(|_| vm.value_error("translation table must be 256 characters long"))?,
            None => std::array::from_fn(|byte| byte as u8),
        };
        let delete = delete.map(|delete| Buffer::get(vm, delete)).transpose()?;
        let (this, mut is_kept) = (View::of(this), [true; 256]);
        vm.check_memory(this.bytes().len(), 1)?;
        let mut out = this.bytes().to_vec();
        if let Some(delete) = delete {
            delete.as_slice().iter().for_each(|&byte| is_kept[usize::from(byte)] = false);
            out.retain(|&byte| is_kept[usize::from(byte)]);
        }
        out.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
        this.make_bytes(vm, out)
    }

    /// A copy with ASCII letters in lowercase.
    #[method]
    fn lower(this: &Value, vm: &Vm) -> Result<Value> {
        recase(vm, this, |_, _| false)
    }

    /// A copy with ASCII letters in uppercase.
    #[method]
    fn upper(this: &Value, vm: &Vm) -> Result<Value> {
        recase(vm, this, |_, _| true)
    }

    /// A copy with the case of ASCII letters exchanged.
    #[method]
    fn swapcase(this: &Value, vm: &Vm) -> Result<Value> {
        recase(vm, this, |_, byte| byte.is_ascii_lowercase())
    }

    /// A copy with a capital first and the rest in lowercase.
    #[method]
    fn capitalize(this: &Value, vm: &Vm) -> Result<Value> {
        recase(vm, this, |previous, _| previous.is_none())
    }

    /// A copy in which each word begins with a capital.
    #[method]
    fn title(this: &Value, vm: &Vm) -> Result<Value> {
        recase(vm, this, |previous, _| !previous.is_some_and(|byte| byte.is_ascii_alphabetic()))
    }

    /// Whether there are only ASCII letters, and at least one.
    #[method]
    fn isalpha(this: &Value) -> bool {
        all(this, u8::is_ascii_alphabetic)
    }

    /// Whether there are only ASCII letters and digits, and at least one.
    #[method]
    fn isalnum(this: &Value) -> bool {
        all(this, u8::is_ascii_alphanumeric)
    }

    /// Whether there are only ASCII digits, and at least one.
    #[method]
    fn isdigit(this: &Value) -> bool {
        all(this, u8::is_ascii_digit)
    }

    /// Whether there is only ASCII whitespace, and at least one byte.
    #[method]
    fn isspace(this: &Value) -> bool {
        all(this, |&byte| unicode::is_ascii_space(byte.into()))
    }

    /// Whether there are ASCII letters, all lowercase.
    #[method]
    fn islower(this: &Value) -> bool {
        all(this, |byte| !byte.is_ascii_uppercase()) && !all(this, |byte| !byte.is_ascii_lowercase())
    }

    /// Whether there are ASCII letters, all uppercase.
    #[method]
    fn isupper(this: &Value) -> bool {
        all(this, |byte| !byte.is_ascii_lowercase()) && !all(this, |byte| !byte.is_ascii_uppercase())
    }

    /// Whether there are words, each with a capital only at its start.
    #[method]
    fn istitle(this: &Value) -> bool {
        let ascii: Vec<u8> = View::of(this).bytes().iter().map(|&byte| byte.min(0x7f)).collect();
        unicode::is_title_text(Text::Latin1(&ascii))
    }
}

#[methods(METHODS)]
impl Bytes {
    #[method(signature = "(source=b'', encoding=<unrepresentable>, errors=<unrepresentable>)")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        source: Option<&Value>,
        encoding: Option<&str>,
        errors: Option<&str>,
    ) -> Result<Obj<Bytes>> {
        if let Some(source) = source.filter(|_| encoding.or(errors).is_none())
            && let Some(bytes) = convert::ask_bytes(vm, source)?
        {
            return if class.is(Bytes::declared_type()) {
                Ok(bytes)
            } else {
                Bytes::new_as(vm, class, bytes.as_slice())
            };
        }
        Bytes::new_as(vm, class, &convert::construct(vm, "bytes", source, encoding, errors)?)
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<TextBuilder> {
        warn_of_bytes(vm, || "str() on a bytes instance".into()).and_then(|()| self.__repr__(vm))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        let mut out = TextBuilder::new();
        vm.make_room(&mut out, 4 * self.as_slice().len())?;
        quote::repr_bytes(&mut out, self.as_slice());
        Ok(out)
    }

    #[method]
    fn __hash__(&self) -> i64 {
        self.hash()
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Value {
        BytesIterator::over(vm, self.to_obj())
    }

    #[method]
    fn __bytes__(&self, vm: &Vm) -> Result<Value> {
        View::Bytes(self).whole(vm)
    }

    #[method]
    fn __getnewargs__(&self, vm: &Vm) -> (Obj<Bytes>,) {
        (Bytes::new(vm, self.as_slice()),)
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        self.class().basic_size() + self.as_slice().len() + 1
    }
}
