//! Fields of C's structs, as attributes.

use imugi_core::{Field, class, methods};

use super::descriptors::descriptor;
use crate::api::integers::low_bits;
use crate::prelude::*;
use crate::types::ready::array_in;
use crate::types::slots::SlotId;

const READ_ONLY: c_int = 1;
const RELATIVE_OFFSET: c_int = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct MemberDef {
    pub name: Option<CText>,
    kind: c_int,
    pub offset: usize,
    flags: c_int,
    doc: Option<CText>,
}

enum Kind {
    Integer {
        size: usize,
        is_signed: bool,
    },
    Float,
    Double,
    Bool,
    Char,
    Text,
    InlineText,
    /// Whether null is an error and not `None`.
    Object(bool),
    None,
}

impl MemberDef {
    pub const END: MemberDef = MemberDef { name: None, kind: 0, offset: 0, flags: 0, doc: None };

    pub fn all(array: CArray<MemberDef>) -> impl Iterator<Item = &'static MemberDef> {
        array.until(|definition| definition.name.is_none())
    }

    pub fn resolved(self, data_offset: usize) -> MemberDef {
        let start = if self.flags & RELATIVE_OFFSET != 0 { data_offset } else { 0 };
        MemberDef { offset: start + self.offset, flags: self.flags & !RELATIVE_OFFSET, ..self }
    }

    /// By `Py_T_SHORT` and its like.
    fn kind(&self) -> Kind {
        let integer = |size, is_signed| Kind::Integer { size, is_signed };
        match self.kind {
            8 | 9 => integer(1, self.kind == 8),
            0 | 10 => integer(2, self.kind == 0),
            1 | 11 => integer(4, self.kind == 1),
            2 | 17 | 19 => integer(8, true),
            12 | 18 => integer(8, false),
            3 => Kind::Float,
            4 => Kind::Double,
            5 => Kind::Text,
            6 | 16 => Kind::Object(self.kind == 16),
            7 => Kind::Char,
            13 => Kind::InlineText,
            14 => Kind::Bool,
            _ => Kind::None,
        }
    }

    fn place<T>(&self, object: Ref) -> *mut T {
        object.pointer().wrapping_byte_add(self.offset).cast()
    }

    fn bytes(&self, object: Ref, size: usize) -> &'static mut [u8] {
        // SAFETY: the definition says that the object has a number of this size there.
        unsafe { std::slice::from_raw_parts_mut(self.place(object), size) }
    }

    fn field(&self, object: Ref) -> &'static Field<Option<Value>> {
        // SAFETY: callers have seen that it holds an object or null.
        unsafe { &*self.place(object) }
    }

    fn bits(&self, object: Ref, size: usize) -> u64 {
        self.bytes(object, size).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn missing(&self, vm: &Vm, object: Ref) -> Raised {
        let name = self.name.map_or(Str::empty(), CText::to_name);
        vm.missing_attribute(
            &object,
            name,
            format!("'{}' object has no attribute '{name}'", object.class().dotted_name(vm)),
        )
    }
}

#[api]
fn PyMember_GetOne(vm: &Vm, object: Ref, member: &MemberDef) -> Result<Value> {
    let text = |start: *const c_char| {
        // SAFETY: the definition says that there is text.
        unsafe { CText::new(start) }.map_or(Ok(Value::none()), |text| text.to_str(vm).map(Value::from))
    };
    Ok(match member.kind() {
        Kind::Integer { size, is_signed: true } => {
            ((member.bits(object, size) << (64 - 8 * size)) as i64 >> (64 - 8 * size)).into()
        }
        Kind::Integer { size, .. } => member.bits(object, size).into(),
        Kind::Float => f64::from(f32::from_bits(member.bits(object, 4) as u32)).into(),
        Kind::Double => f64::from_bits(member.bits(object, 8)).into(),
        Kind::Bool => (member.bits(object, 1) != 0).into(),
        Kind::Char => Str::latin1_char(member.bits(object, 1) as u8).into(),
        Kind::Text => text(member.bits(object, 8) as *const c_char)?,
        Kind::InlineText => text(member.place(object))?,
        Kind::Object(is_required) => match member.field(object).get().as_ref().and_then(Ref::of) {
            Some(value) => value.value(),
            None if is_required => return Err(member.missing(vm, object)),
            None => Value::none(),
        },
        Kind::None => Value::none(),
    })
}

