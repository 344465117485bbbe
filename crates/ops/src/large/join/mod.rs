//! Joins two tables on equal keys.
//!
//! The right table goes into a hash table and the left one streams past it. If it does not fit, both are dealt
//! into piles by key and joined pile by pile. A pile that dealing cannot shrink, because one key fills it, is
//! taken a memory's worth at a time. Invariant: a matching hash alone never joins rows, nor does a null key.

mod build;
mod plan;
mod probe;

use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::{Context, Parts, Result};
use tabgrid_engine::{Dataset, Query, Target, Written};

use self::build::Built;
use self::plan::{Plan, Request};
use self::probe::Probe;
use super::destination::restarting;
use super::flow::{Emit, blocks, computed, produced};
use super::spill::{deal, piles_for};

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum How {
    /// Each pair of rows with equal keys.
    #[default]
    Inner,
    /// Those, and the left rows with no partner.
    Left,
    /// Those, and the right rows with no partner.
    Right,
    /// Those, and the rows of both sides with no partner.
    Full,
    /// The left rows that have a partner, once each, without the right columns.
    Semi,
    /// The left rows that have none.
    Anti,
}

impl How {
    fn pairs_rows(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }

    fn keeps_lone_left(self) -> bool {
        matches!(self, Self::Left | Self::Full | Self::Anti)
    }

    fn keeps_lone_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }
}

#[derive(Clone)]
pub struct JoinOptions {
    /// Each key's name on the left and on the right.
    pub on: Vec<(String, String)>,
    pub how: How,
    /// Added to the name of a right column that the left table has too.
    pub suffix: String,
    /// The selection and shaping of the joined table. Its inputs are ignored.
    pub then: Option<Query>,
}

impl JoinOptions {
    /// A join on keys written as `name` or `left=right`.
    pub fn new<T: AsRef<str>>(on: impl IntoIterator<Item = T>, how: How) -> Self {
        let pair = |key: T| {
            let (left, right) = key.as_ref().split_once('=').unwrap_or((key.as_ref(), key.as_ref()));
            (left.to_owned(), right.to_owned())
        };
        Self { on: on.into_iter().map(pair).collect(), how, suffix: "_right".into(), then: None }
    }

    /// Shares out the flags of one query, whose inputs are the left table's, and returns the query of each side.
    ///
    /// Both sides are read alike, each with the `types` of the columns that it has. Groups and positions are
    /// chosen in the left table. Columns, conditions and new names apply to the joined table.
    pub fn share_flags(&mut self, flags: Query, right: &str, context: &Context) -> Result<[Query; 2]> {
        self.share_flags_with(flags, Query::new([right]), context)
    }

    /// As [`share_flags`](Self::share_flags), where the right table is any inputs or source.
    pub fn share_flags_with(&mut self, flags: Query, right: Query, context: &Context) -> Result<[Query; 2]> {
        use std::mem::take;
        let mut left = flags;
        let mut then = Query::default();
        (then.vars, then.drop, then.dims) = (take(&mut left.vars), take(&mut left.drop), take(&mut left.dims));
        (then.with, then.rename, then.condition) =
            (take(&mut left.with), take(&mut left.rename), left.condition.take());
        let (from, options, decode, types) =
            (left.from.clone(), left.options.clone(), left.decode, take(&mut left.types));
        let mut sides = [left, Query { from, options, decode, ..right }];
        then.types.clone_from(&types);
        for side in sides.iter_mut().filter(|_| !types.is_empty()) {
            let dataset = side.open_as(false, context)?;
            side.types =
                types.iter().filter(|(name, _)| dataset.tree().find_variable(name).is_some()).cloned().collect();
            then.types.retain(|pair| !side.types.contains(pair));
        }
        let lists =
            [then.vars.len(), then.drop.len(), then.dims.len(), then.with.len(), then.rename.len(), then.types.len()];
        self.then = (lists != [0; 6] || then.condition.is_some()).then_some(then);
        Ok(sides)
    }
}

/// How many rows of one side found a partner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Matches {
    pub matched: u64,
    pub unmatched: u64,
}

