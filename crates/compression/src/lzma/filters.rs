//! Filters and their options, between dicts and liblzma's structs.

use std::ptr::{null, null_mut};

use imugi_core::{Dict, Obj, Result, Str, Value, Vm, exc, function, name};
use imugi_scalars::Buffer;
use liblzma_sys as xz;

use super::{ERROR, check};

const MOST_FILTERS: usize = 4;

/// Room for the options of any filter, whose fields are all read and written as 32-bit words.
type Options = [u32; size_of::<xz::lzma_options_lzma>() / 4];

/// Each option's name and word.
fn fields(id: u64) -> Option<(&'static str, &'static [(&'static str, usize)])> {
    const fn word(offset: usize) -> usize {
        offset / 4
    }
    macro_rules! fields {
        ($($name:ident)*) => { const { &[$((stringify!($name), word(std::mem::offset_of!(xz::lzma_options_lzma, $name)))),*] } };
    }
    Some(match id {
        xz::LZMA_FILTER_LZMA1 | xz::LZMA_FILTER_LZMA2 => ("LZMA", fields!(dict_size lc lp pb mode nice_len mf depth)),
        xz::LZMA_FILTER_DELTA => ("delta", &[("dist", 1)]),
        xz::LZMA_FILTER_X86..=xz::LZMA_FILTER_RISCV => ("BCJ", &[("start_offset", 0)]),
        _ => return None,
    })
}

#[repr(C, align(8))]
pub struct Filter {
    options: Options,
    pub id: u64,
}

pub fn to_word(vm: &Vm, value: &Value) -> Result<u32> {
    if vm.to_clamped_index(value)? < 0 {
        return Err(vm.value_error("value must be positive"));
    }
    vm.to_bounded(value, 0, u32::MAX.into(), "uint32_t").map(|number| number as u32)
}

impl Filter {
    pub fn of_preset(vm: &Vm, id: u64, preset: u32) -> Result<Filter> {
        let mut filter = Filter { options: [0; _], id };
        // SAFETY: the options have the struct's size and alignment.
        match unsafe { xz::lzma_lzma_preset(filter.options.as_mut_ptr().cast(), preset) } {
            0 => Ok(filter),
            _ => Err(ERROR.raise(vm, format!("Invalid compression preset: {preset}"))),
        }
    }

    fn parse(vm: &Vm, spec: &Value) -> Result<Filter> {
        if !spec.class().has(imugi_core::Special::GetItem) {
            return Err(vm.type_error("Filter specifier must be a dict or dict-like object"));
        }
        let get = |key: &Str| vm.suppress(&exc::KeyError, vm.get_item(spec, &key.into()));
        let id = get(name!("id"))?.ok_or_else(|| vm.value_error("Filter specifier must have an \"id\" entry"))?;
        let id = vm.to_bounded(&id, 0, u64::MAX.into(), "lzma_vli")? as u64;
        let (kind, fields) = fields(id).ok_or_else(|| vm.value_error(format!("Invalid filter ID: {id}")))?;
        let (mut filter, mut known) = (Filter { options: [0; _], id }, 1);
        if kind == "LZMA" {
            let preset = get(name!("preset"))?.inspect(|_| known += 1);
            filter =
                Filter::of_preset(vm, id, preset.map_or(Ok(xz::LZMA_PRESET_DEFAULT), |preset| to_word(vm, &preset))?)?;
        } else if kind == "delta" {
            filter.options[1] = 1;
        }
        let invalid = || vm.value_error(format!("Invalid filter specifier for {kind} filter"));
        for &(name, index) in fields {
            if let Some(value) = get(Str::intern(name))? {
                (filter.options[index], known) = (to_word(vm, &value).map_err(|_| invalid())?, known + 1);
            }
        }
        if vm.len(spec)? == known { Ok(filter) } else { Err(invalid()) }
    }

    pub fn parse_chain(vm: &Vm, specs: &Value) -> Result<Vec<Filter>> {
        if !vm.is_sequence(specs) {
            return Err(vm.type_error(format!("{} is not a sequence", specs.type_name())));
        } else if vm.len(specs)? > MOST_FILTERS {
            return Err(vm.value_error(format!("Too many filters - liblzma supports a maximum of {MOST_FILTERS}")));
        }
        vm.iterate(specs)?.take(MOST_FILTERS).map(|spec| Filter::parse(vm, &spec?)).collect()
    }

    pub fn raw(&self) -> xz::lzma_filter {
        xz::lzma_filter { id: self.id, options: self.options.as_ptr().cast_mut().cast() }
    }

    /// The array that liblzma takes, which points into `filters`.
    pub fn chain(filters: &[Filter]) -> Vec<xz::lzma_filter> {
        filters
            .iter()
            .map(Filter::raw)
            .chain([xz::lzma_filter { id: xz::LZMA_VLI_UNKNOWN, options: null_mut() }])
            .collect()
    }
}

/// The bytes that stand for a filter's options in a file's header.
#[function]
pub fn _encode_filter_properties(vm: &Vm, filter: &Value) -> Result<Vec<u8>> {
    let (filter, mut size) = (Filter::parse(vm, filter)?, 0);
    // SAFETY: the filter points to its options, and the output has the size that the library asked for.
    unsafe {
        check(xz::lzma_properties_size(&mut size, &filter.raw())).map_err(|fault| fault.raise(vm))?;
        let mut encoded = vec![0; size as usize];
        let code = xz::lzma_properties_encode(&filter.raw(), encoded.as_mut_ptr());
        check(code).map(|_| encoded).map_err(|fault| fault.raise(vm))
    }
}

/// The inverse of _encode_filter_properties.
#[function]
pub fn _decode_filter_properties(vm: &Vm, filter_id: u64, encoded_props: Buffer) -> Result<Obj<Dict>> {
    let (mut filter, encoded) = (xz::lzma_filter { id: filter_id, options: null_mut() }, encoded_props.as_slice());
    // SAFETY: the bytes are passed with their length.
    let code = unsafe { xz::lzma_properties_decode(&mut filter, null(), encoded.as_ptr(), encoded.len()) };
    check(code).map_err(|fault| fault.raise(vm))?;
    let (spec, fields) = (Dict::new(vm), fields(filter_id).map_or(&[][..], |kind| kind.1));
    spec.set_str(name!("id"), filter_id.into());
    // The header holds only the options that a decoder needs.
    let count = if filter_id == xz::LZMA_FILTER_LZMA1 { 4 } else { 1 };
    // SAFETY: the library allocated this filter's options, if it has any, and set these fields.
    unsafe {
        for &(name, index) in fields.iter().take(count).filter(|_| !filter.options.is_null()) {
            spec.set_str(Str::intern(name), filter.options.cast::<u32>().add(index).read().into());
        }
        libc::free(filter.options);
    }
    Ok(spec)
}
