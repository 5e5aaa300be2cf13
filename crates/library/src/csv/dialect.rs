//! The validated settings that readers and writers work from.

use imugi_core::*;
use imugi_text::{Unit, bytes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Minimal,
    All,
    NonNumeric,
    None,
    Strings,
    NotNull,
}

pub const QUOTING: [(&str, Quoting); 6] = [
    ("QUOTE_MINIMAL", Quoting::Minimal),
    ("QUOTE_ALL", Quoting::All),
    ("QUOTE_NONNUMERIC", Quoting::NonNumeric),
    ("QUOTE_NONE", Quoting::None),
    ("QUOTE_STRINGS", Quoting::Strings),
    ("QUOTE_NOTNULL", Quoting::NotNull),
];

pub const SPACE: u32 = b' ' as u32;

pub fn is_line_break(code: u32) -> bool {
    code == u32::from(b'\n') || code == u32::from(b'\r')
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub delimiter: u32,
    pub quote: Option<u32>,
    pub escape: Option<u32>,
    pub quoting: Quoting,
    pub doubles_quotes: bool,
    pub skips_spaces: bool,
    pub is_strict: bool,
}

/// The conventions of one kind of CSV file.
#[class(name = "_csv.Dialect", methods = [DIALECT], subclassable, gc)]
pub struct Dialect {
    #[untraced]
    pub rules: Rules,
    pub terminator: Obj<Str>,
}

const SETTINGS: [&str; 8] =
    ["delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting", "skipinitialspace", "strict"];

fn character(vm: &Vm, name: &str, value: &Value, is_optional: bool) -> Result<Option<u32>> {
    let found = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(text.text().get(0)),
        Some(text) => format!("a string of length {}", text.len()),
        None if is_optional && value.is_none() => return Ok(None),
        None => value.type_name(),
    };
    let or_none = if is_optional { " or None" } else { "" };
    Err(vm.type_error(format!("\"{name}\" must be a unicode character{or_none}, not {found}")))
}

fn quoting_style(vm: &Vm, value: &Value) -> Result<Quoting> {
    if !value.is_exactly::<Int>() {
        return Err(vm.type_error(format!("\"quoting\" must be an integer, not {}", value.type_name())));
    }
    let style = QUOTING.get(vm.to_index(value, &exc::OverflowError)?.cast_unsigned());
    style.map(|style| style.1).ok_or_else(|| vm.type_error("bad \"quoting\" value"))
}

impl Rules {
    /// Refuses special characters that a reader could not tell apart.
    fn check(&self, vm: &Vm, terminator: &Str) -> Result<()> {
        if self.quote.is_none() && self.quoting != Quoting::None {
            return Err(vm.type_error("quotechar must be set if quoting enabled"));
        }
        let special = [("delimiter", Some(self.delimiter)), ("escapechar", self.escape), ("quotechar", self.quote)];
        for (index, (name, code)) in special.into_iter().enumerate() {
            let Some(code) = code else { continue };
            if is_line_break(code) || code == SPACE && self.skips_spaces && index > 0 {
                return Err(vm.value_error(format!("bad {name} value")));
            }
            let mut others = special[index + 1..].iter().filter(|other| other.1 == Some(code)).map(|other| other.0);
            let in_terminator = terminator.text().chars().any(|each| each == code).then_some("lineterminator");
            if let Some(other) = in_terminator.or_else(|| others.next()) {
                return Err(vm.value_error(format!("bad {name} or {other} value")));
            }
        }
        Ok(())
    }
}

