//! Writes JSON values.

use hashbrown::HashSet;
use imugi_core::*;
use imugi_numeric::{float, int};
use imugi_scalars::DigitLimit;
use imugi_support::{add_note, call_with};

use super::strings::{encode_basestring, encode_basestring_ascii, quote};

const PLACE: &str = " while encoding a JSON object";

#[derive(Clone, Copy)]
enum Quoting {
    Ascii,
    Unicode,
    Custom,
}

/// make_encoder(markers, default, encoder, indent, key_separator, item_separator, sort_keys, skipkeys, allow_nan)
#[class(name = "_json.Encoder", methods = [ENCODER], gc)]
pub struct Encoder {
    default: Value,
    quote: Value,
    #[untraced]
    quoting: Quoting,
    indent: Option<Obj<Str>>,
    key_separator: Obj<Str>,
    item_separator: Obj<Str>,
    checks_cycles: bool,
    sorts_keys: bool,
    skips_keys: bool,
    allows_nan: bool,
}

/// The objects that are being written. Nesting is nearly always shallow enough to search.
#[derive(Default)]
struct Path {
    depth: usize,
    outer: [u64; 16],
    inner: Option<HashSet<u64>>,
}

impl Path {
    /// Returns false if the object is on the path already.
    #[inline]
    fn enter(&mut self, word: u64) -> bool {
        if self.outer.iter().take(self.depth).any(|&known| known == word) {
            return false;
        }
        self.depth += 1;
        match self.outer.get_mut(self.depth - 1) {
            Some(slot) => *slot = word,
            None => return self.inner.get_or_insert_default().insert(word),
        }
        true
    }

    #[inline]
    fn leave(&mut self, word: u64) {
        self.depth -= 1;
        if let Some(inner) = &mut self.inner {
            inner.remove(&word);
        }
    }
}

struct Writer<'a> {
    vm: &'a Vm,
    encoder: &'a Encoder,
    out: TextBuilder,
    level: usize,
    path: Path,
}

