//! `co_exceptiontable`: which handler covers each range of instructions.

const ENTRY_START: u8 = 0x80;
const CONTINUES: u8 = 0x40;

/// Positions count code units, and `end` is exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExceptionEntry {
    pub start: u32,
    pub end: u32,
    pub target: u32,
    /// The stack depth to unwind to.
    pub depth: u32,
    /// Whether the raising instruction's position is pushed below the exception.
    pub lasti: bool,
}

/// Decodes a table, ignoring a truncated last entry.
pub fn exception_entries(table: &[u8]) -> impl Iterator<Item = ExceptionEntry> + '_ {
    let mut bytes = table.iter();
    std::iter::from_fn(move || {
        let mut number = || {
            let mut value = 0u32;
            loop {
                let byte = bytes.next()?;
                value = value << 6 | u32::from(byte & 63);
                if byte & CONTINUES == 0 {
                    return Some(value);
                }
            }
        };
        let (start, size, target, packed) = (number()?, number()?, number()?, number()?);
        let end = start.saturating_add(size);
        Some(ExceptionEntry { start, end, target, depth: packed >> 1, lasti: packed & 1 != 0 })
    })
}

pub fn encode_exception_table(entries: &[ExceptionEntry]) -> Vec<u8> {
    let mut table = Vec::new();
    for entry in entries {
        let first = table.len();
        for number in [entry.start, entry.end - entry.start, entry.target, entry.depth << 1 | u32::from(entry.lasti)] {
            for shift in [30, 24, 18, 12, 6] {
                if number >> shift != 0 {
                    table.push((number >> shift) as u8 & 63 | CONTINUES);
                }
            }
            table.push(number as u8 & 63);
        }
        table[first] |= ENTRY_START;
    }
    table
}
