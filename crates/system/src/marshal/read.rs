//! Reads marshal data.

use std::cell::OnceCell;

use imugi_bytecode::marshal::DEFERRED_CODE;
use imugi_core::{
    Bytes, Complex, Dict, IBig, List, Obj, Object, Raised, Result, Slice, Str, Text, TextBuilder, Tuple, Value, Vm,
    exc, name,
};
use imugi_interpreter::{Code, CodeFields, Contents, Deferred};
use imugi_types::{FrozenSet, Set};

use super::{FLAG_REF, MAX_DEPTH};

/// A longer tuple is not made before its items have been seen to exist.
const MAX_CYCLIC_TUPLE: usize = 1 << 12;

pub trait Input {
    /// The next bytes, or `None` if there are fewer.
    fn take(&mut self, vm: &Vm, count: usize) -> Result<Option<&[u8]>>;

    /// For the embedded library, the rest of the data and its file's name.
    #[inline(always)]
    fn library(&mut self) -> Option<(&mut &'static [u8], &Str)> {
        None
    }
}

/// What `imugi_bytecode::marshal` wrote.
pub struct Library<'a> {
    pub data: &'static [u8],
    pub filename: &'a Str,
}

impl Input for Library<'_> {
    #[inline(always)]
    fn take(&mut self, vm: &Vm, count: usize) -> Result<Option<&[u8]>> {
        self.data.take(vm, count)
    }

    #[inline(always)]
    fn library(&mut self) -> Option<(&mut &'static [u8], &Str)> {
        Some((&mut self.data, self.filename))
    }
}

fn read_contents(vm: &Vm, data: &'static [u8], filename: &Str) -> Contents {
    let mut reader = Reader::new(vm, Library { data, filename }, true);
    let mut read = || -> Result<Contents> {
        Ok(Contents {
            code: reader.field()?,
            consts: reader.field()?,
            names: reader.field()?,
            localsplusnames: reader.field()?,
            linetable: reader.field()?,
            exceptiontable: reader.field()?,
        })
    };
    read().unwrap_or_else(|Raised| panic!("the embedded bytecode of {filename} is damaged"))
}

impl Input for &[u8] {
    #[inline(always)]
    fn take(&mut self, _: &Vm, count: usize) -> Result<Option<&[u8]>> {
        Ok(self.split_off(..count))
    }
}

/// A file, from which no more is read than the value takes.
pub struct File<'a> {
    pub file: &'a Value,
    pub last: Option<Obj<Bytes>>,
}

impl Input for File<'_> {
    fn take(&mut self, vm: &Vm, count: usize) -> Result<Option<&[u8]>> {
        let bytes = vm.call_method(self.file, name!("read"), &[count.into()])?.into_obj::<Bytes>();
        let bytes = bytes
            .map_err(|other| vm.type_error(format!("file.read() returned not bytes but {}", other.type_name())))?;
        Ok(Some(self.last.insert(bytes).as_slice()).filter(|bytes| bytes.len() == count))
    }
}

pub struct Reader<'a, I> {
    vm: &'a Vm,
    input: I,
    allow_code: bool,
    /// `None` while an immutable object is still being read.
    references: Vec<Option<Value>>,
    /// The items of the tuples being read.
    pending: Vec<Value>,
    depth: usize,
}

fn bad(vm: &Vm, reason: &str) -> Raised {
    vm.value_error(format!("bad marshal data ({reason})"))
}

impl<'a, I: Input> Reader<'a, I> {
    pub fn new(vm: &'a Vm, input: I, allow_code: bool) -> Self {
        Reader { vm, input, allow_code, references: Vec::new(), pending: Vec::with_capacity(32), depth: 0 }
    }

