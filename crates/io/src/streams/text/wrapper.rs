//! `TextIOWrapper`: its settings, its writing, and its Python methods.

use std::cell::{Cell, RefCell};

use imugi_core::{Args, Bytes, Field, Obj, Object, Result, Str, Type, Value, Vm, class, exc, methods, name};
use imugi_scalars::codecs::Builtin;

use super::codec::{Abilities, Codec};
use super::newlines::Newline;
use super::reading::Snapshot;
use super::sys_flag;
use crate::streams::base::{TextBase, closed_error, refuse_pickling};
use crate::streams::buffered::{BufferedReader, exact_buffering};
use crate::streams::{describe_attribute, finally, is_closed, size_limit, uninterrupted, unsupported};

/// Reads and writes text over a binary stream.
#[class(name = "_io.TextIOWrapper", base = TextBase, methods = [METHODS, FORWARDED], subclassable, dict, weakrefs)]
#[derive(Default)]
pub struct TextWrapper {
    buffer: Field<Option<Value>>,
    codec: Field<Option<Obj<Codec>>>,
    pub(super) abilities: Cell<Abilities>,
    line_buffering: Cell<bool>,
    write_through: Cell<bool>,
    pub(super) chunk_size: Cell<usize>,
    /// Encoded text that the buffer has not been given yet.
    #[untraced]
    pending: RefCell<Vec<u8>>,
    pub(super) decoded: Field<Option<Obj<Str>>>,
    /// How much of `decoded` the program has read.
    pub(super) used: Cell<usize>,
    /// Whether snapshots are kept for `tell`. Iteration saves their cost.
    pub(super) is_telling: Cell<bool>,
    #[untraced]
    pub(super) snapshot: RefCell<Option<Snapshot>>,
}

#[derive(Default)]
pub struct Options<'a> {
    pub encoding: Option<&'a str>,
    pub errors: Option<&'a str>,
    pub newline: Option<&'a str>,
    pub line_buffering: bool,
    pub write_through: bool,
}

fn resolve_encoding(vm: &Vm, encoding: Option<&str>) -> Result<String> {
    if encoding.is_none() && sys_flag(vm, name!("warn_default_encoding"))? {
        vm.warn(&exc::EncodingWarning, "'encoding' argument not specified", 1)?;
    }
    match encoding {
        None => super::default_encoding(vm),
        Some("locale") => Ok(super::locale_encoding()),
        Some(name) => Ok(name.into()),
    }
}

fn parse_newline(vm: &Vm, newline: Option<&str>) -> Result<Newline> {
    Newline::parse(newline)
        .ok_or_else(|| vm.value_error(format!("illegal newline value: {}", newline.unwrap_or_default())))
}

impl TextWrapper {
    pub fn over(vm: &Vm, buffer: &Value, options: &Options<'_>) -> Result<Value> {
        let stream = vm.alloc(TextWrapper::default());
        stream.attach(vm, buffer, options).map(|()| stream.into())
    }

    fn attach(&self, vm: &Vm, buffer: &Value, options: &Options<'_>) -> Result<()> {
        self.buffer.set(None);
        self.codec.set(None);
        let (encoding, newline) = (resolve_encoding(vm, options.encoding)?, parse_newline(vm, options.newline)?);
        let can = |ability| vm.is_true(&vm.call_method(buffer, ability, &[])?);
        self.abilities.set(Abilities {
            reads: can(name!("readable"))?,
            writes: can(name!("writable"))?,
            seeks: can(name!("seekable"))?,
            has_read1: vm.get_optional_attr(buffer, name!("read1"))?.is_some(),
        });
        self.line_buffering.set(options.line_buffering);
        self.write_through.set(options.write_through);
        self.chunk_size.set(8192);
        self.is_telling.set(self.abilities.get().seeks);
        self.pending.take();
        self.forget_input();
        if let Some(errors) = options.errors
            && super::sys_flag(vm, name!("dev_mode"))?
        {
            vm.call(&vm.import_from("_codecs", "lookup_error")?, &[Str::new(vm, errors).into()])?;
        }
        self.set_codec(vm, buffer, &encoding, options.errors.unwrap_or("strict"), newline)?;
        self.buffer.set(Some(buffer.clone()));
        Ok(())
    }

