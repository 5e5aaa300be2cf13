//! `_locale`: the C library's locale. Only one thread runs Python at a time, so its static results stay valid.

use std::ffi::{CStr, CString, c_char};

use imugi_core::*;

use crate::support::{ClassSlot, exception_class, raise_message};

macro_rules! constants {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

const CATEGORIES: &[(&str, i32)] = constants!(LC_CTYPE LC_TIME LC_COLLATE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_ALL);
const ITEMS: &[(&str, i32)] = constants!(
    CODESET RADIXCHAR THOUSEP YESEXPR NOEXPR CRNCYSTR D_T_FMT D_FMT T_FMT T_FMT_AMPM AM_STR PM_STR
    ALT_DIGITS ERA ERA_D_FMT ERA_D_T_FMT ERA_T_FMT
    DAY_1 DAY_2 DAY_3 DAY_4 DAY_5 DAY_6 DAY_7 ABDAY_1 ABDAY_2 ABDAY_3 ABDAY_4 ABDAY_5 ABDAY_6 ABDAY_7
    MON_1 MON_2 MON_3 MON_4 MON_5 MON_6 MON_7 MON_8 MON_9 MON_10 MON_11 MON_12
    ABMON_1 ABMON_2 ABMON_3 ABMON_4 ABMON_5 ABMON_6 ABMON_7 ABMON_8 ABMON_9 ABMON_10 ABMON_11 ABMON_12
);

/// glibc's `_NL_TIME_ERA_NUM_ENTRIES`.
const ERA_COUNT: i32 = 0x20032;

// SAFETY: these have C99's signatures.
unsafe extern "C" {
    fn wcscoll(left: *const u32, right: *const u32) -> i32;
    fn wcsxfrm(target: *mut u32, source: *const u32, size: usize) -> usize;
}

mod intl {
    use std::ffi::c_char;

    // SAFETY: these have the signatures of `libintl.h`.
    unsafe extern "C" {
        pub fn dcgettext(domain: *const c_char, message: *const c_char, category: i32) -> *const c_char;
        pub fn textdomain(domain: *const c_char) -> *const c_char;
        pub fn bindtextdomain(domain: *const c_char, folder: *const c_char) -> *const c_char;
        pub fn bind_textdomain_codeset(domain: *const c_char, encoding: *const c_char) -> *const c_char;
    }
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![setlocale, localeconv, nl_langinfo, getencoding, strcoll, strxfrm]);
    module.add_functions(vm, functions![gettext, dgettext, dcgettext]);
    module.add_functions(vm, functions![textdomain, bindtextdomain, bind_textdomain_codeset]);
    CATEGORIES.iter().chain(ITEMS).try_for_each(|&(name, number)| module.add(vm, name, number))?;
    module.add(vm, "CHAR_MAX", i32::from(c_char::MAX))?;
    module.add(vm, "Error", error_class(vm))
}

#[derive(Default)]
struct ErrorClass(ClassSlot);

fn error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<ErrorClass>().0, "locale", "Error", &exc::Exception)
}

fn information(item: i32) -> Vec<u8> {
    // SAFETY: the result is always a C string.
    unsafe { CStr::from_ptr(libc::nl_langinfo(item)) }.to_bytes().to_vec()
}

fn decode(vm: &Vm, bytes: &[u8]) -> Result<Value> {
    match str::from_utf8(bytes) {
        Ok(text) if text.is_ascii() => text.into_result(vm),
        _ => vm.call_method(Bytes::new(vm, bytes).as_value(), name!("decode"), &[getencoding().into_result(vm)?]),
    }
}

/// Sets or queries the locale of a category.
#[function(signature = "(category, locale=None, /)")]
fn setlocale(vm: &Vm, category: i32, locale: Option<&str>) -> Result<Value> {
    let locale = locale.map(CString::new).transpose().map_err(|_| vm.value_error("embedded null character"))?;
    // SAFETY: the argument and the result are each null or a C string.
    let name = unsafe {
        let name = libc::setlocale(category, locale.as_deref().map_or(std::ptr::null(), CStr::as_ptr));
        (!name.is_null()).then(|| CStr::from_ptr(name).to_owned())
    };
    let complaint = if locale.is_some() { "unsupported locale setting" } else { "locale query failed" };
    decode(vm, name.ok_or_else(|| raise_message(vm, error_class(vm), complaint))?.as_bytes())
}