    #[inline(always)]
    fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        let vm = self.vm;
        self.input.take(vm, count)?.ok_or_else(|| vm.error(&exc::EOFError, "marshal data too short"))
    }

    #[inline(always)]
    fn array<const COUNT: usize>(&mut self) -> Result<[u8; COUNT]> {
        self.bytes(COUNT).map(|bytes| std::array::from_fn(|index| bytes[index]))
    }

    #[inline(always)]
    fn word(&mut self) -> Result<i32> {
        self.array().map(i32::from_le_bytes)
    }

    #[inline(always)]
    fn size(&mut self, is_short: bool, what: &str) -> Result<usize> {
        if is_short {
            return self.array().map(|[size]| size.into());
        }
        usize::try_from(self.word()?).map_err(|_| bad(self.vm, &format!("{what} size out of range")))
    }

    fn float(&mut self, is_binary: bool) -> Result<f64> {
        if is_binary {
            return self.array().map(f64::from_le_bytes);
        }
        let (vm, size) = (self.vm, self.size(true, "")?);
        String::from_utf8_lossy(self.bytes(size)?).parse().map_err(|_| bad(vm, "invalid float"))
    }

    fn long(&mut self) -> Result<IBig> {
        let (vm, count) = (self.vm, self.word()?);
        let digits = self.bytes(2 * count.unsigned_abs() as usize)?.as_chunks::<2>().0;
        if digits.last() == Some(&[0, 0]) {
            return Err(bad(vm, "unnormalized long data"));
        }
        let (mut bytes, mut pending, mut bits) = (Vec::new(), 0u32, 0);
        for &digit in digits {
            let digit @ 0..0x8000 = u16::from_le_bytes(digit) else {
                return Err(bad(vm, "digit out of range in long"));
            };
            (pending, bits) = (pending | u32::from(digit) << bits, bits + 15);
            while bits >= 8 {
                bytes.push(pending as u8);
                (pending, bits) = (pending >> 8, bits - 8);
            }
        }
        bytes.push(pending as u8);
        let magnitude = imugi_numeric::int::from_bytes(&bytes, imugi_numeric::int::ByteOrder::Little, false);
        Ok(if count < 0 { -magnitude } else { magnitude })
    }

    fn string(&mut self, kind: u8) -> Result<Value> {
        let (vm, is_library) = (self.vm, self.input.library().is_some());
        let bytes = self.size(matches!(kind, b'z' | b'Z'), "string").and_then(|size| self.bytes(size))?;
        let string = match kind {
            b'Z' | b'A' if is_library => return Ok(Str::intern_latin1(bytes).into()),
            b'Z' | b'A' => return Ok(Str::intern_latin1_weakly(vm, bytes).into()),
            b'z' | b'a' => return Ok(Str::from_text(vm, Text::Latin1(bytes)).into()),
            _ => match TextBuilder::from_utf8_surrogatepass(bytes) {
                Ok(text) => Str::from_text(vm, text.as_text()),
                Err(_) => imugi_scalars::codecs::decode(vm, bytes, "utf-8", "surrogatepass")?,
            },
        };
        Ok(match kind {
            b't' if is_library => string.to_name().into(),
            b't' => string.intern_weakly().into(),
            _ => string.into(),
        })
    }

    fn tuple(&mut self, count: usize) -> Result<Obj<Tuple>> {
        let start = self.pending.len();
        for _ in 0..count {
            let item = self.value()?;
            self.pending.push(item);
        }
        Ok(Tuple::new(self.vm, self.pending.drain(start..)))
    }

    /// A tuple that its own items may lead back to.
    fn shared_tuple(&mut self, count: usize, slot: Option<usize>) -> Result<Obj<Tuple>> {
        let tuple = self.publish(slot, Tuple::new(self.vm, std::iter::repeat_n(Value::none(), count)));
        for index in 0..count {
            let item = self.value()?;
            if item.is(tuple.as_value()) {
                return Err(bad(self.vm, "invalid reference"));
            }
            // SAFETY: only this reader has the tuple, and it holds no borrow of the items.
            unsafe { tuple.replace_item(index, item) };
        }
        Ok(tuple)
    }

    fn field<T: Object>(&mut self) -> Result<Obj<T>> {
        self.value()?.into_obj().map_err(|_| self.vm.system_error("bad argument to internal function"))
    }

    fn count(&mut self) -> Result<u32> {
        u32::try_from(self.word()?).map_err(|_| self.vm.system_error("bad argument to internal function"))
    }

    fn code(&mut self) -> Result<Value> {
        if !self.allow_code {
            return Err(self.vm.value_error("unmarshalling code objects is disallowed"));
        }
        let fields = CodeFields {
            padding: 0,
            argcount: self.count()?,
            posonlyargcount: self.count()?,
            kwonlyargcount: self.count()?,
            stacksize: self.count()?,
            flags: self.count()?,
            code: OnceCell::from(self.field()?),
            consts: OnceCell::from(self.field()?),
            names: OnceCell::from(self.field()?),
            localsplusnames: OnceCell::from(self.field()?),
            localspluskinds: self.field()?,
            filename: self.field()?,
            name: self.field()?,
            qualname: self.field()?,
            firstlineno: self.word()? as u32,
            linetable: OnceCell::from(self.field()?),
            exceptiontable: OnceCell::from(self.field()?),
        };
        Ok(Code::new(self.vm, fields, false)?.into())
    }

    fn deferred_code(&mut self) -> Result<Value> {
        let vm = self.vm;
        let filename = self.input.library().ok_or_else(|| bad(vm, "unknown type code"))?.1.to_obj();
        let fields = CodeFields {
            padding: 0,
            argcount: self.count()?,
            posonlyargcount: self.count()?,
            kwonlyargcount: self.count()?,
            stacksize: self.count()?,
            flags: self.count()?,
            firstlineno: self.count()?,
            localspluskinds: self.field()?,
            name: self.field()?,
            qualname: self.field()?,
            filename,
            code: OnceCell::new(),
            consts: OnceCell::new(),
            names: OnceCell::new(),
            localsplusnames: OnceCell::new(),
            linetable: OnceCell::new(),
            exceptiontable: OnceCell::new(),
        };
        let size = self.count()? as usize;
        let data = self.input.library().and_then(|(rest, _)| rest.split_off(..size)).unwrap_or_default();
        Ok(Code::deferred(vm, fields, Deferred { data, read: read_contents }).into())
    }

    /// Makes a mutable container available to the references inside it.
    fn publish<T>(&mut self, slot: Option<usize>, container: Obj<T>) -> Obj<T> {
        if let Some(slot) = slot {
            self.references[slot] = Some(container.clone().into());
        }
        container
    }

    fn container(&mut self, kind: u8, slot: Option<usize>) -> Result<Value> {
        let vm = self.vm;
        Ok(match kind {
            b'(' | b')' => match self.size(kind == b')', "tuple")? {
                count @ 1..=MAX_CYCLIC_TUPLE if slot.is_some() => self.shared_tuple(count, slot)?.into(),
                count => self.tuple(count)?.into(),
            },
            b'c' => self.code()?,
            DEFERRED_CODE => self.deferred_code()?,
            b'[' => {
                let list = self.publish(slot, List::empty(vm));
                (0..self.size(false, "list")?).try_for_each(|_| self.value().map(|item| list.push(item)))?;
                list.into()
            }
            b'{' => {
                let dict = self.publish(slot, Dict::new(vm));
                while let Some(key) = self.value_or_end()? {
                    dict.set(vm, &key, self.value()?)?;
                }
                dict.into()
            }
            b'<' => {
                let set = self.publish(slot, Set::new(vm));
                (0..self.size(false, "set")?).try_for_each(|_| set.add(vm, &self.value()?).map(drop))?;
                set.into()
            }
            b'>' => {
                FrozenSet::from_iterable(vm, self.size(false, "set").and_then(|count| self.tuple(count))?.as_value())?
            }
            b':' => Slice::new(vm, self.value()?, self.value()?, self.value()?).into(),
            _ => return Err(bad(vm, "unknown type code")),
        })
    }

    fn value_or_end(&mut self) -> Result<Option<Value>> {
        let vm = self.vm;
        let Some(&[tag]) = self.input.take(vm, 1)? else {
            return Err(vm.error(&exc::EOFError, "EOF read where object expected"));
        };
        let slot = (tag & FLAG_REF != 0).then(|| {
            self.references.push(None);
            self.references.len() - 1
        });
        let value = match tag & !FLAG_REF {
            b'0' => return Ok(None),
            b'N' => Value::none(),
            b'F' => false.into(),
            b'T' => true.into(),
            b'.' => Value::ellipsis(),
            b'S' => exc::StopIteration.ready().into(),
            b'i' => self.word()?.into(),
            b'I' => i64::from_le_bytes(self.array()?).into(),
            b'l' => self.long()?.into(),
            kind @ (b'f' | b'g') => self.float(kind == b'g')?.into(),
            kind @ (b'x' | b'y') => {
                Complex::new(vm, imugi_numeric::Complex::new(self.float(kind == b'y')?, self.float(kind == b'y')?))
                    .into()
            }
            b's' => {
                let size = self.size(false, "bytes object")?;
                Bytes::new(vm, self.bytes(size)?).into()
            }
            kind @ (b'z' | b'Z' | b'a' | b'A' | b'u' | b't') => self.string(kind)?,
            b'r' => {
                let index = self.word()? as usize;
                self.references.get(index).cloned().flatten().ok_or_else(|| bad(vm, "invalid reference"))?
            }
            // The library's constants are shallow, and reading them must not fail.
            _ if self.input.library().is_none() && (self.depth >= MAX_DEPTH || vm.is_stack_low(0)) => {
                return Err(vm.value_error("recursion limit exceeded"));
            }
            kind => {
                self.depth += 1;
                let container = self.container(kind, slot)?;
                self.depth -= 1;
                container
            }
        };
        if let Some(slot) = slot {
            self.references[slot] = Some(value.clone());
        }
        Ok(Some(value))
    }

    #[inline(always)]
    pub fn value(&mut self) -> Result<Value> {
        self.value_or_end()?.ok_or_else(|| self.vm.type_error("NULL object in marshal data for object"))
    }
}
