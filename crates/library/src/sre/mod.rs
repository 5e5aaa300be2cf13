//! `_sre`: the objects of `re`, on `imugi_regex`'s matcher.

mod matches;
mod pattern;
mod search;
mod template;

use imugi_core::*;
use imugi_regex::character;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![pattern::compile, template::template, getcodesize]);
    module.add_functions(vm, functions![ascii_iscased, unicode_iscased, ascii_tolower, unicode_tolower]);
    module.add(vm, "MAGIC", imugi_regex::MAGIC)?;
    module.add(vm, "CODESIZE", imugi_regex::CODE_SIZE)?;
    module.add(vm, "MAXREPEAT", imugi_regex::MAX_REPEAT)?;
    module.add(vm, "MAXGROUPS", imugi_regex::MAX_GROUPS)
}

#[function]
fn getcodesize() -> usize {
    imugi_regex::CODE_SIZE
}

#[function]
fn ascii_iscased(code: i32) -> bool {
    character::ascii_is_cased(code as u32)
}

#[function]
fn unicode_iscased(code: i32) -> bool {
    character::unicode_is_cased(code as u32)
}

#[function]
fn ascii_tolower(code: i32) -> u32 {
    character::ascii_to_lower(code as u32)
}

#[function]
fn unicode_tolower(code: i32) -> u32 {
    character::unicode_to_lower(code as u32)
}
