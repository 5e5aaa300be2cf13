//! Links the executable so that it starts quickly, and exports the C ABI from it.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=hot-functions.txt");
    for pattern in ["Py*", "_Py*"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={pattern}");
    }
    // At a fixed address there is nothing to relocate, which would otherwise dirty a megabyte of tables in every run.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // The unwinder only prints backtraces, and is not worth loading a library for.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // The kernel maps code 64 KB at a time, so the functions that most programs run are put side by side, and the rest
    // sorted by the execution profile. A linker that the user has chosen may not have these options.
    let is_lld = env::var("TARGET").unwrap() == "x86_64-unknown-linux-gnu"
        && env::var_os("RUSTC_LINKER").is_none()
        && !env::var("CARGO_ENCODED_RUSTFLAGS").unwrap().contains("link");
    if is_lld {
        let order = std::path::absolute("hot-functions.txt").unwrap();
        println!("cargo::rustc-link-arg-bins=-Wl,-z,keep-text-section-prefix,--no-warn-symbol-ordering");
        println!("cargo::rustc-link-arg-bins=-Xlinker");
        println!("cargo::rustc-link-arg-bins=--symbol-ordering-file={}", order.display());
    }
}
