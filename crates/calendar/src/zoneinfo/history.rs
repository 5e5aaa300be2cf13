//! A zone's offsets through time.

use imugi_core::*;

use super::rule::{self, Change, Named};
use crate::Delta;
use crate::civil::{SECOND, SECONDS_PER_DAY};

/// A way of keeping time, such as British Summer Time.
#[derive(Clone)]
pub struct Regime {
    /// East of UTC.
    pub seconds: i64,
    pub offset: Obj<Delta>,
    pub daylight: Obj<Delta>,
    pub name: Value,
}

impl Regime {
    fn new(vm: &Vm, seconds: i64, daylight: i64, name: Value) -> Result<Regime> {
        let delta = |seconds| Delta::new(vm, i128::from(seconds) * i128::from(SECOND));
        Ok(Regime { seconds, offset: delta(seconds)?, daylight: delta(daylight)?, name })
    }
}

/// What holds after the last transition.
struct Future {
    standard: Regime,
    /// With its start and end.
    daylight: Option<(Regime, Change, Change)>,
}

impl Future {
    fn parse(vm: &Vm, source: &Value) -> Result<Future> {
        let bytes = source.downcast::<Bytes>().ok_or_else(|| vm.type_error("expected bytes for the TZ string"))?;
        let Some(rule) = rule::parse(bytes.as_slice()) else {
            return Err(vm.value_error(format!("Invalid TZ string: {}", vm.repr(source)?)));
        };
        let regime = |(name, seconds): Named<'_>| {
            Regime::new(vm, seconds, seconds - rule.standard.1, Str::from_text(vm, Text::Latin1(name)).into())
        };
        let daylight = rule.daylight.map(|(named, start, end)| Ok((regime(named)?, start, end)));
        Ok(Future { standard: regime(rule.standard)?, daylight: daylight.transpose()? })
    }

    /// `instants` turns the year's changes, given with the regimes before and after each, into times like `time`.
    fn find(
        &self,
        time: i64,
        year: i32,
        instant: impl Fn(i64, &Regime, &Regime) -> i64,
    ) -> (&Regime, Option<(i64, &Regime)>) {
        let (standard, Some((daylight, start, end))) = (&self.standard, &self.daylight) else {
            return (&self.standard, None);
        };
        let (start, end) =
            (instant(start.in_year(year), standard, daylight), instant(end.in_year(year), daylight, standard));
        if end - start >= 365 * SECONDS_PER_DAY - 2 * (daylight.seconds - standard.seconds).abs() {
            // This is how a rule says that daylight saving never ends.
            return (daylight, None);
        }
        if if start < end { (start..end).contains(&time) } else { !(end..start).contains(&time) } {
            (daylight, Some((start, standard)))
        } else {
            (standard, Some((end, daylight)))
        }
    }
}

struct Transition {
    utc: i64,
    /// The local time from which the regime applies, for each fold.
    wall: [i64; 2],
    regime: usize,
}

/// When a change at this instant takes effect on the wall: the first fold keeps the old regime as long as it can.
fn wall_times(utc: i64, before: i64, after: i64) -> [i64; 2] {
    [utc.saturating_add(before.max(after)), utc.saturating_add(before.min(after))]
}

pub struct History {
    regimes: Vec<Regime>,
    /// What holds before the first transition.
    past: Regime,
    transitions: Vec<Transition>,
    future: Future,
    is_fixed: bool,
}

/// Files only say whether a regime is daylight saving. How much it saves is judged from a standard neighbour.
fn infer_savings(sequence: &[usize], offsets: &[i64], is_daylight: &[i64]) -> Vec<i64> {
    let mut savings = vec![0; offsets.len()];
    for (position, &regime) in sequence.iter().enumerate().skip(1) {
        let later = sequence.get(position + 1).filter(|_| regime + 1 < offsets.len());
        for &neighbour in [&sequence[position - 1]].into_iter().chain(later) {
            if is_daylight[regime] != 0 && savings[regime] == 0 && is_daylight[neighbour] == 0 {
                savings[regime] = offsets[regime].saturating_sub(offsets[neighbour]);
            }
        }
    }
    savings
        .iter()
        .zip(is_daylight)
        .map(|(&saving, &flag)| if saving == 0 && flag != 0 { 3600 } else { saving })
        .collect()
}

