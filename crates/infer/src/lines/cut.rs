//! Cuts a file's text into runs of whole records.
//!
//! Drawing runs is serial, so in a plain file only a little text around each cut is read. Where records may hold
//! line ends, such a cut is a guess. Whoever reads the run before it proves it: that run starts with a record, and
//! ends with one only if the cut was right. Packed or transcoded text is read in order and cut exactly.

use std::io::Read;
use std::sync::Arc;

use memchr::{memchr2, memrchr2};
use tabgrid_core::{Blob, Context, Result};

use super::run::larger;
use super::{Run, TextFile};

/// How a format's records end.
pub trait Records: Send + Sync {
    /// The bytes taken by the whole records of `text`, which starts with one and may end anywhere.
    fn whole(&self, text: &[u8]) -> usize {
        memrchr2(b'\n', b'\r', Lines::decided(text, false)).map_or(0, |end| end + 1)
    }

    /// Where a record starts, or very probably does, in text that starts anywhere.
    fn resume(&self, window: &[u8]) -> Option<usize> {
        let end = memchr2(b'\n', b'\r', Lines::decided(window, false))?;
        Some(end + if window[end..].starts_with(b"\r\n") { 2 } else { 1 })
    }
}

/// Records that are single lines, ended by LF, CRLF or CR.
#[derive(Clone, Copy, Debug)]
pub struct Lines;

impl Records for Lines {}

impl Lines {
    /// The text without a last CR, if an LF may yet follow it.
    pub fn decided(text: &[u8], is_end: bool) -> &[u8] {
        text.strip_suffix(b"\r").filter(|_| !is_end).unwrap_or(text)
    }

    /// Each whole line of `text`: its range without the line end, and where the next starts.
    pub fn of(text: &[u8], is_end: bool) -> impl Iterator<Item = (std::ops::Range<usize>, usize)> {
        let (text, mut next) = (Self::decided(text, is_end), 0);
        std::iter::from_fn(move || {
            let (start, rest) = (next, &text[next..]);
            let end = start + memchr2(b'\n', b'\r', rest).or((is_end && !rest.is_empty()).then_some(rest.len()))?;
            next = if text[end..].starts_with(b"\r\n") { end + 2 } else { text.len().min(end + 1) };
            Some((start..end, next))
        })
    }

    /// The first line end in `text`, or LF if it has none.
    pub fn ending(text: &[u8]) -> &'static str {
        match memchr2(b'\n', b'\r', text).map(|end| &text[end..]) {
            Some([b'\r', b'\n', ..]) => "\r\n",
            Some([b'\r', ..]) => "\r",
            _ => "\n",
        }
    }
}

pub type Runs = Box<dyn Iterator<Item = Result<Run>> + Send>;

/// How to cut.
#[derive(Clone)]
pub struct Cutting {
    /// The offset of the first record.
    pub from: u64,
    /// About how much text a run holds.
    pub bytes: u64,
    pub records: Arc<dyn Records>,
    /// Never rely on [`Records::resume`], at the cost of reading everything on one thread.
    pub exact: bool,
}

impl TextFile {
    /// The text per run such that none passes `most`, all are alike, and every thread gets as many.
    pub fn run_bytes(&self, context: &Context, most: u64) -> u64 {
        /// Below this, a run costs more in row groups and hand-overs than it gains.
        const WORTH_A_THREAD: u64 = 2 << 20;
        let (size, threads) = (self.size_hint(), context.threads.max(1) as u64);
        let runs = size.div_ceil(most.max(1)).next_multiple_of(threads.min(size / WORTH_A_THREAD).max(1));
        if self.plain().is_none() && runs <= 1 { most.max(1) } else { size.div_ceil(runs.max(1)).max(1) }
    }

    /// The text from `cutting.from` on, as runs in order.
    pub fn runs(&self, cutting: Cutting) -> Result<Runs> {
        let file = self.clone();
        let mut at = cutting.from;
        match self.plain() {
            Some(blob) if !(cutting.exact && blob.is_remote()) => {
                let (blob, size) = (blob.clone(), blob.size());
                Ok(until_error(move || {
                    let run = (at < size).then(|| plain_run(&file, &blob, at, &cutting)).transpose()?;
                    at = run.as_ref().map_or(size, |run| run.range().end);
                    Ok(run)
                }))
            }
            _ => {
                let (mut reader, mut carried) = (self.reader(at)?, Vec::new());
                Ok(until_error(move || {
                    let text = read_records(&file, &mut reader, at, &mut carried, &cutting)?;
                    let run = Run::held(&file, at, text.into());
                    at = run.range().end;
                    Ok((run.size() > 0).then_some(run))
                }))
            }
        }
    }

    /// The runs between offsets at which records are known to start.
    pub(super) fn runs_between(&self, from: u64, ends: Vec<u64>) -> Result<Runs> {
        let (file, mut at, mut ends, mut reader) = (self.clone(), from, ends.into_iter(), None);
        Ok(until_error(move || {
            let Some(end) = ends.next() else { return Ok(None) };
            let start = std::mem::replace(&mut at, end);
            if let Some(blob) = file.plain() {
                return Ok(Some(Run::unread(&file, blob, start..end, false)));
            }
            let mut text = vec![0; (end - start) as usize];
            match &mut reader {
                Some(reader) => reader,
                None => reader.insert(file.reader(start)?),
            }
            .read_exact(&mut text)?;
            Ok(Some(Run::held(&file, start, text.into())))
        }))
    }
}

fn until_error(mut next: impl FnMut() -> Result<Option<Run>> + Send + 'static) -> Runs {
    let mut failed = false;
    Box::new(std::iter::from_fn(move || {
        let run = if failed { None } else { next().transpose() };
        failed = matches!(run, Some(Err(_)));
        run
    }))
}

fn plain_run(file: &TextFile, blob: &Arc<dyn Blob>, start: u64, cutting: &Cutting) -> Result<Run> {
    const WINDOWS: [u64; 2] = [16 << 10, 1 << 20];
    const CHUNK: u64 = 256 << 10;
    let (size, goal) = (blob.size(), start.saturating_add(cutting.bytes));
    let run = |end, is_guessed| Run::unread(file, blob, start..end, is_guessed);
    if goal >= size {
        return Ok(run(size, false));
    }
    for window in WINDOWS.into_iter().filter(|window| !cutting.exact && *window < cutting.bytes) {
        if let Some(at) = cutting.records.resume(&blob.read(goal..size.min(goal + window))?) {
            return Ok(run(goal + at as u64, true));
        }
    }
    let (mut end, mut length) = (start, CHUNK.min(cutting.bytes));
    while end < goal && end + length < size {
        match cutting.records.whole(&blob.read(end..end + length)?) {
            0 => length = larger(file, end, length as usize)? as u64,
            whole => end += whole as u64,
        }
    }
    Ok(run(if end < goal { size } else { end }, false))
}

/// Reads the next run's text, and keeps what follows its last record in `carried`.
fn read_records(
    file: &TextFile,
    reader: &mut dyn Read,
    offset: u64,
    carried: &mut Vec<u8>,
    cutting: &Cutting,
) -> Result<Vec<u8>> {
    let (mut text, mut wanted) = (std::mem::take(carried), cutting.bytes as usize);
    loop {
        text.reserve_exact(wanted);
        if reader.take(wanted as u64).read_to_end(&mut text)? < wanted {
            return Ok(text);
        }
        match cutting.records.whole(&text) {
            0 => wanted = larger(file, offset, text.len())? - text.len(),
            whole => {
                *carried = text.split_off(whole);
                return Ok(text);
            }
        }
    }
}
