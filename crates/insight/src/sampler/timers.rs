//! Signals a thread as it uses processor time. A thread that waits is never signalled, so no system call is cut short.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

/// Programs seldom use it, and it is ignored by default, as after `exec`.
pub const SIGNAL: i32 = libc::SIGURG;
/// A prime, so as not to keep step with anything periodic.
const PERIOD_NANOSECONDS: u64 = 1_999_993;
const PAGE: usize = 4096;

/// A POSIX timer sees time in the kernel too, but fires only at the scheduler's tick, which may be 10 ms. A performance
/// event keeps to the period, where the system allows one.
pub struct Timers {
    process: u32,
    coarse: Option<libc::timer_t>,
    /// A mapping that keeps the event alive, so that the program sees no descriptor.
    fine: Option<*mut libc::c_void>,
}

/// The first version of `perf_event_attr`.
#[repr(C)]
#[derive(Default)]
struct EventAttributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    formats: [u64; 2],
    flags: u64,
    rest: [u64; 2],
}

pub fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the result has room.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn start_coarse(thread: i32) -> Option<libc::timer_t> {
    let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD_NANOSECONDS as _ };
    let (setting, mut timer) = (libc::itimerspec { it_interval: period, it_value: period }, null_mut());
    // SAFETY: every structure is initialised, and outlives its call.
    unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, SIGNAL, thread);
        (libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut event, &raw mut timer) == 0).then_some(())?;
        libc::timer_settime(timer, 0, &raw const setting, null_mut());
    }
    Some(timer)
}

fn start_fine(thread: i32) -> Option<*mut libc::c_void> {
    const TYPE_SOFTWARE: u32 = 1;
    const COUNT_TASK_CLOCK: u64 = 1;
    const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 1 << 5 | 1 << 6;
    const FLAG_CLOEXEC: u64 = 8;
    const F_SETSIG: i32 = 10;
    const F_SETOWN_EX: i32 = 15;
    const F_OWNER_TID: i32 = 0;
    let attributes = EventAttributes {
        kind: TYPE_SOFTWARE,
        size: size_of::<EventAttributes>() as u32,
        config: COUNT_TASK_CLOCK,
        sample_period: PERIOD_NANOSECONDS,
        flags: EXCLUDE_KERNEL_AND_HYPERVISOR,
        ..EventAttributes::default()
    };
    // SAFETY: the structures have the kernel's layouts, and the descriptor and the mapping are new.
    unsafe {
        let opened = libc::syscall(libc::SYS_perf_event_open, &raw const attributes, thread, -1, -1, FLAG_CLOEXEC);
        let event = (opened >= 0).then(|| OwnedFd::from_raw_fd(opened as i32))?;
        let (descriptor, owner) = (event.as_raw_fd(), [F_OWNER_TID, thread]);
        let is_ready = libc::fcntl(descriptor, F_SETSIG, SIGNAL) == 0
            && libc::fcntl(descriptor, F_SETOWN_EX, &raw const owner) == 0
            && libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC) == 0;
        let map = || libc::mmap(null_mut(), PAGE, libc::PROT_READ, libc::MAP_SHARED, descriptor, 0);
        is_ready.then(map).filter(|&mapping| mapping != libc::MAP_FAILED)
    }
}

static OPENER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

/// Python warns of a fork in a process that has threads.
extern "C" fn await_opener() {
    let opener = OPENER.lock().unwrap().take();
    opener.map(JoinHandle::join);
}

/// The kernel sleeps for 10 to 30 ms when it opens its first event, so another thread does that. It has a table of
/// descriptors to itself. The event lasts as long as the process.
fn start_fine_elsewhere(thread: i32) {
    *OPENER.lock().unwrap() = imugi_core::background::spawn(move || {
        // SAFETY: with this flag, the other threads keep their descriptors.
        if unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) } == 0 {
            start_fine(thread);
        }
    });
    // SAFETY: the handler is an ordinary function that stays loaded.
    unsafe { libc::pthread_atfork(Some(await_opener), None, None) };
}

impl Timers {
    /// `thread` is the caller's id.
    pub fn start(thread: i32, is_first: bool) -> Timers {
        if is_first {
            start_fine_elsewhere(thread);
        }
        let fine = if is_first { None } else { start_fine(thread) };
        Timers { process: std::process::id(), coarse: start_coarse(thread), fine }
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        // A forked child inherits neither.
        if self.process == std::process::id() {
            // SAFETY: both are this value's own.
            unsafe {
                self.coarse.map(|timer| libc::timer_delete(timer));
                self.fine.map(|mapping| libc::munmap(mapping, PAGE));
            }
        }
    }
}
