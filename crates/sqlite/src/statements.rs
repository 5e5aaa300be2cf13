//! Statements as cursors use them: cached by their text, with their parameters and columns.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashTable;
use imugi_core::*;
use libsqlite3_sys::SQLITE_LIMIT_SQL_LENGTH;

use crate::engine::{Database, Statement};
use crate::errors::Kind;
use crate::values::{adapt_parameter, decode, find_converter, with_datum};
use crate::{PARSE_COLNAMES, PARSE_DECLTYPES, State};

/// What follows any whitespace and comments.
fn skip_blanks(mut sql: &[u8]) -> &[u8] {
    let after = |text: &[u8], end: &[u8]| {
        text.windows(end.len()).position(|part| part == end).map_or(text.len(), |at| at + end.len())
    };
    loop {
        sql = match sql.trim_ascii_start() {
            [b'-', b'-', rest @ ..] => &rest[after(rest, b"\n")..],
            [b'/', b'*', rest @ ..] => &rest[after(rest, b"*/")..],
            rest => return rest,
        };
    }
}

pub fn check_length(vm: &Vm, database: &Database, sql: &[u8]) -> Result<()> {
    if sql.len() > database.limit(SQLITE_LIMIT_SQL_LENGTH, -1) as usize {
        return Err(Kind::Data.raise(vm, "query string is too large"));
    }
    Ok(())
}

pub struct Query {
    pub statement: Statement,
    /// Whether it is an INSERT, UPDATE, DELETE or REPLACE.
    pub changes_rows: bool,
    /// The cursor's `description`, with the statement's generation that it is for.
    description: RefCell<Option<(i32, Value)>>,
    last_use: Cell<u64>,
}

impl Query {
    pub fn new(vm: &Vm, database: &Rc<Database>, sql: &Str) -> Result<Query> {
        let sql = sql.utf8(vm)?.as_bytes();
        check_length(vm, database, sql)?;
        if sql.contains(&0) {
            return Err(Kind::Programming.raise(vm, "the query contains a null character"));
        }
        let (statement, rest) = Statement::prepare(vm, database, sql)?;
        if !skip_blanks(rest).is_empty() {
            return Err(Kind::Programming.raise(vm, "You can only execute one statement at a time."));
        }
        let begins_with = |verb: &&str| {
            skip_blanks(sql).get(..verb.len()).is_some_and(|start| start.eq_ignore_ascii_case(verb.as_bytes()))
        };
        let changes_rows = ["insert", "update", "delete", "replace"].iter().any(begins_with);
        Ok(Query { statement, changes_rows, description: RefCell::default(), last_use: Cell::new(0) })
    }

    #[inline]
    fn bind_one(&self, vm: &Vm, state: &State, index: i32, value: Value) -> Result<()> {
        let value = adapt_parameter(vm, state, value)?;
        with_datum(vm, &value, |datum| self.statement.bind(vm, index, datum))?.ok_or_else(|| {
            Kind::Programming
                .raise(vm, format!("Error binding parameter {index}: type '{}' is not supported", value.type_name()))
        })
    }

    pub fn bind(&self, vm: &Vm, parameters: &Value) -> Result<()> {
        let (state, count) = (vm.state::<State>(), self.statement.parameter_count());
        let refuse = |message: String| Err(Kind::Programming.raise(vm, message));
        if parameters.downcast::<Dict>().is_some() {
            return (1..=count).try_for_each(|index| {
                let Some(name) = self.statement.parameter_name(index) else {
                    return refuse(format!(
                        "Binding {index} has no name, but you supplied a dictionary (which has only names)."
                    ));
                };
                let name = decode(vm, &name[1..])?;
                match vm.suppress(&exc::KeyError, vm.get_item(parameters, &name))? {
                    Some(value) => self.bind_one(vm, state, index, value),
                    None => refuse(format!("You did not supply a value for binding parameter :{}.", vm.str(&name)?)),
                }
            });
        }
        if !vm.is_sequence(parameters) {
            return refuse("parameters are of unsupported type".into());
        }
        let supplied = vm.len(parameters)?;
        if supplied != count as usize {
            return refuse(format!(
                "Incorrect number of bindings supplied. The current statement uses {count}, and there are {supplied} supplied."
            ));
        }
        (1..=count).try_for_each(|index| match self.statement.parameter_name(index) {
            None | Some([b'?', ..]) => self.bind_one(vm, state, index, vm.get_item(parameters, &(index - 1).into())?),
            Some(name) => refuse(format!(
                "Binding {index} ('{}') is a named parameter, but you supplied a sequence which requires nameless (qmark) \
                 placeholders.",
                String::from_utf8_lossy(name)
            )),
        })
    }

