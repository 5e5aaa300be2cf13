//! Tests the executable as its users run it.

mod ahead_of_time;
mod command_line;
mod programs;
mod workflows;

use std::io::Write;
use std::process::{Command, Stdio};

/// The executable, with no settings but a cache folder of the tests' own.
fn imugi() -> Command {
    let mut command = Command::new(std::env::var_os("IMUGI_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_imugi").into()));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.env("PYTHONDONTWRITEBYTECODE", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[derive(Debug, PartialEq)]
struct Outcome {
    /// `None` if a signal ended the process.
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn run_with_input(command: &mut Command, input: &str) -> Outcome {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Outcome { status: output.status.code(), stdout, stderr }
}

fn run(command: &mut Command) -> Outcome {
    run_with_input(command, "")
}
