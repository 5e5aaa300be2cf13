//! Memory that the program vouches for.

use imugi_core::native::Parameter;
use imugi_core::{FromArgument, Result, TextBuilder, Value, Vm};
use imugi_platform::Wrapping;

/// Inside a `Data` object that is being kept alive, or else wherever the program said.
#[derive(Clone, Copy, PartialEq)]
pub struct Address(pub usize);

impl Address {
    pub fn of<T>(memory: *const T) -> Address {
        Address(memory as usize)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn offset(self, bytes: isize) -> Address {
        Address(self.0.wrapping_add_signed(bytes))
    }

    /// For use before any Python runs.
    pub fn bytes<'a>(self, length: usize) -> &'a [u8] {
        // SAFETY: the type's contract.
        if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0 as *const u8, length) } }
    }

    pub fn array<const LENGTH: usize>(self) -> [u8; LENGTH] {
        // SAFETY: the type's contract.
        unsafe { (self.0 as *const [u8; LENGTH]).read() }
    }

    /// The two may overlap.
    pub fn copy_from(self, source: Address, length: usize) {
        // SAFETY: the type's contract.
        unsafe { (self.0 as *mut u8).copy_from(source.0 as *const u8, length) }
    }

    pub fn write(self, bytes: &[u8]) {
        self.copy_from(Address::of(bytes.as_ptr()), bytes.len());
    }

    /// The pointer that is stored here.
    pub fn target(self) -> Address {
        Address(usize::from_ne_bytes(self.array()))
    }

    pub fn set_target(self, target: Address) {
        self.write(&target.0.to_ne_bytes());
    }

    /// The bytes before the first null, but at most `limit`.
    pub fn string<'a>(self, limit: usize) -> &'a [u8] {
        // SAFETY: the type's contract.
        self.bytes(unsafe { libc::strnlen(self.0 as _, limit) })
    }

    pub fn wide_characters(self) -> impl Iterator<Item = u32> {
        (0..).map(move |index| u32::from_ne_bytes(self.offset(4 * index).array()))
    }
}

pub fn wide_text(vm: &Vm, characters: impl Iterator<Item = u32>) -> Result<Value> {
    let mut text = TextBuilder::new();
    for code in characters {
        if code > 0x10_ffff {
            return Err(vm.value_error(format!("character U+{code:x} is not in range [U+0000; U+10ffff]")));
        }
        text.extend([code]);
    }
    imugi_core::IntoValue::into_result(text, vm)
}

impl FromArgument<'_> for Address {
    fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Address> {
        Wrapping::new(vm, value).map(|number| Address(number.0 as usize))
    }
}
