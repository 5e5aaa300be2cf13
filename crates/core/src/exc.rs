//! The builtin exception classes. All share `Exception`'s layout, and some add members after it.
#![allow(non_upper_case_globals)]

use crate::{Object, Type, TypeSpec};

macro_rules! exceptions {
    ($($name:ident($base:ident $(; $($member:ident)*)?) $doc:literal)*) => {
        $(pub static $name: Type = {
            static SPEC: TypeSpec = TypeSpec {
                name: stringify!($name),
                doc: $doc,
                base: Some(exceptions!(@base $base)),
                members: &[$($(stringify!($member)),*)?],
                ..TypeSpec::derived::<crate::Exception>()
            };
            Type::builtin(&SPEC)
        };)*

        /// Every builtin exception class but `BaseException` and `ExceptionGroup`. They may not be ready yet.
        pub static ALL: &[&Type] = &[$(&$name),*];
    };
    (@base BaseException) => { crate::Exception::declared_type };
    (@base $base:ident) => { || &$base };
}

exceptions! {
    BaseExceptionGroup(BaseException; message exceptions _shown) "Several unrelated exceptions, raised together."
    GeneratorExit(BaseException) "Tells a generator to close."
    KeyboardInterrupt(BaseException) "The user pressed the interrupt key."
    SystemExit(BaseException; code) "Asks the interpreter to exit."
    Exception(BaseException) "The base of every exception that does not mean exiting."
    ArithmeticError(Exception) "The base of arithmetic errors."
    FloatingPointError(ArithmeticError) "A floating-point operation failed."
    OverflowError(ArithmeticError) "A result is too large to represent."
    ZeroDivisionError(ArithmeticError) "A divisor was zero."
    AssertionError(Exception) "An assertion failed."
    AttributeError(Exception; name obj) "An attribute was not found."
    BufferError(Exception) "A buffer operation failed."
    EOFError(Exception) "Input ended too soon."
    ImportError(Exception; msg name path name_from) "A module, or a name in one, could not be imported."
    ModuleNotFoundError(ImportError) "A module was not found."
    LookupError(Exception) "The base of errors for a missing key or index."
    IndexError(LookupError) "An index is out of range."
    KeyError(LookupError) "A key was not found."
    MemoryError(Exception) "Memory ran out."
    NameError(Exception; name) "A name was not found."
    UnboundLocalError(NameError) "A local variable has no value."
    OSError(Exception; errno strerror filename filename2 _characters_written) "The base of system errors."
    BlockingIOError(OSError) "The operation would block."
    ChildProcessError(OSError) "An operation on a child process failed."
    ConnectionError(OSError) "The base of connection errors."
    BrokenPipeError(ConnectionError) "The other end is closed."
    ConnectionAbortedError(ConnectionError) "The connection was aborted."
    ConnectionRefusedError(ConnectionError) "The connection was refused."
    ConnectionResetError(ConnectionError) "The connection was reset."
    FileExistsError(OSError) "The file exists already."
    FileNotFoundError(OSError) "The file does not exist."
    InterruptedError(OSError) "A signal interrupted the call."
    IsADirectoryError(OSError) "The operation does not apply to a directory."
    NotADirectoryError(OSError) "The operation needs a directory."
    PermissionError(OSError) "Permission was denied."
    ProcessLookupError(OSError) "The process does not exist."
    TimeoutError(OSError) "Time ran out."
    ReferenceError(Exception) "A weak proxy outlived its referent."
    RuntimeError(Exception) "An error that fits no other class."
    NotImplementedError(RuntimeError) "The operation has no implementation."
    PythonFinalizationError(RuntimeError) "The operation is not possible during shutdown."
    RecursionError(RuntimeError) "Recursion went too deep."
    StopAsyncIteration(Exception) "An asynchronous iterator has no more items."
    StopIteration(Exception; value) "An iterator has no more items."
    SyntaxError(Exception; msg filename lineno offset end_lineno end_offset text print_file_and_line _metadata)
        "The source is not valid Python."
    IndentationError(SyntaxError) "The indentation is wrong."
    TabError(IndentationError) "Tabs and spaces are mixed ambiguously."
    _IncompleteInputError(SyntaxError) "The source ends before its last statement does."
    SystemError(Exception) "The interpreter found an inconsistency."
    TypeError(Exception) "An argument has the wrong type."
    ValueError(Exception) "An argument has the right type and a wrong value."
    UnicodeError(ValueError) "The base of Unicode errors."
    UnicodeDecodeError(UnicodeError; encoding object start end reason) "Bytes could not be decoded."
    UnicodeEncodeError(UnicodeError; encoding object start end reason) "Text could not be encoded."
    UnicodeTranslateError(UnicodeError; encoding object start end reason) "Text could not be translated."
    Warning(Exception) "The base of warning categories."
    BytesWarning(Warning) "Warns of bytes mixed with text."
    DeprecationWarning(Warning) "Warns developers of a deprecated feature."
    EncodingWarning(Warning) "Warns of a missing encoding."
    FutureWarning(Warning) "Warns users of a coming change."
    ImportWarning(Warning) "Warns of a likely mistake in importing."
    PendingDeprecationWarning(Warning) "Warns of a feature that will be deprecated."
    ResourceWarning(Warning) "Warns of a resource that was not released."
    RuntimeWarning(Warning) "Warns of dubious behaviour at run time."
    SyntaxWarning(Warning) "Warns of dubious syntax."
    UnicodeWarning(Warning) "Warns of a Unicode problem."
    UserWarning(Warning) "The default category of warnings."
}
