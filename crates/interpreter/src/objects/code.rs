//! Code objects, which hold CPython 3.14's bytecode.

use std::cell::{Cell, OnceCell};

use imugi_bytecode::{CodeUnit, Constant, flags, local_kind};
use imugi_core::{
    Bytes, Complex, Field, Header, List, Obj, Object, Result, Slice, Str, Trace, Tuple, Value, Visitor, Vm, class,
};
use imugi_text::Text;

use crate::body::Body;
use crate::monitor::{CodeMonitor, Monitoring};

/// Everything that defines a code object, under CPython's names, and at its offsets where C reads them.
///
/// The cells hold its `Contents`. They are empty in code that is deferred, so read them through `Code`'s methods.
#[repr(C)]
pub struct CodeFields {
    pub code: OnceCell<Obj<Bytes>>,
    pub consts: OnceCell<Obj<Tuple>>,
    pub names: OnceCell<Obj<Tuple>>,
    pub exceptiontable: OnceCell<Obj<Bytes>>,
    pub flags: u32,
    pub argcount: u32,
    pub posonlyargcount: u32,
    pub kwonlyargcount: u32,
    pub stacksize: u32,
    pub firstlineno: u32,
    pub linetable: OnceCell<Obj<Bytes>>,
    pub qualname: Obj<Str>,
    pub padding: usize,
    pub localsplusnames: OnceCell<Obj<Tuple>>,
    pub localspluskinds: Obj<Bytes>,
    /// The name that the code was made with. `Code::filename` is the one to show.
    pub filename: Obj<Str>,
    pub name: Obj<Str>,
}

const _: () = {
    use std::mem::offset_of;
    assert!(offset_of!(Code, fields.flags) == 48 && offset_of!(Code, fields.filename) == 112);
};

/// The parts of a code object that defining a function does not need.
pub struct Contents {
    pub code: Obj<Bytes>,
    pub consts: Obj<Tuple>,
    pub names: Obj<Tuple>,
    pub localsplusnames: Obj<Tuple>,
    pub linetable: Obj<Bytes>,
    pub exceptiontable: Obj<Bytes>,
}

/// Contents that are still in the executable. Most of the library's functions are never called.
#[derive(Clone, Copy)]
pub struct Deferred {
    pub data: &'static [u8],
    /// Is given the data and the file name. It runs no Python, and interns the names for good.
    pub read: fn(&Vm, &'static [u8], &Str) -> Contents,
}

/// Compiled bytecode, with the names and constants that it uses.
#[class(name = "code", export = "PyCode_Type", own_trace, weakrefs)]
pub struct Code {
    pub fields: CodeFields,
    /// The import system corrects this when a cached file has moved.
    pub filename: Field<Obj<Str>>,
    /// For running with the globals as the only namespace, and for running with another.
    bodies: [OnceCell<Box<Body>>; 2],
    pub(crate) monitor: OnceCell<Box<CodeMonitor>>,
    /// Whether the bytecode is known to come straight from the compiler.
    pub(crate) is_trusted: bool,
    /// Room for the private fields at the end of `PyCodeObject`, which Cython writes to.
    c_fields: [Cell<usize>; 5],
    deferred: Option<Deferred>,
}

const _: () = assert!(std::mem::offset_of!(Code, c_fields) <= 192 && size_of::<Code>() >= 208);

fn text(vm: &Vm, utf8: &[u8]) -> Value {
    // As in CPython, constants that look like names are interned.
    if utf8.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        Str::intern_latin1_weakly(vm, utf8)
    } else if utf8.is_ascii() {
        Str::from_text(vm, Text::Latin1(utf8))
    } else {
        Str::from_text(vm, imugi_text::from_utf8_surrogatepass(utf8).unwrap_or_default().as_text())
    }
    .into()
}

fn constant(vm: &Vm, constant: &Constant, filename: &Obj<Str>) -> Result<Value> {
    let all =
        |items: &[Constant]| items.iter().map(|item| self::constant(vm, item, filename)).collect::<Result<Vec<_>>>();
    Ok(match constant {
        Constant::None => Value::none(),
        Constant::Ellipsis => Value::ellipsis(),
        Constant::Bool(truth) => (*truth).into(),
        Constant::Int(number) => number.clone().into(),
        Constant::Float(number) => (*number).into(),
        &Constant::Complex(real, imag) => vm.alloc(Complex { head: Header::new(), real, imag }).into(),
        Constant::Str(utf8) => text(vm, utf8),
        Constant::Bytes(bytes) => Bytes::new(vm, bytes).into(),
        Constant::Tuple(items) => Tuple::new(vm, all(items)?).into(),
        Constant::FrozenSet(items) => imugi_types::FrozenSet::from_iterable(vm, List::new(vm, all(items)?).as_value())?,
        Constant::Slice(parts) => {
            let parts = all(&parts[..])?;
            Slice::new(vm, parts[0].clone(), parts[1].clone(), parts[2].clone()).into()
        }
        Constant::Code(unit) => Code::from_unit_in(vm, unit, filename)?.into(),
    })
}

