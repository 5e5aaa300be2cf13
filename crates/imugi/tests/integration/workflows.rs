//! Everyday work, done as a new user would. Each script in `tests/workflows` drives the executable, and asserts.

use std::path::Path;

use crate::{imugi, run};

fn check(name: &str) {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/workflows").join(name);
    let home = tempfile::tempdir().unwrap();
    let outcome = run(imugi().arg(script).env("HOME", home.path()).current_dir(home.path()));
    assert!(outcome.status == Some(0) && outcome.stdout.ends_with("done\n"), "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn pip_installs_into_a_virtual_environment() {
    check("installing.py");
}

#[test]
fn the_repl_works_in_a_terminal() {
    check("repl.py");
}

#[test]
fn several_first_runs_share_one_library() {
    check("first_runs.py");
}

#[test]
fn a_built_program_runs_without_its_sources() {
    check("building.py");
}

#[test]
fn a_failed_build_names_the_place_and_keeps_the_output() {
    check("building_errors.py");
}

#[test]
fn functions_are_explained() {
    check("explaining.py");
}

#[test]
fn programs_are_profiled() {
    check("profiling.py");
}

#[test]
fn the_imugi_module_describes_functions_and_objects() {
    check("inspecting.py");
}

#[test]
fn the_report_page_works_in_a_browser() {
    check("report_page.py");
}

#[test]
fn a_trained_build_uses_its_machine_code() {
    check("building_trained.py");
}

#[test]
fn limits_end_in_the_right_exception() {
    check("limits.py");
}
