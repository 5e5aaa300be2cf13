//! `CField`: the descriptor of a member of a structure or union.

use std::cell::Cell;

use imugi_core::{Bytes, Header, Obj, Object, Result, Str, Type, Value, Vm, class, methods};

use super::{Info, Kind};
use crate::address::Address;
use crate::data::Data;
use crate::scalar::{Raw, Scalar};
use crate::transfer::{Characters, Place};

/// Where a bit field is within the integer that holds it.
#[derive(Clone, Copy)]
pub struct Bits {
    scalar: Scalar,
    offset: usize,
    count: usize,
}

/// A member of a structure or union.
#[class(name = "ctypes.CField", methods = [FIELD], gc)]
pub struct CField {
    pub name: Obj<Str>,
    pub class: Obj<Type>,
    pub info: Obj<Info>,
    pub offset: usize,
    #[untraced]
    pub bits: Option<Bits>,
    /// Tells it apart from the other members when a value keeps objects alive for them.
    pub index: Cell<isize>,
    pub is_anonymous: Cell<bool>,
}

impl CField {
    /// The same member, seen from a structure that has this one's inside it.
    pub fn moved(&self, vm: &Vm, distance: usize, index: isize) -> Obj<CField> {
        let (name, class, info, offset) =
            (self.name.clone(), self.class.clone(), self.info.clone(), self.offset + distance);
        let (bits, index, is_anonymous) = (self.bits, Cell::new(index), Cell::new(false));
        vm.alloc(CField { head: Header::new(), name, class, info, offset, bits, index, is_anonymous })
    }

    fn place<'a>(&'a self, vm: &Vm, instance: &'a Value) -> Result<Place<'a>> {
        let owner = instance.downcast::<Data>().filter(|owner| self.offset + self.info.size.get() <= owner.size.get());
        let owner = owner.ok_or_else(|| vm.type_error("not a ctype instance with this field"))?;
        Ok(Place {
            owner,
            index: self.index.get(),
            class: &self.class,
            address: owner.memory().offset(self.offset as isize),
        })
    }

    /// An array of characters reads and writes as text.
    fn characters(&self, address: Address) -> Option<Characters> {
        let code = (self.info.kind == Kind::Array)
            .then(|| self.info.item_code())
            .flatten()
            .filter(|code| b"cu".contains(code))?;
        Some(Characters { address, size: self.info.size.get(), is_wide: code == b'u' })
    }
}

