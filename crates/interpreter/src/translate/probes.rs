//! Where a watched translation gets its probes, and where frames can move between translations.

use imugi_bytecode::operand::resume;
use imugi_bytecode::{Instruction, Opcode};

use super::{Program, Translator};
use crate::Code;
use crate::body::{Op, Operand, Origin, seen};
use crate::monitor::{Boundary, Event, Stage};

/// What `LINE` events depend on, for each instruction.
#[derive(Default)]
pub(super) struct Lines {
    numbers: Vec<Option<u32>>,
    /// Whether coming from another line raises the event.
    is_start: Vec<bool>,
}

impl Lines {
    /// CPython's choice: the first instruction of each line, and those that jumps and exceptions lead to.
    pub fn of(code: &Code, program: &Program) -> Lines {
        let mut by_index = vec![None; program.position_of.len()];
        for range in imugi_bytecode::lines(code.line_table().as_slice(), code.fields.firstlineno) {
            by_index.iter_mut().take(range.end as usize).skip(range.start as usize).for_each(|line| *line = range.line);
        }
        let numbers: Vec<_> = program.bytecode.iter().map(|each| by_index[each.index as usize]).collect();
        let (mut is_start, mut current) = (vec![false; numbers.len()], None);
        for (position, instruction) in program.bytecode.iter().enumerate().skip(program.first_resume) {
            use Opcode::*;
            if !matches!(instruction.opcode, Resume | EndFor | EndSend | EndAsyncFor | PopIter) {
                let follows_send = position > 0 && program.bytecode[position - 1].opcode == EndSend;
                is_start[position] = numbers[position] != current || program.is_label[position] || follows_send;
                current = numbers[position];
            }
        }
        Lines { numbers, is_start }
    }

    /// The line that is reported when control passes between these positions.
    pub fn entered(&self, program: &Program, from: Option<usize>, to: usize) -> Option<u32> {
        let line = self.is_start.get(to)?.then_some(self.numbers[to])??;
        let resumes = |from: usize| matches!(program.bytecode[from].opcode, Opcode::Resume | Opcode::YieldValue);
        from.is_none_or(|from| self.numbers[from] != Some(line) || resumes(from)).then_some(line)
    }
}

