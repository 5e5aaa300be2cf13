//! Explains why a module lacks a name.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::{Module, Obj, Result, Str, Value, Vm, name};

/// The folder that was put first on `sys.path` for the program, if any was. Empty means the current one.
#[derive(Default)]
pub struct ProgramFolder(pub OnceCell<PathBuf>);

/// What a module's spec says about a name that the module lacks.
pub struct ModuleDiagnosis {
    /// The file that the module came from.
    pub origin: Option<Obj<Str>>,
    /// Advice to rename a file beside the program, which seems to hide the module that was meant.
    pub renaming: Option<String>,
    pub is_initializing: bool,
}

fn is_beside_program(vm: &Vm, origin: &Str) -> bool {
    let (Some(folder), origin) = (vm.state::<ProgramFolder>().0.get(), origin.to_string()) else { return false };
    let folder = if folder.as_os_str().is_empty() { std::env::current_dir().ok() } else { Some(folder.clone()) };
    Path::new(origin.strip_suffix("/__init__.py").unwrap_or(&origin)).parent() == folder.as_deref()
}

impl Vm {
    pub fn diagnose_module(&self, name: &Value, spec: &Value) -> Result<ModuleDiagnosis> {
        let field = |name| self.get_optional_attr(spec, name).map(Option::unwrap_or_default);
        let has_location = self.is_true(&field(name!("has_location"))?)?;
        let origin = field(name!("origin"))?.into_obj::<Str>().ok().filter(|_| has_location);
        let is_initializing = self.is_true(&field(name!("_initializing"))?)?;
        let mut renaming = None;
        if let Some(origin) = origin.as_ref().filter(|origin| is_beside_program(self, origin)) {
            let standard = self.sys().get_str(name!("stdlib_module_names")).filter(|names| self.is_iterable(names));
            if standard.map_or(Ok(false), |names| self.contains(&names, name))? {
                renaming = Some(format!(
                    "(consider renaming '{origin}' since it has the same name as the standard library module named \
                     {} and prevents importing that standard library module)",
                    self.repr(name)?
                ));
            } else if is_initializing {
                let reason = "if it has the same name as a library you intended to import";
                renaming = Some(format!("(consider renaming '{origin}' {reason})"));
            }
        }
        Ok(ModuleDiagnosis { origin, renaming, is_initializing })
    }

    pub(super) fn describe_missing_global(&self, module: &Module, name: &Str) -> Result<String> {
        const CAUSE: &str = "(most likely due to a circular import)";
        let dict = module.dict(self);
        let Some(Ok(module)) = dict.get_str(name!("__name__")).map(Value::into_obj::<Str>) else {
            return Ok(format!("module has no attribute '{name}'"));
        };
        let spec = dict.get_str(name!("__spec__")).unwrap_or_default();
        let diagnosis = self.diagnose_module(module.as_value(), &spec)?;
        if let Some(advice) = diagnosis.renaming {
            return Ok(format!("module '{module}' has no attribute '{name}' {advice}"));
        }
        if diagnosis.is_initializing {
            let origin = diagnosis.origin.map(|origin| format!(" from '{origin}'")).unwrap_or_default();
            return Ok(format!("partially initialized module '{module}'{origin} has no attribute '{name}' {CAUSE}"));
        }
        let loading = self.get_optional_attr(&spec, name!("_uninitialized_submodules"))?;
        if loading.map_or(Ok(false), |loading| self.contains(&loading, &name.into()))? {
            return Ok(format!("cannot access submodule '{name}' of module '{module}' {CAUSE}"));
        }
        Ok(format!("module '{module}' has no attribute '{name}'"))
    }
}
