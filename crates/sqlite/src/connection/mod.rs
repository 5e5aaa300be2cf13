//! `Connection`: opening and closing, transactions and attributes.

mod customization;
mod storage;

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::rc::{Rc, Weak};

use imugi_core::*;
use imugi_support::{call_with, finally, text};

use crate::blob::BlobSlot;
use crate::cursor::Cursor;
use crate::engine::Database;
use crate::errors::Kind;
use crate::statements::{Cache, Query};
use crate::{LEGACY_TRANSACTION_CONTROL, Name, warn_of_positional_options};

/// The open database. Its hooks are the connection's references, as far as the collector can tell.
#[derive(Default)]
struct Handle(Option<Rc<Database>>);

impl Trace for Handle {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.0.iter().for_each(|database| database.hooks.trace(visitor));
    }
}

/// A connection to an SQLite database.
#[class(
    name = "sqlite3.Connection",
    methods = [CONNECTION, customization::METHODS, customization::DEPRECATING, storage::METHODS],
    subclassable,
    gc
)]
pub struct Connection {
    #[untraced]
    cache: RefCell<Cache>,
    handle: RefCell<Handle>,
    #[untraced]
    blobs: RefCell<Vec<Weak<BlobSlot>>>,
    is_initialized: Cell<bool>,
    /// The only thread that may use the connection.
    thread: Cell<Option<u64>>,
    pub detect_types: Cell<i32>,
    /// What follows `BEGIN` when a transaction is opened implicitly.
    isolation_level: Cell<Option<&'static str>>,
    /// `None` for the legacy behaviour, which `isolation_level` controls.
    autocommit: Cell<Option<bool>>,
    row_factory: Field<Value>,
    pub text_factory: Field<Value>,
}

pub fn assigned<'a>(vm: &Vm, name: &str, value: Option<&'a Value>) -> Result<&'a Value> {
    value.ok_or_else(|| vm.attribute_error(format!("cannot delete {name} attribute")))
}

fn to_isolation_level(vm: &Vm, value: &Value) -> Result<Option<&'static str>> {
    if value.is_none() {
        return Ok(None);
    }
    let level =
        value.downcast::<Str>().ok_or_else(|| vm.type_error("isolation_level must be str or None"))?.utf8(vm)?;
    let known = ["", "DEFERRED", "IMMEDIATE", "EXCLUSIVE"].into_iter().find(|known| known.eq_ignore_ascii_case(level));
    known
        .map(Some)
        .ok_or_else(|| vm.value_error("isolation_level string must be '', 'DEFERRED', 'IMMEDIATE', or 'EXCLUSIVE'"))
}

fn to_autocommit(vm: &Vm, value: &Value) -> Result<Option<bool>> {
    if value.as_bool().is_some() || value.as_i64() == Some(LEGACY_TRANSACTION_CONTROL) {
        return Ok(value.as_bool());
    }
    Err(vm.value_error("autocommit must be True, False, or sqlite3.LEGACY_TRANSACTION_CONTROL"))
}

impl Connection {
    #[inline]
    pub fn check_thread(&self, vm: &Vm) -> Result<()> {
        let Some(owner) = self.thread.get().filter(|&owner| owner != vm.ident) else { return Ok(()) };
        let message = format!(
            "SQLite objects created in a thread can only be used in that same thread. \
             The object was created in thread id {owner} and this is thread id {}.",
            vm.ident
        );
        Err(Kind::Programming.raise(vm, message))
    }

    #[inline]
    fn check_initialized(&self, vm: &Vm) -> Result<()> {
        if self.is_initialized.get() {
            Ok(())
        } else {
            Err(Kind::Programming.raise(vm, "Base Connection.__init__ not called."))
        }
    }

    /// The database, for the few things that any thread may do.
    #[inline]
    pub fn open_database(&self, vm: &Vm) -> Result<Rc<Database>> {
        self.check_initialized(vm)?;
        let database = self.handle.borrow().0.clone();
        database.ok_or_else(|| Kind::Programming.raise(vm, "Cannot operate on a closed database."))
    }

    #[inline]
    pub fn database(&self, vm: &Vm) -> Result<Rc<Database>> {
        self.check_thread(vm)?;
        self.open_database(vm)
    }

    #[inline]
    pub fn query(&self, vm: &Vm, database: &Rc<Database>, sql: &Str) -> Result<Rc<Query>> {
        if let Some(query) = self.cache.borrow_mut().get(sql) {
            return Ok(query);
        }
        let query = Rc::new(Query::new(vm, database, sql)?);
        let evicted = self.cache.borrow_mut().insert(vm, sql, &query);
        drop(evicted);
        Ok(query)
    }

    #[inline]
    pub fn begin_implicitly(&self, vm: &Vm, database: &Database) -> Result<()> {
        match self.isolation_level.get() {
            Some(level) if self.autocommit.get().is_none() && !database.is_in_transaction() => {
                database.execute(vm, &CString::new(format!("BEGIN {level}")).unwrap_or_default())
            }
            _ => Ok(()),
        }
    }

