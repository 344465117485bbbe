//! Tries every format, codec and useful layout on a sample of the user's own data, and ranks them.
//!
//! All candidates first get a small sample. The time that is left goes to larger samples, most of it to the
//! leaders. Invariant: no format is named here; what is said of one comes from its capabilities or from a trial.

mod access;
mod candidates;
mod command;
mod findings;
mod outcome;
mod sample;
mod stopwatch;
mod trial;

use std::time::{Duration, Instant};

use tabgrid_core::{Context, Error, ErrorKind, Result, ResultExt};
use tabgrid_engine::{Dataset, Query, size_on_disk};

pub use self::access::Access;
use self::access::Probe;
use self::candidates::Recipe;
pub use self::outcome::{Advice, Candidate, Measures, Unfit, seconds_text};
use self::sample::Sample;
use self::trial::Bench;

/// The sample that every candidate gets, however slow it is.
const FIRST_BYTES: u64 = 256 << 10;
/// What each variable needs of that sample for its values to outweigh its metadata.
const FIRST_BYTES_EACH: u64 = 4 << 10;
/// The largest sample: a row group, or some dozens of chunks.
const LARGEST_BYTES: u64 = 32 << 20;
/// How many candidates the last round measures again.
const FINALISTS: usize = 4;
/// Costs within this factor are closer than a sample can tell apart.
const TIE: f64 = 1.08;

/// What [`advise`] weighs, and for how long.
#[derive(Clone, Debug)]
pub struct AdviseOptions {
    /// The read that matters; by default, that of everything.
    pub access: Option<Access>,
    /// About how long the call may take. More time buys larger samples for slow formats.
    pub time: Duration,
}

impl Default for AdviseOptions {
    fn default() -> Self {
        Self { access: None, time: Duration::from_secs(8) }
    }
}

/// A candidate with what its latest trial took.
struct Entry {
    recipe: Recipe,
    candidate: Candidate,
    sample_bytes: u64,
    took: Duration,
}

/// Measures how the formats hold what `query` selects, and recommends one. It writes only temporary files.
pub fn advise(query: &Query, options: &AdviseOptions, context: &Context) -> Result<Advice> {
    query.run(context, |dataset| {
        context.pass("trying formats", None, || of_dataset(query, dataset, options, context)).in_file(&dataset.name)
    })
}

fn of_dataset(query: &Query, dataset: &Dataset, options: &AdviseOptions, context: &Context) -> Result<Advice> {
    let (start, context) = (Instant::now(), &context.silent());
    let after = |share: f64| start + options.time.min(Duration::from_secs(u32::MAX.into())).mul_f64(share);
    let probe = Probe::new(dataset.tree(), options.access)?;
    let sample = Sample::draw(&dataset.source, LARGEST_BYTES.min(context.memory / 8), after(0.45), context)?;
    if sample.bytes() == 0 {
        return Err(Error::refused("there are no values to try formats on"));
    }
    let findings = findings::of(dataset, &sample, &probe, context)?;
    let bench = Bench { probe: &probe, context };
    let recipes = candidates::all(dataset.tree(), &sample, &probe);
    let first_bytes = FIRST_BYTES.max(FIRST_BYTES_EACH * sample.source().tree().all_variables().len() as u64);
    let (mut entries, unfit) = first_round(recipes, &sample.reduced(first_bytes, context)?, &bench, after(1.0))?;
    let plain = entries.iter().filter(|entry| entry.candidate.is_plain()).count().max(1).min(entries.len());
    next_round(&mut entries[..plain], &sample, &bench, after(0.65), after(1.0))?;
    next_round(&mut entries[..plain.min(FINALISTS)], &sample, &bench, after(0.85), after(1.0))?;
    next_round(&mut entries[plain..], &sample, &bench, after(0.95), after(1.0))?;
    rank(&mut entries);
    break_tie(&mut entries);
    let Some(best) = entries.first().map(|entry| entry.candidate.measures.cost()) else {
        let reason = unfit.first().map_or("this build writes none", |unfit| &unfit.reason);
        return Err(Error::refused(format!("no format holds all of it: {reason}"))
            .help("choose a part with `--group` or `--vars`"));
    };
    let finished = |Entry { recipe, candidate, .. }: Entry| Candidate {
        cost: candidate.measures.cost() / best,
        command: command::convert(query, &candidate, recipe.format.extensions.first().unwrap_or(&recipe.format.name)),
        ..candidate
    };
    Ok(Advice {
        input: dataset.name.clone(),
        format: dataset.format.map(|format| format.name),
        disk_bytes: dataset
            .files
            .iter()
            .map(|file| size_on_disk(file.as_ref()).ok())
            .sum::<Option<u64>>()
            .filter(|it| *it > 0),
        memory_bytes: sample.whole_bytes,
        sampled: 1.0 / sample.scale(),
        reached: sample.reached,
        access: options.access,
        read: probe.description(),
        candidates: entries.into_iter().map(finished).collect(),
        unfit,
        findings,
    })
}

