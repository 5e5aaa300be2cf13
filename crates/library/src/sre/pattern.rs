//! `re.Pattern`.

use imugi_core::*;
use imugi_regex::{Anchor, Program};

use super::matches::Match;
use super::search::{MatcherPool, Scanner, Search, Subject};
use super::template::Template;
use crate::support::{GENERIC, SELF_COPY, call_with, is_callable};

/// A compiled regular expression.
#[class(name = "re.Pattern", methods = [PATTERN, GENERIC, SELF_COPY], weakrefs)]
pub struct Pattern {
    source: Value,
    flags: i32,
    code: Vec<u32>,
    #[untraced]
    pub program: Program,
    pub group_numbers: Obj<Dict>,
    pub group_names: Obj<Tuple>,
    /// `None` for a pattern without a source, which accepts both kinds of subject.
    pub is_text: Option<bool>,
    pub pool: &'static MatcherPool,
}

#[function(signature = "(pattern, flags, code, groups, groupindex, indexgroup)")]
pub fn compile(
    vm: &Vm,
    source: Value,
    flags: i32,
    words: &List,
    groups: usize,
    numbers: &Dict,
    names: &Tuple,
) -> Result<Obj<Pattern>> {
    let word = |word: Value| match word.as_int() {
        Some(number) => number
            .to_i64()
            .and_then(|number| u32::try_from(number).ok())
            .ok_or_else(|| vm.overflow_error("regular expression code size limit exceeded")),
        None => Err(vm.type_error("an integer is required")),
    };
    let code = words.iter().map(word).collect::<Result<Vec<u32>>>()?;
    let is_text = (!source.is_none()).then(|| Subject::new(vm, &source)).transpose()?.map(|source| source.is_text());
    let program = Program::new(&code, groups).map_err(|error| vm.runtime_error(error.to_string()))?;
    let (head, group_numbers, group_names) = (Header::new(), numbers.to_obj(), names.to_obj());
    Ok(vm.alloc(Pattern { head, source, flags, code, program, group_numbers, group_names, is_text, pool: vm.state() }))
}

enum Replacement {
    Function,
    Literal,
    Template(Obj<Template>),
}

impl Pattern {
    fn find(&self, vm: &Vm, string: &Value, start: isize, end: isize, anchor: Anchor) -> Result<Option<Obj<Match>>> {
        Search::new(vm, self, string, start, end)?.next_match(vm, anchor)
    }

    #[inline(always)]
    fn classify(&self, vm: &Vm, replacement: &Value) -> Result<Replacement> {
        Ok(if is_callable(replacement) {
            Replacement::Function
        } else if imugi_text::search::find_char(Subject::new(vm, replacement)?.text(), '\\'.into()).is_none() {
            Replacement::Literal
        } else {
            Replacement::Template(Template::compile(vm, self, replacement)?)
        })
    }
}

const FLAG_NAMES: [(i32, &str); 8] = [
    (2, "IGNORECASE"),
    (4, "LOCALE"),
    (8, "MULTILINE"),
    (16, "DOTALL"),
    (32, "UNICODE"),
    (64, "VERBOSE"),
    (128, "DEBUG"),
    (256, "ASCII"),
];

/// The start of a value's repr.
pub fn short_repr(vm: &Vm, value: &Value, limit: usize) -> Result<Obj<Str>> {
    vm.repr(value).map(|text| text.substring(vm, 0..text.len().min(limit)))
}

