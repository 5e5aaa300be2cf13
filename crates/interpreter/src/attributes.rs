//! Carries out attributes' actions, and finds them for the places that meet too many types to keep cases of their own.

use std::cell::Cell;

use imugi_core::shape::Shape;
use imugi_core::{BoundMethod, Header, Obj, Object, Property, Result, Str, Type, Value, Vm, exc};

use crate::Function;
use crate::cache::{self, Action, Guard};

const ENTRIES: usize = 2048;

/// Added to a name's address in a key.
const STORE: usize = 1;
const OF_CLASS: usize = 2;

struct Entry {
    /// The type's version, then the shape or a class's own version; and the name.
    key: Cell<(u64, usize)>,
    action: Cell<Action>,
}

/// The actions that have been resolved lately. For an instance with a dict, an entry says what to do if that lacks the name.
struct Shared(Box<[Entry; ENTRIES]>);

impl Default for Shared {
    fn default() -> Shared {
        // SAFETY: zeros are a valid action, and the key of no name.
        Shared(unsafe { Box::new_zeroed().assume_init() })
    }
}

/// `name` is immortal.
#[inline(always)]
fn remembered(vm: &Vm, subject: &Value, detail: u32, name: usize, resolve: impl FnOnce() -> Action) -> Action {
    let versions = u64::from(subject.class().version()) << 32 | u64::from(detail);
    let hash = (versions ^ name as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - ENTRIES.ilog2());
    let entry = &vm.state::<Shared>().0[hash as usize];
    if entry.key.get() != (versions, name) {
        std::hint::cold_path();
        entry.action.set(resolve());
        entry.key.set((versions, name));
    }
    entry.action.get()
}

/// How to get an attribute of this very subject.
#[inline(always)]
pub fn resolve(vm: &Vm, subject: &Value, name: &Str) -> Action {
    let Some(name) = name.interned() else { return Action::Generic };
    if let Some(class) = subject.downcast::<Type>() {
        return remembered(vm, subject, class.version(), name.address() + OF_CLASS, || {
            cache::resolve_class_load(vm, class, name).1
        });
    }
    let shape = cache::shape_of(subject);
    let action = remembered(vm, subject, shape.map_or(0, |shape| shape.0), name.address(), || {
        match cache::resolve_load(vm, subject.class(), shape, false, name) {
            // A data descriptor comes before the dict, and any other after it.
            (Guard::NotInDict, Action::Descriptor(_)) => Action::Generic,
            (_, action) => action,
        }
    });
    let is_shadowable = || {
        !matches!(
            action,
            Action::Field(_) | Action::Getter(_) | Action::Property(_) | Action::Descriptor(_) | Action::Generic
        )
    };
    if shape == Some(Shape::DICT)
        && is_shadowable()
        && let Some(cell) = own_cell(subject, name)
    {
        return Action::Cell(cell);
    }
    action
}

#[inline(always)]
fn own_cell(subject: &Value, name: &Str) -> Option<imugi_core::types::AttributeCell> {
    // SAFETY: the borrow ends here.
    unsafe { subject.header()?.pre_header()?.dict.peek() }.as_ref()?.value_cell(name)
}

/// How to set an attribute of this very subject.
#[inline(always)]
pub fn resolve_store(vm: &Vm, subject: &Value, name: &Str) -> Action {
    let (Some(name), shape) = (name.interned(), cache::shape_of(subject)) else { return Action::Generic };
    let resolve = || cache::resolve_store(vm, subject.class(), shape, name).1;
    remembered(vm, subject, shape.map_or(0, |shape| shape.0), name.address() + STORE, resolve)
}

/// `subject.name`.
pub fn get(vm: &Vm, subject: &Value, name: &Str) -> Result<Value> {
    resolve(vm, subject, name).load(vm, subject, name)
}

/// As `get`, but a missing attribute is `None`.
pub fn get_optional(vm: &Vm, subject: &Value, name: &Str) -> Result<Option<Value>> {
    match resolve(vm, subject, name) {
        Action::Missing => Ok(None),
        Action::Generic => vm.get_optional_attr(subject, name),
        action => vm.suppress(&exc::AttributeError, action.load(vm, subject, name)),
    }
}

