//! Editors and readers at the same time.

use std::fs::{self, File};
use std::sync::atomic::Ordering;
use std::thread;

use tabgrid_core::{Blob, ErrorKind};
use tabgrid_storage::{Lock, Staging, SyncedFile, Transaction};

use crate::edits::{GROW, STORE};
use crate::{Place, all};

const OVERTAKEN: ErrorKind = ErrorKind::Io(std::io::ErrorKind::ResourceBusy);

#[test]
fn threads_take_turns_even_when_an_edit_replaces_the_file() {
    let place = Place::with(&[("n", b"")]);
    let add_one = |by_rename: bool| {
        let lock = Lock::acquire(&place.path("n"), &place.context).unwrap();
        let old = all(&*place.file("n"));
        if by_rename {
            let staging = Staging::begin(&place.location("n"), true, &place.context).unwrap();
            fs::write(staging.path(), [&old[..], b"x"].concat()).unwrap();
            staging.commit().unwrap();
        } else {
            let transaction = Transaction::begin(lock.path(), &place.context).unwrap();
            transaction.file("").unwrap().write_at(old.len() as u64, b"x").unwrap();
            transaction.commit().unwrap();
        }
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..25).for_each(|round| add_one(round % 2 == 0)));
        }
    });
    assert!(place.tree() == Place::with(&[("n", &[b'x'; 100])]).tree());
}

#[test]
fn a_reader_sees_one_state_or_an_error() {
    const SIZE: usize = 3 << 20;
    let place = Place::with(&[("t", &vec![0; SIZE])]);
    thread::scope(|scope| {
        let editor = scope.spawn(|| {
            for round in 1..15 {
                let lock = Lock::acquire(&place.path("t"), &place.context).unwrap();
                let transaction = Transaction::begin(lock.path(), &place.context).unwrap();
                transaction.file("").unwrap().write_at(0, &vec![round; SIZE]).unwrap();
                transaction.commit().unwrap();
            }
        });
        while !editor.is_finished() {
            match place.file("t").read_ranges(&[0..1, SIZE as u64 - 1..SIZE as u64]) {
                Ok(ends) => assert_eq!(ends[0], ends[1]),
                Err(error) => assert_eq!(error.kind(), OVERTAKEN),
            }
        }
    });
}

#[test]
fn an_open_handle_blocks_no_edit_and_fails_after_one() {
    let place = (GROW.build)();
    let handle = place.file("t");
    (GROW.edit)(&place).unwrap();
    assert_eq!(handle.read(0..4).unwrap_err().kind(), OVERTAKEN);

    let place = (STORE.build)();
    let handle = place.folder("s");
    (STORE.edit)(&place).unwrap();
    for key in ["c/0", "c/1", "d/e/2"] {
        assert_eq!(handle.get(key).unwrap_err().kind(), OVERTAKEN, "{key}");
    }
}

#[test]
fn another_program_waits_for_a_reader_only_until_it_pauses() {
    let place = Place::with(&[("t", b"old")]);
    let (handle, theirs) = (place.file("t"), File::open(place.path("t")).unwrap());
    for _ in 0..2 {
        while theirs.try_lock().is_ok() {
            theirs.unlock().unwrap();
            assert_eq!(all(&*handle), b"old");
        }
        // This returns although the handle lives.
        theirs.lock().unwrap();
    }
}

#[test]
fn a_handle_on_a_replaced_folder_fails() {
    let place = Place::with(&[("s/a", b"old"), ("new/a", b"new")]);
    let handle = place.folder("s");
    let staging = Staging::begin(&place.location("s"), true, &place.context).unwrap();
    fs::rename(place.path("new"), staging.path()).unwrap();
    staging.commit().unwrap();
    assert_eq!(handle.get("a").unwrap_err().kind(), OVERTAKEN);
}

#[test]
fn an_editor_may_go_on_reading_its_target() {
    let place = Place::with(&[("t", b"old")]);
    let before = place.file("t");
    let lock = Lock::acquire(&place.path("t"), &place.context).unwrap();
    let during = place.file("t");
    let elsewhere = thread::scope(|scope| scope.spawn(|| place.file("t")).join().unwrap());
    let file = SyncedFile::open(lock.path()).unwrap();
    file.write_at(file.size(), b" new").unwrap();
    assert_eq!([all(&*before), all(&*during), all(&file)], [&b"old"[..], b"old", b"old new"]);
    assert_eq!(elsewhere.read(0..3).unwrap_err().kind(), OVERTAKEN);
}

#[test]
fn waiting_for_another_programs_lock_can_be_stopped() {
    let place = Place::with(&[("t", b"")]);
    place.context.stop.store(true, Ordering::Relaxed);
    let theirs = File::open(place.path("t")).unwrap();
    let open = || tabgrid_storage::open(&place.location("t"), &place.context).err().map(|error| error.kind());
    let edit = || Lock::acquire(&place.path("t"), &place.context).err().map(|error| error.kind());
    theirs.lock_shared().unwrap();
    assert_eq!((open(), edit()), (None, Some(ErrorKind::Interrupted)));
    theirs.lock().unwrap();
    assert_eq!((open(), edit()), (Some(ErrorKind::Interrupted), Some(ErrorKind::Interrupted)));
    theirs.unlock().unwrap();
    assert_eq!((open(), edit()), (None, None));
}

#[test]
fn a_url_cannot_be_edited() {
    let error = Lock::acquire("s3://key:secret@bucket/a".as_ref(), &Place::with(&[]).context).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Refused);
    assert!(error.to_string().starts_with("s3://bucket/a: "));
}
