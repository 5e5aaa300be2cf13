//! `_posixsubprocess`: starts the child processes of `subprocess`.

use std::ffi::{c_char, c_void};
use std::io::{Cursor, Error, Result as IoResult, Write};

use imugi_core::{Module, Result, Tuple, Value, Vm, exc, function, functions};
use system::{FsPath, Id, Plain, close_range, pointers, to_int};

use crate::posix::fork;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![fork_exec]);
    Ok(())
}

/// Everything that the child needs, converted before the fork.
struct Child {
    arguments: Vec<*const c_char>,
    /// The paths to try, in order.
    executables: Vec<FsPath>,
    environment: Option<Vec<*const c_char>>,
    directory: Option<FsPath>,
    closes_others: bool,
    /// Ascending.
    kept: Vec<i32>,
    /// What becomes standard input, output and error. Here and below, -1 means none.
    streams: [i32; 3],
    parent_ends: [i32; 4],
    error_pipe: i32,
    restores_signals: bool,
    starts_session: bool,
    process_group: i32,
    umask: i32,
    group: Option<u32>,
    groups: Option<Vec<u32>>,
    user: Option<u32>,
    hook: Option<Value>,
}

/// Why a child could not become the new program.
enum Failure {
    /// With what `subprocess` calls the stage.
    System(Error, &'static str),
    Hook,
}

/// The stack of a child that shares its parent's memory.
const STACK_SIZE: usize = 64 << 10;

impl Child {
    fn connect_streams(&self) -> IoResult<()> {
        for &fd in self.kept.iter().filter(|&&fd| fd != self.error_pipe) {
            attempt!(fcntl(fd, libc::F_SETFD, 0))?;
        }
        for fd in self.parent_ends.into_iter().filter(|&fd| fd >= 0) {
            attempt!(close(fd))?;
        }
        // A source below its target would be overwritten before its turn.
        let mut sources = self.streams;
        for (target, source) in (0..).zip(&mut sources) {
            if (0..target).contains(source) {
                *source = attempt!(fcntl(*source, libc::F_DUPFD_CLOEXEC, 3))?;
            }
        }
        for (target, source) in (0..).zip(sources).filter(|&(_, source)| source >= 0) {
            if source == target { attempt!(fcntl(source, libc::F_SETFD, 0)) } else { attempt!(dup2(source, target)) }?;
        }
        Ok(())
    }

    fn set_attributes(&self) -> IoResult<()> {
        if let Ok(mask) = self.umask.try_into() {
            // SAFETY: the call takes a number.
            unsafe { libc::umask(mask) };
        }
        for signal in [libc::SIGPIPE, libc::SIGXFSZ].into_iter().filter(|_| self.restores_signals) {
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        self.starts_session.then(|| attempt!(setsid())).transpose()?;
        (self.process_group >= 0).then(|| attempt!(setpgid(0, self.process_group))).transpose()?;
        self.groups.as_ref().map(|groups| attempt!(setgroups(groups.len(), groups.as_ptr()))).transpose()?;
        self.group.map(|group| attempt!(setregid(group, group))).transpose()?;
        self.user.map(|user| attempt!(setreuid(user, user))).transpose().map(drop)
    }

    /// Returns only if no path could be run, with the first error that is not about a missing file.
    fn execute(&self) -> Error {
        let Child { arguments, environment, .. } = self;
        let is_missing = |error: &Error| matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR));
        let errors = self.executables.iter().filter_map(|path| match environment {
            Some(environment) => attempt!(execve(path.as_ptr(), arguments.as_ptr(), environment.as_ptr())).err(),
            None => attempt!(execv(path.as_ptr(), arguments.as_ptr())).err(),
        });
        let error = errors.reduce(|earlier, later| if is_missing(&earlier) { later } else { earlier });
        error.unwrap_or_else(|| Error::from_raw_os_error(libc::ENOENT))
    }

    fn become_program(&self, run_hook: impl FnOnce() -> bool) -> Result<std::convert::Infallible, Failure> {
        let report = |stage| move |error| Failure::System(error, stage);
        self.connect_streams().map_err(report("noexec"))?;
        self.directory
            .as_ref()
            .map(|path| attempt!(chdir(path.as_ptr())))
            .transpose()
            .map_err(report("noexec:chdir"))?;
        self.set_attributes().map_err(report("noexec"))?;
        if !run_hook() {
            return Err(Failure::Hook);
        }
        if self.closes_others {
            let mut first = 3;
            for &fd in self.kept.iter().filter(|&&fd| fd >= 3) {
                close_range(first, fd - 1);
                first = fd.saturating_add(1);
            }
            close_range(first, i32::MAX);
        }
        Err(report("")(self.execute()))
    }

    /// Becomes the new program, or writes why not to the error pipe. It allocates nothing.
    fn run(&self, run_hook: impl FnOnce() -> bool) -> ! {
        let (Err(failure), mut report) = (self.become_program(run_hook), Cursor::new([0_u8; 64]));
        _ = match failure {
            Failure::System(error, stage) => write!(report, "OSError:{:x}:{stage}", error.raw_os_error().unwrap_or(0)),
            Failure::Hook => write!(report, "SubprocessError:0:Exception occurred in preexec_fn."),
        };
        _ = attempt!(write(self.error_pipe, report.get_ref().as_ptr().cast(), report.position() as usize));
        // SAFETY: the call takes a number.
        unsafe { libc::_exit(255) }
    }

