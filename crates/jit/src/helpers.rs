//! The functions that compiled code calls. They borrow their object arguments unless they say otherwise.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use imugi_core::ops::arithmetic::machine_ints;
use imugi_core::ops::compare::compare_inertly;
use imugi_core::{
    Args, BinaryOp, CompareOp, Dict, Header, Interrupt, List, MethodDescriptor, Object, Result, Special, Str, Tuple,
    Type, Value, Vm, heap,
};
use imugi_interpreter::body::{Body, Instr, Op};
use imugi_interpreter::cache::Action;
use imugi_interpreter::frame::Frame;
use imugi_interpreter::runtime::collections;
use imugi_interpreter::{Function, Traceback, attributes, run};
use imugi_numeric::float;

type Borrowed = ManuallyDrop<Value>;

/// What a function that returns an integer returns when it has no answer.
pub const NO_ANSWER: i64 = i64::MIN;
/// The room that is kept for the frame of a function that is not known in advance.
pub const ANY_FRAME_WORDS: usize = 48;
/// How many classes a call of `isinstance` remembers its answer for.
pub const MEMO_SIZE: usize = 32;

fn answer(truth: Option<bool>) -> i64 {
    truth.map_or(NO_ANSWER, i64::from)
}

pub extern "C" fn allocate(vm: &Vm, page_offset: usize) -> *mut u8 {
    vm.heap().allocate_cell(page_offset as u32 as usize)
}

pub unsafe extern "C" fn destroy(vm: &Vm, object: *mut Header) -> u64 {
    // SAFETY: the count has just reached zero.
    unsafe { heap::destroy_inline(object) };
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
    specialised!(Add Sub Mul Binary CompareJump Contains GetItem SetItem GetIter Compare Truth JumpIf Unpack)
}

/// An attribute at a site with too many types to compile.
pub extern "C" fn get_attribute(vm: &Vm, object: Borrowed, name: &Str) -> Result<Value> {
    attributes::get(vm, &object, name)
}

/// `getattr` with a default.
pub extern "C" fn get_attribute_or(vm: &Vm, object: Borrowed, name: &Str, default: Borrowed) -> Result<Value> {
    Ok(attributes::get_optional(vm, &object, name)?.unwrap_or_else(|| Value::clone(&default)))
}

pub extern "C" fn has_attribute(vm: &Vm, object: Borrowed, name: &Str) -> Result<Value> {
    Ok(attributes::get_optional(vm, &object, name)?.is_some().into())
}

pub extern "C" fn set_attribute(vm: &Vm, object: Borrowed, name: &Str, value: Borrowed) -> Result<Value> {
    attributes::set(vm, &object, name, &value).map(|()| Value::none())
}

/// The borrowed word of the unbound method, or null.
pub extern "C" fn find_method(vm: &Vm, object: Borrowed, name: &Str) -> u64 {
    if let Action::Method(word) = attributes::resolve(vm, &object, name) { word } else { 0 }
}

pub extern "C" fn next_item(vm: &Vm, instr: &Instr, iterator: Borrowed) -> Result<Value> {
    run::evaluate(vm, Op::ForIter, instr, std::slice::from_ref(&iterator))
}

pub extern "C" fn send(vm: &Vm, instr: &Instr, receiver: Borrowed, value: Borrowed) -> Result<Value> {
    let inputs = ManuallyDrop::new([receiver, value].map(ManuallyDrop::into_inner));
    run::evaluate(vm, Op::Send, instr, &*inputs)
}

/// The first of the values is what a special method returned, and the rest are the instruction's inputs.
pub unsafe extern "C" fn evaluate_rest(
    vm: &Vm,
    instr: &Instr,
    values: *const Value,
    count: usize,
    names: Option<&Tuple>,
) -> Result<Value> {
    // SAFETY: compiled code lends this many values.
    let values = unsafe { std::slice::from_raw_parts(values, count) };
    run::evaluate_rest(vm, instr, &values[1..], names, values[0].clone())
}

/// What to call with a frame for a function that takes just this many arguments, or 0.
pub extern "C" fn call_target(callable: Borrowed, count: usize) -> usize {
    // SAFETY: a function's body lives as long as it does.
    let body = callable.exact::<Function>().and_then(|function| unsafe { function.body.get().as_ref() });
    let fits = |body: &&Body| body.plain_count == count && body.frame_words() <= ANY_FRAME_WORDS;
    body.filter(fits).map_or(0, |body| body.entry_points[0].call_target.get())
}

