//! The functions that compiled code calls. They borrow their object arguments unless they say otherwise.

use std::mem::ManuallyDrop;

use imugi_core::ops::arithmetic::machine_ints;
use imugi_core::{Args, BinaryOp, Dict, Header, Interrupt, List, Result, Str, Tuple, Type, Value, Vm, heap};
use imugi_interpreter::body::{Instr, Op};
use imugi_interpreter::cache::{Action, Case};
use imugi_interpreter::frame::Frame;
use imugi_interpreter::runtime::names;
use imugi_interpreter::{Function, Traceback, run};
use imugi_numeric::float;

type Borrowed = ManuallyDrop<Value>;

/// What a function that returns an integer returns when it has no answer.
pub const NO_ANSWER: i64 = i64::MIN;

pub extern "C" fn allocate(vm: &Vm, page_offset: usize) -> *mut u8 {
    vm.heap().allocate_cell(page_offset as u32 as usize)
}

pub unsafe extern "C" fn destroy(vm: &Vm, object: *mut Header) -> u64 {
    // SAFETY: the count has just reached zero.
    unsafe { heap::destroy(object) };
    vm.is_interrupted(Interrupt::DEFERRED).into()
}

pub extern "C" fn poll(vm: &Vm) -> u64 {
    vm.collect_if_due();
    (vm.is_interrupted(u32::MAX) || vm.is_stack_low(4096)).into()
}

pub extern "C" fn box_int(_: &Vm, number: i64) -> Value {
    number.into()
}

pub extern "C" fn box_float(_: &Vm, bits: u64) -> Value {
    f64::from_bits(bits).into()
}

/// Any instruction that needs no frame, specialised for one kind of them.
unsafe extern "C" fn evaluate<const OP: u8>(
    vm: &Vm,
    instr: &Instr,
    inputs: *const Value,
    count: usize,
) -> Result<Value> {
    let op = Op::ALL.get(usize::from(OP)).copied().unwrap_or(instr.op);
    // SAFETY: the builder passes the instruction's inputs.
    run::evaluate(vm, op, instr, unsafe { std::slice::from_raw_parts(inputs, count) })
}

pub fn evaluator(op: Op) -> *const () {
    macro_rules! specialised {
        ($($op:ident)*) => {
            match op {
                $(Op::$op => evaluate::<{ Op::$op as u8 }> as *const (),)*
                _ => evaluate::<{ u8::MAX }> as *const (),
            }
        };
    }
    specialised!(Runtime Add Sub Mul Binary CompareJump Contains GetItem SetItem GetIter ForIter Send)
}

/// An attribute at a site with too many types to compile, through the interpreter's cache.
pub extern "C" fn get_attribute(vm: &Vm, instr: &Instr, object: Borrowed, name: &Str) -> Result<Value> {
    if let Some(Action::Field(offset)) = Case::find(instr, &object, name)
        // SAFETY: the case's guards hold.
        && let Some(value) = unsafe { object.cast::<Header>().field_at(offset as usize) }.get()
    {
        return Ok(value);
    }
    vm.get_attr(&object, name)
}

/// The unbound method, or null.
pub extern "C" fn find_method(vm: &Vm, object: Borrowed, name: &Str) -> Option<Value> {
    vm.find_plain_method(&object, name)
}

/// The borrowed word of an attribute that is in the instance's dict, or null.
pub extern "C" fn own_attribute(vm: &Vm, object: &Header, name: &Str) -> u64 {
    object.own_attribute(vm, name).map_or(0, |value| value.word())
}

pub extern "C" fn load_global(vm: &Vm, function: &Function, name: &Str) -> Result<Value> {
    names::load_global(vm, function, name)
}

pub extern "C" fn store_global(function: &Function, name: &Str, value: Borrowed) -> Value {
    function.globals.set_str(name, Value::clone(&value));
    Value::none()
}

/// The inputs are the callable, then the arguments. The first of those is null if there is no receiver.
pub unsafe extern "C" fn call(
    vm: &Vm,
    inputs: *const Option<Value>,
    count: usize,
    names: Option<&Tuple>,
) -> Result<Value> {
    // SAFETY: the builder passes a call's inputs, of which only the receiver may be null.
    unsafe {
        let start = 1 + usize::from((*inputs.add(1)).is_none());
        let args = Args::new(std::slice::from_raw_parts(inputs.add(start).cast(), count - start), names);
        let callable = &*inputs.cast::<Value>();
        match callable.exact::<Function>() {
            Some(function) => run::call(vm, function, args),
            None => vm.call_args(callable, args),
        }
    }
}

/// Takes over `left`, so that it can grow in place.
pub extern "C" fn append_text(vm: &Vm, left: imugi_core::Obj<Str>, right: &Str) -> Result<Value> {
    Str::append(vm, left, right).map(Value::from)
}

