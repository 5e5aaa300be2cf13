//! Finds elements, and walks over them.

use std::cell::RefCell;

use imugi_core::*;
use imugi_support::SELF_ITERATOR;

use super::element::Element;

/// Whether a path is only a tag.
fn is_tag(path: &Value, namespaces: &Value) -> bool {
    let Some(path) = path.downcast().map(Str::text).filter(|_| namespaces.is_none()) else { return false };
    let mut is_in_namespace = false;
    let is_plain = |code| {
        match u8::try_from(code) {
            Ok(brace @ (b'{' | b'}')) => is_in_namespace = brace == b'{',
            Ok(b'/' | b'*' | b'[' | b'@' | b'.') => return is_in_namespace,
            _ => {}
        }
        true
    };
    !path.starts_with(Text::ascii("{}")) && !path.starts_with(Text::ascii("{*}")) && path.chars().all(is_plain)
}

fn follow_path(vm: &Vm, function: &Str, args: &[Value]) -> Result<Value> {
    vm.call_method(&vm.import("xml.etree.ElementPath")?, function, args)
}

impl Element {
    fn tagged(&self, vm: &Vm, tag: &Value) -> impl Iterator<Item = Result<Obj<Element>>> {
        self.each_child()
            .filter_map(|child| vm.equal(&child.tag.get(), tag).map(|is_equal| is_equal.then_some(child)).transpose())
    }
}

#[methods(SEARCH)]
impl Element {
    /// The first element that a tag or path matches, or None.
    #[method(signature = "(path, namespaces=None)")]
    fn find(&self, vm: &Vm, path: Value, namespaces: Value) -> Result<Value> {
        if is_tag(&path, &namespaces) {
            return self.tagged(vm, &path).next().into_result(vm);
        }
        follow_path(vm, name!("find"), &[self.into(), path, namespaces])
    }

    /// The text of the first element that a tag or path matches, or the default.
    #[method(signature = "(path, default=None, namespaces=None)")]
    fn findtext(&self, vm: &Vm, path: Value, default: Value, namespaces: Value) -> Result<Value> {
        if is_tag(&path, &namespaces) {
            let text = self.tagged(vm, &path).next().transpose()?.map(|child| child.text.get());
            return Ok(text.map_or(default, |text| if text.is_none() { Str::empty().into() } else { text }));
        }
        follow_path(vm, name!("findtext"), &[self.into(), path, default, namespaces])
    }

    /// A list of the elements that a tag or path matches.
    #[method(signature = "(path, namespaces=None)")]
    fn findall(&self, vm: &Vm, path: Value, namespaces: Value) -> Result<Value> {
        if is_tag(&path, &namespaces) {
            return self
                .tagged(vm, &path)
                .map(|child| child.map(Value::from))
                .collect::<Result<Vec<_>>>()
                .into_result(vm);
        }
        follow_path(vm, name!("findall"), &[self.into(), path, namespaces])
    }

    /// An iterator over the elements that a tag or path matches.
    #[method(signature = "(path, namespaces=None)")]
    fn iterfind(&self, vm: &Vm, path: Value, namespaces: Value) -> Result<Value> {
        follow_path(vm, name!("iterfind"), &[self.into(), path, namespaces])
    }

    /// An iterator over this element and its descendants, or those of them with a tag.
    #[method(signature = "(tag=None)")]
    fn iter(&self, vm: &Vm, tag: Option<Value>) -> Obj<Walk> {
        Walk::new(vm, self, tag.filter(|tag| !tag.downcast::<Str>().is_some_and(|tag| tag.is("*"))), false)
    }

    /// An iterator over the pieces of text inside this element.
    #[method]
    fn itertext(&self, vm: &Vm) -> Obj<Walk> {
        Walk::new(vm, self, None, true)
    }
}

#[class(name = "_elementtree._element_iterator", methods = [WALK, SELF_ITERATOR], gc)]
pub struct Walk {
    /// Until it has been visited.
    root: Field<Option<Obj<Element>>>,
    /// The open elements, each with the index of its next child.
    path: RefCell<Vec<(Obj<Element>, usize)>>,
    tag: Option<Value>,
    yields_text: bool,
}

enum Step {
    Enter(Obj<Element>),
    /// An element other than the root has ended.
    Leave(Obj<Element>),
}

impl Walk {
    fn new(vm: &Vm, root: &Element, tag: Option<Value>, yields_text: bool) -> Obj<Walk> {
        vm.alloc(Walk {
            head: Header::new(),
            root: Field::new(Some(root.to_obj())),
            path: RefCell::default(),
            tag,
            yields_text,
        })
    }

    #[inline]
    fn surely_skips(&self, element: &Element) -> bool {
        let (Some(wanted), tag) = (self.tag.as_ref().and_then(Value::exact::<Str>), element.tag.get()) else {
            return false;
        };
        tag.exact::<Str>().is_some_and(|tag| !tag.equals(wanted))
    }

    #[inline]
    fn step(&self) -> Option<Step> {
        let mut path = self.path.borrow_mut();
        let next = match path.last_mut() {
            Some((parent, index)) => loop {
                match parent.child(std::mem::replace(index, *index + 1)) {
                    Some(child) if child.len() == 0 && self.surely_skips(&child) => {}
                    next => break next,
                }
            },
            None => Some(self.root.take()?),
        };
        let Some(element) = next else {
            return path.pop().filter(|_| !path.is_empty()).map(|left| Step::Leave(left.0));
        };
        path.push((element.clone(), 0));
        Some(Step::Enter(element))
    }
}

#[methods(WALK)]
impl Walk {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        while let Some(step) = self.step() {
            let text = match step {
                Step::Enter(element) if self.yields_text => {
                    let tag = element.tag.get();
                    // Comments and processing instructions have functions for tags.
                    if tag.is_none() || tag.downcast::<Str>().is_some() { element.text.get() } else { Value::none() }
                }
                Step::Leave(element) if self.yields_text => element.tail.get(),
                Step::Enter(element)
                    if self.tag.as_ref().map_or(Ok(true), |tag| vm.equal(&element.tag.get(), tag))? =>
                {
                    return Ok(Some(element.into()));
                }
                _ => continue,
            };
            if vm.is_true(&text)? {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }
}
