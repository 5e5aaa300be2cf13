//! A small runtime for compiled code: counted objects in cells that are never reused, and an exit handler.

use std::fmt::Write;

use imugi_backend::{ExitKind, ExitMap, Location, Registers, Source, Target};
use imugi_ir::*;

/// Words, as offsets into the runtime's memory.
pub const TRUE: u64 = 0;
pub const FALSE: u64 = 1;
pub const FLOAT: u64 = 2;
pub const BIG_INT: u64 = 3;
pub const INSTANCE: u64 = 4;
pub const TUPLE: u64 = 5;
/// A counted constant, whose fields are also used as an array.
pub const GLOBAL: u64 = 6;
const FIRST_CELL: u64 = 7;
const CELL_SIZE: u64 = 64;
const CELL_COUNT: u64 = 1 << 14;
pub const PREFIX: i32 = 16;
pub const FIELDS: [i32; 3] = [16, 24, 32];
pub const NARROW_FIELD: i32 = 40;
const POISON: u64 = 0xdead_0001;

pub const STACK_POINTER_OFFSET: i32 = 16;
pub const SLOTS: usize = 14;

/// How a run ended, or might have.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Ending {
    /// `None` for a return.
    pub reason: Option<u32>,
    pub world: String,
}

#[repr(C)]
pub struct Runtime {
    stack_limit: u64,
    heap: u64,
    stack_pointer: u64,
    page_pointer: u64,
    free_cell: u64,
    cells_in_use: u64,
    memory: Vec<u64>,
    cells: u64,
    pub frame: [u64; SLOTS],
    /// False while the evaluator runs, as it counts nothing.
    pub is_counting: bool,
    pub code: usize,
    pub exits: Vec<ExitMap>,
    pub symbols: Vec<u64>,
    /// The state of the current call, as the evaluator sees it.
    pub call_state: Vec<(u32, Vec<u64>)>,
    pub wants_exit: bool,
    pub ending: Option<(ExitKind, Ending)>,
    log: u64,
    calls: u64,
}

pub fn read(address: u64, width: Width) -> u64 {
    // SAFETY: test programs only address the runtime, its memory and their own frames.
    unsafe {
        match width {
            Width::U8 => *(address as *const u8) as u64,
            Width::I8 => *(address as *const i8) as u64,
            Width::U16 => *(address as *const u16) as u64,
            Width::I16 => *(address as *const i16) as u64,
            Width::U32 => *(address as *const u32) as u64,
            Width::I32 => *(address as *const i32) as u64,
            Width::F32 => f64::from(*(address as *const f32)).to_bits(),
            Width::Word | Width::Size => *(address as *const u64),
        }
    }
}

pub fn write(address: u64, width: Width, bits: u64) {
    let bits = if width == Width::F32 { (f64::from_bits(bits) as f32).to_bits().into() } else { bits };
    // SAFETY: as for `read`.
    unsafe { std::ptr::copy_nonoverlapping(bits.to_le_bytes().as_ptr(), address as *mut u8, width.size() as usize) }
}

pub fn field(object: u64, offset: i32) -> u64 {
    read(object + offset as u64, Width::Word)
}

fn set_field(object: u64, offset: i32, word: u64) {
    write(object + offset as u64, Width::Word, word);
}

pub fn is_pointer(word: u64) -> bool {
    word != 0 && word & 3 == 0
}

fn count(object: u64) -> i64 {
    read(object, Width::I32) as i64
}

/// Overwrites the float registers, as any C function may.
fn clobber_floats() {
    // SAFETY: the block declares everything that it writes.
    unsafe {
        std::arch::asm!(
            ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "pcmpeqd xmm\\n, xmm\\n",
            ".endr",
            ".irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11",
            "mov \\r, -1",
            ".endr",
            "movaps xmm0, [rsp]",
            clobber_abi("C")
        );
    }
}

