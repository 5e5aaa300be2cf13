//! Applies the `PYTHON*` variables and the `-X` options, which take precedence.

use std::ffi::OsString;

use imugi_system::{Config, JitMode};

pub fn apply(config: &mut Config) -> Result<(), String> {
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
    config.utf8_mode = option("utf8").or(text("PYTHONUTF8")).is_some_and(|value| value != "0");
    config.io_encoding = text("PYTHONIOENCODING").unwrap_or_default();
    config.pycache_prefix = option("pycache_prefix").map(OsString::from).or(variable("PYTHONPYCACHEPREFIX"));
    config.home =
        variable("PYTHONHOME").and_then(|homes| std::path::absolute(std::env::split_paths(&homes).next()?).ok());
    if let Some(folders) = variable("PYTHONPATH") {
        let absolute = |folder| std::path::absolute(folder).or_else(|_| std::env::current_dir()).ok();
        config.python_path = std::env::split_paths(&folders).filter_map(absolute).collect();
    }

    let seed = text("PYTHONHASHSEED").filter(|seed| seed != "random").map(|seed| seed.parse()).transpose();
    config.hash_seed = seed.map_err(|_| r#"PYTHONHASHSEED must be "random" or an integer in range [0; 4294967295]"#)?;
    if let Some(limit) = option("int_max_str_digits").or(text("PYTHONINTMAXSTRDIGITS")) {
        let limit = limit.parse().ok().filter(|&limit| limit == 0 || limit >= 640);
        config.int_max_str_digits =
            Some(limit.ok_or("int_max_str_digits: invalid limit; must be >= 640 or 0 for unlimited.")?);
    }
    config.jit_stats = option("jit-stats").is_some();
    config.jit = match option("jit").as_deref() {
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
