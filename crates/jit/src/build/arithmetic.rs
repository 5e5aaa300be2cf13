//! Operators and comparisons.

use imugi_core::watch::Fact;
use imugi_core::{
    BaseObject, BinaryOp, Bool, CompareOp, Complex, Float, Int, Native, NoneType, Obj, Object, Special, Str, Tuple,
    Type, type_flags,
};
use imugi_interpreter::body::{detail, seen};
use imugi_interpreter::cache::{self, Guard};
use imugi_interpreter::{Function, run};
use imugi_ir::{Condition, Effects, FloatOp, FloatUnaryOp, IntOp, Kinds, Node, Op, Repr};

use super::emit::POINTER;
use super::{Builder, region};
use crate::exit::Reason;
use crate::helpers;

/// What a pair of operands is expected to be.
enum Operands {
    Ints,
    /// Which of them are bools. The other may be an int.
    Bools([bool; 2]),
    /// The right class's reflected method, with this class of number on the left.
    Reflected(Obj<Type>, Obj<Type>, Obj<Function>),
    /// Two classes that inherit the operator from `int`, such as an `IntEnum`.
    IntLike([Obj<Type>; 2]),
    /// Ints that fit a word but may be boxed.
    Words,
    Floats,
    /// Ints or floats, but not two ints.
    Numbers,
    Complexes,
    Texts,
    /// Anything that can be compared without running Python.
    Inert,
    /// Two classes that compare by identity.
    Plain(Obj<Type>, Obj<Type>),
    /// The left class's special method, and the right class if that has to be checked.
    Special(Obj<Type>, Obj<Function>, Option<Obj<Type>>),
    /// The two classes, and the operator of the left one, which is an extension's.
    Foreign(Obj<Type>, Obj<Type>, &'static Native),
}

pub(super) fn is<T: Object>(class: &Type) -> bool {
    class.is(T::declared_type())
}

impl Builder<'_> {
    /// The ways to treat two operands, and whether the profile holds anything else.
    fn operand_plans(&mut self, left: Node, right: Node, op: Option<BinaryOp>) -> (Vec<Operands>, bool) {
        let (instr, mut plans) = (self.instr(), Vec::new());
        let (mut numbers, mut is_open) = (instr.seen.get() & (seen::INT | seen::FLOAT | seen::MIXED), self.is_open());
        let mut has_inert = false;
        let comparison = || CompareOp::ALL[usize::from(instr.detail & detail::OPERATOR)];
        let specials = op.map_or_else(
            || [comparison().special(), comparison().swapped().special(), Special::Eq],
            |op| [op.forward(), op.reflected(), op.in_place()],
        );
        let acts_as_int = |class: &Type| {
            class.has_layout::<Int>()
                && specials.iter().all(|&special| class.slot(special) == Int::type_object().slot(special))
        };
        let is_equality = op.is_none()
            && matches!(CompareOp::ALL[usize::from(instr.detail & detail::OPERATOR)], CompareOp::Eq | CompareOp::Ne);
        let compares_identity = |class: &Type| {
            let is_inherited = |special| class.slot(special) == BaseObject::declared_type().slot(special);
            is_equality && is_inherited(Special::Eq) && is_inherited(Special::Ne)
        };
        for (class, guard, _) in self.profiled_classes(left) {
            let Some(other) = (if let Guard::Other(id) = guard { Type::from_id(self.vm, id) } else { None }) else {
                continue;
            };
            let method = run::special_for(instr.op, instr, &class)
                .and_then(|special| cache::python_special(self.vm, &class, special));
            match (is::<Int>(&class), is::<Int>(&other)) {
                (true, true) if op == Some(BinaryOp::TrueDiv) => numbers |= seen::INT,
                // Integers that outgrow a word would exit again and again.
                (true, true) if instr.saw(seen::BIG | seen::FAILED) => {
                    (numbers, is_open) = (numbers & !seen::INT, true)
                }
                (true, true) => {
                    numbers &= !seen::INT;
                    plans.push(Operands::Words);
                }
                (left_is_int, right_is_int)
                    if let are_bools = [is::<Bool>(&class), is::<Bool>(&other)]
                        && (left_is_int || are_bools[0])
                        && (right_is_int || are_bools[1])
                        && !(are_bools == [true; 2]
                            && matches!(op, Some(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor))) =>
                {
                    plans.push(Operands::Bools(are_bools))
                }
                _ if (is::<Int>(&class) || is::<Float>(&class))
                    && !other.has_layout::<Int>()
                    && !other.has_layout::<Float>()
                    && let Some(method) = op.and_then(|op| cache::python_special(self.vm, &other, op.reflected())) =>
                {
                    plans.push(Operands::Reflected(class, other, method))
                }
                _ if !instr.saw(seen::BIG) && [&class, &other].iter().all(|class| acts_as_int(class)) => {
                    plans.push(Operands::IntLike([class, other]))
                }
                (false, false) if is::<Float>(&class) && is::<Float>(&other) => numbers |= seen::FLOAT,
                (true, false) if is::<Float>(&other) => numbers |= seen::MIXED,
                (false, true) if is::<Float>(&class) => numbers |= seen::MIXED,
                _ if is::<Complex>(&class)
                    && is::<Complex>(&other)
                    && matches!(op, Some(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)) =>
                {
                    plans.push(Operands::Complexes)
                }
                _ if is::<Str>(&class) && is::<Str>(&other) && (is_equality || op == Some(BinaryOp::Add)) => {
                    plans.push(Operands::Texts)
                }
                _ if compares_identity(&class) && compares_identity(&other) => {
                    plans.push(Operands::Plain(class, other))
                }
                _ if op.is_some()
                    && class.flags() & (type_flags::DEFINED_IN_C | type_flags::SEQUENCE_OPERATORS)
                        == type_flags::DEFINED_IN_C
                    && (other.is(&class) || !other.is_subtype(&class))
                    && let Some(special) = run::special_for(instr.op, instr, &class)
                    && let Some(native) = class.slot(special).native() =>
                {
                    plans.push(Operands::Foreign(class, other, native))
                }
                _ => match method.filter(|_| other.is(&class) || !other.is_subtype(&class)) {
                    Some(method) if !class.subclasses(self.vm).is_empty() => {
                        plans.push(Operands::Special(class, method, Some(other)))
                    }
                    Some(_)
                        if plans
                            .iter()
                            .any(|plan| matches!(plan, Operands::Special(known, ..) if known.is(&class))) => {}
                    Some(method) => plans.push(Operands::Special(class, method, None)),
                    None => {
                        let is_builtin = |class: &Type| {
                            [
                                Str::declared_type(),
                                Tuple::declared_type(),
                                NoneType::declared_type(),
                                Bool::declared_type(),
                            ]
                            .iter()
                            .any(|known| known.is(class))
                        };
                        let is_text = |class: &Type| {
                            is_equality && class.has_layout::<Str>() && class.slot(Special::Eq).is_native()
                        };
                        let is_inert = |class: &Type| {
                            is_builtin(class) || is_text(class) || acts_as_int(class) || compares_identity(class)
                        };
                        has_inert |= op.is_none() && is_inert(&class) && is_inert(&other);
                        is_open = true;
                    }
                },
            }
        }
        let classes = [left, right].map(|operand| self.class_of(operand));
        if classes.iter().flatten().any(|class| is::<Float>(class)) && numbers & seen::INT != 0 {
            numbers = numbers & !seen::INT | seen::MIXED;
        } else if classes.iter().all(|class| class.is_some_and(is::<Int>)) && numbers & seen::INT != 0 {
            numbers = seen::INT;
        }
        if op.is_some() && self.scope.body.makes_nans.get() && numbers & !seen::INT != 0 {
            (numbers, is_open) = (numbers & seen::INT, true);
        }
        // Floats come last: telling them from other objects is part of unboxing them.
        plans.splice(..0, (numbers & seen::INT != 0).then_some(Operands::Ints));
        plans.extend((numbers & !seen::INT != 0).then_some(if numbers & seen::MIXED != 0 {
            Operands::Numbers
        } else {
            Operands::Floats
        }));
        plans.extend(has_inert.then_some(Operands::Inert));
        if self.is_hopeless() { (Vec::new(), true) } else { (plans, is_open) }
    }