#[methods(DIALECT)]
impl Dialect {
    #[method(signature = "(dialect=<unrepresentable>, **fmtparams)")]
    fn __new__(class: &Type, vm: &Vm, base: Option<Value>, keywords: Keywords<'_>) -> Result<Obj<Dialect>> {
        let base = match base {
            Some(name) if name.downcast::<Str>().is_some() => Some(super::get_dialect(vm, &name)?),
            base => base,
        };
        let (given, mut settings) = (keywords.to_dict(vm), [const { None }; SETTINGS.len()]);
        given.remove_str(name!("dialect"));
        if let Some(dialect) = base.as_ref().and_then(Value::downcast::<Dialect>).filter(|_| given.is_empty()) {
            return Ok(dialect.to_obj());
        }
        for (setting, name) in settings.iter_mut().zip(SETTINGS.map(Str::intern)) {
            *setting = match (given.remove_str(name), &base) {
                (None, Some(base)) => vm.suppress(&exc::Exception, vm.get_attr(base, name))?,
                (value, _) => value,
            };
        }
        if let Some(unknown) = given.keys().first() {
            let problem = suggest::unexpected_keyword(&vm.str(unknown)?.to_string(), &SETTINGS);
            return Err(vm.type_error(format!("this function {problem}")));
        }
        let [delimiter, doublequote, escape, terminator, quote, quoting, skips_spaces, strict] = settings;
        let flag = |value: Option<Value>, default| value.map_or(Ok(default), |value| vm.is_true(&value));
        let delimiter = character(vm, "delimiter", &delimiter.unwrap_or_else(|| name!(",").into()), false)?;
        let quote = character(vm, "quotechar", &quote.unwrap_or_else(|| name!("\"").into()), true)?;
        let usual_quoting = if quote.is_some() { Quoting::Minimal } else { Quoting::None };
        let rules = Rules {
            delimiter: delimiter.unwrap_or_default(),
            quote,
            escape: character(vm, "escapechar", &escape.unwrap_or_default(), true)?,
            quoting: quoting.map_or(Ok(usual_quoting), |value| quoting_style(vm, &value))?,
            doubles_quotes: flag(doublequote, true)?,
            skips_spaces: flag(skips_spaces, false)?,
            is_strict: flag(strict, false)?,
        };
        let terminator = terminator.unwrap_or_else(|| name!("\r\n").into()).into_obj::<Str>().map_err(|other| {
            vm.type_error(format!("\"lineterminator\" must be a string, not {}", other.type_name()))
        })?;
        rules.check(vm, &terminator)?;
        vm.alloc_as(class, Dialect { head: Header::new(), rules, terminator })
    }

    #[method]
    #[method(name = "__reduce_ex__")]
    fn __reduce__(&self, vm: &Vm, _args: &[Value]) -> Result<()> {
        Err(vm.type_error(format!("cannot pickle '{}' instances", self.class().short_name())))
    }

    #[getter]
    fn delimiter(&self, vm: &Vm) -> Obj<Str> {
        Str::from_char(vm, self.rules.delimiter)
    }

    #[getter]
    fn quotechar(&self, vm: &Vm) -> Option<Obj<Str>> {
        self.rules.quote.map(|code| Str::from_char(vm, code))
    }

    #[getter]
    fn escapechar(&self, vm: &Vm) -> Option<Obj<Str>> {
        self.rules.escape.map(|code| Str::from_char(vm, code))
    }

    #[getter]
    fn lineterminator(&self) -> Obj<Str> {
        self.terminator.clone()
    }

    #[getter]
    fn quoting(&self) -> i32 {
        self.rules.quoting as i32
    }

    #[getter]
    fn doublequote(&self) -> bool {
        self.rules.doubles_quotes
    }

    #[getter]
    fn skipinitialspace(&self) -> bool {
        self.rules.skips_spaces
    }

    #[getter]
    fn strict(&self) -> bool {
        self.rules.is_strict
    }
}

impl Rules {
    /// How many characters come before a delimiter, a quote, an escape or a line break.
    #[inline(always)]
    pub fn ordinary_length<U: Unit>(&self, units: &[U]) -> usize {
        let [delimiter, quote, escape] = [self.delimiter, self.quote.unwrap_or(0x0a), self.escape.unwrap_or(0x0a)];
        let end = match U::text(units) {
            // A wide character that is cut short only ends a run early.
            Text::Latin1(units) => bytes::position(units, 0, |lanes| {
                lanes.equal(delimiter as u8)
                    | lanes.equal(quote as u8)
                    | lanes.equal(escape as u8)
                    | lanes.within(0x0a, 0x0d)
            }),
            _ => units.iter().position(|unit| [delimiter, quote, escape, 0x0a, 0x0d].contains(&unit.code())),
        };
        end.unwrap_or(units.len())
    }
}
