//! `StringIO`.

use std::cell::{Cell, RefCell};
use std::collections::TryReserveError;

use imugi_core::{
    Args, IntoValue, Obj, Object, Result, Str, Text, TextBuilder, Tuple, Type, Value, Vm, class, exc, methods,
};

use super::newlines::{Endings, Newline};
use crate::streams::base::TextBase;
use crate::streams::bytes_io::{restore_state, saved_attributes};
use crate::streams::size_limit;

/// Text stays compact for as long as it is only appended to.
enum Contents {
    Compact(TextBuilder),
    Wide(Vec<u32>),
}

impl Default for Contents {
    fn default() -> Contents {
        Contents::Compact(TextBuilder::new())
    }
}

impl Contents {
    #[inline]
    fn text(&self) -> Text<'_> {
        match self {
            Contents::Compact(builder) => builder.as_text(),
            Contents::Wide(codes) => Text::Ucs4(codes),
        }
    }

    fn widen(&mut self) -> &mut Vec<u32> {
        match self {
            Contents::Wide(codes) => codes,
            Contents::Compact(builder) => {
                *self = Contents::Wide(builder.as_text().chars().collect());
                self.widen()
            }
        }
    }

    #[inline]
    fn write(&mut self, position: usize, text: Text<'_>) -> Result<(), TryReserveError> {
        match self {
            Contents::Compact(builder) if position == builder.len() => {
                builder.try_reserve(text.len(), 0)?;
                builder.push_text(text);
            }
            _ if text.is_empty() => {}
            _ => {
                let (codes, end) = (self.widen(), position + text.len());
                codes.try_reserve(end.saturating_sub(codes.len()))?;
                codes.resize(end.max(codes.len()), 0);
                codes[position..].iter_mut().zip(text.chars()).for_each(|(slot, code)| *slot = code);
            }
        }
        Ok(())
    }
}

/// A text stream that is kept in memory.
#[class(name = "_io.StringIO", base = TextBase, methods = [METHODS], subclassable, dict, weakrefs)]
#[derive(Default)]
pub struct StringIo {
    #[untraced]
    contents: RefCell<Contents>,
    position: Cell<usize>,
    newline: Cell<Newline>,
    endings: Endings,
    /// `None` until `__init__` has run.
    is_open: Cell<Option<bool>>,
}

impl StringIo {
    #[inline]
    fn check_open(&self, vm: &Vm) -> Result<()> {
        if self.closed(vm)? { Err(vm.value_error("I/O operation on closed file")) } else { Ok(()) }
    }

    /// Reads as many of the next `limit` characters as `measure` says, or else all of them.
    #[inline]
    fn take(&self, vm: &Vm, limit: usize, measure: impl FnOnce(Text<'_>) -> Option<usize>) -> Result<Obj<Str>> {
        self.check_open(vm)?;
        let contents = self.contents.borrow();
        let rest = contents.text().slice(self.position.get().min(contents.text().len())..);
        let rest = rest.slice(..rest.len().min(limit));
        let count = measure(rest).unwrap_or(rest.len());
        Str::try_from_text(vm, rest.slice(..count)).inspect(|_| self.position.set(self.position.get() + count))
    }
}

#[methods(METHODS)]
impl StringIo {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<StringIo>> {
        vm.alloc_as(class, StringIo::default())
    }

    #[method(signature = "(initial_value='', newline='\\n')")]
    fn __init__(&self, vm: &Vm, initial_value: &Value, newline: &Value) -> Result<()> {
        for (name, value) in [("newline", newline), ("initial_value", initial_value)] {
            if !value.is_none() && value.downcast::<Str>().is_none() {
                return Err(vm.type_error(format!("{name} must be str or None, not {}", value.type_name())));
            }
        }
        let Some(parsed) = Newline::parse(newline.downcast::<Str>().map(|text| text.utf8(vm)).transpose()?) else {
            return Err(vm.value_error(format!("illegal newline value: {}", vm.repr(newline)?)));
        };
        self.newline.set(parsed);
        self.endings.reset();
        self.contents.take();
        self.is_open.set(Some(true));
        self.position.set(0);
        if !initial_value.is_none() {
            self.write(vm, initial_value)?;
        }
        self.position.set(0);
        Ok(())
    }

    /// The whole contents.
    #[method]
    fn getvalue(&self, vm: &Vm) -> Result<Obj<Str>> {
        self.check_open(vm).map(|()| Str::from_text(vm, self.contents.borrow().text()))
    }

