//! What a class's bases determine: its metaclass, its layout and its method resolution order.

use imugi_core::*;

/// The most derived of `meta` and the bases' metaclasses.
pub fn calculate_metaclass(vm: &Vm, meta: &Type, bases: &[Value]) -> Result<Obj<Type>> {
    let mut winner = meta;
    for candidate in bases.iter().map(Value::class) {
        if candidate.is_subtype(winner) {
            winner = candidate;
        } else if !winner.is_subtype(candidate) {
            return Err(vm.type_error(
                "metaclass conflict: the metaclass of a derived class must be a (non-strict) subclass of the \
                 metaclasses of all its bases",
            ));
        }
    }
    Ok(winner.to_obj())
}

/// `__bases__`.
pub fn bases_of(vm: &Vm, class: &Type) -> Obj<Tuple> {
    match class.heap_parts() {
        Some(parts) => parts.bases.get(),
        None => Tuple::new(vm, class.base().map(Value::from)),
    }
}

/// The base whose layout extends all the others'.
pub fn best_base<'a>(vm: &Vm, bases: &'a Tuple) -> Result<&'a Type> {
    let mut best: Option<&Type> = None;
    for base in bases.items() {
        let base = base.downcast::<Type>().ok_or_else(|| vm.type_error("bases must be types"))?;
        if !base.has_flag(type_flags::SUBCLASSABLE) {
            return Err(vm.type_error(format!("type '{}' is not an acceptable base type", base.full_name())));
        }
        if base.is_heap_type() && base.mro_tuple().is_none() {
            return Err(vm.type_error(format!("Cannot extend an incomplete type '{}'", base.full_name())));
        }
        match best.map(Type::solid_base) {
            Some(solid) if solid.is_subtype(base.solid_base()) => {}
            Some(solid) if !base.solid_base().is_subtype(solid) => {
                return Err(vm.type_error("multiple bases have instance lay-out conflict"));
            }
            _ => best = Some(base),
        }
    }
    Ok(best.unwrap_or(BaseObject::type_object()))
}

/// Checks that instances of one class can stand as instances of the other.
pub fn check_same_layout(vm: &Vm, old: &Type, new: &Type, attribute: &str) -> Result<()> {
    let members = |class: &Type| {
        let own = |class: &Type| {
            let members: Vec<_> =
                class.dict(vm).iter().filter_map(|(_, value)| value.into_obj::<Member>().ok()).collect();
            let owned = members.into_iter().filter(|member| member.owner.is(class));
            owned.map(|member| (member.offset(), member.name.address())).collect::<Vec<_>>()
        };
        class.base_chain().flat_map(own).collect::<std::collections::BTreeSet<_>>()
    };
    let parent = |class: &Type| class.solid_base().base().map(|base| base.solid_base().address());
    let storage = type_flags::HAVE_GC | type_flags::MANAGED_DICT | type_flags::MANAGED_WEAKREFS;
    let is_same = old.layout().is(new.layout())
        && old.basic_size() == new.basic_size()
        && (old.flags() ^ new.flags()) & storage == 0
        && (old.solid_base().is(new.solid_base()) || parent(old) == parent(new) && members(old) == members(new));
    if is_same {
        return Ok(());
    }
    let part = if old.has_flag(type_flags::HAVE_GC) == new.has_flag(type_flags::HAVE_GC) {
        "object layout"
    } else {
        "deallocator"
    };
    let (old, new) = (old.full_name(), new.full_name());
    Err(vm.type_error(format!("{attribute} assignment: '{new}' {part} differs from '{old}'")))
}

/// The C3 linearisation.
fn linearize(vm: &Vm, class: &Type) -> Result<Vec<Value>> {
    let bases = bases_of(vm, class);
    let bases: Vec<Obj<Type>> = bases.items().iter().filter_map(|base| base.clone().into_obj().ok()).collect();
    let mut order = vec![class.to_value()];
    if let [base] = &bases[..] {
        order.extend(base.mro().into_iter().map(Value::from));
        return Ok(order);
    }
    if let Some(index) = (0..bases.len()).find(|&index| bases[index + 1..].iter().any(|later| later.is(&bases[index])))
    {
        return Err(vm.type_error(format!("duplicate base class {}", bases[index].short_name())));
    }
    let lists: Vec<_> = bases.iter().map(|base| base.mro()).chain([bases.clone()]).collect();
    let mut rests: Vec<&[Obj<Type>]> = lists.iter().map(Vec::as_slice).collect();
    loop {
        rests.retain(|rest| !rest.is_empty());
        let is_free = |head: &&Obj<Type>| !rests.iter().flat_map(|rest| &rest[1..]).any(|later| later.is(head));
        let Some(next) = rests.iter().map(|rest| &rest[0]).find(is_free) else { break };
        order.push(next.to_value());
        rests.iter_mut().filter(|rest| rest[0].is(next)).for_each(|rest| *rest = &rest[1..]);
    }
    if rests.is_empty() {
        return Ok(order);
    }
    let is_first = |&index: &usize| !rests[..index].iter().any(|earlier| earlier[0].is(&rests[index][0]));
    let names: Vec<_> = (0..rests.len()).filter(is_first).map(|index| rests[index][0].short_name()).collect();
    Err(vm
        .type_error(format!("Cannot create a consistent method resolution order (MRO) for bases {}", names.join(", "))))
}

