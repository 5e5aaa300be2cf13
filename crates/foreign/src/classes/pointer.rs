//! `_Pointer`.

use imugi_core::{Args, Keywords, Obj, Object, Result, Slice, Type, Value, Vm, exc, methods, name};

use super::sequence::Items;
use super::{Info, Kind, meta, set_plainly};
use crate::address::Address;
use crate::data::Data;

fn set_item_class(vm: &Vm, class: &Type, info: &Info, item: &Value) -> Result<()> {
    let item = item.downcast::<Type>().ok_or_else(|| vm.type_error("_type_ must be a type"))?;
    let inner = Info::of(item)
        .ok_or_else(|| vm.type_error(format!("<class '{}'> must have storage info", item.dotted_name(vm))))?;
    let lengths: Vec<_> = inner.shape().0.iter().map(usize::to_string).collect();
    let shape = if lengths.is_empty() { String::new() } else { format!("({})", lengths.join(",")) };
    let format = format!("&{shape}{}", inner.format.borrow());
    info.format.replace(format);
    info.item.set(Some(item.to_obj()));
    inner.pointer_class.set(inner.pointer_class.get().or(Some(class.into())));
    Ok(())
}

#[methods(META)]
impl Type {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        meta::check_arguments(vm, args)?;
        let info = Info::attach(vm, self, Kind::Pointer, [8, 8, 2], "&B".into())?;
        vm.get_optional_attr(&self.into(), name!("_type_"))?
            .map_or(Ok(()), |item| set_item_class(vm, self, &info, &item))
    }

    /// Completes a pointer class that was made before the class that it points to.
    #[method]
    fn set_type(&self, vm: &Vm, item: &Value) -> Result<()> {
        let info = Some(Info::concrete(vm, self)?).filter(|info| info.kind == Kind::Pointer);
        set_item_class(vm, self, &*info.ok_or_else(|| vm.type_error("expected a pointer type"))?, item)?;
        set_plainly(vm, self, name!("_type_"), item.clone())
    }
}

fn target(vm: &Vm, pointer: &Data) -> Result<Address> {
    if pointer.info.kind == Kind::Pointer {
        Ok(pointer.memory().target())
    } else {
        Err(vm.type_error("expected a pointer"))
    }
}

fn items<'a>(vm: &Vm, pointer: &'a Data) -> Result<Items<'a>> {
    let start = Some(target(vm, pointer)?).filter(|target| !target.is_null());
    Items::new(vm, pointer, start.ok_or_else(|| vm.value_error("NULL pointer access"))?)
}

/// The first index, the step and the count. A pointer has no length, so negative indices mean what they say.
fn parse_slice(vm: &Vm, slice: &Value) -> Result<(isize, isize, usize)> {
    let part = |name| {
        let part = vm.get_attr(slice, name)?;
        (!part.is_none()).then(|| vm.to_index(&part, &exc::ValueError)).transpose()
    };
    let problem = match (part(name!("start"))?, part(name!("stop"))?, part(name!("step"))?.unwrap_or(1)) {
        (.., 0) => "slice step cannot be zero",
        (None, _, ..0) => "slice start is required for step < 0",
        (_, None, _) => "slice stop is required",
        (start, Some(stop), step) => {
            let start = start.unwrap_or(0);
            let count =
                if (stop > start) == (step > 0) { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
            return Ok((start, step, count));
        }
    };
    Err(vm.value_error(problem))
}

#[methods(METHODS)]
impl Data {
    #[method]
    fn __init__(&self, vm: &Vm, value: Option<&Value>, _keywords: Keywords<'_>) -> Result<()> {
        value.map_or(Ok(()), |_| self.set_contents(vm, value))
    }

    #[method]
    fn __bool__(&self, vm: &Vm) -> Result<bool> {
        Ok(!target(vm, self)?.is_null())
    }

    /// What it points to.
    #[getter]
    fn contents(&self, vm: &Vm) -> Result<Obj<Data>> {
        let items = items(vm, self)?;
        Data::at(vm, items.place(0).class, items.place(0).address, Some((self, 0)))
    }

    #[setter]
    fn set_contents(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = value.ok_or_else(|| vm.type_error("Pointer does not support item deletion"))?;
        let Some(data) = value.downcast::<Data>() else {
            let wanted = self.info.item.get().map(|item| item.full_name()).unwrap_or_default();
            return Err(vm.type_error(format!("expected {wanted} instead of {}", value.type_name())));
        };
        target(vm, self)?;
        self.memory().set_target(data.memory());
        self.keep(vm, 1, Some(value.clone()));
        self.keep(vm, 0, data.kept(vm));
        Ok(())
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        if key.downcast::<Slice>().is_none() {
            return items(vm, self)?.place(vm.to_index(key, &exc::IndexError)?).get(vm);
        }
        match parse_slice(vm, key)? {
            (.., 0) => Items::new(vm, self, Address(0))?.slice(vm, 0, 1, 0),
            (first, step, count) => items(vm, self)?.slice(vm, first, step, count),
        }
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, index: isize, value: &Value) -> Result<()> {
        items(vm, self)?.place(index).set(vm, value)
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, _key: &Value) -> Result<()> {
        Err(vm.type_error("Pointer does not support item deletion"))
    }
}
