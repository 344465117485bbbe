//! Links the program for a quick start on Linux, since `info` or `append` on a small file takes only milliseconds.
//!
//! A position-independent program has some 300,000 pointers to patch each time that it starts, so it gets a fixed
//! address. The price is that its own code is not placed at random.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let [target, host] = ["TARGET", "HOST"].map(|name| std::env::var(name).unwrap_or_default());
    if !target.ends_with("linux-gnu") {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // Blosc's Snappy needs a few functions of the C++ library, and loading the shared one is a fifth of the start.
    let answer = Command::new("cc").arg("-print-file-name=libstdc++.a").output();
    let archive = answer.map(|answer| String::from_utf8_lossy(&answer.stdout).trim().to_owned()).unwrap_or_default();
    if let Some(folder) = Path::new(&archive).parent().filter(|folder| target == host && folder.is_absolute()) {
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static:-bundle=stdc++");
    }
}
