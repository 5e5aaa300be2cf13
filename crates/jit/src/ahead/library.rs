//! The code in an object file, and binding it to the running program.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use hashbrown::HashMap;
use imugi_core::{Obj, Object, Vm};
use imugi_interpreter::Code;
use imugi_interpreter::body::Body;
use imugi_interpreter::frame::Frame;
use imugi_interpreter::tier::EntryPoint;
use smallvec::SmallVec;

use super::catalogue::{self, BodyId, Catalogue, decode};
use super::object_file::ObjectFile;
use super::restore::Restorer;
use crate::build::{self, Request};
use crate::compiled::Compiled;
use crate::exit_table::ExitTable;
use crate::{Jit, SPECULATIVE_COMPILATIONS};

/// The visits before each attempt to bind. Binding costs about what the first of these do in the interpreter. The
/// program may not yet have made all that the code relies on, and after the last attempt the JIT takes over.
const DELAYS: [i32; 4] = [100, 300, 900, 2000];

pub(crate) enum Binding {
    Bound(Rc<Compiled>),
    /// Ask again after this many visits.
    Later(i32),
    Absent,
}

#[derive(Default)]
struct Found {
    /// It keeps the body alive.
    body: OnceCell<(Obj<Code>, &'static Body)>,
    is_restored: Cell<bool>,
}

pub(crate) struct Library {
    file: ObjectFile,
    pub(super) catalogue: Catalogue<'static>,
    by_name: HashMap<String, SmallVec<[BodyId; 2]>>,
    /// For each of the catalogue's bodies.
    found: Vec<Found>,
    /// The unit for each entry point that has one, and how many of its attempts are spent.
    units: RefCell<HashMap<*const EntryPoint, (usize, usize)>>,
}

impl Library {
    pub(super) fn new(bytes: &'static [u8]) -> Result<Library, String> {
        let (file, catalogue) = ObjectFile::read(bytes).ok_or("it is not an object file of Imugi's")?;
        if catalogue.runtime != catalogue::runtime() {
            return Err("another build of Imugi wrote it".into());
        }
        let mut by_name: HashMap<_, SmallVec<_>> = HashMap::new();
        for (body, id) in catalogue.bodies.iter().zip(0..) {
            by_name.entry(body.qualname.to_string()).or_default().push(BodyId(id));
        }
        let found = catalogue.bodies.iter().map(|_| Found::default()).collect();
        Ok(Library { file, catalogue, by_name, found, units: RefCell::default() })
    }

    pub(super) fn body(&self, id: BodyId) -> Option<&'static Body> {
        self.found[id.0 as usize].body.get().map(|&(_, body)| body)
    }

    /// Takes up a new code object, if it is the first that fits a saved one.
    pub(super) fn notice(&self, vm: &Vm, code: &Code) {
        let name = &code.fields.qualname;
        let ids = name.as_ascii().map_or_else(|| self.by_name.get(&name.to_string()), |name| self.by_name.get(name));
        let fits = |id: &&BodyId| {
            self.body(**id).is_none() && self.catalogue.bodies[id.0 as usize].digest == catalogue::digest(code)
        };
        let Some(&id) = ids.and_then(|ids| ids.iter().find(fits)) else { return };
        let Ok(body) = code.body(vm, self.catalogue.bodies[id.0 as usize].has_namespace) else {
            return drop(vm.take_exception());
        };
        // SAFETY: the code is kept beside it.
        self.found[id.0 as usize].body.get_or_init(|| (code.to_obj(), unsafe { &*std::ptr::from_ref(body) }));
        for (number, unit) in self.catalogue.units.iter().enumerate().filter(|(_, unit)| unit.body == id) {
            if let Some(entry) = body.entry_points.get(unit.entry) {
                entry.restart(DELAYS[0].min(entry.countdown.get()));
                self.units.borrow_mut().insert(entry, (number, 0));
            }
        }
    }

    pub fn bind(&self, vm: &Vm, jit: &Jit, frame: &Frame, entry: &EntryPoint) -> Binding {
        let known = self.units.borrow().get(&std::ptr::from_ref(entry)).copied();
        let Some((number, attempts)) = known.filter(|_| entry.compilations.get() < SPECULATIVE_COMPILATIONS) else {
            return Binding::Absent;
        };
        let (start, delay) = (Instant::now(), DELAYS.get(attempts + 1));
        // What is missing may not matter, but building the graph to find that out is left until last.
        let is_ready = self.restore_profiles(vm, number) || delay.is_none();
        let compiled = is_ready.then(|| self.link(vm, jit, number, frame, entry)).flatten();
        // Code that is discarded gets one attempt to come back.
        let attempts = if compiled.is_some() { DELAYS.len() } else { attempts + 1 };
        self.units.borrow_mut().insert(entry, (number, attempts));
        let mut statistics = jit.statistics.borrow_mut();
        statistics.time += start.elapsed();
        statistics.bindings[usize::from(compiled.is_none())] += usize::from(is_ready);
        compiled.map(Binding::Bound).or(delay.map(|&visits| Binding::Later(visits))).unwrap_or(Binding::Absent)
    }

    /// Returns whether the profiles of the unit's own instructions are whole.
    fn restore_profiles(&self, vm: &Vm, number: usize) -> bool {
        let (unit, restorer) = (&self.catalogue.units[number], Restorer::new(vm, self));
        let restore = |&id: &BodyId| {
            let is_restored = &self.found[id.0 as usize].is_restored;
            if let Some(body) = self.body(id).filter(|_| !is_restored.get()) {
                let profile = decode(&self.catalogue.bodies[id.0 as usize].profile);
                is_restored.set(profile.is_some_and(|profile| restorer.restore(body, &profile)));
            }
            is_restored.get()
        };
        unit.consulted.iter().for_each(|id| _ = restore(id));
        unit.inlined.iter().filter(|id| !restore(id)).count() == 0
    }

    /// The unit's code, if the JIT would make the same now.
    fn link(&self, vm: &Vm, jit: &Jit, number: usize, frame: &Frame, entry: &EntryPoint) -> Option<Rc<Compiled>> {
        let (unit, function, body) = (&self.catalogue.units[number], frame.function(), frame.body());
        let request = Request { function, body, entry, prunes: unit.prunes, observer: None, hunches: &unit.hunches };
        let (graph, assumptions) = build::build(vm, request);
        (graph.fingerprint() == unit.fingerprint).then_some(())?;
        let ((mut code, relocations), mut exits) = (self.file.unit(number)?, decode::<ExitTable>(&unit.exits)?);
        let compiled = Compiled::new(vm, entry, assumptions);
        let context = Rc::as_ptr(&compiled) as u64;
        exits.link(&graph.symbols);
        compiled.set_code(jit.linker(vm).ok()?.link(&mut code, &relocations, &graph.symbols, context).ok()?, exits);
        entry.compilations.update(|count| count + 1);
        Some(compiled)
    }
}
