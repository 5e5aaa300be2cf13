//! Attributes and globals. The interpreter's cases say which classes to expect, and its resolvers what to do.

use std::mem::offset_of;

use imugi_core::shape::Shape;
use imugi_core::types::AttributeCell;
use imugi_core::watch::Fact;
use imugi_core::{Dict, MethodDescriptor, Module, Obj, Object, Property, SlotWrapper, Special, Str, Type, Value};
use imugi_interpreter::Function;
use imugi_interpreter::body::{Op as Bytecode, seen};
use imugi_interpreter::cache::{self, Action, Case, Guard};
use imugi_ir::{Condition, IntOp, Kinds, Node, Op, Place, Repr, Width};

use super::Builder;
use super::emit::{NULLABLE, OBJECT, POINTER, place, region};
use super::objects::SHAPE_OFFSET;
use crate::exit::Reason;
use crate::helpers;
use crate::observer::Decision;

/// One kind of subject, and what to do with it.
struct Plan {
    /// The subject's class, or the subject itself if the guard is a class's version.
    class: Obj<Type>,
    guard: Guard,
    action: Action,
    /// Other shapes and classes that need the same action, in any combination.
    alike: Vec<Shape>,
    relatives: Vec<Obj<Type>>,
}

impl Plan {
    fn new(class: Obj<Type>, (guard, action): (Guard, Action)) -> Plan {
        Plan { class, guard, action, alike: Vec::new(), relatives: Vec::new() }
    }

    /// Takes over another plan if only its shape or its class differs.
    fn absorb(&mut self, other: &Plan) -> bool {
        let is_related = self.class.is(&other.class)
            || self.class.is_heap_type()
                && other.class.is_heap_type()
                && self.class.basic_size() == other.class.basic_size();
        // SAFETY: the class holds the method.
        let is_function = |word| unsafe { Value::clone_word(word) }.is_exactly::<Function>();
        let is_same = match (self.action, other.action) {
            (Action::Field(own), Action::Field(others)) => own == others,
            (Action::Method(own), Action::Method(others)) => {
                own == others && (self.class.is(&other.class) || is_function(own))
            }
            (Action::Cell(own), Action::Cell(others)) => own == others,
            _ => false,
        };
        match (self.guard, other.guard) {
            _ if !is_same || !is_related => return false,
            (Guard::Shape(own), Guard::Shape(shape)) => {
                self.alike.extend((own != shape && !self.alike.contains(&shape)).then_some(shape))
            }
            (Guard::None, Guard::None) => {}
            _ => return false,
        }
        if !self.class.is(&other.class) && !self.relatives.iter().any(|known| known.is(&other.class)) {
            self.relatives.push(other.class.clone());
        }
        true
    }
}

