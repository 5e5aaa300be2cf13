//! `for` loops. The builtin iterators are plain objects here, which escape analysis turns into counters.

use std::mem::offset_of;

use imugi_core::{
    Bytes, Dict, Enumerate, List, ListIterator, Obj, Object, Range, RangeIterator, Special, Str, Tuple, TupleIterator,
    Type,
};
use imugi_interpreter::body::{Body, Op as Bytecode, seen};
use imugi_interpreter::cache::{Action, Guard};
use imugi_interpreter::{Function, Generator, cache};
use imugi_ir::{Condition, Effects, IntOp, Kinds, Node, Op, Repr, Width};
use imugi_scalars::{AsciiIterator, BytesIterator};
use imugi_types::{
    DictItemIterator, DictItems, DictKeyIterator, DictKeys, DictValueIterator, DictValues, Filter, Map,
    ReverseListIterator, Zip,
};

use super::emit::{POINTER, indexed, place};
use super::objects::tuple_item;
use super::{Builder, OBJECT, flow, region};
use crate::exit::Reason;
use crate::helpers;

// Lists and tuples have iterators of one layout, as have strings and bytes, and a dict's three views.
const INDEX: usize = offset_of!(ListIterator, index);
const SEQUENCE: usize = offset_of!(ListIterator, list);
const _: () = assert!(INDEX == offset_of!(TupleIterator, index) && SEQUENCE == offset_of!(TupleIterator, tuple));
const VIEWED: usize = offset_of!(DictKeys, dict);
const DICT_LENGTH: usize = offset_of!(DictKeyIterator, cursor.length);
const DICT_REMAINING: usize = offset_of!(DictKeyIterator, cursor.remaining);
const ZIPPED: usize = offset_of!(Zip, sources.iterators);
const IS_STRICT: usize = offset_of!(Zip, sources.is_strict);

/// The iterators that are advanced inline.
#[derive(Clone, Copy, PartialEq)]
enum Walk {
    Range,
    List,
    Tuple,
    Ascii,
    Bytes,
    Backward,
    Keys,
    Values,
    Items,
}

impl Walk {
    const ALL: [Walk; 9] = [
        Walk::Range,
        Walk::List,
        Walk::Tuple,
        Walk::Ascii,
        Walk::Bytes,
        Walk::Backward,
        Walk::Keys,
        Walk::Values,
        Walk::Items,
    ];

    /// What it iterates over, and its own class.
    fn classes(self) -> [&'static Type; 2] {
        match self {
            Walk::Range => [Range::type_object(), RangeIterator::type_object()],
            Walk::List => [List::type_object(), ListIterator::type_object()],
            Walk::Tuple => [Tuple::type_object(), TupleIterator::type_object()],
            Walk::Ascii => [Str::type_object(), AsciiIterator::type_object()],
            Walk::Bytes => [Bytes::type_object(), BytesIterator::type_object()],
            Walk::Backward => [List::type_object(), ReverseListIterator::type_object()],
            Walk::Keys => [DictKeys::type_object(), DictKeyIterator::type_object()],
            Walk::Values => [DictValues::type_object(), DictValueIterator::type_object()],
            Walk::Items => [DictItems::type_object(), DictItemIterator::type_object()],
        }
    }

    fn over(class: &Type) -> Option<Walk> {
        let is_inherited =
            |base: &Type| class.is_subtype(base) && class.slot(Special::Iter) == base.slot(Special::Iter);
        let walk = Walk::ALL.into_iter().find(|walk| {
            is_inherited(walk.classes()[0]) && (!matches!(walk, Walk::Ascii | Walk::Bytes) || !class.is_heap_type())
        });
        walk.or(is_inherited(Dict::type_object()).then_some(Walk::Keys))
    }

    fn of(class: &Type) -> Option<Walk> {
        Walk::ALL.into_iter().find(|walk| walk.classes()[1].is(class))
    }

    fn is_of_dict(self) -> bool {
        matches!(self, Walk::Keys | Walk::Values | Walk::Items)
    }

