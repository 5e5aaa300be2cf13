//! Operations on whole sets. Which operand is walked decides the order of the result, and follows CPython.

use imugi_core::{Dict, Result, Value, Vm};

use super::Table;
use crate::support::any;

impl Table {
    #[inline(always)]
    pub fn is_subset(&self, vm: &Vm, other: &Table) -> Result<bool> {
        if self.surely_exceeds(other) || self.len() > other.len() {
            return Ok(false);
        }
        Ok(self.members().and(other.members()).is_some() || self.are_all_in(vm, other)?)
    }

    #[inline(never)]
    fn are_all_in(&self, vm: &Vm, other: &Table) -> Result<bool> {
        Ok(!any(self.entries(), |(key, hash)| Ok(!other.contains_hashed(vm, &key, hash)?))?)
    }

    pub fn is_disjoint(&self, vm: &Vm, other: &Value) -> Result<bool> {
        let Some(other) = Table::of(other) else {
            return Ok(!any(vm.iterate(other)?, |key| self.contains(vm, &key?))?);
        };
        let (small, large) = if other.len() > self.len() { (self, other) } else { (other, self) };
        Ok(small.surely_avoids(large) || !any(small.entries(), |(key, hash)| large.contains_hashed(vm, &key, hash))?)
    }

    /// Adds the keys of `source` that pass a test. This table has never held anything.
    #[inline(always)]
    fn select(&self, source: &Table, test: impl Fn(&Value, i64) -> Result<bool>) -> Result<()> {
        for (key, hash) in source.entries() {
            if test(&key, hash)? {
                self.add_distinct(key, hash);
            }
        }
        Ok(())
    }

    /// Makes this new table the intersection of the others.
    pub(super) fn fill_with_intersection(&self, vm: &Vm, left: &Table, right: &Value) -> Result<()> {
        match Table::of(right) {
            Some(right) if std::ptr::eq(left, right) => self.merge(vm, left),
            Some(right) if left.surely_avoids(right) => Ok(()),
            Some(right) => {
                let (small, large) = if right.len() > left.len() { (left, right) } else { (right, left) };
                self.select(small, |key, hash| large.contains_hashed(vm, key, hash))
            }
            None => vm.iterate(right)?.try_for_each(|key| {
                let key = key?;
                let hash = vm.hash(&key)?;
                if left.contains_hashed(vm, &key, hash)? { self.add_hashed(vm, &key, hash) } else { Ok(()) }
            }),
        }
    }

    pub fn intersection(&self, vm: &Vm, other: &Value) -> Result<Table> {
        let result = Table::default();
        result.fill_with_intersection(vm, self, other).map(|()| result)
    }

    pub fn subtract(&self, vm: &Vm, other: &Value) -> Result<()> {
        let discard = |(key, hash)| self.discard_hashed(vm, &key, hash).map(drop);
        match Table::of(other) {
            Some(table) if std::ptr::eq(self, table) => self.clear(),
            Some(table) if table.len() / 8 > self.len() => {
                self.intersection(vm, other)?.entries().try_for_each(discard)?
            }
            Some(table) => table.entries().try_for_each(discard)?,
            None => vm.iterate(other)?.try_for_each(|key| {
                let key = key?;
                discard((key.clone(), Table::hash_key(vm, &key)?))
            })?,
        }
        self.compact();
        Ok(())
    }

    /// Makes this new table the difference of the others.
    pub(super) fn fill_with_difference(&self, vm: &Vm, left: &Table, right: &Value) -> Result<()> {
        let is_comparable = |length| left.len() / 4 <= length;
        if let Some(right) = Table::of(right).filter(|right| is_comparable(right.len())) {
            self.select(left, |key, hash| Ok(!right.contains_hashed(vm, key, hash)?))
        } else if let Some(right) = right.exact::<Dict>().filter(|right| is_comparable(right.len())) {
            self.select(left, |key, hash| Ok(right.get_hashed(vm, key, hash)?.is_none()))
        } else {
            self.merge(vm, left).and_then(|()| self.subtract(vm, right))
        }
    }

    pub fn difference(&self, vm: &Vm, other: &Value) -> Result<Table> {
        let result = Table::default();
        result.fill_with_difference(vm, self, other).map(|()| result)
    }

    /// Removes the keys of `other` that are present, and adds those that are not.
    pub fn toggle(&self, vm: &Vm, other: &Value) -> Result<()> {
        let toggle =
            |(key, hash)| if self.discard_hashed(vm, &key, hash)? { Ok(()) } else { self.add_hashed(vm, &key, hash) };
        match (Table::of(other), other.exact::<Dict>()) {
            (Some(other), _) if std::ptr::eq(self, other) => self.clear(),
            (Some(other), _) => other.entries().try_for_each(toggle)?,
            (_, Some(dict)) => crate::dict::hashed_keys(dict).try_for_each(toggle)?,
            _ => Table::from_iterable(vm, other)?.entries().try_for_each(toggle)?,
        }
        Ok(())
    }

    /// A frozenset's hash, which does not depend on the order. The constants are CPython's.
    pub fn content_hash(&self) -> i64 {
        let spread = |hash: u64| (hash ^ 89_869_747 ^ hash << 16).wrapping_mul(3_644_798_167);
        let mut sum = self.entries().fold(0, |sum, (_, hash)| sum ^ spread(hash as u64));
        sum ^= (self.len() as u64 + 1).wrapping_mul(1_927_868_237);
        sum ^= sum >> 11 ^ sum >> 25;
        match sum.wrapping_mul(69_069).wrapping_add(907_133_923) as i64 {
            -1 => 590_923_713,
            hash => hash,
        }
    }
}
