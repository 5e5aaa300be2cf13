//! Code for calls and polls.

use imugi_ir::{Effects, Node, Repr};
use smallvec::SmallVec;

use super::assembler::*;
use super::emitter::Emitter;
use crate::ExitKind;

const ARGUMENT_REGISTERS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];

impl Emitter<'_> {
    pub fn call(&mut self, node: Node, effects: Effects) {
        let instruction = &self.graph[node];
        let callee = match self.value(instruction.operands[0]) {
            constant @ (Value::Constant(_) | Value::Linked(_)) => constant,
            computed => {
                self.asm.mov(R10, computed);
                R10.into()
            }
        };
        let mut generals = ARGUMENT_REGISTERS.into_iter().map(Value::Reg);
        let mut floats = (0..).map(Xmm).map(Value::Xmm);
        let moves = instruction.operands[1..].iter().map(|&argument| {
            let register = if self.graph[argument].repr == Repr::Float { floats.next() } else { generals.next() };
            (register.expect("arguments fit in registers"), self.value(argument))
        });
        self.move_all(moves.collect());
        self.asm.call(callee);
        if instruction.exit.is_some() {
            let exit = self.exit(node, ExitKind::Call { return_address: self.asm.offset() as u32, landing: 0 });
            if effects == (Effects::Reenters { checked: true }) {
                self.asm.test(RAX);
                self.asm.jump_if(Cc::EQUAL, exit);
            }
        }
    }

    /// Fills registers as if all at once.
    fn move_all(&mut self, mut moves: SmallVec<[(Value, Value); 8]>) {
        moves.retain(|(to, from)| to != from);
        while let Some(&(blocked, _)) = moves.first() {
            if let Some(ready) = moves.iter().position(|(to, _)| moves.iter().all(|(_, from)| from != to)) {
                let (to, from) = moves.remove(ready);
                self.copy(to, from);
            } else {
                let scratch = if let Value::Xmm(_) = blocked { XMM15.into() } else { R11.into() };
                self.copy(scratch, blocked);
                moves.iter_mut().filter(|(_, from)| *from == blocked).for_each(|(_, from)| *from = scratch);
            }
        }
    }

    pub fn poll(&mut self, node: Node) {
        let (exit, done, stub) = (self.exit(node, ExitKind::Interrupt), self.asm.label(), self.slow_paths.poll);
        let slow = self.slow(move |asm| {
            asm.call(stub);
            asm.test(R11);
            asm.jump_if(Cc::NOT_EQUAL, exit);
            asm.jump(done);
        });
        self.asm.alu(Alu::Cmp, RSP, VM.at(self.target.stack_limit_offset));
        self.asm.jump_if(Cc::BELOW_EQUAL, slow);
        self.asm.bind(done);
    }
}
