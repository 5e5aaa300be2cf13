//! Loads extension modules, and readies the runtime for the first.

use std::cell::RefCell;
use std::ffi::CString;

use hashbrown::HashMap;
use imugi_core::foreign::{Bridge, bridge};
use imugi_core::{BaseObject, Module};
use imugi_system::{Config, ExtensionLoader};

use crate::api::modules::{self, ModuleDef};
use crate::api::{datetime, statics, threads};
use crate::objects::CFunction;
use crate::prelude::*;
use crate::types::{Word, call_c, flags, mirror};

/// Lets the interpreters load extension modules. The native modules are listed already.
pub fn install(config: &mut Config) {
    config.extension_loader = Some(ExtensionLoader { prepare, create, execute: modules::execute });
    config
        .modules
        .iter_mut()
        .filter(|module| module.0 == "_datetime")
        .for_each(|module| module.1 = datetime::initialize);
}

/// The modules whose single-phase initialisation has run, which must not run again, by file and name.
#[derive(Default)]
struct Loaded(RefCell<HashMap<(CString, String), Value>>);

fn prepare(vm: &Vm) -> Result<()> {
    if vm.interpreter.id.get() != 0 {
        return Err(vm.runtime_error("the C API is only available in the main interpreter"));
    }
    if bridge().is_none() {
        activate(vm);
    }
    Ok(())
}

/// Does to the objects what passing them to an extension would.
pub fn expose_all(vm: &Vm, objects: Vec<Value>) -> Result<()> {
    prepare(vm).map(|()| objects.into_iter().map(expose).for_each(drop))
}

fn activate(vm: &Vm) {
    crate::boundary::link_small_ints();
    statics::ready_exported_types();
    (1..).map_while(|id| Type::from_id(vm, id)).for_each(|builtin| mirror::builtin_ready(&builtin));
    Bridge { expose, builtin_ready: mirror::builtin_ready, type_changed: mirror::type_changed }.install(vm);
    let mut pending = BaseObject::type_object().subclasses(vm);
    let mut seen = hashbrown::HashSet::new();
    while let Some(class) = pending.pop() {
        if seen.insert(class.address()) {
            mirror::type_changed(vm, &class, &[]);
            pending.extend(class.subclasses(vm));
        }
    }
    let function = CFunction::type_object();
    function.word(Word::VectorcallOffset).set(CFunction::VECTORCALL_OFFSET);
    function.switch_flags(flags::HAVE_VECTORCALL, true);
    threads::admit_foreign_threads(vm);
    statics::Py_UTF8Mode.store(Config::of(vm).utf8_mode.into(), std::sync::atomic::Ordering::Relaxed);
}

fn import_error(vm: &Vm, message: &str, name: &Value, path: &Value) -> Raised {
    let raised = vm.error(&exc::ImportError, message);
    if let Some(error) = vm.exception.get() {
        error.set_member("name", name.clone());
        error.set_member("path", path.clone());
    }
    raised
}

/// The address of a library's function. A missing symbol of ours is named in the error.
fn find_function(vm: &Vm, path: &CString, symbol: &str) -> Result<Result<usize, String>> {
    let flags =
        vm.call(&vm.import_from("sys", "getdlopenflags")?, &[])?.as_small_int().unwrap_or(libc::RTLD_NOW.into());
    let name = CString::new(symbol).unwrap_or_default();
    // SAFETY: the texts end with NULs. The library's constructors are trusted, as the module itself is.
    unsafe {
        let library = match imugi_bundle::load_library(path.as_bytes(), flags as c_int) {
            Some(Ok(library)) => library,
            Some(Err(problem)) => return Ok(Err(problem)),
            None => libc::dlopen(path.as_ptr(), flags as c_int),
        };
        if library.is_null() {
            return Ok(Err(CText::new(libc::dlerror()).map(CText::lossy).unwrap_or_default().into()));
        }
        let function = libc::dlsym(library, name.as_ptr()) as usize;
        Ok(if function == 0 {
            Err(format!("dynamic module does not define module export function ({symbol})"))
        } else {
            Ok(function)
        })
    }
}

fn init_symbol(vm: &Vm, name: &str) -> Result<String> {
    let last = name.rsplit('.').next().unwrap_or(name);
    if last.is_ascii() {
        return Ok(format!("PyInit_{}", last.replace('-', "_")));
    }
    let encoded = imugi_scalars::codecs::encode(vm, &Str::new(vm, last), "punycode", "strict")?;
    Ok(format!("PyInitU_{}", String::from_utf8_lossy(encoded.as_slice()).replace('-', "_")))
}

fn create(vm: &Vm, spec: &Value) -> Result<Value> {
    let (name, origin) = (vm.get_attr(spec, name!("name"))?, vm.get_attr(spec, name!("origin"))?);
    let [full_name, file] = [&name, &origin]
        .map(|text| text.downcast::<Str>().ok_or_else(|| vm.type_error("a module's name and origin must be str")));
    let (full_name, mut path) = (full_name?.utf8(vm)?, imugi_scalars::fs_encode(vm, file?)?);
    if vm.interpreter.id.get() != 0 {
        return Err(import_error(
            vm,
            &format!("module {full_name} does not support loading in subinterpreters"),
            &name,
            &origin,
        ));
    }
    if !path.contains(&b'/') {
        path.splice(..0, *b"./");
    }
    let path = CString::new(path).map_err(|_| vm.value_error("embedded null character"))?;
    CString::new(full_name).map_err(|_| vm.value_error("embedded null character"))?;
    let (loaded, key) = (&vm.state::<Loaded>().0, (path, full_name.to_owned()));
    if let Some(module) = loaded.borrow().get(&key) {
        return Ok(module.clone());
    }
    vm.audit("import", || [name.clone(), origin.clone(), Value::none(), Value::none(), Value::none()])?;
    prepare(vm)?;
    let function = find_function(vm, &key.0, &init_symbol(vm, full_name)?)?;
    let function = function.map_err(|problem| import_error(vm, &problem, &name, &origin))?;
    let result = modules::while_loading(vm, full_name, || call_c!(function, fn() -> Returned)).check(vm)?;
    if let Some(definition) = ModuleDef::of(&result) {
        return modules::PyModule_FromDefAndSpec2(vm, definition, Lent::new(spec).get(), 0);
    }
    let problem = || vm.system_error(format!("initialization of {full_name} did not return an extension module"));
    result.downcast::<Module>().ok_or_else(problem)?.add(vm, "__file__", origin)?;
    modules::remember_by_definition(vm, &result);
    loaded.borrow_mut().insert(key, result.clone());
    Ok(result)
}
