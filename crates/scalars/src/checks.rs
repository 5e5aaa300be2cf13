//! The extra checks that `-b` and `-X dev` turn on for the whole process.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use imugi_core::{Result, Vm, exc};

use crate::codecs;

static WARNS_OF_BYTES: AtomicBool = AtomicBool::new(false);
static CHECKS_CODEC_NAMES: AtomicBool = AtomicBool::new(false);

pub fn enable_checks(warns_of_bytes: bool, checks_codec_names: bool) {
    WARNS_OF_BYTES.store(warns_of_bytes, Relaxed);
    CHECKS_CODEC_NAMES.store(checks_codec_names, Relaxed);
}

pub(crate) fn warn_of_bytes(vm: &Vm, message: impl FnOnce() -> String) -> Result<()> {
    if WARNS_OF_BYTES.load(Relaxed) { vm.warn(&exc::BytesWarning, &message(), 1) } else { Ok(()) }
}

/// Looks up an encoding and an error handler even if the data will need neither.
#[inline]
pub(crate) fn check_codec_names(vm: &Vm, encoding: &str, errors: &str) -> Result<()> {
    if errors != "strict" && errors.contains('\0') {
        return Err(vm.value_error("embedded null character"));
    }
    if CHECKS_CODEC_NAMES.load(Relaxed) {
        if codecs::Builtin::find(encoding).is_none() {
            codecs::lookup(vm, encoding)?;
        }
        codecs::lookup_error(vm, errors)?;
    }
    Ok(())
}
