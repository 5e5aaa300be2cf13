//! The pickle machine.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use imugi_core::*;
use imugi_numeric::{float, int};
use imugi_scalars::{ByteArray, DigitLimit, Keys, MemoryView, codecs};
use imugi_support::call_with;
use imugi_types::{FrozenSet, Set};

use super::input::Input;
use super::opcode::*;
use super::{HIGHEST_PROTOCOL, globals, unpickling_error};

/// Objects by index. Picklers count up from 0, but a pickle may use any index.
#[derive(Default)]
pub struct Memo {
    dense: Vec<Value>,
    sparse: BTreeMap<usize, Value>,
}

impl Trace for Memo {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.iter().for_each(|(_, object)| object.trace(visitor));
    }
}

impl Memo {
    pub fn with_capacity(capacity: usize) -> Memo {
        Memo { dense: Vec::with_capacity(capacity), sparse: BTreeMap::new() }
    }

    #[inline(always)]
    pub fn insert(&mut self, index: usize, object: Value) {
        if index == self.dense.len() && self.sparse.is_empty() {
            self.dense.push(object);
        } else if let Some(slot) = self.dense.get_mut(index) {
            *slot = object;
        } else {
            self.sparse.insert(index, object);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Value)> {
        self.dense.iter().enumerate().chain(self.sparse.iter().map(|(&index, object)| (index, object)))
    }
}

#[derive(Clone)]
pub struct Settings {
    pub fixes_imports: bool,
    /// How to decode Python 2's strings.
    pub encoding: Obj<Str>,
    pub errors: Obj<Str>,
    /// An iterator.
    pub buffers: Option<Value>,
    pub find_class: Option<Value>,
    pub persistent_load: Option<Value>,
}

impl Trace for Settings {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.buffers.trace(visitor);
    }
}

impl Settings {
    fn decode(&self, vm: &Vm, bytes: &[u8]) -> Result<Value> {
        if self.encoding.is("bytes") {
            return Ok(Bytes::new(vm, bytes).into());
        }
        Ok(codecs::decode(vm, bytes, self.encoding.utf8(vm)?, self.errors.utf8(vm)?)?.into())
    }
}

pub fn missing_persistent_load(vm: &Vm) -> Raised {
    unpickling_error(
        vm,
        "A load persistent id instruction was encountered, but no persistent_load function was specified.",
    )
}

#[inline(always)]
fn utf8(vm: &Vm, bytes: &[u8], errors: &str) -> Result<Value> {
    Ok(Str::from_ascii(vm, bytes).map_or_else(|| codecs::decode(vm, bytes, "utf-8", errors), Ok)?.into())
}

fn parse_int(vm: &Vm, digits: &[u8]) -> Result<Value> {
    int::parse(Text::Latin1(digits), 10, vm.state::<DigitLimit>().get()).into_result(vm)
}

fn long(bytes: &[u8]) -> Value {
    int::from_bytes(bytes, int::ByteOrder::Little, true).into()
}

pub struct Loader<'a> {
    vm: &'a Vm,
    input: Input<'a>,
    settings: Settings,
    keys: &'a Keys,
    memo: &'a RefCell<Memo>,
    protocol: &'a Cell<u8>,
    stack: Vec<Value>,
    /// The height of the stack at the latest mark. Nothing below it can be reached.
    floor: usize,
    /// The floor before each mark.
    marks: Vec<usize>,
}

