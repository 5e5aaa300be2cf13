//! The buffers between a program and a raw stream.
//!
//! At most one of the two holds anything: reading first writes out what is pending, and writing first gives back
//! what was read ahead.

use std::cell::{Cell, RefCell};

use imugi_core::{Bytes, Field, Raised, Result, Str, Trace, Value, Visitor, Vm, exc, name};
use imugi_scalars::{ByteArray, MemoryView};

use super::base::require;
use super::file::FileIo;
use super::uninterrupted;

#[derive(Default)]
pub struct Buffering {
    raw: Field<Option<Value>>,
    is_detached: Cell<bool>,
    /// The thread that is inside a call of the raw stream, or 0.
    busy_thread: Cell<u64>,
    pub size: Cell<usize>,
    ahead: RefCell<Vec<u8>>,
    /// How much of `ahead` the program has read.
    consumed: Cell<usize>,
    pending: RefCell<Vec<u8>>,
}

impl Trace for Buffering {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.raw.trace(visitor);
    }

    fn clear_references(&self) {
        self.raw.clear_references();
    }
}

fn would_block(vm: &Vm, written: usize) -> Raised {
    let message = Str::new(vm, "write could not complete without blocking");
    vm.raise_call(&exc::BlockingIOError, &[libc::EAGAIN.into(), message.into(), written.into()])
}

/// Checks the count that a raw stream's method returned.
fn checked_count(vm: &Vm, method: &str, result: &Value, most: usize) -> Result<Option<usize>> {
    if result.is_none() {
        return Ok(None);
    }
    let failed = |_| vm.raise_from_current(|| vm.error(&exc::OSError, format!("raw {method}() failed")));
    match vm.to_index(result, &exc::ValueError).map_err(failed)? {
        count if count as usize <= most => Ok(Some(count as usize)),
        count => Err(vm.error(
            &exc::OSError,
            format!("raw {method}() returned invalid length {count} (should have been between 0 and {most})"),
        )),
    }
}

impl Buffering {
    pub fn attach(&self, vm: &Vm, raw: &Value, size: isize, abilities: &[&Str]) -> Result<()> {
        self.raw.set(None);
        self.is_detached.set(false);
        abilities.iter().try_for_each(|ability| require(vm, raw, ability).map(drop))?;
        if size <= 0 {
            return Err(vm.value_error("buffer size must be strictly positive"));
        }
        vm.check_memory(size as usize, 1)?;
        self.discard();
        self.size.set(size as usize);
        self.raw.set(Some(raw.clone()));
        Ok(())
    }

    pub fn detach(&self) -> Option<Value> {
        self.is_detached.set(true);
        self.raw.take()
    }

    pub fn discard(&self) {
        self.consumed.set(0);
        self.ahead.take();
        self.pending.take();
    }

    pub fn raw_if_any(&self) -> Option<Value> {
        self.raw.get()
    }

    #[inline]
    pub fn raw(&self, vm: &Vm) -> Result<Value> {
        self.raw.get().ok_or_else(|| match self.is_detached.get() {
            true => vm.value_error("raw stream has been detached"),
            false => vm.value_error("I/O operation on uninitialized object"),
        })
    }

    #[inline]
    pub fn is_closed(&self, vm: &Vm) -> Result<bool> {
        let raw = self.raw(vm)?;
        raw.exact::<FileIo>().map_or_else(|| super::is_closed(vm, &raw), |file| Ok(file.is_closed()))
    }

    #[inline]
    pub fn check_open(&self, vm: &Vm, action: &str) -> Result<()> {
        let is_unusable = self.is_closed(vm)? && self.unread() == 0;
        if is_unusable { Err(vm.value_error(format!("{action} closed file"))) } else { Ok(()) }
    }

