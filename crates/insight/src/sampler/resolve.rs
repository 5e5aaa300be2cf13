//! Turns a tree of raw words into one of functions and lines, with inlined frames spelled out.

use hashbrown::HashMap;
use imugi_core::{Object, Result, Tuple, Value, Vm};
use imugi_interpreter::body::Op;

use super::stacks::{Key, Stacks};
use crate::bodies::{self, Bodies, Site};
use crate::journal::Journal;
use crate::list;
use crate::symbols::Symbols;

/// Indices into `Line::weights`.
#[derive(Clone, Copy)]
enum Cost {
    Interpreted,
    Native,
    Builtin,
    Collector,
    Bytes,
}

/// One line of one function, reached in one way, or else a thread.
struct Line {
    parent: Option<usize>,
    thread: usize,
    site: Option<Site>,
    is_inlined: bool,
    weights: [u64; 5],
}

/// Parents come first.
#[derive(Default)]
pub struct Tree {
    lines: Vec<Line>,
    /// By parent, code and line, and whether it is inlined.
    children: HashMap<(usize, usize, u32, bool), usize>,
}

/// The frames that a key stands for, innermost first.
fn sites(vm: &Vm, key: Key) -> Vec<Site> {
    let (known, journal) = (Bodies::of(vm), Journal::of(vm));
    let (body, exact) = match key {
        Key::Interpreted(body, counter) => (body, known.site_of_counter(body, counter).map(|site| vec![site])),
        Key::Compiled(body, address) => (body, journal.locate(vm, address)),
        _ => return Vec::new(),
    };
    // A frame that is starting or ending has no counter to speak of.
    let is_own = |sites: &Vec<Site>| sites.last().is_some_and(|root| bodies::address(root.body) == body);
    exact.filter(is_own).unwrap_or_else(|| Vec::from_iter(known.site((body, 0))))
}

impl Tree {
    fn descend(&mut self, vm: &Vm, mut parent: usize, sites: &[Site]) -> usize {
        for (depth, &site) in sites.iter().rev().enumerate() {
            let (code, mut is_inlined) = (site.body.code().address(), depth > 0);
            let above = &self.lines[parent];
            if above.site.is_some_and(|above| above.body.code().address() == code) {
                (parent, is_inlined) = (above.parent.unwrap_or(parent), above.is_inlined);
            }
            let line =
                Line { parent: Some(parent), site: Some(site), is_inlined, weights: [0; 5], ..self.lines[parent] };
            parent = *self.children.entry((parent, code, site.line(vm), is_inlined)).or_insert_with(|| {
                self.lines.push(line);
                self.lines.len() - 1
            });
        }
        parent
    }

    pub fn of(vm: &Vm, stacks: &Stacks) -> Tree {
        let (mut tree, mut resolved) = (Tree::default(), vec![0; stacks.nodes.len()]);
        let symbols = Symbols::default();
        for (index, node) in stacks.nodes.iter().enumerate().skip(1) {
            let (above, parent) = (&stacks.nodes[node.parent as usize], resolved[node.parent as usize]);
            let (line, cost) = match node.key {
                Key::Thread(thread) => {
                    resolved[index] = tree.lines.len();
                    tree.lines.push(Line { parent: None, thread, site: None, is_inlined: false, weights: [0; 5] });
                    continue;
                }
                Key::Interpreted(..) | Key::Compiled(..) => {
                    resolved[index] = tree.descend(vm, parent, &sites(vm, node.key));
                    continue;
                }
                Key::Collector => (parent, Cost::Collector),
                Key::Memory => (parent, Cost::Bytes),
                Key::Code(counter) => match (Journal::of(vm).locate(vm, counter), above.key) {
                    (Some(sites), Key::Thread(_)) => (tree.descend(vm, parent, &sites), Cost::Native),
                    // The machine's counter says where the innermost frame is, in place of the frame's own.
                    (Some(sites), _) => (tree.descend(vm, resolved[above.parent as usize], &sites), Cost::Native),
                    (None, Key::Interpreted(..)) => {
                        let is_no_call =
                            || sites(vm, above.key).iter().all(|at| at.body.instrs[at.index].op != Op::Call);
                        let is_interpreted = symbols.is_in_interpreter(counter).unwrap_or_else(is_no_call);
                        (parent, if is_interpreted { Cost::Interpreted } else { Cost::Builtin })
                    }
                    (None, _) => (parent, Cost::Builtin),
                },
            };
            tree.lines[line].weights[cost as usize] += node.weight;
        }
        tree
    }

    pub fn to_values(&self, vm: &Vm) -> Result<Vec<Value>> {
        list(self.lines.iter().map(|line| {
            record!(vm, {
                parent: line.parent,
                thread: line.thread - 1,
                site: line.site,
                is_inlined: line.is_inlined,
                weights: Tuple::new(vm, line.weights.map(Value::from)),
            })
        }))
    }
}
