//! Rewrites of single instructions.
//!
//! Comparisons of integers and words are reduced to `Equal`, `Less` and `Below`, negated by comparing with zero, so
//! that a condition and its opposite share their facts.

use super::range::Range;
use super::{Outcome, Simplifier, Stage};
use crate::{Condition, FloatOp, IntOp, Kinds, Node, Op, Place, Region, Repr};
use crate::{float_to_word, int_to_word, truncate_float, word_to_float, word_to_int};

impl Simplifier<'_> {
    pub(super) fn fold(&mut self, node: Node) -> Outcome {
        let op = self.graph[node].op;
        let operands = self.graph[node].operands.clone();
        let float = |position: usize| self.graph.bits(operands[position]).map(f64::from_bits);
        let value = match op {
            Op::Int(_) if operands.iter().any(|&operand| self.graph[operand].repr.is_object()) => None,
            Op::Int(op) => self.fold_int(node, op),
            Op::Checked(op) => return self.fold_checked(node, op),
            Op::Float(op) => match (float(0), float(1)) {
                (Some(left), Some(right)) => Some(self.float(op.apply(left, right))),
                (_, Some(divisor)) if op == FloatOp::Div && has_exact_reciprocal(divisor) => {
                    let reciprocal = self.float(divisor.recip());
                    Some(self.emit(Op::Float(FloatOp::Mul), Repr::Float, &[operands[0], reciprocal]))
                }
                (Some(_), None) if matches!(op, FloatOp::Add | FloatOp::Mul) => {
                    self.graph[node].operands.swap(0, 1);
                    None
                }
                _ => None,
            },
            Op::FloatUnary(op) => float(0).map(|value| self.float(op.apply(value))),
            Op::IntToFloat => self.graph.bits(operands[0]).map(|value| self.float(value as i64 as f64)),
            Op::FloatToInt => float(0).and_then(truncate_float).map(|value| self.int(value)),
            Op::Compare(condition) if self.graph[operands[0]].repr == Repr::Float => {
                float(0).zip(float(1)).map(|(left, right)| self.int(condition.holds(left, right).into()))
            }
            Op::Compare(condition) => self.fold_compare(node, condition),
            Op::Select => {
                let (condition, is_same) = self.strip_negations(operands[0]);
                let (if_true, if_false) = if is_same { (operands[1], operands[2]) } else { (operands[2], operands[1]) };
                self.graph[node].operands.copy_from_slice(&[condition, if_true, if_false]);
                let truth = self.facts.truth(self.graph, condition).or((if_true == if_false).then_some(true));
                truth.map(|truth| if truth { if_true } else { if_false })
            }
            Op::Is(wanted) => {
                let kinds = self.kinds(operands[0]);
                let others = if wanted == Kinds::POINTER { wanted.with(Kinds::NULL) } else { wanted };
                let is_decided = !kinds.intersects(wanted) || kinds.without(others) == Kinds(0);
                is_decided.then(|| self.int(kinds.intersects(wanted).into()))
            }
            Op::BoxInt | Op::BoxFloat | Op::BoxBool => self.fold_box(node, operands[0]),
            Op::UnboxInt | Op::UnboxFloat | Op::UnboxNumber => {
                if !self.kinds(operands[0]).intersects(op.accepted_kinds()) {
                    return Outcome::AlwaysExits;
                }
                self.fold_unbox(op, operands[0])
            }
            Op::Guard(expected) => {
                let (condition, is_same) = self.strip_negations(operands[0]);
                let expected = expected == is_same;
                self.graph[node].op = Op::Guard(expected);
                self.graph[node].operands[0] = condition;
                return match self.facts.truth(self.graph, condition) {
                    Some(truth) if truth == expected => Outcome::Remove,
                    Some(_) => Outcome::AlwaysExits,
                    None => Outcome::Keep,
                };
            }
            Op::Load(place) => self.fold_index(node, place, Op::Load),
            Op::Store(place) => self.fold_index(node, place, Op::Store),
            Op::Replace(place) => self.fold_index(node, place, Op::Replace),
            _ => None,
        };
        value.map_or(Outcome::Keep, Outcome::Same)
    }

    fn float(&mut self, value: f64) -> Node {
        self.graph.constant(value.to_bits(), Repr::Float)
    }

    fn kinds(&self, node: Node) -> Kinds {
        self.facts.get(self.graph, node).kinds
    }

    /// The condition inside any negations, and whether its truth is the same as theirs.
    pub(super) fn strip_negations(&self, mut condition: Node) -> (Node, bool) {
        let mut is_same = true;
        while let (Op::Compare(Condition::Equal), &[inner, zero]) =
            (self.graph[condition].op, &self.graph[condition].operands[..])
            && self.graph[inner].repr == Repr::Int
            && self.graph.bits(zero) == Some(0)
        {
            (condition, is_same) = (inner, !is_same);
        }
        (condition, is_same)
    }

    fn compare(&mut self, condition: Condition, left: Node, right: Node) -> Node {
        self.emit(Op::Compare(condition), Repr::Int, &[left, right])
    }

    fn not(&mut self, truth: Node) -> Node {
        let zero = self.int(0);
        self.compare(Condition::Equal, truth, zero)
    }

    fn with_constant(&mut self, op: IntOp, left: Node, right: i64) -> Node {
        let right = self.int(right);
        self.emit(Op::Int(op), Repr::Int, &[left, right])
    }

    /// Puts a constant last.
    fn sort_operands(&mut self, node: Node, may_swap: bool) -> (Node, Node) {
        let is_constant = |position: usize| self.graph.is_constant(self.graph[node].operands[position]);
        if may_swap && is_constant(0) && !is_constant(1) {
            self.graph[node].operands.swap(0, 1);
        }
        (self.graph[node].operands[0], self.graph[node].operands[1])
    }

    fn fold_int(&mut self, node: Node, op: IntOp) -> Option<Node> {
        let (left, right) = self.sort_operands(node, op.is_commutative());
        let range = self.range(left);
        let Some(constant) = self.range(right).single() else {
            return match op {
                IntOp::Sub | IntOp::Xor if left == right => Some(self.int(0)),
                IntOp::And | IntOp::Or if left == right => Some(left),
                _ => None,
            };
        };
        if let Some(value) = range.single() {
            return op.apply(value, constant).map(|value| self.int(value));
        }
        let is_power = constant > 0 && constant.count_ones() == 1;
        let is_mask = constant >= 0 && constant & constant.wrapping_add(1) == 0;
        Some(match (op, constant) {
            (IntOp::Add | IntOp::Sub | IntOp::Or | IntOp::Xor | IntOp::Shl | IntOp::Sar, 0) | (IntOp::And, -1) => left,
            (IntOp::Mul | IntOp::And, 0) => right,
            (IntOp::And, _) if is_mask && range.is_within(Range::new(0, constant)) => left,
            (IntOp::Xor, 1) if range.is_within(Range::TRUTH) => self.not(left),
            (IntOp::FloorMod, 1..) if range.is_within(Range::new(0, constant - 1)) => left,
            (IntOp::FloorMod, _) if is_power => self.with_constant(IntOp::And, left, constant - 1),
            (IntOp::FloorDiv, _) if is_power => self.with_constant(IntOp::Sar, left, constant.trailing_zeros().into()),
            (IntOp::Mul, _) if is_power => self.with_constant(IntOp::Shl, left, constant.trailing_zeros().into()),
            _ => return None,
        })
    }

    fn fold_checked(&mut self, node: Node, op: IntOp) -> Outcome {
        let (left, right) = self.sort_operands(node, op.is_commutative());
        let (first, second) = (self.range(left), self.range(right));
        if let (Some(left), Some(right)) = (first.single(), second.single()) {
            return op.apply_checked(left, right).map_or(Outcome::AlwaysExits, |value| Outcome::Same(self.int(value)));
        }
        // Until the last run the check stays, as the proof that a counter does not wrap.
        let is_trivial = second.single() == Some(0) || (op == IntOp::Mul && second.single() == Some(1));
        if (is_trivial || self.stage == Stage::Last) && Range::apply(op, first, second).1 {
            return Outcome::Same(self.emit(Op::Int(op), Repr::Int, &[left, right]));
        }
        Outcome::Keep
    }

    fn fold_compare(&mut self, node: Node, condition: Condition) -> Option<Node> {
        let (left, right) = self.sort_operands(node, condition == Condition::Equal);
        let opposite = match condition {
            Condition::NotEqual => Some(self.compare(Condition::Equal, left, right)),
            Condition::GreaterEqual => Some(self.compare(Condition::Less, left, right)),
            Condition::LessEqual => Some(self.compare(Condition::Less, right, left)),
            Condition::Greater => return Some(self.compare(Condition::Less, right, left)),
            Condition::Equal | Condition::Less | Condition::Below => None,
        };
        if let Some(opposite) = opposite {
            return Some(self.not(opposite));
        }
        if left == right {
            return Some(self.int((condition == Condition::Equal).into()));
        }
        if let (Some(left), Some(right)) = (self.graph.bits(left), self.graph.bits(right)) {
            return Some(self.int(condition.holds_for_ints(left as i64, right as i64).into()));
        }
        if let (Op::Symbol(left, _), Op::Symbol(right, _), Condition::Equal) =
            (self.graph[left].op, self.graph[right].op, condition)
        {
            return Some(self.int((left == right).into()));
        }
        match (self.graph[left].repr, self.graph[right].repr) {
            (Repr::Int, Repr::Int) => self.fold_int_compare(condition, left, right),
            (Repr::Object(_), Repr::Object(_)) if condition == Condition::Equal => self.fold_identity(left, right),
            _ => None,
        }
    }

    fn fold_int_compare(&mut self, condition: Condition, left: Node, right: Node) -> Option<Node> {
        let (first, second) = (self.range(left), self.range(right));
        let holds = |condition| {
            let earlier = self.known(Op::Compare(condition), Repr::Int, &[left, right]);
            earlier.and_then(|earlier| self.facts.truth(self.graph, earlier)) == Some(true)
        };
        let is_signed = condition == Condition::Less || (first.low >= 0 && second.low >= 0);
        let truth = match condition {
            Condition::Equal if first.intersection(second).is_none() => false,
            Condition::Equal if second.single() == Some(1) && first.is_within(Range::TRUTH) => return Some(left),
            Condition::Equal if second.single() == Some(0) => match self.facts.truth(self.graph, left) {
                Some(truth) => !truth,
                None => {
                    let (inner, is_same) = self.strip_negations(left);
                    return (!is_same && self.range(inner).is_within(Range::TRUTH)).then_some(inner);
                }
            },
            Condition::Equal => return None,
            _ if is_signed && first.high < second.low => true,
            _ if is_signed && first.low >= second.high => false,
            Condition::Below if first.low >= 0 && holds(Condition::Less) => true,
            Condition::Less if second.low >= 0 && holds(Condition::Below) => true,
            _ => return None,
        };
        Some(self.int(truth.into()))
    }

    fn fold_identity(&mut self, left: Node, right: Node) -> Option<Node> {
        if !self.kinds(left).intersects(self.kinds(right)) || Self::are_distinct(self.graph, &self.times, left, right) {
            return Some(self.int(0));
        }
        let singletons = self.graph.singletons;
        let inner = |node: Node| self.graph[node].operands[0];
        Some(match (self.graph[left].op, self.graph[right].op) {
            (_, Op::Const(0)) => self.emit(Op::Is(Kinds::NULL), Repr::Int, &[left]),
            (Op::BoxBool, Op::Const(word)) if word == singletons.true_word => inner(left),
            (Op::BoxBool, Op::Const(word)) if word == singletons.false_word => self.not(inner(left)),
            (Op::BoxBool, Op::Const(_) | Op::Symbol(..))
            | (Op::Symbol(..), Op::Const(_))
            | (Op::Const(_), Op::Symbol(..)) => self.int(0),
            (Op::BoxInt | Op::TagInt, Op::Const(word)) => {
                let value = inner(left);
                let constant = self.int(word_to_int(word)?);
                self.compare(Condition::Equal, value, constant)
            }
            (Op::BoxBool, Op::BoxBool) | (Op::BoxInt | Op::TagInt, Op::BoxInt | Op::TagInt) => {
                self.compare(Condition::Equal, inner(left), inner(right))
            }
            _ => return None,
        })
    }

    fn fold_box(&mut self, node: Node, value: Node) -> Option<Node> {
        let op = self.graph[node].op;
        let singletons = self.graph.singletons;
        let constant = self.graph.bits(value).and_then(|bits| match op {
            Op::BoxInt => int_to_word(bits as i64).zip(Some(Kinds::INT)),
            Op::BoxFloat => float_to_word(f64::from_bits(bits)).zip(Some(Kinds::FLOAT)),
            _ => Some((if bits == 0 { singletons.false_word } else { singletons.true_word }, Kinds::IMMORTAL)),
        });
        if let Some((word, kinds)) = constant {
            return Some(self.graph.constant(word, Repr::Object(kinds)));
        }
        let fits = op == Op::BoxInt && self.stage == Stage::Last && self.range(value).is_within(Range::IMMEDIATE);
        fits.then(|| self.emit(Op::TagInt, Repr::Object(Kinds::INT), &[value]))
    }

    fn fold_unbox(&mut self, op: Op, word: Node) -> Option<Node> {
        let int = match self.graph[word].op {
            Op::BoxInt | Op::TagInt => Some(self.graph[word].operands[0]),
            Op::Const(word) => word_to_int(word).map(|value| self.int(value)),
            _ => self.known(Op::UnboxInt, Repr::Int, &[word]),
        };
        match (op, int, self.graph[word].op) {
            (Op::UnboxInt, ..) => int,
            (Op::UnboxNumber, Some(int), _) => Some(self.emit(Op::IntToFloat, Repr::Float, &[int])),
            (_, _, Op::BoxFloat) => Some(self.graph[word].operands[0]),
            (_, _, Op::Const(word)) => word_to_float(word).map(|value| self.float(value)),
            _ => self.known(Op::UnboxFloat, Repr::Float, &[word]),
        }
    }

    /// Turns a constant index into an offset, where no access through another base can reach the same item.
    fn fold_index(&mut self, node: Node, place: Place, make: fn(Place) -> Op) -> Option<Node> {
        let operands = &self.graph[node].operands;
        if place.indexed && (place.region == Region::IMMUTABLE || matches!(self.graph[operands[0]].op, Op::New(_))) {
            let index = i32::try_from(self.graph.bits(operands[1])? as i64).ok()?;
            let offset = index.checked_mul(place.width.size())?.checked_add(place.offset)?;
            self.graph[node].op = make(Place { offset, indexed: false, ..place });
            self.graph[node].operands.remove(1);
        }
        None
    }
}

fn has_exact_reciprocal(value: f64) -> bool {
    value.is_normal() && value.recip().is_normal() && value.to_bits() << 12 == 0
}
