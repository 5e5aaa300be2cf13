//! `for` loops. The builtin iterators are plain objects here, which escape analysis turns into counters.

use std::mem::offset_of;

use imugi_core::{
    Enumerate, List, ListIterator, Obj, Object, Range, RangeIterator, Special, Tuple, TupleIterator, Type,
};
use imugi_interpreter::body::seen;
use imugi_interpreter::cache;
use imugi_ir::{Condition, IntOp, Kinds, Node, Op, Repr, Width};

use super::emit::{OBJECT, place, region};
use super::{Builder, flow};
use crate::exit::Reason;

// Lists and tuples have iterators of one layout.
const INDEX: usize = offset_of!(ListIterator, index);
const SEQUENCE: usize = offset_of!(ListIterator, list);
const _: () = assert!(INDEX == offset_of!(TupleIterator, index) && SEQUENCE == offset_of!(TupleIterator, tuple));

fn iterable_classes() -> [(u16, &'static Type); 3] {
    [(seen::RANGE, Range::type_object()), (seen::LIST, List::type_object()), (seen::TUPLE, Tuple::type_object())]
}

fn iterator_classes() -> [(u16, &'static Type); 3] {
    [
        (seen::RANGE, RangeIterator::type_object()),
        (seen::LIST, ListIterator::type_object()),
        (seen::TUPLE, TupleIterator::type_object()),
    ]
}

impl Builder<'_> {
    /// The classes to expect among `simple` and those that `is_wanted` picks, and whether there are others.
    fn iteration_plans(
        &self,
        subject: Node,
        simple: [(u16, &Type); 3],
        is_wanted: impl Fn(&Type) -> bool,
    ) -> (Vec<Obj<Type>>, bool) {
        let is_handled =
            |class: &Type| !self.is_hopeless() && (simple.iter().any(|(_, known)| known.is(class)) || is_wanted(class));
        if let Some(known) = self.class_of(subject) {
            return (
                is_handled(known).then(|| known.to_obj()).into_iter().collect(),
                !is_handled(known) || self.is_open(),
            );
        }
        let seen = simple.iter().filter(|(bit, _)| self.instr().saw(*bit)).map(|(_, class)| class.to_obj());
        let (plans, others): (Vec<_>, Vec<_>) = seen
            .chain(self.profiled_classes(subject).into_iter().map(|(class, ..)| class))
            .partition(|class| is_handled(class));
        (plans, self.is_open() || !others.is_empty())
    }

    /// An iterator over an exact range, list or tuple.
    pub(super) fn new_iterator(&mut self, iterable: Node, class: &Type) -> Node {
        self.require_class(iterable, class);
        if class.is(Range::declared_type()) {
            let offsets =
                [offset_of!(Range, start), offset_of!(Range, step), offset_of!(Range, length), offset_of!(Range, stop)];
            let [next, step, remaining, _] = offsets.map(|offset| {
                let number = self.load_word(iterable, offset, region::IMMUTABLE, OBJECT);
                self.unbox_int(number)
            });
            return self.new_object::<RangeIterator>(&[
                (offset_of!(RangeIterator, next), region::ITERATOR, next),
                (offset_of!(RangeIterator, step), region::IMMUTABLE, step),
                (offset_of!(RangeIterator, remaining), region::ITERATOR, remaining),
            ]);
        }
        let fields = vec![
            (place(INDEX, Width::Size, region::ITERATOR), self.int(0)),
            (place(SEQUENCE, Width::Word, region::ITERATOR), iterable),
        ];
        let iterator =
            if class.is(List::declared_type()) { ListIterator::type_object() } else { TupleIterator::type_object() };
        self.allocate(iterator, size_of::<ListIterator>(), fields)
    }

    pub(super) fn get_iterator(&mut self, iterable: Node) {
        let is_own_iterator = |class: &Type| {
            !class.is_heap_type()
                && class.has(Special::Next)
                && class.has(Special::Iter)
                && class.spec().name.contains("iterator")
                || class.is(Enumerate::declared_type())
                || class.is(imugi_interpreter::Generator::declared_type())
        };
        let (plans, is_open) = self.iteration_plans(iterable, iterable_classes(), is_own_iterator);
        self.alternatives(plans, is_open, |this, class| {
            this.require_class(iterable, &class);
            let iterator = if is_own_iterator(&class) { iterable } else { this.new_iterator(iterable, &class) };
            this.finish(iterator);
        });
    }

    /// Continues with the next item of a builtin iterator, after sending the path where there is none out of the loop.
    fn advance(&mut self, iterator: Node, class: &Type) -> Node {
        self.require_class(iterator, class);
        let is_range = class.is(RangeIterator::declared_type());
        let is_list = class.is(ListIterator::declared_type());
        let (position, sequence, has_more) = if is_range {
            let remaining = self.load_word(iterator, offset_of!(RangeIterator, remaining), region::ITERATOR, Repr::Int);
            (remaining, iterator, self.compare_with(Condition::Greater, remaining, 0))
        } else {
            let sequence =
                self.load_word(iterator, SEQUENCE, region::ITERATOR, Repr::Object(Kinds::POINTER.with(Kinds::NULL)));
            self.guard_bound(sequence);
            let index = self.load(iterator, INDEX, Width::Size, region::ITERATOR, Repr::Int);
            let length = self.length(sequence, if is_list { region::LIST } else { region::IMMUTABLE });
            (index, sequence, self.compare(Condition::Less, index, length))
        };
        let exhausted = self.fork(has_more);
        let more = std::mem::replace(&mut self.path, exhausted);
        if !is_range {
            let null = self.null();
            self.append(
                Op::Replace(place(SEQUENCE, Width::Word, region::ITERATOR)),
                Repr::Void,
                &[iterator, null, sequence],
                None,
            );
        }
        self.jump(flow::jump_target(self.scope.body, self.scope.index));
        self.path = more;
        if self.is_cold(seen::FALLEN) {
            let never = self.int(0);
            self.guard(never, Reason::Unprofiled);
        }
        if is_range {
            let next = self.load_word(iterator, offset_of!(RangeIterator, next), region::ITERATOR, Repr::Int);
            let step = self.load_word(iterator, offset_of!(RangeIterator, step), region::IMMUTABLE, Repr::Int);
            let (following, remaining) = (self.int_op(IntOp::Add, next, step), self.add_constant(position, -1));
            self.store(iterator, offset_of!(RangeIterator, next), Width::Word, region::ITERATOR, following);
            self.store(iterator, offset_of!(RangeIterator, remaining), Width::Word, region::ITERATOR, remaining);
            return self.append(Op::TagInt, Repr::Object(Kinds::INT), &[next], None);
        }
        let following = self.add_constant(position, 1);
        self.store(iterator, INDEX, Width::Size, region::ITERATOR, following);
        if is_list { self.list_item(sequence, position) } else { self.tuple_item(sequence, position) }
    }

    /// `enumerate` over a list is advanced inline.
    fn advance_enumerate(&mut self, iterator: Node) -> Node {
        self.require_type::<Enumerate>(iterator);
        let counter = place(offset_of!(Enumerate, index), Width::Word, region::ITERATOR);
        let inner = self.load_word(iterator, offset_of!(Enumerate, iterator), region::IMMUTABLE, OBJECT);
        self.require_type::<ListIterator>(inner);
        let index = self.append(Op::Load(counter), OBJECT, &[iterator], None);
        let (number, one) = (self.unbox_int(index), self.int(1));
        let following = self.checked(IntOp::Add, number, one);
        let (item, following) = (self.advance(inner, ListIterator::type_object()), self.box_int(following));
        self.append(Op::Replace(counter), Repr::Void, &[iterator, following, index], None);
        self.new_tuple(&[index, item])
    }

    pub(super) fn next_item(&mut self, iterator: Node) {
        let vm = self.vm;
        let special = |class: &Type| {
            cache::python_special(vm, class, Special::Next)
                .filter(|method| super::calls::is_inlinable(method.body.get()))
        };
        let is_wanted = |class: &Type| class.is(Enumerate::declared_type()) || special(class).is_some();
        let (plans, is_open) = self.iteration_plans(iterator, iterator_classes(), is_wanted);
        self.alternatives(plans, is_open, |this, class| {
            if let Some(method) = special(&class) {
                this.require_class(iterator, &class);
                return this.call_special(&method, &[iterator]);
            }
            let item = if class.is(Enumerate::declared_type()) {
                this.advance_enumerate(iterator)
            } else {
                this.advance(iterator, &class)
            };
            this.assign(this.instr().dst, item);
            this.proceed();
        });
    }
}