    fn set_codec(&self, vm: &Vm, buffer: &Value, encoding: &str, errors: &str, newline: Newline) -> Result<()> {
        let abilities = self.abilities.get();
        let codec = Codec::new(vm, encoding, errors, newline, abilities)?;
        if codec.builtin.is_none() && abilities.seeks && abilities.writes && vm.is_true(&call!(vm, buffer.tell())?)? {
            codec.restart_encoder(vm, false)?;
        }
        self.codec.set(Some(codec));
        Ok(())
    }

    #[inline]
    fn codec(&self, vm: &Vm) -> Result<Obj<Codec>> {
        self.codec.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))
    }

    #[inline]
    fn attached(&self, vm: &Vm) -> Result<Value> {
        self.buffer.get().ok_or_else(|| {
            self.codec(vm).map_or_else(|raised| raised, |_| vm.value_error("underlying buffer has been detached"))
        })
    }

    /// The buffer and the codec of a stream that is open.
    #[inline(always)]
    pub(super) fn open_parts(&self, vm: &Vm) -> Result<(Value, Obj<Codec>)> {
        let buffer = self.attached(vm)?;
        let is_closed = match exact_buffering(&buffer) {
            _ if self.class().is_heap_type() => is_closed(vm, &self.into())?,
            Some(buffering) => buffering.is_closed(vm)?,
            None => is_closed(vm, &buffer)?,
        };
        if is_closed { Err(closed_error(vm)) } else { Ok((buffer, self.codec(vm)?)) }
    }

    #[inline]
    pub(super) fn write_pending(&self, vm: &Vm, buffer: &Value) -> Result<()> {
        if self.pending.borrow().is_empty() { Ok(()) } else { self.hand_over(vm, buffer) }
    }

    #[inline(always)]
    fn enqueue(&self, vm: &Vm, buffer: &Value, bytes: &[u8]) -> Result<()> {
        while bytes.len() >= self.chunk_size.get() && !self.pending.borrow().is_empty() {
            self.hand_over(vm, buffer)?;
        }
        imugi_text::bytes::extend(&mut self.pending.borrow_mut(), bytes);
        Ok(())
    }

    fn hand_over(&self, vm: &Vm, buffer: &Value) -> Result<()> {
        let mut pending = self.pending.take();
        match exact_buffering(buffer).filter(|_| buffer.exact::<BufferedReader>().is_none()) {
            Some(buffering) => buffering.write(vm, &pending)?,
            None => drop(uninterrupted(vm, || call!(vm, buffer.write(Bytes::new(vm, &pending))))?),
        }
        if self.pending.borrow().is_empty() && pending.capacity() <= 1 << 16 {
            pending.clear();
            self.pending.replace(pending);
        }
        Ok(())
    }
}

macro_rules! forwarded {
    ($($method:ident)*) => {
        #[methods(FORWARDED)]
        impl TextWrapper {$(
            #[method]
            fn $method(&self, vm: &Vm) -> Result<Value> {
                let buffer = self.attached(vm)?;
                call!(vm, buffer.$method())
            }
        )*}
    };
}

forwarded!(fileno seekable readable writable isatty);

#[methods(METHODS)]
impl TextWrapper {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<TextWrapper>> {
        vm.alloc_as(class, TextWrapper::default())
    }

