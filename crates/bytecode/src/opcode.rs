//! The instruction set. One table gives each opcode's number, caches, kind of argument and stack effect.

const PLAIN: u8 = 0;
const ARG: u8 = 1;
const CONST: u8 = ARG | 2;
const NAME: u8 = ARG | 4;
const JUMP: u8 = ARG | 8;
const FREE: u8 = ARG | 16;
const LOCAL: u8 = ARG | 32;
const HANDLER: u8 = ARG | 64;

#[derive(Clone, Copy)]
#[repr(align(4))]
struct Facts {
    caches: u8,
    kind: u8,
    /// The stack effect, if it depends on nothing.
    fixed_effect: Option<i8>,
}

macro_rules! opcodes {
    (
        $(#[$doc:meta])* $set:ident: $repr:ty, |$arg:ident, $jump:ident|
        $($number:literal $variant:ident $name:literal $caches:literal $kind:ident $effect:expr;)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr($repr)]
        pub enum $set {
            $($variant = $number,)*
        }

        impl $set {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            // A `match` on the opcode becomes an indirect jump, which passes over real code mispredict.
            const FACTS: [Facts; 267] = {
                let mut table = [Facts { caches: 0, kind: PLAIN, fixed_effect: None }; 267];
                $(table[$number] = Facts { caches: $caches, kind: $kind, fixed_effect: Self::$variant.fixed_effect() };)*
                table
            };

            const fn fixed_effect(self) -> Option<i8> {
                let effect = self.varying_effect(0, false);
                if effect == self.varying_effect(1, true) { Some(effect as i8) } else { None }
            }

            #[inline]
            pub const fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name that `dis` prints.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// How many code units of inline cache follow the instruction.
            #[inline]
            pub const fn cache_entries(self) -> u32 {
                Self::FACTS[self as usize].caches as u32
            }

            /// The change in stack depth, on the edge where the instruction jumps or does not.
            #[inline]
            pub const fn stack_effect(self, arg: u32, jump: bool) -> i32 {
                match Self::FACTS[self as usize].fixed_effect {
                    Some(effect) => effect as i32,
                    None => self.varying_effect(arg, jump),
                }
            }

            const fn varying_effect(self, $arg: u32, $jump: bool) -> i32 {
                // Arguments are clamped so that hostile code cannot overflow the arithmetic.
                let $arg = if $arg > 1 << 29 { 1 << 29 } else { $arg as i32 };
                let _ = ($arg, $jump);
                match self {
                    $(Self::$variant => $effect,)*
                }
            }

            #[inline]
            const fn kind(self) -> u8 {
                Self::FACTS[self as usize].kind
            }

            #[inline]
            pub const fn has_arg(self) -> bool {
                self.kind() & ARG != 0
            }

            #[inline]
            pub const fn has_const(self) -> bool {
                self.kind() == CONST
            }

            #[inline]
            pub const fn has_name(self) -> bool {
                self.kind() == NAME
            }

            #[inline]
            pub const fn has_jump(self) -> bool {
                self.kind() == JUMP
            }

            #[inline]
            pub const fn has_free(self) -> bool {
                self.kind() == FREE
            }

            #[inline]
            pub const fn has_local(self) -> bool {
                self.kind() == LOCAL
            }

            #[inline]
            pub const fn has_exc(self) -> bool {
                self.kind() == HANDLER
            }
        }
    };
}

impl Opcode {
    #[inline]
    pub const fn from_byte(byte: u8) -> Option<Self> {
        const BY_BYTE: [Option<Opcode>; 256] = {
            let (mut table, mut byte) = ([None; 256], 0);
            while byte < table.len() {
                table[byte] = Opcode::from_number(byte as u32);
                byte += 1;
            }
            table
        };
        BY_BYTE[byte as usize]
    }

    /// Whether the jump's argument counts backwards from the next instruction.
    #[inline]
    pub const fn jumps_backward(self) -> bool {
        matches!(self, Self::JumpBackward | Self::JumpBackwardNoInterrupt | Self::EndAsyncFor)
    }
}

