//! Strings: their characters, equality, and membership of a few constants.

use imugi_core::{Int, Native, Object, Str, Tuple, Type, Value};
use imugi_ir::{Condition, Effects, IntOp, Kinds, Node, Op, Repr, Width};
use imugi_types::FrozenSet;

use super::emit::indexed;
use super::{Builder, region};
use crate::exit::Reason;
use crate::helpers;

/// The most characters that fit a word.
const SHORT: usize = 8;
/// The most constants that an item is compared with in turn.
const MAX_CANDIDATES: usize = 4;

impl Builder<'_> {
    fn is_ascii(&mut self, text: Node) -> Node {
        let (state, mask) = (
            self.load(text, Str::STATE_OFFSET, Width::U32, region::IMMUTABLE, Repr::Int),
            self.int(Str::COMPACT_ASCII.into()),
        );
        let layout = self.int_op(IntOp::And, state, mask);
        self.compare(Condition::Equal, layout, mask)
    }

    pub(super) fn require_ascii(&mut self, text: Node) {
        self.require_type::<Str>(text);
        let is_ascii = self.is_ascii(text);
        self.require(is_ascii);
    }

    pub(super) fn latin1_character(&mut self, code: Node) -> Node {
        static CHARACTERS: std::sync::OnceLock<[usize; 256]> = std::sync::OnceLock::new();
        let table =
            self.address(CHARACTERS.get_or_init(|| std::array::from_fn(|code| Str::latin1_char(code as u8).address())));
        let character = self.append(
            Op::Load(indexed(0, Width::Word, region::IMMUTABLE)),
            Repr::Object(Kinds::IMMORTAL),
            &[table, code],
            None,
        );
        self.allocated.insert(character, Str::declared_type());
        self.codes.insert(character, code);
        character
    }

    /// The string is ASCII, and the index in range.
    pub(super) fn ascii_character(&mut self, text: Node, index: Node) -> Node {
        let code = self.append(
            Op::Load(indexed(size_of::<Str>(), Width::U8, region::IMMUTABLE)),
            Repr::Int,
            &[text, index],
            None,
        );
        self.latin1_character(code)
    }

    pub(super) fn character_at(&mut self, text: Node, key: Node) -> Node {
        self.require_type::<Str>(text);
        let length = self.length(text, region::IMMUTABLE);
        let (index, is_ascii) = (self.position(key, length), self.is_ascii(text));
        if self.may_speculate() {
            self.guard(is_ascii, Reason::Type);
            return self.ascii_character(text, index);
        }
        let of_wide = |this: &mut Self| {
            let vm = this.pure(Op::Vm, &[]);
            this.call_leaf(
                helpers::character as _,
                Effects::Writes(0),
                Repr::Object(Kinds::IMMORTAL.with(Kinds::LEAF)),
                &[vm, text, index],
            )
        };
        let character = self.choose(is_ascii, |this| this.ascii_character(text, index), of_wide);
        self.path.classes.push((character, Str::declared_type()));
        character
    }

    /// The code of an exact string, which is required to be one character from Latin-1.
    pub(super) fn character_code(&mut self, text: Node) -> Node {
        if let Some(&code) = self.codes.get(&text) {
            return code;
        }
        self.require_ascii(text);
        let length = self.length(text, region::IMMUTABLE);
        let is_single = self.compare_with(Condition::Equal, length, 1);
        self.require(is_single);
        self.load(text, size_of::<Str>(), Width::U8, region::IMMUTABLE, Repr::Int)
    }

    /// Whether a Latin-1 character is among these.
    fn has_property(&mut self, code: Node, codes: impl Iterator<Item = u8>) -> Node {
        let mut words = [0; 256 / 4];
        codes.for_each(|code| words[usize::from(code) / 4] |= 1 << (code % 4 * 8));
        let table = self.assumptions.memos.push_mut(words.map(std::cell::Cell::new).into()).as_ptr();
        let table = self.address(table);
        let entry = self.append(Op::Load(indexed(0, Width::U8, region::IMMUTABLE)), Repr::Int, &[table, code], None);
        self.compare_with(Condition::NotEqual, entry, 0)
    }

    /// Completes a call of a predicate such as `isdigit`, with its answers for single characters worked out now.
    pub(super) fn classify(&mut self, predicate: &'static Native, text: Node) -> bool {
        let (vm, outer) = (self.vm, self.scope.misses.replace(Vec::new()));
        let code = self.character_code(text);
        let holds = |&code: &u8| {
            // SAFETY: the method is one of `str`'s.
            unsafe { predicate.call(vm, &Str::latin1_char(code).into(), (&[][..]).into()) }
                .is_ok_and(|truth| truth.as_bool() == Some(true))
        };
        let truth = self.has_property(code, (0..=u8::MAX).filter(holds));
        self.finish_test(truth);
        let others = std::mem::replace(&mut self.scope.misses, outer).unwrap_or_default();
        if self.merge(others) {
            self.call_native(predicate, text, &[], None);
        }
        true
    }

    /// Whether two exact strings are equal.
    pub(super) fn texts_equal(&mut self, left: Node, right: Node) -> Node {
        let short = |node| {
            self.value_of(node).and_then(|text| {
                Some(text.exact::<Str>()?.as_ascii().filter(|text| text.len() <= SHORT)?.as_bytes().to_vec())
            })
        };
        let Some((text, bytes)) = short(right).map(|bytes| (left, bytes)).or_else(|| Some((right, short(left)?)))
        else {
            let [length, other] = [left, right].map(|text| self.length(text, region::IMMUTABLE));
            let is_as_long = self.compare(Condition::Equal, length, other);
            let differs = self.fork(is_as_long);
            let truth = self.call_leaf(helpers::texts_equal as _, Effects::Pure, Repr::Int, &[left, right]);
            let (truth, no) = (self.box_bool(truth), self.constant(&false.into()));
            let truth = self.join(truth, differs, no);
            return self.is_value(truth, &true.into());
        };
        if let (Some(&code), &[byte]) = (self.codes.get(&text), &bytes[..]) {
            return self.compare_with(Condition::Equal, code, byte.into());
        }
        let length = self.length(text, region::IMMUTABLE);
        let is_as_long = self.compare_with(Condition::Equal, length, bytes.len() as i64);
        if bytes.is_empty() {
            return is_as_long;
        }
        // Every string has this word, which holds the first characters if they are ASCII.
        let (word, mask) = (
            self.load_word(text, size_of::<Str>(), region::IMMUTABLE, Repr::Int),
            self.int((u64::MAX >> (64 - 8 * bytes.len())) as i64),
        );
        let (start, is_ascii) = (self.int_op(IntOp::And, word, mask), self.is_ascii(text));
        let is_same = self.compare_with(
            Condition::Equal,
            start,
            bytes.iter().rfold(0, |word, &byte| word << 8 | i64::from(byte)),
        );
        let is_alike = self.int_op(IntOp::And, is_as_long, is_ascii);
        self.int_op(IntOp::And, is_alike, is_same)
    }

    /// Whether an item of this class is in a constant container, if that needs no call.
    pub(super) fn is_among_constants(&mut self, container: Node, item: Node, class: &Type) -> Option<Node> {
        let container = self.value_of(container).filter(|_| self.prunes)?;
        let is_fixed =
            container.is_exactly::<Str>() || container.is_exactly::<Tuple>() || container.is_exactly::<FrozenSet>();
        (is_fixed && self.vm.len(&container).ok()? <= 256).then_some(())?;
        let members = self.vm.to_list(&container).ok()?.to_vec();
        members.iter().all(|member| member.class().is(class)).then_some(())?;
        let character =
            |member: &Value| member.exact::<Str>().filter(|text| text.len() == 1).map(|text| text.text().at(0));
        if let Some(codes) =
            members.iter().map(character).collect::<Option<Vec<u32>>>().filter(|_| class.is(Str::declared_type()))
        {
            let code = self.character_code(item);
            return Some(self.has_property(code, codes.into_iter().filter_map(|code| code.try_into().ok())));
        }
        let is_simple = |member: &Value| {
            member.as_small_int().is_some()
                || member.exact().and_then(Str::as_ascii).is_some_and(|text| text.len() <= SHORT)
        };
        (members.len() <= MAX_CANDIDATES
            && members.iter().all(is_simple)
            && (class.is(Int::declared_type()) || class.is(Str::declared_type())))
        .then_some(())?;
        self.require_class(item, class);
        let never = self.int(0);
        Some(members.iter().fold(never, |truth, member| {
            let candidate = self.constant(member);
            let is_same = if member.header().is_some() {
                self.texts_equal(item, candidate)
            } else {
                self.compare(Condition::Equal, item, candidate)
            };
            self.int_op(IntOp::Or, truth, is_same)
        }))
    }
}
