//! Calls: inlined, direct to compiled code or a builtin, or generic.

use std::mem::offset_of;

use imugi_bytecode::flags;
use imugi_core::native::Role;
use imugi_core::watch::Fact;
use imugi_core::{
    BaseObject, BoundMethod, BuiltinFunction, Dict, List, MethodDescriptor, Module, Native, Obj, Object, SlotWrapper,
    Special, Str, Tuple, Type, Value, Vm, name,
};
use imugi_interpreter::body::{Body, Op as Bytecode, seen};
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::{Function, cache, tier};
use imugi_ir::{Condition, Effects, Kinds, Node, Op, Repr, StateId, Width};

use super::emit::{NULLABLE, OBJECT, place, region, register_place};
use super::objects::MAX_INLINE_TUPLE;
use super::specials::Expected;
use super::{Builder, MAX_INLINE_DEPTH, Path, Scope, flow};
use crate::exit::Reason;
use crate::helpers;
use crate::observer::Decision;

/// The most instructions in an inlined function, without a loop and with one.
const MAX_INLINED: [usize; 2] = [90, 30];

/// Inlining this many instructions costs about what a call does.
const TINY: usize = 8;
/// A function that has had less than this fraction of the calls that make one hot is not inlined.
const WARM_SHARE: i32 = 20;

/// A Python function to call, with a value for each parameter.
pub struct Callee {
    function: Node,
    pub body: &'static Body,
    parameters: Vec<Node>,
}

/// How many of a body's instructions inlining would build.
fn inlined_size(body: &Body) -> usize {
    body.instrs.iter().position(|instr| instr.op == Bytecode::ReturnGenerator).unwrap_or(body.instrs.len())
}

/// Whether a body, which may be null, is small and simple enough to inline.
pub fn is_inlinable(body: *const Body) -> bool {
    // SAFETY: callers pass a live function's body.
    unsafe { body.as_ref() }.filter(|body| !body.is_watched()).is_some_and(|body| {
        let size = inlined_size(body);
        let is_generator = size < body.instrs.len();
        // A handler needs a real frame for its traceback.
        is_generator
            || size <= MAX_INLINED[usize::from(flow::has_loop(body))]
                && (0..size).all(|index| flow::hot_handler(body, index).is_none())
    })
}

