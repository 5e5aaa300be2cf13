//! Feeds an engine, collects its output, and keeps the state of a stream between calls.

use std::mem::MaybeUninit;

use imugi_core::{Raised, Result, Str, Value, Vm, exc};
use imugi_platform::Base;

/// An exception to raise once the interpreter's lock is held again.
pub struct Fault(pub Base, pub String);

impl Fault {
    pub fn out_of_memory() -> Fault {
        Fault(Base::Builtin(&exc::MemoryError), "out of memory".into())
    }

    pub fn raise(self, vm: &Vm) -> Raised {
        self.0.class(vm).map_or(Raised, |class| vm.raise_call(&class, &[Str::new(vm, &self.1).into()]))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// More input would be welcome.
    Running,
    /// A flush is not complete yet.
    Flushing,
    /// The stream, or the flush, has ended.
    Ended,
}

/// What one call of an engine left unread and unwritten.
pub struct Step {
    pub unread: usize,
    pub unwritten: usize,
    pub state: State,
}

/// The most that an engine is given at once, since some count in 32 bits.
const CHUNK: usize = 1 << 30;

/// # Safety
/// `step` initialises the part of the output that it does not report as unwritten.
pub unsafe trait Engine {
    /// `action` is the library's own code for whether to flush, and 0 for not to.
    fn step(&mut self, input: &[u8], output: &mut [MaybeUninit<u8>], action: i32) -> Result<Step, Fault>;

    /// Whether `step` may be called again after it has failed.
    fn survives_errors(&self) -> bool {
        true
    }
}

/// Runs an engine until it ends, needs more input or has written `limit` bytes. Also returns whether it ended.
pub fn pump(vm: &Vm, engine: &mut dyn Engine, input: &mut &[u8], limit: usize, action: i32) -> Result<(Vec<u8>, bool)> {
    let run = || {
        let mut output = Vec::new();
        loop {
            if output.len() == output.capacity() {
                let growth = output.len().max(input.len().min(1 << 24)).max(16 << 10);
                output.try_reserve_exact(growth.min(limit - output.len())).map_err(|_| Fault::out_of_memory())?;
            }
            let (given, room) = (input.len().min(CHUNK), (output.capacity().min(limit) - output.len()).min(CHUNK));
            let space = &mut output.spare_capacity_mut()[..room];
            let step = engine.step(&input[..given], space, if given < input.len() { 0 } else { action })?;
            *input = &input[given - step.unread..];
            // SAFETY: the engine's promise.
            unsafe { output.set_len(output.len() + room - step.unwritten) };
            let is_starved = input.is_empty() && step.unwritten > 0 && step.state == State::Running;
            if step.state == State::Ended || is_starved || output.len() == limit {
                return Ok((output, step.state == State::Ended));
            }
        }
    };
    vm.unlocked(run).map_err(|fault: Fault| fault.raise(vm))
}

pub fn compress(vm: &Vm, engine: &mut dyn Engine, mut input: &[u8], action: i32) -> Result<Vec<u8>> {
    pump(vm, engine, &mut input, usize::MAX, action).map(|(output, _)| output)
}

/// Compresses with an engine that is gone once it has been flushed.
pub fn compress_more(vm: &Vm, engine: &mut Option<impl Engine>, input: &[u8]) -> Result<Vec<u8>> {
    let engine = engine.as_mut().ok_or_else(|| vm.value_error("Compressor has been flushed"))?;
    if input.is_empty() { Ok(Vec::new()) } else { compress(vm, engine, input, 0) }
}

pub fn finish(vm: &Vm, engine: &mut Option<impl Engine>, action: i32) -> Result<Vec<u8>> {
    compress(vm, &mut engine.take().ok_or_else(|| vm.value_error("Repeated call to flush()"))?, &[], action)
}

/// Decompresses one stream that arrives in pieces, and keeps the input that it has not reached.
pub struct Decompression<E> {
    pub engine: E,
    backlog: Vec<u8>,
    /// How much of the backlog has been read.
    consumed: usize,
    pub has_ended: bool,
    pub needs_input: bool,
    has_failed: bool,
}

impl<E: Engine> Decompression<E> {
    pub fn new(engine: E) -> Decompression<E> {
        Decompression {
            engine,
            backlog: Vec::new(),
            consumed: 0,
            has_ended: false,
            needs_input: true,
            has_failed: false,
        }
    }

    /// What followed the end of the stream.
    pub fn unused_data(&self) -> &[u8] {
        if self.has_ended { &self.backlog[self.consumed..] } else { &[] }
    }

    pub fn feed(&mut self, vm: &Vm, data: &[u8], limit: usize) -> Result<Vec<u8>> {
        if self.has_ended {
            return Err(vm.error(&exc::EOFError, "End of stream already reached"));
        } else if self.has_failed {
            return Err(vm.value_error("Decompressor is unusable after a previous error"));
        }
        let (mut backlog, mut consumed) = (std::mem::take(&mut self.backlog), std::mem::take(&mut self.consumed));
        let has_backlog = consumed < backlog.len();
        if has_backlog && !data.is_empty() {
            backlog.drain(..std::mem::take(&mut consumed));
            backlog.extend_from_slice(data);
        }
        let mut rest = if has_backlog { &backlog[consumed..] } else { data };
        let outcome = pump(vm, &mut self.engine, &mut rest, limit, 0);
        (self.has_failed, self.needs_input) = (outcome.is_err() && !self.engine.survives_errors(), false);
        let (output, has_ended) = outcome?;
        (self.has_ended, self.needs_input) = (has_ended, !has_ended && rest.is_empty() && output.len() < limit);
        if has_backlog {
            (self.consumed, self.backlog) = (backlog.len() - rest.len(), backlog);
        } else {
            self.backlog = rest.to_vec();
        }
        Ok(output)
    }
}

pub fn refuse_pickling(vm: &Vm, object: &Value) -> Result<()> {
    Err(vm.type_error(format!("cannot pickle '{}' object", object.type_name())))
}

/// Declares `$table`, the methods of a class whose `stream` is an `Exclusive<Decompression<_>>`.
macro_rules! decompressor_methods {
    ($table:ident, $class:ident) => {
        #[imugi_core::methods($table)]
        impl $class {
            /// Returns at most max_length bytes, if that is not negative. Input that is left over is kept for later.
            #[method(signature = "(data, max_length=-1)")]
            fn decompress(&self, vm: &Vm, data: imugi_scalars::Buffer, max_length: isize) -> Result<Vec<u8>> {
                self.stream.lock(vm)?.feed(vm, data.as_slice(), max_length.try_into().unwrap_or(usize::MAX))
            }

            /// Whether the end of the stream has been reached.
            #[getter]
            fn eof(&self, vm: &Vm) -> Result<bool> {
                Ok(self.stream.lock(vm)?.has_ended)
            }

            /// Whether more input is needed for more output.
            #[getter]
            fn needs_input(&self, vm: &Vm) -> Result<bool> {
                Ok(self.stream.lock(vm)?.needs_input)
            }

            /// The data that followed the end of the stream.
            #[getter]
            fn unused_data(&self, vm: &Vm) -> Result<imugi_core::Obj<imugi_core::Bytes>> {
                Ok(imugi_core::Bytes::new(vm, self.stream.lock(vm)?.unused_data()))
            }

            #[method]
            fn __reduce__(&self, vm: &Vm) -> Result<()> {
                crate::stream::refuse_pickling(vm, &self.into())
            }
        }
    };
}
