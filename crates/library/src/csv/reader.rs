//! Splits lines into rows of fields.

use std::cell::Cell;

use imugi_core::*;
use imugi_text::{Unit, with_units};

use super::dialect::{Dialect, Quoting, Rules, SPACE, is_line_break};
use super::error;
use crate::support::SELF_ITERATOR;

/// Returns an iterator over the rows in an iterable of lines.
#[function]
pub fn reader(vm: &Vm, args: &[Value], keywords: Keywords<'_>) -> Result<Obj<Reader>> {
    let (lines, dialect) = super::split_arguments(vm, "reader", args, keywords)?;
    Ok(vm.alloc(Reader {
        head: Header::new(),
        lines: vm.get_iter(lines)?,
        dialect,
        line_count: Cell::new(0),
        width: Cell::new(0),
    }))
}

#[class(name = "_csv.reader", methods = [READER, SELF_ITERATOR], gc)]
pub struct Reader {
    lines: Value,
    dialect: Obj<Dialect>,
    line_count: Cell<usize>,
    /// How many fields the last row had.
    width: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    BeforeRow,
    BeforeField,
    Plain,
    Quoted,
    /// After a quote in a quoted field, which either closes it or is doubled.
    AfterQuote,
    /// After an escaped line break, where the end of the line does not end the row.
    Continued,
    AfterRow,
}

/// The row that is being read.
struct Row {
    rules: Rules,
    limit: isize,
    fields: Obj<List>,
    field: TextBuilder,
    place: Place,
    is_escaped: bool,
    was_quoted: bool,
}

impl Row {
    #[inline(always)]
    fn push(&mut self, vm: &Vm, code: u32, place: Place) -> Result<()> {
        if self.field.len() as isize >= self.limit {
            return Err(error(vm, &format!("field larger than field limit ({})", self.limit)));
        }
        self.field.push(code);
        self.place = place;
        Ok(())
    }

    fn end_field(&mut self, vm: &Vm, place: Place) -> Result<()> {
        let text = Value::from(Str::from_text(vm, self.field.as_text()));
        self.fields.push(match (self.rules.quoting, self.field.is_empty()) {
            _ if std::mem::take(&mut self.was_quoted) => text,
            (Quoting::NotNull | Quoting::Strings, true) => Value::none(),
            (Quoting::NonNumeric | Quoting::Strings, false) => vm.call(&Float::type_object().into(), &[text])?,
            _ => text,
        });
        self.field.clear();
        self.place = place;
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, vm: &Vm, code: u32) -> Result<()> {
        use Place::*;
        let rules = self.rules;
        let is_quote = rules.quote == Some(code) && rules.quoting != Quoting::None;
        let is_escape = rules.escape == Some(code);
        match self.place {
            Quoted if self.is_escaped => {
                self.is_escaped = false;
                return self.push(vm, code, Quoted);
            }
            _ if self.is_escaped => {
                self.is_escaped = false;
                return self.push(vm, code, if is_line_break(code) { Continued } else { Plain });
            }
            Quoted if is_escape => self.is_escaped = true,
            Quoted if is_quote => self.place = if rules.doubles_quotes { AfterQuote } else { Plain },
            Quoted => return self.push(vm, code, Quoted),
            BeforeRow | AfterRow if is_line_break(code) => self.place = AfterRow,
            AfterRow => {
                let advice = "do you need to open the file with newline=''?";
                return Err(error(vm, &format!("new-line character seen in unquoted field - {advice}")));
            }
            _ if is_line_break(code) => return self.end_field(vm, AfterRow),
            BeforeRow | BeforeField if is_quote => (self.place, self.was_quoted) = (Quoted, true),
            BeforeRow | BeforeField if code == SPACE && rules.skips_spaces => self.place = BeforeField,
            AfterQuote if is_quote => return self.push(vm, code, Quoted),
            _ if code == rules.delimiter => return self.end_field(vm, BeforeField),
            AfterQuote if rules.is_strict => {
                let [delimiter, quote] =
                    [rules.delimiter, rules.quote.unwrap_or(0)].map(|code| Str::from_char(vm, code));
                return Err(error(vm, &format!("'{delimiter}' expected after '{quote}'")));
            }
            AfterQuote => return self.push(vm, code, Plain),
            _ if is_escape => self.is_escaped = true,
            place => return self.push(vm, code, if place == Continued { place } else { Plain }),
        }
        Ok(())
    }

    /// Characters that mean nothing to the dialect are taken in runs.
    fn read_line<U: Unit>(&mut self, vm: &Vm, mut rest: &[U]) -> Result<()> {
        while let Some((first, others)) = rest.split_first() {
            self.read(vm, first.code())?;
            rest = others;
            if matches!(self.place, Place::Plain | Place::Quoted) && !self.is_escaped {
                let room = (self.limit as usize).saturating_sub(self.field.len());
                let run;
                (run, rest) = rest.split_at(self.rules.ordinary_length(rest).min(room));
                self.field.push_text(U::text(run));
            }
        }
        Ok(())
    }

    /// Returns whether the row ends with the line.
    fn end_line(&mut self, vm: &Vm) -> Result<bool> {
        if std::mem::take(&mut self.is_escaped) {
            let place = if self.place == Place::Quoted { Place::Quoted } else { Place::Plain };
            return self.push(vm, b'\n'.into(), place).map(|()| false);
        }
        match self.place {
            Place::Quoted | Place::Continued => Ok(false),
            Place::BeforeRow | Place::AfterRow => Ok(true),
            _ => self.end_field(vm, Place::AfterRow).map(|()| true),
        }
    }
}

#[methods(READER)]
impl Reader {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let (field, is_escaped, was_quoted) = Default::default();
        let fields = List::with_capacity(vm, self.width.get());
        let (rules, limit) = (self.dialect.rules, super::field_limit(vm));
        let mut row = Row { rules, limit, fields, field, place: Place::BeforeRow, is_escaped, was_quoted };
        let mut expected_count = self.line_count.get();
        while let Some(line) = vm.next(&self.lines)? {
            if self.line_count.get() != expected_count {
                return Err(error(vm, "iterator has already advanced the reader"));
            }
            expected_count += 1;
            let line = line.downcast::<Str>().ok_or_else(|| {
                let advice = "the file should be opened in text mode";
                error(vm, &format!("iterator should return strings, not {} ({advice})", line.type_name()))
            })?;
            self.line_count.update(|count| count + 1);
            with_units!(line.text(), |units| row.read_line(vm, units))?;
            if row.end_line(vm)? {
                self.width.set(row.fields.len().min(1024));
                return Ok(Some(row.fields.into()));
            }
        }
        match row.place {
            Place::BeforeRow => Ok(None),
            _ if rules.is_strict => Err(error(vm, "unexpected end of data")),
            _ => row.end_field(vm, Place::AfterRow).map(|()| Some(row.fields.into())),
        }
    }

    #[getter]
    fn dialect(&self) -> Obj<Dialect> {
        self.dialect.clone()
    }

    #[getter]
    fn line_num(&self) -> usize {
        self.line_count.get()
    }
}
