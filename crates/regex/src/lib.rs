//! A backtracking matcher for the opcode words that Python 3.14's `re._compiler` emits.
//!
//! [`Program::new`] validates and decodes the words once. A reusable [`Matcher`] runs programs and holds the
//! groups of its last match. Neither recurses, whatever the pattern or the subject.
//!
//! ```
//! use imugi_regex::{Anchor, Matcher, Program, Request, opcode::*};
//! use imugi_text::Text;
//!
//! let program = Program::new(&[MARK, 0, LITERAL, 'b' as u32, MARK, 1, SUCCESS], 1).unwrap();
//! let mut matcher = Matcher::new();
//! let request = Request::new(Text::ascii("abc"), Anchor::Search);
//! assert_eq!(matcher.run(&program, request, &mut || true), Ok(true));
//! assert_eq!(matcher.group(1), Some(1..2));
//! ```

pub mod character;
mod class;
mod decode;
mod execute;
mod guard;
mod matcher;
pub mod opcode;
mod program;
mod sieve;
mod start;

pub use decode::InvalidCode;
pub use matcher::{Anchor, MatchError, Matcher, Request};
pub use program::Program;

/// `_sre.MAGIC`.
pub const MAGIC: u32 = 20230612;
/// `_sre.CODESIZE`.
pub const CODE_SIZE: usize = size_of::<u32>();
/// `_sre.MAXREPEAT`, which as an upper bound means none.
pub const MAX_REPEAT: u32 = u32::MAX;
/// `_sre.MAXGROUPS`.
pub const MAX_GROUPS: usize = i32::MAX as usize / 2;
