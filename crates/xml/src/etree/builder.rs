//! `TreeBuilder`.

use std::cell::{Cell, RefCell};

use imugi_core::*;

use super::element::Element;
use super::{State, parse_error_class};
use crate::string;

/// TreeBuilder(element_factory=None, *, comment_factory=None, pi_factory=None, insert_comments=False, insert_pis=False)
///
/// Builds a tree from calls of start(), data() and end().
#[class(name = "xml.etree.ElementTree.TreeBuilder", methods = [TREE_BUILDER], subclassable, gc)]
pub struct TreeBuilder {
    root: Field<Option<Value>>,
    open: RefCell<Vec<Value>>,
    /// The node that the next text is the tail of. Without one, it is the open element's text.
    previous: Field<Option<Value>>,
    /// Text that no node has yet: pieces from Python, and then bytes from the parser.
    pieces: RefCell<Vec<Value>>,
    #[untraced]
    bytes: RefCell<Vec<u8>>,
    element_factory: Field<Option<Value>>,
    comment_factory: Field<Option<Value>>,
    instruction_factory: Field<Option<Value>>,
    pub inserts_comments: Cell<bool>,
    pub inserts_instructions: Cell<bool>,
}

impl TreeBuilder {
    pub fn new(vm: &Vm) -> TreeBuilder {
        let state = vm.state::<State>();
        TreeBuilder {
            head: Header::new(),
            root: Field::empty(),
            open: RefCell::default(),
            previous: Field::empty(),
            pieces: RefCell::default(),
            bytes: RefCell::default(),
            element_factory: Field::empty(),
            comment_factory: Field::new(state.comment_factory.get()),
            instruction_factory: Field::new(state.instruction_factory.get()),
            inserts_comments: Cell::new(false),
            inserts_instructions: Cell::new(false),
        }
    }

    #[inline]
    pub fn push_text(&self, text: &[u8]) {
        imugi_text::bytes::extend(&mut self.bytes.borrow_mut(), text);
    }

    #[inline]
    fn take_bytes(&self, vm: &Vm) -> Option<Value> {
        let mut bytes = self.bytes.borrow_mut();
        let text = (!bytes.is_empty()).then(|| string(vm, &bytes).into());
        bytes.clear();
        text
    }

    #[inline]
    fn flush(&self, vm: &Vm) -> Result<()> {
        let mut text = self.take_bytes(vm);
        if !self.pieces.borrow().is_empty() {
            let mut pieces = self.pieces.take();
            pieces.extend(text);
            text = match pieces.len() {
                1 => pieces.pop(),
                _ => Some(vm.call_method(&Str::empty().into(), name!("join"), &[List::new(vm, pieces).into()])?),
            };
        }
        let (Some(text), previous) = (text, self.previous.get()) else { return Ok(()) };
        let is_tail = previous.is_some();
        let Some(node) = previous.or_else(|| self.open.borrow().last().cloned()) else { return Ok(()) };
        match node.exact::<Element>() {
            Some(element) => if is_tail { &element.tail } else { &element.text }.set(text),
            None => vm.set_attr(&node, if is_tail { name!("tail") } else { name!("text") }, text)?,
        }
        Ok(())
    }

    /// Adds a node to the open element, and returns false if there is none.
    #[inline]
    fn attach(&self, vm: &Vm, node: &Value) -> Result<bool> {
        let Some(parent) = self.open.borrow().last().cloned() else { return Ok(false) };
        match parent.exact::<Element>().zip(node.downcast::<Element>()) {
            Some((parent, child)) => parent.push(child.to_obj()),
            None => _ = vm.call_method(&parent, name!("append"), std::slice::from_ref(node))?,
        }
        Ok(true)
    }

    #[inline]
    pub fn open_element(&self, vm: &Vm, tag: Value, attributes: Option<Obj<Dict>>) -> Result<Value> {
        self.flush(vm)?;
        let node = match self.element_factory.get() {
            None => vm.alloc(Element::new(tag, attributes)).into(),
            Some(factory) => vm.call(&factory, &[tag, attributes.unwrap_or_else(|| Dict::new(vm)).into()])?,
        };
        if !self.attach(vm, &node)? {
            if self.root.is_set() {
                return Err(imugi_support::raise_message(vm, parse_error_class(vm), "multiple elements on top level"));
            }
            self.root.set(Some(node.clone()));
        }
        self.open.borrow_mut().push(node.clone());
        self.previous.set(None);
        Ok(node)
    }

    #[inline]
    pub fn close_element(&self, vm: &Vm) -> Result<Value> {
        self.flush(vm)?;
        let node = self.open.borrow_mut().pop().ok_or_else(|| vm.index_error("pop from empty stack"))?;
        self.previous.set(Some(node.clone()));
        Ok(node)
    }

    fn leaf(&self, vm: &Vm, factory: &Value, args: &[Value], is_inserted: bool) -> Result<Value> {
        let node = vm.call(factory, args)?;
        if is_inserted {
            self.flush(vm)?;
            if self.attach(vm, &node)? {
                self.previous.set(Some(node.clone()));
            }
        }
        Ok(node)
    }
}

#[methods(TREE_BUILDER)]
impl TreeBuilder {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<TreeBuilder>> {
        vm.alloc_as(class, TreeBuilder::new(vm))
    }

    #[method(
        signature = "(element_factory=None, *, comment_factory=None, pi_factory=None, insert_comments=False, insert_pis=False)"
    )]
    fn __init__(
        &self,
        vm: &Vm,
        element_factory: Option<Value>,
        comment_factory: Option<Value>,
        pi_factory: Option<Value>,
        insert_comments: bool,
        insert_pis: bool,
    ) {
        let state = vm.state::<State>();
        self.element_factory.set(element_factory);
        self.comment_factory.set(comment_factory.or_else(|| state.comment_factory.get()));
        self.instruction_factory.set(pi_factory.or_else(|| state.instruction_factory.get()));
        self.inserts_comments.set(insert_comments);
        self.inserts_instructions.set(insert_pis);
    }

    /// Opens an element, and returns it.
    #[method]
    fn start(&self, vm: &Vm, tag: Value, attrs: &Dict) -> Result<Value> {
        self.open_element(vm, tag, Some(attrs.to_obj()))
    }

    /// Adds text.
    #[method]
    fn data(&self, vm: &Vm, data: Value) {
        self.pieces.borrow_mut().extend(self.take_bytes(vm).into_iter().chain([data]));
    }

    /// Closes the open element, and returns it.
    #[method]
    fn end(&self, vm: &Vm, _tag: &Value) -> Result<Value> {
        self.close_element(vm)
    }

    /// Makes a comment, and returns it.
    #[method]
    fn comment(&self, vm: &Vm, text: Value) -> Result<Value> {
        let Some(factory) = self.comment_factory.get() else { return Ok(text) };
        self.leaf(vm, &factory, &[text], self.inserts_comments.get())
    }

    /// Makes a processing instruction, and returns it.
    #[method(signature = "(target, text=None, /)")]
    fn pi(&self, vm: &Vm, target: Value, text: Value) -> Result<Value> {
        let Some(factory) = self.instruction_factory.get() else { return Ok(Tuple::new(vm, [target, text]).into()) };
        self.leaf(vm, &factory, &[target, text], self.inserts_instructions.get())
    }

    /// The root element.
    #[method]
    fn close(&self) -> Option<Value> {
        self.root.get()
    }
}
