//! Dicts, and the instances that keep their attributes in one.

use imugi_core::heap::PRE_HEADER;
use imugi_core::{Dict, Object, Str, Tuple, Value};
use imugi_interpreter::body::Op as Bytecode;
use imugi_interpreter::run;
use imugi_ir::{Condition, Effects, IntOp, Kinds, Node, Op, Region, Repr, Width};

use super::emit::{LENGTH, NULLABLE, indexed, place};
use super::{Builder, OBJECT, region};
use crate::helpers;

impl Builder<'_> {
    /// A dict of these items, if the keys are distinct strings.
    pub(super) fn new_dict(&mut self, items: &[(Value, Node)]) -> Option<Node> {
        let dict = self.allocate_dict(items)?;
        self.keys.insert(dict, Tuple::new(self.vm, items.iter().map(|(key, _)| key.clone())));
        Some(dict)
    }

    fn allocate_dict(&mut self, items: &[(Value, Node)]) -> Option<Node> {
        if items.is_empty() {
            let zero = self.int(0);
            let width = |offset| if offset == LENGTH { Width::Size } else { Width::Word };
            let offsets = (LENGTH..size_of::<Dict>()).step_by(size_of::<Value>());
            let mut fields: Vec<_> = offsets
                .filter(|&offset| offset != Dict::END_OFFSET)
                .map(|offset| (place(offset, width(offset), region::RUNTIME), zero))
                .collect();
            fields.extend([0, 4].map(|half| (place(Dict::END_OFFSET + half, Width::U32, region::RUNTIME), zero)));
            return Some(self.allocate(Dict::type_object(), size_of::<Dict>(), fields));
        }
        let keys = Dict::with_capacity(self.vm, items.len());
        items.iter().try_for_each(|(key, _)| key.exact().map(|key| keys.set_str(key, Value::none())))?;
        (keys.len() == items.len()).then_some(())?;
        let values: Vec<Node> = items.iter().map(|(_, value)| *value).collect();
        let arguments = [self.pure(Op::Vm, &[]), self.constant(&keys.into()), self.lend(&values)];
        let dict =
            self.call_leaf(helpers::build_dict as _, Effects::Writes(0), Repr::Object(Kinds::MORTAL), &arguments);
        self.path.classes.push((dict, Dict::declared_type()));
        Some(dict)
    }

    pub(super) fn dict_end(&mut self, dict: Node) -> Node {
        self.load(dict, Dict::END_OFFSET, Width::U32, region::RUNTIME, Repr::Int)
    }

    fn entry_field(&mut self, dict: Node, position: Node, word: usize, region: Region, repr: Repr) -> Node {
        let (entries, stride) = (
            self.load_word(dict, Dict::ENTRIES_OFFSET, region::RUNTIME, Repr::Int),
            self.int(Dict::ENTRY_WORDS as i64),
        );
        let index = self.int_op(IntOp::Mul, position, stride);
        self.append(Op::Load(indexed(word * size_of::<Value>(), Width::Word, region)), repr, &[entries, index], None)
    }

    /// The key and the value at a position below the end. Both are null if the entry is deleted.
    pub(super) fn dict_entry(&mut self, dict: Node, position: Node) -> [Node; 2] {
        // Compiled code writes globals' values in place, under a region of their own.
        [
            self.entry_field(dict, position, 1, region::RUNTIME, NULLABLE),
            self.entry_field(dict, position, 2, region::VOLATILE, NULLABLE),
        ]
    }

    /// Looks for a constant key where it was last found, and then asks `find`, which leaves a new hint.
    fn look_up_hinted(&mut self, dict: Node, key: Node, find: *const ()) -> Node {
        let memo = self.memo(1);
        let (hint, end) = (self.load(memo, 0, Width::U32, region::VOLATILE, Repr::Int), self.dict_end(dict));
        let is_within = self.compare(Condition::Less, hint, end);
        let mut misses = vec![self.fork(is_within)];
        let found = self.entry_field(dict, hint, 1, region::RUNTIME, NULLABLE);
        let is_there = self.compare(Condition::Equal, found, key);
        misses.push(self.fork(is_there));
        let (value, hit) = (self.entry_field(dict, hint, 2, region::VOLATILE, OBJECT), self.path.clone());
        self.merge(misses);
        let other = self.call_reader(find, &[dict, key, memo]);
        self.join(other, hit, value)
    }

    /// The value of a key, or null, where finding it runs no Python. The object has a dict's layout.
    pub(super) fn peek_item(&mut self, dict: Node, key: Node) -> Node {
        let value = match self.value_of(key).is_some_and(|key| key.is_exactly::<Str>()) {
            true => self.look_up_hinted(dict, key, helpers::find_key as _),
            false => self.call_reader(helpers::peek_item as _, &[dict, key]),
        };
        let unknown = self.constant(&run::exhausted());
        let is_known = self.compare(Condition::NotEqual, value, unknown);
        self.require(is_known);
        value
    }

    pub(super) fn dict_item(&mut self, dict: Node, key: Node) {
        let value = self.peek_item(dict, key);
        let is_present = self.is_bound(value);
        if self.instr().op == Bytecode::Contains {
            return self.decide(is_present);
        }
        self.require(is_present);
        self.finish(value);
    }

    pub(super) fn store_in_dict(&mut self, dict: Node, key: Node, value: Node) {
        let effects = Effects::Writes(1 << region::RUNTIME.0);
        let old = self.call_leaf(helpers::replace_item as _, effects, NULLABLE, &[dict, key, value]);
        let refusal = self.constant(&run::exhausted());
        let is_done = self.compare(Condition::NotEqual, old, refusal);
        self.require(is_done);
        let none = self.constant(&Value::none());
        self.finish(none);
    }

    /// The dict of an instance whose shape says that its attributes are there, or null if it has none yet.
    pub(super) fn instance_dict(&mut self, subject: Node) -> Node {
        self.load_word(subject, PRE_HEADER.wrapping_neg(), region::RUNTIME, Repr::Int)
    }

    /// The value of a name in an instance's dict, or null.
    pub(super) fn own_attribute(&mut self, dict: Node, name: Node, is_expected: bool) -> Node {
        if is_expected {
            return self.look_up_hinted(dict, name, helpers::find_name as _);
        }
        let memo = self.memo(1);
        self.call_reader(helpers::find_name as _, &[dict, name, memo])
    }
}
