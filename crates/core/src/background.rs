//! A thread for work that touches no object. It exists only while there is some.

use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex};
use std::thread::JoinHandle;

use crate::heap::shortage::memory_limit;

const STACK_SIZE: usize = 16 << 20;

struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    worker: Option<JoinHandle<()>>,
    is_served: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: VecDeque::new(), worker: None, is_served: false });

static HAS_SPARE_PROCESSOR: LazyLock<bool> = LazyLock::new(|| {
    // SAFETY: the handler is an ordinary function that stays loaded.
    unsafe { libc::pthread_atfork(Some(finish), None, None) };
    std::thread::available_parallelism().is_ok_and(|count| count.get() > 1)
});

fn serve() {
    let next = || {
        let mut queue = QUEUE.lock().unwrap();
        queue.is_served = !queue.jobs.is_empty();
        queue.jobs.pop_front()
    };
    std::iter::from_fn(next).for_each(|job| job());
}

/// Signals are for the program's own threads, so this one starts with all of them blocked.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    // SAFETY: both sets are initialised before they are read.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
        let worker = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut());
        worker.ok()
    }
}

/// Runs `job` on the other thread, or at once if there is no processor or thread to be had. It also does so under a
/// limit on memory, because only the program's threads can report a shortage.
pub fn run(job: impl FnOnce() + Send + 'static) {
    if !*HAS_SPARE_PROCESSOR || memory_limit() != usize::MAX {
        return job();
    }
    let mut queue = QUEUE.lock().unwrap();
    queue.jobs.push_back(Box::new(job));
    if !std::mem::replace(&mut queue.is_served, true) {
        queue.worker.take().map(JoinHandle::join);
        queue.worker = spawn(serve);
        if queue.worker.is_none() {
            drop(queue);
            serve();
        }
    }
}

/// Waits until the thread has ended. `fork` does this, as must system calls that refuse a process with threads.
pub extern "C" fn finish() {
    let worker = QUEUE.lock().unwrap().worker.take();
    worker.map(JoinHandle::join);
}
