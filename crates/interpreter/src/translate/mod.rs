//! Translates bytecode to the register form, and rejects bytecode that is malformed.

mod nulls;
mod opcodes;
mod probes;
mod program;
mod stack;

use std::cell::Cell;

use imugi_bytecode::{Opcode, flags};
use imugi_core::{Result, Value, Vm};
use probes::Lines;
use program::Program;
pub(crate) use program::falls_through;

use crate::Code;
use crate::body::{Body, Instr, Op, Operand, Origin};
use crate::monitor::{Boundary, Events, Stage};
use crate::tier::EntryPoint;

/// Why bytecode was rejected.
type Outcome<T = ()> = std::result::Result<T, &'static str>;

struct Translator<'a> {
    code: &'a Code,
    program: &'a Program,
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
    /// Where each bytecode instruction's translation starts and the stack's depth there, then the same for the
    /// detours that jumps make through probes.
    starts: Vec<(u32, u32)>,
    /// The instruction of each entry point, the stack's depth there, and whether it is a loop's.
    entries: Vec<(u32, u32, bool)>,
    /// What gets probes.
    events: Events,
    lines: Lines,
    /// Recorded only on request.
    boundaries: Option<Vec<Boundary>>,
}

fn malformed(vm: &Vm, code: &Code, problem: &str) -> imugi_core::Raised {
    let bytes = code.bytecode().as_slice();
    let invalid = imugi_bytecode::instructions(bytes).find_map(|instruction| instruction.err());
    let problem = invalid.map_or(problem.into(), |error| {
        format!("{} {}", error.reason, bytes.get(error.index as usize * 2).unwrap_or(&0))
    });
    vm.system_error(format!("malformed bytecode in {}: {problem}", code.fields.qualname))
}

/// Shrinking in place would leave the spare room as holes between lasting blocks.
fn fitted<T>(mut items: Vec<T>) -> Box<[T]> {
    let mut exact = Vec::with_capacity(items.len());
    exact.append(&mut items);
    exact.into()
}

fn translate_for(vm: &Vm, code: &Code, has_namespace: bool, events: Events) -> Result<Box<Body>> {
    let program = Program::decode(code).map_err(|problem| malformed(vm, code, problem))?;
    let mut translator = Translator::new(code, &program, has_namespace, events);
    translator.run().map_err(|problem| malformed(vm, code, problem))?;
    if !code.is_trusted || cfg!(debug_assertions) {
        nulls::check(code, &program).map_err(|problem| malformed(vm, code, problem))?;
    }
    Ok(translator.finish(vm))
}

pub(crate) fn translate(vm: &Vm, code: &Code, has_namespace: bool) -> Result<Box<Body>> {
    translate_for(vm, code, has_namespace, Events::NONE)
}

/// A translation that raises `events`, and whose registers fit the frames of `plain`.
pub(crate) fn with_probes(vm: &Vm, plain: &Body, events: Events) -> Result<Box<Body>> {
    // With a probe before each instruction, no value strays from the register for its depth.
    for probed in [events, events | Events::LOCAL] {
        let mut body = translate_for(vm, plain.code(), plain.has_namespace, probed)?;
        if body.register_count <= plain.register_room {
            (body.events, body.register_room) = (events, plain.register_room);
            body.boundaries.get_or_init(|| boundaries_for(plain, probed));
            return Ok(body);
        }
    }
    Err(malformed(vm, plain.code(), "its stack is too deep to be traced"))
}

/// Translating again costs less than having every body keep these.
fn boundaries_for(body: &Body, events: Events) -> Box<[Boundary]> {
    let Ok(program) = Program::decode(body.code()) else { return Box::default() };
    let mut translator = Translator::new(body.code(), &program, body.has_namespace, events);
    translator.boundaries = Some(Vec::new());
    translator.run().ok().and(translator.boundaries).unwrap_or_default().into()
}

/// For a body without probes.
pub(crate) fn boundaries(body: &Body) -> Box<[Boundary]> {
    boundaries_for(body, Events::NONE)
}

