//! Making frames for calls, and delivering their results.

use imugi_core::native::Role;
use imugi_core::types::Slot;
use imugi_core::{
    Args, BaseObject, BoundMethod, BuiltinFunction, Dict, MethodDescriptor, Obj, Object, Result, Special, Tuple, Type,
};
use imugi_core::{Value, Vm, type_flags};

use super::generic::{conclude, exhausted, finish, finish_special};
use super::{Aliases, Step, bind, interpret, run_frame};
use crate::body::{Body, Instr, Op, Operand, seen};
use crate::frame::{Continuation, Frame};
use crate::{Code, Function, GeneratorCore, cache};

/// Pushes a frame with its arguments bound. It is not linked yet.
#[inline(always)]
fn bound_frame(
    vm: &Vm,
    function: &Function,
    body: &Body,
    args: Args<'_>,
    continuation: Continuation,
) -> Result<&'static Frame> {
    let frame = Frame::push(vm, function, body, continuation)?;
    if args.names().is_none() && args.positional().len() == body.plain_count {
        for (index, argument) in args.positional().iter().enumerate() {
            // SAFETY: the parameters are the first registers.
            unsafe { frame.first_register().add(index).write(argument.clone().into_word()) };
        }
        frame.initialize_registers(body.plain_count);
        return Ok(frame);
    }
    let missing = body.plain_count.checked_sub(args.positional().len()).filter(|_| args.names().is_none());
    if let Some((missing, defaults)) = missing.zip(function.defaults.get())
        && let Some(first) = defaults.len().checked_sub(missing)
    {
        for (index, argument) in args.positional().iter().chain(&defaults.items()[first..]).enumerate() {
            // SAFETY: as above.
            unsafe { frame.first_register().add(index).write(argument.clone().into_word()) };
        }
        frame.initialize_registers(body.plain_count);
        return Ok(frame);
    }
    frame.initialize_registers(0);
    bind::bind(vm, function, frame, args).map(|()| frame).inspect_err(|_| {
        frame.clear(vm, body.register_count);
        frame.pop(vm);
    })
}

#[inline(always)]
fn run_and_pop(vm: &Vm, frame: &Frame) -> Result<Value> {
    frame.link(vm);
    let result = run_frame(vm, frame);
    frame.unlink(vm);
    frame.pop(vm);
    vm.run_deferred();
    result
}

/// Calls a Python function from Rust.
#[inline]
pub fn call(vm: &Vm, function: &Function, args: Args<'_>) -> Result<Value> {
    vm.check_stack("")?;
    run_and_pop(vm, bound_frame(vm, function, function.body(vm)?, args, Continuation::Host)?)
}

/// Runs a module's or a class's code with its names in `namespace`.
pub fn call_with_namespace(vm: &Vm, function: &Function, namespace: &Value) -> Result<Value> {
    vm.check_stack("")?;
    let code = function.code();
    function.body(vm)?;
    let is_globals = namespace.word() == function.globals.as_value().word() && namespace.is_exactly::<Dict>();
    let body = code.body(vm, !is_globals)?;
    let frame = bound_frame(vm, function, body, Args::from(&[][..]), Continuation::Host)?;
    if body.has_namespace {
        frame.registers()[body.variable_count].set(Some(namespace.clone()));
    }
    run_and_pop(vm, frame)
}

/// `exec` and `eval` of a code object.
pub fn eval_code(vm: &Vm, code: &Code, globals: &Dict, locals: &Value, closure: Option<&Tuple>) -> Result<Value> {
    let function = Function::new(vm, code, globals);
    function.closure.set(closure.map(Object::to_obj));
    call_with_namespace(vm, &function, locals)
}

/// What compiled code calls for a function that has none. The frame is linked, with only its parameters set.
pub extern "C" fn interpret_call(vm: &Vm, frame: &Frame) -> Result<Value> {
    let body = frame.body();
    frame.pc.set(body.instrs.as_ptr());
    frame.initialize_registers(body.parameter_count);
    interpret(vm, false)
}

