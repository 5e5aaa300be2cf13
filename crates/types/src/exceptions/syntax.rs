//! `SyntaxError`.

use imugi_core::*;

use super::base::initialize;

const DETAILS: [&str; 7] = ["filename", "lineno", "offset", "text", "end_lineno", "end_offset", "_metadata"];

#[methods(METHODS)]
impl Exception {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize(vm, self, args)?;
        args.positional().first().inspect(|&message| self.set_member("msg", message.clone()));
        let [_, details] = args.positional() else { return Ok(()) };
        let details = vm.to_tuple(details)?;
        match details.len() {
            count @ ..=3 => return Err(vm.type_error(format!("function takes at least 4 arguments ({count} given)"))),
            count @ 8.. => return Err(vm.type_error(format!("function takes at most 7 arguments ({count} given)"))),
            5 => return Err(vm.type_error("end_offset must be provided when end_lineno is provided")),
            4 | 6 | 7 => {}
        }
        for (index, name) in DETAILS.into_iter().enumerate() {
            self.set_member(name, details.items().get(index).cloned().unwrap_or_default());
        }
        Ok(())
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        let message = vm.str(&self.get_member("msg"))?;
        let path = self.get_member("filename").downcast::<Str>().map(Str::to_string);
        let file = path.as_ref().and_then(|path| path.rsplit('/').next());
        let line =
            Some(self.get_member("lineno")).filter(Value::is_exactly::<Int>).map(|line| vm.str(&line)).transpose()?;
        let place = match (file, line) {
            (Some(file), Some(line)) => format!("{file}, line {line}"),
            (Some(file), None) => file.into(),
            (None, Some(line)) => format!("line {line}"),
            (None, None) => return Ok(message),
        };
        Ok(Str::new(vm, &format!("{message} ({place})")))
    }
}
