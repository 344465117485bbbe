//! Staging, streams and temporary space.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::sync::Arc;

use tabgrid_core::{Blob, Bytes, Output, Result};
use tabgrid_storage::faults::{self, Mode};
use tabgrid_storage::{LocalCopy, Staging, Stream, TempDir, TempFile, clean_up, unpacked};

use crate::{Place, all};

fn write(place: &Place, name: &str, replace: bool, parts: &[&str]) -> Result<()> {
    let staging = Staging::begin(&place.location(name), replace, &place.context)?;
    let stream = Stream::create(&Output { name: name.into(), staged: Some(staging.path().into()) })?;
    parts.iter().try_for_each(|part| stream.write(&stream.pack(part.as_bytes().to_vec())?))?;
    stream.finish()?;
    staging.commit()
}

fn write_folder(place: &Place) -> Result<()> {
    let staging = Staging::begin(&place.location("out"), true, &place.context)?;
    fs::create_dir(staging.path())?;
    fs::write(staging.path().join("new"), "new")?;
    staging.commit()
}

#[test]
fn an_output_is_whole_or_absent_after_a_fault_at_any_call() {
    let before: [&[(&str, &[u8])]; 3] = [&[], &[("out", b"old")], &[("out/old", b"old")]];
    let jobs: [fn(&Place) -> Result<()>; 2] = [|place| write(place, "out", true, &["new"]), write_folder];
    for (files, job) in before.iter().flat_map(|files| jobs.map(|job| (files, job))) {
        let done = Place::with(files);
        let (result, calls) = faults::count(done.root(), || job(&done));
        result.unwrap();
        for (at, mode) in (0..calls).flat_map(|at| Mode::ALL.map(|mode| (at, mode))) {
            let place = Place::with(files);
            let (result, _) = faults::fail_at(place.root(), at, mode, || job(&place));
            clean_up(&place.path("out"), &place.context).unwrap();
            assert_eq!(place.tree(), if result.is_ok() { done.tree() } else { Place::with(files).tree() }, "call {at}");
        }
    }
}

#[test]
fn an_existing_target_is_refused_even_if_it_appears_late() {
    let place = Place::with(&[]);
    let late = Staging::begin(&place.location("out"), false, &place.context).unwrap();
    fs::write(late.path(), "late").unwrap();
    write(&place, "out", false, &["first"]).unwrap();
    assert!(late.path().exists(), "a live run's staging is left alone");
    for error in [late.commit().unwrap_err(), write(&place, "out", false, &["again"]).unwrap_err()] {
        assert!(error.way_out().unwrap().contains("--overwrite"));
    }
    assert_eq!(place.tree(), Place::with(&[("out", b"first")]).tree());
}

#[test]
fn replacing_keeps_permissions_and_follows_links() {
    let place = Place::with(&[("real/data", b"old")]);
    fs::set_permissions(place.path("real/data"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real/data", place.path("link")).unwrap();
    write(&place, "link", true, &["new"]).unwrap();
    assert!(place.path("link").is_symlink());
    assert_eq!(fs::read(place.path("real/data")).unwrap(), b"new");
    assert_eq!(fs::metadata(place.path("real/data")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_name_of_the_greatest_length_can_be_written() {
    let (place, name) = (Place::with(&[]), "n".repeat(255));
    write(&place, &name, false, &["x"]).unwrap();
    assert_eq!(place.names(), [name]);
}

#[test]
fn a_pipe_is_written_and_read_through_and_never_replaced() {
    let place = Place::with(&[]);
    assert!(std::process::Command::new("mkfifo").arg(place.path("pipe")).status().unwrap().success());
    std::thread::scope(|scope| {
        scope.spawn(|| write(&place, "pipe", true, &["through"]).unwrap());
        assert_eq!(all(&*place.file("pipe")), b"through");
    });
    assert!(fs::metadata(place.path("pipe")).unwrap().file_type().is_fifo());
}

#[test]
fn a_folder_hides_and_sweeps_the_staging_inside_it() {
    let place = Place::with(&[("s/a", b""), ("s/.b.tabgrid-staging-0/b", b"dead")]);
    let _live = Staging::begin(&place.location("s/c"), false, &place.context).unwrap();
    assert_eq!(place.folder("s").list("").unwrap().len(), 1);
    assert_eq!(place.names(), ["s", "s/.c.tabgrid-staging-0", "s/a"]);
}

#[test]
fn data_set_aside_by_a_killed_replacement_comes_back() {
    let place =
        Place::with(&[(".s.tabgrid-staging-0/.tabgrid-previous/s/a", b"old"), (".s.tabgrid-staging-0/s/a", b"")]);
    assert_eq!(place.folder("s").get("a").unwrap().unwrap(), "old");
    assert_eq!(place.names(), ["s", "s/a"]);
}

#[test]
fn packed_streams_read_back_and_fail_when_cut() {
    let read = |blob| unpacked(blob).and_then(|reader| Ok(reader.bytes().collect::<Result<Vec<u8>, _>>()?));
    let place = Place::with(&[]);
    for name in ["a.gz", "a.ZST"] {
        write(&place, name, true, &[]).unwrap();
        assert!(place.file(name).size() > 0 && read(place.file(name)).unwrap().is_empty());
        write(&place, name, true, &["one\n"]).unwrap();
        let first_member = place.file(name).size() as usize;
        write(&place, name, true, &["one\n", "", "two\n"]).unwrap();
        assert_eq!(read(place.file(name)).unwrap(), b"one\ntwo\n");
        let packed = Bytes::from(all(&*place.file(name)));
        for cut in (4..packed.len()).filter(|&cut| cut != first_member) {
            assert!(read(Arc::new(packed.slice(..cut))).is_err(), "{name} cut at {cut}");
        }
    }
}

#[test]
fn temporary_space_leaves_nothing_and_sweeps_a_killed_runs() {
    let place = Place::with(&[]);
    faults::fail_at(place.root(), 1, Mode::Killed, || drop(TempDir::create(&place.context).unwrap()));
    assert_eq!(place.names().len(), 1);
    let file = TempFile::create(&place.context).unwrap();
    assert_eq!([file.append(b"ab").unwrap(), file.append(b"cd").unwrap()], [0, 2]);
    let copy = LocalCopy::of(&(Arc::new(file) as Arc<dyn Blob>), &place.context).unwrap();
    drop(TempDir::create(&place.context).unwrap());
    assert_eq!(fs::read(copy.path()).unwrap(), b"abcd");
    drop(copy);
    assert!(place.names().is_empty());
}
