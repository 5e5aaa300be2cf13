//! The methods that `str`, `bytes` and `bytearray` have in common.

use std::ops::Range;

use imugi_core::{
    Bytes, List, Obj, Raised, Result, Slice, SliceIndices, Special, Str, Text, TextBuilder, Tuple, Value, Vm, exc,
    methods, resolve_index,
};
use imugi_text::split::{self, Ends};
use imugi_text::{search, with_units};

use super::View;
use crate::binary::to_byte;
use crate::{Buffer, ByteArray};

fn no_memory<E>(vm: &Vm) -> impl FnOnce(E) -> Raised {
    |_| vm.raise_class(&exc::MemoryError)
}

/// `start` and `end`, converted before the receiver is read since that may run Python.
#[inline(always)]
fn bounds(vm: &Vm, start: Option<&Value>, end: Option<&Value>) -> Result<(isize, isize)> {
    let convert = |bound: Option<&Value>| bound.map_or(Ok(None), |bound| vm.slice_index(bound));
    Ok((convert(start)?.unwrap_or(0), convert(end)?.unwrap_or(isize::MAX)))
}

/// Runs `look` on the bounded part of the receiver, the needle and the part's offset.
#[inline(always)]
fn search_with(
    vm: &Vm,
    (this, sub): (&Value, &Value),
    complaint: &str,
    (start, end): (isize, isize),
    look: impl Fn(Text<'_>, Text<'_>, usize) -> Option<usize>,
) -> Result<Option<usize>> {
    let (this, byte) = (View::of(this), &mut [0]);
    let operand;
    let needle = if let Some(sub) = sub.downcast::<Str>().filter(|_| this.is_str()) {
        sub.text()
    } else if this.is_str() || Buffer::is_supported(sub) {
        operand = this.operand(vm, sub, complaint)?;
        operand.text()
    } else {
        byte[0] = sought_byte(vm, sub)?;
        Text::Latin1(byte)
    };
    let range = search::search_range(this.text().len(), start, end);
    Ok(range.and_then(|range| look(this.text().slice(range.clone()), needle, range.start)))
}

fn sought_byte(vm: &Vm, sub: &Value) -> Result<u8> {
    if sub.class().has(Special::Index) {
        return to_byte(vm, sub, "byte");
    }
    Err(vm.type_error(format!("argument should be integer or bytes-like object, not '{}'", sub.type_name())))
}

#[inline(always)]
fn first(text: Text<'_>, needle: Text<'_>, offset: usize) -> Option<usize> {
    Some(offset + search::find(text, needle)?)
}

fn last(text: Text<'_>, needle: Text<'_>, offset: usize) -> Option<usize> {
    Some(offset + search::rfind(text, needle)?)
}

fn not_found(vm: &Vm, this: &Value) -> Raised {
    vm.value_error(if View::of(this).is_str() { "substring not found" } else { "subsection not found" })
}

#[inline(always)]
fn has_affix(vm: &Vm, this: &Value, affixes: &Value, (start, end): (isize, isize), is_prefix: bool) -> Result<bool> {
    let (view, complain) = (View::of(this), |affix| wrong_affix(vm, this, affixes, affix, is_prefix));
    let part = search::search_range(view.text().len(), start, end).map(|range| view.text().slice(range));
    for affix in affixes.downcast::<Tuple>().map_or(std::slice::from_ref(affixes), Tuple::items) {
        let operand;
        let affix = if view.is_str() || !Buffer::is_supported(affix) {
            affix.downcast::<Str>().filter(|_| view.is_str()).ok_or_else(|| complain(affix))?.text()
        } else {
            operand = view.operand(vm, affix, "")?;
            operand.text()
        };
        match part {
            Some(part) if is_prefix && part.starts_with(affix) || !is_prefix && part.ends_with(affix) => {
                return Ok(true);
            }
            _ => {}
        }
    }
    Ok(false)
}

#[cold]
fn wrong_affix(vm: &Vm, this: &Value, affixes: &Value, affix: &Value, is_prefix: bool) -> Raised {
    let (is_str, name) = (this.downcast::<Str>().is_some(), if is_prefix { "startswith" } else { "endswith" });
    let (kind, found) = (if is_str { "str" } else { "bytes" }, affix.type_name());
    vm.type_error(match affixes.downcast::<Tuple>() {
        None => format!("{name} first arg must be {kind} or a tuple of {kind}, not {found}"),
        Some(_) if is_str => format!("tuple for {name} must only contain str, not {found}"),
        Some(_) => format!("a bytes-like object is required, not '{found}'"),
    })
}

