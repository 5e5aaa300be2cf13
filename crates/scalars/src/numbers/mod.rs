//! `int`, `bool`, `float` and `complex`.

mod complex;
mod float;
mod int;

use std::cell::Cell;
use std::ffi::CStr;

pub use complex::to_complex;
pub use float::to_float;
use imugi_core::{Bool, Complex, Float, Int, Obj, Result, Str, TextBuilder, Value, Vm};
use imugi_numeric::format::{Context, Locale, Spec};
pub use int::to_int;

use crate::extend;

/// `sys.get_int_max_str_digits()`, where 0 means no limit.
pub struct DigitLimit(pub Cell<usize>);

impl Default for DigitLimit {
    fn default() -> DigitLimit {
        DigitLimit(Cell::new(imugi_numeric::int::DEFAULT_DIGIT_LIMIT))
    }
}

impl DigitLimit {
    pub fn get(&self) -> usize {
        self.0.get()
    }

    pub fn set(&self, limit: usize) {
        self.0.set(limit);
    }
}

pub(crate) fn extend_types() {
    extend::<Int>(&[int::METHODS, int::OPERATORS, int::COMPARISONS]);
    extend::<Bool>(&[int::BOOL_METHODS, int::BOOL_OPERATORS]);
    extend::<Float>(&[float::METHODS, float::OPERATORS, float::COMPARISONS]);
    extend::<Complex>(&[complex::METHODS, complex::OPERATORS, complex::COMPARISONS]);
}

/// The decimal point, the thousands separator and the grouping of C's current locale.
fn locale_conventions() -> [Vec<u8>; 3] {
    // SAFETY: `localeconv` returns a struct of C strings, which are copied at once.
    unsafe {
        let locale = &*libc::localeconv();
        [locale.decimal_point, locale.thousands_sep, locale.grouping].map(|text| CStr::from_ptr(text).to_bytes().into())
    }
}

/// A number's `__format__`, around the function that writes it.
fn format_number(
    vm: &Vm,
    number: &Value,
    spec: &Str,
    write: impl Fn(&mut TextBuilder, &Spec, &Context<'_>) -> imugi_numeric::Result<()>,
) -> Result<Obj<Str>> {
    if spec.is_empty() {
        return vm.str(number);
    }
    let class = number.class();
    let heap_name = class.is_heap_type().then(|| class.full_name());
    let mut context = Context::new(heap_name.as_deref().unwrap_or(class.spec().name));
    let spec = Spec::parse(spec.text(), context.type_name).map_err(|error| vm.numeric_error(error))?;
    if number.downcast::<Int>().is_some() {
        context.digit_limit = vm.state::<DigitLimit>().get();
    }
    let conventions = spec.uses_locale().then(locale_conventions);
    let conventions = conventions
        .map(|[point, separator, grouping]| (crate::fs_decode(vm, &point), crate::fs_decode(vm, &separator), grouping));
    if let Some((point, separator, grouping)) = &conventions {
        context.locale = Locale { decimal_point: point.text(), thousands_separator: separator.text(), grouping };
    }
    let mut out = TextBuilder::with_capacity(32);
    write(&mut out, &spec, &context).map_err(|error| vm.numeric_error(error))?;
    Ok(Str::from_text(vm, out.as_text()))
}
