//! `Decimal.__format__`.

use imugi_core::*;
use imugi_numeric::format::{Align, Locale, Number as Layout, Spec};

use crate::arithmetic::text::place_point;
use crate::arithmetic::{MAX_PRECISION, Number, Rounding, TooLarge, digits};
use crate::current::getcontext;
use crate::decimal::Decimal;
use crate::in_memory;

fn round_for(number: &Number, code: char, precision: Option<i64>, rounding: Rounding) -> Result<Number, TooLarge> {
    let with_digits = |digits: i64| number.shortened(digits, number.adjusted() + 1 - digits, rounding);
    Ok(match (code, precision) {
        ('e', Some(places)) if !number.is_zero() => with_digits(places + 1)?.0,
        ('g', Some(digits)) if number.digits() > digits.max(1) => with_digits(digits.max(1))?.0,
        ('f', Some(places)) => number.rescaled(-places, rounding)?.0,
        ('f', None) if number.is_zero() => number.rescaled(number.exponent.min(0), rounding)?.0,
        _ => number.clone(),
    })
}

/// The sign, and the rest of a finite number in the style of `e`, `f` or `g`.
fn write_finite(
    number: &Number,
    spec: &Spec,
    code: char,
    letter: char,
    rounding: Rounding,
) -> Result<(bool, Vec<u8>), TooLarge> {
    let precision = spec.precision.map(|precision| precision as i64);
    let number = round_for(number, code, precision, rounding)?;
    let (whole, mut out) = (number.adjusted() + 1, Vec::new());
    let point = match code {
        'e' if number.is_zero() => 1 - precision.unwrap_or(0),
        'e' => 1,
        'g' if !number.is_plain() => 1,
        _ => whole,
    };
    digits::check(point.abs())?;
    digits::with_text(&number.coefficient, |digits| place_point(&mut out, digits, point));
    if spec.alternate && !out.contains(&b'.') {
        out.push(b'.');
    }
    if whole != point || code == 'e' {
        out.extend(format!("{letter}{:+}", whole - point).bytes());
    }
    Ok((number.is_negative && !(spec.coerce_zero && number.is_zero()), out))
}

/// The decimal point, the separator and the grouping, from a dict such as `locale.localeconv` gives.
fn conventions(vm: &Vm, dict: &Value) -> Result<(Obj<Str>, Obj<Str>, Vec<u8>)> {
    let invalid = || vm.value_error("invalid override dict");
    let entry = |name| vm.get_item(dict, &Value::from(name));
    let symbol = |name| entry(name)?.into_obj::<Str>().ok().filter(|symbol| symbol.len() <= 1).ok_or_else(invalid);
    let size = |size: Result<Value>| {
        let size = size?;
        let size =
            size.downcast::<Str>().map_or_else(|| vm.to_clamped_index(&size), |size| Ok(size.text().at(0) as isize))?;
        u8::try_from(size).ok().filter(u8::is_ascii).ok_or_else(invalid)
    };
    let mut grouping = vm.iterate(&entry(name!("grouping"))?)?.map(size).collect::<Result<Vec<_>>>()?;
    grouping.truncate(grouping.iter().position(|&size| size == 0).unwrap_or(grouping.len()));
    Ok((symbol(name!("decimal_point"))?, symbol(name!("thousands_sep"))?, grouping))
}

#[methods(FORMAT)]
impl Decimal {
    #[method]
    fn __format__(&self, vm: &Vm, spec: &Str, locale: Option<&Value>) -> Result<TextBuilder> {
        let (settings, mut number) = (getcontext(vm)?.settings(), self.number.clone());
        let invalid = || vm.value_error("invalid format string");
        if locale.is_some_and(|locale| locale.downcast::<Dict>().is_none()) {
            return Err(vm.type_error("optional argument must be a dict"));
        }
        let mut spec = Spec::parse(spec.text(), "Decimal").map_err(|_| invalid())?;
        let default = if settings.capitals { 'G' } else { 'g' };
        let code = spec
            .code
            .map_or(Some(default), char::from_u32)
            .filter(|code| "eEfFgGnN%".contains(*code))
            .ok_or_else(invalid)?;
        let is_too_large = spec.width.max(spec.precision.unwrap_or(0)) > MAX_PRECISION as usize;
        if is_too_large || spec.zero && spec.align.is_some() {
            return Err(invalid());
        }
        if code == 'N' {
            vm.warn(&exc::DeprecationWarning, "Format specifier 'N' is deprecated", 1)?;
        }
        let (style, letter) = (code.to_ascii_lowercase(), if code.is_ascii_uppercase() { 'E' } else { 'e' });
        let (is_negative, mut text) = if number.is_finite() {
            number.exponent += if code == '%' { 2 } else { 0 };
            let style = match style {
                '%' => 'f',
                'n' => 'g',
                style => style,
            };
            in_memory(vm, write_finite(&number, &spec, style, letter, settings.rounding))?
        } else {
            let mut text = Vec::new();
            number.write_special(&mut text);
            spec.zero = false;
            (number.is_negative, text)
        };
        text.extend((code == '%').then_some(b'%'));

        let dict = match locale {
            None if style == 'n' => Some(vm.call(&vm.import_from("_locale", "localeconv")?, &[])?),
            _ => locale.cloned(),
        };
        let conventions = dict.map(|dict| conventions(vm, &dict)).transpose()?;
        let locale = conventions.as_ref().map_or(Locale::C.for_spec(&spec, &[3]), |(point, separator, grouping)| {
            Locale { decimal_point: point.text(), thousands_separator: separator.text(), grouping }
        });
        let (text, mut out) = (String::from_utf8_lossy(&text), TextBuilder::new());
        // Unlike a float's, zeros that are an explicit fill are not grouped.
        if spec.fill == Some('0'.into()) && spec.align == Some(Align::AfterSign) {
            let (bare, text) = (Spec { width: 0, ..spec }, Layout::from_float_text(is_negative, &text));
            text.write(&mut out, &bare, locale).map_err(|error| vm.numeric_error(error))?;
            let sign = usize::from(out.as_text().get(0).is_none_or(|first| first < '0'.into()));
            let (zeros, mut padded) =
                (spec.width.saturating_sub(out.len()), TextBuilder::from(out.as_text().slice(..sign)));
            vm.check_memory(zeros, 1)?;
            padded.push_repeated('0'.into(), zeros);
            padded.push_text(out.as_text().slice(sign..));
            return Ok(padded);
        }
        Layout::from_float_text(is_negative, &text)
            .write(&mut out, &spec, locale)
            .map_err(|error| vm.numeric_error(error))?;
        Ok(out)
    }
}
