//! Every instruction in full. `evaluate` is the semantics, which compiled code calls too, and `finish` stores a result.

use imugi_core::{Args, BinaryOp, CompareOp, Object, Raised, Result, Special, Str, Tuple, Type, Value, Vm, exc};

use super::{Aliases, COMPILED_STACK_MARGIN, Step, calls};
use crate::body::{Instr, Op, Operand, detail, seen};
use crate::cache::{self, Action, Case, Guard};
use crate::frame::{Continuation, Frame};
use crate::runtime::{collections, names};
use crate::tier::{self, Tier};
use crate::{Function, GeneratorCore, GeneratorState, Resumed, attributes, globals};

/// What `ForIter` evaluates to at the end: an immortal object that no program can hold.
#[inline(always)]
pub fn exhausted() -> Value {
    crate::YieldedValue::declared_type().to_value()
}

fn operator(instr: &Instr) -> usize {
    usize::from(instr.detail & detail::OPERATOR)
}

#[inline(always)]
fn name(value: &Value) -> &Str {
    // SAFETY: the translator makes these inputs names.
    unsafe { value.cast() }
}

/// A comparison of two instances of one builtin type, which needs none of the rules about who is asked first.
#[inline(always)]
fn within_builtin(vm: &Vm, op: CompareOp, left: &Value, right: &Value) -> Option<Result<Value>> {
    let class = left.header()?.class();
    (class.is(right.header()?.class()) && !class.is_heap_type()).then_some(())?;
    vm.try_special(left, op.special(), std::slice::from_ref(right))
        .filter(|result| !result.as_ref().is_ok_and(Value::is_not_implemented))
}

/// The result of an instruction that needs no frame. Branches give their condition, `Unpack` a tuple, a method
/// look-up the bound method, and `Send` also sets `delegate_finished`.
#[inline(always)]
pub fn evaluate(vm: &Vm, op: Op, instr: &Instr, inputs: &[Value]) -> Result<Value> {
    let done = |result: Result<()>| result.map(|()| Value::none());
    match (op, inputs) {
        (Op::Runtime, _) => instr.routine().call(vm, inputs),
        (Op::Add | Op::Sub | Op::Mul | Op::Divide | Op::Binary, [left, right]) => {
            vm.operator(BinaryOp::ALL[operator(instr)], instr.detail & detail::IN_PLACE != 0, left, right)
        }
        (Op::Unary, [operand]) => vm.unary(Special::ALL[usize::from(instr.detail)], operand),
        (Op::Compare, [left, right]) if instr.detail & detail::TO_BOOL == 0 => {
            vm.compare(CompareOp::ALL[operator(instr)], left, right)
        }
        (Op::Compare | Op::CompareJump, [left, right]) => {
            match within_builtin(vm, CompareOp::ALL[operator(instr)], left, right) {
                Some(result) => Ok(vm.is_true(&result?)?.into()),
                None => Ok(vm.compare_bool(CompareOp::ALL[operator(instr)], left, right)?.into()),
            }
        }
        (Op::Contains, [container, item]) => Ok((collections::contains(vm, container, item)? == instr.sense()).into()),
        (Op::Truth, [value]) => Ok((vm.is_true(value)? == instr.sense()).into()),
        (Op::JumpIf, [value]) => Ok(vm.is_true(value)?.into()),
        (Op::GetItem, [container, key]) => collections::get_item(vm, container, key),
        (Op::SetItem, [container, key, value]) => done(collections::store_item(vm, container, key, value)),
        (Op::GetAttr | Op::GetMethod, [object, attribute]) => attributes::get(vm, object, name(attribute)),
        (Op::SetAttr, [object, attribute, value]) => done(attributes::set(vm, object, name(attribute), value)),
        (Op::GetSuperMethod, [function, _, _, attribute]) => {
            let is_explicit = instr.detail & 2 != 0;
            let arguments = if is_explicit || function.word() == imugi_types::Super::declared_type().address() as u64 {
                &inputs[1..3]
            } else {
                &[]
            };
            vm.get_attr(&vm.call(function, arguments)?, name(attribute))
        }
        (Op::GetIter, [iterable]) => vm.get_iter(iterable),
        (Op::ForIter, [iterator]) => match iterator.exact::<crate::Generator>() {
            Some(generator) => generator.core.send(vm, &Value::none()).map(|resumed| match resumed {
                Resumed::Yielded(item) => item,
                Resumed::Returned(_) => exhausted(),
            }),
            None => Ok(vm.next(iterator)?.unwrap_or_else(exhausted)),
        },
        (Op::Unpack, [iterable]) => collections::unpack(vm, iterable, instr.args[1].0 as usize, None),
        (Op::Send, [receiver, value]) => Resumed::by_sending(vm, receiver, value).map(|resumed| {
            vm.delegate_finished.set(matches!(resumed, Resumed::Returned(_)));
            let (Resumed::Yielded(value) | Resumed::Returned(value)) = resumed;
            value
        }),
        _ => Err(vm.system_error("malformed bytecode: an operand has the wrong type")),
    }
}

