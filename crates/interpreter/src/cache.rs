//! Inline caches. A case is data, a guard and an action: the interpreter runs it and the JIT lowers it.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use imugi_core::ops::AttributeProtocol;
use imugi_core::shape::Shape;
use imugi_core::types::{AttributeCell, Slot};
use imugi_core::{
    ClassMethod, GetSet, Member, Module, Native, Object, Property, Special, StaticMethod, Str, Type, Value, Vm,
    type_flags,
};

use crate::body::{Body, Instr, Op, seen};
use crate::{Function, GeneratorCore};

const MAX_CASES: usize = 8;
const ANY_SHAPE: Shape = Shape(u32::MAX);

/// What must hold of the subject, beyond its type's version.
#[derive(Clone, Copy, PartialEq, Debug)]
#[repr(u8)]
pub enum Guard {
    None,
    Shape(Shape),
    /// It keeps its attributes in a dict, if anywhere, and that lacks the name.
    NotInDict,
    /// It is a module whose dict has this version.
    ModuleVersion(u32),
    /// It is a class with this version and id. For `super`, the id is that of the class to search after.
    ClassVersion(u32, u32),
    /// The other operand's type has this id, or for an iterator, this says what it draws on.
    Other(u32),
    /// It is an array with this type code, indexed by an int.
    Array(u8),
}

/// The words are objects that the guarded versions keep alive.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Action {
    /// The word at this offset, unless it is null.
    Field(u32),
    /// A method that takes the subject as its first argument.
    Method(u64),
    /// A class's or a module's attribute that is no descriptor.
    Cell(AttributeCell),
    Constant(u64),
    /// A function to bind to the subject if that is a class, or else to its class.
    ClassMethod(u64),
    /// An entry in the instance's dict.
    DictEntry,
    /// A property whose getter or setter may be a Python function.
    Property(u64),
    Getter(&'static Native),
    /// Stores a new attribute at this offset, which gives this shape.
    AddField(u32, Shape),
    /// A special method that is a Python function.
    Special(u64),
    /// Any other descriptor, to be bound to the subject.
    Descriptor(u64),
    /// `__getattr__` or `__setattr__`, written in Python, is what decides.
    Hook(u64),
    /// There is no such attribute, and no `__getattr__`.
    Missing,
    /// Resumes a generator that has the body at this address.
    Resume(usize),
    /// No shortcut. The case only records the type.
    Generic,
}

/// It fills one line of the processor's cache.
#[repr(C, align(64))]
pub struct Case {
    /// The version of the subject's type.
    pub version: Cell<u32>,
    /// The same, if the action is the instruction's usual one and the guard at most a shape. Otherwise 0.
    plain_version: Cell<u32>,
    /// For such a case: the shape or `ANY_SHAPE`, and the field's offset or the method's word.
    plain_shape: Cell<Shape>,
    plain_word: Cell<u64>,
    next: Cell<*const Case>,
    pub action: Cell<Action>,
    pub guard: Cell<Guard>,
    pub class_id: u32,
}

const _: () = assert!(size_of::<Case>() == 64);

/// Hands out cases side by side, so that they lie in the order in which the program first needed them.
#[derive(Default)]
pub(crate) struct Pool {
    blocks: RefCell<Vec<Vec<Case>>>,
    /// A list of those that dead code has given back.
    spare: Cell<Option<NonNull<Case>>>,
}

impl Pool {
    const BLOCK: usize = 128;

    /// The interpreter's. Each body holds it too, since its code may be the last thing to go.
    pub fn of(vm: &Vm) -> &Rc<Pool> {
        vm.state()
    }

    /// Takes back an instruction's cases.
    pub fn reclaim(&self, instr: &Instr) {
        if let Some(last) = Case::all(instr).last() {
            let others = self.spare.replace(NonNull::new(instr.cache.take() as *mut Case));
            last.next.set(others.map_or(std::ptr::null(), |case| case.as_ptr()));
        }
    }