impl Code {
    /// Checks what calls rely on. The bytecode itself is checked when it first runs.
    pub fn new(vm: &Vm, mut fields: CodeFields, is_trusted: bool) -> Result<Obj<Code>> {
        for names in [&mut fields.names, &mut fields.localsplusnames].into_iter().filter_map(OnceCell::get_mut) {
            let is_name =
                |name: &Value| name.exact::<Str>().is_some_and(|name| name.is_interned() && name.head.is_immortal());
            if !names.items().iter().all(is_name) {
                let interned: Option<Vec<Value>> =
                    names.items().iter().map(|name| Some(name.downcast::<Str>()?.to_name().into())).collect();
                *names =
                    Tuple::new(vm, interned.ok_or_else(|| vm.type_error("name tuples must contain only strings"))?);
            }
        }
        let code = Code::with_parts(vm, fields, is_trusted, None);
        if code.variable_count() != code.variable_names().len()
            || code.fields.posonlyargcount > code.fields.argcount
            || !code.bytecode().as_slice().len().is_multiple_of(2)
        {
            return Err(vm.value_error("code: the fields are inconsistent"));
        }
        if code.parameter_count() > code.variable_count() - code.free_count() {
            return Err(vm.value_error("code: co_varnames is too small"));
        }
        Ok(Code::announce(vm, code))
    }

    #[inline]
    fn announce(vm: &Vm, code: Obj<Code>) -> Obj<Code> {
        crate::tier::Tier::of(vm).and_then(|tier| tier.on_new_code.get()).inspect(|notice| notice(vm, &code));
        code
    }

    /// Code from the compiler, whose contents are read when they are first needed.
    pub fn deferred(vm: &Vm, fields: CodeFields, contents: Deferred) -> Obj<Code> {
        Code::announce(vm, Code::with_parts(vm, fields, true, Some(contents)))
    }

    #[inline]
    fn with_parts(vm: &Vm, fields: CodeFields, is_trusted: bool, deferred: Option<Deferred>) -> Obj<Code> {
        let filename = Field::new(fields.filename.clone());
        let (bodies, monitor, c_fields) = Default::default();
        vm.alloc(Code { head: Header::new(), fields, filename, bodies, monitor, is_trusted, c_fields, deferred })
    }

    #[inline(always)]
    fn content<'a, T>(&'a self, cell: &'a OnceCell<Obj<T>>) -> &'a Obj<T> {
        cell.get().unwrap_or_else(|| {
            self.read_contents();
            cell.get().expect("code has its contents unless it is deferred")
        })
    }

    #[cold]
    fn read_contents(&self) {
        let (Some(Deferred { data, read }), fields) = (self.deferred, &self.fields) else { return };
        let contents = read(Vm::current(), data, &fields.filename);
        _ = fields.code.set(contents.code);
        _ = fields.consts.set(contents.consts);
        _ = fields.names.set(contents.names);
        _ = fields.localsplusnames.set(contents.localsplusnames);
        _ = fields.linetable.set(contents.linetable);
        _ = fields.exceptiontable.set(contents.exceptiontable);
    }

    #[inline]
    pub fn bytecode(&self) -> &Obj<Bytes> {
        self.content(&self.fields.code)
    }

    #[inline]
    pub fn consts(&self) -> &Obj<Tuple> {
        self.content(&self.fields.consts)
    }

    #[inline]
    pub fn names(&self) -> &Obj<Tuple> {
        self.content(&self.fields.names)
    }

    #[inline]
    pub fn variable_names(&self) -> &Obj<Tuple> {
        self.content(&self.fields.localsplusnames)
    }

    #[inline]
    pub fn line_table(&self) -> &Obj<Bytes> {
        self.content(&self.fields.linetable)
    }

    #[inline]
    pub fn exception_table(&self) -> &Obj<Bytes> {
        self.content(&self.fields.exceptiontable)
    }

    /// The locals, cells and free variables together.
    #[inline]
    pub fn variable_count(&self) -> usize {
        self.fields.localspluskinds.as_slice().len()
    }

    pub fn from_unit(vm: &Vm, unit: &CodeUnit) -> Result<Obj<Code>> {
        Code::from_unit_in(vm, unit, &Str::new(vm, &unit.filename))
    }

