//! `Py_BuildValue`.

use super::floats::{CComplex, PyComplex_FromCComplex};
use super::present;
use super::strings::{PyUnicode_FromOrdinal, PyUnicode_FromWideChar};
use crate::prelude::*;
use crate::types::call_c;

struct Builder<'a> {
    vm: &'a Vm,
    rest: &'static [u8],
    list: &'a mut VaList,
}

impl Builder<'_> {
    fn skip(&mut self, mark: u8) -> bool {
        self.rest.strip_prefix(&[mark]).map(|rest| self.rest = rest).is_some()
    }

    /// Every item is made even if one fails, so that the references that `N` takes over are released.
    fn items(&mut self, end: Option<u8>) -> Result<Vec<Value>> {
        let (mut items, mut failure) = (Vec::new(), None);
        loop {
            match self.rest.split_off_first().copied() {
                code if code == end => return failure.map_or(Ok(items), |exception| Err(self.vm.restore(exception))),
                None => return Err(self.vm.system_error("unmatched paren in format")),
                Some(b' ' | b'\t' | b',' | b':') => {}
                Some(code) => match self.item(code) {
                    Ok(item) => items.push(item),
                    Err(Raised) => failure = failure.or(self.vm.take_exception()),
                },
            }
        }
    }

    /// A pointer, with its length if the format gives one.
    fn array<T: PartialEq + Default + 'static>(&mut self) -> Option<(CArray<T>, usize)> {
        let array = self.list.next::<CArray<T>>();
        let length = self.skip(b'#').then(|| self.list.next::<isize>()).and_then(|length| length.try_into().ok());
        (!array.is_null()).then(|| (array, length.unwrap_or_else(|| array.until(|unit| *unit == T::default()).count())))
    }

    fn item(&mut self, code: u8) -> Result<Value> {
        let vm = self.vm;
        Ok(match code {
            b'(' => Tuple::new(vm, self.items(Some(b')'))?).into(),
            b'[' => List::new(vm, self.items(Some(b']'))?).into(),
            b'{' => {
                let (dict, items) = (Dict::new(vm), self.items(Some(b'}'))?);
                items.as_chunks().0.iter().try_for_each(|[key, value]| dict.set(vm, key, value.clone()))?;
                dict.into()
            }
            b'b' | b'B' | b'h' | b'i' => self.list.next::<i32>().into(),
            b'H' | b'I' => self.list.next::<u32>().into(),
            b'l' | b'L' | b'n' => self.list.next::<i64>().into(),
            b'k' | b'K' => self.list.next::<u64>().into(),
            b'p' => (self.list.next::<i32>() != 0).into(),
            b'f' | b'd' => self.list.next_float().into(),
            b'D' => PyComplex_FromCComplex(vm, self.list.next::<CArray<CComplex>>().take(1)[0]).into(),
            b'c' => Bytes::new(vm, &[self.list.next::<i32>() as u8]).into(),
            b'C' => PyUnicode_FromOrdinal(vm, self.list.next())?.into(),
            b's' | b'z' | b'U' | b'y' => match self.array::<u8>() {
                Some((bytes, length)) if code == b'y' => Bytes::new(vm, bytes.take(length)).into(),
                Some((bytes, length)) => super::codecs::from_utf8(vm, bytes.take(length), "strict")?.into(),
                None => Value::none(),
            },
            b'u' => match self.array::<u32>() {
                Some((codes, length)) => PyUnicode_FromWideChar(vm, codes, length as isize)?.into(),
                None => Value::none(),
            },
            b'O' | b'S' | b'N' if self.skip(b'&') => {
                let (convert, argument) = (self.list.next(), self.list.next());
                call_c!(convert, fn(usize) -> Returned, argument).object().ok_or(Raised)?
            }
            b'O' | b'S' => present(vm, self.list.next())?.owned(),
            b'N' => self.list.next::<Option<Value>>().map_or_else(|| present(vm, None).map(Ref::owned), Ok)?,
            _ => return Err(vm.system_error("bad format char passed to Py_BuildValue")),
        })
    }
}

#[api(also = "_Py_VaBuildValue_SizeT", variadic = "Py_BuildValue _Py_BuildValue_SizeT")]
fn Py_VaBuildValue(vm: &Vm, format: CText, list: &mut VaList) -> Result<Value> {
    let mut items = Builder { vm, rest: format.bytes(), list }.items(None)?;
    Ok(if items.len() > 1 { Tuple::new(vm, items).into() } else { items.pop().unwrap_or_default() })
}
