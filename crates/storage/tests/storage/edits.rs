//! Transactions and journal-free steps, stopped at every call.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};

use proptest::prelude::*;
use tabgrid_core::{Blob, Result};
use tabgrid_storage::faults::{self, Mode};
use tabgrid_storage::{Lock, Transaction, clean_up, replace_file};

use crate::{Place, Tree, all, pattern};

pub struct Case {
    pub build: fn() -> Place,
    pub targets: &'static [&'static str],
    pub edit: fn(&Place) -> Result<()>,
}

fn transact(place: &Place, name: &str, edit: impl FnOnce(&Transaction) -> Result<()>) -> Result<()> {
    let lock = Lock::acquire(&place.path(name), &place.context)?;
    let transaction = Transaction::begin(lock.path(), &place.context)?;
    edit(&transaction)?;
    transaction.commit()
}

fn one_file() -> Place {
    Place::with(&[("t", &pattern(30_000, 0))])
}

pub const GROW: Case = Case {
    build: one_file,
    targets: &["t"],
    edit: |place| {
        transact(place, "t", |transaction| {
            let file = transaction.file("")?;
            file.write_at(10, b"header")?;
            file.write_at(5_000, &pattern(15_000, 1))?;
            file.append(&pattern(20_000, 2)).map(drop)
        })
    },
};

pub const SHRINK: Case = Case {
    build: one_file,
    targets: &["t"],
    edit: |place| {
        transact(place, "t", |transaction| {
            transaction.file("")?.set_len(100)?;
            transaction.file("")?.write_at(9_000, b"end")
        })
    },
};

pub const STORE: Case = Case {
    build: || {
        Place::with(&[("s/meta", b"old"), ("s/c/0", b"zero"), ("s/c/1", b"one"), ("s/shard", &pattern(9_000, 0))])
    },
    targets: &["s"],
    edit: |place| {
        transact(place, "s", |transaction| {
            transaction.put("c/0", b"ZERO")?;
            transaction.remove("c/1")?;
            transaction.remove("c/never")?;
            transaction.put("d/e/2", b"two")?;
            transaction.file("shard")?.write_at(8_000, &pattern(9_000, 3))?;
            transaction.put("meta", b"new")
        })
    },
};

pub const MANY: Case = Case {
    build: || Place::with(&[("a", b"a a"), ("x/b", b"b b"), ("y/c", b"c"), ("y/same", b"same")]),
    targets: &["a", "x/b", "y/c", "y/same"],
    edit: |place| {
        let paths = MANY.targets.iter().map(|name| place.path(name)).collect::<Vec<_>>();
        let _locks = paths.iter().map(|path| Lock::acquire(path, &place.context)).collect::<Result<Vec<_>>>()?;
        let transaction = Transaction::begin_many(&paths, &place.context)?;
        transaction.put(&place.location("a"), b"a")?;
        let staging = tabgrid_storage::Staging::begin(&place.location("x/b"), true, &place.context)?;
        fs::write(staging.path(), "b")?;
        transaction.replace_with(&place.location("x/b"), staging.path())?;
        transaction.file(&place.location("y/c"))?.append(b" c")?;
        transaction.commit()
    },
};

pub const CASES: [Case; 4] = [GROW, SHRINK, STORE, MANY];

impl Case {
    /// The old files, the new files, and the number of calls between them.
    pub fn outcomes(&self) -> (Tree, Tree, usize) {
        let place = (self.build)();
        let old = place.tree();
        let (result, calls) = faults::count(place.root(), || (self.edit)(&place));
        result.unwrap();
        assert!(old != place.tree() && !place.names().concat().contains("tabgrid"));
        (old, place.tree(), calls)
    }

    pub fn stopped(&self, at: usize, mode: Mode) -> (Place, Result<()>) {
        let place = (self.build)();
        let (result, _) = faults::fail_at(place.root(), at, mode, || (self.edit)(&place));
        (place, result)
    }

    /// The state after the first kill that leaves the file `t` changed.
    fn half_done(&self, mode: Mode) -> Place {
        let (old, _, calls) = self.outcomes();
        (0..calls).map(|at| self.stopped(at, mode).0).find(|place| place.tree()["t"] != old["t"]).unwrap()
    }

    fn open_all(&self, place: &Place) {
        self.targets.iter().for_each(|name| drop(place.open(name)));
    }
}

#[test]
fn a_store_gets_every_kind_of_change() {
    let (_, new, _) = STORE.outcomes();
    let shard = [&pattern(8_000, 0)[..], &pattern(9_000, 3)].concat();
    let expected = Place::with(&[("s/meta", b"new"), ("s/c/0", b"ZERO"), ("s/d/e/2", b"two"), ("s/shard", &shard)]);
    assert!(new == expected.tree());
}

