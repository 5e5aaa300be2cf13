//! A body's basic blocks, ordered so that each loop is contiguous and follows everything that leads into it.

use imugi_interpreter::body::{Body, Handler, Op, seen};

pub enum Element {
    /// The instructions from this index to the next leader.
    Block(usize),
    /// The first element is the header.
    Loop(Vec<Element>),
}

pub struct Flow {
    pub is_leader: Vec<bool>,
    pub order: Vec<Element>,
}

/// The handler that compiled code jumps to when this instruction raises. Others are left to the interpreter.
pub fn hot_handler(body: &Body, index: usize) -> Option<Handler> {
    body.origins[index].handler.filter(|_| body.instrs[index].saw(seen::RAISED))
}

/// Whether the next instruction can follow at once. It does after a yield whose items have been poured into a list.
fn goes_on(instr: &imugi_interpreter::body::Instr) -> bool {
    instr.falls_through() || instr.op == Op::Yield && instr.saw(seen::TAKEN)
}

pub fn jump_target(body: &Body, index: usize) -> usize {
    index.wrapping_add_signed(body.instrs[index].x as isize)
}

/// Tarjan's algorithm, over the blocks that are `inside`, ignoring edges to `header`.
struct Components<'a> {
    successors: &'a [Vec<usize>],
    /// 0 outside the region or once assigned, 1 if not visited yet, or else a position on the stack plus 2.
    marks: Vec<usize>,
    stack: Vec<usize>,
    found: Vec<Vec<usize>>,
}

impl Components<'_> {
    fn visit(&mut self, block: usize, header: Option<usize>) -> usize {
        let position = self.stack.len() + 2;
        self.marks[block] = position;
        self.stack.push(block);
        let mut lowest = position;
        for &next in self.successors[block].iter().rev().filter(|&&next| Some(next) != header) {
            lowest = lowest.min(match self.marks[next] {
                0 => lowest,
                1 => self.visit(next, header),
                mark => mark,
            });
        }
        if lowest == position {
            let component = self.stack.split_off(position - 2);
            component.iter().for_each(|&member| self.marks[member] = 0);
            self.found.push(component);
        }
        lowest
    }

    fn order(&mut self, blocks: &[usize], header: Option<usize>) -> Vec<Element> {
        blocks.iter().for_each(|&block| self.marks[block] = 1);
        for &block in blocks {
            if self.marks[block] == 1 {
                self.visit(block, header);
            }
        }
        let components = std::mem::take(&mut self.found).into_iter().rev();
        let element = |mut component: Vec<usize>| {
            component.sort_unstable();
            let first = component[0];
            let is_loop = component.len() > 1 || self.successors[first].contains(&first) && Some(first) != header;
            if is_loop { Element::Loop(self.order(&component, Some(first))) } else { Element::Block(first) }
        };
        components.map(element).collect()
    }
}

impl Flow {
    pub fn of(body: &Body) -> Flow {
        let count = body.instrs.len();
        let mut is_leader = vec![false; count + 1];
        is_leader[0] = true;
        is_leader[count] = true;
        let targets = |index: usize| {
            let jump = body.instrs[index].jumps().then(|| jump_target(body, index));
            jump.into_iter().chain(hot_handler(body, index).map(|handler| handler.target as usize))
        };
        for (index, instr) in body.instrs.iter().enumerate() {
            targets(index).for_each(|target| is_leader[target] = true);
            is_leader[index + 1] |= instr.jumps() || !instr.falls_through();
        }
        let (mut successors, mut leader) = (vec![Vec::new(); count], 0);
        for (index, instr) in body.instrs.iter().enumerate() {
            leader = if is_leader[index] { index } else { leader };
            successors[leader].extend((is_leader[index + 1] && goes_on(instr)).then_some(index + 1));
            successors[leader].extend(targets(index));
        }
        let leaders: Vec<usize> = (0..count).filter(|&index| is_leader[index]).collect();
        let mut components =
            Components { successors: &successors, marks: vec![0; count], stack: Vec::new(), found: Vec::new() };
        Flow { order: components.order(&leaders, None), is_leader }
    }

    /// The instructions in these elements, loops included.
    pub fn instructions(&self, elements: &[Element], found: &mut Vec<usize>) {
        for element in elements {
            match element {
                &Element::Block(start) => {
                    found.extend((start..).take_while(|&index| index == start || !self.is_leader[index]))
                }
                Element::Loop(inner) => self.instructions(inner, found),
            }
        }
    }
}

pub fn has_loop(body: &Body) -> bool {
    body.instrs.iter().any(|instr| instr.op == Op::Loop)
}
