//! The proleptic Gregorian calendar and the 24-hour clock.

use imugi_core::{Result, Vm};

/// Lengths of time, in microseconds.
pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

pub const SECONDS_PER_DAY: i64 = DAY / SECOND;
/// The ordinal of 1970-01-01.
pub const EPOCH: i64 = 719_163;
const DAYS_IN_400_YEARS: i64 = 146_097;
/// Years counted from March end with their leap day. This is the ordinal of 0000-03-01.
const FIRST_MARCH: i64 = -305;

pub fn is_leap(year: i32) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

pub fn days_in_month(year: i32, month: i32) -> i32 {
    match month {
        2 if is_leap(year) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[inline]
fn check_range(vm: &Vm, name: &str, value: i32, min: i32, max: i32) -> Result<()> {
    if (min..=max).contains(&value) {
        return Ok(());
    }
    Err(vm.value_error(format!("{name} must be in {min}..{max}, not {value}")))
}

#[derive(Clone, Copy)]
pub struct Day {
    pub year: i32,
    pub month: i32,
    pub day: i32,
}

impl Day {
    pub const MIN: Day = Day { year: 1, month: 1, day: 1 };
    pub const MAX: Day = Day { year: 9999, month: 12, day: 31 };

    #[inline]
    pub fn check_year(vm: &Vm, year: i32) -> Result<()> {
        check_range(vm, "year", year, Day::MIN.year, Day::MAX.year)
    }

    #[inline]
    pub fn checked(self, vm: &Vm) -> Result<Day> {
        let Day { year, month, day } = self;
        Day::check_year(vm, year)?;
        check_range(vm, "month", month, 1, 12)?;
        let last = days_in_month(year, month);
        if !(1..=last).contains(&day) {
            return Err(
                vm.value_error(format!("day {day} must be in range 1..{last} for month {month} in year {year}"))
            );
        }
        Ok(self)
    }

    #[inline]
    pub const fn ordinal(self) -> i64 {
        let (year, month) = if self.month > 2 { (self.year, self.month - 3) } else { (self.year - 1, self.month + 9) };
        let year = year as i64;
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        FIRST_MARCH + year * 365 + leap_days + ((153 * month + 2) / 5 + self.day - 1) as i64
    }

    /// The year is unchecked, and must fit in 32 bits.
    #[inline]
    pub fn from_ordinal(ordinal: i64) -> Day {
        let days = ordinal - FIRST_MARCH;
        let (era, day) = (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS) as u32);
        let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
        let day = day - (365 * year + year / 4 - year / 100);
        let month = (5 * day + 2) / 153;
        let (year, day) = ((era * 400 + i64::from(year)) as i32, (day - (153 * month + 2) / 5 + 1) as i32);
        if month < 10 {
            Day { year, month: month as i32 + 3, day }
        } else {
            Day { year: year + 1, month: month as i32 - 9, day }
        }
    }

    /// The result of date arithmetic.
    #[inline]
    pub fn from_sum(vm: &Vm, ordinal: i64) -> Result<Day> {
        if !(1..=Day::MAX.ordinal()).contains(&ordinal) {
            return Err(vm.overflow_error("date value out of range"));
        }
        Ok(Day::from_ordinal(ordinal))
    }

    #[inline]
    pub fn plus(self, vm: &Vm, days: i64) -> Result<Day> {
        match i64::from(self.day) + days {
            day @ 1..=28 => Ok(Day { day: day as i32, ..self }),
            _ => Day::from_sum(vm, self.ordinal() + days),
        }
    }

    /// Monday is 0.
    pub fn weekday(self) -> i32 {
        (self.ordinal() + 6).rem_euclid(7) as i32
    }

    /// January 1 is 1.
    pub fn of_year(self) -> i32 {
        (self.ordinal() - Day { month: 1, day: 0, ..self }.ordinal()) as i32
    }

    /// The ISO year, week and weekday. A week belongs to the year that has its Thursday.
    pub fn iso_week(self) -> (i32, i32, i32) {
        let thursday = Day::from_ordinal(self.ordinal() + i64::from(3 - self.weekday()));
        (thursday.year, (thursday.of_year() + 6) / 7, self.weekday() + 1)
    }

    /// The error is a message. The year is unchecked.
    pub fn from_iso_week(year: i32, week: i32, weekday: i32) -> Result<Day, String> {
        if !(1..=Day { year, month: 12, day: 28 }.iso_week().1).contains(&week) {
            return Err(format!("Invalid week: {week}"));
        }
        if !(1..=7).contains(&weekday) {
            return Err(format!("Invalid weekday: {weekday} (range is [1, 7])"));
        }
        let anchor = Day { year, month: 1, day: 4 };
        Ok(Day::from_ordinal(anchor.ordinal() + i64::from((week - 1) * 7 + weekday - 1 - anchor.weekday())))
    }

    /// The form in objects and pickles, which sorts as the dates do.
    #[inline]
    pub fn pack(self) -> [u8; 4] {
        [(self.year >> 8) as u8, self.year as u8, self.month as u8, self.day as u8]
    }

    #[inline]
    pub fn unpack([high, low, month, day]: [u8; 4]) -> Day {
        Day { year: u16::from_be_bytes([high, low]).into(), month: month.into(), day: day.into() }
    }
}

#[derive(Clone, Copy)]
pub struct Clock {
    pub hour: i32,
    pub minute: i32,
    pub second: i32,
    pub microsecond: i32,
    /// 1 for the second time that the clock shows this reading.
    pub fold: i32,
}

impl Clock {
    pub const MIN: Clock = Clock::from_microseconds(0);
    pub const MAX: Clock = Clock::from_microseconds(DAY - 1);

    #[inline]
    pub fn checked(self, vm: &Vm) -> Result<Clock> {
        check_range(vm, "hour", self.hour, 0, 23)?;
        check_range(vm, "minute", self.minute, 0, 59)?;
        check_range(vm, "second", self.second, 0, 59)?;
        check_range(vm, "microsecond", self.microsecond, 0, 999_999)?;
        if !matches!(self.fold, 0 | 1) {
            return Err(vm.value_error(format!("fold must be either 0 or 1, not {}", self.fold)));
        }
        Ok(self)
    }

    /// The time since midnight.
    #[inline]
    pub fn microseconds(self) -> i64 {
        i64::from((self.hour * 60 + self.minute) * 60 + self.second) * SECOND + i64::from(self.microsecond)
    }

    #[inline]
    pub const fn from_microseconds(time: i64) -> Clock {
        let (seconds, microsecond) = ((time / SECOND) as i32, (time % SECOND) as i32);
        Clock { hour: seconds / 3600, minute: seconds / 60 % 60, second: seconds % 60, microsecond, fold: 0 }
    }

    /// The form in objects and pickles, which sorts as the times do.
    #[inline]
    pub fn pack(self) -> [u8; 6] {
        let [_, high, middle, low] = self.microsecond.to_be_bytes();
        [self.hour as u8, self.minute as u8, self.second as u8, high, middle, low]
    }

    #[inline]
    pub fn unpack([hour, minute, second, high, middle, low]: [u8; 6], fold: u8) -> Clock {
        let microsecond = i32::from_be_bytes([0, high, middle, low]);
        Clock { hour: hour.into(), minute: minute.into(), second: second.into(), microsecond, fold: fold.into() }
    }

    /// The positional arguments that a repr shows.
    pub fn describe(self) -> String {
        let Clock { hour, minute, second, microsecond, .. } = self;
        match (second, microsecond) {
            (0, 0) => format!("{hour}, {minute}"),
            (_, 0) => format!("{hour}, {minute}, {second}"),
            _ => format!("{hour}, {minute}, {second}, {microsecond}"),
        }
    }
}

/// Microseconds since the start of 1970, on the same clock.
#[inline]
pub fn since_epoch(day: Day, clock: Clock) -> i64 {
    (day.ordinal() - EPOCH) * DAY + clock.microseconds()
}

/// The inverse of `since_epoch`, for the results of arithmetic.
#[inline]
pub fn from_epoch(vm: &Vm, time: i64) -> Result<(Day, Clock)> {
    Ok((Day::from_sum(vm, time.div_euclid(DAY) + EPOCH)?, Clock::from_microseconds(time.rem_euclid(DAY))))
}
