//! The layout that every exception has.

use std::cell::Cell;

use crate::{Field, Header, Obj, Object, Tuple, Type, Value, Vm, class};

/// The base of all exceptions.
#[class(name = "BaseException", flag = EXCEPTION, subclassable, dict)]
pub struct Exception {
    c_dict: usize,
    pub args: Field<Obj<Tuple>>,
    c_notes: usize,
    pub traceback: Field<Option<Value>>,
    pub context: Field<Option<Value>>,
    pub cause: Field<Option<Value>>,
    pub suppress_context: Cell<bool>,
}

const _: () = assert!(size_of::<Exception>() == 72 && std::mem::offset_of!(Exception, traceback) == 40);

impl Exception {
    /// An instance of an exception class, without running its `__new__` or `__init__`.
    pub fn new(vm: &Vm, class: &Type, args: Obj<Tuple>) -> Obj<Exception> {
        let ((traceback, context, cause, suppress_context), args) = (Default::default(), Field::new(args));
        let exception =
            Exception { head: Header::new(), c_dict: 0, args, c_notes: 0, traceback, context, cause, suppress_context };
        vm.alloc_as(class.ready(), exception).expect("an exception class has this layout")
    }

    /// One of the members that `exc` declares for this exception's class, such as `value` or `errno`.
    pub fn member(&self, name: &str) -> Option<&Field<Option<Value>>> {
        // SAFETY: the class has a member at this offset.
        Some(unsafe { self.head.field_at(self.class().member_offset(name)?) })
    }

    /// A member's value, or `None` (Python's) if it is unset.
    pub fn get_member(&self, name: &str) -> Value {
        self.member(name).and_then(Field::get).unwrap_or_default()
    }

    pub fn set_member(&self, name: &str, value: Value) {
        if let Some(member) = self.member(name) {
            member.set(Some(value));
        }
    }

    /// What a `StopIteration` carries: its first member.
    #[inline]
    pub fn stop_value(&self) -> Option<&Field<Option<Value>>> {
        // SAFETY: the member follows the common layout.
        self.class()
            .is_subtype(&crate::exc::StopIteration)
            .then(|| unsafe { self.head.field_at(size_of::<Exception>()) })
    }

    pub fn set_cause(&self, cause: Option<Value>) {
        self.cause.set(cause);
        self.suppress_context.set(true);
    }

    /// Sets the context, first cutting any link that would close a cycle.
    pub fn chain(&self, context: Obj<Exception>) {
        if context.address() == self.address() {
            return;
        }
        let next = |link: &Exception| link.context.get()?.into_obj::<Exception>().ok();
        // The trailing link moves at half speed, and is caught up with only in a cycle that is already there.
        let (mut link, mut trailing, mut step) = (context.clone(), context.clone(), false);
        while let Some(following) = next(&link).filter(|following| following.address() != trailing.address()) {
            if following.address() == self.address() {
                link.context.set(None);
                break;
            }
            if step {
                trailing = next(&trailing).unwrap_or(trailing);
            }
            (link, step) = (following, !step);
        }
        self.context.set(Some(context.into()));
    }
}
