//! Making, freeing and collecting the objects that C lays out.
//!
//! Dropping a value must not run Python, and a `tp_dealloc` may. So it is queued, unless its type has shown that it
//! does not; then it runs at once, *restricted*: whatever it releases is freed by Rust's rules.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use imugi_core::heap::{self, Deferred, PreHeader};
use imugi_core::{BaseObject, Exception, Field, Trace, TypeSpec, Visitor, WeakRef, type_flags};

use super::slots::SlotId;
use super::{Word, address, call_c, flags};
use crate::prelude::*;

/// After this many instances of a type have been freed without a call into Python, the rest are not queued.
const QUIET_ENOUGH: usize = 8;
const NEVER_QUIET: usize = usize::MAX;
/// What a type that was allocated has for its count until it is ready, since C may overwrite its flags.
pub const ALLOCATED_TYPE: usize = usize::MAX - 1;
const STACK_MARGIN: usize = 128 << 10;

thread_local!(static IS_RESTRICTED: Cell<bool> = const { Cell::new(false) });

/// Counts what C does that would be wrong while restricted. The interpreter's lock guards it.
static CALLS: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn note_call() {
    CALLS.store(CALLS.load(Relaxed).wrapping_add(1), Relaxed);
}

fn restricted(action: impl FnOnce()) {
    let outer = IS_RESTRICTED.replace(true);
    action();
    IS_RESTRICTED.set(outer);
}

pub const FOREIGN_SPEC: TypeSpec = TypeSpec {
    dealloc: destroy,
    trace,
    clear: |object| {
        restricted(|| {
            run_if_tracked(object, SlotId::Clear, |clear, object| _ = call_c!(clear, fn(Ref) -> c_int, object))
        })
    },
    needs_finalizer: |object| {
        let (class, builtin) = (object.class(), object.class().builtin_base());
        // SAFETY: the object has its builtin base's layout.
        class.slot(Special::Del) != builtin.slot(Special::Del) || unsafe { (builtin.spec().needs_finalizer)(object) }
    },
    ..TypeSpec::of::<BaseObject>()
};

pub fn set_count(object: Ref, count: u64) {
    // SAFETY: it is the header's first word.
    unsafe { object.pointer().cast::<u64>().write(count) }
}

#[inline(always)]
fn dealloc(object: Ref) {
    call_c!(object.class().c_slot(SlotId::Dealloc), fn(Ref), object)
}

unsafe extern "C" fn destroy(object: *mut Header) {
    // SAFETY: its count has just reached zero, but nothing has been freed.
    let (vm, object) = (Vm::current(), Ref::of_header(unsafe { &*object }));
    if object.class().word(Word::QuietDeaths).get() == QUIET_ENOUGH && !vm.is_stack_low(STACK_MARGIN) {
        return restricted(|| dealloc(object));
    }
    // It lives on meanwhile, because C may still find it in a table of its own and take a reference.
    vm.defer(Deferred::Release(release, object.owned()));
}

fn release(object: Value) {
    let Some(dead) = object.into_dead_object() else { return };
    // SAFETY: as for `destroy`.
    let object = Ref::of_header(unsafe { &*(dead as *const Header) });
    let class = object.class();
    // Anything else may be freed along with its last instance.
    let is_candidate = class.flags() & (type_flags::DEFINED_IN_C | type_flags::HAVE_GC | type_flags::HAS_FINALIZER)
        == type_flags::DEFINED_IN_C;
    let calls = CALLS.load(Relaxed);
    dealloc(object);
    if is_candidate {
        let is_quiet = calls == CALLS.load(Relaxed);
        class
            .word(Word::QuietDeaths)
            .update(|count| if is_quiet && count != NEVER_QUIET { QUIET_ENOUGH.min(count + 1) } else { NEVER_QUIET });
    }
}

#[api]
fn _Py_Dealloc(vm: &Vm, object: Ref) {
    let may_run_python = !IS_RESTRICTED.get() && !vm.is_stack_low(STACK_MARGIN);
    if may_run_python && object.class().has_flag(type_flags::FOREIGN) {
        dealloc(object);
    } else {
        // SAFETY: its count has just reached zero.
        unsafe { heap::destroy(object.pointer()) };
    }
    if may_run_python {
        vm.run_deferred();
    }
}

#[api(also = "Py_IncRef")]
fn _Py_IncRef(object: Option<Ref>) {
    std::mem::forget(object.map(Ref::owned));
}

#[api(also = "Py_DecRef")]
fn _Py_DecRef(object: Option<Value>) {
    if let Some(dead) = object.and_then(Value::into_dead_object) {
        // SAFETY: as for `destroy`.
        _Py_Dealloc(Vm::current(), Ref::of_header(unsafe { &*(dead as *const Header) }));
    }
}

