//! Binary data: `bytes`, `bytearray`, `memoryview` and the buffer protocol.

mod buffer;

pub use buffer::{Buffer, ByteArray, MemoryView};
