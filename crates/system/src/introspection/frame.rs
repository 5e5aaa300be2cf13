//! The methods of frames and tracebacks.

use imugi_core::{Dict, Field, Header, Obj, Object, Result, Type, Value, Vm, methods};
use imugi_interpreter::{Code, FrameObject, Traceback, monitor};

fn flag(vm: &Vm, value: Option<&Value>) -> Result<bool> {
    let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
    value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))
}

#[methods(FRAME)]
impl FrameObject {
    #[getter(name = "f_back")]
    fn get_back(&self, vm: &Vm) -> Option<Obj<FrameObject>> {
        self.back(vm)
    }

    #[getter]
    fn f_builtins(&self) -> Value {
        self.function().builtins.clone()
    }

    #[getter]
    fn f_code(&self) -> Obj<Code> {
        self.code()
    }

    #[getter]
    fn f_generator(&self) -> Option<Value> {
        self.generator()
    }

    #[getter]
    fn f_globals(&self) -> Obj<Dict> {
        super::globals_of(self)
    }

    #[getter]
    fn f_lasti(&self) -> u32 {
        self.lasti()
    }

    #[getter]
    fn f_lineno(&self) -> Option<u32> {
        self.line()
    }

    #[setter]
    fn set_f_lineno(&self, vm: &Vm, line: Option<&Value>) -> Result<()> {
        monitor::jump(vm, self, line.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?)
    }

    #[getter]
    fn f_locals(&self, vm: &Vm) -> Value {
        super::locals::view_of_locals(vm, self)
    }

    #[getter]
    fn f_trace(&self) -> Option<Value> {
        self.trace.get()
    }

    #[setter]
    fn set_f_trace(&self, function: Option<Value>) {
        self.trace.set(function.filter(|function| !function.is_none()));
    }

    #[getter]
    fn f_trace_lines(&self) -> bool {
        self.traces_lines.get()
    }

    #[setter]
    fn set_f_trace_lines(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        flag(vm, value).map(|is_on| self.traces_lines.set(is_on))
    }

    #[getter]
    fn f_trace_opcodes(&self) -> bool {
        self.traces_opcodes.get()
    }

    #[setter]
    fn set_f_trace_opcodes(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = value.ok_or_else(|| vm.attribute_error("attribute 'f_trace_opcodes' cannot be deleted"))?;
        self.traces_opcodes.set(flag(vm, Some(value))?);
        monitor::trace_opcodes(vm, self);
        Ok(())
    }

    /// Drops the frame's references to its variables.
    #[method(name = "clear")]
    fn clear_variables(&self, vm: &Vm) -> Result<()> {
        self.clear(vm)
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let (code, line) = (self.code(), self.line().map_or(-1, i64::from));
        let filename = vm.repr(code.filename.get().as_value())?;
        Ok(format!("<frame at {:#x}, file {filename}, line {line}, code {}>", self.address(), code.fields.name))
    }
}

#[methods(TRACEBACK)]
impl Traceback {
    #[method(signature = "(tb_next, tb_frame, tb_lasti, tb_lineno)")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        next: &Value,
        frame: &FrameObject,
        lasti: i32,
        lineno: i32,
    ) -> Result<Obj<Traceback>> {
        if !next.is_none() && !next.is_exactly::<Traceback>() {
            return Err(vm.type_error(format!("expected traceback object or None, got '{}'", next.type_name())));
        }
        let next = Field::new(next.downcast().map(Object::to_obj));
        Ok(vm.alloc(Traceback { head: Header::new(), next, frame: frame.to_obj(), lasti, lineno }))
    }

    #[getter]
    fn tb_frame(&self) -> Obj<FrameObject> {
        self.frame.clone()
    }

    #[getter]
    fn tb_lasti(&self) -> i32 {
        self.lasti
    }

    #[getter]
    fn tb_lineno(&self) -> Option<u32> {
        self.line()
    }

    #[getter]
    fn tb_next(&self) -> Option<Obj<Traceback>> {
        self.next.get()
    }

    #[setter]
    fn set_tb_next(&self, vm: &Vm, next: Option<&Value>) -> Result<()> {
        let next = next.ok_or_else(|| vm.type_error("can't delete tb_next attribute"))?;
        if !next.is_none() && !next.is_exactly::<Traceback>() {
            return Err(vm.type_error(format!("expected traceback object or None, got '{}'", next.type_name())));
        }
        let next = next.downcast::<Traceback>().map(Object::to_obj);
        if std::iter::successors(next.clone(), |entry| entry.next.get()).any(|entry| entry.address() == self.address())
        {
            return Err(vm.value_error("traceback loop detected"));
        }
        self.next.set(next);
        Ok(())
    }

    #[method]
    fn __dir__(&self, vm: &Vm) -> Vec<Value> {
        ["tb_frame", "tb_next", "tb_lasti", "tb_lineno"].map(|name| crate::text(vm, name)).into()
    }
}
