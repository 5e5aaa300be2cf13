//! Reading keys, and what they do to the line.

use std::collections::VecDeque;

use imugi_core::{Result, Vm};

use super::completion::{Kind, complete};
use super::screen::{RawMode, Screen, show};
use super::settings::Binding;
use super::{Readline, call_hook, state};

/// A macro may name itself.
const MOST_EXPANSIONS: usize = 64;

#[derive(Clone, Default)]
pub struct Line {
    pub text: Vec<char>,
    cursor: usize,
}

/// A place in the line.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Start,
    End,
    Left,
    Right,
    WordLeft,
    WordRight,
    SpaceLeft,
}

impl Line {
    pub fn before(&self) -> &[char] {
        &self.text[..self.cursor]
    }

    pub fn after(&self) -> &[char] {
        &self.text[self.cursor..]
    }

    pub fn insert(&mut self, text: impl IntoIterator<Item = char>) {
        let following = self.after().len();
        self.text.splice(self.cursor..self.cursor, text);
        self.cursor = self.text.len() - following;
    }

    /// Cuts out what lies between the cursor and `index`.
    pub fn remove_to(&mut self, index: usize) -> Vec<char> {
        let range = self.cursor.min(index)..self.cursor.max(index).min(self.text.len());
        self.cursor = range.start;
        self.text.drain(range).collect()
    }

    fn find(&self, reach: Reach) -> usize {
        /// How far it is to the other side of the next word.
        fn past_word<'a>(text: impl ExactSizeIterator<Item = &'a char>, is_part: fn(char) -> bool) -> usize {
            let length = text.len();
            length - text.skip_while(|&&letter| !is_part(letter)).skip_while(|&&letter| is_part(letter)).count()
        }
        match reach {
            Reach::Start => 0,
            Reach::End => self.text.len(),
            Reach::Left => self.cursor.saturating_sub(1),
            Reach::Right => self.text.len().min(self.cursor + 1),
            Reach::WordLeft => self.cursor - past_word(self.before().iter().rev(), char::is_alphanumeric),
            Reach::WordRight => self.cursor + past_word(self.after().iter(), char::is_alphanumeric),
            Reach::SpaceLeft => self.cursor - past_word(self.before().iter().rev(), |letter| !letter.is_whitespace()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Command {
    Accept,
    Insert,
    InsertNext,
    Move(Reach),
    Delete(Reach),
    Kill(Reach),
    Yank,
    Transpose,
    Undo,
    Clear,
    Complete,
    ListCompletions,
    /// Goes this many lines forward in the history.
    Recall(isize),
    /// Goes backward or forward to a line that starts like this one.
    RecallAlike {
        is_backward: bool,
    },
    Search,
}

impl Command {
    pub fn named(name: &str) -> Option<Command> {
        Some(match name {
            "accept-line" => Command::Accept,
            "backward-char" => Command::Move(Reach::Left),
            "backward-delete-char" => Command::Delete(Reach::Left),
            "backward-kill-line" | "unix-line-discard" => Command::Kill(Reach::Start),
            "backward-kill-word" => Command::Kill(Reach::WordLeft),
            "backward-word" => Command::Move(Reach::WordLeft),
            "beginning-of-history" => Command::Recall(isize::MIN),
            "beginning-of-line" => Command::Move(Reach::Start),
            "clear-screen" => Command::Clear,
            "complete" | "menu-complete" => Command::Complete,
            "delete-char" => Command::Delete(Reach::Right),
            "end-of-history" => Command::Recall(isize::MAX),
            "end-of-line" => Command::Move(Reach::End),
            "forward-char" => Command::Move(Reach::Right),
            "forward-word" => Command::Move(Reach::WordRight),
            "history-search-backward" => Command::RecallAlike { is_backward: true },
            "history-search-forward" => Command::RecallAlike { is_backward: false },
            "kill-line" => Command::Kill(Reach::End),
            "kill-word" => Command::Kill(Reach::WordRight),
            "next-history" => Command::Recall(1),
            "possible-completions" => Command::ListCompletions,
            "previous-history" => Command::Recall(-1),
            "quoted-insert" => Command::InsertNext,
            "reverse-search-history" => Command::Search,
            "self-insert" => Command::Insert,
            "transpose-chars" => Command::Transpose,
            "undo" => Command::Undo,
            "unix-word-rubout" => Command::Kill(Reach::SpaceLeft),
            "yank" => Command::Yank,
            _ => return None,
        })
    }
}

/// The reading of one line.
struct Editor<'a> {
    vm: &'a Vm,
    shared: &'a Readline,
    /// What macros have left to type.
    pending: VecDeque<u8>,
    expansions: usize,
    /// The history, then the new line, each as it was last left.
    lines: Vec<String>,
    position: usize,
    earlier_versions: Vec<Line>,
    /// Whether the last key was a completion that got nowhere.
    is_ambiguous: bool,
    /// The text that is being looked for in the history.
    search: Option<String>,
}

/// Returns `None` at the end of the input.
pub fn edit(vm: &Vm, prompt: &str) -> Result<Option<String>> {
    let (shared, mut mode) = (state(vm), RawMode::enter(vm)?);
    shared.line.take();
    shared.screen.replace(Screen::default());
    shared.screen.borrow_mut().prompt = prompt.into();
    for hook in [&shared.startup_hook, &shared.pre_input_hook] {
        hook.get().map(|hook| call_hook(vm, &hook, &[])).transpose()?;
        shared.draw(vm)?;
    }
    let mut editor = Editor::new(vm);
    loop {
        let Some((key, command)) = editor.read_command()? else { return Ok(None) };
        if key == "\x04" && shared.line.borrow().text.is_empty() {
            return Ok(None);
        } else if key == "\x1a" {
            drop(mode);
            editor.leave()?;
            system!(vm, kill(0, libc::SIGTSTP))?;
            mode = RawMode::enter(vm)?;
        } else if !editor.continue_search(&key, command) {
            command.map(|command| editor.obey(&key, command)).transpose()?;
        }
        shared.screen.borrow_mut().prompt =
            editor.search.as_ref().map_or(prompt.into(), |text| format!("(reverse-i-search)`{text}': "));
        shared.draw(vm)?;
        if command == Some(Command::Accept) {
            return editor.leave().map(|()| Some(editor.text()));
        }
    }
}

impl Editor<'_> {
    fn new(vm: &Vm) -> Editor<'_> {
        let (shared, entries) = (state(vm), state(vm).history.entries.borrow());
        Editor {
            vm,
            shared,
            pending: VecDeque::new(),
            expansions: 0,
            lines: entries.iter().map(|entry| String::from_utf8_lossy(entry).into()).chain([String::new()]).collect(),
            position: entries.len(),
            earlier_versions: Vec::new(),
            is_ambiguous: false,
            search: None,
        }
    }