/// Completes the frame's instruction with its result.
#[inline(always)]
pub fn finish(vm: &Vm, op: Op, frame: &Frame, result: Value) {
    let instr = frame.instr();
    frame.release_inputs(op, instr);
    let is_taken = match op {
        Op::CompareJump | Op::JumpIf => result.as_bool() == Some(instr.sense()),
        Op::ForIter if result.word() == exhausted().word() => true,
        Op::Unpack => {
            let items = result.exact::<Tuple>().map_or(&[][..], Tuple::items);
            frame
                .body()
                .list(instr)
                .iter()
                .zip(items)
                .for_each(|(&output, item)| frame.store(output, Some(item.clone())));
            false
        }
        _ => {
            if matches!(op, Op::GetMethod | Op::GetSuperMethod) && instr.args[2] != Operand::NULL {
                frame.store(instr.args[2], None);
            }
            frame.store(instr.dst, Some(result));
            op == Op::Send && vm.delegate_finished.get()
        }
    };
    instr.note(if is_taken { seen::TAKEN } else { seen::FALLEN });
    frame.advance(if is_taken { instr.x } else { 1 });
}

#[inline(always)]
pub(crate) fn conclude(vm: &Vm, op: Op, frame: &Frame, result: Result<Value>) -> Step {
    let Ok(result) = result else { return Step::Raise };
    finish(vm, op, frame, result);
    Step::Continue
}

/// The special method that an instruction tries first on an operand of this class.
#[inline(always)]
pub fn special_for(op: Op, instr: &Instr, class: &Type) -> Option<Special> {
    Some(match op {
        Op::Add | Op::Sub | Op::Mul | Op::Divide | Op::Binary => {
            let op = BinaryOp::ALL[operator(instr)];
            if instr.detail & detail::IN_PLACE != 0 && class.has(op.in_place()) { op.in_place() } else { op.forward() }
        }
        Op::Unary => Special::ALL[usize::from(instr.detail)],
        Op::Compare | Op::CompareJump => CompareOp::ALL[operator(instr)].special(),
        Op::Truth | Op::JumpIf if class.has(Special::Bool) => Special::Bool,
        Op::Truth | Op::JumpIf => Special::Len,
        Op::Contains => Special::Contains,
        Op::GetItem => Special::GetItem,
        Op::SetItem => Special::SetItem,
        Op::GetIter => Special::Iter,
        Op::ForIter => Special::Next,
        _ => return None,
    })
}

