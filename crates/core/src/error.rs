//! Raising, testing and taking exceptions.

use crate::{Exception, Obj, Object, Str, Tuple, Type, Value, Vm, exc};

/// Says that the thread state holds an exception.
#[derive(Debug)]
pub struct Raised;

pub type Result<T, E = Raised> = std::result::Result<T, E>;

macro_rules! shorthands {
    ($($method:ident: $class:ident,)*) => {$(
        #[cold]
        pub fn $method(&self, message: impl AsRef<str>) -> Raised {
            self.raise_message(&exc::$class, message.as_ref())
        }
    )*};
}

impl Vm {
    shorthands! {
        type_error: TypeError,
        value_error: ValueError,
        index_error: IndexError,
        attribute_error: AttributeError,
        overflow_error: OverflowError,
        runtime_error: RuntimeError,
        system_error: SystemError,
        zero_division_error: ZeroDivisionError,
        not_implemented_error: NotImplementedError,
    }

    /// Raises a builtin exception with a message, without running its `__init__`.
    #[cold]
    pub fn error(&self, class: &'static Type, message: impl AsRef<str>) -> Raised {
        self.raise_message(class, message.as_ref())
    }

    #[inline(never)]
    fn raise_message(&self, class: &'static Type, message: &str) -> Raised {
        let message = Value::from(Str::new(self, message));
        let exception = Exception::new(self, class, Tuple::new(self, [message.clone()]));
        if exception.member("msg").is_some() {
            exception.set_member("msg", message);
        }
        self.raise(exception)
    }

    /// Raises a builtin exception with no arguments.
    #[cold]
    pub fn raise_class(&self, class: &'static Type) -> Raised {
        self.raise(Exception::new(self, class, Tuple::empty().to_obj()))
    }

    /// Raises `class(*args)` for any exception class.
    #[cold]
    pub fn raise_call(&self, class: &Type, args: &[Value]) -> Raised {
        self.call(&class.ready().to_value(), args).map_or(Raised, |exception| self.raise_value(&exception))
    }

    #[cold]
    pub fn key_error(&self, key: &Value) -> Raised {
        self.raise(Exception::new(self, &exc::KeyError, Tuple::new(self, [key.clone()])))
    }

    pub fn stop_iteration(&self, value: Value) -> Raised {
        let args = if value.is_none() { Tuple::empty().to_obj() } else { Tuple::new(self, [value.clone()]) };
        let exception = Exception::new(self, &exc::StopIteration, args);
        exception.stop_value().inspect(|field| field.set(Some(value)));
        self.raise(exception)
    }

    /// Raises the `OSError` for an error number, with up to two file names.
    #[cold]
    pub fn os_error(&self, error: &std::io::Error, files: &[&Value]) -> Raised {
        let number = error.raw_os_error().unwrap_or(libc::EIO);
        // SAFETY: `strerror` returns a C string, which is copied at once.
        let message = unsafe { std::ffi::CStr::from_ptr(libc::strerror(number)) }.to_string_lossy();
        let mut args = vec![number.into(), Str::new(self, &message).into()];
        args.extend(files.first().map(|&file| file.clone()));
        args.extend(files.get(1).into_iter().flat_map(|&file| [Value::none(), file.clone()]));
        self.raise_call(&exc::OSError, &args)
    }

    /// Raises what a function of `imugi_numeric` reported.
    #[cold]
    pub fn numeric_error(&self, error: imugi_numeric::Error) -> Raised {
        use imugi_numeric::ErrorKind;
        let class = match error.kind {
            ErrorKind::Value => &exc::ValueError,
            ErrorKind::Overflow => &exc::OverflowError,
            ErrorKind::ZeroDivision => &exc::ZeroDivisionError,
            ErrorKind::Range => &exc::OverflowError,
            ErrorKind::Memory => return self.raise_class(&exc::MemoryError),
        };
        self.error(class, error.message)
    }

    /// Turns the operand of `raise` into an instance, or gives `None` if it is neither that nor an exception class.
    pub fn instantiate_exception(&self, value: &Value) -> Result<Option<Obj<Exception>>> {
        if !value.downcast::<Type>().is_some_and(Type::has_layout::<Exception>) {
            return Ok(value.downcast::<Exception>().map(Object::to_obj));
        }
        match self.call(value, &[])?.into_obj() {
            Ok(exception) => Ok(Some(exception)),
            Err(other) => {
                let (class, result) = (self.repr(value)?, self.repr(&other.class().to_value())?);
                Err(self.type_error(format!(
                    "calling {class} should have returned an instance of BaseException, not {result}"
                )))
            }
        }
    }

    /// `raise value`.
    pub fn raise_value(&self, value: &Value) -> Raised {
        match self.instantiate_exception(value) {
            Ok(Some(exception)) => self.raise(exception),
            Ok(None) => self.type_error("exceptions must derive from BaseException"),
            Err(raised) => raised,
        }
    }

    /// Raises an exception, with the one being handled as its context.
    pub fn raise(&self, exception: Obj<Exception>) -> Raised {
        if let Some(handled) = self.handled_exception() {
            exception.chain(handled);
        }
        self.restore(exception)
    }

    /// Raises an exception again, as it is.
    #[inline]
    pub fn restore(&self, exception: Obj<Exception>) -> Raised {
        self.exception.set(Some(exception));
        Raised
    }

    #[inline]
    pub fn take_exception(&self) -> Option<Obj<Exception>> {
        self.exception.take()
    }

    /// Whether the raised exception is an instance of `class`.
    pub fn exception_matches(&self, class: &Type) -> bool {
        self.exception.get().is_some_and(|exception| exception.class().is_subtype(class))
    }

    /// Takes the raised exception if it is an instance of `class`; otherwise it stays raised.
    pub fn catch(&self, class: &Type) -> Result<Obj<Exception>> {
        if self.exception_matches(class) { self.take_exception().ok_or(Raised) } else { Err(Raised) }
    }

    /// `None` if `result` failed with an instance of `class`, which is cleared.
    #[inline]
    pub fn suppress<T>(&self, class: &Type, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Raised) => self.catch(class).map(|_| None),
        }
    }

    /// Replaces the raised exception with what `raise` raises, as its cause.
    #[cold]
    pub fn raise_from_current(&self, raise: impl FnOnce() -> Raised) -> Raised {
        let cause = self.take_exception();
        let raised = raise();
        if let (Some(exception), Some(cause)) = (self.exception.get(), cause) {
            exception.set_cause(Some(cause.clone().into()));
            exception.chain(cause);
        }
        raised
    }

    /// `sys.exception()`.
    pub fn handled_exception(&self) -> Option<Obj<Exception>> {
        let mut item = self.handled.get();
        // SAFETY: the chain holds the thread's own item and those of running generators.
        while let Some(handled) = unsafe { item.as_ref() } {
            if let Some(Ok(exception)) = handled.value.get().map(Value::into_obj) {
                return Some(exception);
            }
            item = handled.previous.get();
        }
        None
    }
}
