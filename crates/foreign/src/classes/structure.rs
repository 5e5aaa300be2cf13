//! `Structure` and `Union`. `ctypes._layout` works out where their members go.

use imugi_core::{Args, Obj, Result, Str, Type, Value, Vm, exc, methods, name};

use super::{CField, Info, Kind, meta, set_plainly};
use crate::data::Data;

/// Makes the members of an anonymous member, which starts at `offset`, attributes of `class`.
fn expose(vm: &Vm, class: &Type, info: &Info, inner: &Info, offset: usize) -> Result<()> {
    let fields = inner.fields.borrow().clone();
    fields.iter().try_for_each(|field| {
        if field.is_anonymous.get() {
            return expose(vm, class, info, &field.info, offset + field.offset);
        }
        let index = info.length.replace(info.length.get() + 1);
        vm.set_attr(&class.into(), &field.name, field.moved(vm, offset, index as isize).into())
    })
}

fn expose_anonymous(vm: &Vm, class: &Type, info: &Info) -> Result<()> {
    let Some(names) = vm.get_optional_attr(&class.into(), name!("_anonymous_"))? else { return Ok(()) };
    if !vm.is_iterable(&names) {
        return Err(vm.type_error("_anonymous_ must be a sequence"));
    }
    for name in vm.to_tuple(&names)?.items() {
        let not_field = |_| {
            vm.attribute_error(format!(
                "'{}' is specified in _anonymous_ but not in _fields_",
                name.downcast::<Str>().unwrap_or(Str::empty())
            ))
        };
        let field = vm.get_attr(&class.into(), vm.attribute_name(name)?)?.into_obj::<CField>().map_err(not_field)?;
        field.is_anonymous.set(true);
        vm.get_attr(field.class.as_value(), name!("_fields_"))?;
        expose(vm, class, info, &field.info, field.offset)?;
    }
    Ok(())
}

fn set_fields(vm: &Vm, class: &Type, declarations: &Value) -> Result<()> {
    let info = Info::of(class).filter(|info| matches!(info.kind, Kind::Structure | Kind::Union));
    let info = info.ok_or_else(|| vm.type_error("ctypes state is not initialized"))?;
    if info.is_final.get() {
        return Err(vm.attribute_error("_fields_ is final"));
    }
    let base = class.base().filter(|base| Info::of(base).is_some()).map_or_else(Value::none, Value::from);
    let arguments = [class.into(), declarations.clone(), (info.kind == Kind::Structure).into(), base];
    let layout = vm.call(&vm.import_from("ctypes._layout", "get_layout")?, &arguments)?;
    let part = |name| vm.get_attr(&layout, name);
    let [size, alignment] = [name!("size"), name!("align")].map(|name| vm.to_index(&part(name)?, &exc::OverflowError));
    let fields = vm
        .to_list(&part(name!("fields"))?)?
        .iter()
        .filter_map(|field| field.into_obj().ok())
        .collect::<Vec<Obj<CField>>>();
    fields.iter().for_each(|field| field.info.is_final.set(true));
    if info.is_final.replace(true) {
        return Err(vm.attribute_error("Structure or union cannot contain itself"));
    }
    // A union's layout takes no account of its base's members.
    info.size.set(info.size.get().max(size? as usize));
    info.alignment.set(alignment? as usize);
    info.format.replace(vm.str(&part(name!("format_spec"))?)?.to_string());
    for field in fields {
        field.index.set(info.length.replace(info.length.get() + 1) as isize);
        info.has_pointer.set(info.has_pointer.get() || field.info.has_pointer.get());
        info.fields.borrow_mut().push(field.clone());
        vm.set_attr(&class.into(), &field.name, field.clone().into())?;
    }
    expose_anonymous(vm, class, &info)
}

fn initialize(vm: &Vm, class: &Type, kind: Kind, args: Args<'_>) -> Result<()> {
    meta::check_arguments(vm, args)?;
    if class.dict(vm).get_str(name!("_abstract_")).is_some() {
        return Ok(());
    }
    let info = Info::attach(vm, class, kind, [0; 3], "B".into())?;
    if let Some(base) = class.base().and_then(Info::of) {
        base.is_final.set(true);
        info.size.set(base.size.get());
        info.alignment.set(base.alignment.get());
        info.length.set(base.length.get());
        info.has_pointer.set(base.has_pointer.get());
        info.format.replace(base.format.borrow().clone());
        info.fields.replace(base.fields.borrow().clone());
    }
    // Through the metaclass, which may change them, as the one for the other byte order does.
    class
        .dict(vm)
        .get_str(name!("_fields_"))
        .map_or(Ok(()), |fields| vm.set_attr(&class.into(), name!("_fields_"), fields))
}

#[methods(STRUCTURE_META)]
impl Type {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize(vm, self, Kind::Structure, args)
    }
}

#[methods(UNION_META)]
impl Type {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize(vm, self, Kind::Union, args)
    }
}

#[methods(META)]
impl Type {
    #[method]
    fn __setattr__(&self, vm: &Vm, name: &Str, value: Value) -> Result<()> {
        if name.is("_fields_") {
            set_fields(vm, self, &value)?;
        }
        set_plainly(vm, self, name, value)
    }
}

#[methods(METHODS)]
impl Data {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        let (this, name_at) =
            (Value::from(self), |index: usize| self.info.fields.borrow().get(index).map(|field| field.name.clone()));
        for (index, value) in args.positional().iter().enumerate() {
            let name = name_at(index).ok_or_else(|| vm.type_error("too many initializers"))?;
            if args.keywords().any(|(keyword, _)| keyword.equals(&name)) {
                return Err(vm.type_error(format!("duplicate values for field '{name}'")));
            }
            vm.set_attr(&this, &name, value.clone())?;
        }
        args.keywords().try_for_each(|(name, value)| vm.set_attr(&this, name, value.clone()))
    }
}
