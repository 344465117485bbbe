//! Dates, times of day and timestamps.

use chrono::format::{Item, Parsed};
use chrono::{NaiveTime, Timelike};

use crate::calendar::{SECONDS_PER_DAY, days_of};
use crate::{DateOrder, Dates};

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A date, with or without a time and a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    /// Days since 1970 if the day stands before the month, and if it stands after. Equal where the spelling tells.
    pub days: [Option<i32>; 2],
    /// Nanoseconds since midnight.
    pub time: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i64>,
}

impl Moment {
    /// With no `order`, both ways of reading it must agree.
    #[inline]
    pub fn day(&self, order: Option<DateOrder>) -> Option<i32> {
        match order {
            Some(order) => self.days[order as usize],
            None => self.days[0].filter(|_| self.days[0] == self.days[1]),
        }
    }

    /// Ticks since 1970 in UTC, if the moment is a whole number of them that fits.
    #[inline]
    pub fn ticks(&self, order: Option<DateOrder>, per_second: i64) -> Option<i64> {
        let midnight = i64::from(self.day(order)?) * SECONDS_PER_DAY - self.offset.unwrap_or(0);
        let since_midnight = ticks_of_time(self.time.unwrap_or(0), per_second)?;
        (i128::from(midnight) * i128::from(per_second) + i128::from(since_midnight)).try_into().ok()
    }
}

/// Nanoseconds since midnight as a whole number of ticks.
#[inline]
pub(crate) fn ticks_of_time(nanos: i64, per_second: i64) -> Option<i64> {
    let fraction = nanos % NANOS_PER_SECOND * per_second;
    (fraction % NANOS_PER_SECOND == 0).then(|| nanos / NANOS_PER_SECOND * per_second + fraction / NANOS_PER_SECOND)
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0')))
}

/// Exactly `2021-03-25`.
#[inline]
pub(crate) fn iso_date(cell: &[u8]) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = cell else { return None };
    days_of(number(&[a, b, c, d])?, number(&[e, f])?, number(&[g, h])?)
}

/// Exactly `2021-03-25T10:11:12`, with a `T` or a space, as seconds since 1970.
#[inline]
pub(crate) fn iso_seconds(cell: &[u8]) -> Option<i64> {
    let (date, &[b'T' | b' ', a, b, b':', c, d, b':', e, f]) = cell.split_at_checked(10)? else { return None };
    Some(
        i64::from(iso_date(date)?) * SECONDS_PER_DAY
            + seconds_of(number(&[a, b])?, number(&[c, d])?, number(&[e, f])?)?,
    )
}

#[inline]
fn seconds_of(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second))
}

pub(crate) fn moment(cell: &[u8], dates: &Dates) -> Option<Moment> {
    match dates {
        Dates::Never => None,
        Dates::Pattern(items) => by_pattern(cell, items).or_else(|| Cursor(cell).moment(false)),
        Dates::Iso => Cursor(cell).moment(false),
        Dates::Usual | Dates::Ordered(_) => Cursor(cell).moment(true),
    }
}

/// Nanoseconds since midnight. `10:11` could be minutes and seconds, so it counts only where a time is `expected`.
pub(crate) fn time_of_day(cell: &[u8], expected: bool) -> Option<i64> {
    let mut cursor = Cursor(cell);
    cursor.time().filter(|_| cursor.0.is_empty() && (expected || cell.len() > "10:11".len()))
}

