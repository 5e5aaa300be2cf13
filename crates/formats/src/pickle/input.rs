//! A pickle's bytes on their way in. A file is left just after the pickle's end.

use imugi_core::*;
use imugi_scalars::Buffer;
use imugi_support::call_with;

use super::unpickling_error;

/// How much to look ahead in a file that can `peek`.
const PREFETCH: usize = 128 << 10;
/// A length is only believed this far, and then as far again as the file has proved to go.
const TRUSTED_LENGTH: usize = 1 << 20;

#[derive(Clone)]
pub struct File {
    read: Value,
    readline: Value,
    peek: Option<Value>,
}

impl Trace for File {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.read.trace(visitor);
        self.readline.trace(visitor);
        self.peek.trace(visitor);
    }
}

impl File {
    pub fn new(vm: &Vm, file: &Value) -> Result<File> {
        let peek = vm.get_optional_attr(file, name!("peek"))?;
        match (vm.get_optional_attr(file, name!("read"))?, vm.get_optional_attr(file, name!("readline"))?) {
            (Some(read), Some(readline)) => Ok(File { read, readline, peek }),
            _ => Err(vm.type_error("file must have 'read' and 'readline' attributes")),
        }
    }

    /// Fewer bytes than `count` mean that the file has ended.
    fn read(&self, vm: &Vm, count: usize) -> Result<Buffer> {
        let read = |count: usize| Buffer::get(vm, &call_with(vm, &self.read, &count.into())?);
        let first = read(count.min(TRUSTED_LENGTH))?;
        if count <= TRUSTED_LENGTH || first.len() < TRUSTED_LENGTH {
            return Ok(first);
        }
        let mut bytes = first.to_vec();
        while bytes.len() < count {
            let more = read(bytes.len().min(count - bytes.len()))?;
            if more.is_empty() {
                break;
            }
            bytes.try_reserve_exact(more.len()).map_err(|_| vm.raise_class(&exc::MemoryError))?;
            bytes.extend_from_slice(more.as_slice());
        }
        Ok(imugi_scalars::ByteArray::new(vm, bytes).hold())
    }
}

pub struct Input<'a> {
    vm: &'a Vm,
    file: Option<File>,
    data: Buffer,
    /// The bytes of `data`, which are slow to ask it for.
    view: *const [u8],
    at: usize,
    /// The end of the frame that is being read, or else of the data.
    end: usize,
    is_in_frame: bool,
    /// Whether the file has yet to be moved past the part of the data that was used.
    is_peeked: bool,
}

impl<'a> Input<'a> {
    pub fn new(vm: &'a Vm, data: Buffer, file: Option<File>) -> Input<'a> {
        Input { vm, file, at: 0, end: data.len(), view: data.as_slice(), data, is_in_frame: false, is_peeked: false }
    }

    #[inline(always)]
    fn view(&self) -> &[u8] {
        // SAFETY: `data` keeps the memory in place, and is only replaced along with `view`.
        unsafe { &*self.view }
    }

    #[cold]
    pub fn truncated(&self) -> Raised {
        unpickling_error(self.vm, "pickle data was truncated")
    }

    fn replace(&mut self, data: Buffer, is_peeked: bool) {
        (self.at, self.end, self.is_peeked) = (0, data.len(), is_peeked);
        self.view = data.as_slice();
        self.data = data;
    }

    /// Moves the file past what has been used.
    pub fn settle(&mut self) -> Result<()> {
        if let Some(file) = self.file.as_ref().filter(|_| std::mem::take(&mut self.is_peeked) && self.at > 0) {
            file.read(self.vm, self.at)?;
        }
        Ok(())
    }

    /// Nothing may straddle a frame's end.
    fn leave_frame(&mut self) -> Result<()> {
        if self.is_in_frame && self.at < self.end {
            return Err(self.truncated());
        }
        (self.is_in_frame, self.end) = (false, self.data.len());
        Ok(())
    }

    /// Returns whether `count` bytes could be had.
    #[cold]
    fn fill(&mut self, count: usize) -> Result<bool> {
        self.leave_frame()?;
        let vm = self.vm;
        if self.end - self.at >= count || self.file.is_none() {
            return Ok(self.end - self.at >= count);
        }
        self.settle()?;
        let Some(file) = &mut self.file else { return Ok(false) };
        if let Some(peek) = file.peek.as_ref().filter(|_| count < PREFETCH) {
            match vm.suppress(&exc::NotImplementedError, call_with(vm, peek, &PREFETCH.into()))? {
                Some(ahead) => {
                    let ahead = Buffer::get(vm, &ahead)?;
                    if ahead.len() >= count {
                        self.replace(ahead, true);
                        return Ok(true);
                    }
                }
                None => file.peek = None,
            }
        }
        let data = file.read(vm, count)?;
        self.replace(data, false);
        Ok(self.end >= count)
    }

    #[inline(always)]
    pub fn opcode(&mut self) -> Result<u8> {
        if self.at == self.end && !self.fill(1)? {
            return Err(self.vm.error(&exc::EOFError, "Ran out of input"));
        }
        self.at += 1;
        Ok(self.view()[self.at - 1])
    }

    #[inline(always)]
    pub fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        if self.end - self.at < count && !self.fill(count)? {
            return Err(self.truncated());
        }
        self.at += count;
        Ok(&self.view()[self.at - count..self.at])
    }

    /// A little-endian number of `N` bytes.
    #[inline(always)]
    pub fn number<const N: usize>(&mut self) -> Result<usize> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(self.bytes(N)?);
        Ok(usize::from_le_bytes(bytes))
    }

    #[inline(always)]
    fn length<const N: usize>(&mut self) -> Result<usize> {
        let length = self.number::<N>()?;
        if length > isize::MAX as usize {
            return Err(self
                .vm
                .overflow_error(format!("length exceeds system's maximum size of {} bytes", isize::MAX)));
        }
        Ok(length)
    }

    /// Data after a length of `N` bytes.
    #[inline(always)]
    pub fn counted<const N: usize>(&mut self) -> Result<&[u8]> {
        let length = self.length::<N>()?;
        self.bytes(length)
    }

    /// Without its line feed.
    pub fn line(&mut self) -> Result<&[u8]> {
        let find = |input: &Self| memchr::memchr(b'\n', &input.view()[input.at..input.end]);
        let mut length = find(self);
        if length.is_none() {
            self.leave_frame()?;
            length = find(self);
        }
        if let Some(readline) = self.file.as_ref().filter(|_| length.is_none()).map(|file| file.readline.clone()) {
            self.settle()?;
            self.replace(Buffer::get(self.vm, &self.vm.call(&readline, &[])?)?, false);
            length = find(self);
        }
        let length = length.ok_or_else(|| self.truncated())?;
        Ok(&self.bytes(length + 1)?[..length])
    }

    pub fn enter_frame(&mut self) -> Result<()> {
        let length = self.length::<8>()?;
        self.leave_frame()?;
        self.bytes(length)?;
        (self.at, self.end, self.is_in_frame) = (self.at - length, self.at, true);
        Ok(())
    }
}