    fn place(&self, case: Case) -> *const Case {
        if let Some(spare) = self.spare.get() {
            // SAFETY: a spare case is in a block, and nothing else refers to it.
            self.spare.set(NonNull::new(unsafe { spare.replace(case) }.next.get().cast_mut()));
            return spare.as_ptr();
        }
        let mut blocks = self.blocks.borrow_mut();
        let block = match blocks.last_mut() {
            Some(block) if block.len() < Pool::BLOCK => block,
            _ => blocks.push_mut(Vec::with_capacity(Pool::BLOCK)),
        };
        block.push_mut(case)
    }
}

impl Case {
    /// An instruction's cases, oldest first.
    #[inline(always)]
    pub fn all(instr: &Instr) -> impl Iterator<Item = &Case> {
        // SAFETY: the instruction owns a list of cases.
        std::iter::successors(Case::first(instr), |case| unsafe { case.next.get().as_ref() })
    }

    #[inline(always)]
    pub fn first(instr: &Instr) -> Option<&Case> {
        debug_assert!(instr.has_cases());
        // SAFETY: the field is null or the instruction's first case.
        unsafe { (instr.cache.get() as *const Case).as_ref() }
    }

    fn fill(&self, instr: &Instr, version: u32, guard: Guard, action: Action) {
        self.version.set(version);
        self.guard.set(guard);
        self.action.set(action);
        let shape = match guard {
            Guard::None => Some(ANY_SHAPE),
            Guard::Shape(shape) => Some(shape),
            _ => None,
        };
        let word = match (action, instr.op == Op::GetMethod) {
            (Action::Field(offset), false) => Some(offset.into()),
            (Action::Method(word), true) => Some(word),
            _ => None,
        };
        self.plain_version.set(shape.and(word).map_or(0, |_| version));
        self.plain_shape.set(shape.unwrap_or(ANY_SHAPE));
        self.plain_word.set(word.unwrap_or(0));
    }

    /// The offset of the subject's field, or for `GetMethod` its method's word, if a plain case fits.
    #[inline(always)]
    pub(crate) fn find_plain(instr: &Instr, subject: &imugi_core::Header) -> Option<u64> {
        let (mut case, version) = (Case::first(instr)?, subject.class().version());
        // SAFETY: a case has a shape only for types whose instances do, and the instruction owns a list of cases.
        unsafe {
            let has_shape = |shape| shape == ANY_SHAPE || subject.known_pre_header().shape.get() == shape;
            while case.plain_version.get() != version || !has_shape(case.plain_shape.get()) {
                case = case.next.get().as_ref()?;
            }
        }
        Some(case.plain_word.get())
    }

    /// Adds a case, or renews a stale one for the same subject.
    pub(crate) fn record(instr: &Instr, version: u32, class_id: u32, guard: Guard, action: Action) {
        instr.note(seen::CASES);
        let is_same = |case: &&Case| {
            case.class_id == class_id
                && match (case.guard.get(), guard) {
                    (Guard::ClassVersion(_, old), Guard::ClassVersion(_, new)) => old == new,
                    (Guard::ModuleVersion(_), Guard::ModuleVersion(_)) => true,
                    (old, new) => old == new,
                }
        };
        if let Some(case) = Case::all(instr).find(is_same) {
            return case.fill(instr, version, guard, action);
        }
        if Case::all(instr).count() == MAX_CASES {
            return instr.note(seen::MANY);
        }
        let (version_cell, plain_version, plain_word, next) = Default::default();
        let (guard_cell, action_cell, plain_shape) = (guard.into(), action.into(), ANY_SHAPE.into());
        let case = Case {
            version: version_cell,
            plain_version,
            plain_shape,
            plain_word,
            class_id,
            guard: guard_cell,
            action: action_cell,
            next,
        };
        case.fill(instr, version, guard, action);
        let case = Pool::of(Vm::current()).place(case);
        match Case::all(instr).last() {
            Some(last) => last.next.set(case),
            None => instr.cache.set(case as usize),
        }
    }

    /// Puts cases that fit no subject yet, each a class's id, a guard and an action, before those that there are.
    pub fn presume(vm: &Vm, instr: &Instr, cases: impl Iterator<Item = (u32, Guard, Action)>) {
        let describe = |case: &Case| (case.version.get(), case.class_id, case.guard.get(), case.action.get());
        let met: Vec<_> = Case::all(instr).map(describe).collect();
        Pool::of(vm).reclaim(instr);
        for (version, class_id, guard, action) in cases.map(|(id, guard, action)| (0, id, guard, action)).chain(met) {
            Case::record(instr, version, class_id, guard, action);
        }
    }

