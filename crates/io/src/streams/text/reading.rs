//! How a `TextIOWrapper` reads: a chunk is decoded at a time, and handed out in parts.

use imugi_core::{Obj, Object, Result, Str, Value, Vm, exc};
use imugi_scalars::Buffer;

use super::codec::Codec;
use super::newlines::Newline;
use super::wrapper::TextWrapper;
use crate::streams::{uninterrupted, unsupported};

/// What the decoded text came from: the decoder's flags, and the bytes that it was then given.
#[derive(Clone)]
pub struct Snapshot {
    pub flags: u64,
    pub input: Vec<u8>,
}

fn join(vm: &Vm, parts: &[Obj<Str>]) -> Result<Obj<Str>> {
    match parts {
        [only] => Ok(only.clone()),
        _ => Str::concat(vm, parts.iter().map(|part| &**part)),
    }
}

impl TextWrapper {
    pub(super) fn set_decoded(&self, text: Option<Obj<Str>>) {
        self.decoded.set(text);
        self.used.set(0);
    }

    pub(super) fn forget_input(&self) {
        self.set_decoded(None);
        self.snapshot.take();
    }

    /// Hands out at most `count` of the decoded characters.
    fn take(&self, vm: &Vm, count: usize) -> Obj<Str> {
        let Some(decoded) = self.decoded.get() else { return Str::empty().to_obj() };
        let start = self.used.get();
        self.used.set(start.saturating_add(count).min(decoded.len()));
        decoded.substring(vm, start..self.used.get())
    }

    #[inline(always)]
    fn start_reading(&self, vm: &Vm) -> Result<(Value, Obj<Codec>)> {
        let (buffer, codec) = self.open_parts(vm)?;
        if !self.abilities.get().reads {
            return Err(unsupported(vm, "not readable"));
        }
        self.write_pending(vm, &buffer)?;
        Ok((buffer, codec))
    }

    fn fetch(&self, vm: &Vm, buffer: &Value, size: Option<usize>) -> Result<Buffer> {
        let is_partial = size.is_some() && self.abilities.get().has_read1;
        let chunk = uninterrupted(vm, || match size {
            Some(size) if is_partial => call!(vm, buffer.read1(size)),
            Some(size) => call!(vm, buffer.read(size)),
            None => call!(vm, buffer.read()),
        })?;
        if chunk.is_none() && size.is_none() {
            return Err(vm.error(&exc::BlockingIOError, "Read returned None."));
        } else if !Buffer::is_supported(&chunk) {
            let (method, found) = (if is_partial { "read1" } else { "read" }, chunk.type_name());
            return Err(
                vm.type_error(format!("underlying {method}() should have returned a bytes-like object, not '{found}'"))
            );
        }
        Buffer::get(vm, &chunk)
    }

    /// Replaces the decoded text with the next chunk's. Returns false at the end of the stream.
    fn read_chunk(&self, vm: &Vm, buffer: &Value, codec: &Codec, hint: usize) -> Result<bool> {
        let state = self.is_telling.get().then(|| codec.state(vm)).transpose()?;
        let chunk = self.fetch(vm, buffer, Some(self.chunk_size.get().max(hint.min(1 << 24))))?;
        let text = codec.decode(vm, chunk.as_slice(), chunk.is_empty())?;
        let has_more = !chunk.is_empty() || !text.is_empty();
        self.set_decoded(Some(text));
        if let Some((mut input, flags)) = state {
            input.extend_from_slice(chunk.as_slice());
            self.snapshot.replace(Some(Snapshot { flags, input }));
        }
        Ok(has_more)
    }

    pub(super) fn read_text(&self, vm: &Vm, size: usize) -> Result<Obj<Str>> {
        let (buffer, codec) = self.start_reading(vm)?;
        if size == usize::MAX {
            let rest = codec.decode(vm, self.fetch(vm, &buffer, None)?.as_slice(), true)?;
            let start = self.take(vm, size);
            if self.snapshot.borrow().is_some() {
                self.forget_input();
            }
            return if start.is_empty() { Ok(rest) } else { join(vm, &[start, rest]) };
        }
        let mut parts = vec![self.take(vm, size)];
        let mut wanted = size - parts[0].len();
        while wanted > 0 && self.read_chunk(vm, &buffer, &codec, wanted)? {
            let part = self.take(vm, wanted);
            wanted -= part.len();
            parts.push(part);
        }
        join(vm, &parts)
    }

    #[inline]
    pub(super) fn read_line(&self, vm: &Vm, limit: usize) -> Result<Obj<Str>> {
        let (buffer, codec) = self.start_reading(vm)?;
        if let Some(decoded) = self.decoded.get() {
            let start = self.used.get().min(decoded.len());
            if let Some(length) =
                codec.newline.line_end(decoded.text().slice(start..)).filter(|&length| length <= limit)
            {
                self.used.set(start + length);
                return Ok(decoded.substring(vm, start..start + length));
            }
        }
        self.assemble_line(vm, &buffer, &codec, limit)
    }

    fn assemble_line(&self, vm: &Vm, buffer: &Value, codec: &Codec, mut limit: usize) -> Result<Obj<Str>> {
        let mut parts = Vec::<Obj<Str>>::new();
        loop {
            if let Some(decoded) = self.decoded.get().filter(|decoded| self.used.get() < decoded.len()) {
                let rest = decoded.text().slice(self.used.get()..);
                let rest = rest.slice(..rest.len().min(limit));
                let is_split_ending = parts.last().is_some_and(|last| {
                    codec.newline == Newline::Only("\r\n")
                        && last.text().chars().next_back() == Some(0x0d)
                        && rest.get(0) == Some(0x0a)
                });
                let end = if is_split_ending { Some(1) } else { codec.newline.line_end(rest) };
                let part = self.take(vm, end.unwrap_or(rest.len()));
                limit = if end.is_some() { 0 } else { limit - part.len() };
                parts.push(part);
            }
            if limit == 0 {
                break;
            } else if !self.read_chunk(vm, buffer, codec, 0).and_then(|goes_on| vm.poll().map(|()| goes_on))? {
                self.forget_input();
                break;
            }
        }
        join(vm, &parts)
    }
}
