//! Describing C types to libffi.

use std::ptr::null_mut;

use imugi_core::{Result, Vm};
use libffi_sys::{self as ffi, ffi_cif, ffi_type};

use crate::classes::{Info, Kind};

/// The most bytes that the System V ABI passes in registers.
const LARGEST_IN_REGISTERS: usize = 16;

/// A struct, reduced to how it is passed. libffi knows neither unions, arrays, bit fields nor packing.
pub struct Aggregate {
    own: ffi_type,
    elements: [*mut ffi_type; 3],
    /// A member that is too large for registers, which sends the whole to memory.
    oversized: ffi_type,
}

pub enum CType {
    Builtin(*mut ffi_type),
    Aggregate(Box<Aggregate>),
}

/// What each eight bytes of a small struct hold. A later class takes precedence.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Class {
    Padding,
    Float,
    Integer,
    LongDouble,
    Memory,
}

fn classify(info: &Info, offset: usize, classes: &mut [Class; 2]) {
    let class = match (info.kind, info.item_info()) {
        (Kind::Structure | Kind::Union, _) => {
            return info.fields.borrow().iter().for_each(|field| classify(&field.info, offset + field.offset, classes));
        }
        (Kind::Array, Some(item)) => {
            return (0..info.size.get())
                .step_by(item.size.get().max(1))
                .for_each(|start| classify(&item, offset + start, classes));
        }
        _ if !offset.is_multiple_of(info.alignment.get().max(1)) => Class::Memory,
        _ => match info.code() {
            Some(b'f' | b'd' | b'F' | b'D') => Class::Float,
            Some(b'g') => Class::LongDouble,
            _ => Class::Integer,
        },
    };
    for known in classes.iter_mut().take((offset + info.size.get()).div_ceil(8)).skip(offset / 8) {
        *known = match *known {
            Class::Float | Class::Integer if class == Class::LongDouble => Class::Memory,
            Class::LongDouble if class != Class::LongDouble => Class::Memory,
            known if known > class => known,
            _ => class,
        };
    }
}

impl CType {
    pub const VOID: CType = CType::Builtin(&raw mut ffi::ffi_type_void);

    fn compound(
        kind: u16,
        size: usize,
        alignment: usize,
        elements: impl FnOnce(*mut ffi_type) -> [*mut ffi_type; 2],
    ) -> CType {
        let describe =
            |size, alignment: usize| ffi_type { size, alignment: alignment as u16, type_: kind, elements: null_mut() };
        let mut aggregate = Box::new(Aggregate {
            own: describe(size, alignment),
            elements: [null_mut(); 3],
            oversized: describe(1 << 10, 1),
        });
        let elements = elements(&raw mut aggregate.oversized);
        aggregate.elements[..2].copy_from_slice(&elements);
        aggregate.own.elements = aggregate.elements.as_mut_ptr();
        CType::Aggregate(aggregate)
    }

    pub fn of_code(code: u8) -> CType {
        let complex = |part: *mut ffi_type, size: usize| {
            CType::compound(ffi::FFI_TYPE_COMPLEX, 2 * size, size, |_| [part, null_mut()])
        };
        CType::Builtin(match code {
            b'c' | b'b' => &raw mut ffi::ffi_type_sint8,
            b'B' | b'?' => &raw mut ffi::ffi_type_uint8,
            b'h' | b'v' => &raw mut ffi::ffi_type_sint16,
            b'H' => &raw mut ffi::ffi_type_uint16,
            b'i' | b'u' => &raw mut ffi::ffi_type_sint32,
            b'I' => &raw mut ffi::ffi_type_uint32,
            b'f' => &raw mut ffi::ffi_type_float,
            b'd' => &raw mut ffi::ffi_type_double,
            b'g' => &raw mut ffi::ffi_type_longdouble,
            b'F' => return complex(&raw mut ffi::ffi_type_float, 4),
            b'D' => return complex(&raw mut ffi::ffi_type_double, 8),
            b'G' => return complex(&raw mut ffi::ffi_type_longdouble, 16),
            _ => &raw mut ffi::ffi_type_uint64,
        })
    }

    /// An array is passed as a pointer.
    pub fn of(vm: &Vm, info: &Info) -> Result<CType> {
        let (size, mut classes) = (info.size.get(), [Class::Padding; 2]);
        match info.kind {
            Kind::Structure | Kind::Union if size == 0 => {
                return Err(vm.type_error("an empty structure cannot be passed by value"));
            }
            Kind::Structure | Kind::Union if size > LARGEST_IN_REGISTERS => classes[0] = Class::Memory,
            Kind::Structure | Kind::Union => classify(info, 0, &mut classes),
            _ => return Ok(CType::of_code(info.code().unwrap_or(b'P'))),
        }
        if classes == [Class::LongDouble; 2] {
            return Ok(CType::of_code(b'g'));
        }
        Ok(CType::compound(ffi::FFI_TYPE_STRUCT, size, info.alignment.get(), |oversized| {
            if classes.iter().any(|&class| class >= Class::LongDouble) {
                return [oversized, null_mut()];
            }
            classes.map(|class| match class {
                Class::Integer => &raw mut ffi::ffi_type_uint64,
                Class::Float => &raw mut ffi::ffi_type_double,
                _ => null_mut(),
            })
        }))
    }

    fn raw(&mut self) -> *mut ffi_type {
        match self {
            CType::Builtin(builtin) => *builtin,
            CType::Aggregate(aggregate) => &raw mut aggregate.own,
        }
    }
}

/// A prepared call interface, with everything that it points to.
pub struct Interface {
    pub cif: ffi_cif,
    _pointers: Vec<*mut ffi_type>,
    _types: (Vec<CType>, CType),
}

impl Interface {
    pub fn new(vm: &Vm, mut parameters: Vec<CType>, mut result: CType) -> Result<Interface> {
        let (mut pointers, mut cif) = (parameters.iter_mut().map(CType::raw).collect::<Vec<_>>(), ffi_cif::default());
        // SAFETY: the types are complete, and are on the heap or static, so moving their owners leaves them in place.
        let status = unsafe {
            ffi::ffi_prep_cif(
                &mut cif,
                ffi::ffi_abi_FFI_DEFAULT_ABI,
                pointers.len() as u32,
                result.raw(),
                pointers.as_mut_ptr(),
            )
        };
        if status != ffi::ffi_status_FFI_OK {
            return Err(vm.runtime_error("ffi_prep_cif failed"));
        }
        Ok(Interface { cif, _pointers: pointers, _types: (parameters, result) })
    }
}
