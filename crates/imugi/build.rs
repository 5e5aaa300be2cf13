//! Exports the C ABI from the executable, where extension modules look for it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for pattern in ["Py*", "_Py*"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={pattern}");
    }
}
