//! Key bindings and variables, and the language of the init files that set them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::editor::Command;
use super::home_file;

const DEFAULTS: &str = r#"
    Return: accept-line
    C-j: accept-line
    C-a: beginning-of-line
    C-b: backward-char
    C-d: delete-char
    C-e: end-of-line
    C-f: forward-char
    C-h: backward-delete-char
    C-k: kill-line
    C-l: clear-screen
    C-n: next-history
    C-p: previous-history
    C-r: reverse-search-history
    C-t: transpose-chars
    C-u: unix-line-discard
    C-v: quoted-insert
    C-w: unix-word-rubout
    C-y: yank
    C-_: undo
    Rubout: backward-delete-char
    Tab: self-insert
    M-b: backward-word
    M-d: kill-word
    M-f: forward-word
    M-<: beginning-of-history
    M->: end-of-history
    M-?: possible-completions
    M-Tab: complete
    M-Rubout: backward-kill-word
    "\e[A": previous-history
    "\eOA": previous-history
    "\e[B": next-history
    "\eOB": next-history
    "\e[C": forward-char
    "\eOC": forward-char
    "\e[D": backward-char
    "\eOD": backward-char
    "\e[H": beginning-of-line
    "\eOH": beginning-of-line
    "\e[1~": beginning-of-line
    "\e[F": end-of-line
    "\eOF": end-of-line
    "\e[4~": end-of-line
    "\e[3~": delete-char
    "\e[1;5C": forward-word
    "\e[1;5D": backward-word
"#;

const DEEPEST_INCLUSION: usize = 8;
const ESCAPE: u8 = 0x1b;

#[derive(Clone)]
pub enum Binding {
    Command(Command),
    /// Keys to be read as though typed.
    Macro(Vec<u8>),
}

pub struct Settings {
    pub bindings: BTreeMap<Vec<u8>, Binding>,
    pub history_size: usize,
    pub lists_at_once: bool,
    pub disables_completion: bool,
    /// Whether bindings are meant for one of vi's keymaps, which this editor lacks.
    binds_elsewhere: bool,
    /// The truth of each open `$if`.
    conditions: Vec<bool>,
    inclusions: usize,
    last_file: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Settings {
        let mut settings = Settings {
            bindings: BTreeMap::new(),
            history_size: usize::MAX,
            lists_at_once: false,
            disables_completion: false,
            binds_elsewhere: false,
            conditions: Vec::new(),
            inclusions: 0,
            last_file: None,
        };
        DEFAULTS.lines().for_each(|line| settings.obey(line));
        settings
    }
}

fn control(key: u8) -> u8 {
    if key == b'?' { 0x7f } else { key & 0x1f }
}

/// A key such as `Control-a` or `M-Tab`.
fn named_key(name: &str) -> Option<Vec<u8>> {
    let (modifiers, key) =
        name.strip_suffix('-').map_or(name.rsplit_once('-').unwrap_or(("", name)), |rest| (rest, "-"));
    let key = match key.to_lowercase().as_str() {
        "del" | "rubout" => 0x7f,
        "esc" | "escape" => ESCAPE,
        "lfd" | "newline" => b'\n',
        "ret" | "return" => b'\r',
        "spc" | "space" => b' ',
        "tab" => b'\t',
        _ => *key.as_bytes().first().filter(|_| key.len() == 1)?,
    };
    let has = |initial: [char; 2]| modifiers.split('-').any(|modifier| modifier.starts_with(initial));
    let key = if has(['C', 'c']) { control(key) } else { key };
    Some(if has(['M', 'm']) { vec![ESCAPE, key] } else { vec![key] })
}