    fn ints(&mut self, left: Node, right: Node, may_be_boxed: bool) -> [Node; 2] {
        if may_be_boxed {
            return [left, right].map(|operand| {
                if self.graph[operand].op == Op::BoxInt || self.graph.kinds(operand) == Kinds::INT {
                    return self.unbox_int(operand);
                }
                self.word_of(helpers::int_word as _, operand)
            });
        }
        if self.scope.misses.is_some() {
            self.require_type::<Int>(left);
            self.require_type::<Int>(right);
        }
        [left, right].map(|operand| self.unbox_int(operand))
    }

    fn int_likes(&mut self, operands: [Node; 2], classes: &[Obj<Type>; 2]) -> [Node; 2] {
        [0, 1].map(|side| {
            self.require_class(operands[side], &classes[side]);
            match self.value_of(operands[side]).and_then(|value| value.as_int()?.to_i64()) {
                Some(number) => self.int(number),
                None if is::<Int>(&classes[side]) => self.unbox_int(operands[side]),
                None => self.word_of(helpers::any_int_word as _, operands[side]),
            }
        })
    }

    pub(super) fn word_of(&mut self, helper: *const (), operand: Node) -> Node {
        let number = self.call_leaf(helper, Effects::Pure, Repr::Int, &[operand]);
        let is_word = self.compare_with(Condition::NotEqual, number, helpers::NO_ANSWER);
        self.require(is_word);
        number
    }

