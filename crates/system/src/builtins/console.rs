//! Builtins that talk to the user.

use imugi_core::{Args, Native, Obj, Object, Result, Str, TextBuilder, Value, Vm, exc, function, functions, name};

use crate::sys;

pub static ALL: &[&Native] = functions![breakpoint, input, print];

/// Writes `str(value)` to a text file.
pub fn write_to(vm: &Vm, file: &Value, value: &Value) -> Result<()> {
    vm.call_method(file, name!("write"), &[vm.str(value)?.into()]).map(drop)
}

/// Writes the values to a file, by default sys.stdout.
#[function(signature = "(*args, sep=' ', end='\\n', file=None, flush=False)")]
fn print(vm: &Vm, args: &[Value], sep: &Value, end: &Value, file: Option<Value>, flush: bool) -> Result<()> {
    let file = file.map_or_else(|| sys::required(vm, name!("stdout")), Ok)?;
    if file.is_none() {
        return Ok(());
    }
    let or_default = |role: &str, given: &Value, default: u8| match given.downcast::<Str>() {
        Some(_) => Ok(given.clone()),
        None if given.is_none() => Ok(Str::latin1_char(default).to_value()),
        None => Err(vm.type_error(format!("{role} must be None or a string, not {}", given.type_name()))),
    };
    let (sep, end) = (or_default("sep", sep, b' ')?, or_default("end", end, b'\n')?);
    // A builtin stream cannot tell one write from several, if they run no Python and hold nothing that it could refuse.
    let native = vm.find_plain_method(&file, name!("write")).filter(|_| !file.class().is_heap_type());
    let mut pending = TextBuilder::new();
    let write_pending = |pending: &mut TextBuilder| match &native {
        Some(write) if !pending.is_empty() => {
            let text = Str::from_text(vm, pending.as_text());
            pending.clear();
            vm.call(write, &[file.clone(), text.into()]).map(drop)
        }
        _ => Ok(()),
    };
    let mut put = |value: &Value| {
        let is_plain = value
            .exact::<Str>()
            .map_or(value.header().is_none(), |text| text.is_ascii() && (1..1024).contains(&text.len()));
        if native.is_some() && is_plain {
            return vm.push_str(&mut pending, value);
        }
        write_pending(&mut pending).and_then(|()| write_to(vm, &file, value))
    };
    for (index, value) in args.iter().enumerate() {
        if index > 0 {
            put(&sep)?;
        }
        put(value)?;
    }
    put(&end)?;
    write_pending(&mut pending)?;
    if flush {
        vm.call_method(&file, name!("flush"), &[])?;
    }
    Ok(())
}

/// Writes the prompt, reads a line from standard input, and returns it without its newline.
#[function(signature = "(prompt='', /)")]
fn input(vm: &Vm, prompt: Option<&Value>) -> Result<Value> {
    let line = ask(vm, prompt, name!("stdout"))?;
    let line = match line.text().chars().next_back() {
        None => return Err(vm.error(&exc::EOFError, "EOF when reading a line")),
        Some(0x0a) => line.substring(vm, 0..line.len() - 1),
        Some(_) => line,
    };
    vm.audit("builtins.input/result", || [line.to_value()]).map(|()| line.into())
}

/// A line with its end, for the interactive interpreter, whose prompts go to standard error.
pub fn read_statement_line(vm: &Vm, prompt: &Value) -> Result<Obj<Str>> {
    ask(vm, Some(prompt), name!("stderr"))
}

fn ask(vm: &Vm, prompt: Option<&Value>, destination: &Str) -> Result<Obj<Str>> {
    let stream = |name: &Str| {
        let stream = sys::required(vm, name)?;
        if stream.is_none() { Err(vm.runtime_error(format!("lost sys.{name}"))) } else { Ok(stream) }
    };
    let (stdin, stdout, stderr) = (stream(name!("stdin"))?, stream(name!("stdout"))?, stream(name!("stderr"))?);
    vm.audit("builtins.input", || [prompt.cloned().unwrap_or_default()])?;
    vm.suppress(&exc::Exception, vm.call_method(&stderr, name!("flush"), &[]))?;
    let destination = stream(destination)?;
    if !destination.is(&stdout) {
        vm.suppress(&exc::Exception, vm.call_method(&stdout, name!("flush"), &[]))?;
    }
    if let Some(readline) = vm.modules().get_str(name!("readline"))
        && let Some(edit) = vm.get_optional_attr(&readline, name!("_edit_line"))?
    {
        vm.suppress(&exc::Exception, vm.call_method(&stdout, name!("flush"), &[]))?;
        if let Ok(line) = vm.call(&edit, &[prompt.cloned().unwrap_or(Str::empty().into())])?.into_obj() {
            return Ok(line);
        }
    }
    if let Some(prompt) = prompt {
        write_to(vm, &destination, prompt)?;
    }
    vm.suppress(&exc::Exception, vm.call_method(&destination, name!("flush"), &[]))?;
    let line = vm.call_method(&stdin, name!("readline"), &[])?;
    line.into_obj().map_err(|_| vm.type_error("object.readline() returned non-string"))
}

/// Calls sys.breakpointhook, which by default enters the debugger.
#[function]
fn breakpoint(vm: &Vm, args: Args<'_>) -> Result<Value> {
    let hook = sys::required(vm, name!("breakpointhook"))?;
    vm.audit("builtins.breakpoint", || [hook.clone()])?;
    vm.call_args(&hook, args)
}
