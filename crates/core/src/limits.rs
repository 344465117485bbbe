//! Sizes past which input is refused at once. `docs/limits.md` lists them for users.

use crate::{Error, Result, size_text};

/// Levels of groups inside groups, or of types or JSON values inside each other.
pub const NESTING: usize = 100;
/// Dimensions of one variable.
pub const RANK: usize = 32;
/// Bytes of a file's header, footer or metadata document.
pub const HEADER_BYTES: u64 = 1 << 30;
/// Bytes of one text record or one value.
pub const FIELD_BYTES: u64 = 256 << 20;
/// Decoded bytes of one chunk, page or block.
pub const CHUNK_BYTES: u64 = 4 << 30;

/// Returns a size that a file declares for `what`, once it is seen to be within `limit`.
pub fn check(what: &str, declared: u64, limit: u64) -> Result<usize> {
    usize::try_from(declared).ok().filter(|_| declared <= limit).ok_or_else(|| {
        Error::refused(format!("{what} takes {}, past the limit of {}", size_text(declared), size_text(limit)))
            .help("the file is probably damaged; if it is sound, have its writer cut it into smaller pieces")
    })
}

/// Refuses a `depth` of nesting past [`NESTING`].
pub fn check_nesting(what: &str, depth: usize) -> Result<()> {
    if depth > NESTING {
        return Err(Error::refused(format!("{what} are nested past the limit of {NESTING} levels")));
    }
    Ok(())
}

/// Returns the number of cells in a shape that a file declares, refusing one that cannot exist.
pub fn check_shape(shape: &[u64]) -> Result<u64> {
    if shape.len() > RANK {
        return Err(Error::refused(format!("{} dimensions are past the limit of {RANK}", shape.len())));
    }
    let spanned = shape.iter().try_fold(1u64, |cells, &size| cells.checked_mul(size.max(1)));
    match spanned {
        Some(cells) if cells < 1 << 60 => Ok(shape.iter().product()),
        _ => Err(Error::damaged(format!("the shape {shape:?} has more than 2^60 cells"))),
    }
}
