//! Reports the exceptions that nothing caught.

use imugi_core::{Exception, Field, Header, Obj, Object, Raised, Result, Str, Value, Vm, name};
use imugi_interpreter::{FrameObject, Traceback};

use crate::builtins::write_to;
use crate::records::Record;
use crate::sys;

static UNRAISABLE: Record = Record {
    name: "UnraisableHookArgs",
    fields: &["exc_type", "exc_value", "exc_traceback", "err_msg", "object"],
    visible: 5,
};

/// Calls a method of one of `sys`'s streams, unless that is missing.
fn with_stream(vm: &Vm, stream: &Str, action: impl FnOnce(&Value) -> Result<()>) -> Result<()> {
    vm.sys().get_str(stream).filter(|stream| !stream.is_none()).map_or(Ok(()), |stream| action(&stream))
}

pub fn flush(vm: &Vm, stream: &Str) -> Result<()> {
    with_stream(vm, stream, |stream| vm.call_method(stream, name!("flush"), &[]).map(drop))
}

/// Writes to `sys.stderr`, or straight to the descriptor if that is missing or broken.
pub fn write_error(vm: &Vm, message: &str) {
    let write = |stderr: &Value| write_to(vm, stderr, &crate::text(vm, message));
    if vm.sys().get_str(name!("stderr")).is_none() || with_stream(vm, name!("stderr"), write).is_err() {
        _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
    }
    _ = flush(vm, name!("stderr"));
    vm.take_exception();
}

/// The text that `result` holds, or else the fallback.
fn or_else(vm: &Vm, result: Result<Obj<Str>>, fallback: &str) -> String {
    result.map(|text| text.to_string()).unwrap_or_else(|Raised| {
        vm.take_exception();
        fallback.into()
    })
}

fn source_line(filename: &Str, lineno: i32) -> Option<String> {
    let source = std::fs::read(filename.to_string()).ok()?;
    let line = source.split(|&byte| byte == b'\n').nth(usize::try_from(lineno - 1).ok()?)?;
    Some(String::from_utf8_lossy(line).trim().to_owned())
}

/// A traceback made without running Python.
fn plain_traceback(traceback: Option<Value>) -> String {
    let first = traceback.and_then(|entry| entry.into_obj::<Traceback>().ok());
    let mut report = String::from(if first.is_some() { "Traceback (most recent call last):\n" } else { "" });
    for entry in std::iter::successors(first, |entry| entry.next.get()) {
        let (code, lineno) = (entry.frame.code(), entry.line().map_or(-1, |line| line as i32));
        report += &format!("  File \"{}\", line {lineno}, in {}\n", code.filename.get(), code.fields.name);
        report.extend(source_line(&code.filename.get(), lineno).map(|line| format!("    {line}\n")));
    }
    report
}

/// Prints an exception with its traceback to `sys.stderr`.
pub fn display(vm: &Vm, exception: &Value) {
    if vm.sys().get_str(name!("stderr")).is_some_and(|stderr| stderr.is_none()) {
        return;
    }
    if exception.downcast::<Exception>().is_none() && !exception.is_none() {
        let found = exception.type_name();
        return write_error(
            vm,
            &format!("TypeError: print_exception(): Exception expected for value, {found} found\n"),
        );
    }
    let print = vm.import_from("traceback", "_print_exception_bltin");
    if print.and_then(|print| vm.call(&print, std::slice::from_ref(exception))).is_ok() {
        return write_error(vm, "");
    }
    vm.take_exception();
    let traceback = plain_traceback(exception.downcast::<Exception>().and_then(|exception| exception.traceback.get()));
    let message = or_else(vm, vm.str(exception), "<exception str() failed>");
    let separator = if message.is_empty() { "" } else { ": " };
    write_error(vm, &format!("{traceback}{}{separator}{message}\n", exception.class().dotted_name(vm)));
}

/// The class, the exception and its traceback.
pub fn exception_info(exception: &Exception) -> [Value; 3] {
    [exception.class().into(), exception.into(), exception.traceback.get().unwrap_or_default()]
}