/// The conventions for numbers and money.
#[function]
fn localeconv(vm: &Vm) -> Result<Obj<Dict>> {
    // SAFETY: the result points to a struct whose pointers are C strings.
    let (conventions, bytes) = unsafe { (*libc::localeconv(), |text: *mut c_char| CStr::from_ptr(text).to_bytes()) };
    let dict = Dict::new(vm);
    macro_rules! add {
        ($convert:expr, $($field:ident)*) => {
            for (name, field) in [$((stringify!($field), conventions.$field)),*] {
                dict.set_str(Str::intern(name), $convert(field)?);
            }
        };
    }
    let text = |field| decode(vm, bytes(field));
    let number = |field: c_char| i32::from(field).into_result(vm);
    // A final zero means that the last size repeats.
    let sizes = |field| {
        let sizes = bytes(field);
        let end = sizes.last().filter(|&&last| last != c_char::MAX as u8).map(|_| 0);
        sizes.iter().copied().chain(end).map(Value::from).collect::<Vec<_>>().into_result(vm)
    };
    add!(text, int_curr_symbol currency_symbol mon_decimal_point mon_thousands_sep);
    add!(sizes, mon_grouping);
    add!(text, positive_sign negative_sign);
    add!(number, int_frac_digits frac_digits p_cs_precedes p_sep_by_space n_cs_precedes n_sep_by_space);
    add!(number, p_sign_posn n_sign_posn);
    add!(text, decimal_point thousands_sep);
    add!(sizes, grouping);
    Ok(dict)
}

/// One item of information about the locale.
#[function]
fn nl_langinfo(vm: &Vm, key: i32) -> Result<Value> {
    // Some other items are not strings.
    if !ITEMS.iter().any(|&(_, item)| item == key) {
        return Err(vm.value_error("unsupported langinfo constant"));
    }
    match key {
        libc::ALT_DIGITS => decode(vm, &listed_information(key, 100)),
        // SAFETY: this item is a number in the place of a pointer.
        libc::ERA => decode(vm, &listed_information(key, unsafe { libc::nl_langinfo(ERA_COUNT) } as u32)),
        _ => decode(vm, &information(key)),
    }
}

/// POSIX separates the parts of some items with semicolons, where glibc stores one C string after another.
fn listed_information(item: i32, count: u32) -> Vec<u8> {
    // SAFETY: any item may be asked for.
    let mut next = unsafe { libc::nl_langinfo(item) };
    let parts = (0..count).map(|_| {
        // SAFETY: there are `count` C strings, unless an empty one ends them sooner.
        let part = unsafe { CStr::from_ptr(next) }.to_bytes();
        next = next.wrapping_add(part.len() + 1);
        part
    });
    parts.take_while(|part| !part.is_empty()).collect::<Vec<_>>().join(&b';')
}

/// The locale's encoding.
#[function]
fn getencoding() -> String {
    String::from_utf8_lossy(&information(libc::CODESET)).into()
}

fn wide(vm: &Vm, text: &Str) -> Result<Vec<u32>> {
    if text.text().chars().any(|code| code == 0) {
        return Err(vm.value_error("embedded null character"));
    }
    Ok(text.text().chars().chain([0]).collect())
}

/// Compares two strings in the locale's order.
#[function]
fn strcoll(vm: &Vm, os1: &Str, os2: &Str) -> Result<i32> {
    let (left, right) = (wide(vm, os1)?, wide(vm, os2)?);
    // SAFETY: both end with a zero.
    Ok(unsafe { wcscoll(left.as_ptr(), right.as_ptr()) })
}

