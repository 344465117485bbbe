//! Adaptive Rice coding of unsigned samples, decoded: CCSDS 121.0-B, which szip wraps.
//!
//! Samples come in blocks, each coded in whichever of four ways was shortest. With prediction, they stand for
//! differences, and the first block of each interval starts with a plain reference sample.

/// A run of zero blocks may be coded as "to the end of this many blocks", or of the interval.
const SEGMENT_BLOCKS: usize = 64;
const REST_OF_SEGMENT: usize = 5;

pub(super) struct Rice {
    /// From 1 to 32.
    pub bits: u32,
    pub block: usize,
    /// Blocks from one reference sample to the next.
    pub interval: usize,
    pub predicted: bool,
}

struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Bits<'_> {
    fn take(&mut self, count: u32) -> Option<u64> {
        let end = self.position + count as usize;
        let window = self.bytes.get(self.position / 8..end.div_ceil(8))?;
        let joined = window.iter().fold(0, |joined, &byte| joined << 8 | u64::from(byte));
        self.position = end;
        Some(joined >> (end.next_multiple_of(8) - end) & ((1 << count) - 1))
    }

    /// The number of zeros before the next one.
    fn unary(&mut self) -> Option<u64> {
        let start = self.position;
        loop {
            let rest = self.bytes.get(self.position / 8)? << (self.position % 8);
            if rest != 0 {
                self.position += rest.leading_zeros() as usize + 1;
                return u32::try_from(self.position - 1 - start).ok().map(u64::from);
            }
            self.position += 8 - self.position % 8;
        }
    }
}

impl Rice {
    /// Gives `emit` the samples of each interval in turn, `count` in all. `None` if the input is not sound.
    pub fn decode(&self, input: &[u8], mut count: usize, mut emit: impl FnMut(&[u64])) -> Option<()> {
        let (mut input, mut samples) = (Bits { bytes: input, position: 0 }, Vec::new());
        while count > 0 {
            let wanted = count.min(self.interval * self.block);
            samples.clear();
            while samples.len() < wanted {
                self.decode_block(&mut input, &mut samples)?;
            }
            samples.truncate(wanted);
            if samples.iter().any(|sample| sample >> self.bits != 0) {
                return None;
            }
            if self.predicted {
                self.add_up(&mut samples);
            }
            emit(&samples);
            count -= wanted;
        }
        Some(())
    }

    /// Adds one block, or one run of zero blocks, to the `samples` of the interval so far.
    fn decode_block(&self, input: &mut Bits<'_>, samples: &mut Vec<u64>) -> Option<()> {
        let id_bits = match self.bits {
            ..=8 => 3,
            9..=16 => 4,
            _ => 5,
        };
        let (id, start) = (input.take(id_bits)?, samples.len());
        let (paired, end) = (id == 0 && input.take(1)? == 1, start + self.block);
        if self.predicted && start == 0 {
            samples.push(input.take(self.bits)?);
        }
        let first = samples.len();
        if paired {
            while samples.len() < end {
                let code = input.unary()?;
                let sum = ((8 * code + 1).isqrt() - 1) / 2;
                let second = code - sum * (sum + 1) / 2;
                // A reference sample takes the place of the first of its pair.
                if (samples.len() - start).is_multiple_of(2) {
                    samples.push(sum - second);
                }
                samples.push(second);
            }
        } else if id == 0 {
            let (done, coded) = (start / self.block, input.unary()? as usize + 1);
            let blocks = match coded {
                REST_OF_SEGMENT => (self.interval - done).min(SEGMENT_BLOCKS - done % SEGMENT_BLOCKS),
                _ => coded - usize::from(coded > REST_OF_SEGMENT),
            };
            (done + blocks <= self.interval).then(|| samples.resize(start + blocks * self.block, 0))?;
        } else if id == (1 << id_bits) - 1 {
            for _ in first..end {
                samples.push(input.take(self.bits)?);
            }
        } else {
            let low_bits = id as u32 - 1;
            for _ in first..end {
                samples.push(input.unary()? << low_bits);
            }
            for sample in &mut samples[first..] {
                *sample |= input.take(low_bits)?;
            }
        }
        Some(())
    }

    /// Differences alternate in sign for as long as both signs are possible, and then count on in one direction.
    fn add_up(&self, samples: &mut [u64]) {
        let most = (1 << self.bits) - 1;
        for at in 1..samples.len() {
            let (before, coded) = (samples[at - 1], samples[at]);
            let room = before.min(most - before);
            samples[at] = match coded {
                _ if coded > 2 * room && room == before => coded,
                _ if coded > 2 * room => most - coded,
                _ if coded % 2 == 0 => before + coded / 2,
                _ => before - coded.div_ceil(2),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rice;

    #[test]
    fn a_pair_after_a_reference_sample_keeps_its_place() {
        let coded = [
            0x20, 0x7e, 0x70, 0x67, 0x55, 0x47, 0xfb, 0x6d, 0xa2, 0xaa, 0xae, 0xdb, 0x6d, 0xb5, 0x00, 0x1f, 0xe2, 0x00,
            0x00, 0x00, 0x00, 0x3c, 0x47, 0xff, 0xff, 0xff, 0xfb, 0xfb, 0xff, 0xfc,
        ];
        let decode = |rice: Rice, coded: &[u8], count| {
            let mut all = Vec::new();
            rice.decode(coded, count, |samples| all.extend_from_slice(samples)).map(|()| all)
        };
        let rice = |interval| Rice { bits: 8, block: 8, interval, predicted: true };
        let ramp = (0..15).map(|step| 7 * step).collect();
        let expected = [vec![3; 5], vec![4; 20], ramp, vec![9; 40], vec![0, 255, 0, 255, 1, 254, 0, 255]].concat();
        assert_eq!(decode(rice(11), &coded, 88), Some(expected));
        assert_eq!(decode(rice(11), &coded[..20], 88), None);
        // Pairs, the reference 3, then the codes of (0, 0), (0, 0), (0, 2) and (0, 0).
        let pairs = [0b0001_0000, 0b0011_1100, 0b0001_1000];
        assert_eq!(decode(rice(1), &pairs, 8), Some(vec![3, 3, 3, 3, 3, 4, 4, 4]));
    }
}
