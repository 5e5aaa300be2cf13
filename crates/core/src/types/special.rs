//! The special methods, which every type resolves ahead of time into a table of slots.

use std::sync::OnceLock;

use crate::{Native, Str};

macro_rules! specials {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        #[repr(u8)]
        pub enum Special { $($variant),* }

        impl Special {
            pub const ALL: &[Special] = &[$(Special::$variant),*];
            const NAMES: &[&str] = &[$(concat!("__", $name, "__")),*];

            pub fn from_name(name: &str) -> Option<Special> {
                match name.strip_prefix("__")?.strip_suffix("__")? {
                    $($name => Some(Special::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

// The operators come first, in `BinaryOp`'s order, and then the comparisons in `CompareOp`'s.
specials! {
    Add "add" And "and" FloorDiv "floordiv" LShift "lshift" MatMul "matmul" Mul "mul" Mod "mod" Or "or" Pow "pow"
    RShift "rshift" Sub "sub" TrueDiv "truediv" Xor "xor" DivMod "divmod"
    RAdd "radd" RAnd "rand" RFloorDiv "rfloordiv" RLShift "rlshift" RMatMul "rmatmul" RMul "rmul" RMod "rmod" ROr "ror"
    RPow "rpow" RRShift "rrshift" RSub "rsub" RTrueDiv "rtruediv" RXor "rxor" RDivMod "rdivmod"
    IAdd "iadd" IAnd "iand" IFloorDiv "ifloordiv" ILShift "ilshift" IMatMul "imatmul" IMul "imul" IMod "imod" IOr "ior"
    IPow "ipow" IRShift "irshift" ISub "isub" ITrueDiv "itruediv" IXor "ixor"
    Lt "lt" Le "le" Eq "eq" Ne "ne" Gt "gt" Ge "ge"
    Neg "neg" Pos "pos" Abs "abs" Invert "invert" Bool "bool" Int "int" Float "float" Index "index"
    Repr "repr" Str "str" Hash "hash" Call "call" New "new" Init "init" Del "del"
    GetAttribute "getattribute" GetAttr "getattr" SetAttr "setattr" DelAttr "delattr" Get "get" Set "set"
    Delete "delete" Len "len" GetItem "getitem" SetItem "setitem" DelItem "delitem" Contains "contains" Iter "iter"
    Next "next" Await "await" AIter "aiter" ANext "anext" Buffer "buffer" ReleaseBuffer "release_buffer"
}

impl Special {
    pub const COUNT: usize = Special::ALL.len();

    #[inline]
    pub fn name(self) -> &'static Str {
        static INTERNED: [OnceLock<&Str>; Special::COUNT] = [const { OnceLock::new() }; Special::COUNT];
        Str::intern_once(&INTERNED[self as usize], Special::NAMES[self as usize])
    }
}

/// Where a special method is: missing, a builtin that accepts the type's instances, or to be looked up.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slot(usize);

impl Slot {
    pub const MISSING: Slot = Slot(0);
    pub const DYNAMIC: Slot = Slot(1);

    #[inline(always)]
    pub fn of(native: &'static Native) -> Slot {
        Slot(std::ptr::from_ref(native) as usize)
    }

    #[inline(always)]
    pub fn is_defined(self) -> bool {
        self != Slot::MISSING
    }

    #[inline(always)]
    pub fn is_native(self) -> bool {
        self.0 > 1
    }

    #[inline(always)]
    pub fn native(self) -> Option<&'static Native> {
        // SAFETY: any other slot was made from a static.
        self.is_native().then(|| unsafe { &*(self.0 as *const Native) })
    }
}