/// The borrowed word of a name's value in a dict, or null. Where it was found is left in `hint`.
pub extern "C" fn find_name(dict: &Dict, name: &Str, hint: &Cell<u32>) -> u64 {
    dict.find_str(name).inspect(|&position| hint.set(position as u32)).map_or(0, |position| dict.word_at(position))
}

/// As `peek_item`, leaving a hint.
pub extern "C" fn find_key(dict: &Dict, key: Borrowed, hint: &Cell<u32>) -> u64 {
    let Some((_, position)) = dict.find_inertly(&key) else { return run::exhausted().word() };
    position.inspect(|&position| hint.set(position as u32)).map_or(0, |position| dict.word_at(position))
}

/// The old value or null, or `run::exhausted` if nothing was done because Python or a watchpoint is involved.
pub extern "C" fn replace_item(dict: &Dict, key: Borrowed, value: Borrowed) -> Option<Value> {
    #[inline(never)]
    extern "C" fn search(dict: &Dict, key: Borrowed, value: Borrowed) -> Option<Value> {
        dict.replace_inertly(&key, &value).unwrap_or_else(|| Some(run::exhausted()))
    }
    dict.find_at_once(&key)
        .flatten()
        .and_then(|position| dict.replace_at(position, &value))
        .or_else(|| search(dict, key, value))
}

/// The position of the first entry from here on, or else the end.
pub extern "C" fn next_position(dict: &Dict, from: usize) -> usize {
    if from == 0 { dict.first_position() } else { dict.next_position(from) }.unwrap_or(dict.end())
}

/// There is a value for each key.
pub unsafe extern "C" fn build_dict(vm: &Vm, keys: &Dict, values: *const Value) -> Value {
    // SAFETY: as the caller promises.
    keys.with_values(vm, unsafe { std::slice::from_raw_parts(values, keys.len()) }).into()
}

pub extern "C" fn search(container: Borrowed, item: Borrowed) -> i64 {
    answer(collections::search_inertly(&container, &item))
}

pub extern "C" fn compare(op: usize, left: Borrowed, right: Borrowed) -> i64 {
    answer(compare_inertly(CompareOp::ALL[op], &left, &right))
}

/// The index is in range.
pub extern "C" fn character(vm: &Vm, text: &Str, index: usize) -> Value {
    Str::from_char(vm, text.text().at(index)).into()
}

pub extern "C" fn is_iterator(value: Borrowed) -> u64 {
    value.slot(Special::Next).is_defined().into()
}

