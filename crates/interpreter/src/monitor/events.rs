//! The events of `sys.monitoring`, and sets of them.

macro_rules! events {
    ($($name:ident $text:literal)*) => {
        /// In the order of their bits.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Event { $($name),* }

        impl Event {
            pub const ALL: [Event; [$($text),*].len()] = [$(Event::$name),*];

            pub fn name(self) -> &'static str {
                [$($text),*][self as usize]
            }
        }
    };
}

events! {
    Start "PY_START"
    Resume "PY_RESUME"
    Return "PY_RETURN"
    Yield "PY_YIELD"
    Call "CALL"
    Line "LINE"
    Instruction "INSTRUCTION"
    Jump "JUMP"
    BranchLeft "BRANCH_LEFT"
    BranchRight "BRANCH_RIGHT"
    StopIteration "STOP_ITERATION"
    Raise "RAISE"
    Handled "EXCEPTION_HANDLED"
    Unwind "PY_UNWIND"
    Throw "PY_THROW"
    Reraise "RERAISE"
    BuiltinReturn "C_RETURN"
    BuiltinRaise "C_RAISE"
    Branch "BRANCH"
}

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Events(pub u32);

impl Events {
    pub const NONE: Events = Events(0);
    /// Those that belong to a place in the code, and so can be set for one code object and disabled one by one.
    pub const LOCAL: Events = Events((1 << Event::Raise as u32) - 1);

    pub const fn of(events: &[Event]) -> Events {
        match events {
            [] => Events::NONE,
            [first, rest @ ..] => Events(1 << *first as u32 | Events::of(rest).0),
        }
    }

    #[inline(always)]
    pub fn has(self, event: Event) -> bool {
        self.0 >> event as u32 & 1 == 1
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl std::ops::BitOr for Events {
    type Output = Events;

    fn bitor(self, other: Events) -> Events {
        Events(self.0 | other.0)
    }
}
