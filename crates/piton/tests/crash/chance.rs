//! Seeded choices, and how many of them to make.

use std::env;
use std::ops::Range;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub fn is_soak() -> bool {
    env::var_os("CRASH_SOAK").is_some_and(|value| !value.is_empty() && value != "0")
}

pub fn amount(quick: usize, soak: usize) -> usize {
    if is_soak() { soak } else { quick }
}

pub struct Chance(TestRng);

impl Chance {
    /// Each label has its own sequence.
    pub fn new(label: &str) -> Chance {
        let text = format!("{} {label}", env::var("CRASH_SEED").unwrap_or_default());
        let mut seed = [0_u8; 32];
        for (index, byte) in text.bytes().enumerate() {
            seed[index % 32] = seed[index % 32].wrapping_mul(31).wrapping_add(byte);
        }
        Chance(TestRng::from_seed(RngAlgorithm::ChaCha, &seed))
    }

    pub fn within(&mut self, range: Range<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.within(0..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.within(0..items.len())]
    }

    /// Up to `count` of the items.
    pub fn sample<T>(&mut self, mut items: Vec<T>, count: usize) -> Vec<T> {
        (0..count.min(items.len())).map(|_| items.swap_remove(self.within(0..items.len()))).collect()
    }
}
