//! `Row`.

use imugi_core::*;
use imugi_support::comparisons;

use crate::cursor::Cursor;

/// Row(cursor, data) -> a row whose columns can be had by position or by name
#[class(name = "sqlite3.Row", methods = [ROW, EQUALITY], subclassable, gc)]
pub struct Row {
    data: Obj<Tuple>,
    description: Value,
}

impl Row {
    pub fn new(cursor: &Cursor, data: Obj<Tuple>) -> Row {
        Row { head: Header::new(), data, description: cursor.columns() }
    }

    fn names(&self) -> impl Iterator<Item = &Str> {
        let columns = self.description.downcast().map_or(&[][..], Tuple::items);
        columns.iter().filter_map(|column| column.downcast::<Tuple>()?.items().first()?.downcast())
    }

    fn compare(&self, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let Some(other) = other.downcast::<Row>() else { return Ok(Value::not_implemented()) };
        if !vm.equal(&self.description, &other.description)? {
            return Ok(op.holds(None).into());
        }
        vm.compare(op, self.data.as_value(), other.data.as_value())
    }
}

comparisons!(EQUALITY, Row, Row::compare, __eq__ Eq __ne__ Ne);

#[methods(ROW)]
impl Row {
    #[method]
    fn __new__(class: &Type, vm: &Vm, cursor: &Cursor, data: &Tuple) -> Result<Obj<Row>> {
        vm.alloc_as(class, Row::new(cursor, data.to_obj()))
    }

    /// The columns' names.
    #[method]
    fn keys(&self) -> Vec<Value> {
        self.names().map(Value::from).collect()
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        let Some(wanted) = key.downcast::<Str>() else {
            if !key.class().has(Special::Index) && key.downcast::<Slice>().is_none() {
                return Err(vm.index_error("Index must be int or string"));
            }
            return vm.get_item(self.data.as_value(), key);
        };
        let matches = |name: &Str| match name.as_ascii().zip(wanted.as_ascii()) {
            Some((name, wanted)) => name.eq_ignore_ascii_case(wanted),
            None => name.equals(wanted),
        };
        let item = self.names().position(matches).and_then(|index| self.data.items().get(index));
        item.cloned().ok_or_else(|| vm.index_error(format!("No item with key '{wanted}'")))
    }

    #[method]
    fn __len__(&self) -> usize {
        self.data.len()
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        vm.get_iter(self.data.as_value())
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        Ok(vm.hash(&self.description)? ^ vm.hash(self.data.as_value())?)
    }
}
