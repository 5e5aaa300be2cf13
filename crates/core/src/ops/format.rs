//! `format(value, spec)`. Strings and immediate numbers are written without a call to `__format__`.

use imugi_numeric::float;
use imugi_numeric::format::{Context, Spec, format_f64, format_i64, format_text};

use crate::{Obj, Result, Str, Text, TextBuilder, Value, Vm, name};

fn is_simple(value: &Value) -> bool {
    value.header().is_none() || value.exact::<Str>().is_some()
}

impl Vm {
    /// `format(value, spec)`.
    #[inline]
    pub fn format(&self, value: &Value, spec: &Str) -> Result<Obj<Str>> {
        if spec.is_empty() && is_simple(value) { self.str(value) } else { self.format_in_full(value, spec) }
    }

    fn format_in_full(&self, value: &Value, spec: &Str) -> Result<Obj<Str>> {
        let mut out = TextBuilder::new();
        if self.push_simple(&mut out, value, spec.text())? {
            return Str::try_from_text(self, out.as_text());
        }
        self.ask_format(value, spec)
    }

    fn ask_format(&self, value: &Value, spec: &Str) -> Result<Obj<Str>> {
        let result = self.try_type_method(value, name!("__format__"), &[spec.into()]).transpose()?.unwrap_or_default();
        result
            .into_obj()
            .map_err(|other| self.type_error(format!("__format__ must return a str, not {}", other.type_name())))
    }

    /// Appends `str(value)`.
    #[inline]
    pub fn push_str(&self, out: &mut TextBuilder, value: &Value) -> Result<()> {
        match (value.exact::<Str>(), value.as_small_int(), value.as_small_float()) {
            (Some(text), ..) => self.push_text(out, text.text())?,
            (_, Some(number), _) => out.push_int(number),
            (.., Some(number)) => float::push_repr(out, number),
            _ => self.push_text(out, self.str(value)?.text())?,
        }
        Ok(())
    }

    /// Appends `format(value, spec)`.
    #[inline]
    pub fn push_formatted(&self, out: &mut TextBuilder, value: &Value, spec: Text<'_>) -> Result<()> {
        if spec.is_empty() && is_simple(value) {
            return self.push_str(out, value);
        } else if !self.push_simple(out, value, spec)? {
            self.push_text(out, self.ask_format(value, &Str::from_text(self, spec))?.text())?;
        }
        Ok(())
    }

    /// Returns false, having written nothing, if the type's own method is needed. That also reports bad specs.
    fn push_simple(&self, out: &mut TextBuilder, value: &Value, spec: Text<'_>) -> Result<bool> {
        let parsed = is_simple(value).then(|| Spec::parse(spec, ""));
        let Some(Ok(spec)) = &parsed else { return Ok(false) };
        match (value.exact::<Str>(), value.as_small_int(), value.as_small_float()) {
            _ if spec.uses_locale() => return Ok(false),
            (Some(text), ..) => {
                self.make_room(out, text.len())?;
                format_text(out, text.text(), spec, &const { Context::new("str") })
            }
            (_, Some(number), _) => format_i64(out, number, spec, &const { Context::new("int") }),
            (.., number) => format_f64(out, number.unwrap_or_default(), spec, &const { Context::new("float") }),
        }
        .map_or_else(|error| Err(self.numeric_error(error)), |()| Ok(true))
    }
}