/// `subject.name = value`.
pub fn set(vm: &Vm, subject: &Value, name: &Str, value: &Value) -> Result<()> {
    resolve_store(vm, subject, name).store(vm, subject, name, value)
}

/// An object that an action names.
#[inline(always)]
fn object(word: u64) -> Value {
    // SAFETY: the versions that the action was resolved for keep it alive, and have not changed since.
    unsafe { Value::clone_word(word) }
}

/// Each of these is given the subject that the action has just been found for.
impl Action {
    /// The function and its first argument, if the attribute is a method.
    #[inline(always)]
    pub(crate) fn unbound(self, subject: &Value) -> Option<(Value, Value)> {
        match self {
            Action::Method(word) => Some((object(word), subject.clone())),
            Action::ClassMethod(word) => {
                Some((object(word), subject.downcast::<Type>().unwrap_or(subject.class()).into()))
            }
            _ => None,
        }
    }

    /// A property's getter or setter, if that is written in Python.
    #[inline(always)]
    pub(crate) fn accessor(self, is_store: bool) -> Option<Obj<Function>> {
        let Action::Property(word) = self else { return None };
        let property = object(word).into_obj::<Property>().ok()?;
        if is_store { &property.setter } else { &property.getter }.get()?.into_obj().ok()
    }

    #[inline(always)]
    pub(crate) fn load(self, vm: &Vm, subject: &Value, name: &Str) -> Result<Value> {
        // SAFETY: the subject has the field, and the cell has not moved.
        let stored = unsafe {
            match self {
                Action::Field(offset) => subject.cast::<Header>().field_at(offset as usize).get(),
                Action::Cell(cell) => (*cell).get(),
                Action::Constant(word) => Some(object(word)),
                _ => None,
            }
        };
        stored.map_or_else(|| self.compute(vm, subject, name), Ok)
    }

    #[inline(never)]
    fn compute(self, vm: &Vm, subject: &Value, name: &Str) -> Result<Value> {
        let result = match self {
            Action::ClassMethod(_) if let Some((function, class)) = self.unbound(subject) => {
                Ok(BoundMethod::new(vm, function, class).into())
            }
            Action::Method(word) if object(word).exact::<Function>().is_some() => {
                Ok(BoundMethod::new(vm, object(word), subject.clone()).into())
            }
            Action::Property(_) if let Some(getter) = self.accessor(false) => {
                crate::run::call(vm, &getter, std::slice::from_ref(subject).into())
            }
            Action::Method(word) | Action::Property(word) | Action::Descriptor(word) => {
                vm.bind(object(word), Some(subject), &subject.class().to_obj())
            }
            Action::Hook(word) => vm.call(&object(word), &[subject.clone(), name.into()]),
            // SAFETY: the subject is an instance of the getter's owner.
            Action::Getter(getter) => unsafe { getter.call(vm, subject, (&[][..]).into()) },
            Action::DictEntry
                if let Some(value) = subject.header().and_then(|header| header.own_attribute(vm, name)) =>
            {
                Ok(value)
            }
            _ => return vm.get_attr(subject, name),
        };
        result.map_err(|_| vm.note_failed_lookup(subject, name))
    }

    #[inline(always)]
    pub(crate) fn store(self, vm: &Vm, subject: &Value, name: &Str, value: &Value) -> Result<()> {
        // SAFETY: these actions are only found for traced objects that have the field, or room for it.
        unsafe {
            let header = || subject.cast::<Header>();
            match self {
                Action::Field(offset) => header().field_at(offset as usize).set(Some(value.clone())),
                Action::AddField(offset, shape) => {
                    // The word held nothing of ours.
                    std::mem::forget(header().field_at(offset as usize).replace(Some(value.clone())));
                    header().known_pre_header().shape.set(shape);
                }
                Action::DictEntry if let Some(dict) = header().known_pre_header().dict.get() => {
                    dict.set_str(name, value.clone())
                }
                Action::Hook(word) => drop(vm.call(&object(word), &[subject.clone(), name.into(), value.clone()])?),
                _ => return vm.set_attr(subject, name, value.clone()),
            }
        }
        Ok(())
    }
}
