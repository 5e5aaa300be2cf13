//! The process, its environment and the machine.

use std::os::unix::ffi::OsStrExt;

use imugi_core::{Bytes, Dict, Native, Obj, Result, Value, Vm, function, functions, name};
use imugi_scalars::fs_decode;
use system::{Descriptor, FsPath, Plain, from_c_string};

use super::records::{TIMES, UNAME};

pub static FUNCTIONS: &[&Native] = functions![
    _create_environ,
    putenv,
    unsetenv,
    _exit,
    abort,
    kill,
    killpg,
    strerror,
    urandom,
    getrandom,
    cpu_count,
    uname,
    times,
    getloadavg,
    setns,
    unshare,
];

/// The environment, as a dict of bytes.
#[function]
pub fn _create_environ(vm: &Vm) -> Result<Obj<Dict>> {
    let environment = Dict::new(vm);
    for (name, value) in std::env::vars_os() {
        environment.set_default(
            vm,
            Bytes::new(vm, name.as_bytes()).as_value(),
            Bytes::new(vm, value.as_bytes()).as_value(),
        )?;
    }
    Ok(environment)
}

/// Sets an environment variable.
#[function]
fn putenv(vm: &Vm, name: &Value, value: &Value) -> Result<()> {
    let (name, value) = (FsPath::new(vm, name)?, FsPath::new(vm, value)?);
    if name.as_bytes().contains(&b'=') {
        return Err(vm.value_error("illegal environment variable name"));
    }
    audit!(vm, "os.putenv", name.as_bytes().to_vec(), value.as_bytes().to_vec())?;
    // The lock is kept, since the environment has none of its own.
    attempt!(setenv(name.as_ptr(), value.as_ptr(), 1)).map(drop).map_err(|error| vm.os_error(&error, &[]))
}

/// Removes an environment variable.
#[function]
fn unsetenv(vm: &Vm, name: &Value) -> Result<()> {
    let name = FsPath::new(vm, name)?;
    audit!(vm, "os.unsetenv", name.as_bytes().to_vec())?;
    attempt!(unsetenv(name.as_ptr())).map(drop).map_err(|error| vm.os_error(&error, &[]))
}

/// Ends the process at once, without cleaning up.
#[function(signature = "(status)")]
fn _exit(status: i32) {
    // SAFETY: the call takes a number.
    unsafe { libc::_exit(status) }
}

/// Ends the process with SIGABRT.
#[function]
fn abort() {
    std::process::abort()
}

/// Sends a signal to a process.
#[function]
fn kill(vm: &Vm, pid: i32, signal: i32) -> Result<()> {
    audit!(vm, "os.kill", pid, signal)?;
    system!(vm, kill(pid, signal))?;
    vm.poll()
}

/// Sends a signal to a process group.
#[function]
fn killpg(vm: &Vm, pgid: i32, signal: i32) -> Result<()> {
    audit!(vm, "os.killpg", pgid, signal)?;
    system!(vm, killpg(pgid, signal))?;
    vm.poll()
}

/// The message for an error number.
#[function]
fn strerror(vm: &Vm, code: i32) -> Value {
    // SAFETY: `strerror` returns a C string.
    unsafe { from_c_string(vm, libc::strerror(code)) }
}

/// Random bytes that are fit for cryptography.
#[function]
fn urandom(vm: &Vm, size: isize) -> Result<Vec<u8>> {
    let size = usize::try_from(size).map_err(|_| vm.value_error("negative argument not allowed"))?;
    vm.check_memory(size, 2)?;
    let (mut bytes, mut filled) = (vec![0_u8; size], 0);
    while filled < size {
        filled += system!(vm, getrandom(bytes[filled..].as_mut_ptr().cast(), size - filled, 0))? as usize;
    }
    Ok(bytes)
}

/// The number of logical processors, or None if it is unknown.
#[function]
fn cpu_count(vm: &Vm) -> Result<Option<i64>> {
    let setting = vm.sys().get_str(name!("_get_cpu_count_config")).map(|get| vm.call(&get, &[])).transpose()?;
    let setting = setting.and_then(|count| count.as_small_int()).filter(|&count| count > 0);
    Ok(setting.or_else(|| attempt!(sysconf(libc::_SC_NPROCESSORS_ONLN)).ok()))
}

/// The names of the operating system and the machine.
#[function]
fn uname(vm: &Vm) -> Result<Value> {
    let mut names = libc::utsname::zeroed();
    system!(vm, uname(&raw mut names))?;
    let fields = [names.sysname, names.nodename, names.release, names.version, names.machine];
    let bytes =
        fields.map(|field| field.into_iter().map(|byte| byte as u8).take_while(|&byte| byte != 0).collect::<Vec<_>>());
    UNAME.of(vm, bytes.map(|field| fs_decode(vm, &field)))
}

/// The processor time of this process and its children, and the elapsed time, in seconds.
#[function]
fn times(vm: &Vm) -> Result<Value> {
    let mut used = libc::tms::zeroed();
    let (elapsed, rate) = (system!(vm, times(&raw mut used))?, system!(vm, sysconf(libc::_SC_CLK_TCK))?);
    let ticks = [used.tms_utime, used.tms_stime, used.tms_cutime, used.tms_cstime, elapsed];
    TIMES.of(vm, ticks.map(|ticks| ticks as f64 / rate as f64))
}

/// At most size random bytes.
#[function(signature = "(size, flags=0)")]
fn getrandom(vm: &Vm, size: isize, flags: u32) -> Result<Vec<u8>> {
    let size = usize::try_from(size).map_err(|_| system::raise_code(vm, libc::EINVAL, &[]))?;
    vm.check_memory(size, 2)?;
    let mut bytes = vec![0_u8; size];
    let count = system!(vm, getrandom(bytes.as_mut_ptr().cast(), size, flags))?;
    bytes.truncate(count as usize);
    Ok(bytes)
}

/// How many processes were ready to run, on average, over the last 1, 5 and 15 minutes.
#[function]
fn getloadavg(vm: &Vm) -> Result<(f64, f64, f64)> {
    let mut averages = [0.0; 3];
    system!(vm, getloadavg(averages.as_mut_ptr(), 3)).map(|_| averages.into())
}

/// Moves the thread into another namespace.
#[function(signature = "(fd, nstype=0)")]
fn setns(vm: &Vm, fd: Descriptor, nstype: i32) -> Result<()> {
    imugi_core::background::finish();
    system!(vm, setns(fd.0, nstype)).map(drop)
}

/// Stops sharing parts of the process's context.
#[function(signature = "(flags)")]
fn unshare(vm: &Vm, flags: i32) -> Result<()> {
    imugi_core::background::finish();
    system!(vm, unshare(flags)).map(drop)
}
