//! The adaptive compiler. It turns hot register code and its profiles into IR, installs the machine code, and hands
//! frames back to the interpreter when an assumption fails.

pub mod ahead;
mod build;
mod compiled;
mod exit;
mod exit_table;
mod helpers;
pub mod observer;
mod statistics;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::mem::offset_of;
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use imugi_backend::{Backend, Linker, Target};
use imugi_core::Vm;
use imugi_interpreter::frame::Frame;
use imugi_interpreter::tier::{Compiler, EntryPoint, JitMode, Tier};

use crate::ahead::{Binding, Library, Recorder};
use crate::build::Request;
use crate::compiled::{Compiled, Output};
use crate::observer::{Listing, Observer, Unit};
use crate::statistics::Statistics;

/// The calls, and the loop iterations, after which compiling is likely to pay.
const THRESHOLDS: [i32; 2] = [4000, 2500];
/// A function with this many calls is compiled too, once the program has run for long enough to afford it.
const LUKEWARM_CALLS: i32 = 1000;
/// That is when it has run for this long, and for this many times as long again as it has compiled.
const LONG_RUN: (Duration, u32) = (Duration::from_millis(300), 12);
/// After this many compilations of one entry point, paths that have not run yet are compiled too.
const SPECULATIVE_COMPILATIONS: u32 = 6;
/// The visits between looks at a compilation that is under way.
const PATIENCE: i32 = 100;
/// The most graphs that are given to the other thread at a time. More would only take memory and grow stale.
const MAX_UNDER_WAY: usize = 3;
/// After this many compilations, an entry point stays interpreted.
const MAX_COMPILATIONS: u32 = 24;
/// The largest function, in instructions, that is compiled.
const MAX_INSTRUCTIONS: usize = 4000;

struct Abandoned {
    compiled: Rc<Compiled>,
    innermost: &'static Frame,
    _owned: exit::Owned,
}

struct Jit {
    mode: JitMode,
    /// Made on first use, so that short programs pay nothing.
    backend: OnceCell<Arc<Mutex<Backend>>>,
    linker: OnceCell<Arc<Linker>>,
    /// Whether the program goes on while its code is optimised and emitted. Tests want it to happen at a known point.
    is_concurrent: bool,
    /// The calls after which a function is compiled, however short the run.
    hot_calls: i64,
    started: Instant,
    exits_at_random: Cell<bool>,
    /// The compilations that have been begun.
    begun: Cell<usize>,
    on_warming: Cell<fn()>,
    /// The code that is mapped, by address.
    code: RefCell<BTreeMap<usize, Weak<Compiled>>>,
    /// Activations whose frames were rebuilt during a call, by frame.
    abandoned: RefCell<HashMap<usize, Abandoned>>,
    /// The code that exited last, which is still being returned through.
    exiting: RefCell<Option<Rc<Compiled>>>,
    statistics: RefCell<Statistics>,
    observer: Cell<Option<&'static dyn Observer>>,
    /// Code that was compiled ahead of time.
    library: OnceCell<Library>,
    recorder: OnceCell<Recorder>,
}

/// Turns the JIT on for an interpreter that has run no code yet. Other processors keep interpreting.
pub fn install(vm: &Vm, mode: JitMode) {
    if cfg!(target_arch = "x86_64") && mode != JitMode::Off {
        // Low thresholds make any test suite exercise speculation and deoptimisation.
        let chosen = std::env::var("IMUGI_JIT_THRESHOLD").ok().and_then(|text| text.parse::<u16>().ok());
        let chosen = if mode == JitMode::Eager { Some(0) } else { chosen.map(i32::from) };
        let thresholds = chosen.map_or([LUKEWARM_CALLS, THRESHOLDS[1]], |visits| [visits; 2]);
        let (backend, code, abandoned, exiting, statistics, observer, linker, library, recorder) = Default::default();
        let compiler: &Jit = Box::leak(Box::new(Jit {
            mode,
            backend,
            exits_at_random: Cell::new(false),
            begun: Cell::new(0),
            on_warming: Cell::new(|| ()),
            is_concurrent: chosen.is_none(),
            hot_calls: chosen.unwrap_or(THRESHOLDS[0]).into(),
            started: Instant::now(),
            code,
            abandoned,
            exiting,
            statistics,
            observer,
            linker,
            library,
            recorder,
        }));
        Tier { compiler, enter: Default::default(), thresholds, on_new_code: Default::default() }.install(vm);
    }
}

