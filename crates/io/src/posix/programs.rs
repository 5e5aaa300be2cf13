//! Running other programs, in this process or in a new one.

use imugi_core::{Bytes, List, Native, Result, Tuple, Value, Vm, function, functions, name};
use system::{FsPath, Plain, Target, check_code, pointers, to_int};

pub static FUNCTIONS: &[&Native] = functions![execv, execve, posix_spawn, posix_spawnp, run_shell];

fn parse_arguments(vm: &Vm, argv: &Value, what: &str) -> Result<Vec<FsPath>> {
    if argv.downcast::<List>().is_none() && argv.downcast::<Tuple>().is_none() {
        return Err(vm.type_error(format!("{what} must be a tuple or list")));
    }
    let arguments = vm.to_tuple(argv)?.items().iter().map(|item| FsPath::new(vm, item)).collect::<Result<Vec<_>>>()?;
    match arguments.first().map(FsPath::as_bytes) {
        None => Err(vm.value_error(format!("{what} must not be empty"))),
        Some([]) => Err(vm.value_error(format!("{what} first element cannot be empty"))),
        Some(_) => Ok(arguments),
    }
}

fn parse_environment(vm: &Vm, environment: &Value, caller: &str) -> Result<Vec<FsPath>> {
    let Some(keys) = vm.get_optional_attr(environment, name!("keys"))? else {
        return Err(vm.type_error(format!("{caller}: environment must be a mapping object")));
    };
    let keys = vm.to_tuple(&vm.call(&keys, &[])?)?;
    let values = vm.to_tuple(&vm.call_method(environment, name!("values"), &[])?)?;
    let entries = keys.items().iter().zip(values.items()).map(|(key, value)| {
        let (key, value) = (FsPath::new(vm, key)?, FsPath::new(vm, value)?);
        if key.as_bytes().get(1..).is_none_or(|rest| rest.contains(&b'=')) {
            return Err(vm.value_error("illegal environment variable name"));
        }
        FsPath::new(vm, Bytes::new(vm, &[key.as_bytes(), b"=", value.as_bytes()].concat()).as_value())
    });
    entries.collect()
}

fn check_exec(vm: &Vm) -> Result<()> {
    let is_allowed = vm.interpreter.permissions.get().exec;
    if is_allowed { Ok(()) } else { Err(vm.runtime_error("exec not supported for isolated subinterpreters")) }
}

/// Replaces this process's program.
#[function]
fn execv(vm: &Vm, path: FsPath, argv: &Value) -> Result<()> {
    check_exec(vm)?;
    let arguments = parse_arguments(vm, argv, "execv() arg 2")?;
    audit!(vm, "os.exec", &path, argv, ())?;
    system!(vm, execv(path.as_ptr(), pointers(&arguments).as_ptr()), &path.object).map(drop)
}

/// Replaces this process's program and environment.
#[function(signature = "(path, argv, env)")]
fn execve(vm: &Vm, path: Target, argv: &Value, env: &Value) -> Result<()> {
    check_exec(vm)?;
    let (arguments, environment) = (parse_arguments(vm, argv, "execve: argv")?, parse_environment(vm, env, "execve")?);
    audit!(vm, "os.exec", &path, argv, env)?;
    let (arguments, environment) = (pointers(&arguments), pointers(&environment));
    match path {
        Target::Path(path) => {
            system!(vm, execve(path.as_ptr(), arguments.as_ptr(), environment.as_ptr()), &path.object)
        }
        Target::Descriptor(fd) => system!(vm, fexecve(fd, arguments.as_ptr(), environment.as_ptr()), &fd.into()),
    }
    .map(drop)
}

/// Runs a command in a shell, and returns its wait status.
#[function(name = "system", signature = "(command)")]
fn run_shell(vm: &Vm, command: &Value) -> Result<i32> {
    let command = FsPath::new(vm, command)?;
    audit!(vm, "os.system", command.as_bytes().to_vec())?;
    Ok(vm.unlocked(|| attempt!(system(command.as_ptr()))).unwrap_or(-1))
}

/// Makes one of the calls that prepare a spawn, which return an error number.
macro_rules! prepare {
    ($vm:expr, $function:ident $arguments:tt) => {
        check_code($vm, attempt!($function $arguments).unwrap_or(libc::EINVAL))
    };
}

/// In glibc, zeros are the empty list of actions and the default attributes.
struct Spawn {
    actions: libc::posix_spawn_file_actions_t,
    attributes: libc::posix_spawnattr_t,
    flags: i32,
}

impl Drop for Spawn {
    fn drop(&mut self) {
        _ = attempt!(posix_spawn_file_actions_destroy(&raw mut self.actions));
    }
}

impl Spawn {
    fn add_action(&mut self, vm: &Vm, action: &Value) -> Result<()> {
        let Some([tag, rest @ ..]) = action.downcast::<Tuple>().map(Tuple::items) else {
            return Err(vm.type_error("Each file_actions element must be a non-empty tuple"));
        };
        let (actions, int) = (&raw mut self.actions, |value| to_int(vm, value));
        match (int(tag)?, rest) {
            (0, [fd, path, flags, mode]) => {
                let (fd, path, flags, mode) = (int(fd)?, FsPath::new(vm, path)?, int(flags)?, int(mode)? as u32);
                prepare!(vm, posix_spawn_file_actions_addopen(actions, fd, path.as_ptr(), flags, mode))
            }
            (1, [fd]) => int(fd).and_then(|fd| prepare!(vm, posix_spawn_file_actions_addclose(actions, fd))),
            (2, [fd, copy]) => {
                let (fd, copy) = (int(fd)?, int(copy)?);
                prepare!(vm, posix_spawn_file_actions_adddup2(actions, fd, copy))
            }
            (0, _) => Err(vm.type_error("An open file_action tuple must have 5 elements")),
            (1, _) => Err(vm.type_error("A close file_action tuple must have 2 elements")),
            (2, _) => Err(vm.type_error("A dup2 file_action tuple must have 3 elements")),
            _ => Err(vm.type_error("Unknown file_actions identifier")),
        }
    }

