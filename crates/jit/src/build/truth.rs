//! Truth tests.

use imugi_core::{Bool, Float, Int, List, NoneType, Obj, Object, Special, Type, Value};
use imugi_interpreter::body::seen;
use imugi_interpreter::cache;
use imugi_ir::{Condition, Node, Repr, Width};

use super::Builder;
use super::arithmetic::is;
use super::emit::LENGTH;
use super::specials::Expected;
use crate::exit::Reason;

impl Builder<'_> {
    pub(super) fn truth(&mut self, value: Node) {
        let instr = self.instr();
        let simple = [
            (seen::BOOL, Bool::type_object()),
            (seen::NONE, NoneType::type_object()),
            (seen::INT, Int::type_object()),
            (seen::LIST, List::type_object()),
        ];
        let mut classes: Vec<Obj<Type>> =
            simple.iter().filter(|(bit, _)| instr.saw(*bit)).map(|(_, class)| class.to_obj()).collect();
        classes.extend(
            self.profiled_classes(value).into_iter().map(|(class, ..)| class).filter(|class| !is::<Int>(class)),
        );
        if let Some(known) = self.class_of(value) {
            classes = vec![known.to_obj()];
        }
        classes.retain(|_| !self.is_hopeless());
        self.alternatives(classes, self.is_open(), |this, class| {
            if is::<Bool>(&class) {
                return this.bool_truth(value);
            }
            this.require_class(value, &class);
            let truth = if is::<Int>(&class) {
                let number = this.unbox_int(value);
                this.compare_with(Condition::NotEqual, number, 0)
            } else if is::<Float>(&class) {
                let (number, zero) = (this.unbox_float(value), this.float(0.0));
                this.compare(Condition::NotEqual, number, zero)
            } else if let Some(region) = super::items::length_region(&class) {
                let length = this.load(value, LENGTH, Width::Size, region, Repr::Int);
                this.compare_with(Condition::NotEqual, length, 0)
            } else if is::<NoneType>(&class) || !class.has(Special::Bool) && !class.has(Special::Len) {
                this.int((!is::<NoneType>(&class)).into())
            } else if let Some(method) = cache::python_special(this.vm, &class, Special::Bool) {
                return this.call_special(&method, &[value]);
            } else if let Some(method) =
                cache::python_special(this.vm, &class, Special::Len).filter(|_| !class.has(Special::Bool))
            {
                return this.call_expecting(Expected::Length, &method, &[value]);
            } else {
                return this.generic();
            };
            this.decide(truth);
        });
    }

    /// From here on, the registers that hold a node hold the constant that it has been found to be.
    fn assume_value(&mut self, node: Node, value: &Value) {
        let constant = self.constant(value);
        self.path.registers.iter_mut().filter(|register| **register == node).for_each(|register| *register = constant);
    }

    fn bool_truth(&mut self, value: Node) {
        let (instr, is_true) = (self.instr(), self.is_value(value, &true.into()));
        if self.class_of(value).is_some() {
            return self.decide(is_true);
        }
        let (way, state) = (
            |truth: bool| if truth == instr.sense() { seen::TAKEN } else { seen::FALLEN },
            self.exit(Reason::Type).state,
        );
        let is_expected = |truth: &bool| !instr.is_branch() || !self.is_cold(way(*truth)) || self.is_cold(way(!*truth));
        let truths: Vec<bool> = [true, false].into_iter().filter(is_expected).collect();
        for (position, &truth) in truths.iter().enumerate() {
            let is_it = self.is_value(value, &truth.into());
            let otherwise = (position + 1 < truths.len()).then(|| self.fork(is_it));
            match otherwise {
                None if truths.len() == 1 && self.scope.misses.is_none() => self.guard(is_it, Reason::Unprofiled),
                None => self.require(is_it),
                Some(_) => {}
            }
            self.assume_value(value, &truth.into());
            self.settle(truth);
            self.scope.state = Some(state);
            if let Some(otherwise) = otherwise {
                self.path = otherwise;
            }
        }
    }
}
