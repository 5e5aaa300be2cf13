//! Links the executable so that it starts quickly, and exports the C ABI from it.

use std::path::PathBuf;
use std::{env, fs};

/// The kernel maps code 64 KB at a time, so the functions that most programs run are put side by side.
fn layout_script() -> String {
    let functions = fs::read_to_string("hot-functions.txt").unwrap();
    let groups = functions.split("\n\n").map(|group| {
        let names = group.lines().filter(|line| !line.starts_with('#'));
        let sections: String =
            names.map(|name| format!(".text.{name} .text.hot.{name} .text.unlikely.{name}\n")).collect();
        format!("*({sections})\n")
    });
    let listed: String = groups.collect();
    // The compiler sorts the other functions into sections by the execution profile.
    let sections = format!(".text.hot : {{ {listed} *(.text.hot.*) }} .text.unlikely : {{ *(.text.unlikely.*) }}");
    format!("SECTIONS {{ {sections} }} INSERT BEFORE .text;")
}

fn main() {
    println!("cargo::rerun-if-changed=hot-functions.txt");
    for pattern in ["Py*", "_Py*"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={pattern}");
    }
    // At a fixed address there is nothing to relocate, which would otherwise dirty a megabyte of tables in every run.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // The unwinder only prints backtraces, and is not worth loading a library for.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // A linker that the user has chosen may not read scripts.
    if env::var_os("RUSTC_LINKER").is_none() && !env::var("CARGO_ENCODED_RUSTFLAGS").unwrap().contains("link") {
        let script = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("layout.ld");
        fs::write(&script, layout_script()).unwrap();
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
}
