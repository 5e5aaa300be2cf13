//! The items of an array, or those that a pointer points to.

use imugi_core::{Bytes, IntoValue, Obj, Result, Type, Value, Vm};

use super::Info;
use crate::address::{Address, wide_text};
use crate::data::Data;
use crate::transfer::Place;

pub struct Items<'a> {
    owner: &'a Data,
    class: Obj<Type>,
    info: Obj<Info>,
    start: Address,
}

impl<'a> Items<'a> {
    pub fn new(vm: &Vm, owner: &'a Data, start: Address) -> Result<Items<'a>> {
        let class =
            owner.info.item.get().ok_or_else(|| vm.type_error("expected an array or a pointer with a _type_"))?;
        Ok(Items { owner, info: Info::concrete(vm, &class)?, class, start })
    }

    pub fn place(&self, index: isize) -> Place<'_> {
        let address = self.start.offset(index.wrapping_mul(self.info.size.get() as isize));
        Place { owner: self.owner, index, class: &self.class, address }
    }

    /// Bytes or text if the items are characters, and otherwise a list.
    pub fn slice(&self, vm: &Vm, first: isize, step: isize, count: usize) -> Result<Value> {
        vm.check_memory(count, self.info.size.get().min(size_of::<Value>()))?;
        let places = (0..count as isize).map(|index| self.place(first.wrapping_add(index.wrapping_mul(step))));
        match self.info.code() {
            Some(b'c') if step == 1 => Ok(Bytes::new(vm, self.place(first).address.bytes(count)).into()),
            Some(b'c') => places.map(|place| place.address.array::<1>()[0]).collect::<Vec<u8>>().into_result(vm),
            Some(b'u') => wide_text(vm, places.map(|place| u32::from_ne_bytes(place.address.array()))),
            _ => places.map(|place| place.get(vm)).collect::<Result<Vec<_>>>().into_result(vm),
        }
    }
}