    /// Where the iterator keeps its container, and its position in that.
    fn fields(self) -> [usize; 2] {
        match self {
            Walk::Backward => [offset_of!(ReverseListIterator, list), offset_of!(ReverseListIterator, remaining)],
            Walk::Ascii | Walk::Bytes => [offset_of!(AsciiIterator, source), offset_of!(AsciiIterator, position)],
            _ if self.is_of_dict() => {
                [offset_of!(DictKeyIterator, cursor.dict), offset_of!(DictKeyIterator, cursor.position)]
            }
            _ => [SEQUENCE, INDEX],
        }
    }
}

enum Plan {
    Walk(Walk),
    Enumerate(Walk),
    Zip(Vec<Walk>),
    Special(Obj<Function>),
    Generator(&'static Body),
}

fn is_own_iterator(class: &Type) -> bool {
    let adapters = [
        Enumerate::declared_type(),
        Generator::declared_type(),
        Zip::declared_type(),
        Map::declared_type(),
        Filter::declared_type(),
    ];
    Walk::of(class).is_some() || adapters.iter().any(|adapter| adapter.is(class))
}

impl Builder<'_> {
    /// What an iterating instruction has met. `side` is 0 for iterables and 1 for iterators.
    fn iterated_classes(&self, subject: Node, side: usize) -> Vec<(Obj<Type>, Guard, Action)> {
        let (known, mut cases) = (self.class_of(subject), self.profiled_classes(subject));
        let noted = [(seen::RANGE, Walk::Range), (seen::LIST, Walk::List), (seen::TUPLE, Walk::Tuple)];
        let noted = noted
            .into_iter()
            .filter(|(bit, _)| known.is_none() && self.instr().saw(*bit))
            .map(|(_, walk)| walk.classes()[side]);
        let others: Vec<_> = noted.chain(known).filter(|class| !cases.iter().any(|case| case.0.is(class))).collect();
        cases.splice(..0, others.into_iter().map(|class| (class.to_obj(), Guard::None, Action::Generic)));
        cases
    }

    pub(super) fn new_view(&mut self, method: &str, dict: Node) -> Node {
        let walk = match method {
            "keys" => Walk::Keys,
            "values" => Walk::Values,
            _ => Walk::Items,
        };
        self.allocate(
            walk.classes()[0],
            size_of::<DictKeys>(),
            vec![(place(VIEWED, Width::Word, region::IMMUTABLE), dict)],
        )
    }

    /// An iterator over an instance of a class that is walked inline.
    fn new_iterator(&mut self, mut iterable: Node, class: &Type, walk: Walk) -> Node {
        self.require_class(iterable, class);
        let ([container, position], mut size) = (walk.fields(), size_of::<ListIterator>());
        let start = if walk == Walk::Backward { self.length(iterable, region::LIST) } else { self.int(0) };
        let mut fields = vec![(place(position, Width::Size, region::ITERATOR), start)];
        if walk == Walk::Range {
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
        } else if walk == Walk::Ascii {
            self.require_ascii(iterable);
        } else if walk.is_of_dict() {
            if !class.has_layout::<Dict>() {
                iterable = self.load_word(iterable, VIEWED, region::IMMUTABLE, POINTER);
            }
            let length = self.length(iterable, region::RUNTIME);
            fields.extend(
                [DICT_LENGTH, DICT_REMAINING].map(|offset| (place(offset, Width::Word, region::ITERATOR), length)),
            );
            size = size_of::<DictKeyIterator>();
        }
        fields.push((place(container, Width::Word, region::ITERATOR), iterable));
        self.allocate(walk.classes()[1], size, fields)
    }

    /// An iterator over a call's first argument, if that is expected to be of a simple kind.
    pub(super) fn expect_iterator(&mut self, iterable: Node) -> Option<Node> {
        let class = self.expect_class(iterable, |class| is_own_iterator(class) || Walk::over(class).is_some())?;
        Some(Walk::over(&class).map_or(iterable, |walk| self.new_iterator(iterable, &class, walk)))
    }

    pub(super) fn new_reversed(&mut self, list: Node) -> Node {
        self.new_iterator(list, List::type_object(), Walk::Backward)
    }