/// What an instruction evaluates to, given what the special method or property that it called has returned.
pub fn evaluate_rest(vm: &Vm, instr: &Instr, inputs: &[Value], names: Option<&Tuple>, result: Value) -> Result<Value> {
    let truth = |value: Result<Value>, sense: bool| Ok((vm.is_true(&value?)? == sense).into());
    match (instr.op, inputs) {
        (Op::Add | Op::Sub | Op::Mul | Op::Divide | Op::Binary, [left, right]) if result.is_not_implemented() => {
            let (op, in_place) = (BinaryOp::ALL[operator(instr)], instr.detail & detail::IN_PLACE != 0);
            // Compiled code goes straight to the right operand of a number that is sure to decline.
            let asked = if left.is_exactly::<imugi_core::Int>() || left.is_exactly::<imugi_core::Float>() {
                Some(op.reflected())
            } else {
                special_for(instr.op, instr, left.class())
            };
            vm.dispatch_operator(op, in_place, left, right, asked)
        }
        (Op::Compare | Op::CompareJump, [left, right]) => {
            let op = CompareOp::ALL[operator(instr)];
            let result =
                if result.is_not_implemented() { vm.dispatch_comparison(op, left, right, true) } else { Ok(result) };
            if instr.detail & detail::TO_BOOL == 0 { result } else { truth(result, true) }
        }
        (Op::Truth | Op::JumpIf, [subject]) => {
            let has_bool = subject.slot(Special::Bool).is_defined();
            let truth = if has_bool { vm.check_bool_result(&result)? } else { vm.check_len_result(&result)? != 0 };
            Ok((truth == (instr.op == Op::JumpIf || instr.sense())).into())
        }
        (Op::Contains, _) => truth(Ok(result), instr.sense()),
        (Op::GetIter | Op::Runtime, _) => vm.check_iter_result(result),
        // Compiled code calls `__new__` for a class, and `__len__` for `len`.
        (Op::Call, [callable, arguments @ ..]) => match callable.downcast::<Type>() {
            Some(class) => vm.initialize(class, result, Args::new(arguments, names)),
            None => vm.check_len_result(&result).map(Value::from),
        },
        _ => Ok(result),
    }
}

/// Completes the frame's instruction with what the special method or property that it called returned.
pub(super) fn finish_special(vm: &Vm, frame: &Frame, result: Value) -> Step {
    let (instr, mut room) = (frame.instr(), Aliases::new());
    let names = (instr.op == Op::Call).then(|| frame.optional(instr.args[1]).as_ref()?.exact()).flatten();
    let result = evaluate_rest(vm, instr, room.gather(frame, frame.body().inputs(instr)), names, result);
    conclude(vm, instr.op, frame, result)
}

/// Records the operands' types. Gives the special method to call, if it is a Python function that comes first.
#[inline(always)]
fn profile_operands(vm: &Vm, op: Op, instr: &Instr, inputs: &[Value]) -> Option<u64> {
    let class = inputs[0].class();
    // Without a JIT, only special methods written in Python are worth remembering.
    if Tier::of(vm).is_none() && !class.is_heap_type() && op != Op::JumpIf {
        return None;
    }
    let is_operator =
        matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Divide | Op::Binary | Op::Compare | Op::CompareJump);
    let other = inputs.get(1).map(Value::class);
    let index = inputs.get(1).and_then(Value::as_small_int).filter(|_| matches!(op, Op::GetItem | Op::SetItem));
    instr.note(if index.is_some_and(i64::is_negative) { seen::NEGATIVE } else { 0 });
    let array = inputs[0].exact::<imugi_core::Array>().filter(|_| index.is_some());
    let guard = match array {
        Some(array) => Guard::Array(array.typecode),
        None if matches!(op, Op::ForIter | Op::Send) => Guard::of_iterator(&inputs[0]),
        None => Guard::Other(other.map_or(0, Type::id)),
    };
    let known = Case::matching(instr, class.version(), |known| known == guard);
    let action = known.map_or_else(|| record_operands(vm, instr, &inputs[0], guard), |case| case.action.get());
    let Action::Special(function) = action else { return None };
    other.is_none_or(|other| !is_operator || other.is(class) || !other.is_subtype(class)).then_some(function)
}