#[api]
fn PyMember_SetOne(vm: &Vm, object: Ref, member: &MemberDef, value: Option<Ref>) -> Result<()> {
    let (size, bits) = match (member.kind(), value) {
        _ if member.flags & READ_ONLY != 0 => return Err(vm.attribute_error("readonly attribute")),
        (Kind::Object(true), None) if !member.field(object).is_set() => return Err(member.missing(vm, object)),
        (Kind::Object(_), _) => {
            member.field(object).set(value.map(Ref::owned));
            return Ok(());
        }
        (_, None) => return Err(vm.type_error("can't delete numeric/char attribute")),
        (Kind::Integer { size, is_signed }, Some(value)) => {
            vm.to_bounded(&value, i64::MIN.into(), if is_signed { i64::MAX.into() } else { u64::MAX.into() }, "long")?;
            (size, low_bits(vm, &value)?)
        }
        (Kind::Float, Some(value)) => (4, (vm.to_float(&value)? as f32).to_bits().into()),
        (Kind::Double, Some(value)) => (8, vm.to_float(&value)?.to_bits()),
        (Kind::Bool, Some(value)) => {
            (1, value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))?.into())
        }
        (Kind::Char, Some(value)) => match value.require::<Str>(vm)?.utf8(vm)?.as_bytes() {
            &[byte] => (1, byte.into()),
            _ => return Err(vm.type_error("bad argument type for built-in operation")),
        },
        _ => return Err(vm.type_error("readonly attribute")),
    };
    member.bytes(object, size).copy_from_slice(&bits.to_le_bytes()[..size]);
    Ok(())
}

descriptor!(Member, imugi_core::Member, "member", [name = "member_descriptor", export = "PyMemberDescr_Type"], COMMON,
    { definition: &'static MemberDef, });

#[api]
fn PyDescr_NewMember(vm: &Vm, owner: &'static Type, definition: &'static MemberDef) -> Obj<Member> {
    let name = definition.name.map_or(Str::empty(), CText::to_name);
    vm.alloc(Member { head: Header::new(), owner, name, c_qualname: 0, definition })
}

impl Member {
    pub fn all(vm: &Vm, class: &'static Type) -> impl Iterator<Item = Obj<Member>> {
        MemberDef::all(array_in(class, SlotId::Members)).map(move |definition| PyDescr_NewMember(vm, class, definition))
    }

    /// Releases what a type without a `tp_dealloc` of its own holds.
    pub fn clear_all(class: &Type, object: Ref) {
        let is_owned =
            |member: &&MemberDef| matches!(member.kind(), Kind::Object(true)) && member.flags & READ_ONLY == 0;
        MemberDef::all(array_in(class, SlotId::Members))
            .filter(is_owned)
            .for_each(|member| member.field(object).set(None));
    }
}

#[methods(METHODS)]
impl Member {
    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
        if instance.is_none() {
            Ok(self.into())
        } else {
            PyMember_GetOne(vm, self.lend(vm, instance)?.get(), self.definition)
        }
    }

    #[method]
    fn __set__(&self, vm: &Vm, instance: &Value, value: &Value) -> Result<()> {
        PyMember_SetOne(vm, self.lend(vm, instance)?.get(), self.definition, Some(Lent::new(value).get()))
    }

    #[method]
    fn __delete__(&self, vm: &Vm, instance: &Value) -> Result<()> {
        PyMember_SetOne(vm, self.lend(vm, instance)?.get(), self.definition, None)
    }

    #[getter]
    fn __doc__(&self) -> Option<String> {
        self.definition.doc.map(|doc| doc.lossy().into())
    }
}
