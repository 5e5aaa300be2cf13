//! Auditing events, as in PEP 578.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Result, Str, Tuple, Value, Vm, name};

/// Whether any interpreter has a hook. Until then an event costs one load.
pub static HAS_HOOKS: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Hooks(RefCell<Vec<Value>>);

impl Vm {
    /// Raises an auditing event. The arguments are made only if something is listening.
    #[inline]
    pub fn audit<A: IntoIterator<Item = Value>>(&self, event: &str, arguments: impl FnOnce() -> A) -> Result<()> {
        if !self.is_audited() {
            return Ok(());
        }
        self.call_audit_hooks(&Str::new(self, event), arguments().into_iter().collect())
    }

    #[inline]
    pub fn is_audited(&self) -> bool {
        HAS_HOOKS.load(Relaxed) && !self.state::<Hooks>().0.borrow().is_empty()
    }

    #[cold]
    fn call_audit_hooks(&self, event: &Str, arguments: Vec<Value>) -> Result<()> {
        let (hooks, arguments) = (&self.state::<Hooks>().0, [event.into(), Tuple::new(self, arguments).into()]);
        let mut hooks = (0..).map_while(|index| hooks.borrow().get(index).cloned());
        // Debuggers and profilers see only the hooks that ask to be seen.
        let outer = self.callback_event.replace(u8::MAX);
        let result = hooks.try_for_each(|hook| {
            let is_traced = self.is_true(&self.get_optional_attr(&hook, name!("__cantrace__"))?.unwrap_or_default())?;
            self.callback_event.set(if is_traced { outer } else { u8::MAX });
            let result = self.call(&hook, &arguments);
            self.callback_event.set(u8::MAX);
            result.map(drop)
        });
        self.callback_event.set(outer);
        result
    }

    pub fn add_audit_hook(&self, hook: Value) {
        self.state::<Hooks>().0.borrow_mut().push(hook);
        HAS_HOOKS.store(true, Relaxed);
    }
}
