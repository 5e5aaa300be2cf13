//! `_suggestions`: the "Did you mean" of tracebacks.

use imugi_core::{List, Module, Result, Str, Value, Vm, function, functions, suggest};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![_generate_suggestions]);
    Ok(())
}

/// Returns the candidate that is closest to the item, if any is close.
#[function]
fn _generate_suggestions(vm: &Vm, candidates: &List, item: &str) -> Result<Option<Value>> {
    let candidates: Vec<Value> = candidates.iter().collect();
    let names = candidates.iter().map(|candidate| {
        let name = candidate.downcast::<Str>();
        name.ok_or_else(|| vm.type_error("all elements in 'candidates' must be strings"))?.utf8(vm)
    });
    Ok(suggest::closest(item, &names.collect::<Result<Vec<_>>>()?).map(|index| candidates[index].clone()))
}
