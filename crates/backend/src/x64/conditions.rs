//! Code for comparisons, and for the jumps and selections that depend on them.

use imugi_ir::{Condition, Kinds, Node, Op, Repr};

use super::assembler::*;
use super::emitter::Emitter;
use super::fusion::{Test, test_of};

impl Emitter<'_> {
    pub fn jump_when(&mut self, condition: Node, truth: bool, target: Label) {
        let Some(is_equality) = self.compare_floats_for_equality(condition) else {
            let cc = self.flags(condition);
            return self.asm.jump_if(cc.negated_if(!truth), target);
        };
        if is_equality == truth {
            let unordered = self.asm.label();
            self.asm.skip_if(Cc::PARITY, unordered);
            self.asm.jump_if(Cc::EQUAL, target);
            self.asm.bind(unordered);
        } else {
            self.asm.jump_if(Cc::PARITY, target);
            self.asm.jump_if(Cc::NOT_EQUAL, target);
        }
    }

    /// The equality of two floats takes two flags. If that is the condition, or its opposite, sets them and says which.
    fn compare_floats_for_equality(&mut self, condition: Node) -> Option<bool> {
        match test_of(self.graph, condition) {
            (Test::Compare(relation @ (Condition::Equal | Condition::NotEqual), left, right), is_negated)
                if self.graph[left].repr == Repr::Float && left != right =>
            {
                self.compare_floats(left, right);
                Some((relation == Condition::Equal) != is_negated)
            }
            _ => None,
        }
    }

    fn compare_floats(&mut self, left: Node, right: Node) {
        let left = self.asm.in_float_register(self.value(left));
        self.asm.sse(Sse::COMPARE, left, self.value(right));
    }

    /// Sets the flags, and returns the code that holds if the condition does.
    pub fn flags(&mut self, condition: Node) -> Cc {
        if let Some(is_equality) = self.compare_floats_for_equality(condition) {
            self.asm.set_if(Cc::PARITY, R10);
            self.asm.set_if(Cc::NOT_EQUAL, R11);
            self.asm.alu32(Alu::Or, R11, R10);
            return Cc::NOT_EQUAL.negated_if(is_equality);
        }
        let (test, is_negated) = test_of(self.graph, condition);
        let cc = match test {
            Test::Nonzero(value) => {
                let value = self.asm.in_register(self.value(value), R11);
                self.asm.test(value);
                Cc::NOT_EQUAL
            }
            Test::Is(kinds, word) => self.test_tag(kinds, self.value(word)),
            Test::Compare(relation, left, right) if self.graph[left].repr == Repr::Float => {
                // An unordered result looks like "below", so only "above" is asked.
                let is_reversed = matches!(relation, Condition::Less | Condition::Below | Condition::LessEqual);
                if is_reversed {
                    self.compare_floats(right, left)
                } else {
                    self.compare_floats(left, right)
                }
                match relation {
                    Condition::Equal | Condition::NotEqual => Cc::PARITY.negated_if(relation == Condition::Equal),
                    Condition::LessEqual | Condition::GreaterEqual => Cc::ABOVE_EQUAL,
                    Condition::Less | Condition::Below | Condition::Greater => Cc::ABOVE,
                }
            }
            Test::Compare(relation, left, right) => self.compare_words(relation, left, right),
        };
        cc.negated_if(is_negated)
    }

    fn test_tag(&mut self, kinds: Kinds, word: Value) -> Cc {
        let word = self.asm.in_register(word, R11);
        match kinds {
            Kinds::NULL => self.asm.test(word),
            Kinds::INT => self.asm.test_bits(word, 1),
            Kinds::FLOAT => {
                self.asm.lea(R11, word.at(-2));
                self.asm.test_bits(R11, 3);
            }
            Kinds::POINTER => self.asm.test_bits(word, 3),
            _ => unreachable!("the verifier allows only these tags"),
        }
        Cc::EQUAL.negated_if(kinds == Kinds::INT)
    }

    fn compare_words(&mut self, relation: Condition, left: Node, right: Node) -> Cc {
        let fused_place = |node: Node| match self.graph[node].op {
            Op::Load(place) if self.lowered.is_fused[node.index()] => Some(place),
            _ => None,
        };
        let is_reversed =
            fused_place(right).is_some() || (self.graph.bits(left).is_some() && self.graph.bits(right).is_none());
        let (left, right) = if is_reversed { (right, left) } else { (left, right) };
        match (fused_place(left), self.value(right)) {
            (Some(place), right) => {
                let address = self.address(place, &self.graph[left].operands);
                if place.width.size() == 8 {
                    self.asm.alu(Alu::Cmp, address, right);
                } else {
                    self.asm.alu32(Alu::Cmp, address, right);
                }
            }
            (None, right) => match self.value(left) {
                Value::Reg(left) if right == Value::Constant(0) => self.asm.test(left),
                left @ Value::Mem(_) => self.asm.alu(Alu::Cmp, left, right),
                left => {
                    let left = self.asm.in_register(left, R11);
                    self.asm.alu(Alu::Cmp, left, right);
                }
            },
        }
        let (straight, reversed) = match relation {
            Condition::Equal => (Cc::EQUAL, Cc::EQUAL),
            Condition::NotEqual => (Cc::NOT_EQUAL, Cc::NOT_EQUAL),
            Condition::Less => (Cc::LESS, Cc::GREATER),
            Condition::LessEqual => (Cc::LESS_EQUAL, Cc::GREATER_EQUAL),
            Condition::Greater => (Cc::GREATER, Cc::LESS),
            Condition::GreaterEqual => (Cc::GREATER_EQUAL, Cc::LESS_EQUAL),
            Condition::Below => (Cc::BELOW, Cc::ABOVE),
        };
        if is_reversed { reversed } else { straight }
    }

    pub fn select(&mut self, condition: Node, if_true: Value, if_false: Value) {
        let result = self.any_result();
        let is_reversed = if_true == result;
        let (usual, other) = if is_reversed { (if_true, if_false) } else { (if_false, if_true) };
        let cc = self.flags(condition).negated_if(is_reversed);
        self.copy(result, usual);
        if let Value::Reg(result) = result {
            return self.asm.move_if(cc, result, other);
        }
        let done = self.asm.label();
        self.asm.skip_if(cc.negated_if(true), done);
        self.copy(result, other);
        self.asm.bind(done);
    }
}
