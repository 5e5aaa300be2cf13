//! `-X importtime`: reports how long each import takes.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use imugi_core::{Result, Str, Value, Vm};

#[derive(Default)]
struct Timing {
    has_heading: Cell<bool>,
    depth: Cell<usize>,
    /// The time spent in the imports that the current one has made.
    nested: Cell<Duration>,
}

fn print(line: &str) {
    _ = std::io::stderr().write_all(format!("import time: {line}\n").as_bytes());
}

fn report(vm: &Vm, own: &str, total: &str, name: &Str) -> Result<()> {
    let timing = vm.state::<Timing>();
    if !timing.has_heading.replace(true) {
        print("self [us] | cumulative | imported package");
    }
    let name = imugi_scalars::codecs::encode(vm, name, "utf-8", "backslashreplace")?;
    print(&format!(
        "{own} | {total} | {}{}",
        "  ".repeat(timing.depth.get()),
        String::from_utf8_lossy(name.as_slice())
    ));
    Ok(())
}

pub fn report_cached(vm: &Vm, name: &Str) -> Result<()> {
    report(vm, "cached   ", "cached    ", name)
}

pub fn measure(vm: &Vm, name: &Str, import: impl FnOnce() -> Result<Value>) -> Result<Value> {
    let timing = vm.state::<Timing>();
    let (siblings, start) = (timing.nested.take(), Instant::now());
    timing.depth.update(|depth| depth + 1);
    let (result, total) = (import(), start.elapsed());
    timing.depth.update(|depth| depth - 1);
    let own = total.saturating_sub(timing.nested.replace(siblings + total));
    report(vm, &format!("{:9}", own.as_micros()), &format!("{:10}", total.as_micros()), name).and(result)
}
