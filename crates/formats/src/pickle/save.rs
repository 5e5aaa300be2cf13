//! Pickles the builtin values and containers.

use std::cell::RefCell;

use imugi_core::*;
use imugi_numeric::{float, int};
use imugi_scalars::{Buffer, ByteArray, DigitLimit};
use imugi_support::{add_note, call_with, tuple};
use imugi_types::{FrozenSet, Set, SetTable};

use super::buffer::PickleBuffer;
use super::memo::Memo;
use super::opcode::*;
use super::output::Output;
use super::pickling_error;

/// The most items that go on the stack before they are added to their container.
pub const BATCH: usize = 1000;
/// The depth from which a pickler without a memo looks for cycles.
const FAST_DEPTH: usize = 50;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub protocol: u8,
    pub is_binary: bool,
    pub fixes_imports: bool,
    /// Whether to do without the memo.
    pub is_fast: bool,
}

#[derive(Default)]
pub struct Hooks {
    pub persistent_id: Option<Value>,
    pub reducer_override: Option<Value>,
    pub dispatch_table: Option<Value>,
    pub buffer_callback: Option<Value>,
}

pub struct Saver<'a> {
    pub vm: &'a Vm,
    pub options: Options,
    pub hooks: Hooks,
    pub out: Output<'a>,
    /// The version of the class whose instances were last found to be plain.
    pub plain_version: Option<u32>,
    memo: &'a RefCell<Memo>,
    /// The open containers, if there is no memo.
    path: Vec<u64>,
}

/// Says which part of an object the raised exception is about.
#[cold]
pub fn note(vm: &Vm, object: &Value, part: impl FnOnce() -> Result<String>) -> Raised {
    add_note(vm, || Ok(format!("when serializing {} {}", object.class().dotted_name(vm), part()?)))
}