    fn set_scheduler(&mut self, vm: &Vm, scheduler: &Value) -> Result<()> {
        let not_tuple = || vm.type_error("scheduler must be a tuple or None");
        let [policy, parameters] = scheduler.downcast::<Tuple>().ok_or_else(not_tuple)?.items() else {
            return Err(vm.type_error("scheduler tuple must have two elements"));
        };
        let (attributes, parameters) = (&raw mut self.attributes, super::scheduling::parse_parameters(vm, parameters)?);
        if !policy.is_none() {
            let policy = to_int(vm, policy)?;
            self.flags |= libc::POSIX_SPAWN_SETSCHEDULER;
            prepare!(vm, posix_spawnattr_setschedpolicy(attributes, policy))?;
        }
        self.flags |= libc::POSIX_SPAWN_SETSCHEDPARAM;
        prepare!(vm, posix_spawnattr_setschedparam(attributes, &raw const parameters))
    }
}

unsafe extern "C" {
    static environ: *const *mut std::ffi::c_char;
}

macro_rules! spawners {
    ($($name:ident $doc:literal)*) => {$(
        #[doc = $doc]
        #[function(signature = "(path, argv, env, /, *, file_actions=None, setpgroup=None, resetids=False, \
            setsid=False, setsigmask=<unrepresentable>, setsigdef=<unrepresentable>, scheduler=None)")]
        fn $name(
            vm: &Vm,
            path: FsPath,
            argv: &Value,
            env: &Value,
            file_actions: Option<&Value>,
            setpgroup: Option<i32>,
            resetids: bool,
            setsid: bool,
            setsigmask: Option<&Value>,
            setsigdef: Option<&Value>,
            scheduler: Option<&Value>,
        ) -> Result<i32> {
            let spawn = Spawn::new(vm, file_actions, setpgroup, [resetids, setsid], [setsigmask, setsigdef], scheduler)?;
            spawn.start(vm, stringify!($name), &path, argv, env)
        }
    )*};
}
spawners! {
    posix_spawn "Runs a program in a new process, and returns the process's id."
    posix_spawnp "Like posix_spawn, but searches PATH for the program."
}

impl Spawn {
    fn new(
        vm: &Vm,
        actions: Option<&Value>,
        group: Option<i32>,
        [resets_ids, starts_session]: [bool; 2],
        [blocked, restored]: [Option<&Value>; 2],
        scheduler: Option<&Value>,
    ) -> Result<Spawn> {
        let mut spawn = Spawn { actions: Plain::zeroed(), attributes: Plain::zeroed(), flags: 0 };
        if let Some(actions) = actions {
            vm.to_tuple(actions)?.items().iter().try_for_each(|action| spawn.add_action(vm, action))?;
        }
        scheduler.map(|scheduler| spawn.set_scheduler(vm, scheduler)).transpose()?;
        let flags = [
            (group.is_some(), libc::POSIX_SPAWN_SETPGROUP),
            (resets_ids, libc::POSIX_SPAWN_RESETIDS),
            (starts_session, libc::POSIX_SPAWN_SETSID.into()),
            (blocked.is_some(), libc::POSIX_SPAWN_SETSIGMASK),
            (restored.is_some(), libc::POSIX_SPAWN_SETSIGDEF),
        ];
        let flags = flags.into_iter().filter(|flag| flag.0).fold(spawn.flags, |all, flag| all | flag.1);
        let mask = |signals: Option<&Value>| signals.map_or(Ok(Plain::zeroed()), |all| system::signal_mask(vm, all));
        let (attributes, blocked, restored) = (&raw mut spawn.attributes, mask(blocked)?, mask(restored)?);
        prepare!(vm, posix_spawnattr_setpgroup(attributes, group.unwrap_or(0)))?;
        prepare!(vm, posix_spawnattr_setsigmask(attributes, &raw const blocked))?;
        prepare!(vm, posix_spawnattr_setsigdefault(attributes, &raw const restored))?;
        prepare!(vm, posix_spawnattr_setflags(attributes, flags as i16))?;
        Ok(spawn)
    }

    fn start(&self, vm: &Vm, caller: &str, path: &FsPath, argv: &Value, env: &Value) -> Result<i32> {
        let arguments = parse_arguments(vm, argv, &format!("{caller}: argv"))?;
        let environment = (!env.is_none()).then(|| parse_environment(vm, env, caller)).transpose()?;
        audit!(vm, "os.posix_spawn", path, argv, env)?;
        let (arguments, environment, mut process) = (pointers(&arguments), environment.as_deref().map(pointers), 0);
        let spawn = if caller == "posix_spawn" { libc::posix_spawn } else { libc::posix_spawnp };
        // SAFETY: both arrays end in null, and their strings are alive. The lock keeps `putenv` away from `environ`.
        let code = unsafe {
            let environment = environment.as_ref().map_or(environ, |given| given.as_ptr().cast());
            spawn(&mut process, path.as_ptr(), &self.actions, &self.attributes, arguments.as_ptr().cast(), environment)
        };
        if code == 0 { Ok(process) } else { Err(system::raise_code(vm, code, &[&path.object])) }
    }
}
