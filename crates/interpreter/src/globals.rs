//! The cache of `LoadGlobal` and `StoreGlobal`. It fits the instruction's own word, so that cold code follows no pointer
//! to it: the version of the globals, above the position of the name's entry, above which dict has it.

use imugi_core::{Dict, Object, Result, Str, Value, Vm};

use crate::Function;
use crate::body::{Instr, Op, Register, seen};
use crate::runtime::names;

const IN_GLOBALS: usize = 1;
const IN_BUILTINS: usize = 2;
const POSITION_SHIFT: u32 = 2;

/// Where the instruction's cache says that its global is. The place is valid until a dict changes.
#[inline(always)]
pub(crate) fn cached_cell<'a>(
    instr: &Instr,
    function: &'a Function,
    name: impl FnOnce() -> u64,
) -> Option<&'a Register> {
    let cache = instr.cache.get();
    let position = (cache as u32 >> POSITION_SHIFT) as usize;
    function.globals.has_version((cache >> 32) as u32).then_some(())?;
    if cache & IN_GLOBALS != 0 {
        // SAFETY: the dict has the version for which the position was found. Stores have made the name volatile.
        return Some(unsafe { function.globals.fields_at(position) }[1]);
    }
    let builtins =
        function.builtins.exact::<Dict>().filter(|dict| cache & IN_BUILTINS != 0 && position < dict.end())?;
    // SAFETY: the entry exists, and is only read.
    unsafe {
        let [key, value] = builtins.fields_at(position);
        (key.peek().as_ref()?.word() == name()).then_some(value)
    }
}

/// `LoadGlobal`, for compiled code that runs with many dicts of globals.
pub fn load(vm: &Vm, function: &Function, instr: &Instr, name: &Str) -> Result<Value> {
    let cached = cached_cell(instr, function, || name.address() as u64).and_then(Register::get);
    cached.map_or_else(|| access(vm, function, instr, name, None), Ok)
}

/// Loads the name, or stores the value, and renews the cache.
pub(crate) fn access(vm: &Vm, function: &Function, instr: &Instr, name: &Str, value: Option<&Value>) -> Result<Value> {
    let globals = &function.globals;
    value.inspect(|&value| globals.set_str(name, value.clone()));
    let in_builtins = || Some((function.builtins.exact::<Dict>()?.find_str(name)?, IN_BUILTINS));
    let place = || globals.find_str(name).map(|position| (position, IN_GLOBALS)).or_else(in_builtins);
    if instr.saw(seen::RAN)
        && globals.as_value().is_exactly::<Dict>()
        && let Some((position, holder)) = place()
        && let Ok(low) = u32::try_from(position << POSITION_SHIFT | holder)
    {
        if instr.op == Op::StoreGlobal {
            // The cache writes without telling anyone.
            vm.interpreter.watchpoints.make_volatile(vm, globals.address(), name);
        }
        instr.cache.set((globals.version(vm) as usize) << 32 | low as usize);
    }
    instr.note(seen::RAN);
    if value.is_some() { Ok(Value::none()) } else { names::load_global(vm, function, name) }
}
