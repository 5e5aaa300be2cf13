//! Calling classes, and asking about the class of an object.

use imugi_core::heap::{LARGEST_CELL, PRE_HEADER};
use imugi_core::watch::{Fact, Watchpoints};
use imugi_core::{
    BaseObject, BuiltinFunction, Float, Header, Int, List, Module, Obj, Object, Special, Tuple, Type, Value, name,
    type_flags,
};
use imugi_interpreter::body::{Body, Op as Bytecode};
use imugi_interpreter::frame::Continuation;
use imugi_interpreter::runtime::Routine;
use imugi_interpreter::{Function, cache, run};
use imugi_ir::{Condition, IntOp, Kinds, Node, Op, Repr, Width};
use imugi_types::Set;

use super::calls::Callee;
use super::emit::{POINTER, indexed, place};
use super::specials::Expected;
use super::{Builder, Path, region};
use crate::exit::Reason;
use crate::helpers;

/// How a class decides what its instances are.
#[derive(PartialEq)]
enum Membership {
    Inheritance,
    Abstract,
}

impl Builder<'_> {
    /// An empty instance, if the class makes its instances as `object` does and they fit a cell.
    fn new_instance(&mut self, class: &Type) -> Option<Node> {
        let unusual = type_flags::HAS_FINALIZER | type_flags::ABSTRACT | type_flags::FOREIGN;
        let is_plain =
            class.is_heap_type() && class.layout().is(BaseObject::declared_type()) && !class.has_flag(unusual);
        (is_plain && class.instance_size() + PRE_HEADER <= LARGEST_CELL).then_some(())?;
        let null = self.null();
        let members = (size_of::<Header>()..class.basic_size()).step_by(size_of::<Value>());
        let fields = members.map(|offset| (place(offset, Width::Word, region::ATTRIBUTE), null)).collect();
        let instance = self.allocate(class, class.instance_size(), fields);
        self.shapes.insert(instance, class.initial_shape());
        Some(instance)
    }

    /// Completes a call of a class.
    pub(super) fn construct(&mut self, class: &Type, arguments: &[Node]) {
        self.watch_class(class.class());
        match run::constructor(self.vm, class).and_then(|init| Some((init, self.new_instance(class)?))) {
            Some((init, instance)) => {
                let callee = self.bind_initializer(&init, instance, arguments);
                callee.map(|callee| self.initialize(callee, instance)).unwrap_or_else(|| self.generic());
            }
            None => self.call_class(class, arguments),
        }
    }

    fn bind_initializer(&mut self, init: &Function, instance: Node, arguments: &[Node]) -> Option<Callee> {
        // A direct call could not check what `__init__` returns.
        let returns_none = |body: &Body| {
            let ends =
                body.instrs.iter().filter(|instr| matches!(instr.op, Bytecode::Return | Bytecode::ReturnGenerator));
            ends.map(|instr| instr.args[0]).all(|result| {
                result.as_register().is_none() && body.constant(result).as_ref().is_some_and(Value::is_none)
            })
        };
        self.bind_constant(init, &[&[instance], arguments].concat()).filter(|callee| returns_none(callee.body))
    }

    /// Completes a call of a class by running `__init__`.
    fn initialize(&mut self, callee: Callee, instance: Node) {
        let pending = self.scope.body.pending_instance();
        self.release_inputs();
        self.assign(pending, instance);
        if !self.should_inline(callee.body) {
            self.call_directly(&callee, Continuation::Construct);
        } else if self.inline(callee, Continuation::Construct, Expected::None).is_none() {
            return;
        }
        self.clear(pending);
        self.finish(instance);
    }

    /// Completes a call of a class that has no Python `__init__` to inline.
    fn call_class(&mut self, class: &Type, arguments: &[Node]) {
        let (names, receiver) = (self.keyword_names(), self.watch_class(class));
        if let Some(result) = names.is_none().then(|| self.convert(class, arguments)).flatten() {
            return self.finish(result);
        }
        let collect =
            [(Set::declared_type(), helpers::to_set as *const ()), (List::declared_type(), helpers::to_list as _)]
                .into_iter()
                .find(|(known, _)| known.is(class));
        if let (Some((_, collect)), &[iterable], None) = (collect, arguments, names) {
            let operands = [self.address(collect), self.pure(Op::Vm, &[]), iterable];
            let collection = self.reenter(&operands, 0, Reason::AfterCall, |_| ());
            self.path.classes.push((collection, class));
            return self.finish(collection);
        }
        let Some(call) =
            class.class().slot(Special::Call).native().filter(|_| !class.class().has_flag(type_flags::FOREIGN))
        else {
            return self.generic();
        };
        let is_ordinary = class.class().slot(Special::Call) == Type::declared_type().slot(Special::Call);
        let only_makes = is_ordinary && class.slot(Special::Init) == BaseObject::declared_type().slot(Special::Init);
        let wrapper =
            class.lookup(self.vm, Special::New.name()).and_then(|new| new.into_obj::<imugi_core::StaticMethod>().ok());
        // The interpreter finds the class among the inputs, if it has to finish the call.
        let is_direct = self.is_called_plainly() && self.inputs().len() == arguments.len() + 2;
        match (class.slot(Special::New).native(), wrapper.map(|wrapper| wrapper.function.get().into_obj::<Function>()))
        {
            (Some(new), _) if only_makes && !class.is_heap_type() && !class.has_flag(type_flags::FOREIGN) => {
                self.call_native(new, receiver, arguments, names)
            }
            (_, Some(Ok(new))) if only_makes && is_direct => {
                self.call_expecting(Expected::Instance(class.to_obj()), &new, &[&[receiver], arguments].concat());
            }
            (Some(new), _)
                if is_ordinary
                    && is_direct
                    && let Some(init) = cache::python_special(self.vm, class, Special::Init) =>
            {
                let operands = self.native_operands(new, receiver, arguments, names);
                let instance = self.reenter(&operands, 0, Reason::AfterSpecial, |_| ());
                self.set_aside_unexpected(&Expected::Instance(class.to_obj()), instance);
                self.path.classes.push((instance, class));
                // Binding to a constant function takes no exit, which could not follow the call.
                match self.bind_initializer(&init, instance, arguments) {
                    Some(callee) => self.initialize(callee, instance),
                    None => self.finish_slowly(instance),
                }
            }
            _ => self.call_native(call, receiver, arguments, names),
        }
    }

    /// Whether the instruction is a `Call` with no receiver.
    pub(super) fn is_called_plainly(&mut self) -> bool {
        self.instr().op == Bytecode::Call
            && self.inputs().get(1).is_some_and(|&receiver| self.graph.bits(receiver) == Some(0))
    }

    /// Completes a call of a builtin class's `__new__`.
    pub(super) fn call_new(&mut self, new: &BuiltinFunction, arguments: &[Node]) {
        let owner = new.receiver.downcast::<Type>().filter(|_| self.keyword_names().is_none());
        let class = arguments.first().and_then(|&class| self.value_of(class)?.into_obj::<Type>().ok());
        let is_safe = |class: &Obj<Type>| {
            owner.is_some_and(|owner| class.builtin_base().is(owner))
                && class.has(Special::New)
                && !class.has_flag(type_flags::FOREIGN)
        };
        let Some(class) = class.filter(is_safe) else { return self.generic() };
        self.watch_class(&class);
        let is_bare_tuple = class.layout().is(Tuple::declared_type())
            && class.instance_size() == size_of::<Tuple>()
            && class.is_heap_type()
            && !class.has_flag(type_flags::HAS_FINALIZER);
        let instance = match *arguments {
            [_] => self.new_instance(&class),
            [_, items] if is_bare_tuple => self.known_items(items).map(|items| self.new_tuple_as(&class, &items)),
            _ => None,
        };
        match instance {
            Some(instance) => self.finish(instance),
            None => self.call_native(new.native, arguments[0], &arguments[1..], None),
        }
    }

    /// A value's class, as an object.
    pub(super) fn class_node(&mut self, value: Node) -> Node {
        if let Some(known) = self.class_of(value) {
            return self.constant(&known.into());
        }
        let (is_pointer, is_int) = (self.is_kind(value, Kinds::POINTER), self.is_kind(value, Kinds::INT));
        let of_number = |this: &mut Self| {
            let [int, float] = [Int::type_object(), Float::type_object()].map(|class| this.constant(&class.into()));
            this.choose(is_int, |_| int, |_| float)
        };
        self.choose(is_pointer, |this| this.load_word(value, 8, region::RUNTIME, POINTER), of_number)
    }

    /// The class of a call's first argument, if it is wanted and is known or has always been the same. It is then checked.
    pub(super) fn expect_class(&mut self, value: Node, is_wanted: impl Fn(&Type) -> bool) -> Option<Obj<Type>> {
        if let Some(known) = self.class_of(value) {
            return is_wanted(known).then(|| self.watch_class(known)).map(|_| known.to_obj());
        }
        let inputs = self.inputs();
        let first = match self.instr().op {
            Bytecode::Call if self.is_called_plainly() => inputs.get(2),
            Bytecode::Runtime if self.instr().routine() != Routine::CallUnpacked => inputs.first(),
            _ => None,
        };
        let class = self
            .instr()
            .subject_class(self.vm)
            .filter(|class| first == Some(&value) && self.may_speculate() && is_wanted(class))?;
        self.require_class(value, &class);
        Some(class)
    }

    fn membership(&mut self, class: &Type) -> Option<Membership> {
        let (vm, metaclass) = (self.vm, class.class());
        self.watch_class(metaclass);
        let holder = metaclass.find_holder(vm, name!("__instancecheck__"))?;
        if holder.address() == Type::type_object().dict(vm).address() {
            return Some(Membership::Inheritance);
        }
        let abc = vm.modules().get_str(name!("abc"))?.into_obj::<Module>().ok()?.dict(vm);
        let is_stock = |name| {
            let method = metaclass.lookup(vm, name).and_then(|method| method.into_obj::<Function>().ok());
            method.is_some_and(|method| method.globals.address() == abc.address())
        };
        (is_stock(name!("__instancecheck__")) && is_stock(name!("__subclasscheck__"))).then_some(Membership::Abstract)
    }

    /// Completes a call of `isinstance` and returns true, or builds nothing.
    pub(super) fn is_instance(&mut self, value: Node, classes: Node) -> bool {
        let vm = self.pure(Op::Vm, &[]);
        let members = self.known_items(classes).unwrap_or_else(|| vec![classes]);
        let members: Option<Vec<Obj<Type>>> =
            members.into_iter().map(|class| self.value_of(class)?.into_obj().ok()).collect();
        if self.is_hopeless() {
            return false;
        }
        let Some(members) = members else {
            self.alternatives(vec![()], true, |this, ()| {
                let no_memo = this.int(0);
                let truth = this.ask(helpers::is_instance as _, &[vm, value, classes, no_memo]);
                this.finish_test(truth);
            });
            return true;
        };
        let Some(kinds) = members.iter().map(|class| self.membership(class)).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let (is_abstract, interpreter) = (kinds.contains(&Membership::Abstract), self.vm);
        let is_decided = |class: &Type| class.has_honest_class(interpreter) && (!is_abstract || members[0].is(class));
        if let Some(known) = self.expect_class(value, is_decided) {
            let truth = self.constant(&members.iter().any(|class| known.is_subtype(class)).into());
            self.finish(truth);
            return true;
        }
        let classes = self.constant(&Tuple::new(self.vm, members.into_iter().map(Value::from)).into());
        if !is_abstract && self.may_speculate() {
            let truth = self.remembered_instance(value, classes);
            self.finish_test(truth);
            return true;
        }
        let (memo, truth, unknown) = self.recall(value);
        self.finish_test(truth);
        self.path = unknown;
        self.watch(Watchpoints::INTERPRETER, Fact::Subclasses);
        self.finish_by_calling(helpers::is_virtual_instance as _, &[vm, value, classes, memo]);
        true
    }

    /// Continues where a new memo has an answer for the value's class. Gives it, the answer, and the other path.
    fn recall(&mut self, value: Node) -> (Node, Node, Path) {
        let (class, memo) = (self.class_node(value), self.memo(helpers::MEMO_SIZE));
        let version = self.load(class, Type::VERSION_OFFSET, Width::U32, region::RUNTIME, Repr::Int);
        let (mask, one) = (self.int(helpers::MEMO_SIZE as i64 - 1), self.int(1));
        let index = self.int_op(IntOp::And, version, mask);
        let entry = self.append(Op::Load(indexed(0, Width::U32, region::VOLATILE)), Repr::Int, &[memo, index], None);
        let (known_version, answer) = (self.int_op(IntOp::Sar, entry, one), self.int_op(IntOp::And, entry, one));
        let is_remembered = self.compare(Condition::Equal, known_version, version);
        let unknown = self.fork(is_remembered);
        self.graph.block_mut(unknown.block).cold = true;
        (memo, self.compare_with(Condition::NotEqual, answer, 0), unknown)
    }

    /// Whether a value is an instance of constant classes that go by inheritance alone.
    pub(super) fn remembered_instance(&mut self, value: Node, classes: Node) -> Node {
        let (memo, truth, unknown) = self.recall(value);
        let remembered = self.box_bool(truth);
        let (path, vm) = (std::mem::replace(&mut self.path, unknown), self.pure(Op::Vm, &[]));
        let truth = self.ask(helpers::is_instance as _, &[vm, value, classes, memo]);
        let found = self.box_bool(truth);
        let result = self.join(found, path, remembered);
        self.is_value(result, &true.into())
    }

    pub(super) fn finish_test(&mut self, truth: Node) {
        let result = self.box_bool(truth);
        self.finish(result);
    }
}
