//! Decodes the backslash escapes of string and bytes literals.

/// An escape that Python still accepts with a warning.
pub(crate) struct DubiousEscape<'a> {
    /// The position of the backslash.
    pub offset: usize,
    /// What follows the backslash: one character, or three octal digits.
    pub text: &'a str,
}

/// Appends a code point as UTF-8, allowing surrogates.
fn push_code_point(output: &mut Vec<u8>, code: u32) {
    match char::from_u32(code) {
        Some(letter) => output.extend(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        None => output.extend([0xed, 0x80 | (code >> 6) as u8 & 63, 0x80 | code as u8 & 63]),
    }
}

/// Appends the value of `text` to `output`, and returns the first dubious escape or an error message.
pub(crate) fn decode<'a>(
    text: &'a str,
    is_bytes: bool,
    output: &mut Vec<u8>,
) -> Result<Option<DubiousEscape<'a>>, String> {
    let bytes = text.as_bytes();
    let mut dubious = None;
    let mut position = 0;
    while let Some(distance) = memchr::memchr(b'\\', &bytes[position..]) {
        let offset = position + distance;
        output.extend(&bytes[position..offset]);
        let Some(&letter) = bytes.get(offset + 1) else {
            // Only a brace of an f-string can cut an escape short.
            position = offset;
            break;
        };
        position = offset + 2;
        let malformed = |end: usize, reason: &str| match is_bytes {
            true => format!("(value error) invalid \\x escape at position {offset}"),
            false => format!(
                "(unicode error) 'unicodeescape' codec can't decode bytes in position {offset}-{}: {reason}",
                end - 1
            ),
        };
        let code = match (letter, is_bytes) {
            (b'\n', _) => continue,
            (b'\\' | b'\'' | b'"', _) => letter.into(),
            (b'a', _) => 7,
            (b'b', _) => 8,
            (b't', _) => 9,
            (b'n', _) => 10,
            (b'v', _) => 11,
            (b'f', _) => 12,
            (b'r', _) => 13,
            (b'0'..=b'7', _) => {
                let (code, length) = leading_number(&bytes[offset + 1..], 8, 3);
                position = offset + 1 + length;
                if code > 0o377 {
                    dubious.get_or_insert(DubiousEscape { offset, text: &text[offset + 1..position] });
                }
                code
            }
            (b'x', _) | (b'u' | b'U', false) => {
                let wanted = match letter {
                    b'x' => 2,
                    b'u' => 4,
                    _ => 8,
                };
                let (code, length) = leading_number(&bytes[position..], 16, wanted);
                position += length;
                if length < wanted {
                    return Err(malformed(
                        position,
                        &format!("truncated \\{}{} escape", letter as char, "X".repeat(wanted)),
                    ));
                }
                if code > char::MAX as u32 {
                    return Err(malformed(position, "illegal Unicode character"));
                }
                code
            }
            (b'N', false) => {
                let reason = "malformed \\N character escape";
                let inside = text[position..].strip_prefix('{').ok_or_else(|| malformed(position, reason))?;
                let (name, _) = inside.split_once('}').ok_or_else(|| malformed(text.len(), reason))?;
                if name.is_empty() {
                    return Err(malformed(position + 1, reason));
                }
                position += name.len() + 2;
                named_character(name).ok_or_else(|| malformed(position, "unknown Unicode character name"))? as u32
            }
            _ => {
                position = offset + 1;
                if letter.is_ascii() {
                    dubious.get_or_insert(DubiousEscape { offset, text: &text[position..=position] });
                }
                b'\\'.into()
            }
        };
        if is_bytes { output.push(code as u8) } else { push_code_point(output, code) }
    }
    output.extend(&bytes[position..]);
    Ok(dubious)
}

/// The value and length of up to `limit` leading digits.
fn leading_number(text: &[u8], radix: u32, limit: usize) -> (u32, usize) {
    let digits = text.iter().take(limit).map_while(|&byte| (byte as char).to_digit(radix));
    digits.fold((0, 0), |(value, length), digit| (value * radix + digit, length + 1))
}

/// The character that has a Unicode name or alias.
pub fn named_character(name: &str) -> Option<char> {
    let upper = name.to_ascii_uppercase();
    if let Some((script @ ("CJK UNIFIED IDEOGRAPH" | "TANGUT IDEOGRAPH"), digits)) = upper.split_once('-') {
        let letter =
            char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|code| format!("{code:X}") == digits)?)?;
        let is_tangut = matches!(letter, '\u{17000}'..='\u{187f7}' | '\u{18d00}'..='\u{18d08}');
        let is_named = unicode_names2::name(letter).is_some_and(|official| official.to_string() == upper);
        return if script.starts_with("CJK") { is_named } else { is_tangut }.then_some(letter);
    }
    unicode_names2::character(&upper)
}