fn by_pattern(cell: &[u8], items: &[Item<'static>]) -> Option<Moment> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, str::from_utf8(cell).ok()?, items.iter()).ok()?;
    let nanos = |time: NaiveTime| {
        let nanos = i64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + i64::from(time.nanosecond());
        (i64::from(time.nanosecond()) < NANOS_PER_SECOND).then_some(nanos)
    };
    let time = match parsed.hour_mod_12() {
        Some(_) => {
            // It fails only where the cell gave its own minutes.
            let _ = parsed.set_minute(0);
            Some(nanos(parsed.to_naive_time().ok()?)?)
        }
        None => None,
    };
    let days = parsed.to_naive_date().ok()?.to_epoch_days();
    Some(Moment { days: [Some(days); 2], time, offset: parsed.offset().map(i64::from) })
}

/// What is left of a cell.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    fn run(&mut self, of: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take_while(|byte| of(byte)).count());
        self.0 = rest;
        run
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        Some(self.run(u8::is_ascii_digit)).filter(|run| (fewest..=most).contains(&run.len())).and_then(number)
    }

    fn moment(mut self, any_spelling: bool) -> Option<Moment> {
        let days = match self.0.get(..10).and_then(iso_date) {
            Some(days) => {
                self.0 = &self.0[10..];
                [Some(days); 2]
            }
            None if any_spelling => self.date().filter(|days| *days != [None; 2])?,
            None => return None,
        };
        if self.0.is_empty() {
            return Some(Moment { days, time: None, offset: None });
        }
        self.eat(b"T ")?;
        let time = Some(self.time()?);
        let offset = if self.0.is_empty() { None } else { Some(self.offset()?) };
        Some(Moment { days, time, offset })
    }

    /// `2021/3/25`, `25.03.2021`, `3/25/2021`, `25 Mar 2021` or `March 25, 2021`. The year has four digits.
    fn date(&mut self) -> Option<[Option<i32>; 2]> {
        let lead = self.run(u8::is_ascii_digit);
        if lead.is_empty() {
            let month = self.month_name()?;
            self.eat(b" ")?;
            let day = self.number(1, 2)?;
            self.eat(b",");
            self.eat(b" ")?;
            return Some([days_of(self.number(4, 4)?, month, day); 2]);
        }
        let first = matches!(lead.len(), 1 | 2 | 4).then(|| number(lead))??;
        let mark = self.eat(b"-/. ")?;
        let is_named = self.0.first()?.is_ascii_alphabetic();
        let second = if is_named { self.month_name()? } else { self.number(1, 2).filter(|_| mark != b' ')? };
        self.eat(&[mark])?;
        if lead.len() == 4 {
            // `2021.3.1` is more often a version than a day.
            return Some([days_of(first, second, self.number(1, 2).filter(|_| mark != b'.')?); 2]);
        }
        let year = self.number(4, 4)?;
        let day_first = days_of(year, second, first);
        Some([day_first, if is_named { day_first } else { days_of(year, first, second) }])
    }

    fn month_name(&mut self) -> Option<u32> {
        let name = str::from_utf8(self.run(u8::is_ascii_alphabetic)).ok()?;
        name.parse::<chrono::Month>().ok().map(|month| month.number_from_month())
    }

    fn time(&mut self) -> Option<i64> {
        let mut hour = self.number(1, 2)?;
        self.eat(b":")?;
        let (minute, mut second, mut nanos) = (self.number(2, 2)?, 0, 0);
        if self.eat(b":").is_some() {
            second = self.number(2, 2)?;
            if self.eat(b".,").is_some() {
                let digits = self.run(u8::is_ascii_digit);
                let scale = 10u32.pow(9usize.checked_sub(digits.len()).filter(|_| !digits.is_empty())? as u32);
                nanos = number(digits)? * scale;
            }
        }
        if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', rest @ ..] = self.0.trim_ascii_start() {
            hour = (1..=12).contains(&hour).then(|| hour % 12 + if half | 0x20 == b'p' { 12 } else { 0 })?;
            self.0 = rest;
        }
        Some(seconds_of(hour, minute, second)? * NANOS_PER_SECOND + i64::from(nanos))
    }

    fn offset(&self) -> Option<i64> {
        let (sign, hours, minutes) = match *self.0.trim_ascii_start() {
            [b'Z'] | [b'U', b'T', b'C'] | [b'G', b'M', b'T'] => return Some(0),
            [sign, a, b] => (sign, [a, b], *b"00"),
            [sign, a, b, c, d] | [sign, a, b, b':', c, d] => (sign, [a, b], [c, d]),
            _ => return None,
        };
        let seconds = seconds_of(number(&hours)?, number(&minutes)?, 0)?;
        matches!(sign, b'+' | b'-').then(|| if sign == b'-' { -seconds } else { seconds })
    }
}
