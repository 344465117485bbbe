//! Places for numbers that lie at even steps in a narrow range: small integers, and floats rounded to a few decimals.
//!
//! Invariant: a place stands for exactly one bit pattern, so that nothing needs comparing once it is found.

use multiversion::multiversion;

/// More places would not stay in the cache.
const MOST_PLACES: u64 = 1 << 18;
const SAMPLES: u32 = 64;
/// The samples at either end that may be strays, such as a code for a missing value.
const STRAYS: usize = 2;
/// Steps per unit, the coarsest first.
const SCALES: [f64; 7] = [1.0, 4.0, 10.0, 100.0, 1e3, 1e4, 1e5];
/// Adding this rounds a float to a whole number, which then lies in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// What the sign-extended bits of a value mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    kind: Kind,
    scale: f64,
    first: i64,
    /// The number of places, which is also what a value that has none is given.
    pub size: u32,
}

/// The number of a value's step, and whether it lies exactly on it.
#[inline(always)]
fn step_of(bits: i64, kind: Kind, scale: f64) -> (i64, bool) {
    let step = match kind {
        Kind::Integer => bits,
        Kind::Single => (f64::from(f32::from_bits(bits as u32)) * scale + ROUNDER).to_bits() as i64,
        Kind::Double => (f64::from_bits(bits as u64) * scale + ROUNDER).to_bits() as i64,
    };
    (step, bits_at(step, kind, scale) == bits)
}

#[inline(always)]
fn bits_at(step: i64, kind: Kind, scale: f64) -> i64 {
    let value = (f64::from_bits(step as u64) - ROUNDER) / scale;
    match kind {
        Kind::Integer => step,
        Kind::Single => ((value as f32).to_bits() as i32).into(),
        Kind::Double => value.to_bits() as i64,
    }
}

impl Lattice {
    /// One that has places for nearly all of some samples, and not many more places than there are `values`.
    pub fn around(values: &[i64], kind: Kind) -> Option<Self> {
        let most = MOST_PLACES.min(8 * values.len() as u64);
        // Even steps could fall in with the rows of a grid.
        let position = |number: u32| (u64::from(number.pow(2).wrapping_mul(0x9E37_79B9)) * values.len() as u64) >> 32;
        let samples: Vec<i64> =
            (0..SAMPLES).filter_map(|number| values.get(position(number) as usize).copied()).collect();
        let steps_at = |scale: f64| samples.iter().map(move |bits| step_of(*bits, kind, scale));
        let scale = SCALES.into_iter().find(|scale| steps_at(*scale).filter(|step| !step.1).nth(STRAYS).is_none())?;
        let mut steps: Vec<i64> = steps_at(scale).filter_map(|(step, is_exact)| is_exact.then_some(step)).collect();
        steps.sort_unstable();
        let usual = steps.get(STRAYS..steps.len().checked_sub(STRAYS)?)?;
        let (least, spread) = (*usual.first()?, usual.last()?.abs_diff(*usual.first()?));
        let margin = (most.checked_sub(spread.checked_add(spread / 8)?)? / 2).min(2 * spread + 64);
        Some(Self { kind, scale, first: least.wrapping_sub_unsigned(margin), size: (spread + 2 * margin + 1) as u32 })
    }

    /// Writes each value's place.
    pub fn place(&self, values: &[i64], places: &mut [u32]) {
        place(self, values, places);
    }

    pub fn value_at(&self, place: usize) -> i64 {
        bits_at(self.first.wrapping_add(place as i64), self.kind, self.scale)
    }

    pub fn place_of(&self, bits: i64) -> Option<u32> {
        Some(self.place_as(bits, self.kind)).filter(|place| *place < self.size)
    }

    #[inline(always)]
    fn place_as(&self, bits: i64, kind: Kind) -> u32 {
        let (step, is_exact) = step_of(bits, kind, self.scale);
        let place = if is_exact { step.wrapping_sub(self.first) as u64 } else { u64::MAX };
        place.min(self.size.into()) as u32
    }
}

/// Each kind has a loop of its own, which then has no branch.
#[multiversion(targets = "simd")]
fn place(lattice: &Lattice, values: &[i64], places: &mut [u32]) {
    macro_rules! each {
        ($kind:expr) => {
            for (place, bits) in places.iter_mut().zip(values) {
                *place = lattice.place_as(*bits, $kind);
            }
        };
    }
    match lattice.kind {
        Kind::Integer => each!(Kind::Integer),
        Kind::Single => each!(Kind::Single),
        Kind::Double => each!(Kind::Double),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(values: &[i64], kind: Kind) -> Option<(Vec<u32>, u32)> {
        let (lattice, mut places) = (Lattice::around(values, kind)?, vec![0; values.len()]);
        lattice.place(values, &mut places);
        assert!(values.iter().map(|bits| lattice.place_of(*bits).unwrap_or(lattice.size)).eq(places.iter().copied()));
        Some((places, lattice.size))
    }

    #[test]
    fn neighbouring_decimals_have_neighbouring_places() {
        let hundredths = (-3000..3000).map(|n| format!("{n}e-2"));
        let doubles = hundredths.clone().map(|text| text.parse::<f64>().unwrap().to_bits() as i64);
        let singles = hundredths.map(|text| i64::from(text.parse::<f32>().unwrap().to_bits() as i32));
        let integers = (0..6000).map(|n| i64::MAX - 5999 + n);
        let all: [(Vec<i64>, _); 3] =
            [(doubles.collect(), Kind::Double), (singles.collect(), Kind::Single), (integers.collect(), Kind::Integer)];
        for (values, kind) in all {
            let (places, size) = places(&values, kind).unwrap();
            assert!(places.array_windows().all(|[a, b]| a + 1 == *b && *b < size), "{kind:?}");
        }
    }

    #[test]
    fn a_value_off_the_steps_has_no_place() {
        let odd = [-0.0, f64::NAN, f64::INFINITY, 0.1f64.next_up(), 0.05, 1e300, -1e9, 1e-320];
        let values = (0..5000).map(|n| f64::from(n % 300) / 10.0).chain(odd).map(|value| value.to_bits() as i64);
        let (places, size) = places(&values.collect::<Vec<_>>(), Kind::Double).unwrap();
        assert_eq!(places[5000..], [size; 8]);
    }

    #[test]
    fn scattered_or_unrounded_values_have_no_lattice() {
        let roots: Vec<i64> = (0..5000).map(|n| f64::from(n).sqrt().to_bits() as i64).collect();
        assert!(places(&roots, Kind::Double).is_none());
        assert!(places(&roots, Kind::Integer).is_none());
        assert!(places(&[], Kind::Integer).is_none());
    }
}
