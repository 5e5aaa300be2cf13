//! `Element`.

use std::cell::RefCell;

use imugi_core::*;
use imugi_support::{non_none, text};

/// Element(tag, attrib={}, **extra) -> an XML element, which is a sequence of its children
#[class(name = "xml.etree.ElementTree.Element", methods = [ELEMENT, COPYING, super::search::SEARCH], subclassable, weakrefs)]
pub struct Element {
    pub tag: Field<Value>,
    pub text: Field<Value>,
    pub tail: Field<Value>,
    /// Made when it is first needed.
    attributes: Field<Option<Obj<Dict>>>,
    /// No Python runs while this is borrowed.
    children: RefCell<Vec<Obj<Element>>>,
}

pub fn to_element(vm: &Vm, value: &Value) -> Result<Obj<Element>> {
    value.clone().into_obj().map_err(|found| vm.type_error(format!("expected an Element, not {}", found.type_name())))
}

fn to_elements(vm: &Vm, items: &Value) -> Result<Vec<Obj<Element>>> {
    vm.to_tuple(items)?.items().iter().map(|item| to_element(vm, item)).collect()
}

/// The attributes that a constructor's arguments give.
#[inline]
fn gather_attributes(vm: &Vm, given: Option<&Dict>, keywords: Keywords<'_>) -> Result<Option<Obj<Dict>>> {
    if keywords.is_empty() {
        return Ok(given.filter(|given| !given.is_empty()).map(|given| given.copy(vm)));
    }
    let extra = keywords.to_dict(vm);
    let attributes = match given.map(Value::from).or_else(|| extra.remove_str(name!("attrib"))) {
        None => return Ok(Some(extra)),
        Some(given) => to_dict(vm, &given)?.copy(vm),
    };
    extra.iter().try_for_each(|(name, value)| attributes.set(vm, &name, value)).map(|()| Some(attributes))
}

fn to_dict<'a>(vm: &Vm, value: &'a Value) -> Result<&'a Dict> {
    value.downcast().ok_or_else(|| vm.type_error(format!("attrib must be dict, not {}", value.type_name())))
}

fn assigned<'a>(vm: &Vm, value: Option<&'a Value>) -> Result<&'a Value> {
    value.ok_or_else(|| vm.attribute_error("can't delete element attribute"))
}

impl Element {
    #[inline]
    pub fn new(tag: Value, attributes: Option<Obj<Dict>>) -> Element {
        let (text, tail, children) = (Field::new(Value::none()), Field::new(Value::none()), RefCell::default());
        Element { head: Header::new(), tag: Field::new(tag), text, tail, attributes: Field::new(attributes), children }
    }

    #[inline]
    pub fn child(&self, index: usize) -> Option<Obj<Element>> {
        self.children.borrow().get(index).cloned()
    }

    /// By position: the children may change meanwhile.
    pub fn each_child(&self) -> impl Iterator<Item = Obj<Element>> {
        (0..).map_while(|index| self.child(index))
    }

    #[inline]
    pub fn push(&self, child: Obj<Element>) {
        self.children.borrow_mut().push(child);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.children.borrow().len()
    }

    fn position(&self, vm: &Vm, key: &Value, action: &str) -> Result<usize> {
        if !key.class().has(Special::Index) {
            return Err(vm.type_error("element indices must be integers"));
        }
        let index = vm.to_index(key, &exc::IndexError)?;
        resolve_index(index, self.len()).ok_or_else(|| vm.index_error(format!("child {action}index out of range")))
    }
}

/// Makes an element and appends it to a parent.
#[function(name = "SubElement", signature = "(parent, tag, attrib=<unrepresentable>, /, **extra)")]
pub fn sub_element(
    vm: &Vm,
    parent: &Element,
    tag: Value,
    attrib: Option<&Dict>,
    extra: Keywords<'_>,
) -> Result<Obj<Element>> {
    let child = vm.alloc(Element::new(tag, gather_attributes(vm, attrib, extra)?));
    parent.push(child.clone());
    Ok(child)
}

#[methods(ELEMENT)]
impl Element {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Element>> {
        vm.alloc_as(class, Element::new(Value::none(), None))
    }

    #[method(signature = "(tag, attrib=<unrepresentable>, /, **extra)")]
    fn __init__(&self, vm: &Vm, tag: Value, attrib: Option<&Dict>, extra: Keywords<'_>) -> Result<()> {
        self.attributes.set(gather_attributes(vm, attrib, extra)?);
        self.tag.set(tag);
        self.text.set(Value::none());
        self.tail.set(Value::none());
        Ok(())
    }

    /// A new element of the same kind.
    #[method]
    fn makeelement(&self, vm: &Vm, tag: Value, attrib: &Dict) -> Obj<Element> {
        vm.alloc(Element::new(tag, Some(attrib.copy(vm))))
    }