/// Asks the metaclass for the class's method resolution order, and installs it.
pub fn install_mro(vm: &Vm, class: &Type) -> Result<()> {
    let is_plain = class.class().is(Type::declared_type());
    let order = match (!is_plain).then(|| vm.try_type_method(&class.into(), name!("mro"), &[])).flatten() {
        Some(order) => vm.to_tuple(&order?)?,
        None => Tuple::new(vm, linearize(vm, class)?),
    };
    if order.is_empty() {
        return Err(vm.type_error("type MRO must not be empty"));
    }
    for entry in order.items() {
        let Some(entry) = entry.downcast::<Type>() else {
            return Err(vm.type_error(format!("mro() returned a non-class ('{}')", entry.type_name())));
        };
        // A type from C may have a builtin layout by way of its second base.
        let layout = entry.solid_base();
        if !class
            .base_chain()
            .any(|base| base.is(layout) || base.has_flag(type_flags::DEFINED_IN_C) && base.is_subtype(layout))
        {
            return Err(vm.type_error(format!("mro() returned base with unsuitable layout ('{}')", entry.full_name())));
        }
    }
    class.set_mro(vm, order);
    Ok(())
}

/// Recomputes the orders of a class and its descendants, noting the old ones.
fn reorder(vm: &Vm, class: &Type, undo: &mut Vec<(Obj<Type>, Obj<Tuple>)>) -> Result<()> {
    vm.check_stack("")?;
    undo.extend(class.mro_tuple().map(|old| (class.to_obj(), old)));
    install_mro(vm, class)?;
    class.subclasses(vm).iter().try_for_each(|subclass| reorder(vm, subclass, undo))
}

#[methods(METHODS)]
impl Type {
    /// Return a type's method resolution order.
    #[method(name = "mro")]
    fn compute_mro(&self, vm: &Vm) -> Result<Vec<Value>> {
        linearize(vm, self)
    }

    #[getter]
    fn __mro__(&self, vm: &Vm) -> Option<Obj<Tuple>> {
        if self.is_heap_type() {
            self.mro_tuple()
        } else {
            Some(Tuple::new(vm, self.mro().into_iter().map(Value::from)))
        }
    }

    #[getter]
    fn __base__(&self) -> Option<Value> {
        self.base().map(Value::from)
    }

    #[getter]
    fn __bases__(&self, vm: &Vm) -> Obj<Tuple> {
        bases_of(vm, self)
    }

    #[setter(name = "__bases__")]
    fn assign_bases(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let (value, name) = (super::attributes::check_write(vm, self, "__bases__", value)?, self.full_name());
        let Some(bases) = value.downcast::<Tuple>() else {
            return Err(vm.type_error(format!("can only assign tuple to {name}.__bases__, not {}", value.type_name())));
        };
        if bases.is_empty() {
            return Err(vm.type_error(format!("can only assign non-empty tuple to {name}.__bases__, not ()")));
        }
        for base in bases.items() {
            let Some(base) = base.downcast::<Type>() else {
                return Err(
                    vm.type_error(format!("{name}.__bases__ must be tuple of classes, not '{}'", base.type_name()))
                );
            };
            if base.is_subtype(self) || base.base_chain().any(|ancestor| ancestor.is(self)) {
                return Err(vm.type_error("a __bases__ item causes an inheritance cycle"));
            }
        }
        let (base, old_bases) = (best_base(vm, bases)?, bases_of(vm, self));
        let old_base = self.base().unwrap_or(base).to_obj();
        check_same_layout(vm, &old_base, base, "__bases__")?;
        self.set_bases(vm, bases.to_obj(), base);
        let mut undo = Vec::new();
        reorder(vm, self, &mut undo).inspect_err(|_| {
            // A metaclass's `mro` may have made an assignment of its own, which stands.
            if bases_of(vm, self).address() != bases.address() {
                return;
            }
            self.set_bases(vm, old_bases, &old_base);
            undo.into_iter().rev().for_each(|(class, order)| _ = class.set_mro(vm, order));
        })
    }

    /// Return a list of immediate subclasses.
    #[method]
    fn __subclasses__(&self, vm: &Vm) -> Vec<Value> {
        self.subclasses(vm).into_iter().map(Value::from).collect()
    }
}
