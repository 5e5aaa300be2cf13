//! Python functions that C can call.

use std::ffi::c_void;

use imugi_core::{Header, Obj, Object, Result, ThreadSeed, Type, Value, Vm, class, exc};
use libffi_sys as ffi;

use super::abi::{CType, Interface};
use super::invoke::with_errno;
use super::prototype::Prototype;
use crate::address::Address;
use crate::classes::{Info, Kind};
use crate::data::Data;
use crate::scalar::Scalar;

/// What is left of a C library's thread's stack when `RecursionError` is raised.
const STACK_MARGIN: usize = 64 << 10;

/// What is needed before the interpreter's lock is held, when no object may be touched.
struct Entry {
    seed: ThreadSeed,
    uses_errno: bool,
    interface: Interface,
    closure: *mut ffi::ffi_closure,
}

impl Drop for Entry {
    fn drop(&mut self) {
        // SAFETY: it came from `ffi_closure_alloc`, and the program keeps the callback alive while C may call it.
        unsafe { ffi::ffi_closure_free(self.closure.cast()) };
    }
}

#[class(name = "_ctypes.CThunkObject", gc)]
pub struct Thunk {
    function: Value,
    parameters: Vec<Obj<Type>>,
    #[untraced]
    result: Option<Scalar>,
    #[untraced]
    entry: Entry,
}

impl Thunk {
    /// Also returns the address that C can call.
    pub fn new(vm: &Vm, function: &Value, prototype: &Prototype) -> Result<(Obj<Thunk>, Address)> {
        let declared = prototype
            .parameters
            .as_ref()
            .ok_or_else(|| vm.type_error("cannot construct instance of this class: no argtypes"))?;
        let classes = vm.to_tuple(&declared.classes)?;
        let parameters = classes
            .items()
            .iter()
            .map(|class| class.downcast::<Type>().filter(|class| Info::of(class).is_some()).map(Object::to_obj));
        let parameters = parameters
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| vm.type_error("a callback's argtypes must be C types"))?;
        let result = prototype.outcome.as_ref().filter(|outcome| !outcome.class.is_none()).map(|outcome| {
            outcome
                .info()
                .and_then(|info| info.scalar())
                .ok_or_else(|| vm.type_error("invalid result type for callback function"))
        });
        let (result, types) =
            (result.transpose()?, parameters.iter().map(|class| CType::of(vm, &*Info::concrete(vm, class)?)));
        let interface = Interface::new(
            vm,
            types.collect::<Result<_>>()?,
            result.map_or(CType::VOID, |scalar| CType::of_code(scalar.code)),
        )?;
        let mut code = std::ptr::null_mut();
        // SAFETY: the size is that of a closure.
        let closure =
            unsafe { ffi::ffi_closure_alloc(size_of::<ffi::ffi_closure>(), &mut code) }.cast::<ffi::ffi_closure>();
        if closure.is_null() {
            return Err(vm.raise_class(&exc::MemoryError));
        }
        let entry = Entry { seed: vm.seed_thread(), uses_errno: prototype.uses_errno(), interface, closure };
        let thunk = vm.alloc(Thunk { head: Header::new(), function: function.clone(), parameters, result, entry });
        let cif = (&raw const thunk.entry.interface.cif).cast_mut();
        // SAFETY: objects never move, and the closure is freed with this one.
        match unsafe { ffi::ffi_prep_closure_loc(closure, cif, Some(enter), thunk.address() as _, code) } {
            ffi::ffi_status_FFI_OK => Ok((thunk, Address::of(code))),
            status => Err(vm.runtime_error(format!("ffi_prep_closure failed with {status}"))),
        }
    }

    fn call(&self, vm: &Vm, arguments: Address) -> Result<Value> {
        let values = (0..).zip(&self.parameters).map(|(index, class)| {
            let (info, place) = (Info::concrete(vm, class)?, arguments.offset(8 * index).target());
            match info.fundamental() {
                Some(scalar) => scalar.read(vm, place),
                None => Data::copy_of(vm, class, if info.kind == Kind::Array { place.target() } else { place })
                    .map(Value::from),
            }
        });
        vm.call(&self.function, &values.collect::<Result<Vec<_>>>()?)
    }

    fn deliver(&self, vm: &Vm, answer: &Value, result: Address) -> Result<()> {
        let Some(scalar) = self.result else { return Ok(()) };
        let (raw, kept) = scalar.encode(vm, answer)?;
        scalar.store(result, raw);
        // C cannot say when it has finished with what the result points into.
        if kept.map(std::mem::forget).is_some() && scalar.code != b'O' {
            vm.warn(&exc::RuntimeWarning, "memory leak in callback function.", 1)?;
        }
        Ok(())
    }
}

/// How much of this thread's stack lies below the caller.
fn stack_left() -> usize {
    // SAFETY: the attributes are filled in before they are read, and destroyed afterwards.
    unsafe {
        let (mut attributes, mut lowest, mut size) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        libc::pthread_getattr_np(libc::pthread_self(), &mut attributes);
        libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        (&raw const size as usize - lowest as usize).min(size)
    }
}

unsafe extern "C" fn enter(_: *mut ffi::ffi_cif, result: *mut c_void, arguments: *mut *mut c_void, thunk: *mut c_void) {
    // SAFETY: the closure was prepared with its thunk, which outlives it.
    let (thunk, result) = (unsafe { &*thunk.cast::<Thunk>() }, Address::of(result));
    let run = |vm: &Vm| {
        // The function may drop the program's last reference.
        let thunk = thunk.to_obj();
        thunk.result.inspect(|scalar| result.write(&[0; 32][..scalar.size().max(8)]));
        let step = match thunk.call(vm, Address::of(arguments)).map(|answer| thunk.deliver(vm, &answer, result)) {
            Ok(Ok(())) => return,
            Ok(Err(_)) => "converting result of",
            Err(_) => "calling",
        };
        vm.report_unraisable_in(&format!("Exception ignored while {step} ctypes callback function"), &thunk.function);
    };
    with_errno(thunk.entry.uses_errno, || match Vm::try_current() {
        Some(vm) => vm.locked(|| run(vm)),
        None => thunk.entry.seed.run(stack_left().saturating_sub(STACK_MARGIN), |vm| {
            imugi_interpreter::prepare_thread(vm);
            run(vm);
            vm.clear_thread_states();
            imugi_interpreter::finish_thread(vm);
        }),
    });
}