impl Runtime {
    pub fn new() -> Box<Runtime> {
        Box::new(Runtime {
            stack_limit: 0,
            heap: 0,
            stack_pointer: 0,
            page_pointer: 0,
            free_cell: 0,
            cells_in_use: 0,
            memory: vec![0; (CELL_SIZE * CELL_COUNT / 8) as usize],
            cells: 0,
            frame: [0; SLOTS],
            is_counting: false,
            code: 0,
            exits: Vec::new(),
            symbols: Vec::new(),
            call_state: Vec::new(),
            wants_exit: false,
            ending: None,
            log: 0,
            calls: 0,
        })
    }

    pub fn target() -> Target {
        Target {
            stack_limit_offset: 0,
            heap_offset: 8,
            allocate: allocate as *const () as usize,
            destroy: destroy as *const () as usize,
            poll: poll as *const () as usize,
            box_int: box_int as *const () as usize,
            box_float: box_float as *const () as usize,
            exit: exit as *const () as usize,
        }
    }

    pub fn object(&self, cell: u64) -> u64 {
        self.memory.as_ptr() as u64 + cell * CELL_SIZE + PREFIX as u64
    }

    pub fn singletons(&self) -> Singletons {
        Singletons { true_word: self.object(TRUE), false_word: self.object(FALSE), float_type: self.object(FLOAT) }
    }

    /// Makes the same world for the same seed.
    pub fn reset(&mut self, seed: u64, is_counting: bool) {
        let mut random = fastrand::Rng::with_seed(seed);
        self.memory[..(self.cells * CELL_SIZE / 8) as usize].fill(0);
        (self.cells, self.free_cell, self.cells_in_use, self.log, self.calls) = (FIRST_CELL, 0, 0, 0, 0);
        (self.is_counting, self.ending) = (is_counting, None);
        self.stack_limit = if random.bool() { u64::MAX } else { 0 };
        self.heap = &raw const self.page_pointer as u64;
        self.page_pointer = &raw const self.free_cell as u64;
        (TRUE..GLOBAL).for_each(|cell| write(self.object(cell), Width::U32, 3 << 30));
        let global = self.object(GLOBAL);
        set_field(global, 0, 1);
        set_field(global, 8, self.object(TUPLE));
        let shared = self.instance(1, 0);
        for offset in FIELDS {
            let item = self.instance(2, self.retained(shared));
            set_field(global, offset, item);
        }
        for slot in 0..SLOTS {
            self.frame[slot] = match slot {
                0..3 => self.boxed_int(random.i64(-9..40)),
                3..5 => self.boxed_float([0.0, 1.5, -2.25, 1e-200][random.usize(..4)]),
                5..8 if random.u8(..3) == 0 => self.retained(shared),
                5..8 => {
                    let leaf = self.boxed_float(1e-250);
                    self.instance(slot as i64, leaf)
                }
                8 => {
                    let items = [self.retained(shared), self.boxed_float(3e-190)];
                    self.make(TUPLE, &items)
                }
                9 => self.retained(shared),
                10 => self.boxed_float(2e-222),
                11 => self.object(TRUE),
                _ => 0,
            };
        }
        self.release(shared);
    }

    fn cell(&mut self) -> u64 {
        assert!(self.cells < CELL_COUNT);
        self.cells += 1;
        self.object(self.cells - 1) - PREFIX as u64
    }

    pub fn blank(&mut self) -> u64 {
        let object = self.cell() + PREFIX as u64;
        self.cells_in_use += 1;
        set_field(object, 0, 1);
        object
    }

    fn make(&mut self, class: u64, fields: &[u64]) -> u64 {
        let object = self.blank();
        set_field(object, 8, self.object(class));
        fields.iter().zip(FIELDS).for_each(|(&word, offset)| set_field(object, offset, word));
        object
    }

