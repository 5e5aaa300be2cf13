//! The register form of a code object.
//!
//! A register holds an owned reference, an immediate, or null. An instruction reads locals and constants in place,
//! and clears a temporary that it consumes, so a frame can be traced or unwound at any point without a map. Only
//! what needs no releasing, such as a bool, may be left behind.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use imugi_core::{Field, Value, Vm};

use crate::Code;
use crate::cache::Pool;
use crate::frame::Frame;
use crate::monitor::{Boundary, Event, Events};
use crate::runtime::Routine;
use crate::tier::EntryPoint;

const WORD: i32 = size_of::<Value>() as i32;

/// A register, as an offset from the frame, or a constant, as an offset back from the end of the constants. The low
/// bit says that the instruction consumes it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Operand(pub(crate) i32);

impl Operand {
    /// As a destination, discards the result.
    pub const NOWHERE: Operand = Operand(0);
    /// The first constant of every body.
    pub const NULL: Operand = Operand::constant(0);

    pub const fn register(index: usize) -> Operand {
        Operand(size_of::<Frame>() as i32 + index as i32 * WORD)
    }

    pub(crate) const fn constant(index: usize) -> Operand {
        Operand(-(index as i32 + 1) * WORD)
    }

    pub(crate) fn consumed(self) -> Operand {
        Operand(self.0 | 1)
    }

