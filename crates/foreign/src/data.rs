//! `_CData`: a C value, in memory of its own or in someone else's.

use std::cell::{Cell, RefCell};
use std::fmt::Write;

use imugi_core::{
    Args, Bytes, Dict, Field, Header, Obj, Object, Result, Str, Tuple, Type, Value, Vm, class, methods, name,
};
use imugi_scalars::{Buffer, MemoryView};

use crate::address::Address;
use crate::call::Function;
use crate::classes::{Info, Kind};

/// The base of every ctypes class.
#[class(name = "_ctypes._CData", methods = [DATA], subclassable, gc)]
pub struct Data {
    pub info: Obj<Info>,
    address: Cell<Address>,
    pub size: Cell<usize>,
    /// The value that this is a part of, or was reached through, and which part it is.
    base: Option<(Obj<Data>, isize)>,
    /// What the memory points into. Only the outermost value has any.
    pub objects: Field<Option<Value>>,
    /// The view that `from_buffer` made, which must outlive whatever replaces a scalar's `objects`.
    pub source: Field<Option<Value>>,
    pub function: Field<Option<Obj<Function>>>,
    /// The memory of a small value.
    inline: Cell<[u64; 2]>,
    /// The memory of a large one. Resizing adds a block and keeps the old, which parts and views may still use.
    #[untraced]
    blocks: RefCell<Vec<Vec<u8>>>,
    pub owns_memory: Cell<bool>,
    exports: Cell<usize>,
}

impl Data {
    /// A value in memory that is someone else's.
    pub fn at(vm: &Vm, class: &Type, address: Address, base: Option<(&Data, isize)>) -> Result<Obj<Data>> {
        let info = Info::concrete(vm, class)?;
        info.is_final.set(true);
        let (size, base) = (Cell::new(info.size.get()), base.map(|(base, index)| (base.to_obj(), index)));
        let (objects, source, function, inline, blocks, owns_memory, exports) = Default::default();
        let (head, address) = (Header::new(), Cell::new(address));
        vm.alloc_as(
            class,
            Data { head, info, address, size, base, objects, source, function, inline, blocks, owns_memory, exports },
        )
    }

    /// Zeros, in memory of their own.
    pub fn new(vm: &Vm, class: &Type) -> Result<Obj<Data>> {
        let data = Data::at(vm, class, Address(0), None)?;
        data.owns_memory.set(true);
        if data.size.get() <= size_of_val(&data.inline) && data.info.alignment.get() <= 8 {
            data.address.set(Address::of(data.inline.as_ptr()));
        } else {
            data.allocate(vm, data.size.get())?;
        }
        Ok(data)
    }

    pub fn copy_of(vm: &Vm, class: &Type, source: Address) -> Result<Obj<Data>> {
        Data::new(vm, class).inspect(|data| data.memory().copy_from(source, data.size.get()))
    }

    fn allocate(&self, vm: &Vm, size: usize) -> Result<()> {
        let alignment = self.info.alignment.get().max(16);
        vm.check_memory(size.saturating_add(alignment), 1)?;
        let mut block = vec![0_u8; size + alignment];
        self.address.set(Address((block.as_mut_ptr() as usize).next_multiple_of(alignment)));
        self.blocks.borrow_mut().push(block);
        Ok(())
    }

    pub fn resize(&self, vm: &Vm, size: usize) -> Result<()> {
        let (old, kept) = (self.memory(), self.size.get().min(size));
        let end = self.blocks.borrow().last().map_or(0, |block| block.as_ptr_range().end as usize);
        if size > kept && old.0.saturating_add(size) > end {
            // Room to spare keeps the old blocks from adding up to more than the new one.
            self.allocate(vm, size.max(kept.saturating_mul(2)))?;
            self.memory().copy_from(old, kept);
        }
        self.size.set(size);
        Ok(())
    }

    /// Where the C value is.
    pub fn memory(&self) -> Address {
        self.address.get()
    }

