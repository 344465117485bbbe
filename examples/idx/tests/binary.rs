use std::process::Command;

/// The exit status, and all that it printed.
fn run(folder: &std::path::Path, line: &str) -> std::io::Result<(Option<i32>, String)> {
    let done =
        Command::new(env!("CARGO_BIN_EXE_tabgrid-with-idx")).args(line.split(' ')).current_dir(folder).output()?;
    Ok((done.status.code(), String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned()))
}

#[test]
fn the_binary_has_the_new_format_and_names_those_left_out() -> tabgrid_core::Result<()> {
    let folder = tabgrid_storage::TempDir::create(&tabgrid_core::Context::with_memory(1 << 20))?;
    std::fs::write(folder.path().join("a.idx"), [0, 0, 8, 1, 0, 0, 0, 3, 7, 5, 7])?;
    assert_eq!(run(folder.path(), "dedup a.idx - --to csv --quiet")?, (Some(0), "data\n7\n5\n".into()));
    let (status, message) = run(folder.path(), "convert a.idx a.h5")?;
    assert!(status == Some(2) && message.contains("cargo feature `hdf5`"), "{message}");
    Ok(())
}