    #[inline(always)]
    pub fn is_consumed(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    pub(crate) fn offset(self) -> isize {
        self.0 as isize & !1
    }

    pub fn as_register(self) -> Option<usize> {
        (self.0 > 0).then(|| (self.offset() as usize - size_of::<Frame>()) / WORD as usize)
    }
}

macro_rules! ops {
    ($(#[$meta:meta])* pub enum Op { $($(#[$doc:meta])* $name:ident,)* }) => {
        $(#[$meta])*
        pub enum Op { $($(#[$doc])* $name,)* }

        impl Op {
            pub const ALL: [Op; [$(Op::$name),*].len()] = [$(Op::$name),*];
        }

        /// An array of a generic function's instances, four variants for each instruction.
        macro_rules! for_each_op {
            ($function:ident) => { [$([$function::<{ Op::$name as usize }, 0>, $function::<{ Op::$name as usize }, 1>, $function::<{ Op::$name as usize }, 2>, $function::<{ Op::$name as usize }, 3>]),*] };
        }
        pub(crate) use for_each_op;
    };
}

ops! {
    /// `a`, `b` and `c` are the inputs. "List" means that they are in `Body::operands` instead.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    #[repr(u8)]
    pub enum Op {
        /// Starts a function or resumes a generator: polls, counts, and enters compiled code.
        Enter,
        /// A back edge, which does the same.
        Loop,
        Jump,
        /// `a` may be null.
        Move,
        /// Raises if the local `a`, which is variable `x`, is unbound.
        CheckBound,
        LoadFunction,
        /// The closure's cell `x`.
        LoadFreeCell,
        /// The content of the closure's cell `x`.
        LoadFree,
        /// `a` may be null.
        MakeCell,
        /// The content of the cell `a`, which is variable `x`.
        LoadCell,
        /// Puts `b`, which may be null, in the cell `a`.
        StoreCell,
        LoadGlobal,
        /// Name, value.
        StoreGlobal,
        /// These four are `Binary` with a dispatch of their own.
        Add,
        Sub,
        Mul,
        Divide,
        /// `detail` is the operator, perhaps with `IN_PLACE`.
        Binary,
        /// `detail` is a `Special`.
        Unary,
        /// `detail` is the operator, perhaps with `TO_BOOL`.
        Compare,
        /// Jumps if the comparison's truth is `detail & SENSE`. `c` has a bit for each ordering of ints that does.
        CompareJump,
        /// These three give `True` if the test's truth is `detail & SENSE`. `Contains` has the container first.
        Is,
        Contains,
        Truth,
        JumpIf,
        JumpIfNone,
        GetItem,
        SetItem,
        GetAttr,
        /// Also sets the register `c` to the receiver, or to null if the result is bound.
        GetMethod,
        /// List: `super`, class, receiver, name. The second result is as for `GetMethod`.
        GetSuperMethod,
        /// Object, name, value.
        SetAttr,
        GetIter,
        /// Jumps at the end, and leaves the iterator.
        ForIter,
        /// List.
        BuildTuple,
        /// List.
        BuildList,
        ListAppend,
        /// The list holds the destinations.
        Unpack,
        /// List: callable, receiver or null, arguments. `b` holds the keyword names, or null.
        Call,
        /// List. `detail` is a `Routine`.
        Runtime,
        /// Raises the exception `a` again, adding no traceback entry. With `SENSE`, it lets instances of `b` pass.
        Reraise,
        Return,
        ReturnGenerator,
        /// `detail` is 1 while delegating, and then the instruction before is the `Send` and `b` the delegate. `x` is 1
        /// if a handler of the program's own covers it.
        Yield,
        /// Receiver, value. Jumps with the result when the receiver finishes.
        Send,
        /// Raises the event `detail`. The list is the operand stack, as the bytecode at index `c` will find it, and `b`
        /// is a line or a jump's target. `cache` is 1 if nobody is listening.
        Probe,
    }
}

/// Bits of `Instr::detail`.
pub mod detail {
    pub const OPERATOR: u8 = 0x0f;
    pub const IN_PLACE: u8 = 0x10;
    pub const TO_BOOL: u8 = 0x20;
    pub const SENSE: u8 = 0x80;
}

/// Bits of `Instr::seen`: what an instruction has met. Types that have no bit are recorded as `Case`s.
pub mod seen {
    pub const INT: u16 = 1;
    pub const FLOAT: u16 = 2;
    /// An int on the left and a float on the right, or the reverse.
    pub const MIXED: u16 = 4;
    pub const BOOL: u16 = 4;
    pub const NONE: u16 = 8;
    pub const LIST: u16 = 16;
    pub const TUPLE: u16 = 32;
    pub const RANGE: u16 = 64;
    /// An operator met or made an int that does not fit 64 bits.
    pub const BIG: u16 = 64;
    /// What a call called: a Python function, one bound to a receiver, a builtin, a class, or something else.
    pub const FUNCTION: u16 = 1;
    pub const BOUND: u16 = 2;
    pub const BUILTIN: u16 = 4;
    pub const CLASS: u16 = 8;
    pub const OTHER: u16 = 16;
    /// What the first arguments of a builtin or a class were.
    pub const INT_ARGUMENT: u16 = 32;
    pub const FLOAT_ARGUMENT: u16 = 64;
    pub const LIST_ARGUMENT: u16 = 128;
    pub const COMPLEX_ARGUMENT: u16 = 512;
    pub const OTHER_ARGUMENT: u16 = 2048;
    /// A call with `**` had keywords to pass.
    pub const KEYWORDS: u16 = 2048;
    /// Some case is recorded.
    pub const CASES: u16 = 128;
    /// More than the cases can describe.
    pub const MANY: u16 = 256;
    /// A branch jumped, or a yield's item went straight into a list.
    pub const TAKEN: u16 = 512;
    pub const FALLEN: u16 = 1024;
    /// An index was negative.
    pub const NEGATIVE: u16 = 2048;
    pub const RAN: u16 = 4096;
    /// Compiled code has failed here once, or twice.
    pub const FAILED: u16 = 8192;
    pub const FAILED_AGAIN: u16 = 16384;
    pub const RAISED: u16 = 32768;
}

#[repr(C)]
pub struct Instr {
    pub(crate) handler: Cell<crate::run::Handler>,
    pub op: Op,
    pub detail: u8,
    pub seen: Cell<u16>,
    pub dst: Operand,
    /// With a list, the first is its length.
    pub args: [Operand; 3],
    /// A jump's distance in instructions, a list's start, or an index.
    pub x: i32,
    /// The first `Case`, an `EntryPoint`, a call's profile, or where a global is.
    pub cache: Cell<usize>,
}

impl Instr {
    #[inline(always)]
    pub fn note(&self, bits: u16) {
        self.seen.set(self.seen.get() | bits);
    }

    #[inline(always)]
    pub fn saw(&self, bits: u16) -> bool {
        self.seen.get() & bits != 0
    }

    #[inline(always)]
    pub fn sense(&self) -> bool {
        self.detail & detail::SENSE != 0
    }

    pub fn is_branch(&self) -> bool {
        matches!(self.op, Op::CompareJump | Op::JumpIf | Op::JumpIfNone | Op::ForIter | Op::Send)
    }

    pub fn jumps(&self) -> bool {
        self.is_branch() || matches!(self.op, Op::Jump | Op::Loop)
    }

    /// Whether the next instruction can run after this one, without the frame being resumed.
    pub fn falls_through(&self) -> bool {
        match self.op {
            Op::Jump | Op::Loop | Op::Return | Op::ReturnGenerator | Op::Yield => false,
            Op::Runtime => self.routine() != Routine::Raise,
            Op::Reraise => self.sense(),
            _ => true,
        }
    }

    pub fn has_cases(&self) -> bool {
        !matches!(self.op, Op::Enter | Op::Loop | Op::Runtime | Op::Call | Op::Probe | Op::LoadGlobal | Op::StoreGlobal)
    }

    /// For `Enter` and `Loop`.
    #[inline(always)]
    pub fn entry_point(&self) -> &EntryPoint {
        debug_assert!(matches!(self.op, Op::Enter | Op::Loop));
        // SAFETY: these instructions point into their body's entry points.
        unsafe { &*(self.cache.get() as *const EntryPoint) }
    }

    /// For `Probe`.
    pub(crate) fn event(&self) -> Event {
        Event::ALL[usize::from(self.detail)]
    }

    /// For `Runtime`.
    #[inline(always)]
    pub fn routine(&self) -> Routine {
        Routine::ALL[usize::from(self.detail)]
    }
}

/// Where an exception goes.
#[derive(Clone, Copy, PartialEq)]
pub struct Handler {
    pub target: u32,
    /// How many temporaries survive. The offset of the failed instruction may follow them, then the exception.
    pub depth: u32,
    pub wants_offset: bool,
}

/// What only slow paths need to know of an instruction.
#[derive(Clone, Copy)]
pub struct Origin {
    /// In code units.
    pub bytecode_index: u32,
    pub handler: Option<Handler>,
}

/// What every call reads comes first, side by side.
#[repr(C)]
pub struct Body {
    /// The number of parameters if all are positional, or else `usize::MAX`.
    pub plain_count: usize,
    /// The last register holds an instance while its `__init__` runs.
    pub register_count: usize,
    /// How many registers a frame has memory for: enough for any translation of the code.
    pub register_room: usize,
    /// The variables, then the namespace if there is one. Temporaries follow.
    pub local_count: usize,
    pub(crate) constants_end: *const u8,
    pub instrs: Box<[Instr]>,
    pub(crate) operands: Box<[Operand]>,
    pub(crate) code: *const Code,
    pub origins: Box<[Origin]>,
    /// In reverse order.
    pub(crate) constants: Box<[Option<Value>]>,
    /// The first is the function's.
    pub entry_points: Box<[EntryPoint]>,
    /// The parameters, `*args` and `**kwargs` included.
    pub parameter_count: usize,
    /// The variables that have registers. The rest are free, and read from the function's closure.
    pub variable_count: usize,
    pub has_namespace: bool,
    /// Whether compiled code has met NaNs here, which cannot be kept unboxed.
    pub makes_nans: Cell<bool>,
    /// What it has probes for.
    pub(crate) events: Events,
    /// Whether tools may want other events, so that its frames look for another translation.
    pub(crate) is_diverted: Cell<bool>,
    pub(crate) boundaries: OnceCell<Box<[Boundary]>>,
    pub(crate) cases: Rc<Pool>,
}

impl Body {
    #[inline(always)]
    pub fn code(&self) -> &Code {
        // SAFETY: the code owns its bodies.
        unsafe { &*self.code }
    }

    /// Starts to fetch what the first instructions read. In cold code, each would otherwise wait for memory in turn.
    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        let instrs = self.instrs.as_ptr().cast::<u8>();
        prefetch(instrs.wrapping_add(64));
        prefetch(instrs.wrapping_add(128));
        prefetch(self.operands.as_ptr().cast());
        prefetch(self.constants_end.wrapping_sub(16));
    }

    #[inline(always)]
    pub fn frame_words(&self) -> usize {
        size_of::<Frame>() / WORD as usize + self.register_room
    }

    /// Whether a tool may be watching it, so that it must stay in the interpreter.
    #[inline(always)]
    pub fn is_watched(&self) -> bool {
        self.is_diverted.get() || !self.events.is_empty()
    }

    #[inline(always)]
    pub fn pending_instance(&self) -> Operand {
        Operand::register(self.register_count - 1)
    }

    pub fn index_of(&self, instr: *const Instr) -> usize {
        (instr as usize - self.instrs.as_ptr() as usize) / size_of::<Instr>()
    }

    #[inline(always)]
    pub(crate) fn constants_end(&self) -> *const u8 {
        self.constants_end
    }

    /// The constant that an operand names, which may be null.
    #[inline(always)]
    pub fn constant(&self, operand: Operand) -> &Option<Value> {
        &self.constants[self.constants.len().wrapping_add_signed(operand.offset() / WORD as isize)]
    }

    /// The operand list of an instruction that has one.
    #[inline(always)]
    pub fn list(&self, instr: &Instr) -> &[Operand] {
        self.list_of(instr.op, instr)
    }

    #[inline(always)]
    pub(crate) fn list_of(&self, op: Op, instr: &Instr) -> &[Operand] {
        let length = instr.args[usize::from(op == Op::Unpack)].0 as usize;
        // SAFETY: the translator put the list there.
        unsafe { self.operands.get_unchecked(instr.x as usize..instr.x as usize + length) }
    }

    pub fn inputs<'a>(&'a self, instr: &'a Instr) -> &'a [Operand] {
        self.inputs_of(instr.op, instr)
    }

    /// As `inputs`, for a caller that knows `instr.op` at compile time.
    #[inline(always)]
    pub(crate) fn inputs_of<'a>(&'a self, op: Op, instr: &'a Instr) -> &'a [Operand] {
        use Op::*;
        &instr.args[..match op {
            BuildTuple | BuildList | Call | Runtime | GetSuperMethod => return self.list_of(op, instr),
            Enter | Loop | Jump | LoadFunction | LoadFreeCell | LoadFree | ReturnGenerator | Probe => 0,
            Move | CheckBound | MakeCell | LoadCell | LoadGlobal | Unary | Truth | JumpIf | JumpIfNone | GetIter => 1,
            ForIter | Unpack | Return | Yield => 1,
            SetItem | SetAttr => 3,
            _ => 2,
        }]
    }

    /// The registers that an instruction writes.
    pub fn outputs(&self, instr: &Instr) -> impl Iterator<Item = usize> {
        let more = match instr.op {
            Op::Unpack => self.list(instr).to_vec(),
            Op::GetMethod | Op::GetSuperMethod => vec![instr.args[2]],
            _ => Vec::new(),
        };
        more.into_iter().chain([instr.dst]).filter_map(Operand::as_register)
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.instrs.iter().filter(|instr| instr.has_cases()).for_each(|instr| self.cases.reclaim(instr));
        crate::tier::forget_body(Vm::current(), self);
    }
}

pub type Register = Field<Option<Value>>;

#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, and any address is allowed.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
}
