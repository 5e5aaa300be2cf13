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
        let comes_first = !(class.has_flag(type_flags::SEQUENCE_OPERATORS) || in_place && class.has(op.in_place()))
            && (class.is(other) || right.header().is_none() && class.has_flag(type_flags::FOREIGN));
        let Some(native) = class.slot(op.forward()).native().filter(|_| comes_first) else {
            return self.dispatch_operator(op, in_place, left, right, None);
        };
        // SAFETY: a native slot accepts the instances of its type.
        match unsafe { native.call(self, left, std::slice::from_ref(right).into()) }? {
            result if result.is_not_implemented() => {
                self.dispatch_operator(op, in_place, left, right, Some(op.forward()))
            }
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
            right_class.is_subtype(left_class) && method(left_class) != method(right_class)
        };
        let right_first = !is_same_class
            && right_class.has(op.reflected())
            && !is_sequences(right, op.reflected())
            && (is_sequences(left, op.forward()) || is_overridden());
        let (forward, reflected) = ((left, op.forward(), right), (right, op.reflected(), left));
        let mut attempts =
            [in_place.then(|| (left, op.in_place(), right)), Some(forward), (!is_same_class).then_some(reflected)];
        if right_first {
            attempts[usize::from(!in_place || !is_sequences(left, op.in_place()))..].rotate_right(1);
        }
        for (object, special, other) in attempts.into_iter().flatten().filter(|attempt| Some(attempt.1) != declined) {
            if op == BinaryOp::Mul && is_sequences(object, special) && !other.class().has(Special::Index) {
                return Err(
                    self.type_error(format!("can't multiply sequence by non-int of type '{}'", other.type_name()))
                );
            }
            match self.try_special(object, special, std::slice::from_ref(other)) {
                Some(Ok(result)) if result.is_not_implemented() => {}
                Some(result) => return result,
                None => {}
            }
        }
        Err(self.unsupported_operands(op, in_place, left, right))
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
