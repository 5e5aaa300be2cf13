//! The builtins that are built inline, so that their arguments and results stay unboxed.

use std::mem::offset_of;

use imugi_core::{
    BaseObject, BinaryOp, Bool, BuiltinFunction, Complex, Dict, Enumerate, Float, Int, List, Module, Native, Object,
    Range, Special, Str, Tuple, Type, Value, name, native::Role,
};
use imugi_interpreter::body::{Op as Bytecode, seen};
use imugi_interpreter::cache;
use imugi_ir::{Condition, Effects, FloatUnaryOp, IntOp, Kinds, Node, Op, Repr, Width};
use imugi_types::{FrozenSet, Reversed, Set, Zip};

use super::Builder;
use super::emit::{LENGTH, OBJECT, indexed, region};
use super::items::length_region;
use super::specials::Expected;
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
        if instr.saw(seen::FAILED | seen::FAILED_AGAIN) || has_nans || instr.op != Bytecode::Call {
            0
        } else {
            instr.seen.get() & ARGUMENTS
        }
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
                match (function.native.name(), arguments) {
                    ("isinstance", &[value, classes]) => return self.is_instance(value, classes),
                    ("len", &[value]) if self.python_length(value) => return true,
                    (function @ ("getattr" | "hasattr" | "setattr"), &[subject, name, ref rest @ ..])
                        if let Some(Ok(known)) = self.value_of(name).map(Value::into_obj::<Str>) =>
                    {
                        // Only names that are interned for good are cached.
                        let name = self.constant(&known.to_name().into());
                        let helper = match (function, rest) {
                            ("getattr", []) => helpers::get_attribute as _,
                            ("getattr", [_]) => helpers::get_attribute_or as _,
                            ("hasattr", []) => helpers::has_attribute as _,
                            ("setattr", [_]) => helpers::set_attribute as _,
                            _ => return false,
                        };
                        let vm = self.pure(Op::Vm, &[]);
                        self.finish_by_calling(helper, &[&[vm, subject, name], rest].concat());
                        return true;
                    }
                    (name, _) => self.builtin(name, arguments),
                }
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

    /// Completes a call of `len` and returns true, if `__len__` is written in Python.
    fn python_length(&mut self, value: Node) -> bool {
        let vm = self.vm;
        let method = |class: &Type| cache::python_special(vm, class, Special::Len);
        let class =
            self.is_called_plainly().then(|| self.expect_class(value, |class| method(class).is_some())).flatten();
        class
            .and_then(|class| method(&class))
            .map(|method| self.call_expecting(Expected::Length, &method, &[value]))
            .is_some()
    }

    fn builtin(&mut self, name: &str, arguments: &[Node]) -> Option<Node> {
        Some(match (name, arguments, self.argument_profile()) {
            ("len", &[value], profile) => {
                let known = self.expect_class(value, |class| length_region(class).is_some());
                let is_unusual =
                    self.class_of(value).map(Object::to_obj).or_else(|| self.instr().subject_class(self.vm));
                let length = match known.and_then(|class| length_region(&class)) {
                    Some(region) => self.length(value, region),
                    None if profile == 0
                        || is_unusual.is_some_and(|class| {
                            !class.has_layout::<Set>()
                                && !class.has_layout::<FrozenSet>()
                                && !class.has_layout::<List>()
                        }) =>
                    {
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
            ("issubclass", &[derived, base], 1..)
                if self.value_of(base).is_some_and(|base| base.is_exactly::<Type>()) =>
            {
                let truth = self.ask(helpers::is_subclass as _, &[derived, base]);
                self.box_bool(truth)
            }
            ("chr", &[code], seen::INT_ARGUMENT) => {
                let code = self.unbox_int(code);
                let is_latin1 = self.compare_with(Condition::Below, code, 256);
                self.guard(is_latin1, Reason::Arithmetic);
                self.latin1_character(code)
            }
            ("divmod", &[left, right], seen::INT_ARGUMENT) => {
                let operands = [left, right].map(|operand| self.unbox_int(operand));
                let parts =
                    [self.int_arithmetic(BinaryOp::FloorDiv, operands)?, self.int_arithmetic(BinaryOp::Mod, operands)?];
                self.new_tuple(&parts)
            }
            ("iter", &[iterable], 1..) => self.expect_iterator(iterable)?,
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
            ("min" | "max", &[first, ref rest @ ..], profile @ (seen::INT_ARGUMENT | seen::FLOAT_ARGUMENT))
                if !rest.is_empty() =>
            {
                let are_ints = profile == seen::INT_ARGUMENT;
                let unbox =
                    |this: &mut Self, value| if are_ints { this.unbox_int(value) } else { this.unbox_float(value) };
                let first = unbox(self, first);
                let chosen = rest.iter().fold(first, |best, &other| {
                    let other = unbox(self, other);
                    let is_better =
                        self.compare(if name == "min" { Condition::Less } else { Condition::Greater }, other, best);
                    self.select(is_better, other, best)
                });
                if are_ints { self.box_int(chosen) } else { self.box_float(chosen) }
            }
            ("min" | "max", &[first, ref rest @ ..], NUMBERS) if !rest.is_empty() => {
                rest.iter().fold(first, |best, &other| {
                    let numbers = [other, best].map(|value| self.unbox_number(value));

                    self.guard_comparable(numbers);
                    let is_better = self.compare(
                        if name == "min" { Condition::Less } else { Condition::Greater },
                        numbers[0],
                        numbers[1],
                    );
                    let kept = self.fork(is_better);
                    self.join(other, kept, best)
                })
            }
            ("id", &[value], profile @ 1..) if profile & NUMBERS == 0 => {
                let hooks = self.address(&raw const imugi_core::ops::audit::HAS_HOOKS);
                let is_audited = self.load(hooks, 0, Width::U8, region::VOLATILE, Repr::Int);
                self.guard_not(is_audited, Reason::Callee);
                self.guard_no_number(value);
                let address = self.add_constant(value, 0);
                self.box_int(address)
            }
            ("round", &[value], seen::FLOAT_ARGUMENT) => self.round(name, value)?,
            ("ord", &[text], seen::OTHER_ARGUMENT) => {
                let code = self.character_code(text);
                self.box_int(code)
            }
            _ => return None,
        })
    }

    fn float_to_int(&mut self, number: Node) -> Node {
        let truncated = self.append(Op::FloatToInt, Repr::Int, &[number], Some(Reason::Arithmetic));
        self.box_int(truncated)
    }

    fn round(&mut self, name: &str, value: Node) -> Option<Node> {
        let rounding = helpers::rounding(name)?;
        let number = self.unbox_float(value);
        let whole = self.call_leaf(rounding, Effects::Pure, Repr::Float, &[number]);
        Some(self.float_to_int(whole))
    }

    fn math(&mut self, name: &str, arguments: &[Node]) -> Option<Node> {
        let profile = Some(self.argument_profile()).filter(|&profile| profile != 0 && profile & !NUMBERS == 0)?;
        let kernel = match (name, arguments) {
            ("floor" | "ceil" | "trunc", &[value]) if profile == seen::FLOAT_ARGUMENT => {
                return self.round(name, value);
            }
            ("sqrt" | "fabs", [_]) => None,
            ("atan2", [_, _]) => Some(helpers::atan2 as _),
            ("pow", [_, _]) => Some(helpers::float_power as _),
            (_, [_]) => Some(helpers::math_kernel(name)?),
            _ => return None,
        };
        let unbox =
            |&value| if profile == seen::FLOAT_ARGUMENT { self.unbox_float(value) } else { self.unbox_number(value) };
        let numbers: Vec<Node> = arguments.iter().map(unbox).collect();
        let result = match kernel {
            Some(kernel) => self.call_leaf(kernel, Effects::Pure, Repr::Float, &numbers),
            None => self.float_unary(if name == "sqrt" { FloatUnaryOp::Sqrt } else { FloatUnaryOp::Abs }, numbers[0]),
        };
        self.guard_finite(result);
        Some(self.box_float(result))
    }

    /// As `builtin_function`, for a receiver that is an instance of `owner`.
    pub(super) fn builtin_method(
        &mut self,
        owner: &Type,
        native: &'static Native,
        receiver: Node,
        arguments: &[Node],
    ) -> bool {
        let (is_list, may_speculate) =
            (owner.is(List::declared_type()), self.prunes && !self.instr().saw(seen::FAILED));
        let is_exact = self.class_of(receiver).is_some_and(|class| class.is(owner));
        let result = match (native.name(), arguments) {
            ("append", &[item]) if is_list => {
                self.append_item(receiver, item);
                self.constant(&Value::none())
            }
            ("__init__", []) if owner.is(BaseObject::declared_type()) => self.constant(&Value::none()),
            (name, []) if name.starts_with("is") && owner.is(Str::declared_type()) && is_exact => {
                return self.classify(native, receiver);
            }
            ("pop", []) if is_list && may_speculate => self.pop_item(receiver),
            (name @ ("keys" | "values" | "items"), []) if owner.is(Dict::declared_type()) && is_exact => {
                self.new_view(name, receiver)
            }
            ("get", &[key] | &[key, _])
                if owner.is(Dict::declared_type()) && may_speculate && self.has_inert_keys() =>
            {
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

    /// Whether the first argument of a method has not been seen to have a hash written in Python.
    fn has_inert_keys(&self) -> bool {
        self.instr().op != Bytecode::Call
            || self.instr().subject_class(self.vm).is_none_or(|class| class.slot(Special::Hash).is_native())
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

    pub(super) fn convert(&mut self, class: &Type, arguments: &[Node]) -> Option<Node> {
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
            [iterable, ref start @ ..] if is(Enumerate::declared_type()) && profile != 0 && start.len() <= 1 => {
                let start = match start.first() {
                    Some(&start) => {
                        self.class_of(start).is_some_and(|class| class.is(Int::declared_type())).then_some(start)?
                    }
                    None => self.constant(&0.into()),
                };
                let iterator = self.expect_iterator(iterable)?;
                self.new_object::<Enumerate>(&[
                    (offset_of!(Enumerate, index), region::ITERATOR, start),
                    (offset_of!(Enumerate, iterator), region::IMMUTABLE, iterator),
                ])
            }
            [_, _] | [_, _, _] if is(Zip::declared_type()) && profile != 0 => {
                self.new_zip(arguments, profile == seen::LIST_ARGUMENT)?
            }
            [value] if is(Type::declared_type()) => {
                self.expect_class(value, |class| !class.is(Int::declared_type()) && !class.is(Float::declared_type()));
                self.class_node(value)
            }
            [value] if is(Str::declared_type()) || is(Tuple::declared_type()) || is(Bool::declared_type()) => {
                self.expect_class(value, |known| known.is(class)).map(|_| value)?
            }
            [list] if is(Reversed::declared_type()) && profile == seen::LIST_ARGUMENT => self.new_reversed(list),
            [] if is(List::declared_type()) => self.new_list(&[]),
            [] if is(Dict::declared_type()) => self.new_dict(&[])?,
            _ => return None,
        })
    }
}
