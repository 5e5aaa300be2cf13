//! The search functions that find codecs by name.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use imugi_core::{Obj, Raised, Result, Str, Tuple, Value, Vm, exc, function, name};

#[derive(Default)]
struct Registry {
    has_imported_encodings: Cell<bool>,
    search_functions: RefCell<Vec<Value>>,
    found: RefCell<HashMap<String, Obj<Tuple>>>,
}

/// `encodings` registers its search function when it is imported, which waits until something needs it.
fn registry(vm: &Vm) -> Result<&'static Registry> {
    let registry = vm.state::<Registry>();
    if !registry.has_imported_encodings.replace(true) {
        vm.import("encodings").inspect_err(|_| registry.has_imported_encodings.set(false))?;
    }
    Ok(registry)
}

/// Adds a function that takes an encoding's name and returns its CodecInfo or None.
#[function]
pub(super) fn register(vm: &Vm, search_function: Value) -> Result<()> {
    if !search_function.class().has(imugi_core::Special::Call) {
        return Err(vm.type_error("argument must be callable"));
    }
    registry(vm)?.search_functions.borrow_mut().push(search_function);
    Ok(())
}

/// Removes a search function and forgets the codecs found so far.
#[function]
pub(super) fn unregister(vm: &Vm, search_function: &Value) {
    let registry = vm.state::<Registry>();
    let mut functions = registry.search_functions.borrow_mut();
    if let Some(index) = functions.iter().position(|function| function.is(search_function)) {
        functions.remove(index);
        registry.found.borrow_mut().clear();
    }
}

/// Finds an encoding's CodecInfo.
#[function]
pub fn lookup(vm: &Vm, encoding: &str) -> Result<Obj<Tuple>> {
    if encoding.contains('\0') {
        return Err(vm.value_error("embedded null character"));
    }
    let registry = registry(vm)?;
    let words = encoding.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.');
    let key = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if let Some(codec) = registry.found.borrow().get(&key) {
        return Ok(codec.clone());
    }
    let functions = registry.search_functions.borrow().clone();
    for function in functions {
        let result = vm.call(&function, &[Str::new(vm, &key).into()])?;
        if !result.is_none() {
            let codec = result.into_obj::<Tuple>().ok().filter(|codec| codec.len() == 4);
            let codec = codec.ok_or_else(|| vm.type_error("codec search functions must return 4-tuples"))?;
            registry.found.borrow_mut().insert(key, codec.clone());
            return Ok(codec);
        }
    }
    Err(vm.error(&exc::LookupError, format!("unknown encoding: {encoding}")))
}

/// Finds a codec between text and bytes. The error for any other kind suggests the `alternative`.
pub fn lookup_text_encoding(vm: &Vm, encoding: &str, alternative: Option<&str>) -> Result<Obj<Tuple>> {
    let codec = lookup(vm, encoding)?;
    match vm.get_optional_attr(codec.as_value(), name!("_is_text_encoding"))? {
        Some(is_text) if !vm.is_true(&is_text)? => {
            let advice = alternative.map(|call| format!("; use {call} to handle arbitrary codecs")).unwrap_or_default();
            Err(vm.error(&exc::LookupError, format!("'{encoding}' is not a text encoding{advice}")))
        }
        _ => Ok(codec),
    }
}

/// Where a CodecInfo has each function.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    Encode,
    Decode,
}

pub(super) fn apply(
    vm: &Vm,
    codec: &Tuple,
    direction: Direction,
    input: &Value,
    encoding: &str,
    errors: &str,
) -> Result<Value> {
    let (action, misuse) = match direction {
        Direction::Encode => ("encoding", "encoder must return a tuple (object, integer)"),
        Direction::Decode => ("decoding", "decoder must return a tuple (object,integer)"),
    };
    let arguments = [input.clone(), Str::new(vm, errors).into()];
    let arguments = &arguments[..if errors == "strict" { 1 } else { 2 }];
    let Ok(result) = vm.call(&codec.items()[direction as usize], arguments) else {
        let exception = vm.take_exception().ok_or(Raised)?;
        let note = Str::new(vm, &format!("{action} with '{encoding}' codec failed"));
        vm.call_method(exception.as_value(), name!("add_note"), &[note.into()])?;
        return Err(vm.restore(exception));
    };
    match result.downcast::<Tuple>().map(Tuple::items) {
        Some([output, _]) => Ok(output.clone()),
        _ => Err(vm.type_error(misuse)),
    }
}