    fn bools(&mut self, operands: [Node; 2], are_bools: [bool; 2]) -> [Node; 2] {
        [0, 1].map(|side| {
            self.require_class(operands[side], if are_bools[side] { Bool::type_object() } else { Int::type_object() });
            if are_bools[side] { self.is_value(operands[side], &true.into()) } else { self.unbox_int(operands[side]) }
        })
    }

    fn floats(&mut self, left: Node, right: Node, may_be_ints: bool) -> [Node; 2] {
        if self.scope.misses.is_some() {
            for operand in [left, right] {
                let (is_int, is_float) = (self.is_kind(operand, Kinds::INT), self.is_kind(operand, Kinds::FLOAT));
                let is_number = if may_be_ints { self.int_op(IntOp::Or, is_int, is_float) } else { is_float };
                self.require(is_number);
            }
        }
        if !may_be_ints {
            return [left, right].map(|operand| self.unbox_float(operand));
        }
        // With one operand known to be an int, the other must be the float.
        match [left, right].map(|operand| self.class_of(operand).is_some_and(is::<Int>)) {
            [true, false] => return [self.unbox_number(left), self.unbox_float(right)],
            [false, true] => return [self.unbox_float(left), self.unbox_number(right)],
            _ => {}
        }
        let [left_is_int, right_is_int] = [left, right].map(|operand| self.is_kind(operand, Kinds::INT));
        let are_ints = self.int_op(IntOp::And, left_is_int, right_is_int);
        let has_float = self.not(are_ints);
        self.require(has_float);
        [left, right].map(|operand| self.unbox_number(operand))
    }

    pub(super) fn float_op(&mut self, op: FloatOp, left: Node, right: Node) -> Node {
        self.append(Op::Float(op), Repr::Float, &[left, right], None)
    }

    pub(super) fn float_unary(&mut self, op: FloatUnaryOp, operand: Node) -> Node {
        self.append(Op::FloatUnary(op), Repr::Float, &[operand], None)
    }

    pub(super) fn checked(&mut self, op: IntOp, left: Node, right: Node) -> Node {
        self.append(Op::Checked(op), Repr::Int, &[left, right], Some(Reason::Arithmetic))
    }

    /// Exits unless `-(1 << bits) <= number < 1 << bits`.
    pub(super) fn guard_magnitude(&mut self, number: Node, bits: u32) {
        let biased = self.add_constant(number, 1 << bits);
        let fits = self.compare_with(Condition::Below, biased, 2 << bits);
        self.guard(fits, Reason::Arithmetic);
    }

