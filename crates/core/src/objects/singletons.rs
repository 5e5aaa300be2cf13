//! `None`, `NotImplemented`, `Ellipsis`, `True` and `False`.

use std::ptr::null;

use crate::{Bool, Header, Object, class};

/// The type of the None singleton.
#[class(name = "NoneType")]
pub struct NoneType {}

/// The type of the NotImplemented singleton.
#[class(name = "NotImplementedType")]
pub struct NotImplementedType {}

/// The type of the Ellipsis singleton.
#[class(name = "ellipsis", export = "PyEllipsis_Type")]
pub struct Ellipsis {}

/// An immortal object in a static.
#[repr(transparent)]
pub struct Static<T>(pub(crate) T);

// SAFETY: an immortal object's count is never written, and its type is set once before any interpreter runs.
unsafe impl<T> Sync for Static<T> {}

#[unsafe(export_name = "_Py_NoneStruct")]
pub static NONE: Static<Header> = Static(Header::immortal(null()));
#[unsafe(export_name = "_Py_NotImplementedStruct")]
pub static NOT_IMPLEMENTED: Static<Header> = Static(Header::immortal(null()));
#[unsafe(export_name = "_Py_EllipsisObject")]
pub static ELLIPSIS: Static<Header> = Static(Header::immortal(null()));
#[unsafe(export_name = "_Py_TrueStruct")]
pub static TRUE: Static<Bool> = Static(Bool::constant(true));
#[unsafe(export_name = "_Py_FalseStruct")]
pub static FALSE: Static<Bool> = Static(Bool::constant(false));

pub(crate) fn link_types() {
    crate::Bytes::link_static_bytes();
    NONE.0.set_class(NoneType::type_object());
    NOT_IMPLEMENTED.0.set_class(NotImplementedType::type_object());
    ELLIPSIS.0.set_class(Ellipsis::type_object());
    TRUE.0.head.set_class(Bool::type_object());
    FALSE.0.head.set_class(Bool::type_object());
}
