//! The methods that only `str` has.

use imugi_core::{
    Args, Bytes, CompareOp, Dict, Obj, Object, Result, Str, Text, TextBuilder, Type, Value, Vm, exc, methods,
};
use imugi_numeric::format::{Context, Spec, format_text};
use imugi_text::{quote, search, unicode};

use super::format::{self, Arguments};
use crate::iterators::{AsciiIterator, StrIterator};
use crate::{Buffer, codecs};

#[inline]
fn compare(_: &Vm, op: CompareOp, left: &Value, right: &Value) -> Result<Option<bool>> {
    Ok(left.downcast::<Str>().zip(right.downcast::<Str>()).map(|(left, right)| match op {
        CompareOp::Eq => left.equals(right),
        CompareOp::Ne => !left.equals(right),
        _ => op.holds(Some(left.text().cmp(&right.text()))),
    }))
}

comparisons!(COMPARISONS, Str, compare);

macro_rules! predicates {
    ($($name:ident $test:ident $doc:literal)*) => {
        #[methods(PREDICATES)]
        impl Str {$(
            #[doc = $doc]
            #[method]
            fn $name(&self) -> bool {
                !self.is_empty() && self.text().chars().all(unicode::$test)
            }
        )*}
    };
}

predicates! {
    isalpha is_alpha "Whether there are only letters, and at least one."
    isalnum is_alnum "Whether there are only letters and numerals, and at least one."
    isdecimal is_decimal "Whether there are only decimal digits, and at least one."
    isdigit is_digit "Whether there are only digits, and at least one."
    isnumeric is_numeric "Whether there are only numerals, and at least one."
    isspace is_space "Whether there is only whitespace, and at least one character."
}

fn join(vm: &Vm, separator: &Str, items: &[Value]) -> Result<Obj<Str>> {
    if let Some(index) = items.iter().position(|item| item.downcast::<Str>().is_none()) {
        let found = items[index].type_name();
        return Err(vm.type_error(format!("sequence item {index}: expected str instance, {found} found")));
    }
    let mut parts = items.iter().filter_map(Value::downcast::<Str>);
    match items.len() {
        1 => Ok(parts.next().map_or(Str::empty().to_obj(), |only| only.substring(vm, 0..only.len()))),
        _ => Str::join(vm, Some(separator), parts),
    }
}

