//! The two sources of random bits, seeded as NumPy seeds them.

const WORDS: usize = 624;
const PCG_MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) enum Bits {
    /// MT19937, and the next word of it to use.
    Twister(Vec<u32>, usize),
    /// PCG64, and the unused half of its last output.
    Pcg { state: u128, increment: u128, spare: Option<u32> },
}

impl Bits {
    pub fn twister(seed: u32) -> Self {
        Self::Twister(twister_words(seed), WORDS)
    }

    /// `key` is not empty.
    pub fn twister_from_key(key: &[u32]) -> Self {
        let (mut words, mut at) = (twister_words(19_650_218), 1);
        let mut stir = |multiplier: u32, addend: &dyn Fn(u32) -> u32| {
            let previous = words[at - 1] ^ (words[at - 1] >> 30);
            words[at] =
                (words[at] ^ previous.wrapping_mul(multiplier)).wrapping_add(addend(at as u32));
            at += 1;
            if at == WORDS {
                (words[0], at) = (words[WORDS - 1], 1);
            }
        };
        for place in (0..key.len()).cycle().take(WORDS.max(key.len())) {
            stir(1_664_525, &|_| key[place].wrapping_add(place as u32));
        }
        (1..WORDS).for_each(|_| stir(1_566_083_941, &u32::wrapping_neg));
        words[0] = 1 << 31;
        Self::Twister(words, WORDS)
    }

    /// Seeded through NumPy's `SeedSequence`.
    pub fn pcg(entropy: &[u32]) -> Self {
        let hasher = |mut constant: u32, multiplier: u32| {
            move |value: u32| {
                let value = value ^ constant;
                constant = constant.wrapping_mul(multiplier);
                fold(value.wrapping_mul(constant))
            }
        };
        let mix = |x: u32, y: u32| {
            fold(x.wrapping_mul(0xca01_f9dd).wrapping_sub(y.wrapping_mul(0x4973_f715)))
        };
        let mut hash = hasher(0x43b0_d7e5, 0x931e_8875);
        let mut pool: [u32; 4] =
            std::array::from_fn(|at| hash(entropy.get(at).copied().unwrap_or(0)));
        for from in 0..pool.len() {
            for to in (0..pool.len()).filter(|&to| to != from) {
                pool[to] = mix(pool[to], hash(pool[from]));
            }
        }
        for &extra in entropy.iter().skip(pool.len()) {
            pool = pool.map(|word| mix(word, hash(extra)));
        }
        let mut hash = hasher(0x8b51_f9dd, 0x58f3_8ded);
        let mut next = || {
            let words = pool.map(|word| u128::from(hash(word)));
            words[1] << 96 | words[0] << 64 | words[3] << 32 | words[2]
        };
        let (start, increment) = (next(), next() << 1 | 1);
        Self::Pcg {
            state: pcg_step(start.wrapping_add(increment), increment),
            increment,
            spare: None,
        }
    }

    pub fn u32(&mut self) -> u32 {
        match self {
            Self::Twister(words, next) => {
                if *next == WORDS {
                    twist(words);
                    *next = 0;
                }
                let mut word = words[*next];
                *next += 1;
                word ^= word >> 11;
                word ^= (word << 7) & 0x9d2c_5680;
                word ^= (word << 15) & 0xefc6_0000;
                word ^ (word >> 18)
            }
            Self::Pcg { state, increment, spare } => spare.take().unwrap_or_else(|| {
                let both = pcg_next(state, *increment);
                *spare = Some((both >> 32) as u32);
                both as u32
            }),
        }
    }

    /// Passes over `words` results of [`Self::u32`].
    pub fn skip(&mut self, mut words: u64) {
        if let Self::Pcg { state, increment, spare } = self
            && words > 0
        {
            words -= u64::from(spare.take().is_some());
            pcg_jump(state, *increment, words / 2);
            words %= 2;
        }
        for _ in 0..words {
            self.u32();
        }
    }

    pub fn u64(&mut self) -> u64 {
        match self {
            Self::Twister(..) => u64::from(self.u32()) << 32 | u64::from(self.u32()),
            Self::Pcg { state, increment, .. } => pcg_next(state, *increment),
        }
    }

    /// Uniform in `[0, 1)`.
    pub fn f64(&mut self) -> f64 {
        let mantissa = match self {
            Self::Twister(..) => u64::from(self.u32() >> 5) << 26 | u64::from(self.u32() >> 6),
            Self::Pcg { .. } => self.u64() >> 11,
        };
        mantissa as f64 / (1u64 << 53) as f64
    }

    /// Uniform in `[0, 1)`.
    pub fn f32(&mut self) -> f32 {
        (self.u32() >> 8) as f32 / (1 << 24) as f32
    }
}

fn fold(word: u32) -> u32 {
    word ^ (word >> 16)
}

fn twister_words(mut seed: u32) -> Vec<u32> {
    Vec::from(std::array::from_fn::<_, WORDS, _>(|at| {
        let next = (seed ^ (seed >> 30)).wrapping_mul(1_812_433_253).wrapping_add(at as u32 + 1);
        std::mem::replace(&mut seed, next)
    }))
}

fn twist(words: &mut [u32]) {
    for at in 0..WORDS {
        let joined = (words[at] & 1 << 31) | (words[(at + 1) % WORDS] & !(1 << 31));
        words[at] = words[(at + 397) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
    }
}

fn pcg_step(state: u128, increment: u128) -> u128 {
    state.wrapping_mul(PCG_MULTIPLIER).wrapping_add(increment)
}

/// Takes `steps` steps by composing the step with itself.
fn pcg_jump(state: &mut u128, mut increment: u128, mut steps: u64) {
    let mut multiplier = PCG_MULTIPLIER;
    while steps > 0 {
        if steps & 1 == 1 {
            *state = state.wrapping_mul(multiplier).wrapping_add(increment);
        }
        increment = increment.wrapping_mul(multiplier.wrapping_add(1));
        multiplier = multiplier.wrapping_mul(multiplier);
        steps >>= 1;
    }
}

fn pcg_next(state: &mut u128, increment: u128) -> u64 {
    *state = pcg_step(*state, increment);
    ((*state >> 64) as u64 ^ *state as u64).rotate_right((*state >> 122) as u32)
}
