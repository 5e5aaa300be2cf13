//! Setting `f_lineno`, by which a debugger makes a frame go on from another line.

use imugi_bytecode::{Instruction, Opcode, exception_entries, instructions};
use imugi_core::{Result, Value, Vm, exc};

use super::{Event, Events, Stage};
use crate::body::Op;
use crate::runtime::exceptions;
use crate::{Code, FrameObject};

/// What a jump has to know of an entry of the operand stack.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Object,
    Null,
    Iterator,
    Exception,
    Offset,
}

impl Kind {
    fn can_stand_for(self, wanted: Kind) -> bool {
        self == wanted || wanted == Kind::Null || wanted == Kind::Object && self != Kind::Null
    }
}

fn stack_after(instruction: &Instruction, before: &[Kind], jumps: bool) -> Vec<Kind> {
    let (mut stack, arg) = (before.to_vec(), instruction.arg as usize);
    let depth = before.len().saturating_add_signed(instruction.opcode.stack_effect(instruction.arg, jumps) as isize);
    stack.resize(depth, Kind::Object);
    let top: &[Kind] = match instruction.opcode {
        Opcode::GetIter | Opcode::GetAiter => &[Kind::Iterator],
        Opcode::PushExcInfo => &[Kind::Exception],
        Opcode::PushNull => &[Kind::Null],
        Opcode::LoadGlobal if arg & 1 == 1 => &[Kind::Null],
        Opcode::LoadAttr if arg & 1 == 1 => &[Kind::Object, Kind::Null],
        Opcode::LoadAttr => &[Kind::Object],
        Opcode::Copy => &before[before.len() - arg..][..1],
        Opcode::Swap => {
            stack.swap(depth - arg, depth - 1);
            &[]
        }
        _ => &[],
    };
    stack[depth - top.len()..].copy_from_slice(top);
    stack
}

/// The stack before each instruction that can be reached, by its index. The code has been translated, so it is valid.
fn stacks(code: &Code) -> Vec<Option<Vec<Kind>>> {
    let bytecode: Vec<Instruction> = instructions(code.bytecode().as_slice()).flatten().collect();
    let handlers: Vec<_> = exception_entries(code.exception_table().as_slice()).collect();
    let mut stacks = vec![None; code.bytecode().as_slice().len() / 2];
    let mut pending = vec![(0, Vec::new())];
    while let Some((index, stack)) = pending.pop() {
        let Some(instruction) = bytecode.get(bytecode.partition_point(|each| each.next <= index)) else { continue };
        if stacks[instruction.index as usize].is_some() {
            continue;
        }
        if let Some(entry) = handlers.iter().find(|entry| (entry.start..entry.end).contains(&instruction.index)) {
            let kept = stack.iter().copied().take(entry.depth as usize);
            pending.push((
                entry.target,
                kept.chain(entry.lasti.then_some(Kind::Offset)).chain([Kind::Exception]).collect(),
            ));
        }
        pending.extend(instruction.jump_target().map(|target| (target, stack_after(instruction, &stack, true))));
        if crate::translate::falls_through(instruction.opcode) {
            pending.push((instruction.next, stack_after(instruction, &stack, false)));
        }
        stacks[instruction.start as usize..=instruction.index as usize].fill(Some(stack));
    }
    stacks
}

/// Where the first line that has code, from `line` on, starts. It may do so more than once.
fn line_starts(code: &Code, line: u32) -> Vec<u32> {
    let mut starts: Vec<(u32, u32)> = imugi_bytecode::lines(code.line_table().as_slice(), code.fields.firstlineno)
        .filter_map(|range| Some((range.line?, range.start)))
        .collect();
    starts.dedup_by_key(|&mut (line, _)| line);
    let first = starts.iter().map(|start| start.0).filter(|&other| other >= line).min();
    starts.into_iter().filter(|start| Some(start.0) == first).map(|start| start.1).collect()
}