    /// The first case for this version of a type that `fits`.
    #[inline(always)]
    pub(crate) fn matching(instr: &Instr, version: u32, fits: impl Fn(Guard) -> bool) -> Option<&Case> {
        let mut case = Case::first(instr)?;
        while case.version.get() != version || !fits(case.guard.get()) {
            // SAFETY: the instruction owns a list of cases.
            case = unsafe { case.next.get().as_ref() }?;
        }
        Some(case)
    }

    /// The first case that fits an attribute's subject, among those whose guards need no look-up.
    #[inline(always)]
    pub(crate) fn find_quickly<'a>(instr: &'a Instr, subject: &Value) -> Option<&'a Case> {
        Case::matching(
            instr,
            subject.class().version(),
            #[inline(always)]
            |guard| guard.holds_quickly(subject),
        )
    }

    /// The action of the first case that fits an attribute's subject.
    #[inline]
    pub fn find(instr: &Instr, subject: &Value, name: &Str) -> Option<Action> {
        let is_absent = || {
            shape_of(subject) == Some(Shape::DICT)
                && subject.header().is_some_and(|header| header.own_attribute(Vm::current(), name).is_none())
        };
        let holds = |guard: Guard| guard.holds_quickly(subject) || guard == Guard::NotInDict && is_absent();
        Case::matching(instr, subject.class().version(), holds).map(|case| case.action.get())
    }
}

impl Guard {
    /// The bits for each iterator that another draws on. Those that are inlined have low ids.
    const SOURCE_BITS: usize = 10;

    #[inline(always)]
    pub fn of_generator(body: *const Body) -> Guard {
        Guard::Other((body as usize >> 4) as u32)
    }

    /// For an iterator that draws on instances of the classes with these ids.
    #[inline(always)]
    pub fn of_sources(ids: impl DoubleEndedIterator<Item = u32>) -> Guard {
        Guard::Other(ids.rfold(0, |ids, id| ids << Guard::SOURCE_BITS | id.min((1 << Guard::SOURCE_BITS) - 1)))
    }

    #[inline(always)]
    pub(crate) fn of_iterator(iterator: &Value) -> Guard {
        let zipped = iterator.exact::<imugi_types::Zip>().map(|zip| zip.sources.iterators.items());
        let counted =
            || iterator.exact::<imugi_core::Enumerate>().map(|counter| std::slice::from_ref(&counter.iterator));
        let sources = zipped.or_else(counted).filter(|sources| sources.len() <= 3).unwrap_or_default();
        let of_sources = Guard::of_sources(sources.iter().map(|source| source.class().id()));
        GeneratorCore::of(iterator).map_or(of_sources, |core| Guard::of_generator(core.frame().body.get()))
    }

    /// The ids of the classes that the `zip` or `enumerate` of this case drew on.
    pub fn source_ids(self) -> Vec<u32> {
        let Guard::Other(ids) = self else { return Vec::new() };
        let each = (0..3).map(|index| ids >> (index * Guard::SOURCE_BITS) & ((1 << Guard::SOURCE_BITS) - 1));
        each.take_while(|&id| id != 0).collect()
    }

    /// The subject has the type that the guard was made for.
    #[inline(always)]
    fn holds_quickly(self, subject: &Value) -> bool {
        // SAFETY: a case has these guards only for types whose instances are modules, classes or have a dict.
        unsafe {
            let pre_header = || subject.cast::<imugi_core::Header>().known_pre_header();
            if let Guard::Shape(shape) = self {
                return pre_header().shape.get() == shape;
            }
            if self == Guard::None {
                return true;
            }
            std::hint::cold_path();
            match self {
                Guard::NotInDict => pre_header().shape.get() == Shape::DICT && !pre_header().dict.is_set(),
                Guard::ModuleVersion(version) => {
                    pre_header().dict.peek().as_ref().is_some_and(|dict| dict.has_version(version))
                }
                Guard::ClassVersion(version, _) => subject.cast::<Type>().version() == version,
                _ => true,
            }
        }
    }
}

