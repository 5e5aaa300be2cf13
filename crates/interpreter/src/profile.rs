//! What calls and routines record for the JIT. Their `cache` has a target, and above it one small number, the tag.

use imugi_core::{Args, BoundMethod, Complex, Dict, Float, List, Obj, Tuple, Type, Value, Vm};

use crate::Function;
use crate::body::{Instr, seen};
use crate::runtime::Routine;

const TAG_SHIFT: u32 = 48;
/// The tag of an instruction that has had several.
pub const VARIED: usize = 0xffff;

impl Instr {
    /// What was called last: a body, a builtin's declaration, a class's id or that of an instance's class, as `seen` says.
    #[inline(always)]
    pub fn target(&self) -> usize {
        self.cache.get() & ((1 << TAG_SHIFT) - 1)
    }

    #[inline(always)]
    pub fn note_target(&self, target: usize, kind: u16) {
        if self.target() != target {
            self.note(kind | if self.target() == 0 { 0 } else { seen::MANY });
            self.cache.set(self.cache.get() - self.target() + target);
        }
    }

    /// The tag, unless it has varied: how many arguments an unpacking call had, or else the id of a class.
    pub fn tag(&self) -> Option<usize> {
        (self.cache.get() >> TAG_SHIFT).checked_sub(1).filter(|_| !self.has_varied_tag())
    }

    pub fn has_varied_tag(&self) -> bool {
        self.cache.get() >> TAG_SHIFT == VARIED
    }

    #[inline(always)]
    pub fn note_tag(&self, tag: usize) {
        let (known, tag) = (self.cache.get() >> TAG_SHIFT, (tag + 1).min(VARIED));
        if known != tag {
            self.cache.set(self.target() | if known == 0 { tag } else { VARIED } << TAG_SHIFT);
        }
    }

    /// The class that a builtin's first argument, or a routine's first input, has always had.
    pub fn subject_class(&self, vm: &Vm) -> Option<Obj<Type>> {
        Type::from_id(vm, self.tag()? as u32)
    }

    #[inline(always)]
    pub(crate) fn note_arguments(&self, args: Args<'_>) {
        args.positional().first().inspect(|first| self.note_tag(first.class().id() as usize));
        for argument in args.positional().iter().take(2) {
            self.note(match argument {
                _ if argument.as_small_int().is_some() => seen::INT_ARGUMENT,
                _ if argument.is_exactly::<Float>() => seen::FLOAT_ARGUMENT,
                _ if argument.is_exactly::<List>() => seen::LIST_ARGUMENT,
                _ if argument.is_exactly::<Complex>() => seen::COMPLEX_ARGUMENT,
                _ => seen::OTHER_ARGUMENT,
            });
        }
    }

    /// For `Runtime`.
    #[inline(always)]
    pub(crate) fn note_inputs(&self, inputs: &[Value]) {
        let keywords = |mapping: &Value| if mapping.exact().is_some_and(Dict::is_empty) { 0 } else { seen::KEYWORDS };
        match (self.routine(), inputs) {
            (Routine::MergeKeywords, [_, mapping, _]) => self.note(keywords(mapping)),
            (Routine::CallUnpacked, [callable, arguments, rest @ ..]) => {
                self.note(rest.first().map_or(0, keywords));
                self.note_tag(arguments.exact().map_or(VARIED, Tuple::len));
                let bound = callable.exact::<BoundMethod>().map(|method| (&method.function, seen::BOUND));
                let (function, kind) = bound.unwrap_or((callable, seen::FUNCTION));
                match function.exact::<Function>().map(|function| function.body.get() as usize) {
                    Some(0) => {}
                    Some(body) => self.note_target(body, kind),
                    None => self.note_target(1, seen::OTHER),
                }
            }
            (_, [first, ..]) => self.note_tag(first.class().id() as usize),
            _ => {}
        }
    }
}
