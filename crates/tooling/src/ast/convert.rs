//! Converts the parts of a tree to and from Python objects.

use imugi_compiler::simplify::Simplify;
use imugi_core::*;
use imugi_syntax::Arena;
use imugi_syntax::ast::{Comprehension, ExprContext, Literal, Span};
use imugi_types::FrozenSet;

use super::base::Node;
use super::classes::{Classes, FieldType, NodeClass};

pub trait Convert<'a>: Copy {
    const TYPE: FieldType;
    fn write(&self, writer: &Writer<'_>) -> Result<Value>;
    fn read(reader: Reader<'a>, value: &Value) -> Result<Self>;
}

pub struct Writer<'a> {
    pub vm: &'a Vm,
    pub classes: &'static Classes,
    /// The optimisation level to simplify the tree at, and room for new nodes.
    pub simplification: Option<(u8, &'a Arena)>,
}

impl<'a> Writer<'a> {
    pub fn simplify<T: Simplify<'a>>(&self, node: T) -> T {
        match self.simplification {
            Some((level, arena)) => node.simplified(level, arena),
            None => node,
        }
    }

    pub fn node(&self, name: &str, fields: &[Value], span: Option<Span>) -> Result<Value> {
        let class = self.classes.named(name);
        let node = Value::from(self.vm.alloc_as(&class.class, Node { head: Header::new() })?);
        let positions =
            span.into_iter().flat_map(|span| [span.lineno, span.col_offset, span.end_lineno, span.end_col_offset]);
        let positions = self.classes.positions.iter().zip(positions.map(Value::from));
        for (name, value) in class.fields.iter().zip(fields.iter().cloned()).chain(positions) {
            self.vm.set_attr(&node, name, value)?;
        }
        Ok(node)
    }

    pub fn shared(&self, name: &str) -> Result<Value> {
        let cell = &self.classes.named(name).shared;
        cell.get().map_or_else(|| self.node(name, &[], None).map(|node| cell.get_or_init(|| node)), Ok).cloned()
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub vm: &'a Vm,
    pub classes: &'static Classes,
    pub arena: &'a Arena,
    /// What an expression in this place is used for.
    pub context: ExprContext,
}

impl<'a> Reader<'a> {
    /// Starts to read a node that is one of a sum's cases.
    pub fn case<'v>(self, value: &'v Value, sum: &str) -> Result<Fields<'a, 'v>> {
        match self.classes.case_of(value, sum) {
            Some(class) => self.fields(value, class),
            None => Err(self.vm.type_error(format!("expected some sort of {sum}, but got {}", self.vm.repr(value)?))),
        }
    }

    pub fn fields<'v>(self, value: &'v Value, class: &'static NodeClass) -> Result<Fields<'a, 'v>> {
        self.vm.check_stack(" while traversing a syntax tree")?;
        Ok(Fields { reader: self, value, class, index: 0 })
    }
}

/// Reads a node's fields in order.
pub struct Fields<'a, 'v> {
    reader: Reader<'a>,
    value: &'v Value,
    class: &'static NodeClass,
    index: usize,
}

