//! `locals()` and `frame.f_locals`, as PEP 667 defines them.

use imugi_bytecode::local_kind::HIDDEN;
use imugi_core::{BinaryOp, CompareOp, Dict, Header, List, Obj, Object, Result, Str, Tuple, Type, Value, Vm};
use imugi_core::{class, methods};
use imugi_interpreter::FrameObject;

/// A mapping that reads and writes a frame's variables.
#[class(name = "FrameLocalsProxy", methods = [PROXY], gc, mapping)]
struct Proxy {
    frame: Obj<FrameObject>,
}

/// A module's or class's own namespace, unless an inlined comprehension is running in it.
fn namespace(frame: &FrameObject) -> Option<Value> {
    let code = frame.code();
    let mut kinds = code.fields.localspluskinds.as_slice().iter().enumerate();
    frame.namespace().filter(|_| !kinds.any(|(index, kind)| kind & HIDDEN != 0 && frame.variable(index).is_some()))
}

fn copy_variables(vm: &Vm, frame: &FrameObject) -> Result<Obj<Dict>> {
    let (code, variables) = (frame.code(), Dict::new(vm));
    for index in 0..code.variable_count() {
        if let Some(value) = frame.variable(index) {
            variables.set_str(code.variable_name(index), value);
        }
    }
    frame.extra_locals.get().map_or(Ok(()), |extra| imugi_types::dict_merge(vm, &variables, extra.as_value()))?;
    Ok(variables)
}

pub fn snapshot_of_locals(vm: &Vm, frame: &FrameObject) -> Result<Value> {
    namespace(frame).map_or_else(|| copy_variables(vm, frame).map(Value::from), Ok)
}

pub fn view_of_locals(vm: &Vm, frame: &FrameObject) -> Value {
    namespace(frame).unwrap_or_else(|| vm.alloc(Proxy { head: Header::new(), frame: frame.to_obj() }).into())
}

impl Proxy {
    /// The variables that have a name. An inlined comprehension's may share one with another.
    fn indices(&self, vm: &Vm, key: &Value) -> Result<Vec<usize>> {
        let (code, hash, mut indices) = (self.frame.code(), vm.hash(key)?, Vec::new());
        for index in 0..code.variable_count() {
            let name = code.variable_name(index);
            if name.hash() == hash && vm.equal(&name.into(), key)? {
                indices.push(index);
            }
        }
        Ok(indices)
    }

    fn find(&self, vm: &Vm, key: &Value) -> Result<Option<Value>> {
        match self.indices(vm, key)?.into_iter().find_map(|index| self.frame.variable(index)) {
            None => self.frame.extra_locals.get().map_or(Ok(None), |extra| extra.get(vm, key)),
            found => Ok(found),
        }
    }

    fn writable_index(&self, vm: &Vm, key: &Value) -> Result<Option<usize>> {
        let kinds = self.frame.code().fields.localspluskinds.clone();
        Ok(self.indices(vm, key)?.into_iter().find(|&index| kinds.as_slice()[index] & HIDDEN == 0))
    }

    fn as_dict(vm: &Vm, other: &Value) -> Result<Option<Value>> {
        match other.downcast::<Proxy>() {
            Some(proxy) => Ok(Some(proxy.copy(vm)?.into())),
            None => Ok(other.downcast::<Dict>().map(Value::from)),
        }
    }
}

