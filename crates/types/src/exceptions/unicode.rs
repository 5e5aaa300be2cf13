//! The errors of encoding, decoding and translating text.

use imugi_core::*;

use super::base::initialize;

/// Stores the arguments in the last `count` members. The object is bytes if `is_binary`, and otherwise text.
fn parse(vm: &Vm, error: &Exception, args: Args<'_>, count: usize, is_binary: bool) -> Result<()> {
    initialize(vm, error, args)?;
    let (names, given) = (&["encoding", "object", "start", "end", "reason"][5 - count..], args.positional());
    if given.len() != count {
        return Err(vm.type_error(format!("function takes exactly {count} arguments ({} given)", given.len())));
    }
    for (index, (&name, value)) in names.iter().zip(given).enumerate() {
        let value = match name {
            "start" | "end" => vm.to_index(value, &exc::OverflowError)?.into(),
            "object" if is_binary && value.downcast::<Bytes>().is_some() => value.clone(),
            "object" if is_binary && value.class().has(Special::Buffer) => {
                vm.call(&Bytes::type_object().into(), std::slice::from_ref(value))?
            }
            "object" if is_binary => {
                return Err(vm.type_error(format!("a bytes-like object is required, not '{}'", value.type_name())));
            }
            _ if value.downcast::<Str>().is_some() => value.clone(),
            _ => return Err(vm.type_error(format!("argument {} must be str, not {}", index + 1, value.type_name()))),
        };
        error.set_member(name, value);
    }
    Ok(())
}

fn describe(vm: &Vm, error: &Exception, verb: &str) -> Result<String> {
    if !error.member("object").is_some_and(Field::is_set) {
        return Ok(String::new());
    }
    let reason = vm.str(&error.get_member("reason"))?;
    let codec = if verb == "translate" {
        String::new()
    } else {
        format!("'{}' codec ", vm.str(&error.get_member("encoding"))?)
    };
    let position = |name| vm.to_index(&error.get_member(name), &exc::OverflowError);
    let (start, end, object) = (position("start")?, position("end")?, error.get_member("object"));
    let only = usize::try_from(start).ok().filter(|_| end.checked_sub(start) == Some(1));
    let wrong = |kind: &str| vm.type_error(format!("UnicodeError 'object' attribute must be a {kind}"));
    let (noun, unit) = if verb == "decode" {
        let bytes = object.downcast::<Bytes>().ok_or_else(|| wrong("bytes"))?;
        ("byte", only.and_then(|index| bytes.as_slice().get(index)).map(|byte| format!("{byte:#04x}")))
    } else {
        let text = object.downcast::<Str>().ok_or_else(|| wrong("string"))?.text();
        let escape = |code: u32| match code {
            ..0x100 => format!("'\\x{code:02x}'"),
            0x100..0x10000 => format!("'\\u{code:04x}'"),
            _ => format!("'\\U{code:08x}'"),
        };
        ("character", only.and_then(|index| text.get(index)).map(escape))
    };
    Ok(match unit {
        Some(unit) => format!("{codec}can't {verb} {noun} {unit} in position {start}: {reason}"),
        None => format!("{codec}can't {verb} {noun}s in position {start}-{}: {reason}", end.saturating_sub(1)),
    })
}

macro_rules! unicode_error {
    ($table:ident, $verb:literal, $count:literal) => {
        #[methods($table)]
        impl Exception {
            #[method]
            fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
                parse(vm, self, args, $count, $verb == "decode")
            }

            #[method]
            fn __str__(&self, vm: &Vm) -> Result<String> {
                describe(vm, self, $verb)
            }
        }
    };
}

unicode_error!(ENCODE, "encode", 5);
unicode_error!(DECODE, "decode", 5);
unicode_error!(TRANSLATE, "translate", 4);