impl Translator<'_> {
    pub(super) fn mark_boundary(&mut self, position: usize, stage: Stage) {
        let (instr, place) = (self.instrs.len() as u32, (self.program.bytecode[position].index, stage));
        if let Some(boundaries) = &mut self.boundaries {
            boundaries.push(Boundary { instr, place, stack: self.stack.clone(), is_enterable: true });
        }
    }

    /// The last instruction now leaves the consumed temporary `value` in `place` instead.
    pub(super) fn note_fusion(&mut self, value: Operand, place: Operand) {
        let next = self.instrs.len() as u32;
        for boundary in self.boundaries.iter_mut().flatten().rev().take_while(|boundary| boundary.instr == next) {
            boundary.is_enterable = false;
            boundary.stack.iter_mut().filter(|entry| entry.consumed() == value).for_each(|entry| *entry = place);
        }
    }

    /// The last instruction has been taken back.
    pub(super) fn note_retraction(&mut self) {
        let next = self.instrs.len() as u32;
        while self.boundaries.as_mut().and_then(|all| all.pop_if(|boundary| boundary.instr > next)).is_some() {}
    }

    /// Reports `event` as that of the instruction at `site`, with the stack that the one at `next` starts from.
    fn probe(&mut self, event: Event, site: usize, next: usize, detail: u32) {
        if !self.events.has(event) {
            return;
        }
        let Program { bytecode, handlers, .. } = self.program;
        let handler = handlers[next];
        let outer = std::mem::replace(&mut self.origin, Origin { bytecode_index: bytecode[site].index, handler });
        // A callback may assign to variables or raise. Constants stay, since some instructions need to know them.
        for position in 0..self.stack.len() {
            if self.stack[position].as_register().is_some() || handler.is_some_and(|to| position < to.depth as usize) {
                self.settle_entry(position);
            }
        }
        let probe = self.emit_with_list(Op::Probe, &self.stack.clone());
        (probe.detail, probe.args[1], probe.args[2]) =
            (event as u8, Operand(detail as i32), Operand(bytecode[next].index as i32));
        self.origin = outer;
    }

    /// Control passes to `to` from another instruction, or else with an exception.
    pub(super) fn probe_line(&mut self, from: Option<usize>, to: usize) {
        if let Some(line) = self.lines.entered(self.program, from, to) {
            self.probe(Event::Line, to, to, line);
        }
    }

    pub(super) fn probe_before(&mut self, position: usize) {
        let event = match self.program.bytecode[position].opcode {
            Opcode::Resume => return,
            _ if position < self.program.first_resume => return,
            Opcode::ReturnValue => Some(Event::Return),
            Opcode::YieldValue => Some(Event::Yield),
            Opcode::EndSend => Some(Event::StopIteration),
            _ => None,
        };
        [Event::Instruction].into_iter().chain(event).for_each(|event| self.probe(event, position, position, 0));
    }

    /// The instruction at `position` has become those from `start` on.
    pub(super) fn probe_after(&mut self, position: usize, start: usize) {
        let Program { bytecode, position_of, .. } = self.program;
        let (instruction, next) = (&bytecode[position], position + 1);
        let mut branch =
            |event, site: Option<usize>| site.inspect(|&site| self.probe(event, site, next, instruction.next));
        match instruction.opcode {
            Opcode::Resume => {
                let is_start = instruction.arg & !resume::DEPTH_ONE == 0;
                self.probe(if is_start { Event::Start } else { Event::Resume }, position, next, 0)
            }
            Opcode::NotTaken => _ = branch(Event::BranchLeft, position.checked_sub(1)),
            Opcode::PopIter => {
                let is_loop = |each: &Instruction| {
                    each.opcode == Opcode::ForIter && self.program.target_of(each) == Some(position)
                };
                let site = bytecode[..position].iter().rposition(is_loop);
                site.inspect(|&site| self.probe(Event::BranchRight, site, next, instruction.next));
            }
            Opcode::EndAsyncFor => {
                let source = instruction.next.checked_sub(instruction.arg).map(|index| position_of[index as usize]);
                branch(Event::BranchRight, source.filter(|&site| site != u32::MAX).map(|site| site as usize));
            }
            Opcode::ForIter => {
                self.intercept(Event::Raise, start, Op::ForIter);
                self.probe(Event::BranchLeft, position, next, instruction.next);
            }
            Opcode::Send => self.intercept(Event::Raise, start, Op::Send),
            Opcode::Call | Opcode::CallKw => self.intercept(Event::Call, start, Op::Call),
            Opcode::CallFunctionEx => self.intercept(Event::Call, start, Op::Runtime),
            Opcode::LoadSuperAttr => self.intercept(Event::Call, start, Op::GetSuperMethod),
            // Tools are told of a method and its receiver, which the first look-up would otherwise bind together.
            Opcode::LoadAttr => self.last().note(seen::RAN),
            _ => {}
        }
    }

    /// Puts a probe right before an instruction whose inputs it reads, and which it may run itself.
    fn intercept(&mut self, event: Event, start: usize, op: Op) {
        if let Some(offset) =
            self.instrs[start..].iter().position(|instr| instr.op == op).filter(|_| self.events.has(event))
        {
            self.emit_with_list(Op::Probe, &[]).detail = event as u8;
            self.instrs[start + offset..].rotate_right(1);
            self.origins[start + offset..].rotate_right(1);
        }
    }

    /// The probes for the jump of the instruction at `position`, which follow the rest of the code.
    pub(super) fn probe_jump(&mut self, position: usize, target: usize) {
        let offset = self.program.bytecode[target].start;
        match self.program.bytecode[position].opcode {
            Opcode::JumpForward | Opcode::JumpBackward => self.probe(Event::Jump, position, target, offset),
            Opcode::ForIter | Opcode::Send | Opcode::JumpBackwardNoInterrupt => {}
            _ => self.probe(Event::BranchRight, position, target, offset),
        }
        self.probe_line(Some(position), target);
    }
}