    /// How many items a comprehension is likely to add yet, if it walks a sequence. Its iterator lies above its list.
    pub(super) fn expected_items(&mut self) -> Option<Node> {
        let list = Some(self.instr()).filter(|instr| instr.op == Bytecode::ListAppend)?.args[0].as_register()?;
        // With a condition, most items may be left out.
        self.scope.body.instrs[..self.scope.index]
            .iter()
            .rfind(|instr| instr.is_branch())
            .filter(|instr| instr.op == Bytecode::ForIter)?;
        let iterator = *self.path.registers.get(list + 1)?;
        let remaining = match Walk::of(self.class_of(iterator)?)? {
            Walk::Range => self.load_word(iterator, offset_of!(RangeIterator, remaining), region::ITERATOR, Repr::Int),
            walk @ (Walk::List | Walk::Tuple) => {
                let container = self.container(iterator, walk);
                let is_unfinished = self.is_bound(container);
                self.guard(is_unfinished, Reason::Type);
                self.length(container, if walk == Walk::List { region::LIST } else { region::IMMUTABLE })
            }
            _ => return None,
        };
        Some(self.add_constant(remaining, (Walk::of(self.class_of(iterator)?)? == Walk::Range).into()))
    }

    pub(super) fn new_zip(&mut self, iterables: &[Node], are_lists: bool) -> Option<Node> {
        let guess = if are_lists { Some(List::type_object().to_obj()) } else { self.instr().subject_class(self.vm) };
        let class_of = |iterable| self.class_of(iterable).map(Object::to_obj).or(guess.clone());
        let plans = iterables
            .iter()
            .map(|&iterable| class_of(iterable).and_then(|class| Some((iterable, Walk::over(&class)?, class))));
        let plans: Vec<_> = plans.collect::<Option<_>>()?;
        let iterators: Vec<Node> =
            plans.into_iter().map(|(iterable, walk, class)| self.new_iterator(iterable, &class, walk)).collect();
        let fields = vec![
            (place(ZIPPED, Width::Word, region::IMMUTABLE), self.new_tuple(&iterators)),
            (place(IS_STRICT, Width::U8, region::ITERATOR), self.int(0)),
        ];
        Some(self.allocate(Zip::type_object(), size_of::<Zip>(), fields))
    }

    pub(super) fn get_iterator(&mut self, iterable: Node) {
        let (vm, mut classes) = (self.vm, self.iterated_classes(iterable, 0));
        let (special, count) = (|class: &Type| cache::python_special(vm, class, Special::Iter), classes.len());
        classes.retain(|(class, ..)| {
            !self.is_hopeless() && (is_own_iterator(class) || Walk::over(class).is_some() || special(class).is_some())
        });
        let is_open = self.is_open() || classes.len() < count;
        self.alternatives(classes, is_open, |this, (class, ..)| {
            this.require_class(iterable, &class);
            if let Some(method) = special(&class) {
                return this.call_special(&method, &[iterable]);
            }
            let iterator = Walk::over(&class).map_or(iterable, |walk| this.new_iterator(iterable, &class, walk));
            this.finish(iterator);
        });
    }

    fn container(&mut self, iterator: Node, walk: Walk) -> Node {
        self.load_word(iterator, walk.fields()[0], region::ITERATOR, Repr::Object(Kinds::POINTER.with(Kinds::NULL)))
    }

    /// Checks all that advancing an iterator relies on, so that several can then be advanced with no exit between them.
    fn check_iterator(&mut self, iterator: Node, walk: Walk) {
        self.require_class(iterator, walk.classes()[1]);
        if walk != Walk::Range {
            let container = self.container(iterator, walk);
            let is_unfinished = self.is_bound(container);
            self.require(is_unfinished);
        }
    }

    /// Sends the path on which there is no item out of the loop.
    fn leave_loop_unless(&mut self, has_more: Node, iterator: Node, walk: Walk) {
        let exhausted = self.fork(has_more);
        let more = std::mem::replace(&mut self.path, exhausted);
        if walk != Walk::Range {
            let (container, null) = (self.container(iterator, walk), self.null());
            self.append(
                Op::Replace(place(walk.fields()[0], Width::Word, region::ITERATOR)),
                Repr::Void,
                &[iterator, null, container],
                None,
            );
        }
        self.jump(flow::jump_target(self.scope.body, self.scope.index));
        self.path = more;
    }