    /// As `from_unit`, for a file name that need not be valid Unicode.
    pub fn from_unit_in(vm: &Vm, unit: &CodeUnit, filename: &Obj<Str>) -> Result<Obj<Code>> {
        let names = |names: &[String]| Tuple::new(vm, names.iter().map(|name| Str::intern(name).into()));
        let consts = unit.consts.iter().map(|item| constant(vm, item, filename)).collect::<Result<Vec<_>>>()?;
        let fields = CodeFields {
            padding: 0,
            argcount: unit.argcount,
            posonlyargcount: unit.posonlyargcount,
            kwonlyargcount: unit.kwonlyargcount,
            stacksize: unit.stacksize,
            flags: unit.flags,
            firstlineno: unit.firstlineno,
            code: Bytes::new(vm, &unit.code).into(),
            consts: Tuple::new(vm, consts).into(),
            names: names(&unit.names).into(),
            localsplusnames: names(&unit.localsplusnames).into(),
            localspluskinds: Bytes::new(vm, &unit.localspluskinds),
            filename: filename.clone(),
            name: Str::new(vm, &unit.name),
            qualname: Str::new(vm, &unit.qualname),
            linetable: Bytes::new(vm, &unit.linetable).into(),
            exceptiontable: Bytes::new(vm, &unit.exceptiontable).into(),
        };
        Code::new(vm, fields, true)
    }

    /// Whether any of these flags is set.
    #[inline]
    pub fn has_flag(&self, flags: u32) -> bool {
        self.fields.flags & flags != 0
    }

    pub fn parameter_count(&self) -> usize {
        let variadic = (self.fields.flags & (flags::VARARGS | flags::VARKEYWORDS)).count_ones();
        self.fields.argcount as usize + self.fields.kwonlyargcount as usize + variadic as usize
    }

    /// How many of the last variables come from the closure.
    pub fn free_count(&self) -> usize {
        self.fields.localspluskinds.as_slice().iter().rev().take_while(|&kind| kind & local_kind::FREE != 0).count()
    }

    pub fn variable_name(&self, index: usize) -> &Str {
        self.variable_names().items().get(index).and_then(Value::downcast).unwrap_or(Str::empty())
    }

    /// The line of the instruction at an index in code units.
    pub fn line_at(&self, index: u32) -> Option<u32> {
        imugi_bytecode::line_for(self.line_table().as_slice(), self.fields.firstlineno, index)
    }

    pub fn body(&self, vm: &Vm, has_namespace: bool) -> Result<&Body> {
        let has_namespace = has_namespace && !self.has_flag(flags::OPTIMIZED);
        let cell = &self.bodies[usize::from(has_namespace)];
        if let Some(body) = cell.get() {
            return Ok(body);
        }
        let body = crate::translate::translate(vm, self, has_namespace)?;
        crate::tier::remember_body(vm, &body);
        if !Monitoring::of(vm).wanted(self).is_empty() {
            body.divert();
        }
        Ok(cell.get_or_init(|| body))
    }

    /// The body that a function would run, if that has been translated.
    pub fn existing_body(&self) -> Option<&Body> {
        self.bodies[0].get().map(Box::as_ref)
    }

    /// Those with probes too.
    pub fn all_bodies(&self) -> Vec<&Body> {
        let mut bodies: Vec<&Body> = self.bodies.iter().filter_map(OnceCell::get).map(Box::as_ref).collect();
        if let Some(monitor) = self.monitor.get() {
            // SAFETY: the bodies are boxed, and none is removed while the code lives.
            bodies.extend(monitor.bodies.borrow().iter().map(|body| unsafe { &*std::ptr::from_ref::<Body>(body) }));
        }
        bodies
    }

    fn entry_points(&self) -> impl Iterator<Item = &crate::tier::EntryPoint> {
        self.bodies.iter().filter_map(OnceCell::get).flat_map(|body| &body.entry_points)
    }
}

/// Compiled code holds the functions, classes and globals that it was specialised for, which may lead back here.
impl Trace for Code {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        if let Some(consts) = self.fields.consts.get() {
            consts.trace(visitor);
        }
        self.bodies.iter().filter_map(OnceCell::get).for_each(|body| body.constants.trace(visitor));
        if let Some(monitor) = self.monitor.get() {
            monitor.bodies.borrow().iter().for_each(|body| body.constants.trace(visitor));
        }
        self.entry_points().filter_map(|entry| entry.compiled()).for_each(|compiled| compiled.trace(visitor));
    }

    fn clear_references(&self) {
        self.entry_points().filter_map(|entry| entry.compiled()).for_each(|compiled| compiled.clear_references());
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        debug_assert!(self.header().count() == 0);
        self.clear_references();
    }
}