/// A key that sorts a string in the locale's order.
#[function]
fn strxfrm(vm: &Vm, string: &Str) -> Result<TextBuilder> {
    let source = wide(vm, string)?;
    // SAFETY: the source ends with a zero, and the target has the size that is passed.
    let transform = |target: &mut [u32]| unsafe { wcsxfrm(target.as_mut_ptr(), source.as_ptr(), target.len()) };
    let mut key = vec![0; transform(&mut []) + 1];
    transform(&mut key);
    key.pop();
    if key.iter().any(|&code| code > char::MAX.into()) {
        return Err(vm.value_error("character is not in range [U+0000; U+10ffff]"));
    }
    Ok(key.into_iter().collect())
}

/// Calls one of the message catalogue's functions, which take and return strings that may be null.
fn consult(
    vm: &Vm,
    texts: [&Value; 2],
    call: impl FnOnce(*const c_char, *const c_char) -> *const c_char,
) -> Result<Value> {
    let [first, second] = texts.map(|text| {
        let text = (!text.is_none()).then(|| vm.str(text)).transpose()?;
        let bytes = text.map(|text| imugi_scalars::fs_encode(vm, &text)).transpose()?;
        bytes.map(CString::new).transpose().map_err(|_| vm.value_error("embedded null character"))
    });
    let (first, second) = (first?, second?);
    let [first_start, second_start] =
        [&first, &second].map(|text| text.as_deref().map_or(std::ptr::null(), CStr::as_ptr));
    match call(first_start, second_start) {
        result if result.is_null() => Ok(Value::none()),
        // SAFETY: it is the C library's string, or one of the arguments, which are still alive.
        result => decode(vm, unsafe { CStr::from_ptr(result) }.to_bytes()),
    }
}

/// The translation of a message, from the C library's catalogues.
#[function]
fn gettext(vm: &Vm, msg: &Str) -> Result<Value> {
    dgettext(vm, &Value::none(), msg)
}

/// Like gettext, in a domain.
#[function]
fn dgettext(vm: &Vm, domain: &Value, msg: &Str) -> Result<Value> {
    dcgettext(vm, domain, msg, libc::LC_MESSAGES)
}

/// Like dgettext, by the locale of a category.
#[function]
fn dcgettext(vm: &Vm, domain: &Value, msg: &Str, category: i32) -> Result<Value> {
    if category == libc::LC_ALL || !CATEGORIES.iter().any(|known| known.1 == category) {
        return Ok(msg.into());
    }
    // SAFETY: the domain is null or a C string, the message is a C string, and the category is a real one.
    consult(vm, [domain, &msg.into()], |domain, message| unsafe { intl::dcgettext(domain, message, category) })
}

/// Sets or queries the C library's default domain.
#[function]
fn textdomain(vm: &Vm, domain: &Value) -> Result<Value> {
    // SAFETY: the argument is null or a C string.
    consult(vm, [domain, &Value::none()], |domain, _| unsafe { intl::textdomain(domain) })
}

/// Sets or queries the folder of a domain's catalogues.
#[function]
fn bindtextdomain(vm: &Vm, domain: &Str, dir: &Value) -> Result<Value> {
    if domain.is_empty() {
        return Err(vm.value_error("domain must be a non-empty string"));
    }
    let folder = if dir.is_none() {
        dir.clone()
    } else {
        vm.call(&vm.import_from("os", "fsdecode")?, std::slice::from_ref(dir))?
    };
    // SAFETY: the arguments are null or C strings.
    consult(vm, [&domain.into(), &folder], |domain, folder| unsafe { intl::bindtextdomain(domain, folder) })
}

/// Sets or queries the encoding that a domain's translations are given in.
#[function(signature = "(domain, codeset)")]
fn bind_textdomain_codeset(vm: &Vm, domain: &Str, codeset: &Value) -> Result<Value> {
    // SAFETY: the arguments are null or C strings.
    consult(vm, [&domain.into(), codeset], |domain, encoding| unsafe {
        intl::bind_textdomain_codeset(domain, encoding)
    })
}