/// The subject's shape, if its type gives it attributes.
pub fn shape_of(subject: &Value) -> Option<Shape> {
    let header = subject.header().filter(|header| header.class().has_flag(type_flags::MANAGED_DICT))?;
    Some(header.pre_header()?.shape.get())
}

fn field_offset(class: &Type, position: usize) -> u32 {
    (class.basic_size() + position * size_of::<Value>()) as u32
}

fn member_offset(class: &Type, descriptor: &Value) -> Option<u32> {
    descriptor.exact::<Member>().filter(|member| class.is_subtype(&member.owner)).map(|member| member.offset() as u32)
}

const GENERIC: (Guard, Action) = (Guard::None, Action::Generic);

/// How to get an attribute of instances that have this class and shape. `in_dict` says whether a dict has it.
pub fn resolve_load(vm: &Vm, class: &Type, shape: Option<Shape>, in_dict: bool, name: &Str) -> (Guard, Action) {
    if class.attribute_protocol() != AttributeProtocol::Object {
        return GENERIC;
    }
    let inherited = class.lookup(vm, name);
    if let Some(descriptor) = inherited.as_ref().filter(|found| found.class().is_data_descriptor()) {
        let getter = descriptor
            .exact::<GetSet>()
            .filter(|getset| class.is_subtype(&getset.owner))
            .map(|getset| Action::Getter(getset.getter));
        let property = descriptor.exact::<Property>().map(|_| Action::Property(descriptor.word()));
        // `__getattr__` would have to see a getter's `AttributeError`.
        let other = descriptor.class().has(Special::Get).then(|| Action::Descriptor(descriptor.word()));
        let computed = getter.or(property).or(other).filter(|_| !class.has(Special::GetAttr));
        return (
            Guard::None,
            member_offset(class, descriptor).map(Action::Field).or(computed).unwrap_or(Action::Generic),
        );
    }
    let guard = match shape {
        None if class.dict_offset().is_some() => return GENERIC,
        None => Guard::None,
        Some(Shape::DICT) if in_dict => return (Guard::Shape(Shape::DICT), Action::DictEntry),
        Some(Shape::DICT) => Guard::NotInDict,
        Some(shape) => match shape.position(vm, name) {
            Some(position) => return (Guard::Shape(shape), Action::Field(field_offset(class, position))),
            None => Guard::Shape(shape),
        },
    };
    let action = match inherited {
        Some(found) => resolve_inherited(&found, false).or_else(|| match found.class().has(Special::Get) {
            true => (!class.has(Special::GetAttr)).then(|| Action::Descriptor(found.word())),
            false => class.lookup_cell(vm, name).map(Action::Cell),
        }),
        None if class.has(Special::GetAttr) => hook(vm, class, Special::GetAttr),
        None => Some(Action::Missing),
    };
    (guard, action.unwrap_or(Action::Generic))
}

/// What binding a method of some kind comes to, when it is asked of an instance or of the class itself.
fn resolve_inherited(found: &Value, is_of_class: bool) -> Option<Action> {
    let class_method = found.exact::<ClassMethod>().map(|wrapper| Action::ClassMethod(wrapper.function.get().word()));
    let static_method = || found.exact::<StaticMethod>().map(|wrapper| Action::Constant(wrapper.function.get().word()));
    let is_function = found.exact::<Function>().is_some()
        || found.exact::<imugi_core::MethodDescriptor>().is_some()
        || found.exact::<imugi_core::SlotWrapper>().is_some();
    let method = match is_of_class {
        true => is_function.then(|| Action::Constant(found.word())),
        false => found.class().has_flag(type_flags::METHOD_DESCRIPTOR).then(|| Action::Method(found.word())),
    };
    class_method.or_else(static_method).or(method)
}

