//! The codec object, and the base classes of the incremental codecs and streams in `encodings`.

use std::cell::{Cell, RefCell};

use imugi_core::*;
use imugi_scalars::{Buffer, codecs};
use imugi_support::call_with;

use super::{Codec, State};

/// No sequence is longer, so neither is the part of one that waits for the rest.
const MAX_PENDING: usize = 8;

/// A multibyte encoding.
#[class(name = "_multibytecodec.MultibyteCodec", methods = [CODEC])]
pub struct CodecObject {
    pub(super) codec: Codec,
}

#[methods(CODEC)]
impl CodecObject {
    /// The bytes for a string, and its length.
    #[method(signature = "(input, errors=None)")]
    fn encode(&self, vm: &Vm, input: &Value, errors: Option<&str>) -> Result<(Vec<u8>, usize)> {
        let (mut state, mut out, string) = (self.codec.scheme.initial_state(false), Vec::new(), to_string(vm, input)?);
        self.codec.encode(vm, &mut state, &string, errors.unwrap_or("strict"), true, &mut out)?;
        self.codec.scheme.finish(&mut state, &mut out);
        Ok((out, string.len()))
    }

    /// The string for some bytes, and their number.
    #[method(signature = "(input, errors=None)")]
    fn decode(&self, vm: &Vm, input: Buffer, errors: Option<&str>) -> Result<(Obj<Str>, usize)> {
        self.codec.decode(
            vm,
            &mut self.codec.scheme.initial_state(true),
            input.as_slice(),
            errors.unwrap_or("strict"),
            true,
        )
    }
}

fn to_string(vm: &Vm, value: &Value) -> Result<Obj<Str>> {
    value.clone().into_obj().or_else(|value| vm.str(&value))
}

/// A conversion that goes on from call to call. A call that fails changes nothing.
struct Session {
    owner: Obj<CodecObject>,
    errors: Field<Obj<Str>>,
    state: Cell<State>,
    /// The input that is not yet whole. An encoder's is in UTF-8.
    pending: RefCell<Vec<u8>>,
}

impl Trace for Session {}

impl Session {
    fn new(vm: &Vm, class: &Type, errors: Option<&Str>, is_decoding: bool) -> Result<Session> {
        let owner = vm.get_attr(&class.into(), name!("codec"))?.into_obj::<CodecObject>();
        let owner = owner.map_err(|_| vm.type_error("codec is unexpected type"))?;
        let (errors, state) =
            (errors.unwrap_or(name!("strict")).to_obj(), owner.codec.scheme.initial_state(is_decoding));
        Ok(Session { owner, errors: Field::new(errors), state: Cell::new(state), pending: RefCell::default() })
    }

    fn overflow(&self, vm: &Vm, input: Value, reason: &str) -> Raised {
        let exception = vm.len(&input).and_then(|length| self.owner.codec.exception(vm, input, 0..length, reason));
        exception.map_or(Raised, |exception| vm.raise(exception))
    }

    fn encode(&self, vm: &Vm, input: &Value, is_final: bool) -> Result<Vec<u8>> {
        let (codec, mut string, pending) = (&self.owner.codec, to_string(vm, input)?, self.pending.borrow().clone());
        if !pending.is_empty() {
            string = Str::append(vm, codecs::decode(vm, &pending, "utf-8", "strict")?, &string)?;
        }
        let (mut state, mut out) = (self.state.get(), Vec::new());
        let used = codec.encode(vm, &mut state, &string, self.errors.get().utf8(vm)?, is_final, &mut out)?;
        if is_final {
            codec.scheme.finish(&mut state, &mut out);
        }
        self.state.set(state);
        self.pending.replace(string.text().slice(used..).to_utf8_surrogatepass());
        Ok(out)
    }

    fn decode(&self, vm: &Vm, input: &[u8], is_final: bool) -> Result<Obj<Str>> {
        let joined =
            Some(self.pending.borrow()).filter(|pending| !pending.is_empty()).map(|pending| [&pending, input].concat());
        let (input, mut state) = (joined.as_deref().unwrap_or(input), self.state.get());
        let (text, used) = self.owner.codec.decode(vm, &mut state, input, self.errors.get().utf8(vm)?, is_final)?;
        if input.len() - used > MAX_PENDING {
            return Err(self.overflow(vm, Bytes::new(vm, input).into(), "pending buffer overflow"));
        }
        self.state.set(state);
        self.pending.replace(input[used..].to_vec());
        Ok(text)
    }

    fn reset(&self) {
        let mut state = self.state.get();
        self.owner.codec.scheme.finish(&mut state, &mut Vec::new());
        self.state.set(state);
        self.pending.take();
    }
}