    fn instance(&mut self, number: i64, other: u64) -> u64 {
        let fields = [self.boxed_int(number), if other == 0 { 1 } else { other }, self.boxed_float(1e-180)];
        self.make(INSTANCE, &fields)
    }

    pub fn boxed_int(&mut self, value: i64) -> u64 {
        int_to_word(value).unwrap_or_else(|| self.make(BIG_INT, &[value as u64]))
    }

    pub fn boxed_float(&mut self, value: f64) -> u64 {
        float_to_word(value).unwrap_or_else(|| self.make(FLOAT, &[value.to_bits()]))
    }

    pub fn is(&self, word: u64, class: u64) -> bool {
        is_pointer(word) && field(word, 8) == self.object(class)
    }

    fn children(&self, object: u64) -> Vec<u64> {
        let is_container = self.is(object, INSTANCE) || self.is(object, TUPLE);
        FIELDS.iter().filter(|_| is_container).map(|&offset| field(object, offset)).collect()
    }

    fn retained(&self, word: u64) -> u64 {
        if self.is_counting && is_pointer(word) && count(word) >= 0 {
            assert!(count(word) > 0, "a freed object is used");
            write(word, Width::U32, count(word) as u64 + 1);
        }
        word
    }

    pub fn release(&mut self, word: u64) {
        if self.is_counting && is_pointer(word) && count(word) >= 0 {
            assert!(count(word) > 0, "a freed object is released");
            write(word, Width::U32, count(word) as u64 - 1);
            if count(word) == 0 {
                self.free(word);
            }
        }
    }

    fn free(&mut self, object: u64) {
        assert!(count(object) == 0 && field(object, 8) != POISON, "an object is freed twice");
        let children = self.children(object);
        [8, 16, 24, 32].into_iter().for_each(|offset| set_field(object, offset, POISON));
        self.cells_in_use -= 1;
        children.into_iter().for_each(|child| self.release(child));
    }

    /// Checks that each count is the number of references from other objects.
    pub fn audit(&self) {
        let objects = (GLOBAL..self.cells).map(|cell| self.object(cell));
        let mut expected = vec![0; self.cells as usize];
        expected[GLOBAL as usize] = 1;
        for child in objects.clone().flat_map(|object| self.children(object)).filter(|&word| is_pointer(word)) {
            expected[((child - self.object(0)) / CELL_SIZE) as usize] += 1;
        }
        let counts: Vec<i64> = objects.clone().map(count).collect();
        assert_eq!(counts, expected[GLOBAL as usize..], "reference counts");
        let live = objects.filter(|&object| ![0, POISON].contains(&field(object, 8)));
        assert!(live.clone().all(|object| count(object) > 0), "an object was never freed");
        assert_eq!(live.count() as u64, self.cells_in_use + 1, "cells in use");
    }

    /// Instances are shown with their identity; numbers and tuples only by value.
    fn show(&self, word: u64, seen: &mut Vec<u64>, text: &mut String) {
        let float = word_to_float(word).or_else(|| self.is(word, FLOAT).then(|| f64::from_bits(field(word, 16))));
        if let Some(float) = float {
            assert!(is_pointer(word) || !float.is_nan(), "an immediate is a NaN");
            write!(text, "{float:?} ")
        } else if let Some(int) = word_to_int(word).or_else(|| self.is(word, BIG_INT).then(|| field(word, 16) as i64)) {
            write!(text, "{int} ")
        } else if word == 0 || count(word) < 0 {
            write!(text, "#{} ", word.saturating_sub(self.object(0) - 1))
        } else if let Some(number) = seen.iter().position(|&known| known == word) {
            write!(text, "@{number} ")
        } else {
            assert!(field(word, 8) != POISON, "a freed object is reachable");
            seen.extend(self.is(word, INSTANCE).then_some(word));
            text.push('(');
            self.children(word).into_iter().for_each(|child| self.show(child, seen, text));
            write!(text, "{}) ", field(word, NARROW_FIELD))
        }
        .unwrap();
    }

