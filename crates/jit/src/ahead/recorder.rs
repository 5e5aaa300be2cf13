//! Notes what a training run compiles, and compiles it again at the end, when the profiles are complete.

use std::cell::RefCell;

use imugi_backend::{Backend, MachineCode};
use imugi_core::{Obj, Object, Value, Vm};
use imugi_interpreter::body::Body;
use imugi_interpreter::{Code, Function, tier};
use imugi_ir::Graph;

use super::catalogue::{BodyId, Catalogue, SavedUnit, encode};
use super::listing;
use super::save::Saver;
use crate::build::{self, Request};
use crate::compiled::Site;
use crate::exit_table::ExitTable;

struct Hot {
    /// It keeps the body alive.
    function: Obj<Function>,
    body: &'static Body,
    entry: usize,
    prunes: bool,
}

/// An entry point's code, before it is linked.
pub struct Unit {
    pub name: String,
    pub graph: Graph,
    pub code: MachineCode,
    pub sites: Vec<Site>,
    /// What each of the graph's symbols stood for.
    pub symbol_names: Vec<String>,
    /// The objects that keep the sites' bodies alive.
    _held: Vec<Value>,
}

#[derive(Default)]
pub(crate) struct Recorder(RefCell<Vec<Hot>>);

impl Recorder {
    pub fn note(&self, Request { function, body, entry, prunes, .. }: Request<'_>) {
        let Some(entry) = body.entry_points.element_offset(entry) else { return };
        let mut all = self.0.borrow_mut();
        all.retain(|hot| !std::ptr::eq(hot.body, body) || hot.entry != entry);
        all.push(Hot { function: function.to_obj(), body, entry, prunes });
    }

    pub(super) fn compile(&self, vm: &Vm) -> (Catalogue<'static>, Vec<Unit>) {
        let (mut saver, mut backend) = (Saver::new(vm), Backend::new(crate::target()));
        let all = self.0.borrow();
        let units = all.iter().filter_map(|hot| hot.compile(vm, &mut saver, &mut backend)).collect();
        (saver.catalogue, units)
    }
}

impl Hot {
    fn compile(&self, vm: &Vm, saver: &mut Saver<'_>, backend: &mut Backend) -> Option<Unit> {
        let &Hot { ref function, body, entry, prunes } = self;
        let request =
            Request { function, body, entry: &body.entry_points[entry], prunes, observer: None, hunches: &[] };
        let (mut graph, assumptions) = build::build(vm, request);
        let (fingerprint, symbol_names) = (graph.fingerprint(), listing::symbol_names(vm, &graph));
        graph.is_listed = true;
        imugi_ir::optimize(&mut graph);
        let code = backend.compile(&graph).ok()?;

        let mut save = |bodies: &mut dyn Iterator<Item = &Body>| {
            let mut ids: Vec<BodyId> = bodies.map(|body| saver.body_with_profile(body)).collect();
            ids.sort_unstable_by_key(|id| id.0);
            ids.dedup();
            ids
        };
        let inlined = save(&mut assumptions.sites.iter().map(|site| site.body));
        let called = assumptions.held.iter().filter_map(|held| held.exact::<Code>()?.existing_body());
        let consulted =
            save(&mut called.chain(graph.symbols.iter().filter_map(|&word| tier::body_at(vm, word as usize))));
        let (hunches, exits) = (assumptions.hunches.take(), encode(&ExitTable::new(&code.exits)).into());
        let saved = SavedUnit {
            body: saver.body_with_profile(body),
            entry,
            prunes,
            hunches,
            inlined,
            consulted,
            fingerprint,
            exits,
        };
        saver.catalogue.units.push(saved);
        let name = listing::unit_name(body, request.entry, saver.catalogue.units.len());
        Some(Unit { name, graph, code, sites: assumptions.sites, symbol_names, _held: assumptions.held })
    }
}
