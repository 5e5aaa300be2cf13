//! Reading and writing a value of any class in place: a field, an item, or what a pointer points to.

use imugi_core::{Bytes, Raised, Result, Str, Tuple, Type, Value, Vm};

use crate::address::{Address, wide_text};
use crate::classes::{Info, Kind};
use crate::data::{Data, pair};
use crate::scalar::wide_copy;

/// A part of `owner`, or something that it points to.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub owner: &'a Data,
    pub index: isize,
    pub class: &'a Type,
    pub address: Address,
}

impl Place<'_> {
    /// A Python value for the fundamental classes. Anything else shares the memory.
    pub fn get(self, vm: &Vm) -> Result<Value> {
        match Info::concrete(vm, self.class)?.fundamental() {
            Some(scalar) => scalar.read(vm, self.address),
            None => Data::at(vm, self.class, self.address, Some((self.owner, self.index))).map(Value::from),
        }
    }

    pub fn set(self, vm: &Vm, value: &Value) -> Result<()> {
        self.store(vm, value).map(|kept| self.owner.keep(vm, self.index, kept))
    }

    /// Returns what the memory now points into.
    fn store(self, vm: &Vm, value: &Value) -> Result<Option<Value>> {
        let (info, names) = (Info::concrete(vm, self.class)?, || (value.type_name(), self.class.full_name()));
        match (value.downcast::<Data>(), info.kind) {
            (Some(data), _) if vm.is_instance_of_type(value, self.class)? => {
                self.address.copy_from(data.memory(), info.size.get().min(data.size.get()));
                Ok(data.kept(vm))
            }
            (Some(array), Kind::Pointer) if array.info.kind == Kind::Array && array.info.has_item(&info) => {
                self.address.set_target(array.memory());
                Ok(Some(pair(vm, array.kept(vm).unwrap_or_default(), value.clone())))
            }
            (Some(_), _) => Err(vm.type_error(format!(
                "incompatible types, {} instance instead of {} instance",
                names().0,
                names().1
            ))),
            (None, Kind::Simple(scalar)) => {
                let (raw, kept) = scalar.encode(vm, value)?;
                scalar.store(self.address, raw);
                Ok(kept)
            }
            (None, Kind::Pointer) if value.is_none() => {
                self.address.set_target(Address(0));
                Ok(None)
            }
            _ if let Some(arguments) = value.downcast::<Tuple>() => {
                let explain =
                    |_| wrap_error(vm, &imugi_core::exc::RuntimeError.ready().into(), &format!("({}) ", names().1));
                let made = vm.call(&self.class.into(), arguments.items()).map_err(explain)?;
                vm.descend(" while converting a tuple", || self.store(vm, &made))
            }
            _ => Err(vm.type_error(format!("expected {} instance, got {}", names().1, names().0))),
        }
    }
}

/// Replaces the raised exception with one of `class` that quotes it.
#[cold]
pub fn wrap_error(vm: &Vm, class: &Value, prefix: &str) -> Raised {
    let Some(cause) = vm.take_exception().map(Value::from) else { return Raised };
    let message = vm.str(&cause).map(|text| format!("{prefix}{}: {text}", cause.class().short_name()));
    let error = message.and_then(|message| vm.call(class, &[Str::new(vm, &message).into()]));
    error.map_or(Raised, |error| vm.raise_value(&error))
}

/// An array of `char` or `wchar_t`, which holds text up to a null or its end.
#[derive(Clone, Copy)]
pub struct Characters {
    pub address: Address,
    /// In bytes.
    pub size: usize,
    pub is_wide: bool,
}

impl Characters {
    pub fn get(self, vm: &Vm) -> Result<Value> {
        if self.is_wide {
            return wide_text(vm, self.address.wide_characters().take(self.size / 4).take_while(|&code| code != 0));
        }
        Ok(Bytes::new(vm, self.address.string(self.size)).into())
    }

    /// Adds a null if there is room. `complain` is given the length and the room, if the text does not fit.
    pub fn set(self, vm: &Vm, value: &Value, complain: impl FnOnce(usize, usize) -> String) -> Result<()> {
        let (text, unit) = match (value.downcast::<Bytes>(), value.downcast::<Str>()) {
            (Some(bytes), _) if !self.is_wide => ([bytes.as_slice(), &[0]].concat(), 1),
            (_, Some(text)) if self.is_wide => (wide_copy(text), 4),
            _ if self.is_wide => {
                return Err(vm.type_error(format!("unicode string expected instead of {} instance", value.type_name())));
            }
            _ => return Err(vm.type_error(format!("expected bytes, {} found", value.type_name()))),
        };
        if text.len() - unit > self.size {
            return Err(vm.value_error(complain(text.len() / unit - 1, self.size / unit)));
        }
        self.address.write(&text[..text.len().min(self.size)]);
        Ok(())
    }
}
