//! Matches a call's arguments to a builtin's parameters.

use crate::{Args, Keywords, Module, Obj, Raised, Result, Type, Value, Vm};

pub struct Signature {
    pub name: &'static str,
    /// As declared, without the receiver: `(index=-1, /)`.
    pub text: &'static str,
    /// The named parameters: positional-only, then either, then keyword-only.
    pub parameters: &'static [&'static str],
    pub positional_only: usize,
    pub positional: usize,
    /// A bit for each parameter that has no default.
    pub required: u32,
    pub rest: bool,
    pub rest_keywords: bool,
}

/// Names an argument in an error message.
#[derive(Clone, Copy)]
pub struct Parameter {
    signature: &'static Signature,
    index: usize,
}

impl Parameter {
    /// The names of the function and of the parameter.
    pub fn names(self) -> (&'static str, &'static str) {
        (self.signature.name, self.signature.parameters[self.index])
    }

    /// Raises "f() argument 1 must be `expected`, not ..".
    #[cold]
    pub fn mismatch(self, vm: &Vm, expected: &str, value: &Value) -> Raised {
        let Parameter { signature, index } = self;
        let which = match signature.parameters {
            names if index >= signature.positional_only => format!(" '{}'", names[index]),
            [_] if signature.required == 1 => String::new(),
            _ => format!(" {}", index + 1),
        };
        let found = if value.is_none() { "None".into() } else { value.type_name() };
        let declares =
            |class: &Obj<Type>| class.natives().iter().any(|native| std::ptr::eq(&native.signature, signature));
        let is_constructor = matches!(signature.name, "__new__" | "__init__");
        let owner = (1..).map_while(|id| Type::from_id(vm, id).filter(|_| is_constructor)).find(declares);
        let callee = owner.map_or(signature.name.into(), |class| class.short_name());
        vm.type_error(format!("{callee}() argument{which} must be {expected}, not {found}"))
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl Signature {
    #[inline(always)]
    pub fn parameter(&'static self, index: usize) -> Parameter {
        Parameter { signature: self, index }
    }

    /// The keyword arguments that match no parameter.
    pub fn other_keywords<'a>(&self, args: Args<'a>) -> Keywords<'a> {
        let mut keywords = args.keywords();
        keywords.except = &self.parameters[self.positional_only..];
        keywords
    }

    /// One entry for each named parameter; the required ones are `Some`. The constants repeat this signature's.
    #[inline(always)]
    pub fn bind<'a, const COUNT: usize, const POSITIONAL: usize, const REQUIRED: u32>(
        &self,
        vm: &Vm,
        receiver: &Value,
        args: Args<'a>,
    ) -> Result<[Option<&'a Value>; COUNT]> {
        let given = args.positional();
        if args.names().is_none()
            && (given.len() <= POSITIONAL || self.rest)
            && REQUIRED >> given.len().min(POSITIONAL) == 0
        {
            return Ok(std::array::from_fn(|index| given.get(index).filter(|_| index < POSITIONAL)));
        }
        let mut bound = [None; COUNT];
        self.bind_slowly(vm, receiver, given.as_ptr(), given.len(), args.names(), &mut bound)?;
        Ok(bound)
    }

    #[inline(never)]
    fn bind_slowly<'a>(
        &self,
        vm: &Vm,
        receiver: &Value,
        values: *const Value,
        count: usize,
        names: Option<&'a crate::Tuple>,
        bound: &mut [Option<&'a Value>],
    ) -> Result<()> {
        // SAFETY: `bind` took these from an `Args`; they are passed apart so that they stay in registers.
        let args = unsafe { Args::from_raw(values, count, names) };
        let fail = |message: String| Err(vm.type_error(format!("{}() {message}", self.callee(receiver, false))));
        let takes_keywords = self.rest_keywords || self.positional_only < self.parameters.len();
        if names.is_some() && !takes_keywords {
            return Err(vm.type_error(format!("{}() takes no keyword arguments", self.callee(receiver, true))));
        }
        let given = args.values().len();
        if names.is_some() && given > self.parameters.len() && !self.rest && !self.rest_keywords {
            let (most, kind) = (self.parameters.len(), if count == 0 { "keyword " } else { "" });
            return fail(format!("takes at most {most} {kind}argument{} ({given} given)", plural(most)));
        }
        let too_few = count < (self.required.trailing_ones() as usize).min(self.positional_only);
        if too_few || count > self.positional && !self.rest {
            return Err(self.count_error(vm, receiver, count, takes_keywords));
        }
        bound.iter_mut().zip(args.positional()).take(self.positional).for_each(|(slot, value)| *slot = Some(value));
        for (name, value) in args.keywords() {
            match (self.positional_only..bound.len()).find(|&index| name.is(self.parameters[index])) {
                Some(index) if bound[index].is_some() => {
                    let (callee, position) = (self.callee(receiver, false), index + 1);
                    let message = format!("argument for {callee}() given by name ('{name}') and position ({position})");
                    return Err(vm.type_error(message));
                }
                Some(index) => bound[index] = Some(value),
                None if self.rest_keywords => {}
                None => {
                    let keywords = &self.parameters[self.positional_only..];
                    return fail(crate::suggest::unexpected_keyword(&name.to_string(), keywords));
                }
            }
        }
        match (0..bound.len()).find(|&index| bound[index].is_none() && self.required >> index & 1 == 1) {
            Some(index) => fail(format!("missing required argument '{}' (pos {})", self.parameters[index], index + 1)),
            None => Ok(()),
        }
    }

    /// What messages call the function. A constructor goes by its class's name.
    fn callee(&self, receiver: &Value, qualified: bool) -> String {
        let class = receiver.downcast::<Type>().unwrap_or(receiver.class());
        let owner = class.builtin_base().short_name();
        match self.name {
            "__new__" | "__init__" => owner,
            name if qualified && !receiver.is_none() && receiver.downcast::<Module>().is_none() => {
                format!("{owner}.{name}")
            }
            name => name.into(),
        }
    }

    #[cold]
    fn count_error(&self, vm: &Vm, receiver: &Value, given: usize, takes_keywords: bool) -> Raised {
        let least = (self.required.trailing_ones() as usize).min(self.positional);
        let (bound, limit) = if given < least { ("at least ", least) } else { ("at most ", self.positional) };
        let is_exact = least == self.positional && !self.rest;
        let (name, qualified, s) = (self.callee(receiver, false), self.callee(receiver, true), plural(limit));
        let is_special = self.name.starts_with("__");
        vm.type_error(if matches!(self.name, "__pow__" | "__rpow__") {
            format!("expected 1 or 2 arguments, got {given}")
        } else if takes_keywords && !matches!(&*name, "str" | "int") {
            let kind = if given < least || self.positional < self.parameters.len() { "positional " } else { "" };
            let bound = if is_exact && !kind.is_empty() { "exactly " } else { bound };
            match limit {
                0 => format!("{name}() takes no positional arguments"),
                _ => format!("{name}() takes {bound}{limit} {kind}argument{s} ({given} given)"),
            }
        } else if is_exact && limit < 2 && !is_special {
            format!("{qualified}() takes {} ({given} given)", ["no arguments", "exactly one argument"][limit])
        } else {
            let name = if name.starts_with("__") { String::new() } else { name + " " };
            format!("{name}expected {}{limit} argument{s}, got {given}", if is_exact { "" } else { bound })
        })
    }
}