#[methods(PATTERN)]
impl Pattern {
    /// Matches at the start of the string.
    #[method(signature = "(string, pos=0, endpos=sys.maxsize)")]
    fn r#match(&self, vm: &Vm, string: &Value, start: isize, end: isize) -> Result<Option<Obj<Match>>> {
        self.find(vm, string, start, end, Anchor::Start)
    }

    /// Matches the whole string.
    #[method(signature = "(string, pos=0, endpos=sys.maxsize)")]
    fn fullmatch(&self, vm: &Vm, string: &Value, start: isize, end: isize) -> Result<Option<Obj<Match>>> {
        self.find(vm, string, start, end, Anchor::Both)
    }

    /// Finds the first match anywhere in the string.
    #[method(signature = "(string, pos=0, endpos=sys.maxsize)")]
    fn search(&self, vm: &Vm, string: &Value, start: isize, end: isize) -> Result<Option<Obj<Match>>> {
        self.find(vm, string, start, end, Anchor::Search)
    }

    /// An iterator over the matches that do not overlap.
    #[method(signature = "(string, pos=0, endpos=sys.maxsize)")]
    #[method(name = "scanner", signature = "(string, pos=0, endpos=sys.maxsize)")]
    fn finditer(&self, vm: &Vm, string: &Value, start: isize, end: isize) -> Result<Obj<Scanner>> {
        Ok(Scanner::new(vm, Search::new(vm, self, string, start, end)?))
    }

    /// A list of the matches that do not overlap, or of their groups.
    #[method(signature = "(string, pos=0, endpos=sys.maxsize)")]
    fn findall(&self, vm: &Vm, string: &Value, start: isize, end: isize) -> Result<Obj<List>> {
        let (mut search, found) = (Search::new(vm, self, string, start, end)?, List::empty(vm));
        while search.advance(vm, Anchor::Search)?.is_some() {
            let group = |index| search.subject.slice(vm, search.group(index).unwrap_or_default());
            found.push(match self.program.groups() {
                count @ 0..=1 => group(count)?,
                count => Tuple::try_new(vm, (1..count + 1).map(group))?.into(),
            });
            vm.check_shortage()?;
        }
        Ok(found)
    }

    /// Splits the string at the matches, and keeps their groups.
    #[method(signature = "(string, maxsplit=0)")]
    fn split(&self, vm: &Vm, string: &Value, limit: isize) -> Result<Obj<List>> {
        let (mut search, parts) = (Search::new(vm, self, string, 0, isize::MAX)?, List::empty(vm));
        let mut position = 0;
        for _ in 0..if limit == 0 { isize::MAX } else { limit } {
            let Some(span) = search.advance(vm, Anchor::Search)? else { break };
            parts.push(search.subject.slice(vm, position..span.start)?);
            for index in 1..=self.program.groups() {
                parts.push(
                    search.group(index).map(|group| search.subject.slice(vm, group)).transpose()?.unwrap_or_default(),
                );
            }
            position = span.end;
        }
        parts.push(search.subject.slice(vm, position..usize::MAX)?);
        Ok(parts)
    }

    /// Replaces the matches.
    #[method(signature = "(repl, string, count=0)")]
    fn sub(&self, vm: &Vm, replacement: &Value, string: &Value, limit: isize) -> Result<Value> {
        self.subn(vm, replacement, string, limit).map(|(result, _)| result)
    }

    /// Replaces the matches, and also says how many there were.
    #[method(signature = "(repl, string, count=0)")]
    fn subn(&self, vm: &Vm, replacement: &Value, string: &Value, limit: isize) -> Result<(Value, isize)> {
        let kind = self.classify(vm, replacement)?;
        let mut search = Search::new(vm, self, string, 0, isize::MAX)?;
        let (mut output, mut position, mut count) = (TextBuilder::new(), 0, 0);
        while (limit == 0 || count < limit)
            && let Some(span) = search.advance(vm, Anchor::Search)?
        {
            let subject = &search.subject;
            vm.push_text(&mut output, subject.text().slice(subject.clamp(position..span.start)))?;
            match &kind {
                Replacement::Literal => subject.append(vm, &mut output, replacement)?,
                Replacement::Template(template) => {
                    template.expand(vm, subject, |index| search.group(index), &mut output)?;
                }
                Replacement::Function => {
                    let piece = call_with(vm, replacement, search.to_match(vm).as_value())?;
                    if !piece.is_none() {
                        subject.append(vm, &mut output, &piece)?;
                    }
                }
            }
            (position, count) = (span.end, count + 1);
        }
        if count == 0 {
            return Ok((search.subject.slice(vm, 0..usize::MAX)?, 0));
        }
        vm.push_text(&mut output, search.subject.text().slice(position..))?;
        Ok((search.subject.make(vm, output.as_text())?, count))
    }

    #[getter]
    fn pattern(&self) -> Value {
        self.source.clone()
    }

    #[getter]
    fn flags(&self) -> i32 {
        self.flags
    }

    #[getter]
    fn groups(&self) -> usize {
        self.program.groups()
    }

    #[getter]
    fn groupindex(&self, vm: &Vm) -> Result<Value> {
        if self.group_numbers.is_empty() {
            return Ok(Dict::new(vm).into());
        }
        call_with(vm, &vm.import_from("types", "MappingProxyType")?, self.group_numbers.as_value())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let is_implied = self.is_text == Some(true) && self.flags & (4 | 32 | 256) == 32;
        let flags = if is_implied { self.flags & !32 } else { self.flags };
        let known = FLAG_NAMES.iter().filter(|(bit, _)| flags & bit != 0).map(|(_, name)| format!("re.{name}"));
        let unknown = Some(flags & !0x1fe).filter(|&rest| rest != 0).map(|rest| format!("{rest:#x}"));
        let names: Vec<_> = known.chain(unknown).collect();
        let separator = if names.is_empty() { "" } else { ", " };
        Ok(format!("re.compile({}{separator}{})", short_repr(vm, &self.source, 200)?, names.join("|")))
    }

    #[method]
    fn __eq__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let Some(other) = other.downcast::<Pattern>() else { return Ok(Value::not_implemented()) };
        let is_alike = (self.flags, self.is_text, &self.code) == (other.flags, other.is_text, &other.code);
        Ok((is_alike && vm.equal(&self.source, &other.source)?).into())
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.hash_items(&[self.source.clone(), self.flags.into()])
    }
}