#[inline(always)]
fn separator<'a>(vm: &Vm, this: &View<'_>, value: &'a Value) -> Result<View<'a>> {
    let separator = this.operand(vm, value, "")?;
    if separator.text().is_empty() { Err(vm.value_error("empty separator")) } else { Ok(separator) }
}

fn pieces(vm: &Vm, this: &View<'_>, ranges: impl Iterator<Item = Range<usize>>) -> Result<Obj<List>> {
    let list = List::with_capacity(vm, (this.text().len() / 4 + 2).min(8));
    for range in ranges {
        list.push(this.part(vm, range)?);
        vm.check_shortage()?;
    }
    Ok(list)
}

fn split_at(vm: &Vm, this: &Value, sep: Option<&Value>, limit: isize, backward: bool) -> Result<Obj<List>> {
    let this = View::of(this);
    if let Some(sep) = sep.filter(|sep| this.is_str() && sep.downcast::<Str>().is_none()) {
        return Err(vm.type_error(format!("must be str or None, not {}", sep.type_name())));
    }
    let (text, limit) = (this.text(), usize::try_from(limit).unwrap_or(usize::MAX));
    let list = match sep {
        Some(sep) => match separator(vm, &this, sep)?.text() {
            sep if backward => pieces(vm, &this, split::rsplit(text, sep, limit)),
            sep => pieces(vm, &this, split::split(text, sep, limit)),
        },
        None if backward => pieces(vm, &this, split::rsplit_whitespace(text, this.dialect(), limit)),
        None => pieces(vm, &this, split::split_whitespace(text, this.dialect(), limit)),
    }?;
    if backward {
        list.with_items(<[Value]>::reverse);
    }
    Ok(list)
}

#[inline(always)]
fn partition_at(vm: &Vm, this: &Value, sep: &Value, backward: bool) -> Result<Obj<Tuple>> {
    let this = View::of(this);
    let (text, given, sep) = (this.text(), sep, separator(vm, &this, sep)?);
    let found = if backward { search::rfind(text, sep.text()) } else { search::find(text, sep.text()) };
    let edge = if backward { 0 } else { text.len() };
    let (start, end) = found.map_or((edge, edge), |start| (start, start + sep.text().len()));
    let is_mutable = matches!(this, View::Held(_));
    let middle = if found.is_some() && !is_mutable { given.clone() } else { this.part(vm, start..end)? };
    Ok(Tuple::new(vm, [this.part(vm, 0..start)?, middle, this.part(vm, end..text.len())?]))
}

fn strip_ends(vm: &Vm, this: &Value, name: &str, chars: Option<&Value>, ends: Ends) -> Result<Value> {
    let this = View::of(this);
    let operand;
    let chars = match chars {
        None => None,
        Some(chars) if this.is_str() => {
            let misuse = || vm.type_error(format!("{name} arg must be None or str"));
            Some(chars.downcast::<Str>().ok_or_else(misuse)?.text())
        }
        Some(chars) => {
            operand = this.operand(vm, chars, "")?;
            Some(operand.text())
        }
    };
    this.part(vm, split::strip(this.text(), chars, this.dialect(), ends))
}

fn fill_character(vm: &Vm, this: &View<'_>, name: &str, fill: &Value) -> Result<u32> {
    let found = || super::view::shown_type(fill);
    let message = match fill.downcast::<Str>() {
        Some(text) if this.is_str() && text.len() == 1 => return Ok(text.text().at(0)),
        Some(_) if this.is_str() => "The fill character must be exactly one character long".into(),
        None if this.is_str() => format!("The fill character must be a unicode character, not {}", fill.type_name()),
        _ if fill.downcast::<Bytes>().is_none() && fill.downcast::<ByteArray>().is_none() => {
            format!("{name}() argument 2 must be a byte string of length 1, not {}", found())
        }
        _ => match View::of(fill).bytes() {
            [byte] => return Ok(u32::from(*byte)),
            bytes => format!(
                "{name}(): argument 2 must be a byte string of length 1, not a {} object of length {}",
                found(),
                bytes.len()
            ),
        },
    };
    Err(vm.type_error(message))
}

