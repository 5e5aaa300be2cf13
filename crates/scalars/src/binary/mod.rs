//! Binary data: `bytes`, `bytearray`, `memoryview` and the buffer protocol.

mod buffer;
mod bytearray;
mod bytes;
mod convert;
mod foreign;
mod hex;
mod memoryview;

pub use buffer::{Buffer, ByteArray, MemoryView};
pub(crate) use convert::{to_byte, to_bytes};
pub use foreign::{ViewedMemory, is_packed};

use crate::extend;
use crate::text::shared;

pub(crate) fn extend_types() {
    let common = [shared::METHODS, bytes::COMMON, bytes::COMPARISONS, buffer::EXPORT];
    extend::<imugi_core::Bytes>(&common);
    extend::<imugi_core::Bytes>(&[bytes::METHODS]);
    extend::<ByteArray>(&common);
    extend::<ByteArray>(&[bytearray::METHODS, buffer::RELEASE]);
    extend::<MemoryView>(&[memoryview::METHODS, memoryview::COMPARISONS, buffer::EXPORT, buffer::RELEASE]);
    extend::<imugi_core::Array>(&[buffer::EXPORT, buffer::RELEASE]);
}
