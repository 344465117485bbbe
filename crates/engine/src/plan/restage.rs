//! Reads a block of a variable in its own units, so that it can be read again in parts of another shape.
//!
//! Plain numbers that fit in memory go straight to their places in a buffer for each part.
//! Anything else is put on a shelf, and a part is gathered from there.

use std::collections::HashMap;

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::buffer::MutableBuffer;
use parking_lot::Mutex;
use tabgrid_core::{Context, Error, Region, Result, Source, Variable, assemble, copy_overlap, pipeline};

use super::{grow_block, read_block, read_unit};
use crate::{Shelf, Ticket};

/// One block of a variable, ready to be read in parts.
pub(crate) enum Restaged {
    /// The values of each part.
    Sorted(HashMap<Region, ArrayRef>),
    /// By part, the pieces that it is gathered from.
    Shelved(Box<Shelf>, HashMap<Region, Vec<(Region, Ticket)>>),
}

/// A block on its way.
struct Reading<'a> {
    source: &'a dyn Source,
    path: &'a str,
    variable: &'a Variable,
    block: &'a Region,
    part: &'a [u64],
    context: &'a Context,
}

impl Restaged {
    /// The parts of `block`, in C order.
    pub fn parts(block: &Region, part: &[u64]) -> impl ExactSizeIterator<Item = Region> + Send + use<> {
        let start = block.start();
        Region::whole(&block.shape()).tiles(part).map(move |tile| tile.moved_by(&start))
    }

    /// Reads `block` on all cores. Up to `memory` bytes of it stay in memory; a larger one goes to disk.
    pub fn read(
        source: &dyn Source,
        path: &str,
        block: &Region,
        part: &[u64],
        memory: u64,
        context: &Context,
    ) -> Result<Self> {
        let variable = source.tree().variable(path)?;
        let reading = Reading { source, path, variable, block, part, context };
        let fits = block.cells() * variable.value_bytes() <= memory;
        match variable.data_type.primitive_width() {
            Some(width) if fits && !variable.nullable => reading.sort(width),
            _ => reading.shelve(fits.then_some(memory)),
        }
    }

    /// The values of one of the block's [`parts`](Self::parts).
    pub fn part(&self, part: &Region) -> Result<ArrayRef> {
        let pieces = match self {
            Self::Sorted(parts) => parts.get(part).map(|values| (part.clone(), values.clone())).into_iter().collect(),
            Self::Shelved(shelf, pieces) => {
                let fetch = |(region, ticket): &(Region, Ticket)| Ok((region.clone(), shelf.get_array(ticket)?));
                pieces.get(part).into_iter().flatten().map(fetch).collect::<Result<Vec<_>>>()?
            }
        };
        assemble(part, &pieces)
    }
}

impl Reading<'_> {
    /// The parts that `tile` reaches into.
    fn parts_under(&self, tile: &Region) -> impl Iterator<Item = Region> {
        let start = self.block.start();
        let indices = tile.counted_from(&start).blocks(self.part).indices();
        indices.map(move |index| Region::block(&index, self.part).moved_by(&start).overlap(self.block))
    }

    fn sort(&self, width: usize) -> Result<Restaged> {
        // Fresh memory is slow, so all threads take their share of it.
        let room = |part: Region| {
            Ok((part.clone(), Mutex::new(MutableBuffer::from_len_zeroed(part.cells() as usize * width))))
        };
        let rooms: HashMap<_, _> =
            pipeline::map(self.context, Restaged::parts(self.block, self.part), room)?.into_iter().collect();
        let scatter = |tile: Region| {
            let values = self.source.read(self.path, &tile)?.to_data();
            if values.null_count() > 0 {
                return Err(Error::damaged("a value is missing, though the variable is said to have no nulls"));
            }
            let bytes = &values.buffers()[0][values.offset() * width..];
            self.parts_under(&tile).for_each(|part| copy_overlap(bytes, &tile, &mut rooms[&part].lock(), &part, width));
            Ok(())
        };
        pipeline::run(self.context, self.block.tiles(&read_block(self.variable, self.context)).map(Ok), scatter, Ok)?;
        let values = |(part, room): (Region, Mutex<MutableBuffer>)| {
            let values = ArrayData::builder(self.variable.data_type.clone()).len(part.cells() as usize);
            Ok((part, make_array(values.add_buffer(room.into_inner().into()).build()?)))
        };
        Ok(Restaged::Sorted(rooms.into_iter().map(values).collect::<Result<_>>()?))
    }

    /// With `memory`, the block is expected to fit in that, and its parts share whole tiles.
    fn shelve(&self, memory: Option<u64>) -> Result<Restaged> {
        let Self { variable, context, .. } = self;
        let tile = match memory {
            Some(_) => read_block(variable, context),
            None => grow_block(&read_unit(variable), &variable.shape(), context.part_bytes() / variable.value_bytes()),
        };
        let (shelf, mut pieces) = (Shelf::new(context, memory.unwrap_or(0)), HashMap::<_, Vec<_>>::new());
        let shelve = |tile: Region| {
            let whole = [(tile.clone(), self.source.read(self.path, &tile)?)];
            let held = memory.map(|_| shelf.put_array(whole[0].1.clone())).transpose()?;
            let each = self.parts_under(&tile).map(|part| {
                let fragment = part.overlap(&tile);
                Ok(match &held {
                    Some(ticket @ Ticket::Held(_)) => (part, (tile.clone(), ticket.clone())),
                    _ => (part, (fragment.clone(), shelf.put_array(assemble(&fragment, &whole)?)?)),
                })
            });
            each.collect::<Result<Vec<_>>>()
        };
        pipeline::run(context, self.block.tiles(&tile).map(Ok), shelve, |shelved| {
            shelved.into_iter().for_each(|(part, piece)| pieces.entry(part).or_default().push(piece));
            Ok(())
        })?;
        Ok(Restaged::Shelved(Box::new(shelf), pieces))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int32Array;
    use arrow::datatypes::DataType;
    use tabgrid_core::{Dimension, Group};

    use super::*;
    use crate::InMemory;

    #[test]
    fn every_part_has_its_own_values_however_the_block_is_held() {
        // Tiles of a few chunks each, so that every part comes from several.
        let (context, block) = (Context::with_memory(0), Region::from_iter([1..30, 2..9, 0..11]));
        for (nullable, memory) in [(false, 1 << 20), (true, 1 << 20), (false, 0)] {
            let mut variable = Variable::new("v", DataType::Int32, [30, 9, 11].map(Dimension::anonymous).into());
            (variable.nullable, variable.layout.chunks) = (nullable, Some(vec![2, 4, 5]));
            let values: Int32Array = (0..30 * 9 * 11).map(|n| (!nullable || n % 7 > 0).then_some(n)).collect();
            let tree = Group { variables: vec![variable], ..Group::default() };
            let source = InMemory::grid(tree, vec![Arc::new(values)]).unwrap();
            let restaged = Restaged::read(source.as_ref(), "v", &block, &[20, 3, 4], memory, &context).unwrap();
            for part in Restaged::parts(&block, &[20, 3, 4]) {
                assert_eq!(&restaged.part(&part).unwrap(), &source.read("v", &part).unwrap());
            }
        }
    }
}
