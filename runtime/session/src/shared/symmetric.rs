//! Where a worker lists its parts of symmetric tensors, for the others to find.

use super::{Address, Word};

/// The most symmetric tensors that a worker can have at once.
pub const MOST_SYMMETRIC: usize = 4096;

/// One worker's part of one symmetric tensor.
#[repr(C)]
pub struct Listing {
    /// Zero if vacant. Otherwise twice the tensor's id, plus one while this worker holds it.
    state: Word,
    address: Word,
    bytes: Word,
}

impl Listing {
    /// Says that this worker will not reach for any part of the tensor again.
    pub fn let_go(&self) {
        self.state.set(self.state.get() & !1);
    }

    pub fn vacate(&self) {
        self.state.set(0);
    }

    pub fn is_held(&self, id: u64) -> bool {
        self.state.get() == id << 1 | 1
    }

    /// The address and size of the part, if this lists tensor `id`.
    pub fn part(&self, id: u64) -> Option<(Address, usize)> {
        (self.state.get() >> 1 == id).then(|| (self.address.get(), self.bytes.get() as usize))
    }
}

#[repr(C)]
pub struct Directory {
    /// No listing from here on has been used.
    used: Word,
    listings: [Listing; MOST_SYMMETRIC],
}

impl Directory {
    pub fn listings(&self) -> &[Listing] {
        &self.listings[..self.used.get() as usize]
    }

    /// The words in use, each before those that it vouches for.
    pub(super) fn words(&self) -> impl Iterator<Item = &Word> {
        // Counted only once `used` has been looked at.
        let listings = std::iter::once_with(|| self.listings()).flatten();
        let words = listings.flat_map(|it| [&it.state, &it.address, &it.bytes]);
        std::iter::once(&self.used).chain(words)
    }

    /// Lists tensor `id`, which is not zero, as held. Returns its place, or `None` if all are taken.
    pub fn add(&self, id: u64, address: Address, bytes: usize) -> Option<usize> {
        let place = self.listings.iter().position(|listing| listing.state.get() == 0)?;
        let listing = &self.listings[place];
        listing.address.set(address);
        listing.bytes.set(bytes as u64);
        listing.state.set(id << 1 | 1);
        self.used.set(self.used.get().max(place as u64 + 1));
        Some(place)
    }
}
