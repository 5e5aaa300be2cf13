//! Conversions to numbers and text.

use super::arithmetic::int_to_float;
use crate::{Float, Int, IntRef, Obj, Object, Result, Special, Str, Type, Value, Vm, exc, name};

impl Vm {
    /// `operator.index`: an exact int, which is immediate if it can be.
    #[inline]
    pub fn index(&self, value: &Value) -> Result<Value> {
        if value.as_small_int().is_some() { Ok(value.clone()) } else { self.ask_index(value) }
    }

    fn ask_index(&self, value: &Value) -> Result<Value> {
        if let Some(number) = value.as_int() {
            let is_long = value.is_exactly::<Int>() && number.to_i64().is_none();
            return Ok(if is_long { value.clone() } else { number.to_value() });
        }
        let Some(result) = self.try_special(value, Special::Index, &[]).transpose()? else {
            return Err(self.type_error(format!("'{}' object cannot be interpreted as an integer", value.type_name())));
        };
        if result.is_int() && !result.is_exactly::<Int>() {
            self.warn_of_subclass("__index__", "int", &result)?;
        }
        result
            .as_int()
            .map(IntRef::to_value)
            .ok_or_else(|| self.type_error(format!("__index__ returned non-int (type {})", result.type_name())))
    }

    /// Warns that a conversion method returned an instance of a subclass of `expected`.
    #[cold]
    pub fn warn_of_subclass(&self, method: &str, expected: &str, result: &Value) -> Result<()> {
        let message = format!(
            "{method} returned non-{expected} (type {}).  The ability to return an instance of a strict subclass of \
             {expected} is deprecated, and may be removed in a future version of Python.",
            result.type_name()
        );
        self.warn(&exc::DeprecationWarning, &message, 1)
    }

    /// An integer within the range of the C type called `name`.
    pub fn to_bounded(&self, value: &Value, min: i128, max: i128, name: &str) -> Result<i128> {
        if let Some(number) = value.as_small_int().map(i128::from).filter(|number| (min..=max).contains(number)) {
            return Ok(number);
        }
        let number = self.index(value)?.as_int().map(IntRef::to_big).unwrap_or_default();
        i128::try_from(&number).ok().filter(|number| (min..=max).contains(number)).ok_or_else(|| {
            let problem = if min == 0 && number < 0.into() {
                "can't convert negative value to"
            } else {
                "Python int too large to convert to C"
            };
            self.overflow_error(format!("{problem} {name}"))
        })
    }

    /// An index, raising `overflow` (`IndexError` or `OverflowError`) if it does not fit.
    #[inline]
    pub fn to_index(&self, value: &Value, overflow: &'static Type) -> Result<isize> {
        if let Some(index) = value.as_small_int() {
            return Ok(index as isize);
        }
        let index = self.index(value)?.as_i64().map(|index| index as isize);
        index.ok_or_else(|| {
            self.error(overflow, format!("cannot fit '{}' into an index-sized integer", value.type_name()))
        })
    }

    /// An index, clamped to `isize`.
    pub fn to_clamped_index(&self, value: &Value) -> Result<isize> {
        Ok(match self.index(value)?.as_int() {
            Some(IntRef::Small(index)) => index as isize,
            Some(number) if number.is_negative() => isize::MIN,
            _ => isize::MAX,
        })
    }

    /// The value of a real number, by `__float__` or `__index__` if need be.
    #[inline]
    pub fn to_float(&self, value: &Value) -> Result<f64> {
        let immediate = value.as_small_float().or_else(|| value.as_small_int().map(|number| number as f64));
        immediate.map_or_else(|| self.ask_float(value), Ok)
    }

    fn ask_float(&self, value: &Value) -> Result<f64> {
        if let Some(float) = value.downcast::<Float>() {
            return Ok(float.value);
        }
        if let Some(result) = self.try_special(value, Special::Float, &[]).transpose()? {
            if result.as_float().is_some() && !result.is_exactly::<Float>() {
                self.warn_of_subclass(&format!("{}.__float__", value.type_name()), "float", &result)?;
            }
            let problem =
                || format!("{}.__float__ returned non-float (type {})", value.type_name(), result.type_name());
            return result.as_float().ok_or_else(|| self.type_error(problem()));
        }
        if !value.class().has(Special::Index) {
            return Err(self.type_error(format!("must be real number, not {}", value.type_name())));
        }
        self.index(value)?.as_int().map_or(Ok(0.0), |number| int_to_float(self, &number))
    }

    /// Checks what `__len__` returned.
    #[inline]
    pub fn check_len_result(&self, result: &Value) -> Result<usize> {
        if result.as_small_int().map_or_else(|| self.to_clamped_index(result), |length| Ok(length as isize))? < 0 {
            return Err(self.value_error("__len__() should return >= 0"));
        }
        Ok(self.to_index(result, &exc::OverflowError)? as usize)
    }

    fn ask_text(&self, value: &Value, special: Special, place: &str) -> Result<Obj<Str>> {
        let result = self.descend(place, || self.try_special(value, special, &[]).transpose())?.unwrap_or_default();
        result.into_obj().map_err(|other| {
            self.type_error(format!("{} returned non-string (type {})", special.name(), other.type_name()))
        })
    }

    pub fn repr(&self, value: &Value) -> Result<Obj<Str>> {
        if let Some(number) = value.as_small_int() {
            return Ok(Str::from_int(self, number));
        }
        self.ask_text(value, Special::Repr, " while getting the repr of an object")
    }

    #[inline]
    pub fn str(&self, value: &Value) -> Result<Obj<Str>> {
        let ask = || match value.as_small_int() {
            Some(number) => Ok(Str::from_int(self, number)),
            None => self.ask_text(value, Special::Str, " while getting the str of an object"),
        };
        value.exact::<Str>().map_or_else(ask, |text| Ok(text.to_obj()))
    }

    pub fn ascii(&self, value: &Value) -> Result<Obj<Str>> {
        let (text, mut escaped) = (self.repr(value)?, crate::TextBuilder::new());
        if text.is_ascii() {
            return Ok(text);
        }
        self.check_memory(text.text().size(), 4)?;
        imugi_text::quote::escape_non_ascii(&mut escaped, text.text());
        Str::try_from_text(self, escaped.as_text())
    }

    /// A builtin as the running code sees it, for `__reduce__`.
    pub fn current_builtin(&self, name: &Str) -> Result<Value> {
        let builtins = self.current_globals().and_then(|globals| globals.get_str(name!("__builtins__")));
        let builtins = match builtins.map(Value::into_obj::<crate::Module>) {
            Some(Ok(module)) => module.dict(self).into(),
            Some(Err(mapping)) => mapping,
            None => self.builtins().to_value(),
        };
        let found = self.suppress(&exc::KeyError, self.get_item(&builtins, &name.into()))?;
        found.ok_or_else(|| self.attribute_error(name.to_string()))
    }

    /// Runs `describe` unless it is already running for this container, in which case the result is `None`.
    pub fn guard_repr<T>(&self, container: &impl Object, describe: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        if !self.reprs.borrow_mut().insert(container.address()) {
            return Ok(None);
        }
        let result = describe();
        self.reprs.borrow_mut().remove(&container.address());
        result.map(Some)
    }
}
