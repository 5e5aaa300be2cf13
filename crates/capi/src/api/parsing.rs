//! `PyArg_ParseTuple` and its relatives. They return whether they succeeded.

use imugi_scalars::{Buffer, ByteArray};

use super::buffers::{CBuffer, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer, WRITABLE};
use super::dicts::borrow_item;
use super::integers::{PyLong_AsLong, low_bits};
use super::memory::copy_for_c;
use crate::prelude::*;
use crate::types::call_c;

/// The length of the first unit of a format, or 0 at its end.
fn unit_length(format: &[u8]) -> usize {
    match format {
        [] | [b':' | b';' | b')', ..] => 0,
        [b'(', inner @ ..] => units(inner).map(<[u8]>::len).sum::<usize>() + 2,
        [b'e', _, b'#', ..] => 3,
        [b'e', _, ..] | [_, b'#' | b'*' | b'!' | b'&', ..] => 2,
        _ => 1,
    }
    .min(format.len())
}

fn units(mut format: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || format.split_off(..unit_length(format)).filter(|unit| !unit.is_empty()))
}

fn is_marker(unit: &[u8]) -> bool {
    matches!(unit, b"|" | b"$")
}

/// Why an argument was refused.
enum Refusal {
    Raised,
    /// What it should have been.
    Expected(String),
}

impl From<Raised> for Refusal {
    fn from(Raised: Raised) -> Refusal {
        Refusal::Raised
    }
}

struct Parser<'a> {
    vm: &'a Vm,
    format: &'static [u8],
    list: &'a mut VaList,
    /// What has to be undone if a later argument fails.
    cleanups: Vec<Box<dyn FnOnce()>>,
}