impl<'a> Translator<'a> {
    fn new(code: &'a Code, program: &'a Program, has_namespace: bool, events: Events) -> Translator<'a> {
        let (bytecode, names) = (&program.bytecode, code.variable_count());
        // Free variables need registers only if a comprehension rebinds one.
        let closed = names - code.free_count();
        let rebinds_free = closed < names
            && bytecode.iter().any(|each| {
                matches!(each.opcode, Opcode::MakeCell | Opcode::LoadFastAndClear) && each.arg as usize >= closed
            });
        let variable_count = if rebinds_free { names } else { closed };
        let mut constants = Vec::with_capacity(bytecode.len() + 1);
        constants.push(None);
        Translator {
            code,
            program,
            instrs: Vec::with_capacity(bytecode.len() + 8),
            origins: Vec::with_capacity(bytecode.len() + 8),
            operands: Vec::with_capacity(bytecode.len() * 2),
            constants,
            stack: Vec::with_capacity(16),
            variable_count,
            local_count: variable_count + usize::from(has_namespace),
            temporary_count: 0,
            has_namespace,
            origin: Origin { bytecode_index: bytecode[program.first_resume].index, handler: None },
            block_start: 0,
            starts: vec![(0, 0); bytecode.len()],
            entries: vec![(0, 0, false)],
            events,
            lines: if events.is_empty() { Lines::default() } else { Lines::of(code, program) },
            boundaries: None,
        }
    }

    fn run(&mut self) -> Outcome {
        if self.events.is_empty() && self.boundaries.is_none() { self.run_as::<false>() } else { self.run_as::<true>() }
    }

    fn run_as<const IS_WATCHED: bool>(&mut self) -> Outcome {
        let program = self.program;
        let (mut is_reachable, mut jumps) = (true, Vec::new());
        self.emit(Op::Enter, 0, &[]);
        for (position, instruction) in program.bytecode.iter().enumerate() {
            let Some(depth) = program.depths[position] else { continue };
            let (handler, target) = (&program.handlers[position], program.target_of(instruction));
            if !is_reachable {
                self.start_block(depth as usize);
            }
            if handler.is_some_and(|handler| handler.depth > depth) || self.stack.len() != depth as usize {
                return Err("an instruction's use of the stack is invalid");
            }
            if IS_WATCHED && (is_reachable || program.is_handler(position)) {
                self.mark_boundary(position, Stage::Arriving);
                self.probe_line(position.checked_sub(1).filter(|_| is_reachable), position);
            }
            if program.is_label[position] && is_reachable {
                self.settle(self.stack.len());
                self.start_block(depth as usize);
            }
            let start = self.instrs.len();
            self.starts[position] = (start as u32, depth);
            if IS_WATCHED {
                self.mark_boundary(position, Stage::Arrived);
                self.probe_before(position);
            }
            self.origin = Origin { bytecode_index: instruction.index, handler: *handler };
            self.instruction(instruction, target)?;
            is_reachable = falls_through(instruction.opcode);
            if matches!(instruction.opcode, Opcode::YieldValue | Opcode::ReturnGenerator) {
                self.resumption(position + 1);
            }
            if IS_WATCHED && !self.events.is_empty() {
                self.probe_after(position, start.min(self.instrs.len()));
                jumps.extend(target.zip(self.instrs.iter().rposition(Instr::jumps)).map(|jump| (position, jump)));
            }
        }
        jumps.into_iter().for_each(|(position, (target, instr))| self.detour(instr, position, target));
        Ok(())
    }

    /// The interpreter resumes at the instruction after a yield, which belongs to what follows.
    fn resumption(&mut self, next: usize) {
        let Program { bytecode, handlers, is_label, .. } = self.program;
        self.origin = Origin { bytecode_index: bytecode[next].index, handler: handlers[next] };
        let first = bytecode[next..].iter().find(|each| each.opcode != Opcode::Resume);
        if first.is_some_and(|each| each.opcode == Opcode::PopTop)
            && !is_label[next..].iter().take(2).any(|&label| label)
        {
            self.discard_sent_value();
        }
        let live = self.stack.iter().take_while(|&&entry| entry != Operand::NULL).count();
        self.entries.push((self.instrs.len() as u32, live as u32, false));
        self.emit(Op::Enter, 0, &[]).x = self.entries.len() as i32 - 1;
    }

    /// Sends the jump `instr` through the probes that it needs, if any.
    fn detour(&mut self, instr: usize, position: usize, target: usize) {
        let (start, depth) = (self.instrs.len(), self.starts[target].1);
        self.start_block(depth as usize);
        self.probe_jump(position, target);
        if self.instrs.len() > start {
            self.origin = self.origins[start];
            self.emit(Op::Jump, 0, &[]).x = target as i32;
            self.instrs[instr].x = self.starts.len() as i32;
            self.starts.push((start as u32, depth));
        }
    }

    /// Turns bytecode positions into instructions' indices, and gives `Enter` and `Loop` their entry points.
    fn link(&mut self, vm: &Vm) -> Box<[EntryPoint]> {
        let Translator { program, instrs, origins, starts, entries, lines, .. } = self;
        let mut entered = Vec::new();
        for (index, instr) in instrs.iter_mut().enumerate() {
            if instr.op == Op::Enter {
                entered.push((index, instr.x as usize));
            } else if instr.jumps() {
                let (target, depth) = starts[instr.x as usize];
                instr.x = target as i32 - index as i32;
                if instr.op == Op::Loop {
                    let entry = (target, depth, true);
                    let known = entries.iter().rposition(|known| *known == entry);
                    entered.push((index, known.unwrap_or(entries.len())));
                    entries.extend(known.is_none().then_some(entry));
                }
            }
            instr.handler.set(crate::run::own_handler(instr, self.local_count));
        }
        for origin in origins {
            let Some(handler) = &mut origin.handler else { continue };
            let position = handler.target as usize;
            handler.target = starts[position].0;
            // The probe for a handler's line stands just before it, and is for exceptions from other lines.
            if self.events.has(crate::monitor::Event::Line) && program.is_handler(position) {
                let from = program.bytecode.partition_point(|each| each.index < origin.bytecode_index);
                handler.target -= lines.entered(program, Some(from), position).map_or(0, |_| 1);
            }
        }
        let entry_points: Box<[EntryPoint]> =
            entries.iter().map(|&(index, depth, is_loop)| EntryPoint::new(vm, index, depth, is_loop)).collect();
        entered.into_iter().for_each(|(index, entry)| instrs[index].cache.set(&raw const entry_points[entry] as usize));
        entry_points
    }

    fn finish(mut self, vm: &Vm) -> Box<Body> {
        let (code, entry_points) = (self.code, self.link(vm));
        self.constants.reverse();
        let constants: Box<[Option<Value>]> = fitted(self.constants);
        let is_plain = code.fields.kwonlyargcount == 0 && !code.has_flag(flags::VARARGS | flags::VARKEYWORDS);
        let deepest = self.starts.iter().map(|start| start.1 as usize).max().unwrap_or(0);
        Box::new(Body {
            code,
            instrs: fitted(self.instrs),
            origins: fitted(self.origins),
            operands: fitted(self.operands),
            constants_end: constants.as_ptr_range().end.cast(),
            constants,
            entry_points,
            local_count: self.local_count,
            register_count: self.local_count + self.temporary_count + 1,
            register_room: self.local_count + self.temporary_count.max(deepest + 1) + 1,
            parameter_count: code.parameter_count(),
            plain_count: if is_plain { code.parameter_count() } else { usize::MAX },
            variable_count: self.variable_count,
            has_namespace: self.has_namespace,
            makes_nans: Cell::new(false),
            events: self.events,
            is_diverted: Cell::new(false),
            boundaries: Default::default(),
            cases: crate::cache::Pool::of(vm).clone(),
        })
    }
}
