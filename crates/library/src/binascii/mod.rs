//! `binascii`: the module, hexadecimal and checksums.

mod base64;
mod quoted;

use imugi_core::native::Parameter;
use imugi_core::*;
use imugi_scalars::Buffer;

use crate::support::{ClassSlot, exception_class, raise_message};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![base64::a2b_base64, base64::b2a_base64, base64::a2b_uu, base64::b2a_uu]);
    module.add_functions(vm, functions![quoted::a2b_qp, quoted::b2a_qp, a2b_hex, b2a_hex, hexlify, unhexlify]);
    module.add_functions(vm, functions![crc32, crc_hqx]);
    module.add(vm, "Error", error_class(vm))?;
    module.add(vm, "Incomplete", exception_class(vm, &ClassSlot::new(), "binascii", "Incomplete", &exc::Exception))
}

#[derive(Default)]
struct ErrorClass(ClassSlot);

fn error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<ErrorClass>().0, "binascii", "Error", &exc::ValueError)
}

fn error(vm: &Vm, message: &str) -> Raised {
    raise_message(vm, error_class(vm), message)
}

/// Encoded input, which may also be an ASCII string.
enum Ascii<'a> {
    Text(&'a str),
    Bytes(Buffer),
}

impl Ascii<'_> {
    fn as_slice(&self) -> &[u8] {
        match self {
            Ascii::Text(text) => text.as_bytes(),
            Ascii::Bytes(buffer) => buffer.as_slice(),
        }
    }
}

impl<'a> FromArgument<'a> for Ascii<'a> {
    fn from_argument(vm: &Vm, value: &'a Value, _: Parameter) -> Result<Ascii<'a>> {
        match value.downcast::<Str>().map(Str::as_ascii) {
            Some(Some(text)) => Ok(Ascii::Text(text)),
            Some(None) => Err(vm.value_error("string argument should contain only ASCII characters")),
            None if Buffer::is_supported(value) => Buffer::get(vm, value).map(Ascii::Bytes),
            None => Err(
                vm.type_error(format!("argument should be bytes, buffer or ASCII string, not '{}'", value.type_name()))
            ),
        }
    }
}

pub fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

fn from_hex_digits(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

/// Encodes bytes in hexadecimal.
#[function(signature = "(data, sep=<unrepresentable>, bytes_per_sep=1)")]
fn hexlify(vm: &Vm, data: Buffer, separator: Option<Value>, group: Value) -> Result<Vec<u8>> {
    vm.check_memory(data.len(), if separator.is_some() { 7 } else { 2 })?;
    let Some(separator) = separator else { return Ok(data.as_slice().iter().copied().flat_map(hex_digits).collect()) };
    let text = vm.call_method(Bytes::new(vm, data.as_slice()).as_value(), name!("hex"), &[separator, group])?;
    Ok(vm.str(&text)?.text().chars().map(|code| code as u8).collect())
}

/// Encodes bytes in hexadecimal.
#[function(signature = "(data, sep=<unrepresentable>, bytes_per_sep=1)")]
fn b2a_hex(vm: &Vm, data: Buffer, separator: Option<Value>, group: Value) -> Result<Vec<u8>> {
    hexlify(vm, data, separator, group)
}

/// Decodes hexadecimal.
#[function]
fn unhexlify(vm: &Vm, hexstr: Ascii<'_>) -> Result<Vec<u8>> {
    let (pairs, []) = hexstr.as_slice().as_chunks() else { return Err(error(vm, "Odd-length string")) };
    vm.check_memory(pairs.len(), 2)?;
    let bytes = pairs.iter().map(|&[high, low]| from_hex_digits(high, low)).collect::<Option<_>>();
    bytes.ok_or_else(|| error(vm, "Non-hexadecimal digit found"))
}

/// Decodes hexadecimal.
#[function]
fn a2b_hex(vm: &Vm, hexstr: Ascii<'_>) -> Result<Vec<u8>> {
    unhexlify(vm, hexstr)
}

fn low_bits(vm: &Vm, value: &Value) -> Result<u32> {
    Ok(u32::try_from(crate::support::big_index(vm, value)? & IBig::from(u32::MAX)).unwrap_or_default())
}

/// Continues a CRC-32.
#[function(signature = "(data, crc=0, /)")]
fn crc32(vm: &Vm, data: Buffer, crc: &Value) -> Result<u32> {
    let mut hasher = crc32fast::Hasher::new_with_initial(low_bits(vm, crc)?);
    hasher.update(data.as_slice());
    Ok(hasher.finalize())
}

/// Continues a CRC-CCITT.
#[function]
fn crc_hqx(vm: &Vm, data: Buffer, crc: &Value) -> Result<u32> {
    let step =
        |crc: u16, &byte: &u8| (0..8).fold(crc ^ u16::from(byte) << 8, |crc, _| (crc << 1) ^ ((crc >> 15) * 0x1021));
    let start = low_bits(vm, crc)? as u16;
    Ok(data.as_slice().iter().fold(start, step).into())
}
