//! A zlib stream, in either direction.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use imugi_core::{Result, Vm, exc};
use imugi_platform::Base;
use libz_rs_sys as z;

use super::ERROR;
use crate::stream::{Engine, Fault, State, Step};

const STREAM_SIZE: i32 = size_of::<z::z_stream>() as i32;

pub struct Stream {
    raw: Box<z::z_stream>,
    compresses: bool,
    /// For a decompressor, until the data asks for it.
    dictionary: Option<Vec<u8>>,
}

impl Stream {
    fn empty(compresses: bool) -> Stream {
        Stream { raw: Box::default(), compresses, dictionary: None }
    }

    pub fn fault(&self, code: i32, activity: &str) -> Fault {
        let detail = match code {
            z::Z_MEM_ERROR => return Fault::out_of_memory(),
            // SAFETY: the library sets the message to a static C string.
            _ if !self.raw.msg.is_null() => format!(": {}", unsafe { CStr::from_ptr(self.raw.msg) }.to_string_lossy()),
            z::Z_BUF_ERROR => ": incomplete or truncated stream".into(),
            z::Z_STREAM_ERROR => ": inconsistent stream state".into(),
            z::Z_DATA_ERROR => ": invalid input data".into(),
            _ => String::new(),
        };
        Fault(Base::Declared(&ERROR), format!("Error {code} while {activity}{detail}"))
    }

    fn started(self, code: i32) -> Result<Stream, Fault> {
        match code {
            z::Z_OK => Ok(self),
            z::Z_STREAM_ERROR => Err(Fault(Base::Builtin(&exc::ValueError), "Invalid initialization option".into())),
            _ => Err(self.fault(code, "creating a stream")),
        }
    }

    pub fn compressor(
        [level, method, window, memory, strategy]: [i32; 5],
        dictionary: Option<&[u8]>,
    ) -> Result<Stream, Fault> {
        let mut stream = Stream::empty(true);
        // SAFETY: the stream is new.
        let code = unsafe {
            z::deflateInit2_(&mut *stream.raw, level, method, window, memory, strategy, z::zlibVersion(), STREAM_SIZE)
        };
        let mut stream = stream.started(code)?;
        dictionary.map_or(Ok(()), |dictionary| stream.set_dictionary(dictionary)).map(|()| stream)
    }

    pub fn decompressor(window: i32, dictionary: Option<Vec<u8>>) -> Result<Stream, Fault> {
        let mut stream = Stream::empty(false);
        // SAFETY: the stream is new.
        let code = unsafe { z::inflateInit2_(&mut *stream.raw, window, z::zlibVersion(), STREAM_SIZE) };
        let mut stream = stream.started(code)?;
        match dictionary {
            // A raw stream has no header to ask with.
            Some(dictionary) if window < 0 => stream.set_dictionary(&dictionary)?,
            dictionary => stream.dictionary = dictionary,
        }
        Ok(stream)
    }

    fn set_dictionary(&mut self, dictionary: &[u8]) -> Result<(), Fault> {
        let too_long =
            |_| Fault(Base::Builtin(&exc::OverflowError), "zdict length does not fit in an unsigned int".into());
        let set = if self.compresses { z::deflateSetDictionary } else { z::inflateSetDictionary };
        // SAFETY: the stream was initialised for this direction, and the bytes are passed with their length.
        match unsafe { set(&mut *self.raw, dictionary.as_ptr(), dictionary.len().try_into().map_err(too_long)?) } {
            z::Z_OK => Ok(()),
            _ if self.compresses => Err(Fault(Base::Builtin(&exc::ValueError), "Invalid dictionary".into())),
            code => Err(self.fault(code, "setting zdict")),
        }
    }

    pub fn copy(&mut self, vm: &Vm) -> Result<Stream> {
        let mut copy = Stream::empty(self.compresses);
        copy.dictionary.clone_from(&self.dictionary);
        // The library refuses to copy a stream that has had no output buffer.
        (self.raw.next_out, self.raw.avail_out) = (std::ptr::dangling_mut(), 0);
        let (to, from) = (&raw mut *copy.raw, &raw mut *self.raw);
        // SAFETY: one stream is new, and the other was initialised for this direction.
        let code = unsafe { if self.compresses { z::deflateCopy(to, from) } else { z::inflateCopy(to, from) } };
        copy.started(code).map_err(|fault| fault.raise(vm))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream was initialised for this direction, or has no state, which the library checks.
        unsafe { if self.compresses { z::deflateEnd(&mut *self.raw) } else { z::inflateEnd(&mut *self.raw) } };
    }
}

// SAFETY: the library lowers `avail_out` by what it writes.
unsafe impl Engine for Stream {
    fn step(&mut self, input: &[u8], output: &mut [MaybeUninit<u8>], action: i32) -> Result<Step, Fault> {
        (self.raw.next_in, self.raw.avail_in) = (input.as_ptr(), input.len() as u32);
        (self.raw.next_out, self.raw.avail_out) = (output.as_mut_ptr().cast(), output.len() as u32);
        let run = if self.compresses { z::deflate } else { z::inflate };
        loop {
            // SAFETY: the stream was initialised for this direction, and its buffers were just set.
            let state = match unsafe { run(&mut *self.raw, action) } {
                z::Z_OK | z::Z_BUF_ERROR => State::Running,
                z::Z_STREAM_END => State::Ended,
                z::Z_NEED_DICT if let Some(dictionary) = self.dictionary.take() => {
                    self.set_dictionary(&dictionary)?;
                    continue;
                }
                code => {
                    return Err(
                        self.fault(code, if self.compresses { "compressing data" } else { "decompressing data" })
                    );
                }
            };
            return Ok(Step { unread: self.raw.avail_in as usize, unwritten: self.raw.avail_out as usize, state });
        }
    }
}
