//! The `%` operator of `str`, `bytes` and `bytearray`.

use imugi_core::{Bytes, IntRef, Result, Special, Str, Text, TextBuilder, Tuple, Value, Vm, exc, name};
use imugi_numeric::format::percent::{Directive, Options};
use imugi_text::search::find_char;
use imugi_text::{Unit, with_units};

use super::View;
use crate::{Buffer, ByteArray, DigitLimit, Keys, to_int};

fn is_bytes(value: &Value) -> bool {
    value.downcast::<Bytes>().is_some() || value.downcast::<ByteArray>().is_some()
}

fn character(vm: &Vm, is_str: bool, value: &Value) -> Result<u32> {
    let (expected, limit, range) = match is_str {
        true => ("an int or a unicode character", 0x110000, "0x110000"),
        false => ("an integer in range(256) or a single byte", 256, "256"),
    };
    let found = if if is_str { value.downcast::<Str>().is_some() } else { is_bytes(value) } {
        match View::of(value).text() {
            text if text.len() == 1 => return Ok(text.at(0)),
            text if is_str => format!("a string of length {}", text.len()),
            text => format!("a {} object of length {}", value.class().builtin_base().short_name(), text.len()),
        }
    } else if value.class().has(Special::Index) {
        let code = u32::try_from(vm.to_clamped_index(value)?).ok().filter(|&code| code < limit);
        return code.ok_or_else(|| vm.overflow_error(format!("%c arg not in range({range})")));
    } else {
        value.class().dotted_name(vm)
    };
    Err(vm.type_error(format!("%c requires {expected}, not {found}")))
}

fn integer(vm: &Vm, code: char, value: &Value) -> Result<Value> {
    if value.is_int() {
        return Ok(value.clone());
    }
    let (is_decimal, class) = (matches!(code, 'd' | 'i' | 'u'), value.class());
    let converted = match is_decimal && class.has(Special::Int) {
        true => to_int(vm, value),
        false => vm.index(value),
    };
    vm.suppress(&exc::TypeError, converted)?.ok_or_else(|| {
        let expected = if is_decimal { "a real number" } else { "an integer" };
        vm.type_error(format!("%{code} format: {expected} is required, not {}", value.type_name()))
    })
}

fn bytes_of(vm: &Vm, value: &Value) -> Result<Value> {
    if is_bytes(value) {
        Ok(value.clone())
    } else if Buffer::is_supported(value) || value.class().lookup(vm, name!("__bytes__")).is_some() {
        Ok(crate::binary::to_bytes(vm, value)?.into())
    } else {
        let expected = "a bytes-like object, or an object that implements __bytes__";
        Err(vm.type_error(format!("%b requires {expected}, not '{}'", value.type_name())))
    }
}

#[inline(always)]
fn write(vm: &Vm, out: &mut TextBuilder, is_str: bool, directive: &Directive<'_>, value: &Value) -> Result<()> {
    let options = &directive.options;
    let mut write_text = |text: Text<'_>| vm.make_room(out, text.len()).map(|()| options.write_text(out, text));
    let written = match char::from_u32(directive.code).unwrap_or_default() {
        's' if is_str && options.width == 0 && options.precision.is_none() => {
            return vm.push_str(out, value);
        }
        'd' if value.as_small_int().is_some() && *options == Options::default() => return vm.push_str(out, value),
        's' if is_str => write_text(vm.str(value)?.text())?,
        'r' if is_str => write_text(vm.repr(value)?.text())?,
        'r' | 'a' => write_text(vm.ascii(value)?.text())?,
        's' | 'b' if !is_str => write_text(View::of(&bytes_of(vm, value)?).text())?,
        'c' => Options { precision: None, ..*options }.write_text(out, Text::Ucs4(&[character(vm, is_str, value)?])),
        code @ ('d' | 'i' | 'u' | 'o' | 'x' | 'X') => {
            match integer(vm, code, value)?.as_int().unwrap_or(IntRef::Small(0)) {
                IntRef::Small(number) => options.write_i64(out, number, code),
                IntRef::Big(number) => options.write_int(out, &number, code, vm.state::<DigitLimit>().get()),
            }
        }
        code @ ('e' | 'E' | 'f' | 'F' | 'g' | 'G') => match vm.to_float(value) {
            Err(_) if !is_str => {
                return Err(vm.type_error(format!("float argument required, not {}", value.type_name())));
            }
            number => options.write_f64(out, number?, code),
        },
        _ => Err(directive.unsupported()),
    };
    written.map_err(|error| vm.numeric_error(error))
}

pub fn format(vm: &Vm, template: &View<'_>, operand: &Value) -> Result<Value> {
    vm.check_memory(template.text().size(), 2)?;
    let mut out = TextBuilder::with_capacity(template.text().len() + 64);
    with_units!(template.text(), |units| expand(vm, &mut out, units, template.is_str(), operand))?;
    template.make(vm, out.as_text())
}

fn expand<U: Unit>(vm: &Vm, out: &mut TextBuilder, units: &[U], is_str: bool, operand: &Value) -> Result<()> {
    let (text, tuple) = (U::text(units), operand.downcast::<Tuple>());
    let is_mapping = tuple.is_none()
        && operand.class().has(Special::GetItem)
        && operand.downcast::<Str>().is_none()
        && (is_str || !is_bytes(operand));
    let mut remaining = tuple.map_or(std::slice::from_ref(operand), Tuple::items).iter();
    let mut position = 0;
    while let Some(offset) = find_char(text.slice(position..), '%'.into()) {
        vm.push_text(out, text.slice(position..position + offset))?;
        position += offset + 1;
        match text.get(position).and_then(char::from_u32) {
            Some('%') => {
                out.push_char('%');
                position += 1;
                continue;
            }
            Some('(') if !is_mapping => return Err(vm.type_error("format requires a mapping")),
            _ => {}
        }
        let mut directive = Directive::parse(units, position).map_err(|error| vm.numeric_error(error))?;
        position = directive.end;
        let mut keyed = None;
        if let Some(key) = directive.key {
            let key = match key {
                Text::Latin1(bytes) if !is_str => Value::from(Bytes::new(vm, bytes)),
                _ => vm.state::<Keys>().share_text(vm, key).into(),
            };
            (keyed, remaining) = (Some(vm.get_item(operand, &key)?), [].iter());
        }
        let mut keyed = keyed.as_ref();
        let mut next = || {
            keyed
                .take()
                .or_else(|| remaining.next())
                .ok_or_else(|| vm.type_error("not enough arguments for format string"))
        };
        let mut star = |limit: i128, name| match next()? {
            value if value.is_int() => vm.to_bounded(value, -limit - 1, limit, name),
            _ => Err(vm.type_error("* wants int")),
        };
        if directive.star_width {
            let width = star(isize::MAX as i128, "ssize_t")?;
            directive.options.left |= width < 0;
            directive.options.width = width.unsigned_abs() as usize;
        }
        if directive.star_precision {
            directive.options.precision = Some(star(i32::MAX.into(), "int")?.max(0) as usize);
        }
        write(vm, out, is_str, &directive, next()?)?;
    }
    if remaining.len() > 0 && !is_mapping {
        let kind = if is_str { "string" } else { "bytes" };
        return Err(vm.type_error(format!("not all arguments converted during {kind} formatting")));
    }
    vm.push_text(out, text.slice(position..))
}
