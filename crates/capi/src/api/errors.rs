//! Exceptions and warnings.

use imugi_core::Exception;
use imugi_interpreter::Traceback;
use imugi_system::report;

use super::formatting::PyUnicode_FromFormatV;
use super::{call_type, or_none};
use crate::prelude::*;

/// C reads the exception from the thread state.
fn failed(Raised: Raised) -> Returned {
    Returned::of(Err(Raised))
}

/// `value` is an instance already, or the arguments to make one with.
fn instantiate(vm: &Vm, class: Ref, value: Option<&Value>) -> Result<Obj<Exception>> {
    let Some(kind) = class.get::<Type>().filter(|class| class.ready().has_layout::<Exception>()) else {
        return Err(vm.system_error(format!("exception {} is not a BaseException subclass", vm.repr(&class)?)));
    };
    let instance = match value.filter(|value| !value.is_none()) {
        Some(instance) if instance.class().is_subtype(kind) => instance.clone(),
        Some(value) => vm.call(&class, value.downcast().map_or(std::slice::from_ref(value), Tuple::items))?,
        None => vm.call(&class, &[])?,
    };
    instance
        .into_obj()
        .map_err(|other| vm.type_error(format!("calling an exception class returned {}", other.type_name())))
}

fn raise(vm: &Vm, class: Ref, value: Result<Option<Value>>) -> Returned {
    failed(value.map_or(Raised, |value| {
        vm.take_exception();
        instantiate(vm, class, value.as_ref()).map_or(Raised, |exception| vm.raise(exception))
    }))
}

#[api]
fn PyErr_SetObject(vm: &Vm, class: Ref, value: Option<Ref>) {
    _ = raise(vm, class, Ok(value.map(Ref::value)));
}

#[api]
fn PyErr_SetNone(vm: &Vm, class: Ref) {
    PyErr_SetObject(vm, class, None);
}

#[api]
fn PyErr_SetString(vm: &Vm, class: Ref, message: CText) {
    _ = raise(vm, class, Ok(Some(Str::new(vm, &message.lossy()).into())));
}

#[api(variadic = "PyErr_Format")]
fn PyErr_FormatV(vm: &Vm, class: Ref, format: CText, list: &mut VaList) -> Returned {
    // Formatting may run Python, and its arguments may be parts of the old exception.
    let _old = vm.take_exception();
    raise(vm, class, PyUnicode_FromFormatV(vm, format, list).map(|message| Some(message.into())))
}

#[api]
fn PyErr_NoMemory(vm: &Vm) -> Returned {
    failed(vm.raise_class(&exc::MemoryError))
}

#[api]
fn PyErr_BadArgument(vm: &Vm) -> bool {
    vm.type_error("bad argument type for built-in operation");
    false
}

#[api]
fn PyErr_BadInternalCall(vm: &Vm) {
    vm.system_error("bad argument to internal function");
}

#[api]
fn _PyErr_BadInternalCall(vm: &Vm, file: CText, line: c_int) {
    vm.system_error(format!("{}:{line}: bad argument to internal function", file.lossy()));
}

#[api]
fn PyErr_SetFromErrnoWithFilenameObjects(vm: &Vm, class: Ref, first: Option<Ref>, second: Option<Ref>) -> Returned {
    let error = std::io::Error::last_os_error();
    if error.kind() == std::io::ErrorKind::Interrupted && vm.poll().is_err() {
        return failed(Raised);
    }
    vm.os_error(&error, &[]);
    let mut args = vm.take_exception().map_or(Vec::new(), |error| error.args.get().items().into());
    args.extend(first.map(Ref::value));
    args.extend(second.into_iter().flat_map(|second| [Value::none(), second.value()]));
    raise(vm, class, Ok(Some(Tuple::new(vm, args).into())))
}

#[api]
fn PyErr_SetFromErrnoWithFilenameObject(vm: &Vm, class: Ref, file: Option<Ref>) -> Returned {
    PyErr_SetFromErrnoWithFilenameObjects(vm, class, file, None)
}