    pub(super) fn guard_finite(&mut self, number: Node) {
        let (magnitude, infinity) = (self.float_unary(FloatUnaryOp::Abs, number), self.float(f64::INFINITY));
        let is_finite = self.compare(Condition::Less, magnitude, infinity);
        self.guard(is_finite, Reason::Arithmetic);
    }

    pub(super) fn guard_answer(&mut self, number: Node) {
        let has_none = self.compare_with(Condition::Equal, number, helpers::NO_ANSWER);
        self.guard_not(has_none, Reason::Arithmetic);
    }

    pub(super) fn int_arithmetic(&mut self, op: BinaryOp, [left, right]: [Node; 2]) -> Option<Node> {
        let result = match op {
            BinaryOp::Add => self.checked(IntOp::Add, left, right),
            BinaryOp::Sub => self.checked(IntOp::Sub, left, right),
            BinaryOp::Mul => self.checked(IntOp::Mul, left, right),
            BinaryOp::And => self.int_op(IntOp::And, left, right),
            BinaryOp::Or => self.int_op(IntOp::Or, left, right),
            BinaryOp::Xor => self.int_op(IntOp::Xor, left, right),
            BinaryOp::LShift | BinaryOp::RShift => {
                let is_small = self.compare_with(Condition::Below, right, 64);
                self.guard(is_small, Reason::Arithmetic);
                if op == BinaryOp::LShift {
                    self.checked(IntOp::Shl, left, right)
                } else {
                    self.int_op(IntOp::Sar, left, right)
                }
            }
            BinaryOp::FloorDiv | BinaryOp::Mod => {
                let successor = self.add_constant(right, 1);
                let is_zero_or_minus_one = self.compare_with(Condition::Below, successor, 2);
                self.guard_not(is_zero_or_minus_one, Reason::Arithmetic);
                self.int_op(if op == BinaryOp::Mod { IntOp::FloorMod } else { IntOp::FloorDiv }, left, right)
            }
            BinaryOp::Pow => {
                let power = self.call_leaf(helpers::int_power as _, Effects::Pure, Repr::Int, &[left, right]);
                self.guard_answer(power);
                power
            }
            BinaryOp::TrueDiv => {
                let operands = [left, right].map(|operand| {
                    self.guard_magnitude(operand, f64::MANTISSA_DIGITS);
                    self.append(Op::IntToFloat, Repr::Float, &[operand], None)
                });
                return self.float_arithmetic(op, operands);
            }
            BinaryOp::MatMul | BinaryOp::DivMod => return None,
        };
        Some(self.box_int(result))
    }

    pub(super) fn float_arithmetic(&mut self, op: BinaryOp, [left, right]: [Node; 2]) -> Option<Node> {
        let result = match op {
            BinaryOp::Add => self.float_op(FloatOp::Add, left, right),
            BinaryOp::Sub => self.float_op(FloatOp::Sub, left, right),
            BinaryOp::Mul => self.float_op(FloatOp::Mul, left, right),
            BinaryOp::TrueDiv => {
                let zero = self.float(0.0);
                let is_zero = self.compare(Condition::Equal, right, zero);
                self.guard_not(is_zero, Reason::Arithmetic);
                self.float_op(FloatOp::Div, left, right)
            }
            _ => {
                let function = match op {
                    BinaryOp::Pow => helpers::float_power as *const (),
                    BinaryOp::Mod => helpers::float_modulo as _,
                    BinaryOp::FloorDiv => helpers::float_floor_div as _,
                    _ => return None,
                };
                let result = self.call_leaf(function, Effects::Pure, Repr::Float, &[left, right]);
                self.guard_ordered(result);
                result
            }
        };
        Some(self.box_float(result))
    }

    /// Exits if two numbers are equal as floats only because an int has not survived conversion.
    pub(super) fn guard_comparable(&mut self, [left, right]: [Node; 2]) {
        let (magnitude, limit) = (self.float_unary(FloatUnaryOp::Abs, left), self.float(9e15));
        let (is_large, is_close) =
            (self.compare(Condition::GreaterEqual, magnitude, limit), self.compare(Condition::Equal, left, right));
        let is_unsure = self.int_op(IntOp::And, is_large, is_close);
        self.guard_not(is_unsure, Reason::Arithmetic);
    }