    /// Exits, before anything has changed, if the loop's body has never run.
    fn skip_cold_body(&mut self, is_first: bool) {
        if is_first && self.is_cold(seen::FALLEN) {
            let never = self.int(0);
            self.guard(never, Reason::Unprofiled);
        }
    }

    /// Continues with the next item of an iterator that has been checked. Only the first to be advanced may be a dict's.
    fn advance(&mut self, iterator: Node, walk: Walk, is_first: bool) -> Node {
        if walk == Walk::Range {
            let [next, step, remaining] = [
                offset_of!(RangeIterator, next),
                offset_of!(RangeIterator, step),
                offset_of!(RangeIterator, remaining),
            ];
            let count = self.load_word(iterator, remaining, region::ITERATOR, Repr::Int);
            let has_more = self.compare_with(Condition::Greater, count, 0);
            self.leave_loop_unless(has_more, iterator, walk);
            self.skip_cold_body(is_first);
            let (number, step) = (
                self.load_word(iterator, next, region::ITERATOR, Repr::Int),
                self.load_word(iterator, step, region::IMMUTABLE, Repr::Int),
            );
            let (following, count) = (self.int_op(IntOp::Add, number, step), self.add_constant(count, -1));
            self.store(iterator, next, Width::Word, region::ITERATOR, following);
            self.store(iterator, remaining, Width::Word, region::ITERATOR, count);
            return self.append(Op::TagInt, Repr::Object(Kinds::INT), &[number], None);
        }
        let container = self.container(iterator, walk);
        let mut position = self.load(iterator, walk.fields()[1], Width::Size, region::ITERATOR, Repr::Int);
        if walk == Walk::Backward {
            position = self.add_constant(position, -1);
        }
        let end = match walk {
            _ if walk.is_of_dict() => {
                let (length, expected) = (
                    self.length(container, region::RUNTIME),
                    self.load_word(iterator, DICT_LENGTH, region::ITERATOR, Repr::Int),
                );
                let is_unchanged = self.compare(Condition::Equal, length, expected);
                self.guard(is_unchanged, Reason::Bounds);
                if !self.may_speculate() {
                    position = self.call_leaf(
                        helpers::next_position as _,
                        Effects::Writes(0),
                        Repr::Int,
                        &[container, position],
                    );
                }
                self.dict_end(container)
            }
            _ => self.length(
                container,
                if matches!(walk, Walk::List | Walk::Backward) { region::LIST } else { region::IMMUTABLE },
            ),
        };
        let has_more =
            self.compare(if walk == Walk::Backward { Condition::Below } else { Condition::Less }, position, end);
        self.leave_loop_unless(has_more, iterator, walk);
        self.skip_cold_body(is_first);
        let item = match walk {
            Walk::List | Walk::Backward => self.list_item(container, position),
            Walk::Bytes => {
                let byte = self.append(
                    Op::Load(indexed(size_of::<Bytes>(), Width::U8, region::IMMUTABLE)),
                    Repr::Int,
                    &[container, position],
                    None,
                );
                self.box_int(byte)
            }
            Walk::Tuple => self.tuple_item(container, position),
            Walk::Ascii => self.ascii_character(container, position),
            _ => self.dict_walk_item(iterator, walk, container, position),
        };
        let following = self.add_constant(position, (walk != Walk::Backward).into());
        self.store(iterator, walk.fields()[1], Width::Size, region::ITERATOR, following);
        item
    }

    fn dict_walk_item(&mut self, iterator: Node, walk: Walk, dict: Node, position: Node) -> Node {
        let [key, value] = self.dict_entry(dict, position);
        self.guard_bound(if walk == Walk::Keys { key } else { value });
        let remaining = self.load_word(iterator, DICT_REMAINING, region::ITERATOR, Repr::Int);
        let (is_expected, remaining) =
            (self.compare_with(Condition::Greater, remaining, 0), self.add_constant(remaining, -1));
        self.guard(is_expected, Reason::Bounds);
        if walk == Walk::Items {
            self.guard_bound(key);
        }
        self.store(iterator, DICT_REMAINING, Width::Word, region::ITERATOR, remaining);
        match walk {
            Walk::Keys => key,
            Walk::Values => value,
            _ => self.new_tuple(&[key, value]),
        }
    }

