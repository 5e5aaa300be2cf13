//! Keeps alive the code that runs, so that samples and records may name its bodies by address.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;

use hashbrown::HashMap;
use imugi_core::{IntoValue, Obj, Object, Result, Value, Vm};
use imugi_interpreter::Code;
use imugi_interpreter::body::{Body, Op, Origin};

const MOST_PASSING: usize = 64;

/// An instruction of a body that is kept.
#[derive(Clone, Copy)]
pub struct Site {
    pub body: &'static Body,
    pub index: usize,
}

#[derive(Default)]
pub struct Bodies {
    /// By address: the code, and the line of each instruction.
    known: RefCell<HashMap<usize, Kept>>,
    /// The latest bodies of modules and classes. `eval` in a loop makes any number of them.
    passing: RefCell<VecDeque<usize>>,
}

struct Kept {
    code: Obj<Code>,
    lines: OnceCell<Box<[u32]>>,
}

impl Kept {
    fn lines(&self, body: &Body) -> &[u32] {
        self.lines.get_or_init(|| {
            let mut line = self.code.fields.firstlineno;
            let mut by_unit = Vec::with_capacity(self.code.bytecode().as_slice().len() / 2);
            for entry in imugi_bytecode::location_entries(self.code.line_table().as_slice(), line) {
                by_unit.resize(entry.end as usize, entry.location.line);
            }
            let follow = |origin: &Origin| {
                let own = by_unit.get(origin.bytecode_index as usize).filter(|&&own| own > 0);
                line = own.map_or(line, |&own| own as u32);
                line
            };
            body.origins.iter().map(follow).collect()
        })
    }
}

fn is_function(body: &Body) -> bool {
    body.code().fields.flags & imugi_bytecode::flags::OPTIMIZED != 0
}

pub fn address(body: &Body) -> usize {
    std::ptr::from_ref(body) as usize
}

impl Bodies {
    pub fn of(vm: &Vm) -> &'static Bodies {
        vm.state()
    }

    /// Also has the interpreter save its counter whenever it comes to another line, for a sample to read. Calls save it
    /// anyway, which is enough for a module or a class with no loop.
    pub fn keep(vm: &Vm, body: &Body) {
        let kept = Kept { code: body.code().to_obj(), lines: OnceCell::new() };
        if is_function(body) || body.instrs.iter().any(|instr| instr.op == Op::Loop) {
            let lines = kept.lines(body);
            for (index, instr) in body.instrs.iter().enumerate() {
                let jump = instr.jumps().then(|| index.wrapping_add_signed(instr.x as isize));
                let is_elsewhere = |next: &usize| lines.get(*next).is_some_and(|&line| line != lines[index]);
                jump.into_iter().chain([index + 1]).filter(is_elsewhere).for_each(|next| body.save_counter_at(next));
            }
        }
        Bodies::of(vm).known.borrow_mut().insert(address(body), kept);
    }

    /// Notes a module's or a class's body, and lets go of earlier ones that are finished with. Such a body is never
    /// inlined, so only a sample of its own frame needs it.
    pub fn release_passed(&self, latest: &Body, is_sampled: impl Fn(usize) -> bool) {
        if is_function(latest) {
            return;
        }
        let (mut passing, mut known) = (self.passing.borrow_mut(), self.known.borrow_mut());
        let mut released = Vec::new();
        passing.retain(|address| {
            let is_over = known.get(address).is_none_or(|kept| kept.code.as_value().is_unique());
            if is_over && !is_sampled(*address) {
                released.push(known.remove(address));
            }
            !is_over
        });
        passing.push_front(address(latest));
        passing.truncate(MOST_PASSING);
        // Freeing code may discard its compilations, which looks bodies up.
        drop((passing, known));
    }

    /// The address may be anything.
    pub fn at(&self, address: usize) -> Option<&'static Body> {
        // SAFETY: a body lives as long as its code, which is let go only if nothing has recorded the body.
        self.known.borrow().contains_key(&address).then(|| unsafe { &*(address as *const Body) })
    }

    pub fn site(&self, (body, index): (usize, usize)) -> Option<Site> {
        self.at(body).filter(|body| index < body.instrs.len()).map(|body| Site { body, index })
    }

    /// The instruction that a frame's counter points to. Both addresses may be anything.
    pub fn site_of_counter(&self, body: usize, counter: usize) -> Option<Site> {
        let instrs = self.at(body)?.instrs.as_ptr_range();
        let is_within = (instrs.start as usize..instrs.end as usize).contains(&counter);
        self.at(body).filter(|_| is_within).map(|body| Site { body, index: body.index_of(counter as _) })
    }

    pub fn codes(&self) -> Vec<Value> {
        let by_address: HashMap<usize, Value> =
            self.known.borrow().values().map(|kept| (kept.code.address(), kept.code.to_value())).collect();
        by_address.into_values().collect()
    }
}

impl Site {
    pub fn line(self, vm: &Vm) -> u32 {
        Bodies::of(vm).known.borrow()[&address(self.body)].lines(self.body)[self.index]
    }

    /// In bytes, as `dis` counts.
    pub fn offset(self) -> u32 {
        2 * self.body.origins[self.index].bytecode_index
    }

    /// The iterations so far of the innermost loop around it.
    pub fn iterations(self) -> Option<i64> {
        let instrs = self.body.instrs.iter().skip(self.index);
        let heads = instrs.filter(|instr| instr.op == Op::Loop).map(|instr| instr.entry_point());
        let head = heads.filter(|head| head.index as usize <= self.index).max_by_key(|head| head.index)?;
        Some(head.visits())
    }
}

/// A tuple of the code, the line and the offset.
impl IntoValue for Site {
    fn into_result(self, vm: &Vm) -> Result<Value> {
        (self.body.code(), self.line(vm), self.offset()).into_result(vm)
    }
}
