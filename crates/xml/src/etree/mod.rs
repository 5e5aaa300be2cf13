//! `_elementtree`: the native classes of `xml.etree.ElementTree`.

mod builder;
mod element;
mod reader;
mod search;

use imugi_core::*;
use imugi_support::{ClassSlot, exception_class, is_callable, non_none};

#[derive(Default)]
struct State {
    parse_error: ClassSlot,
    comment_factory: Field<Option<Value>>,
    instruction_factory: Field<Option<Value>>,
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![element::sub_element, _set_factories]);
    module.add_type(vm, element::Element::type_object());
    module.add_type(vm, builder::TreeBuilder::type_object());
    module.add_type(vm, reader::Reader::type_object());
    module.add(vm, "ParseError", parse_error_class(vm))
}

fn parse_error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<State>().parse_error, "xml.etree.ElementTree", "ParseError", &exc::SyntaxError)
}

/// Sets what makes comments and processing instructions by default, and returns the old pair.
#[function]
fn _set_factories(vm: &Vm, comment_factory: &Value, pi_factory: &Value) -> Result<(Option<Value>, Option<Value>)> {
    for (kind, factory) in [("Comment", comment_factory), ("PI", pi_factory)] {
        if !factory.is_none() && !is_callable(factory) {
            return Err(vm.type_error(format!("{kind} factory must be callable, not {}", factory.type_name())));
        }
    }
    let state = vm.state::<State>();
    Ok((
        state.comment_factory.replace(non_none(comment_factory)),
        state.instruction_factory.replace(non_none(pi_factory)),
    ))
}
