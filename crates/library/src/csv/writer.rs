//! Joins rows of fields into lines.

use imugi_core::*;
use imugi_text::with_units;

use super::dialect::{Dialect, Quoting, SPACE, is_line_break};
use super::error;
use crate::support::is_callable;

/// Returns an object that writes rows to a file.
#[function]
pub fn writer(vm: &Vm, args: &[Value], keywords: Keywords<'_>) -> Result<Obj<Writer>> {
    let (file, dialect) = super::split_arguments(vm, "writer", args, keywords)?;
    let write = vm.get_optional_attr(file, name!("write"))?.filter(is_callable);
    let write = write.ok_or_else(|| vm.type_error("argument 1 must have a \"write\" method"))?;
    Ok(vm.alloc(Writer { head: Header::new(), write, dialect }))
}

#[class(name = "_csv.writer", methods = [WRITER], gc)]
pub struct Writer {
    write: Value,
    dialect: Obj<Dialect>,
}

fn is_number(value: &Value) -> bool {
    [Special::Index, Special::Int, Special::Float].into_iter().any(|special| value.class().has(special))
        || value.downcast::<Complex>().is_some()
}

impl Writer {
    /// Whether a field that is empty can be quoted, and still be read back as it was.
    fn can_quote_empty(&self, field: &Value) -> bool {
        match self.dialect.rules.quoting {
            Quoting::None => false,
            Quoting::Strings | Quoting::NotNull => !field.is_none(),
            _ => true,
        }
    }

    fn push_field(&self, vm: &Vm, line: &mut TextBuilder, field: &Value) -> Result<()> {
        let rules = self.dialect.rules;
        let mut is_quoted = match rules.quoting {
            Quoting::All => true,
            Quoting::NonNumeric => !is_number(field),
            Quoting::Strings => field.downcast::<Str>().is_some(),
            Quoting::NotNull => !field.is_none(),
            Quoting::Minimal | Quoting::None => false,
        };
        let text = match field.downcast::<Str>() {
            Some(text) => text.to_obj(),
            None if field.is_none() => Str::empty().to_obj(),
            None => vm.str(field)?,
        };
        if text.is_empty() && rules.delimiter == SPACE && rules.skips_spaces {
            if !self.can_quote_empty(field) {
                return Err(error(
                    vm,
                    "empty field must be quoted if delimiter is a space and skipinitialspace is true",
                ));
            }
            is_quoted = true;
        }
        vm.check_memory(text.text().size(), 4)?;
        vm.make_room(line, text.len())?;
        let (mut body, mut rest) = (TextBuilder::new(), text.text());
        if self.dialect.terminator.text().chars().all(is_line_break) {
            let length = with_units!(rest, |units| rules.ordinary_length(units));
            if length == rest.len() && !is_quoted {
                line.push_text(rest);
                return Ok(());
            }
            body.push_text(rest.slice(..length));
            rest = rest.slice(length..);
        }
        for code in rest.chars() {
            let (is_quote, is_escape) = (rules.quote == Some(code), rules.escape == Some(code));
            let separates = code == rules.delimiter
                || is_line_break(code)
                || self.dialect.terminator.text().chars().any(|each| each == code);
            if is_escape
                || is_quote && !rules.doubles_quotes
                || (is_quote || separates) && rules.quoting == Quoting::None
            {
                body.push(rules.escape.ok_or_else(|| error(vm, "need to escape, but no escapechar set"))?);
            } else if is_quote || separates {
                body.push_repeated(code, is_quote.into());
                is_quoted = true;
            }
            body.push(code);
        }
        line.push_repeated(rules.quote.unwrap_or(0), is_quoted.into());
        line.push_text(body.as_text());
        line.push_repeated(rules.quote.unwrap_or(0), is_quoted.into());
        Ok(())
    }
}

#[methods(WRITER)]
impl Writer {
    /// Writes one row, and returns what the file's write() returned.
    #[method]
    fn writerow(&self, vm: &Vm, row: &Value) -> Result<Value> {
        let fields = vm.suppress(&exc::TypeError, vm.iterate(row))?;
        let fields = fields.ok_or_else(|| error(vm, &format!("iterable expected, not {}", row.type_name())))?;
        let (rules, mut line, mut last) = (self.dialect.rules, TextBuilder::new(), None);
        for field in fields {
            line.push_repeated(rules.delimiter, last.is_some().into());
            self.push_field(vm, &mut line, last.insert(field?))?;
        }
        // An empty line would be a row with no field.
        if let Some(field) = last.filter(|_| line.is_empty()) {
            let quote = rules.quote.filter(|_| self.can_quote_empty(&field));
            line.push_repeated(quote.ok_or_else(|| error(vm, "single empty field record must be quoted"))?, 2);
        }
        line.push_text(self.dialect.terminator.text());
        vm.call(&self.write, &[line.into_result(vm)?])
    }

    /// Writes every row of an iterable.
    #[method]
    fn writerows(&self, vm: &Vm, rows: &Value) -> Result<()> {
        vm.iterate(rows)?.try_for_each(|row| self.writerow(vm, &row?).map(drop))
    }

    #[getter]
    fn dialect(&self) -> Obj<Dialect> {
        self.dialect.clone()
    }
}