#[inline(never)]
fn record_operands(vm: &Vm, instr: &Instr, subject: &Value, guard: Guard) -> Action {
    let class = subject.class();
    let function = special_for(instr.op, instr, class).and_then(|special| cache::python_special(vm, class, special));
    let is_always_true =
        matches!(instr.op, Op::Truth | Op::JumpIf) && !class.has(Special::Bool) && !class.has(Special::Len);
    let action = match function {
        Some(function) => Action::Special(function.address() as u64),
        None if is_always_true => Action::Constant(Value::from(true).word()),
        None => {
            GeneratorCore::of(subject).map_or(Action::Generic, |core| Action::Resume(core.frame().body.get() as usize))
        }
    };
    if !instr.saw(seen::MANY) || instr.op == Op::ForIter {
        Case::record(instr, class.version(), class.id(), guard, action);
    }
    action
}

#[inline(always)]
fn attribute(vm: &Vm, op: Op, frame: &Frame, instr: &Instr, inputs: &[Value]) -> Step {
    let (subject, name) = (&inputs[0], name(&inputs[1]));
    let is_store = op == Op::SetAttr;
    // Code that runs once is not worth a cache.
    if !instr.saw(seen::RAN) {
        instr.note(seen::RAN);
        if let Some(method) = (op == Op::GetMethod).then(|| vm.find_plain_method(subject, name)).flatten() {
            return finish_method(op, frame, method, subject.clone());
        }
        let stored = inputs.get(2).map(|value| vm.set_attr(subject, name, value.clone()).map(|()| Value::none()));
        return conclude(vm, op, frame, stored.unwrap_or_else(|| vm.get_attr(subject, name)));
    }
    let action = Case::find(instr, subject, name).unwrap_or_else(|| {
        if instr.saw(seen::MANY) {
            return if is_store {
                attributes::resolve_store(vm, subject, name)
            } else {
                attributes::resolve(vm, subject, name)
            };
        }
        let class = subject.class();
        let (guard, action) = if is_store {
            cache::resolve_store(vm, class, cache::shape_of(subject), name.to_name())
        } else {
            cache::resolve_subject_load(vm, subject, name)
        };
        Case::record(instr, class.version(), class.id(), guard, action);
        action
    });
    if let Some((method, receiver)) = (op == Op::GetMethod).then(|| action.unbound(subject)).flatten() {
        return finish_method(op, frame, method, receiver);
    }
    if let Action::Hook(word) = action {
        // SAFETY: the subject's class holds this function.
        return calls::push_call(vm, unsafe { &*(word as *const Function) }, inputs.into(), Continuation::Special)
            .into();
    } else if let Some(function) = action.accessor(is_store) {
        let arguments = [subject.clone(), inputs.get(2).cloned().unwrap_or_default()];
        return calls::push_call(vm, &function, arguments[..inputs.len() - 1].into(), Continuation::Special).into();
    }
    let stored = inputs.get(2).map(|value| action.store(vm, subject, name, value).map(|()| Value::none()));
    conclude(vm, op, frame, stored.unwrap_or_else(|| action.load(vm, subject, name)))
}

#[inline(always)]
fn finish_method(op: Op, frame: &Frame, method: Value, receiver: Value) -> Step {
    let instr = frame.instr();
    frame.release_inputs(op, instr);
    frame.store(instr.dst, Some(method));
    frame.store(instr.args[2], Some(receiver));
    frame.advance(1);
    Step::Continue
}

/// How to get what `super().name(..)` calls, which is cached by the class whose ancestors are searched.
fn super_method(vm: &Vm, instr: &Instr, inputs: &[Value]) -> Option<Action> {
    let [function, start, receiver, attribute] = inputs else { return None };
    let (start, as_class) = (start.downcast::<Type>()?, receiver.downcast::<Type>());
    (function.word() == imugi_types::Super::declared_type().address() as u64).then_some(())?;
    let (class, guard) = match as_class.filter(|class| class.is_subtype(start)) {
        Some(class) => (class, Guard::ClassVersion(0, start.id())),
        None => (receiver.class(), Guard::Other(start.id())),
    };
    let known = Case::matching(instr, class.version(), |known| known == guard).map(|case| case.action.get());
    known.or_else(|| {
        let action = cache::resolve_super(vm, start, class, guard, name(attribute))?;
        Case::record(instr, class.version(), class.id(), guard, action);
        Some(action)
    })
}

