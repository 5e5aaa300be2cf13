//! Arithmetic whose result is masked to 64 bits or fewer, as in hashes and random generators, without the big integers
//! in between. The run of instructions is built as one, so every exit goes back to its start.

use imugi_core::{BinaryOp, Dict, Int, Object, Str};
use imugi_interpreter::Function;
use imugi_interpreter::body::{Instr, Op as Bytecode, Operand, detail, seen};
use imugi_interpreter::cache::{Case, Guard};
use imugi_ir::{Condition, Effects, IntOp, Kinds, Node, Op, Repr};

use super::{Builder, flow, region};
use crate::exit::Reason;
use crate::helpers;

const MAX_RUN: usize = 12;

#[derive(Clone)]
enum Term {
    Value(Node),
    Operation(BinaryOp, Box<[Term; 2]>),
}

/// The operators whose results' low bits depend only on their operands' low bits.
fn wrapping_op(op: BinaryOp) -> Option<IntOp> {
    Some(match op {
        BinaryOp::Add => IntOp::Add,
        BinaryOp::Sub => IntOp::Sub,
        BinaryOp::Mul => IntOp::Mul,
        BinaryOp::And => IntOp::And,
        BinaryOp::Or => IntOp::Or,
        BinaryOp::Xor => IntOp::Xor,
        BinaryOp::LShift => IntOp::Shl,
        _ => return None,
    })
}

