//! A record of what the JIT has done: its compilations, their exits, and why they were discarded.

mod exits;
mod listing;
mod origins;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use imugi_backend::Part;
use imugi_core::{Result, Value, Vm};
use imugi_interpreter::body::Body;
use imugi_interpreter::frame::Frame;
use imugi_interpreter::tier::{self, EntryPoint};
use imugi_ir::StateId;
use imugi_jit::observer::{self, Listing, Observer, Reason, Unit};

use self::exits::{Discard, Exits};
use self::listing::Stages;
use crate::bodies::{self, Bodies, Site};
use crate::perf_map::PerfMap;
use crate::symbols::Symbols;
use crate::{list, sampler, sites};

/// A stretch of machine code, up to the next one.
#[derive(Clone, Copy)]
pub struct Span {
    pub offset: u32,
    pub part: Part,
    pub origin: StateId,
}

/// When an entry point was compiled, or was not.
struct Attempt {
    site: Site,
    kind: &'static str,
    visits: i64,
    at: Duration,
}

/// What only explaining needs of a compilation.
struct History {
    attempt: Attempt,
    stages: Stages,
    exits: Exits,
    discard: Option<Discard>,
}

pub struct Compilation {
    pub unit: Unit,
    pub size: usize,
    pub spans: Vec<Span>,
    /// Each state's caller and tag.
    states: Vec<(Option<StateId>, u32)>,
    /// The body's address, and the index of the entry point's instruction.
    entry: (usize, usize),
    time: Duration,
    history: Option<History>,
}

#[derive(Default)]
pub struct Journal {
    began: OnceCell<Instant>,
    keeps_code: Cell<bool>,
    keeps_history: Cell<bool>,
    /// Whether the program has ended, so that what runs now is the report.
    is_closed: Cell<bool>,
    /// By address. Discarded code stays, so that no address ever means two things.
    compilations: RefCell<BTreeMap<usize, Compilation>>,
    refusals: RefCell<Vec<(Attempt, String)>>,
}

impl Compilation {
    /// The body's address and the instruction's index of each frame at a state, innermost first.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = (usize, usize)> {
        let known = |state: StateId| self.states.get(state.0 as usize);
        let frames = std::iter::successors(known(state), move |(caller, _)| known((*caller)?));
        frames.map(|&(_, tag)| self.unit.site(tag)).chain(known(state).is_none().then_some(self.entry))
    }

    fn sites(&self, vm: &Vm, state: StateId) -> Vec<Site> {
        self.frames(state).filter_map(|site| Bodies::of(vm).site(site)).collect()
    }
}

