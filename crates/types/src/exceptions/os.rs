//! `OSError`.

use imugi_core::*;

use super::base::{describe, initialize, reduce, state};

const WRITTEN: &str = "_characters_written";

fn class_for(errno: i32) -> &'static Type {
    match errno {
        libc::EAGAIN | libc::EALREADY | libc::EINPROGRESS => &exc::BlockingIOError,
        libc::EPIPE | libc::ESHUTDOWN => &exc::BrokenPipeError,
        libc::ECHILD => &exc::ChildProcessError,
        libc::ECONNABORTED => &exc::ConnectionAbortedError,
        libc::ECONNREFUSED => &exc::ConnectionRefusedError,
        libc::ECONNRESET => &exc::ConnectionResetError,
        libc::EEXIST => &exc::FileExistsError,
        libc::ENOENT => &exc::FileNotFoundError,
        libc::EISDIR => &exc::IsADirectoryError,
        libc::ENOTDIR => &exc::NotADirectoryError,
        libc::EINTR => &exc::InterruptedError,
        libc::EACCES | libc::EPERM => &exc::PermissionError,
        libc::ESRCH => &exc::ProcessLookupError,
        libc::ETIMEDOUT => &exc::TimeoutError,
        _ => &exc::OSError,
    }
}

/// A subclass that overrides only `__init__` may take other arguments, so they are not parsed until then.
fn parses_in_init(class: &Type) -> bool {
    let inherits = |special| class.slot(special) == exc::OSError.slot(special);
    inherits(Special::New) && !inherits(Special::Init)
}

fn parse(vm: &Vm, error: &Exception, args: Args<'_>) -> Result<()> {
    initialize(vm, error, args)?;
    let all = args.positional();
    if !(2..=5).contains(&all.len()) {
        return Ok(());
    }
    error.set_member("errno", all[0].clone());
    error.set_member("strerror", all[1].clone());
    match all.get(2).filter(|file| !file.is_none()) {
        Some(count)
            if error.class().is(&exc::BlockingIOError)
                && (count.class().has(Special::Index) || count.class().has(Special::Float)) =>
        {
            error.set_member(WRITTEN, vm.to_index(count, &exc::ValueError)?.into());
        }
        Some(file) => {
            error.set_member("filename", file.clone());
            all.get(4).filter(|file| !file.is_none()).inspect(|&file| error.set_member("filename2", file.clone()));
            error.args.set(Tuple::from_slice(vm, &all[..2]));
        }
        None => {}
    }
    Ok(())
}

fn given(error: &Exception, name: &str) -> Option<Value> {
    error.member(name)?.get()
}

#[methods(METHODS)]
impl Exception {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Exception>> {
        let errno = match args.positional() {
            [errno, _, rest @ ..] if rest.len() <= 3 && class.is(&exc::OSError) => errno.as_i64(),
            _ => None,
        };
        let class = errno.and_then(|errno| i32::try_from(errno).ok()).map_or(class, |errno| class_for(errno));
        let error = Exception::new(vm, class, Tuple::empty().to_obj());
        if parses_in_init(class) { Ok(error) } else { parse(vm, &error, args).map(|()| error) }
    }

    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        if parses_in_init(self.class()) { parse(vm, self, args) } else { Ok(()) }
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        if given(self, "filename").or(given(self, "errno").and(given(self, "strerror"))).is_none() {
            return describe(vm, self);
        }
        let mut result = TextBuilder::from(format!("[Errno {}] ", vm.str(&self.get_member("errno"))?).as_str());
        result.push_text(vm.str(&self.get_member("strerror"))?.text());
        for (separator, file) in [(": ", "filename"), (" -> ", "filename2")] {
            let Some(file) = given(self, file) else { break };
            result.push_str(separator);
            result.push_text(vm.repr(&file)?.text());
        }
        Ok(Str::from_text(vm, result.as_text()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        let mut args = self.args.get().items().to_vec();
        if let (2, Some(file)) = (args.len(), given(self, "filename")) {
            args.push(file);
            args.extend(given(self, "filename2").into_iter().flat_map(|file| [Value::none(), file]));
        }
        reduce(vm, self, Tuple::new(vm, args), state(vm, self, &[]))
    }

    #[getter]
    fn characters_written(&self, vm: &Vm) -> Result<Value> {
        given(self, WRITTEN).ok_or_else(|| vm.attribute_error("characters_written"))
    }

    #[setter]
    fn set_characters_written(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        match value {
            Some(count) => self.set_member(WRITTEN, vm.to_index(count, &exc::ValueError)?.into()),
            None => {
                _ = self
                    .member(WRITTEN)
                    .and_then(Field::take)
                    .ok_or_else(|| vm.attribute_error("characters_written"))?
            }
        }
        Ok(())
    }
}
