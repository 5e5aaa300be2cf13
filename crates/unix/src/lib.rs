//! The small modules that wrap Unix services.

#[macro_use]
extern crate imugi_platform as system;

mod accounts;
mod fcntl;
mod mmap;
mod readline;
mod semaphore;
mod shared_memory;
mod stat;
mod syslog;
mod termios;
mod uuid;

pub static MODULES: &[(&str, imugi_scalars::ModuleInitializer)] = &[
    ("_multiprocessing", semaphore::initialize),
    ("_posixshmem", shared_memory::initialize),
    ("_stat", stat::initialize),
    ("_uuid", uuid::initialize),
    ("fcntl", fcntl::initialize),
    ("grp", accounts::initialize_groups),
    ("mmap", mmap::initialize),
    ("pwd", accounts::initialize_users),
    ("readline", readline::initialize),
    ("syslog", syslog::initialize),
    ("termios", termios::initialize),
];
