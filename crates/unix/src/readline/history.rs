//! The lines that were entered, and the files that keep them.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use imugi_core::{Native, Result, Value, Vm, function, functions};
use system::{FsPath, present};

use super::{Readline, home_file, state, to_path};

pub static FUNCTIONS: &[&Native] = functions![
    add_history,
    append_history_file,
    clear_history,
    get_current_history_length,
    get_history_item,
    get_history_length,
    read_history_file,
    remove_history_item,
    replace_history_item,
    set_auto_history,
    set_history_length,
    write_history_file,
];

#[derive(Default)]
pub struct History {
    /// Bytes, so that a file in any encoding is written back as it was.
    pub entries: RefCell<Vec<Vec<u8>>>,
    file_limit: Cell<Option<usize>>,
    is_manual: Cell<bool>,
}

impl Readline {
    fn remember(&self, lines: impl IntoIterator<Item = Vec<u8>>) {
        let mut entries = self.history.entries.borrow_mut();
        entries.extend(lines);
        let excess = entries.len().saturating_sub(self.settings.borrow().history_size);
        entries.drain(..excess);
    }

    /// Notes a line that was just entered.
    pub(super) fn record(&self, line: &str) {
        let is_repeat = self.history.entries.borrow().last().is_some_and(|last| last == line.as_bytes());
        if !line.is_empty() && !is_repeat && !self.history.is_manual.get() {
            self.remember([line.into()]);
        }
    }
}

fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

fn read_lines(path: &Path) -> std::io::Result<Vec<Vec<u8>>> {
    let text = std::fs::read(path)?;
    Ok(text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(Vec::from).collect())
}

fn write_lines(path: &Path, lines: &[Vec<u8>], appends: bool) -> std::io::Result<()> {
    let text: Vec<u8> = lines.iter().flat_map(|line| line.iter().chain(b"\n")).copied().collect();
    File::options()
        .write(true)
        .append(appends)
        .create(!appends)
        .truncate(!appends)
        .mode(0o600)
        .open(path)?
        .write_all(&text)
}

fn locate(vm: &Vm, filename: Option<FsPath>, mode: &str) -> Result<PathBuf> {
    match filename {
        Some(path) => audit!(vm, "open", &path.object, mode, 0).map(|()| to_path(&path)),
        None => audit!(vm, "open", "~/.history", mode, 0).map(|()| home_file(".history")),
    }
}

/// Adds the lines of a file, by default ~/.history, to the history.
#[function(signature = "(filename=None, /)")]
fn read_history_file(vm: &Vm, filename: Option<FsPath>) -> Result<()> {
    let lines = read_lines(&locate(vm, filename, "r")?);
    lines.map(|lines| state(vm).remember(lines)).map_err(|error| vm.os_error(&error, &[]))
}

/// Replaces a file, by default ~/.history, with the history.
#[function(signature = "(filename=None, /)")]
fn write_history_file(vm: &Vm, filename: Option<FsPath>) -> Result<()> {
    let (path, history) = (locate(vm, filename, "w")?, &state(vm).history);
    let result =
        write_lines(&path, last(&history.entries.borrow(), history.file_limit.get().unwrap_or(usize::MAX)), false);
    result.map_err(|error| vm.os_error(&error, &[]))
}

/// Adds the last lines of the history to a file, by default ~/.history.
#[function(signature = "(nelements, filename=None, /)")]
fn append_history_file(vm: &Vm, nelements: i32, filename: Option<FsPath>) -> Result<()> {
    let count = usize::try_from(nelements).map_err(|_| vm.value_error("nelements must be positive"))?;
    let (path, history) = (locate(vm, filename, "a")?, &state(vm).history);
    let append = || {
        write_lines(&path, last(&history.entries.borrow(), count), true)?;
        history.file_limit.get().map_or(Ok(()), |limit| write_lines(&path, last(&read_lines(&path)?, limit), false))
    };
    append().map_err(|error| vm.os_error(&error, &[]))
}

/// Sets how many lines a history file keeps. A negative number means all.
#[function]
fn set_history_length(vm: &Vm, length: i32) {
    state(vm).history.file_limit.set(length.try_into().ok());
}

/// Returns how many lines a history file keeps.
#[function]
fn get_history_length(vm: &Vm) -> i32 {
    state(vm).history.file_limit.get().map_or(-1, |limit| limit as i32)
}

/// Returns how many lines the history has.
#[function]
fn get_current_history_length(vm: &Vm) -> usize {
    state(vm).history.entries.borrow().len()
}

/// Returns a line of the history, counting from one.
#[function]
fn get_history_item(vm: &Vm, index: i32) -> Option<Value> {
    let entry = state(vm).history.entries.borrow().get(usize::try_from(index).ok()?.checked_sub(1)?)?.clone();
    Some(present(vm, &entry, false))
}

fn position(vm: &Vm, index: i32) -> Result<usize> {
    match usize::try_from(index) {
        Ok(index) if index < get_current_history_length(vm) => Ok(index),
        Ok(_) => Err(vm.value_error(format!("No history item at position {index}"))),
        Err(_) => Err(vm.value_error("History index cannot be negative")),
    }
}

/// Removes a line of the history, counting from zero.
#[function]
fn remove_history_item(vm: &Vm, pos: i32) -> Result<()> {
    position(vm, pos).map(|index| drop(state(vm).history.entries.borrow_mut().remove(index)))
}

/// Replaces a line of the history, counting from zero.
#[function]
fn replace_history_item(vm: &Vm, pos: i32, line: &str) -> Result<()> {
    position(vm, pos).map(|index| state(vm).history.entries.borrow_mut()[index] = line.into())
}

/// Adds a line to the history.
#[function]
fn add_history(vm: &Vm, string: &str) {
    state(vm).remember([string.into()]);
}

/// Empties the history.
#[function]
fn clear_history(vm: &Vm) {
    state(vm).history.entries.take();
}

/// Sets whether entered lines join the history by themselves.
#[function]
fn set_auto_history(vm: &Vm, enabled: bool) {
    state(vm).history.is_manual.set(!enabled);
}
