//! An interpreter's life: start-up, the program, and shutdown.

mod layout;
mod program;
mod prompt;
mod shutdown;
mod startup;

use imugi_core::{Object, Vm, exc, name};
pub(crate) use layout::Layout;
pub use layout::{invoked_path, library_folder};
pub use program::{compile as compile_program, main_globals};
pub(crate) use prompt::basic_prompt;
pub use shutdown::finish;
pub(crate) use startup::core_module;
pub use startup::create_vm;

use crate::report;

/// How the process should end.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Status(i32),
    /// As SIGINT would end it.
    Interrupted,
}

/// Starts the interpreter, runs the configured program, and shuts down.
pub fn run(vm: &'static Vm) -> Exit {
    let started = startup::start(vm).inspect(|()| _ = crate::Config::of(vm).before_program.map(|hook| hook(vm)));
    let exit = started.and_then(|()| program::run(vm)).unwrap_or_else(|_| handle_uncaught(vm));
    if shutdown::finish(vm) { exit } else { Exit::Status(120) }
}

/// Starts an interpreter that has no program of its own. `folder` is the main program's.
pub fn start_subinterpreter(vm: &'static Vm, folder: Option<&std::path::Path>) -> imugi_core::Result<()> {
    startup::start(vm)?;
    folder.map_or(Ok(()), |folder| program::add_first_path(vm, folder))
}

fn handle_uncaught(vm: &Vm) -> Exit {
    let Some(exception) = vm.take_exception() else { return Exit::Status(1) };
    _ = report::flush(vm, name!("stdout"));
    vm.take_exception();
    if exception.class().is_subtype(&exc::SystemExit) {
        let code = vm.get_attr(exception.as_value(), name!("code")).unwrap_or(exception.into());
        return Exit::Status(match code.as_int() {
            Some(status) => status.to_i64().unwrap_or(-1) as i32,
            None if code.is_none() => 0,
            None => {
                let stderr = crate::sys::optional(vm, name!("stderr"));
                let is_written = stderr.is_some_and(|stderr| crate::builtins::write_to(vm, &stderr, &code).is_ok());
                let rest = if is_written {
                    String::new()
                } else {
                    vm.str(&code).map(|text| text.to_string()).unwrap_or_default()
                };
                report::write_error(vm, &(rest + "\n"));
                1
            }
        });
    }
    match report::uncaught(vm, &exception) {
        Ok(()) if exception.class().is_subtype(&exc::KeyboardInterrupt) => Exit::Interrupted,
        Ok(()) => Exit::Status(1),
        Err(_) => handle_uncaught(vm),
    }
}
