//! What an interpreter may do, as `_interpreters.new_config` describes it.

use imugi_core::{Dict, Permissions, Result, Str, Value, Vm};

const SWITCHES: [&str; 6] = [
    "use_main_obmalloc",
    "allow_fork",
    "allow_exec",
    "allow_threads",
    "allow_daemon_threads",
    "check_multi_interp_extensions",
];

/// Every interpreter has its own heap and lock, whatever these ask for.
#[derive(Clone, Copy)]
pub struct Settings {
    switches: [bool; SWITCHES.len()],
    lock: &'static str,
}

impl Settings {
    pub const MAIN: Settings = Settings { switches: [true, true, true, true, true, false], lock: "own" };

    pub fn named(vm: &Vm, name: &str) -> Result<Settings> {
        Ok(match name {
            "" | "default" | "isolated" => Settings { switches: [false, false, false, true, false, true], lock: "own" },
            "legacy" => Settings { lock: "shared", ..Settings::MAIN },
            "empty" => Settings { switches: Default::default(), lock: "default" },
            _ => return Err(vm.value_error(format!("unsupported config name '{name}'"))),
        })
    }

    /// From a name, or an object with an attribute for every setting.
    pub fn parse(vm: &Vm, config: &Value) -> Result<Settings> {
        let mut settings = Settings::named(vm, config.downcast::<Str>().map_or(Ok(""), |name| name.utf8(vm))?)?;
        if !config.is_none() && config.downcast::<Str>().is_none() {
            let fields = vm.get_optional_attr(config, imugi_core::name!("__dict__"))?.map(Value::into_obj::<Dict>);
            let Some(Ok(fields)) = fields else {
                return Err(vm.type_error(format!("bad config {}", vm.repr(config)?)));
            };
            if let Some(name) = SWITCHES.iter().chain(&["gil"]).find(|name| fields.get_str(Str::intern(name)).is_none())
            {
                return Err(vm.value_error(format!("missing config key: '{name}'")));
            }
            settings.update(vm, &fields)?;
        }
        Ok(settings)
    }

    pub fn update(&mut self, vm: &Vm, fields: &Dict) -> Result<()> {
        for (key, value) in fields.iter() {
            let name = vm.str(&key)?.to_string();
            let wrong_type = || vm.type_error(format!("invalid config type: {name}"));
            if let Some(index) = SWITCHES.iter().position(|switch| *switch == name) {
                self.switches[index] = value.as_bool().ok_or_else(wrong_type)?;
            } else if name == "gil" {
                let wanted = value.downcast::<Str>().ok_or_else(wrong_type)?;
                let known = ["default", "shared", "own"].into_iter().find(|known| wanted.is(known));
                self.lock = known
                    .ok_or_else(|| vm.value_error(format!("unsupported interpreter config .gil value '{wanted}'")))?;
            } else {
                return Err(vm.value_error(format!("config dict has an extra item ('{name}')")));
            }
        }
        Ok(())
    }

    /// CPython refuses a heap of its own to an interpreter that would share extensions' objects.
    pub fn is_viable(self) -> bool {
        self.switches[0] || self.switches[5]
    }

    pub fn permissions(self) -> Permissions {
        let [_, _, exec, threads, daemon_threads, _] = self.switches;
        // A forked child would be left without its main interpreter.
        Permissions { fork: false, exec, threads, daemon_threads }
    }

    pub fn to_namespace(self, vm: &Vm) -> Result<Value> {
        let switches = SWITCHES.into_iter().zip(self.switches.map(Value::from));
        imugi_system::namespace(vm, switches.chain([("gil", Str::intern(self.lock).into())]))
    }
}