#[test]
fn an_error_at_any_call_means_the_old_data_and_success_the_new() {
    for case in CASES {
        let (old, new, calls) = case.outcomes();
        for at in 0..calls {
            let (place, result) = case.stopped(at, Mode::Error);
            if result.is_ok() {
                case.open_all(&place);
            }
            assert!(&place.tree() == if result.is_ok() { &new } else { &old }, "call {at}: {:?}", place.names());
        }
    }
}

#[test]
fn a_kill_at_any_call_is_recovered_through_any_target() {
    for (case, mode) in CASES.iter().flat_map(|case| [(case, Mode::Killed), (case, Mode::Torn)]) {
        let (old, new, calls) = case.outcomes();
        for (at, first) in (0..calls).flat_map(|at| case.targets.iter().take(3).map(move |first| (at, first))) {
            let (place, result) = case.stopped(at, mode);
            place.open(first);
            let mut data = place.tree();
            data.retain(|name, _| !name.contains("tabgrid"));
            assert!(data == new || (data == old && result.is_err()), "call {at}");
            case.open_all(&place);
            assert!(place.tree() == data, "call {at}: {:?}", place.names());
            assert!(!place.notes.0.lock().contains("another program"), "call {at}");
        }
    }
}

#[test]
fn a_recovery_that_is_killed_can_be_repeated() {
    for case in CASES {
        let (old, new, calls) = case.outcomes();
        for at in 0..calls {
            for again in 0.. {
                let (place, _) = case.stopped(at, Mode::Torn);
                let recover = || clean_up(&place.path(case.targets[0]), &place.context);
                let (_, made) = faults::fail_at(place.root(), again, Mode::Torn, recover);
                case.open_all(&place);
                assert!([&old, &new].contains(&&place.tree()), "calls {at} and {again}: {:?}", place.names());
                if made <= again {
                    break;
                }
            }
        }
    }
}

#[test]
fn another_programs_later_work_is_never_undone() {
    let changes: [fn(&Place); 5] = [
        |place| OpenOptions::new().append(true).open(place.path("t")).unwrap().write_all(b"1,2\n").unwrap(),
        |place| OpenOptions::new().write(true).open(place.path("t")).unwrap().write_all_at(b"\xff", 12).unwrap(),
        |place| OpenOptions::new().write(true).open(place.path("t")).unwrap().write_all_at(b"\xff", 30_001).unwrap(),
        |place| fs::write(place.path("t"), pattern(40_000, 9)).unwrap(),
        |place| fs::write(place.path("t"), "short").unwrap(),
    ];
    for (change, mode) in changes.iter().flat_map(|change| [(change, Mode::Killed), (change, Mode::Torn)]) {
        let place = GROW.half_done(mode);
        change(&place);
        let theirs = fs::read(place.path("t")).unwrap();
        assert!(all(&*place.file("t")) == theirs);
        assert_eq!(place.names(), ["t"]);
        assert!(place.notes.0.lock().contains("another program has changed it"));
    }
}

#[test]
fn a_chunk_that_another_program_replaced_stays() {
    let (_, _, calls) = STORE.outcomes();
    for at in 0..calls {
        let (place, _) = STORE.stopped(at, Mode::Killed);
        fs::write(place.path("theirs"), "theirs").unwrap();
        fs::rename(place.path("theirs"), place.path("s/c/0")).unwrap();
        assert_eq!(place.folder("s").get("c/0").unwrap().unwrap(), "theirs");
    }
}

#[test]
fn opening_part_of_a_store_recovers_the_store() {
    let (old, new, calls) = STORE.outcomes();
    for at in 0..calls {
        let (place, _) = STORE.stopped(at, Mode::Killed);
        place.open("s/c");
        let mut data = place.tree();
        data.retain(|name, _| !name.contains("tabgrid"));
        assert!(data == old || data == new, "call {at}");
    }
}

#[test]
fn a_torn_or_corrupt_journal_is_never_applied() {
    let journal = fs::read(GROW.half_done(Mode::Killed).path(".t.tabgrid-journal")).unwrap();
    for at in [0, 5, 18, 30, 70, journal.len() / 2, journal.len() - 1] {
        let mut flipped = journal.clone();
        flipped[at] ^= 1;
        for bad in [&journal[..at], &flipped] {
            let place = GROW.half_done(Mode::Killed);
            let before = fs::read(place.path("t")).unwrap();
            fs::write(place.path(".t.tabgrid-journal"), bad).unwrap();
            assert!(all(&*place.file("t")) == before);
            assert_eq!(place.names(), ["t"]);
        }
    }
}

#[test]
fn a_journal_of_a_later_version_is_refused_and_kept() {
    let place = Place::with(&[("t", b"data"), (".t.tabgrid-journal", b"tabgrid journal 2\nsomething else")]);
    let error = tabgrid_storage::open(&place.location("t"), &place.context).err().unwrap();
    assert!(error.cause().contains("newer tabgrid"));
    assert_eq!(place.names().len(), 2);
}

#[test]
fn pages_lost_in_a_power_cut_are_undone() {
    let place = GROW.half_done(Mode::Killed);
    OpenOptions::new().write(true).open(place.path("t")).unwrap().write_all_at(&[0; 4096], 32_768).unwrap();
    assert!(all(&*place.file("t")) == pattern(30_000, 0));
}

