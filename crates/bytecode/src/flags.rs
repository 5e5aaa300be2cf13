//! The bits of `co_flags`, and the further bits that `compile()` accepts.

pub const OPTIMIZED: u32 = 0x1;
pub const NEWLOCALS: u32 = 0x2;
pub const VARARGS: u32 = 0x4;
pub const VARKEYWORDS: u32 = 0x8;
pub const NESTED: u32 = 0x10;
pub const GENERATOR: u32 = 0x20;
pub const COROUTINE: u32 = 0x80;
pub const ITERABLE_COROUTINE: u32 = 0x100;
pub const ASYNC_GENERATOR: u32 = 0x200;
pub const FUTURE_BARRY_AS_BDFL: u32 = 0x40_0000;
pub const FUTURE_ANNOTATIONS: u32 = 0x100_0000;
pub const HAS_DOCSTRING: u32 = 0x400_0000;
pub const METHOD: u32 = 0x800_0000;

/// Every `from __future__` bit, including those that no longer have an effect.
pub const FUTURE_MASK: u32 = 0x1fe_0000;

pub const DONT_IMPLY_DEDENT: u32 = 0x200;
pub const ONLY_AST: u32 = 0x400;
pub const TYPE_COMMENTS: u32 = 0x1000;
pub const ALLOW_TOP_LEVEL_AWAIT: u32 = 0x2000;
pub const ALLOW_INCOMPLETE_INPUT: u32 = 0x4000;
pub const OPTIMIZED_AST: u32 = 0x8000 | ONLY_AST;