impl Builder<'_> {
    pub(super) fn keyword_names(&self) -> Option<&'static Tuple> {
        let instr = self.instr();
        self.scope.spread_names.or_else(|| {
            (instr.op == Bytecode::Call).then(|| self.scope.body.constant(instr.args[1]))?.as_ref()?.exact()
        })
    }

    /// The default that has this many after it, of a function that is not known yet.
    fn load_default(&mut self, function: Node, later: usize) -> Option<Node> {
        self.may_speculate().then_some(())?;
        let defaults = self.load_word(function, offset_of!(Function, defaults), region::RUNTIME, NULLABLE);
        self.guard_bound(defaults);
        let length = self.length(defaults, region::IMMUTABLE);
        let index = self.add_constant(length, -1 - later as i64);
        let is_within = self.compare(Condition::Below, index, length);
        self.guard(is_within, Reason::Callee);
        Some(self.tuple_item(defaults, index))
    }

    /// Binds the arguments now, if that is sure to succeed.
    fn bind(&mut self, function: Node, body: &'static Body, arguments: &[Node]) -> Option<Callee> {
        let (code, names) = (body.code(), self.keyword_names().map_or(&[][..], Tuple::items));
        let (given, named) = arguments.split_at(arguments.len() - names.len());
        let (positional, count) =
            (code.fields.argcount as usize, (code.fields.argcount + code.fields.kwonlyargcount) as usize);
        let (given, rest) = given.split_at(given.len().min(positional));
        if rest.len() > if code.has_flag(flags::VARARGS) { MAX_INLINE_TUPLE } else { 0 } {
            return None;
        }
        let mut slots: Vec<Option<Node>> = (0..count).map(|index| given.get(index).copied()).collect();
        let mut extra = Vec::new();
        for (name, &value) in names.iter().filter_map(Value::exact::<Str>).zip(named) {
            match (code.fields.posonlyargcount as usize..count).find(|&index| code.variable_name(index).equals(name)) {
                Some(index) => slots[index].replace(value).is_none().then_some(())?,
                None => code.has_flag(flags::VARKEYWORDS).then(|| extra.push((name.to_value(), value)))?,
            }
        }
        let known = self.value_of(function).and_then(|function| function.into_obj::<Function>().ok());
        // `eval` takes its caller's builtins from the compiled frame.
        known.as_ref().is_none_or(|known| known.builtins.is(&self.scope.builtins)).then_some(())?;
        for index in (0..count).filter(|&index| slots[index].is_none()).collect::<Vec<_>>() {
            let Some(known) = known.as_ref() else {
                slots[index] = Some(self.load_default(function, positional.checked_sub(index + 1)?)?);
                continue;
            };
            slots[index] = Some(if index < positional {
                let defaults = known.defaults.get()?;
                self.constant(&defaults.items()[(index + defaults.len()).checked_sub(positional)?])
            } else {
                self.read_binding(&*known.kwdefaults.get()?, code.variable_name(index))?
            });
        }
        let mut parameters: Vec<Node> = slots.into_iter().flatten().collect();
        parameters.extend(code.has_flag(flags::VARARGS).then(|| self.new_tuple(rest)));
        if code.has_flag(flags::VARKEYWORDS) {
            parameters.push(self.new_dict(&extra)?);
        }
        self.constant(&code.into());
        Some(Callee { function, body, parameters })
    }

    pub(super) fn bind_constant(&mut self, function: &Function, arguments: &[Node]) -> Option<Callee> {
        // SAFETY: the function is held as a constant, and keeps its bodies.
        let body = unsafe { &*std::ptr::from_ref(function.existing_body(self.vm)?) };
        function.is_watched.set(true);
        self.watch(function.address(), Fact::Other);
        let function = self.constant(&function.into());
        self.bind(function, body, arguments)
    }

    pub(super) fn should_inline(&self, body: &Body) -> bool {
        let recursions = self.scope.active.iter().filter(|&&active| std::ptr::eq(active, body)).count();
        let keeps_failing = body.instrs.iter().any(|instr| instr.op == Bytecode::Return && instr.saw(seen::FAILED));

        self.prunes
            && is_inlinable(body)
            && (inlined_size(body) <= TINY || self.is_warm(body))
            && !keeps_failing
            && recursions < 2
            && self.has_room_for(inlined_size(body))
    }

    /// Whether a function is called often enough to be part of what makes this code hot.
    fn is_warm(&self, body: &Body) -> bool {
        let enough = crate::Jit::of(self.vm).hot_calls / i64::from(WARM_SHARE);
        let loops_are_hot = || body.entry_points.iter().any(|entry| entry.compilations.get() > 0);
        self.hunch(body.entry_points[0].visits() >= enough || loops_are_hot())
    }

    pub(super) fn has_room_for(&self, size: usize) -> bool {
        self.scope.active.len() <= MAX_INLINE_DEPTH
            && size <= self.inline_budget
            && (size <= TINY || self.graph.nodes.len() < super::LARGE_GRAPH)
    }

    /// The globals of the module that a body was written in. Code that is not a constant function's checks them.
    fn likely_globals(&self, body: &Body) -> Obj<Dict> {
        let file = body.code().filename.get();
        let is_home = |dict: &Obj<Dict>| {
            dict.get_str(name!("__file__")).is_some_and(|other| other.exact().is_some_and(|other| file.equals(other)))
        };
        let mut modules =
            self.vm.modules().iter().filter_map(|(_, module)| Some(module.exact::<Module>()?.dict(self.vm)));
        let is_foreign = !file.equals(&self.scope.body.code().filename.get());
        is_foreign.then(|| modules.find(is_home)).flatten().unwrap_or_else(|| self.scope.globals.clone())
    }

    /// A scope for inlining a body at the current instruction.
    pub(super) fn inner_scope(&mut self, body: &'static Body, function: Node, continuation: Continuation) -> Scope {
        self.note(Decision::Inlined(std::ptr::from_ref(body) as usize));
        let known = self.value_of(function).and_then(|function| function.into_obj::<Function>().ok());
        let guess = || (self.likely_globals(body), self.scope.builtins.clone());
        let (globals, builtins) =
            known.map_or_else(guess, |function| (function.globals.clone(), function.builtins.clone()));
        let mut scope = Scope::new(body, function, globals, builtins);
        scope.active.extend(&self.scope.active);
        (scope.caller, scope.continuation) = (Some(self.snapshot()), continuation);
        scope
    }

    /// Builds the callee in place. Gives its result, unless it never returns.
    pub(super) fn inline(&mut self, callee: Callee, continuation: Continuation, expected: Expected) -> Option<Node> {
        self.inline_budget -= inlined_size(callee.body);
        let scope = Scope {
            expected,
            ends_loop: self.instr().op == Bytecode::ForIter,
            ..self.inner_scope(callee.body, callee.function, continuation)
        };
        let mut registers = callee.parameters;
        registers.resize(callee.body.register_count, self.null());
        let (caller, registers) =
            (std::mem::replace(&mut self.scope, scope), std::mem::replace(&mut self.path.registers, registers));
        self.function_from(0);
        let Scope { returns, raises, yields: stops, .. } = std::mem::replace(&mut self.scope, caller);
        self.come_back(raises, registers.clone()).inspect(|_| self.unwind());
        self.come_back(stops, registers.clone())
            .inspect(|_| self.jump(flow::jump_target(self.scope.body, self.scope.index)));
        self.come_back(returns, registers)
    }

    /// Continues with the caller's registers, on the paths that have left an inlined body. Gives what they bring.
    pub(super) fn come_back(&mut self, paths: Vec<Path>, registers: Vec<Node>) -> Option<Node> {
        self.graph.origin = self.scope.state.unwrap_or(StateId::NONE);
        let classes: Vec<_> = paths.iter().map(|path| self.class_on(path, path.registers[0])).collect();
        self.merge(paths).then(|| {
            let result = std::mem::replace(&mut self.path.registers, registers)[0];
            let common =
                classes[0].filter(|first| classes.iter().all(|class| class.is_some_and(|class| class.is(first))));
            self.path.classes.extend(common.map(|class| (result, std::ptr::from_ref(class))));
            result
        })
    }

    fn class_on(&mut self, path: &Path, node: Node) -> Option<&'static Type> {
        let current = std::mem::replace(&mut self.path.classes, path.classes.clone());
        let class = self.class_of(node);
        self.path.classes = current;
        class
    }

    /// Calls the callee's compiled code, or the interpreter, with a frame in this one's scratch space.
    pub(super) fn call_directly(&mut self, callee: &Callee, continuation: Continuation) -> Node {
        self.note(Decision::Direct(std::ptr::from_ref(callee.body) as usize));
        let (body, slot) =
            (self.address(callee.body), self.address(&raw const callee.body.entry_points[0].call_target));
        let (target, frame) = (
            self.load_word(slot, 0, region::VOLATILE, Repr::Int),
            self.scratch(callee.body.frame_words() * size_of::<u64>()),
        );
        self.enter([target, frame, callee.function, body], &callee.parameters, continuation)
    }

    /// Completes a call of whichever function comes, if its parameters match the arguments one for one.
    fn call_any_function(&mut self, callable: Node, arguments: &[Node]) {
        if self.keyword_names().is_some() || !self.instr().saw(seen::FUNCTION) {
            return self.generic();
        }
        let count = self.int(arguments.len() as i64);
        let target = self.call_leaf(helpers::call_target as _, Effects::Writes(0), Repr::Int, &[callable, count]);
        let is_plain = self.compare_with(Condition::NotEqual, target, 0);
        let otherwise = self.fork(is_plain);
        let body = self.load_word(callable, offset_of!(Function, body), region::RUNTIME, Repr::Int);
        let frame = self.scratch(helpers::ANY_FRAME_WORDS * size_of::<u64>());
        self.release_inputs();
        let result = self.enter([target, frame, callable, body], arguments, Continuation::Value);
        self.finish(result);
        self.path = otherwise;
        self.generic();
    }

    fn enter(
        &mut self,
        [target, frame, function, body]: [Node; 4],
        parameters: &[Node],
        continuation: Continuation,
    ) -> Node {
        let (vm, own_frame) = (self.pure(Op::Vm, &[]), self.pure(Op::Frame, &[]));
        for (index, &value) in parameters.iter().enumerate() {
            self.append(Op::Store(register_place(0, index)), Repr::Void, &[frame, value], None);
        }
        self.append(
            Op::Lend(place(offset_of!(Frame, function), Width::Word, region::VOLATILE)),
            Repr::Void,
            &[frame, function],
            None,
        );
        let (zero, depth) = (self.int(0), self.depth_after(self.scope.active.len()));
        // The word that begins with the depth ends with flags, which are all zero for a called frame.
        let header = [
            (offset_of!(Frame, body), body),
            (offset_of!(Frame, previous), own_frame),
            (offset_of!(Frame, object), zero),
            (offset_of!(Frame, depth), depth),
        ];
        header.into_iter().for_each(|(offset, value)| self.store(frame, offset, Width::Word, region::VOLATILE, value));
        self.store(vm, offset_of!(Vm, frame), Width::Word, region::VOLATILE, frame);

        let reason = match continuation {
            Continuation::Special => Reason::AfterSpecial,
            Continuation::Construct => Reason::AfterInit,
            _ => Reason::AfterCall,
        };
        self.reenter(&[target, vm, frame], 0, reason, |this| {
            let (vm, frame) = (this.pure(Op::Vm, &[]), this.pure(Op::Frame, &[]));
            this.store(vm, offset_of!(Vm, frame), Width::Word, region::VOLATILE, frame);
        })
    }

    /// Completes a `Call` of a Python function.
    fn invoke(&mut self, callee: Option<Callee>) {
        let Some(callee) = callee else { return self.generic() };
        self.release_inputs();
        let result = if self.should_inline(callee.body) {
            self.inline(callee, Continuation::Value, Expected::Anything)
        } else {
            Some(self.call_directly(&callee, Continuation::Value))
        };
        result.inspect(|&result| self.finish(result));
    }

    pub(super) fn native_operands(
        &mut self,
        native: &'static Native,
        receiver: Node,
        arguments: &[Node],
        names: Option<&Tuple>,
    ) -> [Node; 6] {
        self.note(Decision::Builtin(native.name()));
        let array = self.lend(&[&[receiver], arguments].concat());
        let (vm, first) = (self.pure(Op::Vm, &[]), self.pure(Op::Scratch(size_of::<Value>() as u32), &[]));
        let count = self.int((arguments.len() - names.map_or(0, Tuple::len)) as i64);
        [
            self.address(native.function as *const ()),
            vm,
            array,
            first,
            count,
            self.address(names.map_or(std::ptr::null(), std::ptr::from_ref)),
        ]
    }

    /// Completes the instruction by calling a builtin, whose receiver has been checked.
    pub(super) fn call_native(
        &mut self,
        native: &'static Native,
        receiver: Node,
        arguments: &[Node],
        names: Option<&Tuple>,
    ) {
        let operands = self.native_operands(native, receiver, arguments, names);
        let result = self.reenter(&operands, 0, Reason::AfterCall, |_| ());
        self.finish(result);
    }

    /// Completes a call of a builtin method through its class, if the receiver is known to suit it.
    fn call_method(&mut self, owner: &Type, native: &'static Native, arguments: &[Node]) {
        let names = self.keyword_names();
        let Some((&receiver, rest)) = arguments.split_first().filter(|_| arguments.len() > names.map_or(0, Tuple::len))
        else {
            return self.generic();
        };
        let is_suitable = owner.is(BaseObject::declared_type())
            || self.expect_class(receiver, |class| class.is_subtype(owner)).is_some();
        if !is_suitable || native.name() == "__next__" {
            self.generic();
        } else if let (&[name, value], None, "__setattr__", true) =
            (rest, names, native.name(), owner.is(BaseObject::declared_type()))
            && self.store_plainly(receiver, name, value)
        {
            let none = self.constant(&Value::none());
            self.finish(none);
        } else if names.is_some() || !self.builtin_method(owner, native, receiver, rest) {
            self.call_native(native, receiver, rest, names);
        }
    }

    fn call_constant(&mut self, callable: &Value, arguments: &[Node]) {
        let names = self.keyword_names();
        if let Some(function) = callable.exact::<Function>() {
            let callee = self.bind_constant(function, arguments);
            self.invoke(callee);
        } else if let Some(method) = callable.exact::<BoundMethod>() {
            let receiver = self.constant(&method.receiver);
            self.call_constant(&method.function, &[&[receiver], arguments].concat());
        } else if let Some(class) =
            callable.downcast::<Type>().filter(|class| class.class().slot(Special::Call).is_native())
        {
            self.construct(class, arguments);
        } else if let Some(builtin) = callable.exact::<BuiltinFunction>() {
            let receiver = self.constant(&builtin.receiver);
            let is_built = match builtin.native.role {
                Role::New => return self.call_new(builtin, arguments),
                _ if names.is_some() => false,
                Role::Method => self.builtin_method(builtin.receiver.class(), builtin.native, receiver, arguments),
                _ => self.builtin_function(builtin, arguments),
            };
            if !is_built {
                self.call_native(builtin.native, receiver, arguments, names);
            }
        } else if let Some(method) = callable.exact::<MethodDescriptor>() {
            self.call_method(method.owner, method.native, arguments);
        } else if let Some(wrapper) = callable.exact::<SlotWrapper>() {
            self.call_method(wrapper.owner, wrapper.native, arguments);
        } else {
            let receiver = self.constant(callable);
            if !self.call_instance(receiver, callable.class(), arguments) {
                self.generic();
            }
        }
    }

    /// Completes the call and returns true, if the class's `__call__` is written in Python.
    fn call_instance(&mut self, instance: Node, class: &Type, arguments: &[Node]) -> bool {
        let Some(method) = cache::python_special(self.vm, class, Special::Call) else { return false };
        self.require_class(instance, class);
        let callee = self.bind_constant(&method, &[&[instance], arguments].concat());
        self.invoke(callee);
        true
    }

    fn guard_word(&mut self, object: Node, offset: usize, region: imugi_ir::Region, expected: usize) {
        let actual = self.load_word(object, offset, region, Repr::Int);
        let is_expected = self.is_address(actual, expected as *const ());
        self.guard(is_expected, Reason::Callee);
    }

    /// Calls what the profile says that this site always calls.
    fn call_profiled(&mut self, mut callable: Node, mut arguments: Vec<Node>) {
        let (instr, target) = (self.instr(), self.instr().target());
        let is_instance = instr.saw(seen::OTHER) && !instr.saw(seen::MANY) && self.may_speculate();
        if let Some(class) = is_instance.then(|| Type::from_id(self.vm, target as u32)).flatten()
            && self.call_instance(callable, &class, &arguments)
        {
            return;
        }
        if instr.saw(seen::MANY | seen::OTHER | seen::FAILED | seen::FAILED_AGAIN)
            || target == 0
            || instr.saw(seen::FUNCTION) && instr.saw(seen::BOUND)
        {
            return self.call_any_function(callable, &arguments);
        }
        if instr.saw(seen::CLASS) {
            let Some(class) = Type::from_id(self.vm, target as u32) else { return self.generic() };
            let is_expected = self.is_value(callable, class.as_value());
            self.guard(is_expected, Reason::Callee);
            return self.construct(&class, &arguments);
        }
        if instr.saw(seen::BUILTIN) {
            // SAFETY: a builtin's profile is its static declaration.
            let native = unsafe { &*(target as *const Native) };
            if native.role == Role::New {
                return self.generic();
            }
            self.require_type::<BuiltinFunction>(callable);
            self.guard_word(callable, offset_of!(BuiltinFunction, native), region::IMMUTABLE, target);
            let receiver = self.load_word(callable, offset_of!(BuiltinFunction, receiver), region::IMMUTABLE, OBJECT);
            if native.role == Role::Method
                && self.keyword_names().is_none()
                && List::type_object().natives().iter().any(|&own| std::ptr::eq(own, native))
            {
                self.require_type::<List>(receiver);
                if self.builtin_method(List::type_object(), native, receiver, &arguments) {
                    return;
                }
            }
            return self.call_native(native, receiver, &arguments, self.keyword_names());
        }
        let Some(body) = tier::body_at(self.vm, target) else { return self.generic() };
        if instr.saw(seen::BOUND) {
            self.require_type::<BoundMethod>(callable);
            arguments.insert(0, self.load_word(callable, offset_of!(BoundMethod, receiver), region::IMMUTABLE, OBJECT));
            callable = self.load_word(callable, offset_of!(BoundMethod, function), region::IMMUTABLE, OBJECT);
        }
        self.require_type::<Function>(callable);
        self.guard_word(callable, offset_of!(Function, body), region::RUNTIME, target);
        let callee = self.bind(callable, body, &arguments);
        self.invoke(callee);
    }

    pub(super) fn call(&mut self, inputs: &[Node]) {
        let (callable, receiver) = (inputs[0], inputs[1]);
        let is_null = self.graph.bits(receiver) == Some(0);
        // A receiver that came through a merge or from the frame may or may not be there.
        if !is_null && self.graph.kinds(receiver).intersects(Kinds::NULL) && !self.receivers.contains(&receiver) {
            if !self.instr().saw(seen::FUNCTION) || !self.prunes {
                return self.generic();
            }
            let (is_bound, state) = (self.is_bound(receiver), self.exit(Reason::Type).state);
            let unbound = self.fork(is_bound);
            self.call_with(callable, &inputs[1..]);
            (self.path, self.scope.state) = (unbound, Some(state));
            return self.generic();
        }
        self.call_with(callable, &inputs[1 + usize::from(is_null)..]);
    }

    pub(super) fn call_with(&mut self, callable: Node, arguments: &[Node]) {
        if let Some((method, receiver)) = self.bound.get(&callable).cloned() {
            return self.call_constant(&method, &[&[receiver], arguments].concat());
        }
        let choices = self.value_of(callable).map(|_| vec![callable]).or_else(|| self.choices.get(&callable).cloned());
        let Some(choices) = choices else { return self.call_profiled(callable, arguments.to_vec()) };
        let choices: Vec<Value> = choices.into_iter().filter_map(|choice| self.value_of(choice)).collect();
        self.alternatives(choices, false, |this, choice| {
            if this.scope.misses.is_some() {
                let is_chosen = this.is_value(callable, &choice);
                this.require(is_chosen);
            }
            let misses = this.scope.misses.take();
            this.call_constant(&choice, arguments);
            this.scope.misses = misses;
        });
    }
}
