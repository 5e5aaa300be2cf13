//! `Context`: its settings, flags and traps.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use imugi_core::*;
use imugi_support::{text, tuple};

use crate::arithmetic::{
    Arithmetic, MAX_EXPONENT, MAX_PRECISION, Number, Outcome, Rounding, Settings, Short, TooLarge,
};
use crate::decimal::Decimal;
use crate::signals::{self, Bits, SignalDict};
use crate::{convert, in_memory, operations, state};

pub const ROUNDINGS: [(&str, Rounding); 8] = [
    ("ROUND_UP", Rounding::Up),
    ("ROUND_DOWN", Rounding::Down),
    ("ROUND_CEILING", Rounding::Ceiling),
    ("ROUND_FLOOR", Rounding::Floor),
    ("ROUND_HALF_UP", Rounding::HalfUp),
    ("ROUND_HALF_DOWN", Rounding::HalfDown),
    ("ROUND_HALF_EVEN", Rounding::HalfEven),
    ("ROUND_05UP", Rounding::ZeroFiveUp),
];

const FLAGS: usize = 0;
const TRAPS: usize = 1;

impl FromArgument<'_> for Rounding {
    fn from_argument(vm: &Vm, value: &Value, _: native::Parameter) -> Result<Rounding> {
        to_rounding(vm, value)
    }
}

fn to_rounding(vm: &Vm, value: &Value) -> Result<Rounding> {
    let found = value.downcast::<Str>().and_then(|name| ROUNDINGS.iter().find(|known| name.is(known.0)));
    found.map(|known| known.1).ok_or_else(|| {
        vm.type_error(
            "valid values for rounding are:\n  [ROUND_CEILING, ROUND_FLOOR, ROUND_UP, ROUND_DOWN,\n   \
             ROUND_HALF_UP, ROUND_HALF_DOWN, ROUND_HALF_EVEN,\n   ROUND_05UP]",
        )
    })
}

/// Context(prec=None, rounding=None, Emin=None, Emax=None, capitals=None, clamp=None, flags=None, traps=None)
/// --
///
/// The precision, rounding and range of arithmetic, with the signals that have occurred and those that raise.
///
/// >>> Context(prec=3).divide(2, 3)
/// Decimal('0.667')
#[class(name = "decimal.Context", methods = [CONTEXT, operations::CONTEXT, operations::CONTEXT_TABLE, convert::CONTEXT], subclassable)]
pub struct Context {
    settings: Cell<Settings>,
    bits: Bits,
    views: [OnceCell<Value>; 2],
}

fn assigned<'a>(vm: &Vm, value: Option<&'a Value>) -> Result<&'a Value> {
    value.ok_or_else(|| vm.attribute_error("context attributes cannot be deleted"))
}

impl Context {
    pub fn new(settings: Settings, flags: u16, traps: u16) -> Context {
        Context {
            head: Header::new(),
            settings: Cell::new(settings),
            bits: Rc::new([flags, traps].map(Cell::new)),
            views: Default::default(),
        }
    }

    #[inline]
    pub fn settings(&self) -> Settings {
        self.settings.get()
    }

    pub fn duplicate(&self, vm: &Vm, keeps_flags: bool) -> Obj<Context> {
        vm.alloc(Context::new(
            self.settings(),
            if keeps_flags { self.bits[FLAGS].get() } else { 0 },
            self.bits[TRAPS].get(),
        ))
    }

    #[inline(always)]
    pub fn record(&self, status: u16) {
        self.bits[FLAGS].update(|flags| flags | signals::of(status));
    }

    /// Records conditions, and raises if one is trapped.
    #[inline]
    pub fn signal(&self, vm: &Vm, status: u16) -> Result<()> {
        self.record(status);
        let traps = self.bits[TRAPS].get();
        if signals::of(status) & traps == 0 { Ok(()) } else { Err(signals::raise(vm, status, traps)) }
    }

    #[inline(always)]
    pub fn run<T>(&self, vm: &Vm, operation: impl FnOnce(&mut Arithmetic) -> Result<T, TooLarge>) -> Result<T> {
        let mut arithmetic = Arithmetic::new(self.settings());
        let result = in_memory(vm, operation(&mut arithmetic))?;
        self.signal(vm, arithmetic.status).map(|()| result)
    }