impl Builder<'_> {
    /// The value of a global, which is then relied on.
    fn fixed_global(&mut self, instr: &Instr) -> Option<Node> {
        let (globals, name) =
            (self.scope.globals.clone(), self.scope.body.constant(instr.args[0]).as_ref()?.exact::<Str>()?.to_name());
        (globals.as_value().is_exactly::<Dict>() && globals.get_str(name)?.is_exactly::<Int>()).then_some(())?;
        self.guard_function_field(std::mem::offset_of!(Function, globals), globals.as_value());
        self.read_binding(&globals, name)
    }

    /// Whether an instruction has met nothing but exact ints.
    fn is_of_ints(&self, instr: &Instr) -> bool {
        let int = Int::type_object().id();
        !instr.saw(seen::FLOAT | seen::MIXED | seen::MANY | seen::FAILED)
            && Case::all(instr).all(|case| case.class_id == int && case.guard.get() == Guard::Other(int))
    }

    /// Reads on to the `&` or `%` that takes the current instruction's result. Gives its index, its operator, its operands
    /// and the registers that the run consumes.
    fn find_run(&mut self) -> Option<(usize, BinaryOp, [Term; 2], Vec<Operand>)> {
        let (body, start) = (self.scope.body, self.scope.index);
        let (mut pending, mut consumed) = (Vec::<(Option<usize>, Term)>::new(), Vec::new());
        for (index, instr) in body.instrs.iter().enumerate().skip(start).take(MAX_RUN) {
            let term = match instr.op {
                Bytecode::LoadGlobal => Term::Value(self.fixed_global(instr)?),
                Bytecode::Add | Bytecode::Sub | Bytecode::Mul | Bytecode::Binary if self.is_of_ints(instr) => {
                    let mut take = |operand: Operand| match pending
                        .iter()
                        .position(|(register, _)| *register == operand.as_register())
                    {
                        Some(position) => operand.is_consumed().then(|| pending.remove(position).1),
                        None => {
                            consumed.extend(operand.is_consumed().then_some(operand));
                            Some(Term::Value(self.operand(operand)))
                        }
                    };
                    let (op, operands) = (
                        BinaryOp::ALL[usize::from(instr.detail & detail::OPERATOR)],
                        [take(instr.args[0])?, take(instr.args[1])?],
                    );
                    if matches!(op, BinaryOp::And | BinaryOp::Mod)
                        && pending.is_empty()
                        && matches!(operands[1], Term::Value(_))
                    {
                        let is_target = |jump: usize| {
                            body.instrs[jump].jumps() && (start + 1..=index).contains(&flow::jump_target(body, jump))
                        };
                        return (!(0..body.instrs.len()).any(is_target)).then_some((index, op, operands, consumed));
                    }
                    wrapping_op(op).filter(|&op| op != IntOp::Shl || matches!(operands[1], Term::Value(_)))?;
                    Term::Operation(op, operands.into())
                }
                _ => return None,
            };
            pending.push((Some(instr.dst.as_register().filter(|&register| register >= body.local_count)?), term));
        }
        None
    }

    fn wide_constant(&self, node: Node) -> Option<i128> {
        let value = self.value_of(node)?;
        value.as_small_int().map(i128::from).or_else(|| value.exact::<Int>()?.to_double_word())
    }

    fn low_word(&mut self, term: &Term) -> Node {
        let value = match term {
            &Term::Value(value) => value,
            Term::Operation(op, operands) => {
                let (left, op) = (self.low_word(&operands[0]), wrapping_op(*op).unwrap_or(IntOp::Add));
                let right = match operands[1] {
                    Term::Value(count) if op == IntOp::Shl => {
                        let count = self.unbox_int(count);
                        let is_small = self.compare_with(Condition::Below, count, 64);
                        self.guard(is_small, Reason::Arithmetic);
                        count
                    }
                    ref right => self.low_word(right),
                };
                return self.int_op(op, left, right);
            }
        };
        if let Some(number) = self.wide_constant(value) {
            return self.int(number as i64);
        } else if matches!(self.graph[value].op, Op::BoxInt | Op::TagInt) {
            return self.unbox_int(value);
        }
        let is_small = self.is_kind(value, Kinds::INT);
        let boxed = self.fork(is_small);
        let number = self.unbox_int(value);
        let (small, path) = (self.box_int(number), std::mem::replace(&mut self.path, boxed));
        let place = self.scratch(size_of::<u64>());
        let is_int = self.call_leaf(helpers::low_word as _, Effects::Writes(0), Repr::Int, &[value, place]);
        self.guard(is_int, Reason::Type);
        let number = self.load_word(place, 0, region::VOLATILE, Repr::Int);
        let large = self.box_int(number);
        let word = self.join(large, path, small);
        self.unbox_int(word)
    }

    fn masked(&mut self, term: &Term, mask: u64) -> Node {
        let (word, bits) = (self.low_word(term), self.int(mask as i64));
        let result = self.int_op(IntOp::And, word, bits);
        if mask.cast_signed() >= 0 {
            return self.box_int(result);
        }
        self.call_leaf(
            helpers::box_unsigned as _,
            Effects::Writes(0),
            Repr::Object(Kinds::INT.with(Kinds::LEAF)),
            &[result],
        )
    }

    /// `(a * b + c) % modulus` for ints that fit a word.
    fn reduced(&mut self, term: &Term, modulus: Node) -> Option<Node> {
        let product = |term: &Term| match term {
            Term::Operation(BinaryOp::Mul, factors) if let [Term::Value(left), Term::Value(right)] = **factors => {
                Some([left, right])
            }
            _ => None,
        };
        let ([left, right], addend) = match term {
            Term::Operation(BinaryOp::Add, terms) if let Term::Value(addend) = terms[1] => {
                (product(&terms[0])?, addend)
            }
            _ => (product(term)?, self.constant(&0.into())),
        };
        let words = [left, right, addend, modulus].map(|value| {
            match self.wide_constant(value).and_then(|number| i64::try_from(number).ok()) {
                Some(number) => self.int(number),
                None => self.word_of(helpers::int_word as _, value),
            }
        });
        let is_positive = self.compare_with(Condition::Greater, words[3], 0);
        self.guard(is_positive, Reason::Arithmetic);
        let remainder = self.call_leaf(helpers::multiply_modulo as _, Effects::Pure, Repr::Int, &words);
        Some(self.box_int(remainder))
    }

    /// Builds the run that starts here and returns true, if there is one.
    pub(super) fn wrapping_run(&mut self) -> bool {
        let Some((end, op, [term, Term::Value(limit)], consumed)) = self.find_run() else { return false };
        let known = self.wide_constant(limit);
        let mask = if op == BinaryOp::And {
            known
        } else {
            known.filter(|&modulus| modulus > 0 && modulus.count_ones() == 1).map(|modulus| modulus - 1)
        };
        let result = match mask.and_then(|mask| u64::try_from(mask).ok()) {
            Some(mask) => Some(self.masked(&term, mask)),
            None => (op == BinaryOp::Mod).then(|| self.reduced(&term, limit)).flatten(),
        };
        let Some(result) = result else { return false };
        consumed.into_iter().for_each(|operand| self.clear(operand));
        self.scope.index = end;
        self.assign(self.instr().dst, result);
        self.proceed();
        true
    }
}
