//! `str.format`, and `_string`, which exposes its parser.

use imugi_core::{
    Args, IntoValue, List, Module, Obj, Result, Str, Text, TextBuilder, Tuple, Value, Vm, function, functions,
};
use imugi_text::{Unit, with_units};

use crate::Keys;

/// A replacement field, without its braces.
struct Field<'a, U> {
    name: &'a [U],
    conversion: Option<u32>,
    spec: &'a [U],
}

/// What remains to be parsed.
struct Cursor<'a, U>(&'a [U]);

impl<'a, U: Unit> Cursor<'a, U> {
    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.0.first().map(|unit| unit.code().min(0xff) as u8)
    }

    #[inline(always)]
    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.0 = &self.0[1..])
    }

    #[inline(always)]
    fn take_until(&mut self, mut stops: impl FnMut(u8) -> bool) -> &'a [U] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|unit| !stops(unit.code().min(0xff) as u8)).count());
        taken
    }

    /// Literal text, and the field that follows it.
    #[inline(always)]
    fn piece(&mut self, vm: &Vm) -> Result<(&'a [U], Option<Field<'a, U>>)> {
        let start = self.0;
        let literal = self.take_until(|byte| matches!(byte, b'{' | b'}'));
        match (self.next(), self.peek()) {
            (None, _) => Ok((literal, None)),
            (brace, following) if brace == following => {
                self.next();
                Ok((&start[..=literal.len()], None))
            }
            (Some(b'{'), Some(_)) => Ok((literal, Some(self.field().map_err(|message| vm.value_error(message))?))),
            (Some(brace), _) => Err(vm.value_error(format!("Single '{}' encountered in format string", brace as char))),
        }
    }

    #[inline(always)]
    fn field(&mut self) -> Result<Field<'a, U>, &'static str> {
        let mut in_brackets = false;
        let name = self.take_until(|byte| {
            in_brackets = byte == b'[' || in_brackets && byte != b']';
            !in_brackets && matches!(byte, b'{' | b'}' | b':' | b'!')
        });
        let mut field = Field { name, conversion: None, spec: &[] };
        match self.next() {
            None => return Err("expected '}' before end of string"),
            Some(b'{') => return Err("unexpected '{' in field name"),
            Some(b'}') => return Ok(field),
            Some(b'!') => {
                field.conversion =
                    Some(self.0.first().ok_or("end of string while looking for conversion specifier")?.code());
                self.next();
                match self.next() {
                    Some(b'}') => return Ok(field),
                    Some(b':') | None => {}
                    Some(_) => return Err("expected ':' after conversion specifier"),
                }
            }
            Some(_) => {}
        }
        let mut depth = 1;
        field.spec = self.take_until(|byte| {
            depth += i64::from(byte == b'{') - i64::from(byte == b'}');
            depth == 0
        });
        self.next().map(|_| field).ok_or("unmatched '{' in format spec")
    }

    /// The part of a field's name up to the next attribute or index.
    #[inline(always)]
    fn word(&mut self) -> Text<'a> {
        U::text(self.take_until(|byte| matches!(byte, b'.' | b'[')))
    }

    /// Whether the next step in a field's name is an attribute, and its name or key.
    fn step(&mut self, vm: &Vm) -> Result<Option<(bool, Value)>> {
        let (is_attribute, text) = match self.next() {
            None => return Ok(None),
            Some(b'.') => (true, self.word()),
            Some(b'[') => {
                let key = self.take_until(|byte| byte == b']');
                self.next().ok_or_else(|| vm.value_error("Missing ']' in format string"))?;
                (false, U::text(key))
            }
            Some(_) => return Err(vm.value_error("Only '.' or '[' may follow ']' in format field specifier")),
        };
        if text.is_empty() {
            return Err(vm.value_error("Empty attribute in format string"));
        }
        Ok(Some((
            is_attribute,
            if is_attribute { vm.state::<Keys>().share_text(vm, text).into() } else { key(vm, text)? },
        )))
    }
}

#[inline(always)]
fn number(vm: &Vm, text: Text<'_>) -> Result<Option<usize>> {
    let mut number: isize = 0;
    for code in text.chars() {
        let Some(digit) = imugi_text::unicode::decimal_value(code) else { return Ok(None) };
        let next = number.checked_mul(10).and_then(|tens| tens.checked_add(digit.into()));
        number = next.ok_or_else(|| vm.value_error("Too many decimal digits in format string"))?;
    }
    Ok((!text.is_empty()).then_some(number as usize))
}

fn key(vm: &Vm, text: Text<'_>) -> Result<Value> {
    Ok(number(vm, text)?.map_or_else(|| vm.state::<Keys>().share_text(vm, text).into(), Value::from))
}

pub enum Arguments<'a> {
    Call(Args<'a>),
    Mapping(&'a Value),
}

struct Renderer<'a> {
    vm: &'a Vm,
    arguments: Arguments<'a>,
    automatic_fields: usize,
    has_numbered_fields: bool,
}

