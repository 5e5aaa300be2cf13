//! The terminal: its mode, and what it shows.

use imugi_core::{Result, Vm};
use system::Plain;
use unicode_width::UnicodeWidthChar;

use super::Readline;

/// While this lives, keys arrive at once and unechoed.
pub struct RawMode {
    original: libc::termios,
}

impl RawMode {
    pub fn enter(vm: &Vm) -> Result<RawMode> {
        let mut original = libc::termios::zeroed();
        system!(vm, tcgetattr(0, &raw mut original))?;
        let mut raw = original;
        raw.c_lflag &= !(libc::ICANON | libc::ECHO | libc::IEXTEN);
        // The editor suspends the process itself, so as to restore the mode first.
        (raw.c_cc[libc::VMIN], raw.c_cc[libc::VTIME], raw.c_cc[libc::VSUSP]) = (1, 0, 0);
        system!(vm, tcsetattr(0, libc::TCSANOW, &raw const raw)).map(|_| RawMode { original })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        _ = attempt!(tcsetattr(0, libc::TCSANOW, &raw const self.original));
    }
}

pub fn columns() -> usize {
    let mut size = libc::winsize::zeroed();
    _ = attempt!(ioctl(1, libc::TIOCGWINSZ, &raw mut size));
    if size.ws_col == 0 { 80 } else { size.ws_col.into() }
}

pub fn show(vm: &Vm, text: &str) -> Result<()> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        rest = &rest[system::write(vm, 1, rest)?.map_err(|error| vm.os_error(&error, &[]))?..];
    }
    Ok(())
}

/// A character, and how many columns it takes.
type Glyph = (char, usize);

/// Escape sequences take no room, nor does anything between the characters 1 and 2.
fn prompt_glyphs(prompt: &str) -> Vec<Glyph> {
    let (mut glyphs, mut is_hidden, mut is_escape) = (Vec::new(), false, false);
    for letter in prompt.chars() {
        if let '\x01' | '\x02' = letter {
            (is_hidden, is_escape) = (letter == '\x01', false);
        } else {
            glyphs.push((letter, if is_hidden || is_escape { 0 } else { letter.width().unwrap_or(0) }));
            is_escape = letter == '\x1b' || is_escape && !letter.is_ascii_alphabetic();
        }
    }
    glyphs
}

fn add_glyphs(glyphs: &mut Vec<Glyph>, text: &[char]) {
    for &letter in text {
        match letter.width() {
            Some(width) => glyphs.push((letter, width)),
            None if letter == '\t' => glyphs.extend([(' ', 1); 4]),
            None => glyphs.extend([('^', 1), (char::from((letter as u8 ^ 0x40) & 0x7f), 1)]),
        }
    }
}

/// The row and column after some glyphs.
fn place(glyphs: &[Glyph], columns: usize) -> (usize, usize) {
    let (row, column) = glyphs.iter().fold((0, 0), |(row, column), &(letter, width)| match letter {
        '\n' => (row + 1, 0),
        '\r' => (row, 0),
        _ if column + width > columns => (row + 1, width),
        _ => (row, column + width),
    });
    if column >= columns { (row + 1, 0) } else { (row, column) }
}

/// The cursor only moves relatively, since the prompt may follow other output on its row.
fn movement(from: (usize, usize), to: (usize, usize)) -> String {
    let step = |from: usize, to: usize, back, forth| match from.abs_diff(to) {
        0 => String::new(),
        count => format!("\x1b[{count}{}", if to < from { back } else { forth }),
    };
    step(from.0, to.0, 'A', 'B') + &step(from.1, to.1, 'D', 'C')
}

#[derive(Default)]
pub struct Screen {
    pub prompt: String,
    shown: Vec<Glyph>,
    /// How many glyphs precede the cursor.
    cursor: usize,
}

impl Screen {
    /// What must be written for the screen to show the prompt and a line that is split at the cursor.
    fn update(&mut self, before: &[char], after: &[char]) -> String {
        let (mut glyphs, columns) = (prompt_glyphs(&self.prompt), columns());
        let prompt_length = glyphs.len();
        add_glyphs(&mut glyphs, before);
        let cursor = glyphs.len();
        add_glyphs(&mut glyphs, after);
        let mut kept = glyphs.iter().zip(&self.shown).take_while(|(new, old)| new == old).count();
        if kept < prompt_length {
            kept = 0;
        }
        let (mut output, mut at) = (String::new(), place(&self.shown[..self.cursor], columns));
        if glyphs != self.shown {
            output = movement(at, place(&glyphs[..kept], columns));
            output += if kept < self.shown.len() { "\x1b[J" } else { "" };
            output.extend(glyphs[kept..].iter().map(|glyph| glyph.0));
            at = place(&glyphs, columns);
            // A terminal stays on a full row until more is written.
            if at.1 == 0 && glyphs[kept..].last().is_some_and(|glyph| glyph.1 > 0) {
                output += " \r";
            }
        }
        output += &movement(at, place(&glyphs[..cursor], columns));
        (self.shown, self.cursor) = (glyphs, cursor);
        output
    }

    /// What must be written to go below the line, which the next update then shows afresh.
    pub fn leave(&mut self) -> String {
        let (shown, cursor) = (std::mem::take(&mut self.shown), std::mem::take(&mut self.cursor));
        movement(place(&shown[..cursor], columns()), place(&shown, columns())) + "\n"
    }
}

impl Readline {
    pub(super) fn draw(&self, vm: &Vm) -> Result<()> {
        let output = {
            let line = self.line.borrow();
            self.screen.borrow_mut().update(line.before(), line.after())
        };
        show(vm, &output)
    }
}
