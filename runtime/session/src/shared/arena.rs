//! Hands out one owner's part of the shared memory. The bookkeeping is private to the owner.

use super::{Account, Address, Owner, PAGE, Shared};
use meshell_api::Result;
use meshell_tensor::{free_memory, shortage};
use std::collections::{BTreeMap, VecDeque};
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const SMALLEST: usize = 64;
const SMALL_CLASSES: usize = (PAGE / SMALLEST).ilog2() as usize;
/// Touching fresh pages costs as much as ten all-reduces of them, so freed blocks are kept for
/// reuse, up to this many bytes across a session.
const WARM_BYTES: usize = 1 << 30;
const WARM_BLOCKS: usize = 64;
/// Asking the system what is free takes a few file reads: do it once per this many fresh bytes.
const CHECK_EVERY: usize = 4 << 20;

pub struct Arena {
    shared: Arc<Shared>,
    owner: Owner,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// Ranges that read as zeros, by start. Neighbours are merged.
    holes: BTreeMap<usize, usize>,
    /// Freed large blocks that still have their pages, oldest first, as start and size.
    warm: VecDeque<(usize, usize)>,
    /// Freed blocks of each power of two below a page.
    small: [Vec<usize>; SMALL_CLASSES],
    unchecked_bytes: usize,
}

/// 64-byte aligned shared memory, which returns to its arena on drop.
pub struct Block {
    arena: Arc<Arena>,
    start: usize,
    /// `length`, rounded up to what the arena hands out.
    capacity: usize,
    length: usize,
}

fn small_class(size: usize) -> usize {
    (size / SMALLEST).ilog2() as usize
}

impl Ledger {
    fn carve(&mut self, size: usize) -> Option<usize> {
        let (&start, &length) = self.holes.iter().find(|(_, length)| **length >= size)?;
        self.holes.remove(&start);
        if length > size {
            self.holes.insert(start + size, length - size);
        }
        Some(start)
    }
}

impl Arena {
    pub fn new(shared: &Arc<Shared>, owner: Owner) -> Arc<Self> {
        let holes = BTreeMap::from([(shared.arena_start(owner), shared.arena_bytes)]);
        let ledger = Mutex::new(Ledger { holes, ..Ledger::default() });
        Arc::new(Self { shared: shared.clone(), owner, ledger })
    }

    pub fn allocate(self: &Arc<Self>, length: usize, zeroed: bool) -> Result<Block> {
        if length > self.shared.arena_bytes {
            return Err(shortage(length, free_memory().min(self.shared.arena_bytes as u64)));
        }
        let size = match length.max(SMALLEST) {
            small if small < PAGE => small.next_power_of_two(),
            large => large.next_multiple_of(PAGE),
        };
        let mut ledger = self.ledger();
        let (start, fresh) = self.take(&mut ledger, size).map_err(|free| shortage(length, free))?;
        self.account().in_use.add(size as i64);
        drop(ledger);
        let mut block = Block { arena: self.clone(), start, capacity: size, length };
        if zeroed && !fresh {
            block.bytes_mut().fill(0);
        }
        Ok(block)
    }

    /// The start of `size` bytes and whether they are known to be zero, or the bytes free.
    fn take(&self, ledger: &mut Ledger, size: usize) -> Result<(usize, bool), u64> {
        if size < PAGE {
            let class = small_class(size);
            if let Some(start) = ledger.small[class].pop() {
                return Ok((start, false));
            }
            let page = self.take_fresh(ledger, PAGE)?;
            ledger.small[class].extend((page + size..page + PAGE).step_by(size).rev());
            return Ok((page, true));
        }
        let warm = ledger.warm.iter().rposition(|&(_, warm_size)| warm_size == size);
        match warm.and_then(|index| ledger.warm.remove(index)) {
            Some((start, _)) => Ok((start, false)),
            None => Ok((self.take_fresh(ledger, size)?, true)),
        }
    }

    fn take_fresh(&self, ledger: &mut Ledger, size: usize) -> Result<usize, u64> {
        // Workers allocate at the same moment, so each announces its claim before it looks.
        self.account().claimed.add(size as i64);
        fence(Ordering::SeqCst);
        let found = self.has_memory(ledger, size).then(|| ledger.carve(size)).flatten();
        found.ok_or_else(|| {
            self.account().claimed.add(-(size as i64));
            let _siblings = self.shared.siblings();
            let largest_hole = ledger.holes.values().max().map_or(0, |&length| length as u64);
            free_memory().min(largest_hole)
        })
    }

