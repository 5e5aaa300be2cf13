//! An open database.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::rc::Rc;

use imugi_core::*;
use libsqlite3_sys as ffi;

use super::c_text;
use crate::callbacks;
use crate::errors::{Kind, raise_code};

#[derive(Clone, Copy)]
pub enum Hook {
    Authorizer,
    Progress,
    Trace,
}

pub struct Database {
    pub(super) handle: *mut ffi::sqlite3,
    /// The callables for each `Hook`.
    pub hooks: [Field<Option<Value>>; 3],
    /// How many calls are in progress.
    calls: Cell<usize>,
    /// What to do to statements and blobs that were dropped during a call, perhaps by another thread.
    postponed: RefCell<Vec<Box<dyn FnOnce()>>>,
}

impl Database {
    pub fn open(vm: &Vm, path: &CStr, is_uri: bool, is_shared: bool, timeout: f64) -> Result<Rc<Database>> {
        let threading = if is_shared { ffi::SQLITE_OPEN_FULLMUTEX } else { ffi::SQLITE_OPEN_NOMUTEX };
        let flags =
            ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | if is_uri { ffi::SQLITE_OPEN_URI } else { 0 };
        let mut handle = null_mut();
        // SAFETY: the pointers are valid. A handle must be closed even if opening failed, which `Drop` does.
        let code =
            vm.unlocked(|| unsafe { ffi::sqlite3_open_v2(path.as_ptr(), &mut handle, flags | threading, null()) });
        let (hooks, calls) = ([const { Field::empty() }; 3], Cell::new(0));
        let database = Rc::new(Database { handle, hooks, calls, postponed: RefCell::default() });
        database.check(vm, code)?;
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_busy_timeout(handle, (timeout * 1000.0) as c_int) };
        // The bundled build enforces foreign keys by default, which SQLite itself does not.
        database.configure(vm, ffi::SQLITE_DBCONFIG_ENABLE_FKEY, Some(false))?;
        Ok(database)
    }

    /// Runs a call that may block or call back, letting other threads run.
    #[inline]
    pub(super) fn call<T>(&self, vm: &Vm, action: impl FnOnce() -> T) -> T {
        self.calls.set(self.calls.get() + 1);
        let result = vm.unlocked(action);
        self.calls.set(self.calls.get() - 1);
        result
    }

    /// Runs a call and raises its failure.
    #[inline]
    pub(super) fn run(&self, vm: &Vm, action: impl FnOnce() -> c_int) -> Result<c_int> {
        let result = self.check(vm, self.call(vm, action));
        if !self.is_busy() && !self.postponed.borrow().is_empty() {
            self.postponed.take().into_iter().for_each(|action| action());
        }
        result
    }

    pub fn is_busy(&self) -> bool {
        self.calls.get() > 0
    }

    pub(super) fn when_idle(&self, action: impl FnOnce() + 'static) {
        if self.is_busy() { self.postponed.borrow_mut().push(Box::new(action)) } else { action() }
    }

    #[inline]
    pub(super) fn check(&self, vm: &Vm, code: c_int) -> Result<c_int> {
        match code {
            ffi::SQLITE_OK | ffi::SQLITE_ROW | ffi::SQLITE_DONE => Ok(code),
            _ => Err(self.error(vm, code)),
        }
    }

    #[cold]
    fn error(&self, vm: &Vm, code: c_int) -> Raised {
        // SAFETY: these accept a null handle, and the message is copied before any other call.
        let (code, message) = unsafe {
            match ffi::sqlite3_extended_errcode(self.handle) {
                ffi::SQLITE_OK | ffi::SQLITE_ROW | ffi::SQLITE_DONE => (code, c_text(ffi::sqlite3_errstr(code))),
                extended => (extended, c_text(ffi::sqlite3_errmsg(self.handle))),
            }
        };
        raise_code(vm, code, &String::from_utf8_lossy(message.unwrap_or_default()))
    }

    /// Runs statements, ignoring their rows.
    pub fn execute(&self, vm: &Vm, script: &CStr) -> Result<()> {
        // SAFETY: the handle and the string are valid.
        self.run(vm, || unsafe { ffi::sqlite3_exec(self.handle, script.as_ptr(), None, null_mut(), null_mut()) })
            .map(drop)
    }

    pub fn is_in_transaction(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_get_autocommit(self.handle) == 0 }
    }

    pub fn changes(&self) -> i64 {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_changes64(self.handle) }
    }

    pub fn total_changes(&self) -> i64 {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_total_changes64(self.handle) }
    }

    pub fn last_row_id(&self) -> i64 {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_last_insert_rowid(self.handle) }
    }

    pub fn interrupt(&self) {
        // SAFETY: the handle is open, and any thread may call this.
        unsafe { ffi::sqlite3_interrupt(self.handle) }
    }

    /// Sets a limit unless `value` is negative. Returns the old one, or a negative number for an unknown category.
    pub fn limit(&self, category: i32, value: i32) -> i32 {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_limit(self.handle, category, value) }
    }

    /// Reads a Boolean option, after setting it if there is a value.
    pub fn configure(&self, vm: &Vm, option: i32, value: Option<bool>) -> Result<bool> {
        if !(ffi::SQLITE_DBCONFIG_ENABLE_FKEY..=ffi::SQLITE_DBCONFIG_TRUSTED_SCHEMA).contains(&option) {
            return Err(vm.value_error(format!("unknown config 'op': {option}")));
        }
        let mut current: c_int = 0;
        // SAFETY: each option in that range takes an int and a pointer to one.
        let code =
            unsafe { ffi::sqlite3_db_config(self.handle, option, value.map_or(-1, c_int::from), &raw mut current) };
        self.check(vm, code).map(|_| current != 0)
    }

    pub fn enable_extensions(&self, vm: &Vm, is_enabled: bool) -> Result<()> {
        // SAFETY: the handle is open.
        self.check(vm, unsafe { ffi::sqlite3_enable_load_extension(self.handle, is_enabled.into()) }).map(drop)
    }

    pub fn load_extension(&self, vm: &Vm, file: &CStr, entry: Option<&CStr>) -> Result<()> {
        let (entry, mut message) = (entry.map_or(null(), CStr::as_ptr), null_mut());
        // SAFETY: the pointers are valid, and the message is ours to free. The program vouches for the extension.
        unsafe {
            if ffi::sqlite3_load_extension(self.handle, file.as_ptr(), entry, &mut message) == ffi::SQLITE_OK {
                return Ok(());
            }
            let raised = Kind::Operational.raise(vm, String::from_utf8_lossy(c_text(message).unwrap_or_default()));
            ffi::sqlite3_free(message.cast());
            Err(raised)
        }
    }

    pub fn serialize(&self, vm: &Vm, schema: &CStr) -> Option<Obj<Bytes>> {
        let mut size = 0;
        // SAFETY: the result is null, or `size` bytes that are ours to free.
        unsafe {
            let data = self.call(vm, || ffi::sqlite3_serialize(self.handle, schema.as_ptr(), &mut size, 0));
            let bytes = (!data.is_null()).then(|| Bytes::new(vm, std::slice::from_raw_parts(data, size as usize)));
            ffi::sqlite3_free(data.cast());
            bytes
        }
    }

    pub fn deserialize(&self, vm: &Vm, schema: &CStr, bytes: &[u8]) -> Result<()> {
        let (size, flags) =
            (bytes.len() as i64, ffi::SQLITE_DESERIALIZE_FREEONCLOSE | ffi::SQLITE_DESERIALIZE_RESIZEABLE);
        // SAFETY: the copy fits its allocation, which SQLite then owns.
        unsafe {
            let data = ffi::sqlite3_malloc64(size.max(1) as u64).cast::<u8>();
            if data.is_null() {
                return Err(vm.raise_class(&exc::MemoryError));
            }
            data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            self.run(vm, || ffi::sqlite3_deserialize(self.handle, schema.as_ptr(), data, size, size, flags)).map(drop)
        }
    }

    /// Copies a schema to `target`. `progress` gets the status, and the pages that remain and that there are.
    pub fn back_up(
        &self,
        vm: &Vm,
        schema: &CStr,
        target: &Database,
        (pages, pause): (i32, i32),
        mut progress: impl FnMut([i32; 3]) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: both handles stay open, and the backup is finished exactly once.
        unsafe {
            let backup = ffi::sqlite3_backup_init(target.handle, c"main".as_ptr(), self.handle, schema.as_ptr());
            if backup.is_null() {
                return Err(target.error(vm, ffi::SQLITE_ERROR));
            }
            loop {
                target.calls.set(target.calls.get() + 1);
                let status = self.call(vm, || ffi::sqlite3_backup_step(backup, pages));
                target.calls.set(target.calls.get() - 1);
                let report =
                    progress([status, ffi::sqlite3_backup_remaining(backup), ffi::sqlite3_backup_pagecount(backup)]);
                match status {
                    ffi::SQLITE_OK if report.is_ok() => {}
                    ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED if report.is_ok() => {
                        _ = vm.unlocked(|| ffi::sqlite3_sleep(pause))
                    }
                    _ => {
                        let code = ffi::sqlite3_backup_finish(backup);
                        return report.and_then(|()| target.check(vm, code)).map(drop);
                    }
                }
            }
        }
    }

    /// `interval` is the number of instructions between calls of a progress handler.
    pub fn set_hook(&self, hook: Hook, callable: Option<Value>, interval: i32) {
        let (is_set, context) = (callable.is_some(), std::ptr::from_ref(self).cast_mut().cast());
        self.hooks[hook as usize].set(callable);
        // SAFETY: the context is this database, which does not move and outlives its handle.
        unsafe {
            match hook {
                Hook::Authorizer => _ = ffi::sqlite3_set_authorizer(self.handle, is_set.then_some(authorize), context),
                Hook::Progress => {
                    ffi::sqlite3_progress_handler(self.handle, interval, is_set.then_some(progress), context)
                }
                Hook::Trace => {
                    _ = ffi::sqlite3_trace_v2(self.handle, ffi::SQLITE_TRACE_STMT, is_set.then_some(trace), context)
                }
            }
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.postponed.take().into_iter().for_each(|action| action());
        self.hooks.iter().for_each(|hook| hook.set(None));
        // SAFETY: the statements and blobs are gone, and nothing uses the handle again.
        unsafe { ffi::sqlite3_close(self.handle) };
    }
}