/// The members that a builtin class adds after its layout.
fn builtin_members(object: &Header) -> impl Iterator<Item = &Field<Option<Value>>> {
    let builtin = object.class().builtin_base();
    // SAFETY: they fill the words up to its basic size.
    (builtin.spec().size..builtin.basic_size())
        .step_by(size_of::<Value>())
        .map(|offset| unsafe { object.field_at(offset) })
}

/// The `tp_dealloc` of our types, which subclasses in C end by calling.
pub extern "C" fn dealloc_builtin(object: Ref) {
    let class = object.class();
    if !class.has_flag(type_flags::FOREIGN) {
        // SAFETY: its count has just reached zero.
        return unsafe { heap::destroy(object.pointer()) };
    }
    PyObject_GC_UnTrack(object);
    builtin_members(object.head()).for_each(|member| member.set(None));
    // SAFETY: the object begins with that layout, which is not used again.
    class.builtin_base().spec().drop.inspect(|drop| unsafe { drop(object.pointer()) });
    call_c!(class.c_slot(SlotId::Free), fn(Ref), object)
}

/// The `tp_dealloc` of a class statement's subclass of a C type, and of a heap type that has none.
pub extern "C" fn dealloc_subclass(object: Ref) {
    if object.class().c_slot(SlotId::Finalize) != 0 && PyObject_CallFinalizerFromDealloc(object) < 0 {
        return;
    }
    PyObject_GC_UnTrack(object);
    let class = object.class();
    let base =
        class.base_chain().find(|base| base.c_slot(SlotId::Dealloc) != address!(dealloc_subclass)).unwrap_or(class);
    if class.weak_list_offset().is_some()
        || object.head().pre_header().is_some_and(|marks| marks.has(PreHeader::WEAKLY_REFERENCED))
    {
        WeakRef::clear_all(object.head());
    }
    object.head().added_fields().clear_references();
    if base.dict_offset().is_none() {
        object.head().set_instance_dict(None);
    }
    let own = class.base_chain().take_while(|own| !own.is(base)).filter(|own| own.has_flag(type_flags::DEFINED_IN_C));
    own.for_each(|own| crate::objects::Member::clear_all(own, object));
    // A heap type's function gives up the instance's reference to its class. Any other leaves that to this one.
    let releases_class = base.has_flag(type_flags::DEFINED_IN_C) && base.is_heap_type();
    call_c!(base.c_slot(SlotId::Dealloc), fn(Ref), object);
    if !releases_class {
        // SAFETY: the instance held this reference.
        drop(unsafe { Value::from_word(class.address() as u64) });
    }
}

#[api]
fn PyObject_CallFinalizer(object: Ref) {
    let (finalize, marks) = (object.class().c_slot(SlotId::Finalize), object.head().pre_header());
    if finalize != 0 && !PyObject_GC_IsFinalized(object) {
        marks.inspect(|marks| marks.set(PreHeader::FINALIZED, true));
        call_c!(finalize, fn(Ref), object);
    }
}

/// Returns -1 if the object was resurrected.
#[api]
fn PyObject_CallFinalizerFromDealloc(object: Ref) -> c_int {
    set_count(object, 1);
    PyObject_CallFinalizer(object);
    set_count(object, u64::from(object.head().count()) - 1);
    -c_int::from(object.head().count() != 0)
}

fn run_if_tracked(object: &Header, slot: SlotId, run: impl FnOnce(usize, Ref)) {
    let (object, function) = (Ref::of_header(object), object.class().c_slot(slot));
    if function != 0 && PyObject_GC_IsTracked(object) {
        run(function, object);
    }
}

type Visit = extern "C" fn(Ref, *mut c_void) -> c_int;

unsafe fn trace(object: &Header, visitor: &mut Visitor<'_>) {
    /// With the object's class until that is first met: the core visits it, and a heap type's function does too.
    struct Context<'a, 'b>(&'a mut Visitor<'b>, Option<Ref>);

    extern "C" fn visit(referent: Ref, context: *mut c_void) -> c_int {
        // SAFETY: it is the context below.
        let Context(visitor, class) = unsafe { &mut *context.cast::<Context<'_, '_>>() };
        if class.take_if(|class| *class == referent).is_none() && referent.has_class() {
            (visitor.visit)(&referent);
        }
        0
    }
    let mut context = Context(visitor, Some(Ref::to(object.class())));
    run_if_tracked(object, SlotId::Traverse, |traverse, object| {
        call_c!(traverse, fn(Ref, Visit, *mut c_void) -> c_int, object, visit, (&raw mut context).cast());
    });
}

