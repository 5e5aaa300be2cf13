//! `_lsprof`: a `sys.monitoring` tool that times every call.

use std::cell::{Cell, OnceCell, RefCell};
use std::time::Instant;

use imugi_core::{Args, BuiltinFunction, Field, Header, List, MethodDescriptor, Module, Obj, Object, Result, Str};
use imugi_core::{Type, Value, Vm, class, methods, name};
use imugi_interpreter::monitor::{Event, Events, Monitoring};
use imugi_types::StructSequence;

use crate::call_graph::{CallGraph, Totals};

const TOOL: usize = 2;
const CALLBACKS: [(&str, &[Event]); 4] = [
    ("_pystart_callback", &[Event::Start, Event::Resume, Event::Throw]),
    ("_pyreturn_callback", &[Event::Return, Event::Yield, Event::Unwind]),
    ("_ccall_callback", &[Event::Call]),
    ("_creturn_callback", &[Event::BuiltinReturn, Event::BuiltinRaise]),
];

/// The classes of an entry, and of an entry for one caller.
#[derive(Default)]
struct Records(OnceCell<[Obj<Type>; 2]>);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let fields = ["code", "callcount", "reccallcount", "totaltime", "inlinetime", "calls"];
    let entry = StructSequence::define(vm, "_lsprof.profiler_entry", &fields, 6)?;
    let pair = StructSequence::define(vm, "_lsprof.profiler_subentry", &fields[..5], 5)?;
    vm.state::<Records>().0.get_or_init(|| [entry, pair]).iter().for_each(|class| module.add_type(vm, class));
    module.add_type(vm, Profiler::type_object());
    Ok(())
}

/// Records how often each function is called, and for how long it runs.
#[class(name = "_lsprof.Profiler", methods = [PROFILER], subclassable, gc)]
struct Profiler {
    graph: RefCell<CallGraph>,
    timer: Field<Option<Value>>,
    /// The seconds in a unit of the timer's ints, or 0 if it gives seconds.
    unit: Cell<f64>,
    #[untraced]
    epoch: Instant,
    counts_pairs: Cell<bool>,
    counts_builtins: Cell<bool>,
    is_enabled: Cell<bool>,
    is_in_timer: Cell<bool>,
}

/// How reports name a builtin.
fn describe(vm: &Vm, callable: &Value) -> Result<Value> {
    let Some(builtin) = callable.exact::<BuiltinFunction>() else { return Ok(vm.repr(callable)?.into()) };
    let name = builtin.native.name();
    if let Some(method) = builtin.receiver.class().lookup(vm, Str::intern(name)) {
        return Ok(vm.repr(&method)?.into());
    }
    let module = vm.get_optional_attr(callable, name!("__module__"))?;
    let prefix = module.as_ref().and_then(Value::downcast::<Str>).map(|module| format!("{module}."));
    Ok(Str::new(vm, &format!("<built-in method {}{name}>", prefix.unwrap_or_default())).into())
}

impl Profiler {
    /// In nanoseconds, or in the timer's own unit.
    fn now(&self, vm: &Vm) -> i64 {
        let Some(timer) = self.timer.get() else { return self.epoch.elapsed().as_nanos() as i64 };
        self.is_in_timer.set(true);
        let time = vm.call(&timer, &[]).and_then(|time| match self.unit.get() > 0.0 {
            true => Ok(vm.to_bounded(&time, i64::MIN.into(), i64::MAX.into(), "long long")? as i64),
            false => Ok((vm.to_float(&time)? * 1e9).floor() as i64),
        });
        self.is_in_timer.set(false);
        time.unwrap_or_else(|_| {
            vm.report_unraisable_in("Exception ignored while calling _lsprof timer", &timer);
            0
        })
    }

    fn check_outside_timer(&self, vm: &Vm, action: &str) -> Result<()> {
        if self.is_in_timer.get() {
            Err(vm.runtime_error(format!("cannot {action} profiler in external timer")))
        } else {
            Ok(())
        }
    }

    fn enter(&self, vm: &Vm, key: usize, label: impl FnOnce() -> Result<Value>) -> Result<()> {
        if !self.graph.borrow().knows(key) {
            let label = label()?;
            self.graph.borrow_mut().add(key, label);
        }
        let now = self.now(vm);
        self.graph.borrow_mut().enter(key, now, self.counts_pairs.get());
        Ok(())
    }

    /// Returns whether there was a call to end.
    fn leave(&self, vm: &Vm) -> bool {
        let now = (!self.graph.borrow().is_idle()).then(|| self.now(vm));
        now.is_some_and(|now| self.graph.borrow_mut().leave(now))
    }

    /// Names a builtin function or method, whatever it is bound to.
    fn builtin_key(&self, callable: &Value, receiver: &Value) -> Option<usize> {
        let method = || callable.exact::<MethodDescriptor>().filter(|method| receiver.class().is_subtype(method.owner));
        let native =
            callable.exact::<BuiltinFunction>().map(|builtin| builtin.native).or_else(|| Some(method()?.native));
        native.filter(|_| self.counts_builtins.get()).map(|native| std::ptr::from_ref(native) as usize)
    }

