//! The DB-API's exceptions, and which of them each of SQLite's failures is.

use std::cell::OnceCell;

use imugi_core::*;
use imugi_support::{call_with, define_class, raise_message, text};
use libsqlite3_sys as ffi;

use crate::constants::RESULT_CODES;

#[derive(Clone, Copy)]
pub enum Kind {
    Error,
    Interface,
    Database,
    Internal,
    Operational,
    Programming,
    Integrity,
    Data,
}

/// Each class with its base, in the order of `Kind`.
const CLASSES: [(&str, Option<Kind>); 10] = [
    ("Error", None),
    ("InterfaceError", Some(Kind::Error)),
    ("DatabaseError", Some(Kind::Error)),
    ("InternalError", Some(Kind::Database)),
    ("OperationalError", Some(Kind::Database)),
    ("ProgrammingError", Some(Kind::Database)),
    ("IntegrityError", Some(Kind::Database)),
    ("DataError", Some(Kind::Database)),
    ("NotSupportedError", Some(Kind::Database)),
    ("Warning", None),
];

#[derive(Default)]
struct Classes(OnceCell<Vec<Obj<Type>>>);

pub fn define(vm: &Vm) -> Result<&'static [Obj<Type>]> {
    let slot = &vm.state::<Classes>().0;
    if let Some(classes) = slot.get() {
        return Ok(classes);
    }
    let mut classes: Vec<Obj<Type>> = Vec::new();
    for (name, base) in CLASSES {
        classes.push(define_class(
            vm,
            "sqlite3",
            name,
            &[base.map_or(&exc::Exception, |base| &classes[base as usize])],
        )?);
    }
    Ok(slot.get_or_init(|| classes))
}

impl Kind {
    #[cold]
    pub fn raise(self, vm: &Vm, message: impl AsRef<str>) -> Raised {
        raise_message(vm, define(vm).map(|classes| classes[self as usize].clone()), message.as_ref())
    }
}

/// Raises one of SQLite's extended result codes.
#[cold]
pub fn raise_code(vm: &Vm, code: i32, message: &str) -> Raised {
    let kind = match code & 0xff {
        ffi::SQLITE_NOMEM => return vm.raise_class(&exc::MemoryError),
        ffi::SQLITE_INTERNAL | ffi::SQLITE_NOTFOUND => Kind::Internal,
        ffi::SQLITE_TOOBIG => Kind::Data,
        ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISMATCH => Kind::Integrity,
        ffi::SQLITE_MISUSE | ffi::SQLITE_RANGE => Kind::Interface,
        ffi::SQLITE_CORRUPT => Kind::Database,
        ffi::SQLITE_ERROR..=ffi::SQLITE_SCHEMA => Kind::Operational,
        _ => Kind::Database,
    };
    let name = RESULT_CODES.iter().find(|entry| entry.1 == code).map_or("unknown", |entry| entry.0);
    let make = || {
        let error = call_with(vm, define(vm)?[kind as usize].as_value(), &text(vm, message))?;
        vm.set_attr(&error, name!("sqlite_errorcode"), code.into())?;
        vm.set_attr(&error, name!("sqlite_errorname"), text(vm, name))?;
        Ok(vm.raise_value(&error))
    };
    make().unwrap_or_else(|raised: Raised| raised)
}