pub extern "C" fn load_global(vm: &Vm, function: &Function, instr: &Instr, name: &Str) -> Result<Value> {
    imugi_interpreter::globals::load(vm, function, instr, name)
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
        if let Some(function) = callable.exact::<Function>() {
            return run::call(vm, function, args);
        }
        match callable.exact::<MethodDescriptor>().zip(args.split_first()) {
            Some((method, (receiver, args))) => method.call(vm, receiver, args),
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

/// Gives the raised exception its entry for a frame that it is leaving.
pub unsafe extern "C" fn record_frame(
    vm: &Vm,
    function: &Function,
    body: &Body,
    index: usize,
    variables: *const Option<Value>,
) {
    if vm.is_short_of_memory() {
        return;
    }
    // SAFETY: compiled code lends a word for each variable.
    Traceback::record_ended(vm, function, body, index, unsafe {
        std::slice::from_raw_parts(variables, body.local_count)
    });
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
    Some(list.slice(vm, imugi_core::SliceIndices::unpack(vm, &start, &stop, &step).ok()?.fit(list.len())).ok()?.into())
}

/// The value of an exact int that fits a word, however it is held.
pub extern "C" fn int_word(value: Borrowed) -> i64 {
    value
        .as_int()
        .filter(|_| value.is_exactly::<imugi_core::Int>())
        .and_then(|number| number.to_i64())
        .unwrap_or(NO_ANSWER)
}

/// The same for an instance of a subclass.
pub extern "C" fn any_int_word(value: Borrowed) -> i64 {
    value.as_i64().unwrap_or(NO_ANSWER)
}

/// Makes room for one more item, or for up to as many as are expected if that takes only a cell.
pub extern "C" fn reserve_item(list: &List, expected: usize) {
    list.reserve(if list.is_empty() { expected.clamp(1, heap::LARGEST_CELL / size_of::<Value>()) } else { 1 });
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
    #[inline(never)]
    extern "C" fn search(dict: &Dict, key: Borrowed) -> u64 {
        dict.peek(&key).unwrap_or_else(|| run::exhausted().word())
    }
    match dict.find_at_once(&key) {
        Some(position) => position.map_or(0, |position| dict.word_at(position)),
        None => search(dict, key),
    }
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

fn remember(memo: &[Cell<u32>; MEMO_SIZE], class: &Type, truth: bool) {
    memo[class.version() as usize % MEMO_SIZE].set(class.version() << 1 | u32::from(truth));
}

/// `isinstance` for a class, or a tuple of them, with `type`'s `__instancecheck__`. With no memo, that is checked here.
pub extern "C" fn is_instance(
    vm: &Vm,
    value: Borrowed,
    classes: Borrowed,
    memo: Option<&[Cell<u32>; MEMO_SIZE]>,
) -> i64 {
    let (actual, classes) = (value.class(), classes.exact().map_or(std::slice::from_ref(&*classes), Tuple::items));
    let test = |class: &Value| match memo {
        Some(_) => class.downcast().map(|class| actual.is_subtype(class)),
        None => class
            .exact()
            .map(|class| actual.is_subtype(class))
            .or((class.word() == actual.address() as u64).then_some(true)),
    };
    let truth = classes.iter().map(test).find(|truth| *truth != Some(false)).unwrap_or(Some(false));
    let truth = truth.filter(|&truth| truth || actual.has_honest_class(vm));
    answer(truth.inspect(|&truth| memo.map_or((), |memo| remember(memo, actual, truth))))
}

/// The same where some are abstract classes, which keep their answers until a subclass is registered.
pub extern "C" fn is_virtual_instance(
    vm: &Vm,
    value: Borrowed,
    classes: Borrowed,
    memo: *const [Cell<u32>; MEMO_SIZE],
) -> Result<Value> {
    let (actual, version) = (value.class().to_obj(), value.class().version());
    let truth = vm.is_instance(&value, &classes)?;
    if actual.has_honest_class(vm) && actual.version() == version {
        // SAFETY: code outlives its activations, even once it is withdrawn.
        remember(unsafe { &*memo }, &actual, truth);
    }
    Ok(truth.into())
}

/// `issubclass`, if the base is a plain class.
pub extern "C" fn is_subclass(derived: Borrowed, base: Borrowed) -> i64 {
    answer(derived.downcast::<Type>().zip(base.exact()).map(|(derived, base)| derived.is_subtype(base)))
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
    kernels!(sin cos tan asin acos atan sinh cosh tanh exp log log2 log10)
}

pub extern "C" fn hypot(real: f64, imag: f64) -> f64 {
    real.hypot(imag)
}

/// The function that a name in `math`, or `round`, rounds floats with.
pub fn rounding(name: &str) -> Option<*const ()> {
    macro_rules! roundings {
        ($($name:literal $method:ident)*) => {
            match name {
                $($name => {
                    extern "C" fn round(number: f64) -> f64 {
                        number.$method()
                    }
                    Some(round as *const ())
                })*
                _ => None,
            }
        };
    }
    roundings!("floor" floor "ceil" ceil "trunc" trunc "round" round_ties_even)
}

pub extern "C" fn atan2(y: f64, x: f64) -> f64 {
    y.atan2(x)
}

pub extern "C" fn is_subtype(derived: &Type, base: &Type) -> u64 {
    derived.is_subtype(base).into()
}

pub extern "C" fn to_set(vm: &Vm, iterable: Borrowed) -> Result<Value> {
    imugi_types::Set::from_iterable(vm, &iterable).map(Value::from)
}

pub extern "C" fn to_list(vm: &Vm, iterable: Borrowed) -> Result<Value> {
    vm.to_list(&iterable).map(Value::from)
}

/// The lowest 64 bits of an exact int, in `low`. Returns whether it is one of at most 127 bits.
pub extern "C" fn low_word(value: Borrowed, low: &mut i64) -> u64 {
    let number = value.as_small_int().map(i128::from).or_else(|| value.exact::<imugi_core::Int>()?.to_double_word());
    number.map(|number| *low = number as i64).is_some().into()
}

pub extern "C" fn box_unsigned(number: u64) -> Value {
    number.into()
}

/// `(left * right + term) % modulus`, for a positive modulus.
pub extern "C" fn multiply_modulo(left: i64, right: i64, term: i64, modulus: i64) -> i64 {
    (i128::from(left) * i128::from(right) + i128::from(term)).rem_euclid(modulus.into()) as i64
}