    fn text(&self) -> String {
        self.shared.line.borrow().text.iter().collect()
    }

    fn leave(&self) -> Result<()> {
        let output = self.shared.screen.borrow_mut().leave();
        show(self.vm, &output)
    }

    /// Reads no further ahead, since what follows the line may be meant for another reader.
    fn read_byte(&mut self) -> Result<Option<u8>> {
        if self.pending.is_empty() {
            let mut read = Vec::new();
            // A terminal that has hung up reports an error.
            _ = system::read(self.vm, 0, &mut read, 1)?;
            (self.pending, self.expansions) = (read.into(), 0);
        }
        Ok(self.pending.pop_front())
    }

    /// Reads a character, an escape sequence or a bound series of them.
    fn read_key(&mut self) -> Result<Option<Vec<u8>>> {
        let mut key = Vec::new();
        loop {
            let Some(byte) = self.read_byte()? else { return Ok(None) };
            key.push(byte);
            let is_unfinished = matches!(key[..], [0x1b] | [0x1b, b'[' | b'O'] | [0x1b, b'[', .., b' '..=b'?'])
                || str::from_utf8(&key).is_err_and(|error| error.error_len().is_none());
            let bindings = &self.shared.settings.borrow().bindings;
            if bindings.contains_key(&key) || !is_unfinished && !bindings.keys().any(|bound| bound.starts_with(&key)) {
                return Ok(Some(key));
            }
        }
    }

