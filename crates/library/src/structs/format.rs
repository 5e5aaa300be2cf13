//! Parses `struct`'s format strings.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Pointer,
    Float,
    Complex,
    Bool,
    Char,
    Bytes,
    Pascal,
    Padding,
}

/// Consecutive items of one type.
pub struct Run {
    pub code: u8,
    pub kind: Kind,
    pub offset: usize,
    pub size: usize,
    pub count: usize,
}

#[derive(Default)]
pub struct Format {
    pub text: String,
    pub runs: Vec<Run>,
    pub size: usize,
    pub item_count: usize,
    pub is_native: bool,
    pub is_big_endian: bool,
}

fn describe(code: u8, is_native: bool) -> Option<(Kind, usize)> {
    let integer = if code.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
    Some(match code {
        b'b' | b'B' => (integer, 1),
        b'h' | b'H' => (integer, 2),
        b'l' | b'L' | b'n' | b'N' if is_native => (integer, size_of::<usize>()),
        b'i' | b'I' | b'l' | b'L' => (integer, 4),
        b'q' | b'Q' => (integer, 8),
        b'P' if is_native => (Kind::Pointer, size_of::<usize>()),
        b'e' => (Kind::Float, 2),
        b'f' => (Kind::Float, 4),
        b'd' => (Kind::Float, 8),
        b'F' => (Kind::Complex, 8),
        b'D' => (Kind::Complex, 16),
        b'?' => (Kind::Bool, 1),
        b'c' => (Kind::Char, 1),
        b's' => (Kind::Bytes, 1),
        b'p' => (Kind::Pascal, 1),
        b'x' => (Kind::Padding, 1),
        _ => return None,
    })
}

impl Format {
    /// The error is `struct.error`'s message.
    pub fn parse(text: &[u8]) -> Result<Format, &'static str> {
        const TOO_LONG: &str = "total struct size too long";
        if text.contains(&0) {
            return Err("embedded null character");
        }
        let mut codes = text.iter().copied().peekable();
        let order = codes.next_if(|code| b"@=<>!".contains(code)).unwrap_or(b'@');
        let is_big_endian = matches!(order, b'>' | b'!') || order != b'<' && cfg!(target_endian = "big");
        let text = String::from_utf8_lossy(text).into();
        let mut format = Format { text, is_native: order == b'@', is_big_endian, ..Format::default() };
        while codes.peek().is_some() {
            if codes.next_if(|&code| imugi_text::unicode::is_ascii_space(code.into())).is_some() {
                continue;
            }
            let mut count = None::<usize>;
            while let Some(digit) = codes.next_if(u8::is_ascii_digit) {
                count = Some(count.unwrap_or(0).saturating_mul(10).saturating_add(usize::from(digit - b'0')));
            }
            let (code, count) =
                (codes.next().ok_or("repeat count given without format specifier")?, count.unwrap_or(1));
            let (kind, size) = describe(code, format.is_native).ok_or("bad char in struct format")?;
            let alignment = if kind == Kind::Complex { size / 2 } else { size };
            let offset = format.size.next_multiple_of(if format.is_native { alignment } else { 1 });
            format.size = size.saturating_mul(count).saturating_add(offset);
            isize::try_from(format.size).map_err(|_| TOO_LONG)?;
            let (size, count) = if matches!(kind, Kind::Bytes | Kind::Pascal) { (count, 1) } else { (size, count) };
            if kind != Kind::Padding && count > 0 {
                format.item_count += count;
                format.runs.push(Run { code, kind, offset, size, count });
            }
        }
        Ok(format)
    }

    /// Each item's run and bytes.
    #[inline(always)]
    pub fn items(&self) -> impl ExactSizeIterator<Item = (&Run, std::ops::Range<usize>)> {
        let (mut runs, mut index) = (&self.runs[..], 0);
        (0..self.item_count).map(move |_| {
            if index == runs[0].count {
                (runs, index) = (&runs[1..], 0);
            }
            let start = runs[0].offset + index * runs[0].size;
            index += 1;
            (&runs[0], start..start + runs[0].size)
        })
    }
}