/// Passes an exception to `sys.excepthook`. Fails only if the hook raises `SystemExit`.
pub fn uncaught(vm: &Vm, exception: &Exception) -> Result<()> {
    let info = exception_info(exception);
    let names = [name!("last_type"), name!("last_value"), name!("last_traceback")];
    names.into_iter().zip(info.clone()).for_each(|(name, value)| vm.sys().set_str(name, value));
    vm.sys().set_str(name!("last_exc"), exception.into());
    let hook = vm.sys().get_str(name!("excepthook"));
    if vm.audit("sys.excepthook", || [hook.clone().unwrap_or_default()].into_iter().chain(info.clone())).is_err() {
        if vm.catch(&imugi_core::exc::RuntimeError).is_ok() {
            return Ok(());
        }
        vm.report_unraisable("Exception ignored in audit hook", None);
    }
    match hook.map(|hook| vm.call(&hook, &info)) {
        Some(Ok(_)) => return Ok(()),
        Some(Err(Raised)) if vm.exception_matches(&imugi_core::exc::SystemExit) => return Err(Raised),
        Some(Err(Raised)) => {
            let failure = vm.take_exception().map(Value::from).unwrap_or_default();
            write_error(vm, "Error in sys.excepthook:\n");
            display(vm, &failure);
            write_error(vm, "\nOriginal exception was:\n");
        }
        None if vm.sys().get_str(name!("__excepthook__")).is_none() => {}
        None => write_error(vm, "sys.excepthook is missing\n"),
    }
    display(vm, &info[1]);
    Ok(())
}

fn unraisable_arguments(vm: &Vm, message: &str, object: Option<&Value>) -> Option<Value> {
    let exception = vm.take_exception()?;
    if let Some(frame) = FrameObject::current(vm).filter(|_| !exception.traceback.is_set()) {
        let entry =
            Traceback { head: Header::new(), next: Field::empty(), lasti: frame.lasti() as i32, lineno: -1, frame };
        exception.traceback.set(Some(vm.alloc(entry).into()));
    }
    let message = if message.is_empty() { Value::none() } else { crate::text(vm, message) };
    let values = exception_info(&exception).into_iter().chain([message, object.cloned().unwrap_or_default()]);
    UNRAISABLE.instance(vm, values.collect()).ok()
}

/// Takes the raised exception and passes it to `sys.unraisablehook`.
pub fn unraisable(vm: &Vm, message: &str, object: Option<&Value>) {
    let mut arguments = unraisable_arguments(vm, message, object);
    if let Some(hook) = sys::optional(vm, name!("unraisablehook")) {
        let audited = vm.audit("sys.unraisablehook", || [hook.clone()].into_iter().chain(arguments.clone()));
        arguments = match audited.and_then(|()| vm.call(&hook, arguments.as_slice())) {
            Ok(_) => None,
            Err(Raised) => unraisable_arguments(vm, "Exception ignored in sys.unraisablehook", Some(&hook)),
        };
    }
    _ = arguments.map(|arguments| write_unraisable(vm, &arguments));
    vm.take_exception();
}

/// The default `sys.unraisablehook`.
pub fn write_unraisable(vm: &Vm, arguments: &Value) -> Result<()> {
    let record = arguments.downcast::<imugi_core::Tuple>().map(imugi_core::Tuple::items);
    let (Some([_, exception, traceback, message, object]), true) =
        (record, arguments.class().is(&*UNRAISABLE.class(vm)?))
    else {
        return Err(vm.type_error("sys.unraisablehook argument type must be UnraisableHookArgs"));
    };
    let heading = if message.is_none() { "Exception ignored in".into() } else { vm.str(message)?.to_string() };
    let mut report = match (message.is_none(), object.is_none()) {
        (true, true) => String::new(),
        (false, true) => format!("{heading}:\n"),
        (_, false) => format!("{heading}: {}\n", or_else(vm, vm.repr(object), "<object repr() failed>")),
    };
    report += &plain_traceback(Some(traceback.clone()));
    let text = or_else(vm, vm.str(exception), "<exception str() failed>");
    write_error(vm, &format!("{report}{}: {text}\n", exception.class().dotted_name(vm)));
    Ok(())
}
