//! What can be told from the text of a path alone.

/// Exactly two leading slashes are a root of their own.
pub fn root_length<T: Copy + Into<u32>>(path: impl Iterator<Item = T>) -> usize {
    match path.take(3).take_while(|&unit| unit.into() == u32::from(b'/')).count() {
        3 => 1,
        count => count,
    }
}

/// Removes `.`, `..` and repeated slashes, whatever links there may be.
pub fn normalize_path<T: Copy + PartialEq + From<u8> + Into<u32>>(path: &[T]) -> Vec<T> {
    let (slash, dot, root) = (T::from(b'/'), T::from(b'.'), root_length(path.iter().copied()));
    let mut result = Vec::with_capacity(path.len());
    result.extend_from_slice(&path[..root]);
    // How much of the result a `..` cannot remove.
    let mut fixed = root;
    for part in path.split(|&unit| unit == slash).filter(|part| !part.is_empty() && **part != [dot]) {
        let is_parent = part == [dot, dot];
        if is_parent && (root > 0 || result.len() > fixed) {
            result.truncate(fixed + result[fixed..].iter().rposition(|&unit| unit == slash).unwrap_or(0));
            continue;
        }
        result.extend((result.len() > root).then_some(slash));
        result.extend_from_slice(part);
        fixed = if is_parent { result.len() } else { fixed };
    }
    if result.is_empty() { vec![dot] } else { result }
}