/// How to get an attribute of a class itself.
pub fn resolve_class_load(vm: &Vm, class: &Type, name: &Str) -> (Guard, Action) {
    let metaclass = class.class();
    let of_metaclass = metaclass.lookup(vm, name);
    let has_fallback = metaclass.has(Special::GetAttr);
    let action = match (of_metaclass, class.lookup(vm, name)) {
        _ if metaclass.attribute_protocol() != AttributeProtocol::Type => None,
        (Some(found), _) if found.class().is_data_descriptor() => {
            let getset = found.exact::<GetSet>().filter(|getset| metaclass.is_subtype(&getset.owner) && !has_fallback);
            getset.map(|getset| Action::Getter(getset.getter))
        }
        (_, Some(found)) => resolve_inherited(&found, true)
            .or_else(|| class.lookup_cell(vm, name).filter(|_| !found.class().has(Special::Get)).map(Action::Cell)),
        (Some(found), None) => resolve_inherited(&found, false).filter(|action| matches!(action, Action::Method(_))),
        (None, None) => (!has_fallback).then_some(Action::Missing),
    };
    (Guard::ClassVersion(class.version(), class.id()), action.unwrap_or(Action::Generic))
}

/// How to get a method that follows `start` among the ancestors of `class`. The guard says whether the receiver is that
/// class itself.
pub fn resolve_super(vm: &Vm, start: &Type, class: &Type, guard: Guard, name: &Str) -> Option<Action> {
    let (found, is_of_class) = (class.lookup_after(vm, start, name)?, matches!(guard, Guard::ClassVersion(..)));
    // A builtin class's `__new__` is no descriptor, and cannot be replaced.
    let is_constructor = found.exact::<imugi_core::BuiltinFunction>().is_some() && name.is("__new__");
    let action = resolve_inherited(&found, is_of_class).or(is_constructor.then(|| Action::Constant(found.word())));
    // A class method that a metaclass inherits is bound to the metaclass.
    action.filter(|action| is_of_class || !class.has_layout::<Type>() || !matches!(action, Action::ClassMethod(_)))
}

pub(crate) fn resolve_subject_load(vm: &Vm, subject: &Value, name: &Str) -> (Guard, Action) {
    if let Some(class) = subject.downcast::<Type>() {
        return resolve_class_load(vm, class, name);
    }
    if let Some(module) = subject.exact::<Module>().filter(|module| module.class().lookup(vm, name).is_none()) {
        let dict = module.dict(vm);
        return (Guard::ModuleVersion(dict.version(vm)), dict.value_cell(name).map_or(Action::Generic, Action::Cell));
    }
    let in_dict = subject.header().is_some_and(|header| header.own_attribute(vm, name).is_some());
    resolve_load(vm, subject.class(), shape_of(subject), in_dict, name)
}

/// How to set an attribute of instances that have this class and shape.
pub fn resolve_store(vm: &Vm, class: &Type, shape: Option<Shape>, name: &'static Str) -> (Guard, Action) {
    match class.has_generic_setattr() {
        true => resolve_plain_store(vm, class, shape, name),
        false => (Guard::None, hook(vm, class, Special::SetAttr).unwrap_or(Action::Generic)),
    }
}

fn hook(vm: &Vm, class: &Type, special: Special) -> Option<Action> {
    python_special(vm, class, special).map(|function| Action::Hook(function.address() as u64))
}

/// What `object.__setattr__` does to them.
pub fn resolve_plain_store(vm: &Vm, class: &Type, shape: Option<Shape>, name: &'static Str) -> (Guard, Action) {
    if let Some(descriptor) = class.lookup(vm, name).filter(|found| found.class().is_data_descriptor()) {
        let property = descriptor.exact::<Property>().map(|_| Action::Property(descriptor.word()));
        return (
            Guard::None,
            member_offset(class, &descriptor).map(Action::Field).or(property).unwrap_or(Action::Generic),
        );
    }
    let Some(shape) = shape else { return GENERIC };
    let existing = shape.position(vm, name).map(|position| Action::Field(field_offset(class, position)));
    let added = || shape.with(vm, name).map(|next| Action::AddField(field_offset(class, shape.count()), next));
    (
        Guard::Shape(shape),
        if shape == Shape::DICT { Action::DictEntry } else { existing.or_else(added).unwrap_or(Action::Generic) },
    )
}

/// A class's special method, if it is a Python function.
pub fn python_special(vm: &Vm, class: &Type, special: Special) -> Option<imugi_core::Obj<Function>> {
    (class.slot(special) == Slot::DYNAMIC).then(|| class.lookup(vm, special.name()))??.into_obj().ok()
}
