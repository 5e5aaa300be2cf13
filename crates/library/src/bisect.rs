//! `_bisect`: binary search in sorted sequences.

use imugi_core::*;

use crate::support::call_with;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![bisect_left, bisect_right, insort_left, insort_right]);
    Ok(())
}

struct Search<'a> {
    sequence: &'a Value,
    low: isize,
    high: Option<isize>,
    key: Option<&'a Value>,
    goes_right: bool,
}

impl Search<'_> {
    fn key_of(&self, vm: &Vm, item: Value) -> Result<Value> {
        match self.key {
            Some(key) => call_with(vm, key, &item),
            None => Ok(item),
        }
    }

    fn locate(&self, vm: &Vm, wanted: &Value) -> Result<usize> {
        let mut low = usize::try_from(self.low).map_err(|_| vm.value_error("lo must be non-negative"))?;
        let high = self.high.filter(|&high| high != -1);
        let mut high = high.map_or_else(|| vm.len(self.sequence), |high| Ok(high.max(0) as usize))?;
        if !vm.is_sequence(self.sequence) {
            let name = self.sequence.type_name();
            return Err(vm.type_error(match self.sequence.class().has(Special::GetItem) {
                true => format!("{name} is not a sequence"),
                false => format!("'{name}' object does not support indexing"),
            }));
        }
        while low < high {
            let middle = low.midpoint(high);
            let direct = self.sequence.exact::<List>().and_then(|list| list.get(middle));
            let item = self.key_of(vm, direct.map_or_else(|| vm.get_item(self.sequence, &middle.into()), Ok)?)?;
            let (left, right) = if self.goes_right { (wanted, &item) } else { (&item, wanted) };
            if vm.compare_bool(CompareOp::Lt, left, right)? == self.goes_right {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Ok(low)
    }

    fn insert(&self, vm: &Vm, item: &Value) -> Result<()> {
        let position = self.locate(vm, &self.key_of(vm, item.clone())?)?;
        match self.sequence.exact::<List>() {
            Some(list) => list.insert(position, item.clone()),
            None => drop(vm.call_method(self.sequence, name!("insert"), &[position.into(), item.clone()])?),
        }
        Ok(())
    }
}

macro_rules! searches {
    ($($name:ident $action:ident $goes_right:literal $doc:literal;)*) => {$(
        #[doc = $doc]
        #[function(signature = "(a, x, lo=0, hi=None, *, key=None)")]
        fn $name(vm: &Vm, sequence: &Value, x: &Value, low: isize, high: Option<isize>, key: Option<&Value>) -> Result<Value> {
            Search { sequence, low, high, key, goes_right: $goes_right }.$action(vm, x).into_result(vm)
        }
    )*};
}

searches! {
    bisect_left locate false "Where x belongs in a, before any equal items.";
    bisect_right locate true "Where x belongs in a, after any equal items.";
    insort_left insert false "Inserts x in order, before any equal items.";
    insort_right insert true "Inserts x in order, after any equal items.";
}