/// # Safety
/// `context` is what `set_hook` registered.
unsafe fn with_hook(context: *mut c_void, hook: Hook, action: impl FnOnce(&Vm, &Value) -> c_int) -> c_int {
    // SAFETY: the caller's promise.
    let (vm, database) = (Vm::current(), unsafe { &*context.cast::<Database>() });
    vm.locked(|| database.hooks[hook as usize].get().map_or(ffi::SQLITE_OK, |callable| action(vm, &callable)))
}

unsafe extern "C" fn authorize(
    context: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    schema: *const c_char,
    trigger: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes the context, and strings that are null or last for the call.
    unsafe {
        let names = [first, second, schema, trigger].map(|name| c_text(name));
        with_hook(context, Hook::Authorizer, |vm, callable| callbacks::authorize(vm, callable, action, names))
    }
}

unsafe extern "C" fn progress(context: *mut c_void) -> c_int {
    // SAFETY: SQLite passes the context.
    unsafe { with_hook(context, Hook::Progress, |vm, callable| callbacks::should_abort(vm, callable).into()) }
}

unsafe extern "C" fn trace(_event: c_uint, context: *mut c_void, statement: *mut c_void, sql: *mut c_void) -> c_int {
    // SAFETY: this event passes the context, a statement and its text. The expansion is null or ours to free.
    unsafe {
        let expanded = ffi::sqlite3_expanded_sql(statement.cast());
        with_hook(context, Hook::Trace, |vm, callable| {
            callbacks::trace(vm, callable, c_text(expanded), c_text(sql.cast()).unwrap_or_default());
            0
        });
        ffi::sqlite3_free(expanded.cast());
    }
    0
}
