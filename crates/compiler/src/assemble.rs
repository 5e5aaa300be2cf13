//! Encodes a lowered graph as `co_code` and its two side tables.

use imugi_bytecode::Opcode::{self, *};
use imugi_bytecode::{CodeUnit, ExceptionEntry, Location, LocationWriter, encode_exception_table};
use imugi_syntax::ast::Span;

use crate::flow::Graph;
use crate::instruction::{AS_NEXT, NOWHERE, Op};

/// `END_ASYNC_FOR` names its loop's `END_SEND`, which lies this far after the label that it is given.
const END_SEND_DISTANCE: u32 = 5;

struct Encoded {
    opcode: Opcode,
    arg: u32,
    handler: Option<u32>,
    span: Span,
}

impl Encoded {
    fn prefixes(&self) -> u32 {
        (self.arg | 1).ilog2() / 8
    }

    fn size(&self) -> u32 {
        self.prefixes() + 1 + self.opcode.cache_entries()
    }
}

/// Fills in `unit`'s code and tables.
pub fn assemble(graph: &Graph, unit: &mut CodeUnit) {
    let mut code = Vec::with_capacity(graph.blocks.iter().map(|block| block.code.len()).sum());
    let mut starts = vec![usize::MAX; graph.blocks.len()];
    let mut jumps = Vec::new();
    for block in graph.order() {
        starts[block] = code.len();
        for instruction in &graph.blocks[block].code {
            let opcode = match instruction.op {
                Op::Real(opcode) => opcode,
                _ if starts[instruction.target()] == usize::MAX => JumpForward,
                Op::Jump => JumpBackward,
                _ => JumpBackwardNoInterrupt,
            };

            if opcode.has_jump() {
                jumps.push((code.len(), instruction.target()));
            }
            code.push(Encoded { opcode, arg: instruction.arg, handler: instruction.handler, span: instruction.span });
        }
    }
    let offsets = resolve_jumps(&mut code, &jumps, &starts);
    for index in (1..code.len()).rev() {
        if code[index - 1].span == AS_NEXT {
            let op = Op::Real(code[index - 1].opcode);
            code[index - 1].span = if op.is_jump() || op.leaves_frame() { NOWHERE } else { code[index].span };
        }
    }

    unit.code = vec![0; offsets[code.len()] as usize * 2];
    let units = unit.code.as_chunks_mut().0;
    for (instruction, &offset) in code.iter().zip(&offsets) {
        let (offset, prefixes) = (offset as usize, instruction.prefixes() as usize);
        for prefix in 0..prefixes {
            units[offset + prefix] = [ExtendedArg as u8, (instruction.arg >> (8 * (prefixes - prefix))) as u8];
        }
        units[offset + prefixes] = [instruction.opcode as u8, instruction.arg as u8];
    }

    let mut locations = LocationWriter::new(unit.firstlineno);
    let mut index = 0;
    for run in code.chunk_by(|one, other| one.span == other.span) {
        let Span { lineno: line, end_lineno: end_line, col_offset: column, end_col_offset: end_column } = run[0].span;
        locations.push(Location { line, end_line, column, end_column }, offsets[index + run.len()] - offsets[index]);
        index += run.len();
    }
    unit.linetable = locations.finish();

    let (mut entries, mut index) = (Vec::new(), 0);
    for run in code.chunk_by(|one, other| one.handler == other.handler) {
        let (start, end) = (offsets[index], offsets[index + run.len()]);
        index += run.len();
        if let Some(handler) = run[0].handler {
            let (block, target) = (&graph.blocks[handler as usize], offsets[starts[handler as usize]]);
            let depth = block.depth.unwrap_or(0) - 1 - i32::from(block.wants_lasti);
            entries.push(ExceptionEntry { start, end, target, depth: depth.max(0) as u32, lasti: block.wants_lasti });
        }
    }
    unit.exceptiontable = encode_exception_table(&entries);
}

/// Sets each jump's distance, again and again while that resizes a jump. Returns each instruction's offset.
fn resolve_jumps(code: &mut [Encoded], jumps: &[(usize, usize)], starts: &[usize]) -> Vec<u32> {
    let mut offsets = vec![0; code.len() + 1];
    // A jump near the limit of its size can settle either way. This first guess makes it settle as in CPython.
    for &(index, block) in jumps {
        code[index].arg = starts[block] as u32;
    }
    let mut has_resized = true;
    while std::mem::take(&mut has_resized) {
        let mut end = 0;
        for (offset, instruction) in offsets[1..].iter_mut().zip(&*code) {
            end += instruction.size();
            *offset = end;
        }
        for &(index, block) in jumps {
            let (jump, distance) = (&mut code[index], offsets[index + 1].abs_diff(offsets[starts[block]]));
            let prefixes = jump.prefixes();
            jump.arg = if jump.opcode == EndAsyncFor { distance.saturating_sub(END_SEND_DISTANCE) } else { distance };
            has_resized |= jump.prefixes() != prefixes;
        }
    }
    offsets
}
