//! `_suggestions`: the "Did you mean" of tracebacks. The costs and limits are CPython's, so that the answers are too.

use imugi_core::{List, Module, Result, Str, Value, Vm, function, functions};

const EDIT_COST: usize = 2;
const CASE_COST: usize = 1;
const MAX_CANDIDATES: usize = 750;
const MAX_LENGTH: usize = 40;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![_generate_suggestions]);
    Ok(())
}

/// The Levenshtein distance, unless the parts that differ are too long.
fn distance(mut left: &[u8], mut right: &[u8]) -> Option<usize> {
    while left.first().is_some() && left.first() == right.first() {
        (left, right) = (&left[1..], &right[1..]);
    }
    while left.last().is_some() && left.last() == right.last() {
        (left, right) = (&left[..left.len() - 1], &right[..right.len() - 1]);
    }
    if left.len().max(right.len()) > MAX_LENGTH && left.len().min(right.len()) > 0 {
        return None;
    }
    let mut row: Vec<usize> = (0..=right.len()).map(|count| count * EDIT_COST).collect();
    for old in left {
        let mut diagonal = row[0];
        row[0] += EDIT_COST;
        for (column, new) in right.iter().enumerate() {
            let cost = usize::from(old != new) * if old.eq_ignore_ascii_case(new) { CASE_COST } else { EDIT_COST };
            let best = (diagonal + cost).min(row[column].min(row[column + 1]) + EDIT_COST);
            diagonal = std::mem::replace(&mut row[column + 1], best);
        }
    }
    row.pop()
}

/// Returns the candidate that is closest to the item, if any is close.
#[function]
fn _generate_suggestions(vm: &Vm, candidates: &List, item: &str) -> Result<Option<Value>> {
    let mut close = Vec::new();
    for candidate in candidates.iter() {
        let name = candidate.downcast::<Str>();
        let name = name.ok_or_else(|| vm.type_error("all elements in 'candidates' must be strings"))?.utf8(vm)?;
        // About a third of the characters may differ.
        let limit = (item.len() + name.len() + 3) * EDIT_COST / 6;
        let cost = distance(item.as_bytes(), name.as_bytes()).filter(|cost| (1..=limit).contains(cost));
        close.extend(cost.map(|cost| (cost, candidate)));
    }
    let closest = close.into_iter().min_by_key(|(cost, _)| *cost);
    Ok(closest.filter(|_| candidates.len() < MAX_CANDIDATES).map(|(_, name)| name))
}