/// Those without a loss or caveat come first, then those that lose nothing.
fn tier(entry: &Entry) -> (bool, bool) {
    (!entry.candidate.losses.is_empty(), !entry.candidate.caveats.is_empty())
}

fn rank(entries: &mut [Entry]) {
    let cost = |entry: &Entry| entry.candidate.measures.cost();
    entries.sort_by(|a, b| tier(a).cmp(&tier(b)).then(cost(a).total_cmp(&cost(b))));
}

/// Of the ranked entries that cost about the least, moves to the top the one that can do most and is read most widely.
fn break_tie(entries: &mut [Entry]) {
    let [first, ..] = &*entries else { return };
    let most = TIE * first.candidate.measures.cost();
    let tied = entries.iter().take_while(|it| tier(it) == tier(first) && it.candidate.measures.cost() <= most);
    let merits = tied.map(|it| &it.recipe.holds).map(|it| (it.partial_reads, it.appends, it.read_by.len()));
    let winner = merits.enumerate().min_by_key(|(_, merit)| std::cmp::Reverse(*merit)).map_or(0, |(at, _)| at);
    entries[..=winner].rotate_right(1);
}

fn first_round(
    recipes: Vec<Recipe>,
    sample: &Sample,
    bench: &Bench<'_>,
    deadline: Instant,
) -> Result<(Vec<Entry>, Vec<Unfit>)> {
    let (mut entries, mut unfit) = (Vec::<Entry>::new(), Vec::<Unfit>::new());
    for recipe in recipes {
        let format = recipe.format.name;
        // Late advice is better than none.
        let deadline = entries.iter().any(|entry| entry.candidate.losses.is_empty()).then_some(deadline);
        let reason = match bench.run(&recipe, sample, deadline) {
            Ok(entry) => {
                entries.push(entry);
                continue;
            }
            Err(error) => {
                bench.context.check()?;
                match error.kind() {
                    ErrorKind::Io(_) => return Err(error),
                    ErrorKind::Interrupted => "there was no time left to try it".into(),
                    _ => error.cause().to_owned(),
                }
            }
        };
        if unfit.iter().all(|other| other.format != format) {
            unfit.push(Unfit { format, reason });
        }
    }
    unfit.retain(|unfit| entries.iter().all(|entry| entry.candidate.format != unfit.format));
    rank(&mut entries);
    Ok((entries, unfit))
}

/// Shares the time `until` then among the entries, and measures each on as large a sample as its share allows.
fn next_round(
    entries: &mut [Entry],
    sample: &Sample,
    bench: &Bench<'_>,
    until: Instant,
    deadline: Instant,
) -> Result<()> {
    let count = entries.len();
    for (done, entry) in entries.iter_mut().enumerate() {
        let share = until.saturating_duration_since(Instant::now()) / (count - done) as u32;
        let affordable = ((entry.sample_bytes as f64 * share.div_duration_f64(entry.took)) as u64).min(sample.bytes());
        if affordable <= entry.sample_bytes {
            continue;
        }
        match bench.run(&entry.recipe, &sample.reduced(affordable, bench.context)?, Some(deadline)) {
            Ok(better) => *entry = better,
            Err(error) => {
                bench.context.check()?;
                match error.kind() {
                    ErrorKind::Io(_) => return Err(error),
                    ErrorKind::Interrupted => {}
                    _ => entry.candidate.losses.push(format!("it fails on a larger sample: {}", error.cause())),
                }
            }
        }
    }
    rank(entries);
    Ok(())
}