/// The little-endian bytes of a state that a program kept.
fn state_bytes<const N: usize>(vm: &Vm, state: &Value) -> Result<[u8; N]> {
    let number = state.as_int().ok_or_else(|| vm.type_error("setstate(): illegal state argument"))?;
    let (sign, magnitude) = (number.is_negative(), number.to_big().into_parts().1.to_le_bytes());
    if sign || magnitude.len() > N {
        return Err(vm.overflow_error("int too big to convert"));
    }
    Ok(std::array::from_fn(|index| magnitude.get(index).copied().unwrap_or(0)))
}

/// Declares a class that has a session, with the `errors` attribute.
macro_rules! session_class {
    ($class:ident $name:literal $own:ident $shared:ident $(, $stream:ident)?) => {
        #[class(name = $name, methods = [$own, $shared], subclassable, gc)]
        pub struct $class {
            session: Session,
            $($stream: Value,)?
        }

        #[methods($shared)]
        impl $class {
            #[method]
            fn __init__(&self, _args: Args<'_>) {}

            /// The name of the error handler.
            #[getter]
            fn errors(&self) -> Obj<Str> {
                self.session.errors.get()
            }

            #[setter]
            fn set_errors(&self, vm: &Vm, errors: Option<&Value>) -> Result<()> {
                let errors = errors.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?.downcast::<Str>();
                errors.map(|errors| self.session.errors.set(errors.to_obj())).ok_or_else(|| vm.type_error("errors must be a string"))
            }

            $(#[getter]
            fn $stream(&self) -> &Value {
                &self.$stream
            })?
        }
    };
}

session_class!(IncrementalEncoder "_multibytecodec.MultibyteIncrementalEncoder" ENCODER ENCODER_SESSION);
session_class!(IncrementalDecoder "_multibytecodec.MultibyteIncrementalDecoder" DECODER DECODER_SESSION);
session_class!(StreamWriter "_multibytecodec.MultibyteStreamWriter" WRITER WRITER_SESSION, stream);
session_class!(StreamReader "_multibytecodec.MultibyteStreamReader" READER READER_SESSION, stream);

#[methods(ENCODER)]
impl IncrementalEncoder {
    #[method(signature = "(errors=None)")]
    fn __new__(class: &Type, vm: &Vm, errors: Option<&Str>) -> Result<Obj<IncrementalEncoder>> {
        vm.alloc_as(class, IncrementalEncoder { head: Header::new(), session: Session::new(vm, class, errors, false)? })
    }

    /// The bytes for some more text.
    #[method(signature = "(input, final=False)")]
    fn encode(&self, vm: &Vm, input: &Value, is_final: bool) -> Result<Vec<u8>> {
        self.session.encode(vm, input, is_final)
    }

    /// Starts afresh.
    #[method]
    fn reset(&self) {
        self.session.reset();
    }

    /// The encoder's state, as an int.
    #[method]
    fn getstate(&self) -> IBig {
        let pending = self.session.pending.borrow();
        IBig::from_le_bytes(&[&[pending.len() as u8], &pending[..], &self.session.state.get(), &[0]].concat())
    }

    /// Returns to a state that getstate() gave.
    #[method]
    fn setstate(&self, vm: &Vm, state: &Value) -> Result<()> {
        let [length, rest @ ..] = state_bytes::<{ 1 + MAX_PENDING + size_of::<State>() }>(vm, state)?;
        let Some((pending, rest)) = rest.split_at_checked(length.into()).filter(|parts| parts.0.len() <= MAX_PENDING)
        else {
            return Err(self.session.overflow(
                vm,
                Str::from_text(vm, Text::Latin1(&rest)).into(),
                "pending buffer too large",
            ));
        };
        codecs::decode(vm, pending, "utf-8", "strict")?;
        self.session.pending.replace(pending.to_vec());
        self.session.state.set(std::array::from_fn(|index| rest[index]));
        Ok(())
    }
}

#[methods(DECODER)]
impl IncrementalDecoder {
    #[method(signature = "(errors=None)")]
    fn __new__(class: &Type, vm: &Vm, errors: Option<&Str>) -> Result<Obj<IncrementalDecoder>> {
        vm.alloc_as(class, IncrementalDecoder { head: Header::new(), session: Session::new(vm, class, errors, true)? })
    }

    /// The text for some more bytes.
    #[method(signature = "(input, final=False)")]
    fn decode(&self, vm: &Vm, input: Buffer, is_final: bool) -> Result<Obj<Str>> {
        self.session.decode(vm, input.as_slice(), is_final)
    }

    /// Starts afresh.
    #[method]
    fn reset(&self) {
        self.session.reset();
    }

    /// The bytes that are not yet decoded, and the rest of the decoder's state as an int.
    #[method]
    fn getstate(&self) -> (Vec<u8>, u64) {
        (self.session.pending.borrow().clone(), u64::from_le_bytes(self.session.state.get()))
    }

    /// Returns to a state that getstate() gave.
    #[method]
    fn setstate(&self, vm: &Vm, state: &Tuple) -> Result<()> {
        let illegal = || vm.type_error("setstate(): illegal state argument");
        let [pending, state] = state.items() else { return Err(illegal()) };
        let (bytes, state) = (pending.downcast::<Bytes>().ok_or_else(illegal)?.as_slice(), state_bytes(vm, state)?);
        if bytes.len() > MAX_PENDING {
            return Err(self.session.overflow(vm, pending.clone(), "pending buffer too large"));
        }
        self.session.pending.replace(bytes.to_vec());
        self.session.state.set(state);
        Ok(())
    }
}

impl StreamWriter {
    fn send(&self, vm: &Vm, bytes: Vec<u8>) -> Result<()> {
        call_with(vm, &vm.get_attr(&self.stream, name!("write"))?, &bytes.into_result(vm)?).map(drop)
    }
}

#[methods(WRITER)]
impl StreamWriter {
    #[method(signature = "(stream, errors=None)")]
    fn __new__(class: &Type, vm: &Vm, stream: Value, errors: Option<&Str>) -> Result<Obj<StreamWriter>> {
        vm.alloc_as(
            class,
            StreamWriter { head: Header::new(), session: Session::new(vm, class, errors, false)?, stream },
        )
    }

    /// Writes a string.
    #[method]
    fn write(&self, vm: &Vm, strobj: &Value) -> Result<()> {
        self.send(vm, self.session.encode(vm, strobj, false)?)
    }

    /// Writes each string of a sequence.
    #[method]
    fn writelines(&self, vm: &Vm, lines: &Value) -> Result<()> {
        vm.iterate(lines)?.try_for_each(|line| self.write(vm, &line?))
    }

    /// Writes whatever is held back, and starts afresh.
    #[method]
    fn reset(&self, vm: &Vm) -> Result<()> {
        let rest = self.session.encode(vm, &Str::empty().into(), true)?;
        if rest.is_empty() { Ok(()) } else { self.send(vm, rest) }
    }
}

impl StreamReader {
    /// Calls one of the stream's methods until that gives a whole character, or nothing.
    fn receive(&self, vm: &Vm, method: &Str, size: Option<isize>) -> Result<Obj<Str>> {
        let mut size = size.filter(|&size| size >= 0);
        while size != Some(0) {
            let data = vm.call_method(&self.stream, method, size.map(Value::from).as_slice())?;
            let not_bytes =
                || vm.type_error(format!("stream function returned a non-bytes object ({})", data.type_name()));
            let bytes = data.downcast::<Bytes>().ok_or_else(not_bytes)?.as_slice();
            let is_final = bytes.is_empty() || size.is_none();
            let text = self.session.decode(vm, bytes, is_final)?;
            if is_final || !text.is_empty() {
                return Ok(text);
            }
            size = Some(1);
        }
        Ok(Str::empty().to_obj())
    }
}

#[methods(READER)]
impl StreamReader {
    #[method(signature = "(stream, errors=None)")]
    fn __new__(class: &Type, vm: &Vm, stream: Value, errors: Option<&Str>) -> Result<Obj<StreamReader>> {
        vm.alloc_as(
            class,
            StreamReader { head: Header::new(), session: Session::new(vm, class, errors, true)?, stream },
        )
    }

    /// Reads about so many bytes, or all of them, as text.
    #[method(signature = "(sizeobj=None, /)")]
    fn read(&self, vm: &Vm, size: Option<isize>) -> Result<Obj<Str>> {
        self.receive(vm, name!("read"), size)
    }

    /// Reads a line.
    #[method(signature = "(sizeobj=None, /)")]
    fn readline(&self, vm: &Vm, size: Option<isize>) -> Result<Obj<Str>> {
        self.receive(vm, name!("readline"), size)
    }

    /// Reads about so many bytes, or all of them, as a list of lines.
    #[method(signature = "(sizehintobj=None, /)")]
    fn readlines(&self, vm: &Vm, size: Option<isize>) -> Result<Value> {
        vm.call_method(self.read(vm, size)?.as_value(), name!("splitlines"), &[true.into()])
    }

    /// Starts afresh.
    #[method]
    fn reset(&self) {
        self.session.reset();
    }
}