    /// Waits for any other thread that is using the raw stream. The buffers are not to be relied on before this.
    #[inline]
    fn check_idle(&self, vm: &Vm) -> Result<()> {
        match self.busy_thread.get() {
            0 => Ok(()),
            ident if ident == vm.ident => Err(vm.runtime_error("reentrant call inside a buffered stream")),
            // It did not survive a fork.
            ident if vm.interpreter.threads.all().iter().all(|thread| thread.ident != ident) => Ok(()),
            _ => vm.wait(std::ptr::from_ref(self) as usize, std::time::Duration::MAX, || self.busy_thread.get() == 0),
        }
    }

    pub fn with_raw<T>(&self, vm: &Vm, action: impl FnOnce(&Value) -> Result<T>) -> Result<T> {
        let raw = self.raw(vm)?;
        self.check_idle(vm)?;
        self.busy_thread.set(vm.ident);
        let result = action(&raw);
        self.busy_thread.set(0);
        vm.notify(std::ptr::from_ref(self) as usize);
        result
    }

    fn read_raw(&self, vm: &Vm, out: &mut Vec<u8>, size: usize) -> Result<Option<usize>> {
        self.write_pending(vm)?;
        self.with_raw(vm, |raw| {
            if let Some(file) = raw.exact::<FileIo>() {
                return file.read_some(vm, out, size);
            }
            vm.check_memory(size, 2)?;
            let space = ByteArray::new(vm, vec![0; size]).hold();
            let view = MemoryView::new(vm, space.object())?;
            let count =
                checked_count(vm, "readinto", &uninterrupted(vm, || call!(vm, raw.readinto(view.clone())))?, size)?;
            Ok(count.inspect(|&count| out.extend_from_slice(&space.as_slice()[..count])))
        })
    }

    /// Writes until nothing is left, or until writing would block.
    fn write_raw(&self, vm: &Vm, rest: &mut &[u8]) -> Result<()> {
        self.with_raw(vm, |raw| {
            while !rest.is_empty() {
                let count = match raw.exact::<FileIo>() {
                    Some(file) => file.write_some(vm, rest)?,
                    None => {
                        let view = MemoryView::new(vm, Bytes::new(vm, rest).as_value())?;
                        checked_count(
                            vm,
                            "write",
                            &uninterrupted(vm, || call!(vm, raw.write(view.clone())))?,
                            rest.len(),
                        )?
                    }
                };
                let Some(count) = count else { break };
                *rest = &rest[count..];
                // A signal can cut a write short, and its handler should run before the next one blocks.
                if !rest.is_empty() {
                    vm.poll()?;
                }
            }
            Ok(())
        })
    }

    /// Seeks the raw stream, or only asks for its position.
    fn position_raw(&self, vm: &Vm, target: Option<(i64, i32)>) -> Result<i64> {
        let raw = self.raw(vm)?;
        let position = match (raw.exact::<FileIo>(), target) {
            (Some(file), _) => {
                return file.move_to(vm, target.map_or(0, |target| target.0), target.map_or(1, |target| target.1));
            }
            (None, Some((offset, whence))) => self.with_raw(vm, |_| call!(vm, raw.seek(offset, whence)))?,
            (None, None) => call!(vm, raw.tell())?,
        };
        match vm.to_index(&position, &exc::ValueError)? {
            position @ ..0 => Err(vm.error(&exc::OSError, format!("Raw stream returned invalid position {position}"))),
            position => Ok(position as i64),
        }
    }

    #[inline]
    pub fn unread(&self) -> usize {
        self.ahead.borrow().len() - self.consumed.get()
    }

    /// Lends the bytes that were read ahead to `action`, which must run no Python, and consumes as many as it says.
    #[inline]
    pub fn consume<T>(&self, action: impl FnOnce(&[u8]) -> (usize, T)) -> T {
        let (count, result) = action(&self.ahead.borrow()[self.consumed.get()..]);
        self.consumed.set(self.consumed.get() + count);
        result
    }

    fn take_into(&self, out: &mut Vec<u8>, most: usize) {
        self.consume(|ahead| (ahead.len().min(most), out.extend_from_slice(&ahead[..ahead.len().min(most)])));
    }

