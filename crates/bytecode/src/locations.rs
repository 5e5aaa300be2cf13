//! `co_linetable`: the source range of each code unit.

const ONE_LINE: u8 = 10;
const NO_COLUMNS: u8 = 13;
const LONG: u8 = 14;
const NO_LOCATION: u8 = 15;

/// A source range. Columns count UTF-8 bytes from zero, and a negative field is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub line: i32,
    pub end_line: i32,
    pub column: i32,
    pub end_column: i32,
}

impl Location {
    pub const NONE: Self = Self { line: -1, end_line: -1, column: -1, end_column: -1 };

    pub fn known_line(&self) -> Option<u32> {
        u32::try_from(self.line).ok()
    }
}

/// The location of the code units `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocationEntry {
    pub start: u32,
    pub end: u32,
    pub location: Location,
}

/// The line of the code units `start..end`. `co_lines()` reports twice these positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRange {
    pub start: u32,
    pub end: u32,
    pub line: Option<u32>,
}

struct Reader<'a>(std::slice::Iter<'a, u8>);

impl Reader<'_> {
    fn byte(&mut self) -> i32 {
        self.0.next().map_or(0, |&byte| byte.into())
    }

    fn unsigned(&mut self) -> i32 {
        let (mut value, mut shift) = (0i32, 0u32);
        loop {
            let byte = self.byte();
            value |= (byte & 63).checked_shl(shift).unwrap_or(0);
            shift = shift.saturating_add(6);
            if byte & 64 == 0 {
                return value;
            }
        }
    }

    fn signed(&mut self) -> i32 {
        let value = self.unsigned() as u32;
        if value & 1 == 0 { (value >> 1) as i32 } else { -((value >> 1) as i32) }
    }
}

/// Decodes a table. Any bytes are accepted, since `code.replace()` does not validate them.
pub fn location_entries(table: &[u8], firstlineno: u32) -> impl Iterator<Item = LocationEntry> + '_ {
    let mut reader = Reader(table.iter());
    let mut line = firstlineno as i32;
    let mut end = 0u32;
    std::iter::from_fn(move || {
        let header = *reader.0.next()?;
        let start = end;
        end = end.saturating_add(u32::from(header & 7) + 1);
        let location = match header >> 3 & 15 {
            NO_LOCATION => Location::NONE,
            LONG => {
                line = line.wrapping_add(reader.signed());
                let end_line = line.wrapping_add(reader.unsigned());
                let column = reader.unsigned().wrapping_sub(1);
                Location { line, end_line, column, end_column: reader.unsigned().wrapping_sub(1) }
            }
            NO_COLUMNS => {
                line = line.wrapping_add(reader.signed());
                Location { line, end_line: line, ..Location::NONE }
            }
            form @ ONE_LINE.. => {
                line = line.wrapping_add((form - ONE_LINE).into());
                Location { line, end_line: line, column: reader.byte(), end_column: reader.byte() }
            }
            form => {
                let packed = reader.byte();
                let column = i32::from(form) << 3 | packed >> 4;
                Location { line, end_line: line, column, end_column: column + (packed & 15) }
            }
        };
        Some(LocationEntry { start, end, location })
    })
}

/// One location for each code unit, as `co_positions()` yields.
pub fn positions(table: &[u8], firstlineno: u32) -> impl Iterator<Item = Location> + '_ {
    location_entries(table, firstlineno).flat_map(|entry| (entry.start..entry.end).map(move |_| entry.location))
}

/// The longest runs of code units that share a line, as `co_lines()` yields.
pub fn lines(table: &[u8], firstlineno: u32) -> impl Iterator<Item = LineRange> + '_ {
    let mut entries = location_entries(table, firstlineno).peekable();
    std::iter::from_fn(move || {
        let first = entries.next()?;
        let mut range = LineRange { start: first.start, end: first.end, line: first.location.known_line() };
        while let Some(entry) = entries.next_if(|entry| entry.location.known_line() == range.line) {
            range.end = entry.end;
        }
        Some(range)
    })
}

/// The location of the code unit at `index`.
pub fn location_for(table: &[u8], firstlineno: u32, index: u32) -> Location {
    location_entries(table, firstlineno).find(|entry| index < entry.end).map_or(Location::NONE, |entry| entry.location)
}

/// The line of the code unit at `index`, if it has one.
pub fn line_for(table: &[u8], firstlineno: u32, index: u32) -> Option<u32> {
    location_for(table, firstlineno, index).known_line()
}

/// Encodes a table, choosing the shortest form for each entry.
pub struct LocationWriter {
    table: Vec<u8>,
    line: i32,
}

impl LocationWriter {
    pub fn new(firstlineno: u32) -> Self {
        Self { table: Vec::with_capacity(256), line: firstlineno as i32 }
    }

    /// Gives the next `units` code units a location.
    pub fn push(&mut self, location: Location, mut units: u32) {
        while units > 0 {
            let covered = units.min(8);
            self.entry(location, covered as u8);
            units -= covered;
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.table
    }

    fn entry(&mut self, Location { line, end_line, column, end_column }: Location, units: u8) {
        let header = |form: u8| 0x80 | form << 3 | (units - 1);
        if line < 0 {
            return self.table.push(header(NO_LOCATION));
        }
        let delta = line.wrapping_sub(std::mem::replace(&mut self.line, line));
        if column < 0 || end_column < 0 {
            if end_line == line || end_line < 0 {
                self.table.push(header(NO_COLUMNS));
                return self.signed(delta);
            }
        } else if end_line == line {
            if delta == 0 && column < 80 && (0..16).contains(&(end_column - column)) {
                let packed = (column & 7) << 4 | (end_column - column);
                return self.table.extend([header((column >> 3) as u8), packed as u8]);
            }
            if (0..3).contains(&delta) && column < 128 && end_column < 128 {
                return self.table.extend([header(ONE_LINE + delta as u8), column as u8, end_column as u8]);
            }
        }
        self.table.push(header(LONG));
        self.signed(delta);
        for value in [end_line.wrapping_sub(line), column.wrapping_add(1), end_column.wrapping_add(1)] {
            self.unsigned(value as u32);
        }
    }

    fn unsigned(&mut self, mut value: u32) {
        while value >= 64 {
            self.table.push(64 | value as u8 & 63);
            value >>= 6;
        }
        self.table.push(value as u8);
    }

    fn signed(&mut self, value: i32) {
        self.unsigned(value.unsigned_abs() << 1 | u32::from(value < 0));
    }
}
