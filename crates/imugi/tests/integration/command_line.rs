//! Options, exit statuses, error reports, and the files that programs come in.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;

use tempfile::TempDir;

use crate::{Outcome, imugi, run, run_with_input};

fn outcome(status: i32, stdout: &str, stderr: &str) -> Outcome {
    Outcome { status: Some(status), stdout: stdout.into(), stderr: stderr.into() }
}

fn printed(stdout: &str) -> Outcome {
    outcome(0, stdout, "")
}

fn command(source: &str) -> Outcome {
    run(imugi().args(["-c", source]))
}

fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    folder
}

/// Runs a file, and shortens its path in error reports to its name.
fn script(name: &str, source: &[u8]) -> Outcome {
    let folder = folder_with(&[(name, source)]);
    let outcome = run(imugi().arg(folder.path().join(name)));
    Outcome { stderr: outcome.stderr.replace(&format!("{}/", folder.path().display()), ""), ..outcome }
}

#[test]
fn runs_a_command() {
    assert_eq!(run(imugi().args(["-Ic", "import sys; print(sys.argv)", "-x", "é"])), printed("['-c', '-x', 'é']\n"));
    assert_eq!(command("\n    if True:\n        print(1)\n"), printed("1\n"));
}

#[test]
fn runs_a_module_or_a_folder() {
    let source = b"import sys; print(__name__, sys.argv[1:])";
    let folder = folder_with(&[("tool.py", source), ("__main__.py", source)]);
    assert_eq!(run(imugi().args(["-m", "tool", "a"]).current_dir(&folder)), printed("__main__ ['a']\n"));
    assert_eq!(run(imugi().arg(folder.path())), printed("__main__ []\n"));
}

#[test]
fn runs_standard_input() {
    let source = "import sys\nprint(sys.argv, __file__)";
    assert_eq!(run_with_input(imugi().args(["-", "a"]), source), printed("['-', 'a'] <stdin>\n"));
    assert_eq!(run_with_input(&mut imugi(), source), printed("[''] <stdin>\n"));
}

#[test]
fn shows_a_prompt_after_the_program() {
    let outcome = run_with_input(imugi().args(["-i", "-c", "x = 6"]), "x * 7\n");
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("42\n", ">>> >>> \n"));
}

#[test]
fn reports_its_version_and_misuse() {
    assert!(run(imugi().arg("-V")).stdout.starts_with("Python 3.14."));
    assert!(run(imugi().arg("-VV")).stdout.contains("Imugi"));
    let misuse = run(imugi().arg("-Z"));
    assert_eq!((misuse.status, misuse.stderr.lines().next()), (Some(2), Some("Unknown option: -Z")));
}

#[test]
fn exits_with_the_status_that_was_asked_for() {
    assert_eq!(command("raise SystemExit"), printed(""));
    assert_eq!(command("import sys; print(1); sys.exit(3)"), outcome(3, "1\n", ""));
    assert_eq!(command("exit('reason')"), outcome(1, "", "reason\n"));
}

#[test]
fn reports_a_missing_file() {
    let missing = run(imugi().arg("/missing/program.py"));
    assert_eq!(missing.status, Some(2));
    assert!(missing.stderr.ends_with(": can't open file '/missing/program.py': [Errno 2] No such file or directory\n"));
}

#[test]
fn prints_a_traceback() {
    let expected = r#"Traceback (most recent call last):
  File "ratio.py", line 3, in <module>
    print(ratio(0))
          ~~~~~^^^
  File "ratio.py", line 2, in ratio
    return 1 + 1 / n
               ~~^~~
ZeroDivisionError: division by zero
"#;
    assert_eq!(script("ratio.py", b"def ratio(n):\n    return 1 + 1 / n\nprint(ratio(0))\n"), outcome(1, "", expected));
}

#[test]
fn leaves_importlib_out_of_tracebacks() {
    let expected = r#"Traceback (most recent call last):
  File "<string>", line 1, in <module>
    import absent
ModuleNotFoundError: No module named 'absent'
"#;
    assert_eq!(command("import absent"), outcome(1, "", expected));
}

#[test]
fn points_at_a_syntax_error() {
    let expected = "  File \"bad.py\", line 2\n    y = (1 +* 2)\n            ^\nSyntaxError: invalid syntax\n";
    assert_eq!(script("bad.py", b"print(1)\ny = (1 +* 2)\n"), outcome(1, "", expected));
}

#[test]
fn survives_runaway_recursion() {
    let runaway = command("def f(): f()\nf()");
    assert_eq!(runaway.status, Some(1));
    assert!(runaway.stderr.ends_with("RecursionError: maximum recursion depth exceeded\n"), "{}", runaway.stderr);
}

