//! Days since 1970 to and from the proleptic Gregorian calendar, for the years 0 to 9999.
//!
//! Years are counted from March, which puts the leap day last, and from 400 years before year 0, which keeps
//! every number positive.

use std::ops::RangeInclusive;

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
pub(crate) const FOUR_DIGIT_YEARS: RangeInclusive<i64> = -719_528..=2_932_896;

const DAYS_PER_400_YEARS: u32 = 146_097;
const EPOCH: i32 = 719_468 + DAYS_PER_400_YEARS as i32;

/// `None` if there is no such day.
#[inline]
pub(crate) fn days_of(year: u32, month: u32, day: u32) -> Option<i32> {
    const LENGTHS: [u32; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let is_leap = || year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let length = *LENGTHS.get(month.wrapping_sub(1) as usize)?;
    if day.wrapping_sub(1) >= length && !(day == 29 && is_leap()) {
        return None;
    }
    let early = u32::from(month < 3);
    let (year, month) = (year + 400 - early, month + 12 * early - 3);
    Some((year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 1) as i32 - EPOCH)
}

/// The year, month and day of a day within [`FOUR_DIGIT_YEARS`].
#[inline]
pub(crate) fn date_of(days: i32) -> (u32, u32, u32) {
    let quarters = 4 * (days + EPOCH) as u32 + 3;
    let (century, quarters) = (quarters / DAYS_PER_400_YEARS, (quarters % DAYS_PER_400_YEARS) | 3);
    let (year, day) = (100 * century + quarters / 1461, quarters % 1461 / 4);
    let month = (5 * day + 2) / 153;
    let early = u32::from(month >= 10);
    (year + early - 400, month + 3 - 12 * early, day - (153 * month + 2) / 5 + 1)
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    #[test]
    fn days_agree_with_chrono() {
        for days in FOUR_DIGIT_YEARS.step_by(97).chain(10_000..12_000).chain([*FOUR_DIGIT_YEARS.end()]) {
            let date = NaiveDate::from_epoch_days(days as i32).unwrap();
            assert_eq!(date_of(days as i32), (date.year() as u32, date.month(), date.day()));
            assert_eq!(days_of(date.year() as u32, date.month(), date.day()), Some(days as i32));
        }
        assert_eq!([days_of(1900, 2, 29), days_of(2021, 4, 31), days_of(2021, 0, 1), days_of(2021, 1, 0)], [None; 4]);
    }
}
