//! The names by which `Op::Runtime` calls the functions of this folder.

use imugi_bytecode::operand::{intrinsic1, intrinsic2};
use imugi_core::{Result, Value, Vm};
use imugi_types::intrinsics;

use super::{collections, exceptions, imports, iteration, names, patterns};

/// It borrows its inputs, which are given as a pointer and a count.
type Entry = unsafe extern "C" fn(&Vm, *const Value, usize) -> Result<Value>;

macro_rules! routines {
    ($($name:ident = $function:path,)*) => {
        /// A rare or complex instruction's semantics.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        #[repr(u8)]
        pub enum Routine { $($name),* }

        impl Routine {
            pub(crate) const ALL: &[Routine] = &[$(Routine::$name),*];
            const ENTRIES: &[Entry] = &[$({
                #[allow(improper_ctypes_definitions)]
                unsafe extern "C" fn entry(vm: &Vm, inputs: *const Value, count: usize) -> Result<Value> {
                    // SAFETY: the caller lends this many values.
                    $function(vm, unsafe { std::slice::from_raw_parts(inputs, count) })
                }
                entry
            }),*];
        }
    };
}

routines! {
    AddToSet = collections::add_to_set,
    BuildDict = collections::build_dict,
    BuildSet = collections::build_set,
    BuildSlice = collections::build_slice,
    BuildString = collections::build_string,
    Convert = collections::convert,
    DeleteItem = collections::delete_item,
    ExtendList = collections::extend_list,
    Format = collections::format,
    GetSlice = collections::get_slice,
    MergeKeywords = collections::merge_keywords,
    SetItem = collections::set_item,
    SetSlice = collections::set_slice,
    ListToTuple = collections::to_tuple,
    UnpackStarred = collections::unpack_starred,
    UpdateDict = collections::update_dict,
    UpdateSet = collections::update_set,
    ActiveException = exceptions::active_exception,
    BeginHandling = exceptions::begin_handling,
    ContextMethod = exceptions::context_method,
    EndHandling = exceptions::end_handling,
    ExitWithException = exceptions::exit_with_exception,
    MatchGroup = exceptions::match_group,
    Matches = exceptions::matches,
    Raise = exceptions::raise,
    ImportFrom = imports::import_from,
    ImportName = imports::import_name,
    ImportStar = imports::import_star,
    BuildInterpolation = intrinsics::build_interpolation,
    BuildTemplate = intrinsics::build_template,
    ParamSpec = intrinsics::param_spec,
    PrepareReraise = intrinsics::prep_reraise_star,
    SetTypeParamDefault = intrinsics::set_type_param_default,
    SubscriptGeneric = intrinsics::subscript_generic,
    TypeAlias = intrinsics::type_alias,
    TypeVar = intrinsics::type_var,
    TypeVarTuple = intrinsics::type_var_tuple,
    TypeVarWithBound = intrinsics::type_var_with_bound,
    TypeVarWithConstraints = intrinsics::type_var_with_constraints,
    AsyncIterator = iteration::async_iterator,
    AsyncNext = iteration::async_next,
    Awaitable = iteration::awaitable,
    EscapedStop = iteration::escaped_stop,
    StopValue = iteration::stop_value,
    WrapYielded = iteration::wrap_yielded,
    YieldFromIterator = iteration::yield_from_iterator,
    DeleteAttribute = names::delete_attribute,
    DeleteName = names::delete_name,
    GlobalsOf = names::globals_of,
    LoadBuildClass = names::load_build_class,
    LoadFromDictOrCell = names::load_from_dict_or_cell,
    LoadName = names::load_name,
    SetupAnnotations = names::setup_annotations,
    IsMapping = patterns::is_mapping,
    IsSequence = patterns::is_sequence,
    Length = patterns::length,
    MatchClass = patterns::match_class,
    MatchKeys = patterns::match_keys,
    CallUnpacked = super::call_unpacked,
    MakeFunction = super::make_function,
    Print = super::print,
    SetFunctionAttribute = super::set_function_attribute,
    SetTypeParams = super::set_type_params,
}

impl Routine {
    /// What compiled code calls.
    #[inline(always)]
    pub fn entry(self) -> Entry {
        Routine::ENTRIES[self as usize]
    }

    #[inline(always)]
    pub(crate) fn call(self, vm: &Vm, inputs: &[Value]) -> Result<Value> {
        // SAFETY: the pointer and count are a slice's.
        unsafe { self.entry()(vm, inputs.as_ptr(), inputs.len()) }
    }

    pub(crate) fn unary_intrinsic(which: u32) -> Option<Routine> {
        Some(match which {
            intrinsic1::PRINT => Routine::Print,
            intrinsic1::ASYNC_GEN_WRAP => Routine::WrapYielded,
            intrinsic1::LIST_TO_TUPLE => Routine::ListToTuple,
            intrinsic1::TYPEVAR => Routine::TypeVar,
            intrinsic1::PARAMSPEC => Routine::ParamSpec,
            intrinsic1::TYPEVARTUPLE => Routine::TypeVarTuple,
            intrinsic1::SUBSCRIPT_GENERIC => Routine::SubscriptGeneric,
            intrinsic1::TYPEALIAS => Routine::TypeAlias,
            _ => return None,
        })
    }

    pub(crate) fn binary_intrinsic(which: u32) -> Option<Routine> {
        Some(match which {
            intrinsic2::PREP_RERAISE_STAR => Routine::PrepareReraise,
            intrinsic2::TYPEVAR_WITH_BOUND => Routine::TypeVarWithBound,
            intrinsic2::TYPEVAR_WITH_CONSTRAINTS => Routine::TypeVarWithConstraints,
            intrinsic2::SET_TYPEPARAM_DEFAULT => Routine::SetTypeParamDefault,
            intrinsic2::SET_FUNCTION_TYPE_PARAMS => Routine::SetTypeParams,
            _ => return None,
        })
    }
}