    /// Whether the machine can back all claims, of which `size` bytes are new.
    fn has_memory(&self, ledger: &mut Ledger, size: usize) -> bool {
        ledger.unchecked_bytes += size;
        if ledger.unchecked_bytes < CHECK_EVERY {
            return true;
        }
        let _siblings = self.shared.siblings();
        if free_memory() == 0 {
            self.cool(ledger, 0);
            if free_memory() == 0 {
                return false;
            }
        }
        ledger.unchecked_bytes = 0;
        true
    }

    fn give_back(&self, start: usize, size: usize) {
        let mut ledger = self.ledger();
        self.account().in_use.add(-(size as i64));
        if size < PAGE {
            ledger.small[small_class(size)].push(start);
        } else {
            ledger.warm.push_back((start, size));
            self.cool(&mut ledger, WARM_BYTES / self.shared.num_workers().max(4));
        }
    }

    /// Returns the oldest warm blocks to the system until at most `keep` bytes remain.
    fn cool(&self, ledger: &mut Ledger, keep: usize) {
        let mut warm_bytes: usize = ledger.warm.iter().map(|(_, size)| size).sum();
        while warm_bytes > keep || ledger.warm.len() > WARM_BLOCKS {
            let Some((mut start, mut size)) = ledger.warm.pop_front() else { return };
            warm_bytes -= size;
            self.account().claimed.add(-(size as i64));
            self.account().releasing.set(1);
            let released = self.shared.mapping.release(start, size);
            self.account().releasing.set(0);
            if released.is_err() {
                // It would not read as zeros, so it cannot become a hole.
                continue;
            }
            size += ledger.holes.remove(&(start + size)).unwrap_or(0);
            if let Some((&before, &length)) = ledger.holes.range(..start).next_back()
                && before + length == start
            {
                (start, size) = (before, size + length);
            }
            ledger.holes.insert(start, size);
        }
    }

    fn account(&self) -> &Account {
        self.shared.account(self.owner)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Block {
    pub fn address(&self) -> Address {
        self.start as Address
    }

    pub fn pointer(&self) -> NonNull<u8> {
        self.arena.shared.pointer(self.address(), self.length)
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the block is ours, and nobody is told its address until it has been written.
        unsafe { std::slice::from_raw_parts_mut(self.pointer().as_ptr(), self.length) }
    }
}

// SAFETY: arenas start on a page and every block size is a multiple of 64. The block keeps the
// mapping alive, and a file's bytes are always initialised.
unsafe impl meshell_tensor::Memory for Block {
    fn as_ptr(&self) -> *mut u8 {
        self.pointer().as_ptr()
    }

    fn size(&self) -> usize {
        self.length
    }
}

/// Makes a thread's tensors come from an arena.
pub struct TensorAllocator(pub Arc<Arena>);

impl meshell_tensor::Allocator for TensorAllocator {
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Box<dyn meshell_tensor::Memory>> {
        Ok(Box::new(self.0.allocate(bytes, zeroed)?))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.arena.give_back(self.start, self.capacity);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]
        #[test]
        fn blocks_are_aligned_zeroed_and_disjoint(
            steps in prop::collection::vec((0..4 * PAGE, 0..12u32, any::<bool>()), 1..200)
        ) {
            let shared = Shared::create(1, 1, None).unwrap();
            let arena = Arena::new(&shared, Owner::Worker(0));
            let mut live: Vec<(Block, u8)> = vec![];
            for (step, (length, shift, frees)) in steps.into_iter().enumerate() {
                let mut block = arena.allocate(length >> (shift / 4 * 5), true).unwrap();
                prop_assert_eq!(block.address() % 64, 0);
                prop_assert!(vec![0; block.len()] == block.bytes_mut());
                block.bytes_mut().fill(step as u8 | 1);
                live.push((block, step as u8 | 1));
                if frees {
                    live.swap_remove(length % live.len());
                }
            }
            for (mut block, fill) in live {
                prop_assert!(vec![fill; block.len()] == block.bytes_mut());
            }
            prop_assert_eq!(shared.post(0).account.in_use.get(), 0);
        }
    }
}
