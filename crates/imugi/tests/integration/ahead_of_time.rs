//! Machine code from one run, used in another.

use std::fs;

use tempfile::TempDir;

use crate::{Outcome, imugi, run};

const PROGRAM: &str = "
import sys
for _ in range(int(sys.argv[1])):
    kept = type('Padding', (), {})()
    setattr(kept, f'moves_every_shape_{_}', 0)
class Point:
    def __init__(self, x): self.x = x
    def scaled(self): return Point(self.x * FACTOR)
def total(step):
    result = 0
    for number in range(20_000):
        result += Point(number * step).scaled().x
    return result
FACTOR = int(sys.argv[2])
print(total(eval(sys.argv[3])))
";

struct Trained(TempDir);

impl Trained {
    fn new() -> Trained {
        let trained = Trained(TempDir::new().unwrap());
        fs::write(trained.0.path().join("app.py"), PROGRAM).unwrap();
        assert_eq!(trained.run("record", ["0", "2", "1"]).stdout, "399980000\n");
        trained
    }

    fn run(&self, verb: &str, arguments: [&str; 3]) -> Outcome {
        let options = [&format!("-Xaot-{verb}=hot.o"), "-Xjit-stats", "app.py"];
        run(imugi().current_dir(self.0.path()).args(options).args(arguments))
    }
}

#[test]
fn saved_code_is_bound_to_this_runs_classes_and_shapes() {
    let trained = Trained::new();
    let Outcome { stdout, stderr, .. } = trained.run("load", ["7", "2", "3"]);
    assert_eq!(stdout, "1199940000\n");
    assert!(stderr.contains("JIT compilations: 0 ") && stderr.contains(" bound; 0 attempts"), "{stderr}");
    let listing = |name| fs::read_to_string(trained.0.path().join(name)).unwrap();
    assert!(listing("hot.ir").contains("= type.Point") && listing("hot.s").contains("; Point.scaled (app.py:8)"));
}

#[test]
fn results_do_not_depend_on_training() {
    let trained = Trained::new();
    let cases =
        [("5", "1", "999950000\n"), ("2", "0.5", "199990000.0\n"), ("2", "10**15", "399980000000000000000000\n")];
    for (factor, step, expected) in cases {
        assert_eq!(trained.run("load", ["0", factor, step]).stdout, expected);
    }
}

#[test]
fn another_kind_of_file_is_refused() {
    let trained = Trained::new();
    fs::write(trained.0.path().join("hot.o"), "text").unwrap();
    let outcome = trained.run("load", ["0", "2", "1"]);
    assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""));
    assert!(outcome.stderr.starts_with("imugi: cannot load machine code: it is not an object file"));
}
