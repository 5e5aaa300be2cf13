//! CPython 3.14's C ABI, by which stock extension modules load.
//!
//! Every heap object is a valid `PyObject`, so nothing is proxied. The one invariant is that each pointer that C holds
//! is *exposed*: it is no immediate number, and neither is any field that C can read through it.
//!
//! - `boundary` has the types by which values cross, so that the functions in `api` are safe Rust.
//! - `types` gives our types C slots, and makes classes of C's.
//! - `objects` has the kinds of object that only C makes.
#![cfg(target_arch = "x86_64")]

mod api;
mod boundary;
mod loader;
mod objects;
mod types;

pub use loader::{expose_all, install};

/// What most files here use.
mod prelude {
    pub use std::ffi::{c_char, c_int, c_void};

    pub use imugi_core::{Args, Bytes, Dict, Header, List, Obj, Object, Raised, Result, Special, Str, Tuple, Type};
    pub use imugi_core::{Value, Vm, exc, name};
    pub use imugi_macros::api;

    pub use crate::boundary::{CArray, CText, Lent, Out, Ref, Returned, VaList, expose};
    pub use crate::types::CType;
}