/// `left + right` for strings, in place when the left one is about to be dropped or overwritten.
fn concatenate(vm: &Vm, frame: &Frame, instr: &Instr) -> Option<Result<Value>> {
    let [left, right, _] = instr.args;
    frame.input(left).exact::<Str>()?;
    let right = frame.input(right).exact::<Str>()?.to_obj();
    let left = frame.acquire(if left == instr.dst { left.consumed() } else { left })?.into_obj().ok()?;
    Some(Str::append(vm, left, &right).map(Value::from))
}

/// Polls, and hands the frame to compiled code once there is some.
fn enter(vm: &Vm, frame: &'static Frame, instr: &Instr) -> Step {
    if frame.depth.get() > vm.recursion_limit.get() && instr.op == Op::Enter {
        vm.recursion_error("");
        // The call failed, so a function's frame is not in the traceback.
        return if frame.is_generator.get() { Step::Raise } else { Step::Reraise };
    }
    if vm.poll().is_err() {
        return Step::Raise;
    }
    let entry = instr.entry_point();
    entry.count_visit();
    frame.advance(if instr.op == Op::Loop { instr.x } else { 0 });
    match Tier::of(vm).filter(|_| frame.body().events.is_empty()) {
        Some(_) if frame.body().is_diverted.get() => {}
        // Polling may have shown the frame to a signal handler or a thread, but code for a start expects a fresh one.
        Some(_) if entry.index == 0 && frame.object.is_set() => {}
        Some(tier) if entry.countdown.get() <= 0 && !vm.is_stack_low(COMPILED_STACK_MARGIN) => {
            if entry.code.get() == 0 {
                tier.compiler.compile(vm, frame, entry);
            }
            if entry.code.get() != 0 {
                frame.is_hosted.set(true);
                // Compiled code begins by running an `Enter` again.
                entry.visit_base.update(|base| base - i64::from(instr.op == Op::Enter));
                // SAFETY: the code was compiled for this entry point, and returns a reference or one of these signals.
                return match unsafe { tier.run(vm, frame, entry.code.get()) } {
                    0 => super::unwind::leave(vm, frame).unwrap_or(Step::Raise),
                    tier::RESUME => Step::Continue,
                    tier::RESUME_RAISING => Step::Raise,
                    // SAFETY: as above.
                    word => calls::deliver(vm, frame, unsafe { Value::from_word(word) }),
                };
            }
        }
        None if entry.countdown.get() == 0 => entry.restart(i32::MAX),
        _ => {}
    }
    frame.advance(i32::from(instr.op == Op::Enter));
    Step::Continue
}

#[cold]
fn unbound_variable(vm: &Vm, frame: &Frame, instr: &Instr) -> Raised {
    let code = frame.body().code();
    let first_free = code.variable_count() - code.free_count();
    let index = instr.x as usize + if instr.op == Op::LoadFree { first_free } else { 0 };
    if index >= first_free {
        return names::unbound_free_variable(vm, code.variable_name(index));
    }
    let message =
        format!("cannot access local variable '{}' where it is not associated with a value", code.variable_name(index));
    vm.error(&exc::UnboundLocalError, message)
}

