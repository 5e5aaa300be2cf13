//! The iterators that join several others, or split one.

use std::cell::{Cell, RefCell};

use imugi_core::*;

use super::{pull, pull_or_release};
use crate::support::{GENERIC, SELF_ITERATOR, refuse_keywords};

/// Gives the items of each iterable in turn.
#[class(name = "itertools.chain", methods = [CHAIN, SELF_ITERATOR, GENERIC], subclassable, gc)]
pub struct Chain {
    iterables: Field<Option<Value>>,
    active: Field<Option<Value>>,
}

#[methods(CHAIN)]
impl Chain {
    #[method]
    fn __new__(class: &Type, vm: &Vm, iterables: &[Value], kwargs: Keywords<'_>) -> Result<Obj<Chain>> {
        refuse_keywords(vm, class, kwargs)?;
        Chain::from_iterable(class, vm, Tuple::from_slice(vm, iterables).as_value())
    }

    /// Chains the iterables that one iterable gives.
    #[class_method]
    fn from_iterable(class: &Type, vm: &Vm, iterable: &Value) -> Result<Obj<Chain>> {
        let iterables = Field::new(Some(vm.get_iter(iterable)?));
        vm.alloc_as(class, Chain { head: Header::new(), iterables, active: Field::empty() })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        loop {
            if let Some(active) = self.active.get() {
                if let Some(item) = pull(vm, &active)? {
                    return Ok(Some(item));
                }
                self.active.set(None);
                vm.poll()?;
            }
            let Some(iterable) = pull_or_release(vm, &self.iterables)? else { return Ok(None) };
            self.active.set(Some(vm.get_iter(&iterable).inspect_err(|_| self.iterables.set(None))?));
        }
    }
}

/// Like zip, but pads the shorter iterables with fillvalue.
#[class(name = "itertools.zip_longest", methods = [ZIP_LONGEST, SELF_ITERATOR], subclassable, gc)]
pub struct ZipLongest {
    sources: Vec<Field<Option<Value>>>,
    fill: Value,
}

#[methods(ZIP_LONGEST)]
impl ZipLongest {
    #[method(signature = "(*iterables, fillvalue=None)")]
    fn __new__(class: &Type, vm: &Vm, iterables: &[Value], fill: Value) -> Result<Obj<ZipLongest>> {
        let sources = iterables.iter().map(|each| Ok(Field::new(Some(vm.get_iter(each)?)))).collect::<Result<_>>()?;
        vm.alloc_as(class, ZipLongest { head: Header::new(), sources, fill })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let mut items = smallvec::SmallVec::<[Value; 4]>::new();
        for source in &self.sources {
            let item = pull_or_release(vm, source).inspect_err(|_| self.sources.clear_references())?;
            items.push(item.unwrap_or_else(|| self.fill.clone()));
        }
        Ok(self.sources.iter().any(Field::is_set).then(|| Tuple::from_slice(vm, &items).into()))
    }
}

const BLOCK_SIZE: usize = 64;

/// A link in the list of items that some of a tee's iterators have yet to give.
#[class(name = "itertools._tee_dataobject", gc)]
pub struct TeeBlock {
    source: Value,
    items: RefCell<Vec<Value>>,
    next: Field<Option<Obj<TeeBlock>>>,
    is_running: Cell<bool>,
}

impl TeeBlock {
    fn new(vm: &Vm, source: Value) -> Obj<TeeBlock> {
        let (items, next) = (RefCell::default(), Field::empty());
        vm.alloc(TeeBlock { head: Header::new(), source, items, next, is_running: false.into() })
    }
}

/// An iterator that can be copied.
#[class(name = "itertools._tee", methods = [TEE, SELF_ITERATOR], weakrefs)]
pub struct Tee {
    block: Field<Obj<TeeBlock>>,
    index: Cell<usize>,
}

#[methods(TEE)]
impl Tee {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, iterable: &Value) -> Result<Obj<Tee>> {
        let source = vm.get_iter(iterable)?;
        if let Some(other) = source.downcast::<Tee>() {
            return Ok(other.__copy__(vm));
        }
        Ok(vm.alloc(Tee { head: Header::new(), block: Field::new(TeeBlock::new(vm, source)), index: 0.into() }))
    }

    #[method]
    fn __copy__(&self, vm: &Vm) -> Obj<Tee> {
        vm.alloc(Tee { head: Header::new(), block: Field::new(self.block.get()), index: self.index.clone() })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        if self.index.get() == BLOCK_SIZE {
            let full = self.block.get();
            let next = full.next.get().unwrap_or_else(|| TeeBlock::new(vm, full.source.clone()));
            full.next.set(Some(next.clone()));
            self.block.set(next);
            self.index.set(0);
        }
        let (block, index) = (self.block.get(), self.index.get());
        if index >= block.items.borrow().len() {
            if block.is_running.replace(true) {
                return Err(vm.runtime_error("cannot re-enter the tee iterator"));
            }
            let item = pull(vm, &block.source);
            block.is_running.set(false);
            let Some(item) = item? else { return Ok(None) };
            block.items.borrow_mut().push(item);
        }
        self.index.set(index + 1);
        Ok(block.items.borrow().get(index).cloned())
    }
}

/// Makes n independent iterators over one iterable.
#[function(signature = "(iterable, n=2, /)")]
pub fn tee(vm: &Vm, iterable: &Value, n: isize) -> Result<Obj<Tuple>> {
    let count = usize::try_from(n).map_err(|_| vm.value_error("n must be >= 0"))?;
    if count == 0 {
        return Ok(Tuple::empty().to_obj());
    }
    vm.check_memory(count, size_of::<Tee>())?;
    let first = Tee::__new__(Tee::type_object(), vm, iterable)?;
    Ok(Tuple::new(vm, (0..count).map(|_| first.__copy__(vm).into()).collect::<Vec<Value>>()))
}
