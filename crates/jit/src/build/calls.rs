//! Calls: inlined, direct to compiled code or a builtin, or generic.

use std::mem::offset_of;

use imugi_bytecode::flags;
use imugi_core::heap::{LARGEST_CELL, PRE_HEADER};
use imugi_core::native::Role;
use imugi_core::watch::Fact;
use imugi_core::{
    BoundMethod, BuiltinFunction, Header, MethodDescriptor, Native, Object, Str, Tuple, Type, Value, Vm, type_flags,
};
use imugi_interpreter::body::{Body, Op as Bytecode, seen};
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::{Function, run, tier};
use imugi_ir::{Condition, Kinds, Node, Op, Repr, Width};

use super::emit::{OBJECT, place, region, register_place};
use super::objects::MAX_INLINE_TUPLE;
use super::{Builder, MAX_INLINE_DEPTH, Path, Scope, flow};
use crate::exit::Reason;

/// The most instructions in an inlined function, without a loop and with one.
const MAX_INLINED: [usize; 2] = [90, 30];

/// A Python function to call, with a value for each parameter.
struct Callee {
    function: Node,
    body: &'static Body,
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
        (instr.op == Bytecode::Call).then(|| self.scope.body.constant(instr.args[1]))?.as_ref()?.exact()
    }

    /// Binds the arguments now, if that is sure to succeed. Defaults are only known for a constant function.
    fn bind(&mut self, function: Node, body: &'static Body, arguments: &[Node]) -> Option<Callee> {
        let (code, names) = (body.code(), self.keyword_names().map_or(&[][..], Tuple::items));
        let (given, named) = arguments.split_at(arguments.len() - names.len());
        let (positional, count) =
            (code.fields.argcount as usize, (code.fields.argcount + code.fields.kwonlyargcount) as usize);
        let (given, rest) = given.split_at(given.len().min(positional));
        if code.has_flag(flags::VARKEYWORDS)
            || rest.len() > if code.has_flag(flags::VARARGS) { MAX_INLINE_TUPLE } else { 0 }
        {
            return None;
        }
        let mut slots: Vec<Option<Node>> = (0..count).map(|index| given.get(index).copied()).collect();
        for (name, &value) in names.iter().filter_map(Value::exact::<Str>).zip(named) {
            let index =
                (code.fields.posonlyargcount as usize..count).find(|&index| code.variable_name(index).equals(name))?;
            slots[index].replace(value).is_none().then_some(())?;
        }
        let known = self.value_of(function).and_then(|function| function.into_obj::<Function>().ok());
        // `eval` takes its caller's builtins from the compiled frame.
        known.as_ref().is_none_or(|known| known.builtins.is(&self.scope.builtins)).then_some(())?;
        for index in (0..count).filter(|&index| slots[index].is_none()).collect::<Vec<_>>() {
            let known = known.as_ref()?;
            slots[index] = Some(if index < positional {
                let defaults = known.defaults.get()?;
                self.constant(&defaults.items()[(index + defaults.len()).checked_sub(positional)?])
            } else {
                self.read_binding(&*known.kwdefaults.get()?, code.variable_name(index))?
            });
        }
        let mut parameters: Vec<Node> = slots.into_iter().flatten().collect();
        parameters.extend(code.has_flag(flags::VARARGS).then(|| self.new_tuple(rest)));
        self.constant(&code.into());
        Some(Callee { function, body, parameters })
    }

    fn bind_constant(&mut self, function: &Function, arguments: &[Node]) -> Option<Callee> {
        // SAFETY: the function is held as a constant, and keeps its bodies.
        let body = unsafe { function.body.get().as_ref() }?;
        function.is_watched.set(true);
        self.watch(function.address(), Fact::Other);
        let function = self.constant(&function.into());
        self.bind(function, body, arguments)
    }

    fn should_inline(&self, body: &Body) -> bool {
        let recursions = self.scope.active.iter().filter(|&&active| std::ptr::eq(active, body)).count();
        let keeps_failing = body.instrs.iter().any(|instr| instr.op == Bytecode::Return && instr.saw(seen::FAILED));
        let may_raise = self.instr().saw(seen::RAISED) && self.instr().op != Bytecode::ForIter;
        self.prunes
            && is_inlinable(body)
            && !keeps_failing
            && !may_raise
            && recursions < 2
            && self.scope.active.len() <= MAX_INLINE_DEPTH
            && inlined_size(body) <= self.inline_budget
    }

    /// Builds the callee in place. Gives its result, unless it never returns.
    fn inline(&mut self, callee: Callee, continuation: Continuation) -> Option<Node> {
        self.inline_budget -= inlined_size(callee.body);
        // A closure made at run time most likely has this function's globals. Its loads check that.
        let known = self.value_of(callee.function).and_then(|function| function.into_obj::<Function>().ok());
        let (globals, builtins) = known.map_or((self.scope.globals.clone(), self.scope.builtins.clone()), |function| {
            (function.globals.clone(), function.builtins.clone())
        });
        let mut scope = Scope::new(callee.body, callee.function, globals, builtins);
        scope.active.extend(&self.scope.active);
        (scope.caller, scope.continuation) = (Some(self.snapshot()), continuation);
        scope.called_by = (continuation == Continuation::Special).then(|| self.instr());
        let mut registers = callee.parameters;
        registers.resize(callee.body.register_count, self.null());
        let (caller, registers) =
            (std::mem::replace(&mut self.scope, scope), std::mem::replace(&mut self.path.registers, registers));
        self.function_from(0);
        let returns = std::mem::replace(&mut self.scope, caller).returns;
        let classes: Vec<_> = returns.iter().map(|path| self.class_on(path, path.registers[0])).collect();
        self.merge(returns).then(|| {
            let result = std::mem::replace(&mut self.path.registers, registers)[0];
            self.path.classes.extend(
                classes[0]
                    .filter(|first| classes.iter().all(|class| class.is_some_and(|class| class.is(first))))
                    .map(|class| (result, std::ptr::from_ref(class))),
            );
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
    fn call_directly(&mut self, callee: &Callee, continuation: Continuation) -> Node {
        let (vm, own_frame, frame) = (
            self.pure(Op::Vm, &[]),
            self.pure(Op::Frame, &[]),
            self.scratch(callee.body.frame_words() * size_of::<u64>()),
        );
        for (index, &value) in callee.parameters.iter().enumerate() {
            self.append(Op::Store(register_place(0, index)), Repr::Void, &[frame, value], None);
        }
        self.append(
            Op::Lend(place(offset_of!(Frame, function), Width::Word, region::VOLATILE)),
            Repr::Void,
            &[frame, callee.function],
            None,
        );
        let (body, zero, depth) = (self.address(callee.body), self.int(0), self.depth_after(self.scope.active.len()));
        // The word that begins with the depth ends with flags, which are all zero for a called frame.
        let header = [
            (offset_of!(Frame, body), body),
            (offset_of!(Frame, previous), own_frame),
            (offset_of!(Frame, object), zero),
            (offset_of!(Frame, depth), depth),
        ];
        header.into_iter().for_each(|(offset, value)| self.store(frame, offset, Width::Word, region::VOLATILE, value));
        self.store(vm, offset_of!(Vm, frame), Width::Word, region::VOLATILE, frame);
        let slot = self.address(&raw const callee.body.entry_points[0].call_target);
        let target = self.load_word(slot, 0, region::VOLATILE, Repr::Int);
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
            self.inline(callee, Continuation::Value)
        } else {
            Some(self.call_directly(&callee, Continuation::Value))
        };
        result.inspect(|&result| self.finish(result));
    }

    /// Completes the instruction by calling a special method or a property's function.
    pub(super) fn call_special(&mut self, function: &Function, arguments: &[Node]) {
        let Some(callee) = self.bind_constant(function, arguments) else { return self.generic() };
        let op = self.instr().op;
        if !self.should_inline(callee.body) {
            if !matches!(
                op,
                Bytecode::GetItem | Bytecode::SetItem | Bytecode::GetAttr | Bytecode::GetMethod | Bytecode::SetAttr
            ) {
                return self.generic();
            }
            let result = self.call_directly(&callee, Continuation::Special);
            return self.finish(result);
        }
        let Some(mut result) = self.inline(callee, Continuation::Special) else { return };
        if matches!(op, Bytecode::Truth | Bytecode::Contains) && !self.instr().sense() {
            let is_false = self.is_value(result, &false.into());
            result = self.box_bool(is_false);
        }
        self.finish(result);
    }

    fn construct(&mut self, class: &Type, arguments: &[Node]) {
        let is_inline =
            !class.has_flag(type_flags::HAS_FINALIZER) && class.instance_size() + PRE_HEADER <= LARGEST_CELL;
        let Some(init) = run::constructor(self.vm, class).filter(|_| is_inline) else {
            return self.call_class(class, arguments);
        };
        self.watch_class(class.class());
        let null = self.null();
        let members = (size_of::<Header>()..class.basic_size()).step_by(size_of::<Value>());
        let instance = self.allocate(
            class,
            class.instance_size(),
            members.map(|offset| (place(offset, Width::Word, region::ATTRIBUTE), null)).collect(),
        );
        // A direct call could not check what `__init__` returns.
        let returns_none = |body: &Body| {
            let mut results = body
                .instrs
                .iter()
                .filter(|instr| matches!(instr.op, Bytecode::Return | Bytecode::ReturnGenerator))
                .map(|instr| instr.args[0]);
            results.all(|result| {
                result.as_register().is_none() && body.constant(result).as_ref().is_some_and(Value::is_none)
            })
        };
        let Some(callee) =
            self.bind_constant(&init, &[&[instance], arguments].concat()).filter(|callee| returns_none(callee.body))
        else {
            return self.generic();
        };
        let pending = self.scope.body.pending_instance();
        self.release_inputs();
        self.assign(pending, instance);
        if !self.should_inline(callee.body) {
            self.call_directly(&callee, Continuation::Construct);
        } else if self.inline(callee, Continuation::Construct).is_none() {
            return;
        }
        self.clear(pending);
        self.finish(instance);
    }

    /// Completes the instruction by calling a builtin, whose receiver has been checked.
    pub(super) fn call_native(
        &mut self,
        native: &'static Native,
        receiver: Node,
        arguments: &[Node],
        names: Option<&Tuple>,
    ) {
        let array = self.lend(&[&[receiver], arguments].concat());
        let (vm, first, count) = (
            self.pure(Op::Vm, &[]),
            self.pure(Op::Scratch(size_of::<Value>() as u32), &[]),
            arguments.len() - names.map_or(0, Tuple::len),
        );
        let (count, names) = (self.int(count as i64), self.int(names.map_or(0, Object::address) as i64));
        self.finish_by_calling(native.function as _, &[vm, array, first, count, names]);
    }

    fn call_constant(&mut self, callable: &Value, arguments: &[Node]) {
        let names = self.keyword_names();
        if let Some(function) = callable.exact::<Function>() {
            let callee = self.bind_constant(function, arguments);
            self.invoke(callee);
        } else if let Some(method) = callable.exact::<BoundMethod>() {
            let receiver = self.constant(&method.receiver);
            self.call_constant(&method.function, &[&[receiver], arguments].concat());
        } else if let Some(class) = callable.downcast::<Type>() {
            self.construct(class, arguments);
        } else if let Some(builtin) =
            callable.exact::<BuiltinFunction>().filter(|builtin| builtin.native.role != Role::New)
        {
            if names.is_some() || !self.builtin_function(builtin, arguments) {
                let receiver = self.constant(&builtin.receiver);
                self.call_native(builtin.native, receiver, arguments, names);
            }
        } else if let Some(method) = callable.exact::<MethodDescriptor>()
            && arguments.len() > names.map_or(0, Tuple::len)
            && self.class_of(arguments[0]).is_some_and(|class| class.is_subtype(method.owner))
        {
            if names.is_some() || !self.builtin_method(method.owner, method.native, arguments[0], &arguments[1..]) {
                self.call_native(method.native, arguments[0], &arguments[1..], names);
            }
        } else {
            self.generic();
        }
    }

    fn guard_word(&mut self, object: Node, offset: usize, region: imugi_ir::Region, expected: usize) {
        let actual = self.load_word(object, offset, region, Repr::Int);
        let is_expected = self.compare_with(Condition::Equal, actual, expected as i64);
        self.guard(is_expected, Reason::Callee);
    }

    /// Calls what the profile says that this site always calls.
    fn call_profiled(&mut self, mut callable: Node, mut arguments: Vec<Node>) {
        let (instr, target) = (self.instr(), self.instr().cache.get());
        if instr.saw(seen::MANY | seen::OTHER | seen::FAILED | seen::FAILED_AGAIN)
            || target == 0
            || instr.saw(seen::FUNCTION) && instr.saw(seen::BOUND)
        {
            return self.generic();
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
            return self.generic();
        }
        self.call_with(callable, &inputs[1 + usize::from(is_null)..]);
    }

    fn call_with(&mut self, callable: Node, arguments: &[Node]) {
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