    pub fn commit_implicitly(&self, vm: &Vm, database: &Database) -> Result<()> {
        if self.autocommit.get().is_none() && database.is_in_transaction() {
            database.execute(vm, c"COMMIT")
        } else {
            Ok(())
        }
    }

    fn end_transaction(&self, vm: &Vm, verb: &std::ffi::CStr) -> Result<()> {
        let database = self.database(vm)?;
        match self.autocommit.get() {
            None if database.is_in_transaction() => database.execute(vm, verb),
            Some(false) => database.execute(vm, verb).and_then(|()| database.execute(vm, c"BEGIN")),
            _ => Ok(()),
        }
    }

    /// The file closes once the last cursor with rows to fetch is gone too.
    fn shut(&self, vm: &Vm) -> Result<()> {
        self.blobs.take().iter().filter_map(Weak::upgrade).for_each(|slot| drop(slot.take()));
        self.cache.take();
        let Some(database) = self.handle.take().0 else { return Ok(()) };
        let is_pending = self.autocommit.get() == Some(false) && database.is_in_transaction();
        let result = if is_pending { database.execute(vm, c"ROLLBACK") } else { Ok(()) };
        database.hooks.clear_references();
        result
    }

    #[inline]
    fn new_cursor(&self, vm: &Vm) -> Result<Obj<Cursor>> {
        self.database(vm)?;
        Ok(vm.alloc(Cursor::new(Some(self.to_obj()), self.row_factory.get())))
    }
}

/// Calls a builtin method that has no name of its own, so that another can look at the arguments first.
fn forward(vm: &Vm, native: &'static Native, this: &Value, args: Args<'_>) -> Result<Value> {
    MethodDescriptor::new(vm, Connection::type_object(), native).call(vm, this, args)
}

#[methods(OPEN)]
impl Connection {
    #[method(
        name = "Connection",
        signature = "(database, timeout=5.0, detect_types=0, isolation_level='', check_same_thread=True, factory=None, \
                     cached_statements=128, uri=False, *, autocommit=-1)"
    )]
    fn open(
        &self,
        vm: &Vm,
        name: &Value,
        timeout: f64,
        detect_types: i32,
        isolation_level: &Value,
        check_same_thread: bool,
        _factory: &Value,
        cached_statements: i32,
        uri: bool,
        autocommit: &Value,
    ) -> Result<()> {
        let (isolation_level, autocommit) = (to_isolation_level(vm, isolation_level)?, to_autocommit(vm, autocommit)?);
        vm.audit("sqlite3.connect", || [name.clone()])?;
        let path = call_with(vm, &vm.import_from("os", "fsencode")?, name)?;
        let path = Name::new(vm, imugi_scalars::Buffer::get(vm, &path)?.to_vec())?;
        self.is_initialized.set(false);
        self.shut(vm)?;
        let database = Database::open(vm, &path.0, uri, !check_same_thread, timeout)?;
        self.handle.replace(Handle(Some(database.clone())));
        self.cache.replace(Cache::new(cached_statements.max(0) as usize));
        self.thread.set(check_same_thread.then_some(vm.ident));
        self.detect_types.set(detect_types);
        self.isolation_level.set(isolation_level);
        self.autocommit.set(autocommit);
        self.row_factory.set(Value::none());
        self.text_factory.set(Str::type_object().into());
        self.is_initialized.set(true);
        vm.audit("sqlite3.connect/handle", || [self.into()])?;
        if autocommit == Some(false) { database.execute(vm, c"BEGIN") } else { Ok(()) }
    }
}

#[methods(CONNECTION)]
impl Connection {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Connection>> {
        let (cache, handle, blobs, is_initialized, thread, detect_types, isolation_level, autocommit) =
            Default::default();
        let (head, row_factory, text_factory) = (Header::new(), Field::new(Value::none()), Field::new(Value::none()));
        vm.alloc_as(
            class,
            Connection {
                head,
                cache,
                handle,
                blobs,
                is_initialized,
                thread,
                detect_types,
                isolation_level,
                autocommit,
                row_factory,
                text_factory,
            },
        )
    }

    #[method]
    fn __init__(this: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        warn_of_positional_options(vm, "_sqlite3.Connection", args)?;
        forward(vm, OPEN[0], this, args)
    }

    #[method]
    fn __del__(&self, vm: &Vm) -> Result<()> {
        if self.handle.borrow().0.is_none() {
            return Ok(());
        }
        let warned = vm
            .repr(&self.into())
            .and_then(|this| vm.warn(&exc::ResourceWarning, &format!("unclosed database in {this}"), 1));
        finally(vm, warned, || self.shut(vm))
    }