pub extern "C" fn traverse_builtin(object: Ref, visit: Visit, context: *mut c_void) -> c_int {
    let mut status = 0;
    let visit = &mut |referent: &Value| {
        status = Ref::of(referent).filter(|_| status == 0).map_or(status, |referent| visit(referent, context))
    };
    let mut visitor = Visitor { visit, immediates: false };
    builtin_members(object.head()).for_each(|member| member.trace(&mut visitor));
    // SAFETY: the object begins with that layout.
    unsafe { (object.class().builtin_base().spec().trace)(object.head(), &mut visitor) };
    status
}

pub extern "C" fn clear_builtin(object: Ref) -> c_int {
    builtin_members(object.head()).for_each(|member| member.set(None));
    // SAFETY: the object begins with that layout.
    unsafe { (object.class().builtin_base().spec().clear)(object.head()) };
    0
}

/// The collector deals with a managed dict by itself.
#[api]
fn PyObject_VisitManagedDict(_object: Ref, _visit: Visit, _context: *mut c_void) -> c_int {
    0
}

#[api]
fn PyObject_ClearManagedDict(object: Ref) {
    object.head().pre_header().inspect(|marks| marks.dict.set(None));
}

#[api(also = "PyUnstable_Object_ClearWeakRefsNoCallbacks")]
fn PyObject_ClearWeakRefs(object: Ref) {
    WeakRef::clear_all(object.head());
}

#[api]
fn PyObject_Init(vm: &Vm, object: Option<Ref>, class: &Type) -> Result<Ref> {
    let object = object.ok_or_else(|| vm.raise_class(&exc::MemoryError))?;
    // SAFETY: C passes memory for an instance, which holds a reference to its class.
    unsafe { object.pointer().cast::<[u64; 2]>().write([1, class.to_value().into_word()]) };
    // It may come from a free list of C's.
    object.head().pre_header().inspect(|marks| marks.set(PreHeader::FINALIZED | PreHeader::WEAKLY_REFERENCED, false));
    Ok(object)
}

#[api]
fn PyObject_InitVar(vm: &Vm, object: Option<Ref>, class: &Type, count: usize) -> Result<Ref> {
    // SAFETY: an object of variable size has its count of items there.
    PyObject_Init(vm, object, class).inspect(|object| unsafe { object.pointer().add(1).cast::<usize>().write(count) })
}

/// The builtin bases for which zeroes will not do.
const PREPARED: u64 = type_flags::TUPLE | type_flags::BYTES | type_flags::EXCEPTION | type_flags::TYPE;

/// Makes the zeroed layout of a builtin base valid.
fn prepare_layout(object: Ref, count: usize) {
    let words = object.pointer().cast::<u64>();
    // SAFETY: the class says what the words are, and they hold nothing yet.
    unsafe {
        if object.get::<Tuple>().is_some() {
            std::slice::from_raw_parts_mut(words.add(4), count).fill(Value::none().word());
        } else if let Some(exception) = object.get::<Exception>() {
            _ = ManuallyDrop::new(exception.args.replace(Tuple::empty().to_obj()));
        } else if object.class().has_flag(type_flags::TYPE) {
            (*words.cast::<Type>()).switch_flags(flags::HAS_HEAP_WORDS, true);
            (*words.cast::<Type>()).word(Word::QuietDeaths).set(ALLOCATED_TYPE);
        }
        if object.class().has_flag(type_flags::TUPLE | type_flags::BYTES) {
            words.add(3).write(u64::MAX);
        }
    }
}

#[inline(always)]
fn allocate(vm: &Vm, class: &Type, count: usize, extra: usize) -> Result<Ref> {
    // Scalars, such as numpy's, come and go with each operation.
    const SCALAR_SIZE: usize = 32;
    let kind = class.flags() & (type_flags::READY | type_flags::HAVE_GC | type_flags::MANAGED_DICT | PREPARED);
    if kind != type_flags::READY || class.basic_size() > SCALAR_SIZE || class.item_size() | extra != 0 {
        return allocate_any(vm, class, count, extra);
    }
    let memory = vm.heap().allocate(SCALAR_SIZE);
    // SAFETY: the memory has this size, and becomes an instance, which holds a reference to its class.
    unsafe {
        memory.cast::<[u64; 4]>().write([1, class.to_value().into_word(), 0, 0]);
        Ok(Ref::of_header(&*memory.cast()))
    }
}

