//! `PyUnicode_FromFormat` and its relatives.

use imugi_core::{Text, TextBuilder};

use super::codecs::from_utf8;
use crate::prelude::*;

#[derive(Default)]
struct Conversion {
    is_left: bool,
    has_zeros: bool,
    is_alternate: bool,
    width: usize,
    precision: Option<usize>,
    is_long: bool,
    code: u8,
}

fn number(rest: &mut &[u8], list: &mut VaList) -> i64 {
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return list.next::<i32>().into();
    }
    let digits = rest.split_off(..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()).unwrap_or_default();
    digits.iter().fold(0, |sum: i64, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
}

impl Conversion {
    /// Reads what follows a `%`.
    fn parse(rest: &mut &[u8], list: &mut VaList) -> Conversion {
        let take = |rest: &mut &[u8], any_of: &[u8]| {
            rest.split_off(..rest.iter().take_while(|byte| any_of.contains(byte)).count()).unwrap_or_default().to_vec()
        };
        let (flags, width) = (take(rest, b"-0#"), number(rest, list));
        let precision =
            (!take(rest, b".").is_empty()).then(|| number(rest, list)).and_then(|places| places.try_into().ok());
        Conversion {
            is_left: flags.contains(&b'-') || width < 0,
            has_zeros: flags.contains(&b'0'),
            is_alternate: flags.contains(&b'#'),
            width: width.unsigned_abs() as usize,
            precision,
            is_long: !take(rest, b"lztj").is_empty(),
            code: rest.split_off_first().copied().unwrap_or(0),
        }
    }

    fn integer(&self, list: &mut VaList) -> String {
        let number: i128 = match (matches!(self.code, b'd' | b'i'), self.is_long) {
            (true, true) => list.next::<i64>().into(),
            (true, false) => list.next::<i32>().into(),
            (false, true) => list.next::<u64>().into(),
            (false, false) => list.next::<u32>().into(),
        };
        let (sign, magnitude) = (if number < 0 { "-" } else { "" }, number.unsigned_abs());
        let filled = if self.has_zeros && !self.is_left { self.width.saturating_sub(sign.len()) } else { 0 };
        let digits = self.precision.unwrap_or(0).max(filled).min(u16::MAX.into());
        match self.code {
            b'o' => format!("{magnitude:0digits$o}"),
            b'x' => format!("{magnitude:0digits$x}"),
            b'X' => format!("{magnitude:0digits$X}"),
            _ => format!("{sign}{magnitude:0digits$}"),
        }
    }

    fn c_bytes(&self, text: Option<CText>) -> &'static [u8] {
        text.map_or(b"(null)", |text| text.prefix(self.precision.unwrap_or(usize::MAX >> 1)))
    }

    fn type_name(&self, vm: &Vm, class: &Type) -> Obj<Str> {
        let (full, own) = (class.dotted_name(vm), class.qualified_name());
        let module = full.strip_suffix(&own).and_then(|module| module.strip_suffix('.')).filter(|_| self.is_alternate);
        Str::new(vm, &module.map_or(full.clone(), |module| format!("{module}:{own}")))
    }

    /// `is_bytes` says that C's strings are taken as Latin-1, to be encoded again.
    fn text(&self, vm: &Vm, list: &mut VaList, is_bytes: bool) -> Result<Obj<Str>> {
        use super::objects::{PyObject_ASCII, PyObject_Repr, PyObject_Str};
        let decode = |bytes| {
            if is_bytes { Ok(Str::from_text(vm, Text::Latin1(bytes))) } else { from_utf8(vm, bytes, "replace") }
        };
        let whole = match self.code {
            b'%' => return Ok(name!("%").to_obj()),
            b'c' => {
                return super::strings::PyUnicode_FromOrdinal(
                    vm,
                    list.next::<u32>() & if is_bytes { 0xff } else { u32::MAX },
                );
            }
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => return Ok(Str::new(vm, &self.integer(list))),
            b'p' => return Ok(Str::new(vm, &format!("{:#x}", list.next::<usize>()))),
            b's' if self.is_long => super::strings::PyUnicode_FromWideChar(vm, list.next(), -1)?,
            b's' => return decode(self.c_bytes(list.next())),
            b'V' => match (list.next::<Option<Ref>>(), list.next()) {
                (None, fallback) => return decode(self.c_bytes(fallback)),
                (text, _) => PyObject_Str(vm, text)?,
            },
            b'U' => super::strings::PyUnicode_FromObject(vm, super::present(vm, list.next())?)?,
            b'S' => PyObject_Str(vm, list.next())?,
            b'R' => PyObject_Repr(vm, list.next())?,
            b'A' => PyObject_ASCII(vm, list.next())?,
            b'T' => self.type_name(vm, super::present(vm, list.next())?.class()),
            b'N' => self.type_name(vm, super::present(vm, list.next())?.require(vm)?),
            code => return Err(vm.system_error(format!("invalid format string: %{}", char::from(code)))),
        };
        Ok(whole.substring(vm, 0..whole.len().min(self.precision.unwrap_or(usize::MAX))))
    }
}

fn write(vm: &Vm, out: &mut TextBuilder, format: CText, list: &mut VaList, is_bytes: bool) -> Result<()> {
    let mut rest = format.bytes();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            out.push(byte.into());
            continue;
        }
        let conversion = Conversion::parse(&mut rest, list);
        let text = conversion.text(vm, list, is_bytes)?;
        let padding = conversion.width.saturating_sub(text.len());
        vm.check_memory(padding, 4)?;
        out.push_repeated(b' '.into(), if conversion.is_left { 0 } else { padding });
        out.push_text(text.text());
        out.push_repeated(b' '.into(), if conversion.is_left { padding } else { 0 });
    }
    Ok(())
}

#[api(variadic = "PyUnicode_FromFormat")]
fn PyUnicode_FromFormatV(vm: &Vm, format: CText, list: &mut VaList) -> Result<Obj<Str>> {
    let mut out = TextBuilder::new();
    write(vm, &mut out, format, list, false).map(|()| Str::from_text(vm, out.as_text()))
}

#[api(variadic = "PyUnicodeWriter_Format")]
fn PyUnicodeWriter_Format(vm: &Vm, writer: &mut TextBuilder, format: CText, list: &mut VaList) -> Result<()> {
    write(vm, writer, format, list, false)
}

#[api(variadic = "PyBytes_FromFormat")]
fn PyBytes_FromFormatV(vm: &Vm, format: CText, list: &mut VaList) -> Result<Obj<Bytes>> {
    let mut out = TextBuilder::new();
    write(vm, &mut out, format, list, true)?;
    imugi_scalars::codecs::encode(vm, &Str::from_text(vm, out.as_text()), "latin-1", "strict")
}

#[api(variadic = "PyOS_snprintf")]
fn PyOS_vsnprintf(buffer: *mut c_char, room: usize, format: CText, list: &mut VaList) -> c_int {
    unsafe extern "C" {
        fn vsnprintf(buffer: *mut c_char, room: usize, format: *const c_char, list: *mut VaList) -> c_int;
    }
    // SAFETY: the arguments are C's own.
    unsafe { vsnprintf(buffer, room, format.pointer(), list) }
}