    /// Starts the child in this process's memory, as `vfork` does, which saves copying the page tables.
    fn start_in_place(&self) -> IoResult<i32> {
        extern "C" fn enter(context: *mut c_void) -> i32 {
            // SAFETY: the parent's thread is suspended, so what it passed is alive.
            let (child, mask) = unsafe { &*context.cast::<(&Child, libc::sigset_t)>() };
            // The parent's handlers must not run here, where they would write to its memory.
            for signal in 1..=libc::SIGRTMAX() {
                let mut action = libc::sigaction::zeroed();
                _ = attempt!(sigaction(signal, std::ptr::null(), &raw mut action));
                if std::mem::replace(&mut action.sa_sigaction, libc::SIG_DFL) > libc::SIG_IGN {
                    _ = attempt!(sigaction(signal, &raw const action, std::ptr::null_mut()));
                }
            }
            _ = attempt!(sigprocmask(libc::SIG_SETMASK, mask, std::ptr::null_mut()));
            child.run(|| true)
        }
        let mut stack = Box::<[u128]>::new_uninit_slice(STACK_SIZE / size_of::<u128>());
        let (mut all, mut context) = (libc::sigset_t::zeroed(), (self, libc::sigset_t::zeroed()));
        attempt!(sigfillset(&raw mut all))?;
        attempt!(sigprocmask(libc::SIG_SETMASK, &raw const all, &raw mut context.1))?;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let process = attempt!(clone(enter, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut context).cast()));
        _ = attempt!(sigprocmask(libc::SIG_SETMASK, &raw const context.1, std::ptr::null_mut()));
        process
    }

    fn start(&self, vm: &Vm) -> Result<i32> {
        // The C library changes ids in all of a process's threads, and would take the parent's for the child's.
        let changes_ids = self.user.is_some() || self.group.is_some() || self.groups.is_some();
        let process = match &self.hook {
            Some(_) if vm.interpreter.threads.is_closed() => {
                let message = "preexec_fn not supported at interpreter shutdown";
                return Err(vm.error(&exc::PythonFinalizationError, message));
            }
            Some(_) => fork::with_hooks(vm, || attempt!(fork()))?,
            None if changes_ids => attempt!(fork()).map_err(|error| vm.os_error(&error, &[]))?,
            None => vm.unlocked(|| self.start_in_place()).map_err(|error| vm.os_error(&error, &[]))?,
        };
        if process == 0 {
            self.run(|| self.hook.as_ref().is_none_or(|hook| vm.call(hook, &[]).is_ok()));
        }
        Ok(process)
    }
}

/// Starts a program in a new process, and returns the process's id.
#[function]
fn fork_exec(vm: &Vm, args: &[Value]) -> Result<i32> {
    #[rustfmt::skip]
    let [
        arguments, executables, close_fds, kept, directory, environment, stdin, to_stdin, from_stdout, stdout,
        from_stderr, stderr, from_error_pipe, error_pipe, restore_signals, new_session, process_group, group, groups,
        user, umask, hook,
    ] = args else {
        return Err(vm.type_error(format!("fork_exec expected 22 arguments, got {}", args.len())));
    };
    let given = |value: &Value| (!value.is_none()).then(|| value.clone());
    let int = |value: &Value| to_int(vm, value);
    let id = |value: Value, kind| Id::new(vm, &value, kind).map(|id| id.0);
    let paths = |list: &Value| vm.iterate(list)?.map(|item| FsPath::new(vm, &item?)).collect::<Result<Vec<_>>>();
    let kept = kept.downcast::<Tuple>().ok_or_else(|| vm.type_error("fork_exec() argument 4 must be tuple"))?;
    let kept = kept.items().iter().map(|fd| fd.as_int()?.to_i64()?.try_into().ok().filter(|&fd: &i32| fd >= 0));
    let kept = kept.collect::<Option<Vec<_>>>().filter(|kept| kept.is_sorted_by(|low, high| low < high));
    if !groups.is_none() && groups.downcast::<imugi_core::List>().is_none() {
        return Err(vm.type_error("setgroups argument must be a list"));
    }
    let words = given(arguments).as_ref().map(paths).transpose()?.unwrap_or_default();
    let variables = given(environment).as_ref().map(paths).transpose()?;
    let child = Child {
        arguments: pointers(&words),
        executables: paths(executables)?,
        environment: variables.as_deref().map(pointers),
        directory: given(directory).map(|path| FsPath::new(vm, &path)).transpose()?,
        closes_others: vm.is_true(close_fds)?,
        kept: kept.ok_or_else(|| vm.value_error("bad value(s) in fds_to_keep"))?,
        streams: [int(stdin)?, int(stdout)?, int(stderr)?],
        parent_ends: [int(to_stdin)?, int(from_stdout)?, int(from_stderr)?, int(from_error_pipe)?],
        error_pipe: int(error_pipe)?,
        restores_signals: vm.is_true(restore_signals)?,
        starts_session: vm.is_true(new_session)?,
        process_group: int(process_group)?,
        umask: int(umask)?,
        group: given(group).map(|group| id(group, "gid")).transpose()?,
        groups: given(groups)
            .map(|list| {
                vm.iterate(&list)?
                    .map(|group| id(group?, "gid").map_err(|_| vm.value_error("invalid group id")))
                    .collect()
            })
            .transpose()?,
        user: given(user).map(|user| id(user, "uid")).transpose()?,
        hook: given(hook),
    };
    if child.closes_others && child.error_pipe < 3 {
        return Err(vm.value_error("errpipe_write must be >= 3"));
    }
    audit!(vm, "_posixsubprocess.fork_exec", executables, arguments, environment)?;
    child.start(vm)
}
