//! Pickles other objects, by their names or by what `__reduce__` says.

use imugi_core::shape::Shape;
use imugi_core::*;
use imugi_scalars::codecs;
use imugi_support::{call_with, is_callable, non_none, tuple};

use super::globals::{self, Towards};
use super::opcode::*;
use super::save::{BATCH, Saver, note};
use super::{pickling_error, raise_instead};

/// Raises for a part of a reduction that has the wrong type.
#[cold]
fn mismatch(vm: &Vm, rule: &str, found: &Value) -> Raised {
    pickling_error(vm, format!("{rule}, not {}", found.class().dotted_name(vm)))
}

/// The methods that change how an object is reduced. The first three may also be the object's own attributes.
fn hook_names() -> [&'static Str; 5] {
    [
        name!("__reduce_ex__"),
        name!("__reduce__"),
        name!("__getstate__"),
        name!("__getnewargs__"),
        name!("__getnewargs_ex__"),
    ]
}

impl Saver<'_> {
    pub fn save_instance(&mut self, object: &Value) -> Result<()> {
        if self.is_plain(object)? {
            return self.save_plain(object).map_err(|_| note(self.vm, object, || Ok("object".into())));
        }
        let Some(reduction) = self.reduce(object)? else { return self.save_class(object) };
        if let Some(name) = reduction.downcast::<Str>() {
            return self.save_global(object, name);
        }
        let saved = match reduction.downcast::<Tuple>() {
            Some(parts) => self.save_reduction(object, parts.items()),
            None => Err(mismatch(self.vm, "__reduce__ must return a string or tuple", &reduction)),
        };
        saved.map_err(|_| note(self.vm, object, || Ok("object".into())))
    }

    /// Whether an object is only its class and its attributes, and nothing has a say in how it is pickled.
    fn is_plain(&mut self, object: &Value) -> Result<bool> {
        let (vm, class, base) = (self.vm, object.class(), BaseObject::type_object());
        if self.plain_version != Some(class.version()) {
            let is_inherited = |name| {
                class.lookup(vm, name).map(|found| found.word()) == base.lookup(vm, name).map(|found| found.word())
            };
            let is_plain = self.options.protocol >= 2
                && self.hooks.reducer_override.is_none()
                && self.hooks.dispatch_table.is_none()
                && class.is_heap_type()
                && class.layout().is(base)
                && class.basic_size() == base.basic_size()
                && hook_names()
                    .into_iter()
                    .chain([name!("__class__"), name!("__getattribute__"), name!("__slots__")])
                    .all(is_inherited)
                && class.has(Special::New)
                && !globals::registry(vm)?.reducers.contains(vm, &class.into())?;
            if !is_plain {
                return Ok(false);
            }
            self.plain_version = Some(object.class().version());
        }
        Ok(object
            .header()
            .is_some_and(|header| hook_names()[..3].iter().all(|name| header.own_attribute(vm, name).is_none())))
    }

    /// Writes what `object.__reduce_ex__` would lead to. Asking for `__dict__` would slow the object for good.
    fn save_plain(&mut self, object: &Value) -> Result<()> {
        let (vm, Some(header)) = (self.vm, object.header()) else { return Ok(()) };
        let state =
            match header.pre_header().map(|pre_header| pre_header.shape.get()).filter(|&shape| shape != Shape::DICT) {
                Some(shape) => {
                    let dict = Dict::with_capacity(vm, shape.count());
                    shape
                        .names(vm)
                        .into_iter()
                        .for_each(|name| dict.set_str(name, header.own_attribute(vm, name).unwrap_or_default()));
                    Some(dict)
                }
                None => header.instance_dict(vm),
            };
        self.save_part(&object.class().into(), object, "class")?;
        self.save(&Tuple::empty().into())?;
        self.finish_construction(object, NEWOBJ);
        let Some(state) = state.filter(|state| !state.is_empty()) else { return Ok(()) };
        self.save_part(state.as_value(), object, "state").map(|()| self.out.op(BUILD))
    }

    /// `None` for a class or function that goes by its name.
    fn reduce(&self, object: &Value) -> Result<Option<Value>> {
        let (vm, class) = (self.vm, object.class().to_obj());
        if let Some(hook) = &self.hooks.reducer_override {
            let reduction = call_with(vm, hook, object)?;
            if !reduction.is_not_implemented() {
                return Ok(Some(reduction));
            }
        }
        if class.is(Type::declared_type()) || !class.is_heap_type() && class.spec().name == "function" {
            return Ok(None);
        }
        let reducer = match &self.hooks.dispatch_table {
            Some(table) => vm.suppress(&exc::KeyError, vm.get_item(table, class.as_value()))?,
            None => globals::registry(vm)?.reducers.get(vm, class.as_value())?,
        };
        if let Some(reducer) = reducer {
            return call_with(vm, &reducer, object).map(Some);
        }
        if object.downcast::<Type>().is_some() {
            return Ok(None);
        }
        if let Some(method) = vm.get_optional_attr(object, name!("__reduce_ex__"))? {
            return call_with(vm, &method, &self.options.protocol.into()).map(Some);
        }
        match vm.get_optional_attr(object, name!("__reduce__"))? {
            Some(method) => vm.call(&method, &[]).map(Some),
            None => Err(pickling_error(vm, format!("Can't pickle {} object", class.dotted_name(vm)))),
        }
    }

    fn save_class(&mut self, object: &Value) -> Result<()> {
        let vm = self.vm;
        let mut singletons = [Value::none(), Value::ellipsis(), Value::not_implemented()].into_iter();
        if let Some(singleton) = singletons.find(|singleton| Value::from(singleton.class()).is(object)) {
            return self.save_call(object, &Type::type_object().into(), &tuple!(vm, singleton));
        }
        let name = vm.get_optional_attr(object, name!("__qualname__"))?;
        let name = name.map_or_else(|| vm.get_attr(object, name!("__name__")), Ok)?;
        self.save_global(object, vm.attribute_name(&name)?)
    }

    fn save_global(&mut self, object: &Value, name: &Str) -> Result<()> {
        let (vm, path) = (self.vm, globals::split_path(self.vm, name));
        let module = globals::module_of(vm, object, name, &path)?;
        let codes = &globals::registry(vm)?.codes;
        if self.options.protocol >= 2
            && !codes.is_empty()
            && let Some(code) = codes.get(vm, &tuple!(vm, module.clone(), name))?
        {
            match vm.to_index(&code, &exc::OverflowError)? {
                code @ 1..=0xff => self.out.op_with(EXT1, [code as u8]),
                code @ 0x100..=0xffff => self.out.op_with(EXT2, (code as u16).to_le_bytes()),
                code @ 0x10000..=0x7fff_ffff => self.out.op_with(EXT4, (code as u32).to_le_bytes()),
                code => return Err(vm.runtime_error(format!("extension code {code} is out of range"))),
            }
            return Ok(());
        }
        if self.options.protocol >= 4 {
            self.save(&module)?;
            self.save(&name.into())?;
            self.out.op(STACK_GLOBAL);
        } else {
            self.save_path(module, &path)?;
        }
        self.memoize(object);
        Ok(())
    }

    /// Before protocol 4, a nested name is a chain of calls to `getattr`.
    fn save_path(&mut self, mut module: Value, path: &[Obj<Str>]) -> Result<()> {
        let (vm, protocol, mut name) = (self.vm, self.options.protocol, Value::from(path[0].clone()));
        for _ in &path[1..] {
            self.save(&vm.import_from("builtins", "getattr")?)?;
            if protocol < 2 {
                self.out.op(MARK);
            }
        }
        if self.options.fixes_imports {
            (module, name) = globals::translate(vm, Towards::Python2, module, name)?;
        }
        self.out.op(GLOBAL);
        for (kind, name) in [("module", module), ("global", name)] {
            let encoded =
                codecs::encode(vm, vm.attribute_name(&name)?, if protocol < 3 { "ascii" } else { "utf-8" }, "strict");
            let complaint =
                || Ok(format!("can't pickle {kind} identifier {} using pickle protocol {protocol}", vm.repr(&name)?));
            let encoded = encoded.map_err(|_| raise_instead(vm, |_| Ok(pickling_error(vm, complaint()?))))?;
            self.out.bytes.extend_from_slice(encoded.as_slice());
            self.out.op(b'\n');
        }
        for attribute in &path[1..] {
            self.save(attribute.as_value())?;
            self.out.op_with(if protocol < 2 { TUPLE } else { TUPLE2 }, [REDUCE]);
        }
        Ok(())
    }

    /// Saves an object as `function(*args)`.
    pub fn save_call(&mut self, object: &Value, function: &Value, args: &Value) -> Result<()> {
        self.save_part(function, object, "reconstructor")?;
        self.save_part(args, object, "reconstructor arguments")?;
        self.finish_construction(object, REDUCE);
        Ok(())
    }

    fn finish_construction(&mut self, object: &Value, opcode: u8) {
        self.out.op(opcode);
        if !self.refer_to(object, &[POP]) {
            self.memoize(object);
        }
    }

    fn save_new(&mut self, object: &Value, args: &[Value]) -> Result<()> {
        let vm = self.vm;
        let Some((class, args)) = args.split_first() else {
            return Err(pickling_error(vm, "__newobj__ expected at least 1 argument, got 0"));
        };
        if class.downcast::<Type>().is_none() {
            return Err(mismatch(vm, "first argument to __newobj__() must be a class", class));
        }
        let actual = vm.get_optional_attr(object, name!("__class__"))?.unwrap_or_else(|| object.class().into());
        if !actual.is(class) {
            let (actual, class) = (vm.repr(&actual)?, vm.repr(class)?);
            return Err(pickling_error(vm, format!("first argument to __newobj__() must be {actual}, not {class}")));
        }
        self.save_part(class, object, "class")?;
        self.save_part(Tuple::from_slice(vm, args).as_value(), object, "__new__ arguments")?;
        self.finish_construction(object, NEWOBJ);
        Ok(())
    }

    fn save_new_with_keywords(&mut self, object: &Value, args: &[Value]) -> Result<()> {
        let vm = self.vm;
        let [class, positional, keywords] = args else {
            return Err(pickling_error(vm, format!("__newobj_ex__ expected 3 arguments, got {}", args.len())));
        };
        class
            .downcast::<Type>()
            .ok_or_else(|| mismatch(vm, "first argument to __newobj_ex__() must be a class", class))?;
        let items = positional.downcast().map(Tuple::items);
        let items =
            items.ok_or_else(|| mismatch(vm, "second argument to __newobj_ex__() must be a tuple", positional))?;
        let dict = keywords.downcast::<Dict>();
        dict.ok_or_else(|| mismatch(vm, "third argument to __newobj_ex__() must be a dict", keywords))?;
        if self.options.protocol < 4 {
            let args = [&[vm.get_attr(class, name!("__new__"))?, class.clone()], items].concat();
            let function = vm.call_with_dict(&vm.import_from("functools", "partial")?, &args, dict)?;
            return self.save_call(object, &function, &Tuple::empty().into());
        }
        self.save_part(class, object, "class")?;
        self.save_part(positional, object, "__new__ arguments")?;
        self.save_part(keywords, object, "__new__ arguments")?;
        self.finish_construction(object, NEWOBJ_EX);
        Ok(())
    }

    fn save_reduction(&mut self, object: &Value, parts: &[Value]) -> Result<()> {
        let vm = self.vm;
        let ([function, args, ..], ..=6) = (parts, parts.len()) else {
            return Err(pickling_error(vm, "tuple returned by __reduce__ must contain 2 through 6 elements"));
        };
        let [state, items, entries, set_state] = [2, 3, 4, 5].map(|index| parts.get(index).and_then(non_none));
        let is_iterator = |value: &Value| value.class().has(Special::Next);
        type Test = fn(&Value) -> bool;
        let rules: [(_, Test, _, _); 5] = [
            (Some(function), is_callable, "first", "callable"),
            (Some(args), |args| args.downcast::<Tuple>().is_some(), "second", "a tuple"),
            (items.as_ref(), is_iterator, "fourth", "an iterator"),
            (entries.as_ref(), is_iterator, "fifth", "an iterator"),
            (set_state.as_ref(), is_callable, "sixth", "callable"),
        ];
        for (part, is_valid, position, kind) in rules {
            if let Some(part) = part.filter(|part| !is_valid(part)) {
                return Err(mismatch(
                    vm,
                    &format!("{position} item of the tuple returned by __reduce__ must be {kind}"),
                    part,
                ));
            }
        }

        let name = if self.options.protocol >= 2 { vm.get_optional_attr(function, name!("__name__"))? } else { None };
        match (name.as_ref().and_then(Value::downcast::<Str>), args.downcast().map(Tuple::items)) {
            (Some(name), Some(args)) if name.is("__newobj__") => self.save_new(object, args)?,
            (Some(name), Some(args)) if name.is("__newobj_ex__") => self.save_new_with_keywords(object, args)?,
            _ => self.save_call(object, function, args)?,
        }
        if let Some(items) = items {
            self.save_iterated(&items, [APPEND, APPENDS], |saver, index, item| saver.save_item(item, object, index))?;
        }
        if let Some(entries) = entries {
            self.save_iterated(&entries, [SETITEM, SETITEMS], |saver, _, entry| {
                match entry.downcast().map(Tuple::items) {
                    Some([key, value]) => saver.save_entry(key, value, object),
                    _ => Err(vm.type_error("dict items iterator must return 2-tuples")),
                }
            })?;
        }
        let Some(state) = state else { return Ok(()) };
        let Some(set_state) = set_state else {
            return self.save_part(&state, object, "state").map(|()| self.out.op(BUILD));
        };
        self.save_part(&set_state, object, "state setter")?;
        self.save(object)?;
        self.save_part(&state, object, "state")?;
        self.out.op_with(TUPLE2, [REDUCE, POP]);
        Ok(())
    }

    /// Saves an iterator's items in batches. It reads one ahead, because a batch of one needs no mark.
    fn save_iterated(
        &mut self,
        iterator: &Value,
        [one, many]: [u8; 2],
        mut save: impl FnMut(&mut Self, usize, &Value) -> Result<()>,
    ) -> Result<()> {
        let (vm, mut index) = (self.vm, 0);
        while let Some(first) = vm.next(iterator)? {
            let mut next = if self.options.protocol == 0 { None } else { vm.next(iterator)? };
            let (is_batch, end) = (next.is_some(), index + BATCH);
            if is_batch {
                self.out.op(MARK);
            }
            save(self, index, &first)?;
            index += 1;
            while let Some(item) = next {
                save(self, index, &item)?;
                index += 1;
                next = if index < end { vm.next(iterator)? } else { None };
            }
            self.out.op(if is_batch { many } else { one });
            if self.options.protocol > 0 && index < end {
                break;
            }
        }
        Ok(())
    }
}
