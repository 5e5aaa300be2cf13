//! `_types`: the builtin types that `builtins` does not name.

use imugi_core::{
    BoundMethod, BuiltinFunction, CellObject, ClassMethodDescriptor, Ellipsis, GetSet, Member, MethodDescriptor,
    MethodWrapper, Module, NoneType, NotImplementedType, Object, Result, SlotWrapper, Vm, class,
};
use imugi_interpreter::{AsyncGenerator, Code, Coroutine, FrameObject, Function, Generator, Traceback};
use imugi_types::{GenericAlias, MappingProxy, SimpleNamespace, Union};

/// A C pointer that one extension module passes to another.
#[class(name = "PyCapsule")]
struct Capsule {}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let types = [
        ("AsyncGeneratorType", AsyncGenerator::type_object()),
        ("BuiltinFunctionType", BuiltinFunction::type_object()),
        ("BuiltinMethodType", BuiltinFunction::type_object()),
        ("CapsuleType", Capsule::type_object()),
        ("CellType", CellObject::type_object()),
        ("ClassMethodDescriptorType", ClassMethodDescriptor::type_object()),
        ("CodeType", Code::type_object()),
        ("CoroutineType", Coroutine::type_object()),
        ("EllipsisType", Ellipsis::type_object()),
        ("FrameType", FrameObject::type_object()),
        ("FunctionType", Function::type_object()),
        ("GeneratorType", Generator::type_object()),
        ("GenericAlias", GenericAlias::type_object()),
        ("GetSetDescriptorType", GetSet::type_object()),
        ("LambdaType", Function::type_object()),
        ("MappingProxyType", MappingProxy::type_object()),
        ("MemberDescriptorType", Member::type_object()),
        ("MethodDescriptorType", MethodDescriptor::type_object()),
        ("MethodType", BoundMethod::type_object()),
        ("MethodWrapperType", MethodWrapper::type_object()),
        ("ModuleType", Module::type_object()),
        ("NoneType", NoneType::type_object()),
        ("NotImplementedType", NotImplementedType::type_object()),
        ("SimpleNamespace", SimpleNamespace::type_object()),
        ("TracebackType", Traceback::type_object()),
        ("UnionType", Union::type_object()),
        ("WrapperDescriptorType", SlotWrapper::type_object()),
    ];
    types.into_iter().try_for_each(|(name, class)| module.add(vm, name, class))
}