#[test]
fn an_interrupt_stops_a_hot_loop() {
    let source = "n = 0\nwhile True:\n    n += 1\n    if n == 100_000: print(end='.', flush=True)";
    let mut child = imugi().args(["-c", source]).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    // SAFETY: the call takes no pointers, and the child has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGINT));
    assert!(output.stderr.ends_with(b"KeyboardInterrupt\n"));
}

#[test]
fn reads_files_as_people_save_them() {
    assert_eq!(script("crlf.py", b"text = '''a\r\nb'''\r\nprint(repr(text))\r\n"), printed("'a\\nb'\n"));
    assert_eq!(script("bom.py", "\u{feff}print('é')".as_bytes()), printed("é\n"));
    assert_eq!(script("coded.py", b"# coding: cp1252\nprint('\x80')\n"), printed("€\n"));
    assert_eq!(script("이무기 é.py", b"print(__file__.rpartition('/')[2])"), printed("이무기 é.py\n"));
    assert!(
        script("uncoded.py", b"print('\xe9')\n").stderr.contains("SyntaxError: Non-UTF-8 code starting with '\\xe9'")
    );
}

#[test]
fn shuts_down_in_order() {
    let source = "import atexit
class Noisy:
    def __del__(self): print('finalised')
noisy = Noisy()
unclosed = open('kept.txt', 'w')
unclosed.write('kept')
atexit.register(print, 'atexit')";
    let folder = folder_with(&[]);
    assert_eq!(run(imugi().args(["-c", source]).current_dir(&folder)), printed("atexit\nfinalised\n"));
    assert_eq!(fs::read_to_string(folder.path().join("kept.txt")).unwrap(), "kept");
}

#[test]
fn a_script_shadows_the_library() {
    let folder = folder_with(&[("random.py", b"print('own')"), ("main.py", b"import random")]);
    assert_eq!(run(imugi().arg(folder.path().join("main.py"))), printed("own\n"));
}

#[test]
fn the_library_works_with_or_without_a_cache() {
    let source = "import inspect, os, shlex; print(os.path.exists(shlex.__file__), inspect.getsource(shlex.join)[:8])";
    assert_eq!(command(source), printed("True def join\n"));
    let homeless = run(imugi().args(["-c", source]).env_remove("XDG_CACHE_HOME").env("HOME", "/missing/home"));
    assert_eq!(homeless, printed("False def join\n"));
}

#[test]
fn the_hash_seed_gives_cpythons_hashes() {
    let hash = |seed| run(imugi().args(["-c", "print(hash('imugi'))"]).env("PYTHONHASHSEED", seed));
    assert_eq!(hash("42"), printed("3374363974520578739\n"));
    assert_ne!(hash("random"), hash("random"));
}

#[test]
fn warns_of_mixing_bytes_and_text_on_request() {
    let mixed = |option| run(imugi().args([option, "-c", "print(b'a' == 'a')"]));
    assert_eq!(mixed("-I"), printed("False\n"));
    assert!(mixed("-b").stderr.starts_with("<string>:1: BytesWarning: Comparison between bytes and string\n"));
    assert_eq!(mixed("-bb").status, Some(1));
}

#[test]
fn reads_options_and_variables() {
    let source = "import os, sys; print(os.cpu_count(), sys.flags.optimize, sys.get_int_max_str_digits())";
    let variables = [("PYTHONOPTIMIZE", "2"), ("PYTHONINTMAXSTRDIGITS", "700")];
    assert_eq!(run(imugi().envs(variables).args(["-X", "cpu_count=7", "-c", source])), printed("7 2 700\n"));
    assert_eq!(run(imugi().envs(variables).args(["-EXcpu_count=3", "-c", source])), printed("3 0 4300\n"));
}

/// CPython crashes on these, so they cannot be among the programs.
#[test]
fn refuses_bytecode_that_would_use_a_null() {
    let source = "
import dis
def unbound():
    if unbound is None:
        x = 1
    return x
def empty():
    return -None
for function, old, new in (unbound, 'LOAD_FAST_CHECK', 'LOAD_FAST'), (empty, 'LOAD_CONST', 'PUSH_NULL'):
    code = bytearray(function.__code__.co_code)
    code[[each.offset for each in dis.get_instructions(function) if each.opname == old][-1]] = dis.opmap[new]
    function.__code__ = function.__code__.replace(co_code=bytes(code))
    try:
        function()
    except SystemError as error:
        print(error)
";
    let expected = ["unbound", "empty"].map(|name| format!("malformed bytecode in {name}: an operand may be null\n"));
    assert_eq!(command(source), printed(&expected.concat()));
}
