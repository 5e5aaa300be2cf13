//! `_json`: the scanner and encoder that the `json` package uses.

mod encoder;
mod scanner;
mod strings;

use imugi_core::*;
use imugi_support::text;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(
        vm,
        functions![strings::scanstring, strings::encode_basestring, strings::encode_basestring_ascii],
    );
    module.add(vm, "make_scanner", scanner::Scanner::type_object())?;
    module.add(vm, "make_encoder", encoder::Encoder::type_object())
}

#[cold]
fn decode_error(vm: &Vm, message: &str, document: &Str, position: usize) -> Raised {
    let args = [text(vm, message), document.into(), position.into()];
    let error = vm.import_from("json.decoder", "JSONDecodeError").and_then(|class| vm.call(&class, &args));
    error.map_or(Raised, |error| vm.raise_value(&error))
}

fn string_argument<'a>(vm: &Vm, value: &'a Value) -> Result<&'a Str> {
    value.downcast().ok_or_else(|| vm.type_error(format!("first argument must be a string, not {}", value.type_name())))
}
