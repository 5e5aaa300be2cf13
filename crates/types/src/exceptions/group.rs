//! Exception groups, and the splitting and regrouping that `except*` does.

use hashbrown::HashSet;
use imugi_core::*;

use super::base::initialize;
use crate::new_class;
use crate::support::is_callable;

#[derive(Default)]
struct GroupClass(Field<Option<Obj<Type>>>);

/// `ExceptionGroup`, which has two bases and so is made at run time.
pub fn exception_group_type(vm: &Vm) -> Result<Obj<Type>> {
    let known = &vm.state::<GroupClass>().0;
    if let Some(class) = known.get() {
        return Ok(class);
    }
    let class = new_class(vm, "ExceptionGroup", &[&exc::BaseExceptionGroup, &exc::Exception])?;
    known.set(Some(class.clone()));
    Ok(class)
}

fn as_group(value: &Value) -> Option<&Exception> {
    value.downcast::<Exception>().filter(|exception| exception.class().is_subtype(&exc::BaseExceptionGroup))
}

fn members(group: &Exception) -> Obj<Tuple> {
    group.get_member("exceptions").into_obj().unwrap_or_else(|_| Tuple::empty().to_obj())
}

fn new_group(vm: &Vm, message: Value, exceptions: Value) -> Result<Value> {
    vm.call(&exc::BaseExceptionGroup.ready().into(), &[message, exceptions])
}