    /// Reads ahead if nothing is left. Gives the number of unread bytes, or `None` if reading would block.
    pub fn fill(&self, vm: &Vm) -> Result<Option<usize>> {
        self.check_idle(vm)?;
        if self.unread() > 0 {
            return Ok(Some(self.unread()));
        }
        let mut ahead = self.ahead.take();
        ahead.clear();
        self.consumed.set(0);
        let count = self.read_raw(vm, &mut ahead, self.size.get())?;
        self.ahead.replace(ahead);
        Ok(count)
    }

    /// Like `read` or `read_all`, but a large file goes straight into the result.
    pub fn read_bytes(&self, vm: &Vm, size: usize) -> Result<Value> {
        self.check_idle(vm)?;
        self.write_pending(vm)?;
        let start = self.with_raw(vm, |raw| {
            let Some(file) = raw.exact::<FileIo>() else { return Ok(None) };
            let ahead = self.ahead.take();
            let consumed = self.consumed.take();
            let start = file.read_large(vm, &ahead[consumed..], size);
            self.consumed.set(if matches!(start, Ok(Some(_))) { ahead.len() } else { consumed });
            self.ahead.replace(ahead);
            start
        })?;
        let rest = match size {
            usize::MAX => self.read_all(vm)?,
            _ => self.read(vm, size - start.as_ref().map_or(0, |start| start.as_slice().len()))?,
        };
        super::file::joined(vm, start, rest)
    }

    /// `size` bytes, unless the stream ends or would block first.
    pub fn read(&self, vm: &Vm, size: usize) -> Result<Option<Vec<u8>>> {
        let mut out = Vec::new();
        self.check_idle(vm)?;
        self.take_into(&mut out, size);
        while out.len() < size {
            let wanted = size - out.len();
            let count = match wanted - wanted % self.size.get().max(1) {
                0 => self.fill(vm)?.inspect(|_| self.take_into(&mut out, wanted)),
                whole_blocks => self.read_raw(vm, &mut out, whole_blocks)?,
            };
            match count {
                None if out.is_empty() => return Ok(None),
                None | Some(0) => break,
                Some(_) => {}
            }
        }
        Ok(Some(out))
    }

    fn read_all(&self, vm: &Vm) -> Result<Option<Vec<u8>>> {
        let mut out = Vec::new();
        self.check_idle(vm)?;
        self.write_pending(vm)?;
        self.take_into(&mut out, usize::MAX);
        let has_ended = self.with_raw(vm, |raw| {
            if let Some(file) = raw.exact::<FileIo>() {
                return file.read_rest(vm, &mut out);
            }
            let read_all = vm.get_optional_attr(raw, name!("readall"))?;
            loop {
                let chunk = read_all.as_ref().map_or_else(|| call!(vm, raw.read()), |method| vm.call(method, &[]))?;
                if chunk.is_none() {
                    return Ok(false);
                }
                let misuse = || {
                    vm.type_error(format!(
                        "{}() should return bytes",
                        if read_all.is_some() { "readall" } else { "read" }
                    ))
                };
                let more = chunk.downcast::<Bytes>().ok_or_else(misuse)?.as_slice();
                out.extend_from_slice(more);
                if more.is_empty() || read_all.is_some() {
                    return Ok(true);
                }
            }
        })?;
        Ok((has_ended || !out.is_empty()).then_some(out))
    }

