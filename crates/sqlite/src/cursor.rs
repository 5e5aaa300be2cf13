//! `Cursor`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use imugi_core::*;
use imugi_scalars::ByteArray;
use imugi_support::{SELF_ITERATOR, call_with};

use crate::Name;
use crate::connection::Connection;
use crate::engine::{Database, Datum};
use crate::errors::Kind;
use crate::row::Row;
use crate::statements::{Query, check_length};
use crate::values::{decode, to_python};

/// A query that has begun. Letting go of it resets it, which releases its locks.
struct Running(Rc<Query>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.statement.abandon();
    }
}

/// Cursor(connection) -> an object that runs statements and fetches their rows
#[class(name = "sqlite3.Cursor", methods = [CURSOR, SELF_ITERATOR], subclassable, weakrefs)]
pub struct Cursor {
    connection: Field<Option<Obj<Connection>>>,
    description: Field<Value>,
    last_row_id: Cell<Option<i64>>,
    row_count: Cell<i64>,
    array_size: Cell<u32>,
    pub row_factory: Field<Value>,
    /// One for each column, if types are detected.
    converters: RefCell<Vec<Option<Value>>>,
    /// The query, while it has a row to fetch.
    #[untraced]
    running: Cell<Option<Running>>,
    is_closed: Cell<bool>,
    is_locked: Cell<bool>,
}

impl Cursor {
    #[inline]
    pub fn new(connection: Option<Obj<Connection>>, row_factory: Value) -> Cursor {
        Cursor {
            head: Header::new(),
            connection: Field::new(connection),
            description: Field::new(Value::none()),
            last_row_id: Cell::new(None),
            row_count: Cell::new(-1),
            array_size: Cell::new(1),
            row_factory: Field::new(row_factory),
            converters: RefCell::default(),
            running: Cell::new(None),
            is_closed: Cell::new(false),
            is_locked: Cell::new(false),
        }
    }

    #[inline]
    fn check_unlocked(&self, vm: &Vm) -> Result<()> {
        if self.is_locked.get() {
            Err(Kind::Programming.raise(vm, "Recursive use of cursors not allowed."))
        } else {
            Ok(())
        }
    }

    #[inline]
    fn owner(&self, vm: &Vm) -> Result<Obj<Connection>> {
        self.check_unlocked(vm)?;
        self.connection.get().ok_or_else(|| Kind::Programming.raise(vm, "Base Cursor.__init__ not called."))
    }

    /// Runs `action`, during which callbacks cannot use this cursor.
    #[inline]
    fn exclusively<T>(&self, vm: &Vm, action: impl FnOnce(&Connection, &Rc<Database>) -> Result<T>) -> Result<T> {
        let connection = self.owner(vm)?;
        if self.is_closed.get() {
            return Err(Kind::Programming.raise(vm, "Cannot operate on a closed cursor."));
        }
        let database = connection.database(vm)?;
        self.is_locked.set(true);
        let result = action(&connection, &database);
        self.is_locked.set(false);
        result
    }

    /// Moves to the next row, or counts the changes if there is none.
    #[inline]
    fn step(&self, vm: &Vm, query: &Query) -> Result<bool> {
        let has_row = query.statement.step(vm).inspect_err(|_| self.row_count.set(-1))?;
        if !has_row && query.changes_rows {
            self.row_count.set(self.row_count.get() + query.statement.database.changes());
        }
        Ok(has_row)
    }

    #[inline]
    fn begin(&self, vm: &Vm, connection: &Connection, database: &Rc<Database>, sql: &Str) -> Result<Running> {
        self.description.set(Value::none());
        self.running.take();
        let running = Running(connection.query(vm, database, sql)?);
        self.row_count.set(if running.0.changes_rows { 0 } else { -1 });
        if running.0.changes_rows {
            connection.begin_implicitly(vm, database)?;
        }
        Ok(running)
    }

    /// Binds the parameters and runs to the first row.
    #[inline]
    fn start(&self, vm: &Vm, connection: &Connection, query: &Query, parameters: &Value) -> Result<bool> {
        if query.statement.database.is_busy() {
            query.statement.reset();
        }
        query.bind(vm, parameters)?;
        connection.open_database(vm)?;
        let (has_row, detect_types) = (self.step(vm, query)?, connection.detect_types.get());
        self.description.set(query.description(vm, detect_types)?);
        if has_row {
            let count = if detect_types == 0 { 0 } else { query.statement.column_count() };
            self.converters
                .replace((0..count).map(|index| query.converter(vm, index, detect_types)).collect::<Result<_>>()?);
        }
        Ok(has_row)
    }