opcodes! {
    /// An opcode as it is stored in `co_code`.
    Opcode: u8, |arg, jump|
    0 Cache "CACHE" 0 PLAIN 0;
    1 BinarySlice "BINARY_SLICE" 0 PLAIN -2;
    2 BuildTemplate "BUILD_TEMPLATE" 0 PLAIN -1;
    4 CallFunctionEx "CALL_FUNCTION_EX" 0 PLAIN -3;
    5 CheckEgMatch "CHECK_EG_MATCH" 0 PLAIN 0;
    6 CheckExcMatch "CHECK_EXC_MATCH" 0 PLAIN 0;
    7 CleanupThrow "CLEANUP_THROW" 0 PLAIN -1;
    8 DeleteSubscr "DELETE_SUBSCR" 0 PLAIN -2;
    9 EndFor "END_FOR" 0 PLAIN -1;
    10 EndSend "END_SEND" 0 PLAIN -1;
    11 ExitInitCheck "EXIT_INIT_CHECK" 0 PLAIN -1;
    12 FormatSimple "FORMAT_SIMPLE" 0 PLAIN 0;
    13 FormatWithSpec "FORMAT_WITH_SPEC" 0 PLAIN -1;
    14 GetAiter "GET_AITER" 0 PLAIN 0;
    15 GetAnext "GET_ANEXT" 0 PLAIN 1;
    16 GetIter "GET_ITER" 0 PLAIN 0;
    17 Reserved "RESERVED" 0 PLAIN 0;
    18 GetLen "GET_LEN" 0 PLAIN 1;
    19 GetYieldFromIter "GET_YIELD_FROM_ITER" 0 PLAIN 0;
    20 InterpreterExit "INTERPRETER_EXIT" 0 PLAIN -1;
    21 LoadBuildClass "LOAD_BUILD_CLASS" 0 PLAIN 1;
    22 LoadLocals "LOAD_LOCALS" 0 PLAIN 1;
    23 MakeFunction "MAKE_FUNCTION" 0 PLAIN 0;
    24 MatchKeys "MATCH_KEYS" 0 PLAIN 1;
    25 MatchMapping "MATCH_MAPPING" 0 PLAIN 1;
    26 MatchSequence "MATCH_SEQUENCE" 0 PLAIN 1;
    27 Nop "NOP" 0 PLAIN 0;
    28 NotTaken "NOT_TAKEN" 0 PLAIN 0;
    29 PopExcept "POP_EXCEPT" 0 PLAIN -1;
    30 PopIter "POP_ITER" 0 PLAIN -1;
    31 PopTop "POP_TOP" 0 PLAIN -1;
    32 PushExcInfo "PUSH_EXC_INFO" 0 PLAIN 1;
    33 PushNull "PUSH_NULL" 0 PLAIN 1;
    34 ReturnGenerator "RETURN_GENERATOR" 0 PLAIN 1;
    35 ReturnValue "RETURN_VALUE" 0 PLAIN 0;
    36 SetupAnnotations "SETUP_ANNOTATIONS" 0 PLAIN 0;
    37 StoreSlice "STORE_SLICE" 0 PLAIN -4;
    38 StoreSubscr "STORE_SUBSCR" 1 PLAIN -3;
    39 ToBool "TO_BOOL" 3 PLAIN 0;
    40 UnaryInvert "UNARY_INVERT" 0 PLAIN 0;
    41 UnaryNegative "UNARY_NEGATIVE" 0 PLAIN 0;
    42 UnaryNot "UNARY_NOT" 0 PLAIN 0;
    43 WithExceptStart "WITH_EXCEPT_START" 0 PLAIN 1;
    44 BinaryOp "BINARY_OP" 5 ARG -1;
    45 BuildInterpolation "BUILD_INTERPOLATION" 0 ARG -1 - (arg & 1);
    46 BuildList "BUILD_LIST" 0 ARG 1 - arg;
    47 BuildMap "BUILD_MAP" 0 ARG 1 - 2 * arg;
    48 BuildSet "BUILD_SET" 0 ARG 1 - arg;
    49 BuildSlice "BUILD_SLICE" 0 ARG 1 - arg;
    50 BuildString "BUILD_STRING" 0 ARG 1 - arg;
    51 BuildTuple "BUILD_TUPLE" 0 ARG 1 - arg;
    52 Call "CALL" 3 ARG -1 - arg;
    53 CallIntrinsic1 "CALL_INTRINSIC_1" 0 ARG 0;
    54 CallIntrinsic2 "CALL_INTRINSIC_2" 0 ARG -1;
    55 CallKw "CALL_KW" 3 ARG -2 - arg;
    56 CompareOp "COMPARE_OP" 1 ARG -1;
    57 ContainsOp "CONTAINS_OP" 1 ARG -1;
    58 ConvertValue "CONVERT_VALUE" 0 ARG 0;
    59 Copy "COPY" 0 ARG 1;
    60 CopyFreeVars "COPY_FREE_VARS" 0 ARG 0;
    61 DeleteAttr "DELETE_ATTR" 0 NAME -1;
    62 DeleteDeref "DELETE_DEREF" 0 FREE 0;
    63 DeleteFast "DELETE_FAST" 0 LOCAL 0;
    64 DeleteGlobal "DELETE_GLOBAL" 0 NAME 0;
    65 DeleteName "DELETE_NAME" 0 NAME 0;
    66 DictMerge "DICT_MERGE" 0 ARG -1;
    67 DictUpdate "DICT_UPDATE" 0 ARG -1;
    68 EndAsyncFor "END_ASYNC_FOR" 0 JUMP -2;
    69 ExtendedArg "EXTENDED_ARG" 0 ARG 0;
    70 ForIter "FOR_ITER" 1 JUMP 1;
    71 GetAwaitable "GET_AWAITABLE" 0 ARG 0;
    72 ImportFrom "IMPORT_FROM" 0 NAME 1;
    73 ImportName "IMPORT_NAME" 0 NAME -1;
    74 IsOp "IS_OP" 0 ARG -1;
    75 JumpBackward "JUMP_BACKWARD" 1 JUMP 0;
    76 JumpBackwardNoInterrupt "JUMP_BACKWARD_NO_INTERRUPT" 0 JUMP 0;
    77 JumpForward "JUMP_FORWARD" 0 JUMP 0;
    78 ListAppend "LIST_APPEND" 0 ARG -1;
    79 ListExtend "LIST_EXTEND" 0 ARG -1;
    80 LoadAttr "LOAD_ATTR" 9 NAME arg & 1;
    81 LoadCommonConstant "LOAD_COMMON_CONSTANT" 0 ARG 1;
    82 LoadConst "LOAD_CONST" 0 CONST 1;
    83 LoadDeref "LOAD_DEREF" 0 LOCAL 1;
    84 LoadFast "LOAD_FAST" 0 LOCAL 1;
    85 LoadFastAndClear "LOAD_FAST_AND_CLEAR" 0 LOCAL 1;
    86 LoadFastBorrow "LOAD_FAST_BORROW" 0 LOCAL 1;
    87 LoadFastBorrowLoadFastBorrow "LOAD_FAST_BORROW_LOAD_FAST_BORROW" 0 LOCAL 2;
    88 LoadFastCheck "LOAD_FAST_CHECK" 0 LOCAL 1;
    89 LoadFastLoadFast "LOAD_FAST_LOAD_FAST" 0 LOCAL 2;
    90 LoadFromDictOrDeref "LOAD_FROM_DICT_OR_DEREF" 0 FREE 0;
    91 LoadFromDictOrGlobals "LOAD_FROM_DICT_OR_GLOBALS" 0 NAME 0;
    92 LoadGlobal "LOAD_GLOBAL" 4 NAME 1 + (arg & 1);
    93 LoadName "LOAD_NAME" 0 NAME 1;
    94 LoadSmallInt "LOAD_SMALL_INT" 0 ARG 1;
    95 LoadSpecial "LOAD_SPECIAL" 0 ARG 1;
    96 LoadSuperAttr "LOAD_SUPER_ATTR" 1 NAME (arg & 1) - 2;
    97 MakeCell "MAKE_CELL" 0 FREE 0;
    98 MapAdd "MAP_ADD" 0 ARG -2;
    99 MatchClass "MATCH_CLASS" 0 ARG -2;
    100 PopJumpIfFalse "POP_JUMP_IF_FALSE" 1 JUMP -1;
    101 PopJumpIfNone "POP_JUMP_IF_NONE" 1 JUMP -1;
    102 PopJumpIfNotNone "POP_JUMP_IF_NOT_NONE" 1 JUMP -1;
    103 PopJumpIfTrue "POP_JUMP_IF_TRUE" 1 JUMP -1;
    104 RaiseVarargs "RAISE_VARARGS" 0 ARG -arg;
    105 Reraise "RERAISE" 0 ARG -1;
    106 Send "SEND" 1 JUMP 0;
    107 SetAdd "SET_ADD" 0 ARG -1;
    108 SetFunctionAttribute "SET_FUNCTION_ATTRIBUTE" 0 ARG -1;
    109 SetUpdate "SET_UPDATE" 0 ARG -1;
    110 StoreAttr "STORE_ATTR" 4 NAME -2;
    111 StoreDeref "STORE_DEREF" 0 FREE -1;
    112 StoreFast "STORE_FAST" 0 LOCAL -1;
    113 StoreFastLoadFast "STORE_FAST_LOAD_FAST" 0 LOCAL 0;
    114 StoreFastStoreFast "STORE_FAST_STORE_FAST" 0 LOCAL -2;
    115 StoreGlobal "STORE_GLOBAL" 0 NAME -1;
    116 StoreName "STORE_NAME" 0 NAME -1;
    117 Swap "SWAP" 0 ARG 0;
    118 UnpackEx "UNPACK_EX" 0 ARG (arg & 0xff) + (arg >> 8);
    119 UnpackSequence "UNPACK_SEQUENCE" 1 ARG arg - 1;
    120 YieldValue "YIELD_VALUE" 0 ARG 0;
    128 Resume "RESUME" 0 ARG 0;
    234 InstrumentedEndFor "INSTRUMENTED_END_FOR" 0 PLAIN -1;
    235 InstrumentedPopIter "INSTRUMENTED_POP_ITER" 0 PLAIN -1;
    236 InstrumentedEndSend "INSTRUMENTED_END_SEND" 0 PLAIN -1;
    237 InstrumentedForIter "INSTRUMENTED_FOR_ITER" 0 JUMP 1;
    238 InstrumentedInstruction "INSTRUMENTED_INSTRUCTION" 0 PLAIN 0;
    239 InstrumentedJumpForward "INSTRUMENTED_JUMP_FORWARD" 0 ARG 0;
    240 InstrumentedNotTaken "INSTRUMENTED_NOT_TAKEN" 0 PLAIN 0;
    241 InstrumentedPopJumpIfTrue "INSTRUMENTED_POP_JUMP_IF_TRUE" 0 ARG -1;
    242 InstrumentedPopJumpIfFalse "INSTRUMENTED_POP_JUMP_IF_FALSE" 0 ARG -1;
    243 InstrumentedPopJumpIfNone "INSTRUMENTED_POP_JUMP_IF_NONE" 0 ARG -1;
    244 InstrumentedPopJumpIfNotNone "INSTRUMENTED_POP_JUMP_IF_NOT_NONE" 0 ARG -1;
    245 InstrumentedResume "INSTRUMENTED_RESUME" 0 ARG 0;
    246 InstrumentedReturnValue "INSTRUMENTED_RETURN_VALUE" 0 PLAIN 0;
    247 InstrumentedYieldValue "INSTRUMENTED_YIELD_VALUE" 0 ARG 0;
    248 InstrumentedEndAsyncFor "INSTRUMENTED_END_ASYNC_FOR" 0 JUMP -2;
    249 InstrumentedLoadSuperAttr "INSTRUMENTED_LOAD_SUPER_ATTR" 0 NAME (arg & 1) - 2;
    250 InstrumentedCall "INSTRUMENTED_CALL" 0 ARG -1 - arg;
    251 InstrumentedCallKw "INSTRUMENTED_CALL_KW" 0 ARG -2 - arg;
    252 InstrumentedCallFunctionEx "INSTRUMENTED_CALL_FUNCTION_EX" 0 PLAIN -3;
    253 InstrumentedJumpBackward "INSTRUMENTED_JUMP_BACKWARD" 0 ARG 0;
    254 InstrumentedLine "INSTRUMENTED_LINE" 0 PLAIN 0;
    255 EnterExecutor "ENTER_EXECUTOR" 0 ARG 0;
}

opcodes! {
    /// An instruction that exists only inside the compiler.
    PseudoOpcode: u16, |arg, jump|
    256 AnnotationsPlaceholder "ANNOTATIONS_PLACEHOLDER" 0 PLAIN 0;
    257 Jump "JUMP" 0 JUMP 0;
    258 JumpIfFalse "JUMP_IF_FALSE" 0 JUMP 0;
    259 JumpIfTrue "JUMP_IF_TRUE" 0 JUMP 0;
    260 JumpNoInterrupt "JUMP_NO_INTERRUPT" 0 JUMP 0;
    261 LoadClosure "LOAD_CLOSURE" 0 LOCAL 1;
    262 PopBlock "POP_BLOCK" 0 PLAIN 0;
    263 SetupCleanup "SETUP_CLEANUP" 0 HANDLER if jump { 2 } else { 0 };
    264 SetupFinally "SETUP_FINALLY" 0 HANDLER if jump { 1 } else { 0 };
    265 SetupWith "SETUP_WITH" 0 HANDLER if jump { 1 } else { 0 };
    266 StoreFastMaybeNull "STORE_FAST_MAYBE_NULL" 0 LOCAL -1;
}
