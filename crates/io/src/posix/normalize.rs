//! The parts of `posixpath` that are hot enough to be native.

use imugi_core::{Bytes, Native, Obj, Object, Result, Str, TextBuilder, Value, Vm, function, functions};
use system::{fspath, normalize_path, root_length};

pub static FUNCTIONS: &[&Native] = functions![_path_normpath, _path_splitroot_ex];

fn normalize_text(vm: &Vm, path: &Str) -> Obj<Str> {
    if let Some(ascii) = path.as_ascii() {
        let normal = normalize_path(ascii.as_bytes());
        let is_same = normal == ascii.as_bytes() && path.class().is(Str::type_object());
        return if is_same { path.to_obj() } else { Str::new(vm, &String::from_utf8_lossy(&normal)) };
    }
    let mut normal = TextBuilder::new();
    normal.extend(normalize_path(&path.text().chars().collect::<Vec<u32>>()));
    Str::from_text(vm, normal.as_text())
}

/// Removes doubled slashes, and the components . and .. where it can.
#[function(signature = "(path)")]
fn _path_normpath(vm: &Vm, path: &Value) -> Result<Value> {
    Ok(match fspath(vm, path)?.into_obj::<Str>() {
        Ok(text) => normalize_text(vm, &text).into(),
        Err(bytes) => Bytes::new(vm, &normalize_path(bytes.downcast().map_or(&[], Bytes::as_slice))).into(),
    })
}

/// Splits a path into its drive, which is empty, its root and the rest.
#[function(signature = "(p)")]
fn _path_splitroot_ex(vm: &Vm, path: &Value) -> Result<(Value, Value, Value)> {
    let parts = match fspath(vm, path)?.into_obj::<Str>() {
        Ok(text) => {
            let root = root_length(text.text().chars());
            [0..0, 0..root, root..text.len()].map(|range| Str::from_text(vm, text.text().slice(range)).into())
        }
        Err(bytes) => {
            let bytes = bytes.downcast().map_or(&[][..], Bytes::as_slice);
            let (root, rest) = bytes.split_at(root_length(bytes.iter().copied()));
            [&[], root, rest].map(|part| Bytes::new(vm, part).into())
        }
    };
    Ok(parts.into())
}