#[methods(PROXY)]
impl Proxy {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, frame: &Value) -> Result<Obj<Proxy>> {
        let frame = frame
            .clone()
            .into_obj()
            .map_err(|other| vm.type_error(format!("expect frame, not {}", other.type_name())))?;
        Ok(vm.alloc(Proxy { head: Header::new(), frame }))
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        match self.find(vm, key)? {
            Some(value) => Ok(value),
            None => Err(vm.key_error(&crate::text(vm, &format!("local variable '{}' is not defined", vm.repr(key)?)))),
        }
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: Value) -> Result<()> {
        if let Some(index) = self.writable_index(vm, key)? {
            self.frame.set_variable(index, value);
            return Ok(());
        }
        let extra = self.frame.extra_locals.get().unwrap_or_else(|| Dict::new(vm));
        self.frame.extra_locals.set(Some(extra.clone()));
        extra.set(vm, key, value)
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        self.pop(vm, key, None).map(drop)
    }

    #[method]
    fn pop(&self, vm: &Vm, key: &Value, default: Option<Value>) -> Result<Value> {
        if self.writable_index(vm, key)?.is_some() {
            return Err(vm.value_error("cannot remove local variables from FrameLocalsProxy"));
        }
        let removed = self.frame.extra_locals.get().map_or(Ok(None), |extra| extra.remove(vm, key))?;
        removed.or(default).ok_or_else(|| vm.key_error(key))
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        Ok(self.find(vm, key)?.is_some())
    }

    #[method]
    fn get(&self, vm: &Vm, key: &Value, default: Option<Value>) -> Result<Option<Value>> {
        Ok(self.find(vm, key)?.or(default))
    }

    #[method(signature = "(key, default=None, /)")]
    fn setdefault(&self, vm: &Vm, key: &Value, default: Value) -> Result<Value> {
        self.find(vm, key)?.map_or_else(|| self.__setitem__(vm, key, default.clone()).map(|()| default), Ok)
    }

    #[method]
    fn copy(&self, vm: &Vm) -> Result<Obj<Dict>> {
        copy_variables(vm, &self.frame)
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<usize> {
        Ok(self.copy(vm)?.len())
    }

    #[method]
    fn keys(&self, vm: &Vm) -> Result<Vec<Value>> {
        Ok(self.copy(vm)?.keys())
    }

    #[method(name = "values")]
    fn list_values(&self, vm: &Vm) -> Result<Vec<Value>> {
        Ok(self.copy(vm)?.iter().map(|(_, value)| value).collect())
    }

    #[method]
    fn items(&self, vm: &Vm) -> Result<Vec<Value>> {
        Ok(self.copy(vm)?.iter().map(|(key, value)| Tuple::new(vm, [key, value]).into()).collect())
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        vm.get_iter(List::new(vm, self.keys(vm)?).as_value())
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Result<Vec<Value>> {
        Ok(self.keys(vm)?.into_iter().rev().collect())
    }

    #[method]
    fn update(&self, vm: &Vm, other: &Value) -> Result<()> {
        let other = Proxy::as_dict(vm, other)?;
        let other = other.ok_or_else(|| vm.type_error("update() argument must be dict or another FrameLocalsProxy"))?;
        vm.to_list(&other)?.iter().try_for_each(|key| self.__setitem__(vm, &key, vm.get_item(&other, &key)?))
    }

    #[method]
    fn __ior__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        Proxy::as_dict(vm, other)?
            .map_or(Ok(Value::not_implemented()), |other| self.update(vm, &other).map(|()| self.into()))
    }

    #[method]
    fn __or__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let Some(other) = Proxy::as_dict(vm, other)? else { return Ok(Value::not_implemented()) };
        vm.binary(BinaryOp::Or, self.copy(vm)?.as_value(), &other)
    }

    #[method]
    fn __ror__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let Some(other) = Proxy::as_dict(vm, other)? else { return Ok(Value::not_implemented()) };
        vm.binary(BinaryOp::Or, &other, self.copy(vm)?.as_value())
    }

    #[method]
    fn __eq__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        match other.downcast::<Proxy>() {
            Some(other) => Ok((self.frame.address() == other.frame.address()).into()),
            None if other.downcast::<Dict>().is_some() => vm.compare(CompareOp::Eq, self.copy(vm)?.as_value(), other),
            None => Ok(Value::not_implemented()),
        }
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<Obj<Str>> {
        Ok(vm.guard_repr(self, || vm.repr(self.copy(vm)?.as_value()))?.unwrap_or_else(|| Str::new(vm, "{...}")))
    }
}
