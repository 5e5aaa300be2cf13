//! Context variables.

use crate::prelude::*;

#[api]
fn PyContextVar_New(vm: &Vm, name: CText, default: Option<Ref>) -> Result<Value> {
    let keywords = Dict::new(vm);
    default.inspect(|default| keywords.set_str(name!("default"), default.owned()));
    vm.call_with_dict(&vm.import_from("_contextvars", "ContextVar")?, &[name.to_str(vm)?.into()], Some(&keywords))
}

#[api]
fn PyContextVar_Get(vm: &Vm, variable: Ref, default: Option<Ref>, result: Out<Option<Value>>) -> Result<()> {
    let value = vm.call_method(&variable, name!("get"), default.map(Ref::owned).as_slice());
    result.give(vm.suppress(&exc::LookupError, value)).map(drop)
}

#[api]
fn PyContextVar_Set(vm: &Vm, variable: Ref, value: Ref) -> Result<Value> {
    vm.call_method(&variable, name!("set"), &[value.owned()])
}

#[api]
fn PyContextVar_Reset(vm: &Vm, variable: Ref, token: Ref) -> Result<()> {
    vm.call_method(&variable, name!("reset"), &[token.owned()]).map(drop)
}

#[api]
fn PyContext_CopyCurrent(vm: &Vm) -> Result<Value> {
    super::call_module(vm, "_contextvars", "copy_context", &[])
}
