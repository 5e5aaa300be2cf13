//! One way to read `str`, `bytes` and `bytearray`, so that their common methods are written once.

use std::ops::Range;

use imugi_core::{Bytes, Object, Raised, Result, Str, Text, Value, Vm};
use imugi_text::split::Dialect;

use crate::{Buffer, ByteArray};

pub enum View<'a> {
    Str(&'a Str),
    Bytes(&'a Bytes),
    /// As a receiver, a bytearray; as an operand, any bytes-like object.
    Held(Buffer),
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn of(receiver: &'a Value) -> View<'a> {
        match (receiver.downcast(), receiver.downcast()) {
            (Some(text), _) => View::Str(text),
            (_, Some(bytes)) => View::Bytes(bytes),
            _ => View::Held(hold(receiver)),
        }
    }

    /// An argument of this receiver's kind. For `str`, the error begins with `complaint`.
    #[inline(always)]
    pub fn operand<'b>(&self, vm: &Vm, value: &'b Value, complaint: &str) -> Result<View<'b>> {
        if self.is_str() {
            return value.downcast().map(View::Str).ok_or_else(|| not_text(vm, value, complaint));
        }
        value.exact().map_or_else(|| export(vm, value).map(View::Held), |bytes| Ok(View::Bytes(bytes)))
    }

    #[inline(always)]
    pub fn is_str(&self) -> bool {
        matches!(self, View::Str(_))
    }

    #[inline(always)]
    pub fn dialect(&self) -> Dialect {
        if self.is_str() { Dialect::Str } else { Dialect::Bytes }
    }

    #[inline(always)]
    pub fn text(&self) -> Text<'_> {
        match self {
            View::Str(text) => text.text(),
            _ => Text::Latin1(self.bytes()),
        }
    }

    /// Empty for a `str`.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match self {
            View::Str(_) => &[],
            View::Bytes(bytes) => bytes.as_slice(),
            View::Held(buffer) => buffer.as_slice(),
        }
    }

    /// A new object of the receiver's builtin type.
    #[inline(always)]
    pub fn make(&self, vm: &Vm, text: Text<'_>) -> Result<Value> {
        vm.check_memory(text.size(), 1)?;
        Ok(match (self, text) {
            (View::Bytes(_), Text::Latin1(bytes)) => Bytes::new(vm, bytes).into(),
            (View::Held(_), Text::Latin1(bytes)) => ByteArray::new(vm, bytes.to_vec()).into(),
            _ => Str::from_text(vm, text).into(),
        })
    }

    /// Like `make`, for a bytes-like receiver.
    pub fn make_bytes(&self, vm: &Vm, bytes: Vec<u8>) -> Result<Value> {
        Ok(if let View::Held(_) = self { ByteArray::new(vm, bytes).into() } else { Bytes::try_new(vm, &bytes)?.into() })
    }

    #[inline(always)]
    pub fn part(&self, vm: &Vm, range: Range<usize>) -> Result<Value> {
        if let View::Str(text) = self { Ok(text.slice(vm, range)?.into()) } else { self.binary_part(vm, range) }
    }

    fn binary_part(&self, vm: &Vm, range: Range<usize>) -> Result<Value> {
        match *self {
            View::Bytes(bytes) if range.len() == bytes.as_slice().len() && bytes.class().is(Bytes::declared_type()) => {
                Ok(bytes.into())
            }
            _ => self.make(vm, Text::Latin1(&self.bytes()[range])),
        }
    }

    #[inline(always)]
    pub fn whole(&self, vm: &Vm) -> Result<Value> {
        self.part(vm, 0..self.text().len())
    }
}

#[inline(never)]
fn hold(receiver: &Value) -> Buffer {
    receiver.downcast::<ByteArray>().expect("only three types have these methods").hold()
}

#[inline(never)]
fn export(vm: &Vm, value: &Value) -> Result<Buffer> {
    Buffer::get(vm, value)
}

#[cold]
fn not_text(vm: &Vm, value: &Value, complaint: &str) -> Raised {
    vm.type_error(format!("{complaint}must be str, not {}", shown_type(value)))
}

pub fn shown_type(value: &Value) -> String {
    if value.is_none() { "None".into() } else { value.type_name() }
}
