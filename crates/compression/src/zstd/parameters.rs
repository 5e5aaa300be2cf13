//! The advanced parameters of compression and decompression.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use imugi_core::{Dict, Obj, Object, Result, Type, Value, Vm, function};
use imugi_platform::to_int;
use zstd_sys::{self as z, ZSTD_cParameter as C, ZSTD_dParameter as D};

use super::ERROR;

/// The enums of `compression.zstd`, whose members must not be mixed up.
#[derive(Default)]
struct Enums(RefCell<Vec<Obj<Type>>>);

#[derive(Clone, Copy)]
pub enum Parameter {
    Compression(C),
    Decompression(D),
}

const COMPRESSION: &[(&str, C)] = &[
    ("compression_level", C::ZSTD_c_compressionLevel),
    ("window_log", C::ZSTD_c_windowLog),
    ("hash_log", C::ZSTD_c_hashLog),
    ("chain_log", C::ZSTD_c_chainLog),
    ("search_log", C::ZSTD_c_searchLog),
    ("min_match", C::ZSTD_c_minMatch),
    ("target_length", C::ZSTD_c_targetLength),
    ("strategy", C::ZSTD_c_strategy),
    ("target_block_size", C::ZSTD_c_targetCBlockSize),
    ("enable_long_distance_matching", C::ZSTD_c_enableLongDistanceMatching),
    ("ldm_hash_log", C::ZSTD_c_ldmHashLog),
    ("ldm_min_match", C::ZSTD_c_ldmMinMatch),
    ("ldm_bucket_size_log", C::ZSTD_c_ldmBucketSizeLog),
    ("ldm_hash_rate_log", C::ZSTD_c_ldmHashRateLog),
    ("content_size_flag", C::ZSTD_c_contentSizeFlag),
    ("checksum_flag", C::ZSTD_c_checksumFlag),
    ("dict_id_flag", C::ZSTD_c_dictIDFlag),
    ("nb_workers", C::ZSTD_c_nbWorkers),
    ("job_size", C::ZSTD_c_jobSize),
    ("overlap_log", C::ZSTD_c_overlapLog),
];

impl Parameter {
    fn find(key: i32, compresses: bool) -> Option<(&'static str, Parameter)> {
        if compresses {
            COMPRESSION
                .iter()
                .find(|known| known.1 as i32 == key)
                .map(|&(name, known)| (name, Parameter::Compression(known)))
        } else {
            (key == D::ZSTD_d_windowLogMax as i32)
                .then_some(("window_log_max", Parameter::Decompression(D::ZSTD_d_windowLogMax)))
        }
    }

    pub fn bounds(self) -> RangeInclusive<i32> {
        // SAFETY: the calls take any parameter.
        let bounds = unsafe {
            match self {
                Parameter::Compression(parameter) => z::ZSTD_cParam_getBounds(parameter),
                Parameter::Decompression(parameter) => z::ZSTD_dParam_getBounds(parameter),
            }
        };
        bounds.lowerBound..=bounds.upperBound
    }

    pub fn describe_range(self) -> String {
        format!("the valid range is [{}, {}]", self.bounds().start(), self.bounds().end())
    }
}

/// Passes each of a dict's parameters to `set`, which returns the library's result.
pub fn apply(
    vm: &Vm,
    options: &Value,
    compresses: bool,
    mut set: impl FnMut(Parameter, i32) -> Result<usize>,
) -> Result<()> {
    let not_dict = || vm.type_error(format!("argument 'options' must be dict, not {}", options.type_name()));
    let (direction, other) = if compresses { ("compression", 1) } else { ("decompression", 0) };
    for (key, value) in options.downcast::<Dict>().ok_or_else(not_dict)?.iter() {
        if vm.state::<Enums>().0.borrow().get(other).is_some_and(|other| key.class().is(other)) {
            let found = key.class().short_name();
            return Err(vm.type_error(format!("{direction} options dictionary key must not be a {found} attribute")));
        }
        let (key, value) = (to_int(vm, &key)?, to_int(vm, &value)?);
        let unknown = || vm.value_error(format!("invalid {direction} parameter 'unknown parameter (key {key})'"));
        let (name, parameter) = Parameter::find(key, compresses).ok_or_else(unknown)?;
        if super::check(set(parameter, value)?, "").is_err() {
            let range = parameter.describe_range();
            return Err(
                vm.value_error(format!("{direction} parameter '{name}' received an illegal value {value}; {range}"))
            );
        }
    }
    Ok(())
}

/// The lowest and highest values of a parameter.
#[function(signature = "(parameter, is_compress)")]
pub fn get_param_bounds(vm: &Vm, parameter: i32, is_compress: bool) -> Result<(i32, i32)> {
    let (_, parameter) =
        Parameter::find(parameter, is_compress).ok_or_else(|| ERROR.raise(vm, "Unsupported parameter"))?;
    Ok(parameter.bounds().into_inner())
}

/// Names the enums of the two kinds of parameter.
#[function(signature = "(c_parameter_type, d_parameter_type)")]
pub fn set_parameter_types(vm: &Vm, compression: &Type, decompression: &Type) {
    vm.state::<Enums>().0.replace(vec![compression.to_obj(), decompression.to_obj()]);
}
