//! A graph as text.

use std::fmt::{self, Display, Formatter};

use crate::{Cfg, Exit, Graph, Kinds, Node, Op, Repr, StateId, Terminator, word_to_float, word_to_int};

impl Display for Kinds {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let names = ["null", "int", "float", "immortal", "leaf", "mortal"];
        match *self {
            Kinds::ANY => f.write_str("any"),
            Kinds::VALUE => f.write_str("value"),
            Kinds::POINTER => f.write_str("pointer"),
            _ => f.write_str(&join((0..6).filter(|bit| self.0 >> bit & 1 == 1).map(|bit| names[bit].into()), "|")),
        }
    }
}

impl Display for Repr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Repr::Object(kinds) => write!(f, "<{kinds}>"),
            _ => write!(f, "{self:?}"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (name, place) = match self {
            Op::Load(place) => ("Load", place),
            Op::Take(place) => ("Take", place),
            Op::Store(place) => ("Store", place),
            Op::Replace(place) => ("Replace", place),
            Op::Lend(place) => ("Lend", place),
            Op::Is(kinds) => return write!(f, "Is({kinds})"),
            Op::Retain(kinds) => return write!(f, "Retain({kinds})"),
            Op::Release(kinds) => return write!(f, "Release({kinds})"),
            Op::Decrement(kinds) => return write!(f, "Decrement({kinds})"),
            Op::New(layout) => return write!(f, "New({})", layout.0),
            Op::Virtual(layout) => return write!(f, "Virtual({})", layout.0),
            Op::Call(call) if call.consumes == 0 => return write!(f, "Call({:?})", call.effects),
            Op::Call(call) => return write!(f, "Call({:?}, consumes {:#b})", call.effects, call.consumes),
            _ => return write!(f, "{self:?}"),
        };
        let index = if place.indexed { "[]" } else { "" };
        write!(f, "{name}({:?}{index} {:+} r{})", place.width, place.offset, place.region.0)
    }
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

impl Graph {
    /// A value, as it is written in an operand.
    pub fn show(&self, node: Node) -> String {
        match (self[node].op, self[node].repr) {
            (Op::Const(bits), Repr::Float) => format!("{:?}", f64::from_bits(bits)),
            (Op::Const(0), Repr::Object(_)) => "null".into(),
            (Op::Const(word), Repr::Object(_)) => match (word_to_int(word), word_to_float(word)) {
                (Some(int), _) => format!("<{int}>"),
                (_, Some(float)) => format!("<{float:?}>"),
                _ => format!("<{word:#x}>"),
            },
            (Op::Const(bits), _) => (bits as i64).to_string(),
            (Op::Symbol(id, _), _) => format!("${}", id.0),
            (op, _) if op.is_recipe() => format!("{op}{{{}}}", self.show_all(&self[node].operands)),
            _ => format!("v{}", node.0),
        }
    }

    fn show_all(&self, nodes: &[Node]) -> String {
        join(nodes.iter().map(|&node| self.show(node)), ", ")
    }

    fn show_state(&self, state: StateId) -> String {
        let state = self.state(state);
        let callers = state.caller.map(|caller| self.show_state(caller) + " ").unwrap_or_default();
        format!("{callers}@{}[{}]", state.tag, self.show_all(&state.slots))
    }

    fn show_exit(&self, exit: Exit, owned: Option<&Vec<Node>>) -> String {
        let owned = owned.filter(|owned| !owned.is_empty()).map(|owned| format!(" owning {}", self.show_all(owned)));
        self.show_state(exit.state) + &owned.unwrap_or_default()
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let ownership = self.ownership.as_ref();
        for id in Cfg::new(self).order {
            let block = self.block(id);
            let params = join(block.params.iter().map(|&param| format!("v{}: {}", param.0, self[param].repr)), ", ");
            writeln!(f, "b{}({params}):{}", id.0, if block.cold { " cold" } else { "" })?;
            for &node in &block.body {
                let instruction = &self[node];
                f.write_str("  ")?;
                if instruction.repr != Repr::Void {
                    write!(f, "v{}: {} = ", node.0, instruction.repr)?;
                }
                write!(f, "{}", instruction.op)?;
                if !instruction.operands.is_empty() {
                    write!(f, " {}", self.show_all(&instruction.operands))?;
                }
                if let Some(exit) = instruction.exit {
                    write!(f, " {}", self.show_exit(exit, ownership.and_then(|all| all.at_node.get(&node))))?;
                }
                writeln!(f)?;
            }
            match &block.terminator {
                None => writeln!(f, "  (unterminated)"),
                Some(Terminator::Jump(edge)) => {
                    writeln!(f, "  Jump b{}({})", edge.target.0, self.show_all(&edge.arguments))
                }
                Some(Terminator::Branch { condition, if_true, if_false }) => {
                    writeln!(f, "  Branch {}, b{}, b{}", self.show(*condition), if_true.0, if_false.0)
                }
                Some(Terminator::Return(value)) => writeln!(f, "  Return {}", self.show(*value)),
                Some(Terminator::Exit(exit)) => {
                    writeln!(f, "  Exit {}", self.show_exit(*exit, ownership.and_then(|all| all.at_end.get(&id))))
                }
            }?;
        }
        Ok(())
    }
}
