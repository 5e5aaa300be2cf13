//! The attributes of `sys` that describe the implementation.

use std::collections::BTreeSet;

use imugi_core::{Module, Result, Str, Tuple, Value, Vm};

use crate::records::singleton;
use crate::{Config, text};

/// The release of Python that Imugi implements.
pub const VERSION: &str = "3.14.8";
const HEX_VERSION: i32 = 0x030e_08f0;

/// `sys.version`, in the form that `platform` parses.
pub fn long_version() -> String {
    format!("{VERSION} (main) [Imugi {}]", env!("CARGO_PKG_VERSION"))
}

fn numbers<const COUNT: usize>(fields: [(&str, i64); COUNT]) -> [(&str, Value); COUNT] {
    fields.map(|(name, number)| (name, number.into()))
}

pub fn add(vm: &Vm, module: &Module) -> Result<()> {
    for (name, value) in [
        ("abiflags", ""),
        ("byteorder", "little"),
        ("copyright", "Copyright (c) 2001 Python Software Foundation.\nAll Rights Reserved."),
        ("float_repr_style", "short"),
        ("platform", "linux"),
        ("version", &long_version()),
        ("_framework", ""),
    ] {
        module.add(vm, name, value)?;
    }
    module.add(vm, "_git", ("CPython", "", ""))?;
    module.add(vm, "_home", ())?;
    module.add(vm, "api_version", 1013)?;
    module.add(vm, "hexversion", HEX_VERSION)?;
    module.add(vm, "maxsize", isize::MAX)?;
    module.add(vm, "maxunicode", u32::from(char::MAX))?;
    add_version(vm, module)?;
    add_limits(vm, module)?;

    let native: BTreeSet<_> = Config::of(vm).modules.iter().map(|module| module.0).chain(["builtins", "sys"]).collect();
    module.add(vm, "builtin_module_names", Tuple::new(vm, native.iter().map(|name| Str::intern(name).into())))?;
    let top_level = imugi_stdlib::File::all()
        .filter_map(|file| file.path().strip_suffix("/__init__.py").or(file.path().strip_suffix(".py")))
        .filter(|name| !name.contains(['/', '-']) && !name.contains("hello"));
    let names = Tuple::new(vm, top_level.chain(native).map(|name| text(vm, name)).collect::<Vec<_>>());
    module.add(vm, "stdlib_module_names", imugi_types::FrozenSet::from_iterable(vm, names.as_value()))
}

fn add_version(vm: &Vm, module: &Module) -> Result<()> {
    let [major, minor, micro, _] = HEX_VERSION.to_be_bytes().map(Value::from);
    let level = text(vm, "final");
    let fields = [("major", major), ("minor", minor), ("micro", micro), ("releaselevel", level), ("serial", 0.into())];
    let version = singleton(vm, "sys.version_info", 0, &fields)?;
    imugi_types::StructSequence::seal(vm, version.class());
    module.add(vm, "version_info", &version)?;
    // Installers choose wheels by the name and the tag, and Imugi has CPython's bytecode.
    let implementation = [
        ("name", text(vm, "cpython")),
        ("cache_tag", text(vm, "cpython-314")),
        ("version", version),
        ("hexversion", HEX_VERSION.into()),
        ("_multiarch", text(vm, "x86_64-linux-gnu")),
        ("supports_isolated_interpreters", false.into()),
    ];
    module.add(vm, "implementation", crate::namespace(vm, implementation))
}

fn add_limits(vm: &Vm, module: &Module) -> Result<()> {
    let floats = [
        ("max", f64::MAX.into()),
        ("max_exp", f64::MAX_EXP.into()),
        ("max_10_exp", f64::MAX_10_EXP.into()),
        ("min", f64::MIN_POSITIVE.into()),
        ("min_exp", f64::MIN_EXP.into()),
        ("min_10_exp", f64::MIN_10_EXP.into()),
        ("dig", f64::DIGITS.into()),
        ("mant_dig", f64::MANTISSA_DIGITS.into()),
        ("epsilon", f64::EPSILON.into()),
        ("radix", f64::RADIX.into()),
        ("rounds", 1.into()),
    ];
    module.add(vm, "float_info", singleton(vm, "sys.float_info", 0, &floats))?;
    let ints = numbers([
        ("bits_per_digit", 30),
        ("sizeof_digit", 4),
        ("default_max_str_digits", imugi_numeric::int::DEFAULT_DIGIT_LIMIT as i64),
        ("str_digits_check_threshold", 640),
    ]);
    module.add(vm, "int_info", singleton(vm, "sys.int_info", 0, &ints))?;
    let hashes = [
        &numbers([("width", 64), ("modulus", (1 << 61) - 1), ("inf", 314_159), ("nan", 0), ("imag", 1_000_003)])[..],
        &[("algorithm", text(vm, "siphash13"))],
        &numbers([("hash_bits", 64), ("seed_bits", 128), ("cutoff", 0)]),
    ];
    module.add(vm, "hash_info", singleton(vm, "sys.hash_info", 0, &hashes.concat()))?;
    // SAFETY: the version is a static C string.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let threads =
        [("name", text(vm, "pthread")), ("lock", Value::none()), ("version", text(vm, &format!("NPTL {version}")))];
    module.add(vm, "thread_info", singleton(vm, "sys.thread_info", 0, &threads))
}
