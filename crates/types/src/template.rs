//! The objects that t-strings make.

use std::cell::Cell;

use imugi_core::*;

use crate::CLASS_GETITEM;
use crate::iterators::SELF_ITERATOR;
use crate::support::join_reprs;

/// The literal parts of a t-string, and the interpolations between them.
#[class(name = "string.templatelib.Template", methods = [TEMPLATE, CLASS_GETITEM], gc)]
pub struct Template {
    strings: Obj<Tuple>,
    interpolations: Obj<Tuple>,
}

/// One replacement field of a t-string.
#[class(name = "string.templatelib.Interpolation", methods = [INTERPOLATION, CLASS_GETITEM], gc)]
pub struct Interpolation {
    /// The value, the expression, the conversion and the format specification.
    parts: Obj<Tuple>,
}

/// `[strings, interpolations]`.
pub fn build_template(vm: &Vm, args: &[Value]) -> Result<Value> {
    let (strings, interpolations) = (vm.to_tuple(&args[0])?, vm.to_tuple(&args[1])?);
    Ok(vm.alloc(Template { head: Header::new(), strings, interpolations }).into())
}

/// `[value, expression, conversion, format_spec]`, where the conversion is numbered as `CONVERT_VALUE`'s is.
pub fn build_interpolation(vm: &Vm, args: &[Value]) -> Result<Value> {
    let conversion = match args[2].as_small_int() {
        Some(code @ 1..=3) => Str::latin1_char(b"sra"[code as usize - 1]).into(),
        _ => Value::none(),
    };
    let format_spec = if args[3].is_none() { Str::empty().into() } else { args[3].clone() };
    let parts = Tuple::new(vm, [args[0].clone(), args[1].clone(), conversion, format_spec]);
    Ok(vm.alloc(Interpolation { head: Header::new(), parts }).into())
}

impl Template {
    /// Strings and interpolations, alternately.
    fn parts(&self) -> impl Iterator<Item = Value> {
        let pair = |(index, string)| [Some(string), self.interpolations.items().get(index)];
        self.strings.items().iter().enumerate().flat_map(pair).flatten().cloned()
    }

    /// Joins neighbouring strings, and puts empty ones between interpolations.
    fn from_parts(vm: &Vm, parts: impl Iterator<Item = Value>) -> Result<Obj<Template>> {
        let (mut strings, mut interpolations, mut pending) = (Vec::new(), Vec::new(), TextBuilder::new());
        for part in parts {
            if let Some(string) = part.downcast::<Str>() {
                pending.push_text(string.text());
            } else if part.exact::<Interpolation>().is_some() {
                strings.push(std::mem::take(&mut pending).into_result(vm)?);
                interpolations.push(part);
            } else {
                let found = part.class().dotted_name(vm);
                return Err(vm.type_error(format!(
                    "Template.__new__ *args need to be of type 'str' or 'Interpolation', got {found}"
                )));
            }
        }
        strings.push(pending.into_result(vm)?);
        let (strings, interpolations) = (Tuple::new(vm, strings), Tuple::new(vm, interpolations));
        Ok(vm.alloc(Template { head: Header::new(), strings, interpolations }))
    }
}

#[methods(TEMPLATE)]
impl Template {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, args: &[Value]) -> Result<Obj<Template>> {
        Template::from_parts(vm, args.iter().cloned())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let (strings, interpolations) = (vm.repr(self.strings.as_value())?, vm.repr(self.interpolations.as_value())?);
        Ok(format!("Template(strings={strings}, interpolations={interpolations})"))
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<TemplateIterator> {
        let parts = self.parts().filter(|part| !part.downcast().is_some_and(Str::is_empty)).collect();
        vm.alloc(TemplateIterator { head: Header::new(), parts, index: Cell::new(0) })
    }

    #[method]
    fn __add__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        if let Some(other) = value.exact::<Template>() {
            return Ok(Template::from_parts(vm, self.parts().chain(other.parts()))?.into());
        }
        match vm.try_special(value, Special::RAdd, &[self.into()]).transpose()? {
            Some(sum) if !sum.is_not_implemented() => Ok(sum),
            _ => {
                let (name, found) = (self.class().full_name(), value.class().dotted_name(vm));
                Err(vm.type_error(format!("can only concatenate {name} (not \"{found}\") to {name}")))
            }
        }
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let restore = vm.import_from("string.templatelib", "_template_unpickle")?;
        Ok(tuple!(vm, restore, tuple!(vm, self.strings.clone(), self.interpolations.clone())))
    }

    #[getter]
    fn strings(&self) -> Obj<Tuple> {
        self.strings.clone()
    }

    #[getter]
    fn interpolations(&self) -> Obj<Tuple> {
        self.interpolations.clone()
    }

    #[getter]
    fn values(&self, vm: &Vm) -> Obj<Tuple> {
        Tuple::new(
            vm,
            self.interpolations.items().iter().map(|item| item.exact().map(Interpolation::value).unwrap_or_default()),
        )
    }
}

#[class(name = "string.templatelib.TemplateIter", methods = [ITERATOR, SELF_ITERATOR], gc)]
pub struct TemplateIterator {
    parts: Vec<Value>,
    index: Cell<usize>,
}

#[methods(ITERATOR)]
impl TemplateIterator {
    #[method]
    fn __next__(&self) -> Result<Option<Value>> {
        Ok(self.parts.get(self.index.replace(self.index.get() + 1)).cloned())
    }
}

#[methods(INTERPOLATION)]
impl Interpolation {
    #[method(signature = "(value, expression='', conversion=None, format_spec='')")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        value: Value,
        expression: &Str,
        conversion: Option<&Str>,
        format_spec: &Str,
    ) -> Result<Value> {
        if conversion.is_some_and(|conversion| !["s", "r", "a"].iter().any(|known| conversion.is(known))) {
            return Err(vm.value_error("Interpolation() argument 'conversion' must be one of 's', 'a' or 'r'"));
        }
        let parts = Tuple::new(
            vm,
            [value, expression.into(), conversion.map(Value::from).unwrap_or_default(), format_spec.into()],
        );
        Ok(vm.alloc(Interpolation { head: Header::new(), parts }).into())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        join_reprs(vm, "Interpolation(", self.parts.items().iter().cloned(), ")")
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), self.parts.clone())
    }

    #[getter]
    fn value(&self) -> Value {
        self.parts.items()[0].clone()
    }

    #[getter]
    fn expression(&self) -> Value {
        self.parts.items()[1].clone()
    }

    #[getter]
    fn conversion(&self) -> Value {
        self.parts.items()[2].clone()
    }

    #[getter]
    fn format_spec(&self) -> Value {
        self.parts.items()[3].clone()
    }
}

/// Gives `Interpolation` its one attribute that is not a method.
pub fn add_match_args(vm: &Vm) {
    let names = ["value", "expression", "conversion", "format_spec"].map(|name| Str::intern(name).into());
    Interpolation::type_object().dict(vm).set_str(name!("__match_args__"), Tuple::new(vm, names).into());
}
