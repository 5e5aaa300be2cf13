//! Applies the `PYTHON*` variables and the `-X` options, which take precedence.

use std::ffi::OsString;
use std::path::{Component, Path};

use imugi_system::{Config, JitMode, Stress};

/// A `._pth` file beside the executable lists all of `sys.path`, and isolates the interpreter.
fn apply_path_file(config: &mut Config) -> Option<()> {
    let executable = imugi_system::invoked_path(config)?;
    let (folder, text) = (executable.parent()?, std::fs::read_to_string(executable.with_added_extension("_pth")).ok()?);
    let lines = text.lines().filter_map(|line| line.split('#').next()).map(str::trim).filter(|line| !line.is_empty());
    let (imports, entries): (Vec<_>, Vec<_>) = lines.partition(|line| *line == "import site");
    let resolve = |entry: &str| {
        Path::new(entry).components().fold(folder.to_owned(), |mut path, part| {
            if part == Component::ParentDir {
                path.pop();
            } else if part != Component::CurDir {
                path.push(part);
            }
            path
        })
    };
    config.fixed_path = Some(entries.into_iter().map(resolve).collect());
    [config.isolated, config.ignore_environment, config.no_user_site, config.safe_path] = [true; 4];
    config.no_site = imports.is_empty();
    Some(())
}