impl Writer<'_> {
    #[inline(always)]
    fn push(&mut self, ascii: &str) {
        self.out.push_text(Text::Latin1(ascii.as_bytes()));
    }

    #[inline]
    fn string(&mut self, string: &Str) -> Result<()> {
        self.vm.make_room(&mut self.out, string.len() * string.width().pow(2))?;
        match self.encoder.quoting {
            Quoting::Ascii => quote::<true>(&mut self.out, string.text()),
            Quoting::Unicode => quote::<false>(&mut self.out, string.text()),
            Quoting::Custom => {
                let quoted = call_with(self.vm, &self.encoder.quote, &string.into())?.into_obj::<Str>();
                let wrong = |found: Value| format!("encoder() must return a string, not {}", found.type_name());
                self.out.push_text(quoted.map_err(|found| self.vm.type_error(wrong(found)))?.text());
            }
        }
        Ok(())
    }

    /// Writes `None`, a bool or a number, and returns false for anything else.
    #[inline]
    fn atom(&mut self, value: &Value) -> Result<bool> {
        let vm = self.vm;
        if let Some(number) = value.as_small_int() {
            self.push(itoa::Buffer::new().format(number));
        } else if value.is_none() {
            self.push("null");
        } else if let Some(truth) = value.as_bool() {
            self.push(if truth { "true" } else { "false" });
        } else if let Some(number) = value.as_int() {
            let digits = int::to_decimal(&number.as_big(), vm.state::<DigitLimit>().get());
            self.push(&digits.map_err(|error| vm.numeric_error(error))?);
        } else {
            match value.as_float() {
                None => return Ok(false),
                Some(number) if number.is_finite() => float::push_repr(&mut self.out, number),
                Some(_) if !self.encoder.allows_nan => {
                    let found = vm.repr(value)?;
                    return Err(vm.value_error(format!("Out of range float values are not JSON compliant: {found}")));
                }
                Some(f64::INFINITY) => self.push("Infinity"),
                Some(f64::NEG_INFINITY) => self.push("-Infinity"),
                Some(_) => self.push("NaN"),
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn value(&mut self, value: &Value) -> Result<()> {
        match value.downcast::<Str>() {
            Some(string) => self.string(string),
            None if value.header().is_none() || value.as_bool().is_some() => self.atom(value).map(drop),
            None => self.other_value(value),
        }
    }

    fn other_value(&mut self, value: &Value) -> Result<()> {
        if let Some(dict) = value.downcast::<Dict>() {
            self.within(value, |writer| writer.object(dict))
        } else if let Some(list) = value.exact::<List>() {
            self.within(value, |writer| writer.array(value, list.iter()))
        } else if value.downcast::<List>().is_some() || value.downcast::<Tuple>().is_some() {
            let items = self.vm.to_tuple(value)?;
            self.within(value, |writer| writer.array(value, items.items().iter().cloned()))
        } else if self.atom(value)? {
            Ok(())
        } else {
            self.within(value, |writer| {
                let (vm, replacement) = (writer.vm, call_with(writer.vm, &writer.encoder.default, value)?);
                writer.value(&replacement).map_err(|_| note(vm, value, || Ok("object".into())))
            })
        }
    }

    #[inline(never)]
    fn within(&mut self, container: &Value, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (vm, checks_cycles) = (self.vm, self.encoder.checks_cycles);
        if checks_cycles && !self.path.enter(container.word()) {
            return Err(vm.value_error("Circular reference detected"));
        }
        vm.descend(PLACE, || write(self))?;
        if checks_cycles {
            self.path.leave(container.word());
        }
        Ok(())
    }

    #[inline(always)]
    fn break_line(&mut self) {
        if let Some(indent) = &self.encoder.indent {
            self.indent(indent);
        }
    }

    #[inline(never)]
    fn indent(&mut self, indent: &Str) {
        self.push("\n");
        (0..self.level).for_each(|_| self.out.push_text(indent.text()));
    }

    #[inline(always)]
    fn begin_item(&mut self, count: &mut usize) {
        match *count {
            0 => self.level += 1,
            _ => self.out.push_text(self.encoder.item_separator.text()),
        }
        *count += 1;
        self.break_line();
    }

    #[inline(always)]
    fn close(&mut self, count: usize, bracket: char) {
        if count > 0 {
            self.level -= 1;
            self.break_line();
        }
        self.out.push_char(bracket);
    }

    fn array(&mut self, array: &Value, items: impl Iterator<Item = Value>) -> Result<()> {
        let (vm, mut count) = (self.vm, 0);
        self.out.push_char('[');
        for item in items {
            vm.make_room(&mut self.out, 0)?;
            self.begin_item(&mut count);
            self.value(&item).map_err(|_| note(vm, array, || Ok(format!("item {}", count - 1))))?;
        }
        self.close(count, ']');
        Ok(())
    }

    /// The text that stands for a key that is no string, or `None` to skip it.
    fn convert_key(&mut self, key: &Value) -> Result<Option<Obj<Str>>> {
        let mut writer = Writer { out: TextBuilder::new(), path: Path::default(), ..*self };
        if writer.atom(key)? {
            return Ok(Some(Str::from_text(self.vm, writer.out.as_text())));
        }
        let complaint = || format!("keys must be str, int, float, bool or None, not {}", key.type_name());
        if self.encoder.skips_keys { Ok(None) } else { Err(self.vm.type_error(complaint())) }
    }

    #[inline]
    fn member(&mut self, object: &Dict, count: &mut usize, key: &Value, value: &Value) -> Result<()> {
        let (vm, converted);
        let name = match key.downcast::<Str>() {
            Some(name) => name,
            None => {
                converted = self.convert_key(key)?;
                let Some(name) = &converted else { return Ok(()) };
                name
            }
        };
        vm = self.vm;
        self.begin_item(count);
        self.string(name)?;
        self.out.push_text(self.encoder.key_separator.text());
        self.value(value).map_err(|_| note(vm, &object.into(), || Ok(format!("item {}", vm.repr(key)?))))
    }

    fn object(&mut self, object: &Dict) -> Result<()> {
        let (vm, mut count, is_exact) = (self.vm, 0, object.class().is(Dict::declared_type()));
        self.out.push_char('{');
        if object.is_empty() || is_exact && !self.encoder.sorts_keys {
            object.iter().try_for_each(|(key, value)| self.member(object, &mut count, &key, &value))?;
        } else if is_exact && object.iter().all(|(key, _)| key.exact::<Str>().is_some()) {
            let mut members: Vec<_> = object.iter().collect();
            members.sort_unstable_by(|left, right| left.0.exact().map(Str::text).cmp(&right.0.exact().map(Str::text)));
            members.iter().try_for_each(|(key, value)| self.member(object, &mut count, key, value))?;
        } else {
            let members = vm.to_list(&vm.call_method(&object.into(), name!("items"), &[])?)?;
            if self.encoder.sorts_keys {
                imugi_types::sort_list(vm, &members, None, false)?;
            }
            for member in members.iter() {
                let Some([key, value]) = member.downcast().map(Tuple::items) else {
                    return Err(vm.value_error("items must return 2-tuples"));
                };
                self.member(object, &mut count, key, value)?;
            }
        }
        self.close(count, '}');
        Ok(())
    }
}

#[cold]
fn note(vm: &Vm, container: &Value, part: impl FnOnce() -> Result<String>) -> Raised {
    add_note(vm, || Ok(format!("when serializing {} {}", container.class().dotted_name(vm), part()?)))
}

#[methods(ENCODER)]
impl Encoder {
    #[method(
        signature = "(markers, default, encoder, indent, key_separator, item_separator, sort_keys, skipkeys, allow_nan)"
    )]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        markers: &Value,
        default: Value,
        encoder: Value,
        indent: &Value,
        key_separator: &Str,
        item_separator: &Str,
        sorts_keys: bool,
        skips_keys: bool,
        allows_nan: bool,
    ) -> Result<Obj<Encoder>> {
        let wrong = |position: u8, kind: &str, found: &Value| {
            vm.type_error(format!(
                "make_encoder() argument {position} must be {kind} or None, not {}",
                found.type_name()
            ))
        };
        if !markers.is_none() && markers.downcast::<Dict>().is_none() {
            return Err(wrong(1, "dict", markers));
        }
        if !indent.is_none() && indent.downcast::<Str>().is_none() {
            return Err(wrong(4, "str", indent));
        }
        let quoting = match encoder.exact::<BuiltinFunction>() {
            Some(function) if std::ptr::eq(function.native, encode_basestring_ascii::NATIVE) => Quoting::Ascii,
            Some(function) if std::ptr::eq(function.native, encode_basestring::NATIVE) => Quoting::Unicode,
            _ => Quoting::Custom,
        };
        Ok(vm.alloc(Encoder {
            head: Header::new(),
            default,
            quote: encoder,
            quoting,
            indent: indent.downcast().map(Str::to_obj),
            key_separator: key_separator.to_obj(),
            item_separator: item_separator.to_obj(),
            checks_cycles: !markers.is_none(),
            sorts_keys,
            skips_keys,
            allows_nan,
        }))
    }

    #[method(signature = "(obj, _current_indent_level)")]
    fn __call__(&self, vm: &Vm, obj: &Value, level: isize) -> Result<(TextBuilder,)> {
        let (out, level) = (TextBuilder::with_capacity(512), level.max(0) as usize);
        if let Some(indent) = self.indent.as_ref().filter(|_| level > 0) {
            vm.check_memory(level, indent.len().max(1))?;
        }
        let mut writer = Writer { vm, encoder: self, out, level, path: Path::default() };
        writer.value(obj)?;
        Ok((writer.out,))
    }
}