impl Loader<'_> {
    pub fn run(
        vm: &Vm,
        input: Input<'_>,
        settings: Settings,
        memo: &RefCell<Memo>,
        protocol: &Cell<u8>,
    ) -> Result<Value> {
        protocol.set(0);
        let stack = Vec::with_capacity(96);
        let mut loader = Loader {
            vm,
            input,
            settings,
            keys: vm.state(),
            memo,
            protocol,
            stack,
            floor: 0,
            marks: Vec::with_capacity(8),
        };
        loop {
            match loader.input.opcode()? {
                STOP => return loader.input.settle().and_then(|()| loader.pop()),
                opcode => loader.step(opcode)?,
            }
        }
    }

    #[cold]
    fn underflow(&self) -> Raised {
        unpickling_error(
            self.vm,
            if self.marks.is_empty() { "unpickling stack underflow" } else { "unexpected MARK found" },
        )
    }

    /// Where the last `count` items start.
    #[inline(always)]
    fn last(&self, count: usize) -> Result<usize> {
        self.stack.len().checked_sub(count).filter(|&start| start >= self.floor).ok_or_else(|| self.underflow())
    }

    #[inline(always)]
    fn top(&self) -> Result<&Value> {
        Ok(&self.stack[self.last(1)?])
    }

    #[inline(always)]
    fn pop(&mut self) -> Result<Value> {
        self.last(1)?;
        self.stack.pop().ok_or(Raised)
    }

    /// Whether the next item is at an even place in a batch for a dict.
    #[inline(always)]
    fn expects_key(&self) -> bool {
        let below = self.stack.get(self.floor.wrapping_sub(1));
        (self.stack.len() - self.floor).is_multiple_of(2) && below.is_some_and(|below| below.exact::<Dict>().is_some())
    }

    /// Removes the latest mark, and returns where the items after it start.
    #[inline]
    fn unmark(&mut self) -> Result<usize> {
        let floor = self.marks.pop().ok_or_else(|| unpickling_error(self.vm, "could not find MARK"))?;
        Ok(std::mem::replace(&mut self.floor, floor))
    }

    /// The container below the items from `start` on.
    #[inline]
    fn target(&self, start: usize) -> Result<Value> {
        if start > self.floor { Ok(self.stack[start - 1].clone()) } else { Err(self.underflow()) }
    }

    #[inline(always)]
    fn put(&mut self, index: usize) -> Result<()> {
        let object = self.top()?.clone();
        self.memo.borrow_mut().insert(index, object);
        Ok(())
    }

    #[inline]
    fn get(&self, index: usize) -> Result<Value> {
        let memo = self.memo.borrow();
        let object = memo.dense.get(index).or_else(|| memo.sparse.get(&index)).cloned();
        object.ok_or_else(|| unpickling_error(self.vm, format!("Memo value not found at index {}", index as isize)))
    }

    #[inline]
    fn tuple(&mut self, start: usize) -> Value {
        Tuple::new(self.vm, self.stack.drain(start..)).into()
    }

    /// The instructions that binary pickles of plain data are made of.
    #[inline(always)]
    fn step(&mut self, opcode: u8) -> Result<()> {
        let vm = self.vm;
        let object = match opcode {
            MEMOIZE => {
                let (object, mut memo) = (self.top()?.clone(), self.memo.borrow_mut());
                let index = memo.dense.len() + memo.sparse.len();
                memo.insert(index, object);
                return Ok(());
            }
            BINPUT => return self.input.number::<1>().and_then(|index| self.put(index)),
            LONG_BINPUT => return self.input.number::<4>().and_then(|index| self.put(index)),
            BINGET => self.input.number::<1>().and_then(|index| self.get(index))?,
            LONG_BINGET => self.input.number::<4>().and_then(|index| self.get(index))?,
            MARK => {
                self.marks.push(std::mem::replace(&mut self.floor, self.stack.len()));
                return Ok(());
            }
            NONE => Value::none(),
            NEWTRUE => true.into(),
            NEWFALSE => false.into(),
            BININT1 => (self.input.number::<1>()? as i64).into(),
            BININT2 => (self.input.number::<2>()? as i64).into(),
            BININT => (self.input.number::<4>()? as i32).into(),
            LONG1 => long(self.input.counted::<1>()?),
            BINFLOAT => f64::from_bits(self.input.number::<8>()?.swap_bytes() as u64).into(),
            SHORT_BINUNICODE => match (self.expects_key(), self.input.counted::<1>()?) {
                (true, key) if imugi_text::bytes::is_ascii(key) => self.keys.share(vm, key).into(),
                (_, bytes) => utf8(vm, bytes, "surrogatepass")?,
            },
            BINUNICODE => utf8(vm, self.input.counted::<4>()?, "surrogatepass")?,
            SHORT_BINBYTES => Bytes::new(vm, self.input.counted::<1>()?).into(),
            EMPTY_TUPLE => Tuple::empty().into(),
            EMPTY_LIST => List::empty(vm).into(),
            EMPTY_DICT => Dict::new(vm).into(),
            TUPLE1 | TUPLE2 | TUPLE3 => self.tuple(self.last(usize::from(opcode - TUPLE1) + 1)?),
            TUPLE => self.unmark().map(|start| self.tuple(start))?,
            APPEND => return self.append(self.last(1)?),
            APPENDS => return self.unmark().and_then(|start| self.append(start)),
            SETITEM => return self.set_items(self.last(2)?),
            SETITEMS => return self.unmark().and_then(|start| self.set_items(start)),
            _ => return self.rare_step(opcode),
        };
        self.stack.push(object);
        Ok(())
    }

    #[inline(never)]
    fn rare_step(&mut self, opcode: u8) -> Result<()> {
        let vm = self.vm;
        let object = match opcode {
            PROTO => match self.input.number::<1>()? as u8 {
                protocol @ ..=HIGHEST_PROTOCOL => {
                    self.protocol.set(protocol);
                    return Ok(());
                }
                protocol => return Err(vm.value_error(format!("unsupported pickle protocol: {protocol}"))),
            },
            FRAME => return self.input.enter_frame(),
            POP if self.stack.len() == self.floor && !self.marks.is_empty() => return self.unmark().map(drop),
            POP => return self.pop().map(drop),
            POP_MARK => return self.unmark().map(|start| self.stack.truncate(start)),
            DUP => self.top()?.clone(),
            PUT => {
                let index = usize::try_from(self.text_index()?).map_err(|_| vm.value_error("negative PUT argument"))?;
                return self.put(index);
            }
            GET => self.text_index().and_then(|index| self.get(index as usize))?,
            INT => match self.full_line()? {
                b"00" => false.into(),
                b"01" => true.into(),
                digits => parse_int(vm, digits)?,
            },
            LONG => self.full_line().and_then(|line| parse_int(vm, line.strip_suffix(b"L").unwrap_or(line)))?,
            LONG4 => long(self.signed_counted("LONG")?),
            FLOAT => float::parse(Text::Latin1(self.full_line()?)).into_result(vm)?,
            STRING => self.quoted_string()?,
            BINSTRING => self
                .signed_counted("BINSTRING")
                .map(<[u8]>::to_vec)
                .and_then(|bytes| self.settings.decode(vm, &bytes))?,
            SHORT_BINSTRING => self.settings.decode(vm, self.input.counted::<1>()?)?,
            UNICODE => codecs::decode(vm, self.input.line()?, "raw-unicode-escape", "strict")?.into(),
            BINUNICODE8 => utf8(vm, self.input.counted::<8>()?, "surrogatepass")?,
            BINBYTES => Bytes::new(vm, self.input.counted::<4>()?).into(),
            BINBYTES8 => Bytes::new(vm, self.input.counted::<8>()?).into(),
            BYTEARRAY8 => ByteArray::new(vm, self.input.counted::<8>()?.to_vec()).into(),
            NEXT_BUFFER => self.next_buffer()?,
            READONLY_BUFFER => {
                let buffer = self.pop()?;
                let view = Value::from(MemoryView::new(vm, &buffer)?);
                let is_read_only = vm.is_true(&vm.get_attr(&view, name!("readonly"))?)?;
                if is_read_only { buffer } else { vm.call_method(&view, name!("toreadonly"), &[])? }
            }
            LIST => self.unmark().map(|start| List::new(vm, self.stack.drain(start..)))?.into(),
            DICT => {
                let start = self.unmark()?;
                self.stack.insert(start, Dict::new(vm).into());
                return self.set_items(start + 1);
            }
            EMPTY_SET => Set::new(vm).into(),
            ADDITEMS => return self.add_items(),
            FROZENSET => self.unmark().and_then(|start| FrozenSet::from_iterable(vm, &self.tuple(start)))?,
            GLOBAL => self.global_from_lines("utf-8")?,
            STACK_GLOBAL => match (self.pop()?, self.pop()?) {
                (name, module) if name.is_exactly::<Str>() && module.is_exactly::<Str>() => {
                    self.find_class(module, name)?
                }
                _ => return Err(unpickling_error(vm, "STACK_GLOBAL requires str")),
            },
            EXT1 => self.input.number::<1>().and_then(|code| self.extension(code as i32))?,
            EXT2 => self.input.number::<2>().and_then(|code| self.extension(code as i32))?,
            EXT4 => self.input.number::<4>().and_then(|code| self.extension(code as i32))?,
            REDUCE => {
                let (args, function) = (self.pop()?, self.pop()?);
                let args = args.downcast::<Tuple>().ok_or_else(|| vm.type_error("argument list must be a tuple"))?;
                vm.call(&function, args.items())?
            }
            NEWOBJ => self.new_object("NEWOBJ", None)?,
            NEWOBJ_EX => self.pop().and_then(|keywords| self.new_object("NEWOBJ_EX", Some(keywords)))?,
            INST => {
                let start = self.unmark()?;
                self.global_from_lines("ascii").and_then(|class| self.instantiate(&class, start))?
            }
            OBJ => {
                let start = self.unmark()?;
                self.stack.get(start).ok_or_else(|| self.underflow())?;
                let class = self.stack.remove(start);
                self.instantiate(&class, start)?
            }
            BUILD => return self.build(),
            PERSID => {
                let id = self.input.line()?;
                if !id.is_ascii() {
                    return Err(unpickling_error(vm, "persistent IDs in protocol 0 must be ASCII strings"));
                }
                utf8(vm, id, "strict").and_then(|id| self.persistent(&id))?
            }
            BINPERSID => self.pop().and_then(|id| self.persistent(&id))?,
            b' '..=b'~' if !b"'\\".contains(&opcode) => {
                return Err(unpickling_error(vm, format!("invalid load key, '{}'.", char::from(opcode))));
            }
            _ => return Err(unpickling_error(vm, format!("invalid load key, '\\x{opcode:02x}'."))),
        };
        self.stack.push(object);
        Ok(())
    }

    /// A line that may not be empty.
    fn full_line(&mut self) -> Result<&[u8]> {
        let vm = self.vm;
        Some(self.input.line()?)
            .filter(|line| !line.is_empty())
            .ok_or_else(|| unpickling_error(vm, "pickle data was truncated"))
    }

    fn text_index(&mut self) -> Result<isize> {
        let vm = self.vm;
        vm.to_index(&parse_int(vm, self.full_line()?)?, &exc::OverflowError)
    }

    fn signed_counted(&mut self, kind: &str) -> Result<&[u8]> {
        match self.input.number::<4>()? {
            0x8000_0000.. => Err(unpickling_error(self.vm, format!("{kind} pickle has negative byte count"))),
            length => self.input.bytes(length),
        }
    }

    fn quoted_string(&mut self) -> Result<Value> {
        let vm = self.vm;
        let ([b'\'', content @ .., b'\''] | [b'"', content @ .., b'"']) = self.input.line()? else {
            return Err(unpickling_error(vm, "the STRING opcode argument must be quoted"));
        };
        let decoded = call_with(vm, &vm.import_from("_codecs", "escape_decode")?, Bytes::new(vm, content).as_value())?;
        self.settings.decode(vm, imugi_scalars::Buffer::get(vm, &vm.get_item(&decoded, &0.into())?)?.as_slice())
    }

    fn next_buffer(&self) -> Result<Value> {
        let Some(buffers) = &self.settings.buffers else {
            let complaint = "pickle stream refers to out-of-band data but no *buffers* argument was given";
            return Err(unpickling_error(self.vm, complaint));
        };
        self.vm.next(buffers)?.ok_or_else(|| unpickling_error(self.vm, "not enough out-of-band buffers"))
    }

    fn append(&mut self, start: usize) -> Result<()> {
        let (vm, target) = (self.vm, self.target(start)?);
        let mut items = self.stack.drain(start..);
        if let Some(list) = target.exact::<List>() {
            list.reserve(items.len());
            items.for_each(|item| list.push(item));
            Ok(())
        } else if items.len() == 0 {
            Ok(())
        } else if let Some(extend) = vm.get_optional_attr(&target, name!("extend"))? {
            call_with(vm, &extend, List::new(vm, items).as_value()).map(drop)
        } else {
            let append = vm.get_attr(&target, name!("append"))?;
            items.try_for_each(|item| call_with(vm, &append, &item).map(drop))
        }
    }

    fn set_items(&mut self, start: usize) -> Result<()> {
        let (vm, target) = (self.vm, self.target(start)?);
        let (mut items, dict) = (self.stack.drain(start..), target.exact::<Dict>());
        if items.len() % 2 == 1 {
            return Err(unpickling_error(vm, "odd number of items for SETITEMS"));
        }
        dict.inspect(|dict| dict.reserve(items.len() / 2));
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            match dict {
                Some(dict) => dict.set(vm, &key, value)?,
                None => vm.set_item(&target, &key, value)?,
            }
        }
        Ok(())
    }

    fn add_items(&mut self) -> Result<()> {
        let (vm, start) = (self.vm, self.unmark()?);
        let target = self.target(start)?;
        self.stack.drain(start..).try_for_each(|item| match target.downcast::<Set>() {
            Some(set) => set.add(vm, &item),
            None => vm.call_method(&target, name!("add"), &[item]).map(drop),
        })
    }

    fn find_class(&self, module: Value, name: Value) -> Result<Value> {
        match &self.settings.find_class {
            Some(find_class) => self.vm.call(find_class, &[module, name]),
            None => globals::find(self.vm, self.protocol.get(), self.settings.fixes_imports, module, name),
        }
    }

    fn global_from_lines(&mut self, encoding: &str) -> Result<Value> {
        let vm = self.vm;
        let module = codecs::decode(vm, self.full_line()?, encoding, "strict")?;
        let name = codecs::decode(vm, self.full_line()?, encoding, "strict")?;
        self.find_class(module.into(), name.into())
    }

    fn extension(&self, code: i32) -> Result<Value> {
        let (vm, registry, key) = (self.vm, globals::registry(self.vm)?, Value::from(code));
        if code <= 0 {
            return Err(unpickling_error(vm, "EXT specifies code <= 0"));
        }
        if let Some(object) = registry.cache.get(vm, &key)? {
            return Ok(object);
        }
        let names = registry
            .names
            .get(vm, &key)?
            .ok_or_else(|| vm.value_error(format!("unregistered extension code {code}")))?;
        let Some([module, name]) = names.downcast().map(Tuple::items) else {
            return Err(vm.value_error(format!("_inverted_registry[{code}] isn't a 2-tuple of strings")));
        };
        let object = self.find_class(module.clone(), name.clone())?;
        registry.cache.set(vm, &key, object.clone())?;
        Ok(object)
    }

    fn persistent(&self, id: &Value) -> Result<Value> {
        call_with(self.vm, self.settings.persistent_load.as_ref().ok_or_else(|| missing_persistent_load(self.vm))?, id)
    }

    fn new_object(&mut self, instruction: &str, keywords: Option<Value>) -> Result<Value> {
        let (vm, args, class) = (self.vm, self.pop()?, self.pop()?);
        let wrong = |part: &str, kind: &str, found: &Value| {
            unpickling_error(vm, format!("{instruction} {part} argument must be a {kind}, not {}", found.type_name()))
        };
        class.downcast::<Type>().ok_or_else(|| wrong("class", "type", &class))?;
        let args = args.downcast::<Tuple>().ok_or_else(|| wrong("args", "tuple", &args))?;
        let keywords =
            keywords.as_ref().map(|dict| dict.downcast().ok_or_else(|| wrong("kwargs", "dict", dict))).transpose()?;
        let new = vm.get_attr(&class, name!("__new__"))?;
        Args::from(args.items()).with_first(&class, |args| vm.call_with_dict(&new, args.positional(), keywords))
    }

    fn instantiate(&mut self, class: &Value, start: usize) -> Result<Value> {
        let (vm, args) = (self.vm, self.stack.split_off(start));
        let skips_init = args.is_empty()
            && class.downcast::<Type>().is_some()
            && vm.get_optional_attr(class, name!("__getinitargs__"))?.is_none();
        if skips_init {
            vm.call_method(class, name!("__new__"), std::slice::from_ref(class))
        } else {
            vm.call(class, &args)
        }
    }

    fn build(&mut self) -> Result<()> {
        let (vm, state, object) = (self.vm, self.pop()?, self.top()?);
        if let Some(set_state) = vm.get_optional_attr(object, name!("__setstate__"))? {
            return call_with(vm, &set_state, &state).map(drop);
        }
        let (attributes, slots) = match state.downcast().map(Tuple::items) {
            Some([attributes, slots]) => (attributes, Some(slots)),
            _ => (&state, None),
        };
        if !attributes.is_none() {
            let attributes = attributes.downcast().ok_or_else(|| unpickling_error(vm, "state is not a dictionary"))?;
            update_attributes(vm, object, attributes)?;
        }
        let Some(slots) = slots else { return Ok(()) };
        let slots = slots.downcast::<Dict>().ok_or_else(|| unpickling_error(vm, "slot state is not a dictionary"))?;
        slots.iter().try_for_each(|(name, value)| vm.set_attr(object, vm.attribute_name(&name)?, value))
    }
}

/// `object.__dict__.update(attributes)`, if possible without making the object a dict, which would slow it for good.
fn update_attributes(vm: &Vm, object: &Value, attributes: &Dict) -> Result<()> {
    let class = object.class();
    let is_plain = class.layout().is(BaseObject::declared_type())
        && class.slot(Special::GetAttribute) == BaseObject::type_object().slot(Special::GetAttribute)
        && class.lookup(vm, name!("__dict__")).is_some_and(|dict| dict.exact::<GetSet>().is_some());
    for (key, value) in attributes.iter() {
        let (name, header) = (key.exact::<Str>(), object.header().filter(|_| is_plain));
        if !name.zip(header).is_some_and(|(name, header)| header.set_own_attribute(vm, name, value.clone())) {
            let key = name.map_or_else(|| key.clone(), |name| name.intern_weakly().into());
            vm.set_item(&vm.get_attr(object, name!("__dict__"))?, &key, value)?;
        }
    }
    Ok(())
}