impl History {
    /// From the result of `zoneinfo._common.load_data`.
    pub fn new(vm: &Vm, data: &Value) -> Result<History> {
        let data = vm.to_tuple(data)?;
        let [sequence, instants, offsets, is_daylight, names, future] = data.items() else {
            return Err(vm.value_error("Invalid data result type"));
        };
        let numbers = |list| -> Result<Vec<i64>> {
            vm.iterate(list)?.map(|item| Ok(vm.to_index(&item?, &exc::OverflowError)? as i64)).collect()
        };
        let (offsets, is_daylight, names) = (numbers(offsets)?, numbers(is_daylight)?, vm.to_tuple(names)?);
        let sequence: Vec<usize> = numbers(sequence)?.into_iter().map(|index| index as usize).collect();
        if let Some(index) = sequence.iter().find(|&&index| index >= offsets.len()) {
            return Err(vm.value_error(format!("Invalid transition index found while reading: {index}")));
        }
        if is_daylight.len() != offsets.len() || names.len() != offsets.len() {
            return Err(vm.value_error("Invalid data result type"));
        }
        let savings = infer_savings(&sequence, &offsets, &is_daylight);
        let regime = |index: usize| Regime::new(vm, offsets[index], savings[index], names.items()[index].clone());
        let regimes = (0..offsets.len()).map(regime).collect::<Result<Vec<_>>>()?;

        let mut previous = 0;
        let transitions = numbers(instants)?.into_iter().zip(&sequence).map(|(utc, &regime)| {
            let before = offsets[std::mem::replace(&mut previous, regime)];
            Transition { utc, wall: wall_times(utc, before, offsets[regime]), regime }
        });
        let transitions: Vec<_> = transitions.collect();
        let future = if vm.is_true(future)? {
            Future::parse(vm, future)?
        } else {
            let last = sequence.last().map_or(regimes.last(), |&index| regimes.get(index));
            let standard = last.ok_or_else(|| vm.value_error("No time zone information found."))?.clone();
            Future { standard, daylight: None }
        };
        let first_standard = is_daylight.iter().position(|&flag| flag == 0).unwrap_or(0);
        let (past, last) = (regimes.get(first_standard).unwrap_or(&future.standard).clone(), &future.standard);
        let is_fixed = regimes.len() <= 1
            && future.daylight.is_none()
            && (past.seconds, past.daylight.length()) == (last.seconds, last.daylight.length())
            && vm.equal(&past.name, &last.name)?;
        Ok(History { regimes, past, transitions, future, is_fixed })
    }

    /// The regime, if there has only ever been one.
    pub fn fixed(&self) -> Option<&Regime> {
        self.is_fixed.then_some(&self.future.standard)
    }

    /// The regime after this many transitions.
    fn after(&self, count: usize) -> &Regime {
        count.checked_sub(1).map_or(&self.past, |last| &self.regimes[self.transitions[last].regime])
    }

    pub fn at_wall_time(&self, time: i64, year: i32, fold: usize) -> &Regime {
        if self.transitions.last().is_some_and(|last| time <= last.wall[fold]) {
            return self.after(self.transitions.partition_point(|transition| transition.wall[fold] <= time));
        }
        let on_wall = |change, before: &Regime, after: &Regime| {
            wall_times(change - before.seconds, before.seconds, after.seconds)[fold]
        };
        self.future.find(time, year, on_wall).0
    }

    /// The regime at an instant, and whether the clock has shown that time before.
    pub fn at_instant(&self, time: i64, year: i32) -> (&Regime, bool) {
        let count = self.transitions.partition_point(|transition| transition.utc <= time);
        let listed = count.checked_sub(1).map(|last| (self.transitions[last].utc, self.after(last)));
        let (regime, change) = if self.transitions.last().is_some_and(|last| time <= last.utc) {
            (self.after(count), listed)
        } else {
            let (regime, change) = self.future.find(time, year, |change, before, _| change - before.seconds);
            (regime, change.or(listed))
        };
        let repeats = |(start, before): (i64, &Regime)| {
            (0..before.seconds - regime.seconds).contains(&time.saturating_sub(start))
        };
        (regime, change.is_some_and(repeats))
    }
}
