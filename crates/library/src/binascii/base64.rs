//! Base64 and uuencoding, which both spell three bytes with four characters.

use imugi_core::*;
use imugi_scalars::Buffer;

use super::{Ascii, error};

const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const VALUES: [Option<u8>; 256] = {
    let (mut values, mut value) = ([None; 256], 0);
    while value < 64 {
        values[ALPHABET[value] as usize] = Some(value as u8);
        value += 1;
    }
    values
};

/// A short group is filled with zeros.
#[inline(always)]
fn sextets(group: &[u8]) -> [u8; 4] {
    let bits = (0..3).fold(0, |bits, index| bits << 8 | group.get(index).map_or(0, |&byte| u32::from(byte)));
    [18, 12, 6, 0].map(|shift| (bits >> shift & 63) as u8)
}

#[derive(Default)]
struct Decoder {
    bytes: Vec<u8>,
    bits: u32,
    count: usize,
}

impl Decoder {
    /// Decodes the leading groups of four Base64 characters, and returns what follows them.
    fn push_groups<'a>(&mut self, mut text: &'a [u8]) -> &'a [u8] {
        while let Some((group, rest)) = text.split_first_chunk::<4>()
            && let [Some(a), Some(b), Some(c), Some(d)] = group.map(|character| VALUES[usize::from(character)])
        {
            self.bytes.extend_from_slice(&[a << 2 | b >> 4, b << 4 | c >> 2, c << 6 | d]);
            (text, self.count) = (rest, self.count + 4);
        }
        text
    }

    fn push(&mut self, sextet: u8) {
        (self.bits, self.count) = (self.bits << 6 | u32::from(sextet), self.count + 1);
        if self.count % 4 != 1 {
            self.bytes.push((self.bits >> (self.count * 6 % 8)) as u8);
        }
    }
}

/// Encodes bytes as a line of Base64.
#[function(signature = "(data, /, *, newline=True)")]
pub fn b2a_base64(vm: &Vm, data: Buffer, newline: bool) -> Result<Vec<u8>> {
    vm.check_memory(data.len() / 3, 4)?;
    let spell = |group: &[u8]| sextets(group).map(|sextet| ALPHABET[usize::from(sextet)]);
    let (mut text, (groups, rest)) = (Vec::with_capacity(data.len() / 3 * 4 + 5), data.as_slice().as_chunks::<3>());
    text.resize(groups.len() * 4, 0);
    for (place, &[a, b, c]) in text.as_chunks_mut().0.iter_mut().zip(groups) {
        let (bits, letter) = (u32::from_be_bytes([0, a, b, c]) as usize, |bits: usize| ALPHABET[bits & 63]);
        *place = [letter(bits >> 18), letter(bits >> 12), letter(bits >> 6), letter(bits)];
    }
    if !rest.is_empty() {
        text.extend(&spell(rest)[..=rest.len()]);
        text.extend(&b"=="[rest.len() - 1..]);
    }
    text.extend(newline.then_some(b'\n'));
    Ok(text)
}

/// Decodes Base64. Unless the mode is strict, other characters are skipped.
#[function(signature = "(data, /, *, strict_mode=False)")]
pub fn a2b_base64(vm: &Vm, data: Ascii<'_>, is_strict: bool) -> Result<Vec<u8>> {
    let (mut decoder, mut padding) = (Decoder::default(), 0);
    let mut rest = data.as_slice();
    vm.check_memory(rest.len() / 4, 3)?;
    decoder.bytes.reserve(rest.len() / 4 * 3);
    loop {
        if decoder.count % 4 == 0 && padding == 0 {
            rest = decoder.push_groups(rest);
        }
        let Some(&character) = rest.split_off_first() else { break };
        let (place, sextet) = (decoder.count % 4, VALUES[usize::from(character)]);
        let complaint = match (character, sextet) {
            _ if !is_strict => None,
            (b'=', _) if place == 1 => break,
            (b'=', _) if decoder.count == 0 => Some("Leading padding not allowed"),
            (b'=', _) => (place == 0 || place + padding >= 4).then_some("Excess padding not allowed"),
            (_, None) => Some("Only base64 data is allowed"),
            _ if place + padding == 4 => Some("Excess data after padding"),
            _ => (padding > 0).then_some("Discontinuous padding not allowed"),
        };
        if let Some(complaint) = complaint {
            return Err(error(vm, complaint));
        }
        padding += usize::from(character == b'=');
        if let Some(sextet) = sextet {
            padding = 0;
            decoder.push(sextet);
        }
    }
    match decoder.count % 4 {
        1 => {
            let count = format!("number of data characters ({})", decoder.count);
            Err(error(vm, &format!("Invalid base64-encoded string: {count} cannot be 1 more than a multiple of 4")))
        }
        place @ 2.. if place + padding < 4 => Err(error(vm, "Incorrect padding")),
        _ => Ok(decoder.bytes),
    }
}

/// Uuencodes one line.
#[function(signature = "(data, /, *, backtick=False)")]
pub fn b2a_uu(vm: &Vm, data: Buffer, backtick: bool) -> Result<Vec<u8>> {
    if data.len() > 45 {
        return Err(error(vm, "At most 45 bytes at once"));
    }
    let values = [data.len() as u8].into_iter().chain(data.as_slice().chunks(3).flat_map(sextets));
    Ok(values.map(|value| if backtick && value == 0 { b'`' } else { b' ' + value }).chain([b'\n']).collect())
}

/// Decodes one uuencoded line.
#[function]
pub fn a2b_uu(vm: &Vm, data: Ascii<'_>) -> Result<Vec<u8>> {
    let (mut characters, mut decoder) = (data.as_slice().iter().copied(), Decoder::default());
    let length = characters.next().ok_or_else(|| error(vm, "Missing length byte"))?.wrapping_sub(b' ') & 63;
    while decoder.bytes.len() < usize::from(length) {
        match characters.next() {
            // Mailers strip trailing spaces, which stand for zeros.
            None | Some(b'\n' | b'\r') => decoder.push(0),
            Some(character @ b' '..=b'`') => decoder.push((character - b' ') & 63),
            _ => return Err(error(vm, "Illegal char")),
        }
    }
    if characters.all(|rest| b" `\r\n".contains(&rest)) {
        Ok(decoder.bytes)
    } else {
        Err(error(vm, "Trailing garbage"))
    }
}
