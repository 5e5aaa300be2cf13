//! The native modules that belong to the running interpreter itself.

pub mod atexit;
pub mod faulthandler;
pub mod gc;
pub mod remote_debugging;
pub mod signal;
pub mod suggestions;
pub mod symtable;
pub mod sysconfig;
pub mod thread;
pub mod time;
pub mod types;
pub mod warnings;
