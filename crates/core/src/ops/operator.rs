//! Dispatching unary, binary and in-place operators.

use super::arithmetic;
use crate::{Raised, Result, Special, Value, Vm, type_flags};

/// Numbered as `BINARY_OP`'s argument is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum BinaryOp {
    Add,
    And,
    FloorDiv,
    LShift,
    MatMul,
    Mul,
    Mod,
    Or,
    Pow,
    RShift,
    Sub,
    TrueDiv,
    Xor,
    DivMod,
}

impl BinaryOp {
    pub const ALL: [BinaryOp; 14] = {
        use BinaryOp::*;
        [Add, And, FloorDiv, LShift, MatMul, Mul, Mod, Or, Pow, RShift, Sub, TrueDiv, Xor, DivMod]
    };

    #[inline]
    pub fn forward(self) -> Special {
        Special::ALL[Special::Add as usize + self as usize]
    }

    #[inline]
    pub fn reflected(self) -> Special {
        Special::ALL[Special::RAdd as usize + self as usize]
    }

    #[inline]
    pub fn in_place(self) -> Special {
        Special::ALL[Special::IAdd as usize + self as usize]
    }

    pub fn symbol(self) -> &'static str {
        ["+", "&", "//", "<<", "@", "*", "%", "|", "**", ">>", "-", "/", "^", "divmod()"][self as usize]
    }
}

impl Vm {
    #[inline]
    pub fn binary(&self, op: BinaryOp, left: &Value, right: &Value) -> Result<Value> {
        self.operator(op, false, left, right)
    }

    #[inline]
    pub fn in_place(&self, op: BinaryOp, left: &Value, right: &Value) -> Result<Value> {
        self.operator(op, true, left, right)
    }

    pub fn operator(&self, op: BinaryOp, in_place: bool, left: &Value, right: &Value) -> Result<Value> {
        if let Some(result) = arithmetic::exact_numbers(self, op, left, right) {
            return result;
        }
        // Usually the left operand's native method comes first, and answers.
        let (class, other) = (left.class(), right.class());
        let special = if in_place && left.slot(op.in_place()).is_defined() { op.in_place() } else { op.forward() };
        let is_sequence = class.has_flag(type_flags::SEQUENCE_OPERATORS);
        let comes_first = match op {
            BinaryOp::Add if is_sequence => class.is(other) || !right.slot(op.reflected()).is_defined(),
            BinaryOp::Mul if is_sequence => right.as_small_int().is_some(),
            _ => class.is(other) || special != op.forward() || !other.is_subtype(class),
        };
        let Some(native) = left.slot(special).native().filter(|_| comes_first) else {
            return self.dispatch_operator(op, in_place, left, right, None);
        };
        // SAFETY: the native is the left operand's own.
        match unsafe { native.call(self, left, std::slice::from_ref(right).into()) }? {
            result if result.is_not_implemented() => self.dispatch_operator(op, in_place, left, right, Some(special)),
            result => Ok(result),
        }
    }

    /// Tries each special method in turn, except one that has `declined` already.
    pub fn dispatch_operator(
        &self,
        op: BinaryOp,
        in_place: bool,
        left: &Value,
        right: &Value,
        declined: Option<Special>,
    ) -> Result<Value> {
        let (left_class, right_class) = (left.class(), right.class());
        let is_sequences = |object: &Value, special| {
            matches!(op, BinaryOp::Add | BinaryOp::Mul)
                && object.class().has_flag(type_flags::SEQUENCE_OPERATORS)
                && object.class().slot(special).is_native()
        };
        let is_same_class = left_class.is(right_class);
        let is_overridden = || {
            let method = |class: &crate::Type| class.lookup(self, op.reflected().name()).map(|method| method.word());
            let is_inherited = || {
                right_class.slot(op.reflected()).is_native()
                    && right_class.slot(op.reflected()) == left_class.slot(op.reflected())
            };
            right_class.is_subtype(left_class) && !is_inherited() && method(left_class) != method(right_class)
        };
        let right_first = !is_same_class
            && right_class.has(op.reflected())
            && !is_sequences(right, op.reflected())
            && (is_sequences(left, op.forward()) || is_overridden());
        let attempt = |object: &Value, special: Special, other: &Value| {
            (Some(special) != declined).then_some(())?;
            if op == BinaryOp::Mul && is_sequences(object, special) && !other.class().has(Special::Index) {
                return Some(Err(
                    self.type_error(format!("can't multiply sequence by non-int of type '{}'", other.type_name()))
                ));
            }
            let result = self.try_special(object, special, std::slice::from_ref(other));
            result.filter(|result| !result.as_ref().is_ok_and(Value::is_not_implemented))
        };
        let own = || in_place.then(|| attempt(left, op.in_place(), right))?;
        let forward = || attempt(left, op.forward(), right);
        let reflected = || (!is_same_class).then(|| attempt(right, op.reflected(), left))?;
        let result = match right_first {
            false => own().or_else(forward).or_else(reflected),
            true if in_place && is_sequences(left, op.in_place()) => reflected().or_else(own).or_else(forward),
            true => own().or_else(reflected).or_else(forward),
        };
        result.unwrap_or_else(|| Err(self.unsupported_operands(op, in_place, left, right)))
    }

    #[cold]
    fn unsupported_operands(&self, op: BinaryOp, in_place: bool, left: &Value, right: &Value) -> Raised {
        let suffix = if in_place {
            "="
        } else if op == BinaryOp::Pow {
            " or pow()"
        } else {
            ""
        };
        let (symbol, left, right) = (op.symbol(), left.type_name(), right.type_name());
        self.type_error(format!("unsupported operand type(s) for {symbol}{suffix}: '{left}' and '{right}'"))
    }

    /// `special` is `Neg`, `Pos`, `Invert` or `Abs`.
    pub fn unary(&self, special: Special, operand: &Value) -> Result<Value> {
        self.try_special(operand, special, &[]).unwrap_or_else(|| {
            let symbol = match special {
                Special::Neg => "unary -",
                Special::Pos => "unary +",
                Special::Invert => "unary ~",
                _ => "abs()",
            };
            Err(self.type_error(format!("bad operand type for {symbol}: '{}'", operand.type_name())))
        })
    }
}
