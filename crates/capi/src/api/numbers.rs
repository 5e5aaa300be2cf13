//! The number protocol.

use imugi_core::{BinaryOp, Complex, Float};

use super::{call_builtin, present};
use crate::prelude::*;

macro_rules! operators {
    ($($op:ident $plain:ident $($in_place:ident)?;)*) => {$(
        #[api]
        fn $plain(vm: &Vm, left: Ref, right: Ref) -> Result<Value> {
            vm.binary(BinaryOp::$op, &left.value(), &right.value())
        }

        $(#[api]
        fn $in_place(vm: &Vm, left: Ref, right: Ref) -> Result<Value> {
            vm.in_place(BinaryOp::$op, &left.value(), &right.value())
        })?
    )*};
}

operators! {
    Add PyNumber_Add PyNumber_InPlaceAdd;
    Sub PyNumber_Subtract PyNumber_InPlaceSubtract;
    Mul PyNumber_Multiply PyNumber_InPlaceMultiply;
    MatMul PyNumber_MatrixMultiply PyNumber_InPlaceMatrixMultiply;
    FloorDiv PyNumber_FloorDivide PyNumber_InPlaceFloorDivide;
    TrueDiv PyNumber_TrueDivide PyNumber_InPlaceTrueDivide;
    Mod PyNumber_Remainder PyNumber_InPlaceRemainder;
    LShift PyNumber_Lshift PyNumber_InPlaceLshift;
    RShift PyNumber_Rshift PyNumber_InPlaceRshift;
    And PyNumber_And PyNumber_InPlaceAnd;
    Or PyNumber_Or PyNumber_InPlaceOr;
    Xor PyNumber_Xor PyNumber_InPlaceXor;
    DivMod PyNumber_Divmod;
}

macro_rules! unary_operators {
    ($($special:ident $name:ident)*) => {$(
        #[api]
        fn $name(vm: &Vm, operand: Option<Ref>) -> Result<Value> {
            vm.unary(Special::$special, &present(vm, operand)?.value())
        }
    )*};
}

unary_operators!(Neg PyNumber_Negative Pos PyNumber_Positive Abs PyNumber_Absolute Invert PyNumber_Invert);

fn power(vm: &Vm, in_place: bool, base: Ref, exponent: Ref, modulus: Ref) -> Result<Value> {
    if modulus.is_none() {
        return vm.operator(BinaryOp::Pow, in_place, &base.value(), &exponent.value());
    }
    call_builtin(vm, "pow", &[base, exponent, modulus].map(Ref::value))
}

#[api]
fn PyNumber_Power(vm: &Vm, base: Ref, exponent: Ref, modulus: Ref) -> Result<Value> {
    power(vm, false, base, exponent, modulus)
}

#[api]
fn PyNumber_InPlacePower(vm: &Vm, base: Ref, exponent: Ref, modulus: Ref) -> Result<Value> {
    power(vm, true, base, exponent, modulus)
}

#[api]
fn PyNumber_Check(object: Option<Ref>) -> bool {
    let converts = |object: Ref| {
        [Special::Index, Special::Int, Special::Float].into_iter().any(|special| object.class().has(special))
    };
    object.is_some_and(|object| converts(object) || object.get::<Complex>().is_some())
}

#[api]
fn PyIndex_Check(object: Ref) -> bool {
    object.class().has(Special::Index)
}

#[api]
fn PyNumber_Index(vm: &Vm, object: Option<Ref>) -> Result<Value> {
    let object = present(vm, object)?;
    if object.is_exactly::<imugi_core::Int>() {
        return Ok(object.owned());
    }
    Ok(vm.index(&object)?.as_int().map_or_else(Value::none, |number| number.to_value()))
}

#[api]
fn PyNumber_Long(vm: &Vm, object: Option<Ref>) -> Result<Value> {
    let object = present(vm, object)?;
    if object.is_exactly::<imugi_core::Int>() { Ok(object.owned()) } else { imugi_scalars::to_int(vm, &object.value()) }
}

#[api(also = "PyFloat_FromString")]
fn PyNumber_Float(vm: &Vm, object: Option<Ref>) -> Result<Value> {
    let object = present(vm, object)?;
    if object.is_exactly::<Float>() {
        Ok(object.owned())
    } else {
        imugi_scalars::to_float(vm, &object.value()).map(Value::from)
    }
}

/// Without `overflow`, a number that is too large is clamped.
#[api]
fn PyNumber_AsSsize_t(vm: &Vm, object: Ref, overflow: Option<&'static Type>) -> Result<isize> {
    match overflow {
        Some(class) => vm.to_index(&object.value(), class),
        None => vm.to_clamped_index(&object.value()),
    }
}

#[api]
fn PyNumber_ToBase(vm: &Vm, number: Ref, base: c_int) -> Result<Value> {
    let function = match base {
        2 => "bin",
        8 => "oct",
        10 => "repr",
        16 => "hex",
        _ => return Err(vm.system_error("PyNumber_ToBase: base must be 2, 8, 10 or 16")),
    };
    call_builtin(vm, function, &[PyNumber_Index(vm, Some(number))?])
}
