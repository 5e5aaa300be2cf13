//! The builtins that are built inline, so that their arguments and results stay unboxed.

use std::mem::offset_of;

use imugi_core::{
    BuiltinFunction, Complex, Dict, Enumerate, Float, Int, List, Module, Native, Object, Range, Special, Str, Tuple,
    Type, Value,
};
use imugi_core::{name, native::Role};
use imugi_interpreter::body::seen;
use imugi_ir::{Condition, Effects, FloatUnaryOp, IntOp, Kinds, Node, Op, Repr, Width};

use super::Builder;
use super::emit::{LENGTH, OBJECT, indexed, region};
use super::items::length_region;
use crate::exit::Reason;
use crate::helpers;

const ARGUMENTS: u16 =
    seen::INT_ARGUMENT | seen::FLOAT_ARGUMENT | seen::LIST_ARGUMENT | seen::COMPLEX_ARGUMENT | seen::OTHER_ARGUMENT;
const NUMBERS: u16 = seen::INT_ARGUMENT | seen::FLOAT_ARGUMENT;

impl Builder<'_> {
    /// The kinds of argument to expect, or 0 if the call should not speculate.
    fn argument_profile(&self) -> u16 {
        let instr = self.instr();
        let has_nans = self.scope.body.makes_nans.get() && instr.saw(seen::FLOAT_ARGUMENT);
        if instr.saw(seen::FAILED | seen::FAILED_AGAIN) || has_nans { 0 } else { instr.seen.get() & ARGUMENTS }
    }

    fn select(&mut self, condition: Node, if_true: Node, if_false: Node) -> Node {
        self.append(Op::Select, self.graph[if_true].repr, &[condition, if_true, if_false], None)
    }

    fn finish_with(&mut self, result: Option<Node>) -> bool {
        result.inspect(|&result| self.finish(result)).is_some()
    }

    /// Completes the call and returns true, or builds nothing.
    pub(super) fn builtin_function(&mut self, function: &BuiltinFunction, arguments: &[Node]) -> bool {
        let module = function
            .receiver
            .exact::<Module>()
            .filter(|_| function.native.role == Role::Function)
            .map(|module| module.dict(self.vm));
        let result = match module {
            Some(dict) if dict.address() == self.vm.builtins().address() => {
                self.builtin(function.native.name(), arguments)
            }
            Some(dict)
                if dict
                    .get_str(name!("__name__"))
                    .as_ref()
                    .and_then(Value::exact::<Str>)
                    .is_some_and(|name| name.is("math")) =>
            {
                self.math(function.native.name(), arguments)
            }
            _ => None,
        };
        self.finish_with(result)
    }

    fn builtin(&mut self, name: &str, arguments: &[Node]) -> Option<Node> {
        Some(match (name, arguments, self.argument_profile()) {
            ("len", &[value], profile) => {
                let known = self.class_of(value).or((profile == seen::LIST_ARGUMENT).then(List::type_object));
                let length = match known.and_then(|class| Some((class, length_region(class)?))) {
                    Some((class, region)) => {
                        self.require_class(value, class);
                        self.length(value, region)
                    }
                    None if profile == 0 || known.is_some_and(|class| !class.slot(Special::Len).is_native()) => {
                        return None;
                    }
                    None => {
                        let vm = self.pure(Op::Vm, &[]);
                        let length =
                            self.call_leaf(helpers::builtin_len as _, Effects::Writes(0), Repr::Int, &[vm, value]);
                        self.guard_answer(length);
                        length
                    }
                };
                self.box_int(length)
            }
            ("isinstance", &[value, class], 1..) => self.is_instance(value, class)?,
            ("abs", &[value], seen::INT_ARGUMENT) => {
                let (number, zero) = (self.unbox_int(value), self.int(0));
                let (negated, is_negative) =
                    (self.checked(IntOp::Sub, zero, number), self.compare(Condition::Less, number, zero));
                let magnitude = self.select(is_negative, negated, number);
                self.box_int(magnitude)
            }
            ("abs", &[value], seen::FLOAT_ARGUMENT) => {
                let number = self.unbox_float(value);
                let magnitude = self.float_unary(FloatUnaryOp::Abs, number);
                self.box_float(magnitude)
            }
            ("abs", &[value], seen::COMPLEX_ARGUMENT) => {
                let parts = self.complex_parts(value);
                let magnitude = self.call_leaf(helpers::hypot as _, Effects::Pure, Repr::Float, &parts);
                self.guard_finite(magnitude);
                self.box_float(magnitude)
            }
            ("min" | "max", &[first, second], profile @ (seen::INT_ARGUMENT | seen::FLOAT_ARGUMENT)) => {
                let are_ints = profile == seen::INT_ARGUMENT;
                let [first, second] =
                    [first, second].map(|value| if are_ints { self.unbox_int(value) } else { self.unbox_float(value) });
                let is_second =
                    self.compare(if name == "min" { Condition::Less } else { Condition::Greater }, second, first);
                let chosen = self.select(is_second, second, first);
                if are_ints { self.box_int(chosen) } else { self.box_float(chosen) }
            }
            ("ord", &[text], seen::OTHER_ARGUMENT) => {
                self.require_ascii(text);
                let length = self.length(text, region::IMMUTABLE);
                let is_single = self.compare_with(Condition::Equal, length, 1);
                self.guard(is_single, Reason::Type);
                let code = self.load(text, size_of::<Str>(), Width::U8, region::IMMUTABLE, Repr::Int);
                self.box_int(code)
            }
            _ => return None,
        })
    }

    fn is_instance(&mut self, value: Node, classes: Node) -> Option<Node> {
        let (vm, classes) = (self.vm, self.value_of(classes)?);
        let classes = classes.exact::<Tuple>().map_or(std::slice::from_ref(&classes), Tuple::items);
        let classes = classes.iter().map(Value::exact::<Type>).collect::<Option<Vec<_>>>()?;
        if let Some(known) = self.class_of(value).filter(|known| known.has_honest_class(vm)) {
            self.watch_class(known);
            return Some(self.constant(&classes.iter().any(|class| known.is_subtype(class)).into()));
        }
        let mut truth = self.int(0);
        for class in classes {
            let arguments = [self.pure(Op::Vm, &[]), value, self.constant(&class.into())];
            let answer = self.call_leaf(helpers::is_instance as _, Effects::Writes(0), Repr::Int, &arguments);
            self.guard_answer(answer);
            let is_member = self.compare_with(Condition::NotEqual, answer, 0);
            truth = self.int_op(IntOp::Or, truth, is_member);
        }
        Some(self.box_bool(truth))
    }

    fn float_to_int(&mut self, number: Node) -> Node {
        let truncated = self.append(Op::FloatToInt, Repr::Int, &[number], Some(Reason::Arithmetic));
        self.box_int(truncated)
    }

    fn math(&mut self, name: &str, arguments: &[Node]) -> Option<Node> {
        let (&[argument], profile @ 1..) = (arguments, self.argument_profile()) else { return None };
        let kernel = helpers::math_kernel(name);
        if profile & !NUMBERS != 0
            || kernel.is_none() && !matches!((name, profile), ("sqrt" | "fabs", _) | ("floor", seen::FLOAT_ARGUMENT))
        {
            return None;
        }
        let number =
            if profile == seen::FLOAT_ARGUMENT { self.unbox_float(argument) } else { self.unbox_number(argument) };
        let result = match (name, kernel) {
            (_, Some(kernel)) => self.call_leaf(kernel, Effects::Pure, Repr::Float, &[number]),
            ("sqrt", _) => self.float_unary(FloatUnaryOp::Sqrt, number),
            ("fabs", _) => self.float_unary(FloatUnaryOp::Abs, number),
            _ => {
                let whole = self.call_leaf(helpers::floor as _, Effects::Pure, Repr::Float, &[number]);
                return Some(self.float_to_int(whole));
            }
        };
        self.guard_finite(result);
        Some(self.box_float(result))
    }

    /// As `builtin_function`, for a receiver that is an instance of `owner`.
    pub(super) fn builtin_method(&mut self, owner: &Type, native: &Native, receiver: Node, arguments: &[Node]) -> bool {
        let (is_list, may_speculate) =
            (owner.is(List::declared_type()), self.prunes && !self.instr().saw(seen::FAILED));
        let is_exact = self.class_of(receiver).is_some_and(|class| class.is(owner));
        let result = match (native.name(), arguments) {
            ("append", &[item]) if is_list => {
                self.append_item(receiver, item);
                self.constant(&Value::none())
            }
            ("pop", []) if is_list && may_speculate => self.pop_item(receiver),
            ("get", &[key] | &[key, _]) if owner.is(Dict::declared_type()) && is_exact && may_speculate => {
                let value = self.peek_item(receiver, key);
                let is_absent = self.is_kind(value, Kinds::NULL);
                let (present, default) =
                    (self.fork(is_absent), arguments.get(1).copied().unwrap_or_else(|| self.constant(&Value::none())));
                self.finish(default);
                self.path = present;
                value
            }
            _ => return false,
        };
        self.finish_with(Some(result))
    }

    fn pop_item(&mut self, list: Node) -> Node {
        let length = self.length(list, region::LIST);
        let is_empty = self.compare_with(Condition::Equal, length, 0);
        self.guard_not(is_empty, Reason::Bounds);
        let (items, last) = (self.list_items(list), self.add_constant(length, -1));
        self.store(list, LENGTH, Width::Size, region::LIST, last);
        self.append(Op::Take(indexed(0, Width::Word, region::LIST_ITEM)), OBJECT, &[items, last], None)
    }

    fn new_range(&mut self, arguments: &[Node]) -> Node {
        let [zero, one] = [0, 1].map(|number| self.constant(&Value::from(number)));
        let boxed = match *arguments {
            [stop] => [zero, stop, one],
            [start, stop] => [start, stop, one],
            _ => [arguments[0], arguments[1], arguments[2]],
        };
        let [start, stop, step] = boxed.map(|value| {
            let number = self.unbox_int(value);
            self.guard_magnitude(number, 60);
            number
        });
        let (is_zero, is_backward) =
            (self.compare_with(Condition::Equal, step, 0), self.compare_with(Condition::Less, step, 0));
        self.guard_not(is_zero, Reason::Arithmetic);
        // The length is the distance over the step's magnitude, rounded up.
        let zero = self.int(0);
        let [ahead, behind, reversed] =
            [(stop, start), (start, stop), (zero, step)].map(|(left, right)| self.int_op(IntOp::Sub, left, right));
        let (distance, stride) = (self.select(is_backward, behind, ahead), self.select(is_backward, reversed, step));
        let slack = self.add_constant(stride, -1);
        let rounded = self.int_op(IntOp::Add, distance, slack);
        let count = self.int_op(IntOp::FloorDiv, rounded, stride);
        let is_empty = self.compare(Condition::Less, count, zero);
        let count = self.select(is_empty, zero, count);
        let offsets =
            [offset_of!(Range, start), offset_of!(Range, stop), offset_of!(Range, step), offset_of!(Range, length)];
        let fields = offsets.into_iter().zip([start, stop, step, count]);
        let fields: Vec<_> = fields
            .map(|(offset, number)| {
                (offset, region::IMMUTABLE, self.append(Op::TagInt, Repr::Object(Kinds::INT), &[number], None))
            })
            .collect();
        self.new_object::<Range>(&fields)
    }

    fn convert(&mut self, class: &Type, arguments: &[Node]) -> Option<Node> {
        let (profile, is) = (self.argument_profile(), |builtin: &Type| class.is(builtin));
        let are_numbers = profile != 0 && profile & !NUMBERS == 0;
        Some(match *arguments {
            [_] | [_, _] | [_, _, _] if is(Range::declared_type()) && profile == seen::INT_ARGUMENT => {
                self.new_range(arguments)
            }
            [value] if is(Int::declared_type()) && profile == seen::INT_ARGUMENT => {
                self.unbox_int(value);
                value
            }
            [value] if is(Int::declared_type()) && profile == seen::FLOAT_ARGUMENT => {
                let number = self.unbox_float(value);
                self.float_to_int(number)
            }
            [value] if is(Float::declared_type()) && are_numbers => {
                let number = self.unbox_number(value);
                self.box_float(number)
            }
            [real, imag] if is(Complex::declared_type()) && are_numbers => {
                let [real, imag] = [real, imag].map(|part| self.unbox_number(part));
                self.new_complex(real, imag)
            }
            [list] if is(Enumerate::declared_type()) && profile == seen::LIST_ARGUMENT => {
                let (iterator, zero) = (self.new_iterator(list, List::type_object()), self.constant(&0.into()));
                self.new_object::<Enumerate>(&[
                    (offset_of!(Enumerate, index), region::ITERATOR, zero),
                    (offset_of!(Enumerate, iterator), region::IMMUTABLE, iterator),
                ])
            }
            [value] if is(Type::declared_type()) => {
                let known = self.class_of(value)?;
                self.watch_class(known)
            }
            _ => return None,
        })
    }

    /// Completes a call of a class that has no Python `__init__` to inline.
    pub(super) fn call_class(&mut self, class: &Type, arguments: &[Node]) {
        let names = self.keyword_names();
        let result = if names.is_none() { self.convert(class, arguments) } else { None };
        if self.finish_with(result) {
            return;
        }
        match class.class().slot(Special::Call).native().filter(|_| !class.class().is_heap_type()) {
            Some(call) => {
                let receiver = self.constant(&class.into());
                self.call_native(call, receiver, arguments, names);
            }
            None => self.generic(),
        }
    }
}