    #[inline(always)]
    pub fn compute(&self, vm: &Vm, operation: impl FnOnce(&mut Arithmetic) -> Outcome) -> Result<Value> {
        self.run(vm, operation).map(|number| Decimal::value(vm, number))
    }

    /// The result of one of the short operations, if it has one and nothing is trapped.
    #[inline(always)]
    pub fn compute_short(
        &self,
        vm: &Vm,
        operands: [Option<Short>; 2],
        operation: impl FnOnce(&mut Arithmetic, Short, Short) -> Option<Short>,
    ) -> Option<Value> {
        let mut arithmetic = Arithmetic::new(self.settings());
        let result = operation(&mut arithmetic, operands[0]?, operands[1]?)?;
        if arithmetic.status & self.bits[TRAPS].get() != 0 {
            return None;
        }
        self.record(arithmetic.status);
        Some(Decimal::value(vm, Number::new(result.is_negative, result.coefficient.into(), result.exponent)))
    }

    fn change(&self, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.settings();
        change(&mut settings);
        self.settings.set(settings);
    }

    fn assign(
        &self,
        vm: &Vm,
        value: Option<&Value>,
        range: [i64; 2],
        rule: &str,
        store: fn(&mut Settings, i64),
    ) -> Result<()> {
        let number = vm.to_index(assigned(vm, value)?, &exc::OverflowError)? as i64;
        if !(range[0]..=range[1]).contains(&number) {
            return Err(vm.value_error(format!("valid {rule}")));
        }
        self.change(|settings| store(settings, number));
        Ok(())
    }

    fn view(&self, vm: &Vm, index: usize) -> Result<Value> {
        if let Some(view) = self.views[index].get() {
            return Ok(view.clone());
        }
        let view = SignalDict::view(vm, &self.bits, index)?;
        Ok(self.views[index].get_or_init(|| view).clone())
    }

    /// Applies the arguments of `Context` or `localcontext`.
    pub fn configure(
        &self,
        vm: &Vm,
        [prec, rounding, emin, emax, capitals, clamp, flags, traps]: [Option<&Value>; 8],
    ) -> Result<()> {
        type Setter = fn(&Context, &Vm, Option<&Value>) -> Result<()>;
        let settings: [(_, Setter); 6] = [
            (prec, Context::set_prec),
            (rounding, Context::set_rounding),
            (emin, Context::set_min_exponent),
            (emax, Context::set_max_exponent),
            (capitals, Context::set_capitals),
            (clamp, Context::set_clamp),
        ];
        settings.into_iter().filter(|setting| setting.0.is_some()).try_for_each(|(value, set)| set(self, vm, value))?;
        for (bits, value) in self.bits.iter().zip([flags, traps]).filter_map(|(bits, value)| Some((bits, value?))) {
            bits.set(
                value
                    .downcast()
                    .map_or_else(|| signals::from_mapping(vm, value), |list| signals::from_list(vm, list))?,
            );
        }
        Ok(())
    }
}

#[methods(CONTEXT)]
impl Context {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Context>> {
        let default = &state(vm).templates[0];
        vm.alloc_as(class, Context::new(default.settings(), 0, default.bits[TRAPS].get()))
    }

