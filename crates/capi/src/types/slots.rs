//! The table of C's slots: where each is, how it is called, and the special methods that it stands for.

use imugi_core::native::NativeFn;

use super::{address, invoke, thunks};
use crate::prelude::*;

// Where in a type the pointer to each table is.
const TYPE: usize = 0;
const ASYNC: usize = 80;
const NUMBER: usize = 96;
const SEQUENCE: usize = 104;
const MAPPING: usize = 112;
const BUFFER: usize = 160;

/// Each table's pointer, and where the table is among those that follow a heap type.
pub const TABLES: [(usize, usize); 5] = [(ASYNC, 0), (NUMBER, 32), (MAPPING, 320), (SEQUENCE, 344), (BUFFER, 424)];
pub const TABLES_SIZE: usize = 440;

/// `fn(vm, function, special, receiver, arguments)`: calls a slot's function as one of its special methods.
pub type Invoker = fn(&Vm, usize, Special, &Value, Args<'_>) -> Result<Value>;

macro_rules! slots {
    ($($name:ident = $id:literal: $table:ident $offset:literal $(, $kind:ident [$($special:ident)*])?;)*) => {
        /// Numbered as in `typeslots.h`.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        #[repr(u8)]
        pub enum SlotId { $($name = $id),* }

        impl SlotId {
            /// Where two stand for one special method, the earlier has priority.
            pub const ALL: &[SlotId] = &[$(SlotId::$name),*];

            #[inline(always)]
            pub const fn from_number(number: c_int) -> Option<SlotId> {
                match number { $($id => Some(SlotId::$name),)* _ => None }
            }

            #[inline(always)]
            pub const fn place(self) -> (usize, usize) {
                match self { $(SlotId::$name => ($table, $offset)),* }
            }

            #[inline(always)]
            pub const fn specials(self) -> &'static [Special] {
                match self { $(SlotId::$name => &[$($(Special::$special),*)?]),* }
            }

            #[inline(always)]
            pub const fn invoker(self) -> Invoker {
                match self { $($(SlotId::$name => invoke::$kind,)?)* _ => invoke::missing }
            }

            /// The C function that runs the receiver's own special methods, or else those of its builtin base.
            pub fn thunk(self, is_dynamic: bool) -> usize {
                match self {
                    $($(SlotId::$name if is_dynamic => address!(thunks::$kind::<$id, true>),
                    SlotId::$name => address!(thunks::$kind::<$id, false>),)?)*
                    _ => 0,
                }
            }

            /// A builtin for each of `specials`, which calls what is in the slot of its receiver's type.
            pub fn natives(self) -> Vec<NativeFn> {
                match self { $(SlotId::$name => vec![$($(invoke::live::<$id, { Special::$special as u8 }> as NativeFn),*)?]),* }
            }
        }
    };
}

