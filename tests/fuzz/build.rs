//! The checker, the tiny thresholds and the poison in free blocks exist only under `cfg(test)`.

fn main() {
    println!("cargo::rustc-cfg=test");
}