    /// Everything that can be observed: the frames, the heap, and the calls so far.
    pub fn world(&self, frames: &[(u32, Vec<u64>)]) -> String {
        let (mut seen, mut text) = (Vec::new(), format!("log {:x} ", self.log));
        for (tag, slots) in frames {
            write!(text, "frame {tag}: ").unwrap();
            slots.iter().for_each(|&slot| self.show(slot, &mut seen, &mut text));
        }
        self.show(self.object(GLOBAL), &mut seen, &mut text);
        text
    }

    fn record(&mut self, frames: &[(u32, Vec<u64>)]) {
        self.log = self.world(frames).bytes().fold(0, |hash: u64, byte| hash.wrapping_mul(1_000_003) ^ u64::from(byte));
    }

    /// Builds an exit's frames, whose slots hold new references.
    fn rebuild(&mut self, index: usize, fetch: &dyn Fn(Location) -> u64) -> Vec<(u32, Vec<u64>)> {
        let exits = std::mem::take(&mut self.exits);
        let mut virtuals = Vec::new();
        let make = |this: &mut Runtime, source, virtuals: &[u64]| match source {
            Source::Object(location) => this.retained(fetch(location)),
            Source::Raw(location) => fetch(location),
            Source::BoxInt(location) => this.boxed_int(fetch(location) as i64),
            Source::BoxFloat(location) => this.boxed_float(f64::from_bits(fetch(location))),
            Source::BoxBool(location) => this.object([FALSE, TRUE][fetch(location) as usize]),
            Source::Virtual(index) => this.retained(virtuals[index as usize]),
        };
        for recipe in &exits[index].virtuals {
            let object = self.blank();
            for &(place, source) in &recipe.fields {
                write(object + place.offset as u64, place.width, make(self, source, &virtuals));
            }
            virtuals.push(object);
        }
        let frames = exits[index].frames.iter();
        let frames =
            frames.map(|frame| (frame.tag, frame.slots.iter().map(|&slot| make(self, slot, &virtuals)).collect()));
        let frames = frames.collect();
        virtuals.into_iter().for_each(|object| self.release(object));
        self.exits = exits;
        frames
    }

    fn release_frames(&mut self, frames: Vec<(u32, Vec<u64>)>) {
        frames.into_iter().flat_map(|(_, slots)| slots).for_each(|slot| self.release(slot));
    }
}

extern "C" fn allocate(runtime: &mut Runtime, page_offset: i64) -> u64 {
    assert_eq!((page_offset, runtime.free_cell), (0, 0));
    for _ in 0..2 {
        let cell = runtime.cell();
        set_field(cell, 0, std::mem::replace(&mut runtime.free_cell, cell));
    }
    runtime.cells_in_use += 1;
    clobber_floats();
    runtime.cell()
}

extern "C" fn destroy(runtime: &mut Runtime, object: u64) -> u64 {
    let has_finaliser = runtime.is(object, INSTANCE) && field(object, 16) == int_to_word(7).unwrap();
    runtime.free(object);
    clobber_floats();
    has_finaliser.into()
}

extern "C" fn poll(runtime: &mut Runtime) -> u64 {
    clobber_floats();
    runtime.cells.is_multiple_of(29).into()
}

extern "C" fn box_int(runtime: &mut Runtime, value: i64) -> u64 {
    assert!(int_to_word(value).is_none());
    clobber_floats();
    runtime.boxed_int(value)
}

extern "C" fn box_float(runtime: &mut Runtime, bits: u64) -> u64 {
    assert!(float_to_word(f64::from_bits(bits)).is_none());
    clobber_floats();
    runtime.boxed_float(f64::from_bits(bits))
}

