//! `-X stress`: makes one rare event common, so that any test suite exercises it.

use std::cell::Cell;

use imugi_core::heap::{Observer, collector};
use imugi_core::{Interrupt, Vm};
use imugi_system::{Config, Stress};

/// The allocations between exposures of every new object to C.
const EXPOSURE_PERIOD: usize = 97;

/// While it observes, every object comes from `malloc`, so a memory checker sees each one too.
struct Stressor {
    stress: Stress,
    allocations: Cell<usize>,
}

impl Observer for Stressor {
    fn allocated(&self, _: usize, _: usize) {
        let vm = Vm::current();
        self.allocations.update(|count| count + 1);
        if self.stress == Stress::Collect {
            vm.interrupt(Interrupt::COLLECT);
        } else if self.allocations.get().is_multiple_of(EXPOSURE_PERIOD) {
            vm.request(|vm| {
                let young = collector::young_objects(vm);
                #[cfg(target_arch = "x86_64")]
                imugi_capi::expose_all(vm, young)?;
                vm.interrupt(Interrupt::COLLECT);
                Ok(())
            });
        }
    }

    fn freed(&self, _: usize) {}
}

pub fn start(vm: &Vm) {
    match Config::of(vm).stress {
        None => {}
        Some(Stress::Deoptimize) => imugi_jit::exit_at_random(vm),
        Some(stress) => vm.heap().observe(Some(Box::leak(Box::new(Stressor { stress, allocations: Cell::new(0) })))),
    }
}
