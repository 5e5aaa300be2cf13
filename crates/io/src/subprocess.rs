//! `_posixsubprocess`: starts the child processes of `subprocess`.

use std::ffi::c_char;
use std::io::{Error, Result as IoResult};

use imugi_core::{Module, Result, Value, Vm, function, functions};

use crate::FsPath;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![fork_exec]);
    Ok(())
}

/// Everything that the child needs, converted before the fork.
struct Child {
    arguments: Vec<FsPath>,
    /// The paths to try, in order.
    executables: Vec<FsPath>,
    environment: Option<Vec<FsPath>>,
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

fn pointers(strings: &[FsPath]) -> Vec<*const c_char> {
    strings.iter().map(FsPath::as_ptr).chain([std::ptr::null()]).collect()
}

fn close_range(first: i32, last: i32) {
    if first <= last && attempt!(syscall(libc::SYS_close_range, first, last, 0)).is_err() {
        let limit = attempt!(sysconf(libc::_SC_OPEN_MAX)).unwrap_or(256);
        (first..=last).take_while(|&fd| i64::from(fd) < limit).for_each(|fd| drop(attempt!(close(fd))));
    }
}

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
        let (arguments, environment) = (pointers(&self.arguments), self.environment.as_deref().map(pointers));
        let is_missing = |error: &Error| matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR));
        let errors = self.executables.iter().filter_map(|path| match &environment {
            Some(environment) => attempt!(execve(path.as_ptr(), arguments.as_ptr(), environment.as_ptr())).err(),
            None => attempt!(execv(path.as_ptr(), arguments.as_ptr())).err(),
        });
        let error = errors.reduce(|earlier, later| if is_missing(&earlier) { later } else { earlier });
        error.unwrap_or_else(|| Error::from_raw_os_error(libc::ENOENT))
    }

    /// Becomes the new program, or fails with the report that `subprocess` reads from the error pipe.
    fn run(&self, vm: &Vm) -> Result<std::convert::Infallible, String> {
        let report = |stage| move |error: Error| format!("OSError:{:x}:{stage}", error.raw_os_error().unwrap_or(0));
        self.connect_streams().map_err(report("noexec"))?;
        self.directory
            .as_ref()
            .map(|path| attempt!(chdir(path.as_ptr())))
            .transpose()
            .map_err(report("noexec:chdir"))?;
        self.set_attributes().map_err(report("noexec"))?;
        if self.hook.as_ref().is_some_and(|hook| vm.call(hook, &[]).is_err()) {
            return Err("SubprocessError:0:Exception occurred in preexec_fn.".into());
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
    let int = |value: &Value| vm.to_bounded(value, i32::MIN.into(), i32::MAX.into(), "int").map(|number| number as i32);
    let id = |value: Value| vm.to_bounded(&value, 0, u32::MAX.into(), "unsigned int").map(|number| number as u32);
    let paths = |list: &Value| vm.iterate(list)?.map(|item| FsPath::new(vm, &item?)).collect::<Result<Vec<_>>>();
    let child = Child {
        arguments: given(arguments).as_ref().map(paths).transpose()?.unwrap_or_default(),
        executables: paths(executables)?,
        environment: given(environment).as_ref().map(paths).transpose()?,
        directory: given(directory).map(|path| FsPath::new(vm, &path)).transpose()?,
        closes_others: vm.is_true(close_fds)?,
        kept: vm.iterate(kept)?.map(|fd| int(&fd?)).collect::<Result<_>>()?,
        streams: [int(stdin)?, int(stdout)?, int(stderr)?],
        parent_ends: [int(to_stdin)?, int(from_stdout)?, int(from_stderr)?, int(from_error_pipe)?],
        error_pipe: int(error_pipe)?,
        restores_signals: vm.is_true(restore_signals)?,
        starts_session: vm.is_true(new_session)?,
        process_group: int(process_group)?,
        umask: int(umask)?,
        group: given(group).map(id).transpose()?,
        groups: given(groups).map(|list| vm.iterate(&list)?.map(|group| id(group?)).collect()).transpose()?,
        user: given(user).map(id).transpose()?,
        hook: given(hook),
    };
    if !child.kept.is_sorted_by(|low, high| low < high) || child.kept.first().is_some_and(|&fd| fd < 0) {
        return Err(vm.value_error("bad value(s) in fds_to_keep"));
    }
    let process = system!(vm, fork())?;
    if process == 0 {
        let Err(report) = child.run(vm);
        _ = attempt!(write(child.error_pipe, report.as_ptr().cast(), report.len()));
        // SAFETY: the call takes a number.
        unsafe { libc::_exit(255) }
    }
    Ok(process)
}