impl Journal {
    pub fn of(vm: &Vm) -> &'static Journal {
        vm.state()
    }

    pub fn observe(&'static self, vm: &Vm) {
        self.began.get_or_init(Instant::now);
        observer::observe(vm, self);
    }

    /// Keeps what is needed to tell which line an address is for.
    pub fn keep_code(&'static self, vm: &Vm) {
        if !self.keeps_code.replace(true) {
            tier::watch_bodies(vm, |vm, body| {
                if !Journal::of(vm).keeps_history.get() {
                    Bodies::of(vm).release_passed(body, |address| sampler::has_seen(vm, address));
                }
                Bodies::keep(vm, body);
            });
            self.observe(vm);
        }
    }

    pub fn keep_history(&'static self, vm: &Vm) {
        if !self.is_closed.get() && !self.keeps_history.replace(true) {
            self.keep_code(vm);
            self.observe(vm);
        }
    }

    pub fn close(&self, vm: &Vm) {
        self.is_closed.set(true);
        tier::watch_bodies(vm, |_, _| ());
    }

    pub fn elapsed(&self) -> Duration {
        self.began.get().map_or(Duration::ZERO, Instant::elapsed)
    }

    pub fn compile_time(&self) -> Duration {
        self.compilations.borrow().values().map(|compilation| compilation.time).sum()
    }

    /// The frames, innermost first, of compiled code that has run up to an address.
    pub fn locate(&self, vm: &Vm, address: usize) -> Option<Vec<Site>> {
        let compilations = self.compilations.borrow();
        let (start, compilation) = compilations.range(..=address).next_back()?;
        let offset = Some(address - start).filter(|&offset| offset < compilation.size)? as u32;
        // The instruction before is the call, or what the processor was waiting for, unless a jump may have led here.
        let spans = &compilation.spans;
        let next = spans.partition_point(|span| span.offset < offset);
        let is_label =
            |span: &&Span| matches!(span.part, Part::Prologue | Part::Block(_) | Part::SlowPath(_) | Part::Exit(_));
        let label = spans[next..].iter().take_while(|span| span.offset == offset).filter(is_label).last();
        Some(compilation.sites(vm, label.or(spans[..next].last())?.origin))
    }

    fn attempt(&self, vm: &Vm, body: &Body, entry: &EntryPoint) -> Option<Attempt> {
        let site = Bodies::of(vm).site((bodies::address(body), entry.index as usize));
        let site = site.filter(|_| self.keeps_history.get() && !self.is_closed.get())?;
        Some(Attempt { site, kind: sites::entry_kind(body, entry), visits: entry.visits(), at: self.elapsed() })
    }

    /// The compilations that have any of these bodies in them, each with its history.
    pub fn compilations(&self, vm: &Vm, wanted: &[usize]) -> Result<Vec<Value>> {
        let compilations = self.compilations.borrow();
        let has_wanted = |compilation: &&Compilation| {
            compilation.states.iter().any(|&(_, tag)| wanted.contains(&compilation.unit.site(tag).0))
        };
        list(compilations.values().filter(has_wanted).filter_map(|compilation| {
            let History { attempt, stages, exits, discard } = compilation.history.as_ref()?;
            Some(record!(vm, {
                address: compilation.unit.address(),
                attempt: attempt.to_value(vm),
                size: compilation.size,
                seconds: compilation.time.as_secs_f64(),
                decisions: stages.decisions(vm, compilation),
                exits: exits.to_values(vm),
                discard: discard.as_ref().map(|discard| discard.to_value(vm)),
            }))
        }))
    }

    /// The IR and the machine code of the compilation at an address.
    pub fn listing(&self, vm: &Vm, address: usize) -> Result<(Vec<Value>, Vec<Value>)> {
        let compilations = self.compilations.borrow();
        let found = compilations.get(&address).and_then(|it| Some((it, &it.history.as_ref()?.stages)));
        let (compilation, stages) =
            found.ok_or_else(|| vm.value_error("no compilation is recorded at that address"))?;
        let symbols = &Symbols::default();
        Ok((stages.ir(vm, symbols, compilation)?, stages.machine_code(vm, symbols, compilation)?))
    }

    pub fn refusals(&self, vm: &Vm, wanted: &[usize]) -> Result<Vec<Value>> {
        let refusals = self.refusals.borrow();
        let own = refusals.iter().filter(|(attempt, _)| wanted.contains(&bodies::address(attempt.site.body)));
        list(own.map(|(attempt, problem)| record!(vm, { attempt: attempt.to_value(vm), problem: problem.as_str() })))
    }

    fn with_history(&self, code: usize, action: impl FnOnce(&mut History)) {
        if self.keeps_history.get() && !self.is_closed.get() {
            self.compilations
                .borrow_mut()
                .get_mut(&code)
                .and_then(|compilation| compilation.history.as_mut())
                .map(action);
        }
    }
}

impl Attempt {
    fn to_value(&self, vm: &Vm) -> Result<Value> {
        record!(vm, { site: self.site, kind: self.kind, visits: self.visits, at: self.at.as_secs_f64() })
    }
}

impl Observer for Journal {
    fn wants_visits(&self) -> bool {
        self.keeps_history.get()
    }

    fn installed(&self, vm: &Vm, body: &Body, entry: &EntryPoint, unit: Unit, listing: Listing, time: Duration) {
        if self.is_closed.get() {
            return;
        }
        let origins = origins::Origins::of(&listing.graph);
        let mut compilation = Compilation {
            unit,
            size: listing.code.bytes.len(),
            spans: origins.spans(&listing.code.parts),
            states: listing.graph.states.iter().map(|state| (state.caller, state.tag)).collect(),
            entry: (bodies::address(body), entry.index as usize),
            time,
            history: None,
        };
        compilation.history = self.attempt(vm, body, entry).map(|attempt| History {
            attempt,
            exits: Exits::new(&listing, Frame::top(vm)),
            stages: Stages::new(vm, &compilation, listing, origins),
            discard: None,
        });
        let map = vm.state::<PerfMap>();
        if map.is_active.get() {
            map.add(vm, body, &compilation);
        }
        self.compilations.borrow_mut().insert(compilation.unit.address(), compilation);
    }

    fn refused(&self, vm: &Vm, body: &Body, entry: &EntryPoint, problem: &str) {
        self.refusals.borrow_mut().extend(self.attempt(vm, body, entry).map(|attempt| (attempt, problem.into())));
    }

    fn exited(&self, vm: &Vm, code: usize, exit: u32, reason: Reason, frame: &Frame) {
        self.with_history(code, |history| history.exits.record(vm, &history.stages, exit, reason, frame));
    }

    fn discarded(&self, vm: &Vm, code: usize) {
        let place = Frame::top(vm).and_then(|frame| match frame.is_compiled() {
            true => {
                // SAFETY: Rust only sees a compiled frame during a call, whose return address is below its stack pointer.
                self.locate(vm, unsafe { *((frame.pc.get() as usize & !1) as *const usize).sub(1) })?.first().copied()
            }
            false => Bodies::of(vm).site_of_counter(frame.body.get() as usize, frame.pc.get() as usize),
        });
        self.with_history(code, |history| history.discard = Some(Discard::new(vm, &history.stages, place)));
    }
}
