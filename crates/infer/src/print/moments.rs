//! Dates and times as ISO 8601, for years of four digits.

use arrow::array::Int64Array;
use arrow::datatypes::TimeUnit;
use multiversion::multiversion;

use super::digits::{spread, spread_all};
use super::{ROOM, Shorts, write_words};
use crate::LANES;
use crate::calendar::{FOUR_DIGIT_YEARS, SECONDS_PER_DAY, date_of};

const DATE_LENGTH: usize = 10;

/// The number YYYYMMDD. What lies under a null may be any day.
#[inline(always)]
fn date_number(days: i64) -> u64 {
    let (year, month, day) = date_of(days.clamp(*FOUR_DIGIT_YEARS.start(), *FOUR_DIGIT_YEARS.end()) as i32);
    u64::from(year * 10_000 + month * 100 + day)
}

/// The number hhmmss.
#[inline(always)]
fn face_number(seconds: u32) -> u64 {
    u64::from(seconds + 40 * (seconds / 60) + 4000 * (seconds / 3600))
}

/// `YYYY-MM-` and `DD` from those digits.
#[inline(always)]
fn date_words(digits: u64) -> [u64; 2] {
    [digits & 0xffff_ffff | (digits >> 32 & 0xffff) << 40 | u64::from_le_bytes(*b"\0\0\0\0-\0\0-"), digits >> 48]
}

/// `hh:mm:ss` from the digits `00hhmmss`.
#[inline(always)]
fn face_word(digits: u64) -> u64 {
    digits >> 16 & 0xffff | (digits >> 32 & 0xffff) << 24 | digits >> 48 << 48 | u64::from_le_bytes(*b"\0\0:\0\0:\0\0")
}

/// `YYYY-MM-DDThh:mm:ss.` and nine decimals, from the digits of the date, of the time, of eight decimals and of one.
#[inline(always)]
fn stamp_words([date, face, decimals, last]: [u64; 4]) -> [u64; 4] {
    let ([months, days], face) = (date_words(date), face_word(face));
    let seconds = face >> 40 | u64::from(b'.') << 24 | decimals << 32;
    [months, days | u64::from(b'T') << 16 | face << 24, seconds, decimals >> 32 | (last | u64::from(b'0')) << 32]
}

#[inline]
pub(super) fn date(days: i64, room: &mut [u8; ROOM]) -> usize {
    write_words(&date_words(spread(date_number(days))), room);
    DATE_LENGTH
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
pub(super) fn dates(days: &[i64], shorts: &mut Shorts) {
    let [dates, ends, ..] = &mut shorts.words;
    for (date, days) in dates.iter_mut().zip(days) {
        *date = date_number(*days);
    }
    spread_all(dates);
    for (date, end) in dates.iter_mut().zip(ends) {
        [*date, *end] = date_words(*date);
    }
    shorts.lengths.fill(DATE_LENGTH as u64);
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
pub(super) fn timestamps(ticks: &[i64], clock: Clock, zoned: bool, shorts: &mut Shorts) {
    let [dates, faces, decimals, lasts] = &mut shorts.words;
    for (lane, tick) in (0..LANES).zip(ticks) {
        let (days, seconds, nanos) = clock.split_days(*tick);
        [dates[lane], faces[lane], decimals[lane]] = [days as u64, seconds.into(), nanos];
    }
    for lane in 0..LANES.min(ticks.len()) {
        [dates[lane], faces[lane]] = [date_number(dates[lane] as i64), face_number(faces[lane] as u32)];
    }
    spread_all(dates);
    spread_all(faces);
    if clock.decimals > 0 {
        for (decimals, last) in decimals.iter_mut().zip(lasts.iter_mut()) {
            (*decimals, *last) = ((*decimals as u32 / 10).into(), (*decimals as u32 % 10).into());
        }
        spread_all(decimals);
    }
    for lane in 0..LANES {
        [dates[lane], faces[lane], decimals[lane], lasts[lane]] =
            stamp_words([dates[lane], faces[lane], decimals[lane], lasts[lane]]);
    }
    let end = DATE_LENGTH + 1 + clock.face_length();
    for word in &mut shorts.words[end / 8] {
        *word = *word & !(0xff << (end % 8 * 8)) | u64::from(b'Z') << (end % 8 * 8);
    }
    shorts.lengths.fill((end + usize::from(zoned)) as u64);
}

/// The unit of an array of times, and the decimals that its seconds are printed with.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    unit: TimeUnit,
    decimals: usize,
}

impl Clock {
    /// All values of one array get as many decimals as the finest of them needs, since pandas takes a column's format
    /// from its first value. Each batch decides for itself, so the number may still change in mid-column.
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

    /// Days, and the seconds and nanoseconds since midnight.
    #[inline(always)]
    fn split_days(self, tick: i64) -> (i64, u32, u64) {
        let (seconds, nanos) = Self::split(self.unit, tick);
        (seconds.div_euclid(SECONDS_PER_DAY), seconds.rem_euclid(SECONDS_PER_DAY) as u32, nanos)
    }

    fn face_length(self) -> usize {
        if self.decimals == 0 { 8 } else { 9 + self.decimals }
    }

    #[inline]
    pub fn time(self, tick: i64, room: &mut [u8; ROOM]) -> usize {
        let end = self.timestamp(tick, false, room);
        room.copy_within(DATE_LENGTH + 1..end, 0);
        self.face_length()
    }

    #[inline]
    pub fn timestamp(self, tick: i64, zoned: bool, room: &mut [u8; ROOM]) -> usize {
        let (days, seconds, nanos) = self.split_days(tick);
        let digits = [spread(date_number(days)), spread(face_number(seconds)), spread(nanos / 10), nanos % 10];
        write_words(&stamp_words(digits), room);
        let end = DATE_LENGTH + 1 + self.face_length();
        room[end] = b'Z';
        end + usize::from(zoned)
    }
}