impl Renderer<'_> {
    #[inline(always)]
    fn argument(&mut self, name: Text<'_>) -> Result<Value> {
        let vm = self.vm;
        let index = match number(vm, name)? {
            Some(_) if self.automatic_fields > 0 => {
                return Err(
                    vm.value_error("cannot switch from automatic field numbering to manual field specification")
                );
            }
            None if name.is_empty() && self.has_numbered_fields => {
                return Err(
                    vm.value_error("cannot switch from manual field specification to automatic field numbering")
                );
            }
            None if name.is_empty() => {
                self.automatic_fields += 1;
                Some(self.automatic_fields - 1)
            }
            index => index.inspect(|_| self.has_numbered_fields = true),
        };
        match (&self.arguments, index) {
            (Arguments::Mapping(_), Some(_)) => Err(vm.value_error("Format string contains positional fields")),
            (Arguments::Mapping(mapping), None) => {
                vm.get_item(mapping, vm.state::<Keys>().share_text(vm, name).as_value())
            }
            (Arguments::Call(args), Some(index)) => args.positional().get(index).cloned().ok_or_else(|| {
                vm.index_error(format!("Replacement index {index} out of range for positional args tuple"))
            }),
            (Arguments::Call(args), None) => match args.keywords().find(|(keyword, _)| keyword.text() == name) {
                Some((_, value)) => Ok(value.clone()),
                None => Err(vm.key_error(Str::from_text(vm, name).as_value())),
            },
        }
    }

    #[inline(always)]
    fn field<U: Unit>(&mut self, out: &mut TextBuilder, field: &Field<'_, U>, depth: usize) -> Result<()> {
        let (vm, mut name) = (self.vm, Cursor(field.name));
        let mut value = self.argument(name.word())?;
        while !name.0.is_empty()
            && let Some((is_attribute, key)) = name.step(vm)?
        {
            value =
                if is_attribute { vm.get_attr(&value, vm.attribute_name(&key)?) } else { vm.get_item(&value, &key) }?;
        }
        value = match field.conversion {
            None | Some(0) => value,
            Some(0x72) => vm.repr(&value)?.into(),
            Some(0x73) => vm.str(&value)?.into(),
            Some(0x61) => vm.ascii(&value)?.into(),
            Some(code @ 33..127) => {
                return Err(vm.value_error(format!("Unknown conversion specifier {}", code as u8 as char)));
            }
            Some(code) => return Err(vm.value_error(format!("Unknown conversion specifier \\x{code:x}"))),
        };
        if field.spec.iter().any(|unit| unit.code() == u32::from('{')) {
            let mut spec = TextBuilder::new();
            self.render(&mut spec, field.spec, depth + 1)?;
            return vm.push_formatted(out, &value, spec.as_text());
        }
        vm.push_formatted(out, &value, U::text(field.spec))
    }

    fn render<U: Unit>(&mut self, out: &mut TextBuilder, template: &[U], depth: usize) -> Result<()> {
        if depth > 1 {
            return Err(self.vm.value_error("Max string recursion exceeded"));
        }
        let mut cursor = Cursor(template);
        while !cursor.0.is_empty() {
            let (literal, field) = cursor.piece(self.vm)?;
            self.vm.push_text(out, U::text(literal))?;
            if let Some(field) = field {
                self.field(out, &field, depth)?;
            }
        }
        Ok(())
    }
}

pub fn render(vm: &Vm, template: Text<'_>, arguments: Arguments<'_>) -> Result<Obj<Str>> {
    let mut renderer = Renderer { vm, arguments, automatic_fields: 0, has_numbered_fields: false };
    vm.check_memory(template.len(), 1)?;
    let mut out = TextBuilder::with_capacity(template.len() + 64);
    with_units!(template, |units| renderer.render(&mut out, units, 0))?;
    Str::try_from_text(vm, out.as_text())
}

fn code_points(vm: &Vm, value: &Value) -> Result<Vec<u32>> {
    let misuse = || vm.type_error(format!("expected str, got {}", value.type_name()));
    Ok(value.downcast::<Str>().ok_or_else(misuse)?.text().chars().collect())
}

/// Iterates over (literal text, field name, format spec, conversion).
#[function]
fn formatter_parser(vm: &Vm, template: &Value) -> Result<Value> {
    let template = code_points(vm, template)?;
    let (mut cursor, pieces) = (Cursor(&template), List::empty(vm));
    while !cursor.0.is_empty() {
        let (literal, field) = cursor.piece(vm)?;
        let texts = [Some(literal), field.as_ref().map(|field| field.name), field.as_ref().map(|field| field.spec)];
        let [literal, name, spec] = texts.map(|text| text.map(|text| Str::from_text(vm, Text::Ucs4(text))));
        let conversion = field.and_then(|field| field.conversion).map(|code| Str::from_char(vm, code));
        pieces.push(
            Tuple::new(vm, [literal, name, spec, conversion].map(|part| part.map(Value::from).unwrap_or_default()))
                .into(),
        );
    }
    vm.get_iter(pieces.as_value())
}

/// Splits a field's name into its argument and an iterator over (is attribute, name or key).
#[function]
fn formatter_field_name_split(vm: &Vm, name: &Value) -> Result<(Value, Value)> {
    let name = code_points(vm, name)?;
    let (mut cursor, steps) = (Cursor(&name), List::empty(vm));
    let first = key(vm, cursor.word())?;
    while let Some(step) = cursor.step(vm)? {
        steps.push(step.into_result(vm)?);
    }
    Ok((first, vm.get_iter(steps.as_value())?))
}

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![formatter_parser, formatter_field_name_split]);
    Ok(())
}