/// Makes a call's frame the innermost, for the interpreter to run next.
#[inline]
pub(super) fn push_call(vm: &Vm, function: &Function, args: Args<'_>, continuation: Continuation) -> Result<()> {
    let frame = bound_frame(vm, function, function.body(vm)?, args, continuation)?;
    std::mem::forget(function.to_value());
    frame.link(vm);
    Ok(())
}

/// Calls a builtin function, or a method on exactly its own type, with a few positional arguments, and stores the
/// result. Returns whether it succeeded, or `None` for any other call.
#[inline(never)]
pub(super) fn call_plain_builtin(vm: &Vm, frame: &Frame, instr: &Instr) -> Option<bool> {
    const MOST: usize = 4;
    let [callable, receiver, operands @ ..] = frame.body().list_of(Op::Call, instr) else { return None };
    (operands.len() <= MOST && instr.args[1] == Operand::NULL).then_some(())?;
    let (function, bound) = (frame.optional(*callable).as_ref()?, frame.optional(*receiver));
    let (native, subject) = match (function.exact::<BuiltinFunction>(), bound) {
        (Some(builtin), None) if builtin.native.role != Role::New => (builtin.native, &builtin.receiver),
        (None, Some(subject)) => {
            (function.exact::<MethodDescriptor>().filter(|method| subject.class().is(method.owner))?.native, subject)
        }
        _ => return None,
    };
    let mut words = [0; MOST];
    for (word, &operand) in words.iter_mut().zip(operands) {
        *word = frame.optional(operand).as_ref()?.word();
    }
    // SAFETY: the words are values, which the registers keep alive.
    let args = unsafe { Args::from_raw(words.as_ptr().cast(), operands.len(), None) };
    if crate::tier::Tier::of(vm).is_some() {
        if bound.is_some() {
            instr.note_target(1, seen::OTHER)
        } else {
            instr.note_target(std::ptr::from_ref(native) as usize, seen::BUILTIN)
        }
        instr.note_arguments(args);
    }
    frame.pc.set(instr);
    // SAFETY: the receiver was checked when it was bound, or just now.
    let Ok(result) = (unsafe { native.call(vm, subject, args) }) else { return Some(false) };
    frame.release_inputs(Op::Call, instr);
    frame.store(instr.dst, Some(result));
    Some(true)
}

/// The Python `__init__` of a class whose instances are made the ordinary way.
#[inline]
pub fn constructor(vm: &Vm, class: &Type) -> Option<Obj<Function>> {
    let same_as = |base: &Type, class: &Type, special| class.slot(special) == base.slot(special);
    let is_ordinary = class.slot(Special::Init) == Slot::DYNAMIC
        && same_as(BaseObject::declared_type(), class, Special::New)
        && same_as(Type::declared_type(), class.class(), Special::Call)
        && class.layout().is(BaseObject::declared_type())
        && !class.has_flag(type_flags::ABSTRACT | type_flags::FOREIGN);
    is_ordinary.then(|| cache::python_special(vm, class, Special::Init))?
}

