//! `re.Match`.

use std::ops::Range;

use imugi_core::*;

use super::pattern::{Pattern, short_repr};
use super::search::Subject;
use super::template::Template;
use crate::support::{GENERIC, SELF_COPY};

/// The result of a successful match or search.
#[class(name = "re.Match", methods = [MATCH, GENERIC, SELF_COPY], gc, keyed)]
pub struct Match {
    pub pattern: Obj<Pattern>,
    pub string: Value,
    #[untraced]
    pub bounds: Range<usize>,
    pub last_index: Option<usize>,
    #[untraced]
    pub spans: Spans,
}

const NEAR_GROUPS: usize = 5;
const UNSET: Range<usize> = usize::MAX..usize::MAX;

/// Where each group matched. The first few need no allocation.
pub struct Spans {
    count: usize,
    near: [Range<usize>; NEAR_GROUPS],
    far: Box<[Range<usize>]>,
}

impl Spans {
    #[inline(always)]
    pub fn new(count: usize, span: impl Fn(usize) -> Option<Range<usize>>) -> Spans {
        let span = |index| span(index).unwrap_or(UNSET);
        let far = if count > NEAR_GROUPS { (NEAR_GROUPS..count).map(span).collect() } else { Box::default() };
        Spans { count, near: [span(0), span(1), span(2), span(3), span(4)], far }
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Option<Range<usize>> {
        self.near.get(index).or_else(|| self.far.get(index - NEAR_GROUPS)).filter(|&span| *span != UNSET).cloned()
    }
}

impl Match {
    #[inline(always)]
    fn number(&self, vm: &Vm, group: &Value) -> Result<usize> {
        let number = match group.as_small_int() {
            None if group.class().has(Special::Index) => Some(vm.to_clamped_index(group)? as i64),
            None if self.pattern.group_numbers.is_empty() => None,
            None => self.pattern.group_numbers.get(vm, group)?.and_then(|number| number.as_small_int()),
            number => number,
        };
        let number = number.map(|number| number as usize).filter(|&number| number < self.spans.count);
        number.ok_or_else(|| vm.index_error("no such group"))
    }

    #[inline(always)]
    fn text(&self, vm: &Vm, number: usize, default: &Value) -> Result<Value> {
        let Some(span) = self.spans.get(number) else { return Ok(default.clone()) };
        Subject::new(vm, &self.string)?.slice(vm, span)
    }

    fn ends(&self, number: usize) -> (isize, isize) {
        self.spans.get(number).map_or((-1, -1), |span| (span.start as isize, span.end as isize))
    }
}

#[methods(MATCH)]
impl Match {
    /// The text of one group, or a tuple of several. Group 0 is the whole match.
    #[method]
    fn group(&self, vm: &Vm, groups: &[Value]) -> Result<Value> {
        match groups {
            [] => self.text(vm, 0, &Value::none()),
            [group] => self.__getitem__(vm, group),
            _ => {
                let texts = groups.iter().map(|group| self.__getitem__(vm, group));
                Ok(Tuple::new(vm, texts.collect::<Result<Vec<_>>>()?).into())
            }
        }
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        self.text(vm, self.number(vm, key)?, &Value::none())
    }

    /// The texts of all the groups.
    #[method(signature = "(default=None)")]
    fn groups(&self, vm: &Vm, default: &Value) -> Result<Obj<Tuple>> {
        let subject = Subject::new(vm, &self.string)?;
        let text = |number| self.spans.get(number).map_or_else(|| Ok(default.clone()), |span| subject.slice(vm, span));
        Tuple::try_new(vm, (1..self.spans.count).map(text))
    }

    /// The texts of the named groups.
    #[method(signature = "(default=None)")]
    fn groupdict(&self, vm: &Vm, default: &Value) -> Result<Obj<Dict>> {
        let texts = Dict::with_capacity(vm, self.pattern.group_numbers.len());
        for (name, number) in self.pattern.group_numbers.iter() {
            texts.set(vm, &name, self.text(vm, self.number(vm, &number)?, default)?)?;
        }
        Ok(texts)
    }

    /// Where a group starts and ends.
    #[method(signature = "(group=0, /)")]
    fn span(&self, vm: &Vm, group: &Value) -> Result<(isize, isize)> {
        Ok(self.ends(self.number(vm, group)?))
    }

    /// Where a group starts.
    #[method(signature = "(group=0, /)")]
    fn start(&self, vm: &Vm, group: &Value) -> Result<isize> {
        Ok(self.span(vm, group)?.0)
    }

    /// Where a group ends.
    #[method(signature = "(group=0, /)")]
    fn end(&self, vm: &Vm, group: &Value) -> Result<isize> {
        Ok(self.span(vm, group)?.1)
    }

    /// Fills in a template as sub() would.
    #[method(signature = "(template)")]
    fn expand(&self, vm: &Vm, source: &Value) -> Result<Value> {
        let (template, mut output) = (Template::compile(vm, &self.pattern, source)?, TextBuilder::new());
        let subject = Subject::new(vm, &self.string)?;
        template.expand(vm, &subject, |index| self.spans.get(index), &mut output)?;
        subject.make(vm, output.as_text())
    }

    #[getter]
    fn string(&self) -> Value {
        self.string.clone()
    }

    #[getter]
    fn re(&self) -> Obj<Pattern> {
        self.pattern.clone()
    }

    #[getter]
    fn pos(&self) -> usize {
        self.bounds.start
    }

    #[getter]
    fn endpos(&self) -> usize {
        self.bounds.end
    }

    #[getter]
    fn lastindex(&self) -> Option<usize> {
        self.last_index
    }

    #[getter]
    fn lastgroup(&self) -> Option<Value> {
        self.pattern.group_names.items().get(self.last_index?).cloned()
    }

    #[getter]
    fn regs(&self, vm: &Vm) -> Result<Obj<Tuple>> {
        let spans = (0..self.spans.count).map(|number| self.ends(number).into_result(vm));
        Ok(Tuple::new(vm, spans.collect::<Result<Vec<_>>>()?))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let text = short_repr(vm, &self.group(vm, &[])?, 50)?;
        Ok(format!("<re.Match object; span={:?}, match={text}>", self.ends(0)))
    }
}