    fn guard_ordered(&mut self, number: Node) {
        let is_nan = self.compare(Condition::NotEqual, number, number);
        self.guard_not(is_nan, Reason::Arithmetic);
    }

    fn complex_arithmetic(&mut self, op: BinaryOp, left: Node, right: Node) -> Node {
        let ([a, b], [c, d]) = (self.complex_parts(left), self.complex_parts(right));
        let (real, imag) = if op == BinaryOp::Mul {
            let [ac, bd, ad, bc] =
                [(a, c), (b, d), (a, d), (b, c)].map(|(left, right)| self.float_op(FloatOp::Mul, left, right));
            let real = self.float_op(FloatOp::Sub, ac, bd);
            // Python recovers infinities from a product that is all NaN.
            self.guard_ordered(real);
            (real, self.float_op(FloatOp::Add, ad, bc))
        } else {
            let op = if op == BinaryOp::Add { FloatOp::Add } else { FloatOp::Sub };
            (self.float_op(op, a, c), self.float_op(op, b, d))
        };
        self.new_complex(real, imag)
    }

    fn special_operator(&mut self, class: &Type, method: &Function, other: Option<&Type>, left: Node, right: Node) {
        self.require_class(left, class);
        // A subclass on the right would be asked first.
        match other {
            Some(other) => self.require_class(right, other),
            None => self.watch(class.address(), Fact::Subclasses),
        }
        self.call_special(method, &[left, right]);
    }

    /// Gives up the left operand's register if it is about to be overwritten, so that the text can grow in place.
    fn concatenate(&mut self, left: Node, right: Node) {
        let instr = self.instr();
        self.require_type::<Str>(left);
        self.require_type::<Str>(right);
        if instr.args[0].is_consumed() || instr.args[0] == instr.dst {
            self.clear(instr.args[0]);
        }
        let operands = [self.address(helpers::append_text as *const ()), self.pure(Op::Vm, &[]), left, right];
        let result = self.reenter(&operands, 1 << 2, Reason::AfterCall, |_| ());
        self.path.classes.push((result, Str::declared_type()));
        self.finish(result);
    }

    pub(super) fn binary(&mut self, left: Node, right: Node) {
        let op = BinaryOp::ALL[usize::from(self.instr().detail & detail::OPERATOR)];
        if self.instr().saw(seen::BIG) && self.may_speculate() && self.wrapping_run() {
            return;
        }
        let (plans, is_open) = self.operand_plans(left, right, Some(op));
        self.alternatives(plans, is_open, |this, plan| {
            let result = match plan {
                Operands::Ints | Operands::Words => {
                    let operands = this.ints(left, right, matches!(plan, Operands::Words));
                    this.int_arithmetic(op, operands)
                }
                Operands::Floats | Operands::Numbers => {
                    let operands = this.floats(left, right, matches!(plan, Operands::Numbers));
                    this.float_arithmetic(op, operands)
                }
                Operands::Bools(are_bools) => {
                    let operands = this.bools([left, right], are_bools);
                    this.int_arithmetic(op, operands)
                }
                Operands::IntLike(classes) => {
                    let operands = this.int_likes([left, right], &classes);
                    this.int_arithmetic(op, operands)
                }
                Operands::Reflected(class, other, method) => {
                    this.require_class(left, &class);
                    this.require_class(right, &other);
                    return this.call_special(&method, &[right, left]);
                }
                Operands::Foreign(class, other, native) => {
                    this.require_class(left, &class);
                    this.require_class(right, &other);
                    return this.call_native_special(native, &[left, right]);
                }
                Operands::Complexes => Some(this.complex_arithmetic(op, left, right)),
                Operands::Texts => return this.concatenate(left, right),
                Operands::Special(class, method, other) => {
                    return this.special_operator(&class, &method, other.as_deref(), left, right);
                }
                Operands::Plain(..) | Operands::Inert => None,
            };
            result.map(|result| this.finish(result)).unwrap_or_else(|| this.generic());
        });
    }

