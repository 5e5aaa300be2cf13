//! Writes marshal data.

use std::collections::HashMap;

use imugi_core::{Complex, Dict, Float, Int, IntRef, List, Result, Slice, Special, Str, Tuple, Value, Vm, exc};
use imugi_interpreter::Code;
use imugi_numeric::int::{self, ByteOrder};
use imugi_types::{FrozenSet, Set};

use super::{FLAG_REF, MAX_DEPTH};

pub fn to_bytes(vm: &Vm, value: &Value, version: i32, allow_code: bool) -> Result<Vec<u8>> {
    let mut writer = Writer {
        vm,
        version,
        allow_code,
        output: Vec::new(),
        references: HashMap::new(),
        unfinished: Vec::new(),
        depth: 0,
    };
    writer.value(value)?;
    Ok(writer.output)
}

struct Writer<'a> {
    vm: &'a Vm,
    version: i32,
    allow_code: bool,
    output: Vec<u8>,
    /// The index of each shared object by its address, and the object, which keeps the address its own.
    references: HashMap<u64, (usize, Value)>,
    /// The code objects and slices being written, which no reader could make before their parts.
    unfinished: Vec<u64>,
    depth: usize,
}

impl Writer<'_> {
    fn word(&mut self, word: u32) {
        self.output.extend(word.to_le_bytes());
    }

    /// For this many bytes, and any value of a fixed size.
    fn make_room(&mut self, size: usize) -> Result<()> {
        self.output.try_reserve(size + 64).map_err(|_| self.vm.raise_class(&exc::MemoryError))
    }

    fn header(&mut self, kind: u8, size: usize) -> Result<()> {
        self.make_room(size.min(1 << 31))?;
        self.output.push(kind);
        i32::try_from(size).map(|size| self.word(size as u32)).map_err(|_| self.vm.value_error("unmarshallable object"))
    }

    fn float(&mut self, number: f64) {
        if self.version > 1 {
            return self.output.extend(number.to_le_bytes());
        }
        let text = format!("{number:e}").to_lowercase();
        self.output.push(text.len() as u8);
        self.output.extend(text.bytes());
    }

    fn integer(&mut self, number: IntRef<'_>) -> Result<()> {
        if let Some(small) = number.to_i64().and_then(|number| i32::try_from(number).ok()) {
            self.output.push(b'i');
            self.word(small as u32);
            return Ok(());
        }
        self.vm.check_memory(number.size(), 5)?;
        let is_negative = number.is_negative();
        let magnitude = if is_negative { -number.to_big() } else { number.to_big() };
        let count = int::bit_length(&magnitude).div_ceil(15);
        let mut bytes = vec![0; count * 15 / 8 + 4];
        int::to_bytes(&magnitude, &mut bytes, ByteOrder::Little, false)
            .map_err(|error| self.vm.numeric_error(error))?;
        self.output.push(b'l');
        self.word(if is_negative { count.wrapping_neg() } else { count } as u32);
        for bit in (0..count).map(|digit| digit * 15) {
            let window = u32::from_le_bytes(std::array::from_fn(|index| bytes[bit / 8 + index]));
            self.output.extend(((window >> (bit % 8)) as u16 & 0x7fff).to_le_bytes());
        }
        Ok(())
    }

    fn string(&mut self, string: &Str) -> Result<()> {
        self.vm.check_memory(string.text().size(), 2)?;
        let (bytes, is_interned) = (string.text().to_utf8_surrogatepass(), self.version >= 3 && string.is_interned());
        match (self.version >= 4 && string.is_ascii(), u8::try_from(bytes.len())) {
            (true, Ok(size)) => self.output.extend([if is_interned { b'Z' } else { b'z' }, size]),
            (true, Err(_)) => self.header(if is_interned { b'A' } else { b'a' }, bytes.len())?,
            (false, _) => self.header(if is_interned { b't' } else { b'u' }, bytes.len())?,
        }
        self.output.extend(bytes);
        Ok(())
    }

    fn values<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Result<()> {
        values.into_iter().try_for_each(|value| self.value(value))
    }

    /// The items go in the order of their own representations, so that equal sets give equal bytes.
    fn set(&mut self, kind: u8, set: &Value) -> Result<()> {
        let items = self.vm.to_list(set)?;
        let keyed = items.iter().map(|item| Ok((to_bytes(self.vm, &item, self.version, self.allow_code)?, item)));
        let mut keyed = keyed.collect::<Result<Vec<_>>>()?;
        keyed.sort_by(|left, right| left.0.cmp(&right.0));
        self.header(kind, keyed.len())?;
        self.values(keyed.iter().map(|(_, item)| item))
    }

    fn code(&mut self, code: &Code) -> Result<()> {
        if !self.allow_code {
            return Err(self.vm.value_error("marshalling code objects is disallowed"));
        }
        let fields = &code.fields;
        self.output.push(b'c');
        for word in [fields.argcount, fields.posonlyargcount, fields.kwonlyargcount, fields.stacksize, fields.flags] {
            self.word(word);
        }
        self.values([code.bytecode().as_value(), code.consts().as_value(), code.names().as_value()])?;
        self.values([code.variable_names().as_value(), fields.localspluskinds.as_value()])?;
        self.values([code.filename.get().as_value(), fields.name.as_value(), fields.qualname.as_value()])?;
        self.word(fields.firstlineno);
        self.values([code.line_table().as_value(), code.exception_table().as_value()])
    }

    fn content(&mut self, value: &Value) -> Result<()> {
        if let Some(number) = value.as_int().filter(|_| value.is_exactly::<Int>()) {
            self.integer(number)
        } else if let Some(number) = value.as_float().filter(|_| value.is_exactly::<Float>()) {
            self.output.push(if self.version > 1 { b'g' } else { b'f' });
            self.float(number);
            Ok(())
        } else if let Some(number) = value.exact::<Complex>() {
            self.output.push(if self.version > 1 { b'y' } else { b'x' });
            self.float(number.real);
            self.float(number.imag);
            Ok(())
        } else if let Some(string) = value.exact::<Str>() {
            self.string(string)
        } else if let Some(tuple) = value.exact::<Tuple>() {
            match u8::try_from(tuple.len()) {
                Ok(size) if self.version >= 4 => self.output.extend([b')', size]),
                _ => self.header(b'(', tuple.len())?,
            }
            self.values(tuple.items())
        } else if let Some(items) = value.exact::<List>() {
            let items = self.vm.check_memory(items.len(), size_of::<Value>()).map(|()| items.to_vec())?;
            self.header(b'[', items.len())?;
            self.values(&items)
        } else if let Some(dict) = value.exact::<Dict>() {
            self.output.push(b'{');
            dict.iter().try_for_each(|(key, item)| self.values([&key, &item]))?;
            self.output.push(b'0');
            Ok(())
        } else if value.is_exactly::<Set>() || value.is_exactly::<FrozenSet>() {
            self.set(if value.is_exactly::<Set>() { b'<' } else { b'>' }, value)
        } else if let Some(code) = value.exact::<Code>() {
            self.code(code)
        } else if let Some(slice) = value.exact::<Slice>().filter(|_| self.version >= 5) {
            self.output.push(b':');
            self.values([&slice.start, &slice.stop, &slice.step])
        } else if value.class().has(Special::Buffer) {
            let bytes = crate::to_bytes(self.vm, value)?;
            self.header(b's', bytes.as_slice().len())?;
            self.output.extend(bytes.as_slice());
            Ok(())
        } else {
            Err(self.vm.value_error("unmarshallable object"))
        }
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        if self.depth >= MAX_DEPTH || self.vm.is_stack_low(0) {
            return Err(self.vm.value_error("object too deeply nested to marshal"));
        }
        self.make_room(0)?;
        let stop = Value::from(exc::StopIteration.ready());
        let singletons =
            [(Value::none(), b'N'), (false.into(), b'F'), (true.into(), b'T'), (Value::ellipsis(), b'.'), (stop, b'S')];
        if let Some((_, kind)) = singletons.iter().find(|(singleton, _)| singleton.word() == value.word()) {
            self.output.push(*kind);
            return Ok(());
        }
        let (start, is_shared) =
            (self.output.len(), self.version >= 3 && value.header().is_some() && !value.is_unique());
        if is_shared {
            if let Some(&(index, _)) = self.references.get(&value.word()) {
                if self.unfinished.contains(&value.word()) {
                    return Err(self.vm.value_error(format!("cannot marshal recursion {} objects", value.type_name())));
                }
                return self.header(b'r', index);
            }
            self.references.insert(value.word(), (self.references.len(), value.clone()));
        }
        let outer = self.unfinished.len();
        self.unfinished.extend((value.is_exactly::<Code>() || value.is_exactly::<Slice>()).then(|| value.word()));
        self.depth += 1;
        self.content(value)?;
        self.unfinished.truncate(outer);
        self.depth -= 1;
        if is_shared {
            self.output[start] |= FLAG_REF;
        }
        Ok(())
    }
}
