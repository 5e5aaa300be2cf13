//! The sampling profiler. A signal notes raw addresses, which are only given a meaning once the program has ended, so
//! compiled code runs exactly as it would otherwise.

mod resolve;
mod stacks;
mod timers;

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hashbrown::HashSet;
use imugi_core::{Result, Value, Vm};

use self::stacks::{Key, Leaf, Stacks};
use self::timers::{SIGNAL, Timer};
use crate::journal::Journal;

/// The bytes between samples of memory are this fraction of those so far, within bounds.
const MEMORY_SAMPLES: usize = 128;
const MEMORY_INTERVALS: [usize; 2] = [128 << 10, 8 << 20];

static IS_RUNNING: AtomicBool = AtomicBool::new(false);
/// Samplers only try this lock. Time that goes unsampled is added to the thread's next sample.
static STACKS: Mutex<Option<Stacks>> = Mutex::new(None);

thread_local! {
    /// The thread's number, counted from 1.
    static THREAD: Cell<usize> = const { Cell::new(0) };
    /// Its processor time at its last sample.
    static SAMPLED_UNTIL: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

#[derive(Default)]
struct Sampler {
    thread_names: RefCell<Vec<String>>,
    elapsed: Cell<Duration>,
    allocated: Cell<usize>,
    /// The bytes in small blocks since the last sample of them, and how many make the next one due.
    pending: Cell<usize>,
    due: Cell<usize>,
    /// The addresses of the bodies in the stacks' first so many nodes.
    seen: RefCell<(HashSet<usize>, usize)>,
}

/// A thread's part. It ends with the thread.
#[derive(Default)]
struct Sampled(OnceCell<(usize, i32, Option<Timer>)>);

impl Sampled {
    /// `threading` names a thread only after it has started.
    fn note_name(&self, vm: &Vm) {
        let Some(&(number, id, _)) = self.0.get().filter(|(number, ..)| *number > 1) else { return };
        if let Ok(name) = std::fs::read(format!("/proc/self/task/{id}/comm")) {
            vm.state::<Sampler>().thread_names.borrow_mut()[number - 1] =
                String::from_utf8_lossy(&name).trim_end().into();
        }
    }
}

impl Drop for Sampled {
    fn drop(&mut self) {
        self.note_name(Vm::current());
    }
}

fn start_thread(vm: &Vm) {
    if !IS_RUNNING.load(Relaxed) {
        return;
    }
    let mut names = vm.state::<Sampler>().thread_names.borrow_mut();
    // A thread that C started gets a new state for each callback.
    if THREAD.get() == 0 {
        let name = if names.is_empty() { "MainThread" } else { "thread" };
        names.push(name.into());
        THREAD.set(names.len());
    }
    SAMPLED_UNTIL.set(timers::thread_time());
    // SAFETY: the call has no preconditions.
    let id = unsafe { libc::gettid() };
    vm.thread_state::<Sampled>().0.get_or_init(|| (THREAD.get(), id, Timer::start(id)));
}

fn with_stacks(action: impl FnOnce(&mut Stacks, &Vm)) {
    if let Some(vm) = Vm::try_current().filter(|_| IS_RUNNING.load(Relaxed) && THREAD.get() != 0)
        && let Ok(mut stacks) = STACKS.try_lock()
        && let Some(stacks) = &mut *stacks
    {
        // SAFETY: it is this thread's own `errno`, which the interrupted code may be about to read.
        let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
        action(stacks, vm);
        // SAFETY: as above.
        unsafe { *errno = before };
    }
}

extern "C" fn sample_time(_: i32, _: *mut libc::siginfo_t, context: &libc::ucontext_t) {
    with_stacks(|stacks, vm| {
        #[cfg(target_arch = "x86_64")]
        let [counter, stack] =
            [libc::REG_RIP, libc::REG_RSP].map(|index| context.uc_mcontext.gregs[index as usize] as usize);
        #[cfg(target_arch = "aarch64")]
        let [counter, stack] = [context.uc_mcontext.pc, context.uc_mcontext.sp].map(|word| word as usize);
        let is_collecting = vm.holds_lock() && vm.interpreter.collector.is_collecting.load(Relaxed);
        let leaf = if is_collecting { Leaf::Collector } else { Leaf::Code { counter, stack } };
        let now = timers::thread_time();
        stacks.add(vm, THREAD.get(), leaf, now.saturating_sub(SAMPLED_UNTIL.replace(now)).as_nanos() as u64);
    });
}

/// A large block is a sample by itself. Small ones take turns, at random, to stand for the others.
fn sample_memory(mut bytes: usize) {
    let sampler = Vm::current().state::<Sampler>();
    sampler.allocated.update(|total| total.saturating_add(bytes));
    let interval = (sampler.allocated.get() / MEMORY_SAMPLES).clamp(MEMORY_INTERVALS[0], MEMORY_INTERVALS[1]);
    if bytes < interval {
        sampler.pending.update(|pending| pending + bytes);
        if sampler.pending.get() <= sampler.due.get() {
            return;
        }
        sampler.due.set(fastrand::usize(..2 * interval));
        bytes = sampler.pending.take();
    }
    with_stacks(|stacks, vm| stacks.add(vm, THREAD.get(), Leaf::Memory, bytes as u64));
}

pub fn start(vm: &Vm, measures_memory: bool) {
    *STACKS.lock().unwrap() = Some(Stacks::new());
    IS_RUNNING.store(true, Relaxed);
    // SAFETY: the action is initialised, and its handler does only what is safe in a signal.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (sample_time as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(SIGNAL, &raw const action, std::ptr::null_mut());
    }
    let threads = &vm.interpreter.threads;
    threads.start_handler.set(Some(start_thread));
    threads.fork_handlers.borrow_mut().push(|_| IS_RUNNING.store(false, Relaxed));
    start_thread(vm);
    if measures_memory {
        vm.heap().start_meter(sample_memory);
    }
}

/// Whether any sample has a frame of the body at this address.
pub fn has_seen(vm: &Vm, address: usize) -> bool {
    let (bodies, count) = &mut *vm.state::<Sampler>().seen.borrow_mut();
    // The thread that has the lock may be gone, after a fork.
    let Ok(stacks) = STACKS.try_lock() else { return true };
    for node in stacks.as_ref().map_or(&[][..], |stacks| &stacks.nodes[*count..]) {
        *count += 1;
        if let Key::Interpreted(body, _) | Key::Compiled(body, _) = node.key {
            bodies.insert(body);
        }
    }
    bodies.contains(&address)
}

pub fn stop(vm: &Vm) {
    IS_RUNNING.store(false, Relaxed);
    vm.state::<Sampler>().elapsed.set(Journal::of(vm).elapsed());
    vm.interpreter.threads.all().into_iter().for_each(|thread| thread.thread_state::<Sampled>().note_name(vm));
}

pub fn results(vm: &Vm) -> Result<Value> {
    let stacks = STACKS.lock().unwrap().take_if(|_| !IS_RUNNING.load(Relaxed));
    let stacks = stacks.ok_or_else(|| vm.runtime_error("the sampler has no results"))?;
    let (sampler, tree) = (vm.state::<Sampler>(), resolve::Tree::of(vm, &stacks));
    let names = sampler.thread_names.take();
    record!(vm, {
        elapsed: sampler.elapsed.get().as_secs_f64(),
        compile_time: Journal::of(vm).compile_time().as_secs_f64(),
        count: stacks.time_samples,
        threads: names.iter().map(|name| imugi_core::Str::new(vm, name).into()).collect::<Vec<Value>>(),
        nodes: tree.to_values(vm),
    })
}
