//! The instruction set.
//!
//! An object word is null (0), an int (`n << 1 | 1`), a float (low bits `10`: `(bits + FLOAT_BIAS).rotate_left(4)`,
//! never NaN) or a pointer (low bits `00`). A pointer's first 32 bits are its count, negative if it is immortal; its
//! type is at offset 8.

/// Added to a float's bits before rotating them into a word.
pub const FLOAT_BIAS: u64 = (1 << 59) + (1 << 61);

/// The forms that an object word may take.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Kinds(pub u8);

impl Kinds {
    pub const NULL: Kinds = Kinds(1);
    pub const INT: Kinds = Kinds(2);
    pub const FLOAT: Kinds = Kinds(4);
    pub const IMMORTAL: Kinds = Kinds(8);
    /// A counted object that refers to no other and has no finaliser, such as a boxed number.
    pub const LEAF: Kinds = Kinds(16);
    /// Any other counted object.
    pub const MORTAL: Kinds = Kinds(32);
    pub const POINTER: Kinds = Kinds(8 | 16 | 32);
    /// Anything but null.
    pub const VALUE: Kinds = Kinds(62);
    pub const ANY: Kinds = Kinds(63);
    pub const COUNTED: Kinds = Kinds(16 | 32);

    pub fn intersects(self, other: Kinds) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_counted(self) -> bool {
        self.intersects(Kinds::COUNTED)
    }

    pub fn with(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    pub fn within(self, other: Kinds) -> Kinds {
        Kinds(self.0 & other.0)
    }

    pub fn without(self, other: Kinds) -> Kinds {
        Kinds(self.0 & !other.0)
    }
}

/// How a value is held.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Repr {
    Void,
    /// A 64-bit integer, a raw address, or a truth value (0 or 1).
    Int,
    Float,
    Object(Kinds),
}

impl Repr {
    pub fn is_object(self) -> bool {
        matches!(self, Repr::Object(_))
    }

    /// Forgets what is known about an object.
    pub fn widened(self) -> Repr {
        if self.is_object() { Repr::Object(Kinds::ANY) } else { self }
    }
}

/// Wrapping operations. Shift counts are in `0..64`; divisors are not 0, and not -1 when the dividend is `i64::MIN`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Sar,
    FloorDiv,
    FloorMod,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatUnaryOp {
    Negate,
    Abs,
    Sqrt,
}

/// Signed comparisons, and the unsigned `Below`. On floats only `NotEqual` holds for NaN.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Below,
}

/// The form of a number or word in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Width {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    /// 64 bits, of any representation.
    Word,
    /// A length or index: 64 bits, in `0..1 << 48`.
    Size,
    F32,
}

impl Width {
    pub fn size(self) -> i32 {
        match self {
            Width::U8 | Width::I8 => 1,
            Width::U16 | Width::I16 => 2,
            Width::U32 | Width::I32 | Width::F32 => 4,
            Width::Word | Width::Size => 8,
        }
    }
}

/// A class of memory, numbered below 64. Accesses in different regions never alias, nor do unindexed ones at different offsets.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Region(pub u8);

impl Region {
    /// Never written once its object exists, even by runtime calls.
    pub const IMMUTABLE: Region = Region(0);
    /// Frames, the thread state and scratch space: accesses are neither merged nor forwarded, and stores stay.
    pub const VOLATILE: Region = Region(1);
}

/// The address `base + offset`, plus `index * size of width` if `indexed`. Operands begin `base` or `base, index`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Place {
    pub offset: i32,
    pub width: Width,
    pub region: Region,
    pub indexed: bool,
}

/// An object to allocate. `Op::New` has one operand for each field.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Layout {
    /// Where in the thread's heap the current page of this size class is found; see `Target::heap_offset`.
    pub page_offset: i32,
    /// The bytes from the start of the cell to the object.
    pub prefix: i32,
    /// Unindexed places relative to the object. The count is set to 1 and is not among them.
    pub fields: Vec<Place>,
    /// No field changes and identity does not matter, so a block parameter may be split into its fields.
    pub is_value: bool,
    /// Its end may be noticed, so it is always allocated.
    pub is_pinned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct LayoutId(pub u32);

/// An index into `Graph::symbols`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SymbolId(pub u32);

/// What a called function may do.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Effects {
    /// The result depends on the operands alone, so the call may be merged or removed.
    Pure,
    /// Reads anything and writes the regions in this bit set. It frees nothing and runs no Python.
    Writes(u64),
    /// Runs any code, which may read this activation's state through the instruction's exit. No register survives.
    /// If `checked`, a null result takes that exit.
    Reenters { checked: bool },
}