    #[getter]
    fn tag(&self) -> Value {
        self.tag.get()
    }

    #[setter]
    fn set_tag(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        assigned(vm, value).map(|value| self.tag.set(value.clone()))
    }

    /// The text before the first child, or None.
    #[getter]
    fn text(&self) -> Value {
        self.text.get()
    }

    #[setter]
    fn set_text(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        assigned(vm, value).map(|value| self.text.set(value.clone()))
    }

    /// The text after the end tag, or None.
    #[getter]
    fn tail(&self) -> Value {
        self.tail.get()
    }

    #[setter]
    fn set_tail(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        assigned(vm, value).map(|value| self.tail.set(value.clone()))
    }

    /// The attributes, as a dict.
    #[getter]
    fn attrib(&self, vm: &Vm) -> Obj<Dict> {
        let attributes = self.attributes.get().unwrap_or_else(|| Dict::new(vm));
        self.attributes.set(Some(attributes.clone()));
        attributes
    }

    #[setter]
    fn set_attrib(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        to_dict(vm, assigned(vm, value)?).map(|attributes| self.attributes.set(Some(attributes.to_obj())))
    }

    /// An attribute's value, or the default.
    #[method(signature = "(key, default=None)")]
    fn get(&self, vm: &Vm, key: &Value, default: Value) -> Result<Value> {
        Ok(self.attributes.get().map_or(Ok(None), |attributes| attributes.get(vm, key))?.unwrap_or(default))
    }

    /// Gives an attribute a value.
    #[method]
    fn set(&self, vm: &Vm, key: &Value, value: Value) -> Result<()> {
        self.attrib(vm).set(vm, key, value)
    }

    /// A list of the attributes' names.
    #[method]
    fn keys(&self) -> Vec<Value> {
        self.attributes.get().map_or_else(Vec::new, |attributes| attributes.keys())
    }

    /// A list of the attributes' names and values.
    #[method]
    fn items(&self, vm: &Vm) -> Vec<Value> {
        let pair = |(name, value)| Tuple::new(vm, [name, value]).into();
        self.attributes.get().map_or_else(Vec::new, |attributes| attributes.iter().map(pair).collect())
    }

    /// Removes the children, the attributes, the text and the tail.
    #[method]
    fn clear(&self) {
        self.children.take();
        self.attributes.set(None);
        self.text.set(Value::none());
        self.tail.set(Value::none());
    }

    /// Adds a child at the end.
    #[method]
    fn append(&self, subelement: &Element) {
        self.push(subelement.to_obj());
    }

    /// Adds children at the end.
    #[method]
    fn extend(&self, vm: &Vm, elements: &Value) -> Result<()> {
        to_elements(vm, elements).map(|elements| self.children.borrow_mut().extend(elements))
    }

    /// Adds a child before a position.
    #[method]
    fn insert(&self, index: isize, subelement: &Element) {
        let length = self.len();
        let index = if index < 0 { length.saturating_add_signed(index) } else { length.min(index as usize) };
        self.children.borrow_mut().insert(index, subelement.to_obj());
    }

    /// Removes a child.
    #[method]
    fn remove(&self, vm: &Vm, subelement: &Element) -> Result<()> {
        for (index, child) in self.each_child().enumerate() {
            if vm.equal(child.as_value(), &subelement.into())? {
                let removed = (index < self.len()).then(|| self.children.borrow_mut().remove(index));
                drop(removed);
                return Ok(());
            }
        }
        Err(vm.value_error("Element.remove(x): element not found"))
    }

    #[method]
    fn __len__(&self) -> usize {
        self.len()
    }

    #[method]
    fn __bool__(&self, vm: &Vm) -> Result<bool> {
        let message = "Testing an element's truth value will always return True in future versions.  \
                       Use specific 'len(elem)' or 'elem is not None' test instead.";
        vm.warn(&exc::DeprecationWarning, message, 1).map(|()| self.len() > 0)
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        let Some(slice) = key.downcast::<Slice>() else {
            return self.position(vm, key, "").map(|index| self.children.borrow()[index].clone().into());
        };
        let (indices, children) = (slice.unpack(vm)?.fit(self.len()), self.children.borrow());
        Ok(List::new(vm, indices.positions().map(|index| children[index].clone().into())).into())
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        let Some(slice) = key.downcast::<Slice>() else {
            let index = self.position(vm, key, "assignment ")?;
            return to_element(vm, value).map(|child| self.children.borrow_mut()[index] = child);
        };
        let (indices, elements) = (slice.unpack(vm)?, to_elements(vm, value)?);
        let indices = indices.fit(self.len());
        if indices.step == 1 {
            self.children.borrow_mut().splice(indices.range(), elements);
        } else if elements.len() == indices.count {
            indices.positions().zip(elements).for_each(|(index, child)| self.children.borrow_mut()[index] = child);
        } else {
            let (given, wanted) = (elements.len(), indices.count);
            return Err(vm.value_error(format!(
                "attempt to assign sequence of size {given} to extended slice of size {wanted}"
            )));
        }
        Ok(())
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        let Some(slice) = key.downcast::<Slice>() else {
            return self.position(vm, key, "assignment ").map(|index| drop(self.children.borrow_mut().remove(index)));
        };
        let indices = slice.unpack(vm)?.fit(self.len());
        let mut is_kept = vec![true; self.len()];
        indices.positions().for_each(|index| is_kept[index] = false);
        let mut is_kept = is_kept.into_iter();
        self.children.borrow_mut().retain(|_| is_kept.next() == Some(true));
        Ok(())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let Some(tag) = vm.guard_repr(self, || vm.repr(&self.tag.get()))? else {
            return Err(vm.runtime_error(format!("reentrant call inside {}.__repr__", self.class().full_name())));
        };
        Ok(format!("<Element {tag} at {:p}>", std::ptr::from_ref(self)))
    }
}