pub fn apply(config: &mut Config) -> Result<(), String> {
    apply_path_file(config);
    let (is_ignored, options) = (config.ignore_environment, config.x_options.clone());
    let variable = |name: &str| std::env::var_os(name).filter(|value| !is_ignored && !value.is_empty());
    let text = |name: &str| variable(name).map(|value| value.to_string_lossy().into_owned());
    let level = |name: &str| text(name).map_or(0, |value| value.parse().unwrap_or(1u8));
    let option = |name: &str| {
        let mut values = options.iter().map(|option| option.split_once('=').unwrap_or((option, "")));
        values.rfind(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
    };

    config.debug = config.debug.max(level("PYTHONDEBUG"));
    config.optimize = config.optimize.max(level("PYTHONOPTIMIZE"));
    config.verbose = config.verbose.max(level("PYTHONVERBOSE"));
    config.dont_write_bytecode |= level("PYTHONDONTWRITEBYTECODE") > 0;
    config.inspect |= level("PYTHONINSPECT") > 0;
    config.no_user_site |= level("PYTHONNOUSERSITE") > 0;
    config.unbuffered |= level("PYTHONUNBUFFERED") > 0;
    config.safe_path |= variable("PYTHONSAFEPATH").is_some();
    config.dev_mode = option("dev").or(text("PYTHONDEVMODE")).is_some();
    config.warn_default_encoding = option("warn_default_encoding").or(text("PYTHONWARNDEFAULTENCODING")).is_some();
    // A bare option turns its setting on.
    let switch = |name: &str, variable: &str| {
        let given = option(name).map(|value| (value, format!("-X {name} option")));
        let Some((value, source)) =
            given.or_else(|| Some((text(variable)?, format!("{variable} environment variable"))))
        else {
            return Ok(None);
        };
        match &*value {
            "" | "1" => Ok(Some(true)),
            "0" => Ok(Some(false)),
            _ => Err(format!("invalid {source} value")),
        }
    };
    let was_c_locale = crate::locale::adopt(text("PYTHONCOERCECLOCALE").as_deref());
    config.utf8_mode = switch("utf8", "PYTHONUTF8")?.unwrap_or(was_c_locale);
    config.context_aware_warnings = switch("context_aware_warnings", "PYTHON_CONTEXT_AWARE_WARNINGS")? == Some(true);
    config.thread_inherit_context = switch("thread_inherit_context", "PYTHON_THREAD_INHERIT_CONTEXT")? == Some(true);
    if switch("gil", "PYTHON_GIL")? == Some(false) {
        return Err("Disabling the GIL is not supported by this build".into());
    }
    config.no_debug_ranges = option("no_debug_ranges").or(text("PYTHONNODEBUGRANGES")).is_some();
    config.platlibdir = variable("PYTHONPLATLIBDIR");
    config.frozen_modules = match option("frozen_modules").or(text("PYTHON_FROZEN_MODULES")).as_deref() {
        None => None,
        Some("" | "on") => Some(true),
        Some("off") => Some(false),
        Some(_) if option("frozen_modules").is_some() => {
            return Err(r#"bad value for option -X frozen_modules (expected "on" or "off")"#.into());
        }
        Some(_) => return Err(r#"bad value for PYTHON_FROZEN_MODULES (expected "on" or "off")"#.into()),
    };
    if let Some(count) = option("cpu_count").or(text("PYTHON_CPU_COUNT")).filter(|count| count != "default") {
        let count = count.parse().ok().filter(|&count| count > 0);
        config.cpu_count =
            Some(count.ok_or("-X cpu_count=n option: n is missing or an invalid number, n must be greater than 0")?);
    }
    if let Some(level) = option("importtime").or(text("PYTHONPROFILEIMPORTTIME")) {
        config.import_time = match level.parse::<i64>().unwrap_or(1) {
            level @ 0..=2 => level as u8,
            _ => return Err("-X importtime: values other than 1 and 2 are reserved for future use.".into()),
        };
    }
    config.io_encoding = text("PYTHONIOENCODING").unwrap_or_default();
    config.pycache_prefix = option("pycache_prefix")
        .map(OsString::from)
        .or(variable("PYTHONPYCACHEPREFIX"))
        .filter(|path| !path.is_empty());
    config.home =
        variable("PYTHONHOME").and_then(|homes| std::path::absolute(std::env::split_paths(&homes).next()?).ok());
    if let Some(folders) = variable("PYTHONPATH") {
        let absolute = |folder| std::path::absolute(folder).or_else(|_| std::env::current_dir()).ok();
        config.python_path = std::env::split_paths(&folders).filter_map(absolute).collect();
    }

    let seed = text("PYTHONHASHSEED")
        .filter(|seed| seed != "random" && !config.random_hashes)
        .map(|seed| seed.parse())
        .transpose();
    config.hash_seed = seed.map_err(|_| r#"PYTHONHASHSEED must be "random" or an integer in range [0; 4294967295]"#)?;
    if let Some(limit) = option("int_max_str_digits").or(text("PYTHONINTMAXSTRDIGITS")) {
        let limit = limit.parse().ok().filter(|&limit| limit == 0 || limit >= 640);
        config.int_max_str_digits =
            Some(limit.ok_or("int_max_str_digits: invalid limit; must be >= 640 or 0 for unlimited.")?);
    }
    for (frames, source) in
        [(text("PYTHONTRACEMALLOC"), "PYTHONTRACEMALLOC"), (option("tracemalloc"), "-X tracemalloc=NFRAME")]
    {
        let Some(frames) = frames else { continue };
        let frames = if frames.is_empty() { Ok(1) } else { frames.parse() };
        config.tracemalloc = frames.map_err(|_| format!("{source}: invalid number of frames"))?;
    }
    config.insight.perf = option("perf").is_some() || level("PYTHONPERFSUPPORT") > 0;
    config.jit_stats = option("jit-stats").is_some();
    config.stress = match option("stress").as_deref() {
        None => None,
        Some("deopt") => Some(Stress::Deoptimize),
        Some("collect") => Some(Stress::Collect),
        Some("expose") => Some(Stress::Expose),
        Some(_) => return Err("-X stress must be deopt, collect or expose".into()),
    };
    config.aot_record = option("aot-record").map(Into::into);
    config.aot_load = option("aot-load").map(Into::into);
    config.jit = match option("jit").as_deref() {
        None if text("PYTHON_JIT").is_some_and(|setting| setting.starts_with('0')) => JitMode::Off,
        None | Some("on") => JitMode::On,
        Some("off") => JitMode::Off,
        Some("eager") => JitMode::Eager,
        Some(_) => return Err("-X jit must be off, on or eager".into()),
    };

    // Later filters override earlier ones.
    let mut filters = Vec::from_iter(config.dev_mode.then(|| "default".to_owned()));
    let listed = text("PYTHONWARNINGS").unwrap_or_default();
    filters.extend(listed.split(',').filter(|filter| !filter.is_empty()).map(String::from));
    filters.append(&mut config.warn_options);
    filters.extend(match config.bytes_warning {
        0 => None,
        1 => Some("default::BytesWarning".into()),
        _ => Some("error::BytesWarning".into()),
    });
    config.warn_options = filters;
    Ok(())
}
