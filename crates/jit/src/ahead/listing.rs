//! Units as text, for people to read.

use std::fmt::Write;

use imugi_backend::{Part, disassemble};
use imugi_core::{Str, Type, Value, Vm};
use imugi_interpreter::body::Body;
use imugi_interpreter::tier::{self, EntryPoint};
use imugi_interpreter::{Code, Function};
use imugi_ir::{Graph, Op, StateId, Width};

use super::object_file::name_of;
use super::recorder::Unit;
use crate::statistics::place;

/// The most characters of a string that go in its symbol's name.
const QUOTED: usize = 24;

fn as_symbol(text: &str) -> String {
    text.chars()
        .map(|character| if character.is_alphanumeric() || character == '.' { character } else { '_' })
        .collect()
}

/// The number keeps apart functions that share a name.
pub fn unit_name(body: &Body, entry: &EntryPoint, number: usize) -> String {
    let code = body.code();
    let line = code.line_at(body.origins[entry.index as usize].bytecode_index).filter(|_| entry.index != 0);
    let start = line.map_or("call".into(), |line| format!("line{line}"));
    as_symbol(&format!("{}.{start}.{number}", code.fields.qualname))
}

fn describe(value: &Value) -> String {
    let name = match value {
        _ if let Some(class) = value.downcast::<Type>() => class.qualified_name(),
        _ if let Some(function) = value.exact::<Function>() => function.qualname().to_string(),
        _ if let Some(code) = value.exact::<Code>() => code.fields.qualname.to_string(),
        _ if let Some(text) = value.exact::<Str>() => text.to_string().chars().take(QUOTED).collect(),
        _ => return value.class().short_name(),
    };
    format!("{}.{name}", value.class().short_name())
}

/// The graph has just been built, and the objects that it names are held.
pub fn symbol_names(vm: &Vm, graph: &Graph) -> Vec<String> {
    let name_body =
        |&word: &u64| tier::body_at(vm, word as usize).map(|body| format!("body.{}", body.code().fields.qualname));
    let mut names: Vec<_> = graph.symbols.iter().map(|word| name_body(word).unwrap_or("address".into())).collect();
    for instruction in &graph.nodes {
        match instruction.op {
            Op::Symbol(id, Width::U32) => names[id.0 as usize] = "shape".into(),
            Op::Symbol(id, _) if instruction.repr.is_object() => {
                // SAFETY: the object is held or immortal.
                names[id.0 as usize] = describe(&unsafe { Value::clone_word(graph.symbols[id.0 as usize]) });
            }
            _ => {}
        }
    }
    names.iter().map(|name| as_symbol(name)).collect()
}

impl Unit {
    /// Where the constants begin.
    pub fn instructions_length(&self) -> usize {
        self.code.parts.last().map_or(0, |&(offset, _)| offset as usize)
    }

    fn source_of(&self, origin: StateId) -> Option<String> {
        let site = (origin != StateId::NONE).then(|| self.sites[self.graph.state(origin).tag as usize])?;
        Some(place(site.body, site.index))
    }
}

pub fn intermediate(unit: &Unit) -> String {
    let symbols: String =
        unit.symbol_names.iter().enumerate().map(|(id, name)| format!("  ${id} = {name}\n")).collect();
    format!("{}:\n{symbols}{}\n", unit.name, unit.graph)
}

pub fn assembly(unit: &Unit) -> String {
    let (mut text, mut parts, mut source) = (format!("{}:\n", unit.name), unit.code.parts.iter().peekable(), None);
    for instruction in disassemble(&unit.code.bytes, unit.instructions_length()) {
        while let Some((_, part)) = parts.next_if(|(offset, _)| *offset as usize <= instruction.offset) {
            let comment = match *part {
                Part::Instruction(node) => unit
                    .source_of(unit.graph[node].origin)
                    .filter(|new| source.replace(new.clone()).as_ref() != Some(new)),
                Part::Block(block) => Some(format!("b{}", block.0)),
                Part::SlowPath(node) => Some(format!("slow path of v{}", node.0)),
                Part::Exit(index) => Some(format!("exit {index}")),
                _ => None,
            };
            comment.inspect(|comment| _ = writeln!(text, "  ; {comment}"));
        }
        let linked = unit.code.relocations.iter().find(|each| Some(each.offset as usize) == instruction.pooled_at);
        let name = linked.map(|linked| format!("  ; {}", name_of(linked.reference, unit))).unwrap_or_default();
        _ = writeln!(text, "  {:6x}  {}{name}", instruction.offset, instruction.text);
    }
    text + "\n"
}
