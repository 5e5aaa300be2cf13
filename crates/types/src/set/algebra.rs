//! Operations on whole sets. Which operand is walked decides the order of the result, and follows CPython.

use imugi_core::{Dict, Result, Value, Vm};

use super::Table;
use crate::support::any;

impl Table {
    pub fn is_subset(&self, vm: &Vm, other: &Table) -> Result<bool> {
        Ok(self.len() <= other.len()
            && !any(self.entries(), |(key, hash)| Ok(!other.contains_hashed(vm, &key, hash)?))?)
    }

    pub fn is_disjoint(&self, vm: &Vm, other: &Value) -> Result<bool> {
        let Some(other) = Table::of(other) else {
            return Ok(!any(vm.iterate(other)?, |key| self.contains(vm, &key?))?);
        };
        let (small, large) = if other.len() > self.len() { (self, other) } else { (other, self) };
        Ok(!any(small.entries(), |(key, hash)| large.contains_hashed(vm, &key, hash))?)
    }

    pub fn intersection(&self, vm: &Vm, other: &Value) -> Result<Table> {
        let result = Table::default();
        let keep = |table: &Table, key: &Value, hash| match table.contains_hashed(vm, key, hash)? {
            true => result.add_hashed(vm, key, hash),
            false => Ok(()),
        };
        match Table::of(other) {
            Some(other) if std::ptr::eq(self, other) => return Ok(self.copy()),
            Some(other) => {
                let (small, large) = if other.len() > self.len() { (self, other) } else { (other, self) };
                small.entries().try_for_each(|(key, hash)| keep(large, &key, hash))?;
            }
            None => vm.iterate(other)?.try_for_each(|key| key.and_then(|key| keep(self, &key, vm.hash(&key)?)))?,
        }
        Ok(result)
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

    pub fn difference(&self, vm: &Vm, other: &Value) -> Result<Table> {
        let (table, dict) = (Table::of(other), other.exact::<Dict>());
        if table.map(Table::len).or(dict.map(Dict::len)).is_none_or(|length| self.len() / 4 > length) {
            let result = self.copy();
            return result.subtract(vm, other).map(|()| result);
        }
        let result = Table::default();
        for (key, hash) in self.entries() {
            let is_excluded = match (table, dict) {
                (Some(table), _) => table.contains_hashed(vm, &key, hash)?,
                (_, dict) => dict.map_or(Ok(None), |dict| dict.get_hashed(vm, &key, hash))?.is_some(),
            };
            if !is_excluded {
                result.add_hashed(vm, &key, hash)?;
            }
        }
        Ok(result)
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
