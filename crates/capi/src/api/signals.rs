//! Signals, and other ways to interrupt a thread.

use std::cell::RefCell;

use crate::boundary::check_status;
use crate::types::call_c;
use hashbrown::HashMap;

use crate::prelude::*;

#[api]
fn PyErr_SetInterruptEx(signal: c_int) -> c_int {
    // With the default disposition or none there is no Python handler to run.
    match PyOS_getsig(signal) {
        libc::SIG_ERR => return -1,
        libc::SIG_DFL | libc::SIG_IGN => {}
        handler => call_c!(handler, fn(c_int), signal),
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

/// The exceptions that threads are about to get, by their identifiers.
#[derive(Default)]
struct Injected(RefCell<HashMap<u64, Value>>);

/// Returns whether there is such a thread.
#[api]
fn PyThreadState_SetAsyncExc(vm: &Vm, ident: u64, class: Option<Ref>) -> bool {
    let Some(thread) = vm.interpreter.threads.all().into_iter().find(|thread| thread.ident == ident) else {
        return false;
    };
    let take = move |vm: &Vm| vm.state::<Injected>().0.borrow_mut().remove(&ident);
    take(vm);
    vm.state::<Injected>().0.borrow_mut().extend(class.map(|class| (ident, class.owned())));
    thread.request(move |vm| {
        take(vm).map_or(Ok(()), |class| {
            super::errors::PyErr_SetNone(vm, Lent::new(&class).get());
            Err(Raised)
        })
    });
    true
}

#[api]
fn Py_AddPendingCall(function: usize, argument: usize) -> Result<()> {
    let call = move |vm: &Vm| check_status(vm, call_c!(function, fn(usize) -> c_int, argument) as isize).map(drop);
    super::threads::main_thread().request(call);
    Ok(())
}

#[api]
fn Py_MakePendingCalls(vm: &Vm) -> Result<()> {
    vm.poll()
}