    /// At most `size` bytes, from the buffer or else from one read.
    pub fn read_once(&self, vm: &Vm, size: usize) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        self.check_idle(vm)?;
        self.take_into(&mut out, size);
        if out.is_empty() && size > 0 {
            self.read_raw(vm, &mut out, size)?;
        }
        Ok(out)
    }

    pub fn read_line(&self, vm: &Vm, limit: usize) -> Result<imugi_core::Obj<Bytes>> {
        let whole_line = self.consume(|ahead| match memchr::memchr(b'\n', ahead).filter(|&end| end < limit) {
            Some(end) => (end + 1, Some(Bytes::new(vm, &ahead[..=end]))),
            None => (0, None),
        });
        whole_line.map_or_else(|| self.assemble_line(vm, limit), Ok)
    }

    fn assemble_line(&self, vm: &Vm, limit: usize) -> Result<imugi_core::Obj<Bytes>> {
        let mut line = Vec::new();
        while line.len() < limit && self.fill(vm)?.unwrap_or(0) > 0 {
            let finished = self.consume(|ahead| {
                let ahead = &ahead[..ahead.len().min(limit - line.len())];
                let end = memchr::memchr(b'\n', ahead).map(|index| index + 1);
                let part = &ahead[..end.unwrap_or(ahead.len())];
                line.extend_from_slice(part);
                (part.len(), end.map(|_| Bytes::new(vm, &line)))
            });
            if let Some(line) = finished {
                return Ok(line);
            }
        }
        Ok(Bytes::new(vm, &line))
    }

    /// Moves the raw stream back over what was read ahead.
    fn rewind(&self, vm: &Vm) -> Result<()> {
        if self.unread() > 0 {
            self.position_raw(vm, Some((-(self.unread() as i64), libc::SEEK_CUR)))?;
        }
        self.consumed.set(0);
        self.ahead.borrow_mut().clear();
        Ok(())
    }

    /// Writes what it can of the pending bytes, and returns whether that was all of them.
    fn drain(&self, vm: &Vm) -> Result<bool> {
        if self.pending.borrow().is_empty() {
            return Ok(true);
        }
        let mut pending = self.pending.take();
        let mut rest = &pending[..];
        let result = self.write_raw(vm, &mut rest);
        let (written, is_done) = (pending.len() - rest.len(), rest.is_empty());
        pending.drain(..written);
        self.pending.replace(pending);
        result.map(|()| is_done)
    }

    fn write_pending(&self, vm: &Vm) -> Result<()> {
        if self.drain(vm)? { Ok(()) } else { Err(would_block(vm, 0)) }
    }

    pub fn flush(&self, vm: &Vm) -> Result<()> {
        self.check_idle(vm)?;
        self.write_pending(vm)?;
        self.rewind(vm)
    }

    pub fn write(&self, vm: &Vm, bytes: &[u8]) -> Result<()> {
        self.check_idle(vm)?;
        if self.is_closed(vm)? {
            return Err(vm.value_error("write to closed file"));
        }
        self.rewind(vm)?;
        let (room, mut rest) = (|| self.size.get().saturating_sub(self.pending.borrow().len()), bytes);
        if rest.len() > room() && self.drain(vm)? && rest.len() > room() {
            self.write_raw(vm, &mut rest)?;
        }
        let (kept, refused) = rest.split_at(rest.len().min(room()));
        self.pending.borrow_mut().extend_from_slice(kept);
        if refused.is_empty() { Ok(()) } else { Err(would_block(vm, bytes.len() - refused.len())) }
    }

    pub fn tell(&self, vm: &Vm) -> Result<i64> {
        let position = self.position_raw(vm, None)?;
        Ok(position.saturating_add(self.pending.borrow().len() as i64 - self.unread() as i64).max(0))
    }

    pub fn seek(&self, vm: &Vm, offset: i64, whence: i32) -> Result<i64> {
        self.check_idle(vm)?;
        self.write_pending(vm)?;
        if self.unread() > 0 && whence <= libc::SEEK_CUR {
            let here = self.tell(vm)?;
            let distance = if whence == libc::SEEK_SET { offset.saturating_sub(here) } else { offset };
            if (-here.min(self.consumed.get() as i64)..=self.unread() as i64).contains(&distance) {
                self.consumed.set(self.consumed.get().wrapping_add_signed(distance as isize));
                return Ok(here.saturating_add(distance));
            }
        }
        let offset = if whence == libc::SEEK_CUR { offset.saturating_sub(self.unread() as i64) } else { offset };
        let position = self.position_raw(vm, Some((offset, whence)))?;
        self.consumed.set(0);
        self.ahead.borrow_mut().clear();
        Ok(position)
    }
}
