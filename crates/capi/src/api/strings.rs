//! Making and reading `str`.

use imugi_core::{Text, TextBuilder};

use super::codecs::from_utf8;
use super::memory::copy_for_c;
use super::{call_own, or_none, size};
use crate::prelude::*;

fn text_of(vm: &Vm, object: Ref) -> Result<&'static Str> {
    object.get().ok_or_else(|| vm.type_error("bad argument type for built-in operation"))
}

#[api]
fn PyUnicode_New(vm: &Vm, length: isize, max_char: u32) -> Result<Obj<Str>> {
    let length = size(vm, length)?;
    vm.check_memory(length, 4)?;
    match max_char {
        _ if length == 0 => Ok(Str::empty().to_obj()),
        ..=0x10_ffff => Ok(Str::blank(vm, length, max_char)),
        _ => Err(vm.system_error("invalid maximum character passed to PyUnicode_New")),
    }
}

#[api]
fn PyUnicode_FromString(vm: &Vm, text: CText) -> Result<Obj<Str>> {
    text.to_str(vm)
}

#[api]
fn PyUnicode_FromStringAndSize(vm: &Vm, bytes: CArray<u8>, length: isize) -> Result<Obj<Str>> {
    from_utf8(vm, bytes.take(size(vm, length)?), "strict")
}

fn checked<'a>(vm: &Vm, codes: &'a [u32]) -> Result<Text<'a>> {
    match codes.iter().find(|&&code| code > 0x10_ffff) {
        Some(code) => Err(vm.value_error(format!("character U+{code:x} is not in range [U+0000; U+10ffff]"))),
        None => Ok(Text::Ucs4(codes)),
    }
}

#[api]
fn PyUnicode_FromKindAndData(vm: &Vm, width: c_int, units: CArray<u8>, length: isize) -> Result<Obj<Str>> {
    let length = usize::try_from(length).map_err(|_| vm.value_error("size must be positive"))?;
    let bytes = units.take(length * width.clamp(1, 4) as usize);
    // The units need not be aligned.
    Ok(match width {
        1 => Str::from_text(vm, Text::Latin1(bytes)),
        2 => Str::from_text(
            vm,
            Text::Ucs2(&bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes).collect::<Vec<_>>()),
        ),
        4 => Str::from_text(
            vm,
            checked(vm, &bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect::<Vec<_>>())?,
        ),
        _ => return Err(vm.system_error("invalid kind")),
    })
}

#[api]
fn PyUnicode_FromWideChar(vm: &Vm, codes: CArray<u32>, length: isize) -> Result<Obj<Str>> {
    let length = usize::try_from(length).unwrap_or_else(|_| codes.until(|&code| code == 0).count());
    Ok(Str::from_text(vm, checked(vm, codes.take(length))?))
}

#[api]
fn PyUnicode_FromOrdinal(vm: &Vm, code: u32) -> Result<Obj<Str>> {
    if code > 0x10_ffff {
        Err(vm.value_error("chr() arg not in range(0x110000)"))
    } else {
        Ok(Str::from_char(vm, code))
    }
}

#[api]
fn PyUnicode_FromObject(vm: &Vm, object: Ref) -> Result<Obj<Str>> {
    let text = object
        .get::<Str>()
        .ok_or_else(|| vm.type_error(format!("Can't convert '{}' object to str implicitly", object.type_name())))?;
    Ok(text.substring(vm, 0..text.len()))
}

#[api]
fn PyUnicode_InternFromString(vm: &Vm, text: CText) -> Result<Ref> {
    Ok(Ref::to(text.to_str(vm)?.to_name()))
}

/// C interns names, which are looked up fastest when they are immortal.
#[api(also = "PyUnicode_InternImmortal")]
fn PyUnicode_InternInPlace(text: &mut Value) {
    if let Some(name) = text.exact::<Str>().map(Str::to_name) {
        *text = name.into();
    }
}

#[api]
fn PyUnicode_GetLength(vm: &Vm, text: Ref) -> Result<usize> {
    text_of(vm, text).map(Str::len)
}

#[api]
fn PyUnicode_DATA(vm: &Vm, text: Ref) -> Result<*mut u8> {
    text_of(vm, text).map(Str::data)
}

