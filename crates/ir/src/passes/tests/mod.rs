//! Snapshots of each pass, where it applies and where it must not.

mod boxes;
mod escape;
mod ownership;
mod simplify;

use crate::*;

const OBJECT: Repr = Repr::Object(Kinds::VALUE);
const TRUE: u64 = 0x100;
const REENTERS: Call = Call { effects: Effects::Reenters { checked: true }, consumes: 0, borrowed_result: false };

fn field(offset: i32) -> Place {
    Place { offset, width: Width::Word, region: Region(2), indexed: false }
}

fn immutable(offset: i32) -> Place {
    Place { region: Region::IMMUTABLE, ..field(offset) }
}

/// Builds a graph one block at a time. Checks exit to the latest boundary.
struct Builder {
    graph: Graph,
    block: BlockId,
    exit: Exit,
}

impl Builder {
    /// A function that takes `N` objects from its frame.
    fn new<const N: usize>() -> (Builder, [Node; N]) {
        let mut graph = Graph::new(Singletons { true_word: TRUE, false_word: 0x200, float_type: 0x300 });
        let state = graph.add_state(State { caller: None, tag: 0, slots: Vec::new() });
        let mut this = Builder { graph, block: BlockId::ENTRY, exit: Exit { state, reason: 0 } };
        let frame = this.add(Op::Frame, Repr::Int, &[]);
        let arguments = std::array::from_fn(|slot| {
            this.add(Op::Take(Place { region: Region::VOLATILE, ..field(8 * slot as i32) }), OBJECT, &[frame])
        });
        (this, arguments)
    }

    fn add(&mut self, op: Op, repr: Repr, operands: &[Node]) -> Node {
        self.graph.append(self.block, op, repr, operands, Some(self.exit))
    }

    fn int(&mut self, op: Op, operands: &[Node]) -> Node {
        self.add(op, Repr::Int, operands)
    }

    fn object(&mut self, op: Op, operands: &[Node]) -> Node {
        self.add(op, OBJECT, operands)
    }

    fn effect(&mut self, op: Op, operands: &[Node]) {
        self.add(op, Repr::Void, operands);
    }

    fn number(&mut self, value: i64) -> Node {
        self.graph.constant(value as u64, Repr::Int)
    }

    fn word(&mut self, value: i64) -> Node {
        self.graph.constant(int_to_word(value).unwrap(), OBJECT)
    }

    fn boundary(&mut self, slots: &[Node]) {
        let tag = self.graph.states.len() as u32;
        self.exit.state = self.graph.add_state(State { caller: None, tag, slots: slots.to_vec() });
        self.effect(Op::Boundary, &[]);
    }

    fn call(&mut self, call: Call, arguments: &[Node]) {
        let address = self.number(1);
        self.effect(Op::Call(call), &[&[address], arguments].concat());
    }

    fn allocate(&mut self, is_value: bool, values: &[Node]) -> Node {
        let place = if is_value { immutable } else { field };
        let fields = (0..values.len() as i32).map(|position| place(16 + 8 * position)).collect();
        let layout = self.graph.add_layout(Layout { page_offset: 0, prefix: 0, fields, is_pinned: false, is_value });
        self.add(Op::New(layout), Repr::Object(Kinds::MORTAL), values)
    }

    fn jump(&mut self, target: BlockId, arguments: &[Node]) {
        self.graph.terminate(self.block, Terminator::Jump(Edge { target, arguments: arguments.to_vec() }));
    }

    fn branch(&mut self, condition: Node) -> [BlockId; 2] {
        let [if_true, if_false] = [self.graph.add_block(), self.graph.add_block()];
        self.graph.terminate(self.block, Terminator::Branch { condition, if_true, if_false });
        [if_true, if_false]
    }

    /// A condition about which nothing can be known.
    fn unknown(&mut self) -> Node {
        self.int(Op::Load(Place { region: Region::VOLATILE, ..field(64) }), &[Node(0)])
    }

    /// A loop that carries one object. Continues after the loop, and returns the object's last value.
    fn repeat(&mut self, initial: Node, kept: &[Node], body: impl FnOnce(&mut Builder, Node) -> Node) -> Node {
        let header = self.graph.add_block();
        let carried = self.graph.add_param(header, OBJECT);
        self.jump(header, &[initial]);
        self.block = header;
        self.boundary(&[&[carried], kept].concat());
        let condition = self.unknown();
        let [inside, after] = self.branch(condition);
        self.block = inside;
        let next = body(self, carried);
        self.jump(header, &[next]);
        self.block = after;
        carried
    }

    /// Merges the objects that two arms make.
    fn either(&mut self, mut arm: impl FnMut(&mut Builder, bool) -> Node) -> Node {
        let (condition, merge) = (self.unknown(), self.graph.add_block());
        for (block, truth) in self.branch(condition).into_iter().zip([true, false]) {
            self.block = block;
            let value = arm(self, truth);
            self.jump(merge, &[value]);
        }
        self.block = merge;
        self.graph.add_param(merge, OBJECT)
    }

    /// Returns `result`, runs some passes and prints the graph.
    fn after(mut self, result: Node, passes: impl FnOnce(&mut Graph)) -> String {
        self.graph.terminate(self.block, Terminator::Return(result));
        super::prepare(&mut self.graph);
        passes(&mut self.graph);
        verify(&self.graph).unwrap();
        self.graph.to_string()
    }
}

#[test]
fn verifier_rejects_a_use_that_its_definition_does_not_dominate() {
    let (mut b, [object]) = Builder::new();
    let mut loaded = object;
    b.either(|b, _| {
        loaded = b.object(Op::Load(field(16)), &[object]);
        loaded
    });
    b.graph.terminate(b.block, Terminator::Return(loaded));
    assert!(verify(&b.graph).unwrap_err().contains("does not dominate"));
}

#[test]
fn verifier_rejects_a_leak() {
    let (mut b, [kept, _dropped]) = Builder::new();
    b.graph.terminate(b.block, Terminator::Return(kept));
    optimize(&mut b.graph);
    b.graph.blocks[0].body.pop();
    assert!(verify(&b.graph).unwrap_err().contains("return holds"));
}
