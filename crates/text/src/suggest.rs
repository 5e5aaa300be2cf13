//! The "Did you mean" of error messages. The costs and limits are CPython's, so that the answers are too.

const EDIT_COST: usize = 2;
const CASE_COST: usize = 1;
const MAX_CANDIDATES: usize = 750;
const MAX_LENGTH: usize = 40;

/// The Levenshtein distance, unless the parts that differ are too long.
fn distance(mut left: &[u8], mut right: &[u8]) -> Option<usize> {
    while !left.is_empty() && left.first() == right.first() {
        (left, right) = (&left[1..], &right[1..]);
    }
    while !left.is_empty() && left.last() == right.last() {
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

/// The index of the candidate that is closest to `name`, if any is close.
pub fn closest(name: &str, candidates: &[impl AsRef<str>]) -> Option<usize> {
    let close = candidates.iter().map(AsRef::as_ref).enumerate().filter_map(|(index, candidate)| {
        // About a third of the characters may differ.
        let limit = (name.len() + candidate.len() + 3) * EDIT_COST / 6;
        let cost = distance(name.as_bytes(), candidate.as_bytes()).filter(|cost| (1..=limit).contains(cost))?;
        Some((cost, index))
    });
    close.min().filter(|_| candidates.len() < MAX_CANDIDATES).map(|(_, index)| index)
}

/// What follows the function's name in the error for a keyword that is none of its `parameters`.
pub fn unexpected_keyword(name: &str, parameters: &[impl AsRef<str>]) -> String {
    let hint = closest(name, parameters).map(|index| format!(". Did you mean '{}'?", parameters[index].as_ref()));
    format!("got an unexpected keyword argument '{name}'{}", hint.unwrap_or_default())
}
