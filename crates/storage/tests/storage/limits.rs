//! Limits that hold for a whole process: file size, open files and permissions. Each test runs in a child.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::{Resource, Rlimit, geteuid, getrlimit, setrlimit};
use tabgrid_core::{Content, Folder};
use tabgrid_storage::faults::Mode;

use crate::edits::{CASES, GROW};
use crate::{Place, all};

/// Runs the calling test again in a process of its own, where passing a file size limit is an error and no
/// signal, and there runs `body`.
fn alone(body: impl FnOnce()) {
    const MARK: &str = "TABGRID_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let mut child = Command::new("sh");
    child.args(["-c", "trap '' XFSZ; exec \"$0\" --exact \"$1\""]).arg(std::env::current_exe().unwrap());
    let output = child.arg(std::thread::current().name().unwrap()).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains(" 1 passed"), "{report}");
}

fn limited<T>(resource: Resource, limit: u64, job: impl FnOnce() -> T) -> T {
    let before = getrlimit(resource);
    setrlimit(resource, Rlimit { current: Some(limit), ..before }).unwrap();
    let result = job();
    setrlimit(resource, before).unwrap();
    result
}

#[test]
fn a_full_disk_leaves_the_old_data_and_no_litter() {
    alone(|| {
        let (old, new, _) = GROW.outcomes();
        for limit in [0, 100, 20_000, 31_000, 40_001, 49_999, 50_000] {
            let place = (GROW.build)();
            let result = limited(Resource::Fsize, limit, || (GROW.edit)(&place));
            assert_eq!(result.is_ok(), limit == 50_000);
            assert!(&place.tree() == if result.is_ok() { &new } else { &old });
        }
    });
}

#[test]
fn more_files_can_be_open_than_the_system_allows() {
    alone(|| {
        let place = Place::with(&[("t", b"old"), ("next", b"new")]);
        limited(Resource::Nofile, 64, || {
            let files: Vec<_> = (0..500).map(|_| place.file("t")).collect();
            assert!(files.iter().all(|file| all(&**file) == b"old"));
            assert_eq!(all(&*place.file("next")), b"new");
            fs::rename(place.path("next"), place.path("t")).unwrap();
            assert!(files[499].read(0..3).unwrap_err().cause().contains("changed"));
        });
    });
}

fn read_folder(folder: &dyn Folder, root: &str, prefix: &str, files: &mut BTreeMap<String, Option<Vec<u8>>>) {
    for entry in folder.list(prefix).unwrap() {
        let key = format!("{prefix}{}", entry.name);
        files.insert(format!("{root}/{key}"), folder.get(&key).unwrap().map(Vec::from));
        if entry.is_folder {
            read_folder(folder, root, &format!("{key}/"), files);
        }
    }
}

/// Runs `job` with no right to write in `place`.
fn read_only<T>(place: &Place, job: impl FnOnce() -> T) -> T {
    const NOBODY: u32 = 65534;
    let set_modes = |mode| {
        for entry in walkdir::WalkDir::new(place.root()) {
            fs::set_permissions(entry.unwrap().path(), fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    // Permissions do not bind root.
    let own = geteuid().as_raw();
    // SAFETY: `seteuid` takes no pointer, and this process runs one test.
    let act_as = |user| assert!(own != 0 || unsafe { libc::seteuid(user) } == 0);
    set_modes(0o555);
    act_as(NOBODY);
    let result = job();
    act_as(own);
    set_modes(0o755);
    result
}

#[test]
fn a_reader_that_may_not_write_sees_old_or_new_data_through_the_journal() {
    alone(|| {
        for case in CASES {
            let (old, new, calls) = case.outcomes();
            for at in 0..calls {
                let (place, _) = case.stopped(at, Mode::Torn);
                let (left, mut seen) = (place.tree(), BTreeMap::new());
                read_only(&place, || {
                    for &name in case.targets {
                        match place.open(name) {
                            Content::Folder(folder) => read_folder(&*folder, name, "", &mut seen),
                            _ => drop(seen.insert(name.to_owned(), Some(all(&*place.file(name))))),
                        }
                    }
                });
                let is_seen = |tree: &crate::Tree| {
                    let mut tree = tree.clone();
                    tree.retain(|name, bytes| bytes.is_some() || name.contains('/'));
                    tree == seen
                };
                assert!(is_seen(&old) || is_seen(&new), "call {at}: {:?}", seen.keys());
                assert!(place.tree() == left);
            }
        }
    });
}