    fn advance_enumerate(&mut self, iterator: Node, walk: Walk) -> Node {
        let counter = place(offset_of!(Enumerate, index), Width::Word, region::ITERATOR);
        let inner = self.load_word(iterator, offset_of!(Enumerate, iterator), region::IMMUTABLE, OBJECT);
        self.check_iterator(inner, walk);
        let index = self.append(Op::Load(counter), OBJECT, &[iterator], None);
        let (number, one) = (self.unbox_int(index), self.int(1));
        let following = self.checked(IntOp::Add, number, one);
        let (item, following) = (self.advance(inner, walk, true), self.box_int(following));
        self.append(Op::Replace(counter), Repr::Void, &[iterator, following, index], None);
        self.new_tuple(&[index, item])
    }

    fn advance_zip(&mut self, zip: Node, walks: &[Walk]) -> Node {
        let (iterators, is_strict) = (
            self.load_word(zip, ZIPPED, region::IMMUTABLE, POINTER),
            self.load(zip, IS_STRICT, Width::U8, region::ITERATOR, Repr::Int),
        );
        let count = self.length(iterators, region::IMMUTABLE);
        let conditions = [self.not(is_strict), self.compare_with(Condition::Equal, count, walks.len() as i64)];
        conditions.into_iter().for_each(|condition| self.require(condition));
        let iterators: Vec<Node> = (0..walks.len())
            .map(|index| self.load_word(iterators, tuple_item(index), region::IMMUTABLE, OBJECT))
            .collect();
        iterators.iter().zip(walks).for_each(|(&iterator, &walk)| self.check_iterator(iterator, walk));
        let items: Vec<Node> =
            (0..walks.len()).map(|index| self.advance(iterators[index], walks[index], index == 0)).collect();
        self.new_tuple(&items)
    }

    fn iteration_plan(&self, class: &Type, guard: Guard, action: Action) -> Option<Plan> {
        let sources = || {
            guard.source_ids().into_iter().map(|id| Walk::of(&*Type::from_id(self.vm, id)?)).collect::<Option<Vec<_>>>()
        };
        Some(match class {
            _ if self.is_hopeless() => return None,
            _ if class.is(Enumerate::declared_type()) => Plan::Enumerate(*sources()?.first()?),
            _ if class.is(Zip::declared_type()) => Plan::Zip(
                sources().filter(|walks| walks.len() > 1 && !walks[1..].iter().any(|walk| walk.is_of_dict()))?,
            ),
            _ if class.is(Generator::declared_type()) => Plan::Generator(self.resumable_body(action)?),
            _ if let Some(walk) = Walk::of(class) => Plan::Walk(walk),
            _ => Plan::Special(cache::python_special(self.vm, class, Special::Next).filter(|method| {
                super::calls::is_inlinable(method.existing_body(self.vm).map_or(std::ptr::null(), std::ptr::from_ref))
            })?),
        })
    }

    pub(super) fn next_item(&mut self, iterator: Node) {
        let cases = self.iterated_classes(iterator, 1);
        let plans = cases
            .iter()
            .filter_map(|(class, guard, action)| Some((class.clone(), self.iteration_plan(class, *guard, *action)?)));
        let mut plans: Vec<_> = plans.collect();
        if plans.iter().filter(|(_, plan)| matches!(plan, Plan::Generator(_))).count() > 2 {
            plans.retain(|(_, plan)| !matches!(plan, Plan::Generator(_)));
        }
        let is_open = self.is_open() || plans.len() < cases.len();
        self.alternatives(plans, is_open, |this, (class, plan)| {
            this.require_class(iterator, &class);
            let item = match plan {
                Plan::Walk(walk) => {
                    this.check_iterator(iterator, walk);
                    this.advance(iterator, walk, true)
                }
                Plan::Enumerate(walk) => this.advance_enumerate(iterator, walk),
                Plan::Zip(walks) => this.advance_zip(iterator, &walks),
                Plan::Special(method) => return this.call_special(&method, &[iterator]),
                Plan::Generator(body) => return this.resume(iterator, &class, body),
            };
            this.assign(this.instr().dst, item);
            this.proceed();
        });
    }
}
