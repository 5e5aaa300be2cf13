//! Decides each name's scope, once every block's names are known.

use imugi_syntax::with_stack;

use super::{BlockId, BlockKind, Scope, Symbol, SymbolTable, is_class_cell, usage};
use crate::{IndexSet, Outcome, error};

type Names<'a> = IndexSet<&'a str>;

impl<'a> SymbolTable<'a> {
    /// Resolves a block and its children, and returns the names that they need from outside.
    ///
    /// `class` is the class whose namespace the block can see.
    pub(super) fn resolve(&mut self, id: BlockId, class: Option<BlockId>) -> Outcome<Names<'a>> {
        let mut free = Names::default();
        for index in 0..self[id].symbols.len() {
            let Some((&name, &symbol)) = self[id].symbols.get_index(index) else { break };
            let scope = self.scope_of(id, name, symbol, class)?;
            self[id].symbols[index].scope = scope;
            if scope == Scope::Free {
                free.insert(name);
            }
        }
        let is_class = self[id].kind == BlockKind::Class;
        let (mut captured, mut inlined_cells) = (Names::default(), Names::default());
        for child in std::mem::take(&mut self[id].children) {
            let visible_class = if is_class { Some(id) } else { class }.filter(|_| self[child].sees_class_scope);
            let mut needed = with_stack(|| self.resolve(child, visible_class))?;
            if self[child].is_comprehension && !self[child].is_generator && !self[id].sees_class_scope {
                self.inline(id, child, &mut needed, &mut inlined_cells);
            } else {
                self[id].children.push(child);
            }
            captured.extend(needed);
        }
        self.provide_cells(id, &mut captured, &inlined_cells);
        let shadows_methods = is_class || self[id].sees_class_scope;
        for &name in &captured {
            if let Some(symbol) = self[id].symbols.get_mut(name) {
                symbol.usage |= if shadows_methods { usage::FREE_IN_METHOD } else { 0 };
            } else if self.binder(id, name).is_some() {
                self[id].symbols.insert(name, Symbol { scope: Scope::Free, ..Symbol::default() });
            }
        }
        free.extend(captured);
        Ok(free)
    }

    /// How the nearest enclosing block that can lend `name` to `id` binds it.
    fn binder(&self, id: BlockId, name: &str) -> Option<Symbol> {
        let mut block = &self[id];
        loop {
            block = &self[block.parent?];
            if block.kind == BlockKind::Class && is_class_cell(name) {
                return Some(Symbol::default());
            }
            if block.is_function_like() {
                match block.symbol(name) {
                    symbol if symbol.is_inlined || symbol.has(usage::NONLOCAL) => {}
                    symbol if symbol.has(usage::GLOBAL) => return None,
                    symbol if symbol.has(usage::BOUND) => return Some(symbol),
                    _ => {}
                }
            }
        }
    }

    fn scope_of(&self, id: BlockId, name: &str, symbol: Symbol, class: Option<BlockId>) -> Outcome<Scope> {
        if symbol.has(usage::NONLOCAL) {
            let message = match self.binder(id, name) {
                _ if symbol.has(usage::GLOBAL) => format!("name '{name}' is nonlocal and global"),
                _ if id == Self::MODULE => "nonlocal declaration not allowed at module level".into(),
                None => format!("no binding for nonlocal '{name}' found"),
                Some(outer) if outer.has(usage::TYPE_PARAMETER) => {
                    format!("nonlocal binding not allowed for type parameter '{name}'")
                }
                Some(_) => return Ok(Scope::Free),
            };
            let declaration = self[id].declarations.iter().find(|&&(declared, _)| declared == name);
            return error(declaration.map_or(self[id].span, |&(_, span)| span), message);
        }
        // The cell for the class's namespace is reachable even if the class binds the same name.
        let class = class.filter(|_| name != "__classdict__");
        let in_class =
            class.map(|class| self[class].symbol(name)).filter(|symbol| !symbol.is_inlined).unwrap_or_default();
        Ok(if symbol.has(usage::GLOBAL) {
            Scope::GlobalExplicit
        } else if symbol.has(usage::BOUND) {
            Scope::Local
        } else if in_class.has(usage::GLOBAL) {
            Scope::GlobalExplicit
        } else if in_class.has(usage::BOUND) && !in_class.has(usage::NONLOCAL) || self.binder(id, name).is_none() {
            Scope::GlobalImplicit
        } else {
            Scope::Free
        })
    }

    /// Merges a comprehension into the block that contains it (PEP 709).
    fn inline(&mut self, id: BlockId, comprehension: BlockId, needed: &mut Names<'a>, cells: &mut Names<'a>) {
        let is_class = self[id].kind == BlockKind::Class;
        let mut symbols = std::mem::take(&mut self[comprehension].symbols);
        let children = self[comprehension].children.clone();
        for (&name, symbol) in symbols.iter_mut().filter(|(_, symbol)| !symbol.has(usage::PARAMETER)) {
            if symbol.scope == Scope::Cell || symbol.has(usage::COMPREHENSION_CELL) {
                cells.insert(name);
            }
            // A class body cannot read the cells that it provides.
            if symbol.scope == Scope::Free && is_class && is_class_cell(name) {
                symbol.scope = Scope::GlobalImplicit;
                if !children.iter().any(|&child| self[child].symbol(name).scope == Scope::Free) {
                    needed.swap_remove(name);
                }
            }
            let Some(existing) = self[id].symbols.get(name) else {
                self[id].symbols.insert(name, Symbol { is_inlined: true, ..*symbol });
                continue;
            };
            let is_captured = || children.iter().any(|&child| self[child].symbol(name).scope == Scope::Free);
            if existing.has(usage::BOUND) && !is_class && !is_captured() {
                needed.swap_remove(name);
            }
        }
        self[comprehension].symbols = symbols;
        self[comprehension].is_inlined = true;
        self[id].children.extend(children);
    }

    /// Turns the block's own variables into cells where its children capture them.
    fn provide_cells(&mut self, id: BlockId, captured: &mut Names<'a>, inlined_cells: &Names<'a>) {
        let block = &mut self[id];
        if block.kind == BlockKind::Class {
            block.needs_class_cell = captured.swap_remove("__class__");
            block.needs_classdict_cell = captured.swap_remove("__classdict__");
            block.has_conditional_annotations |= captured.swap_remove("__conditional_annotations__");
        }
        if captured.is_empty() && inlined_cells.is_empty() {
            return;
        }
        let is_function_like = block.is_function_like();
        for (name, symbol) in &mut block.symbols {
            let is_inlined_cell = inlined_cells.contains(name);
            if is_inlined_cell {
                symbol.usage |= usage::COMPREHENSION_CELL;
            }
            if is_function_like && symbol.scope == Scope::Local && (captured.swap_remove(name) || is_inlined_cell) {
                symbol.scope = Scope::Cell;
            }
        }
    }
}
