//! The methods of code objects.

use std::cell::OnceCell;

use imugi_bytecode::Location;
use imugi_bytecode::local_kind::{CELL, FREE, LOCAL};
use imugi_core::{Bytes, Complex, IntoValue, Keywords, List, Obj, Object, Result, Str, Tuple, Type, Value, Vm};
use imugi_core::{exc, methods};
use imugi_interpreter::{Code, CodeFields};

/// The constructor's parameters, which are the attributes that `replace` accepts.
const ATTRIBUTES: [&str; 18] = [
    "co_argcount",
    "co_posonlyargcount",
    "co_kwonlyargcount",
    "co_nlocals",
    "co_stacksize",
    "co_flags",
    "co_code",
    "co_consts",
    "co_names",
    "co_varnames",
    "co_filename",
    "co_name",
    "co_qualname",
    "co_firstlineno",
    "co_linetable",
    "co_exceptiontable",
    "co_freevars",
    "co_cellvars",
];

fn variables(vm: &Vm, code: &Code, wanted: u8) -> Obj<Tuple> {
    let pairs = code.variable_names().items().iter().zip(code.fields.localspluskinds.as_slice());
    Tuple::new(vm, pairs.filter(|(_, kind)| *kind & wanted != 0).map(|(name, _)| name.clone()).collect::<Vec<_>>())
}

/// Values for `ATTRIBUTES`.
struct Arguments<'a> {
    vm: &'a Vm,
    values: &'a [Value],
}

impl Arguments<'_> {
    fn count(&self, index: usize) -> Result<u32> {
        let count = self.vm.to_bounded(&self.values[index], i32::MIN.into(), i32::MAX.into(), "int")?;
        u32::try_from(count)
            .map_err(|_| self.vm.value_error(format!("{} must be a positive integer", ATTRIBUTES[index])))
    }

    fn object<T: Object>(&self, index: usize) -> Result<Obj<T>> {
        self.values.get(index).cloned().unwrap_or_else(|| Tuple::empty().into()).into_obj().map_err(|other| {
            let expected = T::declared_type().spec().name;
            self.vm.type_error(format!("code() argument {} must be {expected}, not {}", index + 1, other.type_name()))
        })
    }

    /// The names and kinds of the locals, then the other cells, then the free variables.
    fn variables(&self) -> Result<(Vec<Value>, Vec<u8>)> {
        let mut names = self.object::<Tuple>(9)?.items().to_vec();
        let mut kinds = vec![LOCAL; names.len()];
        if names.len() != self.count(3)? as usize {
            return Err(self.vm.value_error("code: co_nlocals != len(co_varnames)"));
        }
        for (added, kind) in [(self.object::<Tuple>(17)?, CELL), (self.object::<Tuple>(16)?, FREE)] {
            for name in added.items() {
                let is_same =
                    |other: &Value| name.downcast().zip(other.downcast()).is_some_and(|(a, b)| Str::equals(a, b));
                match names.iter().position(is_same).filter(|_| kind == CELL) {
                    Some(local) => kinds[local] |= CELL,
                    None => {
                        names.push(name.clone());
                        kinds.push(kind);
                    }
                }
            }
        }
        Ok((names, kinds))
    }

    fn fields(&self) -> Result<CodeFields> {
        self.vm.audit("code.__new__", || [6, 10, 11, 0, 1, 2, 3, 4, 5].map(|index| self.values[index].clone()))?;
        let (names, kinds) = self.variables()?;
        Ok(CodeFields {
            padding: 0,
            argcount: self.count(0)?,
            posonlyargcount: self.count(1)?,
            kwonlyargcount: self.count(2)?,
            stacksize: self.count(4)?,
            flags: self.count(5)?,
            code: OnceCell::from(self.object(6)?),
            consts: OnceCell::from(self.object(7)?),
            names: OnceCell::from(self.object(8)?),
            localsplusnames: Tuple::new(self.vm, names).into(),
            localspluskinds: Bytes::new(self.vm, &kinds),
            filename: self.object(10)?,
            name: self.object(11)?,
            qualname: self.object(12)?,
            firstlineno: self.count(13)?,
            linetable: OnceCell::from(self.object(14)?),
            exceptiontable: OnceCell::from(self.object(15)?),
        })
    }
}

