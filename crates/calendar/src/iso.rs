//! Reads and writes ISO 8601.

use imugi_core::*;

use crate::civil::{Clock, Day};
use crate::{Delta, TimeZone};

pub struct Writer(pub TextBuilder);

impl Default for Writer {
    fn default() -> Writer {
        Writer(TextBuilder::with_capacity(48))
    }
}

impl Writer {
    pub fn push(&mut self, code: u32) -> &mut Writer {
        self.0.push(code);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Writer {
        text.bytes().for_each(|byte| self.0.push(byte.into()));
        self
    }

    /// The last `WIDTH` digits.
    pub fn digits<const WIDTH: usize>(&mut self, number: i32) -> &mut Writer {
        let (mut digits, mut rest) = ([b'0'; WIDTH], number as u32);
        for digit in digits.iter_mut().rev() {
            *digit += (rest % 10) as u8;
            rest /= 10;
        }
        self.0.push_text(Text::Latin1(&digits));
        self
    }

    pub fn day(&mut self, day: Day) -> &mut Writer {
        self.digits::<4>(day.year).text("-").digits::<2>(day.month).text("-").digits::<2>(day.day)
    }

    pub fn clock(&mut self, vm: &Vm, clock: Clock, timespec: &str) -> Result<&mut Writer> {
        let (fields, fraction) = match timespec {
            "auto" if clock.microsecond == 0 => (2, 0),
            "auto" | "microseconds" => (2, 6),
            "hours" => (0, 0),
            "minutes" => (1, 0),
            "seconds" => (2, 0),
            "milliseconds" => (2, 3),
            _ => return Err(vm.value_error("Unknown timespec value")),
        };
        self.digits::<2>(clock.hour);
        for &field in &[clock.minute, clock.second][..fields] {
            self.text(":").digits::<2>(field);
        }
        Ok(match fraction {
            3 => self.text(".").digits::<3>(clock.microsecond / 1000),
            6 => self.text(".").digits::<6>(clock.microsecond),
            _ => self,
        })
    }

    pub fn offset(&mut self, offset: Option<i64>, separator: &str) -> &mut Writer {
        let Some(offset) = offset else { return self };
        let clock = Clock::from_microseconds(offset.abs());
        self.text(if offset < 0 { "-" } else { "+" }).digits::<2>(clock.hour).text(separator).digits::<2>(clock.minute);
        if clock.second != 0 || clock.microsecond != 0 {
            self.text(separator).digits::<2>(clock.second);
        }
        if clock.microsecond != 0 { self.text(".").digits::<6>(clock.microsecond) } else { self }
    }

    pub fn finish(&self, vm: &Vm) -> Obj<Str> {
        Str::from_text(vm, self.0.as_text())
    }
}

/// Applies a parser to the argument of `fromisoformat`. It sees one byte for each character.
pub fn parse<T>(vm: &Vm, string: &Value, parser: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
    let text = string.downcast::<Str>().ok_or_else(|| vm.type_error("fromisoformat: argument must be str"))?.text();
    let parsed = match text {
        Text::Latin1(bytes) => parser(bytes),
        _ => parser(&text.chars().map(|code| code.min(0xff) as u8).collect::<Vec<_>>()),
    };
    parsed.map_or_else(|| Err(vm.value_error(format!("Invalid isoformat string: {}", vm.repr(string)?))), Ok)
}

pub fn take_digits(text: &mut &[u8], count: usize) -> Option<i32> {
    let mut digits = text.split_off(..count)?.iter();
    digits.try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i32::from(digit - b'0')))
}

pub fn take(text: &mut &[u8], byte: u8) -> bool {
    text.strip_prefix(&[byte]).map(|rest| *text = rest).is_some()
}

pub fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The fields are unchecked.
pub fn parse_date(mut text: &[u8]) -> Option<Day> {
    let year = take_digits(&mut text, 4)?;
    let is_extended = take(&mut text, b'-');
    let is_week = take(&mut text, b'W');
    let middle = take_digits(&mut text, 2)?;
    let last = if is_week && text.is_empty() {
        1
    } else {
        (!is_extended || take(&mut text, b'-')).then_some(())?;
        take_digits(&mut text, if is_week { 1 } else { 2 })?
    };
    let day =
        if is_week { Day::from_iso_week(year, middle, last).ok()? } else { Day { year, month: middle, day: last } };
    text.is_empty().then_some(day)
}

fn parse_clock(mut text: &[u8]) -> Option<Clock> {
    let mut clock = Clock { hour: take_digits(&mut text, 2)?, ..Clock::MIN };
    let is_extended = text.first() == Some(&b':');
    for field in [&mut clock.minute, &mut clock.second] {
        if !text.is_empty() {
            (take(&mut text, b':') == is_extended).then_some(())?;
            *field = take_digits(&mut text, 2)?;
        }
    }
    match text {
        [] => {}
        [b'.' | b',', fraction @ ..] if !fraction.is_empty() && count_digits(fraction) == fraction.len() => {
            let count = fraction.len().min(6);
            clock.microsecond = take_digits(&mut &*fraction, count)? * 10_i32.pow(6 - count as u32);
        }
        _ => return None,
    }
    Some(clock)
}

pub struct ParsedTime {
    clock: Clock,
    offset: Option<i64>,
}

impl ParsedTime {
    /// Whether the time is 24:00.
    pub fn ends_day(&self) -> bool {
        self.clock.hour == 24
    }

    pub fn clock(&self, vm: &Vm) -> Result<Clock> {
        match Clock::microseconds(Clock { hour: 0, ..self.clock }) {
            _ if !self.ends_day() => Ok(self.clock),
            0 => Ok(Clock::MIN),
            _ => Err(vm.value_error("minute, second, and microsecond must be 0 when hour is 24")),
        }
    }

    pub fn zone(&self, vm: &Vm) -> Result<Value> {
        let Some(offset) = self.offset else { return Ok(Value::none()) };
        Ok(TimeZone::new(vm, &*Delta::new(vm, offset.into())?, None)?.into())
    }
}

pub fn parse_time(text: &[u8]) -> Option<ParsedTime> {
    let (clock, zone) = text.split_at(text.iter().position(|byte| b"Z+-".contains(byte)).unwrap_or(text.len()));
    let offset = match zone {
        [] => None,
        b"Z" => Some(0),
        [b'+', offset @ ..] => Some(parse_clock(offset)?.microseconds()),
        [b'-', offset @ ..] => Some(-parse_clock(offset)?.microseconds()),
        _ => return None,
    };
    Some(ParsedTime { clock: parse_clock(clock)?, offset })
}

/// Any character may come between the date and the time, even a digit, so the date's form decides where it ends.
fn date_length(text: &[u8]) -> usize {
    match text.get(4..).unwrap_or_default() {
        [b'-', b'W', _, _, b'-', _, b'0'..=b'9', ..] => 8,
        [b'-', b'W', _, _, b'-', ..] => 10,
        [b'-', b'W', ..] => 8,
        [b'-', ..] => 10,
        // A time has an even number of digits.
        [b'W', _, _, rest @ ..] => match count_digits(rest) {
            0 => 7,
            count if count > 1 && count % 2 == 1 => 7,
            _ => 8,
        },
        _ => 8,
    }
}

pub fn parse_datetime(text: &[u8]) -> Option<(Day, ParsedTime)> {
    let (date, rest) = text.split_at_checked(date_length(text))?;
    let midnight = ParsedTime { clock: Clock::MIN, offset: None };
    Some((parse_date(date)?, rest.get(1..).map_or(Some(midnight), parse_time)?))
}