#[api]
fn PyUnicode_KIND(vm: &Vm, text: Ref) -> Result<c_int> {
    text_of(vm, text).map(|text| text.width() as c_int)
}

#[api]
fn PyUnicode_ReadChar(vm: &Vm, text: Ref, index: usize) -> Result<u32> {
    text_of(vm, text)?.text().get(index).ok_or_else(|| vm.index_error("string index out of range"))
}

/// Writes into a string that C is still making.
fn overwrite(vm: &Vm, target: &Str, start: usize, source: Text<'_>) -> Result<usize> {
    if start.checked_add(source.len()).is_none_or(|end| end > target.len()) {
        return Err(vm.index_error("string index out of range"));
    } else if source.max_char() > target.max_char_bound() {
        return Err(vm.system_error("cannot copy characters into a narrower string"));
    }
    for (index, width) in (0..source.len()).map(|index| (index, target.width())) {
        // SAFETY: the position is in range, and nothing else refers to the string yet.
        unsafe { target.data().add((start + index) * width).copy_from(source.at(index).to_le_bytes().as_ptr(), width) };
    }
    Ok(source.len())
}

#[api]
fn PyUnicode_WriteChar(vm: &Vm, text: Ref, index: usize, code: u32) -> Result<()> {
    overwrite(vm, text_of(vm, text)?, index, Text::Ucs4(&[code])).map(drop)
}

#[api]
fn PyUnicode_Fill(vm: &Vm, text: &Str, start: usize, count: usize, code: u32) -> Result<usize> {
    overwrite(vm, text, start, Text::Ucs4(&vec![code; count.min(text.len().saturating_sub(start))]))
}

#[api(also = "_PyUnicode_FastCopyCharacters")]
fn PyUnicode_CopyCharacters(vm: &Vm, target: Ref, at: usize, source: Ref, start: usize, count: usize) -> Result<usize> {
    let source = text_of(vm, source)?.text();
    let left = source.len().checked_sub(start).ok_or_else(|| vm.index_error("string index out of range"))?;
    overwrite(vm, text_of(vm, target)?, at, source.slice(start..start + count.min(left)))
}

#[api]
fn PyUnicode_Resize(vm: &Vm, place: &mut Obj<Str>, length: isize) -> Result<()> {
    // Growing in place keeps a loop that appends linear.
    if let Some(added) = size(vm, length)?.checked_sub(place.len()).filter(|&added| added > 0 && place.len() > 1) {
        let padding = PyUnicode_New(vm, added as isize, 0)?;
        *place = Str::append(vm, std::mem::replace(place, Str::empty().to_obj()), &padding)?;
        return Ok(());
    }
    let resized = PyUnicode_New(vm, length, place.max_char_bound().min(0x10_ffff))?;
    overwrite(vm, &resized, 0, place.text().slice(0..place.len().min(resized.len())))?;
    *place = resized;
    Ok(())
}

#[api]
fn PyUnicode_AsUTF8AndSize(vm: &Vm, text: Ref, length: Out<isize>) -> Result<*const u8> {
    length.set(-1);
    let text = text_of(vm, text)?.utf8(vm)?;
    length.set(text.len() as isize);
    Ok(text.as_ptr())
}

#[api]
fn PyUnicode_AsUTF8(vm: &Vm, text: Ref) -> Result<*const u8> {
    Ok(text_of(vm, text)?.utf8(vm)?.as_ptr())
}

fn codes_of(vm: &Vm, text: Ref) -> Result<Vec<u32>> {
    text_of(vm, text).map(Str::text).map(|text| (0..text.len()).map(|index| text.at(index)).collect())
}

#[api]
fn PyUnicode_AsUCS4(vm: &Vm, text: Ref, buffer: CArray<u32>, room: usize, with_zero: c_int) -> Result<*mut u32> {
    let mut codes = codes_of(vm, text)?;
    codes.extend((with_zero != 0).then_some(0));
    if codes.len() > room {
        return Err(vm.system_error("string is longer than the buffer"));
    }
    buffer.take_mut(codes.len()).copy_from_slice(&codes);
    Ok(buffer.pointer())
}

