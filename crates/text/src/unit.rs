//! The three widths in which a code point can be stored.

use crate::Text;

/// One stored code point (or one byte): `u8`, `u16` or `u32`.
pub trait Unit: Copy + Eq + Ord + Into<u32> + wide::bytemuck::Pod {
    /// Keeps the low bits of `code`.
    fn truncate(code: u32) -> Self;

    /// Views a slice as text of this width.
    fn text(units: &[Self]) -> Text<'_>;

    /// The code point.
    #[inline(always)]
    fn code(self) -> u32 {
        self.into()
    }

    /// The unit for `code`, if this width can hold it.
    #[inline]
    fn narrow(code: u32) -> Option<Self> {
        let unit = Self::truncate(code);
        (unit.code() == code).then_some(unit)
    }
}

macro_rules! impl_unit {
    ($($unit:ty => $variant:ident),*) => {$(
        impl Unit for $unit {
            #[inline(always)]
            fn truncate(code: u32) -> Self {
                code as $unit
            }

            #[inline(always)]
            fn text(units: &[Self]) -> Text<'_> {
                Text::$variant(units)
            }
        }
    )*};
}

impl_unit!(u8 => Latin1, u16 => Ucs2, u32 => Ucs4);
