//! `unicodedata`. Its functions are also the methods of `ucd_3_2_0`.

mod normalization;
mod properties;
#[rustfmt::skip]
mod tables;

use imugi_core::native::Parameter;
use imugi_core::*;

use self::normalization::Form;
use self::properties::{Version, records};

const MAX_NAME: usize = 256;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, FUNCTIONS);
    module.add_functions(vm, DEFAULTING_FUNCTIONS);
    module.add_type(vm, Database::type_object());
    module.add(vm, "ucd_3_2_0", vm.alloc(Database { head: Header::new() }))?;
    module.add(vm, "unidata_version", imugi_text::unicode::VERSION)
}

/// An earlier version of the Unicode database.
#[class(name = "unicodedata.UCD", methods = [METHODS, DEFAULTING_METHODS])]
struct Database {}

struct Character(u32);

impl FromArgument<'_> for Character {
    #[inline]
    fn from_argument(vm: &Vm, value: &Value, parameter: Parameter) -> Result<Character> {
        let text = value.downcast::<Str>().filter(|text| text.len() == 1);
        text.map(|text| Character(text.text().at(0)))
            .ok_or_else(|| parameter.mismatch(vm, "a unicode character", value))
    }
}

fn or_default(vm: &Vm, found: Option<impl IntoValue>, default: Option<Value>, complaint: &str) -> Result<Value> {
    found.map_or_else(|| default.ok_or_else(|| vm.value_error(complaint)), |found| found.into_result(vm))
}

fn find(vm: &Vm, version: Version, name: &Value) -> Result<Obj<Str>> {
    let bytes = name.downcast::<Str>().is_none().then(|| imugi_scalars::Buffer::get(vm, name)).transpose()?;
    let name = match &bytes {
        Some(bytes) => String::from_utf8_lossy(bytes.as_slice()),
        None => name.downcast::<Str>().map_or(Ok(""), |name| name.utf8(vm))?.into(),
    };
    if name.len() > MAX_NAME {
        return Err(vm.error(&exc::KeyError, "name too long"));
    }
    // The old version has neither aliases nor named sequences.
    let is_official = |found: &char| {
        Version::Current.name((*found).into()).is_none_or(|official| official.eq_ignore_ascii_case(&name))
    };
    let character =
        imugi_syntax::named_character(&name).filter(|found| version == Version::Current || is_official(found));
    let sequence = || {
        records(include_str!("sequences.txt"))
            .find(|entry| version == Version::Current && entry.0.eq_ignore_ascii_case(&name))
    };
    let found = character
        .map(|found| Str::from_char(vm, found.into()))
        .or_else(|| sequence().map(|entry| Str::new(vm, entry.1)));
    found.ok_or_else(|| vm.error(&exc::KeyError, format!("undefined character name '{name}'")))
}

fn normalized(vm: &Vm, version: Version, form: &Str, text: &Str) -> Result<Obj<Str>> {
    let form = (!text.is_empty()).then(|| Form::named(vm, form)).transpose()?;
    Ok(match form.filter(|form| form.check(version, text) != Some(true)) {
        Some(form) => {
            vm.check_memory(text.len(), 4 * size_of::<u32>())?;
            Str::try_from_text(vm, Text::Ucs4(&form.apply(version, text.text())))?
        }
        None => text.substring(vm, 0..text.len()),
    })
}

fn is_in_form(vm: &Vm, version: Version, form: &Str, text: &Str) -> Result<bool> {
    let form = (!text.is_empty()).then(|| Form::named(vm, form)).transpose()?;
    Ok(form.is_none_or(|form| {
        form.check(version, text).unwrap_or_else(|| Text::Ucs4(&form.apply(version, text.text())) == text.text())
    }))
}

/// Declares each function and the method of the same name.
macro_rules! both_versions {
    ($(#[$doc:meta] fn $name:ident($vm:ident, $version:ident $(, $parameter:ident: $class:ty)*) -> $result:ty { $body:expr })*) => {
        mod current {
            use super::*;
            $(#[$doc] #[function]
            #[allow(unused_variables)]
            pub fn $name($vm: &Vm $(, $parameter: $class)*) -> $result {
                let $version = Version::Current;
                $body
            })*
        }

        static FUNCTIONS: &[&Native] = functions![$(current::$name),*];

        #[methods(METHODS)]
        impl Database {
            $(#[$doc] #[method]
            #[allow(unused_variables)]
            fn $name(&self, $vm: &Vm $(, $parameter: $class)*) -> $result {
                let $version = Version::Old;
                $body
            })*

            #[getter]
            fn unidata_version(&self) -> &'static str {
                "3.2.0"
            }
        }
    };
}

/// The same, for the properties that only some characters have.
macro_rules! partial_properties {
    ($(#[$doc:meta] $name:ident $complaint:literal)*) => {
        mod defaulting {
            use super::*;
            $(#[$doc] #[function]
            pub fn $name(vm: &Vm, chr: Character, default: Option<Value>) -> Result<Value> {
                or_default(vm, Version::Current.$name(chr.0), default, $complaint)
            })*
        }

        static DEFAULTING_FUNCTIONS: &[&Native] = functions![$(defaulting::$name),*];

        #[methods(DEFAULTING_METHODS)]
        impl Database {$(
            #[$doc] #[method]
            fn $name(&self, vm: &Vm, chr: Character, default: Option<Value>) -> Result<Value> {
                or_default(vm, Version::Old.$name(chr.0), default, $complaint)
            }
        )*}
    };
}

partial_properties! {
    /// A character's value as a decimal digit.
    decimal "not a decimal"
    /// A character's value as a digit.
    digit "not a digit"
    /// A character's numeric value, as a float.
    numeric "not a numeric character"
    /// A character's name.
    name "no such name"
}

both_versions! {
    /// A character's general category.
    fn category(vm, version, chr: Character) -> &'static str { version.category(chr.0) }
    /// A character's bidirectional class.
    fn bidirectional(vm, version, chr: Character) -> &'static str { version.bidirectional(chr.0) }
    /// A character's canonical combining class.
    fn combining(vm, version, chr: Character) -> u8 { version.combining(chr.0) }
    /// A character's East Asian width.
    fn east_asian_width(vm, version, chr: Character) -> &'static str { version.east_asian_width(chr.0) }
    /// 1 if a character is mirrored in text that runs from right to left, or else 0.
    fn mirrored(vm, version, chr: Character) -> u8 { version.mirrored(chr.0) }
    /// A character's decomposition mapping, in hexadecimal.
    fn decomposition(vm, version, chr: Character) -> String { version.decomposition(chr.0) }
    /// The character or sequence that has a name.
    fn lookup(vm, version, name: &Value) -> Result<Obj<Str>> { find(vm, version, name) }
    /// A string in the normal form NFC, NFKC, NFD or NFKD.
    fn normalize(vm, version, form: &Str, unistr: &Str) -> Result<Obj<Str>> { normalized(vm, version, form, unistr) }
    /// Whether a string is in a normal form.
    fn is_normalized(vm, version, form: &Str, unistr: &Str) -> Result<bool> { is_in_form(vm, version, form, unistr) }
}
