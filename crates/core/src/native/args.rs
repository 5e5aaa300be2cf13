//! The borrowed arguments of a call.

use std::mem::MaybeUninit;

use super::NativeFn;
use crate::{Dict, Obj, Result, Str, Tuple, Value, Vm};

/// Positional arguments followed by the values of the keywords, whose names are a tuple of strings.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    values: *const Value,
    positional: usize,
    names: Option<&'a Tuple>,
}

impl<'a> From<&'a [Value]> for Args<'a> {
    #[inline(always)]
    fn from(values: &'a [Value]) -> Args<'a> {
        Args { values: values.as_ptr(), positional: values.len(), names: None }
    }
}

impl<'a> Args<'a> {
    /// The last of `values` are named by `names`, which holds strings.
    #[inline(always)]
    pub fn new(values: &'a [Value], names: Option<&'a Tuple>) -> Args<'a> {
        let positional = values[names.map_or(0, Tuple::len)..].len();
        Args { values: values.as_ptr(), positional, names: names.filter(|names| !names.is_empty()) }
    }

    /// # Safety
    /// `values` points to `positional` values and one more for each name, all valid for `'a`.
    #[inline(always)]
    pub unsafe fn from_raw(values: *const Value, positional: usize, names: Option<&'a Tuple>) -> Args<'a> {
        Args { values, positional, names }
    }

    #[inline(always)]
    pub fn values(self) -> &'a [Value] {
        // SAFETY: the type's invariant.
        unsafe { std::slice::from_raw_parts(self.values, self.positional + self.names.map_or(0, Tuple::len)) }
    }

    #[inline(always)]
    pub fn positional(self) -> &'a [Value] {
        // SAFETY: the type's invariant.
        unsafe { std::slice::from_raw_parts(self.values, self.positional) }
    }

    #[inline(always)]
    pub fn names(self) -> Option<&'a Tuple> {
        self.names
    }

    #[inline]
    pub fn keywords(self) -> Keywords<'a> {
        Keywords { names: self.names.map_or(&[], Tuple::items), values: &self.values()[self.positional..], except: &[] }
    }

    /// The first positional argument and the remaining arguments.
    #[inline(always)]
    pub fn split_first(self) -> Option<(&'a Value, Args<'a>)> {
        let (first, rest) = self.positional().split_first()?;
        Some((first, Args { values: rest.as_ptr(), positional: rest.len(), names: self.names }))
    }

    /// Calls `action` with `first` before these arguments.
    #[inline]
    pub fn with_first<T>(self, first: &Value, action: impl FnOnce(Args<'_>) -> T) -> T {
        let (mut few, mut many, rest) = ([MaybeUninit::<u64>::uninit(); 8], Vec::new(), self.values());
        let words = few.get_mut(..=rest.len()).unwrap_or_else(|| {
            many.resize(rest.len() + 1, MaybeUninit::uninit());
            &mut many
        });
        words[0].write(first.word());
        for (word, value) in words[1..].iter_mut().zip(rest) {
            // SAFETY: the place is valid. The write is volatile because a call of `memcpy` costs more than a few words.
            unsafe { word.as_mut_ptr().write_volatile(value.word()) };
        }
        action(Args { values: words.as_ptr().cast(), positional: self.positional + 1, names: self.names })
    }

    /// # Safety
    /// The receiver is of the kind that `function` expects.
    #[inline(always)]
    pub unsafe fn pass_to(self, function: NativeFn, vm: &Vm, receiver: &Value) -> Result<Value> {
        // SAFETY: the caller's promise, and this type's invariant.
        unsafe { function(vm, receiver, self.values, self.positional, self.names) }
    }
}

/// An iterator over keyword arguments.
#[derive(Clone, Copy)]
pub struct Keywords<'a> {
    names: &'a [Value],
    values: &'a [Value],
    pub(super) except: &'static [&'static str],
}

impl<'a> Iterator for Keywords<'a> {
    type Item = (&'a Str, &'a Value);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (name, value) = (self.names.split_off_first()?.downcast::<Str>()?, self.values.split_off_first()?);
            if !self.except.iter().any(|bound| name.is(bound)) {
                return Some((name, value));
            }
        }
    }
}

impl Keywords<'_> {
    pub fn is_empty(mut self) -> bool {
        self.next().is_none()
    }

    pub fn to_dict(self, vm: &Vm) -> Obj<Dict> {
        let dict = Dict::new(vm);
        self.for_each(|(name, value)| dict.set_str(name, value.clone()));
        dict
    }
}