    pub fn run(&self, vm: &Vm, sql: &Str, parameters: &Value) -> Result<&Cursor> {
        self.exclusively(vm, |connection, database| {
            let running = self.begin(vm, connection, database, sql)?;
            let has_row = self.start(vm, connection, &running.0, parameters).inspect_err(|_| self.row_count.set(-1))?;
            self.last_row_id.set(Some(database.last_row_id()));
            self.running.set(has_row.then_some(running));
            Ok(self)
        })
    }

    pub fn run_many(&self, vm: &Vm, sql: &Str, rows: &Value) -> Result<&Cursor> {
        self.exclusively(vm, |connection, database| {
            let mut rows = vm.iterate(rows)?;
            let running = self.begin(vm, connection, database, sql)?;
            let query = &running.0;
            if query.statement.is_read_only() {
                return Err(Kind::Programming.raise(vm, "executemany() can only execute DML statements."));
            }
            let run = |row: Result<Value>| {
                let mut has_row = self.start(vm, connection, query, &row?)?;
                while has_row {
                    has_row = self.step(vm, query)?;
                }
                query.statement.reset();
                Ok(())
            };
            rows.try_for_each(run).inspect_err(|_| self.row_count.set(-1)).map(|()| self)
        })
    }

    pub fn run_script(&self, vm: &Vm, script: Name) -> Result<&Cursor> {
        self.exclusively(vm, |connection, database| {
            check_length(vm, database, script.0.as_bytes())?;
            connection.commit_implicitly(vm, database)?;
            database.execute(vm, &script.0).map(|()| self)
        })
    }

    #[inline]
    fn column(&self, vm: &Vm, connection: &Connection, query: &Query, index: i32) -> Result<Value> {
        let converter = self.converters.borrow().get(index as usize).cloned().flatten();
        if let Some(converter) = converter {
            let bytes = query.statement.column_bytes(index).map(|bytes| Bytes::new(vm, bytes));
            return bytes.map_or(Ok(Value::none()), |bytes| call_with(vm, &converter, bytes.as_value()));
        }
        let text = match query.statement.column(index) {
            Datum::Text(text) => text,
            datum => return to_python(vm, datum),
        };
        let factory = connection.text_factory.get();
        match factory.exact::<Type>() {
            Some(class) if class.is(Str::declared_type()) => decode(vm, text).map_err(|_| {
                let (column, text) =
                    (String::from_utf8_lossy(query.statement.column_name(index)), String::from_utf8_lossy(text));
                vm.take_exception();
                Kind::Operational.raise(vm, format!("Could not decode to UTF-8 column '{column}' with text '{text}'"))
            }),
            Some(class) if class.is(ByteArray::declared_type()) => Ok(ByteArray::new(vm, text.to_vec()).into()),
            _ => call_with(vm, &factory, Bytes::new(vm, text).as_value()),
        }
    }

    fn read_row(&self, vm: &Vm, connection: &Connection, query: &Query) -> Result<Obj<Tuple>> {
        const SHORT: usize = 16;
        let count = query.statement.column_count();
        if count as usize > SHORT {
            let columns = (0..count).map(|index| self.column(vm, connection, query, index));
            return Ok(Tuple::new(vm, columns.collect::<Result<Vec<_>>>()?));
        }
        let mut columns = [const { None }; SHORT];
        for (index, column) in (0..count).zip(&mut columns) {
            *column = Some(self.column(vm, connection, query, index)?);
        }
        Ok(Tuple::new(vm, columns[..count as usize].iter_mut().map(|column| column.take().unwrap_or_default())))
    }

    fn fetch(&self, vm: &Vm) -> Result<Option<Value>> {
        let row = self.exclusively(vm, |connection, _| {
            let Some(running) = self.running.take() else { return Ok(None) };
            let row = self.read_row(vm, connection, &running.0);
            if row.is_err() || self.step(vm, &running.0)? {
                self.running.set(Some(running));
            }
            row.map(Some)
        })?;
        let (Some(row), factory) = (row, self.row_factory.get()) else { return Ok(None) };
        Ok(Some(match factory.exact::<Type>() {
            _ if factory.is_none() => row.into(),
            Some(class) if class.is(Row::declared_type()) => vm.alloc(Row::new(self, row)).into(),
            _ => vm.call(&factory, &[self.into(), row.into()])?,
        }))
    }

