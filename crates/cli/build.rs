//! Links the program at a fixed address on Linux.
//!
//! A position-independent one has some 300,000 pointers to patch each time that it starts, which takes
//! longer than `info` or `append` on a small file. The price is that its own code is not placed at random.

fn main() {
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