#[inline(never)]
fn allocate_any(vm: &Vm, class: &Type, count: usize, extra: usize) -> Result<Ref> {
    // f2py makes instances of a type that it never readies.
    if !class.has_flag(type_flags::READY) {
        // SAFETY: only a static type can be used before it is ready.
        super::ready::PyType_Ready(vm, unsafe { &*std::ptr::from_ref(class) })?;
    }
    if count > 0 {
        vm.check_memory(count, class.item_size())?;
    }
    // numpy enlarges some types after they are ready.
    let size = class.instance_size().max(class.basic_size()) + (count + 1) * class.item_size() + extra;
    let memory = vm.allocate_memory(size, class.has_flag(type_flags::HAVE_GC), class.initial_shape());
    // SAFETY: the memory has this size.
    let object = unsafe {
        memory.write_bytes(0, size);
        Some(Ref::of_header(&*memory.cast()))
    };
    let object = if class.item_size() == 0 {
        PyObject_Init(vm, object, class)
    } else {
        PyObject_InitVar(vm, object, class, count)
    }?;
    if class.has_flag(PREPARED) {
        prepare_layout(object, count);
    }
    Ok(object)
}

/// A new reference that is not exposed on the way out, since C has yet to fill it in.
fn fresh(object: Ref) -> Returned {
    // SAFETY: both are a pointer, and the object has a reference to give.
    unsafe { std::mem::transmute::<Ref, Returned>(object) }
}

#[api]
fn PyType_GenericAlloc(vm: &Vm, class: &Type, count: usize) -> Result<Returned> {
    allocate(vm, class, count, 0).map(fresh)
}

#[api]
fn PyType_GenericNew(class: &Type, _args: Option<Ref>, _keywords: Option<Ref>) -> Returned {
    call_c!(class.c_slot(SlotId::Alloc), fn(&Type, usize) -> Returned, class, 0)
}

#[api(also = "_PyObject_GC_NewVar")]
fn _PyObject_NewVar(vm: &Vm, class: &Type, count: usize) -> Result<Returned> {
    allocate(vm, class, count, 0).inspect(|&object| PyObject_GC_UnTrack(object)).map(fresh)
}

#[api(also = "_PyObject_GC_New")]
fn _PyObject_New(vm: &Vm, class: &Type) -> Result<Returned> {
    _PyObject_NewVar(vm, class, 0)
}

#[api]
fn PyUnstable_Object_GC_NewWithExtraData(vm: &Vm, class: &Type, extra: usize) -> Result<Returned> {
    allocate(vm, class, 0, extra).inspect(|&object| PyObject_GC_UnTrack(object)).map(fresh)
}

/// The object is not tracked yet, and only the caller has it.
#[api]
fn _PyObject_GC_Resize(vm: &Vm, object: Ref, count: usize) -> Result<Returned> {
    let class = object.class();
    let resized = allocate(vm, class, count, 0).inspect(|&resized| PyObject_GC_UnTrack(resized))?;
    // SAFETY: both have the class's layout, with their counts of items in the third word. The old one is freed without
    // releasing its fields, which have moved, and the new one has its own reference to the class.
    unsafe {
        let kept = class.basic_size() + count.min(object.pointer().add(1).cast::<usize>().read()) * class.item_size();
        let start = size_of::<Header>() + size_of::<usize>();
        resized.pointer().cast::<u8>().add(start).copy_from(object.pointer().cast::<u8>().add(start), kept - start);
        PyObject_GC_Del(object);
        drop(Value::from_word(class.address() as u64));
    }
    Ok(fresh(resized))
}

#[api]
fn PyObject_GC_Del(object: Ref) {
    // SAFETY: C allocated it as traced. Its class may be gone already.
    let marks = unsafe { object.head().known_pre_header() };
    set_count(object, 0);
    marks.dict.set(None);
    if marks.has(PreHeader::WEAKLY_REFERENCED) {
        WeakRef::clear_all(object.head());
    }
    // SAFETY: as above, and it is not used again.
    unsafe { heap::free_traced(object.pointer()) }
}

#[api]
fn PyObject_GC_Track(object: Ref) {
    object.head().pre_header().inspect(|marks| marks.set(PreHeader::UNTRACKED, false));
}

#[api]
fn PyObject_GC_UnTrack(object: Ref) {
    object.head().pre_header().inspect(|marks| marks.set(PreHeader::UNTRACKED, true));
}

#[api]
fn PyObject_GC_IsTracked(object: Ref) -> bool {
    object.head().pre_header().is_some_and(|marks| !marks.has(PreHeader::UNTRACKED))
}

#[api]
fn PyObject_GC_IsFinalized(object: Ref) -> bool {
    heap::collector::is_finalized(&object)
}

#[api]
fn PyObject_IS_GC(object: Ref) -> bool {
    object.head().pre_header().is_some()
}
