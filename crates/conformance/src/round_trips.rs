//! What a format declares comes back from it.

use proptest::prelude::{TestCaseError, any};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tabgrid_core::{Codec, Error, Result, Structure};
use tabgrid_engine::{Query, Target, read_all};

use crate::bench::Bench;
use crate::samples::{Sampler, held_kinds};

const CASES: u32 = 24;

/// Random tables and grids of the declared types and ranks come back, from random chunks and row groups.
pub fn values_come_back(format: &str) -> Result<()> {
    let bench = Bench::new(format)?;
    let (holds, kinds) = (&bench.holds, held_kinds(&bench.holds));
    let case = |seed: u64| {
        let mut sampler = Sampler::new(seed);
        let mut target = bench.target.clone();
        let takes_tables = holds.structure != Structure::Array && holds.ranks.0 <= 1;
        let sample = if holds.holds_only_tables() || (takes_tables && sampler.below(3) == 0) {
            let chosen: Vec<_> = (0..=sampler.below(4)).map(|_| kinds[sampler.below(kinds.len())]).collect();
            target.row_group_rows = Some(1 + sampler.below(90) as u64).filter(|_| holds.row_groups);
            let rows = 1 + sampler.below(300);
            sampler.table(&chosen, rows, holds.nulls)?
        } else {
            let rank = (holds.ranks.0 + sampler.below(4)).min(holds.ranks.1).min(3).max(usize::from(!holds.typed));
            let shape: Vec<u64> = (0..rank).map(|_| 2 + sampler.below(9) as u64).collect();
            let chunks: Vec<String> =
                shape.iter().map(|size| (1 + sampler.below(*size as usize)).to_string()).collect();
            target.chunks =
                Some(chunks.join(",")).filter(|_| holds.chunked && holds.structure == Structure::Tree && rank > 0);
            let kind = kinds[sampler.below(kinds.len())];
            sampler.grid(kind, &shape)?
        };
        bench.write_with(&sample, &target)?;
        bench.assert_holds(sample.as_ref())
    };
    let config = Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config)
        .run(&any::<u64>(), |seed| case(seed).map_err(|error| TestCaseError::fail(error.to_string())));
    outcome.map_err(Error::damaged)
}

/// Each declared codec gives the values back, and so does a slice of them.
pub fn codecs_and_selections_work(format: &str) -> Result<()> {
    let bench = Bench::new(format)?;
    let sample = bench.usual(1, 200)?;
    for name in ["none"].iter().chain(bench.holds.codecs) {
        bench.write_with(&sample, &Target { compression: Some(Codec::parse_choice(name)?), ..bench.target.clone() })?;
        bench.assert_holds(sample.as_ref())?;
    }
    for slice in ["7:150:3", "-5:"] {
        let first = |query: Query| {
            let dataset = Query { slice: Some(slice.into()), ..query }.open(&bench.context)?;
            let all = dataset.tree().all_variables();
            let (path, _) = all
                .iter()
                .find(|(_, it)| it.data_type.is_floating() && !it.is_coordinate())
                .ok_or_else(|| Error::damaged("no floats"))?;
            read_all(dataset.source.as_ref(), path, &bench.context)
        };
        assert_eq!(&first(bench.query(sample.as_ref()))?, &first(Query::of(sample.clone()))?, "the slice {slice}");
    }
    Ok(())
}