/// # Safety
/// The interpreter will run no more code, and has none that is compiled.
pub unsafe fn uninstall(vm: &Vm) {
    if let Some(tier) = Tier::of(vm) {
        let jit = Jit::of(vm);
        drop(jit.exiting.take());
        // SAFETY: `install` leaked both from boxes.
        unsafe {
            drop((
                Box::from_raw(std::ptr::from_ref(jit).cast_mut()),
                Box::from_raw(std::ptr::from_ref(tier).cast_mut()),
            ))
        };
        vm.compiler.set(std::ptr::null());
    }
}

/// Runs `action` before the first compilation, and ever less often afterwards: a sign that start-up is over.
pub fn on_warming(vm: &Vm, action: fn()) {
    Tier::of(vm).inspect(|_| Jit::of(vm).on_warming.set(action));
}

/// Has the code that is compiled from now on go back to the interpreter at arbitrary instructions, for testing.
pub fn exit_at_random(vm: &Vm) {
    Tier::of(vm).inspect(|_| Jit::of(vm).exits_at_random.set(true));
}

/// What `-X jit-stats` prints.
pub fn report(vm: &Vm) -> String {
    Tier::of(vm).map_or_else(|| "JIT: off\n".into(), |_| Jit::of(vm).statistics.borrow().to_string())
}

fn target() -> Target {
    Target {
        stack_limit_offset: offset_of!(Vm, stack_limit) as i32,
        heap_offset: offset_of!(Vm, interpreter) as i32,
        allocate: helpers::allocate as *const () as usize,
        destroy: helpers::destroy as *const () as usize,
        poll: helpers::poll as *const () as usize,
        box_int: helpers::box_int as *const () as usize,
        box_float: helpers::box_float as *const () as usize,
        exit: exit::take_exit as *const () as usize,
    }
}

impl Jit {
    fn of(vm: &Vm) -> &'static Jit {
        // SAFETY: this crate runs only once `install` has made a `Jit` the compiler.
        unsafe { &*std::ptr::from_ref(Tier::of(vm).unwrap_unchecked().compiler).cast() }
    }

    /// The code that is running a frame, and the address that its present call returns to.
    fn suspended_code(&self, frame: &Frame) -> (Rc<Compiled>, usize) {
        // SAFETY: Rust only sees a compiled frame while it is suspended in a call.
        let address = unsafe { *compiled::return_slot(frame) };
        let code = self.code.borrow().range(..address).next_back().and_then(|(_, code)| code.upgrade());
        (code.expect("running code is listed"), address)
    }

    fn linker(&self, vm: &Vm) -> Result<&Arc<Linker>, String> {
        if let Some(linker) = self.linker.get() {
            return Ok(linker);
        }
        let linker = Linker::new(&target()).map_err(|error| error.to_string())?;
        Tier::of(vm).inspect(|tier| tier.enter.set(linker.enter()));
        Ok(self.linker.get_or_init(|| linker.into()))
    }

    /// The compilations that have not finished. Each holds the back end.
    fn under_way(&self) -> usize {
        self.backend.get().map_or(0, |backend| Arc::strong_count(backend) - 1)
    }

    /// Whether a function that is not hot yet should wait until it has had more calls.
    fn is_premature(&self, entry: &EntryPoint) -> bool {
        let is_lukewarm = entry.index == 0 && entry.compilations.get() == 0 && entry.visits() < self.hot_calls;
        is_lukewarm && self.started.elapsed() < LONG_RUN.0 + self.statistics.borrow().time * LONG_RUN.1
    }

    fn install_code(&self, entry: &EntryPoint, compiled: Rc<Compiled>) {
        self.code.borrow_mut().insert(compiled.address(), Rc::downgrade(&compiled));
        entry.install(compiled.address(), compiled);
    }

    /// Builds the graph, which reads the program's objects, and sets off the rest, which does not.
    fn begin(&self, vm: &Vm, frame: &Frame, entry: &EntryPoint) -> Result<Rc<Compiled>, String> {
        if entry.compilations.get() >= MAX_COMPILATIONS || frame.body().instrs.len() > MAX_INSTRUCTIONS {
            return Err("too large, or recompiled too often".into());
        }
        self.begun.update(|count| count + 1);
        if self.begun.get().is_power_of_two() {
            self.on_warming.get()();
        }
        let (start, linker) = (Instant::now(), self.linker(vm)?.clone());
        let backend = self.backend.get_or_init(|| Arc::new(Backend::new(target()).into())).clone();
        let prunes = self.mode == JitMode::On && entry.compilations.get() < SPECULATIVE_COMPILATIONS;
        entry.compilations.set(entry.compilations.get() + 1);
        let (function, body, observer) = (frame.function(), frame.body(), self.observer.get());
        let request = Request { function, body, entry, prunes, observer, hunches: &[] };
        self.recorder.get().inspect(|recorder| recorder.note(request));
        let (mut graph, mut assumptions) = build::build(vm, request);
        let decisions = std::mem::take(&mut assumptions.decisions);
        let is_shown = std::env::var_os("IMUGI_DUMP_IR")
            .is_some_and(|name| frame.body().code().fields.name.as_ascii() == name.to_str());
        let compiled = Compiled::new(vm, entry, assumptions);
        let (context, output, building) = (Rc::as_ptr(&compiled) as u64, compiled.output.clone(), start.elapsed());
        let job = move || {
            let start = Instant::now();
            imugi_ir::optimize(&mut graph);
            graph.fix_symbols();
            if is_shown {
                eprintln!("{graph}");
            }
            let (code, mut listing) = (backend.lock().unwrap().compile(&graph), None);
            let code = code.and_then(|mut code| {
                let executable =
                    linker.link(&mut code.bytes, &code.relocations, &[], context).map_err(|error| error.to_string())?;
                let exits = exit_table::ExitTable::new(&code.exits);
                listing = graph.is_listed.then(|| Box::new(Listing { graph, code, decisions }));
                Ok((executable, exits))
            });
            *output.lock().unwrap() = Some(Output { code, time: building + start.elapsed(), listing });
        };
        if self.is_concurrent {
            imugi_core::background::run(job)
        } else {
            job()
        }
        Ok(compiled)
    }
}

