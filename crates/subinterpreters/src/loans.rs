//! Memory that one interpreter's `memoryview` lends to others.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use imugi_core::{Header, Obj, Object, Result, Value, Vm, class};
use imugi_scalars::{MemoryView, ViewedMemory};

/// The lender keeps the memory in place for as long as any of these lives.
#[derive(Clone)]
pub struct Loan(Arc<ViewedMemory>);

/// The views that keep lent memory in place. No program can release them.
#[derive(Default)]
struct Lent(RefCell<Vec<(Weak<ViewedMemory>, Obj<MemoryView>)>>);

/// Memory that belongs to another interpreter.
#[class(name = "_interpreters.CrossInterpreterBufferView")]
pub struct Borrowed {
    #[untraced]
    _loan: Loan,
}

impl Loan {
    pub fn of(vm: &Vm, view: &Value) -> Result<Loan> {
        let lent = &vm.state::<Lent>().0;
        if lent.borrow().len() == lent.borrow().capacity() {
            collect(vm);
        }
        let view = MemoryView::new(vm, view)?;
        let memory = Arc::new(view.memory());
        lent.borrow_mut().push((Arc::downgrade(&memory), view));
        Ok(Loan(memory))
    }

    pub fn view(&self, vm: &Vm) -> Value {
        let keeper = vm.alloc(Borrowed { head: Header::new(), _loan: self.clone() });
        // SAFETY: the memory stays in place while the keeper holds the loan.
        unsafe { MemoryView::of_foreign(vm, keeper.as_value(), keeper.to_value(), (*self.0).clone()) }.into()
    }
}

/// Releases what is no longer borrowed. Returns whether that was everything.
pub fn collect(vm: &Vm) -> bool {
    let mut lent = vm.state::<Lent>().0.borrow_mut();
    lent.retain(|(loan, _)| loan.strong_count() > 0);
    lent.is_empty()
}
