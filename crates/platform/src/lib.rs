//! What the modules that wrap system calls and C libraries share: calls and their errors, paths, times, and the
//! classes that each interpreter makes for itself.

#![expect(clippy::macro_metavars_in_unsafe, reason = "`attempt!` says what its arguments must be")]

mod arguments;
mod calls;
mod classes;
mod exclusive;
mod path;
mod spelling;
mod time;

pub use arguments::{
    Descriptor, Id, Wrapping, c_string, descriptor_of, from_c_string, signal_mask, to_int, warn_of_bool,
};
pub use calls::{
    Plain, check_code, close, close_range, is_terminal, raise_code, read, retry, status, unless_blocked, warn_of_leak,
    write,
};
pub use classes::{Base, Constants, ErrorClass, Record, add_constants};
pub use exclusive::{Exclusive, Guard};
pub use path::{FsPath, Target, base, fspath, pointers, present};
pub use spelling::{normalize_path, root_length};
pub use time::{duration, remaining, timespec, to_nanoseconds};

/// `audit!(vm, "os.chdir", path)` raises an auditing event. The arguments are anything that a builtin may return, and
/// are evaluated only if a hook is listening.
#[macro_export]
macro_rules! audit {
    ($vm:expr, $event:expr $(, $argument:expr)* $(,)?) => {
        if $vm.is_audited() {
            let arguments: Vec<imugi_core::Value> = vec![$(imugi_core::IntoValue::into_result($argument, $vm)?),*];
            $vm.audit($event, || arguments)
        } else {
            Ok(())
        }
    };
}
