//! `Array`.

use imugi_core::{Args, Bytes, Dict, Obj, Object, Result, Slice, Special, Str, Tuple, Type, Value, Vm, WeakRef};
use imugi_core::{exc, methods, name, resolve_index};
use imugi_scalars::Buffer;

use super::sequence::Items;
use super::{Family, Info, Kind, add_natives, meta};
use crate::data::Data;
use crate::transfer::Characters;

/// `item * length`, which is the same class for as long as anything uses it.
pub fn array_of(vm: &Vm, item: &Type, length: isize) -> Result<Value> {
    if length < 0 {
        return Err(vm.value_error(format!("Array length must be >= 0, not {length}")));
    }
    let info = Info::of(item).ok_or_else(|| vm.type_error("_type_ must have storage info"))?;
    let (known, live) = (info.array_classes.get().unwrap_or_else(|| Dict::new(vm)), |reference: Value| {
        reference.downcast::<WeakRef>()?.get()
    });
    if let Some(class) = known.get(vm, &length.into())?.and_then(live) {
        return Ok(class);
    }
    let (base, namespace) = (Family::Array.base(vm), Dict::new(vm));
    namespace.set_str(name!("_length_"), length.into());
    namespace.set_str(name!("_type_"), item.into());
    let name = Str::new(vm, &format!("{}_Array_{length}", item.short_name()));
    let class =
        vm.call(&base.class().into(), &[name.into(), Tuple::new(vm, [base.to_value()]).into(), namespace.into()])?;
    if known.len() % 256 == 255 {
        for (key, _) in known.copy(vm).iter().filter(|(_, reference)| live(reference.clone()).is_none()) {
            known.remove(vm, &key)?;
        }
    }
    known.set(vm, &length.into(), WeakRef::new(vm, WeakRef::type_object(), &class, None)?.into())?;
    info.array_classes.set(Some(known));
    Ok(class)
}

#[methods(META)]
impl Type {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        meta::check_arguments(vm, args)?;
        let required = |name: &Str| {
            vm.get_optional_attr(&self.into(), name)?
                .ok_or_else(|| vm.attribute_error(format!("class must define a '{name}' attribute")))
        };
        let length = Some(required(name!("_length_"))?).filter(Value::is_int);
        let length = length.ok_or_else(|| vm.type_error("The '_length_' attribute must be an integer"))?;
        if vm.to_clamped_index(&length)? < 0 {
            return Err(vm.value_error("The '_length_' attribute must not be negative"));
        }
        let (length, item) = (vm.to_index(&length, &exc::OverflowError)?, required(name!("_type_"))?);
        let inner = item.downcast().and_then(Info::of).ok_or_else(|| vm.type_error("_type_ must have storage info"))?;
        let size = length.checked_mul(inner.size.get() as isize).ok_or_else(|| vm.overflow_error("array too large"))?;
        let measures = [size as usize, inner.alignment.get(), length as usize];
        let info = Info::attach(vm, self, Kind::Array, measures, inner.format.borrow().clone())?;
        info.item.set(item.into_obj().ok());
        info.has_pointer.set(inner.has_pointer.get());
        inner.is_final.set(true);
        match inner.code() {
            Some(b'c') => add_natives(vm, self, Data::type_object(), &[TEXT, RAW].concat()),
            Some(b'u') => add_natives(vm, self, Data::type_object(), TEXT),
            _ => Ok(()),
        }
    }
}

fn characters(array: &Data) -> Characters {
    Characters { address: array.memory(), size: array.size.get(), is_wide: array.info.item_code() == Some(b'u') }
}

#[methods(TEXT)]
impl Data {
    /// The text before the first null.
    #[getter]
    fn value(&self, vm: &Vm) -> Result<Value> {
        characters(self).get(vm)
    }

    #[setter]
    fn set_value(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let (text, value) = (characters(self), value.ok_or_else(|| vm.type_error("can't delete attribute"))?);
        text.set(vm, value, |_, _| if text.is_wide { "string too long" } else { "byte string too long" }.into())
    }
}

#[methods(RAW)]
impl Data {
    /// All of the bytes.
    #[getter]
    fn raw(&self, vm: &Vm) -> Obj<Bytes> {
        Bytes::new(vm, self.memory().bytes(self.size.get()))
    }

    #[setter]
    fn set_raw(&self, vm: &Vm, value: Option<Buffer>) -> Result<()> {
        let bytes = value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?;
        if bytes.len() > self.size.get() {
            return Err(vm.value_error("byte string too long"));
        }
        self.memory().write(bytes.as_slice());
        Ok(())
    }
}

fn items<'a>(vm: &Vm, array: &'a Data) -> Result<Items<'a>> {
    if array.info.kind == Kind::Array {
        Items::new(vm, array, array.memory())
    } else {
        Err(vm.type_error("expected an array"))
    }
}

fn position(vm: &Vm, array: &Data, key: &Value) -> Result<isize> {
    if !key.class().has(Special::Index) {
        return Err(vm.type_error("indices must be integers"));
    }
    let position = resolve_index(vm.to_index(key, &exc::IndexError)?, array.info.length.get());
    position.map(|position| position as isize).ok_or_else(|| vm.index_error("invalid index"))
}

#[methods(METHODS)]
impl Data {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        (0_usize..).zip(args.positional()).try_for_each(|(index, value)| self.__setitem__(vm, &index.into(), value))
    }

    #[method]
    fn __len__(&self) -> usize {
        self.info.length.get()
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        let Some(slice) = key.downcast::<Slice>() else {
            return items(vm, self)?.place(position(vm, self, key)?).get(vm);
        };
        let slice = slice.unpack(vm)?.fit(self.__len__());
        items(vm, self)?.slice(vm, slice.positions().next().unwrap_or(0) as isize, slice.step, slice.positions().len())
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        let items = items(vm, self)?;
        let Some(slice) = key.downcast::<Slice>() else { return items.place(position(vm, self, key)?).set(vm, value) };
        let positions = slice.unpack(vm)?.fit(self.__len__()).positions();
        if vm.len(value)? != positions.len() {
            return Err(vm.value_error("Can only assign sequence of same size"));
        }
        positions.enumerate().try_for_each(|(index, position)| {
            items.place(position as isize).set(vm, &vm.get_item(value, &index.into())?)
        })
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, _key: &Value) -> Result<()> {
        Err(vm.type_error("Array does not support item deletion"))
    }
}
