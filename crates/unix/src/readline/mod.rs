//! `readline`: a line editor for `input()`, with the interface and the settings language of GNU's.

mod completion;
mod editor;
mod history;
mod screen;
mod settings;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use imugi_core::{Field, Module, Result, Str, Value, Vm, exc, function, functions, name};
use system::{Exclusive, FsPath, is_terminal};

use editor::Line;
use screen::Screen;
use settings::Settings;

/// The version of GNU's interface that this follows.
const INTERFACE_VERSION: i32 = 0x0802;

/// No cell stays borrowed while Python code runs or a key is awaited.
#[derive(Default)]
struct Readline {
    settings: RefCell<Settings>,
    history: history::History,
    completion: completion::Completion,
    line: RefCell<Line>,
    screen: RefCell<Screen>,
    /// What was last cut from a line.
    killed: RefCell<Vec<char>>,
    startup_hook: Field<Option<Value>>,
    pre_input_hook: Field<Option<Value>>,
    is_editing: Cell<bool>,
    turn: Turn,
}

struct Turn(Exclusive<()>);

impl Default for Turn {
    fn default() -> Turn {
        Turn(Exclusive::new(()))
    }
}

fn state(vm: &Vm) -> &'static Readline {
    vm.state()
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![parse_and_bind, read_init_file, set_startup_hook, set_pre_input_hook]);
    module.add_functions(vm, functions![get_line_buffer, insert_text, redisplay, _edit_line]);
    module.add_functions(vm, history::FUNCTIONS);
    module.add_functions(vm, completion::FUNCTIONS);
    // Most people have no such file.
    _ = state(vm).settings.borrow_mut().read_file(None);
    module.add(vm, "_READLINE_VERSION", INTERFACE_VERSION)?;
    module.add(vm, "_READLINE_RUNTIME_VERSION", INTERFACE_VERSION)?;
    module.add(vm, "backend", "readline")
}

fn home_file(name: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(name)
}

fn to_path(path: &FsPath) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path.as_bytes()).into()
}

fn set_hook(vm: &Vm, hook: &Field<Option<Value>>, name: &str, function: Option<Value>) -> Result<()> {
    if function.as_ref().is_some_and(|function| !function.class().has(imugi_core::Special::Call)) {
        return Err(vm.type_error(format!("set_{name}(func): argument not callable")));
    }
    hook.set(function);
    Ok(())
}

/// A hook that fails does not disturb the editing.
fn call_hook(vm: &Vm, hook: &Value, args: &[Value]) -> Result<Option<Value>> {
    vm.suppress(&exc::Exception, vm.call(hook, args))
}

/// Obeys one line of an init file.
#[function]
fn parse_and_bind(vm: &Vm, string: &str) {
    state(vm).settings.borrow_mut().obey(string);
}

/// Obeys an init file, by default the last one.
#[function(signature = "(filename=None, /)")]
fn read_init_file(vm: &Vm, filename: Option<FsPath>) -> Result<()> {
    audit!(
        vm,
        "open",
        filename.as_ref().map_or(name!("<readline_init_file>").into(), |path| path.object.clone()),
        "r",
        0
    )?;
    let result = state(vm).settings.borrow_mut().read_file(filename.as_ref().map(to_path));
    result.map_err(|error| vm.os_error(&error, &[]))
}

/// Sets or removes what is called before each prompt.
#[function(signature = "(function=None, /)")]
fn set_startup_hook(vm: &Vm, function: Option<Value>) -> Result<()> {
    set_hook(vm, &state(vm).startup_hook, "startup_hook", function)
}

/// Sets or removes what is called after each prompt.
#[function(signature = "(function=None, /)")]
fn set_pre_input_hook(vm: &Vm, function: Option<Value>) -> Result<()> {
    set_hook(vm, &state(vm).pre_input_hook, "pre_input_hook", function)
}

/// Returns the line that is being edited.
#[function]
fn get_line_buffer(vm: &Vm) -> String {
    state(vm).line.borrow().text.iter().collect()
}

/// Inserts text at the cursor.
#[function]
fn insert_text(vm: &Vm, string: &str) {
    state(vm).line.borrow_mut().insert(string.chars());
}

/// Brings the screen up to date with the line.
#[function]
fn redisplay(vm: &Vm) -> Result<()> {
    if state(vm).is_editing.get() { state(vm).draw(vm) } else { Ok(()) }
}

/// Whether a stream of `sys` is still the process's own, and a terminal that speaks UTF-8.
fn suits(vm: &Vm, name: &Str, fd: i32) -> Result<bool> {
    let Some(stream) = vm.sys().get_str(name).filter(|_| is_terminal(fd)) else { return Ok(false) };
    let examine = || {
        let is_own = system::descriptor_of(vm, &stream)? == fd;
        let encoding = vm.str(&vm.get_attr(&stream, name!("encoding"))?)?;
        Ok(is_own && encoding.utf8(vm)? == "utf-8")
    };
    Ok(vm.suppress(&exc::Exception, examine())? == Some(true))
}

/// For `input()`: a line with its ending, nothing at the end of the input, or `None` if there is no terminal to edit on.
#[function]
fn _edit_line(vm: &Vm, prompt: &Value) -> Result<Option<String>> {
    if !suits(vm, name!("stdin"), 0)? || !suits(vm, name!("stdout"), 1)? {
        return Ok(None);
    }
    let (readline, prompt) = (state(vm), vm.str(prompt)?);
    let _turn = readline.turn.0.lock(vm)?;
    readline.is_editing.set(true);
    let line = prompt.utf8(vm).and_then(|prompt| editor::edit(vm, prompt));
    readline.is_editing.set(false);
    Ok(Some(line?.inspect(|line| readline.record(line)).map_or_else(String::new, |line| line + "\n")))
}
