//! Writes the embedded library's code. The format is version 5 of CPython's marshal, apart from code objects: they
//! have no file name, and their contents are a stream of their own, which need not be read until the code runs.

use dashu_int::IBig;
use dashu_int::ops::UnsignedAbs;
use foldhash::HashMap;

use crate::{CodeUnit, Constant};

/// Set on a type byte when later references may name the object.
const FLAG_REF: u8 = 0x80;

/// The type byte of a code object in the library's form.
pub const DEFERRED_CODE: u8 = b'C';

/// The first four bytes of a 3.14 `.pyc` file.
pub const PYC_MAGIC: [u8; 4] = [0x2b, 0x0e, b'\r', b'\n'];

pub fn write_code(code: &CodeUnit) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.code(code);
    writer.finish()
}

#[derive(Default)]
struct Writer<'a> {
    output: Vec<u8>,
    /// Where each distinct string, interned or not, was written.
    strings: HashMap<(&'a [u8], bool), usize>,
    /// The place of each reference's index, and of the string that it names.
    references: Vec<(usize, usize)>,
}

impl<'a> Writer<'a> {
    /// Flags only the strings that recur, so that the reader's table of references stays small.
    fn finish(mut self) -> Vec<u8> {
        let mut shared: Vec<usize> = self.references.iter().map(|&(_, string)| string).collect();
        shared.sort_unstable();
        shared.dedup();
        for (place, string) in self.references {
            let index = shared.partition_point(|&other| other < string) as u32;
            self.output[string] |= FLAG_REF;
            self.output[place..place + 4].copy_from_slice(&index.to_le_bytes());
        }
        self.output
    }

    fn word(&mut self, word: u32) {
        self.output.extend(word.to_le_bytes());
    }

    fn header(&mut self, kind: u8, word: u32) {
        self.output.push(kind);
        self.word(word);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.header(b's', bytes.len() as u32);
        self.output.extend(bytes);
    }

    fn string(&mut self, text: &'a [u8], interned: bool) {
        let here = self.output.len();
        let first = *self.strings.entry((text, interned)).or_insert(here);
        if first != here {
            self.references.push((here + 1, first));
            return self.header(b'r', 0);
        }
        match (text.is_ascii(), u8::try_from(text.len())) {
            (true, Ok(length)) => self.output.extend([if interned { b'Z' } else { b'z' }, length]),
            (true, Err(_)) => self.header(if interned { b'A' } else { b'a' }, text.len() as u32),
            (false, _) => self.header(if interned { b't' } else { b'u' }, text.len() as u32),
        }
        self.output.extend(text);
    }

    fn tuple_header(&mut self, length: usize) {
        match u8::try_from(length) {
            Ok(length) => self.output.extend([b')', length]),
            Err(_) => self.header(b'(', length as u32),
        }
    }

    fn names(&mut self, names: &'a [String]) {
        self.tuple_header(names.len());
        for name in names {
            self.string(name.as_bytes(), true);
        }
    }

    fn constants(&mut self, constants: &'a [Constant]) {
        for constant in constants {
            self.constant(constant);
        }
    }

    fn integer(&mut self, integer: &IBig) {
        if let Ok(small) = i32::try_from(integer) {
            return self.header(b'i', small as u32);
        }
        let mut digits = Vec::new();
        let (mut pending, mut bits) = (0u32, 0);
        for &byte in &integer.unsigned_abs().to_le_bytes() {
            pending |= u32::from(byte) << bits;
            bits += 8;
            if bits >= 15 {
                digits.push(pending as u16 & 0x7fff);
                pending >>= 15;
                bits -= 15;
            }
        }
        digits.push(pending as u16);
        while digits.last() == Some(&0) {
            digits.pop();
        }
        let count = digits.len() as i32;
        self.header(b'l', if *integer < IBig::ZERO { -count } else { count } as u32);
        self.output.extend(digits.iter().flat_map(|digit| digit.to_le_bytes()));
    }

    fn constant(&mut self, constant: &'a Constant) {
        match constant {
            Constant::None => self.output.push(b'N'),
            Constant::Ellipsis => self.output.push(b'.'),
            Constant::Bool(value) => self.output.push(if *value { b'T' } else { b'F' }),
            Constant::Int(integer) => self.integer(integer),
            Constant::Float(value) => {
                self.output.push(b'g');
                self.output.extend(value.to_le_bytes());
            }
            Constant::Complex(real, imaginary) => {
                self.output.push(b'y');
                self.output.extend(real.to_le_bytes());
                self.output.extend(imaginary.to_le_bytes());
            }
            // CPython interns the constants that look like names.
            Constant::Str(text) => {
                self.string(text, text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_'));
            }
            Constant::Bytes(bytes) => self.bytes(bytes),
            Constant::Tuple(items) => {
                self.tuple_header(items.len());
                self.constants(items);
            }
            Constant::FrozenSet(items) => {
                self.header(b'>', items.len() as u32);
                self.constants(items);
            }
            Constant::Slice(parts) => {
                self.output.push(b':');
                self.constants(&**parts);
            }
            Constant::Code(code) => self.code(code),
        }
    }

    fn code(&mut self, code: &'a CodeUnit) {
        self.output.push(DEFERRED_CODE);
        for word in [code.argcount, code.posonlyargcount, code.kwonlyargcount, code.stacksize, code.flags] {
            self.word(word);
        }
        self.word(code.firstlineno);
        self.bytes(&code.localspluskinds);
        self.string(code.name.as_bytes(), true);
        self.string(code.qualname.as_bytes(), code.qualname == code.name);

        let mut contents = Writer::default();
        contents.bytes(&code.code);
        contents.tuple_header(code.consts.len());
        contents.constants(&code.consts);
        contents.names(&code.names);
        contents.names(&code.localsplusnames);
        contents.bytes(&code.linetable);
        contents.bytes(&code.exceptiontable);
        let contents = contents.finish();
        self.word(contents.len() as u32);
        self.output.extend(contents);
    }
}
