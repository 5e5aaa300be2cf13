//! Names compiled code for Linux's `perf`, which reads lines of address, size and name from `/tmp/perf-PID.map`.

use std::cell::{Cell, RefCell};
use std::fmt::Write as _;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use imugi_core::Vm;
use imugi_interpreter::body::Body;
use imugi_interpreter::tier;

use crate::bodies;
use crate::journal::{Compilation, Journal};

#[derive(Default)]
pub struct PerfMap {
    pub is_active: Cell<bool>,
    /// What has been written, for a forked child's own map.
    text: RefCell<String>,
    process: Cell<u32>,
}

pub fn start(vm: &Vm) {
    let map = vm.state::<PerfMap>();
    if map.process.get() == 0 {
        vm.interpreter.threads.fork_handlers.borrow_mut().push(|vm| vm.state::<PerfMap>().write(""));
    }
    if !map.is_active.replace(true) {
        Journal::of(vm).observe(vm);
    }
    map.write("");
}

fn name(body: &Body) -> String {
    format!("py::{}:{}", body.code().fields.qualname, body.code().filename.get()).replace('\n', " ")
}

impl PerfMap {
    /// The file is not kept open, since the program may close any descriptor. A map that cannot be written is left out.
    fn write(&self, lines: &str) {
        let (mut text, process) = (self.text.borrow_mut(), std::process::id());
        text.push_str(lines);
        let (path, is_new) = (format!("/tmp/perf-{process}.map"), self.process.replace(process) != process);
        if is_new {
            _ = std::fs::remove_file(&path);
        }
        let file = std::fs::File::options().append(true).create_new(is_new).mode(0o600).open(path);
        match file {
            Ok(mut file) => _ = file.write_all(if is_new { &text } else { lines }.as_bytes()),
            // What is there is not ours.
            Err(_) => self.process.set(u32::MAX),
        }
    }

    /// Each stretch of the code is named for the function that it came from.
    pub fn add(&self, vm: &Vm, body: &Body, compilation: &Compilation) {
        let own = bodies::address(body);
        let owner = |span: &crate::journal::Span| compilation.frames(span.origin).next().map_or(own, |site| site.0);
        let runs: Vec<_> =
            compilation.spans.chunk_by(|left, right| owner(left) == owner(right)).map(|run| run[0]).collect();
        let ends = runs.iter().skip(1).map(|span| span.offset as usize).chain([compilation.size]);
        let mut lines = String::new();
        for (span, end) in runs.iter().zip(ends).filter(|(span, end)| *end > span.offset as usize) {
            let name = match tier::body_at(vm, owner(span)).filter(|_| owner(span) != own) {
                Some(inner) => format!("{} [inlined in {}]", name(inner), body.code().fields.qualname),
                None => name(body),
            };
            let start = span.offset as usize;
            _ = writeln!(lines, "{:x} {:x} {name}", compilation.unit.address() + start, end - start);
        }
        self.write(&lines);
    }
}
