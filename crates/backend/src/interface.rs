//! What the back end needs from the runtime, and what it hands back.
//!
//! Compiled code is position-independent and is called as `fn(vm, frame) -> word` with the C convention, except that
//! it preserves only `rbp` and `r15` (which holds `vm` throughout). So one compiled function calls another directly,
//! as it would a C function, and Rust calls through `Linker::enter`.

use imugi_ir::{BlockId, Layout, Node, Place, SymbolId};

/// The runtime's offsets and entry points.
#[derive(Clone, Copy)]
pub struct Target {
    /// `Op::Poll` does nothing while the stack pointer is above the word at this offset in the thread state.
    pub stack_limit_offset: i32,
    /// The offset in the thread state of a pointer to the heap. At `Layout::page_offset` in the heap is a pointer to
    /// a page. A page begins with a pointer to its first free cell (or null) and a 32-bit count of cells in use. A
    /// free cell begins with a pointer to the next.
    pub heap_offset: i32,
    /// `fn(vm, page_offset) -> cell`, for when the page has no free cell.
    pub allocate: usize,
    /// `fn(vm, object) -> u64`, for when a count has reached zero. Not zero if a finaliser is now queued.
    pub destroy: usize,
    /// `fn(vm) -> u64`. Not zero if the interpreter must take over.
    pub poll: usize,
    /// `fn(vm, i64) -> word`, for an integer with no immediate form.
    pub box_int: usize,
    /// `fn(vm, bits: u64) -> word`, for a float with no immediate form.
    pub box_float: usize,
    /// `fn(vm, frame, context, exit_index, &Registers) -> word`. The compiled function returns its result.
    pub exit: usize,
}

/// The machine's registers at an exit. After a call, `general[0]` holds its result.
#[repr(C)]
pub struct Registers {
    /// By hardware number. `general[4]` is the body's stack pointer.
    pub general: [u64; 16],
    pub float: [u64; 16],
}

/// Where 64 bits are at an exit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Location {
    Constant(u64),
    Symbol(SymbolId),
    General(u8),
    Float(u8),
    /// At this many bytes above the body's stack pointer.
    Stack(u32),
}

/// How to make a slot's or a field's content.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    /// An object word, which needs a new reference.
    Object(Location),
    /// Bits for a field that holds no object.
    Raw(Location),
    BoxInt(Location),
    BoxFloat(Location),
    BoxBool(Location),
    /// An index into `ExitMap::virtuals`.
    Virtual(u32),
}

/// An object whose allocation was removed.
#[derive(PartialEq, Debug)]
pub struct Virtual {
    /// Only `page_offset` and `prefix` apply: the fields are those below.
    pub layout: Layout,
    pub fields: Vec<(Place, Source)>,
}

#[derive(PartialEq, Debug)]
pub struct FrameMap {
    pub tag: u32,
    pub slots: Vec<Source>,
}

/// The kind of instruction that an exit belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ExitKind {
    /// A failed check or an `Exit` terminator.
    Guard,
    /// A poll, or a release that queued a finaliser.
    Interrupt,
    /// A call that re-enters. All locations are constants or on the stack, and stay valid during the call. Replacing
    /// the return address with `landing` makes the call take the exit when it returns. Both are code offsets.
    Call { return_address: u32, landing: u32 },
}

#[derive(PartialEq, Debug)]
pub struct ExitMap {
    pub kind: ExitKind,
    pub reason: u32,
    /// Outermost first.
    pub frames: Vec<FrameMap>,
    /// Each comes after those that its fields refer to.
    pub virtuals: Vec<Virtual>,
    /// The words (perhaps null or immediate) to which the activation holds one reference each, to be released.
    pub owned: Vec<Location>,
}

/// What a stretch of code is for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Part {
    Prologue,
    /// A block's start, with any moves before its first instruction.
    Block(BlockId),
    Instruction(Node),
    /// Takes no room. The instruction or terminator that it follows may take the exit with this index.
    Check(u32),
    Terminator(BlockId),
    SlowPath(Node),
    Exit(u32),
    /// What all exits share.
    Leave,
    Constants,
}

/// A word that the code reads from among its constants, and that is only known when it is linked.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Reference {
    Symbol(SymbolId),
    /// The address of a piece of the code that all functions share.
    Stub(u8),
    /// What exits pass to `Target::exit`.
    Context,
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u32,
    pub reference: Reference,
}

#[derive(Debug)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub exits: Vec<ExitMap>,
    /// Each part's offset, in order, if the graph is listed.
    pub parts: Vec<(u32, Part)>,
}