    /// Checks that SQL compiles.
    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        let database = self.database(vm)?;
        match (args.values().len(), args.positional().first().and_then(Value::downcast)) {
            (1, Some(sql)) => Query::new(vm, &database, sql).map(drop),
            _ => Err(vm.type_error("Connection() takes one argument, which must be str")),
        }
    }

    /// Closes the database. Changes that are not committed are lost.
    #[method]
    fn close(&self, vm: &Vm) -> Result<()> {
        self.check_thread(vm)?;
        self.check_initialized(vm)?;
        self.shut(vm)
    }

    /// A new cursor.
    #[method(signature = "(factory=<unrepresentable>)")]
    fn cursor(&self, vm: &Vm, factory: Option<&Value>) -> Result<Obj<Cursor>> {
        let Some(factory) = factory else { return self.new_cursor(vm) };
        self.database(vm)?;
        let cursor = call_with(vm, factory, &self.into())?.into_obj::<Cursor>();
        let cursor = cursor
            .map_err(|found| vm.type_error(format!("factory must return a cursor, not {}", found.type_name())))?;
        if !self.row_factory.get().is_none() {
            cursor.row_factory.set(self.row_factory.get());
        }
        Ok(cursor)
    }

    /// Runs one SQL statement in a new cursor, and returns that.
    #[method(signature = "(sql, parameters=(), /)")]
    fn execute(&self, vm: &Vm, sql: &Str, parameters: &Value) -> Result<Value> {
        self.new_cursor(vm)?.run(vm, sql, parameters).map(Value::from)
    }

    /// Runs one SQL statement for each set of parameters in a new cursor, and returns that.
    #[method]
    fn executemany(&self, vm: &Vm, sql: &Str, parameters: &Value) -> Result<Value> {
        self.new_cursor(vm)?.run_many(vm, sql, parameters).map(Value::from)
    }

    /// Runs several SQL statements in a new cursor, and returns that.
    #[method]
    fn executescript(&self, vm: &Vm, sql_script: Name) -> Result<Value> {
        self.new_cursor(vm)?.run_script(vm, sql_script).map(Value::from)
    }

    /// Commits any open transaction.
    #[method]
    fn commit(&self, vm: &Vm) -> Result<()> {
        self.end_transaction(vm, c"COMMIT")
    }

    /// Undoes any open transaction.
    #[method]
    fn rollback(&self, vm: &Vm) -> Result<()> {
        self.end_transaction(vm, c"ROLLBACK")
    }

    /// Aborts the statements that are running. Any thread may call this.
    #[method]
    fn interrupt(&self, vm: &Vm) -> Result<()> {
        self.open_database(vm).map(|database| database.interrupt())
    }

    #[method]
    fn __enter__(&self, vm: &Vm) -> Result<&Connection> {
        self.open_database(vm).map(|_| self)
    }

    /// Commits, or rolls back if there was an exception or the commit fails.
    #[method]
    fn __exit__(&self, vm: &Vm, class: &Value, value: &Value, traceback: &Value) -> Result<bool> {
        if !(class.is_none() && value.is_none() && traceback.is_none()) {
            return self.rollback(vm).map(|()| false);
        }
        self.commit(vm).or_else(|raised| finally(vm, Err(raised), || self.rollback(vm))).map(|()| false)
    }

    #[getter]
    fn total_changes(&self, vm: &Vm) -> Result<i64> {
        Ok(self.open_database(vm)?.total_changes())
    }

    #[getter]
    fn in_transaction(&self, vm: &Vm) -> Result<bool> {
        Ok(self.open_database(vm)?.is_in_transaction())
    }

    #[getter]
    fn isolation_level(&self, vm: &Vm) -> Result<Option<&'static str>> {
        self.open_database(vm).map(|_| self.isolation_level.get())
    }

    #[setter]
    fn set_isolation_level(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let level = to_isolation_level(vm, value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?)?;
        self.isolation_level.set(level);
        if level.is_none() { self.commit(vm) } else { Ok(()) }
    }

    #[getter]
    fn autocommit(&self, vm: &Vm) -> Result<Value> {
        self.database(vm).map(|_| self.autocommit.get().map_or(LEGACY_TRANSACTION_CONTROL.into(), Value::from))
    }

    #[setter]
    fn set_autocommit(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.autocommit.set(to_autocommit(vm, assigned(vm, "autocommit", value)?)?);
        let database = self.database(vm)?;
        match (self.autocommit.get(), database.is_in_transaction()) {
            (Some(true), true) => database.execute(vm, c"COMMIT"),
            (Some(false), false) => database.execute(vm, c"BEGIN"),
            _ => Ok(()),
        }
    }

    #[getter]
    fn row_factory(&self) -> Value {
        self.row_factory.get()
    }

    #[setter]
    fn set_row_factory(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        assigned(vm, "row_factory", value).map(|factory| self.row_factory.set(factory.clone()))
    }

    #[getter]
    fn text_factory(&self) -> Value {
        self.text_factory.get()
    }

    #[setter]
    fn set_text_factory(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        assigned(vm, "text_factory", value).map(|factory| self.text_factory.set(factory.clone()))
    }

    #[getter]
    fn __text_signature__(&self, vm: &Vm) -> Value {
        text(vm, "(sql, /)")
    }
}
