//! `unicodedata`: names, categories, widths, digits and normalisation.

use imugi_core::native::Parameter;
use imugi_core::*;
use imugi_text::unicode::{self, Category};
use unicode_normalization::UnicodeNormalization;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![category, combining, decimal, digit, east_asian_width]);
    module.add_functions(vm, functions![is_normalized, lookup, name_of, normalize]);
    module.add(vm, "unidata_version", unicode::VERSION)
}

struct Character(u32);

impl FromArgument<'_> for Character {
    fn from_argument(vm: &Vm, value: &Value, parameter: Parameter) -> Result<Character> {
        let text = value.downcast::<Str>().filter(|text| text.len() == 1);
        text.map(|text| Character(text.text().at(0)))
            .ok_or_else(|| parameter.mismatch(vm, "a unicode character", value))
    }
}

/// The libraries may know a later Unicode, so they are only asked about characters that ours has.
fn assigned(code: u32) -> Option<char> {
    char::from_u32(code).filter(|_| !matches!(unicode::category(code), Category::Cn))
}

fn or_default(vm: &Vm, found: Option<impl IntoValue>, default: Option<Value>, complaint: &str) -> Result<Value> {
    found.map_or_else(|| default.ok_or_else(|| vm.value_error(complaint)), |found| found.into_result(vm))
}

/// A character's general category.
#[function]
fn category(chr: Character) -> &'static str {
    unicode::category(chr.0).name()
}

/// A character's canonical combining class.
#[function]
fn combining(chr: Character) -> u8 {
    assigned(chr.0).map_or(0, unicode_normalization::char::canonical_combining_class)
}

/// A character's East Asian width.
#[function]
fn east_asian_width(chr: Character) -> &'static str {
    unicode::east_asian_width(chr.0).name()
}

/// A character's value as a decimal digit.
#[function]
fn decimal(vm: &Vm, chr: Character, default: Option<Value>) -> Result<Value> {
    or_default(vm, unicode::decimal_value(chr.0), default, "not a decimal")
}

/// A character's value as a digit.
#[function]
fn digit(vm: &Vm, chr: Character, default: Option<Value>) -> Result<Value> {
    or_default(vm, unicode::digit_value(chr.0), default, "not a digit")
}

/// A character's name.
#[function(name = "name")]
fn name_of(vm: &Vm, chr: Character, default: Option<Value>) -> Result<Value> {
    or_default(vm, assigned(chr.0).and_then(unicode_names2::name).map(|name| name.to_string()), default, "no such name")
}

/// The character that has a name.
#[function]
fn lookup(vm: &Vm, name: &str) -> Result<Obj<Str>> {
    let found = imugi_syntax::named_character(name).map(|found| Str::from_char(vm, found.into()));
    found.ok_or_else(|| vm.error(&exc::KeyError, format!("undefined character name '{name}'")))
}

/// A string in the normal form NFC, NFKC, NFD or NFKD.
#[function]
fn normalize(vm: &Vm, form: &str, unistr: &Str) -> Result<Obj<Str>> {
    let convert: fn(&str) -> String = match form {
        _ if unistr.is_empty() => return Ok(unistr.to_obj()),
        "NFC" => |run| run.nfc().collect(),
        "NFKC" => |run| run.nfkc().collect(),
        "NFD" => |run| run.nfd().collect(),
        "NFKD" => |run| run.nfkd().collect(),
        _ => return Err(vm.value_error("invalid normalization form")),
    };
    if unistr.is_ascii() {
        return Ok(unistr.substring(vm, 0..unistr.len()));
    }
    let (mut output, mut run) = (TextBuilder::new(), String::new());
    for code in unistr.text().chars() {
        if let Some(character) = assigned(code) {
            run.push(character);
        } else {
            output.push_str(&convert(&std::mem::take(&mut run)));
            output.push(code);
        }
    }
    output.push_str(&convert(&run));
    Ok(Str::from_text(vm, output.as_text()))
}

/// Whether a string is in a normal form.
#[function]
fn is_normalized(vm: &Vm, form: &str, unistr: &Str) -> Result<bool> {
    Ok(normalize(vm, form, unistr)?.equals(unistr))
}