fn deep_copy(vm: &Vm, value: Value, memo: &Dict) -> Result<Value> {
    if value.is_none() || value.is_exactly::<Str>() {
        return Ok(value);
    }
    match (value.exact::<Element>(), value.exact::<Dict>(), memo.get(vm, &value.id())?) {
        (_, _, Some(copy)) => Ok(copy),
        (Some(element), ..) => Ok(element.__deepcopy__(vm, memo)?.into()),
        // Only its element refers to it, and the count here.
        (_, Some(dict), _)
            if dict.header().count() == 2
                && dict.iter().all(|(name, value)| name.is_exactly::<Str>() && value.is_exactly::<Str>()) =>
        {
            Ok(dict.copy(vm).into())
        }
        _ => vm.call(&vm.import_from("copy", "deepcopy")?, &[value, memo.into()]),
    }
}

#[methods(COPYING)]
impl Element {
    #[method]
    fn __copy__(&self, vm: &Vm) -> Obj<Element> {
        let (text, tail, children) = (Field::new(self.text.get()), Field::new(self.tail.get()), self.children.clone());
        vm.alloc(Element { text, tail, children, ..Element::new(self.tag.get(), self.attributes.get()) })
    }

    #[method]
    fn __deepcopy__(&self, vm: &Vm, memo: &Dict) -> Result<Obj<Element>> {
        vm.descend(" in Element.__deepcopy__", || {
            let copy = vm.alloc(Element::new(deep_copy(vm, self.tag.get(), memo)?, None));
            if let Some(attributes) = self.attributes.get() {
                copy.set_attrib(vm, Some(&deep_copy(vm, attributes.into(), memo)?))?;
            }
            copy.text.set(deep_copy(vm, self.text.get(), memo)?);
            copy.tail.set(deep_copy(vm, self.tail.get(), memo)?);
            for child in self.each_child() {
                copy.push(to_element(vm, &deep_copy(vm, child.into(), memo)?)?);
            }
            memo.set(vm, &self.to_value().id(), copy.clone().into()).map(|()| copy)
        })
    }

    #[method]
    fn __getstate__(&self, vm: &Vm) -> Result<Obj<Dict>> {
        let (state, children) =
            (Dict::new(vm), self.each_child().map(Value::from).collect::<Vec<_>>().into_result(vm)?);
        let attributes = self.attributes.get().unwrap_or_else(|| Dict::new(vm)).into();
        let fields = [
            ("tag", self.tag.get()),
            ("_children", children),
            ("attrib", attributes),
            ("text", self.text.get()),
            ("tail", self.tail.get()),
        ];
        fields.into_iter().try_for_each(|(name, value)| state.set(vm, &text(vm, name), value)).map(|()| state)
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, state: &Value) -> Result<()> {
        let Some(fields) = state.exact::<Dict>() else {
            return Err(vm.type_error(format!("Don't know how to unpickle \"{}\" as an Element", vm.repr(state)?)));
        };
        self.tag.set(fields.get_str(name!("tag")).ok_or_else(|| vm.type_error("tag may not be NULL"))?);
        self.text.set(fields.get_str(name!("text")).unwrap_or_default());
        self.tail.set(fields.get_str(name!("tail")).unwrap_or_default());
        if let Some(children) = fields.get_str(name!("_children")) {
            children.downcast::<List>().ok_or_else(|| vm.type_error("'_children' is not a list"))?;
            self.children.replace(to_elements(vm, &children)?);
        }
        fields
            .get_str(name!("attrib"))
            .as_ref()
            .and_then(non_none)
            .map_or(Ok(()), |attributes| self.set_attrib(vm, Some(&attributes)))
    }
}