    #[method(
        signature = "(prec=None, rounding=None, Emin=None, Emax=None, capitals=None, clamp=None, flags=None, traps=None)"
    )]
    fn __init__(
        &self,
        vm: &Vm,
        prec: Option<&Value>,
        rounding: Option<&Value>,
        emin: Option<&Value>,
        emax: Option<&Value>,
        capitals: Option<&Value>,
        clamp: Option<&Value>,
        flags: Option<&Value>,
        traps: Option<&Value>,
    ) -> Result<()> {
        self.configure(vm, [prec, rounding, emin, emax, capitals, clamp, flags, traps])
    }

    #[getter]
    fn prec(&self) -> i64 {
        self.settings().precision
    }

    #[setter]
    fn set_prec(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.assign(vm, value, [1, MAX_PRECISION], "range for prec is [1, MAX_PREC]", |settings, number| {
            settings.precision = number
        })
    }

    #[getter(name = "Emin")]
    fn min_exponent(&self) -> i64 {
        self.settings().min_exponent
    }

    #[setter(name = "Emin")]
    fn set_min_exponent(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.assign(vm, value, [-MAX_EXPONENT, 0], "range for Emin is [MIN_EMIN, 0]", |settings, number| {
            settings.min_exponent = number
        })
    }

    #[getter(name = "Emax")]
    fn max_exponent(&self) -> i64 {
        self.settings().max_exponent
    }

    #[setter(name = "Emax")]
    fn set_max_exponent(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.assign(vm, value, [0, MAX_EXPONENT], "range for Emax is [0, MAX_EMAX]", |settings, number| {
            settings.max_exponent = number
        })
    }

    #[getter]
    fn capitals(&self) -> i32 {
        self.settings().capitals.into()
    }

    #[setter]
    fn set_capitals(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.assign(vm, value, [0, 1], "values for capitals are 0 or 1", |settings, number| {
            settings.capitals = number == 1
        })
    }

    #[getter]
    fn clamp(&self) -> i32 {
        self.settings().clamps.into()
    }

    #[setter]
    fn set_clamp(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.assign(vm, value, [0, 1], "values for clamp are 0 or 1", |settings, number| settings.clamps = number == 1)
    }

    #[getter]
    fn rounding(&self) -> &'static Str {
        Str::intern(ROUNDINGS[self.settings().rounding as usize].0)
    }

    #[setter]
    fn set_rounding(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        to_rounding(vm, assigned(vm, value)?).map(|rounding| self.change(|settings| settings.rounding = rounding))
    }

    #[getter]
    fn flags(&self, vm: &Vm) -> Result<Value> {
        self.view(vm, FLAGS)
    }

    #[setter]
    fn set_flags(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        signals::from_mapping(vm, assigned(vm, value)?).map(|bits| self.bits[FLAGS].set(bits))
    }

    #[getter]
    fn traps(&self, vm: &Vm) -> Result<Value> {
        self.view(vm, TRAPS)
    }

    #[setter]
    fn set_traps(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        signals::from_mapping(vm, assigned(vm, value)?).map(|bits| self.bits[TRAPS].set(bits))
    }

    /// Forgets the signals that have occurred.
    #[method]
    fn clear_flags(&self) {
        self.bits[FLAGS].set(0);
    }

    /// Makes no signal raise.
    #[method]
    fn clear_traps(&self) {
        self.bits[TRAPS].set(0);
    }

    /// The exponent of the smallest subnormal number: Emin - prec + 1.
    #[method(name = "Etiny")]
    fn tiny(&self) -> i64 {
        self.settings().tiny()
    }

    /// The exponent of the largest number: Emax - prec + 1.
    #[method(name = "Etop")]
    fn top(&self) -> i64 {
        self.settings().top()
    }

    /// A context with the same settings, flags and traps.
    #[method]
    #[method(name = "__copy__")]
    fn copy(&self, vm: &Vm) -> Obj<Context> {
        self.duplicate(vm, true)
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        let [flags, traps] = [FLAGS, TRAPS].map(|index| signals::to_list(vm, self.bits[index].get()));
        let (rounding, emin, emax) = (text(vm, self.rounding().to_string()), self.min_exponent(), self.max_exponent());
        tuple!(
            vm,
            self.class(),
            tuple!(vm, self.prec(), rounding, emin, emax, self.capitals(), self.clamp(), flags, traps)
        )
    }

    #[method]
    fn __repr__(&self) -> String {
        let [flags, traps] = [FLAGS, TRAPS].map(|index| signals::describe(self.bits[index].get()));
        let (prec, rounding, emin, emax) = (self.prec(), self.rounding(), self.min_exponent(), self.max_exponent());
        let (capitals, clamp) = (self.capitals(), self.clamp());
        format!(
            "Context(prec={prec}, rounding={rounding}, Emin={emin}, Emax={emax}, capitals={capitals}, clamp={clamp}, \
             flags=[{flags}], traps=[{traps}])"
        )
    }
}
