//! `_random`: Matsumoto and Nishimura's Mersenne Twister, MT19937.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, RandomState};

use dashu_int::UBig;
use dashu_int::ops::UnsignedAbs;
use imugi_core::*;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, Random::type_object());
    Ok(())
}

const WORDS: usize = 624;
const MIDDLE: usize = 397;

/// A generator of pseudo-random numbers.
#[class(name = "_random.Random", methods = [RANDOM], subclassable)]
pub struct Random {
    state: RefCell<[u32; WORDS]>,
    position: Cell<usize>,
}

#[inline(never)]
fn twist(state: &mut [u32; WORDS]) {
    let mut step = |index: usize, next: usize, far: usize| {
        let joined = state[index] & 0x8000_0000 | state[next] & 0x7fff_ffff;
        state[index] = state[far] ^ (joined >> 1) ^ ((joined & 1).wrapping_neg() & 0x9908_b0df);
    };
    // Split where the indices wrap, the loops are vectorised.
    (0..WORDS - MIDDLE).for_each(|index| step(index, index + 1, index + MIDDLE));
    (WORDS - MIDDLE..WORDS - 1).for_each(|index| step(index, index + 1, index + MIDDLE - WORDS));
    step(WORDS - 1, 0, MIDDLE - 1);
}

fn expand_key(key: &[u32]) -> [u32; WORDS] {
    let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
    let mut state = [19_650_218; WORDS];
    for index in 1..WORDS {
        state[index] = spread(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
    }
    let rounds = WORDS.max(key.len());
    for (round, index) in (1..WORDS).cycle().take(rounds + WORDS - 1).enumerate() {
        let (factor, addend) = match round < rounds {
            true => (1_664_525, key[round % key.len()].wrapping_add((round % key.len()) as u32)),
            false => (1_566_083_941, (index as u32).wrapping_neg()),
        };
        let previous = if index == 1 && round > 0 { state[WORDS - 1] } else { state[index - 1] };
        state[index] = (state[index] ^ spread(previous, factor)).wrapping_add(addend);
    }
    state[0] = 0x8000_0000;
    state
}

impl Random {
    #[inline]
    fn word(&self) -> u32 {
        let mut state = self.state.borrow_mut();
        if self.position.get() >= WORDS {
            twist(&mut state);
            self.position.set(0);
        }
        let mut word = state[self.position.replace(self.position.get() + 1)];
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }
}

#[methods(RANDOM)]
impl Random {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Random>> {
        vm.alloc_as(class, Random { head: Header::new(), state: [0; WORDS].into(), position: WORDS.into() })
    }

    #[method]
    fn __init__(&self, vm: &Vm, seed: Option<&Value>) -> Result<()> {
        self.seed(vm, seed.filter(|seed| !seed.is_none()))
    }

    /// Starts the sequence again from an integer, a hashable object, or the system's entropy.
    #[method(signature = "(n=None, /)")]
    fn seed(&self, vm: &Vm, seed: Option<&Value>) -> Result<()> {
        let key: Vec<u32> = match seed {
            None => {
                let entropy = RandomState::new();
                (0..WORDS).map(|index| entropy.hash_one((index, std::process::id())) as u32).collect()
            }
            Some(seed) => {
                let number = match seed.as_int() {
                    Some(number) => number.to_big().unsigned_abs(),
                    None => UBig::from(vm.hash(seed)? as u64),
                };
                let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
                if number.is_zero() { vec![0] } else { number.to_le_bytes().chunks(4).map(word).collect() }
            }
        };
        self.state.replace(expand_key(&key));
        self.position.set(WORDS);
        Ok(())
    }

    /// A float that is at least 0 and less than 1.
    #[method]
    fn random(&self) -> f64 {
        (i64::from(self.word() >> 5) << 26 | i64::from(self.word() >> 6)) as f64 / (1_u64 << 53) as f64
    }

    /// An integer of k random bits.
    #[method]
    fn getrandbits(&self, vm: &Vm, k: &Value) -> Result<Value> {
        if let Some(bits @ 1..=32) = k.as_small_int() {
            return Ok((self.word() >> (32 - bits)).into());
        } else if let Some(bits @ 33..=64) = k.as_small_int() {
            return Ok((u64::from(self.word()) | u64::from(self.word() >> (64 - bits)) << 32).into());
        } else if vm.to_clamped_index(k)? < 0 {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        let bits = vm.to_bounded(k, 0, u64::MAX.into(), "uint64_t")? as usize;
        vm.check_memory(bits / 8, 2)?;
        let words = (0..bits).step_by(32).map(|done| self.word() >> 32_usize.saturating_sub(bits - done));
        Ok(IBig::from(UBig::from_le_bytes(&words.flat_map(u32::to_le_bytes).collect::<Vec<u8>>())).into())
    }

    /// The state, as a tuple.
    #[method]
    fn getstate(&self, vm: &Vm) -> Obj<Tuple> {
        let words = self.state.borrow().map(Value::from).into_iter().chain([self.position.get().into()]);
        Tuple::new(vm, words.collect::<Vec<_>>())
    }

    /// Restores a state that getstate() gave.
    #[method]
    fn setstate(&self, vm: &Vm, state: &Value) -> Result<()> {
        let items = state.downcast::<Tuple>().ok_or_else(|| vm.type_error("state vector must be a tuple"))?.items();
        if items.len() != WORDS + 1 {
            return Err(vm.value_error("state vector is the wrong size"));
        }
        let mut state = [0; WORDS];
        for (word, item) in state.iter_mut().zip(items) {
            *word = vm.to_bounded(item, 0, u64::MAX.into(), "unsigned long")? as u32;
        }
        let position = Some(vm.to_index(&items[WORDS], &exc::OverflowError)? as usize).filter(|&index| index <= WORDS);
        self.position.set(position.ok_or_else(|| vm.value_error("invalid state"))?);
        self.state.replace(state);
        Ok(())
    }
}