/// Gives the raised exception its traceback entry, and takes it.
pub extern "C" fn catch(vm: &Vm, frame: &Frame, bytecode_index: u64) -> Value {
    Traceback::record(vm, frame, bytecode_index as u32);
    vm.take_exception().map_or_else(Value::none, Value::from)
}

/// Drops a frame's object unless something else has it. Returns whether the frame is now without one.
pub extern "C" fn shed_frame_object(frame: &Frame) -> u64 {
    frame.object.set(frame.object.take().filter(|object| !object.as_value().is_unique()));
    (!frame.object.is_set()).into()
}

/// Takes over the items.
pub unsafe extern "C" fn build_list(vm: &Vm, items: *const Value, count: usize) -> Value {
    // SAFETY: the builder stored a reference to each.
    List::new(vm, (0..count).map(|index| unsafe { items.add(index).read() })).into()
}

/// Null if a bound would have to be converted, or the step is zero.
pub extern "C" fn slice_list(vm: &Vm, list: &List, start: Borrowed, stop: Borrowed, step: Borrowed) -> Option<Value> {
    let is_plain = |bound: &Value| bound.as_small_int().is_some() || bound.is_none();
    (is_plain(&start) && is_plain(&stop) && is_plain(&step) && step.as_small_int() != Some(0)).then_some(())?;
    Some(list.slice(vm, imugi_core::SliceIndices::unpack(vm, &start, &stop, &step).ok()?.fit(list.len())).into())
}

/// The value of an exact int that fits a word, however it is held.
pub extern "C" fn int_word(value: Borrowed) -> i64 {
    value
        .as_int()
        .filter(|_| value.is_exactly::<imugi_core::Int>())
        .and_then(|number| number.to_i64())
        .unwrap_or(NO_ANSWER)
}

pub extern "C" fn reserve_item(list: &List) {
    list.reserve(1);
}

pub extern "C" fn push_item(list: &List, item: Borrowed) {
    list.push(Value::clone(&item));
}

pub extern "C" fn are_identical(left: Borrowed, right: Borrowed) -> u64 {
    left.is(&right).into()
}

pub extern "C" fn texts_equal(left: &Str, right: &Str) -> u64 {
    left.equals(right).into()
}

/// The borrowed word of the value, null if the key is absent, or `run::exhausted` if finding out would run Python.
pub extern "C" fn peek_item(dict: &Dict, key: Borrowed) -> u64 {
    dict.peek(&key).unwrap_or_else(|| run::exhausted().word())
}

pub extern "C" fn builtin_len(vm: &Vm, value: Borrowed) -> i64 {
    let is_inherited = || value.class().slot(imugi_core::Special::Len).is_native();
    let other = || {
        value
            .downcast()
            .map(List::len)
            .or_else(|| imugi_types::SetTable::of(&value).map(imugi_types::SetTable::len))
            .filter(|_| is_inherited())
    };
    let bytes = || value.exact::<imugi_core::Bytes>().map(|bytes| bytes.as_slice().len());
    vm.builtin_len(&value).or_else(other).or_else(bytes).map_or(NO_ANSWER, |length| length as i64)
}

/// `isinstance` for a class whose metaclass is `type`.
pub extern "C" fn is_instance(vm: &Vm, value: Borrowed, class: &Type) -> i64 {
    let is_subtype = value.class().is_subtype(class);
    if is_subtype || value.class().has_honest_class(vm) { is_subtype.into() } else { NO_ANSWER }
}

pub extern "C" fn int_power(base: i64, exponent: i64) -> i64 {
    machine_ints(BinaryOp::Pow, base, exponent).unwrap_or(NO_ANSWER)
}

// These give NaN where Python would raise or leave the floats, and compiled code then exits.

pub extern "C" fn float_power(base: f64, exponent: f64) -> f64 {
    float::pow(base, exponent).ok().flatten().unwrap_or(f64::NAN)
}

pub extern "C" fn float_modulo(left: f64, right: f64) -> f64 {
    float::modulo(left, right).unwrap_or(f64::NAN)
}

pub extern "C" fn float_floor_div(left: f64, right: f64) -> f64 {
    float::floor_div(left, right).unwrap_or(f64::NAN)
}

/// The C library's function that a one-argument function of `math` applies, if every finite result of it is Python's.
pub fn math_kernel(name: &str) -> Option<*const ()> {
    macro_rules! kernels {
        ($($name:ident)*) => {{
            unsafe extern "C" { $(safe fn $name(x: f64) -> f64;)* }
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }};
    }
    kernels!(sin cos tan asin acos atan sinh cosh tanh exp log)
}

pub extern "C" fn hypot(real: f64, imag: f64) -> f64 {
    real.hypot(imag)
}

pub extern "C" fn floor(number: f64) -> f64 {
    number.floor()
}
