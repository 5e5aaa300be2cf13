//! Checks a graph's structure, its types and, once it has them, the balance of its references.

use std::collections::BTreeMap;

use crate::{BlockId, Cfg, Graph, IntOp, Kinds, Node, Op, Ownership, Repr, Terminator, Width};

pub fn verify(graph: &Graph) -> Result<(), String> {
    let cfg = Cfg::new(graph);
    check_edges(graph, &cfg)?;
    check_definitions(graph, &cfg)?;
    for &node in cfg.order.iter().flat_map(|&block| &graph.block(block).body) {
        let op = graph[node].op;
        require(is_well_typed(graph, node), || format!("v{} ({op}) has the wrong operands or result", node.0))?;
        require(!op.needs_exit() || graph[node].exit.is_some(), || format!("v{} ({op}) has no exit", node.0))?;
    }
    graph.ownership.as_ref().map_or(Ok(()), |ownership| check_references(graph, &cfg, ownership))
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message()) }
}

fn check_edges(graph: &Graph, cfg: &Cfg) -> Result<(), String> {
    let is_plain =
        |block: BlockId, count| cfg.predecessors(block).len() == count && graph.block(block).params.is_empty();
    require(is_plain(BlockId::ENTRY, 0), || "the entry has predecessors or parameters".into())?;
    for &block in &cfg.order {
        let problem = |text: &str| format!("b{} {text}", block.0);
        let class = |node: &Node| graph[*node].repr.widened();
        match &graph.block(block).terminator {
            None => return Err(problem("has no terminator")),
            Some(Terminator::Jump(edge)) => {
                let matches = edge.arguments.iter().map(class).eq(graph.block(edge.target).params.iter().map(class));
                require(matches, || problem("passes arguments that do not match the parameters"))?;
                let is_reducible = !cfg.is_back_edge(block, edge.target) || cfg.dominates(edge.target, block);
                require(is_reducible, || problem("closes a loop that has several entries"))?;
            }
            Some(Terminator::Branch { condition, if_true, if_false }) => {
                require(class(condition) == Repr::Int, || problem("branches on something other than an integer"))?;
                require(is_plain(*if_true, 1) && is_plain(*if_false, 1), || problem("branches to a merge"))?;
            }
            Some(Terminator::Return(value)) => {
                require(class(value) == Repr::Int || class(value).is_object(), || problem("returns no word"))?;
            }
            Some(Terminator::Exit(_)) => {}
        }
    }
    Ok(())
}

fn check_definitions(graph: &Graph, cfg: &Cfg) -> Result<(), String> {
    let mut in_scope: Vec<bool> = graph.nodes.iter().map(|node| node.op.is_constant()).collect();
    let mut path: Vec<BlockId> = Vec::new();
    for (id, depth) in cfg.dominator_preorder() {
        for left in path.drain(depth..).map(|left| graph.block(left)) {
            left.params.iter().chain(&left.body).for_each(|node| in_scope[node.index()] = false);
        }
        path.push(id);
        let block = graph.block(id);
        let mut missing = None;
        for &node in block.params.iter().chain(&block.body) {
            graph.visit_uses(node, &mut |used| missing = missing.or((!in_scope[used.index()]).then_some(used)));
            require(!std::mem::replace(&mut in_scope[node.index()], true), || format!("v{} is placed twice", node.0))?;
        }
        graph.visit_terminator_uses(id, &mut |used| missing = missing.or((!in_scope[used.index()]).then_some(used)));
        if let Some(node) = missing {
            return Err(format!("b{} uses v{}, whose definition does not dominate the use", id.0, node.0));
        }
    }
    Ok(())
}

