//! The process's other interpreters, and the threads that serve them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use imugi_core::ops::ProgramFolder;
use imugi_core::{Result, Vm};
use imugi_system::Config;

use crate::failure::Failure;
use crate::settings::Settings;
use crate::{ERROR, NOT_FOUND, loans, queues};

pub const MAIN: u64 = 0;
const STACK_SIZE: usize = 32 << 20;
const STACK_MARGIN: usize = 512 << 10;

/// `None` closes the interpreter.
type Request = Option<Box<dyn FnOnce(&Vm) + Send>>;

pub struct Subinterpreter {
    pub id: u64,
    pub settings: Settings,
    /// How many `Interpreter` objects stand for it. If `closes_unused`, losing the last one closes it.
    pub references: AtomicI64,
    pub closes_unused: AtomicBool,
    is_running: AtomicBool,
    requests: Sender<Request>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// A forked child has none of the threads.
    process: u32,
}

static ALL: Mutex<BTreeMap<u64, Arc<Subinterpreter>>> = Mutex::new(BTreeMap::new());

pub fn all() -> Vec<Arc<Subinterpreter>> {
    let process = std::process::id();
    ALL.lock().unwrap().values().filter(|each| each.process == process).cloned().collect()
}

/// `None` is the main interpreter.
pub fn find(vm: &Vm, id: u64) -> Result<Option<Arc<Subinterpreter>>> {
    let found = ALL.lock().unwrap().get(&id).filter(|found| found.process == std::process::id()).cloned();
    if found.is_some() || id == MAIN { Ok(found) } else { Err(not_found(vm, id)) }
}

fn not_found(vm: &Vm, id: u64) -> imugi_core::Raised {
    NOT_FOUND.raise(vm, format!("unrecognized interpreter ID {id}"))
}

/// The whole life of an interpreter, on its own thread.
fn serve(config: Config, folder: Option<PathBuf>, started: Sender<Option<String>>, requests: Receiver<Request>) {
    let (id, jit) = (config.interpreter_id, config.jit);
    let vm = imugi_system::create_vm(config, STACK_SIZE - STACK_MARGIN);
    imugi_jit::install(vm, jit);
    let outcome = imugi_system::start_subinterpreter(vm, folder.as_deref());
    _ = started.send(outcome.err().map(|_| Failure::take(vm).summary()));
    while let Ok(Some(request)) = vm.unlocked(|| requests.recv()) {
        request(vm);
    }
    imugi_system::finish(vm);
    queues::unbind_items(id);
    // Stopped daemon threads, and views that other interpreters hold, still point into its memory.
    if vm.interpreter.threads.all().len() == 1 && loans::collect(vm) {
        imugi_interpreter::finish_thread(vm);
        // SAFETY: this is its only thread, which holds no object and is about to end.
        unsafe { vm.dispose(|| imugi_jit::uninstall(vm)) };
    }
}

pub fn create(vm: &Vm, settings: Settings, closes_unused: bool) -> Result<u64> {
    static LAST_ID: AtomicU64 = AtomicU64::new(MAIN);
    imugi_core::share_interned_strings();
    let id = LAST_ID.fetch_add(1, SeqCst) + 1;
    let config = Config { interpreter_id: id, permissions: settings.permissions(), ..Config::of(vm).clone() };
    let ((requests, inbox), (started, outcome)) = (channel(), channel());
    let folder = vm.state::<ProgramFolder>().0.get().cloned();
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(|| serve(config, folder, started, inbox));
    let thread = thread.map_err(|error| ERROR.raise(vm, format!("interpreter creation failed: {error}")))?;
    if let Ok(Some(problem)) = vm.unlocked(|| outcome.recv()) {
        return Err(ERROR.raise(vm, format!("interpreter creation failed: {problem}")));
    }
    let interpreter = Subinterpreter {
        id,
        settings,
        references: 0.into(),
        closes_unused: closes_unused.into(),
        is_running: false.into(),
        requests,
        thread: Some(thread).into(),
        process: std::process::id(),
    };
    ALL.lock().unwrap().insert(id, interpreter.into());
    Ok(id)
}

/// Closes the interpreters that are idle, so that their finalisers run and their output is written.
pub fn close_all() {
    while let Some(idle) = all().into_iter().find(|each| each.claim()) {
        idle.close_claimed();
    }
}

impl Subinterpreter {
    pub fn is_running(&self) -> bool {
        self.is_running.load(SeqCst)
    }

    fn claim(&self) -> bool {
        !self.is_running.swap(true, SeqCst)
    }

    /// Waits for the interpreter to run `action`. The caller's other threads go on meanwhile.
    pub fn run<T: Send + 'static>(&self, vm: &Vm, action: impl FnOnce(&Vm) -> T + Send + 'static) -> Result<T> {
        if !self.claim() {
            return Err(ERROR.raise(vm, "interpreter already running"));
        }
        let (reply, answer) = channel();
        _ = self.requests.send(Some(Box::new(move |vm| {
            let result = action(vm);
            loans::collect(vm);
            vm.run_deferred();
            _ = reply.send(result);
        })));
        let result = vm.unlocked(|| answer.recv());
        self.is_running.store(false, SeqCst);
        loans::collect(vm);
        result.map_err(|_| not_found(vm, self.id))
    }

    /// Returns false if it is running.
    pub fn close(&self, vm: &Vm) -> bool {
        self.claim().then(|| vm.unlocked(|| self.close_claimed())).is_some()
    }

    fn close_claimed(&self) {
        _ = self.requests.send(None);
        let thread = self.thread.lock().unwrap().take();
        thread.map(JoinHandle::join);
        ALL.lock().unwrap().remove(&self.id);
    }
}