/// Fills up to `width`. `left` takes the total margin and gives the part of it that goes before the text.
fn pad(
    vm: &Vm,
    this: &Value,
    name: &str,
    width: isize,
    fill: Option<&Value>,
    left: &dyn Fn(usize) -> usize,
) -> Result<Value> {
    let this = View::of(this);
    let fill = fill.map_or(Ok(0x20), |fill| fill_character(vm, &this, name, fill))?;
    let (text, mut out) = (this.text(), TextBuilder::new());
    let margin = (width.max(0) as usize).saturating_sub(text.len());
    if margin == 0 {
        return this.whole(vm);
    }
    out.try_reserve(width as usize, fill.max(text.max_char_bound())).map_err(no_memory(vm))?;
    out.push_repeated(fill, left(margin));
    out.push_text(text);
    out.push_repeated(fill, margin - left(margin));
    this.make(vm, out.as_text())
}

/// The items that `join` is given.
pub(crate) fn joined_items(vm: &Vm, iterable: &Value) -> Result<Obj<List>> {
    match iterable.exact::<List>() {
        Some(list) => Ok(imugi_core::Object::to_obj(list)),
        None if vm.is_iterable(iterable) => vm.to_list(iterable),
        None => Err(vm.type_error("can only join an iterable")),
    }
}

/// `this[indices]`.
#[inline]
fn slice(vm: &Vm, this: &View<'_>, indices: SliceIndices) -> Result<Value> {
    let indices = indices.fit(this.text().len());
    if indices.step == 1 {
        return this.part(vm, indices.range());
    }
    with_units!(this.text(), |units| {
        vm.check_memory(indices.count, size_of_val(&units[..units.len().min(1)]))?;
        let picked: smallvec::SmallVec<[_; 64]> = if indices.step == -1 {
            let mut picked =
                smallvec::SmallVec::from_slice(&units[(indices.start + 1) as usize - indices.count..][..indices.count]);
            picked.reverse();
            picked
        } else {
            indices.positions().map(|position| units[position]).collect()
        };
        this.make(vm, imugi_text::Unit::text(&picked))
    })
}

#[methods(METHODS)]
impl Str {
    #[method]
    fn __len__(this: &Value) -> usize {
        this.downcast::<ByteArray>().map_or_else(|| View::of(this).text().len(), |array| array.store.len())
    }

    #[method]
    fn __getitem__(this: &Value, vm: &Vm, key: &Value) -> Result<Value> {
        if let Some(key) = key.downcast::<Slice>() {
            let indices = key.unpack(vm)?;
            return slice(vm, &View::of(this), indices);
        }
        if key.as_small_int().is_none() && !key.class().has(Special::Index) {
            return Err(vm.type_error(match View::of(this) {
                View::Str(_) => format!("string indices must be integers, not '{}'", key.type_name()),
                View::Bytes(_) => format!("byte indices must be integers or slices, not {}", key.type_name()),
                View::Held(_) => format!("bytearray indices must be integers or slices, not {}", key.type_name()),
            }));
        }
        let (index, this) = (vm.to_index(key, &exc::IndexError)?, View::of(this));
        match (resolve_index(index, this.text().len()), &this) {
            (Some(position), View::Str(text)) => Ok(Str::from_char(vm, text.text().at(position)).into()),
            (Some(position), _) => Ok(this.bytes()[position].into()),
            (None, View::Str(_)) => Err(vm.index_error("string index out of range")),
            (None, View::Bytes(_)) => Err(vm.index_error("index out of range")),
            (None, View::Held(_)) => Err(vm.index_error("bytearray index out of range")),
        }
    }

