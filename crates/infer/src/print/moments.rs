//! Dates and times as ISO 8601, for years of four digits.

use arrow::array::Int64Array;
use arrow::datatypes::TimeUnit;

use super::ROOM;
use super::digits::eight;
use crate::calendar::{SECONDS_PER_DAY, date_of};

#[inline]
pub(super) fn date(days: i64, room: &mut [u8; ROOM]) -> usize {
    let (year, month, day) = date_of(days as i32);
    let [a, b, c, d, e, f, g, h] = eight(u64::from(year * 10_000 + month * 100 + day));
    room[..10].copy_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
    10
}

/// The unit of an array of times, and the decimals that its seconds are printed with.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    unit: TimeUnit,
    decimals: usize,
}

impl Clock {
    /// All values get as many decimals as the finest needs: pandas takes a column's format from its first value.
    pub fn fitting(ticks: &Int64Array, unit: TimeUnit) -> Self {
        let needed = |tick| match Self::split(unit, tick).1 {
            0 => 0,
            nanos if nanos % 1_000_000 == 0 => 3,
            nanos if nanos % 1_000 == 0 => 6,
            _ => 9,
        };
        Self { unit, decimals: ticks.iter().flatten().map(needed).max().unwrap_or(0) }
    }

    /// Seconds and nanoseconds. Each arm divides by a constant, which is a multiplication.
    #[inline(always)]
    fn split(unit: TimeUnit, tick: i64) -> (i64, u64) {
        let by = |per: i64| (tick.div_euclid(per), (tick.rem_euclid(per) * (1_000_000_000 / per)) as u64);
        match unit {
            TimeUnit::Second => (tick, 0),
            TimeUnit::Millisecond => by(1_000),
            TimeUnit::Microsecond => by(1_000_000),
            TimeUnit::Nanosecond => by(1_000_000_000),
        }
    }

    #[inline]
    pub fn time(self, tick: i64, room: &mut [u8; ROOM]) -> usize {
        let (seconds, nanos) = Self::split(self.unit, tick);
        self.face(seconds as u32, nanos, room)
    }

    #[inline]
    pub fn timestamp(self, tick: i64, zoned: bool, room: &mut [u8; ROOM]) -> usize {
        let (seconds, nanos) = Self::split(self.unit, tick);
        date(seconds.div_euclid(SECONDS_PER_DAY), room);
        room[10] = b'T';
        let end = 11 + self.face(seconds.rem_euclid(SECONDS_PER_DAY) as u32, nanos, &mut room[11..]);
        room[end] = b'Z';
        end + usize::from(zoned)
    }

    #[inline(always)]
    fn face(self, seconds: u32, nanos: u64, room: &mut [u8]) -> usize {
        let [.., a, b, c, d, e, f] = eight(u64::from(seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60));
        room[..8].copy_from_slice(&[a, b, b':', c, d, b':', e, f]);
        if self.decimals == 0 {
            return 8;
        }
        room[8] = b'.';
        room[9..17].copy_from_slice(&eight(nanos / 10));
        room[17] = b'0' + (nanos % 10) as u8;
        9 + self.decimals
    }
}