    fn fetch_up_to(&self, vm: &Vm, count: usize) -> Result<Vec<Value>> {
        std::iter::from_fn(|| self.fetch(vm).transpose()).take(count).collect()
    }

    pub fn columns(&self) -> Value {
        self.description.get()
    }
}

fn size(vm: &Vm, value: &Value) -> Result<u32> {
    if vm.to_clamped_index(value)? < 0 {
        return Err(vm.value_error("value must be positive"));
    }
    Ok(vm.to_bounded(value, 0, u32::MAX.into(), "uint32_t")? as u32)
}

#[methods(CURSOR)]
impl Cursor {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Cursor>> {
        vm.alloc_as(class, Cursor::new(None, Value::none()))
    }

    #[method]
    fn __init__(&self, vm: &Vm, connection: &Connection) -> Result<()> {
        self.check_unlocked(vm)?;
        connection.check_thread(vm)?;
        self.connection.set(Some(connection.to_obj()));
        self.running.take();
        self.description.set(Value::none());
        self.row_factory.set(Value::none());
        self.last_row_id.set(None);
        self.row_count.set(-1);
        self.array_size.set(1);
        Ok(())
    }

    /// Runs one SQL statement.
    #[method(signature = "(sql, parameters=(), /)")]
    fn execute(&self, vm: &Vm, sql: &Str, parameters: &Value) -> Result<&Cursor> {
        self.run(vm, sql, parameters)
    }

    /// Runs one SQL statement for each set of parameters.
    #[method]
    fn executemany(&self, vm: &Vm, sql: &Str, seq_of_parameters: &Value) -> Result<&Cursor> {
        self.run_many(vm, sql, seq_of_parameters)
    }

    /// Runs several SQL statements.
    #[method]
    fn executescript(&self, vm: &Vm, sql_script: Name) -> Result<&Cursor> {
        self.run_script(vm, sql_script)
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.fetch(vm)
    }

    /// The next row, or None.
    #[method]
    fn fetchone(&self, vm: &Vm) -> Result<Option<Value>> {
        self.fetch(vm)
    }

    /// A list of the next rows. There are arraysize of them by default.
    #[method(signature = "(size=1)")]
    fn fetchmany(&self, vm: &Vm, count: Option<&Value>) -> Result<Vec<Value>> {
        self.fetch_up_to(vm, count.map_or(Ok(self.array_size.get()), |count| size(vm, count))? as usize)
    }

    /// A list of the remaining rows.
    #[method]
    fn fetchall(&self, vm: &Vm) -> Result<Vec<Value>> {
        self.fetch_up_to(vm, usize::MAX)
    }

    /// Does nothing; the DB-API requires it.
    #[method]
    fn setinputsizes(&self, _sizes: &Value) {}

    /// Does nothing; the DB-API requires it.
    #[method(signature = "(size, column=None, /)")]
    fn setoutputsize(&self, _size: &Value, _column: &Value) {}

    /// Makes the cursor unusable, and drops any remaining rows.
    #[method]
    fn close(&self, vm: &Vm) -> Result<()> {
        self.owner(vm)?.database(vm)?;
        self.running.take();
        self.is_closed.set(true);
        Ok(())
    }

    #[getter]
    fn connection(&self) -> Option<Obj<Connection>> {
        self.connection.get()
    }

    #[getter]
    fn description(&self) -> Value {
        self.columns()
    }

    #[getter]
    fn lastrowid(&self) -> Option<i64> {
        self.last_row_id.get()
    }

    #[getter]
    fn rowcount(&self) -> i64 {
        self.row_count.get()
    }

    #[getter]
    fn arraysize(&self) -> u32 {
        self.array_size.get()
    }

    #[setter]
    fn set_arraysize(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        size(vm, value.ok_or_else(|| vm.attribute_error("attribute 'arraysize' cannot be deleted"))?)
            .map(|size| self.array_size.set(size))
    }

    #[getter]
    fn row_factory(&self) -> Value {
        self.row_factory.get()
    }

    #[setter]
    fn set_row_factory(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        crate::connection::assigned(vm, "row_factory", value).map(|factory| self.row_factory.set(factory.clone()))
    }
}
