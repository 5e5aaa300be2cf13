//! Adds saved profiles to those of the present run. A profile is only a hint, so a mistaken name does no harm.

use std::cell::{Cell, OnceCell};

use imugi_core::shape::Shape;
use imugi_core::{Obj, Str, Type, Vm};
use imugi_interpreter::body::{Body, Instr, seen};
use imugi_interpreter::cache::{Action, Case, Guard};

use super::catalogue::*;
use super::library::Library;
use super::save::module_of;

pub struct Restorer<'a> {
    vm: &'a Vm,
    library: &'a Library,
    heap_types: OnceCell<Vec<Obj<Type>>>,
    /// What each name has been found to mean.
    classes: Vec<OnceCell<Option<u32>>>,
    shapes: Vec<OnceCell<Option<Shape>>>,
}

impl<'a> Restorer<'a> {
    pub fn new(vm: &'a Vm, library: &'a Library) -> Restorer<'a> {
        let classes = vec![OnceCell::new(); library.catalogue.classes.len()];
        let shapes = vec![OnceCell::new(); library.catalogue.shapes.len()];
        Restorer { vm, library, heap_types: OnceCell::new(), classes, shapes }
    }

    /// Returns whether all that the profile names exists by now.
    pub fn restore(&self, body: &Body, profile: &Profile) -> bool {
        let is_whole = Cell::new(true);
        body.makes_nans.update(|makes_nans| makes_nans || profile.makes_nans);
        for (instr, (seen, cache)) in body.instrs.iter().zip(&profile.instrs) {
            match cache {
                SavedCache::Cases(cases) if instr.has_cases() => {
                    let found = cases.iter().map(|(class, guard)| self.case(*class, guard));
                    let found = found.inspect(|case| is_whole.update(|is_whole| is_whole && case.is_some()));
                    Case::presume(self.vm, instr, found.flatten());
                }
                // What `seen` says of a target must be true.
                SavedCache::Call(target, tag) if instr.has_cases() || self.call(instr, target, tag).is_none() => {
                    is_whole.set(false);
                    continue;
                }
                _ => {}
            }
            instr.note(*seen);
        }
        is_whole.get()
    }

    /// Of the classes that share a name, the newest.
    fn class(&self, id: ClassId) -> Option<u32> {
        *self.classes[id.0 as usize].get_or_init(|| match &self.library.catalogue.classes[id.0 as usize] {
            // SAFETY: this executable found a static type there.
            &SavedClass::Builtin(address) => Some(unsafe { &*(address as *const Type) }.ready().id()),
            SavedClass::Named { module, qualname } => {
                let is_meant = |class: &&Obj<Type>| {
                    let has_name = |name: Obj<Str>| {
                        name.as_ascii().map_or_else(|| name.to_string() == *qualname, |name| name == qualname)
                    };
                    class.heap_parts().is_some_and(|parts| has_name(parts.qualname.get()))
                        && module_of(self.vm, class) == *module
                };
                let all = self.heap_types.get_or_init(|| Type::heap_types(self.vm));
                all.iter().filter(is_meant).max_by_key(|class| class.version()).map(|class| class.id())
            }
        })
    }

    fn shape(&self, id: ShapeId) -> Option<Shape> {
        let SavedShape { capacity, names } = &self.library.catalogue.shapes[id.0 as usize];
        let make =
            || names.iter().try_fold(Shape::empty(*capacity), |shape, name| shape.with(self.vm, Str::intern(name)));
        *self.shapes[id.0 as usize].get_or_init(make)
    }

    fn case(&self, class: ClassId, guard: &SavedGuard) -> Option<(u32, Guard, Action)> {
        let mut action = Action::Generic;
        let guard = match *guard {
            SavedGuard::None => Guard::None,
            SavedGuard::Shape { shape, is_in_dict } => {
                action = if is_in_dict { Action::DictEntry } else { action };
                Guard::Shape(self.shape(shape)?)
            }
            SavedGuard::NotInDict => Guard::NotInDict,
            SavedGuard::Module => Guard::ModuleVersion(0),
            SavedGuard::Class(class) => Guard::ClassVersion(0, self.class(class)?),
            SavedGuard::Other(other) => Guard::Other(other.map_or(Some(0), |other| self.class(other))?),
            SavedGuard::Sources(ref classes) => Guard::of_sources(
                classes.iter().map(|&class| self.class(class)).collect::<Option<Vec<_>>>()?.into_iter(),
            ),
            SavedGuard::Generator(body) => {
                let body = std::ptr::from_ref(self.library.body(body)?);
                action = Action::Resume(body as usize);
                Guard::of_generator(body)
            }
            SavedGuard::Array(code) => Guard::Array(code),
        };
        Some((self.class(class)?, guard, action))
    }

    fn call(&self, instr: &Instr, target: &Target, tag: &Tag) -> Option<()> {
        match *tag {
            Tag::None => {}
            Tag::Number(number) => instr.note_tag(number),
            Tag::Class(class) => instr.note_tag(self.class(class)? as usize),
        }
        match *target {
            Target::Word(0) => {}
            Target::Word(word) => instr.note_target(word, 0),
            Target::Class(class) => instr.note_target(self.class(class)? as usize, 0),
            Target::Body(body) => instr.note_target(std::ptr::from_ref(self.library.body(body)?) as usize, 0),
            Target::Many => instr.note(seen::MANY),
        }
        Some(())
    }
}