#[api]
fn PyErr_SetFromErrnoWithFilename(vm: &Vm, class: Ref, file: Option<CText>) -> Returned {
    let file = file.map(|file| imugi_scalars::fs_decode(vm, file.bytes()));
    PyErr_SetFromErrnoWithFilenameObject(vm, class, file.as_deref().map(Ref::to))
}

#[api]
fn PyErr_SetFromErrno(vm: &Vm, class: Ref) -> Returned {
    PyErr_SetFromErrnoWithFilenameObject(vm, class, None)
}

#[api]
fn PyErr_SetImportError(vm: &Vm, message: Ref, name: Option<Ref>, path: Option<Ref>) -> Returned {
    PyErr_SetImportErrorSubclass(vm, exc::ImportError.ready(), message, name, path)
}

#[api]
fn PyErr_SetImportErrorSubclass(vm: &Vm, class: &Type, message: Ref, name: Option<Ref>, path: Option<Ref>) -> Returned {
    let raised = vm.raise_call(class, &[message.value()]);
    vm.exception.get().inspect(|error| {
        [("name", name), ("path", path)]
            .into_iter()
            .for_each(|(member, value)| error.set_member(member, or_none(value)))
    });
    failed(raised)
}

#[api]
fn PyErr_Occurred(vm: &Vm) -> Option<Ref> {
    // SAFETY: the borrow ends at once.
    unsafe { vm.exception.peek() }.as_ref().map(|raised| Ref::to(raised.class()))
}

#[api]
fn PyErr_Clear(vm: &Vm) {
    vm.take_exception();
}

#[api]
fn PyErr_GivenExceptionMatches(given: Option<Ref>, wanted: Option<Ref>) -> bool {
    let Some((given, wanted)) = given.zip(wanted) else { return false };
    if let Some(several) = wanted.get::<Tuple>() {
        return several.items().iter().any(|each| PyErr_GivenExceptionMatches(Some(given), Ref::of(each)));
    }
    let class = if given.get::<Exception>().is_some() { Some(given.class()) } else { given.get::<Type>() };
    class.zip(wanted.get::<Type>()).map_or(given == wanted, |(class, wanted)| class.is_subtype(wanted))
}

#[api]
fn PyErr_ExceptionMatches(vm: &Vm, wanted: Option<Ref>) -> bool {
    PyErr_GivenExceptionMatches(PyErr_Occurred(vm), wanted)
}

#[api]
fn PyErr_GetRaisedException(vm: &Vm) -> Option<Value> {
    vm.take_exception().map(Value::from)
}

#[api]
fn PyErr_SetRaisedException(vm: &Vm, exception: Option<Obj<Exception>>) {
    vm.exception.set(exception);
}

type Place = Out<Option<Value>>;

fn split(exception: Option<Obj<Exception>>, class: Place, value: Place, traceback: Place) {
    class.set(exception.as_ref().map(|exception| exception.class().into()));
    traceback.set(exception.as_ref().and_then(|exception| exception.traceback.get()));
    value.set(exception.map(|exception| expose(exception.into())));
}

#[api]
fn PyErr_Fetch(vm: &Vm, class: Place, value: Place, traceback: Place) {
    split(vm.take_exception(), class, value, traceback);
}

#[api]
fn PyErr_Restore(vm: &Vm, class: Option<Value>, value: Option<Value>, traceback: Option<Value>) {
    vm.take_exception();
    if let Some(Ok(exception)) = class.as_ref().and_then(Ref::of).map(|class| instantiate(vm, class, value.as_ref())) {
        exception.traceback.set(traceback.filter(Value::is_exactly::<Traceback>));
        vm.restore(exception);
    }
}

#[api]
fn PyErr_NormalizeException(
    vm: &Vm,
    class: &mut Option<Value>,
    value: &mut Option<Value>,
    _traceback: &mut Option<Value>,
) {
    let Some(given) = class.as_ref().and_then(Ref::of) else { return };
    let raised = vm.take_exception();
    let exception = instantiate(vm, given, value.as_ref()).ok().or_else(|| vm.take_exception());
    (*class, *value) = exception.map(|exception| (exception.class().into(), expose(exception.into()))).unzip();
    vm.exception.set(raised);
}

#[api]
fn PyErr_GetHandledException(vm: &Vm) -> Option<Value> {
    vm.handled_exception().map(Value::from)
}

