//! Completing the word before the cursor.

use std::cell::{Cell, RefCell};

use imugi_core::{Field, List, Native, Result, Str, Value, Vm, function, functions};
use unicode_width::UnicodeWidthStr;

use super::screen::{columns, show};
use super::{call_hook, set_hook, state};

pub static FUNCTIONS: &[&Native] = functions![
    get_begidx,
    get_completer,
    get_completer_delims,
    get_completion_type,
    get_endidx,
    set_completer,
    set_completer_delims,
    set_completion_display_matches_hook,
];

const DELIMITERS: &str = " \t\n`~!@#$%^&*()-=+[{]}\\|;:'\",<>/?";

#[derive(Default)]
pub struct Completion {
    completer: Field<Option<Value>>,
    display_hook: Field<Option<Value>>,
    delimiters: RefCell<Option<String>>,
    /// Where the last word to be completed started and ended.
    word: Cell<(usize, usize)>,
    kind: Cell<u8>,
}

/// What is done with the matches. The numbers are GNU's.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Kind {
    Insert = b'\t',
    List = b'?',
    InsertAndList = b'!',
}

fn file_names(word: &str) -> Vec<String> {
    let (folder, start) = word.split_at(word.rfind('/').map_or(0, |index| index + 1));
    let entries = std::fs::read_dir(if folder.is_empty() { "." } else { folder }).into_iter().flatten().flatten();
    let complete = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(start))?;
        Some(format!("{folder}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
    };
    entries.filter_map(complete).collect()
}

fn matches(vm: &Vm, word: &str) -> Result<Vec<String>> {
    let Some(completer) = state(vm).completion.completer.get() else { return Ok(file_names(word)) };
    let mut found = Vec::new();
    while let Some(answer) = call_hook(vm, &completer, &[Str::new(vm, word).into(), found.len().into()])?
        && let Some(text) = answer.downcast::<Str>()
    {
        found.push(text.to_string());
    }
    Ok(found)
}

fn list(vm: &Vm, common: &str, found: &[String]) -> Result<()> {
    let width = found.iter().map(|text| text.width()).max().unwrap_or(0);
    if let Some(hook) = state(vm).completion.display_hook.get() {
        let found = List::new(vm, found.iter().map(|text| Str::new(vm, text).into()));
        return call_hook(vm, &hook, &[Str::new(vm, common).into(), found.into(), width.into()]).map(drop);
    }
    let rows = found.len().div_ceil((columns() / (width + 2)).max(1));
    let mut table = state(vm).screen.borrow_mut().leave();
    for row in 0..rows {
        let cells = found[row..].iter().step_by(rows).map(|text| text.clone() + &" ".repeat(width + 2 - text.width()));
        table = table + cells.collect::<String>().trim_end() + "\n";
    }
    show(vm, &table)
}

/// Returns whether several matches remain that the line cannot tell apart.
pub fn complete(vm: &Vm, kind: Kind) -> Result<bool> {
    let (readline, delimiters) = (state(vm), get_completer_delims(vm));
    let before = readline.line.borrow().before().to_vec();
    let start = before.iter().rposition(|&letter| delimiters.contains(letter)).map_or(0, |index| index + 1);
    let word: String = before[start..].iter().collect();
    readline.completion.word.set((start, before.len()));
    readline.completion.kind.set(kind as u8);
    let mut found = matches(vm, &word)?;
    found.sort();
    found.dedup();
    let (Some(first), Some(last)) = (found.first(), found.last()) else { return show(vm, "\x07").map(|()| false) };
    let common: String = first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
    let changes = kind != Kind::List && common != word && (found.len() == 1 || !common.is_empty());
    if changes {
        let mut line = readline.line.borrow_mut();
        line.remove_to(start);
        line.insert(common.chars());
    }
    if kind == Kind::List || kind == Kind::InsertAndList && found.len() > 1 {
        list(vm, &common, &found)?;
    }
    Ok(found.len() > 1 && !changes)
}

/// Sets or removes what is called as `function(text, state)` for each match, until it returns `None`.
#[function(signature = "(function=None, /)")]
fn set_completer(vm: &Vm, function: Option<Value>) -> Result<()> {
    set_hook(vm, &state(vm).completion.completer, "completer", function)
}

/// Returns the completer.
#[function]
fn get_completer(vm: &Vm) -> Option<Value> {
    state(vm).completion.completer.get()
}

/// Sets or removes what is called as `function(substitution, matches, longest_match_length)` to list matches.
#[function(signature = "(function=None, /)")]
fn set_completion_display_matches_hook(vm: &Vm, function: Option<Value>) -> Result<()> {
    set_hook(vm, &state(vm).completion.display_hook, "completion_display_matches_hook", function)
}

/// Sets the characters that separate words.
#[function]
fn set_completer_delims(vm: &Vm, string: &str) {
    state(vm).completion.delimiters.replace(Some(string.into()));
}

/// Returns the characters that separate words.
#[function]
fn get_completer_delims(vm: &Vm) -> String {
    state(vm).completion.delimiters.borrow().as_deref().unwrap_or(DELIMITERS).into()
}

/// Returns where the word that is being completed starts.
#[function]
fn get_begidx(vm: &Vm) -> usize {
    state(vm).completion.word.get().0
}

/// Returns where the word that is being completed ends.
#[function]
fn get_endidx(vm: &Vm) -> usize {
    state(vm).completion.word.get().1
}

/// Returns the kind of completion that is being tried.
#[function]
fn get_completion_type(vm: &Vm) -> i32 {
    state(vm).completion.kind.get().into()
}
