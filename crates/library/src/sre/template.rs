//! Replacement templates, as `re._parser` splits them.

use std::ops::Range;

use imugi_core::*;

use super::pattern::Pattern;
use super::search::Subject;

#[class(name = "_sre.SRE_Template", gc)]
pub struct Template {
    /// Each literal follows a group, except the first.
    pieces: Vec<(Option<usize>, Value)>,
}

/// Makes a template from a list in which literals and group numbers alternate.
#[function]
pub fn template(vm: &Vm, _pattern: &Value, items: &List) -> Result<Obj<Template>> {
    let invalid = || vm.type_error("invalid template");
    let items = items.to_vec();
    let (first, rest) = items.split_first().filter(|(_, rest)| rest.len() % 2 == 0).ok_or_else(invalid)?;
    let mut pieces = vec![(None, first.clone())];
    for pair in rest.chunks(2) {
        if !pair[0].is_int() {
            return Err(vm.type_error("an integer is required"));
        }
        let group = usize::try_from(vm.to_index(&pair[0], &exc::OverflowError)?).map_err(|_| invalid())?;
        pieces.push((Some(group), pair[1].clone()));
    }
    Ok(vm.alloc(Template { head: Header::new(), pieces }))
}

impl Template {
    pub fn compile(vm: &Vm, pattern: &Pattern, source: &Value) -> Result<Obj<Template>> {
        // `re` caches templates, so it needs a hashable source.
        let source = Subject::new(vm, source)?.slice(vm, 0..usize::MAX)?;
        let template = vm.call(&vm.import_from("re", "_compile_template")?, &[pattern.into(), source])?;
        template.into_obj().map_err(|other| {
            vm.runtime_error(format!("the result of compiling a replacement string is {}", other.type_name()))
        })
    }

    pub fn expand(
        &self,
        vm: &Vm,
        subject: &Subject,
        span: impl Fn(usize) -> Option<Range<usize>>,
        output: &mut TextBuilder,
    ) -> Result<()> {
        for (group, literal) in &self.pieces {
            if let Some(span) = group.and_then(&span) {
                output.push_text(subject.text().slice(subject.clamp(span)));
            }
            subject.append(vm, output, literal)?;
        }
        Ok(())
    }
}
