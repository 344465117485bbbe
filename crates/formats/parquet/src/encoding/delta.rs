//! `DELTA_BINARY_PACKED`: integers as their differences, packed in blocks above each block's least.

use multiversion::multiversion;
use tabgrid_core::{Error, Result};

use super::{bits, cut_short, varint};

const MINIBLOCKS: usize = 4;
const MINIBLOCK: usize = 128;
const BLOCK: usize = MINIBLOCKS * MINIBLOCK;
/// fastparquet misreads wider differences, and does not say so.
pub const WIDEST: u32 = 28;

/// Appends `values`. Gives up, leaving `out` to be truncated, where differences are too wide for every reader.
#[multiversion(targets = "simd")]
pub fn encode(values: &[i64], out: &mut Vec<u8>) -> bool {
    let Some(first) = values.first() else { return false };
    for number in [BLOCK, MINIBLOCKS, values.len()] {
        varint::write(number as u64, out);
    }
    varint::write_signed(*first, out);
    let (mut steps, mut above) = ([0i64; BLOCK], [0u32; BLOCK]);
    for start in (1..values.len()).step_by(BLOCK) {
        let count = BLOCK.min(values.len() - start);
        let (mut least, mut most) = (i64::MAX, i64::MIN);
        for ((step, value), before) in steps.iter_mut().zip(&values[start..start + count]).zip(&values[start - 1..]) {
            *step = value.wrapping_sub(*before);
            (least, most) = (least.min(*step), most.max(*step));
        }
        if bits::width_of(most.abs_diff(least)) > WIDEST {
            return false;
        }
        for (above, step) in above.iter_mut().zip(&steps[..count]) {
            *above = (step - least) as u32;
        }
        above[count..].fill(0);
        let miniblocks = above.as_chunks::<MINIBLOCK>().0;
        let mut widths = [0; MINIBLOCKS];
        for (width, miniblock) in widths.iter_mut().zip(miniblocks) {
            *width = bits::width_of(bits::largest(miniblock).into()) as u8;
        }
        varint::write_signed(least, out);
        out.extend(widths);
        for (width, miniblock) in widths.into_iter().zip(miniblocks) {
            bits::pack(miniblock, width.into(), out);
        }
    }
    true
}

/// The `count` values of a page. Those of a 32-bit column are right in their low halves.
pub fn decode(bytes: &[u8], count: usize) -> Result<Vec<i64>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let mut at = 0;
    let mut number = || varint::read(bytes, &mut at).map(|number| number as usize);
    let (block, miniblocks, stated) = (number()?, number()?, number()?);
    let size = block.checked_div(miniblocks).filter(|size| (8..=1 << 24).contains(size) && size % 8 == 0);
    let size =
        size.ok_or_else(|| Error::damaged(format!("a page has blocks of {block} differences in {miniblocks} parts")))?;
    if stated < count {
        return Err(cut_short());
    }
    let mut value = varint::read_signed(bytes, &mut at)?;
    let (mut values, mut above) = (Vec::with_capacity(count.min(1 << 20)), vec![0; size.min(count)]);
    values.push(value);
    while values.len() < count {
        let least = varint::read_signed(bytes, &mut at)?;
        let widths = bytes[at..].get(..miniblocks).ok_or_else(cut_short)?;
        at += miniblocks;
        for width in widths.iter().map(|width| u32::from(*width)) {
            let (wanted, packed) = (size.min(count - values.len()), &bytes[at..]);
            if wanted == 0 {
                break;
            }
            if width > 64 || packed.len() * 8 < wanted * width as usize {
                return Err(cut_short());
            }
            let mut add = |above: u64| {
                value = value.wrapping_add(least.wrapping_add(above as i64));
                value
            };
            if width <= 32 {
                bits::unpack(packed, 0, width, &mut above[..wanted]);
                values.extend(above[..wanted].iter().map(|above| add((*above).into())));
            } else {
                values.extend((0..wanted).map(|position| add(bits::value_at(packed, position, width))));
            }
            at += packed.len().min(size / 8 * width as usize);
        }
    }
    Ok(values)
}
