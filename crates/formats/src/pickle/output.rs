//! A pickle's bytes on their way out, in frames.

use imugi_core::*;
use imugi_support::call_with;

use super::opcode::FRAME;

const FRAME_HEADER: usize = 9;
/// Anything shorter is not worth a header.
const MIN_FRAME: usize = 4;
/// A frame ends once it is this long, and anything this long is left out of frames.
const FRAME_TARGET: usize = 64 << 10;

pub struct Output<'a> {
    pub bytes: Vec<u8>,
    /// The file's method. Without one, the bytes stay here.
    write: Option<&'a Value>,
    /// Where the open frame's content starts.
    frame: Option<usize>,
    /// The length at which to end the frame.
    limit: usize,
}

impl<'a> Output<'a> {
    pub fn new(write: Option<&'a Value>) -> Output<'a> {
        Output { bytes: Vec::with_capacity(1024), write, frame: None, limit: usize::MAX }
    }

    #[inline(always)]
    pub fn op(&mut self, opcode: u8) {
        self.bytes.push(opcode);
    }

    #[inline(always)]
    pub fn op_with<const N: usize>(&mut self, opcode: u8, argument: [u8; N]) {
        let mut all = [opcode; 9];
        all[1..=N].copy_from_slice(&argument);
        self.bytes.extend_from_slice(&all[..=N]);
    }

    pub fn line(&mut self, opcode: u8, argument: &[u8]) {
        self.op(opcode);
        self.bytes.extend_from_slice(argument);
        self.bytes.push(b'\n');
    }

    pub fn begin_frame(&mut self) {
        self.op_with(FRAME, [0; 8]);
        (self.frame, self.limit) = (Some(self.bytes.len()), self.bytes.len() + FRAME_TARGET);
    }

    /// Ends any open frame, and passes the bytes to any file.
    pub fn flush(&mut self, vm: &Vm) -> Result<()> {
        if let Some(start) = self.frame.take() {
            match self.bytes.len() - start {
                ..MIN_FRAME => drop(self.bytes.drain(start - FRAME_HEADER..start)),
                length => self.bytes[start - 8..start].copy_from_slice(&length.to_le_bytes()),
            }
        }
        if let Some(write) = self.write.filter(|_| !self.bytes.is_empty()) {
            call_with(vm, write, Bytes::new(vm, &self.bytes).as_value())?;
            self.bytes.clear();
        }
        Ok(())
    }

    /// For this many bytes and a frame.
    fn make_room(&mut self, vm: &Vm, count: usize) -> Result<()> {
        self.bytes.try_reserve(count + 2 * FRAME_TARGET).map_err(|_| vm.raise_class(&exc::MemoryError))
    }

    /// Called between instructions, where a frame may end.
    #[inline(always)]
    pub fn boundary(&mut self, vm: &Vm) -> Result<()> {
        if self.bytes.len() >= self.limit {
            self.flush(vm)?;
            self.make_room(vm, 0)?;
            self.begin_frame();
        }
        Ok(())
    }

    /// An instruction whose argument is a length of `width` bytes and the data. `owner` exports the data.
    #[inline(always)]
    pub fn counted(&mut self, vm: &Vm, opcode: u8, width: usize, data: &[u8], owner: Option<&Value>) -> Result<()> {
        if data.len() >= FRAME_TARGET {
            return self.unframed(vm, opcode, width, data, owner);
        }
        match width {
            1 => self.op_with(opcode, [data.len() as u8]),
            4 => self.op_with(opcode, (data.len() as u32).to_le_bytes()),
            _ => self.op_with(opcode, data.len().to_le_bytes()),
        }
        imugi_text::bytes::extend(&mut self.bytes, data);
        Ok(())
    }

    #[cold]
    fn unframed(&mut self, vm: &Vm, opcode: u8, width: usize, data: &[u8], owner: Option<&Value>) -> Result<()> {
        let (is_framed, write) = (self.frame.is_some(), self.write.take());
        self.flush(vm)?;
        self.write = write;
        self.op(opcode);
        self.bytes.extend_from_slice(&data.len().to_le_bytes()[..width]);
        if let Some(write) = write {
            self.flush(vm)?;
            call_with(vm, write, &owner.cloned().map_or_else(|| Bytes::try_new(vm, data).map(Value::from), Ok)?)?;
        } else {
            self.make_room(vm, data.len())?;
            self.bytes.extend_from_slice(data);
        }
        if is_framed {
            self.begin_frame();
        }
        Ok(())
    }
}