#[inline(always)]
pub(super) fn call_instruction(vm: &Vm, frame: &Frame, instr: &Instr) -> Step {
    let operands = frame.body().list_of(Op::Call, instr);
    let mut room = Aliases::new();
    let inputs = room.gather(frame, operands);
    let names = frame.optional(instr.args[1]).as_ref().and_then(Value::exact::<Tuple>);
    if inputs.len() + 1 < operands.len() || frame.optional(operands[0]).is_none() {
        return Err(vm.system_error("malformed bytecode: an argument is null")).into();
    }
    let (callable, args) = (frame.input(operands[0]), Args::new(&inputs[1..], names));
    // A bound method's receiver, or a new instance, takes the callable's place before the arguments.
    // SAFETY: the inputs hold no references, and both outlive the call.
    let put_first =
        |inputs: &mut [Value], first: &Value| unsafe { inputs.as_mut_ptr().cast::<u64>().write(first.word()) };
    if let Some(builtin) = callable.exact::<BuiltinFunction>() {
        instr.note_target(std::ptr::from_ref(builtin.native) as usize, seen::BUILTIN);
        instr.note_arguments(args);
        return conclude(vm, Op::Call, frame, builtin.call(vm, args));
    }
    if let Some((method, (receiver, args))) = callable.exact::<MethodDescriptor>().zip(args.split_first()) {
        instr.note_target(1, seen::OTHER);
        // The profile is of the arguments that the instruction lists.
        instr.note_arguments(if frame.optional(operands[1]).is_some() { args } else { Args::new(&inputs[1..], names) });
        return conclude(vm, Op::Call, frame, method.call(vm, receiver, args));
    }
    let bound = callable
        .exact::<BoundMethod>()
        .and_then(|method| Some((method.function.exact::<Function>()?, &method.receiver)));
    let pushed = if let Some(function) = callable.exact::<Function>() {
        push_call(vm, function, args, Continuation::Value)
            .inspect(|()| instr.note_target(function.body.get() as usize, seen::FUNCTION))
    } else if let Some((function, receiver)) = bound {
        put_first(inputs, receiver);
        push_call(vm, function, Args::new(inputs, names), Continuation::Value)
            .inspect(|()| instr.note_target(function.body.get() as usize, seen::BOUND))
    } else if let Some((class, init)) =
        callable.downcast::<Type>().and_then(|class| Some((class, constructor(vm, class)?)))
    {
        instr.note_target(class.id() as usize, seen::CLASS);
        let instance = vm.new_instance(class);
        put_first(inputs, &instance);
        push_call(vm, &init, Args::new(inputs, names), Continuation::Construct)
            .map(|()| frame.store(frame.body().pending_instance(), Some(instance)))
    } else if let Some(method) = cache::python_special(vm, callable.class(), Special::Call) {
        instr.note_target(callable.class().id() as usize, seen::OTHER);
        push_call(vm, &method, Args::new(inputs, names), Continuation::Value)
    } else {
        match callable.downcast::<Type>() {
            Some(class) => instr.note_target(class.id() as usize, seen::CLASS),
            None => instr.note_target(1, seen::OTHER),
        }
        instr.note_arguments(args);
        return conclude(vm, Op::Call, frame, vm.call_args(callable, args));
    };
    pushed.map(|()| frame.release_inputs(Op::Call, instr)).into()
}

/// Takes a stopped frame off the stack. Returns its caller, unless Rust or compiled code has to do that.
#[inline(always)]
pub(super) fn retire(vm: &Vm, frame: &Frame) -> Option<&'static Frame> {
    match frame.continuation.get() {
        Continuation::Host => return None,
        Continuation::Resume => vm.delegate_finished.set(!GeneratorCore::owning(frame)?.leave(vm)),
        _ => {
            frame.unlink(vm);
            // SAFETY: the frame was made with a reference to its function, and its registers are clear.
            unsafe { frame.free(vm) };
        }
    }
    Frame::top(vm)
}

/// Hands what a frame returned or yielded to its caller.
pub(super) fn deliver(vm: &Vm, frame: &Frame, result: Value) -> Step {
    let continuation = frame.continuation.get();
    let Some(caller) = retire(vm, frame) else {
        // The register is not in use, and compiled code may have left anything there.
        std::mem::forget(frame.register(frame.body().pending_instance()).replace(Some(result)));
        return Step::Exit;
    };
    complete(vm, caller, continuation, result)
}

/// Completes a frame's instruction with the result of the call that it made.
#[inline]
pub fn complete(vm: &Vm, caller: &Frame, continuation: Continuation, result: Value) -> Step {
    let result = match continuation {
        Continuation::Special => return finish_special(vm, caller, result),
        Continuation::Construct => {
            let instance = caller.register(caller.body().pending_instance()).take().unwrap_or_default();
            return conclude(vm, Op::Call, caller, vm.check_init_result(&result).map(|()| instance));
        }
        Continuation::Resume if caller.instr().op == Op::ForIter && vm.delegate_finished.get() => exhausted(),
        _ => result,
    };
    finish(vm, caller.instr().op, caller, result);
    Step::Continue
}
