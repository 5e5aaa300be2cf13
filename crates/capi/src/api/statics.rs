//! The data that C links against. Types and singletons are exported where they are declared.
#![allow(non_upper_case_globals)]

use imugi_core::Exception;

use crate::objects::capsule::Capsule;
use crate::objects::{CFunction, ClassMethodDescriptor, GetSet, InstanceMethod, Member, MethodDescriptor, Wrapper};
use crate::prelude::*;

macro_rules! exceptions {
    ($($name:ident)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("PyExc_", stringify!($name)))]
            static CLASS: &Type = &exc::$name;
        };
    )*};
}

exceptions! {
    ArithmeticError AssertionError AttributeError BaseExceptionGroup BlockingIOError BrokenPipeError BufferError
    BytesWarning ChildProcessError ConnectionAbortedError ConnectionError ConnectionRefusedError ConnectionResetError
    DeprecationWarning EOFError EncodingWarning Exception FileExistsError FileNotFoundError FloatingPointError
    FutureWarning GeneratorExit ImportError ImportWarning IndentationError IndexError InterruptedError IsADirectoryError
    KeyError KeyboardInterrupt LookupError MemoryError ModuleNotFoundError NameError NotADirectoryError
    NotImplementedError OSError OverflowError PendingDeprecationWarning PermissionError ProcessLookupError
    PythonFinalizationError RecursionError ReferenceError ResourceWarning RuntimeError RuntimeWarning StopAsyncIteration
    StopIteration SyntaxError SyntaxWarning SystemError SystemExit TabError TimeoutError TypeError UnboundLocalError
    UnicodeDecodeError UnicodeEncodeError UnicodeError UnicodeTranslateError UnicodeWarning UserWarning ValueError
    Warning ZeroDivisionError
}

#[unsafe(no_mangle)]
static PyExc_IOError: &Type = &exc::OSError;
#[unsafe(no_mangle)]
static PyExc_EnvironmentError: &Type = &exc::OSError;
#[unsafe(no_mangle)]
static PyExc_BaseException: std::sync::atomic::AtomicPtr<Type> =
    std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());

#[unsafe(no_mangle)]
static Py_Version: u64 = 0x030e_08f0;
#[unsafe(no_mangle)]
static Py_FileSystemDefaultEncoding: &u8 = &b"utf-8\0"[0];
#[unsafe(no_mangle)]
static Py_FileSystemDefaultEncodeErrors: &u8 = &b"surrogateescape\0"[0];
#[unsafe(no_mangle)]
static Py_HasFileSystemDefaultEncoding: c_int = 0;
#[unsafe(no_mangle)]
pub static Py_UTF8Mode: std::sync::atomic::AtomicI32 = std::sync::atomic::AtomicI32::new(0);
/// Each comparison's mirror image.
#[unsafe(no_mangle)]
static _Py_SwappedOp: [c_int; 6] = [4, 5, 2, 3, 0, 1];
#[unsafe(no_mangle)]
static _PyByteArray_empty_string: [u8; 1] = [0];
#[unsafe(no_mangle)]
static _Py_ascii_whitespace: [bool; 128] = {
    let (mut table, mut code) = ([false; 128], 0);
    while code < 128 {
        table[code] = matches!(code, 9..=13 | 28..=32);
        code += 1;
    }
    table
};

/// C uses a type's address with no call that could make it ready first.
pub fn ready_exported_types() {
    macro_rules! ready {
        ($($symbol:ident)*) => {{
            #[allow(improper_ctypes)]
            unsafe extern "C" { $(safe static $symbol: Type;)* }
            $($symbol.ready();)*
        }};
    }
    ready! {
        PyAsyncGen_Type PyByteArray_Type PyCallIter_Type PyCell_Type PyClassMethod_Type PyCode_Type PyComplex_Type
        PyCoro_Type PyDictProxy_Type PyDict_Type PyEnum_Type PyFilter_Type PyFrame_Type PyFrozenSet_Type PyFunction_Type
        PyGen_Type PyList_Type PyMap_Type PyMemoryView_Type PyMethod_Type PyModule_Type PyProperty_Type PyRange_Type
        PyReversed_Type PySeqIter_Type PySet_Type PySlice_Type PyStaticMethod_Type PySuper_Type PyTraceBack_Type
        PyZip_Type Py_GenericAliasType _PyWeakref_RefType _PyWeakref_ProxyType _PyWeakref_CallableProxyType
        PyByteArrayIter_Type PyBytesIter_Type PyDictItems_Type PyDictIterItem_Type PyDictIterKey_Type
        PyDictIterValue_Type PyDictKeys_Type PyDictRevIterItem_Type PyDictRevIterKey_Type PyDictRevIterValue_Type
        PyDictValues_Type PyListIter_Type PyListRevIter_Type PyLongRangeIter_Type PyRangeIter_Type PySetIter_Type
        PyTupleIter_Type PyUnicodeIter_Type
    }
    let functions = [
        CFunction::type_object,
        MethodDescriptor::type_object,
        ClassMethodDescriptor::type_object,
        Wrapper::type_object,
    ];
    let others = [GetSet::type_object, Member::type_object, InstanceMethod::type_object, Capsule::type_object];
    functions.into_iter().chain(others).for_each(|ready| _ = ready());
    PyExc_BaseException
        .store(std::ptr::from_ref(Exception::type_object()).cast_mut(), std::sync::atomic::Ordering::Relaxed);
}
