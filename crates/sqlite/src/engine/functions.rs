//! Registers Python callables as SQL functions, aggregates and collations. Each has one reference as its user data.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};

use imugi_core::*;
use libsqlite3_sys as ffi;

use super::{Database, Datum, bytes};
use crate::callbacks;

#[derive(Clone, Copy, PartialEq)]
pub enum Routine {
    Scalar { is_deterministic: bool },
    Aggregate,
    Window,
}

/// One call of a function or of an aggregate's method.
pub struct Call<'a> {
    context: *mut ffi::sqlite3_context,
    arguments: &'a [*mut ffi::sqlite3_value],
    pub callable: Value,
}

impl Call<'_> {
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Datum<'_>> {
        // SAFETY: the arguments last for the call.
        self.arguments.iter().map(|&argument| unsafe { Datum::of(argument) })
    }

    /// Where an aggregate keeps its instance for a group of rows. It must be emptied when the group ends.
    pub fn instance(&self) -> Option<&Field<Option<Value>>> {
        // SAFETY: the memory is null, or aligned and zeroed at first, which is an empty field.
        unsafe { ffi::sqlite3_aggregate_context(self.context, size_of::<Value>() as c_int).cast::<Field<_>>().as_ref() }
    }

    pub fn set_result(&self, datum: Datum<'_>) {
        let (context, copy) = (self.context, ffi::SQLITE_TRANSIENT());
        // SAFETY: the context lasts for the call, and SQLite copies the data.
        unsafe {
            match datum {
                Datum::Null => ffi::sqlite3_result_null(context),
                Datum::Integer(number) => ffi::sqlite3_result_int64(context, number),
                Datum::Real(number) => ffi::sqlite3_result_double(context, number),
                Datum::Text(text) => ffi::sqlite3_result_text64(
                    context,
                    text.as_ptr().cast(),
                    text.len() as u64,
                    copy,
                    ffi::SQLITE_UTF8 as u8,
                ),
                Datum::Blob(data) => ffi::sqlite3_result_blob64(context, data.as_ptr().cast(), data.len() as u64, copy),
            }
        }
    }

    /// Fails the statement because of the raised exception.
    pub fn fail(&self, vm: &Vm, message: &str) {
        // SAFETY: the context lasts for the call, and SQLite copies the message.
        unsafe {
            if vm.exception_matches(&exc::MemoryError) {
                ffi::sqlite3_result_error_nomem(self.context);
            } else if vm.exception_matches(&exc::OverflowError) {
                ffi::sqlite3_result_error_toobig(self.context);
            } else {
                ffi::sqlite3_result_error(self.context, message.as_ptr().cast(), message.len() as c_int);
            }
        }
    }
}

thread_local! {
    static IS_DISCARDING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `action` for a statement that is being dropped. That may run no Python, so unfinished aggregates are only freed.
#[inline]
pub(super) fn discarding(action: impl FnOnce()) {
    let was_discarding = IS_DISCARDING.replace(true);
    action();
    IS_DISCARDING.set(was_discarding);
}

const SCALAR: u8 = 0;
const STEP: u8 = 1;
const INVERSE: u8 = 2;
const VALUE: u8 = 3;
const FINALIZE: u8 = 4;

unsafe extern "C" fn invoke<const KIND: u8>(
    context: *mut ffi::sqlite3_context,
    count: c_int,
    values: *mut *mut ffi::sqlite3_value,
) {
    let vm = Vm::current();
    vm.locked(|| {
        // SAFETY: SQLite passes a context whose user data is a live value, and that many arguments.
        let call = unsafe {
            let arguments = if count == 0 { &[][..] } else { std::slice::from_raw_parts(values, count as usize) };
            Call { context, arguments, callable: Value::clone_word(ffi::sqlite3_user_data(context) as u64) }
        };
        match KIND {
            _ if IS_DISCARDING.get() => drop(call.instance().map(Field::take)),
            SCALAR => callbacks::function(vm, &call),
            STEP => callbacks::accumulate(vm, &call, name!("step")),
            INVERSE => callbacks::accumulate(vm, &call, name!("inverse")),
            VALUE => callbacks::conclude(vm, &call, false),
            _ => callbacks::conclude(vm, &call, true),
        }
    });
}

unsafe extern "C" fn invoke_plain<const KIND: u8>(context: *mut ffi::sqlite3_context) {
    // SAFETY: SQLite passes a valid context.
    unsafe { invoke::<KIND>(context, 0, std::ptr::null_mut()) }
}

unsafe extern "C" fn collate(
    data: *mut c_void,
    left_size: c_int,
    left: *const c_void,
    right_size: c_int,
    right: *const c_void,
) -> c_int {
    let vm = Vm::current();
    // SAFETY: SQLite passes the user data, which is a live value, and two strings of those sizes.
    vm.locked(|| unsafe {
        callbacks::collate(vm, &Value::clone_word(data as u64), bytes(left, left_size), bytes(right, right_size))
    })
}

unsafe extern "C" fn release(data: *mut c_void) {
    // SAFETY: SQLite gives back the reference that it was given, once.
    Vm::current().locked(|| drop(unsafe { Value::from_word(data as u64) }));
}

impl Database {
    /// Without a callable, removes the routine.
    pub fn define(&self, vm: &Vm, name: &CStr, arity: i32, routine: Routine, callable: Option<Value>) -> Result<()> {
        let is_deterministic = routine == Routine::Scalar { is_deterministic: true };
        let flags = ffi::SQLITE_UTF8 | if is_deterministic { ffi::SQLITE_DETERMINISTIC } else { 0 };
        let (is_set, is_window) = (callable.is_some(), callable.is_some() && routine == Routine::Window);
        let (handle, name, data) = (self.handle, name.as_ptr(), callable.map_or(0, Value::into_word) as *mut c_void);
        let destroy = is_set.then_some(release as _);
        // SAFETY: the user data is the reference that the callbacks expect. SQLite releases it even on failure.
        let code = unsafe {
            if let Routine::Scalar { .. } = routine {
                let function = is_set.then_some(invoke::<SCALAR> as _);
                ffi::sqlite3_create_function_v2(handle, name, arity, flags, data, function, None, None, destroy)
            } else {
                let (step, finalize) =
                    (is_set.then_some(invoke::<STEP> as _), is_set.then_some(invoke_plain::<FINALIZE> as _));
                let (value, inverse) =
                    (is_window.then_some(invoke_plain::<VALUE> as _), is_window.then_some(invoke::<INVERSE> as _));
                ffi::sqlite3_create_window_function(
                    handle, name, arity, flags, data, step, finalize, value, inverse, destroy,
                )
            }
        };
        self.check(vm, code).map(drop)
    }

    /// Without a callable, removes the collation.
    pub fn define_collation(&self, vm: &Vm, name: &CStr, callable: Option<Value>) -> Result<()> {
        let (data, is_set) = (callable.as_ref().map_or(0, Value::word) as *mut c_void, callable.is_some());
        let (compare, destroy) = (is_set.then_some(collate as _), is_set.then_some(release as _));
        // SAFETY: the user data is the reference that the callbacks expect. SQLite takes it only on success.
        let code = unsafe {
            ffi::sqlite3_create_collation_v2(self.handle, name.as_ptr(), ffi::SQLITE_UTF8, data, compare, destroy)
        };
        self.check(vm, code).map(|_| std::mem::forget(callable))
    }
}
