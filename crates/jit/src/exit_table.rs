//! A unit's exits, packed into 32-bit words. They are many times the size of its code otherwise.

use std::cell::Cell;

use hashbrown::HashMap;
use imugi_backend::{ExitKind, ExitMap, Location, Source};
use serde::{Deserialize, Serialize};

/// A source or a location: its form in the lowest bits, then where it is, then the number of that place.
const FORM_BITS: u32 = 3;
const PLACE_BITS: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(crate) struct Exit {
    #[serde(with = "SavedKind")]
    pub kind: ExitKind,
    pub reason: u8,
    pub frame_count: u8,
    /// The innermost frame's.
    pub tag: u32,
    /// How often it has been taken.
    #[serde(skip)]
    pub count: Cell<u32>,
    start: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ExitKind")]
enum SavedKind {
    Guard,
    Interrupt,
    Call { return_address: u32, landing: u32 },
}

/// An exit's words are, each after a count: its objects, its frames, outermost first, and the references that it holds.
///
/// - An object is its page offset, its prefix and its counted fields, each an offset, a size and a source.
/// - A frame is its tag and its counted slots, each an index and a source. Null ones are left out.
#[derive(Serialize, Deserialize)]
pub(crate) struct ExitTable {
    pub exits: Box<[Exit]>,
    words: Box<[u32]>,
    constants: Box<[u64]>,
    /// The constants that are symbols' values: each one's position, and the symbol.
    symbols: Box<[(u32, u32)]>,
    /// Each call's return address and exit, in order.
    calls: Box<[(u32, u32)]>,
}

#[derive(Default)]
struct Packer {
    words: Vec<u32>,
    constants: Vec<u64>,
    symbols: Vec<(u32, u32)>,
    numbers: HashMap<Location, u32>,
}

impl Packer {
    fn source(&mut self, source: Source) {
        let (form, location) = match source {
            Source::Object(location) => (0, location),
            Source::Raw(location) => (1, location),
            Source::BoxInt(location) => (2, location),
            Source::BoxFloat(location) => (3, location),
            Source::BoxBool(location) => (4, location),
            Source::Virtual(index) => (5, Location::Stack(index)),
        };
        let (place, number) = match location {
            Location::Stack(offset) => (0, offset),
            Location::General(number) => (1, number.into()),
            Location::Float(number) => (2, number.into()),
            Location::Constant(_) | Location::Symbol(_) => {
                let add = || {
                    let position = self.constants.len() as u32;
                    self.constants.push(if let Location::Constant(bits) = location { bits } else { 0 });
                    if let Location::Symbol(id) = location {
                        self.symbols.push((position, id.0));
                    }
                    position
                };
                (3, *self.numbers.entry(location).or_insert_with(add))
            }
        };
        self.words.push((number << PLACE_BITS | place) << FORM_BITS | form);
    }

    fn exit(&mut self, map: &ExitMap) -> Exit {
        let start = self.words.len() as u32;
        self.words.push(map.virtuals.len() as u32);
        for object in &map.virtuals {
            self.words.extend([
                object.layout.page_offset as u32,
                object.layout.prefix as u32,
                object.fields.len() as u32,
            ]);
            for &(place, source) in &object.fields {
                self.words.extend([place.offset as u32, place.width.size() as u32]);
                self.source(source);
            }
        }
        self.words.push(map.frames.len() as u32);
        for frame in &map.frames {
            let slots = frame.slots.iter().zip(0..).filter(|(slot, _)| **slot != Source::Object(Location::Constant(0)));
            self.words.extend([frame.tag, slots.clone().count() as u32]);
            for (&source, index) in slots {
                self.words.push(index);
                self.source(source);
            }
        }
        self.words.push(map.owned.len() as u32);
        map.owned.iter().for_each(|&location| self.source(Source::Raw(location)));
        let (frame_count, tag) = (map.frames.len() as u8, map.frames.last().map_or(0, |frame| frame.tag));
        Exit { kind: map.kind, reason: map.reason as u8, frame_count, tag, count: Cell::new(0), start }
    }
}

impl ExitTable {
    pub fn new(maps: &[ExitMap]) -> ExitTable {
        let mut packer = Packer::default();
        let exits = maps.iter().map(|map| packer.exit(map)).collect();
        let describe = |(map, index): (&ExitMap, u32)| match map.kind {
            ExitKind::Call { return_address, .. } => Some((return_address, index)),
            _ => None,
        };
        let mut calls: Box<[_]> = maps.iter().zip(0..).filter_map(describe).collect();
        calls.sort_unstable();
        ExitTable {
            exits,
            words: packer.words.into(),
            constants: packer.constants.into(),
            symbols: packer.symbols.into(),
            calls,
        }
    }

    /// Gives the symbols their values.
    pub fn link(&mut self, values: &[u64]) {
        for (position, symbol) in std::mem::take(&mut self.symbols) {
            self.constants[position as usize] = values[symbol as usize];
        }
    }

    /// The exit of the call that returns to this offset in the code.
    pub fn call_at(&self, offset: u32) -> Option<&Exit> {
        let (_, index) = self.calls[self.calls.binary_search_by_key(&offset, |call| call.0).ok()?];
        Some(&self.exits[index as usize])
    }

    pub fn read(&self, exit: &Exit) -> Reader<'_> {
        Reader { words: self.words[exit.start as usize..].iter(), constants: &self.constants }
    }
}

pub(crate) struct Reader<'a> {
    words: std::slice::Iter<'a, u32>,
    constants: &'a [u64],
}

impl Reader<'_> {
    #[inline(always)]
    pub fn number(&mut self) -> u32 {
        *self.words.next().expect("an exit is read as it was written")
    }

    #[inline(always)]
    pub fn source(&mut self) -> Source {
        let word = self.number();
        let number = word >> (FORM_BITS + PLACE_BITS);
        let location = match word >> FORM_BITS & ((1 << PLACE_BITS) - 1) {
            0 => Location::Stack(number),
            1 => Location::General(number as u8),
            2 => Location::Float(number as u8),
            _ => Location::Constant(self.constants[number as usize]),
        };
        match word & ((1 << FORM_BITS) - 1) {
            0 => Source::Object(location),
            1 => Source::Raw(location),
            2 => Source::BoxInt(location),
            3 => Source::BoxFloat(location),
            4 => Source::BoxBool(location),
            _ => Source::Virtual(number),
        }
    }
}