impl Parser<'_> {
    fn put<T>(&mut self, value: T) -> Result<(), Refusal> {
        self.list.next::<Out<T>>().set(value);
        Ok(())
    }

    /// The text after a `:` or a `;`.
    fn note(&self, mark: u8) -> Option<String> {
        let start = units(self.format).map(<[u8]>::len).sum();
        self.format[start..].strip_prefix(&[mark]).map(|text| String::from_utf8_lossy(text).into())
    }

    fn callee(&self) -> String {
        self.note(b':').map_or("function".into(), |name| name + "()")
    }

    fn complain(&self, problem: String) -> Raised {
        self.vm.type_error(self.note(b';').unwrap_or_else(|| format!("{} {problem}", self.callee())))
    }

    fn skip(&mut self, unit: &[u8]) {
        let pointers = match unit {
            [b'(', inner @ ..] => return units(inner).for_each(|unit| self.skip(unit)),
            [_, b'*'] => 1,
            _ => unit.len(),
        };
        (0..pointers).for_each(|_| _ = self.list.next::<usize>());
    }

    fn ranged<T: TryFrom<i64>>(&mut self, object: Ref, name: &str) -> Result<(), Refusal> {
        let number = PyLong_AsLong(self.vm, Some(object))?;
        let limit = if number < 0 { "less than minimum" } else { "greater than maximum" };
        self.put(T::try_from(number).map_err(|_| self.vm.overflow_error(format!("{name} is {limit}")))?)
    }

    fn instance(&mut self, object: Ref, class: &Type) -> Result<(), Refusal> {
        if object.class().is_subtype(class) { self.put(object) } else { Err(Refusal::Expected(class.full_name())) }
    }

    /// `s`, `y` and `z`, perhaps with `#`.
    fn text(&mut self, code: u8, has_length: bool, object: Ref) -> Result<(), Refusal> {
        let bytes = match object.get::<Str>() {
            None if code == b'z' && object.is_none() => None,
            Some(text) if code != b'y' => Some(text.utf8(self.vm)?.as_bytes()),
            None if code != b'y' && !has_length => {
                return Err(Refusal::Expected(if code == b'z' { "str or None" } else { "str" }.into()));
            }
            // The pointer outlives the export, so the memory must be such as never moves.
            _ if object.class().has(Special::ReleaseBuffer) => {
                return Err(Refusal::Expected("read-only bytes-like object".into()));
            }
            // SAFETY: as above.
            _ => Some(unsafe { &*std::ptr::from_ref(Buffer::get(self.vm, &object)?.as_slice()) }),
        };
        if !has_length && bytes.is_some_and(|bytes| bytes.contains(&0)) {
            return Err(self
                .vm
                .value_error(if code == b'y' { "embedded null byte" } else { "embedded null character" })
                .into());
        }
        self.put(bytes.map_or(std::ptr::null(), <[u8]>::as_ptr))?;
        if has_length { self.put(bytes.map_or(0, <[u8]>::len)) } else { Ok(()) }
    }

    fn buffer(&mut self, code: u8, object: Ref) -> Result<(), Refusal> {
        let (vm, place) = (self.vm, self.list.next::<*mut CBuffer>());
        // SAFETY: both are the pointer that C passed.
        let out = unsafe { std::mem::transmute::<*mut CBuffer, Out<CBuffer>>(place) };
        match (code, object.get::<Str>()) {
            (b'z', None) if object.is_none() => PyBuffer_FillInfo(vm, out, None, std::ptr::null_mut(), 0, 1, 0)?,
            (b's' | b'z', Some(text)) => PyBuffer_FillInfo(
                vm,
                out,
                Some(object),
                text.utf8(vm)?.as_ptr().cast_mut(),
                text.utf8(vm)?.len(),
                1,
                0,
            )?,
            (b'w', _) => super::quietly(vm, || PyObject_GetBuffer(vm, object, out, WRITABLE))
                .ok_or(Refusal::Expected("read-write bytes-like object".into()))?,
            _ => PyObject_GetBuffer(vm, object, out, 0)?,
        }
        // SAFETY: it has just been filled.
        self.cleanups.push(Box::new(move || PyBuffer_Release(unsafe { &mut *place })));
        Ok(())
    }

    /// `es` and `et`, perhaps with `#`.
    fn encoded(&mut self, accepts_bytes: bool, has_length: bool, object: Ref) -> Result<(), Refusal> {
        let (vm, encoding, place) = (self.vm, self.list.next(), self.list.next::<CArray<*mut u8>>());
        let bytes = match object.get::<Str>() {
            Some(_) => super::codecs::PyUnicode_AsEncodedString(vm, object, encoding, None)?.as_slice().to_vec(),
            None if accepts_bytes && (object.get::<Bytes>().is_some() || object.get::<ByteArray>().is_some()) => {
                Buffer::get(vm, &object)?.to_vec()
            }
            None => {
                return Err(Refusal::Expected(if accepts_bytes { "str, bytes or bytearray" } else { "str" }.into()));
            }
        };
        let (place, length) =
            (&mut place.take_mut(1)[0], has_length.then(|| &mut self.list.next::<CArray<usize>>().take_mut(1)[0]));
        match &length {
            None if bytes.contains(&0) => return Err(Refusal::Expected("encoded string without null bytes".into())),
            Some(room) if !place.is_null() && bytes.len() >= **room => {
                return Err(vm.value_error("encoded string too long").into());
            }
            // SAFETY: C passed a buffer, and it has room.
            Some(_) if !place.is_null() => unsafe {
                place.copy_from([&bytes[..], &[0]].concat().as_ptr(), bytes.len() + 1)
            },
            _ => *place = copy_for_c(vm, &bytes),
        }
        length.into_iter().for_each(|length| *length = bytes.len());
        Ok(())
    }

    fn sequence(&mut self, inner: &[u8], object: Ref) -> Result<(), Refusal> {
        let (vm, count) = (self.vm, units(inner).count());
        let is_sequence = super::sequences::PySequence_Check(object)
            && object.get::<Bytes>().is_none()
            && object.get::<Str>().is_none();
        if !is_sequence || vm.len(&object)? != count {
            return Err(Refusal::Expected(format!(
                "{count}-item {}",
                if object.get::<Tuple>().is_some() { "tuple" } else { "sequence" }
            )));
        }
        units(inner).zip(0..).try_for_each(|(unit, index)| {
            self.convert(unit, Lent::new(&vm.get_item(&object, &Value::from(index))?).get())
        })
    }

    fn convert(&mut self, unit: &[u8], object: Ref) -> Result<(), Refusal> {
        let vm = self.vm;
        match *unit {
            [b'O'] => self.put(object),
            [b'O', b'!'] => self.list.next::<Option<&Type>>().map_or(Ok(()), |class| self.instance(object, class)),
            [b'O', b'&'] => {
                let (convert, place) = (self.list.next::<usize>(), self.list.next::<usize>());
                let call = move |object| call_c!(convert, fn(Option<Ref>, usize) -> c_int, object, place);
                match call(Some(object)) {
                    0 if vm.exception.is_set() => return Err(Refusal::Raised),
                    0 => return Err(Refusal::Expected("(unspecified)".into())),
                    0x20000 => self.cleanups.push(Box::new(move || _ = call(None))),
                    _ => {}
                }
                Ok(())
            }
            [b'b'] => self.ranged::<u8>(object, "unsigned byte integer"),
            [b'h'] => self.ranged::<i16>(object, "signed short integer"),
            [b'i'] => self.ranged::<i32>(object, "signed integer"),
            [b'l' | b'L' | b'n'] => self.put(PyLong_AsLong(vm, Some(object))?),
            [b'B'] => self.put(low_bits(vm, &object)? as u8),
            [b'H'] => self.put(low_bits(vm, &object)? as u16),
            [b'I'] => self.put(low_bits(vm, &object)? as u32),
            [b'k' | b'K'] => self.put(low_bits(vm, &object)?),
            [b'p'] => self.put(c_int::from(vm.is_true(&object)?)),
            [b'f'] => self.put(vm.to_float(&object)? as f32),
            [b'd'] => self.put(vm.to_float(&object)?),
            [b'D'] => self.put(super::floats::PyComplex_AsCComplex(vm, object)?),
            [b'c'] => match object
                .get::<Bytes>()
                .map(|bytes| bytes.as_slice().to_vec())
                .or_else(|| Some(object.get::<ByteArray>()?.hold().to_vec()))
                .as_deref()
            {
                Some(&[byte]) => self.put(byte),
                _ => Err(Refusal::Expected("a byte string of length 1".into())),
            },
            [b'C'] => self.put(
                object
                    .get::<Str>()
                    .filter(|text| text.len() == 1)
                    .ok_or(Refusal::Expected("a unicode character".into()))?
                    .text()
                    .at(0),
            ),
            [b'S'] => self.instance(object, Bytes::type_object()),
            [b'Y'] => self.instance(object, ByteArray::type_object()),
            [b'U'] => self.instance(object, Str::type_object()),
            [code @ (b's' | b'y' | b'z' | b'w'), b'*'] => self.buffer(code, object),
            [code @ (b's' | b'y' | b'z'), ..] => self.text(code, unit.len() == 2, object),
            [b'e', kind, ..] => self.encoded(kind == b't', unit.len() == 3, object),
            [b'(', ref inner @ ..] => self.sequence(inner, object),
            _ => Err(vm.system_error(format!("bad format unit '{}'", unit.escape_ascii())).into()),
        }
    }

    fn argument(&mut self, unit: &[u8], object: Ref, which: impl FnOnce() -> String) -> Result<()> {
        self.convert(unit, object).map_err(|refusal| {
            let Refusal::Expected(wanted) = refusal else { return Raised };
            let (callee, found) = (
                self.note(b':').map(|name| name + "() "),
                if object.is_none() { "None".into() } else { object.type_name() },
            );
            let usual = || format!("{}argument {} must be {wanted}, not {found}", callee.unwrap_or_default(), which());
            self.vm.type_error(self.note(b';').unwrap_or_else(usual))
        })
    }

    /// How many parameters come before a marker.
    fn count_before(&self, marker: &[u8]) -> usize {
        units(self.format).take_while(|unit| *unit != marker).filter(|unit| !is_marker(unit)).count()
    }

    fn positional(&mut self, args: &[Value]) -> Result<()> {
        let (least, most, given) = (self.count_before(b"|"), self.count_before(b""), args.len());
        if !(least..=most).contains(&given) {
            let (bound, limit) = if least == most {
                ("exactly", most)
            } else if given < least {
                ("at least", least)
            } else {
                ("at most", most)
            };
            return Err(self.complain(format!("takes {bound} {limit} argument{} ({given} given)", plural(limit))));
        }
        let mut pairs =
            units(self.format).filter(|unit| !is_marker(unit)).zip(args.iter().filter_map(Ref::of)).zip(1..);
        pairs.try_for_each(|((unit, object), position)| self.argument(unit, object, || format!("{position}")))
    }

    fn with_keywords(&mut self, args: &[Value], keywords: Option<&Dict>, names: &[&'static [u8]]) -> Result<()> {
        let (vm, required, given) = (self.vm, self.count_before(b"|").min(names.len()), args.len());
        let (mut left, most) = (keywords.map_or(0, Dict::len), self.count_before(b"$").min(names.len()));
        if given + left > names.len() {
            let kind = if given == 0 { "keyword " } else { "" };
            return Err(self.complain(format!(
                "takes at most {} {kind}argument{} ({} given)",
                names.len(),
                plural(names.len()),
                given + left
            )));
        } else if given > most {
            let bound = if required < most { "at most" } else { "exactly" };
            return Err(
                self.complain(format!("takes {bound} {most} positional argument{} ({given} given)", plural(most)))
            );
        }
        let shown = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        for (position, (unit, name)) in units(self.format).filter(|unit| !is_marker(unit)).zip(names).enumerate() {
            let named = keywords.filter(|_| left > 0 && position >= given && !name.is_empty());
            let named = named
                .map(|keywords| borrow_item(vm, keywords, Str::new(vm, &shown(name)).as_value()))
                .transpose()?
                .flatten();
            left -= usize::from(named.is_some());
            match args.get(position).and_then(Ref::of).or(named) {
                Some(object) => self.argument(unit, object, || {
                    if named.is_some() { format!("'{}'", shown(name)) } else { (position + 1).to_string() }
                })?,
                None if position < required && name.is_empty() => {
                    let least = names[..required].iter().take_while(|name| name.is_empty()).count();
                    return Err(self.complain(format!(
                        "takes at least {least} positional argument{} ({given} given)",
                        plural(least)
                    )));
                }
                None if position < required => {
                    return Err(self.complain(format!(
                        "missing required argument '{}' (pos {})",
                        shown(name),
                        position + 1
                    )));
                }
                None if left == 0 => break,
                None => self.skip(unit),
            }
        }
        keywords.filter(|_| left > 0).map_or(Ok(()), |keywords| Err(self.unused_keyword(keywords, names, given)))
    }

    fn unused_keyword(&self, keywords: &Dict, names: &[&[u8]], given: usize) -> Raised {
        for key in keywords.keys() {
            let Some(key) = key.downcast::<Str>().map(Str::to_string) else {
                return self.vm.type_error("keywords must be strings");
            };
            return self.vm.type_error(match names.iter().position(|name| *name == key.as_bytes()) {
                Some(position) if position >= given => continue,
                Some(position) => {
                    format!("argument for {} given by name ('{key}') and position ({})", self.callee(), position + 1)
                }
                None => format!(
                    "{} got an unexpected keyword argument '{key}'",
                    self.note(b':').map_or("this function".into(), |name| name + "()")
                ),
            });
        }
        self.complain("got an invalid keyword argument".into())
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

fn parse(vm: &Vm, format: CText, list: &mut VaList, how: impl FnOnce(&mut Parser<'_>) -> Result<()>) -> bool {
    let mut parser = Parser { vm, format: format.bytes(), list, cleanups: Vec::new() };
    how(&mut parser).inspect_err(|_| parser.cleanups.into_iter().for_each(|cleanup| cleanup())).is_ok()
}

#[api(also = "_PyArg_VaParse_SizeT", variadic = "PyArg_ParseTuple _PyArg_ParseTuple_SizeT")]
fn PyArg_VaParse(vm: &Vm, args: Ref, format: CText, list: &mut VaList) -> bool {
    parse(vm, format, list, |parser| parser.positional(args.expect::<Tuple>(vm)?.items()))
}

#[api(variadic = "PyArg_Parse _PyArg_Parse_SizeT")]
fn PyArg_Parse(vm: &Vm, object: Option<Ref>, format: CText, list: &mut VaList) -> bool {
    parse(vm, format, list, |parser| parser.positional(object.as_deref().map_or(&[], std::slice::from_ref)))
}

#[api(
    also = "_PyArg_VaParseTupleAndKeywords_SizeT",
    variadic = "PyArg_ParseTupleAndKeywords _PyArg_ParseTupleAndKeywords_SizeT"
)]
fn PyArg_VaParseTupleAndKeywords(
    vm: &Vm,
    args: Ref,
    keywords: Option<&Dict>,
    format: CText,
    names: CArray<Option<CText>>,
    list: &mut VaList,
) -> bool {
    let names: smallvec::SmallVec<[_; 12]> = names.until(Option::is_none).flatten().map(|name| name.bytes()).collect();
    parse(vm, format, list, |parser| parser.with_keywords(args.expect::<Tuple>(vm)?.items(), keywords, &names))
}

#[api(variadic = "PyArg_UnpackTuple")]
fn PyArg_UnpackTuple(vm: &Vm, args: Ref, name: Option<CText>, least: usize, most: usize, list: &mut VaList) -> bool {
    let Ok(args) = args.expect(vm).map(Tuple::items) else { return false };
    if (least..=most).contains(&args.len()) {
        args.iter().for_each(|argument| list.next::<Out<Option<Ref>>>().set(Ref::of(argument)));
        return true;
    }
    let (bound, limit) = if least == most {
        ("", most)
    } else if args.len() < least {
        ("at least ", least)
    } else {
        ("at most ", most)
    };
    vm.type_error(match name {
        Some(name) => format!("{} expected {bound}{limit} argument{}, got {}", name.lossy(), plural(limit), args.len()),
        None => format!("unpacked tuple should have {bound}{limit} element{}, but has {}", plural(limit), args.len()),
    });
    false
}

#[api]
fn PyArg_ValidateKeywordArguments(vm: &Vm, keywords: &Dict) -> bool {
    let other = keywords.iter().find(|(key, _)| key.downcast::<Str>().is_none());
    other.map(|_| vm.type_error("keywords must be strings")).is_none()
}