#[api]
fn PyUnicode_AsUCS4Copy(vm: &Vm, text: Ref) -> Result<*mut u32> {
    Ok(copy_for_c(vm, &codes_of(vm, text)?))
}

#[api]
fn PyUnicode_AsWideChar(vm: &Vm, text: Ref, buffer: CArray<u32>, room: usize) -> Result<usize> {
    let mut codes = codes_of(vm, text)?;
    let length = codes.len();
    if buffer.is_null() {
        return Ok(length + 1);
    }
    codes.resize(room.min(length + 1), 0);
    buffer.take_mut(codes.len()).copy_from_slice(&codes);
    Ok(length.min(room))
}

#[api]
fn PyUnicode_AsWideCharString(vm: &Vm, text: Ref, length: Out<usize>) -> Result<*mut u32> {
    let codes = codes_of(vm, text)?;
    length.set(codes.len());
    if !length.is_wanted() && codes.contains(&0) {
        Err(vm.value_error("embedded null character"))
    } else {
        Ok(copy_for_c(vm, &codes))
    }
}

#[api]
fn PyUnicode_Substring(vm: &Vm, text: &Str, start: isize, end: isize) -> Result<Obj<Str>> {
    let [start, end] =
        [start, end].map(|bound| usize::try_from(bound).map_err(|_| vm.index_error("string index out of range")));
    let end = end?.min(text.len());
    Ok(text.substring(vm, start?.min(end)..end))
}

#[api]
fn PyUnicode_Concat(vm: &Vm, left: Ref, right: Ref) -> Result<Obj<Str>> {
    let problem = || vm.type_error(format!("can only concatenate str (not \"{}\") to str", right.type_name()));
    Str::concat(vm, [left.require::<Str>(vm)?, right.get().ok_or_else(problem)?].into_iter())
}

#[api]
fn PyUnicode_Append(vm: &Vm, text: &mut Option<Obj<Str>>, more: Option<&Str>) {
    *text = text.take().zip(more).and_then(|(text, more)| Str::append(vm, text, more).ok()).map(|text| text.to_obj());
}

#[api]
fn PyUnicode_AppendAndDel(vm: &Vm, text: &mut Option<Obj<Str>>, more: Option<Obj<Str>>) {
    PyUnicode_Append(vm, text, more.as_deref());
}

#[api]
fn PyUnicode_Compare(vm: &Vm, left: Ref, right: Ref) -> Result<c_int> {
    let pair = left.get::<Str>().zip(right.get::<Str>());
    let (left, right) =
        pair.ok_or_else(|| vm.type_error(format!("Can't compare {} and {}", left.type_name(), right.type_name())))?;
    Ok(left.text().cmp(&right.text()) as c_int)
}

#[api]
fn PyUnicode_CompareWithASCIIString(text: &Str, other: CText) -> c_int {
    text.text().cmp(&Text::Latin1(other.bytes())) as c_int
}

#[api]
fn PyUnicode_Equal(vm: &Vm, left: Ref, right: Ref) -> Result<bool> {
    Ok(left.require::<Str>(vm)?.equals(right.require(vm)?))
}

#[api]
fn PyUnicode_EqualToUTF8AndSize(vm: &Vm, text: &Str, bytes: CArray<u8>, length: usize) -> bool {
    super::quietly(vm, || text.utf8(vm)).is_some_and(|text| text.as_bytes() == bytes.take(length))
}

#[api(also = "_PyUnicode_EqualToASCIIString")]
fn PyUnicode_EqualToUTF8(vm: &Vm, text: &Str, other: CText) -> bool {
    super::quietly(vm, || text.utf8(vm)).is_some_and(|text| text.as_bytes() == other.bytes())
}

#[api]
fn PyUnicode_RichCompare(vm: &Vm, left: Ref, right: Ref, op: c_int) -> Result<Value> {
    left.get::<Str>().map_or(Ok(Value::not_implemented()), |_| {
        method(vm, Special::ALL[Special::Lt as usize + op as usize % 6].name(), &[left.owned(), right.owned()])
    })
}

fn method(vm: &Vm, name: &Str, args: &[Value]) -> Result<Value> {
    call_own::<Str>(vm, name, args)
}

