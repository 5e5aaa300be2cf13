//! Reads the command line, by CPython's rules.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use imugi_system::{Config, Program};

use crate::{environment, insight};

pub enum Request {
    Run(Box<Config>),
    Print(String),
}

/// Why nothing can run, and the status to exit with.
pub struct Complaint {
    pub message: String,
    pub status: i32,
}

/// Sets an option that takes no argument, and returns whether there is one of that letter.
fn set_flag(config: &mut Config, letter: u8) -> bool {
    let raise = |level: &mut u8| *level = level.saturating_add(1);
    match letter {
        b'b' => raise(&mut config.bytes_warning),
        b'B' => config.dont_write_bytecode = true,
        b'd' => raise(&mut config.debug),
        b'E' => config.ignore_environment = true,
        b'i' => (config.inspect, config.interactive) = (true, true),
        b'I' => [config.isolated, config.ignore_environment, config.no_user_site, config.safe_path] = [true; 4],
        b'O' => raise(&mut config.optimize),
        b'P' => config.safe_path = true,
        b'q' => config.quiet = true,
        b'R' => config.random_hashes = true,
        b't' => {}
        b's' => config.no_user_site = true,
        b'S' => config.no_site = true,
        b'u' => config.unbuffered = true,
        b'v' => raise(&mut config.verbose),
        b'x' => config.skip_first_line = true,
        _ => return false,
    }
    true
}

pub fn parse(arguments: Vec<OsString>) -> Result<Request, Complaint> {
    let name = arguments.first().map_or("imugi".into(), |name| name.to_string_lossy());
    let usage = format!("usage: {name} [option] ... [-c cmd | -m mod | file | -] [arg] ...");
    let misuse = |problem: String| Complaint {
        message: format!("{problem}\n{usage}\nTry `imugi -h' for more information."),
        status: 2,
    };
    let options = format!("{usage}\n{}", include_str!("help/options.txt"));
    let (variables, extras) = (include_str!("help/variables.txt"), include_str!("help/extras.txt"));
    let help = |parts: &[&str]| Ok(Request::Print(parts.join("\n").trim_end().into()));
    let mut config = Config { orig_argv: arguments.clone(), ..Config::default() };
    let (mut rest, mut version_level) = (arguments.iter().skip(1).peekable(), 0);
    while config.program == Program::StandardInput
        && let Some(option) = rest.next_if(|argument| matches!(argument.as_bytes(), [b'-', _, ..]))
    {
        let mut letters = match &option.as_bytes()[1..] {
            b"-" => break,
            b"-build" => {
                (config.program, config.safe_path) = (Program::Module("_imugi_builder".into()), true);
                continue;
            }
            b"-help" => b"h",
            b"-help-all" => return help(&[&options, variables, extras]),
            b"-help-env" => return help(&[variables]),
            b"-help-xoptions" => return help(&[extras]),
            b"-check-hash-based-pycs" => {
                let mode = rest
                    .next()
                    .and_then(|mode| mode.to_str())
                    .filter(|mode| matches!(*mode, "always" | "never" | "default"));
                let problem = "--check-hash-based-pycs must be one of 'default', 'always', or 'never'";
                config.check_hash_based_pycs = Some(mode.ok_or_else(|| misuse(problem.into()))?.into());
                continue;
            }
            b"-version" => b"V",
            [b'-', ..] if insight::take_option(&mut config.insight, option, &mut rest).map_err(misuse)? => continue,
            [b'-', ..] => return Err(misuse(format!("Unknown option: {}", option.display()))),
            letters => letters,
        };
        while let Some(&letter) = letters.split_off_first() {
            let mut argument = || match std::mem::take(&mut letters) {
                [] => rest
                    .next()
                    .cloned()
                    .ok_or_else(|| misuse(format!("Argument expected for the -{} option", letter as char))),
                attached => Ok(OsStr::from_bytes(attached).to_owned()),
            };
            match letter {
                b'c' => config.program = Program::Command(argument()?),
                b'm' => config.program = Program::Module(argument()?),
                b'W' => config.warn_options.push(argument()?.to_string_lossy().into()),
                b'X' => config.x_options.push(argument()?.to_string_lossy().into()),
                b'h' | b'?' => return help(&[&options]),
                b'V' => version_level += 1,
                _ if set_flag(&mut config, letter) => {}
                _ => return Err(misuse(format!("Unknown option: -{}", letter as char))),
            }
        }
    }
    match version_level {
        0 => {}
        1 => return Ok(Request::Print(format!("Python {}", imugi_system::VERSION))),
        _ => return Ok(Request::Print(format!("Python {}", imugi_system::long_version()))),
    }

    insight::check(&mut config.insight).map_err(misuse)?;
    let first = match config.program {
        Program::Command(_) => "-c".into(),
        Program::Module(_) => "-m".into(),
        _ => rest
            .next()
            .cloned()
            .inspect(|path| {
                if path != "-" {
                    config.program = Program::File(path.into());
                }
            })
            .unwrap_or_default(),
    };
    config.argv = [first].into_iter().chain(rest.cloned()).collect();
    environment::apply(&mut config)
        .map_err(|problem| Complaint { message: format!("Fatal Python error: {problem}"), status: 1 })?;
    Ok(Request::Run(Box::new(config)))
}
