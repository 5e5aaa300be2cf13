//! What modules keep for each interpreter, found by its Rust type.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;

use hashbrown::HashMap;

const RECENT: usize = 128;

type Recent = Cell<Option<(TypeId, &'static dyn Any)>>;

pub(crate) struct States {
    all: RefCell<HashMap<TypeId, &'static dyn Any>>,
    /// A type's place here is a constant, so finding its state takes one comparison.
    recent: [Recent; RECENT],
}

impl Default for States {
    fn default() -> States {
        States { all: RefCell::default(), recent: [const { Cell::new(None) }; RECENT] }
    }
}

impl States {
    #[inline(always)]
    pub fn get<T: Default + 'static>(&self) -> &'static T {
        let id = TypeId::of::<T>();
        let place = &self.recent[foldhash::fast::FixedState::with_seed(0).hash_one(id) as usize % RECENT];
        let state = match place.get() {
            Some((known, state)) if known == id => state,
            _ => self.find(id, place, || Box::leak(Box::<T>::default())),
        };
        // SAFETY: each state is listed under its own type.
        unsafe { &*std::ptr::from_ref(state).cast() }
    }

    #[cold]
    fn find(&self, id: TypeId, place: &Recent, make: fn() -> &'static dyn Any) -> &'static dyn Any {
        let known = self.all.borrow().get(&id).copied();
        let state = known.unwrap_or_else(make);
        self.all.borrow_mut().insert(id, state);
        place.set(Some((id, state)));
        state
    }

    /// The states were leaked, and are now the caller's to free.
    pub fn take_all(&self) -> HashMap<TypeId, &'static dyn Any> {
        self.recent.iter().for_each(|place| place.set(None));
        self.all.take()
    }
}
