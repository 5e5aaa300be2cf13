//! `itertools`.

mod combinatoric;
mod filters;
mod grouping;
mod joining;
mod sources;

use imugi_core::*;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let classes = [
        combinatoric::Combinations::type_object(),
        combinatoric::CombinationsWithReplacement::type_object(),
        combinatoric::Permutations::type_object(),
        combinatoric::Product::type_object(),
        filters::Accumulate::type_object(),
        filters::Compress::type_object(),
        filters::DropWhile::type_object(),
        filters::FilterFalse::type_object(),
        filters::IteratorSlice::type_object(),
        filters::StarMap::type_object(),
        filters::TakeWhile::type_object(),
        grouping::Batched::type_object(),
        grouping::GroupBy::type_object(),
        grouping::Grouper::type_object(),
        grouping::Pairwise::type_object(),
        joining::Chain::type_object(),
        joining::Tee::type_object(),
        joining::TeeBlock::type_object(),
        joining::ZipLongest::type_object(),
        sources::Count::type_object(),
        sources::Cycle::type_object(),
        sources::Repeat::type_object(),
    ];
    classes.into_iter().for_each(|class| module.add_type(vm, class));
    module.add_functions(vm, functions![joining::tee]);
    Ok(())
}

/// The next item of a wrapped iterator.
#[inline(always)]
fn pull(vm: &Vm, iterator: &Value) -> Result<Option<Value>> {
    if let Some(list) = iterator.exact::<ListIterator>() {
        return Ok(list.advance());
    }
    vm.check_stack("")?;
    vm.next(iterator)
}

/// As `pull`, letting go of the iterator once it ends or fails.
#[inline(always)]
fn pull_or_release(vm: &Vm, source: &Field<Option<Value>>) -> Result<Option<Value>> {
    let Some(iterator) = source.get() else { return Ok(None) };
    let item = pull(vm, &iterator);
    if !matches!(item, Ok(Some(_))) {
        source.set(None);
    }
    item
}