fn search(vm: &Vm, name: &Str, text: Ref, wanted: Value, start: isize, end: isize) -> Result<isize> {
    vm.to_clamped_index(&method(vm, name, &[text.owned(), wanted, start.into(), end.into()])?)
}

/// Returns -1 if it is absent, and -2 on failure.
fn find(vm: &Vm, text: Ref, wanted: Value, start: isize, end: isize, direction: c_int) -> isize {
    search(vm, if direction > 0 { name!("find") } else { name!("rfind") }, text, wanted, start, end).unwrap_or(-2)
}

#[api]
fn PyUnicode_Find(vm: &Vm, text: Ref, wanted: Ref, start: isize, end: isize, direction: c_int) -> isize {
    find(vm, text, wanted.owned(), start, end, direction)
}

#[api]
fn PyUnicode_FindChar(vm: &Vm, text: Ref, code: u32, start: isize, end: isize, direction: c_int) -> isize {
    if code > 0x10_ffff { -1 } else { find(vm, text, Str::from_char(vm, code).into(), start, end, direction) }
}

#[api]
fn PyUnicode_Count(vm: &Vm, text: Ref, wanted: Ref, start: isize, end: isize) -> Result<isize> {
    search(vm, name!("count"), text, wanted.owned(), start, end)
}

#[api]
fn PyUnicode_Tailmatch(vm: &Vm, text: Ref, end_part: Ref, start: isize, end: isize, direction: c_int) -> Result<isize> {
    search(vm, if direction > 0 { name!("endswith") } else { name!("startswith") }, text, end_part.owned(), start, end)
}

#[api]
fn PyUnicode_Contains(vm: &Vm, text: Ref, part: Ref) -> Result<bool> {
    vm.is_true(&method(vm, name!("__contains__"), &[text.owned(), part.owned()])?)
}

#[api]
fn PyUnicode_IsIdentifier(text: &Str) -> bool {
    imugi_text::unicode::is_identifier(text.text())
}

#[api]
fn PyUnicode_Join(vm: &Vm, separator: Option<Ref>, parts: Ref) -> Result<Value> {
    method(vm, name!("join"), &[separator.map_or(name!(" ").into(), Ref::owned), parts.owned()])
}

#[api]
fn PyUnicode_Split(vm: &Vm, text: Ref, separator: Option<Ref>, limit: isize) -> Result<Value> {
    method(vm, name!("split"), &[text.owned(), or_none(separator), limit.into()])
}

#[api]
fn PyUnicode_RSplit(vm: &Vm, text: Ref, separator: Option<Ref>, limit: isize) -> Result<Value> {
    method(vm, name!("rsplit"), &[text.owned(), or_none(separator), limit.into()])
}

#[api]
fn PyUnicode_Splitlines(vm: &Vm, text: Ref, keeps_ends: c_int) -> Result<Value> {
    method(vm, name!("splitlines"), &[text.owned(), (keeps_ends != 0).into()])
}

#[api]
fn PyUnicode_Partition(vm: &Vm, text: Ref, separator: Ref) -> Result<Value> {
    method(vm, name!("partition"), &[text.owned(), separator.owned()])
}

#[api]
fn PyUnicode_RPartition(vm: &Vm, text: Ref, separator: Ref) -> Result<Value> {
    method(vm, name!("rpartition"), &[text.owned(), separator.owned()])
}

#[api]
fn PyUnicode_Replace(vm: &Vm, text: Ref, old: Ref, new: Ref, limit: isize) -> Result<Value> {
    method(vm, name!("replace"), &[text.owned(), old.owned(), new.owned(), limit.into()])
}

#[api]
fn PyUnicode_Format(vm: &Vm, format: Ref, args: Ref) -> Result<Value> {
    method(vm, name!("__mod__"), &[format.owned(), args.value()])
}

#[api]
fn PyUnicodeWriter_Create(_length: isize) -> *mut TextBuilder {
    Box::into_raw(Box::default())
}

#[api]
fn PyUnicodeWriter_Discard(_writer: Option<Box<TextBuilder>>) {}

#[api]
#[expect(clippy::boxed_local, reason = "C passes the pointer")]
fn PyUnicodeWriter_Finish(vm: &Vm, writer: Box<TextBuilder>) -> Obj<Str> {
    Str::from_text(vm, writer.as_text())
}

