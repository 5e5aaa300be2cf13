//! Frame objects, which are made only when a program asks for one, and tracebacks.

use std::cell::{Cell, RefCell};

use imugi_bytecode::local_kind;
use imugi_core::{CellObject, Dict, Field, Header, Obj, Object, Result, Trace, Type, Value, Visitor, Vm, class};

use crate::body::Body;
use crate::frame::{Continuation, Frame};
use crate::tier::Tier;
use crate::{Code, Function, GeneratorCore, GeneratorState};

#[class(name = "frame", export = "PyFrame_Type", own_trace)]
pub struct FrameObject {
    /// The caller, once the frame has finished.
    back: Field<Option<Obj<FrameObject>>>,
    /// A live frame, which holds this object, or once that has finished a copy that this object owns.
    frame: Cell<*const Frame>,
    pub trace: Field<Option<Value>>,
    /// The line, if C has set one.
    c_line: Cell<u32>,
    pub traces_lines: Cell<bool>,
    pub traces_opcodes: Cell<bool>,
    is_detached: Cell<bool>,
    /// Whether `clear` has been called, which hides the closure too.
    is_cleared: Cell<bool>,
    /// Names stored through `f_locals` that are not variables.
    pub extra_locals: Field<Option<Obj<Dict>>>,
    /// What `f_locals` has overwritten, since the running instruction may be borrowing it.
    overwritten: RefCell<Vec<Value>>,
    /// The positions in the operand stack that still stand for such a value, each with its index in `overwritten`.
    displaced: RefCell<Vec<(usize, usize)>>,
    /// Whether an exception has left it, and `back` is to be the next frame that this passes through.
    awaits_caller: Cell<bool>,
}

#[class(name = "traceback", export = "PyTraceBack_Type", gc)]
pub struct Traceback {
    pub next: Field<Option<Obj<Traceback>>>,
    pub frame: Obj<FrameObject>,
    /// In bytes.
    pub lasti: i32,
    /// -1 means the line of `lasti`.
    pub lineno: i32,
}

const _: () = assert!(std::mem::offset_of!(FrameObject, c_line) == 40);

impl Traceback {
    pub fn line(&self) -> Option<u32> {
        u32::try_from(self.lineno).ok().or_else(|| self.frame.code().line_at(u32::try_from(self.lasti).ok()? / 2))
    }

    /// Adds a frame to the raised exception's traceback.
    pub fn record(vm: &Vm, frame: &Frame, bytecode_index: u32) {
        Traceback::push(vm, FrameObject::of(vm, frame), bytecode_index);
    }

    /// The same for a frame of compiled code's that ends at this instruction, with these variables.
    pub fn record_ended(vm: &Vm, function: &Function, body: &Body, index: usize, variables: &[Option<Value>]) {
        let frame = Frame::boxed(function.to_obj(), body, Continuation::Host);
        frame.advance(index as i32);
        frame.registers().iter().zip(variables).for_each(|(register, value)| register.set(value.clone()));
        let object = FrameObject::new(vm, frame);
        object.is_detached.set(true);
        object.awaits_caller.set(true);
        Traceback::push(vm, object, body.origins[index].bytecode_index);
    }

    fn push(vm: &Vm, frame: Obj<FrameObject>, bytecode_index: u32) {
        let Some(exception) = vm.exception.get() else { return };
        let next = exception.traceback.take().and_then(|next| next.into_obj::<Traceback>().ok());
        if let Some(callee) = next.as_ref().map(|next| &next.frame).filter(|callee| callee.awaits_caller.take()) {
            callee.back.set(Some(frame.clone()));
        }
        let traceback = Traceback {
            head: Header::new(),
            next: Field::new(next),
            frame,
            lasti: bytecode_index as i32 * 2,
            lineno: -1,
        };
        exception.traceback.set(Some(vm.alloc(traceback).into()));
    }
}

impl FrameObject {
    fn new(vm: &Vm, frame: &Frame) -> Obj<FrameObject> {
        vm.alloc(FrameObject {
            head: Header::new(),
            back: Field::empty(),
            frame: Cell::new(frame),
            trace: Field::empty(),
            c_line: Cell::new(0),
            traces_lines: Cell::new(true),
            traces_opcodes: Cell::new(false),
            is_detached: Cell::new(false),
            is_cleared: Cell::new(false),
            extra_locals: Field::empty(),
            overwritten: RefCell::default(),
            displaced: RefCell::default(),
            awaits_caller: Cell::new(false),
        })
    }