    pub(super) fn comparison(&mut self, left: Node, right: Node) {
        use Condition::*;
        let condition = [Less, LessEqual, Equal, NotEqual, Greater, GreaterEqual]
            [usize::from(self.instr().detail & detail::OPERATOR)];
        let (plans, is_open) = self.operand_plans(left, right, None);
        self.alternatives(plans, is_open, |this, plan| {
            let [a, b] = match plan {
                Operands::Ints | Operands::Words => this.ints(left, right, matches!(plan, Operands::Words)),
                Operands::Floats => this.floats(left, right, false),
                Operands::Numbers => {
                    let [a, b] = this.floats(left, right, true);

                    let is_exact = |operand| {
                        this.value_of(operand)
                            .and_then(|value| value.as_small_int())
                            .is_some_and(|number| number.abs() < 1 << 53)
                    };
                    if !is_exact(left) && !is_exact(right) {
                        this.guard_comparable([a, b]);
                    }
                    [a, b]
                }
                Operands::Texts => {
                    this.require_type::<Str>(left);
                    this.require_type::<Str>(right);
                    [this.texts_equal(left, right), this.int(1)]
                }
                Operands::Inert => {
                    let op = this.int((this.instr().detail & detail::OPERATOR).into());
                    let truth = this.ask(helpers::compare as _, &[op, left, right]);
                    return this.decide(truth);
                }
                Operands::Plain(class, other) => {
                    this.require_class(left, &class);
                    this.require_class(right, &other);
                    [left, right]
                }
                Operands::Special(class, method, other) => {
                    return this.special_operator(&class, &method, other.as_deref(), left, right);
                }
                Operands::Bools(are_bools) => this.bools([left, right], are_bools),
                Operands::IntLike(classes) => this.int_likes([left, right], &classes),
                Operands::Complexes | Operands::Reflected(..) | Operands::Foreign(..) => return this.generic(),
            };
            let truth = this.compare(condition, a, b);
            this.decide(truth);
        });
    }

    /// Exits on an exact int or float, whose identity is not its address.
    pub(super) fn guard_no_number(&mut self, value: Node) {
        let is_pointer = self.is_kind(value, Kinds::POINTER);
        self.guard(is_pointer, Reason::Type);
        let class = self.load_word(value, 8, region::RUNTIME, POINTER);
        for number in [Int::type_object(), Float::type_object()] {
            let is_number = self.is_value(class, &number.into());
            self.guard_not(is_number, Reason::Type);
        }
    }

    pub(super) fn identity(&mut self, left: Node, right: Node) {
        let is_same = self.compare(Condition::Equal, left, right);
        if [left, right]
            .iter()
            .any(|&operand| self.class_of(operand).is_some_and(|class| !is::<Int>(class) && !is::<Float>(class)))
        {
            return self.decide(is_same);
        }
        if self.may_speculate() {
            self.guard_no_number(left);
            return self.decide(is_same);
        }
        // Boxed numbers are identical when they are equal.
        let truth = self.call_leaf(helpers::are_identical as _, Effects::Pure, Repr::Int, &[left, right]);
        self.decide(truth);
    }

    pub(super) fn unary(&mut self, operand: Node) {
        let special = Special::ALL[usize::from(self.instr().detail)];
        let mut classes: Vec<Obj<Type>> = self.profiled_classes(operand).into_iter().map(|(class, ..)| class).collect();
        let count = classes.len();
        classes.retain(|class| {
            !self.is_hopeless()
                && (is::<Int>(class)
                    || is::<Float>(class) && special == Special::Neg && !self.scope.body.makes_nans.get())
        });
        let is_open = self.is_open() || classes.len() < count;
        self.alternatives(classes, is_open, |this, class| {
            if this.scope.misses.is_some() {
                this.require_class(operand, &class);
            }
            let result = if is::<Float>(&class) {
                let number = this.unbox_float(operand);
                let negated = this.float_unary(FloatUnaryOp::Negate, number);
                this.box_float(negated)
            } else {
                let (number, minuend) =
                    (this.unbox_int(operand), this.int(if special == Special::Invert { -1 } else { 0 }));
                let result = if special == Special::Pos { number } else { this.checked(IntOp::Sub, minuend, number) };
                this.box_int(result)
            };
            this.finish(result);
        });
    }
}
