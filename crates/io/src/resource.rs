//! `resource`: the process's limits and usage.

use imugi_core::{Module, Result, Value, Vm, exc, function, functions};
use system::{Constants, Plain, Record, add_constants};

const CONSTANTS: Constants = constants!(
    RLIMIT_AS RLIMIT_CORE RLIMIT_CPU RLIMIT_DATA RLIMIT_FSIZE RLIMIT_MEMLOCK RLIMIT_MSGQUEUE RLIMIT_NICE RLIMIT_NOFILE
    RLIMIT_NPROC RLIMIT_RSS RLIMIT_RTPRIO RLIMIT_RTTIME RLIMIT_SIGPENDING RLIMIT_STACK RLIM_INFINITY RUSAGE_SELF
    RUSAGE_CHILDREN RUSAGE_THREAD RLIMIT_OFILE = 7
);

static USAGE: Record = Record::new(
    "resource.struct_rusage",
    "ru_utime,ru_stime,ru_maxrss,ru_ixrss,ru_idrss,ru_isrss,ru_minflt,ru_majflt,ru_nswap,ru_inblock,ru_oublock,\
     ru_msgsnd,ru_msgrcv,ru_nsignals,ru_nvcsw,ru_nivcsw",
);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![getrlimit, setrlimit, prlimit, getrusage, getpagesize]);
    USAGE.add_to(vm, module)?;
    module.add(vm, "error", exc::OSError.ready())?;
    add_constants(vm, module, CONSTANTS)
}

fn present_limits(limits: libc::rlimit) -> (Value, Value) {
    let present = |limit| if limit == libc::RLIM_INFINITY { Value::from(-1) } else { Value::from(limit) };
    (present(limits.rlim_cur), present(limits.rlim_max))
}

fn parse_limits(vm: &Vm, limits: &Value) -> Result<libc::rlimit> {
    let limits = vm.to_tuple(limits)?;
    let [soft, hard] = limits.items() else { return Err(vm.value_error("expected a tuple of 2 integers")) };
    let convert = |limit| match vm.to_clamped_index(limit)? {
        -1 => Ok(libc::RLIM_INFINITY),
        ..0 => Err(vm.value_error("Cannot convert negative int")),
        _ => vm.to_bounded(limit, 0, u64::MAX.into(), "rlim_t").map(|limit| limit as u64),
    };
    Ok(libc::rlimit { rlim_cur: convert(soft)?, rlim_max: convert(hard)? })
}

/// Returns a process's limits, and sets new ones if they are given.
#[function(signature = "(pid, resource, limits=None, /)")]
fn prlimit(vm: &Vm, pid: i32, resource: i32, limits: Option<&Value>) -> Result<(Value, Value)> {
    getrlimit(vm, resource)?;
    audit!(vm, "resource.prlimit", pid, resource, limits)?;
    let (new, mut old) = (limits.map(|limits| parse_limits(vm, limits)).transpose()?, libc::rlimit::zeroed());
    let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    attempt!(prlimit(pid, resource as _, new, &raw mut old)).map_err(|error| match error.raw_os_error() {
        Some(libc::EINVAL) => vm.value_error("current limit exceeds maximum limit"),
        _ => vm.os_error(&error, &[]),
    })?;
    Ok(present_limits(old))
}

/// The soft and hard limits of a resource.
#[function]
fn getrlimit(vm: &Vm, resource: i32) -> Result<(Value, Value)> {
    let mut limits = libc::rlimit::zeroed();
    attempt!(getrlimit(resource as _, &raw mut limits)).map_err(|_| vm.value_error("invalid resource specified"))?;
    Ok(present_limits(limits))
}

/// Sets the soft and hard limits of a resource.
#[function]
fn setrlimit(vm: &Vm, resource: i32, limits: &Value) -> Result<()> {
    getrlimit(vm, resource)?;
    audit!(vm, "resource.setrlimit", resource, limits)?;
    let limits = parse_limits(vm, limits)?;
    if [libc::RLIMIT_AS, libc::RLIMIT_DATA].contains(&(resource as _)) {
        vm.interpreter.on_memory_limit.get()(vm, limits.rlim_cur as usize);
    }
    attempt!(setrlimit(resource as _, &raw const limits)).map(drop).map_err(|error| match error.raw_os_error() {
        Some(libc::EINVAL) => vm.value_error("current limit exceeds maximum limit"),
        Some(libc::EPERM) => vm.value_error("not allowed to raise maximum limit"),
        _ => vm.os_error(&error, &[]),
    })
}

/// What the process, its children or the thread have used.
#[function]
fn getrusage(vm: &Vm, who: i32) -> Result<Value> {
    let mut used = libc::rusage::zeroed();
    attempt!(getrusage(who, &raw mut used)).map_err(|_| vm.value_error("invalid who parameter"))?;
    present_usage(vm, &used)
}

pub fn present_usage(vm: &Vm, used: &libc::rusage) -> Result<Value> {
    let times = [used.ru_utime, used.ru_stime].map(|time| Value::from(time.tv_sec as f64 + time.tv_usec as f64 * 1e-6));
    let memory = [used.ru_maxrss, used.ru_ixrss, used.ru_idrss, used.ru_isrss, used.ru_minflt, used.ru_majflt];
    let transfers = [used.ru_nswap, used.ru_inblock, used.ru_oublock, used.ru_msgsnd, used.ru_msgrcv];
    let counts = memory.into_iter().chain(transfers).chain([used.ru_nsignals, used.ru_nvcsw, used.ru_nivcsw]);
    USAGE.of(vm, times.into_iter().chain(counts.map(Value::from)))
}

/// The size of a page of memory, in bytes.
#[function]
fn getpagesize(vm: &Vm) -> Result<i64> {
    system!(vm, sysconf(libc::_SC_PAGESIZE))
}