    pub fn of(vm: &Vm, frame: &Frame) -> Obj<FrameObject> {
        frame.object.get().unwrap_or_else(|| {
            let object = FrameObject::new(vm, frame);
            frame.object.set(Some(object.clone()));
            object
        })
    }

    /// A frame that never runs, by which C puts one of its functions in a traceback.
    pub fn finished(vm: &Vm, function: &Function) -> Result<Obj<FrameObject>> {
        let object = FrameObject::new(vm, Frame::boxed(function.to_obj(), function.body(vm)?, Continuation::Host));
        object.is_detached.set(true);
        Ok(object)
    }

    /// The innermost Python frame's.
    pub fn current(vm: &Vm) -> Option<Obj<FrameObject>> {
        Frame::current(vm).map(|frame| FrameObject::of(vm, frame))
    }

    /// The frame, whose registers and counter may be compiled code's.
    fn header_only(&self) -> &Frame {
        // SAFETY: a live frame detaches its object before it ends.
        unsafe { &*self.frame.get() }
    }

    pub(crate) fn frame(&self) -> &Frame {
        if self.header_only().is_compiled() {
            Frame::interpret_where(Vm::current(), |frame| std::ptr::eq(frame, self.frame.get()));
        }
        self.header_only()
    }

    /// Called as the frame ends, with its own reference. If there are others, the object takes over the variables.
    #[cold]
    pub(crate) fn detach(&self, vm: &Vm) {
        if self.head.count() == 1 {
            return;
        }
        let live = self.header_only();
        let copy = Frame::boxed(live.function().to_obj(), live.body(), Continuation::Host);
        copy.pc.set(live.pc.get());
        copy.registers()
            .iter()
            .zip(live.registers())
            .take(live.body().local_count)
            .for_each(|(to, from)| to.set(from.take()));
        // Asking a compiled caller for its frame would send it back to the interpreter.
        let is_raising = vm
            .exception
            .get()
            .and_then(|exception| exception.traceback.get()?.into_obj::<Traceback>().ok())
            .is_some_and(|last| last.frame.address() == self.address());
        if !live.is_generator.get() && !vm.is_short_of_memory() {
            self.awaits_caller.set(is_raising && live.below().is_some_and(Frame::is_compiled));
            self.back.set(if self.awaits_caller.get() { None } else { self.back(vm) });
        }
        self.frame.set(copy);
        self.is_detached.set(true);
    }

    pub fn back(&self, vm: &Vm) -> Option<Obj<FrameObject>> {
        let allows_object = |caller: &&Frame| {
            caller.is_compiled() && Tier::of(vm).is_some_and(|tier| tier.compiler.allows_frame_object(caller))
        };
        if let Some(caller) = self.is_running().then(|| self.header_only().below()).flatten().filter(allows_object) {
            return Some(FrameObject::of(vm, caller));
        }
        if self.is_running() {
            self.frame().caller(vm).map(|caller| FrameObject::of(vm, caller))
        } else {
            self.back.get()
        }
    }

    fn generator_core(&self) -> Option<&GeneratorCore> {
        GeneratorCore::owning(self.header_only())
    }

    /// The generator or coroutine whose frame this is.
    pub fn generator(&self) -> Option<Value> {
        self.generator_core().map(GeneratorCore::to_value)
    }

    pub fn is_running(&self) -> bool {
        !self.is_detached.get() && self.generator_core().is_none_or(|core| core.state.get() == GeneratorState::Running)
    }

    pub fn function(&self) -> Obj<Function> {
        self.header_only().function().to_obj()
    }

    pub fn code(&self) -> Obj<Code> {
        self.header_only().body().code().to_obj()
    }

    /// In bytes.
    pub fn lasti(&self) -> u32 {
        self.frame().bytecode_index() * 2
    }

    pub fn line(&self) -> Option<u32> {
        Some(self.c_line.get()).filter(|&line| line != 0).or_else(|| self.code().line_at(self.lasti() / 2))
    }

    /// The mapping that a module's or class's code keeps its names in. A function has none.
    pub fn namespace(&self) -> Option<Value> {
        let body = self.header_only().body();
        if body.has_namespace {
            return self.frame().registers()[body.variable_count].get();
        }
        (!body.code().has_flag(imugi_bytecode::flags::OPTIMIZED)).then(|| self.function().globals.clone().into())
    }