/// A call with the C convention: operand 0 is the address, followed by at most six integer and two float arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Call {
    pub effects: Effects,
    /// Bit `i` is set if the callee takes over a reference to operand `i`. It borrows the others.
    pub consumes: u8,
    /// An object result is borrowed from the heap, as a load's is, and not a new reference.
    pub borrowed_result: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    /// A block parameter.
    Param,
    /// An integer, a float's bits, or an object word that outlives the code. Constants belong to no block.
    Const(u64),
    /// A constant that differs from run to run, such as an address. Passes know only its width, that it is no other
    /// symbol, and that as an object it is no `Const`. So the code that they make suits any such value.
    Symbol(SymbolId, Width),
    /// The thread state, which is the function's first argument.
    Vm,
    /// The function's second argument.
    Frame,
    /// The stack pointer, which is the same throughout the body: a call's return address lies just below it.
    StackPointer,
    /// An address within `Graph::scratch_size` bytes of the native frame.
    Scratch(u32),

    /// An object operand stands for its word.
    Int(IntOp),
    /// `Add`, `Sub`, `Mul` or `Shl`, which exits if the result does not fit 64 bits.
    Checked(IntOp),
    Float(FloatOp),
    FloatUnary(FloatUnaryOp),
    IntToFloat,
    /// Truncates, and exits if the result does not fit 64 bits.
    FloatToInt,
    /// Compares two integers, two floats or two object words.
    Compare(Condition),
    /// `condition, if_true, if_false`, on integers or floats.
    Select,
    /// Whether a word is `NULL`, `INT`, `FLOAT` or `POINTER`. The result of `BoxInt` or `BoxFloat` may count as `INT`
    /// or `FLOAT` although it is allocated. `POINTER` is only asked of words that are not null.
    Is(Kinds),

    /// Allocates if the integer needs all 64 bits.
    BoxInt,
    /// Allocates if the float has no immediate form. A NaN has an identity, so this exits on one, unless the result
    /// is only ever unboxed or held by states.
    BoxFloat,
    /// `True` or `False`, from a truth value.
    BoxBool,
    /// Exits unless the word is an immediate int.
    UnboxInt,
    /// Exits unless the word is an immediate float or an object of exactly the float type.
    UnboxFloat,
    /// As `UnboxFloat`, but also converts an immediate int.
    UnboxNumber,

    /// An object result is borrowed from the memory that holds it.
    Load(Place),
    /// Loads an object word and takes over the reference that the memory held.
    Take(Place),
    /// The last operand is stored. Memory gains a reference to an object; what it held before was not one.
    Store(Place),
    /// As `Store`, with one more operand: the object that memory held, whose reference this activation takes over.
    Replace(Place),
    /// As `Store`, of an object word, but memory gains no reference. The next `Call` in the block borrows the object.
    Lend(Place),
    /// Gives up a reference to the operand, to memory that already holds the word.
    Give,
    /// Gains a reference to each object among the operands.
    New(LayoutId),
    Call(Call),

    /// Exits unless the operand's truth is this.
    Guard(bool),
    /// Services the thread's interrupts if any is pending, and exits if that needs the interpreter.
    Poll,
    /// A point between two Python instructions. Its exit's state keeps objects alive, and objects die only here, so
    /// that a finaliser can run at once by taking the exit.
    Boundary,

    // Only passes make the rest.
    /// `BoxInt` of an integer that is known to have an immediate form.
    TagInt,
    /// A box that an exit makes. It belongs to no block, and only states and virtual objects refer to it.
    Deferred(Boxing),
    /// An object that an exit makes, with one operand for each field. It belongs to no block either.
    Virtual(LayoutId),
    /// Adds a reference to a word of these kinds. If none is counted, this only balances the verifier's books.
    Retain(Kinds),
    /// Drops a reference, and exits (if it has an exit) when that queues a finaliser. Further operands are borrowed
    /// words: it exits still holding the reference, rather than free one of them.
    Release(Kinds),
    /// Drops a reference that is not the last.
    Decrement(Kinds),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Boxing {
    Int,
    Float,
    Bool,
}

impl Op {
    pub fn boxing(self) -> Option<Boxing> {
        match self {
            Op::BoxInt | Op::TagInt => Some(Boxing::Int),
            Op::BoxFloat => Some(Boxing::Float),
            Op::BoxBool => Some(Boxing::Bool),
            _ => None,
        }
    }

    pub fn is_constant(self) -> bool {
        matches!(self, Op::Const(_) | Op::Symbol(..))
    }

    /// Whether this describes something for exits to make, and is never executed.
    pub fn is_recipe(self) -> bool {
        matches!(self, Op::Deferred(_) | Op::Virtual(_))
    }

    /// The words for which an unboxing instruction may succeed.
    pub fn accepted_kinds(self) -> Kinds {
        let floats = Kinds::FLOAT.with(Kinds::IMMORTAL).with(Kinds::LEAF);
        match self {
            Op::UnboxInt => Kinds::INT,
            Op::UnboxFloat => floats,
            Op::UnboxNumber => floats.with(Kinds::INT),
            _ => Kinds::ANY,
        }
    }

    pub fn reenters(self) -> bool {
        matches!(self, Op::Call(Call { effects: Effects::Reenters { .. }, .. }))
    }

    /// Whether this is a check, and so must have an exit.
    pub fn needs_exit(self) -> bool {
        matches!(
            self,
            Op::Checked(_)
                | Op::FloatToInt
                | Op::UnboxInt
                | Op::UnboxFloat
                | Op::UnboxNumber
                | Op::Guard(_)
                | Op::Poll
                | Op::Boundary
                | Op::Call(Call { effects: Effects::Reenters { checked: true }, .. })
        )
    }
}

impl Boxing {
    pub fn op(self) -> Op {
        match self {
            Boxing::Int => Op::BoxInt,
            Boxing::Float => Op::BoxFloat,
            Boxing::Bool => Op::BoxBool,
        }
    }

    pub fn boxed(self) -> Repr {
        Repr::Object(match self {
            Boxing::Int => Kinds::INT.with(Kinds::LEAF),
            Boxing::Float => Kinds::FLOAT.with(Kinds::LEAF),
            Boxing::Bool => Kinds::IMMORTAL,
        })
    }

    pub fn unboxed(self) -> Repr {
        if self == Boxing::Float { Repr::Float } else { Repr::Int }
    }
}
