//! Runs a pattern over a string or a buffer, match after match.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use imugi_core::*;
use imugi_regex::{Anchor, MatchError, Matcher, Request};
use imugi_scalars::Buffer;

use super::matches::{Match, Spans};
use super::pattern::Pattern;
use crate::support::SELF_ITERATOR;

pub enum Subject {
    Text(Obj<Str>),
    Bytes(Obj<Bytes>),
    Held(Box<Buffer>),
}

impl Subject {
    #[inline(always)]
    pub fn new(vm: &Vm, value: &Value) -> Result<Subject> {
        match value.downcast::<Str>() {
            Some(text) => Ok(Subject::Text(text.to_obj())),
            None => value
                .exact::<Bytes>()
                .map_or_else(|| Subject::hold(vm, value), |bytes| Ok(Subject::Bytes(bytes.to_obj()))),
        }
    }

    #[inline(never)]
    fn hold(vm: &Vm, value: &Value) -> Result<Subject> {
        if !Buffer::is_supported(value) {
            return Err(vm.type_error(format!("expected string or bytes-like object, got '{}'", value.type_name())));
        }
        Ok(Subject::Held(Box::new(Buffer::get(vm, value)?)))
    }

    pub fn object(&self) -> &Value {
        match self {
            Subject::Text(text) => text.as_value(),
            Subject::Bytes(bytes) => bytes.as_value(),
            Subject::Held(buffer) => buffer.object(),
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Subject::Text(_))
    }

    #[inline(always)]
    pub fn text(&self) -> Text<'_> {
        match self {
            Subject::Text(text) => text.text(),
            Subject::Bytes(bytes) => Text::Latin1(bytes.as_slice()),
            Subject::Held(buffer) => Text::Latin1(buffer.as_slice()),
        }
    }

    /// A buffer may have shrunk since it was matched.
    #[inline(always)]
    pub fn clamp(&self, range: Range<usize>) -> Range<usize> {
        let end = range.end.min(self.text().len());
        range.start.min(end)..end
    }

    #[inline(always)]
    pub fn slice(&self, vm: &Vm, range: Range<usize>) -> Result<Value> {
        match self {
            Subject::Text(text) => text.slice(vm, self.clamp(range)).map(Value::from),
            _ => self.make(vm, self.text().slice(self.clamp(range))),
        }
    }

    /// Adds a replacement, which has to be of this subject's kind, to the output.
    pub fn append(&self, vm: &Vm, output: &mut TextBuilder, piece: &Value) -> Result<()> {
        match (self, piece.downcast::<Str>()) {
            (Subject::Text(_), Some(text)) => vm.push_text(output, text.text())?,
            (Subject::Bytes(_), None) if let Some(bytes) = piece.exact::<Bytes>() => {
                vm.push_text(output, Text::Latin1(bytes.as_slice()))?;
            }
            (Subject::Bytes(_) | Subject::Held(_), None) if Buffer::is_supported(piece) => {
                vm.push_text(output, Text::Latin1(Buffer::get(vm, piece)?.as_slice()))?;
            }
            _ => {
                let (wanted, found) =
                    (if self.is_text() { "str instance" } else { "a bytes-like object" }, piece.type_name());
                let index = usize::from(!output.is_empty());
                return Err(vm.type_error(format!("sequence item {index}: expected {wanted}, {found} found")));
            }
        }
        Ok(())
    }

    /// The text as an object of this subject's kind.
    pub fn make(&self, vm: &Vm, text: Text<'_>) -> Result<Value> {
        match text {
            Text::Latin1(bytes) if !self.is_text() => Bytes::try_new(vm, bytes).map(Value::from),
            _ => Str::try_from_text(vm, text).map(Value::from),
        }
    }
}

/// Warm matchers. Searches nest when a replacement function or a loop over matches searches too.
#[derive(Default)]
pub struct MatcherPool([Cell<Option<Box<Matcher>>>; 4]);

pub struct Search {
    pattern: Obj<Pattern>,
    pub subject: Subject,
    bounds: Range<usize>,
    /// Where the next match may start, and whether it must not be empty there.
    next: Option<(usize, bool)>,
    /// Only `None` while it is being returned to the pool.
    matcher: Option<Box<Matcher>>,
}

