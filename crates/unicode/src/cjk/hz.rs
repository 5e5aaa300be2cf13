//! HZ (RFC 1843): GB 2312 in seven bits, between `~{` and `~}`. The state's first byte says whether that is open.

use imugi_core::Text;

use super::table::Table;
use super::{Fault, Scheme, State, Step};

pub struct Hz(pub &'static Table);

impl Scheme for Hz {
    fn decode(&self, state: &mut State, bytes: &[u8], out: &mut Vec<u32>) -> Step {
        match (state[0], bytes) {
            (_, [0x80..=0xff, ..]) => return Err(Fault::Illegal(1)),
            (0, [b'~', b'~', ..]) => out.push(b'~'.into()),
            (0, [b'~', b'{', ..]) => state[0] = 1,
            (0, [b'~', b'\n', ..]) => {}
            (1.., [b'~', b'}', ..]) => state[0] = 0,
            (_, [b'~', _, ..]) | (1.., [_, 0x80..=0xff, ..]) => return Err(Fault::Illegal(1)),
            (0, &[byte, ..]) if byte != b'~' => {
                out.push(byte.into());
                return Ok(1);
            }
            (_, &[row, cell, ..]) => {
                self.0.decode(u32::from_be_bytes([0, 0, row, cell]) | 0x8080).ok_or(Fault::Illegal(1))?.push_to(out)
            }
            _ => return Err(Fault::Incomplete),
        }
        Ok(2)
    }

    fn encode(&self, state: &mut State, text: Text<'_>, at: usize, _: bool, out: &mut Vec<u8>) -> Step {
        if let Ok(byte @ ..0x80) = u8::try_from(text.at(at)) {
            self.finish(state, out);
            out.extend(std::iter::repeat_n(byte, if byte == b'~' { 2 } else { 1 }));
            return Ok(1);
        }
        let sequence = self.0.encode(text.at(at)).ok_or(Fault::Illegal(1))?;
        if std::mem::replace(&mut state[0], 1) == 0 {
            out.extend(b"~{");
        }
        out.extend((sequence as u16 & 0x7f7f).to_be_bytes());
        Ok(1)
    }

    fn finish(&self, state: &mut State, out: &mut Vec<u8>) {
        if std::mem::take(&mut state[0]) != 0 {
            out.extend(b"~}");
        }
    }
}
