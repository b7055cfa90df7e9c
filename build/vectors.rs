//! Sets `cfg(vectors)` when `HONGYAN_VECTORS` names a folder of other projects' test vectors.
//!
//! Those files are not ours to ship, so the tests that read them report as ignored without them.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-env-changed=HONGYAN_VECTORS");
    println!("cargo::rustc-check-cfg=cfg(vectors)");
    let Some(folder) = std::env::var_os("HONGYAN_VECTORS").filter(|folder| !folder.is_empty()) else {
        return;
    };
    // Cargo runs this in `crates/NAME`, but a relative path is meant from the repository's root.
    let manifest = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
    let vectors = Path::new(&manifest).join("../..").join(folder).join("protocols/vectors");
    if vectors.is_dir() {
        println!("cargo::rustc-cfg=vectors");
        println!("cargo::rustc-env=HONGYAN_VECTORS_FOLDER={}", vectors.display());
    }
}
