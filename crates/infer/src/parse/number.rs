//! Numbers, in every spelling that is accepted. `words` holds the fast paths, and these are their plain twins.

use std::borrow::Cow;

/// Up to here a float64 holds every integer.
pub const EXACT_INTEGERS: u64 = 1 << f64::MANTISSA_DIGITS;

fn unsigned(cell: &[u8]) -> &[u8] {
    match cell {
        [b'-' | b'+', rest @ ..] => rest,
        _ => cell,
    }
}

/// Whether a cell is a postcode, a telephone number or the like, which would lose a character as a number.
#[inline]
pub(crate) fn is_code(cell: &[u8]) -> bool {
    const SHORTEST_TELEPHONE_NUMBER: usize = 8;
    matches!(unsigned(cell), [b'0', b'0'..=b'9', ..])
        || matches!(cell, [b'+', rest @ ..] if rest.len() >= SHORTEST_TELEPHONE_NUMBER && is_digits(rest))
}

fn is_digits(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

/// A sign and digits. It saturates far outside 64 bits.
#[inline]
pub(crate) fn integer(cell: &[u8]) -> Option<i128> {
    const SURELY_64_BITS: usize = 19;
    let digits = unsigned(cell);
    let (head, tail) = digits.split_at(digits.len().min(SURELY_64_BITS));
    let digit = |byte: &u8| Some(byte.wrapping_sub(b'0')).filter(|digit| *digit < 10);
    let head = head.iter().try_fold(0u64, |sum, byte| Some(sum * 10 + u64::from(digit(byte)?)))?;
    let size = tail
        .iter()
        .try_fold(i128::from(head), |sum, byte| Some(sum.saturating_mul(10).saturating_add(digit(byte)?.into())))?;
    (!digits.is_empty()).then(|| if cell[0] == b'-' { -size } else { size })
}

/// An integer that may be written as `12.0` or `1.2e1`.
pub(crate) fn whole_number(cell: &[u8], mark: u8) -> Option<i128> {
    let mut halves = cell.splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let (mantissa, exponent) = (halves.next()?, halves.next().map_or(Some(0), integer)?);
    let point = mantissa.iter().position(|byte| *byte == mark).unwrap_or(mantissa.len());
    let fraction = mantissa.get(point + 1..).unwrap_or_default();
    let fraction = &fraction[..fraction.iter().rposition(|byte| *byte != b'0').map_or(0, |last| last + 1)];
    let digits = integer(&[&mantissa[..point], fraction].concat()).filter(|digits| digits.abs() < i128::MAX)?;
    let shift = exponent.saturating_sub(fraction.len() as i128);
    let scale = 10i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
    let whole = if shift >= 0 { digits.checked_mul(scale) } else { (digits % scale == 0).then(|| digits / scale) };
    whole.filter(|_| is_digits(fraction))
}

/// The cell with a point as its decimal mark.
pub(crate) fn with_point(cell: &[u8], mark: u8) -> Option<Cow<'_, [u8]>> {
    if mark == b'.' {
        return Some(cell.into());
    }
    let swap = |&byte| if byte == mark { b'.' } else { byte };
    (!cell.contains(&b'.')).then(|| cell.iter().map(swap).collect())
}

/// The nearest float64, unless the cell is out of its range or is an integer that it cannot hold.
#[inline]
pub fn float(cell: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(cell).ok()?;
    let is_sound = match value.abs() {
        0.0 => !cell.iter().take_while(|byte| !matches!(byte, b'e' | b'E')).any(|byte| matches!(byte, b'1'..=b'9')),
        size if size < EXACT_INTEGERS as f64 => true,
        size if size.is_finite() => integer(cell).is_none_or(|whole| whole.unsigned_abs() <= EXACT_INTEGERS.into()),
        _ => !cell.iter().any(u8::is_ascii_digit),
    };
    is_sound.then_some(value)
}

/// Whether the mark in a number such as `1,250` could just as well stand between thousands.
pub(crate) fn could_be_grouped(cell: &[u8]) -> bool {
    matches!(unsigned(cell), [b'1'..=b'9', lead @ .., b'.' | b',', a, b, c] if lead.len() < 3 && is_digits(&[*a, *b, *c]))
}

/// The number without its marks between thousands. A cell with marks in other places stays as it is.
pub(crate) fn ungrouped(cell: &[u8], thousands: Option<char>) -> Cow<'_, [u8]> {
    let strip = |mark: char| {
        let is_mark = |other| other == mark || (mark == ' ' && matches!(other, '\u{a0}' | '\u{202f}'));
        let mut groups = str::from_utf8(cell).ok()?.split(is_mark).map(str::as_bytes);
        let mut bare = groups.next()?.to_vec();
        let mut goes_on = matches!(unsigned(&bare), lead @ [b'1'..=b'9', ..] if lead.len() <= 3 && is_digits(lead));
        for group in groups {
            if !goes_on || group.iter().take_while(|byte| byte.is_ascii_digit()).count() != 3 {
                return None;
            }
            goes_on = group.len() == 3;
            bare.extend_from_slice(group);
        }
        Some(bare)
    };
    thousands.and_then(strip).map_or(cell.into(), Cow::Owned)
}