fn is_well_typed(graph: &Graph, node: Node) -> bool {
    use Repr::{Float, Int, Object, Void};
    let operands: Vec<Repr> = graph[node].operands.iter().map(|&operand| graph[operand].repr.widened()).collect();
    let result = graph[node].repr.widened();
    let fits = |repr: Repr, width: Width| match repr {
        Void => false,
        Int => width != Width::F32,
        Float => matches!(width, Width::Word | Width::F32),
        Object(_) => width == Width::Word,
    };
    match (graph[node].op, &operands[..], result) {
        (Op::Vm | Op::Frame | Op::StackPointer | Op::Scratch(_), [], Int)
        | (Op::Int(_), [Int | Object(_), Int | Object(_)], Int)
        | (Op::Checked(IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::Shl), [Int, Int], Int)
        | (Op::Float(_), [Float, Float], Float)
        | (Op::FloatUnary(_), [Float], Float)
        | (Op::IntToFloat, [Int], Float)
        | (Op::FloatToInt, [Float], Int)
        | (Op::Compare(_), [Float, Float] | [Int | Object(_), Int | Object(_)], Int)
        | (Op::Select, [Int, Int, Int], Int)
        | (Op::Select, [Int, Float, Float], Float)
        | (Op::Is(Kinds::NULL | Kinds::INT | Kinds::FLOAT | Kinds::POINTER) | Op::UnboxInt, [Object(_)], Int)
        | (Op::BoxInt | Op::TagInt | Op::BoxBool, [Int], Object(_))
        | (Op::BoxFloat, [Float], Object(_))
        | (Op::UnboxFloat | Op::UnboxNumber, [Object(_)], Float)
        | (Op::Guard(_), [Int], Void)
        | (Op::Poll | Op::Boundary, [], Void)
        | (Op::Give | Op::Retain(_) | Op::Decrement(_), [Object(_)], Void)
        | (Op::Release(_), [Object(_), ..], Void) => true,
        (Op::New(layout), _, Object(_)) => {
            let fields = &graph.layout(layout).fields;
            fields.len() == operands.len() && fields.iter().zip(&operands).all(|(place, &repr)| fits(repr, place.width))
        }
        (Op::Call(_), [Int, arguments @ ..], _) => {
            let floats = arguments.iter().filter(|&&repr| repr == Float).count();
            floats <= 2 && arguments.len() - floats <= 6 && !arguments.contains(&Void)
        }
        (
            op @ (Op::Load(place) | Op::Take(place) | Op::Store(place) | Op::Lend(place) | Op::Replace(place)),
            [Int | Object(_), rest @ ..],
            _,
        ) => match (op, if place.indexed { rest.strip_prefix(&[Int]) } else { Some(rest) }, result) {
            (Op::Load(_), Some([]), value) | (Op::Take(_), Some([]), value @ Object(_)) => fits(value, place.width),
            (Op::Store(_), Some(&[value]), Void)
            | (Op::Lend(_), Some(&[value @ Object(_)]), Void)
            | (Op::Replace(_), Some(&[value, Object(_)]), Void) => fits(value, place.width),
            _ => false,
        },
        _ => false,
    }
}

/// How many references the activation holds to each value.
#[derive(Clone, PartialEq, Default, Debug)]
struct Books(BTreeMap<Node, i32>);

impl Books {
    fn add(&mut self, graph: &Graph, node: Node, change: i32) {
        if graph.kinds(node).is_counted() {
            let count = self.0.entry(node).or_default();
            *count += change;
            if *count == 0 {
                self.0.remove(&node);
            }
        }
    }

    fn check(&self, graph: &Graph, owned: Option<&Vec<Node>>, place: impl Fn() -> String) -> Result<(), String> {
        let mut recorded = Books::default();
        owned.into_iter().flatten().for_each(|&node| recorded.add(graph, node, 1));
        require(*self == recorded, || format!("{} holds {:?}, not {:?}", place(), self.0, recorded.0))
    }
}

fn check_references(graph: &Graph, cfg: &Cfg, ownership: &Ownership) -> Result<(), String> {
    let mut on_entry: Vec<Option<Books>> = vec![None; graph.blocks.len()];
    for &block in &cfg.order {
        let mut books = on_entry[block.index()].clone().unwrap_or_default();
        for &param in graph.block(block).params.iter().filter(|param| ownership.params.contains(param)) {
            books.add(graph, param, 1);
        }
        for &node in &graph.block(block).body {
            let instruction = &graph[node];
            for (position, &operand) in instruction.operands.iter().enumerate() {
                let change = match instruction.op {
                    Op::Retain(_) => 1,
                    Op::Release(_) | Op::Decrement(_) if position == 0 => -1,
                    Op::Replace(_) if position + 1 == instruction.operands.len() => 1,
                    _ => -i32::from(instruction.consumes(position)),
                };
                books.add(graph, operand, change);
            }
            if instruction.exit.is_some() {
                books.check(graph, ownership.at_node.get(&node), || format!("v{}'s exit", node.0))?;
            }
            if instruction.makes_reference() {
                books.add(graph, node, 1);
            }
        }
        match graph.terminator(block) {
            Terminator::Exit(_) => {
                books.check(graph, ownership.at_end.get(&block), || format!("b{}'s exit", block.0))?
            }
            Terminator::Return(value) => {
                books.add(graph, *value, -1);
                books.check(graph, None, || format!("b{}'s return", block.0))?;
            }
            Terminator::Jump(edge) => {
                for (param, &argument) in graph.block(edge.target).params.iter().zip(&edge.arguments) {
                    books.add(graph, argument, -i32::from(ownership.params.contains(param)));
                }
            }
            Terminator::Branch { .. } => {}
        }
        for target in graph.successors(block) {
            let expected = on_entry[target.index()].get_or_insert_with(|| books.clone());
            require(*expected == books, || format!("b{} gives b{} {books:?}, not {expected:?}", block.0, target.0))?;
        }
    }
    Ok(())
}