impl<'a> Fields<'a, '_> {
    pub fn name(&self) -> &'static str {
        self.class.declaration.name
    }

    pub fn next<T: Convert<'a>>(&mut self) -> Result<T> {
        let (reader, value) = self.advance()?;
        T::read(reader, &value).map_err(|Raised| self.prefer_error_in_clauses())
    }

    /// A comprehension's clauses are checked before its result, as they run before it.
    fn prefer_error_in_clauses(&mut self) -> Raised {
        let (vm, last) = (self.reader.vm, self.class.fields.len() - 1);
        if self.index <= last
            && self.class.fields[last].is("generators")
            && let Some(first) = vm.take_exception()
        {
            self.index = last;
            match self.next::<&[Comprehension<'a>]>() {
                Ok([]) => vm.value_error("comprehension with no generators"),
                Ok(_) => vm.restore(first),
                Err(raised) => raised,
            };
        }
        Raised
    }

    fn advance(&mut self) -> Result<(Reader<'a>, Value)> {
        let (vm, owner, name) = (self.reader.vm, self.name(), self.class.fields[self.index]);
        let (field, kind) = self.class.declaration.fields[self.index];
        self.index += 1;
        let value = match vm.get_optional_attr(self.value, name)? {
            None if kind.is_list => List::empty(vm).into(),
            None if kind.is_optional => Value::none(),
            None => return Err(vm.type_error(format!("required field \"{name}\" missing from {owner}"))),
            Some(value) if kind.is_list && value.downcast::<List>().is_none() => {
                let found = value.class().short_name();
                return Err(vm.type_error(format!("{owner} field \"{name}\" must be a list, not a {found}")));
            }
            Some(value) if value.is_none() && !kind.is_optional && !matches!(kind.name, "constant" | "int") => {
                return Err(vm.value_error(format!("field '{name}' is required for {owner}")));
            }
            Some(value) => value,
        };
        let is_name =
            || self.reader.classes.case_of(&value, "expr").is_some_and(|case| case.declaration.name == "Name");
        if (owner, field) == ("NamedExpr", "target") && !is_name() {
            return Err(vm.type_error("NamedExpr target must be a Name"));
        }
        let context = match (owner, field) {
            ("Delete", _) => ExprContext::Del,
            (_, "target" | "targets" | "optional_vars") | ("TypeAlias", "name") => ExprContext::Store,
            ("List" | "Tuple" | "Starred", _) => self.reader.context,
            _ => ExprContext::Load,
        };
        Ok((Reader { context, ..self.reader }, value))
    }

    pub fn span(&self) -> Result<Span> {
        let (vm, declaration, mut numbers) = (self.reader.vm, self.class.declaration, [0; 4]);
        for (index, name) in self.reader.classes.positions.into_iter().enumerate() {
            let is_optional = index >= 2 && declaration.has_optional_end();
            numbers[index] =
                match vm.get_optional_attr(self.value, name)?.filter(|value| !(is_optional && value.is_none())) {
                    Some(value) => i32::read(self.reader, &value)?,
                    None if is_optional => numbers[index - 2],
                    None => {
                        let owner = if declaration.base.is_empty() { declaration.name } else { declaration.base };
                        return Err(vm.type_error(format!("required field \"{name}\" missing from {owner}")));
                    }
                };
        }
        let [line, column, end_line, end_column] = numbers;
        Err(vm.value_error(if line > end_line {
            format!("AST node line range ({line}, {end_line}) is not valid")
        } else if line < 0 && end_line != line || column < 0 && column != end_column {
            format!("AST node column range ({column}, {end_column}) for line range ({line}, {end_line}) is not valid")
        } else if line == end_line && column > end_column {
            format!("line {line}, column {column}-{end_column} is not a valid range")
        } else {
            return Ok(Span { lineno: line, col_offset: column, end_lineno: end_line, end_col_offset: end_column });
        }))
    }
}

impl<'a> Convert<'a> for i32 {
    const TYPE: FieldType = FieldType::of("int");

    fn write(&self, _: &Writer<'_>) -> Result<Value> {
        Ok((*self).into())
    }

    fn read(Reader { vm, .. }: Reader<'a>, value: &Value) -> Result<i32> {
        if !value.is_int() {
            return Err(vm.value_error(format!("invalid integer value: {}", vm.repr(value)?)));
        }
        Ok(vm.to_bounded(value, i32::MIN.into(), i32::MAX.into(), "int")? as i32)
    }
}

impl<'a> Convert<'a> for &'a str {
    const TYPE: FieldType = FieldType::of("identifier");

    fn write(&self, writer: &Writer<'_>) -> Result<Value> {
        Ok(Str::new(writer.vm, self).intern_weakly().into())
    }

    fn read(Reader { vm, arena, .. }: Reader<'a>, value: &Value) -> Result<&'a str> {
        let text = value.exact::<Str>().ok_or_else(|| vm.type_error("AST identifier must be of type str"))?;
        Ok(arena.alloc_str(text.utf8(vm)?))
    }
}

impl<'a, T: Convert<'a>> Convert<'a> for &'a T {
    const TYPE: FieldType = T::TYPE;

    fn write(&self, writer: &Writer<'_>) -> Result<Value> {
        writer.vm.check_stack(" during ast construction")?;
        T::write(self, writer)
    }

    fn read(reader: Reader<'a>, value: &Value) -> Result<&'a T> {
        Ok(reader.arena.alloc(T::read(reader, value)?))
    }
}

impl<'a, T: Convert<'a>> Convert<'a> for Option<T> {
    const TYPE: FieldType = FieldType { is_optional: true, ..T::TYPE };