#[inline(always)]
fn change_case(
    vm: &Vm,
    text: &Str,
    ascii: impl Fn(&u8) -> u8,
    general: fn(Text<'_>) -> TextBuilder,
) -> Result<Obj<Str>> {
    vm.check_memory(text.len(), 1)?;
    text.map_ascii(vm, |byte| ascii(&byte)).map_or_else(|| rebuild(vm, text, general), Ok)
}

fn rebuild(vm: &Vm, text: &Str, build: impl FnOnce(Text<'_>) -> TextBuilder) -> Result<Obj<Str>> {
    vm.check_memory(text.len(), 2 * text.width())?;
    Str::try_from_text(vm, build(text.text()).as_text())
}

/// Appends what a translation table makes of one character.
fn translate_character(vm: &Vm, table: &Value, code: u32, out: &mut TextBuilder) -> Result<()> {
    let mapped = match table.exact::<Dict>() {
        Some(table) => table.get(vm, &code.into())?,
        None => vm.suppress(&exc::LookupError, vm.get_item(table, &code.into()))?,
    };
    let Some(mapped) = mapped else {
        out.push(code);
        return Ok(());
    };
    if let Some(number) = mapped.as_int() {
        let code = number.to_i64().filter(|code| (0..0x110000).contains(code));
        out.push(code.ok_or_else(|| vm.value_error("character mapping must be in range(0x110000)"))? as u32);
    } else if !mapped.is_none() {
        let misuse = || vm.type_error("character mapping must return integer, None or str");
        vm.push_text(out, mapped.downcast::<Str>().ok_or_else(misuse)?.text())?;
    }
    Ok(())
}

#[methods(METHODS)]
impl Str {
    #[method(signature = "(object='', encoding='utf-8', errors='strict')")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        object: Option<&Value>,
        encoding: Option<&str>,
        errors: Option<&str>,
    ) -> Result<Obj<Str>> {
        let text = match object {
            None => Str::empty().to_obj(),
            Some(object) if encoding.or(errors).is_none() => vm.str(object)?,
            Some(object) if object.downcast::<Str>().is_some() => {
                return Err(vm.type_error("decoding str is not supported"));
            }
            Some(object) if !Buffer::is_supported(object) => {
                let found = object.type_name();
                return Err(vm.type_error(format!("decoding to str: need a bytes-like object, {found} found")));
            }
            Some(object) => {
                let (encoding, errors) = (encoding.unwrap_or("utf-8"), errors.unwrap_or("strict"));
                codecs::decode(vm, Buffer::get(vm, object)?.as_slice(), encoding, errors)?
            }
        };
        if class.is(Str::declared_type()) { Ok(text) } else { Str::new_as(vm, class, text.text()) }
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Obj<Str> {
        self.substring(vm, 0..self.len())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<Obj<Str>> {
        rebuild(vm, self, |text| {
            let mut out = TextBuilder::with_capacity(text.len() + 2);
            quote::repr_str(&mut out, text);
            out
        })
    }

    #[method]
    fn __hash__(&self) -> i64 {
        self.hash()
    }

    #[method]
    fn __add__(&self, vm: &Vm, value: &Value) -> Result<Obj<Str>> {
        let misuse = || vm.type_error(format!("can only concatenate str (not \"{}\") to str", value.type_name()));
        Str::concat(vm, [self, value.downcast().ok_or_else(misuse)?].into_iter())
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        let misuse =
            || vm.type_error(format!("'in <string>' requires string as left operand, not {}", key.type_name()));
        Ok(search::find(self.text(), key.downcast::<Str>().ok_or_else(misuse)?.text()).is_some())
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Value {
        if self.is_ascii() { AsciiIterator::over(vm, self.to_obj()) } else { StrIterator::over(vm, self.to_obj()) }
    }

    #[method]
    fn __format__(&self, vm: &Vm, format_spec: &Str) -> Result<Obj<Str>> {
        if format_spec.is_empty() {
            return vm.str(&self.into());
        }
        vm.check_memory(self.len(), self.width())?;
        let heap_name = self.class().is_heap_type().then(|| self.class().full_name());
        let (name, mut out) = (heap_name.as_deref().unwrap_or("str"), TextBuilder::with_capacity(self.len() + 32));
        Spec::parse(format_spec.text(), name)
            .and_then(|spec| format_text(&mut out, self.text(), &spec, &Context::new(name)))
            .map_err(|error| vm.numeric_error(error))?;
        Str::try_from_text(vm, out.as_text())
    }

    #[method]
    fn __getnewargs__(&self, vm: &Vm) -> (Obj<Str>,) {
        (Str::from_text(vm, self.text()),)
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        (if self.is_ascii() { 40 } else { 56 }) + (self.len() + 1) * self.width()
    }

    /// Replaces each field in braces with a formatted argument.
    #[method]
    fn format(&self, vm: &Vm, args: Args<'_>) -> Result<Obj<Str>> {
        format::render(vm, self.text(), Arguments::Call(args))
    }

    /// Like format, with the fields looked up in a mapping.
    #[method]
    fn format_map(&self, vm: &Vm, mapping: &Value) -> Result<Obj<Str>> {
        format::render(vm, self.text(), Arguments::Mapping(mapping))
    }

    /// The strings of an iterable, with this one between them.
    #[method]
    fn join(&self, vm: &Vm, iterable: &Value) -> Result<Obj<Str>> {
        super::shared::joined_items(vm, iterable)?.with_items(|items| join(vm, self, items)).0
    }

    /// The text as bytes.
    #[method(signature = "(encoding='utf-8', errors='strict')")]
    fn encode(&self, vm: &Vm, encoding: Option<&str>, errors: Option<&str>) -> Result<Obj<Bytes>> {
        codecs::encode(vm, self, encoding.unwrap_or("utf-8"), errors.unwrap_or("strict"))
    }

    /// A copy in lowercase.
    #[method]
    fn lower(&self, vm: &Vm) -> Result<Obj<Str>> {
        change_case(vm, self, u8::to_ascii_lowercase, unicode::lower)
    }

    /// A copy in uppercase.
    #[method]
    fn upper(&self, vm: &Vm) -> Result<Obj<Str>> {
        change_case(vm, self, u8::to_ascii_uppercase, unicode::upper)
    }

    /// A copy for comparing without regard to case.
    #[method]
    fn casefold(&self, vm: &Vm) -> Result<Obj<Str>> {
        change_case(vm, self, u8::to_ascii_lowercase, unicode::casefold)
    }

    /// A copy in which each word begins with a capital.
    #[method]
    fn title(&self, vm: &Vm) -> Result<Obj<Str>> {
        rebuild(vm, self, unicode::title)
    }

    /// A copy with a capital first and the rest in lowercase.
    #[method]
    fn capitalize(&self, vm: &Vm) -> Result<Obj<Str>> {
        rebuild(vm, self, unicode::capitalize)
    }

    /// A copy with uppercase and lowercase exchanged.
    #[method]
    fn swapcase(&self, vm: &Vm) -> Result<Obj<Str>> {
        rebuild(vm, self, unicode::swapcase)
    }

    /// Whether there are cased characters, all lowercase.
    #[method]
    fn islower(&self) -> bool {
        unicode::is_lower_text(self.text())
    }

    /// Whether there are cased characters, all uppercase.
    #[method]
    fn isupper(&self) -> bool {
        unicode::is_upper_text(self.text())
    }

    /// Whether there are words, each with a capital only at its start.
    #[method]
    fn istitle(&self) -> bool {
        unicode::is_title_text(self.text())
    }

    /// Whether this could be a name in Python, keywords included.
    #[method]
    fn isidentifier(&self) -> bool {
        unicode::is_identifier(self.text())
    }

    /// Whether repr would show every character as it is.
    #[method]
    fn isprintable(&self) -> bool {
        self.text().chars().all(unicode::is_printable)
    }

    /// Replaces each character that the table maps, by code point, to a string, a code point or None.
    #[method]
    fn translate(&self, vm: &Vm, table: &Value) -> Result<TextBuilder> {
        vm.check_memory(self.len(), 2 * self.width())?;
        // What each Latin-1 character became, if that was one ASCII character.
        let (mut known, mut out) = ([u8::MAX; 256], TextBuilder::with_capacity(self.len()));
        let mut rest = self.text();
        while let Some(code) = rest.get(0) {
            if let Text::Latin1(bytes) = rest
                && known[code as usize] < 0x80
            {
                let mut mapped = [u8::MAX; 32];
                mapped.iter_mut().zip(bytes).for_each(|(slot, &byte)| *slot = known[usize::from(byte)]);
                let count = Text::Latin1(&mapped).count_leading(|code| code < 0x80);
                out.push_text(Text::Latin1(&mapped[..count]));
                rest = rest.slice(count..);
                continue;
            }
            rest = rest.slice(1..);
            if let Some(&mapped @ ..0x80) = known.get(code as usize) {
                out.push(mapped.into());
                continue;
            }
            let start = out.len();
            translate_character(vm, table, code, &mut out)?;
            if let (Some(slot), Text::Latin1(&[mapped])) = (known.get_mut(code as usize), out.as_text().slice(start..))
            {
                *slot = mapped;
            }
        }
        Ok(out)
    }

    /// Makes a table for translate, from a dict or from strings to map from, to map to, and to delete.
    #[static_method]
    fn maketrans(vm: &Vm, x: &Value, y: Option<&Str>, z: Option<&Str>) -> Result<Obj<Dict>> {
        let table = Dict::new(vm);
        let Some(to) = y else {
            let misuse = || vm.type_error("if you give only one argument to maketrans it must be a dict");
            for (key, value) in x.exact::<Dict>().ok_or_else(misuse)?.iter() {
                match key.downcast::<Str>() {
                    Some(key) if key.len() == 1 => table.set(vm, &key.text().at(0).into(), value)?,
                    Some(_) => return Err(vm.value_error("string keys in translate table must be of length 1")),
                    None if key.is_int() => table.set(vm, &key, value)?,
                    None => return Err(vm.type_error("keys in translate table must be strings or integers")),
                }
            }
            return Ok(table);
        };
        let misuse = || vm.type_error("first maketrans argument must be a string if there is a second argument");
        let from = x.downcast::<Str>().ok_or_else(misuse)?;
        if from.len() != to.len() {
            return Err(vm.value_error("the first two maketrans arguments must have equal length"));
        }
        let deleted = z.into_iter().flat_map(|text| text.text().chars()).map(|code| (code, Value::none()));
        for (code, value) in from.text().chars().zip(to.text().chars().map(Value::from)).chain(deleted) {
            table.set(vm, &code.into(), value)?;
        }
        Ok(table)
    }
}