    #[method]
    #[method(name = "__rmul__")]
    fn __mul__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        let (count, this) = (vm.to_index(value, &exc::OverflowError)?.max(0) as usize, View::of(this));
        match (this.text().len().checked_mul(count).filter(|&length| length <= isize::MAX as usize), &this) {
            _ if count == 1 => return this.whole(vm),
            (Some(_), _) => vm.check_memory(this.text().size().saturating_mul(count), 2)?,
            (None, View::Str(_)) => return Err(vm.overflow_error("repeated string is too long")),
            (None, View::Bytes(_)) => return Err(vm.overflow_error("repeated bytes are too long")),
            (None, View::Held(_)) => return Err(vm.raise_class(&exc::MemoryError)),
        }
        Ok(match this {
            View::Str(text) if text.len() == 1 && count < 1024 => {
                let mut out = TextBuilder::with_capacity(count);
                out.push_repeated(text.text().at(0), count);
                Str::from_text(vm, out.as_text()).into()
            }
            View::Str(text) if count <= 8 => Str::concat(vm, std::iter::repeat_n(text, count))?.into(),
            View::Str(text) => {
                with_units!(text.text(), |units| this.make(vm, imugi_text::Unit::text(&units.repeat(count))))?
            }
            _ => this.make_bytes(vm, this.bytes().repeat(count))?,
        })
    }

    #[method]
    fn __mod__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        super::percent::format(vm, &View::of(this), value)
    }

    #[method]
    fn __rmod__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        if !value.class().layout().is(this.class().layout()) {
            return Ok(Value::not_implemented());
        }
        super::percent::format(vm, &View::of(value), this)
    }

    /// The index of the first occurrence of sub, or -1.
    #[method]
    fn find(this: &Value, vm: &Vm, sub: &Value, start: Option<&Value>, end: Option<&Value>) -> Result<isize> {
        let found = search_with(vm, (this, sub), "find() argument 1 ", bounds(vm, start, end)?, first)?;
        Ok(found.map_or(-1, usize::cast_signed))
    }

    /// The index of the last occurrence of sub, or -1.
    #[method]
    fn rfind(this: &Value, vm: &Vm, sub: &Value, start: Option<&Value>, end: Option<&Value>) -> Result<isize> {
        let found = search_with(vm, (this, sub), "rfind() argument 1 ", bounds(vm, start, end)?, last)?;
        Ok(found.map_or(-1, usize::cast_signed))
    }

    /// The index of the first occurrence of sub. Raises ValueError if there is none.
    #[method]
    fn index(this: &Value, vm: &Vm, sub: &Value, start: Option<&Value>, end: Option<&Value>) -> Result<usize> {
        search_with(vm, (this, sub), "index() argument 1 ", bounds(vm, start, end)?, first)?
            .ok_or_else(|| not_found(vm, this))
    }

    /// The index of the last occurrence of sub. Raises ValueError if there is none.
    #[method]
    fn rindex(this: &Value, vm: &Vm, sub: &Value, start: Option<&Value>, end: Option<&Value>) -> Result<usize> {
        search_with(vm, (this, sub), "rindex() argument 1 ", bounds(vm, start, end)?, last)?
            .ok_or_else(|| not_found(vm, this))
    }

    /// The number of non-overlapping occurrences of sub.
    #[method]
    fn count(this: &Value, vm: &Vm, sub: &Value, start: Option<&Value>, end: Option<&Value>) -> Result<usize> {
        let range = bounds(vm, start, end)?;
        let count =
            search_with(vm, (this, sub), "count() argument 1 ", range, |text, sub, _| Some(search::count(text, sub)));
        Ok(count?.unwrap_or(0))
    }

    /// Whether this begins with the prefix, or with any in a tuple.
    #[method]
    fn startswith(this: &Value, vm: &Vm, prefix: &Value, start: Option<&Value>, end: Option<&Value>) -> Result<bool> {
        has_affix(vm, this, prefix, bounds(vm, start, end)?, true)
    }

    /// Whether this ends with the suffix, or with any in a tuple.
    #[method]
    fn endswith(this: &Value, vm: &Vm, suffix: &Value, start: Option<&Value>, end: Option<&Value>) -> Result<bool> {
        has_affix(vm, this, suffix, bounds(vm, start, end)?, false)
    }

    /// A copy without the prefix, if it is there.
    #[method]
    fn removeprefix(this: &Value, vm: &Vm, prefix: &Value) -> Result<Value> {
        let this = View::of(this);
        let (text, prefix) = (this.text(), this.operand(vm, prefix, "removeprefix() argument ")?);
        this.part(vm, if text.starts_with(prefix.text()) { prefix.text().len() } else { 0 }..text.len())
    }

    /// A copy without the suffix, if it is there.
    #[method]
    fn removesuffix(this: &Value, vm: &Vm, suffix: &Value) -> Result<Value> {
        let this = View::of(this);
        let (text, suffix) = (this.text(), this.operand(vm, suffix, "removesuffix() argument ")?);
        this.part(vm, 0..text.len() - if text.ends_with(suffix.text()) { suffix.text().len() } else { 0 })
    }

    /// A copy with old replaced by new, at most count times.
    #[method(signature = "(old, new, /, count=-1)")]
    fn replace(this: &Value, vm: &Vm, old: &Value, new: &Value, count: isize) -> Result<Value> {
        let this = View::of(this);
        let old = this.operand(vm, old, "replace() argument 1 ")?;
        let new = this.operand(vm, new, "replace() argument 2 ")?;
        let Some(first) = search::find(this.text(), old.text()).filter(|_| count != 0) else {
            return this.whole(vm);
        };
        let limit = usize::try_from(count).unwrap_or(usize::MAX);
        let replaced = search::replace(this.text(), (old.text(), first), new.text(), limit);
        this.make(vm, replaced.as_ref().map_err(no_memory(vm))?.as_text())
    }

    /// The pieces between separators, which by default are runs of whitespace.
    #[method(signature = "(sep=None, maxsplit=-1)")]
    fn split(this: &Value, vm: &Vm, sep: Option<&Value>, maxsplit: isize) -> Result<Obj<List>> {
        split_at(vm, this, sep, maxsplit, false)
    }

    /// Like split, but starting from the end.
    #[method(signature = "(sep=None, maxsplit=-1)")]
    fn rsplit(this: &Value, vm: &Vm, sep: Option<&Value>, maxsplit: isize) -> Result<Obj<List>> {
        split_at(vm, this, sep, maxsplit, true)
    }

    /// The lines, with their endings if keepends is true.
    #[method(signature = "(keepends=False)")]
    fn splitlines(this: &Value, vm: &Vm, keepends: bool) -> Result<Obj<List>> {
        let this = View::of(this);
        pieces(vm, &this, split::splitlines(this.text(), this.dialect(), keepends))
    }

    /// What precedes the first separator, the separator, and what follows it.
    #[method]
    fn partition(this: &Value, vm: &Vm, sep: &Value) -> Result<Obj<Tuple>> {
        partition_at(vm, this, sep, false)
    }

    /// What precedes the last separator, the separator, and what follows it.
    #[method]
    fn rpartition(this: &Value, vm: &Vm, sep: &Value) -> Result<Obj<Tuple>> {
        partition_at(vm, this, sep, true)
    }

    /// A copy without chars, or whitespace, at either end.
    #[method(signature = "(chars=None, /)")]
    fn strip(this: &Value, vm: &Vm, chars: Option<&Value>) -> Result<Value> {
        strip_ends(vm, this, "strip", chars, Ends::Both)
    }

    /// A copy without chars, or whitespace, at the start.
    #[method(signature = "(chars=None, /)")]
    fn lstrip(this: &Value, vm: &Vm, chars: Option<&Value>) -> Result<Value> {
        strip_ends(vm, this, "lstrip", chars, Ends::Left)
    }

    /// A copy without chars, or whitespace, at the end.
    #[method(signature = "(chars=None, /)")]
    fn rstrip(this: &Value, vm: &Vm, chars: Option<&Value>) -> Result<Value> {
        strip_ends(vm, this, "rstrip", chars, Ends::Right)
    }

    /// A copy padded on the right.
    #[method(signature = "(width, fillchar=' ', /)")]
    fn ljust(this: &Value, vm: &Vm, width: isize, fillchar: Option<&Value>) -> Result<Value> {
        pad(vm, this, "ljust", width, fillchar, &|_| 0)
    }

    /// A copy padded on the left.
    #[method(signature = "(width, fillchar=' ', /)")]
    fn rjust(this: &Value, vm: &Vm, width: isize, fillchar: Option<&Value>) -> Result<Value> {
        pad(vm, this, "rjust", width, fillchar, &|margin| margin)
    }

    /// A copy padded on both sides.
    #[method(signature = "(width, fillchar=' ', /)")]
    fn center(this: &Value, vm: &Vm, width: isize, fillchar: Option<&Value>) -> Result<Value> {
        pad(vm, this, "center", width, fillchar, &|margin| margin / 2 + (margin & width as usize & 1))
    }

    /// A copy padded with zeros, which follow any sign.
    #[method]
    fn zfill(this: &Value, vm: &Vm, width: isize) -> Result<Value> {
        let this = View::of(this);
        let (text, width, mut out) = (this.text(), width.max(0) as usize, TextBuilder::new());
        if width <= text.len() {
            return this.whole(vm);
        }
        let sign = usize::from(matches!(text.get(0), Some(0x2b | 0x2d)));
        out.try_reserve(width, text.max_char_bound()).map_err(no_memory(vm))?;
        out.push_text(text.slice(..sign));
        out.push_repeated('0'.into(), width - text.len());
        out.push_text(text.slice(sign..));
        this.make(vm, out.as_text())
    }

    /// A copy with spaces for tabs.
    #[method(signature = "(tabsize=8)")]
    fn expandtabs(this: &Value, vm: &Vm, tabsize: i32) -> Result<Value> {
        let this = View::of(this);
        if search::find_char(this.text(), 0x09).is_none() {
            return this.whole(vm);
        }
        this.make(vm, split::expandtabs(this.text(), tabsize.max(0) as usize).map_err(no_memory(vm))?.as_text())
    }

    /// Whether everything is ASCII.
    #[method]
    fn isascii(this: &Value) -> bool {
        this.downcast::<Str>().map_or_else(|| View::of(this).bytes().is_ascii(), Str::is_ascii)
    }
}