    fn fields(&self, label: &Value, totals: &Totals) -> Vec<Value> {
        let unit = if self.timer.is_set() && self.unit.get() > 0.0 { self.unit.get() } else { 1e-9 };
        let [total, own] = [totals.total_time, totals.own_time].map(|time| (time as f64 * unit).into());
        vec![label.clone(), totals.calls.into(), totals.recursive_calls.into(), total, own]
    }
}

#[methods(PROFILER)]
impl Profiler {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Profiler>> {
        let (graph, timer, unit, counts_pairs, counts_builtins, is_enabled, is_in_timer) = Default::default();
        let (head, epoch) = (Header::new(), Instant::now());
        vm.alloc_as(
            class,
            Profiler { head, graph, timer, unit, epoch, counts_pairs, counts_builtins, is_enabled, is_in_timer },
        )
    }

    #[method(signature = "(timer=None, timeunit=0.0, subcalls=True, builtins=True)")]
    fn __init__(&self, timer: Option<Value>, timeunit: Option<f64>, subcalls: bool, builtins: bool) {
        self.timer.set(timer);
        self.unit.set(timeunit.unwrap_or(0.0));
        self.counts_pairs.set(subcalls);
        self.counts_builtins.set(builtins);
    }

    /// Starts recording. `subcalls` keeps figures for each caller, and `builtins` for builtin functions.
    #[method(signature = "(subcalls=<unrepresentable>, builtins=<unrepresentable>)")]
    fn enable(&self, vm: &Vm, subcalls: Option<bool>, builtins: Option<bool>) -> Result<()> {
        self.check_outside_timer(vm, "enable")?;
        let (monitoring, mut all) = (Monitoring::of(vm), Events::NONE);
        if monitoring.names[TOOL].is_set() {
            return Err(vm.value_error(format!("tool {TOOL} is already in use")));
        }
        self.counts_pairs.update(|old| subcalls.unwrap_or(old));
        self.counts_builtins.update(|old| builtins.unwrap_or(old));
        for (method, events) in CALLBACKS {
            let callback = vm.get_attr(&self.to_value(), Str::intern(method))?;
            events.iter().for_each(|&event| _ = monitoring.register(TOOL, event, Some(callback.clone())));
            all = all | Events::of(events);
        }
        monitoring.names[TOOL].set(Some(name!("cProfile").to_obj()));
        monitoring.set_events(vm, TOOL, Events(all.0 & !Events::of(CALLBACKS[3].1).0));
        self.is_enabled.set(true);
        Ok(())
    }

    /// Stops recording, and ends the calls that are under way.
    #[method]
    fn disable(&self, vm: &Vm) -> Result<()> {
        self.check_outside_timer(vm, "disable")?;
        if self.is_enabled.replace(false) {
            Monitoring::of(vm).clear(vm, TOOL);
            Monitoring::of(vm).names[TOOL].set(None);
        }
        while self.leave(vm) {}
        Ok(())
    }

    /// Forgets what has been recorded.
    #[method]
    fn clear(&self, vm: &Vm) -> Result<()> {
        self.check_outside_timer(vm, "clear").map(|()| drop(self.graph.take()))
    }

    /// Returns a profiler_entry for each function that was called.
    #[method]
    fn getstats(&self, vm: &Vm) -> Result<Vec<Value>> {
        let [entry, pair] = vm.state::<Records>().0.get().ok_or_else(|| vm.system_error("_lsprof is not imported"))?;
        let nodes = self.graph.borrow().nodes.clone();
        let called = nodes.iter().filter(|node| node.totals.calls > 0);
        called
            .map(|node| {
                let pairs = node.callees.iter().map(|(&callee, totals)| self.fields(&nodes[callee].label, totals));
                let pairs =
                    pairs.map(|fields| StructSequence::instance(vm, pair, fields)).collect::<Result<Vec<_>>>()?;
                let mut fields = self.fields(&node.label, &node.totals);
                fields.push(if pairs.is_empty() { Value::none() } else { List::new(vm, pairs).into() });
                StructSequence::instance(vm, entry, fields)
            })
            .collect()
    }

    #[method]
    fn _pystart_callback(&self, vm: &Vm, code: &Value, _offset: &Value, _thrown: Option<&Value>) -> Result<()> {
        self.enter(vm, code.word() as usize, || Ok(code.clone()))
    }

    #[method]
    fn _pyreturn_callback(&self, vm: &Vm, _code: &Value, _offset: &Value, _result: &Value) {
        self.leave(vm);
    }

    #[method]
    fn _ccall_callback(&self, vm: &Vm, _code: &Value, _offset: &Value, callable: &Value, first: &Value) -> Result<()> {
        self.builtin_key(callable, first).map_or(Ok(()), |key| self.enter(vm, key, || describe(vm, callable)))
    }

    #[method]
    fn _creturn_callback(&self, vm: &Vm, _code: &Value, _offset: &Value, callable: &Value, first: &Value) {
        if self.builtin_key(callable, first).is_some() {
            self.leave(vm);
        }
    }
}
