//! `PickleBuffer`.

use imugi_core::*;
use imugi_scalars::MemoryView;
use imugi_support::text;

/// PickleBuffer(buffer) -> a wrapper for data that may be pickled out of band
#[class(name = "pickle.PickleBuffer", methods = [PICKLE_BUFFER], weakrefs)]
pub struct PickleBuffer {
    view: Field<Option<Obj<MemoryView>>>,
}

impl PickleBuffer {
    fn view(&self, vm: &Vm) -> Result<Value> {
        let view =
            self.view.get().ok_or_else(|| vm.value_error("operation forbidden on released PickleBuffer object"))?;
        Ok(MemoryView::new(vm, view.as_value())?.into())
    }

    /// A view of the memory as bytes, unless it has gaps.
    pub fn bytes(&self, vm: &Vm) -> Result<Option<Value>> {
        let view = self.view(vm)?;
        let is_contiguous = vm.is_true(&vm.get_attr(&view, name!("contiguous"))?)?;
        is_contiguous.then(|| vm.call_method(&view, name!("cast"), &[text(vm, "B")])).transpose()
    }
}

#[methods(PICKLE_BUFFER)]
impl PickleBuffer {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, buffer: &Value) -> Result<Obj<PickleBuffer>> {
        Ok(vm.alloc(PickleBuffer { head: Header::new(), view: Field::new(Some(MemoryView::new(vm, buffer)?)) }))
    }

    #[method]
    fn __buffer__(&self, vm: &Vm, _flags: i32) -> Result<Value> {
        self.view(vm)
    }

    /// A memoryview of the bytes, which must be contiguous.
    #[method]
    fn raw(&self, vm: &Vm) -> Result<Value> {
        self.bytes(vm)?
            .ok_or_else(|| vm.error(&exc::BufferError, "cannot extract raw buffer from non-contiguous buffer"))
    }

    /// Lets go of the memory.
    #[method]
    fn release(&self) {
        self.view.set(None);
    }
}