extern "C" fn exit(runtime: &mut Runtime, frame: u64, context: u64, index: usize, registers: &Registers) -> u64 {
    assert_eq!((frame, context), (runtime.frame.as_ptr() as u64, crate::CONTEXT));
    let symbols = runtime.symbols.clone();
    let fetch = |location| match location {
        Location::Constant(bits) => bits,
        Location::Symbol(id) => symbols[id.0 as usize],
        Location::General(number) => registers.general[usize::from(number)],
        Location::Float(number) => registers.float[usize::from(number)],
        Location::Stack(offset) => field(registers.general[4], offset as i32),
    };
    let frames = runtime.rebuild(index, &fetch);
    let ExitMap { kind, reason, .. } = runtime.exits[index];
    runtime.exits[index].owned.clone().into_iter().for_each(|location| runtime.release(fetch(location)));
    if let ExitKind::Call { .. } = kind {
        runtime.release(registers.general[0]);
    }
    runtime.ending = Some((kind, Ending { reason: Some(reason), world: runtime.world(&frames) }));
    runtime.release_frames(frames);
    0
}

/// Like a Python call: reads the caller's state, drops and replaces objects, and may fail or invalidate its caller.
pub extern "C" fn reenter(runtime: &mut Runtime, consumed: u64, borrowed: u64, lent: u64) -> u64 {
    let return_slot = runtime.stack_pointer - 8;
    let mut landing_address = 0;
    if runtime.is_counting {
        let (stack_pointer, offset) = (runtime.stack_pointer, field(return_slot, 0) - runtime.code as u64);
        let found = runtime.exits.iter().enumerate().find_map(|(index, map)| match map.kind {
            ExitKind::Call { return_address, landing } if u64::from(return_address) == offset => Some((index, landing)),
            _ => None,
        });
        let (index, landing) = found.expect("the call has an exit");
        landing_address = runtime.code as u64 + u64::from(landing);
        let symbols = runtime.symbols.clone();
        let frames = runtime.rebuild(index, &|location| match location {
            Location::Constant(bits) => bits,
            Location::Symbol(id) => symbols[id.0 as usize],
            Location::Stack(offset) => field(stack_pointer, offset as i32),
            _ => panic!("a call's state is in a register"),
        });
        runtime.record(&frames);
        runtime.release_frames(frames);
    } else {
        runtime.record(&runtime.call_state.clone());
    }
    runtime.calls += 1;
    let replacement = runtime.instance(runtime.calls as i64 + 10, consumed);
    let mut dropped = vec![(runtime.object(GLOBAL), FIELDS[runtime.calls as usize % 3], replacement)];
    dropped.extend(runtime.is(borrowed, INSTANCE).then_some((borrowed, FIELDS[1], 3)));
    for (object, offset, word) in dropped {
        let old = field(object, offset);
        set_field(object, offset, word);
        runtime.release(old);
    }
    runtime.record(&[(0, vec![borrowed, field(lent, 0)])]);
    clobber_floats();
    runtime.wants_exit = runtime.log.is_multiple_of(61);
    if runtime.wants_exit && runtime.is_counting {
        set_field(return_slot, 0, landing_address);
    }
    if runtime.log.is_multiple_of(59) { 0 } else { runtime.retained(field(lent, 0)) }
}

/// Writes a region without freeing anything, and returns a borrowed object.
pub extern "C" fn swap_items(runtime: &mut Runtime, observed: u64) -> u64 {
    runtime.record(&[(0, vec![observed])]);
    let global = runtime.object(GLOBAL);
    let (first, second) = (field(global, FIELDS[0]), field(global, FIELDS[1]));
    set_field(global, FIELDS[0], second);
    set_field(global, FIELDS[1], first);
    clobber_floats();
    first
}

pub extern "C" fn mix(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, x: f64, y: f64) -> f64 {
    let hash = [a, b, c, d, e, f].into_iter().fold(0_u64, |hash, next| hash.wrapping_mul(31).wrapping_add(next));
    clobber_floats();
    (hash % 100) as f64 + x - 2.0 * y
}