    /// The outermost value, whose `objects` are a dict unless it is a scalar.
    pub fn container(&self, vm: &Vm) -> &Data {
        let mut root = self;
        while let Some((base, _)) = &root.base {
            root = base;
        }
        if !root.objects.is_set() && root.info.length.get() > 0 {
            root.objects.set(Some(Dict::new(vm).into()));
        }
        root
    }

    /// What must live for as long as a copy of this value does.
    pub fn kept(&self, vm: &Vm) -> Option<Value> {
        self.container(vm).objects.get()
    }

    /// Keeps alive what one of this value's parts points into.
    pub fn keep(&self, vm: &Vm, index: isize, object: Option<Value>) {
        let Some(object) = object else { return };
        let root = self.container(vm);
        let Some(Ok(objects)) = root.objects.get().filter(|_| root.info.length.get() > 0).map(Value::into_obj::<Dict>)
        else {
            return root.objects.set(Some(object));
        };
        let (mut key, mut part) = (format!("{:x}", index as i32), self);
        while let Some((base, index)) = &part.base {
            _ = write!(key, ":{:x}", *index as i32);
            part = base;
        }
        objects.set_str(&Str::new(vm, &key), object);
    }
}

#[methods(DATA)]
impl Data {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Data>> {
        match Info::of(class).map(|info| info.kind) {
            Some(Kind::Function) => Function::construct(vm, class, args.positional()),
            Some(Kind::Pointer) if Info::concrete(vm, class)?.item.get().is_none() => {
                Err(vm.type_error("Cannot create instance: has no _type_"))
            }
            _ => Data::new(vm, class),
        }
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<()> {
        Err(vm.type_error("unhashable type"))
    }

    #[method]
    fn __buffer__(&self, vm: &Vm, _flags: i32) -> Result<Obj<MemoryView>> {
        let (start, size) = (self.memory().0 as *mut u8, self.size.get());
        // SAFETY: this object keeps its memory and its base alive, or else the program vouches for the address.
        let bytes = unsafe { MemoryView::of_memory(vm, &self.into(), start, size, false, &self.exports) };
        let (shape, item_size) = self.info.shape();
        // After `resize`, the type no longer describes all of it.
        if size == self.info.size.get() {
            bytes.described(vm, &self.info.format.borrow(), item_size, &shape)
        } else {
            Ok(bytes)
        }
    }

    #[method]
    fn __ctypes_from_outparam__(this: &Value) -> Value {
        this.clone()
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<(Value, (Value, Value))> {
        if self.info.has_pointer.get() {
            return Err(vm.value_error("ctypes objects containing pointers cannot be pickled"));
        }
        let attributes = vm.get_attr(&self.into(), name!("__dict__"))?;
        let state = Tuple::new(vm, [attributes, Bytes::new(vm, self.memory().bytes(self.size.get())).into()]).into();
        Ok((vm.import_from("_ctypes", "_unpickle")?, (self.class().into(), state)))
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, attributes: &Dict, data: Buffer) -> Result<()> {
        self.memory().write(&data.as_slice()[..data.len().min(self.size.get())]);
        vm.call_method(&vm.get_attr(&self.into(), name!("__dict__"))?, name!("update"), &[attributes.into()]).map(drop)
    }

    /// The value whose memory this one shares.
    #[getter]
    fn _b_base_(&self) -> Option<Obj<Data>> {
        self.base.as_ref().map(|(base, _)| base.clone())
    }

    /// Whether the memory is this object's own.
    #[getter]
    fn _b_needsfree_(&self) -> i32 {
        self.owns_memory.get().into()
    }

    /// What is kept alive because the memory points into it. It must not be changed.
    #[getter]
    fn _objects(&self) -> Option<Value> {
        self.objects.get()
    }
}

pub fn pair(vm: &Vm, first: Value, second: Value) -> Value {
    Tuple::new(vm, [first, second]).into()
}
