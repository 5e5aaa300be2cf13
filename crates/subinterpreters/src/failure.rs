//! An exception that left an interpreter, as text.

use imugi_core::{Result, Str, Value, Vm, name};
use imugi_system::namespace;

use crate::shared::Shared;

pub struct Failure {
    /// The class's `__name__`, `__qualname__` and `__module__`.
    class: Box<[String; 3]>,
    dotted_name: String,
    message: Option<String>,
    traceback: Option<Shared>,
}

fn format_traceback(vm: &Vm, exception: &Value) -> Result<Shared> {
    let lines = vm.call(&vm.import_from("traceback", "format_exception")?, std::slice::from_ref(exception))?;
    let text = vm.call_method(&Str::empty().into(), name!("join"), &[lines])?;
    Shared::simple(vm, &vm.call_method(&text, name!("removesuffix"), &[name!("\n").into()])?)
}

impl Failure {
    /// Takes the raised exception.
    pub fn take(vm: &Vm) -> Failure {
        let exception = vm.take_exception().map_or_else(Value::none, Value::from);
        let class = exception.class();
        let module = class.module(vm).and_then(|module| vm.str(&module).ok()).map(|module| module.to_string());
        let failure = Failure {
            class: Box::new([class.short_name(), class.qualified_name(), module.unwrap_or_default()]),
            dotted_name: class.dotted_name(vm),
            message: vm.str(&exception).ok().map(|message| message.to_string()),
            traceback: format_traceback(vm, &exception).ok(),
        };
        // What could not be described is left out.
        vm.take_exception();
        failure
    }

    pub fn summary(&self) -> String {
        self.message.iter().fold(self.dotted_name.clone(), |name, message| format!("{name}: {message}"))
    }

    /// What `ExecutionFailed.excinfo` holds.
    pub fn to_namespace(&self, vm: &Vm) -> Result<Value> {
        let text = |text: &String| Value::from(Str::new(vm, text));
        let class =
            namespace(vm, ["__name__", "__qualname__", "__module__"].into_iter().zip(self.class.iter().map(text)))?;
        let message = self.message.as_ref().map_or_else(Value::none, text);
        let traceback = self.traceback.as_ref().map(|traceback| traceback.make(vm)).transpose()?;
        let fields = [("type", class), ("msg", message), ("formatted", text(&self.summary()))];
        namespace(vm, fields.into_iter().chain(traceback.map(|traceback| ("errdisplay", traceback))))
    }
}