impl Search {
    #[inline(always)]
    pub fn new(vm: &Vm, pattern: &Pattern, string: &Value, start: isize, end: isize) -> Result<Search> {
        let subject = Subject::new(vm, string)?;
        if pattern.is_text == Some(!subject.is_text()) {
            let (pattern, object) = if subject.is_text() { ("bytes", "string") } else { ("string", "bytes") };
            return Err(vm.type_error(format!("cannot use a {pattern} pattern on a {object}-like object")));
        }
        let clamp = |position: isize| (position.max(0) as usize).min(subject.text().len());
        let bounds = clamp(start)..clamp(end);
        let matcher = Some(pattern.pool.0.iter().find_map(Cell::take).unwrap_or_default());
        Ok(Search { pattern: pattern.to_obj(), subject, next: Some((bounds.start, false)), bounds, matcher })
    }

    /// Finds the next match, and gives its span.
    #[inline(always)]
    pub fn advance(&mut self, vm: &Vm, anchor: Anchor) -> Result<Option<Range<usize>>> {
        let next = self.next.filter(|&(start, _)| start <= self.bounds.end);
        let (Some((start, must_advance)), Some(matcher)) = (next, &mut self.matcher) else { return Ok(None) };
        let request = Request { subject: self.subject.text().slice(..self.bounds.end), start, anchor, must_advance };
        matcher.run(&self.pattern.program, request, &mut || vm.poll().is_ok()).map_err(|error| match error {
            MatchError::Interrupted => Raised,
            MatchError::OutOfMemory => vm.raise_class(&exc::MemoryError),
        })?;
        let span = matcher.group(0);
        self.next = span.as_ref().map(|span| (span.end, span.is_empty()));
        Ok(span)
    }

    #[inline]
    pub fn group(&self, index: usize) -> Option<Range<usize>> {
        self.matcher.as_ref()?.group(index)
    }

    /// The match that was just found.
    pub fn to_match(&self, vm: &Vm) -> Obj<Match> {
        let (pattern, string, bounds) = (self.pattern.clone(), self.subject.object().clone(), self.bounds.clone());
        let last_index = self.matcher.as_ref().and_then(|matcher| matcher.last_index());
        let spans = Spans::new(self.pattern.program.groups() + 1, |index| self.group(index));
        vm.alloc(Match { head: Header::new(), pattern, string, bounds, last_index, spans })
    }

    #[inline(always)]
    pub fn next_match(&mut self, vm: &Vm, anchor: Anchor) -> Result<Option<Obj<Match>>> {
        Ok(self.advance(vm, anchor)?.map(|_| self.to_match(vm)))
    }
}

impl Drop for Search {
    #[inline(always)]
    fn drop(&mut self) {
        for place in &self.pattern.pool.0 {
            self.matcher = place.replace(self.matcher.take());
            if self.matcher.is_none() {
                break;
            }
        }
    }
}

impl Trace for Search {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.pattern.trace(visitor);
        match &self.subject {
            Subject::Text(text) => text.trace(visitor),
            Subject::Bytes(_) => {}
            Subject::Held(buffer) => Buffer::trace(buffer, visitor),
        }
    }
}

#[class(name = "_sre.SRE_Scanner", methods = [SCANNER, SELF_ITERATOR], gc)]
pub struct Scanner {
    pattern: Obj<Pattern>,
    /// Empty once there are no more matches, which frees a buffer.
    search: RefCell<Option<Search>>,
}

impl Scanner {
    pub fn new(vm: &Vm, search: Search) -> Obj<Scanner> {
        vm.alloc(Scanner { head: Header::new(), pattern: search.pattern.clone(), search: Some(search).into() })
    }

    fn step(&self, vm: &Vm, anchor: Anchor) -> Result<Option<Value>> {
        let search = self.search.try_borrow_mut();
        let mut search = search.map_err(|_| vm.value_error("regular expression scanner already executing"))?;
        let found = search.as_mut().map_or(Ok(None), |search| search.next_match(vm, anchor))?;
        if found.is_none() {
            *search = None;
        }
        Ok(found.map(Value::from))
    }
}

#[methods(SCANNER)]
impl Scanner {
    #[method]
    fn r#match(&self, vm: &Vm) -> Result<Option<Value>> {
        self.step(vm, Anchor::Start)
    }

    #[method]
    #[method(name = "__next__")]
    fn search(&self, vm: &Vm) -> Result<Option<Value>> {
        self.step(vm, Anchor::Search)
    }

    #[getter]
    fn pattern(&self) -> Obj<Pattern> {
        self.pattern.clone()
    }
}