/// Runs the frame's instruction, whatever its operands are.
#[inline(always)]
pub(super) fn slow_path(vm: &Vm, op: Op, frame: &'static Frame, instr: &'static Instr) -> Step {
    match op {
        Op::Call => return calls::call_instruction(vm, frame, instr),
        Op::Enter | Op::Loop => return enter(vm, frame, instr),
        Op::Probe => return crate::monitor::run_probe(vm, frame, instr),
        Op::Return | Op::Yield => {
            let result = frame.acquire(instr.args[0]).unwrap_or_default();
            instr.note(seen::RAN);
            match GeneratorCore::owning(frame) {
                Some(core) if op == Op::Yield => core.state.set(GeneratorState::Suspended),
                None if op == Op::Yield => {
                    return Err(vm.system_error("malformed bytecode: a yield outside a generator")).into();
                }
                _ => frame.clear(vm, frame.body().local_count),
            }
            return calls::deliver(vm, frame, result);
        }
        Op::ReturnGenerator if !frame.is_generator.get() => {
            let body = frame.body();
            let generator = GeneratorCore::create(vm, frame.function(), body, body.index_of(instr));
            if crate::OriginDepth::is_tracked(vm) {
                crate::OriginDepth::record(vm, &generator);
            }
            // SAFETY: a generator's frame is at this offset.
            let heap_frame = unsafe { &*((generator.word() as usize + GeneratorCore::FRAME_OFFSET) as *const Frame) };
            heap_frame
                .registers()
                .iter()
                .zip(frame.registers())
                .take(body.local_count)
                .for_each(|(to, from)| to.set(from.take()));
            frame.clear(vm, 0);
            return calls::deliver(vm, frame, generator);
        }
        Op::CheckBound | Op::LoadCell | Op::LoadFree => return Err(unbound_variable(vm, frame, instr)).into(),
        Op::Reraise => {
            let class = frame.optional(instr.args[1]).as_ref().and_then(Value::downcast::<Type>);
            if class.is_some_and(|class| frame.input(instr.args[0]).class().is_subtype(class)) {
                frame.advance(1);
                return Step::Continue;
            }
            let exception = frame.acquire(instr.args[0]).unwrap_or_default().into_obj();
            exception.map_or_else(|other| vm.raise_value(&other), |exception| vm.restore(exception));
            return Step::Reraise;
        }
        _ => {}
    }
    let mut room = Aliases::new();
    let operands = frame.body().inputs_of(op, instr);
    let inputs = room.gather(frame, operands);
    if inputs.len() != operands.len() {
        return Err(vm.system_error("malformed bytecode: an operand is null")).into();
    }
    let inputs = &inputs[..operands.len()];
    match op {
        Op::GetAttr | Op::GetMethod | Op::SetAttr => return attribute(vm, op, frame, instr, inputs),
        Op::LoadGlobal | Op::StoreGlobal => {
            return conclude(
                vm,
                op,
                frame,
                globals::access(vm, frame.function(), instr, name(&inputs[0]), inputs.get(1)),
            );
        }
        Op::GetSuperMethod => match super_method(vm, instr, inputs) {
            Some(action) => {
                return match action.unbound(&inputs[2]).filter(|_| instr.detail & 1 == 1) {
                    Some((method, receiver)) => finish_method(op, frame, method, receiver),
                    None => conclude(vm, op, frame, action.load(vm, &inputs[2], name(&inputs[3]))),
                };
            }
            None => instr.note(seen::MANY),
        },
        Op::Runtime => Tier::of(vm).map_or((), |_| instr.note_inputs(inputs)),
        Op::StoreCell | Op::ListAppend | Op::ReturnGenerator => {}
        _ => {
            if let Some(function) = profile_operands(vm, op, instr, inputs) {
                // SAFETY: the type's version keeps the function alive.
                return calls::push_call(
                    vm,
                    unsafe { &*(function as *const Function) },
                    inputs.into(),
                    Continuation::Special,
                )
                .into();
            }
            if let Some(result) = (op == Op::Add).then(|| concatenate(vm, frame, instr)).flatten() {
                return conclude(vm, op, frame, result);
            }
        }
    }
    let result = evaluate(vm, op, instr, inputs);
    if matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Binary | Op::Compare | Op::CompareJump)
        && Tier::of(vm).is_some()
        && !instr.saw(seen::BIG)
    {
        let is_big =
            |value: &Value| value.exact::<imugi_core::Int>().is_some_and(|number| number.value().to_i64().is_none());
        instr.note(if inputs.iter().chain(&result).any(is_big) { seen::BIG } else { 0 });
    }
    conclude(vm, op, frame, result)
}
