//! The bits of each byte of `co_localspluskinds`.

pub const ARG_POSITIONAL: u8 = 0x02;
pub const ARG_KEYWORD: u8 = 0x04;
pub const ARG_VARIADIC: u8 = 0x08;
pub const ARG: u8 = ARG_POSITIONAL | ARG_KEYWORD | ARG_VARIADIC;
/// A variable of a comprehension inlined in a module or class body.
pub const HIDDEN: u8 = 0x10;
pub const LOCAL: u8 = 0x20;
pub const CELL: u8 = 0x40;
pub const FREE: u8 = 0x80;
