//! Links the program for a quick start on Linux, since `info` or `append` on a small file takes only milliseconds.
//!
//! A position-independent program has some 300,000 pointers to patch each time that it starts, so it gets a fixed
//! address. The price is that its own code is not placed at random.

use std::path::Path;
use std::process::Command;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// Whether an empty program links with `argument`, by the linker and flags of this build.
fn links_with(argument: &str) -> bool {
    let (folder, flags) = (variable("OUT_DIR"), variable("CARGO_ENCODED_RUSTFLAGS"));
    let source = Path::new(&folder).join("empty.rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).args(["--out-dir", &folder, "--target", &variable("TARGET"), &format!("-Clink-arg={argument}")]);
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(std::env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    std::fs::write(&source, "fn main() {}").and_then(|()| rustc.output()).is_ok_and(|it| it.status.success())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=startup.ld");
    let [target, host] = ["TARGET", "HOST"].map(variable);
    if !target.ends_with("linux-gnu") {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    let script = format!("-T{}/startup.ld", variable("CARGO_MANIFEST_DIR"));
    if links_with(&script) {
        println!("cargo::rustc-link-arg-bins={script}");
    }
    // Blosc's Snappy needs a few functions of the C++ library, and loading the shared one is a fifth of the start.
    // The unwinder is another file to load.
    ["stdc++", "gcc_eh"].into_iter().filter(|_| target == host).for_each(link_statically);
}

/// Where the C compiler has no archive of the library, the shared one is used.
fn link_statically(library: &str) {
    let answer = Command::new("cc").arg(format!("-print-file-name=lib{library}.a")).output();
    let archive = answer.map(|answer| String::from_utf8_lossy(&answer.stdout).trim().to_owned()).unwrap_or_default();
    if let Some(folder) = Path::new(&archive).parent().filter(|folder| folder.is_absolute()) {
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static:-bundle={library}");
    }
}
