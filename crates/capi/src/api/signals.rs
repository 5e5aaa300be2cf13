//! Signals.

use crate::prelude::*;

#[api]
fn PyErr_SetInterruptEx(signal: c_int) -> c_int {
    // With the default disposition or none there is no Python handler to run.
    match PyOS_getsig(signal) {
        libc::SIG_ERR => return -1,
        libc::SIG_DFL | libc::SIG_IGN => {}
        handler => crate::types::call_c!(handler, fn(c_int), signal),
    }
    0
}

#[api]
fn PyErr_SetInterrupt() {
    PyErr_SetInterruptEx(libc::SIGINT);
}

/// Changes the action unless `handler` is `None`, and returns the one before.
fn exchange_handler(signal: c_int, handler: Option<usize>) -> usize {
    // SAFETY: zeroes are a valid action, and C answers for the handler.
    unsafe {
        let (mut old, mut new): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = (handler.unwrap_or(0), libc::SA_ONSTACK);
        let new = handler.map_or(std::ptr::null(), |_| &raw const new);
        if libc::sigaction(signal, new, &raw mut old) == 0 { old.sa_sigaction } else { libc::SIG_ERR }
    }
}

#[api]
fn PyOS_getsig(signal: c_int) -> usize {
    exchange_handler(signal, None)
}

#[api]
fn PyOS_setsig(signal: c_int, handler: usize) -> usize {
    exchange_handler(signal, Some(handler))
}
