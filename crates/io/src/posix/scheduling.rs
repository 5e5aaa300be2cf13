//! Priorities, scheduling policies and processor affinity.

use imugi_core::{
    Header, Native, Obj, Object, Result, Tuple, Type, Value, Vm, class, function, functions, methods, name,
};
use system::{Plain, to_int};

pub static FUNCTIONS: &[&Native] = functions![
    nice,
    getpriority,
    setpriority,
    sched_yield,
    sched_get_priority_min,
    sched_get_priority_max,
    sched_getscheduler,
    sched_setscheduler,
    sched_getparam,
    sched_setparam,
    sched_rr_get_interval,
    sched_getaffinity,
    sched_setaffinity,
];

/// The parameters of a scheduling policy.
#[class(name = "posix.sched_param", methods = [PARAMETERS], gc)]
pub struct Parameters {
    priority: Value,
}

#[methods(PARAMETERS)]
impl Parameters {
    #[method(signature = "(sched_priority)")]
    fn __new__(_class: &Type, vm: &Vm, priority: Value) -> Obj<Parameters> {
        vm.alloc(Parameters { head: Header::new(), priority })
    }

    #[getter]
    fn sched_priority(&self) -> Value {
        self.priority.clone()
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, index: &Value) -> Result<Value> {
        vm.get_item(Tuple::new(vm, [self.priority.clone()]).as_value(), index)
    }

    #[method]
    fn __len__(&self) -> usize {
        1
    }

    #[method]
    fn __eq__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let Some(other) = other.downcast::<Parameters>() else { return Ok(Value::not_implemented()) };
        vm.equal(&self.priority, &other.priority).map(Value::from)
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.hash_items(std::slice::from_ref(&self.priority))
    }

    #[method(signature = "(*, sched_priority=<unrepresentable>)")]
    fn __replace__(&self, vm: &Vm, priority: Option<Value>) -> Obj<Parameters> {
        Parameters::__new__(self.class(), vm, priority.unwrap_or_else(|| self.priority.clone()))
    }

    #[method]
    fn __reduce__(&self) -> (Value, (Value,)) {
        (self.class().into(), (self.priority.clone(),))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(format!("posix.sched_param(sched_priority={})", vm.repr(&self.priority)?))
    }
}

pub fn parse_parameters(vm: &Vm, parameters: &Value) -> Result<libc::sched_param> {
    let given = parameters.downcast::<Parameters>().ok_or_else(|| vm.type_error("must have a sched_param object"))?;
    Ok(libc::sched_param { sched_priority: to_int(vm, &given.priority)? })
}

/// Adds to the process's niceness, and returns the new one.
#[function]
fn nice(vm: &Vm, increment: i32) -> Result<i64> {
    let niceness = getpriority(vm, libc::PRIO_PROCESS, 0)? as i32;
    setpriority(vm, libc::PRIO_PROCESS, 0, niceness.saturating_add(increment))?;
    getpriority(vm, libc::PRIO_PROCESS, 0)
}

/// The niceness of a process, a process group or a user.
#[function(signature = "(which, who)")]
fn getpriority(vm: &Vm, which: u32, who: i32) -> Result<i64> {
    // The kernel's own form is never negative, so it cannot be mistaken for an error.
    system!(vm, syscall(libc::SYS_getpriority, which, who)).map(|priority| 20 - priority)
}

/// Sets the niceness of a process, a process group or a user.
#[function(signature = "(which, who, priority)")]
fn setpriority(vm: &Vm, which: u32, who: i32, priority: i32) -> Result<()> {
    system!(vm, setpriority(which, who as u32, priority)).map(drop)
}

/// Lets other threads and processes run.
#[function]
fn sched_yield(vm: &Vm) -> Result<()> {
    system!(vm, sched_yield()).map(drop)
}

/// The lowest priority of a policy.
#[function(signature = "(policy)")]
fn sched_get_priority_min(vm: &Vm, policy: i32) -> Result<i32> {
    system!(vm, sched_get_priority_min(policy))
}

/// The highest priority of a policy.
#[function(signature = "(policy)")]
fn sched_get_priority_max(vm: &Vm, policy: i32) -> Result<i32> {
    system!(vm, sched_get_priority_max(policy))
}

/// A process's scheduling policy.
#[function]
fn sched_getscheduler(vm: &Vm, pid: i32) -> Result<i32> {
    system!(vm, sched_getscheduler(pid))
}

/// Sets a process's scheduling policy and its parameters.
#[function]
fn sched_setscheduler(vm: &Vm, pid: i32, policy: i32, param: &Value) -> Result<()> {
    let parameters = parse_parameters(vm, param)?;
    system!(vm, sched_setscheduler(pid, policy, &raw const parameters)).map(drop)
}

/// A process's scheduling parameters.
#[function]
fn sched_getparam(vm: &Vm, pid: i32) -> Result<Obj<Parameters>> {
    let mut parameters = libc::sched_param { sched_priority: 0 };
    system!(vm, sched_getparam(pid, &raw mut parameters))?;
    Ok(vm.alloc(Parameters { head: Header::new(), priority: parameters.sched_priority.into() }))
}

/// Sets a process's scheduling parameters.
#[function]
fn sched_setparam(vm: &Vm, pid: i32, param: &Value) -> Result<()> {
    let parameters = parse_parameters(vm, param)?;
    system!(vm, sched_setparam(pid, &raw const parameters)).map(drop)
}

/// The length of a process's turn under round-robin scheduling, in seconds.
#[function]
fn sched_rr_get_interval(vm: &Vm, pid: i32) -> Result<f64> {
    let mut turn = libc::timespec::zeroed();
    system!(vm, sched_rr_get_interval(pid, &raw mut turn)).map(|_| turn.tv_sec as f64 + turn.tv_nsec as f64 * 1e-9)
}

/// The most processors that Linux can be built for.
const MOST_PROCESSORS: usize = 8192;

/// The set of processors that a process may run on.
#[function]
fn sched_getaffinity(vm: &Vm, pid: i32) -> Result<Value> {
    let mut mask = [0_u64; MOST_PROCESSORS / 64];
    system!(vm, sched_getaffinity(pid, size_of_val(&mask), mask.as_mut_ptr().cast()))?;
    let members = (0..MOST_PROCESSORS).filter(|number| mask[number / 64] >> (number % 64) & 1 != 0);
    let members = Tuple::new(vm, members.map(Value::from).collect::<Vec<_>>());
    vm.call(&vm.builtins().get_str(name!("set")).unwrap_or_default(), &[members.into()])
}

/// Sets the processors that a process may run on.
#[function]
fn sched_setaffinity(vm: &Vm, pid: i32, mask: &Value) -> Result<()> {
    let mut bits = [0_u64; MOST_PROCESSORS / 64];
    for number in vm.iterate(mask)? {
        let number = to_int(vm, &number?)?;
        let number = usize::try_from(number).map_err(|_| vm.value_error("negative CPU number"))?;
        if let Some(word) = bits.get_mut(number / 64) {
            *word |= 1 << (number % 64);
        }
    }
    system!(vm, sched_setaffinity(pid, size_of_val(&bits), bits.as_ptr().cast())).map(drop)
}