#[api]
fn PyErr_SetHandledException(vm: &Vm, exception: Option<Ref>) {
    _ = imugi_interpreter::runtime::exceptions::end_handling(vm, &[or_none(exception)]);
}

#[api]
fn PyErr_GetExcInfo(vm: &Vm, class: Place, value: Place, traceback: Place) {
    split(vm.handled_exception(), class, value, traceback);
}

#[api]
fn PyErr_SetExcInfo(vm: &Vm, _class: Option<Value>, value: Option<Value>, _traceback: Option<Value>) {
    PyErr_SetHandledException(vm, value.as_ref().and_then(Ref::of));
}

#[api]
fn PyException_GetTraceback(exception: &Exception) -> Option<Value> {
    exception.traceback.get()
}

#[api]
fn PyException_SetTraceback(vm: &Vm, exception: &Exception, traceback: Option<Ref>) -> Result<()> {
    match traceback.filter(|traceback| !traceback.is_none()) {
        Some(other) if !other.is_exactly::<Traceback>() => {
            return Err(vm.type_error("__traceback__ must be a traceback or None"));
        }
        traceback => exception.traceback.set(traceback.map(Ref::owned)),
    }
    Ok(())
}

#[api]
fn PyException_GetCause(exception: &Exception) -> Option<Value> {
    exception.cause.get()
}

#[api]
fn PyException_SetCause(exception: &Exception, cause: Option<Value>) {
    exception.set_cause(cause);
}

#[api]
fn PyException_GetContext(exception: &Exception) -> Option<Value> {
    exception.context.get()
}

#[api]
fn PyException_SetContext(exception: &Exception, context: Option<Value>) {
    exception.context.set(context);
}

#[api]
fn PyException_GetArgs(exception: &Exception) -> Obj<Tuple> {
    exception.args.get()
}

#[api]
fn PyException_SetArgs(exception: &Exception, args: &Tuple) {
    exception.args.set(args.to_obj());
}

#[api]
fn PyExceptionClass_Name(class: &Type) -> *const c_char {
    class.word(crate::types::Word::Name).get() as *const c_char
}

#[api]
fn PyErr_NewExceptionWithDoc(
    vm: &Vm,
    name: CText,
    doc: Option<CText>,
    base: Option<Ref>,
    dict: Option<&Dict>,
) -> Result<Value> {
    let full_name = name.lossy();
    let (module, name) =
        full_name.rsplit_once('.').ok_or_else(|| vm.system_error("PyErr_NewException: name must be module.class"))?;
    let (base, dict) =
        (base.unwrap_or(Ref::to(exc::Exception.ready())), dict.map_or_else(|| Dict::new(vm), Object::to_obj));
    dict.set_default(vm, &name!("__module__").into(), Str::new(vm, module).as_value())?;
    if let Some(doc) = doc {
        dict.set_str(name!("__doc__"), doc.to_str(vm)?.into());
    }
    let bases = base.get::<Tuple>().map_or_else(|| Tuple::new(vm, [base.owned()]), Object::to_obj);
    call_type::<Type>(vm, &[Str::new(vm, name).into(), bases.into(), dict.into()])
}

#[api]
fn PyErr_NewException(vm: &Vm, name: CText, base: Option<Ref>, dict: Option<&Dict>) -> Result<Value> {
    PyErr_NewExceptionWithDoc(vm, name, None, base, dict)
}

#[api(also = "PyErr_Print")]
fn PyErr_PrintEx(vm: &Vm, _sets_last: c_int) {
    vm.take_exception().map(|exception| report::uncaught(vm, &exception));
    vm.take_exception();
}

#[api]
fn PyErr_DisplayException(vm: &Vm, exception: Ref) {
    report::display(vm, &exception);
}

#[api]
fn PyErr_Display(vm: &Vm, _class: Option<Ref>, exception: Ref, _traceback: Option<Ref>) {
    PyErr_DisplayException(vm, exception);
}

#[api]
fn PyErr_WriteUnraisable(vm: &Vm, culprit: Option<Ref>) {
    vm.report_unraisable("", culprit.as_deref());
}

