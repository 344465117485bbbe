//! What the fuzz targets share.

/// Lets a dependency's panic unwind to `pipeline::guard`, as it does in the product. Any other is still a crash.
pub fn forgive_dependencies() {
    let crash = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("/registry/src/")) {
            crash(panic);
        }
    }));
}
