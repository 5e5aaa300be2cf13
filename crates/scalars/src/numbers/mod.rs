//! `int`, `bool`, `float` and `complex`.

use std::cell::Cell;

/// `sys.get_int_max_str_digits()`, where 0 means no limit.
pub struct DigitLimit(pub Cell<usize>);

impl Default for DigitLimit {
    fn default() -> DigitLimit {
        DigitLimit(Cell::new(imugi_numeric::int::DEFAULT_DIGIT_LIMIT))
    }
}

impl DigitLimit {
    pub fn get(&self) -> usize {
        self.0.get()
    }

    pub fn set(&self, limit: usize) {
        self.0.set(limit);
    }
}
