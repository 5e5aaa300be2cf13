//! `_heapq`: binary heaps in lists. Items move as in `heapq.py`, since programs see the arrangement.

use imugi_core::*;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![heappush, heappop, heapreplace, heappushpop, heapify]);
    module.add_functions(vm, functions![heappush_max, heappop_max, heapreplace_max, heappushpop_max, heapify_max]);
    Ok(())
}

/// In a larger heap, going down a level would mostly wait for memory.
const CACHED: usize = 1 << 13;

struct Heap<'a> {
    vm: &'a Vm,
    list: &'a List,
    is_max: bool,
}

/// `left < right`, if different numbers or strings decide it, perhaps within tuples.
#[inline(always)]
fn is_plainly_less<'a>(mut left: &'a Value, mut right: &'a Value) -> Option<bool> {
    if let (Some(first), Some(second)) = (left.exact::<Tuple>(), right.exact::<Tuple>()) {
        (left, right) = first.items().iter().zip(second.items()).find(|(left, right)| left.word() != right.word())?;
    }
    if let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int()) {
        return Some(left < right);
    } else if let (Some(left), Some(right)) = (left.exact::<Str>(), right.exact::<Str>()) {
        return Some(left.text().cmp(&right.text())).filter(|order| order.is_ne()).map(|order| order.is_lt());
    }
    let (left, right) = (left.as_small_float()?, right.as_small_float()?);
    (left != right).then_some(left < right)
}

impl Heap<'_> {
    #[inline]
    fn item(&self, position: usize) -> Result<Value> {
        self.list.get(position).ok_or_else(|| self.vm.index_error("index out of range"))
    }

    #[inline]
    fn precedes(&self, first: &Value, second: &Value) -> Result<bool> {
        let (left, right) = if self.is_max { (second, first) } else { (first, second) };
        imugi_types::is_less(self.vm, left, right)
    }

    #[inline(always)]
    fn precedes_at(&self, first: usize, second: usize) -> Result<bool> {
        let (left, right) = if self.is_max { (second, first) } else { (first, second) };
        // SAFETY: this comparison changes no list.
        let items = unsafe { self.list.items() };
        if let (Some(left), Some(right)) = (items.get(left), items.get(right))
            && let Some(answer) = is_plainly_less(left, right)
        {
            return Ok(answer);
        }
        self.ask_precedes_at(first, second)
    }

    #[inline(never)]
    fn ask_precedes_at(&self, first: usize, second: usize) -> Result<bool> {
        let length = self.list.len();
        let answer = self.precedes(&self.item(first)?, &self.item(second)?)?;
        if self.list.len() == length {
            Ok(answer)
        } else {
            Err(self.vm.runtime_error("list changed size during iteration"))
        }
    }

    fn rise(&self, top: usize, mut position: usize) -> Result<()> {
        while position > top && self.precedes_at(position, (position - 1) / 2)? {
            self.list.exchange(position, (position - 1) / 2);
            position = (position - 1) / 2;
        }
        Ok(())
    }

    /// Goes all the way down and then back up, which takes fewer comparisons.
    fn sink(&self, top: usize) -> Result<()> {
        let (mut position, length) = (top, self.list.len());
        while position < length / 2 {
            let left = 2 * position + 1;
            if length > CACHED {
                (4 * left + 3..4 * left + 11).for_each(|descendant| self.list.prefetch(descendant));
            }
            let child = left + usize::from(left + 1 < length && !self.precedes_at(left, left + 1)?);
            self.list.exchange(position, child);
            position = child;
        }
        self.rise(top, position)
    }

    fn push(&self, item: Value) -> Result<()> {
        self.list.push(item);
        self.rise(0, self.list.len() - 1)
    }

    fn pop(&self) -> Result<Value> {
        let last = self.list.remove(self.list.len().wrapping_sub(1));
        let last = last.ok_or_else(|| self.vm.index_error("index out of range"))?;
        if self.list.is_empty() { Ok(last) } else { self.replace(last) }
    }

    fn replace(&self, item: Value) -> Result<Value> {
        let top = self.list.replace(0, item).ok_or_else(|| self.vm.index_error("index out of range"))?;
        self.sink(0).map(|()| top)
    }

    fn push_and_pop(&self, item: Value) -> Result<Value> {
        if !self.list.is_empty() && self.precedes(&self.item(0)?, &item)? { self.replace(item) } else { Ok(item) }
    }

    fn arrange(&self) -> Result<()> {
        (0..self.list.len() / 2).rev().try_for_each(|top| self.sink(top))
    }
}

macro_rules! operations {
    ($($min:ident $max:ident $method:ident($($item:ident)?) $doc:literal;)*) => {$(
        #[doc = $doc]
        #[function]
        fn $min(vm: &Vm, heap: &List $(, $item: Value)?) -> Result<Value> {
            Heap { vm, list: heap, is_max: false }.$method($($item)?).into_result(vm)
        }

        #[doc = $doc]
        #[function]
        fn $max(vm: &Vm, heap: &List $(, $item: Value)?) -> Result<Value> {
            Heap { vm, list: heap, is_max: true }.$method($($item)?).into_result(vm)
        }
    )*};
}

operations! {
    heappush heappush_max push(item) "Adds an item to a heap.";
    heappop heappop_max pop() "Removes and returns a heap's top.";
    heapreplace heapreplace_max replace(item) "Pops a heap's top, then pushes an item.";
    heappushpop heappushpop_max push_and_pop(item) "Pushes an item, then pops the heap's top.";
    heapify heapify_max arrange() "Makes a list a heap.";
}