/// Whether two constants are interchangeable, which `0`, `0.0`, `-0.0` and `False` are not.
fn is_same_constant(vm: &Vm, left: &Value, right: &Value) -> Result<bool> {
    vm.check_stack(" in comparison")?;
    let bits = |value: &Value| match value.exact::<Complex>() {
        Some(number) => Some([number.real, number.imag].map(f64::to_bits)),
        None => value.as_float().map(|number| [number.to_bits(), 0]),
    };
    if !left.class().is(right.class()) || bits(left) != bits(right) {
        return Ok(false);
    }
    match left.exact::<Tuple>().zip(right.exact::<Tuple>()) {
        Some((left, right)) if left.len() == right.len() => {
            let mut pairs = left.items().iter().zip(right.items());
            pairs.try_fold(true, |so_far, (left, right)| Ok(so_far && is_same_constant(vm, left, right)?))
        }
        _ => vm.equal(left, right),
    }
}

/// What equal code objects have in common.
fn identity(vm: &Vm, code: &Code) -> Obj<Tuple> {
    let fields = &code.fields;
    let counts = [fields.argcount, fields.posonlyargcount, fields.kwonlyargcount, fields.flags, fields.firstlineno];
    let tuples = [code.consts(), code.names(), code.variable_names()].map(Obj::as_value);
    let tables = [code.bytecode(), code.line_table(), code.exception_table()].map(Obj::as_value);
    let objects = [fields.name.as_value()].into_iter().chain(tables).chain(tuples).cloned();
    Tuple::new(vm, counts.map(Value::from).into_iter().chain(objects).collect::<Vec<_>>())
}

fn iterator(vm: &Vm, items: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    vm.get_iter(List::new(vm, items.collect::<Result<Vec<_>>>()?).as_value())
}

#[methods(CODE)]
impl Code {
    #[getter]
    fn co_argcount(&self) -> u32 {
        self.fields.argcount
    }

    #[getter]
    fn co_posonlyargcount(&self) -> u32 {
        self.fields.posonlyargcount
    }

    #[getter]
    fn co_kwonlyargcount(&self) -> u32 {
        self.fields.kwonlyargcount
    }

    #[getter]
    fn co_stacksize(&self) -> u32 {
        self.fields.stacksize
    }

    #[getter]
    fn co_flags(&self) -> u32 {
        self.fields.flags
    }

    #[getter]
    fn co_firstlineno(&self) -> u32 {
        self.fields.firstlineno
    }

    #[getter]
    #[getter(name = "_co_code_adaptive")]
    fn co_code(&self) -> &Value {
        self.bytecode().as_value()
    }

    #[getter]
    fn co_consts(&self) -> &Value {
        self.consts().as_value()
    }

    #[getter]
    fn co_names(&self) -> &Value {
        self.names().as_value()
    }

    #[getter]
    fn co_name(&self) -> &Value {
        self.fields.name.as_value()
    }

    #[getter]
    fn co_qualname(&self) -> &Value {
        self.fields.qualname.as_value()
    }

    #[getter]
    fn co_linetable(&self) -> &Value {
        self.line_table().as_value()
    }

    #[getter]
    fn co_exceptiontable(&self) -> &Value {
        self.exception_table().as_value()
    }

    #[method]
    fn __new__(_class: &Type, vm: &Vm, values: &[Value]) -> Result<Obj<Code>> {
        match values.len() {
            given @ ..16 => Err(vm.type_error(format!("code expected at least 16 arguments, got {given}"))),
            given @ 19.. => Err(vm.type_error(format!("code expected at most 18 arguments, got {given}"))),
            _ => Code::new(vm, Arguments { vm, values }.fields()?, false),
        }
    }

    /// Returns a copy with other values for some attributes.
    #[method]
    #[method(name = "__replace__")]
    fn replace(&self, vm: &Vm, changes: Keywords<'_>) -> Result<Obj<Code>> {
        let values = ATTRIBUTES.iter().map(|name| vm.get_attr(&self.into(), Str::intern(name)));
        let (mut values, mut keeps_variables) = (values.collect::<Result<Vec<_>>>()?, true);
        for (name, value) in changes {
            let Some(index) = ATTRIBUTES.iter().position(|attribute| name.is(attribute)) else {
                return Err(vm.type_error(format!("replace() got an unexpected keyword argument '{name}'")));
            };
            values[index] = value.clone();
            keeps_variables &= ![9, 16, 17].contains(&index);
        }
        let mut fields = Arguments { vm, values: &values }.fields()?;
        // The kinds say more than the attributes do.
        if keeps_variables {
            fields.localsplusnames = self.variable_names().clone().into();
            fields.localspluskinds = self.fields.localspluskinds.clone();
        }
        Code::new(vm, fields, false)
    }

