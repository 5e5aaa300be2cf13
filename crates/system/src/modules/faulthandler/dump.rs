//! Writes stacks straight to a descriptor. It allocates nothing and counts no reference, so it may run in a signal
//! handler or outside the interpreter's lock, where what it reads may be changing.

use std::ffi::{CStr, c_char};
use std::fmt::{Result, Write};

use imugi_core::{Module, Str, Vm, name};
use imugi_interpreter::frame::Frame;
use imugi_platform::attempt;

const MOST_FRAMES: usize = 100;
const MOST_THREADS: usize = 100;
const LONGEST_STRING: usize = 500;

pub struct Output(pub i32);

impl Write for Output {
    fn write_str(&mut self, text: &str) -> Result {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            match attempt!(write(self.0, rest.as_ptr().cast(), rest.len())) {
                Ok(count) => rest = &rest[count as usize..],
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(_) => return Err(std::fmt::Error),
            }
        }
        Ok(())
    }
}

/// # Safety
/// The pointer is null or a C string that outlives the result.
unsafe fn text_at<'a>(text: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    if text.is_null() { "" } else { unsafe { CStr::from_ptr(text) }.to_str().unwrap_or("?") }
}

impl Output {
    fn escaped(&mut self, text: &Str) -> Result {
        match text.as_ascii() {
            Some(ascii) => self.write_str(&ascii[..ascii.len().min(LONGEST_STRING)])?,
            None => text.text().chars().take(LONGEST_STRING).try_for_each(|code| match code {
                0x20..0x7f => self.write_char(code as u8 as char),
                ..0x100 => write!(self, "\\x{code:02x}"),
                0x100..0x1_0000 => write!(self, "\\u{code:04x}"),
                _ => write!(self, "\\U{code:08x}"),
            })?,
        }
        self.write_str(if text.len() > LONGEST_STRING { "..." } else { "" })
    }

    fn frames(&mut self, thread: &Vm) -> Result {
        let mut frames = std::iter::successors(Frame::top(thread), |frame| frame.below()).peekable();
        if frames.peek().is_none() {
            return self.write_str("  <no Python frame>\n");
        }
        for frame in frames.by_ref().take(MOST_FRAMES) {
            let code = frame.body().code();
            self.write_str("  File \"")?;
            // SAFETY: nothing here writes to the field.
            self.escaped(unsafe { code.filename.peek() })?;
            // Compiled code keeps no position in its frame.
            match (!frame.is_compiled()).then(|| code.line_at(frame.bytecode_index())).flatten() {
                Some(line) => write!(self, "\", line {line} in ")?,
                None => self.write_str("\", line ??? in ")?,
            }
            self.escaped(&code.fields.name)?;
            self.write_str("\n")?;
        }
        self.write_str(if frames.next().is_some() { "  ...\n" } else { "" })
    }

    /// The stack of the calling thread, or those of all of `vm`'s interpreter's threads.
    pub fn stacks(&mut self, vm: &Vm, all_threads: bool) -> Result {
        // SAFETY: a thread that starts or ends just now can spoil the report, as it can in CPython.
        let (threads, own) = (unsafe { vm.interpreter.threads.peek() }, crate::modules::thread::get_ident());
        if !all_threads {
            self.write_str("Stack (most recent call first):\n")?;
            return threads.iter().filter(|thread| thread.ident == own).try_for_each(|thread| self.frames(thread));
        }
        for (index, thread) in threads.iter().rev().enumerate().take(MOST_THREADS) {
            let (gap, title) =
                (if index > 0 { "\n" } else { "" }, if thread.ident == own { "Current thread" } else { "Thread" });
            write!(self, "{gap}{title} {:#018x}", thread.ident)?;
            let mut name = [0; 16];
            if matches!(attempt!(pthread_getname_np(thread.ident, name.as_mut_ptr(), name.len())), Ok(0)) {
                // SAFETY: the call wrote a C string.
                write!(self, " [{}]", unsafe { text_at(name.as_ptr()) })?;
            }
            self.write_str(" (most recent call first):\n")?;
            if thread.ident == own && vm.interpreter.collector.is_busy.get() {
                self.write_str("  Garbage-collecting\n")?;
            }
            self.frames(thread)?;
        }
        self.write_str(if threads.len() > MOST_THREADS { "...\n" } else { "" })
    }

    pub fn native_stack(&mut self) -> Result {
        self.write_str("Current thread's C stack trace (most recent call first):\n")?;
        let mut addresses = [std::ptr::null_mut(); 32];
        let count = attempt!(backtrace(addresses.as_mut_ptr(), addresses.len() as i32)).unwrap_or(0);
        for &address in &addresses[..count as usize] {
            // SAFETY: zeros are a valid `Dl_info`, and `dladdr` leaves null or C strings in it.
            let (file, offset) = unsafe {
                let mut place: libc::Dl_info = std::mem::zeroed();
                libc::dladdr(address, &mut place);
                (text_at(place.dli_fname), address as usize - place.dli_fbase as usize)
            };
            let file = if file.is_empty() { "<unknown>" } else { file };
            writeln!(self, "  Binary file \"{file}\", at +{offset:#x} [{address:p}]")?;
        }
        Ok(())
    }

    /// The native modules from outside the standard library. Unlike the rest, it allocates, so it comes last.
    pub fn extension_modules(&mut self, vm: &Vm) -> Result {
        let Some(standard) = vm.sys().get_str(name!("stdlib_module_names")) else { return Ok(()) };
        let mut count = 0;
        for (name, module) in vm.modules().iter() {
            let is_native = module.downcast::<Module>().is_some_and(|module| {
                module.dict(vm).iter().any(|(_, member)| {
                    let owner = member
                        .downcast::<imugi_core::BuiltinFunction>()
                        .map(|_| vm.get_attr(&member, name!("__self__")));
                    owner.is_some_and(|owner| owner.is_ok_and(|owner| owner.is(&module.into())))
                })
            });
            if let Some(name) =
                name.downcast().filter(|_| is_native && matches!(vm.contains(&standard, &name), Ok(false)))
            {
                self.write_str(if count == 0 { "\nExtension modules: " } else { ", " })?;
                self.escaped(name)?;
                count += 1;
            }
        }
        if count > 0 { writeln!(self, " (total: {count})") } else { Ok(()) }
    }
}
