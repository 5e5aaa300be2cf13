//! Describes an exit's state in terms of machine locations.

use imugi_ir::{Boxing, Exit, Graph, Layout, Node, Op};

use crate::{ExitKind, ExitMap, FrameMap, Location, Source, Virtual};

pub(crate) fn describe(
    graph: &Graph,
    kind: ExitKind,
    exit: Exit,
    owned: &[Node],
    locate: &dyn Fn(Node) -> Location,
) -> ExitMap {
    let mut describer = Describer { graph, locate, virtuals: Vec::new(), recipes: Vec::new() };
    let mut frames = Vec::new();
    for state in std::iter::successors(Some(graph.state(exit.state)), |state| state.caller.map(|id| graph.state(id))) {
        frames
            .push(FrameMap { tag: state.tag, slots: state.slots.iter().map(|&slot| describer.source(slot)).collect() });
    }
    frames.reverse();
    let owned = owned.iter().map(|&value| locate(value)).collect();
    ExitMap { kind, reason: exit.reason, frames, virtuals: describer.virtuals, owned }
}

struct Describer<'a> {
    graph: &'a Graph,
    locate: &'a dyn Fn(Node) -> Location,
    virtuals: Vec<Virtual>,
    /// The node of each of `virtuals`.
    recipes: Vec<Node>,
}

impl Describer<'_> {
    fn source(&mut self, node: Node) -> Source {
        let instruction = &self.graph[node];
        match instruction.op {
            Op::Deferred(Boxing::Int) => Source::BoxInt((self.locate)(instruction.operands[0])),
            Op::Deferred(Boxing::Float) => Source::BoxFloat((self.locate)(instruction.operands[0])),
            Op::Deferred(Boxing::Bool) => Source::BoxBool((self.locate)(instruction.operands[0])),
            Op::Virtual(layout) => {
                let index = self.recipes.iter().position(|&known| known == node).unwrap_or_else(|| {
                    let layout = self.graph.layout(layout);
                    let sources = instruction.operands.iter().map(|&field| self.source(field));
                    let fields = layout.fields.iter().copied().zip(sources).collect();
                    self.virtuals.push(Virtual { layout: Layout { fields: Vec::new(), ..*layout }, fields });
                    self.recipes.push(node);
                    self.recipes.len() - 1
                });
                Source::Virtual(index as u32)
            }
            _ if instruction.repr.is_object() => Source::Object((self.locate)(node)),
            _ => Source::Raw((self.locate)(node)),
        }
    }
}