    #[inline]
    pub fn description(&self, vm: &Vm, detect_types: i32) -> Result<Value> {
        let (count, generation) = match self.statement.column_count() {
            0 => return Ok(Value::none()),
            count => (count, self.statement.generation()),
        };
        if let Some((_, description)) = self.description.borrow().as_ref().filter(|known| known.0 == generation) {
            return Ok(description.clone());
        }
        let describe = |index| {
            let mut name = self.statement.column_name(index);
            if let Some(bracket) =
                name.iter().position(|&byte| byte == b'[').filter(|_| detect_types & PARSE_COLNAMES != 0)
            {
                name = name[..bracket].strip_suffix(b" ").unwrap_or(&name[..bracket]);
            }
            let mut fields: [Value; 7] = Default::default();
            fields[0] = decode(vm, name)?;
            Ok(Tuple::new(vm, fields).into())
        };
        let description = Value::from(Tuple::new(vm, (0..count).map(describe).collect::<Result<Vec<_>>>()?));
        self.description.replace(Some((generation, description.clone())));
        Ok(description)
    }

    /// The converter that a column's name asks for, as in `"price [money]"`, or else its declared type's.
    pub fn converter(&self, vm: &Vm, index: i32, detect_types: i32) -> Result<Option<Value>> {
        let name = self.statement.column_name(index);
        let before = name.iter().position(|&byte| byte == b']').map(|end| &name[..end]);
        let hint = before.and_then(|name| Some(&name[name.iter().rposition(|&byte| byte == b'[')? + 1..]));
        if let Some(hint) = hint.filter(|_| detect_types & PARSE_COLNAMES != 0)
            && let Some(converter) = find_converter(vm, hint)?
        {
            return Ok(Some(converter));
        }
        let declared = self.statement.declared_type(index).filter(|_| detect_types & PARSE_DECLTYPES != 0);
        let first_word = declared.and_then(|name| name.split(|byte| b" (".contains(byte)).next());
        first_word.map_or(Ok(None), |name| find_converter(vm, name))
    }
}

/// The queries that were used most recently.
#[derive(Default)]
pub struct Cache {
    entries: HashTable<(Obj<Str>, Rc<Query>)>,
    capacity: usize,
    clock: u64,
}

impl Cache {
    pub fn new(capacity: usize) -> Cache {
        Cache { capacity, ..Cache::default() }
    }

    /// A query that no cursor is using.
    #[inline]
    pub fn get(&mut self, sql: &Str) -> Option<Rc<Query>> {
        let (_, query) = self.entries.find(sql.hash() as u64, |entry| entry.0.equals(sql))?;
        self.clock += 1;
        query.last_use.set(self.clock);
        (Rc::strong_count(query) == 1).then(|| query.clone())
    }

    /// Returns the query that had to make room.
    pub fn insert(&mut self, vm: &Vm, sql: &Str, query: &Rc<Query>) -> Option<Rc<Query>> {
        let entry = self.entries.entry(sql.hash() as u64, |entry| entry.0.equals(sql), |entry| entry.0.hash() as u64);
        entry.or_insert_with(|| (sql.substring(vm, 0..sql.len()), query.clone()));
        self.clock += 1;
        query.last_use.set(self.clock);
        (self.entries.len() > self.capacity).then_some(())?;
        let oldest = self.entries.iter().map(|entry| entry.1.last_use.get()).min()?;
        self.entries.extract_if(|entry| entry.1.last_use.get() == oldest).next().map(|entry| entry.1)
    }
}
