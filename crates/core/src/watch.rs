//! Watchpoints: compiled code treats globals and class attributes as constants until they are written.

use std::cell::{Cell, RefCell};
use std::rc::Weak;

use hashbrown::HashMap;

use crate::{Module, Object, Str, Type, Vm};

/// Each such class discards all compiled code, so after this many, every class is taken to be one.
const MAX_LEFT_CLASSES: usize = 16;

/// Code that rests on assumptions.
pub trait Dependent {
    fn invalidate(&self, vm: &Vm);
}

/// One fact about a dict or a type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Fact {
    /// What an interned name is bound to, or that it is unbound.
    Binding(usize),
    /// That an interned name is bound and where its value is stored, or that it is unbound.
    Place(usize),
    /// That a class gains no subclass, or of the interpreter that no abstract class gains a virtual one.
    Subclasses,
    /// Anything else, such as a function's code or a type's layout.
    Other,
}

#[derive(Default)]
struct Watched {
    dependents: Vec<Weak<dyn Dependent>>,
    /// How often the fact has changed under a dependent.
    changes: u32,
}

#[derive(Default)]
pub struct Watchpoints {
    by_owner: RefCell<HashMap<usize, HashMap<Fact, Watched>>>,
    /// The addresses of the classes that an object has been taken out of by assigning `__class__`.
    left_classes: RefCell<Vec<usize>>,
    /// The owner and the fact whose dependents are being invalidated.
    pub firing: Cell<Option<(usize, Fact)>>,
}

impl Watchpoints {
    /// The owner of the facts that concern the whole interpreter.
    pub const INTERPRETER: usize = 0;

    /// Whether an instance of this class might stop being one.
    pub fn may_be_left(&self, class: &Type) -> bool {
        let left = self.left_classes.borrow();
        left.contains(&class.address())
            || left.len() == MAX_LEFT_CLASSES && (class.is_heap_type() || class.is(Module::declared_type()))
    }

    pub(crate) fn note_left(&self, vm: &Vm, class: &Type) {
        if !self.may_be_left(class) {
            self.left_classes.borrow_mut().push(class.address());
            self.fire(vm, Watchpoints::INTERPRETER, Fact::Other);
        }
    }

    /// The owner must call `fire` when the fact changes, and `forget` when it dies.
    pub fn watch(&self, owner: usize, fact: Fact, dependent: Weak<dyn Dependent>) {
        let mut by_owner = self.by_owner.borrow_mut();
        let dependents = &mut by_owner.entry(owner).or_default().entry(fact).or_default().dependents;
        if dependents.len() == dependents.capacity() {
            dependents.retain(|known| known.strong_count() > 0);
        }
        dependents.push(dependent);
    }

    /// Whether a name is rebound too often to be worth treating as a constant.
    pub fn is_volatile(&self, owner: usize, name: &Str) -> bool {
        let by_owner = self.by_owner.borrow();
        by_owner
            .get(&owner)
            .and_then(|facts| facts.get(&Fact::Binding(name.address())))
            .is_some_and(|fact| fact.changes > 0)
    }

    /// Declares that a name will be rebound without notice.
    pub fn make_volatile(&self, vm: &Vm, owner: usize, name: &Str) {
        let fact = Fact::Binding(name.address());
        self.by_owner.borrow_mut().entry(owner).or_default().entry(fact).or_default();
        self.fire(vm, owner, fact);
    }

    pub fn fire(&self, vm: &Vm, owner: usize, fact: Fact) {
        let dependents =
            self.by_owner.borrow_mut().get_mut(&owner).and_then(|facts| facts.get_mut(&fact)).map(|watched| {
                watched.changes = watched.changes.saturating_add(1);
                std::mem::take(&mut watched.dependents)
            });
        self.invalidate(vm, (owner, fact), dependents.unwrap_or_default());
    }

    /// Fires the facts about `owner` that `affected` picks, without counting that against them.
    pub fn fire_all(&self, vm: &Vm, owner: usize, affected: fn(Fact) -> bool) {
        let mut dependents = Vec::new();
        for (&fact, watched) in self.by_owner.borrow_mut().get_mut(&owner).into_iter().flatten() {
            if affected(fact) {
                dependents.append(&mut watched.dependents);
            }
        }
        self.invalidate(vm, (owner, Fact::Other), dependents);
    }

    fn invalidate(&self, vm: &Vm, cause: (usize, Fact), dependents: Vec<Weak<dyn Dependent>>) {
        let outer = self.firing.replace(Some(cause));
        dependents.iter().filter_map(Weak::upgrade).for_each(|dependent| dependent.invalidate(vm));
        self.firing.set(outer);
    }

    /// Dependents keep their owners alive, so none is left to tell.
    pub fn forget(&self, owner: usize) {
        self.by_owner.borrow_mut().remove(&owner);
    }
}