/// The keys within the quotes that start `text`, and what follows them.
fn quoted_keys(text: &str) -> Option<(Vec<u8>, &str)> {
    let (&quote, mut rest) = text.as_bytes().split_first().filter(|(quote, _)| matches!(quote, b'"' | b'\''))?;
    let (mut keys, mut is_control) = (Vec::new(), false);
    loop {
        let number = |start: usize, radix, most| {
            let digits = rest[start..].iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
            digits.fold((0u8, start), |(key, length), digit| ((u32::from(key) * radix + digit) as u8, length + 1))
        };
        let (key, length) = match *rest {
            [] => return None,
            [first, ..] if first == quote => return Some((keys, &text[text.len() - rest.len() + 1..])),
            [b'\\', modifier @ (b'C' | b'M'), b'-', ..] => {
                if modifier == b'M' {
                    keys.push(ESCAPE)
                } else {
                    is_control = true
                }
                rest = &rest[3..];
                continue;
            }
            [b'\\', b'0'..=b'7', ..] => number(1, 8, 3),
            [b'\\', b'x', ..] => number(2, 16, 2),
            [b'\\', letter, ..] => {
                let known = b"abdefnrtv".iter().position(|&known| known == letter);
                (known.map_or(letter, |index| b"\x07\x08\x7f\x1b\x0c\n\r\t\x0b"[index]), 2)
            }
            [key, ..] => (key, 1),
        };
        keys.push(if std::mem::take(&mut is_control) { control(key) } else { key });
        rest = &rest[length..];
    }
}

fn holds(condition: &str) -> bool {
    match condition.split_once('=') {
        Some(("term", name)) => {
            std::env::var("TERM").is_ok_and(|term| term == name || term.split('-').next() == Some(name))
        }
        _ => matches!(condition, "mode=emacs" | "python"),
    }
}

impl Settings {
    pub fn read_file(&mut self, path: Option<PathBuf>) -> std::io::Result<()> {
        let chosen = path.or(self.last_file.clone()).or_else(|| std::env::var_os("INPUTRC").map(PathBuf::from));
        let path = chosen.or_else(|| Some(home_file(".inputrc")).filter(|path| path.exists()));
        let result = self.include(path.as_deref().unwrap_or("/etc/inputrc".as_ref()));
        (self.last_file, self.binds_elsewhere) = (path, false);
        self.conditions.clear();
        result
    }

    fn include(&mut self, path: &Path) -> std::io::Result<()> {
        let text = std::fs::read(path)?;
        self.inclusions += 1;
        String::from_utf8_lossy(&text).lines().for_each(|line| self.obey(line));
        self.inclusions -= 1;
        Ok(())
    }

    /// Init files are shared with other programs, so what this editor does not know is passed over.
    pub fn obey(&mut self, line: &str) {
        let (line, lowered) = (line.trim(), line.to_lowercase());
        match lowered.split_whitespace().collect::<Vec<_>>()[..] {
            ["$if", ref condition @ ..] => self.conditions.push(holds(&condition.concat())),
            ["$else", ..] => self.conditions.last_mut().into_iter().for_each(|truth| *truth = !*truth),
            ["$endif", ..] => drop(self.conditions.pop()),
            _ if self.conditions.contains(&false) || line.starts_with('#') => {}
            ["$include", ..] if self.inclusions < DEEPEST_INCLUSION => {
                let path = line.split_once(char::is_whitespace).unwrap_or_default().1.trim();
                _ = self.include(&path.strip_prefix("~/").map_or(path.into(), home_file));
            }
            ["set", name, value, ..] => self.set(name, value),
            _ if self.binds_elsewhere => {}
            _ => drop(self.bind(line)),
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        let is_on = matches!(value, "on" | "1");
        match name {
            "disable-completion" => self.disables_completion = is_on,
            "history-size" => self.history_size = value.parse().unwrap_or(usize::MAX),
            "keymap" => self.binds_elsewhere = value.starts_with("vi"),
            "show-all-if-ambiguous" => self.lists_at_once = is_on,
            _ => {}
        }
    }

    fn bind(&mut self, line: &str) -> Option<Binding> {
        let (keys, action) = match quoted_keys(line) {
            Some((keys, rest)) => (keys, rest.trim_start().strip_prefix(':')?.trim()),
            None => line.split_once(':').and_then(|(key, action)| Some((named_key(key.trim())?, action.trim())))?,
        };
        let binding = match quoted_keys(action) {
            Some((keys, _)) => Binding::Macro(keys),
            None => Binding::Command(Command::named(&action.split_whitespace().next()?.to_lowercase())?),
        };
        self.bindings.insert(keys, binding)
    }
}