/// The start with the deepest stack that `from` can provide.
fn choose(stacks: &[Option<Vec<Kind>>], from: &[Kind], starts: &[u32]) -> Result<(u32, usize), &'static str> {
    let mut best = Err("code may be unreachable.");
    for (&start, to) in starts.iter().filter_map(|start| Some((start, stacks.get(*start as usize)?.as_ref()?))) {
        let fits = to.len() <= from.len() && from.iter().zip(to).all(|(have, &want)| have.can_stand_for(want));
        best = match (best, to.last()) {
            (Ok((_, depth)), _) if !fits || to.len() <= depth => best,
            _ if fits => Ok((start, to.len())),
            (_, Some(Kind::Exception)) => Err("can't jump into an 'except' block as there's no exception"),
            (_, Some(Kind::Offset)) => Err("can't jump into a re-raising block as there's no location"),
            (_, Some(Kind::Iterator)) => Err("can't jump into the body of a for loop"),
            _ => Err("incompatible stacks"),
        };
    }
    best
}

fn check_event(vm: &Vm) -> Result<()> {
    use Event::*;
    let problem = match vm.callback_event.get().checked_sub(1).and_then(|event| Event::ALL.get(usize::from(event))) {
        Some(Resume | Jump | BranchLeft | BranchRight | Line | Yield) => return Ok(()),
        Some(Start) => "can't jump from the 'call' trace event of a new frame",
        Some(Call | BuiltinReturn) => "can't jump during a call",
        Some(_) => "can only jump from a 'line' trace event",
        None => "f_lineno can only be set in a trace function",
    };
    Err(vm.value_error(problem))
}

/// Makes a frame that has stopped for an event go on from `line`.
pub fn jump(vm: &Vm, object: &FrameObject, line: &Value) -> Result<()> {
    let line = line.as_int().filter(|_| line.is_exactly::<imugi_core::Int>());
    let line = line.ok_or_else(|| vm.value_error("lineno must be an integer"))?;
    check_event(vm)?;
    let line = line.to_i64().filter(|&line| i32::try_from(line).is_ok());
    let (line, code) = (line.ok_or_else(|| vm.value_error("lineno out of range"))?, object.code());
    if line < code.fields.firstlineno.into() {
        return Err(vm.value_error(format!("line {line} comes before the current code block")));
    }
    let starts = line_starts(&code, line as u32);
    if starts.is_empty() {
        return Err(vm.value_error(format!("line {line} comes after the current code block")));
    }

    let (frame, stacks) = (object.frame(), stacks(&code));
    let (body, probe) = (frame.body(), frame.instr());
    // An earlier jump in the same callback has left the frame at the probe of its target's first instruction.
    if !object.is_running() || probe.op != Op::Probe || matches!(probe.event(), Event::Call | Event::Raise) {
        return Err(vm.value_error("can only jump from a 'line' trace event"));
    }
    let from = stacks[probe.args[2].0 as usize].as_deref().unwrap_or_default();
    let (start, depth) = choose(&stacks, from, &starts).map_err(|problem| vm.value_error(problem))?;
    let target = body.raising(vm, body.events | Events::LOCAL)?;
    let index =
        instructions(code.bytecode().as_slice()).flatten().find(|each| each.next > start).map(|each| each.index);
    let entrance = index.and_then(|index| target.entrance((index, Stage::Arrived)));
    let entrance = entrance.ok_or_else(|| vm.value_error("code may be unreachable."))?;

    // The compiler leaves out the checks of variables that it knows to be bound.
    let unbound: Vec<_> = frame.registers()[..body.variable_count].iter().filter(|each| !each.is_set()).collect();
    if !unbound.is_empty() {
        let plural = if unbound.len() == 1 { "" } else { "s" };
        vm.warn(&exc::RuntimeWarning, &format!("assigning None to {} unbound local{plural}", unbound.len()), 0)?;
        unbound.iter().for_each(|variable| variable.set(Some(Value::none())));
    }
    let mut stack = frame.read_stack(body.list(probe));
    for (value, &kind) in stack.drain(depth..).zip(&from[depth..]).rev() {
        if kind == Kind::Exception {
            exceptions::end_handling(vm, &[value.unwrap_or_default()])?;
        }
    }
    frame.move_to(target, entrance, stack);
    frame.body().divert();
    Ok(())
}
