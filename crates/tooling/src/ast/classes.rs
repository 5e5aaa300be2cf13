//! Makes the node classes, the first time that one is needed.

use std::cell::OnceCell;

use imugi_core::*;

use super::base::Node;
use super::nodes::DECLARATIONS;

/// A field's type, as the abstract grammar writes it.
#[derive(Clone, Copy)]
pub struct FieldType {
    pub name: &'static str,
    pub is_optional: bool,
    pub is_list: bool,
}

impl FieldType {
    pub const fn of(name: &'static str) -> FieldType {
        FieldType { name, is_optional: false, is_list: false }
    }
}

pub struct Declaration {
    pub name: &'static str,
    /// Empty for a direct subclass of `AST`.
    pub base: &'static str,
    pub fields: &'static [(&'static str, FieldType)],
    pub is_located: bool,
}

pub const POSITIONS: [&str; 4] = ["lineno", "col_offset", "end_lineno", "end_col_offset"];

impl Declaration {
    pub fn has_optional_end(&self) -> bool {
        ![self.name, self.base].iter().any(|name| matches!(*name, "pattern" | "type_param"))
    }

    fn grammar(&self) -> String {
        let cases = DECLARATIONS.iter().filter(|case| case.base == self.name);
        let alternatives: Vec<_> = cases.clone().map(Declaration::grammar).collect();
        if !alternatives.is_empty() {
            let is_plain = cases.clone().all(|case| case.fields.is_empty());
            let separator = if is_plain { " | ".into() } else { format!("\n{} | ", " ".repeat(self.name.len())) };
            return format!("{} = {}", self.name, alternatives.join(&separator));
        }
        let describe = |&(name, kind): &(&str, FieldType)| {
            let base = if matches!(name, "type_comment" | "kind" | "tag") { "string" } else { kind.name };
            let marks = [["", "?"][usize::from(kind.is_optional)], ["", "*"][usize::from(kind.is_list)]].concat();
            format!("{base}{marks} {}", name.trim_start_matches("r#"))
        };
        let fields: Vec<_> = self.fields.iter().map(describe).collect();
        if fields.is_empty() { self.name.into() } else { format!("{}({})", self.name, fields.join(", ")) }
    }
}

pub struct NodeClass {
    pub declaration: &'static Declaration,
    pub class: Obj<Type>,
    pub fields: Vec<&'static Str>,
    /// The instance that parsed trees share, for operators and contexts.
    pub shared: OnceCell<Value>,
}

pub struct Classes {
    list: Vec<NodeClass>,
    by_name: hashbrown::HashMap<&'static str, usize>,
    by_type: hashbrown::HashMap<u32, usize>,
    pub positions: [&'static Str; 4],
}

impl Classes {
    pub fn get(vm: &Vm) -> Result<&'static Classes> {
        let cell = vm.state::<OnceCell<Classes>>();
        cell.get().map_or_else(|| Classes::build(vm).map(|classes| cell.get_or_init(|| classes)), Ok)
    }

    pub fn iter(&self) -> impl Iterator<Item = &NodeClass> {
        self.list.iter()
    }

    pub fn named(&self, name: &str) -> &NodeClass {
        &self.list[self.by_name[name]]
    }

    /// The case of the sum called `base` that a value is an instance of.
    pub fn case_of(&self, value: &Value, base: &str) -> Option<&NodeClass> {
        let find = |class: &Type| {
            Some(&self.list[*self.by_type.get(&class.id())?]).filter(|case| case.declaration.base == base)
        };
        find(value.class()).or_else(|| value.class().mro().iter().find_map(|class| find(class)))
    }

    fn build(vm: &Vm) -> Result<Classes> {
        let root = Node::type_object();
        for name in [name!("_fields"), name!("__match_args__"), name!("_attributes")] {
            root.dict(vm).set_str(name, Tuple::empty().into());
        }
        let positions = POSITIONS.map(Str::intern);
        let mut classes = Classes { list: Vec::new(), by_name: <_>::default(), by_type: <_>::default(), positions };
        let mut annotations = Vec::new();
        for declaration in DECLARATIONS {
            let fields: Vec<_> =
                declaration.fields.iter().map(|field| Str::intern(field.0.trim_start_matches("r#"))).collect();
            let (names, dict, types) =
                (Tuple::new(vm, fields.iter().map(|&name| name.into())), Dict::new(vm), Dict::new(vm));
            dict.set_str(name!("_fields"), names.clone().into());
            dict.set_str(name!("__match_args__"), names.into());
            dict.set_str(name!("__module__"), name!("ast").into());
            dict.set_str(name!("__doc__"), Str::new(vm, &declaration.grammar()).into());
            if !declaration.base.is_empty() || !fields.is_empty() {
                dict.set_str(name!("_field_types"), types.clone().into());
                dict.set_str(name!("__annotations__"), types.clone().into());
            }
            let optional =
                fields.iter().zip(declaration.fields).filter(|(_, (_, kind))| kind.is_optional && !kind.is_list);
            optional.for_each(|(name, _)| dict.set_str(name, Value::none()));
            if declaration.base.is_empty() {
                let attributes = &positions[..if declaration.is_located { 4 } else { 0 }];
                dict.set_str(name!("_attributes"), Tuple::new(vm, attributes.iter().map(|&name| name.into())).into());
                let ends = attributes.iter().skip(2).filter(|_| declaration.has_optional_end());
                ends.for_each(|name| dict.set_str(name, Value::none()));
            }
            let base = if declaration.base.is_empty() { root } else { &classes.named(declaration.base).class };
            let arguments = [Str::intern(declaration.name).into(), Tuple::new(vm, [base.into()]).into(), dict.into()];
            let class: Obj<Type> = vm
                .call(&Type::type_object().into(), &arguments)?
                .into_obj()
                .map_err(|_| vm.system_error("type() did not make a class"))?;
            classes.by_name.insert(declaration.name, classes.list.len());
            classes.by_type.insert(class.id(), classes.list.len());
            classes.list.push(NodeClass { declaration, class, fields, shared: OnceCell::new() });
            annotations.push(types);
        }
        for (class, types) in classes.iter().zip(annotations) {
            for (name, &(_, kind)) in class.fields.iter().zip(class.declaration.fields) {
                types.set_str(name, classes.annotation(vm, kind)?);
            }
        }
        Ok(classes)
    }

    fn annotation(&self, vm: &Vm, kind: FieldType) -> Result<Value> {
        let mut annotation = Value::from(match kind.name {
            "identifier" => Str::type_object(),
            "int" => Int::type_object(),
            "constant" => BaseObject::type_object(),
            name => &self.named(name).class,
        });
        if kind.is_optional && !kind.is_list {
            annotation = vm.binary(BinaryOp::Or, &annotation, &Value::none())?;
        }
        if kind.is_list {
            imugi_types::generic_alias(vm, &List::type_object().into(), &annotation)
        } else {
            Ok(annotation)
        }
    }
}