    #[getter]
    fn co_filename(&self) -> Obj<Str> {
        self.filename.get()
    }

    #[getter]
    fn co_varnames(&self, vm: &Vm) -> Obj<Tuple> {
        variables(vm, self, LOCAL)
    }

    #[getter]
    fn co_cellvars(&self, vm: &Vm) -> Obj<Tuple> {
        variables(vm, self, CELL)
    }

    #[getter]
    fn co_freevars(&self, vm: &Vm) -> Obj<Tuple> {
        variables(vm, self, FREE)
    }

    #[getter]
    fn co_nlocals(&self, vm: &Vm) -> usize {
        variables(vm, self, LOCAL).len()
    }

    /// Yields (start, end, line) for each run of bytecode that shares a line.
    #[method]
    fn co_lines(&self, vm: &Vm) -> Result<Value> {
        let runs = imugi_bytecode::lines(self.line_table().as_slice(), self.fields.firstlineno);
        iterator(vm, runs.map(|run| (run.start * 2, run.end * 2, run.line).into_result(vm)))
    }

    /// Yields (source, left, right) for each branch, as the events of sys.monitoring give them.
    #[method]
    fn co_branches(&self, vm: &Vm) -> Result<Value> {
        let branches =
            imugi_bytecode::instructions(self.bytecode().as_slice()).flatten().filter_map(|each| each.branch());
        iterator(vm, branches.map(|indices| Ok(Tuple::new(vm, indices.map(|index| (index * 2).into())).into())))
    }

    /// Yields (line, end_line, column, end_column) for each code unit.
    #[method]
    fn co_positions(&self, vm: &Vm) -> Result<Value> {
        let known = |number: i32| if number < 0 { Value::none() } else { number.into() };
        let has_ranges = !crate::Config::of(vm).no_debug_ranges;
        let places = imugi_bytecode::positions(self.line_table().as_slice(), self.fields.firstlineno)
            .map(|at| if has_ranges { at } else { Location { line: at.line, end_line: at.line, ..Location::NONE } });
        iterator(
            vm,
            places.map(|at| Ok(Tuple::new(vm, [at.line, at.end_line, at.column, at.end_column].map(known)).into())),
        )
    }

    /// Pairs of an offset's and a line's increments, as Python 3.9 had them.
    #[getter]
    fn co_lnotab(&self, vm: &Vm) -> Result<Vec<u8>> {
        vm.warn(&exc::DeprecationWarning, "co_lnotab is deprecated, use co_lines instead.", 1)?;
        let (mut table, mut offset, mut line) = (Vec::new(), 0, i64::from(self.fields.firstlineno));
        for run in imugi_bytecode::lines(self.line_table().as_slice(), self.fields.firstlineno) {
            let target = run.line.map_or(line, i64::from);
            while line != target {
                let distance = run.start * 2 - offset;
                let (step, rise) = if distance > 255 { (255, 0) } else { (distance, (target - line).clamp(-128, 127)) };
                table.extend([step as u8, rise as u8]);
                (offset, line) = (offset + step, line + rise);
            }
        }
        Ok(table)
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        size_of::<Code>() + self.bytecode().as_slice().len()
    }

    #[method]
    fn _varname_from_oparg(&self, vm: &Vm, oparg: i32) -> Result<Value> {
        let name = self.variable_names().items().get(oparg as usize).cloned();
        name.ok_or_else(|| vm.error(&exc::IndexError, "tuple index out of range"))
    }

    #[method]
    fn __eq__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let Some(other) = other.downcast::<Code>() else { return Ok(Value::not_implemented()) };
        is_same_constant(vm, identity(vm, self).as_value(), identity(vm, other).as_value()).map(Value::from)
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.hash_items(identity(vm, self).items())
    }

    #[method]
    fn __repr__(&self) -> String {
        let (name, filename, line) = (&self.fields.name, self.filename.get(), self.fields.firstlineno);
        format!("<code object {name} at {:#x}, file \"{filename}\", line {line}>", self.address())
    }
}
