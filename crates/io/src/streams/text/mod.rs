//! Text streams.

mod codec;
mod newlines;
mod position;
mod reading;
mod string_io;
mod wrapper;

use imugi_core::{Result, Str, Vm, name};
pub use newlines::NewlineDecoder;
pub use string_io::StringIo;
pub use wrapper::{Options, TextWrapper};

/// One of `sys.flags`.
pub fn sys_flag(vm: &Vm, name: &Str) -> Result<bool> {
    let Some(flags) = vm.sys().get_str(name!("flags")) else { return Ok(false) };
    vm.get_optional_attr(&flags, name)?.map_or(Ok(false), |flag| vm.is_true(&flag))
}

fn locale_encoding() -> String {
    // SAFETY: `nl_langinfo` returns a C string, which is copied at once.
    match unsafe { std::ffi::CStr::from_ptr(libc::nl_langinfo(libc::CODESET)) }.to_str() {
        Ok("") | Err(_) => "UTF-8".into(),
        Ok(name) => name.into(),
    }
}

pub fn default_encoding(vm: &Vm) -> Result<String> {
    Ok(if sys_flag(vm, name!("utf8_mode"))? { "utf-8".into() } else { locale_encoding() })
}
