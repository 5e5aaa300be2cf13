//! What `-X jit-stats` reports.

use std::fmt;
use std::time::Duration;

use hashbrown::HashMap;
use imugi_interpreter::body::Body;
use imugi_interpreter::tier::EntryPoint;

use crate::exit::Reason;

/// The most lines in each list of the report.
const SHOWN: usize = 15;

#[derive(Default)]
pub(crate) struct Statistics {
    /// Of functions, and of loops and resumed generators.
    compilations: [usize; 2],
    /// Binding code that was compiled ahead of time counts too.
    pub(crate) time: Duration,
    /// How often such code was bound, and how often it did not suit the program's state.
    pub(crate) bindings: [usize; 2],
    code_bytes: usize,
    /// Compilations and their time, by function.
    by_function: HashMap<String, (usize, Duration)>,
    refusals: HashMap<String, usize>,
    pub(crate) invalidations: usize,
    exits: [usize; Reason::ALL.len()],
    /// The places whose exits made code be discarded.
    failures: HashMap<String, usize>,
}

pub(crate) fn place(body: &Body, index: usize) -> String {
    let code = body.code();
    let line = code.line_at(body.origins[index].bytecode_index).unwrap_or(code.fields.firstlineno);
    format!(
        "{} ({}:{line})",
        code.fields.qualname,
        code.filename.get().to_string().rsplit('/').next().unwrap_or_default()
    )
}

impl Statistics {
    pub(crate) fn record_compilation(
        &mut self,
        body: &Body,
        entry: &EntryPoint,
        outcome: Result<usize, String>,
        time: Duration,
    ) {
        self.time += time;
        match outcome {
            Ok(bytes) => {
                self.compilations[usize::from(entry.index != 0)] += 1;
                self.code_bytes += bytes;
                let (count, total) = self.by_function.entry(place(body, 0)).or_default();
                (*count, *total) = (*count + 1, *total + time);
            }
            Err(problem) => *self.refusals.entry(format!("{}: {problem}", place(body, 0))).or_default() += 1,
        }
    }

    pub(crate) fn record_exit(&mut self, reason: Reason) {
        self.exits[reason as usize] += 1;
    }

    pub(crate) fn record_failure(&mut self, body: &Body, index: usize, reason: Reason) {
        *self
            .failures
            .entry(format!("{}, {:?}: {}", place(body, index), body.instrs[index].op, reason.describe()))
            .or_default() += 1;
    }
}

fn list(out: &mut fmt::Formatter<'_>, title: &str, mut rows: Vec<(usize, String)>) -> fmt::Result {
    rows.retain(|(count, _)| *count > 0);
    rows.sort_by(|left, right| right.0.cmp(&left.0).then(left.1.cmp(&right.1)));
    if !rows.is_empty() {
        writeln!(out, "{title}")?;
    }
    rows.iter().take(SHOWN).try_for_each(|(count, text)| writeln!(out, "  {count:>9}  {text}"))
}

impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([functions, loops], milliseconds) = (self.compilations, self.time.as_secs_f64() * 1e3);
        writeln!(
            out,
            "JIT compilations: {} ({functions} at calls, {loops} in loops and generators)",
            functions + loops
        )?;
        if let [bound, unsuited] = self.bindings
            && bound + unsuited > 0
        {
            writeln!(out, "Compiled ahead of time: {bound} bound; {unsuited} attempts found other assumptions")?;
        }
        writeln!(out, "JIT compile time: {milliseconds:.2} ms, for {} KB of code", self.code_bytes / 1024)?;
        writeln!(
            out,
            "JIT deoptimisations: {}; code discarded: {}",
            self.exits.iter().sum::<usize>(),
            self.invalidations
        )?;
        let counted = |rows: &HashMap<String, usize>| rows.iter().map(|(text, &count)| (count, text.clone())).collect();
        list(
            out,
            "Deoptimisations by reason:",
            self.exits.iter().zip(Reason::ALL).map(|(&count, reason)| (count, reason.describe().into())).collect(),
        )?;
        list(out, "Recompiled because of:", counted(&self.failures))?;
        list(out, "Not compiled:", counted(&self.refusals))?;
        let timed = self
            .by_function
            .iter()
            .map(|(name, (count, time))| (time.as_micros() as usize, format!("{name}, {count}x")));
        list(out, "Compile time in microseconds:", timed.collect())
    }
}
