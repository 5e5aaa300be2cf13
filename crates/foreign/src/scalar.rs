//! C's fundamental types, by `ctypes`' letters for them.

use std::arch::asm;

use imugi_core::{Bytes, Complex, Header, Result, Str, Value, Vm};
use imugi_platform::Wrapping;
use imugi_scalars::ByteArray;

use crate::address::{Address, wide_text};

pub const CODES: &str = "cbBhHiIlLdDFGfuzZqQPOv?g";

#[derive(Clone, Copy, PartialEq)]
pub struct Scalar {
    pub code: u8,
    pub is_big_endian: bool,
}

/// A scalar's bytes, with room for the largest.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Raw(pub [u8; 32]);

impl Raw {
    pub fn of(parts: &[&[u8]]) -> Raw {
        let (mut raw, mut length) = (Raw::default(), 0);
        for part in parts {
            raw.0[length..][..part.len()].copy_from_slice(part);
            length += part.len();
        }
        raw
    }

    pub fn of_word(word: u64) -> Raw {
        Raw::of(&[&word.to_le_bytes()])
    }

    pub fn address(&self) -> Address {
        Address::of(self)
    }

    pub fn word(&self) -> u64 {
        u64::from_le_bytes(self.address().array())
    }
}

fn widen(number: f64) -> [u8; 16] {
    let mut wide = [0; 16];
    // SAFETY: it reads eight bytes and writes ten, and leaves the x87 stack empty.
    unsafe {
        asm!("fld qword ptr [{}]", "fstp tbyte ptr [{}]", in(reg) &number, in(reg) &mut wide, out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _, out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _)
    };
    wide
}

fn narrow(wide: [u8; 16]) -> f64 {
    let mut number = 0.0;
    // SAFETY: it reads ten bytes and writes eight, and leaves the x87 stack empty.
    unsafe {
        asm!("fld tbyte ptr [{}]", "fstp qword ptr [{}]", in(reg) &wide, in(reg) &mut number, out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _, out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _)
    };
    number
}

fn read_float(at: Address, size: usize) -> f64 {
    match size {
        4 => f32::from_le_bytes(at.array()).into(),
        8 => f64::from_le_bytes(at.array()),
        _ => narrow(at.array()),
    }
}

fn float_bytes(number: f64, size: usize) -> Raw {
    match size {
        4 => Raw::of(&[&(number as f32).to_le_bytes()]),
        8 => Raw::of(&[&number.to_le_bytes()]),
        _ => Raw::of(&[&widen(number)]),
    }
}

/// A copy of some text as `wchar_t`s, with a terminator.
pub fn wide_copy(text: &Str) -> Vec<u8> {
    text.text().chars().chain([0]).flat_map(u32::to_ne_bytes).collect()
}

fn encode_character(vm: &Vm, value: &Value) -> Result<u8> {
    const WANTED: &str = "one character bytes, bytearray, or an integer in range(256) expected";
    let stored = value.downcast::<ByteArray>().map(|array| array.hold().to_vec());
    match value.downcast().map(Bytes::as_slice).or(stored.as_deref()) {
        Some(&[byte]) => Ok(byte),
        Some(bytes) => Err(vm.type_error(format!("{WANTED}, not {} of length {}", value.type_name(), bytes.len()))),
        None if value.is_int() => {
            vm.to_clamped_index(value)?.try_into().map_err(|_| vm.type_error("integer not in range(256)"))
        }
        None => Err(vm.type_error(format!("{WANTED}, not {}", value.type_name()))),
    }
}

impl Scalar {
    pub const fn new(code: u8) -> Scalar {
        Scalar { code, is_big_endian: false }
    }

    pub fn size(self) -> usize {
        match self.code {
            b'c' | b'b' | b'B' | b'?' => 1,
            b'h' | b'H' | b'v' => 2,
            b'i' | b'I' | b'f' | b'u' => 4,
            b'g' | b'D' => 16,
            b'G' => 32,
            _ => 8,
        }
    }

    /// Also the size of each part of a complex number.
    pub fn alignment(self) -> usize {
        if b"FDG".contains(&self.code) { self.size() / 2 } else { self.size() }
    }

    pub fn is_integer(self) -> bool {
        b"bBhHiIlLqQ".contains(&self.code)
    }

    pub fn is_pointer(self) -> bool {
        b"zZPO".contains(&self.code)
    }

    /// In the syntax of PEP 3118, where a long has four bytes.
    pub fn format(self) -> String {
        let code = match self.code {
            b'l' => 'q',
            b'L' => 'Q',
            code => code.into(),
        };
        format!("{}{code}", if self.is_big_endian { '>' } else { '<' })
    }