    fn read_command(&mut self) -> Result<Option<(String, Option<Command>)>> {
        while let Some(key) = self.read_key()? {
            let command = match self.shared.settings.borrow().bindings.get(&key) {
                Some(Binding::Macro(keys)) if self.expansions < MOST_EXPANSIONS => {
                    self.expansions += 1;
                    keys.iter().rev().for_each(|&byte| self.pending.push_front(byte));
                    continue;
                }
                Some(&Binding::Command(command)) => Some(command),
                _ => (!key[0].is_ascii_control()).then_some(Command::Insert),
            };
            return Ok(Some((String::from_utf8_lossy(&key).into(), command)));
        }
        Ok(None)
    }

    fn recall(&mut self, position: usize, cursor: usize) {
        self.lines[self.position] = self.text();
        self.position = position;
        let text: Vec<char> = self.lines[position].chars().collect();
        self.shared.line.replace(Line { cursor: cursor.min(text.len()), text });
    }

    /// Returns false if there is no search, or the key ends it and has its usual effect.
    fn continue_search(&mut self, key: &str, command: Option<Command>) -> bool {
        let Some(mut text) = self.search.take() else { return false };
        match command {
            Some(Command::Insert) => text += key,
            Some(Command::Delete(Reach::Left)) => drop(text.pop()),
            Some(Command::Search) => {}
            _ => return false,
        }
        let candidates =
            &self.lines[..if command == Some(Command::Search) { self.position } else { self.position + 1 }];
        let mut starts =
            candidates.iter().map(|line| Some(line[..line.rfind(&text)?].chars().count())).enumerate().rev();
        if let Some((position, cursor)) = starts.find_map(|(position, start)| Some((position, start?))) {
            self.recall(position, cursor);
        }
        self.search = Some(text);
        true
    }

    fn obey(&mut self, key: &str, command: Command) -> Result<()> {
        let (shared, was_ambiguous) = (self.shared, std::mem::take(&mut self.is_ambiguous));
        let old = shared.line.borrow().clone();
        match command {
            Command::Accept => {}
            Command::Complete if !shared.settings.borrow().disables_completion => {
                let first = if shared.settings.borrow().lists_at_once { Kind::InsertAndList } else { Kind::Insert };
                self.is_ambiguous = complete(self.vm, if was_ambiguous { Kind::List } else { first })?;
            }
            Command::Insert | Command::Complete => shared.line.borrow_mut().insert(key.chars()),
            Command::InsertNext => {
                let key = self.read_key()?.unwrap_or_default();
                shared.line.borrow_mut().insert(String::from_utf8_lossy(&key).chars());
            }
            Command::Move(reach) => shared.line.borrow_mut().cursor = old.find(reach),
            Command::Delete(reach) => drop(shared.line.borrow_mut().remove_to(old.find(reach))),
            Command::Kill(reach) if old.find(reach) == old.cursor => {}
            Command::Kill(reach) => drop(shared.killed.replace(shared.line.borrow_mut().remove_to(old.find(reach)))),
            Command::Yank => shared.line.borrow_mut().insert(shared.killed.borrow().clone()),
            Command::Transpose => {
                if let end @ 2.. = old.find(Reach::Right) {
                    let mut line = shared.line.borrow_mut();
                    line.text.swap(end - 2, end - 1);
                    line.cursor = end;
                }
            }
            Command::Undo => drop(self.earlier_versions.pop().map(|line| shared.line.replace(line))),
            Command::Clear => self.leave().and_then(|()| show(self.vm, "\x1b[H\x1b[2J"))?,
            Command::ListCompletions => drop(complete(self.vm, Kind::List)?),
            Command::Recall(step) => {
                self.recall(self.position.saturating_add_signed(step).min(self.lines.len() - 1), usize::MAX);
            }
            Command::RecallAlike { is_backward } => {
                let (start, current) = (String::from_iter(old.before()), self.text());
                let is_alike = |&index: &usize| self.lines[index].starts_with(&start) && self.lines[index] != current;
                let (mut earlier, mut later) = (0..self.position, self.position + 1..self.lines.len());
                if let Some(position) = if is_backward { earlier.rfind(is_alike) } else { later.find(is_alike) } {
                    self.recall(position, old.cursor);
                }
            }
            Command::Search => self.search = Some(String::new()),
        }
        // Typing is undone a word at a time.
        if command != Command::Undo && (command != Command::Insert || key == " " || self.earlier_versions.is_empty()) {
            self.earlier_versions.extend((old.text != shared.line.borrow().text).then_some(old));
        }
        Ok(())
    }
}
