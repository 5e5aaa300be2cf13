//! The routines that are built inline.

use std::mem::offset_of;

use imugi_bytecode::operand::{conversion, function_attribute};
use imugi_core::{
    BoundMethod, BuiltinFunction, CellObject, Dict, Header, List, MethodDescriptor, MethodWrapper, Object, Slice,
    SlotWrapper, Special, Str, Tuple, Type, Value, name, type_flags,
};
use imugi_interpreter::body::{Instr, Op as Bytecode, seen};
use imugi_interpreter::runtime::Routine;
use imugi_interpreter::{Code, Coroutine, Function, Generator, GeneratorState, YieldedValue, cache};
use imugi_ir::{Condition, IntOp, Node, Repr, Width};

use super::items::length_region;
use super::objects::tuple_item;
use super::{Builder, OBJECT, region};
use crate::exit::Reason;

/// The most arguments that `*` is spread into.
const MAX_SPREAD: usize = 8;

impl Builder<'_> {
    pub(super) fn runtime(&mut self, instr: &Instr, inputs: &[Node]) {
        let (vm, none) = (self.vm, self.constant(&Value::none()));
        let result = match (instr.routine(), inputs) {
            (Routine::BuildSlice, _) => {
                let offsets = [offset_of!(Slice, start), offset_of!(Slice, stop), offset_of!(Slice, step)];
                let fields = [0, 1, 2]
                    .map(|index| (offsets[index], region::IMMUTABLE, inputs.get(index).copied().unwrap_or(none)));
                Some(self.new_object::<Slice>(&fields))
            }
            (Routine::GetSlice, &[list, start, stop]) if self.expect_type::<List>(list) => {
                return self.alternatives(vec![()], true, |this, ()| this.slice_list(list, [start, stop, none]));
            }
            (Routine::BuildDict, _) => {
                let items: Option<Vec<_>> =
                    inputs.chunks_exact(2).map(|item| Some((self.value_of(item[0])?, item[1]))).collect();
                items.and_then(|items| self.new_dict(&items))
            }
            (Routine::SetItem, &[dict, key, value]) if self.expect_type::<Dict>(dict) => {
                return self.alternatives(vec![()], true, |this, ()| this.store_in_dict(dict, key, value));
            }
            (Routine::Format, &[text]) => self.expect_type::<Str>(text).then_some(text),
            (Routine::Convert, &[text, how])
                if self.value_of(how).and_then(|how| how.as_small_int()) == Some(conversion::STR.into()) =>
            {
                self.expect_type::<Str>(text).then_some(text)
            }
            (Routine::MakeFunction, &[code, _]) => self.new_function(code),
            (Routine::SetFunctionAttribute, &[value, function, which]) => {
                self.set_function_attribute(function, which, value)
            }
            (Routine::ContextMethod, &[manager, which]) => {
                let names = [name!("__enter__"), name!("__exit__"), name!("__aenter__"), name!("__aexit__")];
                let name = names[self.value_of(which).and_then(|which| which.as_small_int()).unwrap_or(0) as usize % 4];
                let find = |class: &Type| {
                    class.lookup(vm, name).filter(|method| {
                        method.is_exactly::<Function>()
                            || method.exact::<MethodDescriptor>().is_some_and(|method| class.is_subtype(method.owner))
                    })
                };
                let method = self.expect_class(manager, |class| find(class).is_some()).and_then(|class| find(&class));
                method.map(|method| self.bind_method(&method, manager))
            }
            (Routine::MergeKeywords, &[keywords, mapping, _]) if self.may_speculate() => {
                self.merge_keywords(keywords, mapping).then_some(none)
            }
            (Routine::CallUnpacked, &[callable, arguments, ref keywords @ ..]) => {
                let Some(arguments) = self.spread_arguments(arguments, keywords.first().copied()) else {
                    return self.generic();
                };
                return self.call_with(callable, &arguments);
            }
            (Routine::Raise, &[raised]) if self.stops_loop(raised) => return,
            (Routine::BeginHandling, &[exception]) => {
                let old = self.exchange_handled(exception);
                let is_bound = self.is_bound(old);
                Some(self.choose(is_bound, |_| old, |_| none))
            }
            (Routine::EndHandling, &[old]) => {
                self.exchange_handled(old);
                Some(none)
            }
            (Routine::Matches, &[clause, exception]) => {
                self.matches_clause(clause, exception).map(|truth| self.box_bool(truth))
            }
            (Routine::MatchClass, &[subject, class, ..])
                if self.value_of(class).is_some_and(|class| class.is_exactly::<Type>()) && self.may_speculate() =>
            {
                let truth = self.remembered_instance(subject, class);
                let other = self.fork(truth);
                self.generic();
                self.path = other;
                Some(none)
            }
            (Routine::Awaitable, &[coroutine, _])
                if self.may_speculate() && self.expect_type::<Coroutine>(coroutine) =>
            {
                // One that has not started is not being awaited already.
                let is_new = self.has_state(coroutine, GeneratorState::Created);
                self.guard(is_new, Reason::Type);
                Some(coroutine)
            }
            (Routine::YieldFromIterator, &[iterable, _]) => {
                let method = |class: &Type| cache::python_special(vm, class, Special::Iter);
                match self
                    .expect_class(iterable, |class| class.is(Generator::declared_type()) || method(class).is_some())
                    .map(|class| method(&class))
                {
                    Some(Some(method)) => return self.call_special(&method, &[iterable]),
                    generator => generator.map(|_| iterable),
                }
            }
            (Routine::IsSequence | Routine::IsMapping, &[subject]) => {
                let flag =
                    if instr.routine() == Routine::IsSequence { type_flags::SEQUENCE } else { type_flags::MAPPING };
                let (class, flag) = (self.class_node(subject), self.int(flag as i64));
                let flags = self.load_word(class, Type::FLAGS_OFFSET, region::RUNTIME, Repr::Int);
                let bit = self.int_op(IntOp::And, flags, flag);
                let truth = self.compare_with(Condition::NotEqual, bit, 0);
                Some(self.box_bool(truth))
            }
            (Routine::Length, &[subject]) => {
                let region = self
                    .expect_class(subject, |class| length_region(class).is_some())
                    .and_then(|class| length_region(&class));
                region.map(|region| self.length(subject, region)).map(|length| self.box_int(length))
            }
            (Routine::WrapYielded, &[value]) => {
                Some(self.new_object::<YieldedValue>(&[(offset_of!(YieldedValue, value), region::IMMUTABLE, value)]))
            }
            _ => None,
        };
        result.map(|result| self.finish(result)).unwrap_or_else(|| self.generic());
    }

    fn expect_type<T: Object>(&mut self, value: Node) -> bool {
        self.expect_class(value, |class| class.is(T::declared_type())).is_some()
    }

    fn guard_empty(&mut self, dict: Node) {
        self.require_type::<Dict>(dict);
        let length = self.length(dict, region::RUNTIME);
        let is_empty = self.compare_with(Condition::Equal, length, 0);
        self.guard(is_empty, Reason::Callee);
    }

    /// Builds `**mapping` without a call, if it adds nothing or is all of the next instruction's keywords.
    fn merge_keywords(&mut self, keywords: Node, mapping: Node) -> bool {
        let (body, index) = (self.scope.body, self.scope.index);
        let is_routine = |index: usize, routine| {
            body.instrs[index].op == Bytecode::Runtime && body.instrs[index].routine() == routine
        };
        let is_alone = is_routine(index + 1, Routine::CallUnpacked)
            && self.keys.get(&keywords).is_some_and(|keys| keys.is_empty())
            && is_routine(index - 1, Routine::BuildDict);
        if is_alone {
            // The call only reads its keywords, so they need no copy.
            self.require_type::<Dict>(mapping);
            self.assign(body.list(self.instr())[0], mapping);
        } else if !self.instr().saw(seen::KEYWORDS) {
            self.guard_empty(mapping);
        }
        is_alone || !self.instr().saw(seen::KEYWORDS)
    }

    /// The items of `*tuple` and the values of `**keywords`, if their number and the keys can be foreseen.
    fn spread_arguments(&mut self, tuple: Node, keywords: Option<Node>) -> Option<Vec<Node>> {
        let names = keywords.and_then(|keywords| self.keys.get(&keywords).cloned());
        (self.may_speculate() && (names.is_some() || !self.instr().saw(seen::KEYWORDS))).then_some(())?;
        let mut arguments = self.known_items(tuple).or_else(|| {
            let count = self.instr().tag().filter(|&count| count <= MAX_SPREAD)?;
            self.require_type::<Tuple>(tuple);
            let length = self.length(tuple, region::IMMUTABLE);
            let is_same = self.compare_with(Condition::Equal, length, count as i64);
            self.guard(is_same, Reason::Callee);
            Some((0..count).map(|index| self.load_word(tuple, tuple_item(index), region::IMMUTABLE, OBJECT)).collect())
        })?;
        let Some((dict, names)) = keywords.zip(names.filter(|names| !names.is_empty())) else {
            keywords.inspect(|&keywords| self.guard_empty(keywords));
            return Some(arguments);
        };
        let end = self.dict_end(dict);
        let is_as_long = self.compare_with(Condition::Equal, end, names.len() as i64);
        self.guard(is_as_long, Reason::Callee);
        for (position, name) in names.items().iter().enumerate() {
            let position = self.int(position as i64);
            let [key, value] = self.dict_entry(dict, position);
            let is_same = self.is_value(key, name);
            self.guard(is_same, Reason::Callee);
            self.guard_bound(value);
            arguments.push(value);
        }
        self.constant(names.as_value());
        // SAFETY: the unit has just taken a reference to it.
        self.scope.spread_names = Some(unsafe { &*std::ptr::from_ref(&*names) });
        Some(arguments)
    }

    /// Binds a Python function, or a builtin method that accepts the receiver.
    pub(super) fn bind_method(&mut self, method: &Value, receiver: Node) -> Node {
        let (function, immutable) = (self.constant(method), |offset, value| (offset, region::IMMUTABLE, value));
        let bound = if let Some(builtin) = method.exact::<MethodDescriptor>() {
            let native = immutable(offset_of!(BuiltinFunction, native), self.address(builtin.native));
            self.new_object::<BuiltinFunction>(&[native, immutable(offset_of!(BuiltinFunction, receiver), receiver)])
        } else if method.is_exactly::<SlotWrapper>() {
            self.new_object::<MethodWrapper>(&[
                immutable(offset_of!(MethodWrapper, descriptor), function),
                immutable(offset_of!(MethodWrapper, receiver), receiver),
            ])
        } else {
            self.new_object::<BoundMethod>(&[
                immutable(offset_of!(BoundMethod, function), function),
                immutable(offset_of!(BoundMethod, receiver), receiver),
            ])
        };
        self.bound.insert(bound, (method.clone(), receiver));
        bound
    }

    /// The body of a constant code object, and how many cells its closure takes.
    fn body_of(&mut self, code: Node) -> Option<(Node, usize)> {
        let code = self.value_of(code)?.into_obj::<Code>().ok()?;
        let body = code.body(self.vm, false).inspect_err(|_| drop(self.vm.take_exception())).ok()?;
        Some((self.address(body), code.free_count()))
    }

    fn new_function(&mut self, code: Node) -> Option<Node> {
        let (globals, builtins) = (self.scope.globals.clone(), self.scope.builtins.clone());
        let (body, free_count) =
            self.body_of(code).filter(|_| self.may_speculate() && globals.as_value().is_exactly::<Dict>())?;
        self.guard_function_field(offset_of!(Function, globals), globals.as_value());
        self.guard_function_field(offset_of!(Function, builtins), &builtins);
        let (null, zero) = (self.null(), self.int(0));
        let field = |offset| match offset {
            offset if offset == offset_of!(Function, globals) => (region::IMMUTABLE, self.constant(globals.as_value())),
            offset if offset == offset_of!(Function, builtins) => (region::IMMUTABLE, self.constant(&builtins)),
            offset if offset == offset_of!(Function, closure) => (region::IMMUTABLE, null),
            offset if offset == offset_of!(Function, code) => (region::RUNTIME, code),
            offset if offset == offset_of!(Function, body) => {
                (region::RUNTIME, if free_count == 0 { body } else { zero })
            }
            offset if offset == offset_of!(Function, module) => {
                (region::RUNTIME, self.read_binding(&globals, name!("__name__")).unwrap_or(null))
            }
            offset if offset == offset_of!(Function, is_watched) => (region::RUNTIME, zero),
            _ => (region::RUNTIME, null),
        };
        let offsets = (size_of::<Header>()..size_of::<Function>()).step_by(size_of::<Value>());
        let fields: Vec<_> =
            offsets.clone().zip(offsets.map(field)).map(|(offset, (region, value))| (offset, region, value)).collect();
        Some(self.new_object::<Function>(&fields))
    }

    /// Fills in a function that the unit has just made.
    fn set_function_attribute(&mut self, function: Node, which: Node, value: Node) -> Option<Node> {
        let (code, items) =
            (self.initial_field::<Function>(function, offset_of!(Function, code))?, self.known_items(value)?);
        let (offset, region) = match self.value_of(which)?.as_small_int()? as u32 {
            function_attribute::DEFAULTS => (offset_of!(Function, defaults), region::RUNTIME),
            function_attribute::CLOSURE => {
                let (body, _) =
                    self.body_of(code).filter(|&(_, free_count)| free_count == items.len() && free_count > 0)?;
                items.into_iter().for_each(|cell| self.require_type::<CellObject>(cell));
                self.store(function, offset_of!(Function, body), Width::Word, region::RUNTIME, body);
                (offset_of!(Function, closure), region::IMMUTABLE)
            }
            _ => return None,
        };
        self.store(function, offset, Width::Word, region, value);
        Some(function)
    }
}
