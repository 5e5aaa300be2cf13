//! `strftime`, `strptime` and the other forms that the `time` module defines.

use imugi_core::*;
use imugi_support::call_with;

use crate::civil::{Clock, Day, days_in_month};
use crate::iso::{Writer, count_digits, take, take_digits};
use crate::zone::{self, Offset};

#[methods(FORMAT)]
impl BaseObject {
    /// Formats with strftime().
    #[method]
    fn __format__(this: &Value, vm: &Vm, format: &Str) -> Result<Value> {
        if format.is_empty() {
            return Ok(vm.str(this)?.into());
        }
        vm.call_method(this, name!("strftime"), &[format.into()])
    }
}

pub fn ctime(day: Day, Clock { hour, minute, second, .. }: Clock) -> String {
    let weekday = &"MonTueWedThuFriSatSun"[day.weekday() as usize * 3..][..3];
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[(day.month as usize - 1) * 3..][..3];
    format!("{weekday} {month} {:2} {hour:02}:{minute:02}:{second:02} {:04}", day.day, day.year)
}

pub fn time_tuple(vm: &Vm, day: Day, clock: Clock, daylight: i32) -> Value {
    let Clock { hour, minute, second, .. } = clock;
    let fields = [day.year, day.month, day.day, hour, minute, second, day.weekday(), day.of_year(), daylight];
    Tuple::new(vm, fields.map(Value::from)).into()
}

pub fn struct_time(vm: &Vm, day: Day, clock: Clock, daylight: i32) -> Result<Value> {
    call_with(vm, &vm.import_from("time", "struct_time")?, &time_tuple(vm, day, clock, daylight))
}

pub struct Subject<'a> {
    pub day: Day,
    pub clock: Clock,
    pub zone: Option<&'a Value>,
    /// What the zone is asked about.
    pub moment: &'a Value,
    /// Whether `timetuple` is sure to agree with the fields.
    pub is_plain: bool,
}

impl Subject<'_> {
    /// Fills in the directives that C lacks or that no locale changes, and leaves any others to `time.strftime`.
    pub fn format(&self, vm: &Vm, format: &Str, time_tuple: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let (format, day, clock) = (format.text(), self.day, self.clock);
        let (mut writer, mut at, mut is_finished) = (Writer::default(), 0, self.is_plain);
        // C does not pad early years, so those are never left to it.
        let writes_year = self.is_plain || day.year < 1000;
        while let Some(code) = format.get(at) {
            let directive = format.get(at + 1).filter(|_| code == '%'.into());
            at += if directive.is_some() { 2 } else { 1 };
            let Some(directive) = directive else {
                writer.push(code);
                continue;
            };
            match char::from_u32(directive).unwrap_or_default() {
                'f' => writer.digits::<6>(clock.microsecond),
                'z' => writer.offset(Offset::Utc.length(vm, self.zone, self.moment)?, ""),
                ':' if format.get(at) == Some('z'.into()) => {
                    at += 1;
                    writer.offset(Offset::Utc.length(vm, self.zone, self.moment)?, ":")
                }
                'Z' => {
                    let Some(name) = zone::name(vm, self.zone, self.moment)? else { continue };
                    let escaped =
                        vm.call_method(name.as_value(), name!("replace"), &[name!("%").into(), name!("%%").into()])?;
                    let escaped = escaped.downcast::<Str>();
                    let escaped = escaped.ok_or_else(|| vm.type_error("tzname.replace() did not return a string"))?;
                    is_finished &= escaped.equals(&name);
                    writer.0.push_text(escaped.text());
                    continue;
                }
                'Y' if writes_year => writer.digits::<4>(day.year),
                'G' if writes_year && day.year < 9999 => writer.digits::<4>(day.iso_week().0),
                'C' if writes_year => writer.digits::<2>(day.year / 100),
                'F' if writes_year => writer.day(day),
                'y' if self.is_plain => writer.digits::<2>(day.year),
                'm' if self.is_plain => writer.digits::<2>(day.month),
                'd' if self.is_plain => writer.digits::<2>(day.day),
                'j' if self.is_plain => writer.digits::<3>(day.of_year()),
                'H' if self.is_plain => writer.digits::<2>(clock.hour),
                'M' if self.is_plain => writer.digits::<2>(clock.minute),
                'S' if self.is_plain => writer.digits::<2>(clock.second),
                'T' if self.is_plain => writer.clock(vm, clock, "seconds")?,
                _ => {
                    is_finished = false;
                    writer.push(code).push(directive)
                }
            };
        }
        let text = Value::from(writer.finish(vm));
        if is_finished { Ok(text) } else { vm.call(&vm.import_from("time", "strftime")?, &[text, time_tuple()?]) }
    }
}

pub fn strptime(vm: &Vm, class: &Type, function: &str, string: &Str, format: &Str) -> Result<Value> {
    vm.call(&vm.import_from("_strptime", function)?, &[class.into(), string.into(), format.into()])
}

/// Parses a whole date by a format of numbers at their full widths and punctuation. Anything else, errors included, is
/// for `_strptime`.
pub fn parse_numeric(string: &Str, format: &Str) -> Option<(Day, Clock)> {
    const FIELDS: [(u8, usize, i32); 7] = [
        (b'Y', 4, 9999),
        (b'm', 2, 12),
        (b'd', 2, 31),
        (b'H', 2, 23),
        (b'M', 2, 59),
        (b'S', 2, 59),
        (b'f', 6, 999_999),
    ];
    let (mut text, mut format) = (string.as_ascii()?.as_bytes(), format.as_ascii()?.bytes());
    let mut found = [None; FIELDS.len()];
    while let Some(byte) = format.next() {
        if byte != b'%' {
            take(&mut text, byte).then_some(())?;
            continue;
        }
        let directive = format.next()?;
        let index = FIELDS.iter().position(|field| field.0 == directive).filter(|&index| found[index].is_none())?;
        let (_, width, max) = FIELDS[index];
        let count = if directive == b'f' { count_digits(text).clamp(1, width) } else { width };
        let number = take_digits(&mut text, count)? * 10_i32.pow((width - count) as u32);
        found[index] = Some((number <= max).then_some(number)?);
    }
    let [year, month, day, hour, minute, second, microsecond] = found.map(|field| field.unwrap_or(0));
    let is_valid = text.is_empty() && year > 0 && month > 0 && (1..=days_in_month(year, month)).contains(&day);
    is_valid.then_some((Day { year, month, day }, Clock { hour, minute, second, microsecond, fold: 0 }))
}
