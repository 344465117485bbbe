//! A file or folder that can be edited, and the names of the private files that go with it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tabgrid_core::{Error, Result};

use crate::{check_key, disk};

const MARK: &str = ".tabgrid-";
const STAGING: &str = "staging-";

#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    /// Absolute, and not itself a symbolic link.
    pub path: PathBuf,
    pub is_folder: bool,
}

impl Target {
    /// Follows `path`, which need not exist, to the name that it stands for.
    pub fn resolve(path: &Path, is_folder: bool) -> io::Result<Self> {
        const MOST_LINKS: usize = 40;
        if is_folder {
            return Ok(Self { path: path.canonicalize()?, is_folder });
        }
        let mut path: PathBuf = std::path::absolute(path)?.components().collect();
        for _ in 0..MOST_LINKS {
            let Ok(next) = fs::read_link(&path) else { return Ok(Self { path, is_folder }) };
            path = disk::parent(&path).join(next);
        }
        Err(rustix::io::Errno::LOOP.into())
    }

    /// An existing target, under the one name that all its aliases share.
    pub fn canonical(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.canonicalize()?, is_folder: path.is_dir() })
    }

    pub fn journal(&self) -> PathBuf {
        self.private("journal")
    }

    /// Holds whole files on their way in or out.
    pub fn workshop(&self) -> PathBuf {
        self.private("edit")
    }

    pub fn staging_stem(&self) -> PathBuf {
        self.beside(STAGING)
    }

    /// A folder keeps its private files inside, so that they move with it.
    fn private(&self, role: &str) -> PathBuf {
        if self.is_folder { self.path.join(format!("{MARK}{role}")) } else { self.beside(role) }
    }

    fn beside(&self, role: &str) -> PathBuf {
        /// Leaves room for the rest within the 255 bytes of a name.
        const LONGEST: usize = 200;
        let own = self.path.file_name().unwrap_or_default();
        let mut name = OsString::from(".");
        if own.len() <= LONGEST {
            name.push(own);
        } else {
            name.push(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(own.as_bytes())));
        }
        name.push(format!("{MARK}{role}"));
        disk::parent(&self.path).join(name)
    }

    /// The file that `key` names: the target itself for "", else one inside it that no link leads out of.
    pub fn file(&self, key: &str) -> Result<PathBuf> {
        if key.is_empty() == self.is_folder {
            return Err(Error::usage(format!("`{key}` names no file in {}", self.path.display())));
        }
        if key.is_empty() {
            return Ok(self.path.clone());
        }
        check_key(key)?;
        let path = self.path.join(key);
        let folder = disk::parent(&path).ancestors().find_map(|folder| folder.canonicalize().ok());
        if !folder.is_some_and(|folder| folder.starts_with(&self.path)) {
            return Err(Error::refused(format!("`{key}` lies behind a link that leads out of the folder"))
                .help("edit it where it is stored"));
        }
        Ok(path)
    }
}

/// Whether a name in a folder is one of the private ones.
pub fn is_private(name: &str) -> bool {
    name.starts_with('.') && name.contains(MARK)
}

pub fn is_staging(path: &Path) -> bool {
    let role = path.file_name().and_then(|name| name.to_str()?.rsplit_once(MARK));
    role.and_then(|(_, role)| role.strip_prefix(STAGING)).is_some_and(|number| number.parse::<usize>().is_ok())
}