impl Saver<'_> {
    /// Writes a whole pickle, and returns what no file took.
    pub fn run(
        vm: &Vm,
        options: Options,
        hooks: Hooks,
        memo: &RefCell<Memo>,
        write: Option<&Value>,
        object: &Value,
    ) -> Result<Vec<u8>> {
        let mut saver =
            Saver { vm, options, hooks, out: Output::new(write), plain_version: None, memo, path: Vec::new() };
        if options.protocol >= 2 {
            saver.out.op_with(PROTO, [options.protocol]);
        }
        if options.protocol >= 4 {
            saver.out.begin_frame();
        }
        saver.save(object)?;
        saver.out.op(STOP);
        saver.out.flush(vm)?;
        Ok(saver.out.bytes)
    }

    #[inline(always)]
    fn indexed(&mut self, index: u32, [textual, short, long]: [u8; 3]) {
        match u8::try_from(index) {
            _ if !self.options.is_binary => self.out.line(textual, itoa::Buffer::new().format(index).as_bytes()),
            Ok(index) => self.out.op_with(short, [index]),
            Err(_) => self.out.op_with(long, index.to_le_bytes()),
        }
    }

    #[inline(always)]
    pub fn memoize(&mut self, object: &Value) {
        if self.options.is_fast {
            return;
        }
        let mut memo = self.memo.borrow_mut();
        let index = memo.len() as u32;
        memo.insert(object, index);
        if self.options.protocol >= 4 { self.out.op(MEMOIZE) } else { self.indexed(index, [PUT, BINPUT, LONG_BINPUT]) }
    }

    /// If the object has been written, writes `discard` and then a reference to it.
    #[inline(always)]
    pub fn refer_to(&mut self, object: &Value, discard: &[u8]) -> bool {
        let Some(index) = self.memo.borrow().get(object) else { return false };
        discard.iter().for_each(|&opcode| self.out.op(opcode));
        self.indexed(index, [GET, BINGET, LONG_BINGET]);
        true
    }

    #[inline(always)]
    pub fn save(&mut self, object: &Value) -> Result<()> {
        self.out.boundary(self.vm)?;
        if self.hooks.persistent_id.is_some() && self.save_persistent(object)? {
            return Ok(());
        }
        self.save_itself(object)
    }

    /// Saves the part of `owner` that `part` names.
    pub fn save_part(&mut self, object: &Value, owner: &Value, part: &str) -> Result<()> {
        self.save(object).map_err(|_| note(self.vm, owner, || Ok(part.into())))
    }

    #[inline(always)]
    pub fn save_item(&mut self, item: &Value, owner: &Value, index: usize) -> Result<()> {
        self.save(item).map_err(|_| note(self.vm, owner, || Ok(format!("item {index}"))))
    }

    #[inline(always)]
    pub fn save_entry(&mut self, key: &Value, value: &Value, owner: &Value) -> Result<()> {
        self.save(key)?;
        self.save(value).map_err(|_| note(self.vm, owner, || Ok(format!("item {}", self.vm.repr(key)?))))
    }

    #[inline(never)]
    fn save_persistent(&mut self, object: &Value) -> Result<bool> {
        let (vm, Some(hook)) = (self.vm, &self.hooks.persistent_id) else { return Ok(false) };
        let id = call_with(vm, hook, object)?;
        if id.is_none() {
            return Ok(false);
        }
        if self.options.is_binary {
            self.out.boundary(vm)?;
            self.save_itself(&id)?;
            self.out.op(BINPERSID);
        } else {
            let (id, complaint) = (vm.str(&id)?, "persistent IDs in protocol 0 must be ASCII strings");
            self.out.line(PERSID, id.as_ascii().ok_or_else(|| pickling_error(vm, complaint))?.as_bytes());
        }
        Ok(true)
    }

    #[inline(always)]
    fn save_itself(&mut self, object: &Value) -> Result<()> {
        match object.as_small_int() {
            Some(number) => self.save_int(IntRef::Small(number)),
            None => match object.exact::<Str>() {
                Some(string) => self.save_str(object, string),
                None => self.save_object(object),
            },
        }
    }

    fn save_object(&mut self, object: &Value) -> Result<()> {
        if object.is_none() {
            self.out.op(NONE);
        } else if let Some(truth) = object.as_bool() {
            match self.options.protocol {
                0 | 1 => self.out.line(INT, if truth { b"01" } else { b"00" }),
                _ => self.out.op(if truth { NEWTRUE } else { NEWFALSE }),
            }
        } else if let Some(number) = object.as_float().filter(|_| object.is_exactly::<Float>()) {
            if self.options.is_binary {
                self.out.op_with(BINFLOAT, number.to_be_bytes());
            } else {
                self.out.line(FLOAT, float::repr(number).as_bytes());
            }
        } else if let Some(number) = object.as_int().filter(|_| object.is_exactly::<Int>()) {
            return self.save_int(number);
        } else if !self.refer_to(object, &[]) {
            return self.vm.descend(" while pickling an object", || self.save_compound(object));
        }
        Ok(())
    }

    #[inline(never)]
    fn save_compound(&mut self, object: &Value) -> Result<()> {
        if let Some(dict) = object.exact::<Dict>() {
            self.save_mutable(object, EMPTY_DICT, DICT, |saver| saver.save_entries(object, dict))
        } else if let Some(list) = object.exact::<List>() {
            self.save_mutable(object, EMPTY_LIST, LIST, |saver| saver.save_items(object, list))
        } else if let Some(tuple) = object.exact::<Tuple>() {
            self.save_tuple(object, tuple.items())
        } else if let Some(bytes) = object.exact::<Bytes>() {
            self.save_bytes(object, bytes.as_slice())
        } else if let Some(set) = object.exact::<Set>() {
            self.save_set(object, set, false)
        } else if let Some(set) = object.exact::<FrozenSet>() {
            self.save_set(object, set, true)
        } else if let Some(array) = object.exact::<ByteArray>() {
            self.save_bytearray(object, array.hold().as_slice())
        } else if let Some(buffer) = object.exact::<PickleBuffer>() {
            self.save_buffer(object, buffer)
        } else {
            self.save_instance(object)
        }
    }

    #[inline(always)]
    fn save_int(&mut self, number: IntRef<'_>) -> Result<()> {
        let Some(small) = number.to_i64().and_then(|number| i32::try_from(number).ok()) else {
            self.vm.check_memory(number.size(), 4)?;
            return self.save_long(&number.as_big());
        };
        match small {
            _ if !self.options.is_binary => self.out.line(INT, itoa::Buffer::new().format(small).as_bytes()),
            0..=0xff => self.out.op_with(BININT1, [small as u8]),
            0x100..=0xffff => self.out.op_with(BININT2, (small as u16).to_le_bytes()),
            _ => self.out.op_with(BININT, small.to_le_bytes()),
        }
        Ok(())
    }

    fn save_long(&mut self, number: &IBig) -> Result<()> {
        let vm = self.vm;
        if self.options.protocol < 2 {
            let digits =
                int::to_decimal(number, vm.state::<DigitLimit>().get()).map_err(|error| vm.numeric_error(error))?;
            self.out.line(LONG, (digits + "L").as_bytes());
            return Ok(());
        }
        let bits = if int::is_negative(number) { int::bit_length(&!number) } else { int::bit_length(number) };
        let (mut near, mut far) = ([0; 16], Vec::new());
        let bytes = near.get_mut(..bits / 8 + 1).unwrap_or_else(|| {
            far.resize(bits / 8 + 1, 0);
            &mut far
        });
        int::to_bytes(number, bytes, int::ByteOrder::Little, true).map_err(|error| vm.numeric_error(error))?;
        match bytes.len() {
            ..256 => self.out.op_with(LONG1, [bytes.len() as u8]),
            length => {
                let length = i32::try_from(length).map_err(|_| vm.overflow_error("int too large to pickle"))?;
                self.out.op_with(LONG4, length.to_le_bytes());
            }
        }
        imugi_text::bytes::extend(&mut self.out.bytes, bytes);
        Ok(())
    }

    /// Writes data by the first of three instructions, with lengths of 1, 4 and 8 bytes, that suits it.
    #[inline(always)]
    fn sized(&mut self, [short, long, huge]: [u8; 3], since: u8, data: &[u8], owner: Option<&Value>) -> Result<()> {
        match data.len() {
            ..256 if self.options.protocol >= since => self.out.counted(self.vm, short, 1, data, owner),
            ..0x1_0000_0000 => self.out.counted(self.vm, long, 4, data, owner),
            _ if self.options.protocol >= 4 => self.out.counted(self.vm, huge, 8, data, owner),
            _ => Err(self
                .vm
                .overflow_error("serializing an object larger than 4 GiB requires pickle protocol 4 or higher")),
        }
    }

    #[inline(never)]
    fn save_str(&mut self, object: &Value, string: &Str) -> Result<()> {
        let is_usual = self.options.protocol >= 4 && !self.options.is_fast;
        let Some(ascii) = string.as_ascii().filter(|ascii| ascii.len() < 256 && is_usual) else {
            return self.save_any_str(object, string);
        };
        let known = self.memo.borrow_mut().get_or_add(object);
        if let Some(index) = known {
            self.indexed(index, [GET, BINGET, LONG_BINGET]);
        } else {
            self.out.counted(self.vm, SHORT_BINUNICODE, 1, ascii.as_bytes(), None)?;
            self.out.op(MEMOIZE);
        }
        Ok(())
    }

    #[inline(never)]
    fn save_any_str(&mut self, object: &Value, string: &Str) -> Result<()> {
        const OPCODES: [u8; 3] = [SHORT_BINUNICODE, BINUNICODE, BINUNICODE8];
        if self.refer_to(object, &[]) {
            return Ok(());
        }
        if !string.is_ascii() || !self.options.is_binary {
            self.vm.check_memory(string.len(), 4)?;
        }
        match string.as_ascii() {
            _ if !self.options.is_binary => self.out.line(UNICODE, &escape_line(string.text())),
            Some(ascii) => self.sized(OPCODES, 4, ascii.as_bytes(), None)?,
            None => self.sized(OPCODES, 4, &string.text().to_utf8_surrogatepass(), None)?,
        }
        self.memoize(object);
        Ok(())
    }

    fn save_bytes(&mut self, object: &Value, bytes: &[u8]) -> Result<()> {
        let vm = self.vm;
        if self.options.protocol >= 3 {
            self.sized([SHORT_BINBYTES, BINBYTES, BINBYTES8], 3, bytes, Some(object))?;
            self.memoize(object);
            Ok(())
        } else if bytes.is_empty() {
            self.save_call(object, &Bytes::type_object().into(), &Tuple::empty().into())
        } else {
            let args = tuple!(vm, Str::from_text(vm, Text::Latin1(bytes)), name!("latin1"));
            self.save_call(object, &vm.import_from("_codecs", "encode")?, &args)
        }
    }

    fn save_bytearray(&mut self, object: &Value, bytes: &[u8]) -> Result<()> {
        let vm = self.vm;
        if self.options.protocol < 5 {
            let args = if bytes.is_empty() { Tuple::empty().into() } else { tuple!(vm, Bytes::new(vm, bytes)) };
            return self.save_call(object, &ByteArray::type_object().into(), &args);
        }
        self.out.counted(vm, BYTEARRAY8, 8, bytes, Some(object))?;
        self.memoize(object);
        Ok(())
    }

    fn save_buffer(&mut self, object: &Value, buffer: &PickleBuffer) -> Result<()> {
        let vm = self.vm;
        if self.options.protocol < 5 {
            return Err(pickling_error(vm, "PickleBuffer can only be pickled with protocol >= 5"));
        }
        let complaint = "PickleBuffer can not be pickled when pointing to a non-contiguous buffer";
        let data = Buffer::get(vm, &buffer.bytes(vm)?.ok_or_else(|| pickling_error(vm, complaint))?)?;
        let callback = self.hooks.buffer_callback.as_ref();
        if callback.map_or(Ok(true), |callback| vm.is_true(&call_with(vm, callback, object)?))? {
            let save = if data.is_read_only() { Saver::save_bytes } else { Saver::save_bytearray };
            return save(self, object, data.as_slice());
        }
        self.out.op(NEXT_BUFFER);
        if data.is_read_only() {
            self.out.op(READONLY_BUFFER);
        }
        Ok(())
    }

    fn save_tuple(&mut self, object: &Value, items: &[Value]) -> Result<()> {
        let is_short = (1..=3).contains(&items.len()) && self.options.protocol >= 2;
        if items.is_empty() {
            self.out.bytes.extend_from_slice(if self.options.protocol > 0 { &[EMPTY_TUPLE] } else { &[MARK, TUPLE] });
            return Ok(());
        }
        if !is_short {
            self.out.op(MARK);
        }
        items.iter().enumerate().try_for_each(|(index, item)| self.save_item(item, object, index))?;
        // A tuple that contains itself has been written meanwhile.
        if self.memo.borrow().get(object).is_none() {
            self.out.op(if is_short { TUPLE1 + items.len() as u8 - 1 } else { TUPLE });
            self.memoize(object);
        } else if is_short {
            self.refer_to(object, &[POP; 3][..items.len()]);
        } else if self.options.is_binary {
            self.refer_to(object, &[POP_MARK]);
        } else {
            self.refer_to(object, &vec![POP; items.len() + 1]);
        }
        Ok(())
    }

    #[inline]
    fn save_mutable(
        &mut self,
        object: &Value,
        empty: u8,
        from_mark: u8,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.options.is_binary {
            self.out.op(empty)
        } else {
            self.out.op_with(MARK, [from_mark])
        }
        self.memoize(object);
        if !self.options.is_fast {
            return fill(self);
        }
        if self.path.iter().skip(FAST_DEPTH).rev().take(BATCH).any(|&open| open == object.word()) {
            let (kind, address) = (object.type_name(), object.word());
            let complaint =
                format!("fast mode: can't pickle cyclic objects including object type {kind} at {address:#x}");
            return Err(self.vm.value_error(complaint));
        }
        self.path.push(object.word());
        fill(self)?;
        self.path.pop();
        Ok(())
    }

    /// Saves items one by one, each followed by `one`, or in batches that end with `many`.
    #[inline(always)]
    fn batches<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        one: Option<u8>,
        many: u8,
        mut save: impl FnMut(&mut Self, usize, T) -> Result<()>,
    ) -> Result<()> {
        let (mut pending, mut has_batch) = (0, false);
        for (index, item) in items.enumerate() {
            if pending == 0 && one.is_none() {
                self.out.op(MARK);
                has_batch = true;
            }
            save(self, index, item)?;
            pending += 1;
            if pending == BATCH || one.is_some() {
                self.out.op(one.unwrap_or(many));
                pending = 0;
            }
        }
        if pending > 0 {
            self.out.op(many);
        } else if has_batch && many != APPENDS {
            // CPython ends these with an empty batch, and equal objects should have equal pickles.
            self.out.op_with(MARK, [many]);
        }
        Ok(())
    }

    fn save_items(&mut self, object: &Value, list: &List) -> Result<()> {
        let one = (list.len() == 1 || self.options.protocol == 0).then_some(APPEND);
        self.batches(list.iter(), one, APPENDS, |saver, index, item| saver.save_item(&item, object, index))
    }

    fn save_entries(&mut self, object: &Value, dict: &Dict) -> Result<()> {
        let (length, one) = (dict.len(), (dict.len() == 1 || self.options.protocol == 0).then_some(SETITEM));
        self.batches(dict.iter(), one, SETITEMS, |saver, _, (key, value)| {
            saver.save_entry(&key, &value, object)?;
            check_size(saver.vm, "dictionary", length, dict.len())
        })
    }

    fn save_set(&mut self, object: &Value, set: &SetTable, is_frozen: bool) -> Result<()> {
        let (vm, length) = (self.vm, set.len());
        if self.options.protocol < 4 {
            let items: Vec<_> = set.iter().collect();
            return self.save_call(object, &object.class().into(), &tuple!(vm, List::new(vm, items)));
        }
        if !is_frozen {
            self.out.op(EMPTY_SET);
            self.memoize(object);
            return self.batches(set.iter(), None, ADDITEMS, |saver, _, item| {
                saver.save_part(&item, object, "element")?;
                check_size(vm, "set", length, set.len())
            });
        }
        self.out.op(MARK);
        set.iter().try_for_each(|item| self.save_part(&item, object, "element"))?;
        if !self.refer_to(object, &[POP_MARK]) {
            self.out.op(FROZENSET);
            self.memoize(object);
        }
        Ok(())
    }
}

#[inline]
fn check_size(vm: &Vm, kind: &str, before: usize, now: usize) -> Result<()> {
    if before == now { Ok(()) } else { Err(vm.runtime_error(format!("{kind} changed size during iteration"))) }
}

/// `raw_unicode_escape`, also escaping what would end or damage a line of text.
fn escape_line(text: Text<'_>) -> Vec<u8> {
    let mut line = Vec::with_capacity(text.len());
    for code in text.chars() {
        match code {
            0x10000.. => line.extend(format!("\\U{code:08x}").bytes()),
            0x100.. | 0 | 0x0a | 0x0d | 0x1a | 0x5c => line.extend(format!("\\u{code:04x}").bytes()),
            _ => line.push(code as u8),
        }
    }
    line
}