    /// Converts between the order in memory and this machine's.
    pub fn reorder(self, mut raw: Raw) -> Raw {
        if self.is_big_endian {
            raw.0[..self.size()].chunks_mut(self.alignment()).for_each(<[u8]>::reverse);
        }
        raw
    }

    /// In this machine's order.
    pub fn load(self, at: Address) -> Raw {
        self.reorder(Raw::of(&[at.bytes(self.size())]))
    }

    pub fn store(self, at: Address, raw: Raw) {
        at.write(&self.reorder(raw).0[..self.size()]);
    }

    /// The value of the lowest bits of a word.
    pub fn integer(self, word: u64, bits: usize) -> Value {
        let (spare, word) = (64 - bits, word << (64 - bits));
        match self.code {
            b'?' | b'v' => (word != 0).into(),
            code if code.is_ascii_lowercase() => (word as i64 >> spare).into(),
            _ => (word >> spare).into(),
        }
    }

    pub fn read(self, vm: &Vm, at: Address) -> Result<Value> {
        let raw = self.load(at);
        let (word, target, part) = (raw.word(), raw.address().target(), self.alignment());
        Ok(match self.code {
            b'c' => Bytes::new(vm, &raw.0[..1]).into(),
            b'u' => wide_text(vm, std::iter::once(word as u32))?,
            b'f' | b'd' | b'g' => read_float(raw.address(), part).into(),
            b'F' | b'D' | b'G' => {
                let [real, imag] = [0, part].map(|offset| read_float(raw.address().offset(offset as isize), part));
                vm.alloc(Complex { head: Header::new(), real, imag }).into()
            }
            b'O' if word == 0 => return Err(vm.value_error("PyObject is NULL")),
            // SAFETY: whoever stored the object keeps it alive, or else the program vouches for it.
            b'O' => unsafe { Value::clone_word(word) },
            b'z' | b'Z' | b'P' if word == 0 => Value::none(),
            b'z' => Bytes::new(vm, target.string(isize::MAX as usize)).into(),
            b'Z' => wide_text(vm, target.wide_characters().take_while(|&code| code != 0))?,
            _ => self.integer(word, 8 * self.size()),
        })
    }

    /// A value's bytes in this machine's order, and the object that they point into.
    pub fn encode(self, vm: &Vm, value: &Value) -> Result<(Raw, Option<Value>)> {
        let pointer_to = |bytes: &Bytes| Ok((Raw::of_word(bytes.as_slice().as_ptr() as u64), Some(bytes.into())));
        let expected =
            |what: &str| Err(vm.type_error(format!("{what} expected instead of {} instance", value.type_name())));
        let word = match self.code {
            b'c' => encode_character(vm, value)?.into(),
            b'u' => match value.downcast::<Str>() {
                Some(text) if text.len() == 1 => text.text().chars().sum::<u32>().into(),
                Some(text) => {
                    return Err(
                        vm.type_error(format!("a unicode character expected, not a string of length {}", text.len()))
                    );
                }
                None => {
                    return Err(
                        vm.type_error(format!("a unicode character expected, not instance of {}", value.type_name()))
                    );
                }
            },
            b'?' => vm.is_true(value)?.into(),
            b'v' => 0xffff * u64::from(vm.is_true(value)?),
            b'f' | b'd' | b'g' => return Ok((float_bytes(vm.to_float(value)?, self.size()), None)),
            b'F' | b'D' | b'G' => {
                let (number, part) = (imugi_scalars::to_complex(vm, value)?, self.alignment());
                return Ok((
                    Raw::of(&[&float_bytes(number.re, part).0[..part], &float_bytes(number.im, part).0[..part]]),
                    None,
                ));
            }
            b'O' => {
                let object = imugi_core::foreign::bridge()
                    .map_or_else(|| value.clone(), |bridge| (bridge.expose)(value.clone()));
                return Ok((Raw::of_word(object.word()), Some(object)));
            }
            b'z' | b'Z' | b'P' if value.is_none() => 0,
            b'z' if let Some(bytes) = value.downcast() => return pointer_to(bytes),
            b'Z' if let Some(text) = value.downcast() => return pointer_to(&Bytes::new(vm, &wide_copy(text))),
            b'z' if !value.is_int() => return expected("bytes or integer address"),
            b'Z' if !value.is_int() => return expected("unicode string or integer address"),
            b'P' if !value.is_int() => return Err(vm.type_error("cannot be converted to pointer")),
            _ => Wrapping::new(vm, value)?.0,
        };
        Ok((Raw::of_word(word), None))
    }
}
