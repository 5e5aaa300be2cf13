//! Translates bytecode to the register form, and rejects bytecode that is malformed.

mod opcodes;
mod stack;

use std::cell::Cell;

use imugi_bytecode::{Instruction, Opcode, exception_entries, flags, instructions};
use imugi_core::{Result, Value, Vm};

use crate::Code;
use crate::body::{Body, Handler, Instr, Op, Operand, Origin};
use crate::tier::EntryPoint;

/// Why bytecode was rejected.
type Outcome<T = ()> = std::result::Result<T, &'static str>;

struct Translator<'a> {
    code: &'a Code,
    instrs: Vec<Instr>,
    origins: Vec<Origin>,
    operands: Vec<Operand>,
    constants: Vec<Option<Value>>,
    /// The operand stack. Locals and constants are pushed by name, and copied only when they have to be.
    stack: Vec<Operand>,
    variable_count: usize,
    local_count: usize,
    temporary_count: usize,
    has_namespace: bool,
    /// Of the bytecode instruction being translated. Its handler's target is still a bytecode position.
    origin: Origin,
    /// The first instruction that no jump can skip on the way to here.
    block_start: usize,
}

/// The stack's depth before each instruction, or `None` where that is unreachable.
fn stack_depths(
    bytecode: &[Instruction],
    handlers: &[Option<Handler>],
    position_of: &[u32],
) -> Outcome<Vec<Option<u32>>> {
    let mut depths = vec![None; bytecode.len()];
    let mut pending = vec![(0, 0_i64)];
    while let Some((position, depth)) = pending.pop() {
        let known = depths.get_mut(position).ok_or("control leaves the code")?;
        let depth = u32::try_from(depth).map_err(|_| "the stack underflows")?;
        match known.replace(depth) {
            Some(other) if other != depth => return Err("the stack's depth is ambiguous"),
            Some(_) => continue,
            None => {}
        }
        let instruction = &bytecode[position];
        let after = |jump| i64::from(depth) + i64::from(instruction.opcode.stack_effect(instruction.arg, jump));
        if let Some(handler) = handlers[position] {
            pending.push((handler.target as usize, i64::from(handler.depth) + 1 + i64::from(handler.wants_offset)));
        }
        if let Some(target) = instruction.jump_target() {
            let target = *position_of.get(target as usize).unwrap_or(&u32::MAX) as usize;
            // An exhausted iterator pushes nothing, and skips `END_FOR`.
            pending.push(if instruction.opcode == Opcode::ForIter {
                (target + 1, i64::from(depth))
            } else {
                (target, after(true))
            });
        }
        if falls_through(instruction.opcode) {
            pending.push((position + 1, after(false)));
        }
    }
    Ok(depths)
}

fn falls_through(opcode: Opcode) -> bool {
    use Opcode::*;
    !matches!(opcode, JumpForward | JumpBackward | JumpBackwardNoInterrupt | ReturnValue | RaiseVarargs | Reraise)
}

pub(crate) fn translate(vm: &Vm, code: &Code, has_namespace: bool) -> Result<Box<Body>> {
    try_translate(vm, code, has_namespace)
        .map_err(|problem| vm.system_error(format!("malformed bytecode in {}: {problem}", code.fields.qualname)))
}

