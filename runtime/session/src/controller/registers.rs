//! Which registers are in use, and what the controller knows about them.

use crate::wire::{Seq, Wire};
use meshell_api::Register;
use rustc_hash::FxHashMap;

/// The call that made a register's value, which a restart repeats.
#[derive(Clone)]
pub struct Recipe {
    pub seq: Seq,
    pub callee: Wire,
    pub args: Vec<Wire>,
    /// The registers among `args`, which are pinned.
    pub inputs: Vec<Register>,
}

#[derive(Default)]
pub struct Registers {
    allocated: u32,
    /// Freed on the workers, and ready for a new generation.
    spare: Vec<Register>,
    /// How many definitions and recipes capture a register, and whether its handles are gone.
    pinned: FxHashMap<Register, (usize, bool)>,
    /// Sets of workers that hold equal tensors.
    pub replicas: FxHashMap<Register, Vec<Vec<usize>>>,
    pub recipes: FxHashMap<Register, Recipe>,
    /// Yet to be freed on the workers.
    pub unwanted: Vec<Register>,
    pub rhythm: Rhythm,
}

/// Recognises a loop that drops one value after each call. The next call can then carry that
/// free, and holding it back costs memory only until the session is next used.
#[derive(Default)]
pub struct Rhythm {
    beats: u32,
    frees_since_call: u32,
}

impl Rhythm {
    const STEADY_BEATS: u32 = 64;

    pub fn note_call(&mut self) {
        let is_in_step = std::mem::take(&mut self.frees_since_call) == 1;
        self.beats = if is_in_step { self.beats.saturating_add(1) } else { 0 };
    }

    /// Returns whether this free may wait for the next call.
    pub fn note_free(&mut self) -> bool {
        self.frees_since_call = self.frees_since_call.saturating_add(1);
        self.frees_since_call == 1 && self.beats >= Self::STEADY_BEATS
    }
}

impl Registers {
    pub fn allocate(&mut self) -> Register {
        match self.spare.pop() {
            Some(Register { index, generation }) => {
                Register { index, generation: generation.wrapping_add(1) }
            }
            None => {
                self.allocated += 1;
                Register { index: self.allocated - 1, generation: 0 }
            }
        }
    }

    /// The last handle is gone.
    pub fn release(&mut self, register: Register) {
        match self.pinned.get_mut(&register) {
            Some((_, released)) => *released = true,
            None => {
                self.replicas.remove(&register);
                self.unwanted.push(register);
                let inputs = self.recipes.remove(&register).into_iter().flat_map(|it| it.inputs);
                inputs.for_each(|input| self.unpin(input));
            }
        }
    }

    /// The command that frees all unwanted registers from `start` on has been posted.
    pub fn recycle_from(&mut self, start: usize) {
        self.spare.extend(self.unwanted.drain(start..));
    }

    /// The command that frees this register has been posted.
    pub fn recycle(&mut self, register: Register) {
        self.spare.push(register);
    }

    /// Keeps a register for a definition that a restart may repeat.
    pub fn pin(&mut self, register: Register) {
        self.pinned.entry(register).or_default().0 += 1;
    }

    pub fn unpin(&mut self, register: Register) {
        let Some((count, _)) = self.pinned.get_mut(&register) else { return };
        *count -= 1;
        if *count == 0 && self.pinned.remove(&register).is_some_and(|(_, released)| released) {
            self.release(register);
        }
    }
}
