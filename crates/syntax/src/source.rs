//! Source text before it is tokenized: its declared encoding and its line endings.

use crate::Arena;

/// The encoding named by a PEP 263 comment on the first or second line.
pub fn coding_line(source: &[u8]) -> Option<&str> {
    let mut rest = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    for _ in 0..2 {
        let (line, tail) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
        match line.trim_ascii_start() {
            [] => {}
            [b'#', comment @ ..] => {
                let mut mentions = memchr::memmem::find_iter(comment, b"coding");
                if let Some(name) = mentions.find_map(|at| declared_name(&comment[at + "coding".len()..])) {
                    return Some(name);
                }
            }
            _ => return None,
        }
        rest = tail.strip_prefix(b"\r\n").or(tail.get(1..))?;
    }
    None
}

fn declared_name(text: &[u8]) -> Option<&str> {
    let [b':' | b'=', text @ ..] = text else { return None };
    let text = text.trim_ascii_start();
    let length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte)).count();
    str::from_utf8(&text[..length]).ok().filter(|name| !name.is_empty())
}

/// Drops a byte order mark and turns every line ending into `\n`.
pub(crate) fn normalize<'a>(source: &'a str, end_with_newline: bool, arena: &'a Arena) -> &'a str {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    let has_returns = memchr::memchr(b'\r', source.as_bytes()).is_some();
    let lacks_newline = end_with_newline && !source.is_empty() && !source.ends_with(['\n', '\r']);
    if !has_returns && !lacks_newline {
        return source;
    }
    let mut text = source.replace("\r\n", "\n").replace('\r', "\n");
    if lacks_newline {
        text.push('\n');
    }
    arena.alloc_str(&text)
}