#[api]
fn PyUnicodeWriter_WriteChar(vm: &Vm, writer: &mut TextBuilder, code: u32) -> Result<()> {
    checked(vm, &[code]).map(|text| writer.push_text(text))
}

#[api(also = "PyUnicodeWriter_WriteASCII")]
fn PyUnicodeWriter_WriteUTF8(vm: &Vm, writer: &mut TextBuilder, bytes: CArray<u8>, length: isize) -> Result<()> {
    let length = usize::try_from(length).unwrap_or_else(|_| bytes.until(|&byte| byte == 0).count());
    from_utf8(vm, bytes.take(length), "strict").map(|text| writer.push_text(text.text()))
}

#[api(also = "PyUnicodeWriter_WriteWideChar")]
fn PyUnicodeWriter_WriteUCS4(vm: &Vm, writer: &mut TextBuilder, codes: CArray<u32>, length: isize) -> Result<()> {
    PyUnicode_FromWideChar(vm, codes, length).map(|text| writer.push_text(text.text()))
}

#[api]
fn PyUnicodeWriter_WriteStr(vm: &Vm, writer: &mut TextBuilder, object: Ref) -> Result<()> {
    vm.str(&object).map(|text| writer.push_text(text.text()))
}

#[api]
fn PyUnicodeWriter_WriteRepr(vm: &Vm, writer: &mut TextBuilder, object: Ref) -> Result<()> {
    vm.repr(&object).map(|text| writer.push_text(text.text()))
}

#[api]
fn PyUnicodeWriter_WriteSubstring(
    vm: &Vm,
    writer: &mut TextBuilder,
    text: Ref,
    start: isize,
    end: isize,
) -> Result<()> {
    PyUnicode_Substring(vm, text.require(vm)?, start, end).map(|text| writer.push_text(text.text()))
}

/// CPython keeps it for old binaries, and only to raise this.
#[api]
fn PyUnicode_GetSize(vm: &Vm, _text: Ref) -> Result<usize> {
    Err(vm.runtime_error("PyUnicode_GetSize has been removed."))
}

/// Unlike `str.translate`, it gives the characters that map to `None` to the error handler.
#[api]
fn PyUnicode_Translate(vm: &Vm, text: Ref, table: Ref, errors: Option<CText>) -> Result<Obj<Str>> {
    let (text, mut parts, mut position) = (text.require::<Str>(vm)?, Vec::<Obj<Str>>::new(), 0);
    let run_end = |start: usize, is_undefined: bool| {
        for index in start..text.len() {
            let mapped = vm.suppress(&exc::LookupError, vm.get_item(&table, &text.text().at(index).into()))?;
            if mapped.is_some_and(|mapped| mapped.is_none()) != is_undefined {
                return Ok(index);
            }
        }
        Ok(text.len())
    };
    let errors = super::codecs::handler(errors);
    while position < text.len() {
        let start = run_end(position, false)?;
        let defined = text.substring(vm, position..start).into();
        parts.push(vm.str(&super::call_own::<Str>(vm, name!("translate"), &[defined, table.owned()])?)?);
        position = run_end(start, true)?;
        if position > start {
            let details = [text.into(), start.into(), position.into(), name!("character maps to <undefined>").into()];
            let error = vm.call(&exc::UnicodeTranslateError.ready().into(), &details)?;
            let answer = vm.call(&imugi_scalars::codecs::lookup_error(vm, &errors)?, &[error])?;
            let misuse = || vm.type_error("translating error handler must return (str, int) tuple");
            let Some([replacement, next]) = answer.downcast().map(Tuple::items) else { return Err(misuse()) };
            parts.push(replacement.clone().into_obj().map_err(|_| misuse())?);
            let next = vm.to_clamped_index(next)?;
            let from_start = usize::try_from(if next < 0 { next + text.len() as isize } else { next }).ok();
            let outside = || vm.index_error(format!("position {next} from error handler out of bounds"));
            position = from_start.filter(|&next| next <= text.len()).ok_or_else(outside)?;
        }
    }
    Str::concat(vm, parts.iter().map(|part| &**part))
}