enum Matcher<'a> {
    /// An exception class, or a tuple of them.
    Classes(&'a [Value]),
    Predicate(&'a Value),
    Leaves(&'a HashSet<u64>),
}

impl<'a> Matcher<'a> {
    fn parse(vm: &Vm, condition: &'a Value) -> Result<Matcher<'a>> {
        if is_callable(condition) && condition.downcast::<Type>().is_none() {
            return Ok(Matcher::Predicate(condition));
        }
        let classes = condition.exact().map_or(std::slice::from_ref(condition), Tuple::items);
        if classes.iter().all(|class| class.downcast().is_some_and(Type::has_layout::<Exception>)) {
            return Ok(Matcher::Classes(classes));
        }
        Err(vm.type_error("expected an exception type, a tuple of exception types, or a callable (other than a class)"))
    }

    fn matches(&self, vm: &Vm, exception: &Value) -> Result<bool> {
        Ok(match self {
            Matcher::Classes(classes) => {
                classes.iter().filter_map(Value::downcast).any(|class| exception.class().is_subtype(class))
            }
            Matcher::Predicate(test) => vm.is_true(&vm.call(test, std::slice::from_ref(exception))?)?,
            Matcher::Leaves(leaves) => leaves.contains(&exception.word()),
        })
    }
}

/// A group like `original` with other members, or `None` if there are none.
fn derive(vm: &Vm, original: &Exception, parts: Vec<Value>) -> Result<Option<Value>> {
    if parts.is_empty() {
        return Ok(None);
    }
    let derived = vm.call_method(&original.into(), name!("derive"), &[List::new(vm, parts).into()])?;
    let group =
        as_group(&derived).ok_or_else(|| vm.type_error("derive must return an instance of BaseExceptionGroup"))?;
    original.traceback.get().inspect(|traceback| group.traceback.set(Some(traceback.clone())));
    group.context.set(original.context.get());
    group.set_cause(original.cause.get());
    if let Some(notes) =
        vm.get_optional_attr(&original.into(), name!("__notes__"))?.filter(|notes| vm.is_sequence(notes))
    {
        vm.set_attr(&derived, name!("__notes__"), vm.to_list(&notes)?.into())?;
    }
    Ok(Some(derived))
}

/// The part that matches and, if it is wanted, the rest.
fn split(
    vm: &Vm,
    exception: &Value,
    matcher: &Matcher<'_>,
    wants_rest: bool,
) -> Result<(Option<Value>, Option<Value>)> {
    if matcher.matches(vm, exception)? {
        return Ok((Some(exception.clone()), None));
    }
    let Some(group) = as_group(exception) else { return Ok((None, wants_rest.then(|| exception.clone()))) };
    let (mut matched, mut rest) = (Vec::new(), Vec::new());
    for member in members(group).items() {
        let parts = vm.descend(" in exceptiongroup_split_recursive", || split(vm, member, matcher, wants_rest))?;
        matched.extend(parts.0);
        rest.extend(parts.1);
    }
    Ok((derive(vm, group, matched)?, derive(vm, group, rest)?))
}

#[methods(METHODS)]
impl Exception {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Exception>> {
        let [message, exceptions] = args.positional() else {
            let count = args.positional().len();
            return Err(
                vm.type_error(format!("BaseExceptionGroup.__new__() takes exactly 2 arguments ({count} given)"))
            );
        };
        if message.downcast::<Str>().is_none() {
            let found = if message.is_none() { "None".into() } else { message.type_name() };
            return Err(vm.type_error(format!("BaseExceptionGroup.__new__() argument 1 must be str, not {found}")));
        } else if !vm.is_sequence(exceptions) {
            return Err(vm.type_error("second argument (exceptions) must be a sequence"));
        }
        // Any other kind of sequence may have changed by the time that it is shown.
        let is_plain = exceptions.class().has_flag(type_flags::LIST | type_flags::TUPLE);
        let shown = if is_plain { Value::none() } else { vm.repr(exceptions)?.into() };
        let exceptions = vm.to_tuple(exceptions)?;
        if exceptions.is_empty() {
            return Err(vm.value_error("second argument (exceptions) must be a non-empty sequence"));
        } else if let Some(index) = exceptions.items().iter().position(|item| item.downcast::<Exception>().is_none()) {
            return Err(vm.value_error(format!("Item {index} of second argument (exceptions) is not an exception")));
        }
        let (ordinary, are_ordinary) =
            (exception_group_type(vm)?, exceptions.items().iter().all(|item| item.class().is_subtype(&exc::Exception)));
        if !are_ordinary && class.is_subtype(&exc::Exception) {
            let place =
                if class.is(&ordinary) { "an ExceptionGroup".into() } else { format!("'{}'", class.full_name()) };
            return Err(vm.type_error(format!("Cannot nest BaseExceptions in {place}")));
        }
        let class = if are_ordinary && class.is(&exc::BaseExceptionGroup) { &ordinary } else { class };
        let group = Exception::new(vm, class, Tuple::from_slice(vm, args.positional()));
        group.set_member("message", message.clone());
        group.set_member("exceptions", exceptions.into());
        group.set_member("_shown", shown);
        Ok(group)
    }

    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize(vm, self, args)
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<String> {
        let (message, count) = (vm.str(&self.get_member("message"))?, members(self).len());
        Ok(format!("{message} ({count} sub-exception{})", if count > 1 { "s" } else { "" }))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let shown = match (self.get_member("_shown").into_obj::<Str>(), self.args.get().items()) {
            (Ok(shown), _) => shown,
            (_, [_, given]) if given.downcast::<List>().is_some() => {
                vm.repr(vm.to_list(members(self).as_value())?.as_value())?
            }
            _ => vm.repr(members(self).as_value())?,
        };
        Ok(format!("{}({}, {shown})", self.class().short_name(), vm.repr(&self.get_member("message"))?))
    }

    /// exception message
    #[getter]
    fn message(&self) -> Value {
        self.get_member("message")
    }

    /// nested exceptions
    #[getter]
    fn exceptions(&self) -> Obj<Tuple> {
        members(self)
    }

    /// Return a group with the same message and these exceptions.
    #[method]
    fn derive(&self, vm: &Vm, excs: Value) -> Result<Value> {
        new_group(vm, self.get_member("message"), excs)
    }

    /// Return the part of the group that meets the condition, and the rest.
    #[method]
    fn split(this: &Value, vm: &Vm, condition: &Value) -> Result<(Option<Value>, Option<Value>)> {
        split(vm, this, &Matcher::parse(vm, condition)?, true)
    }

    /// Return the part of the group that meets the condition.
    #[method]
    fn subgroup(this: &Value, vm: &Vm, condition: &Value) -> Result<Option<Value>> {
        Ok(split(vm, this, &Matcher::parse(vm, condition)?, false)?.0)
    }
}

/// Matches an exception, or `None`, against an `except*` clause's classes. The result is `(rest, match)`.
pub fn match_exception_group(vm: &Vm, args: &[Value]) -> Result<Value> {
    let (exception, condition) = (&args[0], &args[1]);
    let classes = condition.downcast().map_or(std::slice::from_ref(condition), Tuple::items);
    for class in classes {
        let class = class.downcast::<Type>().filter(|class| class.has_layout::<Exception>());
        let class = class
            .ok_or_else(|| vm.type_error("catching classes that do not inherit from BaseException is not allowed"))?;
        if class.is_subtype(&exc::BaseExceptionGroup) {
            return Err(vm.type_error("catching ExceptionGroups with except* is not allowed. Use except instead."));
        }
    }
    let (is_match, is_group) = (Matcher::Classes(classes).matches(vm, exception)?, as_group(exception).is_some());
    match (is_match, is_group) {
        (true, true) => Ok(tuple!(vm, Value::none(), exception.clone())),
        (true, false) => {
            Ok(tuple!(vm, Value::none(), new_group(vm, Str::empty().into(), tuple!(vm, exception.clone()))?))
        }
        (false, false) => Ok(tuple!(vm, exception.clone(), Value::none())),
        (false, true) => {
            let pair = vm.call_method(exception, name!("split"), std::slice::from_ref(condition))?;
            let problem = match pair.exact().map(Tuple::items) {
                Some([matched, rest, ..]) => return Ok(tuple!(vm, rest.clone(), matched.clone())),
                Some(short) => format!("a 2-tuple, got tuple of size {}", short.len()),
                None => format!("a tuple, not {}", pair.type_name()),
            };
            Err(vm.type_error(format!("{}.split must return {problem}", exception.type_name())))
        }
    }
}

fn collect_leaves(vm: &Vm, exception: &Value, leaves: &mut HashSet<u64>) -> Result<()> {
    vm.check_stack("")?;
    let Some(group) = as_group(exception) else {
        leaves.insert(exception.word());
        return Ok(());
    };
    members(group).items().iter().try_for_each(|member| collect_leaves(vm, member, leaves))
}

/// What a `try` with `except*` clauses raises at its end, or `None`, given the exception that it caught and a list of
/// what the clauses raised and left unhandled.
pub fn prep_reraise_star(vm: &Vm, args: &[Value]) -> Result<Value> {
    let (original, outcomes) = (&args[0], vm.to_tuple(&args[1])?);
    let Some(group) = as_group(original) else { return Ok(outcomes.items().first().cloned().unwrap_or_default()) };
    // A part that was split off and raised again still has the original's traceback, cause and context.
    let metadata = |exception: &Exception| {
        [&exception.traceback, &exception.cause, &exception.context].map(|field| field.get().map(|value| value.word()))
    };
    let (mut raised, mut leaves) = (Vec::new(), HashSet::new());
    for outcome in outcomes.items() {
        match outcome.downcast::<Exception>() {
            Some(exception) if metadata(exception) == metadata(group) => collect_leaves(vm, outcome, &mut leaves)?,
            Some(_) => raised.push(outcome.clone()),
            None => {}
        }
    }
    raised.extend(split(vm, original, &Matcher::Leaves(&leaves), false)?.0);
    if raised.len() > 1 {
        new_group(vm, Str::empty().into(), List::new(vm, raised).into())
    } else {
        Ok(raised.pop().unwrap_or_default())
    }
}
