//! `_operator`: the operators as functions.

mod getters;

use imugi_core::*;
use imugi_scalars::Buffer;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, UNARY);
    module.add_functions(vm, BINARY);
    module.add_functions(vm, functions![call, length_hint, setitem, _compare_digest]);
    module.add_type(vm, getters::AttributeGetter::type_object());
    module.add_type(vm, getters::ItemGetter::type_object());
    module.add_type(vm, getters::MethodCaller::type_object());
    Ok(())
}

macro_rules! table {
    ($table:ident, $vm:ident, $parameters:tt, $($name:ident $doc:literal => $body:expr;)*) => {
        $(table!(@one $vm, $parameters, $name $doc $body);)*
        static $table: &[&Native] = functions![$($name),*];
    };
    (@one $vm:ident, ($($parameter:ident),*), $name:ident $doc:literal $body:expr) => {
        #[doc = $doc]
        #[function]
        #[allow(non_snake_case)]
        fn $name($vm: &Vm, $($parameter: &Value),*) -> Result<Value> {
            IntoValue::into_result($body, $vm)
        }
    };
}

table! { UNARY, vm, (a),
    truth "bool(a)" => vm.is_true(a);
    not_ "not a" => vm.is_true(a).map(|truth| !truth);
    neg "-a" => vm.unary(Special::Neg, a);
    pos "+a" => vm.unary(Special::Pos, a);
    abs "abs(a)" => vm.unary(Special::Abs, a);
    inv "~a" => vm.unary(Special::Invert, a);
    invert "~a" => vm.unary(Special::Invert, a);
    index "a.__index__()" => vm.index(a);
    is_none "a is None" => a.is_none();
    is_not_none "a is not None" => !a.is_none();
}

table! { BINARY, vm, (a, b),
    add "a + b" => binary(vm, BinaryOp::Add, false, a, b);
    sub "a - b" => binary(vm, BinaryOp::Sub, false, a, b);
    mul "a * b" => binary(vm, BinaryOp::Mul, false, a, b);
    matmul "a @ b" => binary(vm, BinaryOp::MatMul, false, a, b);
    floordiv "a // b" => binary(vm, BinaryOp::FloorDiv, false, a, b);
    truediv "a / b" => binary(vm, BinaryOp::TrueDiv, false, a, b);
    r#mod "a % b" => binary(vm, BinaryOp::Mod, false, a, b);
    pow "a ** b" => binary(vm, BinaryOp::Pow, false, a, b);
    lshift "a << b" => binary(vm, BinaryOp::LShift, false, a, b);
    rshift "a >> b" => binary(vm, BinaryOp::RShift, false, a, b);
    and_ "a & b" => binary(vm, BinaryOp::And, false, a, b);
    or_ "a | b" => binary(vm, BinaryOp::Or, false, a, b);
    xor "a ^ b" => binary(vm, BinaryOp::Xor, false, a, b);
    iadd "a += b" => binary(vm, BinaryOp::Add, true, a, b);
    isub "a -= b" => binary(vm, BinaryOp::Sub, true, a, b);
    imul "a *= b" => binary(vm, BinaryOp::Mul, true, a, b);
    imatmul "a @= b" => binary(vm, BinaryOp::MatMul, true, a, b);
    ifloordiv "a //= b" => binary(vm, BinaryOp::FloorDiv, true, a, b);
    itruediv "a /= b" => binary(vm, BinaryOp::TrueDiv, true, a, b);
    imod "a %= b" => binary(vm, BinaryOp::Mod, true, a, b);
    ipow "a **= b" => binary(vm, BinaryOp::Pow, true, a, b);
    ilshift "a <<= b" => binary(vm, BinaryOp::LShift, true, a, b);
    irshift "a >>= b" => binary(vm, BinaryOp::RShift, true, a, b);
    iand "a &= b" => binary(vm, BinaryOp::And, true, a, b);
    ior "a |= b" => binary(vm, BinaryOp::Or, true, a, b);
    ixor "a ^= b" => binary(vm, BinaryOp::Xor, true, a, b);
    lt "a < b" => vm.compare(CompareOp::Lt, a, b);
    le "a <= b" => vm.compare(CompareOp::Le, a, b);
    eq "a == b" => vm.compare(CompareOp::Eq, a, b);
    ne "a != b" => vm.compare(CompareOp::Ne, a, b);
    gt "a > b" => vm.compare(CompareOp::Gt, a, b);
    ge "a >= b" => vm.compare(CompareOp::Ge, a, b);
    is_ "a is b" => a.is(b);
    is_not "a is not b" => !a.is(b);
    concat "a + b, for sequences" => concatenate(vm, false, a, b);
    iconcat "a += b, for sequences" => concatenate(vm, true, a, b);
    contains "b in a" => vm.contains(a, b);
    getitem "a[b]" => vm.get_item(a, b);
    delitem "del a[b]" => vm.del_item(a, b);
    countOf "The number of items of a that equal b." =>
        vm.iterate(a)?.map(|item| vm.equal(&item?, b).map(usize::from)).sum::<Result<usize>>();
    indexOf "The position of the first item of a that equals b." => position(vm, a, b);
}