    #[method(
        signature = "(buffer, encoding=None, errors=None, newline=None, line_buffering=False, write_through=False)"
    )]
    fn __init__(
        &self,
        vm: &Vm,
        buffer: &Value,
        encoding: Option<&str>,
        errors: Option<&str>,
        newline: Option<&str>,
        line_buffering: bool,
        write_through: bool,
    ) -> Result<()> {
        self.attach(vm, buffer, &Options { encoding, errors, newline, line_buffering, write_through })
    }

    /// Flushes the stream and changes its settings.
    #[method(
        signature = "(*, encoding=None, errors=None, newline=<unrepresentable>, line_buffering=None, write_through=None)"
    )]
    fn reconfigure(
        &self,
        vm: &Vm,
        encoding: Option<&str>,
        errors: Option<&str>,
        newline: Option<&Value>,
        line_buffering: Option<i64>,
        write_through: Option<i64>,
    ) -> Result<()> {
        let (this, buffer, old) = (self.to_value(), self.attached(vm)?, self.codec(vm)?);
        let changes_codec = encoding.or(errors).is_some() || newline.is_some();
        if let Some(name) = encoding.filter(|name| name.contains('\0')) {
            return Err(vm.error(&imugi_core::exc::LookupError, format!("unknown encoding: {name}")));
        }
        let newline = match newline.map(|newline| (newline, newline.downcast::<Str>())) {
            None => old.newline,
            Some((_, Some(newline))) => parse_newline(vm, Some(newline.utf8(vm)?))?,
            Some((newline, None)) if newline.is_none() => Newline::Translated,
            Some((other, None)) => {
                let found = other.type_name();
                return Err(vm.type_error(format!("reconfigure() argument 'newline' must be str or None, not {found}")));
            }
        };
        if changes_codec && self.decoded.is_set() {
            return Err(unsupported(
                vm,
                "It is not possible to set the encoding or newline of stream after the first read",
            ));
        }
        call!(vm, this.flush())?;
        if changes_codec {
            let errors = errors.unwrap_or(if encoding.is_some() { "strict" } else { &old.errors });
            self.set_codec(vm, &buffer, &resolve_encoding(vm, encoding.or(Some(&old.encoding)))?, errors, newline)?;
        }
        self.line_buffering.set(line_buffering.map_or(self.line_buffering.get(), |flag| flag != 0));
        self.write_through.set(write_through.map_or(self.write_through.get(), |flag| flag != 0));
        Ok(())
    }

    #[method]
    fn write(&self, vm: &Vm, text: &Str) -> Result<usize> {
        let (buffer, codec) = self.open_parts(vm)?;
        let abilities = self.abilities.get();
        if !abilities.writes {
            return Err(unsupported(vm, "not writable"));
        }
        let translated = codec.newline.for_writing(vm, text)?;
        let output = translated.as_deref().unwrap_or(text);
        let is_short = output.len() < self.chunk_size.get() / 4;
        if let Some(ascii) = output.as_ascii().filter(|_| codec.builtin.is_some()) {
            self.enqueue(vm, &buffer, ascii.as_bytes())?;
        } else if is_short && codec.builtin == Some(Builtin::Utf8) && output.text().encodable_length() == output.len() {
            output.text().append_utf8(&mut self.pending.borrow_mut());
        } else {
            self.enqueue(vm, &buffer, &codec.encode(vm, output)?)?;
        }
        let ends_line = self.line_buffering.get() && Newline::Any.line_end(text.text()).is_some();
        if ends_line || self.write_through.get() || self.pending.borrow().len() >= self.chunk_size.get() {
            self.write_pending(vm, &buffer)?;
        }
        if ends_line {
            call!(vm, buffer.flush())?;
        }
        if abilities.reads {
            // Without a snapshot the stream cannot seek, so what was read ahead is still to come.
            if self.snapshot.borrow().is_some() {
                self.forget_input();
            }
            codec.reset_decoder(vm)?;
        }
        Ok(text.len())
    }

    #[method(signature = "(size=-1, /)")]
    fn read(&self, vm: &Vm, size: Option<&Value>) -> Result<Obj<Str>> {
        self.read_text(vm, size_limit(vm, size)?)
    }

    #[method(signature = "(size=-1, /)")]
    fn readline(&self, vm: &Vm, size: isize) -> Result<Obj<Str>> {
        self.read_line(vm, usize::try_from(size).unwrap_or(usize::MAX))
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.is_telling.set(false);
        let line = if self.class().is_heap_type() {
            let this = self.to_value();
            call!(vm, this.readline())?.into_obj::<Str>().map_err(|other| {
                vm.error(
                    &exc::OSError,
                    format!("readline() should have returned a str object, not '{}'", other.type_name()),
                )
            })?
        } else {
            self.read_line(vm, usize::MAX)?
        };
        if line.is_empty() {
            self.snapshot.take();
            self.is_telling.set(self.abilities.get().seeks);
            return Ok(None);
        }
        Ok(Some(line.into()))
    }

    #[method]
    fn flush(&self, vm: &Vm) -> Result<Value> {
        let (buffer, _) = self.open_parts(vm)?;
        self.is_telling.set(self.abilities.get().seeks);
        self.write_pending(vm, &buffer)?;
        call!(vm, buffer.flush())
    }

    #[method]
    fn close(&self, vm: &Vm) -> Result<Value> {
        let (this, buffer) = (self.to_value(), self.attached(vm)?);
        // Asking can run Python, which may detach the buffer.
        if is_closed(vm, &buffer)? || !self.buffer.is_set() {
            return Ok(Value::none());
        }
        finally(vm, call!(vm, this.flush()).map(drop), || call!(vm, buffer.close()))
    }

    #[method]
    fn detach(&self, vm: &Vm) -> Result<Option<Value>> {
        let (this, _) = (self.to_value(), self.attached(vm)?);
        call!(vm, this.flush()).map(|_| self.buffer.take())
    }

    /// A number that stands for the current position.
    #[method]
    fn tell(&self, vm: &Vm) -> Result<Value> {
        self.position(vm)
    }

    /// Moves to the start, the end, or a position that tell gave.
    #[method(signature = "(cookie, whence=0, /)")]
    fn seek(&self, vm: &Vm, cookie: &Value, whence: i32) -> Result<Value> {
        self.move_to(vm, cookie, whence)
    }

    #[method(signature = "(pos=None, /)")]
    fn truncate(&self, vm: &Vm, pos: Value) -> Result<Value> {
        let (this, buffer) = (self.to_value(), self.attached(vm)?);
        call!(vm, this.flush())?;
        call!(vm, buffer.truncate(pos))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let (this, encoding) = (self.to_value(), vm.repr(self.encoding(vm)?.as_value())?);
        let (name, mode) =
            (describe_attribute(vm, &this, name!("name"))?, describe_attribute(vm, &this, name!("mode"))?);
        Ok(format!("<{}{name}{mode} encoding={encoding}>", this.type_name()))
    }

    #[method]
    fn __reduce_ex__(this: &Value, vm: &Vm, protocol: i64) -> Result<Value> {
        crate::streams::base::reduce_without_copy(vm, this, protocol)
    }

    #[method]
    fn __getstate__(this: &Value, vm: &Vm) -> Result<()> {
        refuse_pickling(vm, this)
    }

    #[method]
    fn _dealloc_warn(&self, vm: &Vm, source: Value) -> Result<()> {
        let buffer = self.attached(vm)?;
        vm.suppress(&exc::AttributeError, call!(vm, buffer._dealloc_warn(source))).map(drop)
    }

    #[getter]
    fn buffer(&self) -> Option<Value> {
        self.buffer.get()
    }

    #[getter]
    fn name(&self, vm: &Vm) -> Result<Value> {
        vm.get_attr(&self.attached(vm)?, name!("name"))
    }

    #[getter]
    fn closed(&self, vm: &Vm) -> Result<Value> {
        vm.get_attr(&self.attached(vm)?, name!("closed"))
    }

    #[getter]
    fn encoding(&self, vm: &Vm) -> Result<Obj<Str>> {
        Ok(Str::new(vm, &self.codec(vm)?.encoding))
    }

    #[getter]
    fn errors(&self, vm: &Vm) -> Result<String> {
        Ok(self.codec(vm)?.errors.clone())
    }

    #[getter]
    fn newlines(&self, vm: &Vm) -> Result<Value> {
        Ok(self.codec(vm)?.endings.seen(vm))
    }

    #[getter]
    fn line_buffering(&self) -> bool {
        self.line_buffering.get()
    }

    #[getter]
    fn write_through(&self) -> bool {
        self.write_through.get()
    }

    #[getter(name = "_CHUNK_SIZE")]
    fn chunk_size(&self, vm: &Vm) -> Result<usize> {
        self.attached(vm).map(|_| self.chunk_size.get())
    }

    #[setter(name = "_CHUNK_SIZE")]
    fn set_chunk_size(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        match vm.to_index(
            value.ok_or_else(|| vm.attribute_error("attribute '_CHUNK_SIZE' cannot be deleted"))?,
            &exc::ValueError,
        )? {
            ..=0 => Err(vm.value_error("a strictly positive integer is required")),
            size => self.attached(vm).map(|_| self.chunk_size.set(size as usize)),
        }
    }
}
