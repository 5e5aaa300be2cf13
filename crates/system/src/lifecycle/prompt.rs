//! The interactive prompt: `_pyrepl` on a terminal, and otherwise a plain loop that reads a statement and runs it.

use std::io::IsTerminal;

use imugi_bytecode::flags;
use imugi_compiler::{ErrorKind, Mode, Options};
use imugi_core::{Dict, Object, Result, Str, Value, Vm, exc, function, name};

use super::program::{execute, register_source, run_startup_file};
use crate::builtins::read_statement_line;
use crate::{Config, os_text, report, source, sys};

/// Reports an exception and goes on, unless it asks to exit.
pub fn survive<T>(vm: &Vm, result: Result<T>) -> Result<()> {
    if result.is_err() && vm.exception_matches(&exc::SystemExit) {
        return result.map(drop);
    }
    vm.take_exception().map_or(Ok(()), |exception| report::uncaught(vm, &exception))
}

pub fn print_banner(vm: &Vm) {
    report::write_error(vm, &format!("Python {} on linux\n", sys::long_version()));
    if !Config::of(vm).no_site {
        report::write_error(vm, "Type \"help\", \"copyright\", \"credits\" or \"license\" for more information.\n");
    }
}

/// `is_whole_program` says that no script came first.
pub fn run(vm: &Vm, is_whole_program: bool) -> Result<()> {
    let config = Config::of(vm);
    if let Some(path) = config.variable("PYTHONSTARTUP").filter(|_| is_whole_program) {
        let audited = vm.audit("cpython.run_startup", || [os_text(vm, &path).into()]);
        survive(vm, audited.and_then(|()| run_startup_file(vm, path.as_ref())))?;
    }
    if let Some(hook) = sys::optional(vm, name!("__interactivehook__")) {
        let result = vm.audit("cpython.run_interactivehook", || [hook.clone()]).and_then(|()| vm.call(&hook, &[]));
        survive(
            vm,
            result.inspect_err(|_| {
                let exception = vm.take_exception();
                report::write_error(vm, "Failed calling sys.__interactivehook__\n");
                vm.exception.set(exception);
            }),
        )?;
    }
    vm.audit("cpython.run_stdin", || [])?;
    if !std::io::stdin().is_terminal() || config.variable("PYTHON_BASIC_REPL").is_some() {
        return basic_prompt(vm);
    }
    let keywords = Dict::new(vm);
    keywords.set_str(name!("mainmodule"), vm.import("__main__")?);
    keywords.set_str(name!("pythonstartup"), (!is_whole_program && !config.ignore_environment).into());
    vm.call_with_dict(&vm.import_from("_pyrepl.main", "interactive_console")?, &[], Some(&keywords)).map(drop)
}

/// Whether more lines belong to the statement. A compound one goes on until a blank line.
fn is_unfinished(vm: &Vm, text: &str, options: &Options) -> bool {
    let flags = options.flags | flags::ALLOW_INCOMPLETE_INPUT | flags::DONT_IMPLY_DEDENT;
    let options = source::parse_options(vm, &Options { flags, ..*options });
    let failure = |text: &str| {
        imugi_syntax::parse(text, &options, &Default::default(), &mut Vec::new()).err().map(|error| error.kind)
    };
    failure(&text[..text.len() - 1]).is_some() && matches!(failure(text), None | Some(ErrorKind::Incomplete))
}

/// The next statement, or `None` at the end of the input.
fn read_statement(vm: &Vm, options: &Options) -> Result<Option<String>> {
    let mut text = String::new();
    loop {
        let prompt = vm.sys().get_str(if text.is_empty() { name!("ps1") } else { name!("ps2") });
        let prompt = vm.suppress(&exc::Exception, vm.str(&prompt.unwrap_or_else(|| Str::empty().into())))?;
        let line = read_statement_line(vm, &prompt.map_or(Str::empty().into(), Value::from));
        let line = match line {
            Err(raised) if vm.exception_matches(&exc::UnicodeError) => return Err(raised),
            // Input that cannot be read has ended.
            line => vm.suppress(&exc::Exception, line)?,
        };
        let line = line.as_deref().unwrap_or(Str::empty()).utf8(vm)?;
        let Some(line) = line.strip_suffix('\n') else {
            report::write_error(vm, "\n");
            text += line;
            return Ok((!text.trim().is_empty()).then(|| text + "\n"));
        };
        if text.is_empty() && matches!(line.trim_start().chars().next(), None | Some('#')) {
            continue;
        }
        text.extend([line, "\n"]);
        if !is_unfinished(vm, &text, options) {
            return Ok(Some(text));
        }
    }
}

/// Runs the basic interactive prompt.
#[function(name = "_baserepl")]
pub fn basic_prompt(vm: &Vm) -> Result<()> {
    for (name, prompt) in [(name!("ps1"), name!(">>> ")), (name!("ps2"), name!("... "))] {
        vm.sys().set_default(vm, &name.into(), &prompt.into())?;
    }
    let mut options = Options { mode: Mode::Single, optimize: Config::of(vm).optimize, flags: 0 };
    for number in 0.. {
        let Some(statement) = read_statement(vm, &options).transpose() else { break };
        let outcome = statement.and_then(|text| {
            let code = source::compile_text(vm, &text, &Str::new(vm, &format!("<stdin-{number}>")), &options)?;
            options.flags |= code.fields.flags & flags::FUTURE_MASK;
            register_source(vm, &code, &text, name!("<stdin>"))?;
            execute(vm, &code)
        });
        if vm
            .exception
            .get()
            .is_some_and(|error| error.class().is(&exc::KeyboardInterrupt) && !error.traceback.is_set())
        {
            report::write_error(vm, "\n");
            vm.raise_class(&exc::KeyboardInterrupt);
        }
        survive(vm, outcome)?;
    }
    Ok(())
}
