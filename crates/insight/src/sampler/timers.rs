//! Signals a thread as it uses processor time. A thread that waits is never signalled, so no system call is cut short.

use std::ptr::null_mut;
use std::time::Duration;

/// Programs seldom use it, and it is ignored by default, as after `exec`.
pub const SIGNAL: i32 = libc::SIGURG;
/// A prime, so as not to keep step with anything periodic.
const PERIOD_NANOSECONDS: u64 = 1_999_993;

/// It fires only at the scheduler's tick, every 1 to 10 ms. A timer with an interrupt of its own would keep to the
/// period, but slows programs by several percent in a virtual machine.
pub struct Timer {
    process: u32,
    id: libc::timer_t,
}

pub fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the result has room.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Timer {
    /// `thread` is the caller's id.
    pub fn start(thread: i32) -> Option<Timer> {
        let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD_NANOSECONDS as _ };
        let (setting, mut id) = (libc::itimerspec { it_interval: period, it_value: period }, null_mut());
        // SAFETY: every structure is initialised, and outlives its call.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = thread;
            (libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut event, &raw mut id) == 0).then_some(())?;
            libc::timer_settime(id, 0, &raw const setting, null_mut());
        }
        Some(Timer { process: std::process::id(), id })
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // A forked child does not inherit it.
        if self.process == std::process::id() {
            // SAFETY: the timer is this value's own.
            unsafe { libc::timer_delete(self.id) };
        }
    }
}