fn try_translate(vm: &Vm, code: &Code, has_namespace: bool) -> Outcome<Box<Body>> {
    let fields = &code.fields;
    let bytecode: Vec<Instruction> = instructions(fields.code.as_slice())
        .collect::<std::result::Result<_, _>>()
        .map_err(|_| "an instruction is invalid")?;
    let mut position_of = vec![u32::MAX; fields.code.as_slice().len() / 2];
    bytecode
        .iter()
        .enumerate()
        .for_each(|(position, instruction)| position_of[instruction.start as usize] = position as u32);
    let mut handlers = vec![None; bytecode.len()];
    for entry in exception_entries(fields.exceptiontable.as_slice()) {
        let target = *position_of.get(entry.target as usize).ok_or("a handler is outside the code")?;
        let covered =
            [entry.start, entry.end].map(|index| bytecode.partition_point(|instruction| instruction.index < index));
        handlers[covered[0]..covered[1].max(covered[0])].fill(Some(Handler {
            target,
            depth: entry.depth,
            wants_offset: entry.lasti,
        }));
    }
    let depths = stack_depths(&bytecode, &handlers, &position_of)?;
    let target_of = |instruction: &Instruction| {
        Some(
            *position_of.get(instruction.jump_target()? as usize)? as usize
                + usize::from(instruction.opcode == Opcode::ForIter),
        )
    };
    let mut is_label = vec![false; bytecode.len()];
    for position in (0..bytecode.len()).filter(|&position| depths[position].is_some()) {
        let handler = handlers[position].map(|handler| handler.target as usize);
        target_of(&bytecode[position]).into_iter().chain(handler).for_each(|target| is_label[target] = true);
    }

    // Free variables need registers only if a comprehension rebinds one.
    let closed = fields.localsplusnames.len() - code.free_count();
    let rebinds_free = bytecode
        .iter()
        .any(|each| matches!(each.opcode, Opcode::MakeCell | Opcode::LoadFastAndClear) && each.arg as usize >= closed);
    let variable_count = if rebinds_free { fields.localsplusnames.len() } else { closed };
    let resume = bytecode.iter().find(|instruction| instruction.opcode == Opcode::Resume);
    let mut translator = Translator {
        code,
        instrs: Vec::with_capacity(bytecode.len()),
        origins: Vec::with_capacity(bytecode.len()),
        operands: Vec::new(),
        constants: vec![None],
        stack: Vec::new(),
        variable_count,
        local_count: variable_count + usize::from(has_namespace),
        temporary_count: 0,
        has_namespace,
        origin: Origin { bytecode_index: resume.map_or(0, |resume| resume.index), handler: None },
        block_start: 0,
    };
    translator.emit(Op::Enter, 0, &[]);

    // Where each bytecode instruction's translation starts, and the depth of the stack at each `Enter`.
    let mut starts = vec![0; bytecode.len()];
    let mut entries = vec![(0, 0, false)];
    let mut is_reachable = true;
    for (position, instruction) in bytecode.iter().enumerate() {
        let Some(depth) = depths[position] else { continue };
        let handler = handlers[position];
        if is_label[position] {
            if is_reachable {
                translator.settle(translator.stack.len());
            }
            translator.start_block(depth as usize);
        }
        if handler.is_some_and(|handler| handler.depth > depth) || translator.stack.len() != depth as usize {
            return Err("an instruction's use of the stack is invalid");
        }
        starts[position] = translator.instrs.len();
        translator.origin = Origin { bytecode_index: instruction.index, handler };
        translator.instruction(instruction, target_of(instruction))?;
        is_reachable = falls_through(instruction.opcode);
        if matches!(instruction.opcode, Opcode::YieldValue | Opcode::ReturnGenerator) {
            // The interpreter resumes at the instruction after the yield, which belongs to what follows.
            let next = position + 1;
            translator.origin = Origin { bytecode_index: bytecode[next].index, handler: handlers[next] };
            let discards = bytecode[next..]
                .iter()
                .find(|each| each.opcode != Opcode::Resume)
                .is_some_and(|each| each.opcode == Opcode::PopTop);
            if discards && !is_label[next..].iter().take(2).any(|&label| label) {
                translator.discard_sent_value();
            }
            let live = translator.stack.iter().take_while(|&&entry| entry != Operand::NULL).count();
            entries.push((translator.instrs.len() as u32, live as u32, false));
            translator.emit(Op::Enter, 0, &[]).x = entries.len() as i32 - 1;
        }
    }

    let Translator { mut instrs, mut origins, operands, mut constants, local_count, temporary_count, .. } = translator;
    let mut entry_of = vec![0; instrs.len()];
    for (index, instr) in instrs.iter_mut().enumerate() {
        entry_of[index] = if instr.op == Op::Enter { instr.x as usize } else { 0 };
        if instr.jumps() {
            let (position, target) = (instr.x as usize, starts[instr.x as usize] as u32);
            instr.x = target as i32 - index as i32;
            if instr.op == Op::Loop {
                let entry = (target, depths[position].unwrap_or(0), true);
                entry_of[index] = entries.iter().rposition(|known| *known == entry).unwrap_or_else(|| {
                    entries.push(entry);
                    entries.len() - 1
                });
            }
        }
    }
    origins
        .iter_mut()
        .filter_map(|origin| origin.handler.as_mut())
        .for_each(|handler| handler.target = starts[handler.target as usize] as u32);
    let entry_points: Box<[EntryPoint]> =
        entries.into_iter().map(|(index, depth, is_loop)| EntryPoint::new(vm, index, depth, is_loop)).collect();
    for (instr, entry) in instrs.iter_mut().zip(entry_of).filter(|(instr, _)| matches!(instr.op, Op::Enter | Op::Loop))
    {
        instr.cache = Cell::new(&raw const entry_points[entry] as usize);
    }
    instrs.iter_mut().for_each(|instr| {
        instr.handler = crate::run::handler_for(instr.op, crate::run::variant_of(instr, local_count))
    });
    constants.reverse();
    let constants: Box<[Option<Value>]> = constants.into();
    let is_plain = fields.kwonlyargcount == 0 && !code.has_flag(flags::VARARGS | flags::VARKEYWORDS);
    Ok(Box::new(Body {
        code,
        instrs: instrs.into(),
        origins: origins.into(),
        operands: operands.into(),
        constants_end: constants.as_ptr_range().end.cast(),
        constants,
        entry_points,
        local_count,
        register_count: local_count + temporary_count + 1,
        parameter_count: code.parameter_count(),
        plain_count: if is_plain { code.parameter_count() } else { usize::MAX },
        variable_count,
        has_namespace,
        makes_nans: Cell::new(false),
    }))
}