#[methods(FIELD)]
impl CField {
    #[method(
        signature = "(*, name, type, byte_size, byte_offset, index, _internal_use, bit_size=None, bit_offset=None)"
    )]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        name: &Str,
        class: &Value,
        size: usize,
        offset: usize,
        index: isize,
        is_internal: bool,
        bit_size: Option<u32>,
        bit_offset: Option<u32>,
    ) -> Result<Obj<CField>> {
        let (shown, class) = (vm.repr(&name.into())?, class.downcast::<Type>());
        let Some((class, info)) = class.zip(class.and_then(Info::of)).filter(|_| is_internal) else {
            return Err(vm.type_error(format!("type of field {shown} must be a C type")));
        };
        if size != info.size.get() {
            return Err(vm.value_error(format!(
                "byte size of field {shown} ({size}) does not match type size ({})",
                info.size.get()
            )));
        } else if offset.checked_add(size).is_none_or(|end| end > isize::MAX as usize) {
            return Err(vm.overflow_error("the structure is too large"));
        }
        let bits = bit_size.map(|count| {
            let scalar = info.scalar().filter(|scalar| scalar.is_integer() || scalar.code == b'?');
            let scalar = scalar
                .ok_or_else(|| vm.type_error(format!("bit fields not allowed for type {}", class.full_name())))?;
            match (bit_offset.unwrap_or(0) as usize, count as usize) {
                (offset, count @ 1..) if offset + count <= 8 * size => Ok(Bits { scalar, offset, count }),
                (offset, count) => Err(
                    vm.value_error(format!("bit field {shown} overflows its type ({offset} + {count} > {})", 8 * size))
                ),
            }
        });
        let (name, class, bits) = (Str::from_text(vm, name.text()), class.to_obj(), bits.transpose()?);
        Ok(vm.alloc(CField {
            head: Header::new(),
            name,
            class,
            info,
            offset,
            bits,
            index: index.into(),
            is_anonymous: false.into(),
        }))
    }

    #[method]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: Option<&Value>) -> Result<Value> {
        if instance.is_none() {
            return Ok(self.into());
        }
        let place = self.place(vm, instance)?;
        match (self.bits, self.info.fundamental()) {
            (Some(Bits { scalar, offset, count }), _) => {
                Ok(scalar.integer(scalar.load(place.address).word() >> offset, count))
            }
            (None, Some(scalar)) => scalar.read(vm, place.address),
            (None, None) => self.characters(place.address).map_or_else(|| place.get(vm), |text| text.get(vm)),
        }
    }

    #[method]
    fn __set__(&self, vm: &Vm, instance: &Value, value: &Value) -> Result<()> {
        let place = self.place(vm, instance)?;
        if let Some(Bits { scalar, offset, count }) = self.bits {
            let given = value.downcast::<Data>().and_then(|data| Some(data.info.scalar()?.read(vm, data.memory())));
            let new = scalar.encode(vm, given.transpose()?.as_ref().unwrap_or(value))?.0.word();
            let mask = u64::MAX >> (64 - count) << offset;
            scalar.store(place.address, Raw::of_word(scalar.load(place.address).word() & !mask | new << offset & mask));
            return Ok(());
        }
        let Some(text) = self.characters(place.address) else { return place.set(vm, value) };
        let before_null = value.downcast::<Bytes>().and_then(|bytes| bytes.as_slice().split(|&byte| byte == 0).next());
        let value = before_null.map_or_else(|| value.clone(), |bytes| Bytes::new(vm, bytes).into());
        let kind = if text.is_wide { "string" } else { "bytes" };
        text.set(vm, &value, |length, room| format!("{kind} too long ({length}, maximum length {room})"))
    }

    #[method]
    fn __delete__(&self, vm: &Vm, _instance: &Value) -> Result<()> {
        Err(vm.type_error("can't delete attribute"))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let extent = match self.bits {
            Some(Bits { offset, count, .. }) => format!("bit_size={count}, bit_offset={offset}"),
            None => format!("size={}", self.byte_size()),
        };
        Ok(format!(
            "<ctypes.CField {} type={}, ofs={}, {extent}>",
            vm.repr(self.name.as_value())?,
            self.class.full_name(),
            self.offset
        ))
    }

    #[getter]
    fn name(&self) -> Obj<Str> {
        self.name.clone()
    }

    #[getter(name = "type")]
    fn member_class(&self) -> Obj<Type> {
        self.class.clone()
    }

    #[getter]
    #[getter(name = "offset")]
    fn byte_offset(&self) -> usize {
        self.offset
    }

    #[getter]
    fn byte_size(&self) -> usize {
        self.info.size.get()
    }

    /// The size in bytes, or for a bit field its size and offset packed together.
    #[getter]
    fn size(&self) -> usize {
        self.bits.map_or(self.byte_size(), |bits| bits.count << 16 | bits.offset)
    }

    #[getter]
    fn bit_offset(&self) -> usize {
        self.bits.map_or(0, |bits| bits.offset)
    }

    #[getter]
    fn bit_size(&self) -> Value {
        self.bits.map_or(8 * self.byte_size() as i128, |bits| bits.count as i128).into()
    }

    #[getter]
    fn is_bitfield(&self) -> bool {
        self.bits.is_some()
    }

    #[getter]
    fn is_anonymous(&self) -> bool {
        self.is_anonymous.get()
    }
}