slots! {
    Repr = 66: TYPE 88, unary [Repr];
    Hash = 59: TYPE 120, hash [Hash];
    Call = 50: TYPE 128, call [Call];
    Str = 70: TYPE 136, unary [Str];
    GetAttr = 58: TYPE 144, attribute [GetAttribute GetAttr];
    SetAttr = 69: TYPE 152, store [SetAttr DelAttr];
    Compare = 67: TYPE 200, compare [Lt Le Eq Ne Gt Ge];
    Iter = 62: TYPE 216, unary [Iter];
    Next = 63: TYPE 224, next [Next];
    Get = 54: TYPE 272, get [Get];
    Set = 55: TYPE 280, store [Set Delete];
    Init = 60: TYPE 296, init [Init];
    New = 65: TYPE 312, new [New];
    Finalize = 80: TYPE 392, finalize [Del];
    Await = 77: ASYNC 0, unary [Await];
    AIter = 78: ASYNC 8, unary [AIter];
    ANext = 79: ASYNC 16, unary [ANext];
    Add = 7: NUMBER 0, operator [Add RAdd];
    Sub = 36: NUMBER 8, operator [Sub RSub];
    Mul = 29: NUMBER 16, operator [Mul RMul];
    Mod = 34: NUMBER 24, operator [Mod RMod];
    DivMod = 10: NUMBER 32, operator [DivMod RDivMod];
    Pow = 33: NUMBER 40, power [Pow RPow];
    Neg = 30: NUMBER 48, unary [Neg];
    Pos = 32: NUMBER 56, unary [Pos];
    Abs = 6: NUMBER 64, unary [Abs];
    Bool = 9: NUMBER 72, truth [Bool];
    Invert = 27: NUMBER 80, unary [Invert];
    LShift = 28: NUMBER 88, operator [LShift RLShift];
    RShift = 35: NUMBER 96, operator [RShift RRShift];
    And = 8: NUMBER 104, operator [And RAnd];
    Xor = 38: NUMBER 112, operator [Xor RXor];
    Or = 31: NUMBER 120, operator [Or ROr];
    Int = 26: NUMBER 128, unary [Int];
    Float = 11: NUMBER 144, unary [Float];
    IAdd = 14: NUMBER 152, binary [IAdd];
    ISub = 23: NUMBER 160, binary [ISub];
    IMul = 18: NUMBER 168, binary [IMul];
    IMod = 21: NUMBER 176, binary [IMod];
    IPow = 20: NUMBER 184, power [IPow];
    ILShift = 17: NUMBER 192, binary [ILShift];
    IRShift = 22: NUMBER 200, binary [IRShift];
    IAnd = 15: NUMBER 208, binary [IAnd];
    IXor = 25: NUMBER 216, binary [IXor];
    IOr = 19: NUMBER 224, binary [IOr];
    FloorDiv = 12: NUMBER 232, operator [FloorDiv RFloorDiv];
    TrueDiv = 37: NUMBER 240, operator [TrueDiv RTrueDiv];
    IFloorDiv = 16: NUMBER 248, binary [IFloorDiv];
    ITrueDiv = 24: NUMBER 256, binary [ITrueDiv];
    Index = 13: NUMBER 264, unary [Index];
    MatMul = 75: NUMBER 272, operator [MatMul RMatMul];
    IMatMul = 76: NUMBER 280, binary [IMatMul];
    MappingLength = 4: MAPPING 0, length [Len];
    Subscript = 5: MAPPING 8, binary [GetItem];
    SetSubscript = 3: MAPPING 16, store [SetItem DelItem];
    Length = 45: SEQUENCE 0, length [Len];
    Concat = 40: SEQUENCE 8, binary [Add];
    Repeat = 46: SEQUENCE 16, indexed [Mul RMul];
    Item = 44: SEQUENCE 24, indexed [GetItem];
    SetItem = 39: SEQUENCE 40, store_indexed [SetItem DelItem];
    Contains = 41: SEQUENCE 56, contains [Contains];
    IConcat = 42: SEQUENCE 64, binary [IAdd];
    IRepeat = 43: SEQUENCE 72, indexed [IMul];
    GetBuffer = 1: BUFFER 0, buffer [Buffer];
    ReleaseBuffer = 2: BUFFER 8;
    Send = 81: ASYNC 24;
    Dealloc = 52: TYPE 48;
    GetAttrByText = 57: TYPE 64;
    SetAttrByText = 68: TYPE 72;
    Doc = 56: TYPE 176;
    Traverse = 71: TYPE 184;
    Clear = 51: TYPE 192;
    Methods = 64: TYPE 232;
    Members = 72: TYPE 240;
    GetSets = 73: TYPE 248;
    Base = 48: TYPE 256;
    Alloc = 47: TYPE 304;
    Free = 74: TYPE 320;
    IsGc = 61: TYPE 328;
    Bases = 49: TYPE 336;
    Del = 53: TYPE 376;
    Vectorcall = 82: TYPE 400;
}

impl SlotId {
    /// For a number that is known at compile time to be a slot's.
    #[inline(always)]
    pub const fn known(number: c_int) -> SlotId {
        SlotId::from_number(number).unwrap()
    }

    /// Whether it is a sequence's `+` or `*`.
    pub fn is_sequence_operator(self) -> bool {
        matches!(self, SlotId::Concat | SlotId::Repeat | SlotId::IConcat | SlotId::IRepeat)
    }
}
