//! Runs every `tests/**/NAME.py` that has a `NAME.out`, in each mode of the JIT.

use std::path::{Path, PathBuf};

use crate::{imugi, run};

fn find_programs(folder: &Path, programs: &mut Vec<PathBuf>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            find_programs(&path, programs);
        } else if path.extension() == Some("py".as_ref()) && path.with_extension("out").exists() {
            programs.push(path);
        }
    }
}

/// Runs each program with each set of options in turn.
fn check_programs(runs: &[&[&str]], variables: &[(&str, &str)]) {
    let mut programs = Vec::new();
    find_programs(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").canonicalize().unwrap(), &mut programs);
    assert!(!programs.is_empty());
    programs.sort();
    let runs = programs.iter().flat_map(|program| runs.iter().map(move |options| (program, options)));
    let failures = runs.filter_map(|(program, options)| {
        let outcome = run(imugi()
            .envs(variables.iter().copied())
            .args(*options)
            .arg(program)
            .current_dir(program.parent().unwrap()));
        let expected = std::fs::read_to_string(program.with_extension("out")).unwrap();
        let difference = outcome.stdout.lines().zip(expected.lines()).find(|(printed, expected)| printed != expected);
        (outcome.stdout != expected || outcome.status != Some(0)).then(|| {
            let (program, status, stderr) = (program.display(), outcome.status, &outcome.stderr);
            format!("{program}: status {status:?}, first (printed, expected) to differ: {difference:?}\n{stderr}")
        })
    });
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn without_the_jit() {
    check_programs(&[&["-X", "jit=off"]], &[]);
}

#[test]
fn with_default_settings() {
    check_programs(&[&[]], &[]);
}

#[test]
fn with_the_eager_jit() {
    check_programs(&[&["-X", "jit=eager"]], &[]);
}

#[test]
fn with_hasty_speculation_and_then_with_its_code_saved() {
    let folder = tempfile::TempDir::new().unwrap();
    let [record, load] = ["record", "load"].map(|verb| format!("-Xaot-{verb}={}/hot.o", folder.path().display()));
    check_programs(&[&[], &[&record], &[&load]], &[("IMUGI_JIT_THRESHOLD", "3")]);
}

#[test]
fn under_each_kind_of_stress() {
    check_programs(
        &[&["-Xstress=deopt"], &["-Xstress=collect"], &["-Xstress=expose"]],
        &[("IMUGI_JIT_THRESHOLD", "3")],
    );
}
