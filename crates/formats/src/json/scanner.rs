//! Reads JSON values.

use imugi_core::*;
use imugi_scalars::{KeyTrail, Keys};
use imugi_support::{call_with, non_none, text};
use imugi_text::{Unit, with_units};

use super::strings::{plain_length, unquote};
use super::{decode_error, string_argument};

/// make_scanner(context) -> a function that reads the JSON value at a position in a string
#[class(name = "_json.Scanner", methods = [SCANNER], gc)]
pub struct Scanner {
    strict: bool,
    object_hook: Option<Value>,
    pairs_hook: Option<Value>,
    parse_float: Value,
    parse_int: Value,
    parse_constant: Value,
}

/// Only keys that need no escapes are kept here, so one that matches the document is just what it says.
#[derive(Default)]
struct PlainKeys(Keys);

struct Reader<'a, U> {
    vm: &'a Vm,
    scanner: &'a Scanner,
    keys: &'a Keys,
    trail: KeyTrail,
    document: &'a Str,
    units: &'a [U],
    at: usize,
    /// The items of the containers that are open, so that each is allocated once, at its size.
    items: Vec<Value>,
}

#[inline(always)]
fn is_class(parser: &Value, class: &Type) -> bool {
    parser.word() == class.address() as u64
}

impl<U: Unit> Reader<'_, U> {
    /// The character at a position as a byte, with 0 for the end and 255 for anything wider.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.units.get(at).map_or(0, |unit| unit.code().min(0xff) as u8)
    }

    #[inline(always)]
    fn skip_space(&mut self) -> u8 {
        let mut at = self.at;
        while let byte @ ..=b' ' = self.byte(at)
            && matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
        {
            at += 1;
        }
        self.at = at;
        self.byte(at)
    }

    #[cold]
    fn error(&self, message: &str) -> Raised {
        decode_error(self.vm, message, self.document, self.at)
    }

    #[inline]
    fn take(&mut self, word: &str) -> bool {
        let is_there = word.bytes().enumerate().all(|(offset, byte)| self.byte(self.at + offset) == byte);
        is_there.then(|| self.at += word.len()).is_some()
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Obj<Str>> {
        let string;
        (string, self.at) = unquote(self.vm, self.document, self.units, self.at + 1, self.scanner.strict)?;
        Ok(string)
    }

    #[inline(always)]
    fn key(&mut self) -> Result<Obj<Str>> {
        let content = &self.units[self.at + 1..];
        let is_there = |key: &Str| {
            content.get(key.len()).is_some_and(|unit| unit.code() == u32::from('"'))
                && U::text(&content[..key.len()]) == key.text()
        };
        if let Some(key) = self.keys.predict(&mut self.trail, is_there) {
            self.at += key.len() + 2;
            return Ok(key);
        }
        let length = plain_length::<U, false>(content);
        if self.byte(self.at + 1 + length) != b'"' {
            return self.string();
        }
        self.at += length + 2;
        Ok(self.keys.follow(self.vm, &mut self.trail, &content[..length]))
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Value> {
        match self.byte(self.at) {
            b'"' => Ok(self.string()?.into()),
            b'0'..=b'9' => self.number(false),
            _ => self.other_value(),
        }
    }

    fn other_value(&mut self) -> Result<Value> {
        match self.byte(self.at) {
            b'{' => self.vm.descend(" while decoding a JSON object from a unicode string", || self.object()),
            b'[' => self.vm.descend(" while decoding a JSON array from a unicode string", || self.array()),
            b'n' if self.take("null") => Ok(Value::none()),
            b't' if self.take("true") => Ok(true.into()),
            b'f' if self.take("false") => Ok(false.into()),
            b'-' if self.byte(self.at + 1).is_ascii_digit() => self.number(true),
            _ => self.constant(),
        }
    }

    #[cold]
    fn constant(&mut self) -> Result<Value> {
        let name = ["NaN", "Infinity", "-Infinity"].into_iter().find(|name| self.take(name));
        let name = name.ok_or_else(|| self.vm.stop_iteration(self.at.into()))?;
        call_with(self.vm, &self.scanner.parse_constant, &text(self.vm, name))
    }

    /// Appends digits to a number, which wraps if they are too many, and returns where they end.
    #[inline(always)]
    fn digits(&self, mut at: usize, number: &mut u64) -> usize {
        while let digit @ b'0'..=b'9' = self.byte(at) {
            *number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn number(&mut self, is_negative: bool) -> Result<Value> {
        let (first, mut mantissa) = (self.at + usize::from(is_negative), 0);
        let end = if self.byte(first) == b'0' { first + 1 } else { self.digits(first, &mut mantissa) };
        if end - first <= 18
            && !matches!(self.byte(end), b'.' | b'e' | b'E')
            && is_class(&self.scanner.parse_int, Int::declared_type())
        {
            self.at = end;
            return Ok(if is_negative { -(mantissa as i64) } else { mantissa as i64 }.into());
        }
        self.rest_of_number(first..end, mantissa)
    }

    /// Goes on from the digits before any point.
    fn rest_of_number(&mut self, whole: std::ops::Range<usize>, mut mantissa: u64) -> Result<Value> {
        /// Each is exact, so dividing an exact mantissa by it rounds correctly.
        const POWERS: [f64; 16] = [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        let (start, first, whole_end) = (self.at, whole.start, whole.end);
        let is_negative = first > start;
        let has_point = self.byte(whole_end) == b'.' && self.byte(whole_end + 1).is_ascii_digit();
        let fraction_end = if has_point { self.digits(whole_end + 1, &mut mantissa) } else { whole_end };
        self.at = fraction_end;
        if matches!(self.byte(self.at), b'e' | b'E') {
            let exponent = self.at + if matches!(self.byte(self.at + 1), b'+' | b'-') { 2 } else { 1 };
            if self.byte(exponent).is_ascii_digit() {
                self.at = self.digits(exponent, &mut 0);
            }
        }
        let source = U::text(&self.units[start..self.at]);
        let parser = if self.at == whole_end { &self.scanner.parse_int } else { &self.scanner.parse_float };
        if self.at != whole_end && is_class(parser, Float::declared_type()) {
            if self.at == fraction_end && fraction_end - first <= POWERS.len() {
                let magnitude = mantissa as f64 / POWERS[fraction_end - whole_end - 1];
                return Ok(if is_negative { -magnitude } else { magnitude }.into());
            }
            return imugi_numeric::float::parse(source).into_result(self.vm);
        }
        call_with(self.vm, parser, Str::from_text(self.vm, source).as_value())
    }

    /// Reads items up to `close`, and returns where they begin in `items`.
    #[inline(always)]
    fn sequence(&mut self, close: u8, kind: &str, item: impl Fn(&mut Self) -> Result<()>) -> Result<usize> {
        let start = self.items.len();
        self.at += 1;
        let mut next = self.skip_space();
        while next != close {
            item(self)?;
            next = self.skip_space();
            if next == b',' {
                let comma = self.at;
                self.at += 1;
                if self.skip_space() == close {
                    self.at = comma;
                    return Err(self.error(&format!("Illegal trailing comma before end of {kind}")));
                }
            } else if next != close {
                return Err(self.error("Expecting ',' delimiter"));
            }
        }
        self.at += 1;
        Ok(start)
    }

    #[inline(always)]
    fn push_value(&mut self) -> Result<()> {
        let value = self.value()?;
        if self.items.len() == self.items.capacity() {
            self.vm.check_memory(self.items.len(), 4 * size_of::<Value>())?;
        }
        self.items.push(value);
        self.vm.check_shortage()
    }

    #[inline(never)]
    fn array(&mut self) -> Result<Value> {
        let start = self.sequence(b']', "array", Self::push_value)?;
        Ok(List::new(self.vm, self.items.drain(start..)).into())
    }

    #[inline(always)]
    fn push_member(&mut self) -> Result<()> {
        if self.byte(self.at) != b'"' {
            return Err(self.error("Expecting property name enclosed in double quotes"));
        }
        let key = self.key()?;
        self.items.push(key.into());
        if self.skip_space() != b':' {
            return Err(self.error("Expecting ':' delimiter"));
        }
        self.at += 1;
        self.skip_space();
        self.push_value()
    }

    #[inline(never)]
    fn object(&mut self) -> Result<Value> {
        let outer = self.trail;
        self.trail = outer.nested();
        let (vm, start) = (self.vm, self.sequence(b'}', "object", Self::push_member)?);
        self.trail = outer;
        if let Some(hook) = &self.scanner.pairs_hook {
            let pairs: Vec<Value> =
                self.items[start..].chunks(2).map(|pair| Tuple::from_slice(vm, pair).into()).collect();
            self.items.truncate(start);
            return call_with(vm, hook, List::new(vm, pairs).as_value());
        }
        let mut items = self.items.drain(start..);
        let dict = Dict::with_capacity(vm, items.len() / 2);
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            dict.set(vm, &key, value)?;
        }
        match &self.scanner.object_hook {
            Some(hook) => call_with(vm, hook, dict.as_value()),
            None => Ok(dict.into()),
        }
    }
}

#[methods(SCANNER)]
impl Scanner {
    #[method(signature = "(context)")]
    fn __new__(_class: &Type, vm: &Vm, context: &Value) -> Result<Obj<Scanner>> {
        Ok(vm.alloc(Scanner {
            head: Header::new(),
            strict: vm.is_true(&vm.get_attr(context, name!("strict"))?)?,
            object_hook: non_none(&vm.get_attr(context, name!("object_hook"))?),
            pairs_hook: non_none(&vm.get_attr(context, name!("object_pairs_hook"))?),
            parse_float: vm.get_attr(context, name!("parse_float"))?,
            parse_int: vm.get_attr(context, name!("parse_int"))?,
            parse_constant: vm.get_attr(context, name!("parse_constant"))?,
        }))
    }

    #[method(signature = "(string, idx)")]
    fn __call__(&self, vm: &Vm, string: &Value, idx: isize) -> Result<(Value, usize)> {
        let (document, keys) = (string_argument(vm, string)?, &vm.state::<PlainKeys>().0);
        let at = usize::try_from(idx).map_err(|_| vm.value_error("idx cannot be negative"))?;
        with_units!(document.text(), |units| {
            let mut reader = Reader {
                vm,
                scanner: self,
                keys,
                trail: KeyTrail::default(),
                document,
                units,
                at,
                items: Vec::with_capacity(96),
            };
            Ok((reader.value()?, reader.at))
        })
    }

    #[getter]
    fn strict(&self) -> bool {
        self.strict
    }

    #[getter]
    fn object_hook(&self) -> Option<&Value> {
        self.object_hook.as_ref()
    }

    #[getter]
    fn object_pairs_hook(&self) -> Option<&Value> {
        self.pairs_hook.as_ref()
    }

    #[getter]
    fn parse_float(&self) -> &Value {
        &self.parse_float
    }

    #[getter]
    fn parse_int(&self) -> &Value {
        &self.parse_int
    }

    #[getter]
    fn parse_constant(&self) -> &Value {
        &self.parse_constant
    }
}