    fn write(&self, writer: &Writer<'_>) -> Result<Value> {
        self.map_or(Ok(Value::none()), |part| part.write(writer))
    }

    fn read(reader: Reader<'a>, value: &Value) -> Result<Option<T>> {
        (!value.is_none()).then(|| T::read(reader, value)).transpose()
    }
}

impl<'a, T: Convert<'a>> Convert<'a> for &'a [T] {
    const TYPE: FieldType = FieldType { is_list: true, ..T::TYPE };

    fn write(&self, writer: &Writer<'_>) -> Result<Value> {
        writer.vm.check_stack(" during ast construction")?;
        let list = List::empty(writer.vm);
        for part in *self {
            list.push(part.write(writer)?);
        }
        Ok(list.into())
    }

    fn read(reader: Reader<'a>, value: &Value) -> Result<&'a [T]> {
        let mut parts = Vec::new();
        for item in reader.vm.to_tuple(value)?.items() {
            if item.is_none() && !T::TYPE.is_optional && matches!(T::TYPE.name, "expr" | "stmt") {
                let kind = if T::TYPE.name == "expr" { "expression" } else { "statement" };
                return Err(reader.vm.value_error(format!("None disallowed in {kind} list")));
            }
            parts.push(T::read(reader, item)?);
        }
        Ok(reader.arena.alloc_slice_copy(&parts))
    }
}

impl<'a> Convert<'a> for Literal<'a> {
    const TYPE: FieldType = FieldType::of("constant");

    fn write(&self, writer: &Writer<'_>) -> Result<Value> {
        let vm = writer.vm;
        Ok(match *self {
            Literal::None => Value::none(),
            Literal::Ellipsis => Value::ellipsis(),
            Literal::Bool(truth) => truth.into(),
            Literal::Int(number) => number.into(),
            Literal::BigInt(bytes) => IBig::from_le_bytes(bytes).into(),
            Literal::Float(number) => number.into(),
            Literal::Complex(real, imag) => vm.alloc(Complex { head: Header::new(), real, imag }).into(),
            Literal::Str(bytes) => imugi_text::from_utf8_surrogatepass(bytes)
                .map_err(|_| vm.system_error("malformed literal"))
                .into_result(vm)?,
            Literal::Bytes(bytes) => Bytes::new(vm, bytes).into(),
            Literal::Tuple(items) => vm.to_tuple(&items.write(writer)?)?.into(),
            Literal::FrozenSet(items) => FrozenSet::from_iterable(vm, &items.write(writer)?)?,
        })
    }

    fn read(reader: Reader<'a>, value: &Value) -> Result<Literal<'a>> {
        let Reader { vm, arena, .. } = reader;
        vm.check_stack(" during compilation")?;
        Ok(if value.is_none() {
            Literal::None
        } else if value.is(&Value::ellipsis()) {
            Literal::Ellipsis
        } else if let Some(truth) = value.as_bool() {
            Literal::Bool(truth)
        } else if let Some(number) = value.as_int().filter(|_| value.is_exactly::<Int>()) {
            number
                .to_i64()
                .map_or_else(|| Literal::BigInt(arena.alloc_slice_copy(&number.as_big().to_le_bytes())), Literal::Int)
        } else if let Some(number) = value.as_float().filter(|_| value.is_exactly::<Float>()) {
            Literal::Float(number)
        } else if let Some(number) = value.exact::<Complex>() {
            Literal::Complex(number.real, number.imag)
        } else if let Some(text) = value.exact::<Str>() {
            Literal::Str(arena.alloc_slice_copy(&text.text().to_utf8_surrogatepass()))
        } else if let Some(bytes) = value.exact::<Bytes>() {
            Literal::Bytes(arena.alloc_slice_copy(bytes.as_slice()))
        } else if value.is_exactly::<Tuple>() {
            Literal::Tuple(Convert::read(reader, value)?)
        } else if value.is_exactly::<FrozenSet>() {
            Literal::FrozenSet(Convert::read(reader, value)?)
        } else {
            return Err(vm.type_error(format!("got an invalid type in Constant: {}", value.class().short_name())));
        })
    }
}
