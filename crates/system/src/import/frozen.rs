//! The modules that start-up needs. As in CPython, they are found before anything on `sys.path`.

use imugi_core::{Obj, Raised, Result, Str, Vm, exc};
use imugi_interpreter::Code;
use imugi_stdlib::File;

/// Each module's name, and the name of its source where that differs.
pub const MODULES: &[(&str, &str)] = &[
    ("_frozen_importlib", "importlib._bootstrap"),
    ("_frozen_importlib_external", "importlib._bootstrap_external"),
    ("_library_importer", ""),
    ("_bundle_importer", ""),
    ("zipimport", ""),
    ("abc", ""),
    ("codecs", ""),
    ("io", ""),
    ("_collections_abc", ""),
    ("_sitebuiltins", ""),
    ("genericpath", ""),
    ("ntpath", ""),
    ("posixpath", ""),
    ("os", ""),
    ("site", ""),
    ("stat", ""),
    ("importlib.util", ""),
    ("importlib.machinery", ""),
    ("runpy", ""),
    ("__hello__", ""),
    ("__hello_alias__", "__hello__"),
    ("__phello__", ""),
    ("__phello__.ham", ""),
    ("__phello__.ham.eggs", ""),
    ("__phello__.spam", ""),
];

/// These come first in `MODULES`, and are frozen even when `PYTHONHOME` selects another library.
const ESSENTIAL: usize = 5;

/// Whether the other modules are frozen, if the program has said.
#[derive(Default)]
pub struct Override(pub std::cell::Cell<Option<bool>>);

/// The name of a frozen module's source.
pub fn source_name(vm: &Vm, name: &Str) -> Option<&'static str> {
    let config = crate::Config::of(vm);
    let uses_all = vm.state::<Override>().0.get().or(config.frozen_modules).unwrap_or(config.home.is_none());
    let frozen = if uses_all { MODULES } else { &MODULES[..ESSENTIAL] };
    frozen.iter().find(|module| name.is(module.0)).map(|&(name, source)| if source.is_empty() { name } else { source })
}

fn package_file(source: &str) -> Option<File> {
    File::find(&format!("{}/__init__.py", source.replace('.', "/")))
}

pub fn is_package(source: &str) -> bool {
    package_file(source).is_some()
}

pub fn not_frozen(vm: &Vm, name: &Str) -> Raised {
    let raised = vm.error(&exc::ImportError, format!("No such frozen object named '{name}'"));
    vm.exception.get().inspect(|error| error.set_member("name", name.into()));
    raised
}

pub fn code(vm: &Vm, name: &Str) -> Result<Obj<Code>> {
    let source = source_name(vm, name).ok_or_else(|| not_frozen(vm, name))?;
    let file = File::find(&format!("{}.py", source.replace('.', "/")))
        .or_else(|| package_file(source))
        .ok_or_else(|| not_frozen(vm, name))?;
    crate::marshal::load_code(vm, file.bytecode(), &Str::new(vm, &format!("<frozen {source}>")))
}