impl Builder<'_> {
    /// The classes that the instruction has met, with their guards. If the subject's class is known, only that one.
    pub(super) fn profiled_classes(&self, subject: Node) -> Vec<(Obj<Type>, Guard, Action)> {
        let known = self.class_of(subject);
        let cases = Case::all(self.instr())
            .filter_map(|case| Some((Type::from_id(self.vm, case.class_id)?, case.guard.get(), case.action.get())));
        let family = self.family_of(subject);
        let is_possible = |class: &Type| {
            known.is_none_or(|known| known.is(class))
                && family.is_none_or(|family| family.contains(&std::ptr::from_ref(class)))
        };
        cases.filter(|(class, ..)| is_possible(class)).collect()
    }

    pub(super) fn is_hopeless(&self) -> bool {
        self.instr().saw(seen::FAILED_AGAIN)
    }

    /// Whether subjects that the profile does not list should take the generic path, and not exit.
    pub(super) fn is_open(&self) -> bool {
        !self.prunes || self.instr().saw(seen::MANY | seen::FAILED)
    }

    /// The base and place of a dict's value. Each has an offset of its own, so that stores to one leave the others known.
    fn cell_place(&mut self, cell: AttributeCell) -> (Node, Place) {
        let count = self.cells.len();
        let number = *self.cells.entry(cell).or_insert(count);
        // An odd base is no object's address, which would make the two one symbol in some runs.
        let offset = 2 * number + 1;
        (self.address(cell.wrapping_byte_sub(offset)), place(offset, Width::Word, region::GLOBAL))
    }

    fn watch_name(&mut self, dict: &Dict, fact: Fact) {
        dict.observe();
        self.constant(&dict.into());
        self.watch(dict.address(), fact);
    }

    /// A name's value: a constant, unless it has been rebound under compiled code. `None` relies on its absence.
    pub(super) fn read_binding(&mut self, dict: &Dict, name: &Str) -> Option<Node> {
        self.watch_name(dict, Fact::Place(name.address()));
        let cell = dict.value_cell(name)?;
        let is_volatile = self.vm.interpreter.watchpoints.is_volatile(dict.address(), name);
        if self.hunch(is_volatile) || is_volatile {
            let (base, place) = self.cell_place(cell);
            return Some(self.append(Op::Load(place), OBJECT, &[base], None));
        }
        self.watch(dict.address(), Fact::Binding(name.address()));
        Some(self.constant(&dict.get_str(name)?))
    }

    fn name_of(&self, node: Node) -> &'static Str {
        self.value_of(node).as_ref().and_then(Value::downcast::<Str>).map_or(Str::empty(), Str::to_name)
    }

    pub(super) fn guard_function_field(&mut self, offset: usize, expected: &Value) {
        if self.value_of(self.scope.function).is_none() {
            let actual = self.load_word(self.scope.function, offset, region::IMMUTABLE, POINTER);
            let is_expected = self.is_value(actual, expected);
            self.guard(is_expected, Reason::Callee);
        }
    }

    pub(super) fn global(&mut self, inputs: &[Node]) {
        let (name, globals, builtins) =
            (self.name_of(inputs[0]), self.scope.globals.clone(), self.scope.builtins.clone());
        let is_plain =
            globals.as_value().exact::<Dict>().is_some() && !self.instr().saw(seen::FAILED | seen::FAILED_AGAIN);
        let is_global = globals.value_cell(name).is_some();
        if let Some(&value) = inputs.get(1) {
            let watchpoints = &self.vm.interpreter.watchpoints;
            let cell = globals
                .value_cell(name)
                .filter(|_| globals.as_value().exact::<Dict>().is_some() && !self.is_hopeless());
            let is_volatile = watchpoints.is_volatile(globals.address(), name);
            let Some(cell) = cell.filter(|_| self.hunch(is_volatile)) else {
                return self.finish_by_calling(helpers::store_global as _, &[self.scope.function, inputs[0], value]);
            };
            if !is_volatile {
                watchpoints.make_volatile(self.vm, globals.address(), name);
            }
            self.guard_function_field(offset_of!(Function, globals), globals.as_value());
            self.watch_name(&globals, Fact::Place(name.address()));
            let (base, place) = self.cell_place(cell);
            self.overwrite(place, &[base], OBJECT, value);
            return self.done();
        }
        let holder = if is_global {
            Some(&*globals)
        } else {
            builtins.exact::<Dict>().filter(|builtins| builtins.value_cell(name).is_some())
        };
        if let Some(holder) = holder.filter(|_| is_plain) {
            self.guard_function_field(offset_of!(Function, globals), globals.as_value());
            if !is_global {
                self.guard_function_field(offset_of!(Function, builtins), &builtins);
                self.read_binding(&globals, name);
            }
            if let Some(value) = self.read_binding(holder, name) {
                return self.finish(value);
            }
        }
        let (vm, instr) = (self.pure(Op::Vm, &[]), self.address(self.instr()));
        self.note(Decision::Dynamic);
        self.finish_by_calling(helpers::load_global as _, &[vm, self.scope.function, instr, inputs[0]]);
    }

    pub(super) fn finish_method(&mut self, method: Node, receiver: Node) {
        let instr = self.instr();
        self.receivers.insert(receiver);
        self.release_inputs();
        self.assign(instr.dst, method);
        self.assign(instr.args[2], receiver);
        self.proceed();
    }

    /// Completes the instruction with a method, which is bound unless it is about to be called.
    fn finish_with_method(&mut self, method: &Value, receiver: Node) {
        let instr = self.instr();
        let owner = method
            .exact::<MethodDescriptor>()
            .map(|builtin| builtin.owner)
            .or(method.exact::<SlotWrapper>().map(|wrapper| wrapper.owner));
        let suits = |owner| self.class_of(receiver).is_some_and(|class| class.is_subtype(owner));
        if instr.op == Bytecode::GetMethod || instr.op == Bytecode::GetSuperMethod && instr.detail & 1 == 1 {
            let method = self.constant(method);
            self.finish_method(method, receiver);
        } else if method.is_exactly::<Function>()
            || owner.is_some_and(suits)
                && self.value_of(receiver).is_none_or(|known| known.downcast::<Type>().is_none())
        {
            let bound = self.bind_method(method, receiver);
            self.finish(bound);
        } else {
            self.generic();
        }
    }

    fn plans(&self, subject: Node, name: &'static Str) -> Vec<Plan> {
        let (vm, is_store) = (self.vm, self.instr().op == Bytecode::SetAttr);
        let of_class = |class: Obj<Type>| Plan::new(class.clone(), cache::resolve_class_load(vm, &class, name));
        let of_instance = |class: Obj<Type>, shape, in_dict| {
            let resolved = if is_store {
                cache::resolve_store(vm, &class, shape, name)
            } else {
                cache::resolve_load(vm, &class, shape, in_dict, name)
            };
            Plan::new(class, resolved)
        };
        match self.value_of(subject).map(Value::into_obj::<Type>) {
            Some(Ok(class)) if !is_store => return vec![of_class(class)],
            Some(Err(value)) if !is_store => {
                let in_dict = value.header().is_some_and(|header| header.own_attribute(vm, name).is_some());
                if !self.instr().saw(seen::FAILED) {
                    return vec![of_instance(value.class().to_obj(), cache::shape_of(&value), in_dict)];
                }
            }
            _ => {}
        }
        let plan = |(class, guard, action): (Obj<Type>, Guard, Action)| {
            let has_dict = class.has_flag(imugi_core::type_flags::MANAGED_DICT);
            Some(match guard {
                Guard::ClassVersion(_, id) => of_class(Type::from_id(vm, id)?),
                Guard::ModuleVersion(_) => Plan::new(class, (guard, Action::Generic)),
                Guard::Shape(shape) if has_dict => of_instance(class, Some(shape), matches!(action, Action::DictEntry)),
                _ => of_instance(class, has_dict.then_some(Shape::DICT), false),
            })
        };
        let mut plans: Vec<Plan> = Vec::new();
        // The newest cases come first: early instances often have shapes that later ones never do.
        for plan in self.profiled_classes(subject).into_iter().rev().filter_map(plan) {
            if !plans.iter_mut().any(|known| known.absorb(&plan)) {
                plans.push(plan);
            }
        }
        // Covering all the classes that the subject may have saves checking it again.
        let known = self.family_of(subject).filter(|_| plans.len() == 1).unwrap_or_default();
        for &class in known {
            // SAFETY: the unit holds the classes that it has checked for.
            let class = unsafe { &*class };
            let shape = if let Guard::Shape(shape) = plans[0].guard { Some(shape) } else { None };
            if class.gives_dict() == shape.is_some() && plans[0].alike.is_empty() {
                plans[0].absorb(&of_instance(class.to_obj(), shape, false));
            }
        }
        // What the subject's class alone decides needs no profile.
        if let Some(class) = self.class_of(subject).filter(|class| plans.is_empty() && !class.gives_dict()) {
            plans.push(of_instance(class.to_obj(), None, false));
        }
        plans
    }

    pub(super) fn attribute(&mut self, inputs: &[Node]) {
        let (subject, name, op) = (inputs[0], self.name_of(inputs[1]), self.instr().op);
        if let Some(module) =
            self.value_of(subject).as_ref().and_then(Value::exact::<Module>).filter(|_| op != Bytecode::SetAttr)
            && self.class_of(subject).is_some_and(|class| class.lookup(self.vm, name).is_none())
            && let Some(value) = self.read_binding(&module.dict(self.vm), name)
        {
            return self.finish(value);
        }
        if self.is_hopeless() {
            return self.generic();
        }
        let mut plans = self.plans(subject, name);
        let count = plans.len();
        plans.retain(|plan| !matches!(plan.action, Action::Generic | Action::Missing));
        let is_open = self.is_open() || plans.len() < count;
        self.alternatives(plans, is_open, |this, plan| this.apply(&plan, inputs, name));
    }

    fn family_of(&self, subject: Node) -> Option<&[*const Type]> {
        self.path.families.iter().rfind(|(known, _)| *known == subject).map(|&(_, index)| &self.families[index][..])
    }

    /// Whether a number or a word is one of these. They are sorted, so that the same test has one value number.
    fn is_any_of(&mut self, actual: Node, mut candidates: Vec<Node>) -> Node {
        candidates.sort_unstable();
        let never = self.int(0);
        candidates.into_iter().fold(never, |truth, candidate| {
            let is_same = self.compare(Condition::Equal, actual, candidate);
            self.int_op(IntOp::Or, truth, is_same)
        })
    }

    /// Requires one of several heap types, without a branch for each.
    fn require_family(&mut self, subject: Node, classes: Vec<&Type>) {
        let (expected, family): (Vec<Node>, Vec<*const Type>) =
            classes.iter().map(|&class| (self.watch_class(class), std::ptr::from_ref(class))).unzip();
        if self.family_of(subject).is_some_and(|known| known.iter().all(|class| family.contains(class))) {
            return;
        }
        let is_pointer = self.is_kind(subject, Kinds::POINTER);
        self.require(is_pointer);
        let is_fixed = classes.iter().all(|class| self.class_region(class) == region::IMMUTABLE);
        let actual = self.load_word(subject, 8, if is_fixed { region::IMMUTABLE } else { region::RUNTIME }, POINTER);
        let is_member = self.is_any_of(actual, expected);
        self.require(is_member);
        if is_fixed {
            self.path.families.push((subject, self.families.len()));
            self.families.push(family);
        }
    }

    fn require_shape(&mut self, subject: Node, shape: Shape, alike: &[Shape]) {
        let actual = self.load(subject, SHAPE_OFFSET, Width::U32, region::SHAPE, Repr::Int);
        let expected = [shape].iter().chain(alike).map(|&shape| self.shape(shape)).collect();
        let is_expected = self.is_any_of(actual, expected);
        self.require(is_expected);
    }

    fn add_field(&mut self, subject: Node, offset: u32, shape: Shape, value: Node) {
        self.shapes.entry(subject).and_modify(|known| *known = shape);
        let shape = self.shape(shape);
        self.store(subject, offset as usize, Width::Word, region::ATTRIBUTE, value);
        self.store(subject, SHAPE_OFFSET, Width::U32, region::SHAPE, shape);
    }

    /// Builds `object.__setattr__` and returns true, if it fills in an instance that the unit has made.
    pub(super) fn store_plainly(&mut self, subject: Node, name: Node, value: Node) -> bool {
        let name = self.value_of(name).and_then(|name| name.exact().map(Str::to_name)).filter(|_| self.may_speculate());
        let (Some(name), Some(class), Some(&shape)) = (name, self.class_of(subject), self.shapes.get(&subject)) else {
            return false;
        };
        match cache::resolve_plain_store(self.vm, class, class.gives_dict().then_some(shape), name) {
            (Guard::None, Action::Field(offset)) => {
                self.overwrite(place(offset as usize, Width::Word, region::ATTRIBUTE), &[subject], NULLABLE, value)
            }
            (_, Action::AddField(offset, following)) => {
                self.require_shape(subject, shape, &[]);
                self.add_field(subject, offset, following, value);
            }
            _ => return false,
        }
        true
    }

    fn apply(&mut self, plan: &Plan, inputs: &[Node], name: &'static Str) {
        let subject = inputs[0];
        if let Guard::ClassVersion(..) = plan.guard {
            self.watch_class(plan.class.class());
            self.watch_class(&plan.class);
            let is_expected = self.is_value(subject, plan.class.as_value());
            self.require(is_expected);
        } else if plan.relatives.is_empty() {
            self.require_class(subject, &plan.class);
        } else {
            self.require_family(
                subject,
                [&plan.class].into_iter().chain(&plan.relatives).map(|class| &**class).collect(),
            );
        }
        match plan.guard {
            Guard::Shape(shape) => self.require_shape(subject, shape, &plan.alike),
            Guard::NotInDict => {
                self.require_shape(subject, Shape::DICT, &[]);
                let dict = self.instance_dict(subject);
                let has_dict = self.compare_with(Condition::NotEqual, dict, 0);
                let without_dict = self.fork(has_dict);
                let own = self.own_attribute(dict, inputs[1], false);
                let is_absent = self.is_kind(own, Kinds::NULL);
                self.require(is_absent);
                self.merge(vec![without_dict, self.path.clone()]);
            }
            _ => {}
        }
        // SAFETY: the plan was just resolved, so its words are live.
        let object = |word| unsafe { Value::clone_word(word) };
        let result = match (plan.action, inputs.get(2)) {
            (Action::Field(offset), stored) => {
                let (field, is_member) =
                    (place(offset as usize, Width::Word, region::ATTRIBUTE), plan.guard == Guard::None);
                let repr = if is_member { NULLABLE } else { OBJECT };
                if let Some(&value) = stored {
                    self.overwrite(field, &[subject], repr, value);
                    return self.done();
                }
                let value = self.append(Op::Load(field), repr, &[subject], None);
                self.guard_bound(value);
                value
            }
            (Action::AddField(offset, shape), Some(&value)) => {
                self.add_field(subject, offset, shape, value);
                return self.done();
            }
            (Action::Method(word), _) => return self.finish_with_method(&object(word), subject),
            (Action::ClassMethod(word), _) => {
                let class = self.constant(plan.class.as_value());
                return self.finish_with_method(&object(word), class);
            }
            (Action::Hook(word), _) => return object(word).exact().map_or((), |hook| self.call_special(hook, inputs)),
            (Action::Descriptor(word), None) => {
                let descriptor = object(word);
                let Some(getter) = cache::python_special(self.vm, descriptor.class(), Special::Get) else {
                    return self.generic();
                };
                let arguments = [self.constant(&descriptor), subject, self.constant(plan.class.as_value())];
                self.require_class(arguments[0], descriptor.class());
                return self.call_special(&getter, &arguments);
            }
            (Action::Constant(word), _) => self.constant(&object(word)),
            (Action::Cell(_), _) => {
                match plan.class.find_holder(self.vm, name).and_then(|holder| self.read_binding(&holder, name)) {
                    Some(value) => value,
                    None => return self.generic(),
                }
            }
            (Action::DictEntry, stored) => {
                let dict = self.instance_dict(subject);
                let has_dict = self.compare_with(Condition::NotEqual, dict, 0);
                if let Some(&value) = stored {
                    let first = self.fork(has_dict);
                    self.store_in_dict(dict, inputs[1], value);
                    self.path = first;
                    return self.generic();
                }
                self.require(has_dict);
                let value = self.own_attribute(dict, inputs[1], true);
                let is_present = self.is_bound(value);
                self.require(is_present);
                value
            }
            (Action::Getter(_), _)
                if name.is("__class__") && plan.guard == Guard::None && plan.class.has_honest_class(self.vm) =>
            {
                self.constant(plan.class.as_value())
            }
            (Action::Getter(getter), _) => return self.call_native(getter, subject, &[], None),
            (Action::Property(word), stored) => return self.property(&object(word), subject, stored.copied()),
            _ => return self.generic(),
        };
        self.finish(result);
    }

    fn property(&mut self, descriptor: &Value, subject: Node, stored: Option<Node>) {
        let accessor = descriptor
            .exact::<Property>()
            .and_then(|property| if stored.is_some() { &property.setter } else { &property.getter }.get());
        let Some(Ok(function)) = accessor.map(Value::into_obj::<Function>) else { return self.generic() };
        let (offset, descriptor) = (
            if stored.is_some() { offset_of!(Property, setter) } else { offset_of!(Property, getter) },
            self.constant(descriptor),
        );
        let current = self.load_word(descriptor, offset, region::RUNTIME, Repr::Int);
        let is_same = self.is_address(current, &raw const *function);
        self.guard(is_same, Reason::Callee);
        self.call_special(&function, &[&[subject], stored.as_slice()].concat());
    }

    pub(super) fn super_method(&mut self, inputs: &[Node]) {
        let (vm, name, receiver) = (self.vm, self.name_of(inputs[3]), inputs[2]);
        let plan = |case: &Case| {
            let guard = case.guard.get();
            let (Guard::Other(start) | Guard::ClassVersion(_, start)) = guard else { return None };
            let (class, start) = (Type::from_id(vm, case.class_id)?, Type::from_id(vm, start)?);
            let is_of_class = matches!(guard, Guard::ClassVersion(..));
            let known = if is_of_class { self.value_of(receiver) } else { self.class_of(receiver).map(Value::from) };
            // A metaclass's instance could be a subclass of `start` as well.
            let fits =
                known.is_none_or(|known| known.is(class.as_value())) && (is_of_class || !class.has_layout::<Type>());
            Some((
                cache::resolve_super(vm, &start, &class, guard, name).filter(|_| fits && !self.is_hopeless())?,
                class,
                start,
                is_of_class,
            ))
        };
        let plans: Vec<_> = Case::all(self.instr()).filter_map(plan).collect();
        let is_open = self.is_open() || plans.is_empty();
        self.alternatives(plans, is_open, |this, (action, class, start, is_of_class)| {
            let subject = is_of_class.then_some((receiver, &*class));
            for (input, expected) in
                [(inputs[0], imugi_types::Super::type_object()), (inputs[1], &start)].into_iter().chain(subject)
            {
                let is_expected = this.is_value(input, &expected.into());
                this.require(is_expected);
            }
            let searched = this.watch_class(&class);
            if !is_of_class {
                this.require_class(receiver, &class);
            }
            // SAFETY: the class has just been found to hold this object.
            let object = |word| unsafe { Value::clone_word(word) };
            match action {
                Action::Method(word) => this.finish_with_method(&object(word), receiver),
                Action::ClassMethod(word) => this.finish_with_method(&object(word), searched),
                Action::Constant(word) => {
                    let function = this.constant(&object(word));
                    this.finish(function);
                }
                _ => this.generic(),
            }
        });
    }
}
