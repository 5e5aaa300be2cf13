//! A tree of sampled stacks, as raw words. A signal handler adds to it, so it never allocates once made.

use std::mem::offset_of;

use imugi_core::Vm;
use imugi_interpreter::frame::Frame;

/// Only those in use take memory. In the last eighth, a stack is cut down to its innermost frame.
const MAX_NODES: usize = 1 << 21;
const BUCKETS: usize = 1 << 16;
/// The frames beyond these are left out.
const MAX_FRAMES: usize = 1024;
const PAGE: usize = 4096;

#[derive(Clone, Copy)]
pub enum Leaf {
    /// Time, with the machine's registers.
    Code {
        counter: usize,
        stack: usize,
    },
    Collector,
    Memory,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Thread(usize),
    /// A body's address, and an instruction's.
    Interpreted(usize, usize),
    /// A body's address, and where its call returns to.
    Compiled(usize, usize),
    /// The address of the machine instruction that was interrupted.
    Code(usize),
    Collector,
    Memory,
}

pub struct Node {
    pub key: Key,
    /// It comes earlier. A thread's is the first node, which is no part of any stack.
    pub parent: u32,
    next_in_bucket: u32,
    /// Of a leaf, in nanoseconds or bytes.
    pub weight: u64,
}

pub struct Stacks {
    pub nodes: Vec<Node>,
    pub time_samples: u64,
    buckets: Box<[u32]>,
    /// Innermost first.
    frames: Vec<Key>,
}

/// Reads words that may not be there: a signal can come while a frame is half written, or just gone.
#[derive(Default)]
struct Reader {
    readable_pages: [usize; 16],
}

impl Reader {
    fn word(&mut self, address: usize) -> Option<usize> {
        let page = address / PAGE;
        (page != 0 && address.is_multiple_of(size_of::<usize>())).then_some(())?;
        let known = &mut self.readable_pages[page % 16];
        if *known != page {
            // SAFETY: the kernel reads the set, and reports a bad address, before it refuses the invalid action.
            unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0, size_of::<u64>()) };
            (std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)).then_some(())?;
            *known = page;
        }
        // SAFETY: the page is readable. Nothing is assumed of what it holds.
        Some(unsafe { (address as *const usize).read_volatile() })
    }

    /// A frame's body, counter and caller.
    fn frame(&mut self, address: usize) -> Option<[usize; 3]> {
        let mut field = |offset| self.word(address.checked_add(offset)?);
        Some([field(offset_of!(Frame, body))?, field(offset_of!(Frame, pc))?, field(offset_of!(Frame, previous))?])
    }
}

impl Stacks {
    pub fn new() -> Stacks {
        let mut nodes = Vec::with_capacity(MAX_NODES);
        nodes.push(Node { key: Key::Thread(0), parent: 0, next_in_bucket: 0, weight: 0 });
        Stacks { nodes, time_samples: 0, buckets: vec![0; BUCKETS].into(), frames: Vec::with_capacity(MAX_FRAMES) }
    }

    /// A function that calls itself appears once, which keeps the tree small.
    fn walk(&mut self, vm: &Vm, stack: Option<usize>) {
        let (mut reader, mut next, mut callee) = (Reader::default(), vm.frame.get() as usize, 0);
        self.frames.clear();
        for depth in 0..MAX_FRAMES {
            let Some([body, counter, caller]) = reader.frame(next) else { return };
            // Compiled code links its callee's frame before the call, and unlinks it afterwards.
            if depth == 1 && stack.is_some_and(|stack| counter == stack | 1) {
                self.frames.clear();
            } else if body == callee {
                next = caller;
                continue;
            }
            self.frames.push(match counter & 1 {
                0 => Key::Interpreted(body, counter),
                _ => Key::Compiled(body, reader.word((counter - 1).wrapping_sub(size_of::<usize>())).unwrap_or(0)),
            });
            (next, callee) = (caller, body);
        }
    }

    fn child(&mut self, parent: u32, key: Key) -> Option<u32> {
        let word = match key {
            Key::Thread(word) | Key::Interpreted(_, word) | Key::Compiled(_, word) | Key::Code(word) => word,
            Key::Collector | Key::Memory => 0,
        };
        let bucket = ((word ^ (parent as usize) << 24).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) % BUCKETS;
        let mut index = self.buckets[bucket];
        while index != 0 {
            let node = &self.nodes[index as usize];
            if node.parent == parent && node.key == key {
                return Some(index);
            }
            index = node.next_in_bucket;
        }
        (self.nodes.len() < MAX_NODES).then(|| {
            self.nodes.push(Node { key, parent, next_in_bucket: self.buckets[bucket], weight: 0 });
            self.buckets[bucket] = self.nodes.len() as u32 - 1;
            self.buckets[bucket]
        })
    }

    pub fn add(&mut self, vm: &Vm, thread: usize, leaf: Leaf, weight: u64) {
        let (last, stack) = match leaf {
            Leaf::Code { counter, stack } => (Key::Code(counter), Some(stack)),
            Leaf::Collector => (Key::Collector, None),
            Leaf::Memory => (Key::Memory, None),
        };
        self.time_samples += u64::from(last != Key::Memory);
        self.walk(vm, stack);
        if self.nodes.len() > MAX_NODES - MAX_NODES / 8 {
            self.frames.truncate(1);
        }
        let mut node = self.child(0, Key::Thread(thread));
        while let Some(frame) = self.frames.pop() {
            node = node.and_then(|parent| self.child(parent, frame));
        }
        if let Some(leaf) = node.and_then(|parent| self.child(parent, last)) {
            self.nodes[leaf as usize].weight += weight;
        }
    }
}