#[test]
fn a_journal_is_found_through_a_link_and_is_as_private_as_its_file() {
    let place = GROW.half_done(Mode::Killed);
    symlink("t", place.path("alias")).unwrap();
    assert!(all(&*place.file("alias")) == pattern(30_000, 0));

    fs::set_permissions(place.path("t"), fs::Permissions::from_mode(0o600)).unwrap();
    faults::fail_at(place.root(), 3, Mode::Killed, || (GROW.edit)(&place)).0.unwrap_err();
    assert_eq!(fs::metadata(place.path(".t.tabgrid-journal")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_edit_that_another_program_overtakes_is_refused() {
    let place = one_file();
    let result = transact(&place, "t", |transaction| {
        transaction.file("")?.append(b"ours")?;
        Ok(fs::write(place.path("t"), "theirs")?)
    });
    assert!(result.unwrap_err().cause().contains("another program"));
    assert!(place.tree() == Place::with(&[("t", b"theirs")]).tree());
}

#[test]
fn a_dropped_or_interrupted_transaction_leaves_nothing() {
    let place = (STORE.build)();
    let old = place.tree();
    let transaction = Transaction::begin(&place.path("s"), &place.context).unwrap();
    transaction.put("c/0", b"new").unwrap();
    transaction.file("shard").unwrap().append(&pattern(100_000, 1)).unwrap();
    drop(transaction);
    assert!(place.tree() == old);

    place.context.stop.store(true, std::sync::atomic::Ordering::Relaxed);
    assert_eq!((STORE.edit)(&place).unwrap_err().kind(), tabgrid_core::ErrorKind::Interrupted);
    assert!(place.tree() == old);
}

#[test]
fn a_key_cannot_leave_its_folder() {
    let place = Place::with(&[("s/a", b""), ("outside/b", b"")]);
    symlink("../outside", place.path("s/link")).unwrap();
    for key in ["../outside/b", "link/b", &place.location("outside/b")] {
        assert!(transact(&place, "s", |transaction| transaction.put(key, b"x")).is_err(), "{key}");
    }
    assert_eq!(fs::read(place.path("outside/b")).unwrap(), b"");
}

#[test]
fn replacing_a_file_is_whole_and_its_litter_is_found_from_the_store() {
    let case = Case {
        build: STORE.build,
        targets: &["s"],
        edit: |place| {
            let lock = Lock::acquire(&place.path("s"), &place.context)?;
            replace_file(&lock.path().join("c/0"), &pattern(10_000, 1))
        },
    };
    let (old, new, calls) = case.outcomes();
    for (at, mode) in (0..calls).flat_map(|at| Mode::ALL.map(|mode| (at, mode))) {
        let (place, _) = case.stopped(at, mode);
        case.open_all(&place);
        assert!([&old, &new].contains(&&place.tree()), "call {at}: {:?}", place.names());
    }
}

#[test]
fn an_edit_of_several_megabytes_commits_and_undoes() {
    let case = Case {
        build: || Place::with(&[("t", &pattern(2_500_000, 0))]),
        targets: &["t"],
        edit: |place| transact(place, "t", |transaction| transaction.file("")?.write_at(7, &pattern(4_000_000, 1))),
    };
    let (old, new, calls) = case.outcomes();
    assert!(new["t"] == Some([pattern(7, 0), pattern(4_000_000, 1)].concat()));
    let (place, _) = case.stopped(calls - 3, Mode::Torn);
    assert!(place.tree()["t"] != old["t"]);
    case.open_all(&place);
    assert!(place.tree() == old);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(100) })]

    #[test]
    fn an_edited_file_behaves_as_a_vector(steps in prop::collection::vec((0..4u8, 0..12_000usize, 0..5_000usize), 1..12)) {
        let mut model = pattern(8_000, 0);
        let place = Place::with(&[("t", &model)]);
        transact(&place, "t", |transaction| {
            let file = transaction.file("")?;
            for (seed, &(kind, at, length)) in steps.iter().enumerate() {
                let bytes = pattern(length + 1, seed + 1);
                match kind {
                    0 => {
                        model.resize(at, 0);
                        file.set_len(at as u64)?;
                    }
                    1 => {
                        assert_eq!(file.append(&bytes)?, model.len() as u64);
                        model.extend(bytes);
                    }
                    _ => {
                        model.resize(model.len().max(at + bytes.len()), 0);
                        model[at..][..bytes.len()].copy_from_slice(&bytes);
                        file.write_at(at as u64, &bytes)?;
                    }
                }
                let (start, end) = (length.min(at).min(model.len()), length.max(at).min(model.len()));
                assert!(file.read(start as u64..end as u64)? == model[start..end] && all(&*file) == model);
            }
            Ok(())
        })
        .unwrap();
        prop_assert!(fs::read(place.path("t")).unwrap() == model);
    }
}