impl Compiler for Jit {
    fn compile(&self, vm: &Vm, frame: &Frame, entry: &EntryPoint) {
        // SAFETY: only `Compiled`s are given to entry points.
        let pending = entry.compiled().map(|pending| unsafe { Rc::from_raw(Rc::into_raw(pending).cast::<Compiled>()) });
        let record =
            |outcome, time| self.statistics.borrow_mut().record_compilation(frame.body(), entry, outcome, time);
        let refuse = |problem: String| {
            self.observer.get().inspect(|observer| observer.refused(vm, frame.body(), entry, &problem));
            entry.discard(i32::MAX);
            record(Err(problem), Duration::ZERO);
        };
        let library = self.library.get().filter(|_| pending.is_none() && self.observer.get().is_none());
        let compiled = match library.map_or(Binding::Absent, |library| library.bind(vm, self, frame, entry)) {
            Binding::Bound(compiled) => return self.install_code(entry, compiled),
            Binding::Later(visits) => return entry.restart(visits),
            Binding::Absent if self.is_concurrent && self.is_premature(entry) => {
                return entry.restart(LUKEWARM_CALLS);
            }
            Binding::Absent if pending.is_none() && self.under_way() >= MAX_UNDER_WAY => {
                return entry.restart(PATIENCE);
            }
            Binding::Absent => match pending.map_or_else(|| self.begin(vm, frame, entry), Ok) {
                Ok(compiled) => compiled,
                Err(problem) => return refuse(problem),
            },
        };
        let output = compiled.output.lock().unwrap().take();
        match output {
            None => entry.postpone(PATIENCE, compiled),
            Some(Output { code: Err(problem), .. }) => refuse(problem),
            Some(Output { code: Ok((executable, exits)), time, listing }) => {
                record(Ok(executable.len()), time);
                compiled.set_code(executable, exits);

                if let Some((observer, listing)) = self.observer.get().zip(listing) {
                    observer.installed(vm, frame.body(), entry, Unit(compiled.clone()), *listing, time);
                }
                self.install_code(entry, compiled);
            }
        }
    }

    fn allows_frame_object(&self, frame: &Frame) -> bool {
        let (compiled, address) = self.suspended_code(frame);
        compiled.checks_frame_object && compiled.call_at(address).is_some_and(|(exit, _)| exit.frame_count == 1)
    }

    fn rebuild(&self, vm: &Vm, frame: &'static Frame) -> &'static Frame {
        exit::abandon(vm, self, frame)
    }
}