#[inline(never)]
fn binary(vm: &Vm, op: BinaryOp, in_place: bool, left: &Value, right: &Value) -> Result<Value> {
    vm.operator(op, in_place, left, right)
}

fn concatenate(vm: &Vm, in_place: bool, left: &Value, right: &Value) -> Result<Value> {
    if !vm.is_sequence(left) {
        return Err(vm.type_error(format!("'{}' object can't be concatenated", left.type_name())));
    }
    binary(vm, BinaryOp::Add, in_place, left, right)
}

fn position(vm: &Vm, sequence: &Value, wanted: &Value) -> Result<usize> {
    for (index, item) in vm.iterate(sequence)?.enumerate() {
        if vm.equal(&item?, wanted)? {
            return Ok(index);
        }
    }
    Err(vm.value_error("sequence.index(x): x not in sequence"))
}

/// a[b] = c
#[function]
fn setitem(vm: &Vm, a: &Value, b: &Value, c: Value) -> Result<()> {
    vm.set_item(a, b, c)
}

/// obj(*args, **kwargs)
#[function(signature = "(obj, /, *args, **kwargs)")]
fn call(vm: &Vm, args: Args<'_>) -> Result<Value> {
    let (callable, args) =
        args.split_first().ok_or_else(|| vm.type_error("call expected at least 1 argument, got 0"))?;
    vm.call_args(callable, args)
}

/// The length of obj, an estimate of it, or the default.
#[function(signature = "(obj, default=0, /)")]
fn length_hint(vm: &Vm, object: &Value, default: isize) -> Result<isize> {
    if let Some(length) = vm.suppress(&exc::TypeError, vm.len(object))? {
        return Ok(length as isize);
    }
    let hint = vm.try_type_method(object, name!("__length_hint__"), &[]).transpose();
    let Some(hint) = vm.suppress(&exc::TypeError, hint)?.flatten().filter(|hint| !hint.is_not_implemented()) else {
        return Ok(default);
    };
    if !hint.is_int() {
        return Err(vm.type_error(format!("__length_hint__ must be an integer, not {}", hint.type_name())));
    }
    let hint = vm.to_index(&hint, &exc::OverflowError)?;
    if hint < 0 { Err(vm.value_error("__length_hint__() should return >= 0")) } else { Ok(hint) }
}

/// a == b, in a time that does not depend on where they differ.
#[function]
fn _compare_digest(vm: &Vm, a: &Value, b: &Value) -> Result<bool> {
    let equal = |left: &[u8], right: &[u8]| {
        let same_length = left.len() == right.len();
        let pairs = (if same_length { left } else { right }).iter().zip(right);
        pairs.fold(u8::from(!same_length), |bits, (left, right)| std::hint::black_box(bits | (left ^ right))) == 0
    };
    if let (Some(left), Some(right)) = (a.downcast::<Str>(), b.downcast::<Str>()) {
        let texts = left.as_ascii().zip(right.as_ascii());
        let refusal = || vm.type_error("comparing strings with non-ASCII characters is not supported");
        return texts.map(|(left, right)| equal(left.as_bytes(), right.as_bytes())).ok_or_else(refusal);
    }
    if !Buffer::is_supported(a) && !Buffer::is_supported(b) {
        let names = format!("'{}' and '{}'", a.type_name(), b.type_name());
        return Err(vm.type_error(format!("unsupported operand types(s) or combination of types: {names}")));
    }
    Ok(equal(&Buffer::get(vm, a)?.to_vec(), &Buffer::get(vm, b)?.to_vec()))
}