impl Matches {
    fn add(&mut self, matched: usize, unmatched: usize) {
        (self.matched, self.unmatched) = (self.matched + matched as u64, self.unmatched + unmatched as u64);
    }
}

/// What [`join`] did.
#[derive(Clone, Debug)]
pub struct Joined {
    pub written: Written,
    pub left: Matches,
    pub right: Matches,
}

/// Writes the left columns and then the right's other columns, for the rows that `options.how` picks.
///
/// Keys of different types match where their values are exactly equal, or are refused. Rows keep the order of
/// the left table only while the right one fits in memory.
pub fn join(left: &Query, right: &Query, target: &Target, options: &JoinOptions, context: &Context) -> Result<Joined> {
    restarting(target, |settled| {
        let open = |query: &Query| query.open_as(settled, context)?.table(context);
        let (left, right) = (open(left)?, open(right)?);
        let (plan, counts) = (Plan::new(&left, &right, options)?, Arc::new(Mutex::new([Matches::default(); 2])));
        let shared = counts.clone();
        let source = computed(plan.tree.clone(), plan.has_records && options.then.is_none(), move |_, scan| {
            *shared.lock() = Default::default();
            let (request, counts, context) = (Arc::new(plan.request(scan)), shared.clone(), scan.context.clone());
            produced(move |emit| {
                let run = Run { request: &request, counts: &counts, emit, context: &context };
                run.join(&|| request.left.scan(), &|| request.right.scan(), Some(0), 1.0)
            })
        });
        let shaped = |then: &Query| Query { source: Some(source.clone()), ..then.clone() }.open(context);
        let source = options.then.as_ref().map(shaped).transpose()?.map_or(source, |shaped| shaped.source);
        let files = [left.files.clone(), right.files].concat();
        let written = target.write(&Dataset { files, ..left.with(source) }, context)?;
        let [left, right] = *counts.lock();
        Ok(Joined { written, left, right })
    })
}

/// A join under way.
struct Run<'a> {
    request: &'a Arc<Request>,
    /// Left, then right.
    counts: &'a Mutex<[Matches; 2]>,
    emit: Emit<'a>,
    context: &'a Context,
}

type Side<'a> = &'a dyn Fn() -> Result<Parts>;

impl Run<'_> {
    /// Joins rows that are `share` of the whole. `round` is `None` once dealing them again is of no use.
    fn join(&self, left: Side<'_>, right: Side<'_>, round: Option<u64>, share: f64) -> Result<()> {
        let (context, room) = (self.context, self.context.memory / 3);
        let mut rights = blocks(right()?, 0, context)?.peekable();
        let mut built = Built::from(&mut rights, room)?;
        if let Some(round) = round.filter(|_| rights.peek().is_some()) {
            let count = piles_for(built.bytes, built.share, room.min(Built::MOST_BYTES), context);
            drop((built, rights));
            return self.join_piles(left, right, count, round, share);
        }
        // For each left row, whether an earlier stretch of the right rows had a partner for it.
        let mut partnered = None;
        loop {
            let is_last = rights.peek().is_none();
            let share = if is_last && partnered.is_none() { share } else { share * built.share };
            partnered = Probe::new(self, &built, partnered, is_last, share).run(left()?)?;
            if is_last {
                return Ok(());
            }
            drop(built);
            built = Built::from(&mut rights, room)?;
        }
    }

    fn join_piles(&self, left: Side<'_>, right: Side<'_>, count: usize, round: u64, share: f64) -> Result<()> {
        let context = &if round == 0 { self.context.clone() } else { self.context.silent() };
        let (rights, lefts) = (deal(right()?, count, round, context)?, deal(left()?, count, round, context)?);
        let [left_rows, right_rows] = [&lefts, &rights].map(|piles| piles.iter().map(|pile| pile.rows).sum::<u64>());
        for (left, right) in lefts.into_iter().zip(rights) {
            let has_shrunk = right.rows < right_rows / 4 * 3;
            let share = share * left.rows as f64 / left_rows.max(1) as f64;
            self.join(
                &|| Ok(left.parts(context)),
                &|| Ok(right.parts(context)),
                has_shrunk.then_some(round + 1),
                share,
            )?;
        }
        Ok(())
    }
}