    #[method]
    fn write(&self, vm: &Vm, s: &Value) -> Result<usize> {
        let misuse = || vm.type_error(format!("string argument expected, got '{}'", s.type_name()));
        let text = s.downcast::<Str>().ok_or_else(misuse)?;
        self.check_open(vm)?;
        let translated = match self.newline.get() {
            newline @ Newline::Only(_) => newline.for_writing(vm, text)?,
            newline => Some(self.endings.feed(vm, text.to_obj(), newline == Newline::Translated, true)),
        };
        let output = translated.as_deref().unwrap_or(text).text();
        let written = self.contents.borrow_mut().write(self.position.get(), output);
        written.map_err(|_| vm.raise_class(&exc::MemoryError))?;
        self.position.set(self.position.get() + output.len());
        Ok(text.len())
    }

    #[method(signature = "(size=-1, /)")]
    fn read(&self, vm: &Vm, size: Option<&Value>) -> Result<Obj<Str>> {
        self.take(vm, size_limit(vm, size)?, |_| None)
    }

    #[method(signature = "(size=-1, /)")]
    fn readline(&self, vm: &Vm, size: Option<&Value>) -> Result<Obj<Str>> {
        self.take(vm, size_limit(vm, size)?, |rest| self.newline.get().line_end(rest))
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let this = self.to_value();
        let line =
            if self.class().is_heap_type() { call!(vm, this.readline())? } else { self.readline(vm, None)?.into() };
        Ok((vm.len(&line)? > 0).then_some(line))
    }

    #[method(signature = "(pos, whence=0, /)")]
    fn seek(&self, vm: &Vm, pos: isize, whence: i32) -> Result<usize> {
        self.check_open(vm)?;
        self.position.set(match (whence, pos) {
            (0, ..0) => return Err(vm.value_error(format!("Negative seek position {pos}"))),
            (0, _) => pos as usize,
            (1, 0) => self.position.get(),
            (2, 0) => self.contents.borrow().text().len(),
            (1 | 2, _) => return Err(vm.error(&exc::OSError, "Can't do nonzero cur-relative seeks")),
            _ => return Err(vm.value_error(format!("Invalid whence ({whence}, should be 0, 1 or 2)"))),
        });
        Ok(self.position.get())
    }

    #[method]
    fn tell(&self, vm: &Vm) -> Result<usize> {
        self.check_open(vm).map(|()| self.position.get())
    }

    #[method(signature = "(pos=None, /)")]
    fn truncate(&self, vm: &Vm, pos: Option<isize>) -> Result<usize> {
        let size = pos.unwrap_or(self.tell(vm)? as isize);
        let size = usize::try_from(size).map_err(|_| vm.value_error(format!("Negative size value {size}")))?;
        let mut contents = self.contents.borrow_mut();
        match size {
            0 => *contents = Contents::default(),
            _ if size < contents.text().len() => contents.widen().truncate(size),
            _ => {}
        }
        Ok(size)
    }

    #[method]
    #[method(name = "writable")]
    #[method(name = "seekable")]
    fn readable(&self, vm: &Vm) -> Result<bool> {
        self.check_open(vm).map(|()| true)
    }

    #[method]
    fn close(&self) {
        self.is_open.set(self.is_open.get().and(Some(false)));
        self.contents.take();
    }

    #[getter]
    fn closed(&self, vm: &Vm) -> Result<bool> {
        Ok(!self.is_open.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))?)
    }

    #[getter]
    fn line_buffering(&self, vm: &Vm) -> Result<bool> {
        self.check_open(vm).map(|()| false)
    }

    #[getter]
    fn newlines(&self, vm: &Vm) -> Result<Value> {
        self.check_open(vm).map(|()| self.endings.seen(vm))
    }

    #[method]
    fn __getstate__(&self, vm: &Vm) -> Result<Obj<Tuple>> {
        let (text, newline) = (self.getvalue(vm)?.into(), self.newline.get().argument().into_result(vm)?);
        Ok(Tuple::new(vm, [text, newline, self.position.get().into(), saved_attributes(vm, &self.head)]))
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, state: &Value) -> Result<()> {
        if self.is_open.get().is_some() {
            self.check_open(vm)?;
        }
        let Some([text, newline, position, attributes, ..]) = state.downcast().map(Tuple::items) else {
            let (class, found) = (self.class().full_name(), state.type_name());
            return Err(vm.type_error(format!("{class}.__setstate__ argument should be 4-tuple, got {found}")));
        };
        self.__init__(vm, text, newline)?;
        // The saved text has had its line endings translated already.
        self.contents.replace(Contents::Compact(text.downcast::<Str>().map_or(Text::EMPTY, Str::text).into()));
        self.position.set(restore_state(vm, &self.head, position, attributes)?);
        Ok(())
    }
}
