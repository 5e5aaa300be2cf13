//! `_tracemalloc`: where each block of the object heap was allocated.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;
use imugi_core::heap::{self, Observer};
use imugi_core::{Module, Obj, Object, Result, Str, Tuple, Value, Vm, function, functions};
use imugi_interpreter::body::Op;
use imugi_interpreter::frame::Frame;
use imugi_interpreter::monitor::Monitoring;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![start, stop, is_tracing, clear_traces, get_traceback_limit, reset_peak]);
    module.add_functions(vm, functions![get_traced_memory, get_tracemalloc_memory, _get_traces, _get_object_traceback]);
    Ok(())
}

#[derive(PartialEq, Eq, Hash)]
struct Stack {
    /// The address of the file's name and the line, innermost first.
    frames: Vec<(usize, u32)>,
    depth: u32,
}

#[derive(Default)]
struct Traces {
    blocks: HashMap<usize, (usize, Rc<Stack>)>,
    stacks: hashbrown::HashSet<Rc<Stack>>,
    /// Keeps the names that stacks have the addresses of.
    files: HashMap<usize, Obj<Str>>,
    size: usize,
    peak: usize,
}

#[derive(Default)]
struct Tracer {
    /// It is borrowed while reports are made, which leaves their memory out.
    traces: RefCell<Traces>,
    frame_limit: Cell<usize>,
}

impl Traces {
    fn current_stack(&mut self, vm: &Vm, limit: usize) -> Rc<Stack> {
        // What a frame allocates before its first line is charged to the call.
        let is_starting = |frame: &Frame| {
            !frame.is_compiled() && matches!(frame.instr().op, Op::Enter | Op::MakeCell | Op::ReturnGenerator)
        };
        let top = Frame::top(vm).and_then(|top| if is_starting(top) { top.below() } else { Some(top) });
        let frames = std::iter::successors(top, |frame| frame.below()).take(limit).map(|frame| {
            let (code, file) = (frame.body().code(), frame.body().code().filename.get());
            let line = (!frame.is_compiled()).then(|| code.line_at(frame.bytecode_index())).flatten();
            (self.files.entry(file.address()).or_insert(file).address(), line.unwrap_or(0))
        });
        let stack = Stack { frames: frames.collect(), depth: top.map_or(0, |frame| frame.depth.get()) };
        self.stacks.get_or_insert(Rc::new(stack)).clone()
    }

    fn frames(&self, vm: &Vm, stack: &Stack) -> Value {
        let pair = |file: Value, line: u32| Tuple::new(vm, [file, line.into()]).into();
        match &stack.frames[..] {
            [] => Tuple::new(vm, [pair(imugi_core::name!("<unknown>").into(), 0)]),
            frames => Tuple::new(vm, frames.iter().map(|(file, line)| pair(self.files[file].to_value(), *line))),
        }
        .into()
    }
}

impl Observer for Tracer {
    fn allocated(&self, block: usize, size: usize) {
        if let Ok(mut traces) = self.traces.try_borrow_mut() {
            let stack = traces.current_stack(Vm::current(), self.frame_limit.get());
            traces.size += size;
            traces.size -= traces.blocks.insert(block, (size, stack)).map_or(0, |old| old.0);
            traces.peak = traces.peak.max(traces.size);
        }
    }

    fn freed(&self, block: usize) {
        if let Ok(mut traces) = self.traces.try_borrow_mut() {
            traces.size -= traces.blocks.remove(&block).map_or(0, |old| old.0);
        }
    }
}

/// Starts tracing allocations, with up to `nframe` frames for each.
#[function(signature = "(nframe=1, /)")]
fn start(vm: &Vm, nframe: i32) -> Result<()> {
    if !(1..=u16::MAX.into()).contains(&nframe) {
        return Err(vm.value_error(format!("the number of frames must be in range [1; {}]", u16::MAX)));
    }
    if !is_tracing(vm) {
        vm.state::<Tracer>().frame_limit.set(nframe as usize);
        Monitoring::of(vm).track_lines(vm, true);
        vm.heap().observe(Some(vm.state::<Tracer>()));
    }
    Ok(())
}

/// Stops tracing allocations, and forgets the traces.
#[function]
fn stop(vm: &Vm) {
    if is_tracing(vm) {
        vm.heap().observe(None);
    }
    Monitoring::of(vm).track_lines(vm, false);
    clear_traces(vm);
}

/// Returns whether allocations are being traced.
#[function]
fn is_tracing(vm: &Vm) -> bool {
    vm.heap().observer().is_some_and(|observer| std::ptr::addr_eq(observer, vm.state::<Tracer>()))
}

/// Forgets the traces.
#[function]
fn clear_traces(vm: &Vm) {
    vm.state::<Tracer>().traces.take();
}

/// Returns the most frames that a trace keeps.
#[function]
fn get_traceback_limit(vm: &Vm) -> usize {
    vm.state::<Tracer>().frame_limit.get().max(1)
}

/// Makes the present size of the traced blocks their peak.
#[function]
fn reset_peak(vm: &Vm) {
    let mut traces = vm.state::<Tracer>().traces.borrow_mut();
    traces.peak = traces.size;
}

/// Returns the present size of the traced blocks, and its peak.
#[function]
fn get_traced_memory(vm: &Vm) -> (usize, usize) {
    let traces = vm.state::<Tracer>().traces.borrow();
    (traces.size, traces.peak)
}

/// Returns the bytes that the traces take.
#[function]
fn get_tracemalloc_memory(vm: &Vm) -> usize {
    let traces = vm.state::<Tracer>().traces.borrow();
    let stacks = traces.stacks.iter().map(|stack| size_of::<Stack>() + size_of_val(&stack.frames[..]));
    traces.blocks.allocation_size()
        + traces.stacks.allocation_size()
        + traces.files.allocation_size()
        + stacks.sum::<usize>()
}

/// Returns (domain, size, frames, depth) for each traced block.
#[function]
fn _get_traces(vm: &Vm) -> Obj<imugi_core::List> {
    let (traces, mut made) = (vm.state::<Tracer>().traces.borrow(), HashMap::new());
    let rows = traces.blocks.values().map(|(size, stack)| {
        let frames = made.entry(Rc::as_ptr(stack)).or_insert_with(|| traces.frames(vm, stack)).clone();
        Tuple::new(vm, [0.into(), (*size).into(), frames, stack.depth.max(1).into()]).into()
    });
    imugi_core::List::new(vm, rows)
}

/// Returns the frames in which an object was allocated, or None.
#[function]
fn _get_object_traceback(vm: &Vm, object: &Value) -> Option<Value> {
    let traces = vm.state::<Tracer>().traces.borrow();
    let (_, stack) = traces.blocks.get(&heap::observed_block(object.header()?))?;
    Some(traces.frames(vm, stack))
}
