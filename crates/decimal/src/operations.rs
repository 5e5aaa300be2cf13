//! The operations, as methods of `Decimal` and of `Context`, and as operators.

use imugi_core::*;
use imugi_support::tuple;

use crate::arithmetic::{Arithmetic, Kind, Number, Outcome, Rounding};
use crate::context::Context;
use crate::convert::{Operand, operand, short_operand};
use crate::current::{getcontext, or_current};
use crate::decimal::{Decimal, to_string};

/// Declares the operations that both classes have, by how they use a context. Each is a method of `Arithmetic`.
macro_rules! operations {
    (
        unary { $(#[$unary_doc:meta] $unary:ident)* }
        binary { $(#[$binary_doc:meta] $binary:ident)* }
        integral { $(#[$integral_doc:meta] $integral:ident $integral_operation:ident)* }
        classifying { $(#[$classifying_doc:meta] $classifying:ident $class:ty;)* }
        operators_of_one { $(#[$one_doc:meta] $one:ident)* }
        operators_of_two { $(#[$two_doc:meta] $two:ident)* }
        of_one_number { $(#[$single_doc:meta] $single:ident |$vm:pat_param, $number:pat_param| $single_body:expr;)* }
        of_two_numbers { $($(#[$pair_doc:meta])+ $pair:ident |$pair_vm:pat_param, $left:ident, $right:ident| $pair_body:expr;)* }
    ) => {
        #[methods(DECIMAL_TABLE)]
        impl Decimal {
            $(#[$unary_doc] #[method(signature = "(context=None)")]
            fn $unary(&self, vm: &Vm, context: Option<&Value>) -> Result<Value> {
                or_current(vm, context)?.compute(vm, |arithmetic| arithmetic.$unary(&self.number))
            })*
            $(#[$binary_doc] #[method(signature = "(other, context=None)")]
            fn $binary(&self, vm: &Vm, other: Operand<'_>, context: Option<&Value>) -> Result<Value> {
                or_current(vm, context)?.compute(vm, |arithmetic| arithmetic.$binary(&self.number, &other.0))
            })*
            $(#[$integral_doc] #[method(signature = "(rounding=None, context=None)")]
            fn $integral(&self, vm: &Vm, rounding: Option<Rounding>, context: Option<&Value>) -> Result<Value> {
                rounded(vm, rounding, context, |arithmetic| arithmetic.$integral_operation(&self.number))
            })*
            $(#[$classifying_doc] #[method(signature = "(context=None)")]
            fn $classifying(&self, vm: &Vm, context: Option<&Value>) -> Result<$class> {
                Ok(Arithmetic::new(or_current(vm, context)?.settings()).$classifying(&self.number))
            })*
            $(#[$single_doc] #[method]
            fn $single(&self, vm: &Vm) -> Value {
                let ($vm, $number) = (vm, &self.number);
                $single_body.into()
            })*
            $($(#[$pair_doc])+ #[method(signature = "(other, context=None)")]
            fn $pair(&self, vm: &Vm, other: Operand<'_>, context: Option<&Value>) -> Result<Value> {
                let ($pair_vm, $left, $right) = (vm, &self.number, &*other.0);
                or_current(vm, context).map(|_| $pair_body.into())
            })*
        }

        #[methods(CONTEXT_TABLE)]
        impl Context {
            $(#[$unary_doc] #[method]
            fn $unary(&self, vm: &Vm, x: Operand<'_>) -> Result<Value> {
                self.compute(vm, |arithmetic| arithmetic.$unary(&x.0))
            })*
            $(#[$one_doc] #[method]
            fn $one(&self, vm: &Vm, x: Operand<'_>) -> Result<Value> {
                self.compute(vm, |arithmetic| arithmetic.$one(&x.0))
            })*
            $(#[$integral_doc] #[method]
            fn $integral(&self, vm: &Vm, x: Operand<'_>) -> Result<Value> {
                self.compute(vm, |arithmetic| arithmetic.$integral_operation(&x.0))
            })*
            $(#[$binary_doc] #[method]
            fn $binary(&self, vm: &Vm, x: Operand<'_>, y: Operand<'_>) -> Result<Value> {
                self.compute(vm, |arithmetic| arithmetic.$binary(&x.0, &y.0))
            })*
            $(#[$two_doc] #[method]
            fn $two(&self, vm: &Vm, x: Operand<'_>, y: Operand<'_>) -> Result<Value> {
                self.compute(vm, |arithmetic| arithmetic.$two(&x.0, &y.0))
            })*
            $(#[$classifying_doc] #[method]
            fn $classifying(&self, x: Operand<'_>) -> $class {
                Arithmetic::new(self.settings()).$classifying(&x.0)
            })*
            $(#[$single_doc] #[method]
            fn $single(&self, vm: &Vm, x: Operand<'_>) -> Value {
                let ($vm, $number) = (vm, &*x.0);
                $single_body.into()
            })*
            $($(#[$pair_doc])+ #[method]
            fn $pair(&self, vm: &Vm, x: Operand<'_>, y: Operand<'_>) -> Value {
                let ($pair_vm, $left, $right) = (vm, &*x.0, &*y.0);
                $pair_body.into()
            })*
        }
    };
}

operations! {
    unary {
        /// e to this power, correctly rounded.
        exp
        /// The natural logarithm, correctly rounded.
        ln
        /// The logarithm to base ten, correctly rounded.
        log10
        /// The exponent of the first digit, as a Decimal.
        logb
        /// The square root, correctly rounded.
        sqrt
        /// The next smaller number that the context has.
        next_minus
        /// The next larger number that the context has.
        next_plus
        /// The number, rounded, without zeros at its end.
        normalize
        /// Turns each digit 0 into 1, and each 1 into 0.
        logical_invert
    }
    binary {
        /// -1, 0 or 1 as the first number is smaller, equal or larger; or a NaN.
        compare
        /// As compare(), but every NaN signals.
        compare_signal
        /// The larger of two numbers. A quiet NaN loses.
        max
        /// The smaller of two numbers. A quiet NaN loses.
        min
        /// The number that is further from zero.
        max_mag
        /// The number that is nearer to zero.
        min_mag
        /// The first number's neighbour in the direction of the second.
        next_toward
        /// The remainder that is nearest to zero.
        remainder_near
        /// The digits' logical and.
        logical_and
        /// The digits' logical or.
        logical_or
        /// The digits' exclusive or.
        logical_xor
        /// Rotates the digits to the left by some places, within the precision.
        rotate
        /// Shifts the digits to the left by some places, within the precision.
        shift
        /// Multiplies by a power of ten.
        scaleb
    }
    integral {
        /// Rounds to an integer, signalling Inexact and Rounded.
        to_integral_exact round_to_integer
        /// Rounds to an integer, without signalling that.
        to_integral_value round_quietly
        /// The same as to_integral_value().
        to_integral round_quietly
    }
    classifying {
        /// Whether the number is finite, and neither zero nor subnormal.
        is_normal bool;
        /// Whether the number is not zero, and smaller than the context's normal numbers.
        is_subnormal bool;
        /// The kind of number, such as '+Normal', '-Zero' or 'sNaN'.
        number_class String;
    }
    operators_of_one {
        /// The magnitude, rounded.
        abs
        /// The negation, rounded.
        minus
        /// The number, rounded.
        plus
    }
    operators_of_two {
        /// x + y.
        add
        /// x - y.
        subtract
        /// x * y.
        multiply
        /// x / y.
        divide
        /// x // y, which truncates.
        divide_int
        /// x % y, which has the sign of x.
        remainder
    }
    of_one_number {
        /// Whether the number is neither infinite nor a NaN.
        is_finite |_, number| number.is_finite();
        /// Whether the number is an infinity.
        is_infinite |_, number| number.is_infinite();
        /// Whether the number is a NaN of either kind.
        is_nan |_, number| number.is_nan();
        /// Whether the number is a quiet NaN.
        is_qnan |_, number| (number.kind == Kind::Quiet);
        /// Whether the number is a signaling NaN.
        is_snan |_, number| (number.kind == Kind::Signaling);
        /// Whether the number has a minus sign.
        is_signed |_, number| number.is_negative;
        /// Whether the number is a zero.
        is_zero |_, number| number.is_zero();
        /// The number without its sign, not rounded.
        copy_abs |vm, number| Decimal::value(vm, number.with_sign(false));
        /// The number with the other sign, not rounded.
        copy_negate |vm, number| Decimal::value(vm, number.with_sign(!number.is_negative));
    }
    of_two_numbers {
        /// As compare(), in an order that also ranks NaNs and equal numbers.
        ///
        /// >>> Decimal('2.50').compare_total(Decimal('2.5'))
        /// Decimal('-1')
        compare_total |vm, left, right| Decimal::value(vm, left.compare_total(right).into());
        /// As compare_total(), ignoring signs.
        compare_total_mag |vm, left, right| Decimal::value(vm, left.compare_total_mag(right).into());
        /// The first number with the sign of the second, not rounded.
        ///
        /// >>> Decimal('1.50').copy_sign(-7)
        /// Decimal('-1.50')
        copy_sign |vm, left, right| Decimal::value(vm, left.with_sign(right.is_negative));
        /// Whether two numbers have the same exponent.
        same_quantum |_, left, right| left.same_quantum(right);
    }
}

#[inline(never)]
fn rounded(
    vm: &Vm,
    rounding: Option<Rounding>,
    context: Option<&Value>,
    operation: impl FnOnce(&mut Arithmetic) -> Outcome,
) -> Result<Value> {
    or_current(vm, context)?
        .compute(vm, |arithmetic| arithmetic.rounding(rounding.unwrap_or(arithmetic.settings.rounding), operation))
}

fn div_mod(vm: &Vm, context: &Context, left: &Number, right: &Number) -> Result<Value> {
    let (quotient, rest) =
        context.run(vm, |arithmetic| Ok((arithmetic.divide_int(left, right)?, arithmetic.remainder(left, right)?)))?;
    Ok(tuple!(vm, Decimal::value(vm, quotient), Decimal::value(vm, rest)))
}

fn power(vm: &Vm, context: &Context, base: &Number, power: &Number, modulus: Option<&Number>) -> Result<Value> {
    context.compute(vm, |arithmetic| match modulus {
        Some(modulus) => arithmetic.power_modulo(base, power, modulus),
        None => arithmetic.power(base, power),
    })
}

#[inline(always)]
fn quantize(vm: &Vm, context: &Context, rounding: Option<Rounding>, number: &Number, model: &Number) -> Result<Value> {
    let short = context.compute_short(vm, [number.short(), model.short()], |arithmetic, number, model| {
        arithmetic.settings.rounding = rounding.unwrap_or(arithmetic.settings.rounding);
        arithmetic.quantize_short(number, model)
    });
    short.map_or_else(
        || rounded(vm, rounding, Some(&context.into()), |arithmetic| arithmetic.quantize(number, model)),
        Ok,
    )
}

/// Applies an operator in the current context, if the other operand suits it.
#[inline(never)]
fn operator(vm: &Vm, other: &Value, apply: impl FnOnce(&Context, &Number) -> Result<Value>) -> Result<Value> {
    let Some(other) = operand(other) else { return Ok(Value::not_implemented()) };
    apply(&*getcontext(vm)?, &other)
}

fn power_operator(vm: &Vm, base: &Value, exponent: &Value, modulus: Option<&Value>) -> Result<Value> {
    match (operand(base), operand(exponent), modulus.map(operand)) {
        (None, ..) | (_, None, _) | (.., Some(None)) => Ok(Value::not_implemented()),
        (Some(base), Some(exponent), modulus) => {
            power(vm, &*getcontext(vm)?, &base, &exponent, modulus.flatten().as_deref())
        }
    }
}

macro_rules! operators {
    ($($operation:ident $(($short:ident))? $forward:ident $reflected:ident)*; $($unary_operation:ident $unary:ident)*) => {
        #[methods(OPERATORS)]
        impl Decimal {
            $(#[method]
            fn $forward(&self, vm: &Vm, other: &Value) -> Result<Value> {
                $(if let Some(result) = getcontext(vm)?.compute_short(vm, [self.number.short(), short_operand(other)], Arithmetic::$short) {
                    return Ok(result);
                })?
                operator(vm, other, |context, other| context.compute(vm, |arithmetic| arithmetic.$operation(&self.number, other)))
            }

            #[method]
            fn $reflected(&self, vm: &Vm, other: &Value) -> Result<Value> {
                $(if let Some(result) = getcontext(vm)?.compute_short(vm, [short_operand(other), self.number.short()], Arithmetic::$short) {
                    return Ok(result);
                })?
                operator(vm, other, |context, other| context.compute(vm, |arithmetic| arithmetic.$operation(other, &self.number)))
            })*
            $(#[method]
            fn $unary(&self, vm: &Vm) -> Result<Value> {
                getcontext(vm)?.compute(vm, |arithmetic| arithmetic.$unary_operation(&self.number))
            })*
        }
    };
}

operators! {
    add(add_short) __add__ __radd__ subtract(subtract_short) __sub__ __rsub__ multiply(multiply_short) __mul__ __rmul__
    divide __truediv__ __rtruediv__ divide_int __floordiv__ __rfloordiv__ remainder __mod__ __rmod__;
    abs __abs__ minus __neg__ plus __pos__
}

#[methods(DECIMAL)]
impl Decimal {
    #[method]
    fn __divmod__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        operator(vm, other, |context, other| div_mod(vm, context, &self.number, other))
    }

    #[method]
    fn __rdivmod__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        operator(vm, other, |context, other| div_mod(vm, context, other, &self.number))
    }

    #[method(signature = "(value, mod=None, /)")]
    fn __pow__(this: &Value, vm: &Vm, other: &Value, modulus: Option<&Value>) -> Result<Value> {
        power_operator(vm, this, other, modulus)
    }

    #[method(signature = "(value, mod=None, /)")]
    fn __rpow__(this: &Value, vm: &Vm, other: &Value, modulus: Option<&Value>) -> Result<Value> {
        power_operator(vm, other, this, modulus)
    }

    /// The number, rounded to the exponent of another.
    ///
    /// >>> Decimal('7.126').quantize(Decimal('0.01'))
    /// Decimal('7.13')
    #[method(signature = "(exp, rounding=None, context=None)")]
    fn quantize(
        &self,
        vm: &Vm,
        exp: Operand<'_>,
        rounding: Option<Rounding>,
        context: Option<&Value>,
    ) -> Result<Value> {
        quantize(vm, &*or_current(vm, context)?, rounding, &self.number, &exp.0)
    }

    /// self * other + third, rounded once.
    ///
    /// >>> Decimal(4).fma(5, 1)
    /// Decimal('21')
    #[method(signature = "(other, third, context=None)")]
    fn fma(&self, vm: &Vm, other: Operand<'_>, third: Operand<'_>, context: Option<&Value>) -> Result<Value> {
        or_current(vm, context)?.compute(vm, |arithmetic| arithmetic.fma(&self.number, &other.0, &third.0))
    }

    /// The number as text, with any exponent a multiple of three.
    #[method(signature = "(context=None)")]
    fn to_eng_string(&self, vm: &Vm, context: Option<&Value>) -> Result<Obj<Str>> {
        or_current(vm, context).map(|context| to_string(vm, &self.number, true, context.settings().capitals))
    }

    /// Always true.
    #[method]
    fn is_canonical(&self) -> bool {
        true
    }

    /// Ten.
    #[method]
    fn radix(&self, vm: &Vm) -> Value {
        Decimal::value(vm, 10.into())
    }
}

#[methods(CONTEXT)]
impl Context {
    /// x, rounded to the exponent of y.
    #[method]
    fn quantize(&self, vm: &Vm, x: Operand<'_>, y: Operand<'_>) -> Result<Value> {
        quantize(vm, self, None, &x.0, &y.0)
    }

    /// x // y and x % y.
    #[method]
    fn divmod(&self, vm: &Vm, x: Operand<'_>, y: Operand<'_>) -> Result<Value> {
        div_mod(vm, self, &x.0, &y.0)
    }

    /// a ** b, or exactly (a ** b) % modulo for integers.
    #[method(signature = "(a, b, modulo=None)")]
    fn power(&self, vm: &Vm, a: Operand<'_>, b: Operand<'_>, modulo: Option<Operand<'_>>) -> Result<Value> {
        power(vm, self, &a.0, &b.0, modulo.as_ref().map(|modulo| &*modulo.0))
    }

    /// x * y + z, rounded once.
    #[method]
    fn fma(&self, vm: &Vm, x: Operand<'_>, y: Operand<'_>, z: Operand<'_>) -> Result<Value> {
        self.compute(vm, |arithmetic| arithmetic.fma(&x.0, &y.0, &z.0))
    }

    #[method]
    fn _apply(&self, vm: &Vm, x: Operand<'_>) -> Result<Value> {
        self.compute(vm, |arithmetic| arithmetic.fit(x.0.into_owned()))
    }

    /// The number as a Decimal, not rounded.
    #[method]
    fn copy_decimal(&self, vm: &Vm, x: Operand<'_>) -> Value {
        Decimal::value(vm, x.0.into_owned())
    }

    /// The number as text, in scientific notation if it needs an exponent.
    #[method]
    fn to_sci_string(&self, vm: &Vm, x: Operand<'_>) -> Obj<Str> {
        to_string(vm, &x.0, false, self.settings().capitals)
    }

    /// The number as text, with any exponent a multiple of three.
    #[method]
    fn to_eng_string(&self, vm: &Vm, x: Operand<'_>) -> Obj<Str> {
        to_string(vm, &x.0, true, self.settings().capitals)
    }

    /// The Decimal itself.
    #[method]
    fn canonical(&self, x: &Decimal) -> Value {
        x.into()
    }

    /// True for any Decimal.
    #[method]
    fn is_canonical(&self, _x: &Decimal) -> bool {
        true
    }

    /// Ten.
    #[method]
    fn radix(&self, vm: &Vm) -> Value {
        Decimal::value(vm, 10.into())
    }
}
