//! POSIX TZ strings, which describe a zone after its last listed transition.

use crate::civil::{Day, EPOCH, SECONDS_PER_DAY, days_in_month, is_leap};
use crate::iso::{count_digits, take, take_digits};

#[derive(Clone, Copy)]
enum DayRule {
    /// From 1, never counting February 29.
    Julian(i32),
    /// From 0.
    OfYear(i32),
    /// Week 5 is the last, and weekday 0 is Sunday.
    Weekday { month: i32, week: i32, weekday: i32 },
}

/// When the clocks change each year.
#[derive(Clone, Copy)]
pub struct Change {
    day: DayRule,
    seconds: i64,
}

impl Change {
    /// In seconds since 1970, on the clock that is about to change.
    pub fn in_year(self, year: i32) -> i64 {
        let day = match self.day {
            DayRule::Julian(day) if day >= 60 && is_leap(year) => Day { year, month: 1, day: day + 1 },
            DayRule::Julian(day) => Day { year, month: 1, day },
            DayRule::OfYear(day) => Day { year, month: 1, day: day + 1 },
            DayRule::Weekday { month, week, weekday } => {
                let day = (weekday - 1 - Day { year, month, day: 1 }.weekday()).rem_euclid(7) + 1 + (week - 1) * 7;
                Day { year, month, day: if day > days_in_month(year, month) { day - 7 } else { day } }
            }
        };
        (day.ordinal() - EPOCH) * SECONDS_PER_DAY + self.seconds
    }
}

/// An abbreviation, and seconds east of UTC.
pub type Named<'a> = (&'a [u8], i64);

pub struct Rule<'a> {
    pub standard: Named<'a>,
    /// With its start and end.
    pub daylight: Option<(Named<'a>, Change, Change)>,
}

fn take_number(text: &mut &[u8], widths: std::ops::RangeInclusive<usize>, min: i32, max: i32) -> Option<i32> {
    let count = count_digits(text);
    widths.contains(&count).then(|| take_digits(text, count))?.filter(|number| (min..=max).contains(number))
}

fn take_name<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let is_quoted = take(text, b'<');
    let belongs = |byte: &&u8| byte.is_ascii_alphabetic() || is_quoted && matches!(byte, b'0'..=b'9' | b'+' | b'-');
    let name = text.split_off(..text.iter().take_while(belongs).count())?;
    (!name.is_empty() && (!is_quoted || take(text, b'>'))).then_some(name)
}

fn take_time(text: &mut &[u8], max_hours: i32) -> Option<i64> {
    let sign = if !take(text, b'+') && take(text, b'-') { -1 } else { 1 };
    let mut seconds = take_number(text, 1..=3, 0, max_hours)? * 3600;
    for unit in [60, 1] {
        if take(text, b':') {
            seconds += take_number(text, 2..=2, 0, 59)? * unit;
        }
    }
    Some((sign * seconds).into())
}

fn take_change(text: &mut &[u8]) -> Option<Change> {
    take(text, b',').then_some(())?;
    let day = if take(text, b'M') {
        let month = take_number(text, 1..=2, 1, 12)?;
        let mut field = |min, max| take(text, b'.').then(|| take_number(text, 1..=1, min, max))?;
        DayRule::Weekday { month, week: field(1, 5)?, weekday: field(0, 6)? }
    } else if take(text, b'J') {
        DayRule::Julian(take_number(text, 1..=3, 1, 365)?)
    } else {
        DayRule::OfYear(take_number(text, 1..=3, 0, 365)?)
    };
    Some(Change { day, seconds: if take(text, b'/') { take_time(text, 167)? } else { 2 * 3600 } })
}

pub fn parse(mut text: &[u8]) -> Option<Rule<'_>> {
    let text = &mut text;
    let standard = (take_name(text)?, -take_time(text, 24)?);
    if text.is_empty() {
        return Some(Rule { standard, daylight: None });
    }
    let name = take_name(text)?;
    let offset = if text.starts_with(b",") { standard.1 + 3600 } else { -take_time(text, 24)? };
    let daylight = Some(((name, offset), take_change(text)?, take_change(text)?));
    text.is_empty().then_some(Rule { standard, daylight })
}