    /// The cell that holds a variable, if one does.
    fn cell(&self, index: usize) -> Option<Obj<CellObject>> {
        let (frame, code) = (self.frame(), self.code());
        let kinds = code.fields.localspluskinds.as_slice();
        let holder = match frame.registers()[..frame.body().variable_count].get(index) {
            Some(register) => register.get().filter(|_| kinds[index] & (local_kind::CELL | local_kind::FREE) != 0),
            None if self.is_cleared.get() => None,
            None => frame.function().closure.get()?.items().get(index + code.free_count() - kinds.len()).cloned(),
        };
        holder?.into_obj().ok()
    }

    /// The value of a variable, by its index in `localsplusnames`, looking through its cell.
    pub fn variable(&self, index: usize) -> Option<Value> {
        let frame = self.frame();
        self.cell(index)
            .map_or_else(|| frame.registers()[..frame.body().variable_count].get(index)?.get(), |cell| cell.value.get())
    }

    pub fn set_variable(&self, index: usize, value: Value) {
        let frame = self.frame();
        if let Some(cell) = self.cell(index) {
            cell.value.set(Some(value));
        } else if let Some(register) = frame.registers()[..frame.body().variable_count].get(index) {
            let Some(old) = register.replace(Some(value)) else { return };
            let positions = if self.is_running() { frame.divert_if_pending(index) } else { Vec::new() };
            let mut overwritten = self.overwritten.borrow_mut();
            self.displaced.borrow_mut().extend(positions.iter().map(|&position| (position, overwritten.len())));
            overwritten.extend(Some(old).filter(|old| old.header().is_some() || !positions.is_empty()));
        }
    }

    pub(crate) fn has_displaced(&self) -> bool {
        !self.displaced.borrow().is_empty()
    }

    /// Positions and their values. Where a position comes twice, the last has the value that was loaded.
    pub(crate) fn take_displaced(&self) -> Vec<(usize, Option<Value>)> {
        let overwritten = self.overwritten.borrow();
        self.displaced.take().into_iter().rev().map(|(at, index)| (at, overwritten.get(index).cloned())).collect()
    }

    /// `frame.clear()`.
    pub fn clear(&self, vm: &Vm) -> Result<()> {
        if self.is_running() {
            return Err(vm.runtime_error("cannot clear an executing frame"));
        }
        match self.generator_core() {
            Some(core) if core.state.get() == GeneratorState::Suspended => {
                return Err(vm.runtime_error("cannot clear a suspended frame"));
            }
            Some(core) => {
                core.finalize(vm);
                core.finish(vm);
            }
            None => {}
        }
        self.is_cleared.set(true);
        self.clear_references();
        Ok(())
    }
}

impl Trace for FrameObject {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.back.trace(visitor);
        self.trace.trace(visitor);
        self.extra_locals.trace(visitor);
        self.overwritten.trace(visitor);
        if self.is_detached.get() {
            self.header_only().trace(visitor);
            self.header_only().trace_function(visitor);
        }
    }

    fn clear_references(&self) {
        self.trace.set(None);
        self.extra_locals.set(None);
        self.overwritten.clear_references();
        if self.is_detached.get() {
            self.header_only().registers().clear_references();
        }
    }
}

impl Drop for FrameObject {
    fn drop(&mut self) {
        if self.is_detached.get() {
            self.clear_references();
            // SAFETY: the object owns the boxed frame.
            unsafe { self.header_only().free(Vm::current()) };
        }
    }
}

pub fn current_globals(vm: &Vm) -> Option<Obj<Dict>> {
    Frame::current(vm).map(|frame| frame.function().globals.clone())
}

/// The class and object that `super()` stands for in the innermost frame.
pub fn implicit_super(vm: &Vm) -> Result<(Obj<Type>, Value)> {
    let fail = |problem: &str| vm.runtime_error(format!("super(): {problem}"));
    let frame = FrameObject::current(vm).ok_or_else(|| fail("no current frame"))?;
    let code = frame.code();
    if code.fields.argcount == 0 {
        return Err(fail("no arguments"));
    }
    let receiver = frame.variable(0).ok_or_else(|| fail("arg[0] deleted"))?;
    let mut free = (0..code.variable_count()).rev().take(code.free_count());
    let index = free
        .find(|&index| code.variable_name(index).is("__class__"))
        .ok_or_else(|| fail("__class__ cell not found"))?;
    let class = frame.variable(index).ok_or_else(|| fail("empty __class__ cell"))?;
    Ok((class.into_obj().map_err(|other| fail(&format!("__class__ is not a type ({})", other.type_name())))?, receiver))
}