#[api(variadic = "PyErr_FormatUnraisable")]
fn PyErr_FormatUnraisable(vm: &Vm, format: Option<CText>, list: &mut VaList) {
    let message = format.and_then(|format| super::quietly(vm, || PyUnicode_FromFormatV(vm, format, list)));
    vm.report_unraisable(&message.map(|message| message.to_string()).unwrap_or_default(), None);
}

#[api]
fn PyErr_CheckSignals(vm: &Vm) -> Result<()> {
    if vm.is_interrupted(imugi_core::Interrupt::SIGNAL) { vm.poll() } else { Ok(()) }
}

fn warn(vm: &Vm, category: Option<Ref>, message: Obj<Str>, level: isize) -> Result<()> {
    crate::types::lifetime::note_call();
    let category = category.unwrap_or(Ref::to(exc::RuntimeWarning.ready()));
    super::call_module(vm, "_warnings", "warn", &[message.into(), category.owned(), level.into()]).map(drop)
}

#[api]
fn PyErr_WarnEx(vm: &Vm, category: Option<Ref>, message: CText, level: isize) -> Result<()> {
    warn(vm, category, message.to_str(vm)?, level)
}

#[api(variadic = "PyErr_WarnFormat")]
fn PyErr_WarnFormat(vm: &Vm, category: Option<Ref>, level: isize, format: CText, list: &mut VaList) -> Result<()> {
    warn(vm, category, PyUnicode_FromFormatV(vm, format, list)?, level)
}

#[api(variadic = "PyErr_ResourceWarning")]
fn PyErr_ResourceWarning(vm: &Vm, source: Option<Ref>, _level: isize, format: CText, list: &mut VaList) -> Result<()> {
    vm.warn_of_resource(&PyUnicode_FromFormatV(vm, format, list)?.to_string(), &or_none(source))
}

#[api]
fn _Py_FatalErrorFunc(function: Option<CText>, message: CText) {
    let place = function.map(|function| format!("{}: ", function.lossy()));
    eprintln!("Fatal Python error: {}{}", place.unwrap_or_default(), message.lossy());
    std::process::abort()
}

#[api]
fn Py_FatalError(message: CText) {
    _Py_FatalErrorFunc(None, message);
}

#[api]
fn PyErr_WarnExplicit(
    vm: &Vm,
    category: Option<Ref>,
    message: CText,
    file: CText,
    line: c_int,
    module: Option<CText>,
    registry: Option<Ref>,
) -> Result<()> {
    let category = category.map_or_else(|| exc::RuntimeWarning.ready().into(), Ref::owned);
    let (file, module) = (imugi_scalars::fs_decode(vm, file.bytes()), module.unwrap_or(file).to_str(vm)?);
    let args = [message.to_str(vm)?.into(), category, file.into(), line.into(), module.into(), or_none(registry)];
    super::call_module(vm, "warnings", "warn_explicit", &args).map(drop)
}

#[api]
fn PyErr_SyntaxLocationEx(vm: &Vm, file: Option<CText>, line: c_int, column: c_int) {
    let Some(error) = vm.exception.get() else { return };
    let offset = if column < 0 { Value::none() } else { column.into() };
    let file = file.map(|file| (name!("filename"), imugi_scalars::fs_decode(vm, file.bytes()).into()));
    for (name, value) in [(name!("lineno"), line.into()), (name!("offset"), offset)].into_iter().chain(file) {
        super::quietly(vm, || vm.set_attr(error.as_value(), name, value));
    }
}

#[api]
fn PyErr_SyntaxLocation(vm: &Vm, file: Option<CText>, line: c_int) {
    PyErr_SyntaxLocationEx(vm, file, line, -1);
}

/// A line of a file, or null with no exception.
#[api]
fn PyErr_ProgramText(vm: &Vm, path: Option<CText>, line: c_int) -> Option<Value> {
    let source = std::fs::read(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path?.bytes())).ok()?;
    let mut lines =
        source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&source).split_inclusive(|&byte| byte == b'\n');
    let text = str::from_utf8(lines.nth(usize::try_from(line).ok()?.checked_sub(1)?)?).ok()?;
    Some(Str::new(vm, &text.replace("\r\n", "\n")).into())
}
