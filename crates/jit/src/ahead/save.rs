//! Puts profiles in terms that another run can use.

use hashbrown::HashMap;
use imugi_core::shape::Shape;
use imugi_core::{Object, Type, Vm};
use imugi_interpreter::body::{Body, Instr, Op, seen};
use imugi_interpreter::cache::{Action, Case, Guard};
use imugi_interpreter::profile::VARIED;
use imugi_interpreter::runtime::Routine;
use imugi_interpreter::tier;

use super::catalogue::*;
use super::is_in_executable;

pub struct Saver<'a> {
    vm: &'a Vm,
    pub catalogue: Catalogue<'static>,
    bodies: HashMap<*const Body, BodyId>,
    classes: HashMap<u32, ClassId>,
    shapes: HashMap<Shape, ShapeId>,
}

pub fn module_of(vm: &Vm, class: &Type) -> String {
    class.module(vm).and_then(|module| Some(module.downcast::<imugi_core::Str>()?.to_string())).unwrap_or_default()
}

impl Saver<'_> {
    pub fn new(vm: &Vm) -> Saver<'_> {
        let (bodies, classes, shapes) = Default::default();
        Saver { vm, catalogue: Catalogue { runtime: runtime(), ..Default::default() }, bodies, classes, shapes }
    }

    fn body(&mut self, body: &Body) -> BodyId {
        *self.bodies.entry(body).or_insert_with(|| {
            let (code, has_namespace) = (body.code(), body.has_namespace);
            let (qualname, digest) = (code.fields.qualname.to_string().into(), digest(code));
            self.catalogue.bodies.push(SavedBody { qualname, digest, has_namespace, profile: Default::default() });
            BodyId(self.catalogue.bodies.len() as u32 - 1)
        })
    }

    pub fn body_with_profile(&mut self, body: &Body) -> BodyId {
        let id = self.body(body);
        if self.catalogue.bodies[id.0 as usize].profile.is_empty() {
            let instrs = body.instrs.iter().map(|instr| (instr.seen.get(), self.cache(instr))).collect();
            let profile = Profile { makes_nans: body.makes_nans.get(), instrs };
            self.catalogue.bodies[id.0 as usize].profile = encode(&profile).into();
        }
        id
    }

    /// The builder ignores a class that has died, and so does this.
    fn class(&mut self, id: u32) -> Option<ClassId> {
        let class = Type::from_id(self.vm, id)?;
        Some(*self.classes.entry(id).or_insert_with(|| {
            self.catalogue.classes.push(match is_in_executable(class.address()) {
                true => SavedClass::Builtin(class.address()),
                false => SavedClass::Named { module: module_of(self.vm, &class), qualname: class.qualified_name() },
            });
            ClassId(self.catalogue.classes.len() as u32 - 1)
        }))
    }

    fn shape(&mut self, shape: Shape) -> ShapeId {
        *self.shapes.entry(shape).or_insert_with(|| {
            let names = shape.names(self.vm).iter().map(ToString::to_string).collect();
            self.catalogue.shapes.push(SavedShape { capacity: shape.capacity(self.vm), names });
            ShapeId(self.catalogue.shapes.len() as u32 - 1)
        })
    }

    fn cache(&mut self, instr: &Instr) -> SavedCache {
        match instr.op {
            Op::Call | Op::Runtime => SavedCache::Call(self.target(instr).unwrap_or(Target::Word(0)), self.tag(instr)),
            _ if instr.has_cases() && Case::first(instr).is_some() => {
                let save = |case: &Case| Some((self.class(case.class_id)?, self.guard(instr, case)?));
                SavedCache::Cases(Case::all(instr).filter_map(save).collect())
            }
            _ => SavedCache::None,
        }
    }

    fn guard(&mut self, instr: &Instr, case: &Case) -> Option<SavedGuard> {
        Some(match (case.guard.get(), case.action.get()) {
            (Guard::None, _) => SavedGuard::None,
            (Guard::Shape(shape), action) => {
                SavedGuard::Shape { shape: self.shape(shape), is_in_dict: matches!(action, Action::DictEntry) }
            }
            (Guard::NotInDict, _) => SavedGuard::NotInDict,
            (Guard::ModuleVersion(_), _) => SavedGuard::Module,
            (Guard::ClassVersion(_, id), _) => SavedGuard::Class(self.class(id)?),
            (Guard::Array(code), _) => SavedGuard::Array(code),
            (guard, action) if matches!(instr.op, Op::ForIter | Op::Send) => match action {
                Action::Resume(body) => SavedGuard::Generator(self.body(tier::body_at(self.vm, body)?)),
                _ => SavedGuard::Sources(guard.source_ids().into_iter().filter_map(|id| self.class(id)).collect()),
            },
            (Guard::Other(id), _) => SavedGuard::Other(self.class(id)),
        })
    }

    fn target(&mut self, instr: &Instr) -> Option<Target> {
        Some(match instr.target() {
            _ if instr.saw(seen::MANY) => Target::Many,
            target if target <= 1 && !instr.saw(seen::CLASS) || instr.saw(seen::BUILTIN) => Target::Word(target),
            target if instr.saw(seen::CLASS | seen::OTHER) => Target::Class(self.class(target as u32)?),
            target => Target::Body(self.body(tier::body_at(self.vm, target)?)),
        })
    }

    fn tag(&mut self, instr: &Instr) -> Tag {
        match instr.tag() {
            None if !instr.has_varied_tag() => Tag::None,
            Some(count) if instr.op == Op::Runtime && instr.routine() == Routine::CallUnpacked => Tag::Number(count),
            id => id.and_then(|id| self.class(id as u32)).map_or(Tag::Number(VARIED), Tag::Class),
        }
    }
}
